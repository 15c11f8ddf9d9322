"""The shape of a predictor's effect, with the others held fixed."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice, check_fraction, check_whole
from pyimpl.core.errors import InputError, suggestion
from pyimpl.core.results import Part, Result
from pyimpl.explanation.combinations import (
    Differences,
    note_on_infinite,
    notes_on,
    standard_errors,
    with_limits,
    with_ratios,
)
from pyimpl.explanation.settings import MAX_SETTINGS, Setting, Settings, check_explained, grid, shown
from pyimpl.regression.family import refuse_positive
from pyimpl.regression.fit import Fit
from pyimpl.regression.glm_fit import GlmFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from pyimpl.plots.effects import Curves

_SCALES = ("linear_predictor", "ratio", "risk")
_PRINTED = 10


@dataclass(frozen=True, eq=False, repr=False)
class PartialEffect(Result):
    """The result of `partial_effect`.

    Attributes:
        table: A row for each point: its predictor and value, any `group`, and the estimate, lower and upper.
        by: The predictor whose values are the groups, or None.
        scale: That of the estimates.
        measure: Their name on an axis.
        level: The confidence level.
        reference: The value at which each predictor is held while another varies.
        factors: The predictors that are drawn as points, and not as curves.
        notes: The title, and what is printed under the table.
    """

    table: pd.DataFrame
    by: str | None
    scale: str
    measure: str
    level: float
    reference: Mapping[str, Any]
    factors: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def predictors(self) -> list[str]:
        """Those that vary, one at a time."""
        return list(self.table["predictor"].unique())

    def to_frame(self) -> pd.DataFrame:
        """The table, with the groups under their predictor's name; and so the values, if only one predictor varies."""
        (first, *others), table = self.predictors, self.table
        names = {"group": self.by} | ({} if others else {"value": first})
        table = table if others else table.drop(columns="predictor")
        return table.rename(columns={old: new for old, new in names.items() if new and new not in table})

    def plot(self, ax: Axes | None = None, *, predictor: str | None = None, label: str | None = None) -> Axes:
        """One predictor's curves with their bands, or a factor's points with their limits.

        Parameters:
            ax: The axes to draw on, by default those of a new figure.
            predictor: Which, if there are several. Without it they are all drawn, as by `figure`.
            label: The name of the vertical axis, by default `measure`.

        Returns:
            The axes; for several predictors, the first.
        """
        from pyimpl.plots.effects import plot_curves

        names = self.predictors
        if predictor is None and len(names) > 1:
            if ax is not None:
                raise InputError("One pair of axes takes one predictor. Name it, or use figure().", "predictor")
            return self.figure(label=label).axes[0]
        if predictor is not None and predictor not in names:
            raise InputError(f"There is no curve for {predictor!r}. {suggestion(predictor, names)}", "predictor")
        return plot_curves(self._curves(predictor or names[0]), ax, label or self.measure, self.scale)

    def figure(self, *, label: str | None = None) -> Figure:
        """A panel for each predictor, on one vertical scale, as `ggplot(Predict(fit))`.

        Parameters:
            label: The name of the vertical axis, by default `measure`.

        Returns:
            The figure.
        """
        from pyimpl.plots.effects import curve_panels

        return curve_panels(list(map(self._curves, self.predictors)), label or self.measure, self.scale)

    def _curves(self, name: str) -> Curves:
        from pyimpl.plots.effects import Curves

        own = self.table[self.table["predictor"] == name]
        is_factor = name in self.factors
        own = own.set_axis(pd.Index(own["value"].map(shown) if is_factor else own["value"].astype(float)))
        if self.by is None:
            return Curves(name, [(None, own)], is_factor)
        groups = own.groupby("group", sort=False)
        return Curves(name, [(f"{self.by} = {shown(value)}", rows) for value, rows in groups], is_factor)

    def _parts(self) -> Iterable[Part]:
        curves = self.table.groupby(["predictor", *(["group"] if self.by else [])], sort=False)
        place, size = curves.cumcount(), curves["value"].transform("size")
        printed = (place % np.ceil(size / _PRINTED) == 0) | (place == size - 1)
        yield self.notes[0]
        yield self.to_frame()[printed]
        yield from self.notes[1:]
        if not printed.all():
            yield f"to_frame() has all {len(self.table):,} rows."


def partial_effect(
    fit: Fit | GlmFit,
    predictor: str | Sequence[str] | Setting | None = None,
    *,
    by: str | Setting | None = None,
    scale: Literal["linear_predictor", "ratio", "risk"] | None = None,
    horizon: float | None = None,
    positive: Hashable | None = None,
    at: Setting | None = None,
    n_points: int = 200,
    level: float = 0.95,
) -> PartialEffect:
    """The prediction as one predictor varies and the others stay at their reference values, as `rms::Predict`.

    A number runs from `plot_low` to `plot_high` of `fit.ranges`, or over its values if it has ten at most. A ratio is
    to the reference patient, in the same stratum. A Cox fit's linear predictor is 0 at `fit.center`.
    The limits of a risk are those of `fit.predict_interval`.

    Parameters:
        fit: Any fit, or a linear model from `glm`.
        predictor: A name, several, or a dict of the values to take for each. By default, every predictor in turn.
        by: A second predictor, with a curve for each of its levels or quartiles; or a dict of it and its values.
        scale: By default "risk" if there is a horizon, and otherwise "linear_predictor".
        horizon: For follow-up, the time by which the event occurs.
        positive: For an ordinal outcome, the lowest level that counts as the event. By default, the second.
        at: Other reference values, by predictor.
        n_points: The number of points on a curve.
        level: The confidence level of the pointwise bands.

    Returns:
        The curves.

    Examples:
        >>> from pyimpl import cox, load_dataset
        >>> fit = cox("Surv(time, status == 2) ~ rcs(bili, 4) + age", load_dataset("pbc"))
        >>> partial_effect(fit, {"bili": [1, 5]}, horizon=1826).to_frame()["estimate"].round(2).tolist()
        [0.13, 0.55]
    """
    settings, level = Settings(check_explained(fit), at), check_fraction(level, "level")
    scale = ("linear_predictor" if horizon is None else "risk") if scale is None else scale
    _check_scale(fit, scale, horizon, positive)
    if positive is None and isinstance(fit, Fit) and fit.family.usual_positive is not None:
        positive = fit.outcome.categories.tolist()[1]
    groups = _groups(settings, by)
    varying = _varying(settings, predictor, groups, scale, check_whole(n_points, "n_points", low=2, high=MAX_SETTINGS))
    points = [(name, point) for name, own in varying.items() for point in grid({name: own} | groups, "predictor")]
    changes = [point for _, point in points]

    if isinstance(fit, GlmFit):
        rows = settings.rows(changes)
        found = with_limits(fit, fit.predict(rows).to_numpy(), fit.linear_predictor_se(rows).to_numpy(), level)
    elif scale == "risk":
        found = fit.predict_interval(settings.rows(changes), horizon, level=level, positive=positive)
    elif scale == "ratio":
        found = _ratios(fit, settings, changes, level)
    else:
        found = _linear_predictors(fit, settings, changes, positive, level)
    table = {"predictor": [name for name, _ in points], "value": [point[name] for name, point in points]}
    if (second := next(iter(groups), None)) is not None:
        table["group"] = [point[second] for point in changes]

    measure = _measure(fit, scale, horizon, positive)
    held = [name for name in settings.reference if name not in groups and [name] != list(varying)]
    notes = [f"{measure}{'' if scale == 'risk' else notes_on(fit)}, and its {100 * level:g}% limits:"]
    notes.append(f"Predictors that do not vary are held at {settings.describe(held)}." if held else "")
    notes.append(note_on_infinite(fit))
    factors = tuple(name for name, own in varying.items() if len(own) < 4 or settings.is_discrete(name))
    return PartialEffect(
        pd.DataFrame(table).join(found[["estimate", "lower", "upper"]]),
        second,
        scale,
        measure,
        level,
        settings.reference,
        factors,
        tuple(notes),
    )


def _check_scale(fit: Fit | GlmFit, scale: str, horizon: object, positive: Hashable | None) -> None:
    check_choice(scale, _SCALES, "scale")
    if isinstance(fit, GlmFit):
        if scale != "linear_predictor" or horizon is not None:
            raise InputError("A linear model has no risks or ratios. Leave out scale= and horizon=.", "scale")
        refuse_positive(positive)
        return
    if horizon is not None and (scale != "risk" or pd.api.types.is_list_like(horizon)):
        raise InputError('A horizon is one time, and is for scale="risk".', "horizon")
    if scale == "ratio" and not fit.family.has_ratios:
        raise InputError(f"{fit.family.title} gives no ratios. Choose another scale.", "scale")
    if fit.family.usual_positive is None:
        refuse_positive(positive)
    elif positive is not None:
        fit.family.target(None, positive)


def _groups(settings: Settings, by: str | Setting | None) -> dict[str, list[Any]]:
    if by is None:
        return {}
    if not isinstance(by, Mapping):
        settings.check_name(by, "by")
        return {by: settings.few(by)}
    if len(by) != 1:
        raise InputError(f"by takes one predictor, and has {len(by)}. Hold the others with at=.", "by")
    return {name: list(dict.fromkeys(values)) for name, values in settings.checked(by, "by").items()}


def _varying(settings: Settings, given: Any, groups: Setting, scale: str, n_points: int) -> dict[str, list[Any]]:
    """Only a risk differs by a stratum, or by a predictor of a competing cause."""
    able = [name for name in settings.reference if name not in settings.offsets or name in settings.predictors]
    able = able if scale == "risk" else settings.predictors
    if given is None:
        given = [name for name in able if name not in groups]
    names = list(given) if pd.api.types.is_list_like(given) else [given]
    if not names:
        raise InputError("There is no predictor to vary.", "predictor")
    for name in names:
        settings.check_name(name, "predictor")
        if name in groups:
            raise InputError(f"{name} cannot both vary and make the groups.", "by")
        if name not in able and name not in settings.offsets:
            raise InputError(f'{name} has no coefficient here. Its effect shows with scale="risk".', "predictor")
    if isinstance(given, Mapping):
        return {name: settings.values(name, given[name], "predictor") for name in names}
    return {name: settings.plotted(name, n_points) for name in names}


def _ratios(fit: Fit, settings: Settings, changes: Sequence[Setting], level: float) -> pd.DataFrame:
    """The reference patient moves to each row's stratum."""
    strata = [name for name in settings.strata if name not in settings.predictors]
    references = [{name: change[name] for name in strata if name in change} for change in changes]
    found = Differences.of(fit.predictor, [settings.rows(changes), settings.rows(references)])
    table = with_ratios(fit, with_limits(fit, found.estimate(fit.predictor), found.se(fit.predictor), level))
    return table[["ratio", "ratio_lower", "ratio_upper"]].set_axis(["estimate", "lower", "upper"], axis=1)


def _linear_predictors(
    fit: Fit, settings: Settings, changes: Sequence[Setting], positive: Hashable | None, level: float
) -> pd.DataFrame:
    rows, names = settings.rows(changes), fit.predictor.design.names
    x, eta = fit.predictor.columns(rows)[0], fit.linear_predictor(rows).to_numpy()
    if positive is not None:
        threshold = fit.family.extra_names[fit.family.target(None, positive).at]
        x, eta, names = np.column_stack([x, -np.ones(len(x))]), eta - fit.coef[threshold], [*names, threshold]
    else:
        x = x - fit.center.to_numpy()
    se = standard_errors(x, fit.covariance.loc[names, names].to_numpy(), np.isin(names, fit.infinite))
    return with_limits(fit, eta, se, level)


def _measure(fit: Fit | GlmFit, scale: str, horizon: float | None, positive: Hashable | None) -> str:
    if isinstance(fit, GlmFit):
        return f"Mean {fit.frame.response_label}"
    if scale == "ratio":
        return fit.family.ratio_name
    event = "" if positive is None else f" of {fit.frame.response_label} \N{GREATER-THAN OR EQUAL TO} {shown(positive)}"
    if scale == "risk":
        return f"Risk{event}" if horizon is None else f"Risk by {shown(float(horizon))}"
    return f"{fit.family.scale_name}{event}" if fit.family.has_ratios else "Linear predictor"
