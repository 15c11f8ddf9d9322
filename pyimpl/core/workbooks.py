"""A sheet of a workbook. People lay it out as they do delimited text, so the same rules read it."""

import csv
import io
from pathlib import Path

import pandas as pd

from pyimpl.core.cells import decimal_mark, is_numeral
from pyimpl.core.delimited import parse_delimited
from pyimpl.core.errors import InputError, listing
from pyimpl.core.extras import import_extra

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SAMPLE_ROWS = 1000
_Rows = list[list[object]]


def read_workbook(
    path: Path, sheet: str | None, decimal: str | None, header_line: int | None
) -> tuple[pd.DataFrame, str | None]:
    """The table; and, if sheets were passed over, a sentence that says so. `decimal` is for numbers typed as text."""
    sheets = _sheets(path, sheet)
    filled = [name for name, rows in sheets.items() if rows]
    tables = [name for name in filled if _has_numbers(sheets[name])] or filled
    if len(tables) > 1:
        raise InputError(f"It has the sheets {listing(tables)}. Name one with sheet= or --sheet.")
    rows = sheets[tables[0]] if tables else []
    text, mark = io.StringIO(), decimal or decimal_mark(_typed_numbers(rows), "\t")
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows([_text(cell, mark) for cell in row] for row in rows)
    table = parse_delimited(text.getvalue(), "\t", mark, header_line)
    note = f"Only the sheet {tables[0]!r} of {path.name} holds numbers. To read another, give sheet= or --sheet."
    return table, note if len(filled) > 1 else None


def _sheets(path: Path, sheet: str | None) -> dict[str, _Rows]:
    """The one that is named, or all that are neither hidden nor charts."""
    calamine = import_extra("python_calamine", "files", "A workbook")
    content = path.read_bytes()
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"It has no sheet {sheet!r}. Its sheets are {listing(book.sheet_names)}.")
        ordinary = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
        visible = [item.name for item in book.sheets_metadata if (item.typ, item.visible) == ordinary]
        return {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in (visible if sheet is None else [sheet])
        }
    except (calamine.CalamineError, OSError) as error:
        raise InputError(f"It is damaged, has a password, or is not a workbook ({error}).") from None


def _has_numbers(rows: _Rows) -> bool:
    """A sheet of notes may give a version or a count, but not two numbers in one row or one column."""
    places = [
        (line, place)
        for line, row in enumerate(rows[:_SAMPLE_ROWS])
        for place, cell in enumerate(row)
        if isinstance(cell, bool) or is_numeral(str(cell).strip())
    ]
    return any(len(set(axis)) < len(places) for axis in zip(*places, strict=True))


def _typed_numbers(rows: _Rows) -> dict[str, list[str]]:
    """The numbers that were typed as text, by column."""
    return {
        f"(column {place})": [text for cell in column if isinstance(cell, str) and is_numeral(text := cell.strip())]
        for place, column in enumerate(zip(*rows, strict=True), 1)
    }


def _text(cell: object, mark: str) -> str:
    """With every digit of a number, and on one line, so that messages give the sheet's own row numbers."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    return " ".join(str(cell).splitlines())
