"""Firth's penalty on a logistic likelihood: half the log determinant of its information (Firth 1993)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.likelihood import RowObjective
from pyimpl.kernels.newton import Derivatives, Objective, Point, Rule, invert
from pyimpl.kernels.objectives import step_below

# The information is that of the augmented rows, and not the exact one, so a step gains only some digits.
FIRTH_RULE = Rule(step_below(1e-10), max_iterations=1000)


@dataclass(frozen=True)
class Jeffreys(Objective):
    """The score is that of rows with h / 2 more events and non-events, where h is the leverage.

    `absent` (B, p) marks the terms that a replicate's rows say nothing about. Unless it is `augmented`, the information
    is that of the rows as they are, which saves a third of the work, and is as good for a step in a large sample.
    """

    plain: RowObjective
    y: Floats
    absent: Bools
    augmented: bool = True

    @classmethod
    def of(cls, plain: Objective, y: Floats) -> Self:
        assert isinstance(plain, RowObjective)
        return cls(plain, y, invert(plain.predictors.gram(plain.weighted))[1])

    def at(self, coef: Floats) -> Point:
        predictors, weighted = self.plain.predictors, self.plain.weighted
        eta = predictors.combine(coef) + (0 if self.plain.offset is None else self.plain.offset)
        odds = np.exp(-np.abs(eta))
        larger = 1 / (1 + odds)
        variance = odds * larger**2
        information = predictors.gram(precision := weighted * variance)
        left_out = self.absent[:, None] | self.absent[..., None]
        sign, log_size = np.linalg.slogdet(np.where(left_out, np.eye(coef.shape[1]), information))
        loglik = row_dots(weighted, self.y * eta - np.maximum(eta, 0) - np.log1p(odds))

        def derivatives() -> Derivatives:
            risk = np.where(eta > 0, larger, odds * larger)
            leverage = precision * predictors.squares(invert(information, skip=self.absent)[0])
            score = predictors.project(weighted * (self.y - risk) + leverage * (0.5 - risk))
            return Derivatives(
                score, predictors.gram((weighted + leverage) * variance) if self.augmented else information
            )

        return Point(np.where(sign > 0, loglik + log_size / 2, -np.inf), derivatives)

    def take(self, lines: Bools) -> Self:
        return replace(self, plain=self.plain.take(lines), absent=self.absent[lines])

    def move(self, coef: Floats, step: Floats) -> Floats:
        return self.plain.move(coef, step)
