"""Cox regression on many resamples at once, along the path of R's coxph."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyimpl.core.arrays import group_sums, row_dots
from pyimpl.core.resampling import ones
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.newton import DIVERGING_STEP, Predictors, Progress, Solutions, invert
from pyimpl.kernels.risk_sets import Denominators, RiskSets

# coxph calls a term redundant at a pivot of eps^0.75, which is on the scale of squares.
_COLLINEAR = float(np.finfo(float).eps ** 0.375)
# A row that a resample leaves out must not overflow the sums that it adds 0 to.
_LARGEST_LOG_SCORE = 600.0


@dataclass(frozen=True)
class StoppingRule:
    relative_change: float
    max_iterations: int


STOPPING_RULES = {"coxph": StoppingRule(1e-9, 20), "cph": StoppingRule(1e-4, 10)}


@dataclass(frozen=True, eq=False)
class CoxSolutions(Solutions):
    null_loglik: Floats
    """With every coefficient at 0."""


class PartialLikelihood:
    """Follow-up, sorted once, to which any predictors can be fitted on any counts.

    Arguments and results are in the caller's row order: x is (n, p), or (B, n, p) where each replicate has its own;
    counts and linear predictors are (B, n); an offset is (n,) or (B, n).
    """

    def __init__(
        self,
        time: Floats,
        event: Bools,
        *,
        stratum: Ints | None = None,
        weights: Floats | None = None,
        efron: bool = True,
    ) -> None:
        self.sets = RiskSets(time, event, stratum)
        self._n_strata = 1 if stratum is None else int(stratum.max()) + 1
        self._weights = np.ones(len(time)) if weights is None else weights[self.sets.order]
        self._efron = efron

    def solve(
        self,
        x: Floats,
        counts: Floats,
        *,
        offset: Floats | None = None,
        rule: StoppingRule = STOPPING_RULES["coxph"],
        exact_covariance: bool = True,
    ) -> CoxSolutions:
        """Newton's method from 0. After the h-th worse step in a row, only 1 / (h + 1) of it is tried again.

        Without `exact_covariance`, it may be that from before the last step, which saves a sixth of the work.
        """
        state = self._start(x, counts, offset)
        best = np.zeros((len(counts), x.shape[-1]))
        best_loglik, score, information, scale = state.evaluate(best)
        progress, null_loglik = Progress(state.predictors, information, scale), best_loglik.copy()
        step, inverse = progress.solve(information, score)
        failures = np.zeros(len(counts))
        for iteration in range(1, rule.max_iterations + 1):
            if not exact_covariance and (last := state.last_step(best, step, score, best_loglik, rule)):
                everyone = np.ones(len(best), dtype=bool)
                progress.stop(everyone, everyone, iteration, best + step, inverse, *last)
                break
            loglik, score, information, _ = state.evaluate(best + step)
            with np.errstate(all="ignore"):
                finite = np.isfinite(loglik + information.sum(axis=(1, 2)))
                converged = finite & (np.abs(loglik - best_loglik) <= rule.relative_change * np.abs(loglik))
                next_step, next_inverse = progress.solve(information, score)
            accepted = converged | (finite & (loglik >= best_loglik))
            failures = np.where(accepted, 0, failures + 1)
            best[accepted] += step[accepted]
            best_loglik[accepted], inverse[accepted] = loglik[accepted], next_inverse[accepted]
            step = np.where(accepted[:, None], next_step, step / (failures[:, None] + 1))
            if (done := converged | (iteration == rule.max_iterations)).any():
                progress.stop(done, converged, iteration, best, inverse, best_loglik, state.move(done, step))
                if done.all():
                    break
                state = state.take(~done)
                best, best_loglik, score, step, inverse, failures = (
                    a[~done] for a in (best, best_loglik, score, step, inverse, failures)
                )
        return CoxSolutions(**vars(progress.solutions()), null_loglik=null_loglik)

    def loglik(self, eta: Floats, counts: Floats) -> Floats:
        """The log partial likelihood of a linear predictor, (B,)."""
        return self._start(np.empty((self.sets.n, 0)), counts, eta).loglik(np.empty((len(counts), 0)))

    def information(self, x: Floats, eta: Floats, counts: Floats) -> Floats:
        """The information about the coefficients of x (n, p), of full rank, at any linear predictor: (B, p, p)."""
        state = self._start(x, counts, eta)
        back = np.linalg.inv(state.predictors.transform[0])
        information: Floats = back.T @ state.evaluate(np.zeros((len(counts), x.shape[1])))[2] @ back
        return information

    def score_test(self, x: Floats, offset: Floats) -> float:
        """The score statistic for all coefficients being 0, on the data as they are."""
        _, score, information, scale = self._start(x, ones(len(x)), offset).evaluate(np.zeros((1, x.shape[1])))
        return float(score[0] @ invert(information, scale=scale)[0][0] @ score[0])

    def hazard_jumps(self, eta: Floats, counts: Floats) -> Floats:
        """The jump of the baseline hazard at each tie, (B, ties), for a row with a linear predictor of 0."""
        slots = self.denominators(counts)
        score = counts[:, self.sets.order] * self._weights * relative_hazard(eta[:, self.sets.order])
        return slots.by_tie(slots.weight / slots.moments(score, np.empty((1, 0, self.sets.n)))[0])

    def cumulative_hazard(self, jumps: Floats, horizon: float | Floats) -> Floats:
        """Each stratum's baseline at a horizon, or at one horizon per replicate: (B, strata)."""
        reached = self.sets.tie_time <= np.reshape(horizon, (-1, 1))
        return group_sums(jumps * reached, self.sets.tie_stratum, self._n_strata)

    def residuals(self, x: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """Martingale (n,), Schoenfeld (n, p) and score (n, p) residuals, not multiplied by the case weights.

        `eta` is (n,). A censored row has a Schoenfeld residual of 0.
        """
        sets = self.sets
        z, hazard = (x - x.mean(axis=0))[sets.order].T, relative_hazard(eta[sets.order])
        slots = self.denominators(ones(sets.n))
        total, sums = slots.moments((self._weights * hazard)[None], z[None])
        jump, tied = slots.weight / total, slots.by_tie(np.ones_like(total))
        expected = hazard * slots.spread(jump)[0]
        schoenfeld, score = np.zeros(z.shape), np.zeros(z.shape)
        for term, mean in enumerate(sums / total):
            tie_mean = (slots.by_tie(mean) / tied)[0, sets.tie_of_event]
            schoenfeld[term, sets.event_rows] = z[term, sets.event_rows] - tie_mean
            score[term] = schoenfeld[term] - z[term] * expected + hazard * slots.spread(jump * mean)[0]
        back = np.argsort(sets.order)
        return (sets.event - expected)[back], schoenfeld.T[back], score.T[back]

    def denominators(self, counts: Floats) -> Denominators:
        """The risk sets of each resample. A model with other risk sets replaces this."""
        return Denominators(self.sets, counts.take(self.sets.order, axis=1), self._weights, efron=self._efron)

    def _start(self, x: Floats, counts: Floats, offset: Floats | None) -> "_State":
        order = self.sets.order
        if offset is not None and offset.any():
            offset = np.broadcast_to((offset - offset.mean(axis=-1, keepdims=True)).take(order, axis=-1), counts.shape)
        else:
            offset = None
        weighted, slots = counts.take(order, axis=1) * self._weights, self.denominators(counts)
        predictors = Predictors(x.take(order, axis=-2), "free", _COLLINEAR)
        return _State(predictors, slots, weighted, weighted * self.sets.event, offset)


def relative_hazard(eta: Floats) -> Floats:
    return np.exp(np.minimum(eta, _LARGEST_LOG_SCORE))


@dataclass(frozen=True)
class _State:
    """The replicates that are still iterating, in sorted row order."""

    predictors: Predictors
    slots: Denominators
    weighted: Floats
    events: Floats
    offset: Floats | None

    def take(self, lines: Bools) -> "_State":
        offset = None if self.offset is None else self.offset[lines]
        parts = self.predictors.take(lines), self.slots.take(lines), self.weighted[lines], self.events[lines]
        return _State(*parts, offset)

    def evaluate(self, coef: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Log-likelihood, score, information, and the size of the terms whose difference is the information."""
        with np.errstate(all="ignore"):
            score, numerator = self._scores(coef)
            total, gradient, second_moments, squared_means = (
                self._by_rows(score) if self.predictors.n_terms > 1 else self._by_slots(score)
            )
            loglik = numerator - row_dots(self.slots.weight, np.log(total))
            scale = np.diagonal(second_moments, axis1=1, axis2=2).max(axis=1, initial=0)
            return loglik, gradient, second_moments - squared_means, scale

    def loglik(self, coef: Floats) -> Floats:
        with np.errstate(all="ignore"):
            score, numerator = self._scores(coef)
            return numerator - row_dots(
                self.slots.weight, np.log(self.slots.moments(score, self.predictors.z[:, :0])[0])
            )

    def last_step(
        self, coef: Floats, step: Floats, score: Floats, loglik: Floats, rule: StoppingRule
    ) -> tuple[Floats, Floats] | None:
        """The log-likelihood after this step and its move, if it ends every fit at a finite maximum."""
        if (np.abs(row_dots(score, step)) > 2 * rule.relative_change * np.abs(loglik)).any():
            return None
        after, move = self.loglik(coef + step), self.move(np.ones(len(coef), dtype=bool), step)
        converged = np.isfinite(after) & (np.abs(after - loglik) <= rule.relative_change * np.abs(after))
        return (after, move) if (converged & (move <= DIVERGING_STEP)).all() else None

    def _scores(self, coef: Floats) -> tuple[Floats, Floats]:
        """Each row's weighted relative hazard, and the sum of the events' linear predictors."""
        if self.offset is None and not coef.any():
            return self.weighted, np.zeros(len(coef))
        eta = self.predictors.combine(coef)
        if self.offset is not None:
            eta += self.offset
        numerator = row_dots(self.events, np.minimum(eta, _LARGEST_LOG_SCORE, out=eta))
        return np.multiply(np.exp(eta, out=eta), self.weighted, out=eta), numerator

    def _by_rows(self, score: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The denominators, the score, and the two terms of the information, from each row's expected events."""
        total, sums = self.slots.moments(score, self.predictors.z)
        expected = score * self.slots.spread(self.slots.weight / total)
        sums *= np.sqrt(self.slots.weight) / total
        means = sums.transpose(1, 0, 2)
        gradient = self.predictors.project(self.events - expected)
        return total, gradient, self.predictors.gram(expected), means @ means.transpose(0, 2, 1)

    def _by_slots(self, score: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The same for one term or none, where a running sum of squares is less work."""
        total, sums = self.slots.moments(score, self._powers)
        sums /= total
        (means, squares), weight = np.split(sums, 2), self.slots.weight
        gradient = self.predictors.project(self.events) - row_dots(means, weight).T
        shape = len(score), len(means), len(means)
        return total, gradient, row_dots(squares, weight).reshape(shape), row_dots(means**2, weight).reshape(shape)

    @cached_property
    def _powers(self) -> Floats:
        return np.concatenate([self.predictors.z, self.predictors.z**2], axis=1)

    def move(self, lines: Bools, step: Floats) -> Floats:
        """How far a step moves any two linear predictors apart."""
        change = self.predictors.take(lines).combine(step[lines])
        move: Floats = np.ptp(change * (self.weighted[lines] > 0), axis=1)
        return move
