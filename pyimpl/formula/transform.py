"""What a function of a formula must do if it learns from the data, and the checks of its arguments."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

import numpy as np

from pyimpl.core.columns import check_whole, is_number
from pyimpl.core.errors import InputError
from pyimpl.core.types import Floats
from pyimpl.formula.functions import numbers


class Transform(ABC):
    """A function of one column, with all that it learnt from the data. Each is a frozen dataclass.

    `learn(x, ...)` takes R's arguments, in lower case and with underscores for dots. For a published model or a model
    file, x is None and they must say it all.
    """

    learn: ClassVar[Callable[..., Transform]]
    stored: ClassVar[tuple[str, ...]] = ()
    """The attributes that a model file keeps, unless they are None. They come back as arguments of `learn`."""
    knots_argument: ClassVar[str | None] = None
    """The argument of `learn` that takes a published model's `knots=`."""
    levels_argument: ClassVar[str | None] = None
    """The one that takes the levels that were declared for a call with no options."""
    definition: ClassVar[tuple[str, ...]] = ()
    """The lines that tell the reader of an equation how to compute any transform of its kind."""

    @abstractmethod
    def basis(self, x: Any) -> Sequence[Any]:
        """Its columns. Where there are several, each row's values depend on that row alone."""

    @abstractmethod
    def describe(self, digits: int) -> str:
        """What it learnt, as the rest of a sentence that starts with the call; or "" if a reader needs nothing."""

    def names(self, column: str) -> tuple[str, ...]:
        """What R adds to the call for each of its columns, if `column` is the first that the call reads."""
        return ("",)

    def nonlinear(self) -> tuple[bool, ...]:
        """For each column, whether a test of linearity takes it away. As in rms, none does unless the first is x."""
        return (False,) * len(self.names(""))

    def levels(self) -> tuple[str, ...] | None:
        """Those of its value, if that is a factor whose levels it fixes."""
        return None

    def landmarks(self) -> tuple[float, ...]:
        """Values of x around which the data lay, as far as it knows."""
        return ()

    def record(self) -> dict[str, Any]:
        """Its fields in a model file."""
        return {key: value for key in self.stored if (value := getattr(self, key)) is not None}

    def arguments(self) -> dict[str, Any]:
        """Those with which a call gives the same columns on any data. "" is one without a name."""
        return dict(vars(self))


def observed(x: Any, needs: str) -> Floats:
    """The numbers to learn from. `needs` is what must be stated where there are no data."""
    if x is None:
        raise InputError(f"the term needs its {needs}.")
    values: Floats = numbers(x)[~np.isnan(numbers(x))]
    if not len(values) or np.isinf(values).any():
        raise InputError("the column has infinite values." if len(values) else "the column has no values.")
    return values


def constants(value: Any, name: str) -> tuple[float, ...]:
    """An argument that is one finite number, or a list of them."""
    values = value if isinstance(value, list | tuple) else [value]
    if not all(map(is_number, values)):
        raise InputError(f"{name} must be finite numbers, as in c(40, 55).")
    return tuple(map(float, values))


def whole(value: Any, name: str, low: int, high: int) -> int:
    if not is_number(value):
        raise InputError(f"{name} must be one whole number.")
    return check_whole(int(value) if value % 1 == 0 else value, name, low=low, high=high)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be TRUE or FALSE.")
    return value


def shown(values: Iterable[float], digits: int) -> str:
    return ", ".join(f"{value:.{digits}g}" for value in values)
