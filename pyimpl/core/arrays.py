"""Small operations on arrays that the kernels of all subjects share."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from pyimpl.core.types import Bools, Floats, Ints


def quantiles(values: Floats, probabilities: Sequence[float] | Floats, quantile_type: Literal[2, 7] = 7) -> Floats:
    """R's `quantile(values, probabilities, type, na.rm = TRUE)`, to the bit.

    That matters where a quantile is used as a cut or lies on a step. NumPy interpolates in another order, and has
    no allowance for the rounding error in n p.
    """
    ordered, p = np.sort(values[~np.isnan(values)]), np.asarray(probabilities, dtype=float)
    n = len(ordered)
    if n == 0:
        return np.full(p.shape, np.nan)
    if quantile_type == 7:
        position = 1 + (n - 1) * p
        rank = np.floor(position)
        share = position - rank
    else:
        rank = np.round(n * p)
        on_step = np.abs(n * p - rank) <= 4 * np.finfo(float).eps * n
        rank, share = np.where(on_step, rank, np.floor(n * p)), np.where(on_step, 0.5, 1.0)
    below, above = (ordered[np.clip(rank + step, 1, n).astype(int) - 1] for step in (0, 1))
    with np.errstate(invalid="ignore"):
        between = np.where(share == 1, above, (1 - share) * below + share * above)
    found: Floats = np.where((share == 0) | (below == above), below, between)
    return found


def group_sums(values: Floats, group: Ints, n_groups: int) -> Floats:
    """Each line of `values` (replicates, n) summed by `group`, which is (n,) or has the shape of `values`."""
    cells = group + n_groups * np.arange(len(values))[:, None]
    flat = np.bincount(cells.ravel(), values.ravel(), len(values) * n_groups)
    sums: Floats = flat.reshape(len(values), n_groups).astype(np.float64, copy=False)
    return sums


def row_dots(a: Floats | Bools, b: Floats | Bools) -> Floats:
    """The sum of a times b along the last axis. One of them must be numbers."""
    dots: Floats = np.vecdot(a, b)
    return dots


def reciprocal(values: Floats) -> Floats:
    """1 / values, and 0 where there is nothing to divide by."""
    return np.divide(1, values, out=np.zeros(values.shape), where=values > 0)
