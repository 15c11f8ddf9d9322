"""Steps that need only the score, for a search that starts near its end and knows the information there.

With p terms the score costs about 1 / p of the information. Each step corrects the inverse information by the change in
the score (the update of Broyden, Fletcher, Goldfarb and Shanno). What does not settle soon is left to Newton's method.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.newton import Objective

MANY_TERMS = 12
"""Up to so many terms, the information costs too little for these steps to pay."""
# A last step of this many standard errors leaves an error of about its square in the objective.
SETTLED = 1e-5
_MAX_STEPS = 10

Pull = Callable[[Ints, Floats, Floats, Floats], Floats]
"""From some lines, and their objective, score and inverse information, to what takes the score's place in a step."""


class Reached(NamedTuple):
    """The parameters (B, p) and the objective (B,), which mean nothing unless they have `settled`."""

    coef: Floats
    loglik: Floats
    settled: Bools


def follow_secants(objective: Objective, start: Floats, inverse: Floats, pull: Pull | None = None) -> Reached:
    """From `start` (B, p), to the maximum or to where a `pull` vanishes. A row of 0 in `inverse` holds its term."""
    size = len(start)
    reached = Reached(start.copy(), np.full(size, np.nan), np.zeros(size, dtype=bool))
    lines, step, before = np.arange(size), None, None
    with np.errstate(all="ignore"):
        for _ in range(_MAX_STEPS):
            point = objective.at(reached.coef[lines])
            if point.score is None:
                break
            score = point.score()
            if step is not None and before is not None:
                inverse = _updated(inverse, step, before - score)
            force = score if pull is None else pull(lines, point.loglik, score, inverse)
            step = (inverse @ force[..., None])[..., 0]
            length = row_dots(force, step)
            reached.coef[lines] += step
            reached.loglik[lines] = loglik = point.loglik + row_dots(score, step) - length / 2
            reached.settled[lines] = settled = np.isfinite(loglik) & (np.abs(length) < SETTLED**2)
            if not (going := np.isfinite(loglik) & ~settled).any():
                break
            lines, step, before, inverse = lines[going], step[going], score[going], inverse[going]
            objective = objective if going.all() else objective.take(going)
    return reached


def _updated(inverse: Floats, step: Floats, fall: Floats) -> Floats:
    """So that it takes the `fall` of the score to the step. It is NaN where the objective was not concave."""
    curvature, expected = row_dots(step, fall), (inverse @ fall[..., None])[..., 0]
    curvature = np.where(curvature > 0, curvature, np.nan)[:, None]
    side = ((1 + row_dots(fall, expected)[:, None] / curvature) / 2 * step - expected) / curvature
    half: Floats = side[..., None] * step[:, None]
    return inverse + half + half.mT
