"""Whether a Cox model's baseline suits new patients, of which its partial likelihood says nothing.

With the old linear predictor as an offset, the baseline is estimated anew. Its rise in each of a few periods is set
against the old one's by a Poisson deviance. These estimates are uncorrelated with each other, and with the score of
the partial likelihood (Andersen, Borgan, Gill and Keiding 1993, VII.2), so the deviances add to a likelihood ratio.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from scipy import special

from pyimpl.core.arrays import group_sums, reciprocal
from pyimpl.core.types import Floats, Ints
from pyimpl.kernels.partial_likelihood import relative_hazard
from pyimpl.models.baselines import Baseline, TabulatedBaseline, reaches
from pyimpl.models.cox_model import CoxModel
from pyimpl.regression.cox_fit import Cox
from pyimpl.updating.cohort import Cohort

_MOST_PERIODS, _EVENTS_PER_PERIOD = 3, 25
# A curve is tested while this share of the rows is still followed. After that its estimate rests on a few events.
_STILL_FOLLOWED = 0.2


class _Periods(NamedTuple):
    """`rise` is the old baseline's in each, at the mean linear predictor.

    `of_tie` has the period of each tie, and `of_row` the last one that each row is followed through. For neither, it
    is one past the last. `later` gives for each period the end of those of its stratum.
    """

    rise: Floats
    of_tie: Ints
    of_row: Ints
    later: Ints


class BaselineTest:
    """`df` counts the periods. It is 0 but for a Cox or Fine-Gray model whose baseline follow-up reaches."""

    def __init__(self, cohort: Cohort) -> None:
        self._cohort, self._family = cohort, cast(Cox, cohort.family)

    @property
    def df(self) -> int:
        return len(self._periods.rise) if issubclass(self._cohort.kind.family, Cox) else 0

    def statistic(self, counts: Floats) -> Floats:
        """Chi-squared on `df`, (B,)."""
        cohort, periods, sets = self._cohort, self._periods, self._family.sets
        eta = np.broadcast_to(cohort.lp - cohort.lp.mean(), counts.shape)
        jumps = self._family.hazard_jumps(eta, counts)
        events = sets.events(counts).T
        rise, variance = (
            group_sums(values, periods.of_tie, self.df + 1)[:, :-1] for values in (jumps, jumps**2 * reciprocal(events))
        )
        followed = group_sums(counts * relative_hazard(eta), periods.of_row, self.df + 1)
        before = np.cumsum(followed, axis=1) - followed
        # The size of a constant risk set that would be as precise. Without events, it is that at the period's end.
        at_risk = np.where(variance > 0, rise * reciprocal(variance), before[:, periods.later] - before[:, :-1])
        observed, expected = at_risk * rise, at_risk.clip(0) * periods.rise
        # With few events a deviance is larger than chi-squared. This divisor holds the level in simulations.
        divisor = 1 + 1 / np.maximum(observed, expected).clip(1)
        deviance: Floats = (2 * special.kl_div(observed, expected) / divisor).sum(axis=1)
        return deviance

    @cached_property
    def _periods(self) -> _Periods:
        cohort, original, sets = self._cohort, cast(CoxModel, self._cohort.original), self._family.sets
        labels, rises, later = cohort.predictor.design.stratum_labels(), list[float](), list[int]()
        of_tie, of_row = np.full(len(sets.tie_time), -1), np.full(cohort.n, -1)
        present, time, event = np.unique(cohort.stratum), cohort.outcome.time, cohort.outcome.event
        # A model that lacks the baseline of some rows cannot be kept, whatever a test says.
        for code in present if all(labels[code] in original.baselines for code in present) else ():
            rows, ties, baseline = cohort.stratum == code, sets.tie_stratum == code, original.baselines[labels[code]]
            ends, first = _ends(baseline, time[rows], time[rows & event]), len(rises)
            period = np.logical_not(reaches(ends, sets.tie_time[ties, None])).sum(axis=1)
            of_tie[ties] = np.where(period < len(ends), first + period, -1)
            passed = reaches(time[rows, None], ends).sum(axis=1)
            of_row[rows] = np.where(passed > 0, first + passed - 1, -1)
            rises += np.diff(baseline.at(ends), prepend=0).tolist()
            later += [len(rises)] * len(ends)
        rise = np.array(rises) * relative_hazard(np.array(cohort.lp.mean() - original.origin))
        return _Periods(rise, of_tie % (len(rises) + 1), of_row % (len(rises) + 1), np.array(later, dtype=np.intp))


def _ends(baseline: Baseline, time: Floats, event_time: Floats) -> Floats:
    """The ends of periods with about equal parts of the old hazard, among the times at which that is known."""
    known = baseline.time if isinstance(baseline, TabulatedBaseline) else np.unique(time)
    known = known[reaches(time.max(), known) & (baseline.at(known) > 0)]
    if baseline.curve and len(early := known[reaches(float(np.quantile(time, 1 - _STILL_FOLLOWED)), known)]):
        known = early
    if not len(known):
        return known
    hazard = baseline.at(known)
    n_periods = np.clip((event_time <= known[-1]).sum() // _EVENTS_PER_PERIOD, 1, _MOST_PERIODS)
    targets = hazard[-1] * np.arange(1, n_periods + 1) / n_periods
    ends: Floats = known[np.unique(np.abs(hazard - targets[:, None]).argmin(axis=1))]
    return ends
