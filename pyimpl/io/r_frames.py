"""The data frame in a file that R saved."""

from pathlib import Path

import pandas as pd

from pyimpl.core.columns import check_rows
from pyimpl.core.errors import InputError, listing, suggestion
from pyimpl.io.r_columns import UnknownColumnError, read_columns
from pyimpl.io.r_format import RObject, attribute, damage_refused, read_r_object
from pyimpl.io.typed_files import LABELS


def read_r_frame(path: Path, encoding: str | None, name: str | None) -> tuple[pd.DataFrame, dict[str, str]]:
    """The table, and what each column is that it lacks. `name` picks a data frame in a workspace or a saved list."""
    with damage_refused():
        return as_table(_chosen(read_r_object(path, encoding), name))


def as_table(frame: RObject) -> tuple[pd.DataFrame, dict[str, str]]:
    """A data frame's table, and what each column is that it lacks."""
    rows = attribute(frame, "row.names")
    # R saves the numbers 1 to n as NA and n.
    n = abs(rows[1]) if rows[:1] == [None] else frame["attributes"].get("row.names", {}).get("length", len(rows))
    check_rows(n, "It")
    columns, left_out = [], {}
    for heading, item in zip(attribute(frame, "names"), frame["data"], strict=True):
        try:
            columns += read_columns(item, heading)
        except UnknownColumnError as error:
            left_out[heading] = str(error)
    if len({len(values) for _, values in columns}) > 1:
        raise ValueError("its columns have different lengths")
    table = pd.DataFrame(dict(enumerate(values for _, values in columns)))
    table.columns = pd.Index([heading for heading, _ in columns])
    if columns and rows and isinstance(rows[0], str):
        table.index = pd.Index(rows)
    table.attrs = {LABELS: _labels(frame)}
    return table, left_out


def _chosen(saved: RObject, name: str | None) -> RObject:
    classes = attribute(saved, "class")
    if "data.frame" in classes and name is None:
        return saved
    # A fit is a list too, but the model frame inside it is not the user's data.
    members = zip(attribute(saved, "names"), saved["data"], strict=False) if saved["type"] == "list" else ()
    frames: dict[str, RObject] = {
        key: item for key, item in members if not classes and "data.frame" in attribute(item, "class")
    }
    if not frames:
        raise InputError(f"It holds no data frame{f' named {name!r}' if name else ''}. Save one with saveRDS().")
    if name is None and len(frames) > 1:
        raise InputError(f"It has the data frames {listing(frames)}. Name one with sheet= or --sheet.", "sheet")
    if name is not None and name not in frames:
        raise InputError(f"It has no data frame {name!r}. {suggestion(name, frames)}", "sheet")
    return frames[name or next(iter(frames))]


def _labels(frame: RObject) -> dict[str, str]:
    """haven and Hmisc put a label on its column. foreign's read.spss and read.dta put them all on the data frame."""
    names = attribute(frame, "names")
    spss = frame["attributes"].get("variable.labels", {})
    labels = dict(zip(attribute(spss, "names"), spss.get("data", []), strict=False))
    if len(stata := attribute(frame, "var.labels")) == len(names):
        labels |= zip(names, stata, strict=True)
    for name, item in zip(names, frame["data"], strict=True):
        labels |= zip([name], attribute(item, "label"), strict=False)
    return {name: labels[name] for name in names if isinstance(labels.get(name), str)}
