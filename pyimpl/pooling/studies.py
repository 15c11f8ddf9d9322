"""Estimates as studies report them, put on the scale on which they are pooled."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import as_floats, as_series, check_choice, check_fraction, common_index
from pyimpl.core.errors import InputError, listing
from pyimpl.core.results import normal_quantile
from pyimpl.core.types import Bools, Column, Floats, NanPolicy

# Beside a weight 1e10 times their own, the other studies are lost in rounding error.
_NEGLIGIBLE = 1e-5


@dataclass(frozen=True)
class PoolingScale:
    """`slope` is the derivative of `backward`, and `domain` the open range of values that `forward` takes."""

    forward: Callable[[Floats], Floats]
    backward: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    domain: tuple[float, float]


SCALES = {
    "identity": PoolingScale(np.positive, np.positive, np.ones_like, (-np.inf, np.inf)),
    "log": PoolingScale(np.log, np.exp, np.exp, (0, np.inf)),
    "logit": PoolingScale(special.logit, special.expit, lambda y: special.expit(y) * special.expit(-y), (0, 1)),
}


@dataclass(frozen=True, eq=False)
class Studies:
    """Estimates `y` and their `variance`, on `scale`. `kept` marks them among those given, whose `index` is kept."""

    y: Floats
    variance: Floats
    scale: str
    labels: pd.Index[Any]
    kept: Bools
    index: pd.Index[Any] | None

    def backward(self, limits: tuple[Floats, Floats]) -> Floats:
        """Limits on `scale`, taken back to the scale of reporting."""
        with np.errstate(over="ignore"):
            return SCALES[self.scale].backward(np.array(limits))

    def reported(self, y: Floats, se: Floats, limits: tuple[Floats, Floats]) -> dict[str, Floats]:
        """Values on `scale` with their errors and limits, taken back to the scale of reporting."""
        scale, (lower, upper) = SCALES[self.scale], self.backward(limits)
        return {"estimate": scale.backward(y), "se": se * scale.slope(y), "lower": lower, "upper": upper}

    def table(self, level: float, tau2: float) -> pd.DataFrame:
        """Each study with its limits, and its share of the weight."""
        weight, se = 1 / (self.variance + tau2), np.sqrt(self.variance)
        margin = normal_quantile(level) * se
        columns = self.reported(self.y, se, (self.y - margin, self.y + margin))
        return pd.DataFrame(
            np.column_stack([*columns.values(), weight / weight.sum()]), self.labels, [*columns, "weight"]
        )


def read_studies(
    given: dict[str, Column | None], scale: str, *, transformed: bool, study_level: float, nan_policy: NanPolicy
) -> Studies:
    """`given` has estimate, se, lower, upper and labels. A study's limits are used where it has no standard error."""
    check_choice(scale, SCALES, "scale")
    check_fraction(study_level, "study_level")
    check_choice(transformed, (False, True), "transformed")
    check_choice(nan_policy, ("raise", "omit"), "nan_policy")
    values = {"estimate": as_floats(given["estimate"], "estimate")}
    for name in ("se", "lower", "upper"):
        values[name] = values["estimate"] * np.nan if given[name] is None else as_floats(given[name], name)
    if (given["lower"] is None) != (given["upper"] is None) or (given["se"] is None and given["lower"] is None):
        raise InputError("Pooling needs the precision of each estimate. Pass se=, or both lower= and upper=.", "se")
    names = None if given["labels"] is None else pd.Index(as_series(given["labels"], "labels"))
    index = common_index({name: column for name, column in given.items() if column is not None})
    labels = next(item for item in (names, index, pd.RangeIndex(1, len(values["se"]) + 1)) if item is not None)

    kept = ~np.isnan(values["estimate"]) & ~(np.isnan(values["se"]) & np.isnan(values["lower"] + values["upper"]))
    if nan_policy == "raise" and not kept.all():
        raise InputError(
            f"The estimate or its precision is missing in {(~kept).sum():,} of {len(kept):,} studies: "
            f'{listing(labels[~kept].tolist())}. Pass nan_policy="omit" to leave them out.',
            "nan_policy",
        )
    if kept.sum() < 2:
        raise InputError(f"Pooling needs at least two studies, but there {'is one' if kept.any() else 'are none'}.")
    y, se = _transform(
        {name: column[kept] for name, column in values.items()},
        labels[kept],
        "identity" if transformed else scale,
        study_level,
    )
    return Studies(y, se**2, scale, labels[kept], kept, index)


def _transform(
    values: dict[str, Floats], labels: pd.Index[Any], name: str, study_level: float
) -> tuple[Floats, Floats]:
    scale, (low, high) = SCALES[name], SCALES[name].domain
    estimate, se = values["estimate"], values["se"]
    lower, upper = (np.where(np.isnan(se), values[side], np.nan) for side in ("lower", "upper"))

    def refuse(bad: Bools, problem: str, remedy: str) -> None:
        if bad.any():
            raise InputError(f"{problem} in study {listing(labels[bad].tolist())}. {remedy}")

    outside = f"is not strictly between {low:g} and {high:g}, as the {name} scale needs,"
    too_heavy = "Such a study would take all the weight. Correct it, or leave it out."
    refuse(
        (estimate <= low) | (estimate >= high),
        f"estimate {outside}",
        f"Leave that study out, or pass transformed=True if the values are {name}s already.",
    )
    refuse(se <= 0, "se is 0 or less", too_heavy)
    refuse(
        (lower > estimate) | (estimate > upper) | (lower == upper),
        "The limits do not surround the estimate",
        "Check that lower < upper, and that all three are on the same scale.",
    )
    refuse((lower <= low) | (upper >= high), f"A limit {outside}", "Give that study's standard error in se=.")
    y = scale.forward(estimate)
    from_limits = (scale.forward(upper) - scale.forward(lower)) / (2 * normal_quantile(study_level))
    se = np.where(np.isnan(se), from_limits, se / scale.slope(y))
    refuse(se < _NEGLIGIBLE * np.median(se), "se is all but 0 beside the others", too_heavy)
    return y, se
