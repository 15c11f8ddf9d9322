"""What the text in the cells of a table means: numbers in either decimal convention, truth values, or labels."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray

from pyimpl.core.errors import InputError
from pyimpl.core.types import Bools, Floats, Ints

NO_NUMBER = frozenset(["", "NA", "NaN", "nan", "N/A", "n/a", "na", "#N/A", "<NA>", "NULL", "null", "."])
_TRUTHS = {"true": True, "false": False}
_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_WHOLE = b"+-0123456789"
_EITHER_WAY = re.compile(r"[+\-\N{MINUS SIGN}]?[1-9]\d{0,2}[.,]\d{3}")
_LEADING_ZERO = re.compile(r"^0\d", re.M)


class _Convention:
    """Numbers with one decimal mark, in any of its forms. The other mark, or a space, may stand between thousands."""

    def __init__(self, mark: str, thousands: str) -> None:
        whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}{_SPACES}]\d{{3}})+)"
        digits = rf"(?:{whole}(?:[{mark}]\d*|\.(?=$))?|[{mark}]\d+)"
        self.matches = re.compile(
            rf"[+\-\N{{MINUS SIGN}}]?(?:{digits}(?:e[+-]?\d+|\s?%)?|inf(?:inity)?)", re.I
        ).fullmatch
        self._mark = mark[0]
        dropped = dict.fromkeys(thousands + _SPACES, "")
        self._plain = str.maketrans(dropped | dict.fromkeys(mark, ".") | {"\N{MINUS SIGN}": "-", "%": "e-2"})

    def values(self, cells: list[str]) -> Floats | None:
        """None unless all are numbers."""
        if _made_of(cells, _WHOLE + b"eE" + self._mark.encode()):
            # Of these characters, float() accepts just what the pattern does, and in a fraction of the time.
            with suppress(ValueError):
                plain = cells if self._mark == "." else "\n".join(cells).replace(",", ".").splitlines()
                return np.fromiter(map(float, plain), float, len(cells))
        elif all(map(self.matches, cells)) and len({cell[-1] == "%" for cell in cells}) == 1:
            return np.array([float(cell.translate(self._plain)) for cell in cells])
        return None


CONVENTIONS = {".": _Convention(".\N{FULLWIDTH FULL STOP}", ","), ",": _Convention(",", ".")}


@dataclass(frozen=True, eq=False)
class TextCells:
    """A column, whose row i has texts[codes[i]]. `quoted` marks the texts that the file says are no numbers."""

    texts: NDArray[np.object_]
    quoted: Bools
    codes: Ints
    _numbers: dict[str, Floats | None] = field(default_factory=dict)

    @classmethod
    def of(cls, texts: Sequence[str]) -> TextCells:
        codes, distinct = pd.factorize(np.array(texts, dtype=object))
        return cls(distinct, np.zeros(len(distinct), dtype=bool), codes)

    def __getitem__(self, rows: Bools) -> TextCells:
        codes, used = pd.factorize(self.codes[rows])
        return TextCells(self.texts[used], self.quoted[used], codes)

    def unquoted(self, texts: Bools) -> TextCells:
        return TextCells(self.texts, self.quoted & ~texts, self.codes)

    @cached_property
    def is_present(self) -> Bools:
        """Which texts are not words for a missing number."""
        return ~np.fromiter(map(NO_NUMBER.__contains__, self.texts), bool, len(self.texts))

    @cached_property
    def present(self) -> list[str]:
        present: list[str] = (self.texts if self.is_present.all() else self.texts[self.is_present]).tolist()
        return present

    def numbers(self, decimal: str) -> Floats | None:
        """What the `present` texts are, if all are numbers."""
        if decimal not in self._numbers:
            self._numbers[decimal] = CONVENTIONS[decimal].values(self.present)
        return self._numbers[decimal]

    @cached_property
    def are_labels(self) -> bool:
        """Whether all are quoted, and spelt as no program writes numbers: as "007", or as "1.10" beside "1.2"."""
        if not self.quoted[self.is_present].all():
            return False
        if not self.present:
            return bool((self.quoted & (self.texts != "")).any())
        joined = "\n".join(self.present)
        if _LEADING_ZERO.search(joined):
            return True
        if re.search("[,e%]", joined) or not re.search(r"\.\d*0$", joined, re.M):
            return False
        # A program gives all numbers as many decimals, or gives each the fewest that it can, as in 2.0 and 2.25.
        decimals = {text.partition(".")[2] for text in self.present}
        is_shortest = all(digits == "0" or (digits and digits[-1] != "0") for digits in decimals)
        return len(set(map(len, decimals))) > 1 and not is_shortest


def is_numeral(cell: str) -> bool:
    return any(convention.matches(cell) for convention in CONVENTIONS.values())


def decimal_mark(columns: Mapping[str, TextCells], separator: str) -> str:
    """The mark that the numbers of a file prove. A number such as 1,234 proves none, and is refused if none does."""
    proofs: dict[bool, set[str]] = {False: set(), True: set()}
    doubtful = {}
    for name, cells in columns.items():
        if _made_of(cells.present, _WHOLE) or cells.are_labels:
            continue
        marks = [mark for mark in CONVENTIONS if cells.numbers(mark) is not None]
        if len(marks) == 1:
            proofs[separator != "," and bool(cells.quoted[cells.is_present].all())].add(marks[0])
        elif marks and (cell := next(filter(_EITHER_WAY.fullmatch, cells.present), None)):
            doubtful[name] = cell
    # What is quoted with no need may be a label, so it counts only if nothing else does.
    if len(proved := proofs[False] or proofs[True]) == 1:
        return proved.pop()
    for name, cell in doubtful.items():
        if proved or separator == ";" or "," in cell:
            raise InputError(
                f"Column {name!r} has {cell!r}, which may be a decimal or thousands. "
                "Say which mark is the decimal one, with decimal= or --decimal.",
                "decimal",
            )
    return "."


def as_values(cells: TextCells, decimal: str) -> NDArray[Any] | ExtensionArray:
    """Numbers if all cells are numbers or missing; else truth values; else the text itself."""
    missing, present = ~cells.is_present[cells.codes], cells.present

    def by_row(values: object, blank: object) -> NDArray[Any]:
        by_text = np.full(len(cells.texts), blank)
        by_text[cells.is_present] = values
        return by_text[cells.codes]

    if not cells.are_labels and (numbers := cells.numbers(decimal)) is not None:
        fit_floats = not (np.abs(numbers) >= 2**53).any()
        if not _made_of(present, _WHOLE) or (fit_floats and missing.any()):
            return by_row(numbers, np.nan)
        # As floats, long identifiers would run together. Those too long for integers stay text.
        with suppress(OverflowError, ValueError):
            whole = by_row(numbers if fit_floats else np.array(list(map(int, present)), dtype=np.int64), 0)
            return pd.arrays.IntegerArray(whole, missing) if missing.any() else whole
    elif present and all(cell.lower() in _TRUTHS for cell in present):
        truths = by_row([_TRUTHS[cell.lower()] for cell in present], False)
        return pd.arrays.BooleanArray(truths, missing) if missing.any() else truths
    # Among labels, only R's two spellings are missing: "None" or "." may be a level.
    no_label = (cells.texts == "") | ((cells.texts == "NA") & ~cells.quoted)
    return np.where(no_label, np.nan, cells.texts)[cells.codes]


def strays(present: Collection[str], decimal: str) -> list[str]:
    """The cells that keep a column from being numbers. Percentages count only where all are."""
    matches = CONVENTIONS[decimal].matches
    others, percentages = [cell for cell in present if not matches(cell)], [cell for cell in present if cell[-1] == "%"]
    return others or (percentages if len(percentages) < len(present) else [])


def _made_of(cells: list[str], characters: bytes) -> bool:
    """The first cell alone settles it for most columns that are not."""
    return not any("".join(part).encode().translate(None, characters) for part in (cells[:1], cells))
