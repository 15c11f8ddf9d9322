"""Printing. Messages and tables hold users' text, which is neither markup nor a code for the terminal."""

import os
import re
from collections.abc import Sequence
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

COULD_NOT_RUN = 2
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class _PlainConsole(Console):
    def __init__(self, *, stderr: bool) -> None:
        super().__init__(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=stderr)

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(_CONTROL.sub("\ufffd", text), **options)

    def on_broken_pipe(self) -> None:
        """After `| head` the run goes on to its own exit code. rich's 1 would say that the numbers differ."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


console, errors = _PlainConsole(stderr=False), _PlainConsole(stderr=True)


def new_table(*columns: Column | str) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)


def family_table(*headings: str) -> Table:
    """For counts by family of cases."""
    return new_table(Column("Family", no_wrap=True), *(Column(text, justify="right", max_width=9) for text in headings))


def print_columns(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Plainly, since a table that is fitted to a narrow terminal would cut digits off."""
    widths = [max(map(cell_len, column)) for column in zip(headings, *rows, strict=True)]
    console.print()
    for line in (headings, *rows):
        cells = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        console.print("  ".join(cells).rstrip(), style="bold" if line is headings else None)
    console.print()
