"""The incident/dynamic estimators that rank each event within its risk set, and smooth those ranks over time.

Shapes: n rows, D distinct event times, H horizons, B replicates.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from pyimpl.core.arrays import reciprocal, row_dots
from pyimpl.core.columns import as_numbers
from pyimpl.core.errors import InfiniteEstimateError, InputError, listing, plural
from pyimpl.core.small_samples import effective_size
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.discrimination.area import Ranking
from pyimpl.kernels.newton import Derivatives, Point, Rule, Trial, maximise
from pyimpl.kernels.objectives import ByLine
from pyimpl.kernels.orders import JointOrder
from pyimpl.kernels.pairs import Pairs
from pyimpl.kernels.predictors import Predictors
from pyimpl.time_dependent.estimator import Estimation, HorizonCurve, RocProblem
from pyimpl.time_dependent.event_times import EventTimes
from pyimpl.time_dependent.windows import EDGE, Kernel, Span, choose_window

POWERS = (-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0)
_LARGEST_POWER, _MAX_POWERS = 3, 10
# Follow-up runs on a little after its last event: by this share of its length, or by the longest gap between events.
_BEYOND = 0.1
# The default window never narrows to fewer event times than this on each side.
_LEAST_REACH = 10
_COLLINEAR, _CONVERGED, _ROUNDING = 1e-11, 1e-15, 1e-13
_LIMITS = Rule(max_iterations=300, max_refusals=300, counts_refusals=True)


def mean_rank(
    problem: RocProblem, *, span: float | None = None, bandwidth: float | None = None, kernel: str | None = None
) -> Estimation:
    """A local mean of the share of later rows that an event outranks (Saha-Chaudhuri, Heagerty 2013).

    A `span` averages that share of the event times around each one, and interpolates between them. A `bandwidth`
    is in the unit of time. Where the first or the last event cuts the default window short, its mean would be that of
    another time, so a line is fitted. Among the first events, where an AUC changes fastest, that window also narrows.
    """
    events = EventTimes(problem)
    life, times = events.life, _with_controls(problem, events)
    window = choose_window(times, span, bandwidth, kernel, default_span=len(times) ** -0.2)
    smoother = _Smoother(times, problem.horizons, window, is_default=span is None)
    later = JointOrder(life.step.max() - life.step, problem.marker)
    tied_events = events.sums(problem.counts)

    def statistic(counts: Floats) -> Floats:
        lower, tied = later.below(counts)
        cases, controls = events.sums(counts), (life.at_risk(counts) - life.totals(counts))[:, events.position]
        pairs = cases * controls
        ranks = events.sums(counts * (lower + tied / 2)) * reciprocal(pairs)
        # An event drawn twice must count twice. Were each time to count once, as it does in the data, the standard
        # error would be a quarter too small.
        drawn = (pairs > 0) * cases / tied_events
        auc = smoother.means(ranks[:, : len(times)], drawn[:, : len(times)])
        return np.hstack([auc, events.concordance(counts, np.where(pairs > 0, ranks, np.nan))])

    curves, cases = _curves(problem, events, smoother)
    return Estimation(
        curves, events.sizes(cases, integrated=True), statistic, integrated=True, settings=window._asdict()
    )


def fractional_polynomial(problem: RocProblem, *, powers: Sequence[float] = POWERS) -> Estimation:
    """logit AUC(t) = b0 + sum of b t^p, where the power 0 means log t (Shen, Ning, Yuan 2015).

    It is fitted as a binomial regression of the pairs in the right order among all pairs of an event with its risk
    set. With no powers, the estimate is Harrell's C. The model is one of the area alone, so the curves are those of
    `mean_rank`.
    """
    events, pairs = EventTimes(problem), Pairs(problem.time, problem.event)
    ranking, exponents = pairs.rank(problem.marker), _check_powers(powers)
    usable = events.sums(pairs.outlasting(problem.counts))[0] > 0
    _check_support(events.times[usable], problem.horizons, exponents)
    unit = np.median(events.times[usable])
    design, at_horizons = (_basis(times, unit, exponents) for times in (events.times[usable], problem.horizons))
    predictors = Predictors(design, "intercept", _COLLINEAR)
    at_horizons = at_horizons @ predictors.transform[0]

    def statistic(counts: Floats) -> Floats:
        lower, tied = ranking.below(counts)
        right = events.sums(counts * (lower + tied / 2))[:, usable]
        total = events.sums(counts * pairs.outlasting(counts))[:, usable]
        auc: Floats = special.expit(_binomial_fit(predictors, right, total) @ at_horizons.T)
        return auc

    if np.isnan(statistic(problem.counts)).any():
        raise InfiniteEstimateError(
            f"The fractional polynomial has no finite fit to these {len(design):,} event times. Pass fewer powers=.",
            "powers",
        )
    times = _with_controls(problem, events)
    smoother = _Smoother(times, problem.horizons, Span(len(times) ** -0.2))
    settings = {"powers": exponents.tolist(), "curves": "from mean_rank"}
    curves, cases = _curves(problem, events, smoother)
    sizes = events.sizes(cases) if len(exponents) else problem.modelled_sizes()
    return Estimation(curves, sizes, statistic, settings=settings)


class _Smoother:
    """Each horizon's estimate is a mixture of the means in one window, or in two. `weights` is (windows, D)."""

    def __init__(self, times: Floats, horizons: Floats, window: Span | Kernel, *, is_default: bool = False) -> None:
        self._offsets = None
        if isinstance(window, Kernel):
            distance = times - horizons[:, None]
            self.weights, self.shares = window.weights(distance), np.ones((1, len(horizons)))
            if window.kernel == "uniform":
                self.weights *= np.abs(distance) < window.bandwidth * (1 - EDGE)
            if (empty := ~self.weights.any(axis=1)).any():
                raise InputError(
                    f"No event occurs within a bandwidth of {window.bandwidth:g} of horizon "
                    f"{listing(horizons[empty].tolist())}. Widen it; it is in the unit of time.",
                    "bandwidth",
                )
        else:
            index = np.arange(len(times))
            place = np.interp(horizons, times, index)
            centres = np.concatenate([np.floor(place), np.ceil(place)])
            reach = np.full(len(centres), len(times) * window.span / 2)
            if is_default:
                least: Floats = np.maximum(reach / 4, _LEAST_REACH)
                most: Floats = np.maximum(centres / 2, least)
                reach = np.minimum(reach, most)
            self.weights = (np.abs(index - centres[:, None]) <= reach[:, None]).astype(np.float64)
            self.shares = np.array([1 - place % 1, place % 1])
            if is_default and (uneven := self.weights @ index != self.weights.sum(axis=1) * centres).any():
                # An AUC changes fastest among the first events, so the line is in the root of their number.
                self._offsets = uneven[:, None] * self.weights * (np.sqrt(index) - np.sqrt(centres[:, None]))

    def means(self, values: Floats, drawn: Floats) -> Floats:
        """From values and their weights (B, D) to (B, H)."""
        total = drawn @ self.weights.T
        means = ((values * drawn) @ self.weights.T) / total
        if self._offsets is not None:
            centre = drawn @ self._offsets.T / total
            spread = drawn @ (self._offsets**2).T / total - centre**2
            covariance = (values * drawn) @ self._offsets.T / total - centre * means
            means -= centre * covariance * reciprocal(np.where(spread > EDGE, spread, 0))
        return self._mixed(means.T).T

    def inflation(self) -> Floats:
        """How many times the variance of a window's mean each horizon's estimate has, (H,)."""
        if self._offsets is None:
            return np.ones(self.shares.shape[1])
        centre, square = ((self._offsets**power).sum(axis=1) / self.weights.sum(axis=1) for power in (1, 2))
        excess = centre**2 * reciprocal(np.where(square - centre**2 > EDGE, square - centre**2, 0))
        return 1 + self._mixed(excess[:, None])[:, 0]

    def by_horizon(self) -> Floats:
        """The weight of each event time in each horizon's estimate, (H, D)."""
        return self._mixed(self.weights / self.weights.sum(axis=1, keepdims=True))

    def _mixed(self, by_window: Floats) -> Floats:
        mixed: Floats = (by_window.reshape(*self.shares.shape, -1) * self.shares[..., None]).sum(axis=0)
        return mixed


def _with_controls(problem: RocProblem, events: EventTimes) -> Floats:
    times: Floats = events.times[events.times < problem.time.max()]
    return times


def _curves(problem: RocProblem, events: EventTimes, smoother: _Smoother) -> tuple[list[HorizonCurve], Floats]:
    """The events in each window against the rows followed past its horizon, and their effective number.

    The area under such a curve is near the estimate.
    """
    ranking, life, curves, sizes = Ranking(problem.marker), events.life, [], []
    for horizon, weights in zip(problem.horizons, smoother.by_horizon(), strict=True):
        each = np.zeros(len(life.times))
        each[events.position[: len(weights)]] = weights / events.sums(problem.counts)[0, : len(weights)]
        cases, controls = each[life.step] * problem.event, problem.counts * (problem.time > horizon)
        curves += HorizonCurve.each_of(ranking, ranking.tally(cases[None], controls))
        sizes.append(effective_size(cases))
    is_reached = problem.horizons <= _reach(_with_controls(problem, events))
    return curves, np.where(is_reached, sizes / smoother.inflation(), 0)


def _reach(times: Floats) -> float:
    """The last horizon of which events at these times tell anything."""
    return float(times[-1] + np.diff(times).max(initial=_BEYOND * times[-1]))


def _check_powers(powers: Sequence[float]) -> Floats:
    exponents = np.empty(0) if np.size(powers) == 0 else as_numbers(powers, "powers")
    if len(set(exponents)) < len(exponents) or len(exponents) > _MAX_POWERS or any(abs(exponents) > _LARGEST_POWER):
        raise InputError(
            f"powers must be at most {_MAX_POWERS} different numbers from -{_LARGEST_POWER} to {_LARGEST_POWER}, "
            f"not {listing(exponents.tolist())}.",
            "powers",
        )
    return exponents


def _check_support(times: Floats, horizons: Floats, powers: Floats) -> None:
    if not len(powers):
        return
    if len(times) <= len(powers):
        raise InputError(
            f"A fractional polynomial with {plural(len(powers), 'power')} needs more distinct event times than that, "
            f"and there are {len(times)}. Pass fewer powers=.",
            "powers",
        )
    if times[0] == 0 and powers.min() <= 0:
        raise InputError(
            "An event occurs at time 0, which has no logarithm or negative power. Pass positive powers=.", "powers"
        )
    if horizons.max() > _reach(times):
        raise InputError(
            f"Horizon {horizons.max():g} is well after the last event that has controls, at {times[-1]:g}, and a "
            "polynomial cannot be trusted beyond its data. Choose an earlier horizon.",
            "horizons",
        )


def _basis(times: Floats, unit: float, powers: Floats) -> Floats:
    terms = [(times / unit) ** power if power else np.log(times / unit) for power in powers]
    return np.column_stack([np.ones(len(times)), *terms])


def _binomial_fit(predictors: Predictors, right: Floats, total: Floats) -> Floats:
    """The logistic regression of counts (B, D) out of totals, in the basis of `predictors`. NaN where it fails.

    Negative powers give the first events such leverage that glm's full steps can run away. So a step that does not
    raise the likelihood is halved.
    """

    def at(coef: Floats, lines: Ints) -> Point:
        eta, k, n = predictors.combine(coef), right[lines], total[lines]
        odds = np.exp(-np.abs(eta))

        def derivatives() -> Derivatives:
            score = predictors.project(k - n * np.where(eta > 0, 1, odds) / (1 + odds))
            return Derivatives(score, predictors.gram(n * odds / (1 + odds) ** 2))

        return Point(row_dots(np.where(eta > 0, k - n, k), eta) - row_dots(n, np.log1p(odds)), derivatives)

    def settles(trial: Trial) -> Bools:
        return np.where(trial.refusals, False, row_dots(trial.score, trial.step) <= _CONVERGED * n_pairs[trial.lines])

    n_pairs: Floats = total.sum(axis=1)
    rule = replace(_LIMITS, settles=settles, accepts=lambda trial: trial.gain >= -_ROUNDING * n_pairs[trial.lines])
    fits = maximise(
        ByLine(at, np.arange(len(total))), np.zeros((len(total), predictors.n_terms)), rule, exact_covariance=False
    )
    return np.where((fits.converged & (n_pairs > 0))[:, None], fits.coef, np.nan)
