"""The coefficients at each of a falling sequence of lambdas, with glmnet's scale, sequence and end."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyimpl.core.arrays import reciprocal, row_dots
from pyimpl.core.plans import block_size
from pyimpl.core.types import Bools, Floats
from pyimpl.formula.frame import ModelFrame
from pyimpl.kernels.predictors import pieces
from pyimpl.lasso.descent import NEVER, Descent
from pyimpl.lasso.linear import Linear
from pyimpl.lasso.losses import Loss
from pyimpl.regression.family import Family

# No lambda empties a ridge model, so its sequence starts where that of this alpha would.
_LEAST_ALPHA = 1e-3
_FEWEST_LAMBDAS, _SATURATED = 5, 0.999
# The coefficients of the paths that are followed together take at most 200 MB, even if none is 0.
_MAX_CELLS = 25_000_000


@dataclass(frozen=True, eq=False)
class NetPath:
    """`values` has a line for each lambda, of the columns that are `used`. The others are 0 all the way.

    Any intercept comes first. It is `complete` unless some lambda had no optimum.
    """

    lambdas: Floats
    values: Floats
    used: Bools
    explained: Floats
    complete: bool = True

    @property
    def coef(self) -> Floats:
        """(lambdas, columns)."""
        return self._in_all_columns(self.values)

    def snapped(self, lambdas: Floats) -> Floats:
        """A lambda that is one of the path's but for rounding becomes that, so that it keeps the same columns."""
        nearest = self.lambdas[np.abs(lambdas[:, None] - self.lambdas).argmin(axis=1)]
        return np.where(np.abs(lambdas - nearest) <= 1e-11 * lambdas, nearest, lambdas)

    def between(self, lambdas: Floats) -> Floats:
        """As glmnet: on a straight line between the two nearest solutions, and beyond the ends, that of the end."""
        place = np.interp(-lambdas, -self.lambdas, np.arange(len(self.lambdas)))
        before, share = place.astype(np.intp), (place % 1)[:, None]
        after = np.ceil(place).astype(np.intp)
        return self._in_all_columns((1 - share) * self.values[before] + share * self.values[after])

    def _in_all_columns(self, values: Floats) -> Floats:
        coef = np.zeros((len(values), len(self.used)))
        coef[:, self.used] = values
        return coef


@dataclass(frozen=True, eq=False)
class Net:
    """The penalty lambda * sum(factor * (alpha |b| + (1 - alpha) b^2 / 2)) on a family's mean log-likelihood.

    Attributes:
        family: The outcome.
        frame: The rows.
        alpha: The lasso's share of the penalty.
        factors: One for each column but the intercept. A column with an infinite one is left out.
        dropped: The places among those of further columns that are left out.
        standardize: Whether the penalty is on the coefficients of columns with a standard deviation of 1.
        lambdas: Those that were given, falling. Otherwise each set of rows has a sequence of its own.
        n_lambdas: The most that such a sequence has.
        ratio: Its last lambda over its first, if that was given.
    """

    family: Family
    frame: ModelFrame
    alpha: float
    factors: Floats
    dropped: tuple[int, ...]
    standardize: bool
    lambdas: Floats | None
    n_lambdas: int
    ratio: float | None

    @property
    def batch(self) -> int:
        """How many paths to follow together."""
        n, p = self.frame.x.shape
        size = self.n_lambdas if self.lambdas is None else len(self.lambdas)
        return max(1, min(max(block_size(n), 4), _MAX_CELLS // (p * size + min(p, n) ** 2)))

    @property
    def candidates(self) -> Bools:
        """The columns that may enter."""
        candidates: Bools = np.isfinite(self.factors)
        candidates[list(self.dropped)] = False
        return candidates

    def paths(self, counts: Floats) -> list[NetPath]:
        """One for each line of counts (B, n)."""
        with np.errstate(all="ignore"):
            return self._follow(Loss(self.family, counts))

    def _follow(self, loss: Loss) -> list[NetPath]:
        descent, weights = self._descent(loss)
        first, size = int(self.family.has_intercept), len(weights)
        descent.fit_free(np.arange(weights.shape[1]) < first)
        null = descent.loglik
        if not self.factors.all():
            descent.fit_free(np.ones(weights.shape[1], dtype=bool))
        highest = (np.abs(descent.gradient) * reciprocal(weights)).max(axis=1) / max(self.alpha, _LEAST_ALPHA)
        lambdas = self._sequences(highest, loss.counts.sum(axis=1))
        used, steps = np.arange(weights.shape[1]) < first, list[tuple[Bools, Floats]]()
        explained = np.zeros(lambdas.shape)
        lengths, moving, now = np.zeros(size, dtype=np.intp), ~descent.failed, np.maximum(highest, lambdas[:, 0])
        for k, target in enumerate(lambdas.T):
            # A long way is gone in stages, each of which starts near its optimum.
            while (far := moving & (target < now / 3) & (now > 1e-4 * highest)).any():
                descent.go_to(now := np.where(far, now / 3, now), far)
            # From the highest lambda up, rounding error alone would take a coefficient from 0.
            due = moving & ((target < highest) | (self.alpha < _LEAST_ALPHA))
            descent.go_to(now := np.where(due, target, now), due)
            moving = moving & ~descent.failed
            used = used | descent.coef.any(axis=0)
            steps.append((used, descent.coef[:, used]))
            explained[:, k] = (descent.loglik - null) / (loss.saturated - null)
            lengths += moving
            if self.lambdas is None and k + 1 >= _FEWEST_LAMBDAS:
                moving &= ~self._ends(explained[:, : k + 1])
            if not moving.any():
                break
        coef = self._in_own_units(steps)
        return [
            NetPath(lambdas[line, :end], coef[line, :end].copy(), used, explained[line, :end], not descent.failed[line])
            for line, end in enumerate(lengths.tolist())
        ]

    def _in_own_units(self, steps: list[tuple[Bools, Floats]]) -> Floats:
        """(B, lambdas, used), from each lambda's columns that had been used so far, and their coefficients."""
        (_, means, scales), (used, last) = self._standardised, steps[-1]
        coef = np.zeros((len(last), len(steps), last.shape[1]))
        for k, (so_far, values) in enumerate(steps):
            coef[:, k][:, so_far[used]] = values
        coef *= reciprocal(scales[used])
        coef[..., : int(self.family.has_intercept)] -= (coef @ means[used])[..., None]
        return coef

    def _descent(self, loss: Loss) -> tuple[Descent, Floats]:
        """All lines share the columns, so a line's own standard deviations go into its weights of the penalty."""
        z, _, scales = self._standardised
        first, factors = int(self.family.has_intercept), np.where(np.isinf(self.factors), 1, self.factors)
        factors = np.pad(factors / factors.mean(), (first, 0))
        spread = _spread(z, loss.shares)
        closed = np.pad(~self.candidates | (spread[:, first:] == 0), [(0, 0), (first, 0)])
        size = np.where(closed, 1, spread if self.standardize else reciprocal(scales))
        offset = self.frame.offset if self.frame.offset.any() else None
        unit: Floats = np.ones((1, 1))
        if isinstance(self.family, Linear):
            # glmnet scales the outcome as well, which weakens the ridge part by its standard deviation.
            residuals = self.family.outcome - self.frame.offset
            unit = _spread((residuals - residuals.mean())[None], loss.shares)
        elif offset is not None and not first:
            offset = offset - offset.mean()
        lasso = np.where(closed, NEVER, self.alpha * factors * size)
        ridge = (1 - self.alpha) * factors * size**2 / unit
        return Descent(loss, z, offset, lasso, ridge, float(unit.max())), np.where(closed, 0, factors * size)

    def _sequences(self, highest: Floats, n_rows: Floats) -> Floats:
        if self.lambdas is not None:
            return np.tile(self.lambdas, (len(highest), 1))
        ratio = np.where(n_rows < len(self.factors), 1e-2, 1e-4) if self.ratio is None else np.array([self.ratio])
        lambdas: Floats = highest[:, None] * ratio[:, None] ** np.linspace(0, 1, self.n_lambdas)
        return lambdas

    def _ends(self, explained: Floats) -> Bools:
        """Where the share of the deviance that is explained has all but stopped rising. Each family has its rule."""
        last = explained[:, -1]
        if self.family.survival:
            level = last - explained[:, -_FEWEST_LAMBDAS] < 1e-3 * last
        else:
            level = last - explained[:, -2] < 1e-5 * (last if isinstance(self.family, Linear) else 1)
        ends: Bools = level | (last > _SATURATED)
        return ends

    @cached_property
    def _standardised(self) -> tuple[Floats, Floats, Floats]:
        """The columns (p, n), with the means and the scales that were taken from them."""
        x, first = self.frame.x.T, int(self.family.has_intercept)
        means = x.mean(axis=1)
        means[:first] = 0
        z = np.subtract(x, means[:, None], order="C")
        scales = np.sqrt(row_dots(z, z) / z.shape[1])
        z *= reciprocal(scales)[:, None]
        return z, means, scales


def _spread(z: Floats, shares: Floats) -> Floats:
    """The standard deviations (B, p) of columns (p, n). That of a column that is constant in a line's rows is 0."""
    spread = np.empty((len(shares), len(z)))
    for piece in pieces(*z.shape):
        squares = shares @ (z[piece] ** 2).T
        variance = squares - (shares @ z[piece].T) ** 2
        spread[:, piece] = np.sqrt(np.where(variance > 1e-13 * squares, variance, 0))
    return spread
