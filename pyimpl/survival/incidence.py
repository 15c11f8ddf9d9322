"""The Aalen-Johansen curve of cumulative incidence."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Unpack, overload

import numpy as np

from pyimpl.core.arrays import reciprocal
from pyimpl.core.errors import InputError, plural
from pyimpl.core.results import Part
from pyimpl.core.surv import Surv
from pyimpl.core.types import Column, Floats, NanPolicy
from pyimpl.survival.curve_limits import Interval, like_survfit
from pyimpl.survival.curves_by_group import CurveOptions, CurvesByGroup, fit_curves
from pyimpl.survival.followed import Followed
from pyimpl.survival.step_curve import StepCurve


def incidence_table(followed: Followed, interval: str, level: float, like: str | None = None) -> dict[str, Any]:
    """The columns of the curve, with survfit's limits. Only `like` cuminc changes the standard error."""
    tallies = followed.tallies
    event_free = np.cumprod(followed.outlasting / tallies["at_risk"])
    before = followed.per_event(event_free)
    risk, competing_risk = (np.cumsum(before * tallies[way]).clip(max=1) for way in ("events", "competing"))
    if like == "cuminc":
        se = np.sqrt(_aalen_variance(followed, before, event_free).clip(0))
    else:
        plain = followed.entry is None
        variance = _variance(followed, before) if plain else followed.variance_of_risk(risk, event_free)
        se = np.where((event_free == 0) & (competing_risk == 0), 0, np.sqrt(variance.clip(0)))
    limits = like_survfit(risk, se * reciprocal(risk), interval, level)
    return tallies | {"risk": risk, "se": se, **limits, "competing_risk": competing_risk, "event_free": event_free}


def _variance(followed: Followed, before: Floats) -> Floats:
    """The infinitesimal jackknife's. Without entry times it needs only the counts at each time, and no differences."""
    at_risk, events, competing = (followed.tallies[name] for name in ("at_risk", "events", "competing"))
    weights, left = followed.weights, followed.outlasting
    # The variance sums a (F(t) - F(u))^2 - 2 b (F(t) - F(u)) + c over u.
    jump, inverse, of_later_rows = before * events, reciprocal(left), np.zeros(1)
    a, b, c = (events + competing) / at_risk * inverse, jump / at_risk, jump * before * (1 - events / at_risk)
    if weights is not None:
        # By the weight of a row that leaves at u, F(t) has the derivative slope (F(t) - F(u)) + base.
        squares, slope = followed.follow_up.tallies(weights**2), np.cumsum(a)
        base = np.cumsum(jump * (slope - a) - b)
        weight = np.array([squares["events"], squares["competing"], squares["censored"]])
        slopes, bases = np.array([slope - inverse, slope - inverse, slope]), np.array([base + before, base, base])
        a, b, c = ((weight * terms).sum(axis=0) for terms in (slopes**2, -slopes * bases, bases**2))
        of_later_rows = np.append(squares["at_risk"][1:], 0) * base**2
    return _summed(jump, a, b, c) + of_later_rows


def _aalen_variance(followed: Followed, before: Floats, event_free: Floats) -> Floats:
    """Aalen's (1978), in which each cause's count at a time has the unbiased estimate of a binomial variance."""
    if followed.weights is not None or followed.entry is not None:
        raise InputError("cuminc takes neither weights nor entry times. Leave out like=.", "like")
    at_risk, events, competing = (followed.tallies[name] for name in ("at_risk", "events", "competing"))
    own, other = (
        before**2 * count * np.where(count > 1, (at_risk - count) * reciprocal(at_risk - 1.0), 1)
        for count in (events, competing)
    )
    inverse = reciprocal(event_free)
    return _summed(before * events, (own + other) * inverse**2, own * inverse, own)


def _summed(jump: Floats, a: Floats, b: Floats, c: Floats) -> Floats:
    """The sum of a (F(t) - F(u))^2 - 2 b (F(t) - F(u)) + c over u, by F's jumps: the expanded square would cancel."""
    earlier_a, earlier_b = (np.append(0, np.cumsum(terms)[:-1]) for terms in (a, b))
    linear = np.cumsum(jump * earlier_a)
    variance: Floats = np.cumsum(jump * (2 * linear - jump * earlier_a - 2 * earlier_b) + c)
    return variance


@dataclass(frozen=True, eq=False, repr=False)
class AalenJohansen(StepCurve):
    """The result of `aalen_johansen`.

    In its `table`, `risk` is that of the event of interest, `competing_risk` that of any other event, and `event_free`
    the rest.

    Attributes:
        interval: The scale of survfit's limits.
        beta_product: Whether those limits take the place of survfit's wherever few patients decide the curve.
        level: The confidence level.
        weighted: Whether rows have weights. The counts in `table` are then sums of weights.
        n_events: The number of rows with the event.
        n_competing: The number of rows with another event.
        n: The number of rows used.
        n_omitted: The number of incomplete rows left out.
    """

    _NAME: ClassVar = "Aalen-Johansen"
    _AT_START: ClassVar = {"risk": 0, "se": 0, "lower": 0, "upper": 0, "competing_risk": 0, "event_free": 1}
    _LIKES: ClassVar = ("survfit", "cuminc")
    _columns = staticmethod(incidence_table)

    def _area(self, horizon: float) -> tuple[float, float]:
        followed, event_free = self._followed, np.nan_to_num(self._values["event_free"])
        spans = (horizon - followed.times).clip(0)
        area = followed.per_event(event_free) * self._values["events"] @ spans
        return area, followed.variance_of_area(event_free, spans)

    def _parts(self) -> Iterable[Part]:
        counts = f"{self._rows()}, {plural(self.n_competing, 'competing event')}"
        yield f"Aalen-Johansen curve: {counts}\n{self._limits()} limits"
        yield self.at(np.unique(np.linspace(self._followed.origin, self._followed.times[-1], 5)[1:]))


class _IncidenceOptions(CurveOptions, total=False):
    like: Literal["survfit", "cuminc"] | None


@overload
def aalen_johansen(
    surv: Surv, by: None = None, weights: Column | None = None, **options: Unpack[_IncidenceOptions]
) -> AalenJohansen: ...


@overload
def aalen_johansen(
    surv: Surv, by: Column, weights: Column | None = None, **options: Unpack[_IncidenceOptions]
) -> CurvesByGroup[AalenJohansen]: ...


def aalen_johansen(
    surv: Surv,
    by: Column | None = None,
    weights: Column | None = None,
    *,
    start: float = 0,
    interval: Interval | None = None,
    level: float = 0.95,
    like: Literal["survfit", "cuminc"] | None = None,
    nan_policy: NanPolicy = "raise",
) -> AalenJohansen | CurvesByGroup[AalenJohansen]:
    """The risk of the event by time t where other events can prevent it, as `survfit` on a factor of causes.

    F(t) is the sum of S(u-) events / at_risk over the times u up to t, with S the Kaplan-Meier curve of any event
    (Aalen and Johansen 1978). With no competing event it is 1 - S. The standard error is R's infinitesimal jackknife.
    The limits are survfit's, symmetric in log F, except where few patients decide the curve, as in `kaplan_meier`.
    Entry times are also taken as they are there.

    Parameters:
        surv: Follow-up, whose `cause` is the event of interest.
        by: Each row's group: one column, or several as a DataFrame.
        weights: Sampling weights.
        start: Give the curve of those who are event-free until this time, as R's `start.time`.
        interval: R's `conf.type`. Naming one gives limits of that kind throughout.
        level: The confidence level.
        like: "survfit" gives its limits throughout, and carries the curve across a stretch with no one at risk.
            "cuminc" gives such limits from cmprsk's standard error, which is Aalen's.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The curve, with its limits and the mean time lost; or with `by`, one for each group.

    Examples:
        >>> aalen_johansen(Surv([1, 2, 3, 4], [2, 1, 0, 1], cause=1)).at([2, 4]).risk.tolist()
        [0.25, 0.75]
    """
    return fit_curves(AalenJohansen, surv, by, weights, start, interval, level, like, nan_policy)
