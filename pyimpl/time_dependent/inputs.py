"""Inputs that are several things at once: a table of columns, and a list of horizons."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_numbers
from pyimpl.core.errors import InputError, listing
from pyimpl.core.types import Column, Floats

# A result keeps a curve and an influence function for each horizon, 24 bytes a row.
_MAX_CELLS = 100_000_000


def table_columns(table: Any, name: str) -> dict[str, Column]:
    """The columns of a DataFrame, a mapping or a matrix; or one column."""
    if isinstance(table, pd.DataFrame | Mapping):
        items = [(str(key), column) for key, column in table.items()]
    elif isinstance(table, pd.Series):
        items = [("0" if table.name is None else str(table.name), table)]
    elif isinstance(table, np.ndarray) and table.ndim == 2:
        items = [(str(position), column) for position, column in enumerate(table.T)]
    elif np.ndim(table) == 0:
        raise InputError(f"{name} must be a column, or a table of them, not {table!r}.", name)
    else:
        items = [("0", table)]
    if not items or len(dict(items)) < len(items):
        raise InputError(f"{name} must have one column or more, each under its own name.", name)
    return dict(items)


def named_columns(table: Any, name: str) -> dict[str, Column]:
    """`table_columns` under names such as `covariates[age]`, which no other input has."""
    return {f"{name}[{key}]": column for key, column in table_columns(table, name).items()}


def marker_columns(marker: Column, covariates: Any) -> dict[str, Column]:
    return {"marker": marker} | ({} if covariates is None else named_columns(covariates, "covariates"))


def covariates_among(columns: Mapping[str, Floats]) -> dict[str, Floats]:
    """The covariates of `marker_columns`, under the user's own names."""
    prefix = "covariates["
    return {name.removeprefix(prefix)[:-1]: column for name, column in columns.items() if name.startswith(prefix)}


def distinct_times(values: Any, name: str, n: int) -> Floats:
    """Times at each of which n rows are to be scored."""
    times = as_numbers(values, name)
    distinct, repeats = np.unique(times, return_counts=True)
    if len(distinct) < len(times):
        raise InputError(
            f"{name} has {listing(distinct[repeats > 1].tolist())} more than once. Give each time once.", name
        )
    if n * len(times) > _MAX_CELLS:
        raise InputError(
            f"Rows times {name} may be at most {_MAX_CELLS:,}, and here are {n:,} times {len(times):,}. "
            f"Take at most {_MAX_CELLS // n:,} {name} at a time.",
            name,
        )
    return times
