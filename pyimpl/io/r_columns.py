"""What the columns of R's data frames mean. A class can give numbers any meaning, so only known ones are read."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.types import Bools, Floats
from pyimpl.io.r_format import VECTORS, RObject, attribute

# Classes whose stored values are the values themselves: of base R, haven, Hmisc, rms, survival, lubridate, and others.
_PLAIN = {
    *VECTORS, "numeric", "AsIs", "noquote", "array", "matrix", "table", "ts", "poly", "ns", "bs", "basis",
    "labelled", "labelled_spss", "haven_labelled", "haven_labelled_spss", "vctrs_vctr", "pillar_num", "pillar_vctr",
    "impute", "special.miss", "rms", "Surv", "difftime", "hms", "Duration", "units", "ITime",
}  # fmt: skip
_PERIOD_UNITS = {"year": "y", "month": "m", "day": "d", "hour": "H", "minute": "M"}
_NA_INTEGER64 = -(2**63)
_LAST_SECOND = 9e12


class UnknownColumnError(Exception):
    """The message says what the column is, such as "a list"."""


def read_columns(item: RObject, name: str) -> list[tuple[str, Any]]:
    """One column; or those of a matrix, such as a Surv, or of a nested data frame, named as write.csv names them."""
    classes, shape = attribute(item, "class"), attribute(item, "dim")
    if item["type"] == "list" and "data.frame" in classes:
        inner = zip(attribute(item, "names"), item["data"], strict=True)
        return [column for part, values in inner for column in read_columns(values, f"{name}.{part}")]
    values = _values(item, classes)
    if (width := int(np.prod(shape[1:]))) == 1:
        return [(name, values)]
    if len(values) != shape[0] * width:
        raise ValueError("a matrix has another size than it should")
    headings = attribute(item, "dimnames")[1:]
    parts = (len(headings) == 1 and headings[0].get("data")) or range(1, width + 1)
    return [(f"{name}.{part}", values[place * shape[0] :][: shape[0]]) for place, part in enumerate(parts)]


def _values(item: RObject, classes: list[str]) -> Any:
    unknown = [name for name in classes if name not in _PLAIN and name not in _READERS]
    kind = next((name for name in classes if name in _READERS), None)
    # Text and labels are safe to read, whatever else they are.
    is_known = not unknown or item["type"] == "character" or kind in ("factor", "Date", "POSIXct", "POSIXlt")
    if is_known and item["type"] in (("list",) if kind == "POSIXlt" else VECTORS):
        return _READERS[kind](item) if kind and item["type"] != "character" else _plain(item)
    kinds = {"list": "a list", "other": "no vector of numbers or text, or too large"}
    raise UnknownColumnError(f"of the class {unknown[0]}" if unknown else kinds.get(item["type"], "empty"))


def _plain(item: RObject) -> Any:
    if item["type"] == "character":
        declared = attribute(item, "na_values")
        return np.array([None if text in declared else text for text in item["data"]], dtype=object)
    numbers = _numbers(item)
    missing = np.isnan(numbers)
    if item["type"] == "logical":
        return pd.arrays.BooleanArray(numbers == 1, missing) if missing.any() else numbers == 1
    return numbers.astype(np.int64) if item["type"] == "integer" and not missing.any() else numbers


def _numbers(item: RObject) -> Floats:
    """With the codes that SPSS declares missing, as haven keeps them, made missing."""
    numbers = np.array(item["data"], dtype=float)
    # R's NA is a signalling NaN, on which NumPy would warn.
    numbers[np.isnan(numbers)] = np.nan
    low, high = attribute(item, "na_range") or (np.inf, -np.inf)
    declared = np.array(attribute(item, "na_values"), dtype=float)
    numbers[np.isin(numbers, declared) | ((low <= numbers) & (numbers <= high))] = np.nan
    return numbers


def _factor(item: RObject) -> pd.Categorical:
    levels = dict(enumerate(attribute(item, "levels"), 1))
    labels = [None if code is None else levels[code] for code in item["data"]]
    is_ordered = "ordered" in attribute(item, "class")
    return pd.Categorical(labels, [level for level in levels.values() if level is not None], is_ordered)


def _integer64(item: RObject) -> Any:
    """bit64 keeps each integer in the bytes of a double."""
    whole = item["data"].view(np.int64)
    missing: Bools = whole == _NA_INTEGER64
    return pd.arrays.IntegerArray(whole, missing) if missing.any() else whole


def _period(item: RObject) -> Any:
    """lubridate's days(237) is 237, as a difftime would be. A period in several units has no one number."""
    parts = {letter: _numbers(item["attributes"][unit]) for unit, letter in _PERIOD_UNITS.items()}
    parts["S"] = _numbers(item)
    total = np.sum(list(parts.values()), axis=0)
    used = {letter: part for letter, part in parts.items() if np.nan_to_num(part).any()}
    if len(used) <= 1:
        return total
    texts = [" ".join(f"{part[row]:.15g}{letter}" for letter, part in used.items()) for row in range(len(total))]
    return np.array([None if np.isnan(value) else text for value, text in zip(total, texts, strict=True)], dtype=object)


def _clock_time(item: RObject) -> Any:
    """A POSIXlt holds what the clock showed. It often lacks the offset from UTC."""
    parts = dict(zip(attribute(item, "names"), item["data"], strict=True))
    fields = [_numbers(parts[name]) for name in ("sec", "min", "hour", "mday", "mon", "year")]
    second, minute, hour, day, month, year = (np.resize(field, max(map(len, fields))) for field in fields)
    months = np.nan_to_num(12 * (year - 70) + month).astype(np.int64).astype("datetime64[M]")
    days = months.astype("datetime64[D]").astype(np.int64) + day - 1
    return _as_text(np.where(np.isinf(second), second, 86400 * days + 3600 * hour + 60 * minute + second), "")


def _as_text(seconds: Floats, zone: str | None) -> Any:
    """A date, if there is no `zone`. Not through pandas' nanoseconds, which cannot hold a registry's 9999-12-31."""
    finite = np.abs(seconds) < _LAST_SECOND
    whole, fraction = np.divmod(np.where(finite, seconds, 0), 1)
    moments = (whole.astype(np.int64) * 10**6 + np.round(fraction * 1e6).astype(np.int64)).astype("datetime64[us]")
    texts = np.datetime_as_string(moments, "D" if zone is None else "us").astype(object)
    if zone is not None:
        texts[:] = [text.replace("T", " ").removesuffix(".000000") + zone for text in texts]
    texts[~finite] = [None if np.isnan(value) else "Inf" if value > 0 else "-Inf" for value in seconds[~finite]]
    return texts


_READERS: dict[str, Callable[[RObject], Any]] = {
    "factor": _factor,
    "Date": lambda item: _as_text(86400 * np.floor(_numbers(item)), None),
    "POSIXct": lambda item: _as_text(_numbers(item), "+00:00"),
    "POSIXlt": _clock_time,
    "Period": _period,
    "integer64": _integer64,
}
