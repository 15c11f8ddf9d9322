"""Heagerty and Zheng's incident/dynamic estimator, and its integrated concordance.

Shapes: n rows, D distinct event times, T times, B replicates.
"""

from collections.abc import Iterator

import numpy as np

from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InputError
from pyimpl.core.plans import block_size
from pyimpl.core.types import Bools, Floats
from pyimpl.discrimination.area import Ranking, Tally
from pyimpl.kernels.orders import JointOrder
from pyimpl.kernels.pairs import Pairs
from pyimpl.kernels.partial_likelihood import relative_hazard
from pyimpl.time_dependent.estimator import Estimation, HorizonCurve, RocProblem
from pyimpl.time_dependent.event_times import EventTimes
from pyimpl.time_dependent.hazard_models import MarkerCox
from pyimpl.time_dependent.varying_coefficient import SMOOTHERS, TIMES_AT_ONCE
from pyimpl.time_dependent.windows import check_span

MAX_ROWS_VARYING = 20_000
# Differences of running sums lose the small terms beside a large one. So hazards are summed in bands of this width
# on the log scale.
_BAND = 12.0


def heagerty_zheng(problem: RocProblem, *, coefficient: str = "constant", span: float | None = None) -> Estimation:
    """A row at risk at t is a case by exp(g(t) x), and a control unless its event is at t (Heagerty, Zheng 2005).

    g is a Cox coefficient: "constant", or smoothed over a `span` of the events by "schoenfeld" or "local_cox".
    A varying one is read at the last event time up to t.
    """
    check_choice(coefficient, ("constant", *SMOOTHERS), "coefficient")
    if coefficient == "constant" and span is not None:
        raise InputError(
            'span= is for a coefficient that varies. Pass coefficient="schoenfeld" or "local_cox".', "span"
        )
    if coefficient != "constant" and problem.n > MAX_ROWS_VARYING:
        raise InputError(
            f"A coefficient that varies takes at most {MAX_ROWS_VARYING:,} rows, not {problem.n:,}. "
            'Use coefficient="constant", or estimator="mean_rank", which have no limit.',
            "coefficient",
        )
    settings: dict[str, object] = {"coefficient": coefficient}
    events, cox = EventTimes(problem), MarkerCox(problem)
    risk_sets = _RiskSets(problem, cox.x)
    reached, last = events.times[: events.n_reached], np.searchsorted(events.times, problem.horizons, "right") - 1

    if coefficient == "constant":
        all_times = _ConstantCoefficient(problem, events, cox.x)
    else:
        settings["span"] = span = float(problem.event.sum() ** -0.2) if span is None else check_span(span)
        smooth = SMOOTHERS[coefficient](problem, events, cox, span)

    def solve(counts: Floats) -> tuple[Floats, Floats, Bools]:
        """The coefficient at each horizon, the AUC at each event time, and whether a coefficient is infinite."""
        fits = cox.fit(counts)
        if coefficient == "constant":
            return np.repeat(fits.coef, len(last), axis=1), all_times.areas(counts, fits.coef), fits.diverging
        g, diverging = smooth(counts, fits)
        return g[:, last], risk_sets.areas(counts, g, reached), diverging

    with np.errstate(divide="ignore", invalid="ignore"):
        solved = problem.remembering(solve)

    def statistic(counts: Floats) -> Floats:
        g, areas, diverging = solved(counts)
        return np.column_stack(
            [risk_sets.areas(counts, g, problem.horizons), events.concordance(counts, areas), diverging]
        )

    at_horizons = risk_sets.tallies(problem.counts, solved(problem.counts)[0], problem.horizons)
    curves = [curve for tally in at_horizons for curve in HorizonCurve.each_of(risk_sets.ranking, tally)]
    sizes = events.sizes(problem.modelled_sizes()[0] * (span or 1), integrated=True)
    return Estimation(curves, sizes, statistic, integrated=True, settings=settings, refits=True)


class _RiskSets:
    """The cases and controls at any times (T,), each with its own coefficient (B, T), in O(n T)."""

    def __init__(self, problem: RocProblem, x: Floats) -> None:
        self._problem, self._x, self.ranking = problem, x, Ranking(problem.marker)

    def tallies(self, counts: Floats, g: Floats, times: Floats) -> Iterator[Tally]:
        """A few times at once. A tally has a line for each replicate and time."""
        problem, size = self._problem, min(TIMES_AT_ONCE, block_size(counts.size))
        for start in range(0, len(times), size):
            at = times[start : start + size, None]
            at_risk = counts[:, None] * (problem.time >= at)
            eta = np.where(at_risk > 0, g[:, start : start + size, None] * self._x, -np.inf)
            cases = at_risk * np.exp(eta - eta.max(axis=2, keepdims=True))
            controls = at_risk * ~(problem.event & (problem.time == at))
            yield self.ranking.tally(cases.reshape(-1, problem.n), controls.reshape(-1, problem.n))

    def areas(self, counts: Floats, g: Floats, times: Floats) -> Floats:
        return np.hstack([tally.area().reshape(len(counts), -1) for tally in self.tallies(counts, g, times)])


class _ConstantCoefficient:
    """The AUC at all event times in O(n log n).

    Rows join the risk set one by one, backwards in time. Each brings the pairs that it forms with those before it.
    """

    def __init__(self, problem: RocProblem, events: EventTimes, x: Floats) -> None:
        self._events, self._x = events, x
        self._order = np.lexsort((problem.event, -problem.time))
        self._joined = JointOrder(np.arange(problem.n), problem.marker[self._order])
        self._outlasting = Pairs(problem.time, problem.event).rank(problem.marker)
        at_risk = events.life.at_risk(problem.counts)[0, events.position]
        self._last_case = at_risk.astype(np.intp) - 1
        self._n_controls = (at_risk - events.sums(problem.counts)[0]).astype(np.intp)

    def areas(self, counts: Floats, g: Floats) -> Floats:
        """For one coefficient (B, 1) in each replicate, (B, D)."""
        eta = g * self._x
        hazards = counts * relative_hazard(eta)
        lower, tied = self._outlasting.below(counts)
        of_events = self._events.sums(hazards * (lower + tied / 2))

        cases, controls, band = (values[:, self._order] for values in (hazards, counts, np.rint(eta / _BAND)))
        lower, tied = self._joined.below(controls)
        brought = cases * (lower + (tied + controls) / 2)
        for level in np.unique(band):
            in_band = cases * (band == level)
            lower, tied = self._joined.below(in_band)
            brought += controls * (np.cumsum(in_band, axis=1) - in_band - lower - tied / 2)
        of_controls, n_controls = (
            np.cumsum(np.pad(values, ((0, 0), (1, 0))), axis=1)[:, self._n_controls] for values in (brought, controls)
        )
        pairs = np.cumsum(cases, axis=1)[:, self._last_case] * n_controls
        areas: Floats = (of_events + of_controls) / np.where(pairs > 0, pairs, np.nan)
        return areas
