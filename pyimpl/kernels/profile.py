"""The profile of an objective along some directions: its greatest value where direction . parameters is fixed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.newton import Derivatives, Objective, Point, invert
from pyimpl.kernels.secants import SETTLED, follow_secants


def limits_by_newton(
    objective: Callable[[int], Objective],
    start: Floats,
    directions: Floats,
    z: Floats,
    targets: Floats,
    n_aliased: int,
    max_steps: int,
) -> Floats:
    """Where the profile falls to the `targets` (m,), on the side of the sign of z. Limits that do not settle are NaN.

    Go to the limit of the quadratic approximation, and again (Venzon and Moolgavkar 1988). `objective` gives that of
    so many lines. `start` and `directions` are (m, p), in its basis.
    """
    at, open_, limits = start.copy(), np.arange(len(z)), np.full(len(z), np.nan)
    with np.errstate(all="ignore"):
        for _ in range(max_steps):
            point = objective(len(open_)).at(at[open_])
            found, direction = point.derivatives(), directions[open_]
            inverse, singular = invert(np.nan_to_num(found.information), scale=found.scale)
            pull = _towards_limit(directions, z, targets, open_, point.loglik, found.score, inverse)
            step = (inverse @ pull[..., None])[..., 0]
            at[open_] += step
            length = row_dots(step, (found.information @ step[..., None])[..., 0])
            sound = np.isfinite(length) & (singular.sum(axis=1) == n_aliased)
            settled = sound & (length < SETTLED**2)
            limits[open_[settled]] = row_dots(direction, at[open_])[settled]
            if not len(open_ := open_[sound & ~settled]):
                break
    return limits


def limits_by_secants(
    objective: Objective, start: Floats, directions: Floats, z: Floats, targets: Floats, inverse: Floats
) -> Floats:
    """The same from the score alone, and the `inverse` (p, p) of the information at the maximum."""
    each = np.broadcast_to(inverse, (len(z), *inverse.shape))
    reached = follow_secants(objective, start, each, partial(_towards_limit, directions, z, targets))
    return np.where(reached.settled, row_dots(directions, reached.coef), np.nan)


def _towards_limit(
    directions: Floats, z: Floats, targets: Floats, lines: Ints, loglik: Floats, score: Floats, inverse: Floats
) -> Floats:
    """The inverse times this is the step to the limit of the quadratic approximation."""
    direction = directions[lines]
    rise, spread = (row_dots(vector, (inverse @ vector[..., None])[..., 0]) for vector in (score, direction))
    reach = np.sign(z[lines]) * np.sqrt((2 * (loglik - targets[lines]) + rise) / spread)
    pull: Floats = score + direction * reach[:, None]
    return pull


@dataclass(frozen=True)
class Restricted(Objective):
    """The objective at origin + basis c, as one of c. `origin` is (B, p), and `basis` (B, p, q)."""

    objective: Objective
    origin: Floats
    basis: Floats

    @classmethod
    def across(cls, objective: Objective, origin: Floats, directions: Floats) -> Self:
        """With direction . parameters held at its value in the origin. One element of c then has no effect."""
        pivot = np.eye(origin.shape[1])[np.abs(directions).argmax(axis=1)]
        shares = directions / row_dots(pivot, directions)[:, None]
        return cls(objective, origin, np.eye(origin.shape[1]) - pivot[..., None] * shares[:, None])

    def at(self, coef: Floats) -> Point:
        point = self.objective.at(self.origin + (self.basis @ coef[..., None])[..., 0])

        def derivatives() -> Derivatives:
            found = point.derivatives()
            return Derivatives(self._along(found.score), self.basis.mT @ found.information @ self.basis)

        score = point.score
        return Point(point.loglik, derivatives, None if score is None else lambda: self._along(score()))

    def take(self, lines: Bools) -> Self:
        return replace(self, objective=self.objective.take(lines), origin=self.origin[lines], basis=self.basis[lines])

    def _along(self, score: Floats) -> Floats:
        along: Floats = (score[:, None] @ self.basis)[:, 0]
        return along
