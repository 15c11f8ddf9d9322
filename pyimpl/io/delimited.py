"""The layout of delimited text as people save it: its separator, its header, and the rows below that."""

import re
import unicodedata
from collections import Counter
from itertools import islice

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError, listing, plural, warn
from pyimpl.core.types import Ints
from pyimpl.io.cells import CONVENTIONS, NO_NUMBER, TextCells, as_values, decimal_mark, is_numeral, strays
from pyimpl.io.fields import Line, Lines, split_lines
from pyimpl.io.summary_rows import find_summary

_SAMPLE_LINES = 200
_SAMPLE = re.compile(rf"(?:\s*+.+){{0,{_SAMPLE_LINES}}}")
_HEADER_REMEDY = "If the column names are on another line, give its number with header_line= or --header-line."


def parse_delimited(text: str, separator: str | None, decimal: str | None, header_line: int | None) -> pd.DataFrame:
    skipped = (header_line or 1) - 1
    text = unicodedata.normalize("NFC", text)
    text = "\n" * skipped + "".join(text.split("\n", skipped)[skipped:])
    separator = separator or _separator(text)
    lines, misquoted = split_lines(text, separator)
    if misquoted is not None:
        raise InputError(f"Line {misquoted} has a quotation mark out of place. Remove or close it.")
    if not (head := _head(lines)) and header_line:
        raise InputError(f"It has nothing from line {header_line} on.", "header_line")
    if not head:
        raise InputError("It is empty.")
    start = 0 if header_line else _title_lines(head)
    (at, names), top = head[start], head[start + 1 :]
    body = lines[lines.numbers > at]
    if not (top := top or _head(body)):
        raise InputError(f"It has no rows of data below the column names on line {at}.")
    if _has_row_names(names, top, body):
        names = ["", *names]
    columns, numbers = _columns(names, body)
    if header_line is None:
        _check_header(at, names, top)
    _check_first_row(top)

    columns = _with_telling_quotes(columns)
    decimal = decimal or decimal_mark(columns, separator)
    values = {name: as_values(cells, decimal) for name, cells in columns.items()}
    floats = [np.asarray(column, float) for column in values.values() if column.dtype in (np.int64, np.float64)]
    if floats and (summary := find_summary(columns, floats)):
        raise InputError(f"Line {numbers[summary[0]]} holds the {summary[1]} of the rows above it. Remove it.")
    labels = values.pop("", None)
    for name, column in values.items():
        if column.dtype == object:
            _warn_of_stray_text(name, columns[name], numbers, decimal)
    return pd.DataFrame(values, None if labels is None or labels.dtype.kind == "i" else pd.Index(labels), copy=False)


def _head(lines: Lines) -> list[Line]:
    return list(islice(lines.filled(_SAMPLE_LINES), _SAMPLE_LINES))


def _separator(text: str) -> str:
    """Of those that split most lines, the one that finds the most numbers. Failing that, runs of spaces."""
    start = next(_SAMPLE.finditer(text))[0]
    if (candidates := [separator for separator in "\t;|, " if separator in start]) == [","]:
        return ","
    merits = {}
    for separator in candidates:
        sample = [cells for _, cells in _head(split_lines(start, separator)[0])]
        width, n_lines = Counter(map(len, reversed(sample))).most_common(1)[0] if sample else (0, 0)
        if width > 1:
            merits[separator] = separator != " ", sum(is_numeral(cell) for cells in sample for cell in cells), n_lines
    return max(merits, key=merits.__getitem__, default=",")


def _title_lines(lines: list[Line]) -> int:
    """How many lines lie above the column names: those that fill no more than half of the table's columns."""
    sample = [cells for _, cells in lines]
    width = Counter(map(len, reversed(sample))).most_common(1)[0][0]
    used = {place for cells in sample if len(cells) == width for place, cell in enumerate(cells) if cell}
    for position, cells in enumerate(sample):
        named = {place for place, cell in enumerate(cells) if cell}
        if (2 * len(named) > len(used) and len(cells) >= len(used) - 1) or named == used - {0}:
            return position
    return 0


def _has_row_names(names: list[str], top: list[Line], body: Lines) -> bool:
    """R's write.table gives row names no header. Unless they are quoted, a bare decimal comma looks the same."""
    if any(len(cells) != len(names) + 1 for _, cells in top):
        return False
    body = body[body.counts == len(names) + 1]
    first = body.column(0)
    return any(body.column(len(names)).texts) and (first.quoted[0] or body.separator != ",") and _is_unique(first)


def _columns(names: list[str], body: Lines) -> tuple[dict[str, TextCells], Ints]:
    """The cells under each name, and the number of each row's line.

    Row names are under "", and other columns with no name get one. A row with nothing under any name is left out.
    """
    width = max(place for place, name in enumerate(names) if name) + 1
    for number, cells in body[(body.counts < width) | body.reach_past(len(names))].filled(_SAMPLE_LINES):
        if len(cells) < width or any(cells[len(names) :]):
            raise InputError(
                f"Line {number} has {plural(len(cells), 'field')} ({listing(cells, 3)}), but the header has "
                f"{len(names)} ({listing(names, 3)}). Remove the line if it is not data, and quote any value that "
                f"holds {body.separator!r}. If that is not the separator, name it with separator= or --separator."
            )
    if repeated := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
        raise InputError(f"More than one column is named {listing(repeated)}. Rename them. {_HEADER_REMEDY}")
    found, filled = list(map(body.column, range(len(names)))), np.zeros(len(body), dtype=bool)
    for place, (name, column) in enumerate(zip(names, found, strict=True)):
        if (name or place == 0) and not filled.all():
            filled |= (column.texts != "")[column.codes]
    columns = {}
    for place, (name, column) in enumerate(zip(names, found, strict=True)):
        column = column if filled.all() else column[filled]
        if name or (place == 0 and any(column.texts) and _is_unique(column)):
            columns[name] = column
        elif any(column.texts):
            columns[f"(column {place + 1})"] = column
    return columns, body.numbers[filled]


def _is_unique(cells: TextCells) -> bool:
    return len(cells.texts) == len(cells.codes) == len(set(cells.texts))


def _with_telling_quotes(columns: dict[str, TextCells]) -> dict[str, TextCells]:
    """Quotation marks tell nothing in a file that quotes its numbers too. Nor do those of an NA among bare numbers."""
    if not any(cells.quoted.any() for cells in columns.values()):
        return columns
    bare = {name: cells.texts[~cells.quoted] for name, cells in columns.items()}
    if not any(text == "NA" or is_numeral(text) for texts in bare.values() for text in texts):
        return {name: cells.unquoted(cells.quoted) for name, cells in columns.items()}
    with_na = [bare[name] for name, cells in columns.items() if "NA" in cells.texts[cells.quoted]]
    if any(len(texts) and all(map(is_numeral, texts)) for texts in with_na):
        return {name: cells.unquoted(cells.texts == "NA") for name, cells in columns.items()}
    return columns


def _numeric_places(lines: list[Line]) -> list[int]:
    """The columns that hold only numbers in these lines."""
    columns = (list(set(column) - NO_NUMBER) for column in zip(*(cells for _, cells in lines), strict=False))
    return [
        place
        for place, distinct in enumerate(columns)
        if distinct and (CONVENTIONS["."].values(distinct) is not None or all(map(is_numeral, distinct)))
    ]


def _check_header(number: int, names: list[str], body: list[Line]) -> None:
    above_numbers = [names[place] for place in _numeric_places(body) if place < len(names)]
    if any(map(is_numeral, above_numbers)) and all(is_numeral(name) or name in NO_NUMBER for name in above_numbers):
        raise InputError(
            f"Line {number} has numbers ({listing(names, 3)}) where the column names should be. Add a line of names. "
            f"If these are the names, say so with header_line={number} or --header-line {number}.",
            "header_line",
        )


def _check_first_row(body: list[Line]) -> None:
    number, cells = body[0]
    above_numbers = [cells[place] for place in _numeric_places(body[1:]) if place < len(cells)]
    words = [cell for cell in above_numbers if cell not in NO_NUMBER]
    if len(body) > 2 and len(words) > 1 and not any(map(is_numeral, words)):
        raise InputError(
            f"Line {number} has text ({listing(words, 3)}) above columns of numbers, like units or a second header. "
            f"Remove it. {_HEADER_REMEDY}"
        )


def _warn_of_stray_text(name: str, cells: TextCells, numbers: Ints, decimal: str) -> None:
    distinct = set(cells.present)
    if not (odd := set(strays(distinct, decimal))):
        return
    # The stray cell may be all that kept this column from proving the other mark.
    odd = min(odd, set(strays(distinct, "," if decimal == "." else ".")) or odd, key=len)
    if 2 * len(odd) < len(distinct):
        row = int(np.array([text in odd for text in cells.texts])[cells.codes].argmax())
        text = cells.texts[cells.codes[row]]
        warn(f"Column {name!r} is read as text, not numbers, since line {numbers[row]} has {text!r}.")
