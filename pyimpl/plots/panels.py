"""A figure of several pictures."""

from collections.abc import Sequence
from string import ascii_uppercase

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyimpl.plots.fonts import legible
from pyimpl.plots.style import as_text


def panels(titles: Sequence[str]) -> tuple[Figure, list[Axes]]:
    """Square, lettered panels, two to a row."""
    rows = -(-len(titles) // 2)
    figure = plt.figure(figsize=(9.4, 4.7 * rows), layout="constrained")
    places = [figure.add_subplot(rows, 2, 1 + position, box_aspect=1) for position in range(len(titles))]
    for position, (ax, title) in enumerate(zip(places, titles, strict=True)):
        ax.set_title(f"{ascii_uppercase[position % 26]}  {as_text(title)}", loc="left", fontweight="bold", fontsize=11)
    return figure, list(map(legible, places))
