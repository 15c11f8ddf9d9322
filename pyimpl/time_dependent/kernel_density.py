"""The ROC curve of a Gaussian kernel estimate of the joint density of marker and event time."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import special

from pyimpl.core.arrays import group_sums, reciprocal, row_dots
from pyimpl.core.errors import InputError
from pyimpl.core.small_samples import effective_size
from pyimpl.core.surv import event_free
from pyimpl.core.types import Floats
from pyimpl.discrimination.area import Ranking, Tally
from pyimpl.kernels.life_table import LifeTable
from pyimpl.time_dependent.estimator import CUMULATIVE, Estimation, HorizonCurve, RocProblem
from pyimpl.time_dependent.windows import check_bandwidth, default_bandwidth, gaussian

# The trapezoid rule on a product of Gaussians is exact to rounding at this spacing, in bandwidths. So is a kernel
# that is cut off beyond these nodes.
_SPACING, _OFFSETS = 0.5, range(-17, 18)
_MAX_BANDWIDTHS = 1e9
# Bandwidths that shrink at this rate leave a bias that is small beside the standard error.
_RATE = 1 / 3

_Tallies = Callable[[Floats], Iterator[Tally]]


def kernel_density(problem: RocProblem, *, bandwidth: Sequence[float] | None = None) -> Estimation:
    """Martinez-Camblor and Pardo-Fernandez (2018), on censoring weights. `bandwidth` is for the marker, and for time.

    By default the marker is smoothed on its normal scores, and time only to find incident cases.
    """
    ranking, scores = Ranking(problem.marker), None
    if bandwidth is None and not problem.like:
        totals = ranking.totals(problem.counts)[0]
        scores = special.ndtri((np.cumsum(totals) - totals / 2) / problem.n)
        for_marker, widths = problem.n**-_RATE, _default_widths(problem)
        settings: dict[str, object] = {"bandwidth in normal scores": for_marker}
        settings |= {f"in time at {problem.horizons.max():g}": float(widths.max())} if widths.any() else {}
    else:
        for_marker, for_time = _check_bandwidths(problem, bandwidth)
        widths, settings = np.full(len(problem.horizons), for_time), {"bandwidth": (for_marker, for_time)}
    grid = _Grid(ranking.values if scores is None else scores, for_marker)
    tallies = (_redistributed if problem.like else _weighted)(problem, ranking, widths)

    def statistic(counts: Floats) -> Floats:
        return np.column_stack([grid.area(tally) for tally in tallies(counts)])

    curves, sizes = [], problem.known_sizes()
    for k, tally in enumerate(tallies(problem.counts)):
        horizon, for_time = problem.horizons[k], widths[k]
        if not tally.cases.any():
            raise InputError(
                f"No event is near horizon {horizon:g} at a bandwidth of {for_time:g} in time. Widen it.", "bandwidth"
            )
        curve = grid.curve(tally)
        curves.append(curve if scores is None else _in_units(curve, scores, ranking.values))
        if problem.definition != CUMULATIVE:
            sizes[0, k] = effective_size(gaussian((horizon - problem.time[problem.event]) / for_time))
    return Estimation(curves, sizes, statistic, settings=settings)


def _default_widths(problem: RocProblem) -> Floats:
    """In time, (H,). One width for all horizons would reach from an early one far into the later events."""
    if problem.definition == CUMULATIVE:
        return np.zeros(len(problem.horizons))
    first = problem.time.min(where=problem.time > 0, initial=np.inf)
    log_times = np.log(np.maximum(problem.time[problem.event], first))
    widths: Floats = np.maximum(problem.horizons, first) * default_bandwidth(log_times, _RATE)
    return widths


def _weighted(problem: RocProblem, ranking: Ranking, widths: Floats) -> _Tallies:
    """An event at Z weighs 1 / G(Z-), and a row followed past s weighs 1 / G(s).

    Cumulative cases and their controls are averaged over horizons s that are normal around t, within follow-up.
    Incident cases are the events near t, and their controls are those of t itself.
    """
    life, cumulative = LifeTable(problem.time), problem.definition == CUMULATIVE

    def tallies(counts: Floats) -> Iterator[Tally]:
        before = np.ones((len(counts), len(life.times)))
        before[:, 1:] = life.censoring_survival(counts, ~problem.event)[:, :-1]
        inverse = reciprocal(before)
        for horizon, for_time in zip(problem.horizons, widths, strict=True):
            if cumulative and for_time:
                passed = special.ndtr((life.times - horizon) / for_time)
                cases = passed[-1] - passed
                controls = np.cumsum(np.diff(passed, prepend=special.ndtr(-horizon / for_time)) * inverse, axis=1)
                controls = controls[:, life.step]
            else:
                cases = life.times <= horizon if cumulative else gaussian((horizon - life.times) / for_time)
                controls = event_free(problem.time, problem.status, horizon, counts)
            yield ranking.tally(counts * problem.event * (cases * inverse)[:, life.step], counts * controls)

    return tallies


def _redistributed(problem: RocProblem, ranking: Ranking, widths: Floats) -> _Tallies:
    """smoothROCtime's masses, which give late times the markers of rows that were censored early.

    A censored row hands all the mass that it holds, under its own marker, in equal shares to the rows that outlast
    it. Tied censorings share alike, and come after tied events. With v = (t - time) / h, a mass is a control by
    1 - Phi(v), and a case by Phi(v) or, if incident, by the density of v.
    """
    life = LifeTable(problem.time)

    def tallies(counts: Floats) -> Iterator[Tally]:
        at_risk, censored = life.at_risk(counts), life.totals(counts * ~problem.event)
        later = at_risk - life.totals(counts)
        growth = 1 + censored * reciprocal(later)
        mass = np.cumprod(growth, axis=1) / growth
        # Of those censored last, one keeps what it has, and takes the mass of the others under their markers.
        last = (later == 0) & (censored > 0)
        keepers, own = at_risk - later - censored + last, last * (1 + (censored - 1) * mass) * reciprocal(censored)
        share = mass * reciprocal(later)

        def by_marker(by_time: Floats) -> Floats:
            received = np.zeros(keepers.shape)
            received[:, :-1] = np.cumsum((keepers * by_time)[:, :0:-1], axis=1)[:, ::-1]
            if_censored = (share * received + own * by_time)[:, life.step]
            return ranking.totals(counts * np.where(problem.event, by_time[life.step], if_censored))

        for horizon, for_time in zip(problem.horizons, widths, strict=True):
            v = (horizon - life.times) / for_time
            cases = special.ndtr(v) if problem.definition == CUMULATIVE else gaussian(v)
            yield Tally(by_marker(cases), by_marker(special.ndtr(-v)))

    return tallies


def _in_units(curve: HorizonCurve, scores: Floats, values: Floats) -> HorizonCurve:
    """Thresholds on the scale of the scores become markers, by straight lines that go on beyond the data."""
    slope = np.ptp(values) / np.ptp(scores) if len(values) > 1 else 1.0
    beyond = curve.threshold - np.clip(curve.threshold, scores[0], scores[-1])
    return curve._replace(threshold=np.interp(curve.threshold, scores, values) + slope * beyond)


class _Grid:
    """Equidistant nodes on the marker's axis, wherever there are data. Weights are (B, K) at the distinct markers."""

    def __init__(self, values: Floats, bandwidth: float) -> None:
        self._origin, self._step = values[0], bandwidth * _SPACING
        position = (values - self._origin) / self._step
        nearest = np.rint(position)
        self._nodes = np.unique(np.unique(nearest)[:, None] + np.array(_OFFSETS))
        self._centre, self._rest = np.searchsorted(self._nodes, nearest), position - nearest

    def area(self, tally: Tally) -> Floats:
        """The integral of the cases' density times the share of controls below."""
        density = np.zeros((len(tally.cases), len(self._nodes)))
        for offset in _OFFSETS:
            density += self._at_node(tally.cases * np.exp(-0.5 * (_SPACING * (self._rest - offset)) ** 2), offset)
        area: Floats = row_dots(density, 1 - self._above(tally.controls)) / density.sum(axis=1)
        return area

    def curve(self, tally: Tally) -> HorizonCurve:
        sensitivity, specificity = self._above(tally.cases)[0], 1 - self._above(tally.controls)[0]
        threshold = self._origin + self._step * self._nodes
        return HorizonCurve(np.r_[-np.inf, threshold, np.inf], np.r_[1, sensitivity, 0], np.r_[0, specificity, 1])

    def _above(self, weights: Floats) -> Floats:
        """The share of the smoothed weights above each node."""
        first = self._at_node(weights, _OFFSETS[0])
        from_here = np.cumsum(first[:, ::-1], axis=1)[:, ::-1]
        above = from_here - first
        for offset in _OFFSETS:
            above += self._at_node(weights * special.ndtr(_SPACING * (self._rest - offset)), offset)
        return np.clip(above / from_here[:, :1], 0, 1)

    def _at_node(self, values: Floats, offset: int) -> Floats:
        return group_sums(values, self._centre + offset, len(self._nodes))


def _check_bandwidths(problem: RocProblem, bandwidth: Sequence[float] | None) -> tuple[float, float]:
    if bandwidth is None:
        for_marker, for_time = default_bandwidth(problem.marker), default_bandwidth(problem.time)
    elif np.ndim(bandwidth) == 1 and len(bandwidth) == 2:
        for_marker, for_time = map(check_bandwidth, bandwidth)
    else:
        raise InputError(f"bandwidth must be two numbers, for the marker and for time, not {bandwidth!r}.", "bandwidth")
    if np.ptp(problem.marker) > _MAX_BANDWIDTHS * for_marker:
        raise InputError(
            f"The marker's range is over {_MAX_BANDWIDTHS:,.0f} times its bandwidth of {for_marker:g}. "
            "Widen the bandwidth, or take logarithms of the marker.",
            "bandwidth",
        )
    return for_marker, for_time
