"""Two results that were saved earlier, as an ordinary Case. The first is the reference."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from conformance import golden
from conformance.case import Case, Evidence, case_id
from conformance.data import NO_DATA
from conformance.golden_v1 import summaries
from conformance.inputs import Inputs
from conformance.migration.answers import read_answer
from conformance.migration.data_sets import DataSet, TableMatching
from conformance.migration.port_matching import PortMatching
from conformance.migration.rds import read_r_file
from conformance.migration.settings import Settings
from conformance.quantities import Quantities, Unreadable
from conformance.runner import Result
from conformance.verdict import judge
from pyimpl import InputError, read_table
from pyimpl.io.decoding import format_suffix
from pyimpl.io.r_format import R_SUFFIXES, WORKSPACES

_NOT_FINITE = {"NA": float("nan"), "NaN": float("nan"), "Inf": float("inf"), "-Inf": float("-inf")}


@dataclass(frozen=True)
class _Saved:
    answer: Quantities
    source: str = ""

    def __call__(self, data: pd.DataFrame) -> Quantities:
        return self.answer


def compare_saved(
    reference: Path,
    other: Path,
    *,
    settings: Path | None = None,
    keys: Sequence[str] = (),
    keep_rows: bool = False,
    read: Callable[[Path], pd.DataFrame] = read_table,
    encoding: str | None = None,
) -> Result:
    """`read` reads a table, and `encoding` is for R's files."""
    started, chosen = time.perf_counter(), Settings.read(settings)
    if chosen.quantities or chosen.factors:
        raise InputError("[quantities] and [factors] are for a script. Remove them from the settings of a diff.")
    tables = [DataSet.read(path, read, encoding) for path in (reference, other)]
    expected, actual = (
        _read_saved(path, table if all(tables) or path.suffix.lower() not in WORKSPACES else None, encoding)
        for path, table in zip((reference, other), tables, strict=True)
    )
    if reference.suffix.lower() in WORKSPACES and not all(tables):
        expected = _unwrapped(expected, actual)
    if other.suffix.lower() in WORKSPACES and not all(tables):
        actual = _unwrapped(actual, expected)
    rules = TableMatching if all(tables) else PortMatching
    case = Case(
        id=case_id(reference.stem),
        title=f"{other.name} against {reference.name}.",
        requirement=f"{other.name} holds the results of {reference.name}",
        data=NO_DATA,
        r="",
        python=_Saved(actual),
        evidence=Evidence.SAVED,
        matching=rules(keys=tuple(keys or chosen.keys), names=chosen.names, settings=chosen.text),
        keep_rows=keep_rows,
        **chosen.case_fields(),
    )
    inputs = Inputs([table.table for table in tables if table], are_results=True)
    try:
        case.matching.check_settings(actual, expected)
        judgement = judge(case, actual, golden.Golden(case.id, values=expected), inputs, sides_of(reference, other))
    except Unreadable as error:
        raise InputError(str(error)) from error
    chosen.check_used([comparison.quantity for comparison in judgement.comparisons])
    return Result(case, judgement, time.perf_counter() - started, inputs=inputs)


def sides_of(reference: Path, other: Path) -> tuple[str, str]:
    return (other.name, reference.name) if other.name != reference.name else (str(other), str(reference))


def _read_saved(path: Path, table: DataSet | None, encoding: str | None) -> Quantities:
    try:
        if table:
            return table.quantities()
        return read_answer(read_r_file(path, encoding) if format_suffix(path) in R_SUFFIXES else _read_json(path))
    except (Unreadable, golden.GoldenUnusable) as error:
        raise InputError(f"{path.name}: {error}") from error


def _read_json(path: Path) -> object:
    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats, parse_int=float)
        if not (isinstance(content, dict) and content.get("format") == golden.FORMAT):
            return _from_json(content)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"It cannot be read as JSON: {error}") from error
    recorded = golden.Golden.read(path)
    if recorded.seal or summaries(recorded.values):
        raise Unreadable("This golden does not hold its values in the clear. Replay it with `rparity compare`.")
    return recorded.values


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return members


def _from_json(value: Any) -> Any:
    """jsonlite writes a data frame as a list of rows, and a number that is not finite as text.

    pandas writes one as its columns, each by the names of the rows.
    """
    if isinstance(value, dict) and len(value) > 1 and _are_columns(list(value.values())):
        return pd.DataFrame(value, dtype=float)
    if isinstance(value, dict):
        return {key: _from_json("NA" if item is None else item) for key, item in value.items()}
    if not isinstance(value, list):
        return _NOT_FINITE.get(value, value)
    if value and all(isinstance(row, dict) and all(map(pd.api.types.is_scalar, row.values())) for row in value):
        columns = dict.fromkeys(key for row in value for key in row)
        table = pd.DataFrame({key: _from_json([row.get(key) for row in value]) for key in columns})
        return table.set_index("_row") if "_row" in table else table
    is_text = any(isinstance(item, str) and item not in _NOT_FINITE for item in value)
    return value if is_text else [_from_json(item) for item in value]


def _are_columns(items: list[Any]) -> bool:
    alike = all(isinstance(item, dict) and item and item.keys() == items[0].keys() for item in items)
    return alike and all(isinstance(cell, float | None) for item in items for cell in item.values())


def _unwrapped(workspace: Quantities, other: Quantities) -> Quantities:
    """The name of a workspace's only object is no part of the result, unless the other side has it too."""
    objects = {name.partition("$")[0] for name in workspace}
    if len(objects) != 1 or objects & {name.partition("$")[0] for name in other}:
        return workspace
    return {name.partition("$")[2] or "result": quantity for name, quantity in workspace.items()}
