"""What the incident/dynamic estimators share: sums at each event time, and the integral over those times."""

import numpy as np

from pyimpl.core.arrays import group_sums
from pyimpl.core.types import Floats
from pyimpl.kernels.life_table import LifeTable
from pyimpl.time_dependent.estimator import RocProblem


class EventTimes:
    """The D distinct `times` at which an event occurs. `position` is each one's place in the table `life`."""

    def __init__(self, problem: RocProblem) -> None:
        self._problem, self.life = problem, LifeTable(problem.time)
        self._rows = np.flatnonzero(problem.event)
        self.position, self._index = np.unique(self.life.step[self._rows], return_inverse=True)
        self.times = self.life.times[self.position]
        self.n_reached = int(np.searchsorted(self.times, problem.horizons.max(), side="right"))

    def sums(self, values: Floats) -> Floats:
        """Values (B, n) summed over the events of each time, (B, D)."""
        return group_sums(values[:, self._rows], self._index, len(self.times))

    def sizes(self, cases: Floats, *, integrated: bool = False) -> Floats:
        """`Estimation.sizes`, where the AUC at each horizon rests on this many `cases` (H,) and on its risk set."""
        known, controls = self._problem.known_sizes()
        sizes = np.array([cases, controls])
        return np.hstack([sizes, [known, np.full(len(known), self._problem.n)]]) if integrated else sizes

    def concordance(self, counts: Floats, auc: Floats) -> Floats:
        """The mean of the AUC at the event times up to each horizon, (B, H), with weights (S(u-) - S(u)) S(u).

        It estimates the chance that the earlier of two events has the higher marker, given that it falls by the
        horizon (Heagerty, Zheng 2005). `auc` covers at least the `n_reached` times up to the last horizon.
        """
        survival = self.life.survival(counts, self._problem.event)[:, self.position[: self.n_reached]]
        auc = auc[:, : self.n_reached]
        # A resample can run out of controls.
        weights = -np.diff(survival, axis=1, prepend=1) * survival * ~np.isnan(auc)
        last = np.searchsorted(self.times, self._problem.horizons, side="right") - 1
        mean: Floats = np.cumsum(weights * np.nan_to_num(auc), axis=1)[:, last] / np.cumsum(weights, axis=1)[:, last]
        return mean
