"""The profile of an objective along some directions: its greatest value where direction . parameters is fixed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.newton import Derivatives, Objective, Point, invert

# A last step of this many standard errors leaves an error of about its square in a limit.
_SETTLED = 1e-5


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
            uphill, along = ((inverse @ vector[..., None])[..., 0] for vector in (found.score, direction))
            room = 2 * (point.loglik - targets[open_]) + row_dots(found.score, uphill)
            step = uphill + along * (np.sign(z[open_]) * np.sqrt(room / row_dots(direction, along)))[:, None]
            at[open_] += step
            length = row_dots(step, (found.information @ step[..., None])[..., 0])
            sound = np.isfinite(length) & (singular.sum(axis=1) == n_aliased)
            settled = sound & (length < _SETTLED**2)
            limits[open_[settled]] = row_dots(direction, at[open_])[settled]
            if not len(open_ := open_[sound & ~settled]):
                break
    return limits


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
            return Derivatives(
                (found.score[:, None] @ self.basis)[:, 0], self.basis.mT @ found.information @ self.basis
            )

        return Point(point.loglik, derivatives)

    def take(self, lines: Bools) -> Self:
        return replace(self, objective=self.objective.take(lines), origin=self.origin[lines], basis=self.basis[lines])
