"""Python values to and from the plain typed form of rbridge.wire."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbridge.errors import ConversionError
from rbridge.wire import Wire

# R's NA is the NaN whose low word is 1954.
_NA_LOW_WORD = 1954
_NA_BITS = 0x7FF0_0000_0000_0000 | _NA_LOW_WORD
_LARGEST_EXACT_INTEGER = 2**53
_CALENDARS = ("Date", "POSIXct", "difftime")


@dataclass(frozen=True, eq=False)
class RArray:
    """An R vector, matrix or array.

    `values` holds float64 (R's integers too), booleans, or text as objects; a factor holds its labels.
    `missing` marks R's NA, so a NaN that it does not mark is R's NaN. `names` has one entry per axis.

    Only a script's results and saved ones have the last three fields. `calendar` is the class of numbers that are dates
    or durations, and `unit` their time zone or unit. `row_numbers` says that the names are a data frame's own integers.
    """

    values: NDArray[Any]
    missing: NDArray[np.bool_]
    names: tuple[tuple[str, ...] | None, ...] = (None,)
    levels: tuple[str, ...] | None = None
    ordered: bool = False
    calendar: str | None = None
    unit: str | None = None
    row_numbers: bool = False


RValue: TypeAlias = "RArray | dict[str, RValue] | None"


def encode(value: object, name: str) -> Wire:
    """The wire form of a DataFrame, mapping, column, array, scalar or None. `name` is for messages."""
    if value is None:
        return {"type": "NULL"}
    if isinstance(value, pd.DataFrame):
        return _encode_frame(value, name)
    if isinstance(value, Mapping):
        items = [encode(item, f"{name}${key}") for key, item in value.items()]
        return {"type": "list", "data": items, "attributes": {"names": _text(map(str, value), name)}}
    return _encode_array(value if isinstance(value, RArray) else _as_r_array(value, name), name)


def named_list(**items: Wire) -> Wire:
    return {"type": "list", "data": list(items.values()), "attributes": {"names": _text(items, "names")}}


def decode(wire: Wire) -> RValue:
    """Lists and data frames become dicts. An element without a name is keyed by its position, from 1."""
    if wire["type"] == "NULL":
        return None
    attributes = wire["attributes"]
    if wire["type"] == "list":
        names = _labels(attributes.get("names")) or ("",) * len(wire["data"])
        keys = [name or str(position) for position, name in enumerate(names, 1)]
        if repeated := [key for key, count in Counter(keys).items() if count > 1]:
            raise ConversionError(f"R's result has more than one element named {repeated[0]!r}. Rename one.")
        rows = attributes.get("row.names")
        return {key: _with_rows(decode(item), rows) for key, item in zip(keys, wire["data"], strict=True)}

    values, missing = _decode_elements(wire)
    levels = _labels(attributes.get("levels"))
    if levels is not None:
        values = np.array([*levels, None], dtype=object)[np.where(missing, 0, values).astype(int) - 1]
    shape = tuple(attributes["dim"]["data"]) if "dim" in attributes else values.shape
    if "dimnames" in attributes:
        axis_names = tuple(_labels(axis) for axis in attributes["dimnames"]["data"])
    else:
        axis_names = (_labels(attributes.get("names")), *[None] * (len(shape) - 1))
    classes = _labels(attributes.get("class")) or ()
    calendar = next((name for name in classes if name in _CALENDARS), None)
    unit = _labels(attributes.get("units" if calendar == "difftime" else "tzone")) if calendar else None
    values, missing = values.reshape(shape, order="F"), missing.reshape(shape, order="F")
    return RArray(values, missing, axis_names, levels, "ordered" in classes, calendar, unit[0] if unit else None)


def _with_rows(column: RValue, rows: Wire | None) -> RValue:
    """A data frame's row names go on its columns. R writes those that only count the rows as NA and their number."""
    if not (rows and isinstance(column, RArray) and column.values.ndim == 1) or None in rows["data"][:1]:
        return column
    return replace(column, names=(tuple(map(str, rows["data"])),), row_numbers=rows["type"] == "integer")


def _decode_elements(wire: Wire) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    if wire["type"] == "double":
        values = np.asarray(wire["data"], dtype=np.float64)
        missing = np.isnan(values) & (values.view(np.uint64) & 0xFFFF_FFFF == _NA_LOW_WORD)
        return np.where(np.isnan(values), np.nan, values), missing
    missing = np.array([item is None for item in wire["data"]], dtype=bool)
    dtype = {"logical": bool, "integer": float, "character": object}[wire["type"]]
    return np.array(wire["data"], dtype=dtype), missing


def _labels(wire: Wire | None) -> tuple[str, ...] | None:
    if wire is None or wire["type"] == "NULL":
        return None
    return tuple("<NA>" if label is None else label for label in wire["data"])


def _encode_frame(frame: pd.DataFrame, name: str) -> Wire:
    names = pd.Index(map(str, frame.columns))
    if names.has_duplicates:
        raise ConversionError(f"{name} has two columns named {names[names.duplicated()][0]!r}. Rename one.")
    wire = encode(dict(frame.items()), name)
    wire["attributes"]["class"] = _text(["data.frame"], name)
    wire["attributes"]["row.names"] = {"type": "integer", "data": [None, -len(frame)], "attributes": {}}
    return wire


def _as_r_array(value: Any, name: str) -> RArray:
    """Type a value by its contents. NaN means missing, as in pandas, unless a mask says which are."""
    if isinstance(value, np.ma.MaskedArray):
        return RArray(np.asarray(value.data), np.ma.getmaskarray(value))
    if isinstance(value, np.ndarray) and value.ndim > 1:
        flat = _as_r_array(value.ravel(), name)
        return RArray(flat.values.reshape(value.shape), flat.missing.reshape(value.shape))
    column = pd.Series(value, dtype=object) if isinstance(value, list | tuple) else pd.Series(value)
    missing = column.isna().to_numpy()
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = tuple(map(str, column.cat.categories))
        if len(set(levels)) < len(levels):
            raise ConversionError(f"{name} has categories that are the same as text. Rename them.")
        labels = np.array([*levels, None], dtype=object)[column.cat.codes.to_numpy()]
        return RArray(labels, missing, levels=levels, ordered=bool(column.cat.ordered))

    present = column[~missing]
    kind = pd.api.types.infer_dtype(present)
    if kind == "boolean":
        values = np.zeros(len(column), dtype=bool)
    elif kind == "string":
        values = np.full(len(column), None, dtype=object)
    elif kind in ("integer", "floating", "mixed-integer-float", "empty"):
        if kind == "integer" and any(
            abs(int(n)) > _LARGEST_EXACT_INTEGER for n in present.agg(["min", "max"]).dropna()
        ):
            raise ConversionError(f"{name} has integers above 2^53, which R would round. Send them as text.")
        values = np.zeros(len(column))
    else:
        raise ConversionError(
            f"{name} holds {kind} values, which R would change. Send numbers, booleans, text or a categorical; "
            "give dates and durations as numbers in a unit of your choice."
        )
    values[~missing] = present.to_numpy(dtype=values.dtype)
    return RArray(values, missing)


def _encode_array(array: RArray, name: str) -> Wire:
    values, missing = array.values.ravel(order="F"), array.missing.ravel(order="F")
    attributes: dict[str, Wire] = {}
    if values.dtype.kind in "fiu":
        bits = values.astype(np.float64).view(np.uint64)
        bits[missing] = _NA_BITS
        wire: Wire = {"type": "double", "data": bits.view(np.float64)}
    else:
        items = np.where(missing, np.array(None), values).tolist()
        if array.levels is not None:
            codes = {level: code for code, level in enumerate(array.levels, 1)}
            wire = {"type": "integer", "data": [None if item is None else codes[item] for item in items]}
            attributes["levels"] = _text(array.levels, name)
            attributes["class"] = _text(["ordered", "factor"] if array.ordered else ["factor"], name)
            if array.ordered:
                # R would otherwise fit polynomials in the level number, where Python fits one term per level.
                attributes["contrasts"] = _text(["contr.treatment"], name)
        else:
            wire = {"type": "logical", "data": items} if values.dtype == bool else _text(items, name)

    axes = [{"type": "NULL"} if axis is None else _text(axis, name) for axis in array.names]
    if array.values.ndim > 1:
        attributes["dim"] = {"type": "integer", "data": list(array.values.shape), "attributes": {}}
        if any(array.names):
            attributes["dimnames"] = {"type": "list", "data": axes, "attributes": {}}
    elif array.names[0] is not None:
        attributes["names"] = axes[0]
    return wire | {"attributes": attributes}


def _text(items: Any, name: str) -> Wire:
    data = list(items)
    if any("\0" in item for item in data if item is not None):
        raise ConversionError(f"{name} has text with a NUL character, which R cannot hold. Remove it.")
    return {"type": "character", "data": data, "attributes": {}}
