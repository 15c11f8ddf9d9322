"""The limits of R's `boot.ci`, from one quantity's finite replicates (Davison and Hinkley 1997, chapter 5)."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from pyimpl.core.types import Floats, Ints


def ordered_values(replicates: Floats, tails: Floats) -> Floats:
    """The (R + 1) p-th of R values. Between two of them, it is interpolated on the scale of normal quantiles."""
    ordered, size = np.sort(replicates), len(replicates)
    scores = special.ndtri(np.arange(1, size + 1) / (size + 1))
    found: Floats = np.interp(special.ndtri(tails), scores, ordered)
    return found


def reach_the_ends(size: int, tails: Floats) -> bool:
    """Whether a limit is the least or the greatest of `size` replicates, which then do not say where it lies."""
    ranks = (size + 1) * tails
    return bool(((ranks <= 1) | (ranks >= size)).any())


def bca_tails(estimate: float, replicates: Floats, influence: Floats, tails: Floats) -> Floats:
    """The tails, corrected for the bias of the median and for skewness. NaN if either correction does not exist."""
    with np.errstate(all="ignore"):
        bias = special.ndtri(np.mean(replicates < estimate))
        scaled = influence / np.abs(influence).max()
        acceleration = np.sum(scaled**3) / (6 * np.sum(scaled**2) ** 1.5)
        z = bias + special.ndtri(tails)
        # Past its pole the correction would move a limit to the other side.
        stretch = np.where(acceleration * z < 1, 1 - acceleration * z, np.nan)
        corrected: Floats = special.ndtr(bias + z / stretch)
    return corrected


def regression_influence(replicates: Floats, counts: Floats, strata: Sequence[Ints]) -> Floats | None:
    """Each row's slope in a regression of the replicates on its share of its stratum. None if they are too few."""
    from scipy import linalg

    # The counts of a stratum have a fixed sum, so its first row is left out.
    free = np.concatenate([rows[1:] for rows in strata])
    design = np.column_stack([np.ones(len(counts)), counts[:, free]])
    solved = linalg.lstsq(design, replicates - replicates.mean(), cond=1e-11, lapack_driver="gelsy")
    if solved[2] <= len(free):
        return None
    influence = np.zeros(counts.shape[1])
    influence[free] = solved[0][1:]
    for rows in strata:
        influence[rows] = len(rows) * (influence[rows] - influence[rows].mean())
    return influence
