"""Limits for a distance from perfect calibration, which noise can only add to.

A resample has the noise of the cohort and its own, so its distance is too large, and the lower percentile can lie above
the estimate. The lower limit here inverts a test instead. The fitted gaps between observed and predicted risk are
scaled down, each resample's noise is put back on them, and the limit is the least distance from which the estimate
could plausibly have come. Where the gaps are large beside the noise, that is the basic bootstrap limit.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize

from pyimpl.core.arrays import quantiles, reciprocal, row_dots
from pyimpl.core.types import Floats

SIZES: dict[str, Callable[[Floats], Floats]] = {
    "ici": lambda gaps: np.abs(gaps).mean(axis=-1),
    "e50": lambda gaps: np.median(np.abs(gaps), axis=-1),
    "e90": lambda gaps: np.quantile(np.abs(gaps), 0.9, axis=-1),
    "emax": lambda gaps: np.abs(gaps).max(axis=-1),
    "eci": lambda gaps: (gaps**2).mean(axis=-1),
    "ece": lambda gaps: np.abs(gaps).sum(axis=-1),
}
"""Each distance as a function of its gaps (..., points)."""


@dataclass(frozen=True, eq=False)
class Distance:
    """A measure's `estimate` and `replicates` (B,), with its `gaps` (points,) and theirs, `resampled` (B, points).

    A resample's gap is NaN at a point that it does not reach.
    """

    name: str
    estimate: float
    replicates: Floats
    gaps: Floats
    resampled: Floats
    level: float

    @property
    def lower(self) -> float:
        return self.estimate * self._least_share**self._power

    def minus(self, other: Distance) -> Floats:
        """What the limits of the difference must hold, if the true gaps are the fitted ones or are at their least.

        That is the basic bootstrap limits under each such truth, and the difference itself with one at its least,
        give or take what other risks would make of it.

        Two models share much of their noise. So what is taken from one's gaps is taken from the other's too, by the
        slope of that one's noise on the first's at each point.
        """
        mine, theirs = ((1 - one._least_share) * one.gaps for one in (self, other))
        noise, estimate = (self._noise(), other._noise()), self.estimate - other.estimate
        alone = (mine, _slope(*noise) * mine), (_slope(*noise[::-1]) * theirs, theirs)
        margin = quantiles(np.abs(self._rest - other._rest), [self.level])[0]
        least = [estimate + self._change(own) - other._change(others) for own, others in alone]
        held = [value + side * margin for value in least for side in (-1, 1)]
        for own, others in (*alone, (mine, theirs), (0 * mine, 0 * theirs)):
            errors = self._errors(own, noise[0]) - other._errors(others, noise[1])
            held.extend(estimate - quantiles(errors, [(1 - self.level) / 2, (1 + self.level) / 2]))
        return np.array(held)

    @property
    def _power(self) -> int:
        return 2 if self.name == "eci" else 1

    @cached_property
    def _least_share(self) -> float:
        """Of the fitted gaps, at which the estimate is the upper percentile of the estimates that they would give."""
        size, noise = SIZES[self.name], self._noise()

        def room(share: float) -> float:
            estimates = size(share * self.gaps + noise) + share**self._power * self._rest
            return float(quantiles(estimates, [(1 + self.level) / 2])[0]) - self.estimate

        if room(0) >= 0:
            return 0.0
        return float(optimize.brentq(room, 0, 1, xtol=1e-13)) if room(1) > 0 else 1.0

    @cached_property
    def _rest(self) -> Floats:
        """What the points miss of each replicate, and what comes from drawing other risks. It shrinks with the gaps."""
        return self.replicates - SIZES[self.name](self.gaps + self._noise())

    def _noise(self) -> Floats:
        return np.nan_to_num(self.resampled - self.gaps)

    def _change(self, shift: Floats, noise: Floats | float = 0) -> Floats:
        """In the distance, when `shift` is taken from the gaps."""
        return SIZES[self.name](self.gaps + noise - shift) - SIZES[self.name](self.gaps + noise)

    def _errors(self, shift: Floats, noise: Floats) -> Floats:
        """Each resample's estimate less the truth, if that were the fitted gaps less `shift`."""
        return self.replicates - self.estimate + self._change(shift, noise) - self._change(shift)


def _slope(x: Floats, y: Floats) -> Floats:
    """Of each column of y on that of x, through the origin."""
    return row_dots(x.T, y.T) * reciprocal(row_dots(x.T, x.T))
