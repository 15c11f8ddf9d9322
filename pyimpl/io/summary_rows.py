"""Rows of totals or means that a person added below the data, and that would pass for patients."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from pyimpl.core.types import Floats
from pyimpl.io.cells import TextCells

_STATISTICS: dict[str, tuple[str, Callable[[Floats], Any]]] = {
    "totals": (r"(grand |sub)?totals?|sum|summ[ae]|somme|suma|gesamt|totale|合计|总计|總計|合計|总和", np.sum),
    "means": (r"means?|averages?|avg|mittelwert|moyenne|m[eé]dia|promedio|gemiddelde|平均[值数]?|均值", np.mean),
    "medians": (r"m[eé]dian[aes]?|中位数", np.median),
    "standard deviations": (r"sd|std|st\.? ?dev|standard deviation|标准差", partial(np.std, ddof=1)),
}
_HEADING = re.compile(rf"({'|'.join(words for words, _ in _STATISTICS.values())}|min|max|n|count)\W*", re.I).fullmatch
_LAST_ROWS, _ENOUGH_ROWS = 6, 5


def find_summary(columns: Mapping[str, TextCells], numbers: list[Floats]) -> tuple[int, str] | None:
    """The position of such a row, and what it holds. `numbers` are the columns that were read as numbers."""
    n = len(next(iter(columns.values())).codes)
    last = range(max(n - _LAST_ROWS, 1), n)
    headed = {row: heading for cells in columns.values() for row in last if (heading := _heading(cells, row))}
    for row, heading in sorted(headed.items()):
        for name, (words, statistic) in _STATISTICS.items():
            if re.match(rf"({words})\W*$", heading, re.I) and any(
                column[row] != 0 and _is_of(statistic, column[: min(headed)], column[row]) for column in numbers
            ):
                return row, name
    # With no heading, all of a row's numbers must fit, but for a first one that may only count the rows.
    for row in (row for row in last if row >= _ENOUGH_ROWS):
        measures = numbers[1:] if numbers[0][row] == row + 1 else numbers
        filled = [column for column in measures if np.isfinite(column[row])]
        for name in ("totals", "means"):
            if (
                len(filled) > 1
                and all(_is_of(_STATISTICS[name][1], column[:row], column[row]) for column in filled)
                and any(_stands_out(column[:row], column[row]) for column in filled)
            ):
                return row, name
    return None


def _heading(cells: TextCells, row: int) -> str | None:
    """A word such as Mean. One that other rows have too is a label."""
    text = str(cells.texts[cells.codes[row]])
    return text if _HEADING(text) and (cells.texts == text)[cells.codes].sum() == 1 else None


def _is_of(statistic: Callable[[Floats], float], above: Floats, value: float) -> bool:
    """Whether `value` is the statistic, rounded to the digits that it shows."""
    above = above[np.isfinite(above)]
    if len(above) < 1 + (statistic is not np.sum):
        return False
    decimals = len(np.format_float_positional(value, trim="-").partition(".")[2])
    with np.errstate(all="ignore"):
        exact = statistic(above)
        return bool(abs(exact - value) <= np.clip(0.51 * 10.0**-decimals, 1e-3 * abs(exact), 0.15 * abs(exact)))


def _stands_out(above: Floats, value: float) -> bool:
    """Whether no patient is likely to have it: a fraction below whole numbers, or far more than any of them."""
    above = above[np.isfinite(above)]
    return bool((value % 1 and not (above % 1).any()) or value >= 2 * above.max() > 0)
