"""A table from a user's file, and its columns by the names that a user types."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from pyimpl.core.columns import check_choice, check_rows, check_whole, is_numeric
from pyimpl.core.errors import InputError, listing, suggestion, warn
from pyimpl.io.cells import CONVENTIONS, TextCells, as_values, decimal_mark, strays
from pyimpl.io.decoding import format_suffix, read_text
from pyimpl.io.delimited import parse_delimited
from pyimpl.io.r_format import R_SUFFIXES
from pyimpl.io.r_frames import read_r_frame
from pyimpl.io.typed_files import READERS, tidied
from pyimpl.io.workbooks import WORKBOOKS, read_workbook

OPTIONS = ("encoding", "separator", "decimal", "header_line", "sheet")
NOTE = "note"
"""The key in a table's `attrs` of a sentence on what was assumed in reading it."""
LEFT_OUT = "left_out"
"""The key in a table's `attrs` of the columns of an R file that could not be read, with what each of them is."""


def read_table(
    path: str | Path,
    *,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    header_line: int | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """A DataFrame from delimited text; or, by the ending of the name, from Excel, Parquet, R, SAS, SPSS or Stata.

    Each option is by default found from the content. Where that leaves a doubt, an InputError names the option that
    settles it.

    Empty rows, titles above the names, spaces around cells, and R's row numbers are left out; other row names become
    the index. An empty cell or NA is missing, TRUE and FALSE are booleans, and a column of 12.5% is 0.125. Each number
    is the float nearest to its digits. Quoted labels such as "007" and "NA" stay text, and long identifiers stay whole.

    Parameters:
        path: The file, which may be compressed, as in data.csv.gz.
        encoding: That of its text, such as "cp1252" or "gb18030".
        separator: One character, or "tab". Commas, semicolons, tabs, bars and spaces are found without it.
        decimal: The decimal mark.
        header_line: The number of the line of column names, from 1.
        sheet: The name of a workbook's sheet, or of a data frame in an R workspace.

    Returns:
        The table. `attrs["note"]` tells of an encoding that was guessed, and of sheets and columns that were passed
            over. `attrs["left_out"]` has the columns of an R file whose class is not known, and `attrs["labels"]` the
            variable labels of an R, SAS, SPSS or Stata file. Each is there only if it has anything.
    """
    check_choice(decimal, (None, *CONVENTIONS), "decimal")
    separator = "\t" if separator in ("tab", r"\t") else separator
    if separator is not None and (not isinstance(separator, str) or len(separator) != 1 or separator in '"\r\n'):
        raise InputError(f"separator must be one character, such as ';', or 'tab', not {separator!r}.", "separator")
    for name, text in {"encoding": encoding, "sheet": sheet}.items():
        if not isinstance(text, str | None):
            raise InputError(f"{name} must be a name, as text, not {text!r}.", name)
    if header_line is not None:
        check_whole(header_line, "header_line", low=1, high=10_000)
    path, note = Path(path), None
    left_out: dict[str, str] = {}
    suffix, layout = format_suffix(path), {"separator": separator, "decimal": decimal, "header_line": header_line}
    try:
        for name, value in (layout | {"sheet": sheet}).items():
            if value is not None and name not in options_of(path):
                raise InputError(
                    f"{name}= or --{name.replace('_', '-')} does not apply to such a file. Leave it out.", name
                )
        if suffix in R_SUFFIXES:
            table, left_out = read_r_frame(path, encoding, sheet)
            note = _describe_left_out(left_out) if left_out else None
            if note and table.columns.empty:
                raise InputError(note)
            table = tidied(table)
        elif suffix in READERS:
            table = tidied(READERS[suffix](path, encoding))
        elif suffix in WORKBOOKS:
            table, note = read_workbook(path, sheet, decimal, header_line)
        else:
            text, note = read_text(path, encoding)
            table = parse_delimited(text, separator, decimal, header_line)
        check_rows(len(table), "It")
    except InputError as error:
        raise InputError(f"Cannot read {path}. {error}", error.option) from None
    if left_out:
        table.attrs[LEFT_OUT] = left_out
        warn(f"In {path.name}: {note}")
    if note:
        table.attrs[NOTE] = note
    return table


def options_of(path: Path) -> tuple[str, ...]:
    """Those of `read_table` that such a file takes."""
    if (suffix := format_suffix(path)) in WORKBOOKS:
        return "encoding", "decimal", "header_line", "sheet"
    if suffix in R_SUFFIXES:
        return "encoding", "sheet"
    return ("encoding",) if suffix in READERS else ("encoding", "separator", "decimal", "header_line")


def find_column(table: pd.DataFrame, name: str) -> pd.Series[Any]:
    """The column of that name, or the only one that differs from it in letter case or spacing."""
    found = [name] if name in table else [known for known in table.columns if _plain(known) == _plain(name)]
    if len(found) > 1:
        raise InputError(f"{name!r} could be the column {' or '.join(map(repr, found))}. Type it exactly.")
    if not found:
        nearest, note = suggestion(name, table.columns), table.attrs.get(NOTE, "")
        raise InputError(f"There is no column {name!r}. {nearest} {note}".strip())
    if table[found[0]].isna().all():
        raise InputError(f"Column {found[0]!r} has no values.")
    return table[found[0]]


def with_names(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """With a column under each of these names too, where `find_column` finds one."""
    for name in set(names) - set(table.columns):
        with suppress(InputError):
            table = table.assign(**{name: find_column(table, name)})
    return table


def number_column(table: pd.DataFrame, name: str) -> pd.Series[Any]:
    """`find_column` for numbers, which may be held as text. The error for other text shows a cell that made it so."""
    column = find_column(table, name)
    if is_numeric(column):
        return column
    cells = TextCells.of(column.astype(object).where(column.notna(), "").astype(str).str.strip().tolist())
    if not (odd := min((strays(cells.present, mark) for mark in CONVENTIONS), key=len)):
        if not isinstance(column.dtype, pd.CategoricalDtype):
            values = as_values(cells, decimal_mark({str(column.name): cells}, ";"))
            if is_numeric(numbers := pd.Series(values, column.index, name=column.name)):
                return numbers
        raise InputError(
            f"Column {column.name!r} holds its numbers as text: {listing(cells.present, 3)}. Save it as numbers."
        )
    row = cells.texts[cells.codes].tolist().index(odd[0])
    raise InputError(
        f"Column {column.name!r} must be numbers, but has {odd[0]!r} in row {row + 1:,} of "
        "the data. Write it like the other numbers, or leave the cell empty if the value is missing."
    )


def label_column(table: pd.DataFrame, name: str) -> pd.Series[Any]:
    """`find_column` for groups or classes. Two spellings of one label are refused, since they would split it."""
    column = find_column(table, name)
    spellings: dict[str, object] = {}
    for label in [] if is_numeric(column) else column.dropna().unique():
        if (first := spellings.setdefault(_plain(label).rstrip("."), label)) != label:
            raise InputError(
                f"Column {column.name!r} has both {first!r} and {label!r}. Spell them alike if they are one label, "
                "or rename one if they are two."
            )
    return column


def _describe_left_out(columns: dict[str, str]) -> str:
    found = "; ".join(f"{name!r}, which is {kind}" for name, kind in columns.items())
    return f"Left out: the column {found}. To use such a column, make it numbers, text or a factor in R."


def _plain(text: object) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(text)).casefold().split())
