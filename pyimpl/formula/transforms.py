"""The functions of a formula that learn from the data. A new one is a `Transform`, and an entry in `TRANSFORMS`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pyimpl.core.columns import as_numbers, check_whole, is_number
from pyimpl.core.errors import InputError, listing
from pyimpl.formula.functions import numbers
from pyimpl.formula.splines import default_knots, spline_basis


class Transform(ABC):
    """A function of one column, with all that it learnt from the data.

    `learn(x, ...)` takes R's arguments. For a published model or a model file x is None, and they must say it all.
    """

    learn: ClassVar[Callable[..., Transform]]
    stored: ClassVar[tuple[str, ...]] = ()
    """The attributes that a model file keeps. They come back as arguments of `learn`."""
    definition: ClassVar[tuple[str, ...]] = ()
    """The lines that tell the reader of an equation how to compute any transform of its kind."""

    @abstractmethod
    def basis(self, x: Any) -> Sequence[Any]:
        """Its columns. Where there are several, each row's values depend on that row alone."""

    @abstractmethod
    def names(self, column: str) -> tuple[str, ...]:
        """What R adds to the call for each of its columns, if `column` is the first that the call reads."""

    @abstractmethod
    def describe(self, digits: int) -> str:
        """What it learnt, as a sentence whose subject is the call."""

    @abstractmethod
    def arguments(self) -> dict[str, Any]:
        """Those with which R's function would give the same columns on any data. "" is the one without a name."""

    def nonlinear(self) -> tuple[bool, ...]:
        """For each column, whether a test of linearity takes it away."""
        return (False, *[True] * (len(self.names("")) - 1))


@dataclass(frozen=True)
class RestrictedSpline(Transform):
    """`rms::rcs`."""

    knots: tuple[float, ...]

    stored = ("knots",)
    definition = (
        "With knots t[1..k] and c(t) = max(x - t, 0)^3 / (t[k] - t[1])^2, the term with j primes is",
        "c(t[j]) - (c(t[k-1]) * (t[k] - t[j]) - c(t[k]) * (t[k-1] - t[j])) / (t[k] - t[k-1]).",
    )

    @classmethod
    def learn(cls, x: Any, parms: Any = 5.0, *, knots: Any = None) -> Transform:
        if not all(map(is_number, parms if isinstance(parms, list) else [parms])):
            raise InputError("the second argument must be the number of knots, or the knots, as in c(40, 55, 70).")
        if knots is None and isinstance(parms, list):
            knots = np.unique(parms)
        elif knots is None and x is None:
            raise InputError("the spline needs its knots. Write them in the call, or give them with knots=.")
        elif knots is None:
            count = check_whole(int(parms) if parms % 1 == 0 else parms, "the number of knots", low=3, high=20)
            knots = default_knots(numbers(x), count, "the column")
        knots = as_numbers(knots, "the knots")
        if not 3 <= len(knots) <= 40 or (np.diff(knots) <= 0).any():
            raise InputError(f"the knots must be 3 to 40 increasing numbers, not {listing(knots.tolist())}.")
        return cls(tuple(knots.tolist()))

    def basis(self, x: Any) -> Sequence[Any]:
        return list(spline_basis(numbers(x), np.array(self.knots)).T)

    def names(self, column: str) -> tuple[str, ...]:
        return tuple(column + "'" * order for order in range(len(self.knots) - 1))

    def describe(self, digits: int) -> str:
        return f"has the knots {', '.join(f'{knot:.{digits}g}' for knot in self.knots)}."

    def arguments(self) -> dict[str, Any]:
        return {"": self.knots}


TRANSFORMS: dict[str, type[Transform]] = {"rcs": RestrictedSpline}


def with_knots(label: str, function: str | None) -> str:
    """The call that a paper's knots belong to. Those of anything but a transform are a restricted spline's."""
    return label if function in TRANSFORMS else f"rcs({label})"
