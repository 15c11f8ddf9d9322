"""What a report may print. A word or a number is left out unless a rule shows that it is no patient's."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from conformance.excuses import look_up
from conformance.inputs import Inputs
from conformance.migration.terms import has_intercept
from pyimpl.core.types import Floats
from pyimpl.formula.functions import level_label

WITHHELD = "<withheld>"
_WORD = re.compile(r"\d+(?:\.\d+)?(?:e[-+]?\d+)?(?![^\W_])|[^\W_]+")
_PIECE = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_LEVELS_OF_CONFIDENCE = re.compile(r"\b(?:2\.5|97\.5|[1-9]?[05]|99|100) ?%")
# In a message these are places in the code, counts, and the names of packages.
_TECHNICAL = re.compile(
    r"""(?:line|status|[Ee]rrno) -?\d{1,6}\b|within [\d.]+ seconds|<text>:\d+:\d+:"""
    r"""|(?<!\S)(?:\d{1,3}(?:,\d{3})*) (?:of \d{1,3}(?:,\d{3})* )?(?:rows?|observations?|iterations?)\b"""
    r"""|(?:lacks the package|--add|package called|No module named) \S+"""
)
# A value that fewer rows share, or that is one of more, describes a patient and not a group.
_GROUP_SIZE, _GROUPS = 5, 20
_WIDE = 30
_LONGEST_NAME = 40


class AllowList:
    """`code` is text that the report prints anyway. `public` gives, by pattern, the columns whose values it may."""

    def __init__(self, code: str, inputs: Inputs, public: Mapping[str, str]) -> None:
        self._code, self._inputs, self._public = code, inputs, public
        self._code_words = _words(code)
        self.allows = cache(self._allows)

    def _allows(self, text: str) -> bool:
        """Whether each word is in the code, names a column, or is a common one that no patient's cell has."""
        return all(map(self._allows_chunk, _LEVELS_OF_CONFIDENCE.sub(" ", text).split()))

    def message(self, text: str) -> str:
        """An error or a warning. One that quotes anything unknown may be quoting a row, so its numbers go too."""
        plain, kept = _TECHNICAL.split(text), _TECHNICAL.findall(text)
        quotes_a_row = not all(map(self.allows, plain))

        def shown(chunk: re.Match[str]) -> str:
            words = _words(chunk[0])
            of_a_row = quotes_a_row and (any(word[0].isdigit() for word in words) or self.is_a_cell(chunk[0]))
            return chunk[0] if self.allows(chunk[0]) and not of_a_row else WITHHELD

        masked = "".join(re.sub(r"\S+", shown, part) + own for part, own in zip(plain, [*kept, ""], strict=True))
        return re.sub(rf"{WITHHELD}(?:\s+{WITHHELD})+", WITHHELD, masked)

    def allows_line(self, line: str) -> bool:
        """Of what R printed: text that stands in the code, or words alone. Any number may be part of a row."""
        text = line.removeprefix("## ").removeprefix("[1] ").strip('" \t')
        if not self.allows(text):
            return False
        in_code = bool(re.search(r"[^\W\d_]{3}", text)) and text in self._code
        return in_code or not (re.search(r"\d", text) or any(map(self.is_a_cell, text.split())))

    def is_a_cell(self, text: str) -> bool:
        return text.strip("'\",:;()[]{} ").casefold() in self._cells

    def is_in_code(self, number: float) -> bool:
        return abs(number) in self._numbers_in_code

    def may_be_an_input(self, number: float) -> bool:
        """Whether some value of the inputs, of either sign, rounds to it. Unless all are known, any may."""
        if not self._inputs.all_known:
            return True
        size = abs(number)
        decimals = len(np.format_float_positional(size, trim="-").partition(".")[2])
        margin = max(0.5 * 10.0**-decimals, 1e-9 * size)
        first, last = np.searchsorted(self._numbers, [size - margin, size + margin])
        return bool(last > first or size in self._numbers) or level_label(size) in self._personal

    def _allows_chunk(self, chunk: str) -> bool:
        words = _WORD.findall(chunk)
        # A date or an identifier can be made of numbers that are each harmless.
        if sum(word[0].isdigit() for word in words) > 2 and chunk.strip("'\",.") not in self._code:
            return False
        return all(map(self._allows_word, words))

    def _allows_word(self, word: str) -> bool:
        folded = word.casefold()
        if folded in self._code_words or folded in self._column_words:
            return True
        if folded in self._personal and not (len(folded) == 1 and folded.isascii()):
            return False
        pieces = [piece.casefold() for piece in _PIECE.findall(word)]
        if len(pieces) == 1 and (folded in _vocabulary() or (len(folded) == 1 and folded.isascii())):
            return True
        is_a_name = len(pieces) > 1 and not word[0].isdigit() and sum(len(piece) == 1 for piece in pieces) < 3
        if is_a_name and all(map(self._allows_word, pieces)):
            return True
        # A model's term, such as sexf, joins a variable and a level.
        starts = (end for end in range(3, min(len(word), _LONGEST_NAME)) if word[:end] in self._variables)
        return any(self._allows_word(word[end:]) for end in starts)

    @cached_property
    def _variables(self) -> set[str]:
        """As they are written, so that the name Agee is not taken for age and a letter."""
        names = " ".join([self._code, *(name for name, _ in self._columns())])
        known = self._code_words | self._column_words
        return {word for word in _WORD.findall(names) if word.isalpha() and word.casefold() in known}

    @cached_property
    def _column_words(self) -> set[str]:
        """In a table with more columns than rows, and in a name with a long number, a column may be a patient."""
        tables = [table for table in self._inputs.tables if table.shape[1] <= max(_WIDE, len(table))]
        names = [str(name) for table in tables for name in table.columns if not re.search(r"\d{3}", str(name))]
        declared = (column for name, column in self._columns() if look_up(name, self._public))
        return _words(" ".join([*names, *(level_label(value) for column in declared for value in column.unique())]))

    @cached_property
    def _text_counts(self) -> list[pd.Series[int]]:
        texts = (column for _, column in self._columns() if not pd.api.types.is_numeric_dtype(column))
        return [column.dropna().astype(str).value_counts() for column in texts]

    @cached_property
    def _cells(self) -> set[str]:
        return {cell.strip().casefold() for counts in self._text_counts for cell in counts.index}

    @cached_property
    def _personal(self) -> set[str]:
        """The words of the cells that are no group's. The terms of a model in a table of results are no patients."""
        of_rows = (counts for counts in self._text_counts if not has_intercept(counts.index[: _GROUPS * 10]))
        rare = (counts if len(counts) > _GROUPS else counts[counts < _GROUP_SIZE] for counts in of_rows)
        return {word for counts in rare for word in _words(" ".join(counts.index))}

    @cached_property
    def _numbers(self) -> Floats:
        numeric = (column for _, column in self._columns() if pd.api.types.is_numeric_dtype(column))
        return np.unique(np.abs(np.concatenate([[], *(column.dropna().to_numpy(float) for column in numeric)])))

    @cached_property
    def _numbers_in_code(self) -> set[float]:
        return {float(word) for word in self._code_words if re.fullmatch(r"[0-9.]+(?:e[-+]?[0-9]+)?", word)}

    def _columns(self) -> Iterator[tuple[str, pd.Series[Any]]]:
        for table in self._inputs.tables:
            yield from ((str(name), column) for name, column in table.items())
            if not isinstance(table.index, pd.RangeIndex):
                yield "", table.index.to_series()


def pieces_of(text: str) -> set[str]:
    """The words of a name such as meanAge, mean_age or mean.age."""
    return {piece.casefold() for piece in _PIECE.findall(text)}


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


@cache
def _vocabulary() -> frozenset[str]:
    lines = files(__package__).joinpath("words.txt").read_text("utf-8").splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())
