"""Odds, hazard and time ratios between settings of the predictors."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import check_choice, check_fraction
from pyimpl.core.errors import InputError
from pyimpl.core.results import EstimateTable, HypothesisTest, Part
from pyimpl.explanation.combinations import (
    Differences,
    measure_of,
    note_on_infinite,
    notes_on,
    ratio_name,
    residual_df,
    with_limits,
    with_ratios,
)
from pyimpl.explanation.settings import Setting, Settings, check_explained, grid, shown
from pyimpl.regression.fit import Fit
from pyimpl.regression.glm_fit import GlmFit
from pyimpl.regression.hypotheses import wald_statistic

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RATIOS = {"ratio": "estimate", "ratio_lower": "lower", "ratio_upper": "upper"}


@dataclass(frozen=True, eq=False, repr=False)
class _Comparisons(EstimateTable):
    measure: str
    level: float
    held: str
    notes: tuple[str, ...]

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """The forest plot, of the ratios if the fit has them.

        Parameters:
            ax: The axes to draw on, by default those of a new figure.
            label: The name of the measure, by default `measure`.

        Returns:
            The axes.
        """
        from pyimpl.plots.forest import plot_estimates

        ratios = "ratio" in self.table
        table = self.table[list(_RATIOS)].rename(columns=_RATIOS) if ratios else self.table
        table, note = table.set_axis(self._labels()), self.held and f"(others at {self.held})"
        return plot_estimates(table, ax, label or self.measure, self.level, log=ratios, note=note)

    def _labels(self) -> list[str]:
        return list(self.table.index)

    def _parts(self) -> Iterable[Part]:
        yield self.notes[0]
        yield self.table
        yield from self.notes[1:]


@dataclass(frozen=True, eq=False, repr=False)
class Effects(_Comparisons):
    """The result of `effects`. `result["age"]` is one effect, on the scale of the linear predictor.

    Attributes:
        table: A row for each comparison: the `low` and `high` values; the estimate, se, lower and upper of the
            difference in the linear predictor; and ratio, ratio_lower and ratio_upper, if the fit has ratios.
        measure: The name of the ratio.
        level: The confidence level.
        held: The values at which the predictors that interact are held.
        notes: The title, and what is printed under the table.
        predictors: The predictor of each row.
    """

    predictors: tuple[str, ...]

    def _labels(self) -> list[str]:
        rows = zip(self.predictors, self.table["low"], self.table["high"], strict=True)
        return [_versus(*row) for row in rows]


@dataclass(frozen=True, eq=False, repr=False)
class Contrast(_Comparisons):
    """The result of `contrast`.

    Attributes:
        table: A row for each pair of settings: the estimate, se, lower, upper, z and p_value of the difference in the
            linear predictor; and ratio, ratio_lower and ratio_upper, if the fit has ratios.
        measure: The name of the ratio.
        level: The confidence level.
        held: The values at which the predictors that interact are held.
        notes: The title, and what is printed under the table.
        joint: The Wald test that all the differences are 0. Those that follow from others add no degree of freedom.
    """

    joint: HypothesisTest

    def _parts(self) -> Iterable[Part]:
        yield from super()._parts()
        yield repr(self.joint) if len(self.table) > 1 else ""


def effects(
    fit: Fit | GlmFit, compare: Setting | None = None, *, at: Setting | None = None, level: float = 0.95
) -> Effects:
    """The effect of each predictor, whatever its splines and interactions, as `rms::summary.rms`.

    A number goes from its lower to its upper quartile, or across its range if it has under four values. Then each level
    of a factor is compared with the most frequent one. The other predictors are at their `reference` in `fit.ranges`.

    Parameters:
        fit: Any fit, or a linear model from `glm`.
        compare: Other pairs of values, low and high, by predictor.
        at: Other reference values, by predictor. That of a factor is also the level that the others are compared with.
        level: The confidence level.

    Returns:
        The effects. One is NaN if the data cannot tell it from that of a collinear term, or of the strata.

    Examples:
        >>> from pyimpl import cox, load_dataset
        >>> fit = cox("Surv(time, status == 2) ~ rcs(age, 4) + log(bili) + sex", load_dataset("pbc"))
        >>> effects(fit, {"age": (50, 60)}).to_frame()["ratio"].round(2).to_dict()
        {'age': 1.53, 'bili': 4.36, 'sex: m vs f': 1.04}
    """
    settings, predictor = Settings(check_explained(fit), at), fit.predictor
    rows = list(_pairs(settings, settings.checked(compare or {}, "compare")))
    if not rows:
        raise InputError("The fit has no predictor, so it has no effects.", "fit")
    labels, names, values, words = zip(*rows, strict=True)
    sides = [settings.rows([{name: pair[side]} for name, pair in zip(names, values, strict=True)]) for side in (1, 0)]
    found = Differences.of(predictor, sides)
    table = with_limits(fit, found.estimate(predictor), found.se(predictor), check_fraction(level, "level"))
    ends = pd.DataFrame(list(words), columns=["low", "high"], dtype=object).infer_objects()
    held = settings.describe(settings.interacting())
    notes = (f"Effects from low to high{_scale(fit, level)}", *_footnotes(fit, held, table))
    table = ends.join(with_ratios(fit, table)).set_axis(list(labels))
    return Effects(table, measure_of(fit), level, held, notes, names)


def contrast(
    fit: Fit | GlmFit,
    a: Setting,
    b: Setting,
    a2: Setting | None = None,
    b2: Setting | None = None,
    *,
    average: bool = False,
    level: float = 0.95,
) -> Contrast:
    """The linear predictor at `a` less that at `b`, as `rms::contrast`.

    Parameters:
        fit: Any fit, or a linear model from `glm`.
        a: Values by predictor. Lists give every combination. The other predictors are at their reference values.
        b: Likewise, with as many combinations as `a`, or one.
        a2: With `b2`, a second difference to take from the first, which measures an interaction.
        b2: The other side of the second difference.
        average: Whether to give the mean of the differences, and not each.
        level: The confidence level.

    Returns:
        The differences. One is NaN if the data cannot tell it from the effect of a collinear term.

    Examples:
        >>> from pyimpl import cox, load_dataset
        >>> fit = cox("Surv(time, status == 2) ~ age * sex", load_dataset("pbc"))
        >>> contrast(fit, {"sex": "m", "age": [40, 60]}, {"sex": "f", "age": [40, 60]}).to_frame()["ratio"].round(2)
        age = 40, sex: m vs f    1.10
        age = 60, sex: m vs f    1.37
        Name: ratio, dtype: float64
    """
    settings, predictor = Settings(check_explained(fit), None), fit.predictor
    check_choice(average, (True, False), "average")
    second = {option: setting for option, setting in {"a2": a2, "b2": b2}.items() if setting is not None}
    if len(second) == 1:
        raise InputError("A second difference needs both a2 and b2.", *second)
    sides = _paired(settings, {"a": a, "b": b} | second)
    found = Differences.of(predictor, list(map(settings.rows, sides)), (1, -1, -1, 1)[: len(sides)])
    if not found.within_strata.all():
        raise InputError(
            "These settings are in different strata, whose hazards have no constant ratio. Compare within a stratum, "
            "or compare risks with partial_effect."
        )
    labels = [_label(settings, row) for row in zip(*sides, strict=True)]
    if average:
        found, labels = found.mean(), ["average"]
    estimate, se = found.estimate(predictor), found.se(predictor)
    table, df = with_limits(fit, estimate, se, check_fraction(level, "level")), residual_df(fit)
    z = estimate / np.where(se > 0, se, np.nan)
    table = table.assign(z=z, p_value=2 * (special.ndtr(-np.abs(z)) if df is None else special.stdtr(df, -np.abs(z))))
    held = settings.describe([name for name in settings.interacting() if any(name not in side[0] for side in sides)])
    notes = (f"Contrasts{_scale(fit, level)}", *_footnotes(fit, held, table))
    joint = HypothesisTest.chi_squared("Joint Wald test", *_joint(fit, found, estimate, se))
    return Contrast(with_ratios(fit, table).set_axis(labels), measure_of(fit), level, held, notes, joint)


def _pairs(settings: Settings, compare: dict[str, list[Any]]) -> Iterator[tuple[str, str, Any, Any]]:
    """Each comparison's label and predictor, its two values, and those as they are shown."""
    for name, pair in compare.items():
        if name not in settings.predictors:
            raise InputError(f"{name} is only a stratum or an offset, so it has no effect to estimate.", "compare")
        if len(pair) != 2:
            raise InputError(f"compare needs two values for {name}, low and high, and has {len(pair)}.", "compare")
    ranges = {name: compare.get(name) or settings.effect_range(name) for name in settings.predictors}
    yield from ((name, name, ends, ends) for name, ends in ranges.items() if ends)
    for name in (name for name, ends in ranges.items() if not ends):
        reference = settings.reference[name]
        first = settings.level_of(name, reference)
        for level, value in settings.groups[name].items():
            if level != first:
                yield _versus(name, first, level), name, (reference, value), (first, level)


def _paired(settings: Settings, given: dict[str, Any]) -> list[list[Setting]]:
    """The combinations of each side, equally many."""
    sides = {option: grid(settings.checked(setting, option), option) for option, setting in given.items()}
    size = max(map(len, sides.values()))
    for option, side in sides.items():
        if len(side) not in (1, size):
            raise InputError(f"{option} has {len(side):,} combinations, and needs {size:,} or one.", option)
    return [side * (size // len(side)) for side in sides.values()]


def _joint(fit: Fit | GlmFit, found: Differences, estimate: Any, se: Any) -> tuple[float, int]:
    """By as many sums of the differences as there are coefficients, however many differences there are."""
    if np.isnan(se).any():
        return np.nan, 0
    covariance = np.nan_to_num(np.asarray(fit.predictor.covariance))
    scaled = found.x * np.sqrt(np.diag(covariance))
    sums = np.linalg.svd(scaled, full_matrices=False)[0][:, : np.linalg.matrix_rank(scaled, rtol=1e-10)].T
    statistic, rank = wald_statistic(sums @ estimate, sums @ found.x @ covariance @ (sums @ found.x).T)
    return statistic if rank == len(sums) else np.nan, len(sums)


def _label(settings: Settings, sides: tuple[Setting, ...]) -> str:
    def difference(first: Setting, second: Setting) -> str:
        named = [name for name in settings.reference if name in first or name in second]
        pairs = {name: [side.get(name, settings.reference[name]) for side in (second, first)] for name in named}
        return ", ".join(
            f"{name} = {shown(low)}" if low == high else _versus(name, low, high) for name, (low, high) in pairs.items()
        )

    return difference(*sides) if len(sides) == 2 else f"({difference(*sides[:2])}) - ({difference(*sides[2:])})"


def _versus(name: str, low: object, high: object) -> str:
    return f"{name}: {shown(high)} vs {shown(low)}"


def _scale(fit: Fit | GlmFit, level: float) -> str:
    ratio = f", and the {measure_of(fit).lower()}" if ratio_name(fit) else ""
    return f"{notes_on(fit)}: the difference in the linear predictor{ratio}, with {100 * level:g}% limits:"


def _footnotes(fit: Fit | GlmFit, held: str, table: pd.DataFrame) -> Iterator[str]:
    if held:
        yield f"Where predictors interact, the others are held at {held}."
    if table["estimate"].isna().any():
        yield "What is missing cannot be told from the effect of a collinear term, or of the strata."
    if note := note_on_infinite(fit):
        yield note
