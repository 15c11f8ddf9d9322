"""Round numbers for an axis, and the places where a step function changes."""

import math
from collections.abc import Callable
from decimal import Decimal
from itertools import pairwise

import numpy as np

from pyimpl.core.types import Floats

# Eight rounds narrow a thousandth of the range to two neighbouring floats.
_FIRST, _PARTS, _ROUNDS = 1024, 64, 8


def pretty(low: float, high: float, n: int = 10) -> Floats:
    """About n + 1 multiples of 1, 2 or 5 times a power of ten, which cover the range, as R's `pretty`."""
    cell = (high - low) / n
    unit = base = 10.0 ** math.floor(math.log10(cell))
    for multiple, bias in ((2, 1.5), (5, 2.75), (10, 1.5)):
        if multiple * base - cell < bias * (cell - unit):
            unit = multiple * base
    counts = range(math.floor(low / unit + 1e-10), math.ceil(high / unit - 1e-10) + 1)
    return np.array([float(f"{count * unit:.15g}") for count in counts])


def widened(low: float, high: float) -> tuple[float, float]:
    """A range with its ends rounded outwards, by a thousandth of it at most, so as to be no patient's exact values."""
    if low == high:
        return low, high
    unit = Decimal(10) ** math.floor(math.log10((high - low) / 1000))
    return float(math.floor(Decimal(repr(low)) / unit) * unit), float(math.ceil(Decimal(repr(high)) / unit) * unit)


def number_text(value: float) -> str:
    return f"{value + 0:.10g}"


def shortest(value: float, tolerance: float) -> float:
    """The number with the fewest digits that is this near."""
    rounded = (0.0, *(float(f"{value:.{digits}g}") for digits in range(1, 18)))
    return next(each for each in rounded if abs(each - value) <= tolerance)


def changes(step: Callable[[Floats], Floats], low: float, high: float) -> Floats:
    """The first value of each step but the lowest, in order."""
    # Floats are too dense around 0 for halving to find it.
    around_zero = np.nextafter(0, [-1, 0, 1]).clip(low, high)
    grid = np.unique(np.r_[np.linspace(low, high, _FIRST + 1), around_zero])[None]
    for _ in range(_ROUNDS + 1):
        values = np.nan_to_num(step(grid.ravel()), nan=np.inf, posinf=np.inf).reshape(grid.shape)
        differs = values[:, 1:] != values[:, :-1]
        before, after = grid[:, :-1][differs], grid[:, 1:][differs]
        if not len(after):
            break
        grid = np.column_stack([before[:, None] + np.outer(after - before, np.arange(_PARTS) / _PARTS), after])
    return np.unique(after)


def middles(cuts: Floats, low: float, high: float) -> Floats:
    """A value in each of the intervals that start at `low` and at the cuts."""
    left, right = np.r_[low, cuts], np.r_[cuts, high]
    middle = (left + right) / 2
    inside: Floats = np.where(middle < right, middle, left)
    return inside


def interval_texts(cuts: Floats, low: float, high: float) -> list[str]:
    """As "40 to <50" and ">50 to 60". A cut just above a round number leaves that number in the interval below."""
    ends, starts = [], []
    for cut in cuts.tolist():
        before = math.nextafter(cut, -math.inf)
        above = before == 0 or (cut != 0 and len(repr(before)) < len(repr(cut)))
        ends.append(number_text(before) if above else f"<{number_text(cut)}")
        starts.append(f">{number_text(before)}" if above else number_text(cut))
    pairs = zip([number_text(low), *starts], [*ends, number_text(high)], strict=True)
    return [start if start == end else f"{start} to {end}" for start, end in pairs]


def monotone_runs(values: Floats) -> list[slice]:
    """The stretches in which a curve only rises or only falls. Each shares its last point with the next."""
    gaps = np.diff(values)
    moving = np.flatnonzero(np.abs(gaps) > 1e-9)
    turns = moving[1:][np.diff(np.sign(gaps[moving])) != 0]
    return [slice(start, stop + 1) for start, stop in pairwise([0, *turns.tolist(), len(values) - 1])]
