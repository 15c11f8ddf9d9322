"""The log loss of predictions for an ordinal outcome."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_floats, common_index
from pyimpl.core.errors import InputError, listing, plural, warn
from pyimpl.core.inputs import complete_rows
from pyimpl.core.types import Column, Floats, NanPolicy
from pyimpl.regression.ordinal_fit import ordered_levels


def ordinal_log_loss(outcome: Column, probabilities: Any, *, nan_policy: NanPolicy = "raise") -> float:
    """The mean over rows of -log(the probability given to the level that occurred). Lower is better.

    Parameters:
        outcome: Numbers, or a categorical in its own order.
        probabilities: One column per level: a table labelled by level, or an array in the order of the levels.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The loss; or NaN, with a warning, if a level that occurred was given no chance.

    Examples:
        >>> round(ordinal_log_loss([1, 2, 3], [[0.5, 0.5, 0], [0.25, 0.5, 0.25], [0, 0.5, 0.5]]), 4)
        0.6931
    """
    levels = ordered_levels(outcome, "outcome")
    table = probability_table(probabilities, levels)
    common_index({"outcome": outcome, "probabilities": probabilities})
    if unknown := [level for level in levels.remove_unused_categories().categories if level not in table]:
        raise InputError(
            f"probabilities has no column for the level {listing(unknown)}, only {listing(table.columns)}.",
            "probabilities",
        )
    missing = {"outcome": levels.codes < 0, "probabilities": table.isna().any(axis=1).to_numpy()}
    given = chance_of(levels, table)[complete_rows(missing, nan_policy)]
    if impossible := int((given == 0).sum()):
        warn(f"The log loss is undefined: in {plural(impossible, 'row')} the level that occurred was given no chance.")
        return np.nan
    return float(-np.log(given).mean())


def probability_table(probabilities: Any, levels: pd.Categorical) -> pd.DataFrame:
    """Checked probabilities, under the levels that they are for."""
    if not isinstance(probabilities, pd.DataFrame):
        if np.ndim(probabilities) != 2 or np.shape(probabilities)[1] != len(levels.categories):
            raise InputError(
                f"probabilities has the shape {np.shape(probabilities)}, but needs one column for each of the levels "
                f"{listing(levels.categories)}. Pass a DataFrame whose columns name the levels.",
                "probabilities",
            )
        probabilities = pd.DataFrame(probabilities, columns=levels.categories)
    table = pd.DataFrame({level: as_floats(column, "probabilities") for level, column in probabilities.items()})
    if wrong := int(((table < 0).any(axis=1) | ((table.sum(axis=1, skipna=False) - 1).abs() > 1e-3)).sum()):
        raise InputError(
            f"In {plural(wrong, 'row')} the probabilities are negative or do not sum to 1. Pass the probability of "
            "each level, not cumulative ones.",
            "probabilities",
        )
    return table


def chance_of(levels: pd.Categorical, table: pd.DataFrame) -> Floats:
    """The probability of each row's own level. A level with no column has none."""
    by_level = table.reindex(columns=levels.categories, fill_value=0.0).to_numpy()
    return np.where(table.isna().any(axis=1), np.nan, by_level[np.arange(len(levels)), levels.codes])
