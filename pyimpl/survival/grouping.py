"""Follow-up by group: one column of labels or several, as the right side of survfit's formula."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_series, common_index
from pyimpl.core.errors import InputError
from pyimpl.core.inputs import Rows, survival_rows
from pyimpl.core.surv import Surv
from pyimpl.core.types import Column, Floats, Ints, NanPolicy

MAX_GROUPS = 200


@dataclass(frozen=True, eq=False)
class Groups:
    """`codes` gives each row's place among the `labels`, which are tuples if there are several columns.

    They are sorted, or in a categorical's own order, and the first column changes slowest. Each has a row.
    """

    codes: Ints
    labels: list[Any]
    names: list[Hashable]

    @classmethod
    def of(cls, codes: Floats, levels: list[list[Any]], names: list[Hashable]) -> Groups:
        """From the numbers that `_numbered` gave the complete rows."""
        used, places = _ranked(codes)
        digits = np.unravel_index(used, [len(level) for level in levels])
        columns = [[level[place] for place in digit] for level, digit in zip(levels, digits, strict=True)]
        labels = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
        return cls(places, labels, names)

    def index(self, places: Ints | None = None) -> pd.Index[Any]:
        """For a table with a row for each group, or for those at these places."""
        labels = self.labels if places is None else [self.labels[place] for place in places]
        if len(self.names) > 1:
            return pd.MultiIndex.from_tuples(labels, names=self.names)
        index: pd.Index[Any] = pd.Index(labels, tupleize_cols=False)
        return index.rename("group" if self.names[0] is None else self.names[0])

    def titles(self) -> list[str]:
        """For a reader. A number says little without the name of its column."""

        def title(name: Hashable, value: object) -> str:
            text = f"{value:.10g}" if isinstance(value, float) else str(value)
            return text if name is None or isinstance(value, str) else f"{name} = {text}"

        rows = [(label,) for label in self.labels] if len(self.names) == 1 else self.labels
        return [", ".join(map(title, self.names, row)) for row in rows]


def grouped_rows(
    surv: Surv,
    by: Column,
    *,
    nan_policy: NanPolicy,
    strata: Column | None = None,
    weights: Column | None = None,
    takes_entry: bool,
) -> tuple[Rows[Surv], Groups, Ints | None]:
    """The complete rows, their groups, and their strata numbered from 0."""
    given = {"by": _columns(by, "by")} | ({} if strata is None else {"strata": _columns(strata, "strata")})
    numbered = {option: _numbered(columns, option) for option, columns in given.items()}
    codes = {option: numbers for option, (numbers, _) in numbered.items()}
    rows = survival_rows(surv, codes, nan_policy=nan_policy, weights=weights, takes_entry=takes_entry)
    for option, columns in given.items():
        for _, column in columns:
            common_index({"outcome": surv, option: column} | ({} if weights is None else {"weights": weights}))
    groups = Groups.of(rows.columns["by"], numbered["by"][1], [name for name, _ in given["by"]])
    if len(groups.labels) > MAX_GROUPS:
        raise InputError(
            f"by makes {len(groups.labels):,} groups, and the limit is {MAX_GROUPS}. If it is a measurement, cut it "
            "into a few groups first, as with pd.qcut.",
            "by",
        )
    return rows, groups, None if strata is None else _ranked(rows.columns["strata"])[1]


def _columns(labels: Column, option: str) -> list[tuple[Hashable, Column]]:
    """With their names. Several come as a table, a mapping, or a list of Series or arrays."""
    if isinstance(labels, pd.DataFrame | Mapping):
        columns = list(labels.items())
    else:
        several = isinstance(labels, list | tuple) and len(labels) > 0 and getattr(labels[0], "ndim", 0) > 0
        columns = [(getattr(column, "name", None), column) for column in (labels if several else [labels])]
    if not columns:
        raise InputError(f"{option} has no columns. Pass one or more.", option)
    return columns


def _numbered(columns: list[tuple[Hashable, Column]], option: str) -> tuple[Floats, list[list[Any]]]:
    """A number for each row's labels, in their order, or NaN where one is missing; and each column's labels."""
    values = [column if isinstance(column, pd.Series) else as_series(column, option) for _, column in columns]
    common_index({f"column {place} of {option}": column for place, (_, column) in enumerate(columns, 1)})
    numbers, levels = np.zeros(len(values[0])), []
    for column in values:
        try:
            codes, level = _coded(column)
        except TypeError:
            raise InputError(
                f"{option} must hold labels of one kind, such as text or numbers. For several columns, pass a "
                "DataFrame.",
                option,
            ) from None
        numbers = numbers * len(level) + np.where(codes < 0, np.nan, codes)
        levels.append(level)
    if math.prod(map(len, levels)) > 2**52:
        raise InputError(f"The columns of {option} have too many distinct values to make groups.", option)
    return numbers, levels


def _coded(column: pd.Series[Any]) -> tuple[Ints, list[Any]]:
    """Each row's place among the labels in order, or -1, and those labels."""
    if isinstance(values := column.array, pd.Categorical):
        return values.codes, values.categories.tolist()
    codes, labels = values.factorize()
    order = labels.argsort()
    return np.append(order.argsort(), -1)[codes], labels.take(order).astype(object).tolist()


def _ranked(numbers: Floats) -> tuple[Ints, Ints]:
    """The whole numbers that occur, and each row's place among them. Counting is quicker than sorting."""
    whole = numbers.astype(np.intp)
    if whole.max() > len(whole):
        return np.unique(whole, return_inverse=True)
    occurs = np.bincount(whole) > 0
    return np.flatnonzero(occurs), (occurs.cumsum() - 1)[whole]
