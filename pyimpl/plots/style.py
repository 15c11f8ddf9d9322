"""The look that all plots share. Series differ in line or marker as well as in colour, so they survive greyscale."""

from __future__ import annotations

from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
GREY = "#6E6E6E"
_SERIES = [
    (BLUE, "-"),
    (VERMILION, "--"),
    (GREEN, "-."),
    (PURPLE, ":"),
    (ORANGE, (0, (6, 1, 1, 1, 1, 1))),
    (SKY, (0, (8, 3))),
]

GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "zorder": 1}
"""For a line of reference."""


def axes(ax: Axes | None, *, square: bool = False) -> Axes:
    """The caller's axes, or those of a new figure."""
    if ax is None:
        ax = plt.subplots(figsize=(5, 5) if square else (6, 4.2), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    if square:
        ax.set_aspect("equal")
    return ax


def next_series(ax: Axes) -> dict[str, Any]:
    """The style of the next series on these axes, as keywords for a line."""
    lap, place = divmod(sum(line.get_gid() == "series" for line in ax.lines), len(_SERIES))
    # A colour that comes round again has another kind of line.
    colour, line = _SERIES[place][0], _SERIES[(place + lap) % len(_SERIES)][1]
    return {"color": colour, "linestyle": line, "linewidth": 1.6, "gid": "series"}


def whole_ticks(ax: Axes, x: pd.Index[Any]) -> None:
    """Where all values are whole numbers, as years are, so are the ticks."""
    if x.dtype.kind in "iuf" and (x.to_numpy(float) % 1 == 0).all():
        ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
        ax.ticklabel_format(axis="x", useOffset=False)


def as_text(label: object) -> str:
    """A user's label, kept from being read as mathematics, or left out of a legend for its first underscore."""
    text = str(label).replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text
