"""The variable metric method (BFGS) of Nash's Compact Numerical Methods, algorithm 21.

R's `optim` and nnet use it, and stop short of the minimum, so only its path gives their digits.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from pyimpl.core.types import Floats

Loss: TypeAlias = Callable[[Floats], tuple[float, Callable[[], Floats]]]
"""Its value at some parameters, and what gives its gradient there."""

_SHRINK, _SHARE_OF_SLOPE = 0.2, 1e-4
# Parameters are the same if they are once this is added to both.
_COARSE = 10.0
_MAX_GRADIENTS = 100


def descend(loss: Loss, start: Floats, *, tolerance: float, enough: float = -np.inf) -> Floats:
    """The point at which a step down the gradient lowers the loss by a share under `tolerance`, or to `enough`."""
    with np.errstate(all="ignore"):
        point, (lowest, derivative) = start, loss(start)
        gradient, updates, gradients = derivative(), 0, 1
        inverse: Floats = np.eye(len(start))
        while gradients < _MAX_GRADIENTS:
            step, value, derivative = _backtrack(loss, point, lowest, -(inverse @ gradient), gradient)
            gains = value > enough and abs(value - lowest) > tolerance * (abs(lowest) + tolerance)
            point, lowest = point + step, value
            if gains:
                following, gradients = derivative(), gradients + 1
                change, gradient = following - gradient, following
                if step @ change > 0 and updates < 2 * len(start):
                    inverse, updates = _updated(inverse, step, change), updates + 1
                    continue
            elif not updates:
                break
            inverse, updates = np.eye(len(start)), 0
    return point


def _backtrack(
    loss: Loss, point: Floats, value: float, direction: Floats, gradient: Floats
) -> tuple[Floats, float, Callable[[], Floats]]:
    """The first of ever shorter steps that gains a share of what its slope promises, or else none."""
    slope, length, coarse = direction @ gradient, 1.0, _COARSE + point
    while -np.inf < slope < 0 and (_COARSE + (point + length * direction) != coarse).any():
        found, derivative = loss(point + length * direction)
        if found <= value + slope * length * _SHARE_OF_SLOPE:
            return length * direction, found, derivative
        length *= _SHRINK
    return np.zeros(len(point)), value, lambda: gradient


def _updated(inverse: Floats, step: Floats, change: Floats) -> Floats:
    """The inverse of the second derivatives, made to take that change in the gradient to that step."""
    curvature, image = step @ change, inverse @ change
    half = np.outer(step, ((1 + change @ image / curvature) / 2 * step - image) / curvature)
    updated: Floats = inverse + (half + half.T)
    return updated
