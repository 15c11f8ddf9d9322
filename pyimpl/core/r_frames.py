"""The data frame in a file that R saved."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError, listing, suggestion
from pyimpl.core.r_format import VECTORS, RObject, attribute, damage_refused, read_r_object
from pyimpl.core.typed_files import LABELS


def read_r_frame(path: Path, encoding: str | None, name: str | None) -> pd.DataFrame:
    """`name` picks one of the data frames in a workspace, or in a saved list."""
    with damage_refused():
        frame = _chosen(read_r_object(path, encoding), name)
        names, labels = attribute(frame, "names"), attribute(frame, "row.names")
        columns = [_column(item, name) for name, item in zip(names, frame["data"], strict=True)]
        if len(set(map(len, columns))) > 1:
            raise ValueError("its columns have different lengths")
        table = pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis=1)
        table.attrs = {LABELS: _labels(frame)}
        return table.set_axis(labels) if labels and isinstance(labels[0], str) else table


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
        raise InputError(f"It has the data frames {listing(frames)}. Name one with sheet= or --sheet.")
    if name is not None and name not in frames:
        raise InputError(f"It has no data frame {name!r}. {suggestion(name, frames)}")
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


def _column(item: RObject, name: str) -> Any:
    classes, values = attribute(item, "class"), item.get("data", [])
    if item["type"] not in VECTORS or "integer64" in classes or np.prod(attribute(item, "dim")[1:]) != 1:
        raise InputError(f"Column {name!r} is a {listing(classes or ['list or matrix'])}. Save plain columns only.")
    if "factor" in classes:
        levels = dict(enumerate(attribute(item, "levels"), 1))
        labels = [None if code is None else levels[code] for code in values]
        return pd.Categorical(labels, [level for level in levels.values() if level is not None], "ordered" in classes)
    if item["type"] == "character":
        return pd.Series(values)
    if item["type"] == "logical":
        return pd.Series(values, dtype="boolean" if None in values else bool)
    numbers = np.array(values, dtype=float)
    # R's NA is a signalling NaN, on which NumPy would warn.
    numbers[np.isnan(numbers)] = np.nan
    if "Date" in classes:
        # Not through pandas' nanoseconds, which cannot hold a registry's 9999-12-31.
        days = np.floor(np.where(np.isfinite(numbers), numbers, np.nan)).astype("datetime64[D]")
        return pd.Series(np.datetime_as_string(days)).mask(np.isnat(days))
    if "POSIXct" in classes:
        return pd.to_datetime(numbers, unit="s", utc=True)
    return numbers.astype(np.int64) if item["type"] == "integer" and None not in values else numbers
