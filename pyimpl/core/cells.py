"""What the text in the cells of a table means: numbers in either decimal convention, truth values, or labels."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError

# Among labels, only R's two spellings are missing: "None" or "." may be a level.
_NO_LABEL = frozenset(["", "NA"])
NO_NUMBER = _NO_LABEL | {"NaN", "nan", "N/A", "n/a", "na", "#N/A", "<NA>", "NULL", "null", "."}
_TRUTHS = {"true": True, "false": False}
_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_WHOLE = re.compile(r"[+-]?\d{1,18}")
_EITHER_WAY = re.compile(r"[+\-\N{MINUS SIGN}]?[1-9]\d{0,2}[.,]\d{3}")


class _Convention:
    """Numbers with one decimal mark. The other mark, or a space, may stand between thousands."""

    def __init__(self, mark: str, thousands: str) -> None:
        whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}{_SPACES}]\d{{3}})+)"
        digits = rf"(?:{whole}(?:[{mark}]\d+|\.(?=$))?|[{mark}]\d+)"
        self.matches = re.compile(
            rf"[+\-\N{{MINUS SIGN}}]?(?:{digits}(?:e[+-]?\d+|\s?%)?|inf(?:inity)?)", re.I
        ).fullmatch
        dropped = dict.fromkeys(thousands + _SPACES, "")
        self._plain = str.maketrans(dropped | {mark: ".", "\N{MINUS SIGN}": "-", "%": "e-2"})

    def value(self, cell: str) -> float:
        return float(cell.translate(self._plain))


CONVENTIONS = {".": _Convention(".", ","), ",": _Convention(",", ".")}


def is_numeral(cell: str) -> bool:
    return any(convention.matches(cell) for convention in CONVENTIONS.values())


def decimal_mark(columns: Mapping[str, Sequence[str]], separator: str) -> str:
    """The mark that the numbers of a file prove. A number such as 1,234 proves none, and is refused if none does."""
    proved, doubtful = set(), {}
    for name, cells in columns.items():
        distinct = set(cells) - NO_NUMBER
        marks = [mark for mark, convention in CONVENTIONS.items() if all(map(convention.matches, distinct))]
        if len(marks) == 1:
            proved.add(marks[0])
        elif marks and (cell := next(filter(_EITHER_WAY.fullmatch, cells), None)):
            doubtful[name] = cell
    if len(proved) == 1:
        return proved.pop()
    for name, cell in doubtful.items():
        if proved or separator == ";" or "," in cell:
            raise InputError(
                f"Column {name!r} has {cell!r}, which may be a decimal or thousands. "
                "Say which mark is the decimal one, with decimal= or --decimal."
            )
    return "."


def as_values(cells: Sequence[str], decimal: str) -> pd.Series[Any]:
    """Numbers if all cells are numbers or missing; else truth values; else the text itself."""
    codes, found = pd.factorize(np.array(cells, dtype=object))
    distinct, convention = found.tolist(), CONVENTIONS[decimal]
    present = [cell for cell in distinct if cell not in NO_NUMBER]
    values: pd.Series[Any]
    if all(map(_WHOLE.fullmatch, distinct)):
        values = pd.Series(list(map(int, distinct)), dtype=np.int64)
    elif not strays(present, decimal):
        values = pd.Series([np.nan if cell in NO_NUMBER else convention.value(cell) for cell in distinct])
    elif all(cell.lower() in _TRUTHS for cell in present):
        truths = [_TRUTHS.get(cell.lower()) for cell in distinct]
        values = pd.Series(truths, dtype="boolean" if None in truths else bool)
    else:
        values = pd.Series([np.nan if cell in _NO_LABEL else cell for cell in distinct])
    return values.take(codes).reset_index(drop=True)


def strays(present: Collection[str], decimal: str) -> list[str]:
    """The cells that keep a column from being numbers. Percentages count only where all are."""
    matches = CONVENTIONS[decimal].matches
    others, percentages = [cell for cell in present if not matches(cell)], [cell for cell in present if cell[-1] == "%"]
    return others or (percentages if len(percentages) < len(present) else [])
