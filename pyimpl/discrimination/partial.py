"""The part of a ROC curve whose area is wanted."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InputError, warn
from pyimpl.core.types import Floats
from pyimpl.discrimination.area import Focus, Tally
from pyimpl.discrimination.coordinates import check_shares, one_of

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Region:
    """Where `focus` lies between `low` and `high`. With no focus, the whole curve."""

    focus: Focus | None = None
    low: float = 0.0
    high: float = 1.0
    standardize: bool = False

    @classmethod
    def from_options(cls, sensitivity: Any, specificity: Any, standardize: bool = False) -> Self:
        check_choice(standardize, (False, True), "standardize")
        if sensitivity is None and specificity is None:
            if standardize:
                raise InputError("standardize= is for a partial area. Give a range in sensitivity= or specificity=.")
            return cls()
        name, given = one_of(sensitivity=sensitivity, specificity=specificity)
        ends = np.sort(check_shares(given, name))
        if len(ends) != 2 or ends[0] == ends[1]:
            raise InputError(f"{name} must be a range with two different ends, such as (0.8, 1), not {given!r}.")
        return cls(
            "sensitivity" if name == "sensitivity" else "specificity", float(ends[0]), float(ends[1]), standardize
        )

    def measure(self, tally: Tally) -> Floats:
        """(B,). McClish's standardised area is 1/2 for the diagonal, and 1 for a perfect marker."""
        if self.focus is None:
            return tally.area()
        area, perfect = tally.partial_area(self.low, self.high, self.focus), self.high - self.low
        diagonal = perfect * (1 - (self.low + self.high) / 2)
        return (1 + (area - diagonal) / (perfect - diagonal)) / 2 if self.standardize else area

    def estimate(self, tally: Tally) -> float:
        """Of the data as they are. Only resamples keep a standardised area below 1/2, so as not to bias a limit."""
        area = float(self.measure(tally)[0])
        if self.standardize and area < 0.5 - _ROUNDING:
            warn("The curve is below the diagonal in this range, where the standardised area is undefined. It is NaN.")
            return np.nan
        return area

    def middle(self, tally: Tally) -> tuple[Floats, Floats]:
        """The mean sensitivity and specificity of the curve in a partial region."""
        assert self.focus is not None
        other = tally.partial_area(self.low, self.high, self.focus) / (self.high - self.low)
        own = np.full(len(other), (self.low + self.high) / 2)
        return (own, other) if self.focus == "sensitivity" else (other, own)

    def __str__(self) -> str:
        if self.focus is None:
            return "AUC"
        return f"{'standardised ' * self.standardize}partial AUC ({self.focus} {self.low:g} to {self.high:g})"
