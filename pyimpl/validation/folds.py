"""Folds for tuning that keep the copies of a patient together."""

from __future__ import annotations

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_whole, split_rows
from pyimpl.core.plans import whole_cluster_folds
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.types import Column, Ints
from pyimpl.formula.design import check_data
from pyimpl.validation.labelled_rows import LabelledRows


def patient_folds(
    data: pd.DataFrame, n_folds: int = 5, seed: int = 1, *, cluster: str | Column | None = None
) -> list[tuple[Ints, Ints]]:
    """Folds for tuning that keep the copies of a patient together.

    A sample from `optimism` keeps its labels, so tuning on these folds never tests a row on its own copy, which would
    favour too little penalty.

    Parameters:
        data: The rows. A patient is a label of their index.
        n_folds: The number of folds.
        seed: As R's `set.seed`.
        cluster: The patients, if the index does not give them: a column's name, or one label per row. A row that lacks
            its label is on neither side, with a warning.

    Returns:
        The training and test positions of each fold, as scikit-learn takes them for `cv=`.

    Examples:
        >>> [test.tolist() for _, test in patient_folds(pd.DataFrame(index=[7, 8, 7, 9]), 3)]
        [[0, 2], [1], [3]]
    """
    check_data(data)
    labelled = LabelledRows.of_data(data, cluster, None)
    patients, positions = labelled.clusters or patients_of(data), np.flatnonzero(labelled.kept)
    n_folds = check_whole(n_folds, "n_folds", low=2, high=len(patients))
    folds = whole_cluster_folds(RandomStream(seed), patients, n_folds)
    return [(np.delete(positions, fold), positions[fold]) for fold in folds]


def patients_of(data: pd.DataFrame) -> list[Ints]:
    """The positions of the rows with each label of the index."""
    return split_rows(data.index.factorize(use_na_sentinel=False)[0], "The index")
