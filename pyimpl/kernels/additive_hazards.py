"""Aalen's additive hazards model on many resamples at once. Counts are (B, n), and may be any weights."""

import numpy as np

from pyimpl.core.arrays import group_sums
from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.newton import invert
from pyimpl.kernels.predictors import Predictors

_COLLINEAR = 1e-7


class AdditiveHazards:
    """The hazard b0(u) + x b(u), for x (n, p), at the K distinct event `times` up to `horizon`.

    At each, the event indicator is regressed on x by least squares over those at risk, tied events together. Where
    that has no single solution the step is 0, as in timereg.
    """

    def __init__(self, time: Floats, event: Bools, x: Floats, horizon: float = np.inf) -> None:
        self._event = event & (time <= horizon)
        self.times = np.unique(time[self._event])
        # Each row is at risk at the first `_reach` of the times.
        self._reach = np.searchsorted(self.times, time, side="right")
        z = Predictors(x, "free", _COLLINEAR).z[0]
        self._z = np.vstack([np.ones(len(time)), z[z.any(axis=1)]])

    def solve(self, counts: Floats) -> Floats:
        """The cumulative coefficients before the first time and at each one, (B, K + 1, terms), in an inner basis."""
        size, k, p = len(counts), len(self.times), len(self._z)
        gram, moments = np.empty((size, k, p, p)), np.empty((size, k, p))
        for i in range(p):
            weighted = counts * self._z[i]
            moments[..., i] = group_sums(weighted * self._event, self._reach, k + 1)[:, 1:]
            for j in range(i + 1):
                leaving = group_sums(weighted * self._z[j], self._reach, k + 1)
                gram[..., i, j] = gram[..., j, i] = np.cumsum(leaving[:, :0:-1], axis=1)[:, ::-1]
        inverse, singular = invert(gram.reshape(-1, p, p))
        steps = np.einsum("kij,kj->ki", inverse, moments.reshape(-1, p)) * ~singular.any(axis=1, keepdims=True)
        cumulative = np.zeros((size, k + 1, p))
        np.cumsum(steps.reshape(size, k, p), axis=1, out=cumulative[:, 1:])
        return cumulative

    def survival(self, cumulative: Floats, times: float | Floats, *, before: bool = False) -> Floats:
        """Each row's survival (B, n), capped at 1, at one time or at its own (n,); or just before."""
        position = np.atleast_1d(np.searchsorted(self.times, times, side="left" if before else "right"))
        hazard = sum(cumulative[:, position, term] * column for term, column in enumerate(self._z))
        survival: Floats = np.exp(-np.maximum(hazard, 0))
        return survival
