"""Delimited text, cut into lines and fields.

Neither pandas nor the csv module tells which fields were quoted, and that is all that sets the label "1.10" apart from
a number. Here the fields are found as positions in the bytes, and a value that repeats becomes a string once.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyimpl.core.types import Bools, Ints
from pyimpl.io.cells import TextCells

_Bytes = NDArray[np.uint8]
_NEWLINE, _SPACE, _QUOTE = b'\n "'
# For a separator of several bytes. UTF-8 never has this one.
_STAND_IN = b"\xff"
_WORD, _BLOCK = 8, 4096
_FIRST_BYTES = 256 ** np.arange(_WORD, dtype=np.int64) - 1

Line = tuple[int, list[str]]
"""A line's number in the file, and its cells."""


@dataclass(frozen=True)
class Lines:
    """Field k lies between bounds[k] and bounds[k + 1]. Each line has `counts` fields, from the field `first` on."""

    content: bytes
    separator: str
    bounds: Ints
    first: Ints
    counts: Ints
    numbers: Ints

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, rows: slice | Bools | Ints) -> Lines:
        return replace(self, first=self.first[rows], counts=self.counts[rows], numbers=self.numbers[rows])

    def filled(self, batch: int) -> Iterator[Line]:
        """The lines that hold anything, read `batch` at a time."""
        for start in range(0, len(self), batch):
            part = self[start : start + batch]
            fields, ends = _ranges(part.first, part.counts)
            texts = self._texts(*self._spans(fields)).tolist()
            for number, end, count in zip(part.numbers.tolist(), ends.tolist(), part.counts.tolist(), strict=True):
                if any(cells := texts[end - count : end]):
                    yield number, cells

    def reach_past(self, width: int) -> Bools:
        """Whether each line has more than separators after its first `width` fields."""
        extra, end = np.maximum(self.counts - width, 0), self.first + self.counts
        reach: Bools = self.bounds[end] - self.bounds[end - extra] > extra
        return reach

    def column(self, place: int) -> TextCells:
        """A line that ends before it has an empty cell."""
        starts, ends, quoted = self._spans(np.where(self.counts > place, self.first + place, 0))
        # A short cell is known by its bytes as one integer. Others are not compared, since most are unlike.
        words = np.ndarray(len(self.content) - _WORD + 1, "<i8", self.content, strides=(1,))
        lengths = ends - starts
        short, long = np.flatnonzero(lengths < _WORD), np.flatnonzero(lengths >= _WORD)
        keys = 2 * (words[starts[short]] & _FIRST_BYTES[lengths[short]]) + quoted[short]
        codes = np.empty(len(self), dtype=int)
        codes[short], distinct = pd.factorize(keys, size_hint=_BLOCK)
        codes[long] = len(distinct) + np.arange(len(long))
        rows = np.empty(len(distinct) + len(long), dtype=int)
        rows[codes] = np.arange(len(self))
        return TextCells(self._texts(starts[rows], ends[rows], quoted[rows]), quoted[rows], codes)

    def _spans(self, fields: Ints) -> tuple[Ints, Ints, Bools]:
        """Where the text of each field starts and ends, and whether it was quoted."""
        data = np.frombuffer(self.content, np.uint8)
        starts, ends = self.bounds[fields] + 1, self.bounds[fields + 1]
        starts = np.minimum(_past_spaces(data, starts, 1), ends)
        quoted = (data[starts] == _QUOTE) & (starts < ends)
        ends[quoted] = _past_spaces(data, ends[quoted] - 1, -1)
        return starts + quoted, ends, quoted

    def _texts(self, starts: Ints, ends: Ints, quoted: Bools) -> NDArray[np.object_]:
        """Copied side by side, a block at a time, with a NUL after each."""
        data, texts = np.frombuffer(self.content, np.uint8), np.empty(len(starts), dtype=object)
        for start in range(0, len(starts), _BLOCK):
            block = slice(start, start + _BLOCK)
            places, stops = _ranges(starts[block], ends[block] - starts[block] + 1)
            copied = data.take(places)
            copied[stops - 1] = 0
            joined = copied[:-1].tobytes().replace(_STAND_IN, self.separator.encode())
            texts[block] = list(map(str.strip, joined.decode().split("\0")))
            if quoted[block].any() and b'""' in joined:
                texts[block][quoted[block]] = [text.replace('""', '"') for text in texts[block][quoted[block]]]
        return texts


def split_lines(text: str, separator: str) -> tuple[Lines, int | None]:
    """The lines that have more than separators, up to the first with a quotation mark out of place; and its number.

    Inside quotation marks, another is doubled, or has a backslash before it as from R's write.table. A run of spaces
    is one separator. The text must have no NUL, and its lines must end in line feeds.
    """
    mark = separator.encode() if separator.isascii() else _STAND_IN
    # The empty line in front gives every field a byte before it, and a field 0 that is empty.
    content = b"".join([b"\n\n", text.encode().replace(separator.encode(), mark), b"\n" * _WORD])
    quoting = _Quoting.of(content, ord(mark))
    if quoting.n_faults and b'\\"' in content:
        doubled = content.replace(b'\\"', b'""')
        if (escaped := _Quoting.of(doubled, ord(mark))).n_faults < quoting.n_faults:
            content, quoting = doubled, escaped

    data = np.frombuffer(content, np.uint8)
    is_bound = data == ord(mark)
    if separator == " ":
        is_bound[1:] &= (data[:-1] != _SPACE) & (data[:-1] != _NEWLINE)
    is_bound |= (is_newline := data == _NEWLINE)
    bounds = np.flatnonzero(quoting.outside(is_bound))
    breaks = np.flatnonzero(is_newline[bounds])
    # A quoted field may hold line breaks of its own.
    in_quotes = np.count_nonzero(is_newline) > len(breaks)
    numbers = np.flatnonzero(is_newline).searchsorted(bounds[breaks]) if in_quotes else np.arange(len(breaks))
    lines = Lines(content, separator, bounds, breaks[:-1], np.diff(breaks), numbers[:-1])
    return lines[lines.reach_past(0)], None if quoting.misplaced is None else int(numbers[-1])


@dataclass(frozen=True)
class _Quoting:
    """`edges` are where quoted stretches begin and end, in turn. `n_faults` counts marks that neither begin nor end."""

    edges: Ints
    misplaced: int | None
    n_faults: int

    @classmethod
    def of(cls, content: bytes, separator: int) -> _Quoting:
        data = np.frombuffer(content, np.uint8)
        marks = np.flatnonzero(data == _QUOTE) if _QUOTE in content else np.zeros(0, dtype=int)
        starts, ends = marks[data[marks - 1] != _QUOTE], marks[data[marks + 1] != _QUOTE]

        def at_bound(places: Ints, step: int) -> Bools:
            neighbours = data[places if separator == _SPACE else _past_spaces(data, places, step)]
            return np.equal(neighbours, separator) | np.equal(neighbours, _NEWLINE)

        # An even run of marks changes nothing. An odd one ends a quoted field, or at the start of a field begins one.
        odd, can_open = (ends - starts) % 2 == 0, at_bound(starts - 1, -1)
        n_turns = np.cumsum(odd & can_open)
        inside = (n_turns - np.maximum.accumulate(np.where(odd & ~can_open, n_turns, 0))) % 2 == 1
        was_inside = np.r_[False, inside][:-1]
        wrong = starts[(was_inside | can_open) & ~inside & ~at_bound(ends + 1, 1)].tolist()
        edges = starts[inside != was_inside]
        wrong += edges[-1:].tolist() if len(edges) % 2 else []
        return cls(edges, min(wrong, default=None), len(wrong) + int((~was_inside & ~can_open).sum()))

    def outside(self, marked: Bools) -> Bools:
        """The bytes among `marked` that are not quoted, and come before any misplaced mark."""
        if len(self.edges):
            stretches = np.diff(self.edges, prepend=0, append=len(marked))
            marked = marked & np.repeat(np.arange(len(stretches)) % 2 == 0, stretches)
        return marked[: self.misplaced]


def _ranges(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """Ranges of integers in a row, and where each of them stops."""
    stops = lengths.cumsum()
    return np.arange(stops[-1]) + np.repeat(starts + lengths - stops, lengths), stops


def _past_spaces(data: _Bytes, places: Ints, step: int) -> Ints:
    places = places.copy()
    moving = np.flatnonzero(data[places] == _SPACE)
    while len(moving):
        places[moving] += step
        moving = moving[data[places[moving]] == _SPACE]
    return places
