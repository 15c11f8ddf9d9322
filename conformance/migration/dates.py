"""Dates, times and durations in an answer. Dates are ISO text, which no tolerance can blur."""

from __future__ import annotations

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from conformance.quantities import Quantity, Unreadable
from rbridge import RArray

DATE = "date"
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def from_r(array: RArray) -> tuple[NDArray[Any], str | None]:
    """The values and the unit of a Date, POSIXct or difftime."""
    if array.calendar == "difftime":
        return array.values, array.unit

    def text(number: float) -> str:
        if np.isinf(number):
            return "Inf" if number > 0 else "-Inf"
        if array.calendar == "Date":
            return _text((_EPOCH + timedelta(days=number)).replace(tzinfo=None))
        return _text((_EPOCH + timedelta(seconds=number)).astimezone(ZoneInfo(array.unit) if array.unit else None))

    try:
        return _each(array.values, text), DATE
    except (OverflowError, LookupError, ValueError) as error:
        raise Unreadable(f"A date or its time zone cannot be read: {error}") from error


def from_python(values: NDArray[Any]) -> tuple[NDArray[Any], str] | None:
    """The values and the unit, if they are dates or durations."""
    if values.dtype.kind in "mM":
        values = values.astype(f"{values.dtype.char}8[us]").astype(object)
    present = values[~pd.isna(values)] if values.dtype == object else ()
    if len(present) and all(isinstance(item, date | np.datetime64) for item in present):
        return _each(values, lambda moment: _text(_as_datetime(moment))), DATE
    if len(present) and all(isinstance(item, timedelta | np.timedelta64) for item in present):
        return _each(values, lambda span: pd.Timedelta(span) / pd.Timedelta(days=1)).astype(float), "days"
    return None


def as_label(moment: date | np.datetime64) -> str:
    return _text(_as_datetime(moment).replace(tzinfo=None))


def in_common_terms(python: Quantity, r: Quantity) -> tuple[Quantity, Quantity]:
    """Two durations in R's unit. Two times as instants if both have a zone, and otherwise as their clocks show them.

    Text that is an ISO date counts as a date beside one.
    """
    if python.unit in _SECONDS and r.unit in _SECONDS:
        return replace(python, values=python.values * _SECONDS[python.unit] / _SECONDS[r.unit]), r
    if DATE not in (python.unit, r.unit) or not (python.is_text and r.is_text):
        return python, r
    moments = [_each(side.values, _parsed) for side in (python, r)]
    zoned = all(item.tzinfo for side in moments for item in side.flat if isinstance(item, datetime))

    def text(item: datetime | str) -> str:
        return item if isinstance(item, str) else _text(item.astimezone(UTC) if zoned else item.replace(tzinfo=None))

    return replace(python, values=_each(moments[0], text)), replace(r, values=_each(moments[1], text))


def _each(values: NDArray[Any], convert: Any) -> NDArray[Any]:
    """Objects, with None where a value is missing."""
    result, present = np.full(values.shape, None), ~pd.isna(values)
    result[present] = list(map(convert, values[present].tolist()))
    return result


def _as_datetime(moment: date | np.datetime64) -> datetime:
    if isinstance(moment, np.datetime64):
        moment = moment.astype("datetime64[us]").item()
    return datetime.fromisoformat(moment.isoformat())


def _parsed(text: str) -> datetime | str:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return text


def _text(moment: datetime) -> str:
    """To the millisecond, since R's seconds are doubles, which hold little more."""
    rounded = moment + timedelta(microseconds=500) if moment.microsecond else moment
    return rounded.isoformat(" ", "milliseconds").replace(".000", "").removesuffix(" 00:00:00")
