"""How a fit was made, beyond its formula: what a validation must repeat."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from pyimpl.core.types import Bools, Floats
from pyimpl.formula.frame import ModelFrame
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.predictors import Predictors
from pyimpl.regression.family import Family

if TYPE_CHECKING:
    from pyimpl.regression.fit import Fit


class Penalty(ABC):
    """What is taken off the log-likelihood in a fit, and in each of its refits. As text, it says what it is."""

    def predictors(self, family: Family, frame: ModelFrame) -> Predictors:
        return family.predictors(frame.x)

    @abstractmethod
    def solve(
        self, family: Family, frame: ModelFrame, predictors: Predictors, counts: Floats, **options: Any
    ) -> Solutions:
        """As `Likelihood.solve`. The solutions have the log-likelihood without the penalty."""

    @abstractmethod
    def free(self, frame: ModelFrame) -> Bools:
        """The columns (p,) whose estimates it does not keep finite."""

    @abstractmethod
    def spent(self, frame: ModelFrame, solution: Solutions) -> Floats:
        """The degrees of freedom (B,) that it takes from those of the estimates."""


class Repeated(NamedTuple):
    """The solutions of B resamples, and the columns (B, p) that each of them kept."""

    solution: Solutions
    used: Bools


class Recipe(ABC):
    """A step that looks at the outcome to make one fit from another. As text, it says what it does.

    The new fit remembers it, through `Fit.made_by`, and validation repeats it in every replicate. It `penalises` if its
    estimates need not be those of maximum likelihood.
    """

    penalises: ClassVar[bool] = False

    @abstractmethod
    def apply(self, fit: Fit) -> Fit:
        """The new fit."""

    @abstractmethod
    def repeat(self, source: Fit, counts: Floats, used: Bools) -> Repeated:
        """The same step in resamples (B, n), on the columns (B, p) of the `source` that any earlier steps left."""
