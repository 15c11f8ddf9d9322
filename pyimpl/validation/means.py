"""The indexes of a model of a numeric outcome, in each replicate's training and test rows."""

from __future__ import annotations

import numpy as np

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Bools, Floats
from pyimpl.regression.fit import Fit
from pyimpl.validation.refits import Trained


class MeanIndexes:
    """R2 and MSE are of the predictions as they are. The line is that of the outcome on them."""

    names = ("R2", "MSE", "Intercept", "Slope")

    def __init__(self, fit: Fit) -> None:
        self._family = fit.family

    def __call__(self, trained: Trained) -> tuple[Floats, Floats, Bools]:
        training, test = (self._table(trained.eta, counts) for counts in (trained.counts, trained.test))
        return training, test, np.zeros(test.shape, dtype=bool)

    def apparent(self, whole: Trained) -> Floats:
        values: Floats = self._table(whole.eta, whole.counts)[0]
        return values

    def _table(self, eta: Floats, counts: Floats) -> Floats:
        weighted, y = self._family.weighted(counts), self._family.outcome
        shares = weighted / weighted.sum(axis=1, keepdims=True)
        mean, centre, error = shares @ y, row_dots(shares, eta), row_dots(shares, (y - eta) ** 2)
        across, along = y - mean[:, None], eta - centre[:, None]
        with np.errstate(all="ignore"):
            slope = row_dots(shares, across * along) / row_dots(shares, along**2)
            slope[np.ptp(eta, axis=1) == 0] = np.nan
            return np.column_stack([1 - error / row_dots(shares, across**2), error, mean - slope * centre, slope])
