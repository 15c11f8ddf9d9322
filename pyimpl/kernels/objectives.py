"""For a likelihood that is no regression: an objective that is one function, and a rule to stop by."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.newton import Objective, Point, Trial


@dataclass(frozen=True)
class ByLine(Objective):
    """`function` takes coefficients, and the positions of the replicates that they are for, at first all `lines`."""

    function: Callable[[Floats, Ints], Point]
    lines: Ints

    def at(self, coef: Floats) -> Point:
        return self.function(coef, self.lines)

    def take(self, lines: Bools) -> Self:
        return replace(self, lines=self.lines[lines])


def step_below(size: float) -> Callable[[Trial], Bools]:
    """A `Rule.settles`: the last step is a whole one that moves no coefficient by as much."""
    return lambda trial: (trial.refusals == 0) & (np.abs(trial.step).max(axis=1) < size)
