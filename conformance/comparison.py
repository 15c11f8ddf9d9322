"""Two answers, compared quantity by quantity."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum

import numpy as np
import pandas as pd

from conformance.quantities import Labels, Quantities, Quantity
from conformance.tolerance import Tolerance
from pyimpl.core.errors import listing
from pyimpl.core.types import Floats

ALL_DIGITS = 16.0
SIDES = ("Python", "R")
_WORST_SHOWN = 5


@dataclass(frozen=True)
class Element:
    """`element` is as R would index it: by its `label` if it has one, and otherwise by its `position`."""

    element: str
    label: str | None
    position: str
    actual: float | str | None
    expected: float | str | None
    digits: float


@dataclass(frozen=True)
class Lead:
    """A possible cause of a difference. `cause` is a short name for programs, and `text` is for people."""

    cause: str
    text: str


class Status(StrEnum):
    """Of one quantity. The last three need a reason."""

    AGREES = "agrees"
    DIFFERS = "differs"
    ACCEPTED = "accepted"
    IGNORED = "ignored"
    MISSING = "missing, as expected"


@dataclass(frozen=True)
class Comparison:
    """One quantity: the element that agrees least, with both values; or the `problem` that stops the comparison.

    `digits` is -log10(|actual - expected| / |expected|) of that element, from 0 to 16, whatever the tolerance. `worst`
    lists the first few elements that are outside the tolerance. `n_missing` counts those that both sides lack. A
    problem quotes users' text as Python's repr does, so that a report can find it.

    `excused` is the status that the `excuse` gives it. The last three fields are for a user's analysis. `pairs` are the
    names that were taken for one another, R's first. `withheld` is "values" where those are left out.
    """

    quantity: str
    tolerance: Tolerance
    agrees: bool
    problem: str | None = None
    size: int = 0
    n_outside: int = 0
    n_missing: int = 0
    digits: float | None = None
    element: str | None = None
    label: str | None = None
    position: str | None = None
    actual: float | str | None = None
    expected: float | str | None = None
    worst: tuple[Element, ...] = ()
    excused: Status | None = None
    excuse: str | None = None
    pairs: tuple[tuple[str, str], ...] = ()
    leads: tuple[Lead, ...] = ()
    withheld: str | None = None

    @property
    def status(self) -> Status:
        return self.excused or (Status.AGREES if self.agrees else Status.DIFFERS)

    @property
    def fails(self) -> bool:
        return self.status is Status.DIFFERS


def compare(
    actual: Quantities,
    expected: Quantities,
    tolerance_of: Callable[[str], Tolerance],
    sides: tuple[str, str] = SIDES,
) -> list[Comparison]:
    """Every name on either side. `sides` names the two in messages."""
    comparisons = []
    for name in expected | actual:
        if name in actual and name in expected:
            comparisons.append(compare_quantity(name, actual[name], expected[name], tolerance_of(name), sides))
        else:
            lacking = sides[name in actual]
            comparisons.append(Comparison(name, tolerance_of(name), False, f"{lacking} has no such quantity"))
    return comparisons


def compare_quantity(
    name: str,
    actual: Quantity,
    expected: Quantity,
    tolerance: Tolerance,
    sides: tuple[str, str] = SIDES,
    allowance: Floats | float = 0.0,
) -> Comparison:
    """Elements are matched by label where both sides have labels, otherwise by position."""
    if not (actual.values.size or expected.values.size):
        return Comparison(name, tolerance, True)
    if conflict := _conflict_of_labels(name, actual, expected, tolerance, sides):
        return conflict
    if problem := _structural_problem(actual, expected, sides):
        return Comparison(name, tolerance, False, problem)
    a, e = actual.values, expected.values
    if actual.labels and expected.labels and actual.labels != expected.labels:
        positions = {label: position for position, label in enumerate(actual.labels)}
        a = a[[positions[label] for label in expected.labels]]
    missing = pd.isna(a) & pd.isna(e)
    if actual.is_text or expected.is_text:
        outside = a != e
        digits = np.where(outside, 0, ALL_DIGITS)
    else:
        with np.errstate(all="ignore"):
            same = (a == e) | missing
            error = np.where(same, 0, np.where(np.isfinite(a) & np.isfinite(e), np.abs(a - e), np.inf))
            size = np.where(np.isfinite(e), np.abs(e), 0)
            outside = error > tolerance.atol + tolerance.rtol * size + allowance
            digits = np.where(same, ALL_DIGITS, np.clip(-np.log10(error / size), 0, ALL_DIGITS))

    def element(flat: int) -> Element:
        place = _place(np.unravel_index(flat, e.shape), expected.labels or actual.labels, e.size)
        return Element(*place, a.item(flat), e.item(flat), float(np.floor(10 * digits.item(flat)) / 10) + 0)

    # Among equals, one that is outside says most, and a missing value least.
    fewest = np.flatnonzero(digits == digits.min())
    shown = fewest[np.argmax(2 * outside.ravel()[fewest] + ~missing.ravel()[fewest])]
    failing = np.flatnonzero(outside)
    worst = failing[np.argsort(digits.ravel()[failing], kind="stable")[:_WORST_SHOWN]]
    return Comparison(
        name,
        tolerance,
        agrees=not failing.size,
        size=e.size,
        n_outside=failing.size,
        n_missing=int(missing.sum()),
        **vars(element(shown)),
        worst=tuple(map(element, worst)),
    )


PRINTED = Tolerance("printed digits", 0, 0, "Half a unit in the last digit that the source prints.")


def compare_printed(name: str, actual: Quantity | None, printed: Sequence[str], tolerance: Tolerance) -> Comparison:
    """A quantity against figures as a source prints them, row by row. Their rounding is allowed for."""
    if actual is None:
        return Comparison(name, tolerance, False, "Python has no such quantity")
    figures = [Decimal(text) for text in printed]
    rounding = np.array([0.5 * 10.0 ** int(figure.as_tuple().exponent) for figure in figures])
    expected = Quantity(np.array(figures, dtype=float))
    flat = actual if actual.values.ndim == 1 else Quantity(actual.values.ravel())
    return compare_quantity(name, flat, expected, tolerance, ("Python", "the source"), rounding)


def _conflict_of_labels(
    name: str, actual: Quantity, expected: Quantity, tolerance: Tolerance, sides: tuple[str, str]
) -> Comparison | None:
    if not (actual.labels and expected.labels) or actual.labels == expected.labels:
        return None
    for own, other, side in ((actual.labels, expected.labels, sides[0]), (expected.labels, actual.labels, sides[1])):
        present = set(own)
        if absent := [label for label in other if label not in present]:
            problem, position = f"{side} has no element {listing(absent)}", f"[{other.index(absent[0]) + 1}]"
            return Comparison(name, tolerance, False, problem, position=position)
    if len(set(actual.labels)) < max(len(actual.labels), len(expected.labels)):
        return Comparison(name, tolerance, False, "the labels repeat, and are in another order")
    return None


def _structural_problem(actual: Quantity, expected: Quantity, sides: tuple[str, str]) -> str | None:
    if actual.values.shape != expected.values.shape:
        shapes = [" x ".join(map(str, side.values.shape)) for side in (actual, expected)]
        return f"the shape is {shapes[0]} in {sides[0]} and {shapes[1]} in {sides[1]}"
    if actual.is_text != expected.is_text:
        return f"only {sides[expected.is_text]} has text"
    return None


def _place(index: tuple[np.intp, ...], labels: Labels, size: int) -> tuple[str, str | None, str]:
    """An Element's first three fields. Positions count from 1."""
    numbers = [str(i + 1) for i in index]
    position = f"[{', '.join(numbers)}]" if size > 1 or labels else ""
    if not labels:
        return position, None, position
    return f"[{', '.join([labels[index[0]], *numbers[1:]])}]", labels[index[0]], position
