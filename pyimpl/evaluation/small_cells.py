"""Limits at a threshold where a cell of the two-by-two table is nearly empty.

No resample has a false negative if the cohort has none, so percentiles would give a sensitivity of 1 no width.
The cells are then also drawn from their Dirichlet distribution under Jeffreys's prior, which adds a half to each.
"""

from collections.abc import Sequence

import numpy as np

from pyimpl.core.types import Bools, Floats
from pyimpl.discrimination.area import Tally
from pyimpl.evaluation.binary import FORMULAS, Sample

SMALL = 5


def cell_counts(*marks: Bools) -> Floats:
    """The rows in each cell of a table with an axis of length 2 for each of the marks."""
    shape = (2,) * len(marks)
    return np.bincount(np.ravel_multi_index(marks, shape), minlength=2 ** len(marks)).reshape(shape).astype(float)


def measures_of_cells(cells: Floats, rows: Sequence[str], threshold: float) -> Floats:
    """From tables (B, outcome, positive) to the values (B, rows)."""
    sample = Sample(np.array([0.0, 1.0]), Tally(cells[:, 1], cells[:, 0]), threshold)
    return np.column_stack([FORMULAS[name](sample) for name in rows])
