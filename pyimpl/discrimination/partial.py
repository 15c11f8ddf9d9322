"""The part of a ROC curve that is measured: all of it, a range or a point."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InputError, warn
from pyimpl.core.types import Floats, Ints
from pyimpl.discrimination.area import Tally
from pyimpl.discrimination.coordinates import Measures, at_points, at_shares, check_shares, one_of

_ROUNDING = 1e-12
_OTHER = {"sensitivity": "specificity", "specificity": "sensitivity"}


@dataclass(frozen=True)
class Region:
    """Where `focus` lies between `low` and `high`. With no focus, the whole curve; with no width, a point."""

    focus: str | None = None
    low: float = 0.0
    high: float = 1.0
    standardize: bool = False

    @classmethod
    def from_options(
        cls, sensitivity: Any, specificity: Any, standardize: bool = False, *, point: bool = False
    ) -> Self:
        check_choice(standardize, (False, True), "standardize")
        if sensitivity is None and specificity is None:
            if standardize:
                raise InputError(
                    "standardize= is for a partial area. Give a range in sensitivity= or specificity=.", "standardize"
                )
            return cls()
        name, given = one_of(sensitivity=sensitivity, specificity=specificity)
        ends, is_point = np.sort(check_shares(given, name)), point and not standardize and not np.ndim(given)
        if not is_point and (len(ends) != 2 or ends[0] == ends[1]):
            raise InputError(f"{name} must be a range with two different ends, such as (0.8, 1), not {given!r}.", name)
        return cls(name, float(ends[0]), float(ends[-1]), standardize)

    def measure(self, tally: Tally) -> Floats:
        """(B,). McClish's standardised area is 1/2 for the diagonal, and 1 for a perfect marker."""
        if self.focus is None:
            return tally.area()
        if self.low == self.high:
            return at_shares(tally, self.focus, np.array([self.low]))[0][_OTHER[self.focus]][:, 0]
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

    def points(self, tally: Tally) -> Ints:
        """The places of the points of one curve that lie in it."""
        shares = tally.curve()[self.focus != "sensitivity"][0]
        return np.flatnonzero((shares >= self.low - tally.rounding) & (shares <= self.high + tally.rounding))

    def stretch(self, tally: Tally) -> tuple[Measures, Ints]:
        """Those points and the ends of the range, in the curve's order and in the form that `at_shares` gives."""
        assert self.focus is not None
        ends, points = [self.low, self.high], self.points(tally)
        outer, places = at_shares(tally, self.focus, np.array(ends if self.focus == "specificity" else ends[::-1]))
        needed = np.insert(places[0] < 0, 1, np.ones(len(points), dtype=bool))
        inner = at_points(tally, points)
        measures = {name: np.insert(outer[name][0], 1, inner[name][0])[None, needed] for name in inner}
        return measures, np.insert(places[0], 1, points)[None, needed]

    def middle(self, tally: Tally) -> tuple[Floats, Floats]:
        """The mean sensitivity and specificity of the curve in a partial region."""
        other = replace(self, standardize=False).measure(tally) / (self.high - self.low or 1)
        own = np.full(len(other), (self.low + self.high) / 2)
        return (own, other) if self.focus == "sensitivity" else (other, own)

    def __str__(self) -> str:
        if self.focus is None:
            return "AUC"
        if self.low == self.high:
            return f"{_OTHER[self.focus]} at {self.focus} {self.low:g}"
        return f"{'standardised ' if self.standardize else ''}partial AUC ({self.focus} {self.low:g} to {self.high:g})"
