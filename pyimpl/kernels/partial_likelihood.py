"""Cox's partial likelihood, along the paths of R's coxph and of rms::cph."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.sparse import coo_array

from pyimpl.core.arrays import group_sums, reciprocal, row_dots
from pyimpl.core.resampling import ones
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.likelihood import Likelihood
from pyimpl.kernels.newton import CAUTIOUS, Derivatives, Objective, Point, Rule, Trial
from pyimpl.kernels.predictors import FEW_TERMS, Predictors, pieces
from pyimpl.kernels.risk_sets import Denominators, RiskSets, Totals

# A row that a resample leaves out must not overflow the sums that it adds 0 to.
_LARGEST_LOG_SCORE = 600.0


def _is_steady(relative_change: float, trial: Trial) -> Bools:
    return np.abs(trial.gain) <= relative_change * np.abs(trial.after)


def _is_no_worse(trial: Trial) -> Bools:
    return trial.gain >= 0


def _shortened(step: Floats, refusals: Ints) -> Floats:
    return step / (refusals[:, None] + 1)


def coxph_rule(relative_change: float, max_iterations: int) -> Rule:
    """After the h-th worse step in a row, only 1 / (h + 1) of it is tried again."""
    return Rule(partial(_is_steady, relative_change), _is_no_worse, _shortened, max_iterations, counts_refusals=True)


def _is_settled_in_full(rule: Rule, trial: Trial) -> Bools:
    return rule.settles(trial) & np.equal(trial.refusals, 0)


def start_stop_rule(rule: Rule) -> Rule:
    """With entry times, coxph never stops on a shortened step."""
    return replace(rule, settles=partial(_is_settled_in_full, rule))


STOPPING_RULES = {"coxph": coxph_rule(1e-9, 20), "cph": coxph_rule(1e-4, 10)}


def relative_hazard(eta: Floats) -> Floats:
    return np.exp(np.minimum(eta, _LARGEST_LOG_SCORE))


class PartialLikelihood(Likelihood):
    """Follow-up in strata that are numbered from 0. Counts are whole numbers, and a fit starts from 0."""

    rule, second_rule = STOPPING_RULES["coxph"], CAUTIOUS
    has_intercept, bend = False, 2.0
    # coxph calls a term redundant at a pivot of eps^0.75, which is on the scale of squares.
    collinear = float(np.finfo(float).eps ** 0.375)
    why_infinite = "monotone likelihood: every event has the highest, or the lowest, value among those at risk"

    def __init__(
        self,
        time: Floats,
        event: Bools,
        *,
        stratum: Ints | None = None,
        weights: Floats | None = None,
        efron: bool = True,
        entry: Floats | None = None,
    ) -> None:
        self.sets, self.weights, self.efron = RiskSets(time, event, stratum, entry), weights, efron
        self.entry = entry
        self.time, self.stratum = time, np.zeros(len(time), dtype=np.intp) if stratum is None else stratum
        self.n_strata = int(self.stratum.max()) + 1

    def objective(self, predictors: Predictors, counts: Floats, offset: Floats | None) -> Objective:
        if offset is not None:
            offset = np.broadcast_to(offset - offset.mean(axis=-1, keepdims=True), counts.shape)
        return _Objective(self, predictors, self.denominators(counts), counts, offset)

    def comparisons(self, x: Floats, rows: Bools) -> Floats:
        entry = None if self.entry is None else self.entry[rows]
        above, below = RiskSets(self.time[rows], self.sets.event[rows], self.stratum[rows], entry).pairs()
        x = x[rows]
        differences: Floats = x[above] - x[below]
        return differences

    def denominators(self, counts: Floats) -> Denominators:
        """The risk sets of each resample. A model with other risk sets replaces this."""
        return Denominators(self.sets, counts, self.weights, efron=self.efron)

    def hazard_jumps(self, eta: Floats, counts: Floats) -> Floats:
        """The jump of the baseline hazard at each tie, (B, ties), for a row with a linear predictor of 0."""
        slots = self.denominators(counts)
        return slots.by_tie(slots.totals(self.weighted(counts) * relative_hazard(eta)).reciprocals(1)[0]).T

    def cumulative_hazard(self, jumps: Floats, horizon: float | Floats) -> Floats:
        """Each stratum's baseline at a horizon, or at one horizon per replicate: (B, strata)."""
        reached = self.sets.tie_time <= np.reshape(horizon, (-1, 1))
        return group_sums(jumps * reached, self.sets.tie_stratum, self.n_strata)


class AtEstimate:
    """A partial likelihood in the data as they are, at the linear predictor `eta` (n,) of the columns x (n, p)."""

    def __init__(self, likelihood: PartialLikelihood, x: Floats, eta: Floats) -> None:
        self._likelihood, self._center, self._hazard = likelihood, x.mean(axis=0), relative_hazard(eta)
        self._centred, self._slots = np.subtract(x, self._center, order="C"), likelihood.denominators(ones(len(x)))
        score = likelihood.weighted(ones(len(x))) * self._hazard
        totals, self._sums = self._slots.totals(score), self._slots.sums(score, self._centred)
        self._jumps, self._squares = totals.reciprocals(1), totals.reciprocals(2)

    def expected(self) -> Floats:
        """Each row's expected number of events, (n,)."""
        expected: Floats = self._hazard * self._slots.spread(*self._jumps)[0]
        return expected

    def schoenfeld(self) -> Floats:
        """Each event's columns less their mean in its risk set, (n, p). A censored row has 0."""
        return self._with_schoenfeld(np.zeros(self._centred.shape))

    def score(self) -> Floats:
        """Each row's part in the score, (n, p), not multiplied by its case weight."""
        (at_risk, tied), (c0, c1, c2), expected = self._sums, self._squares, self.expected()
        own = c1[..., None] * at_risk[self._slots.shared] - c2[..., None] * tied
        score: Floats = self._slots.spread(self._slots.mixed(self._sums, c0, c1), own)[0]
        for rows in pieces(*score.shape):
            score[rows] *= self._hazard[rows, None]
            score[rows] -= self._centred[rows] * expected[rows, None]
        return self._with_schoenfeld(score)

    def log_hazard_se(
        self,
        covariance: Floats,
        new: Floats,
        stratum: Ints,
        horizon: float,
        clusters: tuple[Ints, Floats] | None = None,
    ) -> Floats:
        """That of the log cumulative hazard by the horizon, at the rows of `new` (m, p) (Tsiatis 1981).

        For a sandwich, `clusters` has each row's, and each one's influence on the coefficients.
        """
        baseline, noise, *sums = self._likelihood.cumulative_hazard(self._steps.T, horizon)
        cross: Floats = np.zeros((len(baseline), len(covariance)))
        if clusters is not None:
            places = self._likelihood.stratum, clusters[0]
            own = coo_array((self._on_baseline(horizon), places), (len(baseline), len(clusters[1]))).tocsr()
            noise, cross = (own * own).sum(axis=1), 2 * own @ clusters[1]
        with np.errstate(divide="ignore", invalid="ignore"):
            gradient = new - self._center - (np.reshape(sums, (-1, len(baseline))) / baseline).T[stratum]
            through_terms = row_dots(gradient @ covariance + (cross / baseline[:, None])[stratum], gradient)
            se: Floats = np.sqrt((noise / baseline**2)[stratum] + through_terms)
        return se

    @cached_property
    def _steps(self) -> Floats:
        """By tie: the jump of the baseline, its variance, and minus its gradient by the coefficients, (ties, 2 + p)."""
        parts = [
            self._jumps[0][..., None],
            self._squares[0][..., None],
            self._slots.mixed(self._sums, *self._squares[:2]),
        ]
        return self._slots.by_tie(np.concatenate(parts, axis=2))[:, 0]

    def _on_baseline(self, horizon: float) -> Floats:
        """Each row's influence on its stratum's baseline by the horizon, with the coefficients held fixed."""
        sets, slots, weights = self._likelihood.sets, self._slots, self._likelihood.weighted(ones(len(self._centred)))
        reached = (sets.tie_time <= horizon)[:, None]
        own = slots.by_tie(self._jumps[0]) * reached * reciprocal(sets.events(weights))
        counted = slots.by_place(reached.astype(float))
        expected = self._hazard * slots.spread(self._squares[0] * counted, self._squares[1] * counted[slots.shared])[0]
        influence: Floats = weights[0] * (sets.event * np.append(own, 0)[sets.tie_of_row] - expected)
        return influence

    def _with_schoenfeld(self, total: Floats) -> Floats:
        sets, slots = self._likelihood.sets, self._slots
        means = slots.by_tie(slots.mixed(self._sums, *self._jumps))[:, 0]
        means *= reciprocal(sets.events(self._likelihood.weighted(ones(sets.n))))
        for rows in (sets.event_rows[piece] for piece in pieces(len(sets.event_rows), total.shape[1])):
            total[rows] += self._centred[rows] - means[sets.tie_of_row[rows]]
        return total


@dataclass
class _Objective(Objective):
    likelihood: PartialLikelihood
    predictors: Predictors
    slots: Denominators
    counts: Floats
    offset: Floats | None

    def __post_init__(self) -> None:
        self._weighted = self.likelihood.weighted(self.counts)
        self._events = self._weighted * self.likelihood.sets.event

    def at(self, coef: Floats) -> Point:
        score = self._weighted
        numerator: Floats = np.zeros(len(coef))
        if self.offset is not None or coef.any():
            eta = self.predictors.combine(coef)
            if self.offset is not None:
                eta += self.offset
            numerator = row_dots(self._events, np.minimum(eta, _LARGEST_LOG_SCORE, out=eta))
            score = np.multiply(np.exp(eta, out=eta), score, out=eta)
        totals = self.slots.totals(score)
        return Point(
            numerator - totals.log_sum(),
            partial(self._derivatives, score, totals),
            lambda: self.predictors.project(self._events - self._expected(score, totals)),
        )

    def take(self, lines: Bools) -> _Objective:
        counts, offset = self.counts[lines], None if self.offset is None else self.offset[lines]
        predictors, slots = self.predictors.take(lines), self.likelihood.denominators(counts)
        return replace(self, predictors=predictors, slots=slots, counts=counts, offset=offset)

    def move(self, coef: Floats, step: Floats) -> Floats:
        """How far a step moves any two linear predictors apart."""
        move: Floats = np.ptp(self.predictors.combine(step) * (self.counts > 0), axis=1)
        return move

    def _expected(self, score: Floats, totals: Totals) -> Floats:
        return score * self.slots.spread(*totals.reciprocals(1))

    def _derivatives(self, score: Floats, totals: Totals) -> Derivatives:
        """The information is the squares of the columns over the expected events, less those of the means."""
        expected = self._expected(score, totals)
        squares, gradient = self.predictors.gram(expected), self.predictors.project(self._events - expected)
        (at_risk, tied), (c0, c1, c2) = self.slots.sums(score, self.predictors.by_row), totals.reciprocals(2)
        # c0 A A' - c1 (A D' + D A') + c2 D D' is two squares, once A has given up its share c1 / c0 of D.
        share = c1 * reciprocal(c0[self.slots.shared])
        for part in pieces(len(tied), tied[:1].size):
            at_risk[self.slots.shared[0][part], self.slots.shared[1]] -= share[part, :, None] * tied[part]
        means = _squares(at_risk, c0) + _squares(tied, np.maximum(c2 - share * c1, 0))
        scale = np.diagonal(squares, axis1=1, axis2=2).max(axis=1, initial=0)
        return Derivatives(gradient, squares - self.predictors.in_use(means), scale)


def _squares(sums: Floats, weights: Floats) -> Floats:
    """The weighted sum over ties of s s', (B, p, p), for sums s (ties, B, p) that are not needed again."""
    if sums.shape[2] <= FEW_TERMS:
        squares: Floats = np.einsum("kb,kbi,kbj->bij", weights, sums, sums, order="F")
        return squares
    sums *= np.sqrt(weights)[..., None]
    by_line = sums.transpose(1, 0, 2)
    return by_line.mT @ by_line
