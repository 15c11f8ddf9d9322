"""Correlations between incomplete columns, and the predictors that they suggest."""

from __future__ import annotations

from typing import Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice, is_number
from pyimpl.core.errors import InputError
from pyimpl.core.types import Floats
from pyimpl.imputation.codings import Coding
from pyimpl.imputation.specification import Names, check_columns, check_table

# A sum of squares about the mean is rounding error if it is this small beside the one that it was taken from.
_CANCELLED = 1e-11


def pairwise_correlations(x: Floats) -> Floats:
    """Of the lines of x (p, n), each pair in the rows that have both. It is 0 where one of them is constant there."""
    seen = ~np.isnan(x)
    present, centred = seen.astype(float), np.where(seen, x, 0)
    centred -= present * (centred.sum(axis=1) / present.sum(axis=1).clip(1))[:, None]
    n, sums, squares = (present @ present.T).clip(1), centred @ present.T, centred**2 @ present.T
    about_mean = squares - sums**2 / n
    spread = np.sqrt(np.where(about_mean > _CANCELLED * squares, about_mean, np.inf))
    correlations: Floats = (centred @ centred.T - sums * sums.T / n) / (spread * spread.T)
    return correlations


def quickpred(
    data: pd.DataFrame,
    *,
    mincor: float = 0.1,
    minpuc: float = 0.0,
    include: Names | None = None,
    exclude: Names | None = None,
    method: Literal["pearson", "spearman", "kendall"] = "pearson",
) -> pd.DataFrame:
    """A predictor matrix for `impute` with the columns that say most about each incomplete one, as `mice::quickpred`.

    A column predicts another if it is correlated with its values, or with whether they are missing. A factor's levels
    count as 1, 2 and so on.

    Parameters:
        data: The table.
        mincor: The size that one of those two correlations must exceed.
        minpuc: The least share of the rows that lack a column in which its predictor must be observed.
        include: Columns that predict every incomplete one, as the outcome and the terms of the model should.
        exclude: Columns that predict none, unless they are also included.
        method: The kind of correlation.

    Returns:
        A matrix with 1 where the column predicts the row. The row of a complete column is all 0.

    Examples:
        >>> data = pd.DataFrame({"a": [1, 2, 3, 4, None], "b": [2, 1, 4, 5, 3], "c": [1, 0, 0, 1, 0.5]})
        >>> quickpred(data).loc["a"].tolist()
        [0, 1, 0]
    """
    check_table(data)
    check_choice(method, ("pearson", "spearman", "kendall"), "method")
    for name, limit in {"mincor": mincor, "minpuc": minpuc}.items():
        if not (is_number(limit) and 0 <= limit <= 1):
            raise InputError(f"{name} must be a number from 0 to 1, not {limit!r}.", name)
    included, excluded = (
        data.columns.isin([] if names is None else check_columns(names, data, option))
        for option, names in {"include": include, "exclude": exclude}.items()
    )
    x = np.array([Coding.of(column).encode(column) for _, column in data.items()])
    lacking = np.isnan(x).astype(float)
    incomplete, size = np.flatnonzero(lacking.any(axis=1)), len(x)
    both = np.vstack([x, lacking[incomplete]])
    found = pairwise_correlations(both) if method == "pearson" else pd.DataFrame(both.T).corr(method).fillna(0)
    strength = np.abs(np.asarray(found))[:, :size]
    usable = lacking[incomplete] @ (1 - lacking.T) / lacking[incomplete].sum(axis=1)[:, None]
    chosen = (np.maximum(strength[incomplete], strength[size:]) > mincor) & (usable >= minpuc)
    matrix = np.zeros((size, size), dtype=int)
    matrix[incomplete] = chosen & ~excluded | included
    np.fill_diagonal(matrix, 0)
    return pd.DataFrame(matrix, data.columns, data.columns)
