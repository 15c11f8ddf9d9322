"""Pointwise limits of a product-limit curve: survfit's, and those that hold where few patients decide the curve."""

from collections.abc import Callable, Mapping
from typing import Literal, TypeAlias

import numpy as np
from scipy import special

from pyimpl.core.results import normal_quantile
from pyimpl.core.small_samples import FEWEST
from pyimpl.core.surv import ROUNDING
from pyimpl.core.types import Floats, Ints
from pyimpl.survival.followed import Followed

Interval: TypeAlias = Literal["log", "log-log", "plain", "logit", "arcsin"]
Columns: TypeAlias = Mapping[str, Floats]

# A mean time lost is as skewed as a count of this many events, or more, before normal limits fall short.
_FEW_LOSSES = 6
_SIDES = np.array([[-1.0], [1.0]])
_NODES = np.polynomial.chebyshev.chebpts1(14)


def _arcsine_limit(s: Floats, margin: Floats) -> Floats:
    # As one expression, this takes a user's mypy many minutes with NumPy 2.6's overloads.
    centre: Floats = np.arcsin(np.sqrt(s))
    step: Floats = margin * np.sqrt(s / (1 - s)) / 2
    angle: Floats = np.clip(centre + step, 0, np.pi / 2)
    return np.sin(angle) ** 2


# Each gives one limit from the survival s and a signed margin on the scale of log s.
LIMITS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "log": lambda s, margin: s * np.exp(margin),
    "log-log": lambda s, margin: s ** np.exp(margin / np.log(s)),
    "plain": lambda s, margin: s * (1 + margin),
    "logit": lambda s, margin: special.expit(special.logit(s) + margin / (1 - s)),
    "arcsin": _arcsine_limit,
}


def like_survfit(curve: Floats, log_se: Floats, interval: str, level: float) -> dict[str, Floats]:
    """The lower and upper of a curve whose logarithm has the standard error `log_se`."""
    with np.errstate(all="ignore"):
        limits = LIMITS[interval](curve, _SIDES * (normal_quantile(level) * log_se))
    return dict(zip(("lower", "upper"), np.where(log_se == 0, curve, limits).clip(0, 1), strict=True))


def event_weight(followed: Followed) -> float:
    """What an event typically weighs: the mean by weight over those seen, and one more that is like any row.

    A few events may all be light by chance, while in a case-cohort study many are light by design.
    """
    if (weights := followed.weights) is None:
        return 1.0
    case, of_any = followed.follow_up.case, weights @ weights / weights.sum()
    return float((weights[case] @ weights[case] + of_any**2) / (weights[case].sum() + of_any))


def covering(times: Floats, points: Columns, followed: Followed, level: float) -> dict[str, Floats]:
    """The lower and upper of `points` at `times`, with the beta product's in place of those that rest on few rows.

    That is where one more event would move the curve by much of its standard error: without censoring or competing
    events, where n S (1 - S) < 3. The points are of a Kaplan-Meier curve if they have a column "survival", or else of
    risks. Counts are taken in rows of a typical event's weight.
    """
    of_survival = "survival" in points
    unit = event_weight(followed)
    at_risk, events, competing = (followed.tallies[name] / unit for name in ("at_risk", "events", "competing"))
    step = followed.times.searchsorted(times, side="right")
    remaining = followed.deciding(times, step) / unit
    with np.errstate(divide="ignore", invalid="ignore"):
        size = (remaining * points["se"] / points["survival" if of_survival else "event_free"]) ** 2
    few = ~(size >= FEWEST - ROUNDING) & ((times > followed.origin) | (step > 0))
    limits = np.array([points["lower"], points["upper"]], np.float64)
    moves = np.flatnonzero(events + competing)
    counts = at_risk[moves], events[moves], competing[moves]
    risks = beta_product_limits(*counts, moves.searchsorted(step[few]), remaining[few], level)
    limits[:, few] = 1 - risks[::-1] if of_survival else risks
    return {"lower": limits[0], "upper": limits[1]}


def limits_of_time_lost(
    lost: float, variance: float, event_free: Floats, followed: Followed, horizon: float, level: float
) -> Floats | None:
    """The lower and upper limit of a mean time lost that few events decide, or else None.

    They are quantiles of the beta variable with its mean and variance, the upper one after one more event of typical
    effect, as Tiwari, Clegg and Zou (2006) have it for a weighted sum of counts.
    """
    loss, longest = event_weight(followed) * followed.typical_loss(event_free, horizon), horizon - followed.origin
    if variance >= _FEW_LOSSES * loss**2:
        return None
    share = np.clip(lost / longest, 0, 1)
    added = np.array([0, loss / (longest + loss) * (1 - share)])
    means, variances = share + added, variance / longest**2 + added**2
    limits = _beta_quantile(means, 1 - means, variances, np.array([1 - level, 1 + level]) / 2)
    return longest * np.where(np.isnan(limits), [0, 1], limits)


def beta_product_limits(
    at_risk: Floats, events: Floats, competing: Floats, step: Ints, remaining: Floats, level: float
) -> Floats:
    """The limits (2, m) of the risk after the first `step` (m,) times, with `remaining` (m,) rows still at risk.

    At each time, those at risk and one more are shared out by a Dirichlet variable. The upper limit allows for one more
    event (Fay, Brittain and Proschan 2013, for one cause). The risk is taken as the beta variable with its mean and
    variance, which without censoring is exact, and gives Clopper and Pearson's limits.

    >>> beta_product_limits(*np.array([[10.0], [1], [0]]), np.array([0, 1]), np.array([10.0, 9]), 0.95).round(4)
    array([[0.    , 0.0025],
           [0.3085, 0.445 ]])
    """
    total, ended = at_risk + 1, events + competing
    share = events / total
    # Event-free survival has the mean `free`, and `spread` times its square as variance. `link` is its covariance with
    # the risk, over `free`. Each has one value more than there are times, the first being that at the start.
    free = np.exp(_running(np.log1p(-ended / total)))
    spread = np.expm1(_running(np.log1p(ended / ((total - ended) * (total + 1)))))
    link = _running(share * free[:-1] * (spread[:-1] - (1 + spread[:-1]) / (total + 1)))

    def added_variance(before: Ints | slice, share: Floats, total: Floats) -> Floats:
        own = share * spread[before] + (1 + spread[before]) * (1 - share) / (total + 1)
        added: Floats = share * free[before] * (2 * link[before] + free[before] * own)
        return added

    risk, other = (_running(free[:-1] * count / total) for count in (events, competing))
    variance = _running(added_variance(slice(-1), share, total))

    def upper(step: Ints, total: Floats) -> Floats:
        mean, rest = risk[step] + free[step] / total, other[step] + free[step] * (1 - 1 / total)
        return _beta_quantile(mean, rest, variance[step] + added_variance(step, 1 / total, total), (1 + level) / 2)

    # Many points can share a step, and the lower limit depends on nothing else.
    steps, which = np.unique(step, return_inverse=True)
    lower = _beta_quantile(risk[steps], (other + free)[steps], variance[steps], (1 - level) / 2)[which]
    return np.array([lower, _by_octave(upper, step, remaining + 1)])


def _by_octave(limit: Callable[[Ints, Floats], Floats], step: Ints, total: Floats) -> Floats:
    """limit(step, total), where a beta quantile for each of a long run of censorings would take most of the time.

    Within a step, and while the total halves, a polynomial in its logarithm through a few nodes has 13 digits.
    """
    if len(step) < 8 * len(_NODES):
        return limit(step, total)
    mantissa, octave = np.frexp(total)
    starts = np.flatnonzero(np.diff(step, prepend=-1) | np.diff(octave, prepend=-1))
    sizes, values = np.diff(starts, append=len(step)), np.empty(len(step))
    long, direct = sizes > len(_NODES), np.repeat(sizes <= len(_NODES), sizes)
    values[direct] = limit(step[direct], total[direct])
    if long.any():
        at_nodes = limit(step[starts[long]], 2 ** (octave[starts[long]] + (_NODES[:, None] - 1) / 2))
        place, found = 2 * np.log2(mantissa[~direct]) + 1, np.zeros(1)
        for coefficient in np.linalg.solve(np.vander(_NODES), at_nodes):
            found = found * place + np.repeat(coefficient, sizes[long])
        values[~direct] = found.clip(0, 1)
    return values


def _running(values: Floats) -> Floats:
    return np.concatenate([[0], values.cumsum()])


def _beta_quantile(mean: Floats, rest: Floats, variance: Floats, probability: float | Floats) -> Floats:
    """`rest` is 1 - mean."""
    with np.errstate(divide="ignore", invalid="ignore"):
        size = mean * rest / variance - 1
        return np.where(mean * rest > 0, special.betaincinv(size * mean, size * rest, probability), rest == 0)
