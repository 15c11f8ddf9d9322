"""A table as a paper prints it, and the result that has one."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError, listing, suggestion
from pyimpl.core.files import write_atomically
from pyimpl.core.results import Part, RowResult
from pyimpl.formula.functions import LOGICAL
from pyimpl.tables import documents

MAX_DIGITS = 10


class Line(NamedTuple):
    """A row's label, and its text by the position of the column. It is `nested` under the heading of its variable."""

    label: str
    cells: Sequence[str]
    nested: bool = False


@dataclass(frozen=True)
class Printout:
    """Plain text, which no format has escaped yet. `explanations` has each note after the headings it is for."""

    corner: str
    headings: Sequence[str]
    lines: Sequence[Line]
    explanations: Sequence[tuple[Sequence[str], str]]

    @property
    def notes(self) -> str:
        """Those of the whole table, and of the columns that it still has."""
        kept = (note for columns, note in self.explanations if not columns or set(columns) & set(self.headings))
        return " ".join(filter(None, kept))

    def only(self, places: Sequence[int]) -> Printout:
        lines = [line._replace(cells=[line.cells[k] for k in places]) for line in self.lines]
        return replace(self, headings=[self.headings[k] for k in places], lines=lines)

    def without_blank_columns(self) -> Printout:
        return self.only([k for k in range(len(self.headings)) if any(line.cells[k] for line in self.lines)])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PaperTable(RowResult):
    """A table for a manuscript. `to_frame()` has its numbers, unrounded."""

    _printout: Printout

    def formatted(self) -> pd.DataFrame:
        """The cells as text, as they are printed."""
        # A page would drop plain spaces.
        labels = [f"\xa0\xa0{line.label}" if line.nested else line.label for line in self._printout.lines]
        return pd.DataFrame([list(line.cells) for line in self._printout.lines], labels, list(self._printout.headings))

    def without(self, *headings: str) -> Self:
        """The table less some of its printed columns, and the notes on them.

        Parameters:
            *headings: Those of the columns, such as "p".

        Returns:
            A new table, with the same `to_frame()`.
        """
        known = self._printout.headings
        for heading in headings:
            if heading not in known:
                raise InputError(f"The table has no column {heading!r}. {suggestion(str(heading), known)}", "headings")
        return replace(self, _printout=self._printout.only([k for k, name in enumerate(known) if name not in headings]))

    def to_html(self, *, caption: str = "") -> str:
        """One `<table>` element, which carries its own style.

        Parameters:
            caption: Plain text to stand above it.

        Returns:
            The markup.
        """
        return documents.html(self._printout, str(caption), whole_page=False)

    def to_latex(self, *, caption: str = "") -> str:
        """A table for `\\input`. It needs the packages booktabs and graphicx, and longtable if it has over 40 rows.

        Parameters:
            caption: Plain text to stand above it.

        Returns:
            The source.
        """
        return documents.latex(self._printout, str(caption))

    def save(self, path: str | os.PathLike[str], *, caption: str = "") -> None:
        """Write the table with its notes.

        Parameters:
            path: The file, whose ending chooses the format: .docx, .html or .tex.
            caption: Plain text to stand above the table.
        """
        if (write := documents.FORMATS.get(Path(path).suffix.lower())) is None:
            raise InputError(f"path must end in one of {listing(documents.FORMATS)}, and is {str(path)!r}.", "path")
        write_atomically(Path(path), write(self._printout, str(caption)))

    def _parts(self) -> Iterable[Part]:
        yield self.formatted()
        yield self._printout.notes


def fixed(value: float, digits: int) -> str:
    return f"{value:z.{digits}f}"


def p_text(p_value: float) -> str:
    if np.isnan(p_value):
        return ""
    return "<0.001" if p_value < 0.001 else fixed(p_value, 3)


def index_in_order(keys: Collection[tuple[str, ...]], names: list[str]) -> pd.MultiIndex:
    """pandas warns at each look-up in an index that is not in the order of its levels, so they are in this one."""
    codes, levels = zip(*(pd.factorize(pd.Index([key[k] for key in keys])) for k in range(len(names))), strict=True)
    return pd.MultiIndex(levels, codes, names=names)


def level_names(levels: tuple[str, ...]) -> tuple[str, ...]:
    return ("No", "Yes") if levels == LOGICAL else levels


def check_in_table(names: Iterable[object], known: Sequence[str], option: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(
                f"{option} names {name!r}, which is not in the table. {suggestion(str(name), known)}", option
            )


def by_name(values: object, option: str) -> Mapping[str, object]:
    """An option that gives something for some of the variables."""
    if values is not None and not isinstance(values, Mapping):
        raise InputError(f"{option} must be a dict by variable, not {values!r}.", option)
    return values or {}
