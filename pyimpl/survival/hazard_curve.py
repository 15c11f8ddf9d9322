"""The Nelson-Aalen cumulative hazard, and the survival curve that follows from it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from pyimpl.core.columns import check_choice
from pyimpl.core.surv import Surv, refuse_competing_risks
from pyimpl.core.types import Column, Floats, Ints, NanPolicy
from pyimpl.survival.curve import KaplanMeier
from pyimpl.survival.curve_limits import Interval, like_survfit
from pyimpl.survival.curves_by_group import CurvesByGroup, fit_curves
from pyimpl.survival.followed import Followed


class _Hazard:
    """The step at each time, and its variance. With `efron`, tied events leave in turn, at their mean weight."""

    def __init__(self, followed: Followed, efron: bool) -> None:
        self._followed, events = followed, followed.tallies["events"]
        sizes = np.maximum(followed.follow_up.tallies()["events"] * efron, 1)
        step = np.repeat(np.arange(len(sizes)), sizes)
        gone = (np.arange(len(step)) - (sizes.cumsum() - sizes)[step]) / sizes[step]
        inverse = 1 / (followed.tallies["at_risk"][step] - gone * events[step])
        first, second, spared = (np.bincount(step, x) / sizes for x in (inverse, inverse**2, gone * inverse**2))
        self.steps, self.variances = events * first, events * second
        # By the weight of a row at risk, a step falls by its variance. If the row has the event, it also rises by this.
        self._own = first + events * spared

    def jackknife(self, factors: Floats | float = 1) -> Floats:
        """The infinitesimal jackknife's variance of each running sum of the steps times their `factors`."""
        followed, fall = self._followed, np.append(0, np.cumsum(factors * self.variances))
        first, last = followed.first_step, followed.follow_up.life.step
        squares = np.ones(len(last)) if followed.weights is None else followed.weights**2

        def running(values: Floats, place: Ints) -> Floats:
            return np.bincount(place, squares * values, len(self.steps)).cumsum()

        staying = [running(fall[first] ** power, first) - running(fall[first] ** power, last) for power in range(3)]
        at_exit = followed.follow_up.case * (factors * self._own)[last] - fall[last + 1] + fall[first]
        variance: Floats = fall[1:] * (fall[1:] * staying[0] - 2 * staying[1]) + staying[2] + running(at_exit**2, last)
        return variance.clip(0)


@dataclass(frozen=True, eq=False, repr=False)
class FlemingHarrington(KaplanMeier):
    """The result of `fleming_harrington`: a `KaplanMeier` whose `table` also has the cumulative_hazard."""

    _NAME: ClassVar = "Fleming-Harrington"
    _AT_START: ClassVar = KaplanMeier._AT_START | {"cumulative_hazard": 0}
    _EFRON: ClassVar[bool] = True

    @classmethod
    def _columns(cls, followed: Followed, interval: str, level: float, like: str | None) -> dict[str, Any]:
        tallies = {name: counts for name, counts in followed.tallies.items() if name != "competing"}
        hazard, weights = _Hazard(followed, cls._EFRON), followed.weights
        # survfit takes whole weights for numbers of patients.
        counted = weights is None or (like and (weights % 1 == 0).all())
        total, se = hazard.steps.cumsum(), np.sqrt(hazard.variances.cumsum() if counted else hazard.jackknife())
        survival = np.exp(-total)
        limits = like_survfit(survival, se, interval, level)
        return tallies | {"survival": survival, "se": survival * se, **limits, "cumulative_hazard": total}

    def _variance_of_area(self, survival: Floats, later: Floats, horizon: float) -> float:
        return float(_Hazard(self._followed, self._EFRON).jackknife(later)[-1])

    @property
    def _is_complete(self) -> bool:
        """The curve never reaches 0, so it says nothing of later times."""
        return False


@dataclass(frozen=True, eq=False, repr=False)
class _NelsonAalen(FlemingHarrington):
    _NAME: ClassVar = "Nelson-Aalen"
    _EFRON: ClassVar[bool] = False


def fleming_harrington(
    surv: Surv,
    by: Column | None = None,
    weights: Column | None = None,
    *,
    ties: Literal["efron", "breslow"] = "efron",
    start: float = 0,
    interval: Interval | None = None,
    level: float = 0.95,
    like: Literal["survfit"] | None = None,
    nan_policy: NanPolicy = "raise",
) -> FlemingHarrington | CurvesByGroup[FlemingHarrington]:
    """The cumulative hazard H(t), and S(t) = exp(-H(t)), as `survfit(surv ~ by, stype = 2, ctype)`.

    This is the curve of a Cox model without predictors. As in `kaplan_meier`, the limits are survfit's, except where
    few patients decide the curve. There they are the beta product limits.

    Parameters:
        surv: Follow-up, without competing events.
        by: Each row's group: one column, or several as a DataFrame.
        weights: Sampling weights. The standard error is then the infinitesimal jackknife's, R's `robust = TRUE`.
        ties: With "efron", R's `ctype = 2`, d tied events among n at risk add 1/n + 1/(n - 1) + ... + 1/(n - d + 1).
            With "breslow" they add d/n, which is Nelson and Aalen's estimate and R's default.
        start: Give the curve of those who are event-free until this time, as R's `start.time`.
        interval: R's `conf.type`. Naming one gives limits of that kind throughout.
        level: The confidence level.
        like: "survfit" gives its limits throughout, and carries the curve across a stretch with no one at risk. It
            also takes `weights` that are all whole for numbers of patients.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The curve, with its limits, quantiles and restricted mean; or with `by`, one for each group.

    Examples:
        >>> fleming_harrington(Surv([1, 2, 3, 4], [1, 0, 1, 0])).at([1, 3]).cumulative_hazard.tolist()
        [0.25, 0.75]
    """
    check_choice(ties, ("efron", "breslow"), "ties")
    if isinstance(surv, Surv):
        refuse_competing_risks(surv, "The Fleming-Harrington curve")
    kind = FlemingHarrington if ties == "efron" else _NelsonAalen
    return fit_curves(kind, surv, by, weights, start, interval, level, like, nan_policy)
