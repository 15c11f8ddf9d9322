"""The tables and values that R prepared, under the script's names for them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from conformance.shadow.source import Code, identifier

_AT_EACH_END = 4


@dataclass
class _Table:
    """Later calls may add the columns that they need, unless it is `closed`."""

    columns: dict[str, pd.Series[Any]]
    closed: bool
    frame: pd.DataFrame | None = None

    def takes(self, columns: Mapping[str, pd.Series[Any]], closed: bool) -> bool:
        if (closed and list(columns) != list(self.columns)) or (self.closed and columns.keys() - self.columns.keys()):
            return False
        n_rows = len(next(iter(self.columns.values())))
        return all(
            len(column) == n_rows and _same(column, self.columns.get(name, column)) for name, column in columns.items()
        )


class Prepared:
    """A name that the script gives to other data later gets a number. `taken` has the names of results too.

    `sources` has the R code that gave each, where that is known.
    """

    def __init__(self) -> None:
        self.taken: set[str] = set()
        self.sources: dict[str, str] = {}
        self._items: dict[str, Any] = {}
        self._versions: dict[str, list[Code]] = defaultdict(list)

    def __contains__(self, name: str) -> bool:
        return name in self._items

    def __getitem__(self, name: str) -> Any:
        item = self._items[name]
        if not isinstance(item, _Table):
            return item
        if item.frame is None:
            item.frame = pd.DataFrame(item.columns)
        return item.frame

    def table(self, name: str, columns: Mapping[str, pd.Series[Any]], *, closed: bool = False) -> Code:
        """A table with these columns; and with no others, if it is `closed`."""
        for version in self._likely(name):
            if isinstance(table := self._items[version], _Table) and table.takes(columns, closed):
                if columns.keys() - table.columns.keys():
                    table.columns, table.frame = table.columns | dict(columns), None
                table.closed |= closed
                return version
        return self._added(name, _Table(dict(columns), closed))

    def value(self, name: str, value: Any) -> Code:
        known = (version for version in self._likely(name) if _same(self._items[version], value))
        return next(known, None) or self._added(name, value)

    def _likely(self, name: str) -> list[Code]:
        """Not every version, since a loop may make hundreds."""
        versions = self._versions[name]
        return versions if len(versions) <= 2 * _AT_EACH_END else [*versions[:_AT_EACH_END], *versions[-_AT_EACH_END:]]

    def _added(self, name: str, item: Any) -> Code:
        free = identifier(name, self.taken)
        self.taken.add(free)
        self._items[free] = item
        self._versions[name].append(free)
        return free


def _same(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, pd.Series) and isinstance(a.dtype, pd.CategoricalDtype):
        return a.equals(b) and a.cat.categories.equals(b.cat.categories)
    if isinstance(a, pd.Series | pd.DataFrame):
        return a.equals(b)
    return bool(np.array_equal(a, b, equal_nan=a.dtype.kind == "f") if isinstance(a, np.ndarray) else a == b)
