"""A sheet of a workbook. People lay it out as they do delimited text, so the same rules read it."""

import io
import zipfile
import zlib
from itertools import count, islice
from pathlib import Path

import pandas as pd

from pyimpl.core.errors import InputError, listing
from pyimpl.core.extras import import_extra
from pyimpl.io.cells import TextCells, decimal_mark, is_numeral
from pyimpl.io.decoding import opened
from pyimpl.io.delimited import parse_delimited
from pyimpl.io.sparse_sheets import closed_up

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SAMPLE_ROWS = 1000
_DAMAGE = (OSError, EOFError, RuntimeError, UnicodeError, zipfile.BadZipFile, zlib.error)
_Rows = dict[int, list[object]]
"""The rows that hold anything, by their number in the sheet."""


def read_workbook(
    path: Path, sheet: str | None, decimal: str | None, header_line: int | None
) -> tuple[pd.DataFrame, str | None]:
    """The table; and, if sheets were passed over, a sentence that says so. `decimal` is for numbers typed as text."""
    sheets = _sheets(path, sheet)
    filled = [name for name, rows in sheets.items() if rows]
    tables = [name for name in filled if _has_numbers(sheets[name])] or filled
    if len(tables) > 1:
        raise InputError(f"It has the sheets {listing(tables)}. Name one with sheet= or --sheet.", "sheet")
    rows = sheets[tables[0]] if tables else {}
    mark = decimal or decimal_mark(_typed_numbers(rows), "\t")
    lines = [""] * max(rows, default=0)
    for number, row in rows.items():
        lines[number - 1] = "\t".join([_text(cell, mark) for cell in row])
    table = parse_delimited("\n".join(lines), "\t", mark, header_line)
    note = f"Only the sheet {tables[0]!r} of {path.name} holds numbers. To read another, give sheet= or --sheet."
    return table, note if len(filled) > 1 else None


def _sheets(path: Path, sheet: str | None) -> dict[str, _Rows]:
    """The one that is named, or all that are neither hidden nor charts."""
    calamine = import_extra("python_calamine", "files", "A workbook")
    with opened(path) as file:
        content = file.read()
    try:
        content, numbers = closed_up(content)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"It has no sheet {sheet!r}. Its sheets are {listing(book.sheet_names)}.", "sheet")
        ordinary = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
        visible = [item.name for item in book.sheets_metadata if (item.typ, item.visible) == ordinary]
        sheets = {}
        for name in visible if sheet is None else [sheet]:
            found = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = zip(numbers or count(1), found.iter_rows() if found.start else (), strict=False)
            sheets[name] = {number: [""] * found.start[1] + row for number, row in rows if row.count("") < len(row)}
        return sheets
    except (calamine.CalamineError, *_DAMAGE) as error:
        raise InputError(f"It is damaged, has a password, or is not a workbook ({error}).") from None


def _has_numbers(rows: _Rows) -> bool:
    """A sheet of notes may give a version or a count, but not two numbers in one row or one column."""
    places = [
        (line, place)
        for line, row in islice(rows.items(), _SAMPLE_ROWS)
        for place, cell in enumerate(row)
        if isinstance(cell, bool) or is_numeral(str(cell).strip())
    ]
    return any(len(set(axis)) < len(places) for axis in zip(*places, strict=True))


def _typed_numbers(rows: _Rows) -> dict[str, TextCells]:
    """The numbers that were typed as text, by column."""
    columns = (
        (cell.strip() for cell in column if isinstance(cell, str)) for column in zip(*rows.values(), strict=True)
    )
    typed = {place: list(filter(is_numeral, dict.fromkeys(texts))) for place, texts in enumerate(columns, 1)}
    return {f"(column {place})": TextCells.of(texts) for place, texts in typed.items() if texts}


def _text(cell: object, mark: str) -> str:
    """With every digit of a number, and on one line, so that messages give the sheet's own row numbers."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    # In a sheet, nothing sets the label NA apart from a missing value.
    if not isinstance(cell, str) or cell.strip() in ("", "NA"):
        return str(cell).strip()
    return '"' + " ".join(cell.splitlines()).replace('"', '""').replace("\0", "") + '"'
