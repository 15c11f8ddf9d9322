"""Forward selection of terms, in many resamples at once.

Each round adds the term with the strongest Wald test, which needs a fit with every term. Most of those fits cannot
matter. Along a step that moves the linear predictors by m, the information changes by a factor of about e^m at most,
and so a test that is one Newton step short of the maximum is right to that factor. Score tests thus rule out most terms
with no fit at all, and a step or two from there the rest. Only a close call, or an estimate that is in doubt, needs the
fits along R's path.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, special

from pyimpl.core.arrays import reciprocal, row_dots
from pyimpl.core.results import HypothesisTest
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.newton import Rule, Solutions, invert
from pyimpl.updating.submodels import Submodel, Submodels, grouped
from pyimpl.updating.terms import Terms

# Two terms that lead to one and the same model differ by rounding alone, and the first of them is then taken.
_TIE = 1e-7
# A score test says nothing of a term with less than this share of its information to itself.
_NEARLY_ALIASED = 1e-9
# For where R's fits stop short of the maximum, and glm's covariance lags a step.
_MARGIN = 0.005
# One step, which has settled if it is under a third of a standard error. Its covariance is that from before it.
_ONE_STEP = Rule(lambda trial: np.abs(trial.gain) < 0.05, max_iterations=1, max_refusals=1, lags=True)
_MOST_STEPS, _LOGLIK_ERROR = 3, 0.03


class Choice(NamedTuple):
    """A submodel for each resample. `tests` are those that led to the first one, and whether each was significant."""

    submodels: list[Submodel]
    tests: list[tuple[str, HypothesisTest, bool]]


def forward(fits: Submodels, choice: Choice, terms: Terms, alpha: float) -> Choice:
    """Add the term with the strongest Wald test, for as long as its likelihood-ratio test is significant."""
    if not terms:
        return choice
    selection, active, recorded = (
        _Selection(fits, choice.submodels, terms),
        np.arange(fits.size),
        (fits.counts == 1).all(),
    )
    while active.size:
        ceiling = selection.ceilings(active)
        if not recorded:
            # If no term can be significant, it does not matter which is the strongest.
            ceiling[np.exp(-ceiling.max(axis=1)) > alpha] = -1
        doubtful = np.isinf(ceiling.max(axis=1))
        (best, statistic, df), unsure = _winners(np.full((*ceiling.shape, 4), -1.0)), ~doubtful
        for _ in range(2):
            trials = _race(selection.step, active[unsure], ceiling[unsure])
            best[unsure], statistic[unsure], df[unsure] = _winners(trials)
            floor, top = trials[..., 0].max(axis=1, keepdims=True), trials[..., 1]
            ceiling[unsure] = np.where(top >= np.maximum(floor - _TIE, 0), np.minimum(top, ceiling[unsure]), -1)
            lower, upper = (
                significant(statistic[unsure] + side * _LOGLIK_ERROR, df[unsure], alpha) for side in (-1, 1)
            )
            unsure[unsure] = ((ceiling[unsure] >= 0).sum(axis=1) > 1) | np.isinf(top).any(axis=1) | (lower != upper)
        exact = doubtful | unsure | recorded
        best[exact], statistic[exact], df[exact] = _winners(_race(selection.exact, active[exact], ceiling[exact]))
        accepted = significant(statistic, df, alpha)
        if recorded and df[0] > 0:
            choice.tests.append((list(terms)[best[0]], likelihood_ratio(statistic[0], df[0]), bool(accepted[0])))
        selection.add(active := active[accepted], best[accepted], exact[accepted])
    return choice


def _race(attempt: Callable[[Ints, Ints], Floats], lines: Ints, ceiling: Floats) -> Floats:
    """Try each line's terms from the highest ceiling down, until none can win: (lines, terms, 4), -1 if not tried."""
    trials, waiting = np.full((*ceiling.shape, 4), -1.0), ceiling >= 0
    while (places := np.flatnonzero(waiting.any(axis=1))).size:
        terms = np.where(waiting, ceiling, -1).argmax(axis=1)[places]
        trials[places, terms], waiting[places, terms] = attempt(lines[places], terms), False
        waiting &= ceiling >= trials[..., 0].max(axis=1, keepdims=True) - _TIE
    return trials


def _winners(trials: Floats) -> tuple[Ints, Floats, Floats]:
    best = (trials[..., 0] >= trials[..., 0].max(axis=1, keepdims=True) - _TIE).argmax(axis=1)
    _, _, statistic, df = trials[np.arange(len(best)), best].T
    return best, statistic, df


class _Selection:
    """Each resample's `current` submodel, with its fit on all columns: the cohort's, then the old linear predictor.

    An attempt gives the least and the most that the strength of the Wald test can be, the likelihood-ratio statistic,
    and its degrees of freedom.
    """

    def __init__(self, fits: Submodels, current: list[Submodel], terms: Terms) -> None:
        cohort, self.fits, self.current, self.terms = fits.cohort, fits, current, list(terms.values())
        self.family, self.predictors, self.p = cohort.family, cohort.predictors, len(cohort.old) + 1
        self.offset = cohort.lp if current[0].slope == "fixed" else np.zeros(cohort.n)
        shape = fits.size, self.p + len(cohort.extra)
        self.has = np.array([np.isin(np.arange(shape[1]), columns) for columns in self.terms])
        self.coef, self.used = np.zeros(shape), np.zeros(shape, dtype=bool)
        self.loglik, self.doubtful = np.zeros(fits.size), np.zeros(fits.size, dtype=bool)
        # The same with each further term: at first one Newton step from the current fit, and then any further ones.
        self.wider_coef = np.zeros((fits.size, *self.has.shape))
        self.wider_loglik = np.zeros((fits.size, len(terms)))
        self._fit_exactly(np.arange(fits.size))

    def ceilings(self, lines: Ints) -> Floats:
        """The most that the strength of each term's Wald or likelihood-ratio test can be, (lines, terms).

        A term that is in the submodel has -1, and one of which nothing can be said has infinity.
        """
        counts, coef, used, p = self.fits.counts[lines], self.coef[lines], self.used[lines], self.p
        found = self.family.derivatives(self.predictors, coef, counts, self.offset)
        objective = self.family.objective(self.predictors, counts, None)
        directions = linalg.block_diag(self.predictors.loadings[0], np.eye(coef.shape[1] - p))
        directions *= (unit := reciprocal(np.linalg.norm(directions, axis=0)))
        score, information = found.score @ directions, directions.T @ found.information @ directions
        ceiling = np.full((len(lines), len(self.terms)), -1.0)
        for term, has in enumerate(self.has):
            inverse, left_out = invert(information, skip=~(used | has), tolerance=_NEARLY_ALIASED)
            step, df = (inverse @ score[..., None])[..., 0], (has & ~used).sum(axis=1)
            with np.errstate(all="ignore"):
                in_basis = step @ directions.T
                move = objective.move(coef, in_basis) * _typical_share(self.predictors.combine(in_basis[:, :p]), counts)
                most = row_dots(step, score) * np.exp(_MARGIN + move)
            known = np.isfinite(most) & ~self.doubtful[lines] & ~(left_out & (used | has)).any(axis=1)
            ceiling[df > 0, term] = np.where(known, _strength(most, df), np.inf)[df > 0]
            step *= unit
            step[:, p:] += step[:, :p] @ self.predictors.center.T
            self.wider_coef[lines, term] = coef + step
        return ceiling

    def step(self, lines: Ints, terms: Ints, left: int = _MOST_STEPS) -> Floats:
        """All lines at once, each with its own columns. A fit that has not settled can have any strength."""
        used, new = self.used[lines] | self.has[terms], self.has[terms] & ~self.used[lines]
        options: dict[str, Any] = {"offset": self.offset, "start": self.wider_coef[lines, terms], "rule": _ONE_STEP}
        solution = self.family.solve(self.predictors.only(used[:, : self.p]), self.fits.counts[lines], **options)
        self.wider_coef[lines, terms], self.wider_loglik[lines, terms] = solution.coef, solution.loglik
        trials = _tests(solution, new, self.loglik[lines], _MARGIN + solution.last_step)
        trials[solution.diverging | (solution.aliased & used).any(axis=1), :2] = 0, np.inf
        if left > 1 and (again := ~solution.converged).any():
            trials[again] = self.step(lines[again], terms[again], left - 1)
        return trials

    def exact(self, lines: Ints, terms: Ints) -> Floats:
        trials = np.empty((len(lines), 4))
        for (before, term), members in grouped(zip([self.current[line] for line in lines], terms, strict=True)):
            after = before.adding(self.terms[term])
            solution, new = self.fits.solve(after, lines[members]), ~self.used[lines[members]][:, self._places(after)]
            trials[members] = _tests(solution, new, self.fits.solve(before, lines[members]).loglik, 0.0)
        return trials

    def add(self, lines: Ints, terms: Ints, exact: Bools) -> None:
        for line, term in zip(lines, terms, strict=True):
            self.current[line] = self.current[line].adding(self.terms[term]).in_order()
        self.coef[lines], self.loglik[lines] = self.wider_coef[lines, terms], self.wider_loglik[lines, terms]
        self.used[lines] |= self.has[terms]
        self._fit_exactly(lines[exact])

    def _fit_exactly(self, lines: Ints) -> None:
        for submodel, members in grouped(self.current[line] for line in lines):
            own, solution = lines[members], self.fits.solve(submodel, lines[members])
            cells = np.ix_(own, self._places(submodel))
            self.coef[cells], self.used[cells] = solution.coef, True
            self.loglik[own], self.doubtful[own] = solution.loglik, solution.diverging

    def _places(self, submodel: Submodel) -> Ints:
        """Of its parameters, among all."""
        slope = [self.p - 1] if submodel.slope == "free" else []
        places = [*range(self.fits.cohort.n_intercepts), *slope, *submodel.columns, *range(self.p, self.has.shape[1])]
        return np.array(places, dtype=np.intp)


def likelihood_ratio(statistic: float, df: int) -> HypothesisTest:
    return HypothesisTest.chi_squared("Likelihood ratio test", statistic, int(df))


def significant(statistic: Floats, df: Floats | Ints, alpha: float) -> Bools:
    p_value = special.chdtrc(np.maximum(df, 1), np.maximum(statistic, 0))
    below: Bools = (df > 0) & ((p_value < alpha) | (alpha == 1))
    return below


def _typical_share(moves: Floats, counts: Floats) -> Floats:
    """Of the largest of some moves (B, n). A row counts by its square, as it does in the information along the step."""
    size = np.abs(moves, out=moves)
    counted = counts * size
    share: Floats = row_dots(counted * size, size) / row_dots(counted, size) / (size * (counts > 0)).max(axis=1)
    return share


def _tests(solution: Solutions, new: Bools, before: Floats, slack: Floats | float) -> Floats:
    """Of the `new` parameters (B, p), against fits with the log-likelihoods `before`."""
    tested = new & ~solution.aliased
    with np.errstate(all="ignore"):
        unit = np.where(tested, 1 / np.sqrt(np.abs(np.diagonal(solution.covariance, axis1=1, axis2=2))), 0)
        z, df = solution.coef * unit, tested.sum(axis=1)
        wald = row_dots(z, (invert(solution.covariance * unit[:, None] * unit[..., None])[0] @ z[..., None])[..., 0])
        bounds = [np.where(df > 0, _strength(wald * np.exp(side * slack), df), -1) for side in (-1, 1)]
    return np.column_stack([*bounds, 2 * (solution.loglik - before), df])


def _strength(chi2: Floats, df: Ints) -> Floats:
    """Minus the log of the p-value puts terms of any size on one scale. Its leading terms serve where p underflows."""
    with np.errstate(all="ignore"):
        p_value = special.chdtrc(df, chi2)
        tail = chi2 / 2 - (df / 2 - 1) * np.log(chi2 / 2) + special.gammaln(df / 2)
        return np.nan_to_num(np.where(p_value > 0, -np.log(p_value), tail))
