"""A quadratic penalty on any objective: a ridge, or a normal prior."""

from dataclasses import dataclass, replace
from typing import Self

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.newton import Derivatives, Objective, Point


@dataclass(frozen=True)
class Penalised(Objective):
    """The objective less b' P b / 2. `precision` is P, (p, p) or (B, p, p), in the basis of that objective."""

    objective: Objective
    precision: Floats

    def at(self, coef: Floats) -> Point:
        point, pull = self.objective.at(coef), (self.precision @ coef[..., None])[..., 0]

        def derivatives() -> Derivatives:
            score, information, scale, stand_in = point.derivatives()
            penalised = None if stand_in is None else lambda: stand_in() + self.precision
            return Derivatives(score - pull, information + self.precision, scale, penalised)

        return Point(point.loglik - row_dots(coef, pull) / 2, derivatives)

    def take(self, lines: Bools) -> Self:
        precision = self.precision if self.precision.ndim == 2 else self.precision[lines]
        return replace(self, objective=self.objective.take(lines), precision=precision)

    def move(self, coef: Floats, step: Floats) -> Floats:
        return self.objective.move(coef, step)
