"""The layout of delimited text as people save it: its separator, its header, and the rows below that."""

import csv
import itertools
import math
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import pandas as pd

from pyimpl.core.cells import NO_NUMBER, as_values, decimal_mark, is_numeral, strays
from pyimpl.core.errors import InputError, listing, plural, warn
from pyimpl.core.regular_text import read_regular

_Line = tuple[int, list[str]]
"""A line's number in the file, and its cells."""

_SAMPLE_LINES = 200
_TOTAL = re.compile(r"(grand )?(totals?|sum)\W*", re.I)
_HEADER_REMEDY = "If the column names are on another line, give its number with header_line= or --header-line."


def parse_delimited(text: str, separator: str | None, decimal: str | None, header_line: int | None) -> pd.DataFrame:
    skipped = (header_line or 1) - 1
    text = "\n" * skipped + "".join(unicodedata.normalize("NFC", text).split("\n", skipped)[skipped:])
    separator = separator or _separator(text)
    lines = _lines(text, separator)
    if not (head := list(itertools.islice(lines, 2 * _SAMPLE_LINES))):
        raise InputError("It is empty." if header_line is None else f"It has nothing from line {header_line} on.")
    start = 0 if header_line else _title_lines(head)
    (at, names), body = head[start], head[start + 1 :]
    table = _quickly(text, separator, decimal, names, body) if len(head) == 2 * _SAMPLE_LINES else None
    if table is None:
        body.extend(lines)
    if not body:
        raise InputError(f"It has no rows of data below the column names on line {at}.")
    if _has_row_names(text, separator, names, body):
        names = ["", *names]
    columns = _columns(names, body, separator)
    if header_line is None:
        _check_header(at, names, body)
    _check_first_row(body)

    if table is None:
        decimal = decimal or decimal_mark(columns, separator)
        table = pd.DataFrame({name: as_values(cells, decimal) for name, cells in columns.items()})
        _check_last_row(body[-1], columns, decimal)
        for name in table.select_dtypes(exclude=["number", "bool", "boolean"]):
            _warn_of_stray_text(str(name), columns[str(name)], body, decimal)
    if "" in table:
        labels = table.pop("")
        if not pd.api.types.is_integer_dtype(labels):
            table.index = pd.Index(labels.to_numpy())
    return table


def _quickly(
    text: str, separator: str, decimal: str | None, names: list[str], body: list[_Line]
) -> pd.DataFrame | None:
    """The table, if the first rows, `body`, settle its layout and the others are like them."""
    rows = text.split("\n", body[0][0] - 1)[-1].rstrip("\n")
    if not all(names[1:]) or any(len(cells) != len(names) for _, cells in body) or separator == " ":
        return None
    first = _columns(names, body, separator)
    try:
        mark = decimal or decimal_mark(first, separator)
    except InputError:
        return None
    # Between semicolons, a later 1.234 would be in doubt.
    if (
        list(first) != names
        or (separator, mark, decimal) == (";", ".", None)
        or _TOTAL.search(rows.rpartition("\n")[2])
    ):
        return None
    table = read_regular(rows, separator, mark, first)
    return table if table is None or names[0] or table[""].is_unique else None


def _lines(text: str, separator: str) -> Iterator[_Line]:
    """The lines that hold anything."""
    lines = (line[0] for line in re.finditer(r".*\n|.+", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 1
    try:
        for row in reader:
            # Most cells repeat, and a large file then fits in memory.
            cells = list(map(sys.intern, map(str.strip, row)))
            if any(cells):
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Line {number} has a quotation mark out of place ({error}). Remove or close it.") from None


def _separator(text: str) -> str:
    """Of those that split most lines, the one that finds the most numbers. Failing that, runs of spaces."""
    merits = {}
    for separator in "\t;|, ":
        sample: list[list[str]] = []
        with suppress(InputError):
            sample.extend(cells for _, cells in itertools.islice(_lines(text, separator), _SAMPLE_LINES))
        width, n_lines = Counter(map(len, reversed(sample))).most_common(1)[0] if sample else (0, 0)
        if width > 1:
            merits[separator] = separator != " ", sum(is_numeral(cell) for cells in sample for cell in cells), n_lines
    return max(merits, key=merits.__getitem__, default=",")


def _title_lines(lines: list[_Line]) -> int:
    """How many lines lie above the column names: those that fill no more than half of the table's columns."""
    sample = [cells for _, cells in lines[:_SAMPLE_LINES]]
    width = Counter(map(len, reversed(sample))).most_common(1)[0][0]
    used = {place for cells in sample if len(cells) == width for place, cell in enumerate(cells) if cell}
    for position, cells in enumerate(sample):
        named = {place for place, cell in enumerate(cells) if cell}
        if (2 * len(named) > len(used) and len(cells) >= len(used) - 1) or named == used - {0}:
            return position
    return 0


def _has_row_names(text: str, separator: str, names: list[str], body: list[_Line]) -> bool:
    """R's write.table gives row names no header. Unless they are quoted, a bare decimal comma looks the same."""
    if any(len(cells) != len(names) + 1 for _, cells in body) or not any(cells[-1] for _, cells in body):
        return False
    quoted = text.split("\n", body[0][0])[body[0][0] - 1].startswith('"')
    return (quoted or separator != ",") and len({cells[0] for _, cells in body}) == len(body)


def _columns(names: list[str], body: list[_Line], separator: str) -> dict[str, list[str]]:
    """The cells under each name. Row names are under "", and other columns with no name get one."""
    width = max(place for place, name in enumerate(names) if name) + 1
    for number, cells in body:
        if len(cells) < width or any(cells[len(names) :]):
            raise InputError(
                f"Line {number} has {plural(len(cells), 'field')} ({listing(cells, 3)}), but the header has "
                f"{len(names)} ({listing(names, 3)}). Remove the line if it is not data, and quote any value that "
                f"holds {separator!r}. If that is not the separator, name it with separator= or --separator."
            )
    if repeated := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
        raise InputError(f"More than one column is named {listing(repeated)}. Rename them. {_HEADER_REMEDY}")
    columns = {}
    for place, name in enumerate(names):
        column = [cells[place] if place < len(cells) else "" for _, cells in body]
        if name or (place == 0 and len(set(column)) == len(column)):
            columns[name] = column
        elif any(column):
            columns[f"(column {place + 1})"] = column
    return columns


def _numeric_places(lines: list[_Line]) -> list[int]:
    """The columns that hold only numbers in the first of these lines."""
    columns = (set(column) - NO_NUMBER for column in zip(*(cells for _, cells in lines[:_SAMPLE_LINES]), strict=False))
    return [place for place, distinct in enumerate(columns) if distinct and all(map(is_numeral, distinct))]


def _check_header(number: int, names: list[str], body: list[_Line]) -> None:
    above_numbers = [names[place] for place in _numeric_places(body) if place < len(names)]
    if any(map(is_numeral, above_numbers)) and all(is_numeral(name) or name in NO_NUMBER for name in above_numbers):
        raise InputError(
            f"Line {number} has numbers ({listing(names, 3)}) where the column names should be. Add a line of names. "
            f"If these are the names, say so with header_line={number} or --header-line {number}."
        )


def _check_first_row(body: list[_Line]) -> None:
    number, cells = body[0]
    above_numbers = [cells[place] for place in _numeric_places(body[1:]) if place < len(cells)]
    words = [cell for cell in above_numbers if cell not in NO_NUMBER]
    if len(body) > 2 and len(words) > 1 and not any(map(is_numeral, words)):
        raise InputError(
            f"Line {number} has text ({listing(words, 3)}) above columns of numbers, like units or a second header. "
            f"Remove it. {_HEADER_REMEDY}"
        )


def _check_last_row(last: _Line, columns: dict[str, list[str]], decimal: str) -> None:
    number, cells = last
    if not any(map(_TOTAL.fullmatch, cells)):
        return
    for column in columns.values():
        values = as_values(column, decimal)
        if (
            values.dtype.kind in "if"
            and values.iloc[-1]
            and math.isclose(values[:-1].sum(), values.iloc[-1], rel_tol=1e-3)
        ):
            raise InputError(f"Line {number} holds the totals of the rows above it. Remove it.")


def _warn_of_stray_text(name: str, cells: list[str], body: list[_Line], decimal: str) -> None:
    distinct = set(cells) - NO_NUMBER
    odd = set(strays(distinct, decimal))
    if name and 2 * len(odd) < len(distinct):
        row = next(row for row, cell in enumerate(cells) if cell in odd)
        warn(f"Column {name!r} is read as text, not numbers, since line {body[row][0]} has {cells[row]!r}.")
