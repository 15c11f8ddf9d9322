"""The Kaplan-Meier curve."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Unpack, overload

import numpy as np

from pyimpl.core.arrays import reciprocal
from pyimpl.core.results import Part
from pyimpl.core.surv import Surv, refuse_competing_risks
from pyimpl.core.types import Column, Floats, NanPolicy
from pyimpl.survival.curve_limits import Interval, like_survfit
from pyimpl.survival.curves_by_group import CurveOptions, CurvesByGroup, fit_curves
from pyimpl.survival.followed import Followed
from pyimpl.survival.step_curve import StepCurve


@dataclass(frozen=True, eq=False, repr=False)
class KaplanMeier(StepCurve):
    """The result of `kaplan_meier`. Its `table` has at_risk, events, censored, survival, se, lower and upper.

    Attributes:
        interval: The scale of survfit's limits.
        beta_product: Whether those limits take the place of survfit's wherever few patients decide the curve.
        level: The confidence level.
        weighted: Whether rows have weights. The counts in `table` are then sums of weights.
        n_events: The number of rows with the event.
        n_competing: Always 0, since this curve has no competing events.
        n: The number of rows used.
        n_omitted: The number of incomplete rows left out.
    """

    _NAME: ClassVar = "Kaplan-Meier"
    _AT_START: ClassVar = {"survival": 1, "se": 0, "lower": 1, "upper": 1}

    @classmethod
    def _columns(cls, followed: Followed, interval: str, level: float, like: str | None) -> dict[str, Any]:
        tallies = {name: counts for name, counts in followed.tallies.items() if name != "competing"}
        at_risk, events, left, weights = tallies["at_risk"], tallies["events"], followed.outlasting, followed.weights
        survival = np.cumprod(left / at_risk)
        with np.errstate(all="ignore"):
            greenwood = np.cumsum(events / at_risk / left)
            # survfit takes whole weights for numbers of patients.
            if weights is None or (like and (weights % 1 == 0).all()):
                variance = greenwood
            elif followed.entry is not None:
                variance = followed.variance_of_risk(1 - survival, survival) / survival**2
            else:
                # By a row's weight, log S has Greenwood's sum so far as its derivative, less 1 / left at an event.
                squares = followed.follow_up.tallies(weights**2)
                leaving = squares["censored"] * greenwood**2 + squares["events"] * (greenwood - 1 / left) ** 2
                variance = np.cumsum(leaving) + np.append(squares["at_risk"][1:], 0) * greenwood**2
            log_se = np.where(survival > 0, np.sqrt(variance), np.nan)
        limits = like_survfit(survival, log_se, interval, level)
        return tallies | {"survival": survival, "se": survival * log_se, **limits}

    def _area(self, horizon: float) -> tuple[float, float]:
        followed, survival = self._followed, np.nan_to_num(self._values["survival"])
        times = followed.times.clip(max=horizon)
        later: Floats = np.cumsum((survival * np.diff(times, append=horizon))[::-1])[::-1]
        if self.weighted and not self._like:
            variance = self._variance_of_area(survival, later, horizon)
        else:
            variance = later**2 @ (self._values["events"] / self._values["at_risk"] * reciprocal(followed.outlasting))
        return times[0] - followed.start + later[0], variance

    def _variance_of_area(self, survival: Floats, later: Floats, horizon: float) -> float:
        """Under sampling weights. `later` is the area after each time."""
        return self._followed.variance_of_area(survival, (horizon - self._followed.times).clip(0))

    def _parts(self) -> Iterable[Part]:
        value, lower, upper = ("not reached" if np.isnan(t) else f"{t:g}" for t in self._crossings(0.5, to_end=False))
        yield (f"{self._NAME} curve: {self._rows()}\nMedian {value} ({self._limits()} interval: {lower} to {upper})")


class _KaplanMeierOptions(CurveOptions, total=False):
    like: Literal["survfit"] | None


@overload
def kaplan_meier(
    surv: Surv, by: None = None, weights: Column | None = None, **options: Unpack[_KaplanMeierOptions]
) -> KaplanMeier: ...


@overload
def kaplan_meier(
    surv: Surv, by: Column, weights: Column | None = None, **options: Unpack[_KaplanMeierOptions]
) -> CurvesByGroup[KaplanMeier]: ...


def kaplan_meier(
    surv: Surv,
    by: Column | None = None,
    weights: Column | None = None,
    *,
    start: float = 0,
    interval: Interval | None = None,
    level: float = 0.95,
    like: Literal["survfit"] | None = None,
    nan_policy: NanPolicy = "raise",
) -> KaplanMeier | CurvesByGroup[KaplanMeier]:
    """S(t), the product of 1 - events / at_risk over the times up to t, as `survfit(surv ~ by)`.

    The standard error is Greenwood's, and there is none where the curve is 0. The limits are survfit's, symmetric in
    log S, except where those fall short: up to about the third event, and once few remain at risk. There they are the
    beta product limits, which without censoring are the exact binomial ones.

    With entry times, a row is at risk only after it enters. The curve is NaN after a stretch with no one at risk.

    Parameters:
        surv: Follow-up, without competing events.
        by: Each row's group: one column, or several as a DataFrame.
        weights: Sampling weights. The standard error is then the infinitesimal jackknife's, R's `robust = TRUE`.
        start: Give the curve of those who are event-free until this time, as R's `start.time`.
        interval: R's `conf.type`. Naming one gives limits of that kind throughout.
        level: The confidence level.
        like: "survfit" gives its limits throughout, and carries the curve across a stretch with no one at risk. It
            also takes `weights` that are all whole for numbers of patients, with Greenwood's error.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The curve, with its limits, quantiles and restricted mean; or with `by`, one for each group.

    Examples:
        >>> kaplan_meier(Surv([1, 2, 2, 4], [1, 0, 1, 0])).at([1, 3]).survival.tolist()
        [0.75, 0.5]
    """
    if isinstance(surv, Surv):
        refuse_competing_risks(surv, "The Kaplan-Meier curve")
    return fit_curves(KaplanMeier, surv, by, weights, start, interval, level, like, nan_policy)
