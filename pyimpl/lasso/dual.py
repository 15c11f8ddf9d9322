"""The minimum of the same quadratic as `Tableau`'s, where a ridge penalty keeps many more columns than there are rows.

Given the change in the n linear predictors, each coefficient follows by soft thresholding. Newton's method finds that
change (Li, Sun and Toh 2018), so no matrix is larger than n by n.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.predictors import pieces

# A column with no penalty is held to its last value by this share of a ridge, which does not move the optimum.
_HELD = 1e-7
_MAX_STEPS, _MAX_HALVINGS = 50, 30


class Dual:
    """For columns z (p, n), whose ridge penalties (B, p) are in proportion to `shape`.

    `curvature` (B, n, n) is minus the second derivatives of the log-likelihood by the linear predictors.
    """

    def __init__(self, z: Floats, shape: Floats) -> None:
        self._z, self._free = z, shape == 0
        self._shape = np.where(self._free, _HELD * shape.max(axis=1, keepdims=True), shape)
        self._active: Bools = np.zeros(shape.shape, dtype=bool)
        self._kernel = np.zeros((len(shape), z.shape[1], z.shape[1]))
        self.renew(self._kernel)

    def renew(self, curvature: Floats) -> None:
        self._curvature, self._factors = curvature, dict[int, tuple[float, Any]]()

    def change(self, step: Floats) -> Floats:
        """What a step takes from the gradient."""
        return self._curved(step @ self._z) @ self._z.T

    def minimum(self, coef: Floats, gradient: Floats, threshold: Floats, ridge: Floats) -> Floats:
        """As `Tableau.minimum`."""
        amount = ridge.max(axis=1) / self._shape.max(axis=1)
        ridge = amount[:, None] * self._shape
        pull, shift = gradient + self._free * ridge * coef, np.zeros((len(coef), self._z.shape[1]))
        new: Floats = _shrunk(pull, threshold) / ridge
        for _ in range(_MAX_STEPS):
            gap, active = (new - coef) @ self._z - shift, (new != 0) | self._free
            step = np.array([self._solved(line, active[line], amount[line], gap[line]) for line in range(len(coef))])
            curved, share = self._curved(step), np.ones((len(coef), 1))
            turn, start, bend = curved @ self._z.T, row_dots(curved, gap), row_dots(curved, step)
            for _ in range(_MAX_HALVINGS):
                trial = _shrunk(pull - share * turn, threshold) / ridge
                settled = ((np.sign(trial) == np.sign(new)) | (threshold == 0)).all(axis=1)
                # The slope of the dual objective along the step, which is convex.
                far = ~settled & (share[:, 0] * bend - row_dots(turn, trial - new) - start > start / 2)
                if not far.any():
                    break
                share[far] /= 2
            pull, shift, new = pull - share * turn, shift + share * step, trial
            if settled.all() and (share == 1).all():
                break
        return new

    def _curved(self, values: Floats) -> Floats:
        curved: Floats = (self._curvature @ values[..., None])[..., 0]
        return curved

    def _solved(self, line: int, active: Bools, amount: float, gap: Floats) -> Floats:
        """Newton's step. The sum of squares of the active columns is mended for those that came or went."""
        changed = np.flatnonzero(active != self._active[line])
        for columns in (changed[piece] for piece in pieces(len(changed), len(gap))):
            z, sign = self._z[columns], np.where(active[columns], 1, -1)
            self._kernel[line] += (z.T * (sign / self._shape[line, columns])) @ z
        self._active[line] = active
        if len(changed) or line not in self._factors or self._factors[line][0] != amount:
            matrix = self._kernel[line] @ self._curvature[line] / amount + np.eye(len(gap))
            self._factors[line] = amount, lu_factor(matrix, check_finite=False)
        step: Floats = lu_solve(self._factors[line][1], gap, check_finite=False)
        return step


def _shrunk(values: Floats, threshold: Floats) -> Floats:
    shrunk: Floats = values - values.clip(-threshold, threshold)
    return shrunk
