"""An .xlsx file without the empty stretches before a far cell.

calamine lays out every cell up to the last one, so a single key pressed in Z1000000 would cost it 800 MB.
"""

import io
import re
import zipfile
from collections.abc import Iterable
from string import ascii_uppercase

_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]+)(\d+)"')
_CELL = re.compile(rb"""(<(?:\w+:)?c\b)(?:([^>]*?\sr=["'])([A-Z]+)(\d+))?""")
_Place = tuple[bytes, bytes]
"""The letters of a column, and the number of a row."""


def closed_up(content: bytes) -> tuple[bytes, list[int] | None]:
    """The workbook with its rows and columns moved together, if it needs that; and the number that each row had."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return content, None
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        sheets = [part for part in book.infolist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", part.filename)]
        if not any(_is_sparse(book, sheet) for sheet in sheets):
            return content, None
        places = {sheet: _places(book.read(sheet)) for sheet in sheets}
        # A cell with no address takes its place from its neighbours, and cannot be moved.
        if any((b"", b"") in found for found in places.values()):
            return content, None
        numbers = sorted({int(row) for found in places.values() for _, row in found})
        rows, copy = {number: b"%d" % new for new, number in enumerate(numbers, 1)}, io.BytesIO()
        with zipfile.ZipFile(copy, "w") as closed:
            for part in book.infolist():
                xml = book.read(part)
                closed.writestr(part.filename, _moved(xml, places[part], rows) if part in places else xml)
    return copy.getvalue(), numbers


def _is_sparse(book: zipfile.ZipFile, sheet: zipfile.ZipInfo) -> bool:
    """Whether it spans more cells than it has bytes. Most sheets state their extent at the top."""
    with book.open(sheet) as file:
        extent = _EXTENT.findall(file.read(4096))
    columns, rows = zip((b"A", b"1"), *(extent or _places(book.read(sheet))), strict=True)
    return max(map(_column_number, set(columns))) * max(map(int, filter(None, rows))) > max(sheet.file_size, 100_000)


def _places(xml: bytes) -> set[_Place]:
    return {(cell[3] or b"", cell[4] or b"") for cell in _CELL.finditer(xml)}


def _moved(xml: bytes, places: Iterable[_Place], rows: dict[int, bytes]) -> bytes:
    used = sorted({column for column, _ in places}, key=_column_number)
    columns = {column: _letters(new) for new, column in enumerate(used, 1)}
    return _CELL.sub(lambda cell: cell[1] + cell[2] + columns[cell[3]] + rows[int(cell[4])], xml)


def _column_number(letters: bytes) -> int:
    return sum(26**power * (letter - ord("A") + 1) for power, letter in enumerate(reversed(letters))) if letters else 0


def _letters(number: int) -> bytes:
    return _letters((number - 1) // 26) + ascii_uppercase[(number - 1) % 26].encode() if number else b""
