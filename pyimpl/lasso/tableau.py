"""The exact minimum of a quadratic with a lasso penalty, by an active set (Osborne, Presnell and Turlach 2000).

Arrays have a line for each of B problems, and m columns. The quadratic's matrix is kept swept on the columns that are
not 0 (Goodnight 1979), so that a column enters or leaves at the cost of one outer product, and one product with the
matrix gives both the step of the active columns and the new gradient of the others.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import blas, lapack

from pyimpl.core.types import Bools, Floats

# This much on the diagonal lets collinear columns be swept. It shortens a step, and does not move the optimum.
_DAMPING = 1e-10
# A gradient that passes its threshold by less than this share of it is rounding error.
_ROUNDING = 1e-11


class Tableau:
    """For the `information` (B, m, m) at some `coef`. The `free` columns have no penalty, and are always active."""

    def __init__(self, information: Floats, coef: Floats, free: Bools) -> None:
        self._information, self._sign, self._active = information, np.sign(coef), (coef != 0) | free
        self._swept, self._ridge = np.empty(information.shape), np.full(coef.shape, np.nan)

    def change(self, step: Floats) -> Floats:
        """What a step takes from the gradient."""
        change: Floats = (self._information @ step[..., None])[..., 0]
        return change

    def minimum(self, coef: Floats, gradient: Floats, threshold: Floats, ridge: Floats) -> Floats:
        """From `coef`, where the log-likelihood has that gradient. The penalty is threshold |b| + ridge b^2 / 2."""
        for line in np.flatnonzero((ridge != self._ridge).any(axis=1)).tolist():
            self._sweep(line, ridge[line])
        active, sign, lines = self._active, self._sign, np.arange(len(coef))
        slope, coef, bound = gradient - ridge * coef, coef.copy(), threshold * (1 + _ROUNDING)
        excess = (slope - threshold * sign) * active
        # Minus the step of each active column, and minus the change in the slope of each other one.
        move = (self._swept @ excess[..., None])[..., 0]
        for _ in range(100 + 10 * coef.shape[1]):
            room = np.where(sign * move * threshold > 0, coef / move, np.inf)
            leaving = room.argmin(axis=1)
            share = np.minimum(room[lines, leaving], 1)[:, None]
            coef -= share * move * active
            slope -= share * np.where(active, excess, move)
            beyond = np.where(active, 0, np.abs(slope) - bound)
            entering, blocked = beyond.argmax(axis=1), share[:, 0] < 1
            if not (busy := np.flatnonzero(blocked | (beyond[lines, entering] > 0)).tolist()):
                break
            excess *= 1 - share
            move *= 1 - share
            for line in busy:
                if blocked[line]:
                    k = leaving[line]
                    column = self._swept[line, k]
                    taken = move[line, k] / column[k]
                    move[line] -= taken * column
                    move[line, k] = excess[line, k] - taken
                    coef[line, k] = excess[line, k] = sign[line, k] = 0
                    self._pivot(line, k)
                else:
                    k = entering[line]
                    sign[line, k] = 1 if slope[line, k] > 0 else -1
                    excess[line, k] = slope[line, k] - sign[line, k] * threshold[line, k]
                    self._pivot(line, k)
                    move[line] = self._swept[line, k] * excess[line, k]
        return coef

    def _pivot(self, line: int, k: int) -> None:
        """Sweep a column in, or out again."""
        swept, leaves = self._swept[line], self._active[line, k]
        column = swept[k].copy()
        inverse = 1 / column[k]
        blas.dger(-inverse, column, column, a=swept.T, overwrite_a=True)
        swept[k] = swept[:, k] = column * (-inverse if leaves else inverse)
        swept[k, k], self._active[line, k] = -inverse, not leaves

    def _sweep(self, line: int, ridge: Floats) -> None:
        """All active columns at once."""
        order, size = np.argsort(~self._active[line], kind="stable"), int(self._active[line].sum())
        matrix = self._information[line].take(order, axis=0).take(order, axis=1)
        matrix.flat[:: len(order) + 1] += ridge[order] + _DAMPING
        if size:
            root = lapack.dtrtri(lapack.dpotrf(matrix[:size, :size], lower=True)[0], lower=True)[0]
            half = root @ matrix[:size, size:]
            matrix[size:, size:] -= half.T @ half
            matrix[:size, size:] = root.T @ half
            matrix[size:, :size], matrix[:size, :size] = matrix[:size, size:].T, -(root.T @ root)
        back = np.argsort(order)
        self._swept[line], self._ridge[line] = matrix.take(back, axis=0).take(back, axis=1), ridge
