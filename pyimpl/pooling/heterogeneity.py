"""The between-study variance tau^2 in y = x'b + Normal(0, tau^2) + Normal(0, variance), for k studies and p terms."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import optimize

from pyimpl.core.arrays import row_dots
from pyimpl.core.errors import InputError
from pyimpl.core.types import Floats, Ints
from pyimpl.kernels.newton import Derivatives, Point, Rule, maximise
from pyimpl.kernels.objectives import ByLine, step_below

_METAFOR_THRESHOLD, _METAFOR_GAIN = 1e-5, np.finfo(float).eps ** 0.25
_GRID_PER_DECADE = 12


class Weighted:
    """Weighted least squares at one value of tau^2, or at several, which add a first axis to every result.

    P is the matrix that takes y to weight times residual.
    """

    def __init__(self, problem: MetaProblem, tau2: float | Floats) -> None:
        self.weight: Floats = 1 / (problem.variance + np.asarray(tau2)[..., None])
        root = np.sqrt(self.weight)
        columns, y = problem.x * root[..., None], (problem.y * root)[..., None]
        if problem.x.shape[1] == 1:
            # A summary is fitted some twenty times, and LAPACK's calls would take longer than its sums.
            self._triangle: Floats = np.sqrt(columns.mT @ columns)
            self._basis: Floats = columns / self._triangle
            self.coef: Floats = (self._basis.mT @ y / self._triangle)[..., 0]
        else:
            self._basis, self._triangle = np.linalg.qr(columns)
            self.coef = np.linalg.solve(self._triangle, self._basis.mT @ y)[..., 0]
        self.residual: Floats = problem.y - self.coef @ problem.x.T
        self.q: Floats = row_dots(self.weight, self.residual**2)

    @cached_property
    def leverage(self) -> Floats:
        return row_dots(self._basis, self._basis)

    def covariance(self) -> Floats:
        inverse = np.linalg.inv(self._triangle)
        return inverse @ inverse.mT

    def trace(self, *, restricted: bool = True) -> Floats:
        """Of P, or of the weights."""
        return row_dots(self.weight, 1 - restricted * self.leverage)

    def fall_of_q(self) -> Floats:
        """Minus the derivative of Q in tau^2."""
        weighted = self.weight * self.residual
        return row_dots(weighted, weighted)

    def score(self, *, restricted: bool) -> Floats:
        """The derivative of `loglik` in tau^2."""
        return self.fall_of_q() - self.trace(restricted=restricted)

    def loglik(self, *, restricted: bool) -> float:
        """Twice the log-likelihood at one value, up to a constant."""
        log_determinant = 2 * np.log(np.abs(np.diag(self._triangle))).sum()
        return float(np.log(self.weight).sum() - self.q - restricted * log_determinant)

    def expected_fall(self, *, restricted: bool) -> float:
        """Of `score` at one value: the trace of P P, or of the squared weights."""
        if not restricted:
            return float(self.weight @ self.weight)
        projected = (self._basis.T * self.weight) @ self._basis
        return float(self.weight**2 @ (1 - 2 * self.leverage) + (projected**2).sum())


@dataclass(frozen=True, eq=False)
class MetaProblem:
    """`y` and `variance` are (k,), and `x` (k, p) has full rank, with p < k."""

    y: Floats
    variance: Floats
    x: Floats

    @property
    def df(self) -> int:
        return len(self.x) - len(self.x.T)

    def at(self, tau2: float | Floats) -> Weighted:
        return Weighted(self, tau2)

    def unweighted(self) -> Weighted:
        return MetaProblem(self.y, np.ones(len(self.y)), self.x).at(0)

    def ceiling(self) -> float:
        """A value of tau^2 beyond which both likelihoods fall, and Q is below its degrees of freedom."""
        return 2 * float(self.unweighted().q / self.df + self.variance.max())


def maximum_likelihood(problem: MetaProblem, *, restricted: bool) -> float:
    """The highest of the likelihood's peaks, of which there can be several when the variances differ widely."""

    def score(tau2: float) -> float:
        return float(problem.at(tau2).score(restricted=restricted))

    low, high = problem.variance.min() / 100, problem.ceiling()
    grid = np.append(0, np.geomspace(low, high, int(_GRID_PER_DECADE * np.log10(high / low))))
    rising = problem.at(grid).score(restricted=restricted) > 0
    peaks = [_root(score, grid[i], grid[i + 1]) for i in np.flatnonzero(rising[:-1] & ~rising[1:])]
    return max([*peaks, *([] if rising[0] else [0.0])], key=lambda tau2: problem.at(tau2).loglik(restricted=restricted))


def fisher_scoring(problem: MetaProblem, *, restricted: bool) -> float:
    """Where metafor stops: from Hedges's estimate, at the first step below 1e-5, whatever the units of y."""
    # Squared weights could leave the range of floating point in the units of y.
    unit = problem.variance.min()
    scaled = MetaProblem(problem.y / np.sqrt(unit), problem.variance / unit, problem.x)

    def at(tau2: Floats, _: Ints) -> Point:
        fit = scaled.at(tau2.item())
        score, fall = fit.score(restricted=restricted), fit.expected_fall(restricted=restricted)
        while tau2.item() + score / fall < 0:
            score /= 2
        found = Derivatives(np.full((1, 1), score), np.full((1, 1, 1), fall))
        return Point(np.array([fit.loglik(restricted=restricted)]), lambda: found)

    plain = scaled.unweighted()
    start = np.full((1, 1), max(0, (plain.q - scaled.variance @ (1 - plain.leverage)) / problem.df))
    rule = Rule(step_below(_METAFOR_THRESHOLD / unit), accepts=lambda trial: np.isfinite(trial.after))
    fit = maximise(ByLine(at, np.arange(1)), start, rule)
    if not fit.converged[0]:
        raise InputError(
            'metafor\'s Fisher scoring does not converge on these studies. Leave out like="metafor".', "like"
        )
    tau2, gain = max(fit.coef.item(), 0) * unit, (scaled.at(0).loglik(restricted=restricted) - fit.loglik[0]) / 2
    return 0.0 if gain > _METAFOR_GAIN and tau2 > _METAFOR_THRESHOLD else tau2


def dersimonian_laird(problem: MetaProblem) -> float:
    fixed = problem.at(0)
    return max(0.0, float((fixed.q - problem.df) / fixed.trace()))


def paule_mandel(problem: MetaProblem) -> float:
    """The value at which the weighted sum of squares equals its degrees of freedom."""
    if problem.at(0).q <= problem.df:
        return 0.0
    return _root(lambda tau2: float(problem.at(tau2).q) - problem.df, 0, problem.ceiling())


def sidik_jonkman(problem: MetaProblem) -> float:
    crude = float(np.var(problem.y))
    return crude * float(problem.at(crude).q) / problem.df


METHODS: dict[str, tuple[str, Callable[[MetaProblem], float]]] = {
    "reml": ("REML", partial(maximum_likelihood, restricted=True)),
    "ml": ("maximum likelihood", partial(maximum_likelihood, restricted=False)),
    "dl": ("DerSimonian-Laird", dersimonian_laird),
    "pm": ("Paule-Mandel", paule_mandel),
    "sj": ("Sidik-Jonkman", sidik_jonkman),
    "fixed": ("common effect", lambda problem: 0.0),
}


def _root(function: Callable[[float], float], low: float, high: float) -> float:
    return float(optimize.brentq(function, low, high, xtol=1e-16 * high, maxiter=500))
