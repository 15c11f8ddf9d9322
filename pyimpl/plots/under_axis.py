"""What stands under an axis of time: the numbers at risk, and a legend that has no room among the curves.

All of it belongs to the axes and is placed in points from their edge, so it follows them through any layout.
"""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.text import Annotation, Text
from matplotlib.transforms import Bbox

from pyimpl.core.types import Floats
from pyimpl.plots.fonts import legible
from pyimpl.plots.style import as_text

TABLE = "numbers at risk"
_LEADING = 1.35
# Names beside the table may take this share of the width of the subplot. Longer ones go above their numbers.
_NAMES_BESIDE = 0.35


def small_size() -> float:
    return 0.9 * FontProperties(size=plt.rcParams["xtick.labelsize"]).get_size_in_points()


def in_points(ax: Axes, pixels: float) -> float:
    return float(72 * pixels / ax.figure.dpi)


def text_width(ax: Axes, text: str) -> float:
    """In points, at the small size and in the font that will show it."""
    trial = ax.text(0, 0, text, fontsize=small_size())
    if not text.isascii():
        legible(ax)
    width = in_points(ax, trial.get_window_extent().width)
    trial.remove()
    return width


def wrapped(ax: Axes, label: str, width: float) -> str:
    """A user's label as text, in lines of no more than `width` points."""
    text, letters = as_text(label), len(str(label))
    while (found := text_width(ax, text)) > width and letters > 4:
        letters = max(4, min(letters - 1, int(letters * width / found)))
        text = as_text(textwrap.fill(str(label), letters))
    return text


def cell_of(ax: Axes) -> Bbox:
    """The place of the axes in their grid, in pixels, before anything made room."""
    spec = ax.get_subplotspec()
    return ax.bbox if spec is None else spec.get_position(ax.figure.figure).transformed(ax.figure.transSubfigure)


def axis_depth(ax: Axes) -> float:
    """How far the ticks and the label of time reach under the axes, in points."""
    box = ax.xaxis.get_tightbbox()
    return 0.0 if box is None else max(0.0, in_points(ax, ax.bbox.y0 - box.y0))


def draw_table(
    ax: Axes, title: str, ticks: Floats, rows: Sequence[tuple[str | None, Sequence[str]]], top: float
) -> None:
    """`rows` have a name and a number for each tick. The table starts `top` points under the axes."""
    line, width = _LEADING * small_size(), in_points(ax, ax.bbox.width)
    overhang = max(text_width(ax, numbers[0]) for _, numbers in rows) / 2
    widest = max((text_width(ax, as_text(name)) for name, _ in rows if name is not None), default=0.0)
    beside = widest <= _NAMES_BESIDE * in_points(ax, cell_of(ax).width)
    left = -overhang - (widest + 12 if beside and widest else 0)
    _write(ax, title, (left, -top))
    top += 1.1 * line
    for name, numbers in rows:
        text = "" if name is None else as_text(name) if beside else wrapped(ax, name, width)
        height = line * (text.count("\n") + 1)
        if text:
            _write(ax, text, (left, -top))
        below = height if text and not beside else 0
        for tick, number in zip(ticks, numbers, strict=True):
            _write(ax, number, (0, -top - below), tick, ha="center")
        top += height if not below else below + 1.15 * line


def table_of(ax: Axes) -> list[Text]:
    return [text for text in ax.texts if text.get_gid() == TABLE]


def _write(ax: Axes, text: str, offset: tuple[float, float], tick: float | None = None, **style: Any) -> Annotation:
    """On a baseline, so that names and numbers line up. A number is hidden if its tick leaves the axis."""
    size, lines = small_size(), text.count("\n")
    return ax.annotate(
        text,
        (tick or 0, 0),
        (offset[0], offset[1] - size - lines * _LEADING * size),
        xycoords=("axes fraction" if tick is None else "data", "axes fraction"),
        textcoords="offset points",
        annotation_clip=tick is not None,
        va="baseline",
        fontsize=size,
        gid=TABLE,
        **style,
    )
