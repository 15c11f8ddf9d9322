"""A logistic intercept beside an offset: glm's, or where glm's steps run away, the one that they miss."""

from dataclasses import replace

import numpy as np

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.binomial import solve_like_glm
from pyimpl.kernels.links import LOGIT
from pyimpl.kernels.newton import Solutions

# No logit of a float is as large as this.
_BRACKET = 800.0


def fit_intercept(y: Bools, counts: Floats, offset: Floats) -> Solutions:
    """The offset is (n,) or (B, n). With both classes a maximum exists, however steep the offset is."""
    solution = solve_like_glm(np.ones((len(y), 1)), y, counts, offset=offset)
    lost = solution.diverging | solution.aliased[:, 0] | (np.abs(solution.coef[:, 0]) > _BRACKET)
    if not lost.any():
        return solution
    # Bisection, to where the risks add up to the events.
    intercept = np.zeros((len(counts), 1))
    for halving in range(1, 64):
        risk = LOGIT.risk(offset + intercept)
        intercept -= np.sign(row_dots(counts, risk - y))[:, None] * (_BRACKET + np.abs(offset).max()) / 2**halving
    variance = 1 / row_dots(counts, risk * (1 - risk))
    return replace(
        solution,
        coef=np.where(lost[:, None], intercept, solution.coef),
        covariance=np.where(lost[:, None, None], variance[:, None, None], solution.covariance),
        aliased=np.zeros_like(solution.aliased),
        loglik=np.where(lost, row_dots(counts, np.log(np.where(y, risk, 1 - risk))), solution.loglik),
        converged=solution.converged | lost,
        last_step=np.where(lost, 0, solution.last_step),
    )
