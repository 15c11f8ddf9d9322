"""Two whole tables, lined up so that every difference shows at once: rows, columns, types, labels and cells."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from conformance.comparison import SIDES, Comparison, Lead
from conformance.inputs import Inputs
from conformance.migration import alignment
from conformance.migration.answers import read_answer
from conformance.migration.dates import DATE
from conformance.migration.port_matching import PortMatching
from conformance.migration.rds import refused_as
from conformance.migration.terms import has_intercept, pair_names
from conformance.quantities import Quantities, Quantity
from conformance.tolerance import EXACT, Tolerance
from pyimpl.core.errors import InputError, listing, plural
from pyimpl.io.decoding import format_suffix
from pyimpl.io.r_format import R_SUFFIXES, WORKSPACES, RObject, attribute, read_r_object
from pyimpl.io.tables import LEFT_OUT, NOTE
from pyimpl.io.typed_files import LABELS, READERS, tidied

_NO_KEY = Lead("key", "The rows were matched by position. If a column identifies them, name it with --key.")
_TYPES = {
    "string": "text",
    "categorical": "factor",
    "boolean": "logical",
    "datetime64": DATE,
    "datetime": DATE,
    "date": DATE,
}


@dataclass(frozen=True)
class DataSet:
    """`types` is by column, if the file states them. `has_labels` says that its format can hold variable labels."""

    table: pd.DataFrame
    types: Mapping[str, str]
    has_labels: bool = False

    @classmethod
    def read(cls, path: Path, read: Callable[[Path], pd.DataFrame], encoding: str | None) -> DataSet | None:
        """None for JSON, and for an R file that is not one plain data frame with rows."""
        if (suffix := format_suffix(path)) in R_SUFFIXES:
            with refused_as(path):
                frame = _only_frame(read_r_object(path, encoding), workspace=suffix in WORKSPACES)
            if frame is None:
                return None
            table, columns = read(path), zip(attribute(frame, "names"), frame["data"], strict=True)
            if LEFT_OUT in table.attrs:
                raise InputError(f"{path.name} cannot be compared whole. {table.attrs[NOTE]}")
            dated = {name: DATE for name, item in columns if {"Date", "POSIXt"} & {*attribute(item, "class")}}
            return cls(table, _types(table) | dated, has_labels=True)
        if suffix in READERS:
            with refused_as(path):
                stored = READERS[suffix](path, encoding)
                types = list(_types(stored).values())
                table = tidied(stored)
            return cls(table, dict(zip(table.columns, types, strict=True)), has_labels=suffix != ".parquet")
        return None if suffix == ".json" else cls(read(path), {})

    def quantities(self) -> Quantities:
        columns, labels = read_answer(self.table), self.table.attrs.get(LABELS, {})
        for name in filter(columns.__contains__, self.types):
            traits = {**columns[name].traits}
            # A column with no value has no type that every format would agree on.
            traits |= {"type": (self.types[name],)} if self.table[name].notna().any() else {}
            traits |= {"label": (labels.get(name, ""),)} if self.has_labels else {}
            columns[name] = replace(columns[name], traits=traits, unit=DATE if self.types[name] == DATE else None)
        return columns


@dataclass(frozen=True)
class TableMatching(PortMatching):
    """Rows that only one side has are a difference of their own, and the other rows are still compared."""

    def compare(
        self,
        actual: Quantities,
        expected: Quantities,
        tolerance_of: Callable[[str], Tolerance],
        inputs: Inputs,
        sides: tuple[str, str] = SIDES,
    ) -> list[Comparison]:
        rows = [self._row_labels(side) for side in (actual, expected)]
        lengths = [len(next(iter(side.values())).values) for side in (actual, expected) if side]
        if len(lengths) < 2:
            return super().compare(actual, expected, tolerance_of, inputs, sides)
        if rows[0] is None or rows[1] is None:
            shared = [np.arange(min(lengths))] * 2
        else:
            shared = self._shared_rows(rows[0], rows[1])
        lone = [
            _lone_rows(np.setdiff1d(np.arange(length), kept), labels if all(rows) else None, side)
            for length, kept, labels, side in zip(lengths, shared, rows, sides, strict=True)
            if len(kept) < length
        ]
        actual, expected = _taken(actual, shared[0]), _taken(expected, shared[1])
        return [*reversed(lone), *super().compare(actual, expected, tolerance_of, inputs, sides)]

    def _row_labels(self, table: Quantities) -> tuple[str, ...] | None:
        return alignment.key_labels(table, self.keys, self.names) or next((q.labels for q in table.values()), None)

    def _shared_rows(self, ours: Sequence[str], theirs: Sequence[str]) -> list[Any]:
        """Identifiers must be equal. Only the terms of a model, or names from the settings, pair loosely."""
        loosely = has_intercept(theirs) or has_intercept(ours) or any("[T." in label for label in (*ours, *theirs))
        paired = pair_names(ours, theirs, self.names) if loosely else {own: other for other, own in self.names.items()}
        ours = [paired.get(label, label) for label in ours]
        return [np.flatnonzero(pd.Index(own).isin(other)) for own, other in ((ours, theirs), (theirs, ours))]


def _lone_rows(rows: Any, labels: tuple[str, ...] | None, side: str) -> Comparison:
    which = listing(labels[row] for row in rows) if labels else f"from row {rows[0] + 1:,} on"
    return Comparison(
        "(rows)",
        EXACT,
        agrees=False,
        problem=f"only {side} has {plural(len(rows), 'row')}: {which}",
        n_outside=len(rows),
        position=f"[{rows[0] + 1}]",
        leads=() if labels else (_NO_KEY,),
    )


def _taken(table: Quantities, rows: Any) -> Quantities:
    def taken(column: Quantity) -> Quantity:
        labels = column.labels and tuple(column.labels[row] for row in rows)
        return replace(column, values=column.values[rows], labels=labels)

    return {name: taken(column) for name, column in table.items()}


def _only_frame(saved: RObject, *, workspace: bool) -> RObject | None:
    frame = saved["data"][0] if workspace and len(saved["data"]) == 1 else saved
    if "data.frame" not in attribute(frame, "class") or not frame["data"]:
        return None
    plain = all(item["type"] != "list" or "POSIXlt" in attribute(item, "class") for item in frame["data"])
    return frame if plain and all(len(item.get("data", ())) for item in frame["data"]) else None


def _types(table: pd.DataFrame) -> dict[str, str]:
    return {str(name): _TYPES.get(pd.api.types.infer_dtype(column), "number") for name, column in table.items()}
