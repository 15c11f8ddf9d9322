"""A nomogram's rulers, laid out from the measured size of every label. Lengths are in printers' points."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from scipy.optimize import isotonic_regression

from pyimpl.plots.fonts import legible
from pyimpl.plots.style import VERMILION, as_text

_WIDTH, _MARGIN, _OVERHANG = 7.2 * 72, 6.0, 16.0
_SMALL, _LARGE, _LEADING = 7.5, 8.5, 1.25
_TICK, _LEADER, _GAP, _BETWEEN = 3.5, 11.0, 3.0, 8.0
_TITLE_WIDTH, _LABEL_WIDTH = 135.0, 80.0
# Text that is fitted to a screen's pixels is wider than its outline.
_HINTING = 1.1
_ABOVE, _BELOW = -1, 1


class Tick(NamedTuple):
    at: float
    text: str


@dataclass(frozen=True)
class Track:
    """A line from `start` to `end`. Its first ticks have the first claim to room for a label."""

    start: float
    end: float
    ticks: Sequence[Tick]
    minor: Sequence[float] = ()


@dataclass(frozen=True)
class Ruler:
    """One row, whose tracks are joined end to start. With `every_label`, labels move aside and none is left out.

    A patient has a `mark` on one track, and a `note` in the right margin.
    """

    title: str
    tracks: Sequence[Track]
    mark: float | None = None
    marked_track: int = 0
    note: str = ""
    every_label: bool = False
    is_scale: bool = False


class PlacedLabel(NamedTuple):
    """That of the tick at x, with its own middle at `middle`."""

    x: float
    middle: float
    side: int
    text: str


@dataclass
class Sheet:
    """All that is to be drawn, from the top down to `height`."""

    font: FontProperties
    width: float
    height: float = _MARGIN
    texts: list[tuple[float, float, str, dict[str, Any]]] = field(default_factory=list)
    lines: list[list[tuple[float, float]]] = field(default_factory=list)
    guides: list[list[tuple[float, float]]] = field(default_factory=list)
    marks: list[tuple[float, float]] = field(default_factory=list)

    def breadth(self, text: str, size: float = _SMALL) -> float:
        return max(_width_per_size(line, self.font) for line in text.split("\n")) * size * _HINTING

    def wrapped(self, text: str, room: float, size: float = _SMALL) -> str:
        text = "".join(character if character.isprintable() else " " for character in text)
        lines, count = text, len(text)
        while count > 1 and (breadth := self.breadth(lines, size)) > room:
            count = max(1, min(count - 1, int(count * room / breadth) + 1))
            lines = textwrap.fill(text, count)
        return lines


def plot_nomogram(blocks: Sequence[Sequence[Ruler]], ax: Axes | None) -> Axes:
    """The rulers of a block share one scale, which its first ruler shows."""
    own = ax is None
    ax = plt.figure(layout="none").add_axes((0, 0, 1, 1)) if ax is None else ax
    font, shrink = _font(blocks, ax), 1.0
    if own:
        sheet = _lay_out(blocks, font, _WIDTH)
        ax.figure.set_size_inches(_WIDTH / 72, sheet.height / 72)  # type: ignore[union-attr]
    else:
        width, height = np.array(ax.bbox.size) * 72 / ax.figure.dpi
        shrink = min(1.0, width / (0.8 * _WIDTH))
        sheet = _lay_out(blocks, font, width / shrink)
        if sheet.height * shrink > height:
            sheet = _lay_out(blocks, font, width * sheet.height / height)
            shrink = min(width / sheet.width, height / sheet.height)
    ax.add_collection(
        LineCollection(sheet.lines, colors="black", linewidths=0.7 * shrink, capstyle="projecting", zorder=2)
    )
    ax.add_collection(LineCollection(sheet.guides, colors=VERMILION, linewidths=0.7 * shrink, linestyles=":", zorder=1))
    ax.plot(*np.reshape(sheet.marks, (-1, 2)).T, "o", color=VERMILION, markersize=5 * shrink, gid="patient")
    # The patient's guides pass behind the labels.
    backing = {"facecolor": "white", "linewidth": 0, "pad": 0.3 * shrink} if sheet.guides else None
    for x, y, text, style in sheet.texts:
        sized: dict[str, Any] = style | {"fontsize": style["fontsize"] * shrink, "bbox": backing, "zorder": 1.5}
        ax.text(x, y, as_text(text), fontfamily=font.get_family(), linespacing=1.1, **sized)
    ax.set(xlim=(0, sheet.width), ylim=(sheet.height, 0))
    ax.set_axis_off()
    return ax


def _font(blocks: Sequence[Sequence[Ruler]], ax: Axes) -> FontProperties:
    """One that has all the characters, since they are measured before they are drawn."""
    rulers = [ruler for block in blocks for ruler in block]
    texts = [ruler.title + ruler.note + "".join(t.text for k in ruler.tracks for t in k.ticks) for ruler in rulers]
    probe = ax.text(0, 0, as_text("".join(texts)))
    legible(ax)
    probe.remove()
    return probe.get_fontproperties()


def _lay_out(blocks: Sequence[Sequence[Ruler]], font: FontProperties, width: float) -> Sheet:
    sheet = Sheet(font, width)
    blocks = [
        [
            replace(r, title=sheet.wrapped(r.title, _TITLE_WIDTH, _LARGE), note=sheet.wrapped(r.note, _LABEL_WIDTH))
            for r in block
        ]
        for block in blocks
    ]
    rulers = [ruler for block in blocks for ruler in block]
    left = _MARGIN + max(sheet.breadth(ruler.title, _LARGE) for ruler in rulers) + 2 * _GAP
    right = width - _MARGIN - max(sheet.breadth(ruler.note) for ruler in rulers)
    for block in blocks:
        places = [at for ruler in block for track in ruler.tracks for at in (track.start, track.end)]
        places += [ruler.mark for ruler in block if ruler.mark is not None]
        slope = (right - left - 2 * _OVERHANG) / (max(places) - min(places))
        origin, top = left + _OVERHANG - slope * min(places), None
        for ruler in block:
            y = _add_ruler(sheet, ruler, origin, slope, (left, right))
            top = top or y
            if ruler.mark is not None:
                x = origin + slope * ruler.mark
                sheet.marks.append((x, y))
                sheet.guides.append([(x, top), (x, y)])
        sheet.height += _BETWEEN
    sheet.height += _MARGIN - 2 * _BETWEEN
    return sheet


def _add_ruler(sheet: Sheet, ruler: Ruler, origin: float, slope: float, room: tuple[float, float]) -> float:
    """Below all that is there. Returns the height of its marked track."""
    beside = max(_depth(ruler.title, _LARGE), _depth(ruler.note)) / 2
    top, heights, joint, marked = sheet.height, list[float](), None, 0.0
    for number, track in enumerate(ruler.tracks):
        ticks = [Tick(origin + slope * tick.at, sheet.wrapped(tick.text, _LABEL_WIDTH)) for tick in track.ticks]
        start, end = origin + slope * track.start, origin + slope * track.end
        sides = (_ABOVE,) if ruler.is_scale or len(ruler.tracks) > 1 else (_ABOVE, _BELOW)
        if len(ruler.tracks) > 1 and track is ruler.tracks[-1]:
            sides = (_BELOW,)
        rows = _all_labels(sheet, ticks, room) if ruler.every_label else [_labels_that_fit(sheet, ticks, sides, room)]
        for labels in rows:
            lift = _LEADER if any(abs(label.middle - label.x) > 1 for label in labels) else _TICK
            above, below = (
                max((lift + 1 + _depth(label.text) for label in labels if label.side == side), default=_TICK)
                for side in (_ABOVE, _BELOW)
            )
            y = max(sheet.height + above, top + beside)
            sheet.lines.append([*([joint] if joint else []), (start, y), (end, y)])
            for x, middle, side, text in labels:
                bend = [(middle, y + side * lift)] if lift > _TICK else []
                sheet.lines.append([(x, y), (x, y + side * _TICK), *bend])
                style = {"fontsize": _SMALL, "ha": "center", "va": "bottom" if side == _ABOVE else "top"}
                sheet.texts.append((middle, y + side * (lift + 1), text, style))
            for x in (origin + slope * at for at in track.minor):
                sheet.lines.append([(x, y), (x, y - _TICK / 2)])
            if number == ruler.marked_track and (not marked or _has_mark(labels, ruler, origin, slope)):
                marked = y
            heights.append(y)
            sheet.height = y + below + 1
        joint = end, heights[-1]
    sheet.texts.append((_MARGIN, heights[0], ruler.title, {"fontsize": _LARGE, "ha": "left", "va": "center"}))
    if ruler.note:
        style = {"fontsize": _SMALL, "ha": "right", "va": "center", "color": VERMILION}
        sheet.texts.append((sheet.width - _MARGIN, heights[0], ruler.note, style))
    sheet.height = max(sheet.height, heights[0] + beside) + _BETWEEN
    return marked


def _has_mark(labels: Sequence[PlacedLabel], ruler: Ruler, origin: float, slope: float) -> bool:
    """Whether this copy of a line is the one with the patient's level."""
    return ruler.mark is not None and any(abs(label.x - origin - slope * ruler.mark) < 1e-6 for label in labels)


@lru_cache(maxsize=4096)
def _width_per_size(line: str, font: FontProperties) -> float:
    return float(text_to_path.get_text_width_height_descent(line, font, False)[0]) / font.get_size_in_points()


def _depth(text: str, size: float = _SMALL) -> float:
    return (text.count("\n") + 1) * size * _LEADING


def _labels_that_fit(
    sheet: Sheet, ticks: Sequence[Tick], sides: Sequence[int], room: tuple[float, float]
) -> list[PlacedLabel]:
    """Each at its tick, on the first side that has room; but for one that would stick out at an end."""
    placed, taken = [], {side: list[tuple[float, float]]() for side in sides}
    for x, text in ticks:
        half = (sheet.breadth(text) + _GAP) / 2
        middle = min(max(x, room[0] + half), room[1] - half)
        for side in sides:
            if all(abs(middle - other) >= half + reach for other, reach in taken[side]):
                taken[side].append((middle, half))
                placed.append(PlacedLabel(x, middle, side, text))
                break
    return placed


def _all_labels(sheet: Sheet, ticks: Sequence[Tick], room: tuple[float, float]) -> list[list[PlacedLabel]]:
    """On alternate sides and moved apart if they are crowded, and on as many copies of the line as they need."""
    ticks = sorted(ticks, key=lambda tick: tick.at)
    if len(labels := _labels_that_fit(sheet, ticks, (_ABOVE, _BELOW), room)) == len(ticks):
        return [labels]
    widths, count = np.array([sheet.breadth(tick.text) + _GAP for tick in ticks]), 2
    while max(widths[first::count].sum() for first in range(count)) > room[1] - room[0]:
        count += 2
    return [
        [
            label
            for first, side in ((line, _ABOVE), (line + 1, _BELOW))
            for label in _spread(ticks[first::count], widths[first::count], side, room)
        ]
        for line in range(0, count, 2)
    ]


def _spread(ticks: Sequence[Tick], widths: Any, side: int, room: tuple[float, float]) -> Iterator[PlacedLabel]:
    """As near to their ticks as they can be, by least squares, without touching."""
    packed = np.cumsum(widths) - widths / 2
    shifts = isotonic_regression([tick.at for tick in ticks] - packed).x if ticks else packed
    middles = packed + shifts.clip(room[0], room[1] - widths.sum())
    return (PlacedLabel(x, middle, side, text) for (x, text), middle in zip(ticks, middles.tolist(), strict=True))
