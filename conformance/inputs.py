"""The tables that a comparison was made on: the one that both sides were given, and those that they read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

import pyimpl
from pyimpl.io.decoding import format_suffix
from pyimpl.io.r_format import WORKSPACES
from pyimpl.io.tables import LEFT_OUT, NOTE, options_of
from pyimpl.io.workbooks import WORKBOOKS

_LARGEST_FILE = 200 * 2**20
_PARTIAL = "partial"


@dataclass(frozen=True)
class Inputs:
    """`files` are read only if they are needed. `unseen` says that there were other sources, such as a database.

    Where two saved results are compared, they are their own inputs, and `are_results` says so.
    """

    given: Sequence[pd.DataFrame] = ()
    files: Sequence[Path] = ()
    unseen: bool = False
    are_results: bool = False

    @cached_property
    def _read(self) -> list[pd.DataFrame | None]:
        return [_table(path) for path in dict.fromkeys(self.files)]

    @property
    def tables(self) -> list[pd.DataFrame]:
        return [table for table in (*self.given, *self._read) if table is not None and table.shape[1]]

    @property
    def main(self) -> pd.DataFrame:
        """The table that was given, or else the longest that was read."""
        if self.are_results:
            return pd.DataFrame()
        return self.given[0] if self.given and self.given[0].size else max(self.tables, key=len, default=pd.DataFrame())

    @property
    def all_known(self) -> bool:
        """Whether `tables` have every value that came in."""
        return not self.unseen and all(table is not None and _PARTIAL not in table.attrs for table in self._read)


def _table(path: Path) -> pd.DataFrame | None:
    """None for what is no table. One that is only a part of its file is marked."""
    from pyimpl.reports.parts import collected_notes

    try:
        with collected_notes():
            table = pyimpl.read_table(path) if path.stat().st_size <= _LARGEST_FILE else None
    except (pyimpl.InputError, OSError):
        return None
    if table is None:
        return None
    suffix = format_suffix(path)
    partial = suffix in WORKSPACES or LEFT_OUT in table.attrs or (suffix in WORKBOOKS and NOTE in table.attrs)
    table = _with_a_sure_header(table) if "header_line" in options_of(path) else table
    table.attrs = {_PARTIAL: True} if partial else {}
    return table


def _with_a_sure_header(table: pd.DataFrame) -> pd.DataFrame:
    """A first line is one if it has words above numbers. Otherwise it may be a patient's, and counts as a row."""
    names = pd.Series(table.columns, dtype=str)
    numeric = [pd.api.types.is_numeric_dtype(column) for _, column in table.items()]
    if any(numeric) and pd.to_numeric(names[numeric], errors="coerce").isna().all():
        return table
    first = [pd.to_numeric(name, errors="coerce") if flag else name for name, flag in zip(names, numeric, strict=True)]
    return pd.concat([pd.DataFrame([first]), table.set_axis(range(len(first)), axis=1)], ignore_index=True)
