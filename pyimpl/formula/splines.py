"""Restricted cubic splines, with the knots and the scaling of rms::rcs."""

import numpy as np

from pyimpl.core.arrays import quantiles
from pyimpl.core.errors import InputError
from pyimpl.core.types import Floats

_HEAVY_TIE = 0.05


def spline_basis(x: Floats, knots: Floats) -> Floats:
    """The k - 1 columns of a spline with k knots (last axis): x itself, then the cubic terms in x's units."""
    # The knots' axis comes first until the end, so that each column is contiguous.
    past = np.maximum(np.add.outer(-knots, x), 0)
    cubes = past * past * past / (knots[-1] - knots[0]) ** 2
    # The last two knots' terms cancel each cube's curvature beyond the last knot.
    share = (knots[-1] - knots[:-2]) / (knots[-1] - knots[-2])
    cubic = cubes[:-2] - np.multiply.outer(share, cubes[-2]) + np.multiply.outer(share - 1, cubes[-1])
    return np.concatenate([x[None], cubic]).transpose(*range(1, x.ndim + 1), 0)


def default_knots(x: Floats, count: int, name: str) -> Floats:
    """Knots at evenly spaced quantiles, where rms puts them. Ties can leave fewer than `count`."""
    x = np.sort(x[~np.isnan(x)])
    distinct, frequency = np.unique(x, return_counts=True)
    if len(distinct) <= count + 2:
        knots = distinct[1:-1]
    else:
        # If only an extreme value is common, its neighbour is the outer knot, and the others lie inside that.
        common = frequency / len(x) >= _HEAVY_TIE
        low, high = common[[0, -1]] & ~common[1:-1].any()
        inside = x[(x > (distinct[1] if low else -np.inf)) & (x < (distinct[-2] if high else np.inf))]
        tail = 0.1 if count == 3 else 0.05 if count <= 6 else 0.025
        free = _quantile_knots(inside, count - int(low) - int(high), tail, fixed_ends=(low, high))
        knots = np.unique(np.concatenate([distinct[[1, -2]][[low, high]], free]))
    if len(knots) < 3 or len(x) < 6:
        raise InputError(f"{name} has too few distinct values to place three knots. Use a linear term or a factor.")
    return knots


def _quantile_knots(x: Floats, count: int, tail: float, fixed_ends: tuple[bool, bool]) -> Floats:
    if count == 1:
        return quantiles(x, [0.5])
    knots = quantiles(x, np.linspace(0.5 if count == 2 else tail, 1 - tail, count))
    if len(np.unique(knots)) < min(count, 3):
        knots = quantiles(x, np.linspace(tail, 1 - tail, 2 * count))
        if len(np.unique(knots)) < 3:
            return knots[:0]
    if 5 <= len(x) < 100:
        # In a small sample the outer knots are the fifth values from each end.
        for slot, fifth, fixed in zip((0, count - 1), x[[4, -5]], fixed_ends, strict=True):
            knots[slot] = knots[slot] if fixed else fifth
    return knots
