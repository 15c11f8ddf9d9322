"""The between-study variance tau^2 in y = x'b + Normal(0, tau^2) + Normal(0, variance), for k studies and p terms."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import optimize

from pyimpl.core.arrays import row_dots
from pyimpl.core.errors import InputError
from pyimpl.core.types import Floats

_METAFOR_THRESHOLD, _METAFOR_ITERATIONS = 1e-5, 100
_METAFOR_GAIN = np.finfo(float).eps ** 0.25
_GRID_PER_DECADE = 12


class Weighted:
    """Weighted least squares at one value of tau^2, or at several, which add a first axis to every result.

    P is the matrix that takes y to weight times residual.
    """

    def __init__(self, problem: MetaProblem, tau2: float | Floats) -> None:
        self.weight: Floats = 1 / (problem.variance + np.asarray(tau2)[..., None])
        root = np.sqrt(self.weight)
        self._basis, self._triangle = np.linalg.qr(problem.x * root[..., None])
        self.coef: Floats = np.linalg.solve(self._triangle, self._basis.mT @ (problem.y * root)[..., None])[..., 0]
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

    def scoring_step(self, *, restricted: bool) -> float:
        """`score` over its expected fall at one value, which is the trace of P P, or of the squared weights."""
        # The weights are taken relative to the largest, since their squares can leave the range of floating point.
        largest = self.weight.max()
        relative = self.weight / largest
        projected = (self._basis.T * relative) @ self._basis
        fall = relative**2 @ (1 - 2 * restricted * self.leverage) + restricted * (projected**2).sum()
        return float(self.score(restricted=restricted) / largest / fall / largest)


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
    plain = problem.unweighted()
    tau2 = max(0.0, float(plain.q - problem.variance @ (1 - plain.leverage)) / problem.df)
    for _ in range(_METAFOR_ITERATIONS):
        fit = problem.at(tau2)
        step = fit.scoring_step(restricted=restricted)
        while tau2 + step < 0:
            step /= 2
        tau2 += step
        if abs(step) <= _METAFOR_THRESHOLD:
            at_zero, here = (problem.at(value).loglik(restricted=restricted) / 2 for value in (0, tau2))
            return 0.0 if at_zero - here > _METAFOR_GAIN and tau2 > _METAFOR_THRESHOLD else tau2
    raise InputError('metafor\'s Fisher scoring does not converge on these studies. Leave out like="metafor".')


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


Estimator = Callable[[MetaProblem], float]

METHODS: dict[str, tuple[str, Estimator]] = {
    "reml": ("REML", partial(maximum_likelihood, restricted=True)),
    "ml": ("maximum likelihood", partial(maximum_likelihood, restricted=False)),
    "dl": ("DerSimonian-Laird", dersimonian_laird),
    "pm": ("Paule-Mandel", paule_mandel),
    "sj": ("Sidik-Jonkman", sidik_jonkman),
    "fixed": ("common effect", lambda problem: 0.0),
}
LIKE_METAFOR: dict[str, Estimator] = {
    "reml": partial(fisher_scoring, restricted=True),
    "ml": partial(fisher_scoring, restricted=False),
}


def _root(function: Callable[[float], float], low: float, high: float) -> float:
    return float(optimize.brentq(function, low, high, xtol=1e-16 * high, maxiter=500))
