"""What reports share: figures, tables, versions, and the files that hold them. templates/parts.html shows them."""

import base64
import io
import math
import platform
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyimpl.core.errors import NOTES, warn
from pyimpl.core.files import as_bytes, write_together
from pyimpl.plots.fonts import is_legible, legible
from pyimpl.reports.inventory import files_of, with_inventory
from pyimpl.reports.pages import printable

_PAGE = "report.html"
_PRINT_DPI = 300
_LIBRARIES = ("rparity", "numpy", "scipy", "pandas", "scikit-misc", "matplotlib")
# matplotlib's settings belong to the whole process.
_SETTINGS = threading.Lock()


@dataclass(frozen=True)
class Picture:
    """A figure in both formats. `name` is the stem of its files."""

    name: str
    caption: str
    svg: bytes
    png: bytes

    @property
    def uri(self) -> str:
        """The SVG as the source of an image, where its ids cannot clash with those of other figures."""
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg).decode()}"


@dataclass(frozen=True)
class Table:
    """Text for a page or a terminal. The first `n_labels` columns are words, and the others numbers.

    A row of one cell is a heading for the rows below it.
    """

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    n_labels: int = 1


def draw(name: str, caption: str, plot: Callable[[Axes], object], size: tuple[float, float] = (5, 4.6)) -> Picture:
    """Run `plot` on new axes, of `size` in inches. No window opens, and the same data give the same bytes."""
    svg, png = io.BytesIO(), io.BytesIO()
    # Text stays text in the SVG, where it can be edited, and where a browser has fonts for any script.
    with _SETTINGS, mpl.rc_context({"svg.hashsalt": name, "svg.fonttype": "none"}):
        figure = Figure(figsize=size, layout="constrained")
        plot(figure.add_subplot())
        if not all(is_legible(legible(ax)) for ax in list(figure.axes)):
            warn(
                "No installed font has all the characters of the labels, so the PNG files lack some. The SVG files "
                "have them. For Chinese, install a font such as Noto Sans CJK."
            )
            # matplotlib would say it again for each character. The filter holds for this module's calls alone.
            warnings.filterwarnings("ignore", r"Glyph \d+ |Matplotlib currently does not support", module=__name__)
        figure.savefig(svg, format="svg", dpi=_PRINT_DPI / 2, metadata={"Date": None})
        figure.savefig(png, format="png", dpi=_PRINT_DPI)
    return Picture(name, caption, printable(svg.getvalue().decode()).encode(), png.getvalue())


def number(value: float) -> str:
    """Three decimals, and more for a small number so that two digits of it show, unless it is rounding error."""
    if math.isnan(value):
        return "undefined"
    if abs(value) < 1e-9:
        return "0.000"
    if abs(value) >= 100:
        return f"{value:,.1f}"
    return f"{value:.3f}" if abs(value) >= 0.01 else f"{value:#.2g}"


def with_limits(value: float, lower: float, upper: float) -> str:
    """An estimate as a paper prints it, with its limits if it has them."""
    return number(value) + ("" if math.isnan(value + lower) else f" ({number(lower)} to {number(upper)})")


def versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES} | {"Python": platform.python_version()}


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """rparity's warnings from the work inside, once each, for a report to state. They are not shown."""
    notes: list[str] = []
    token = NOTES.set(notes)
    try:
        yield notes
    finally:
        NOTES.reset(token)


def csv_text(table: pd.DataFrame) -> str:
    """With the index, and every digit. A label that a spreadsheet would run as a formula gets an apostrophe first."""

    def guarded(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell

    table = table.reset_index()
    text = table.astype(object).map(guarded).set_axis([guarded(name) for name in table.columns], axis=1)
    return text.to_csv(index=False, lineterminator="\n")


def write_report(folder: Path, page: str, texts: Mapping[str, str], pictures: Iterable[Picture]) -> Path:
    """Write each text under its name, NAME.svg and NAME.png for each picture, and report.html.

    The figures and tables of the report that it replaces are removed.
    """
    contents = {name: as_bytes(text) for name, text in texts.items()}
    for picture in pictures:
        contents |= {f"{picture.name}.svg": picture.svg, f"{picture.name}.png": picture.png}
    earlier = [path for path in files_of(folder / _PAGE) if path.name not in contents]
    write_together(folder, {**contents, _PAGE: with_inventory(page, contents)}, removing=earlier)
    return folder / _PAGE
