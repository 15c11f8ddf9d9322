"""The one form to which both languages' answers are reduced: a mapping from names to arrays."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbridge import RArray

Labels = tuple[str, ...] | None


class Unreadable(ValueError):
    """An answer holds something that cannot be compared."""


@dataclass(frozen=True, eq=False)
class Quantity:
    """Numbers (float64, with NaN for missing) or text (objects, with None). `labels` name the first axis.

    The other fields are for a user's analysis. `unit` is "date" for dates and times, which are ISO text, or that of a
    duration. `first_row` is 0 or 1 if the labels may be a table's own row numbers, counted from there. `traits`, such
    as a factor's levels, are compared where both sides have them.
    """

    values: NDArray[Any]
    labels: Labels = None
    unit: str | None = None
    first_row: int | None = None
    traits: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def is_text(self) -> bool:
        return self.values.dtype == object

    def to_json(self) -> dict[str, Any]:
        shape = self.values.shape if self.values.ndim > 1 else None
        about = {"labels": self.labels, "shape": shape, "unit": self.unit, "first_row": self.first_row}
        given = {key: value for key, value in (about | {"traits": self.traits or None}).items() if value is not None}
        return given | {"text" if self.is_text else "numbers": list(map(json_number, self.values.ravel().tolist()))}

    @classmethod
    def from_json(cls, item: dict[str, Any]) -> Quantity:
        values = np.array(item["text"], object) if "text" in item else np.array(list(map(float, item["numbers"])))
        labels = tuple(item["labels"]) if "labels" in item else None
        traits = {name: tuple(trait) for name, trait in item.get("traits", {}).items()}
        return cls(values.reshape(item.get("shape", -1)), labels, item.get("unit"), item.get("first_row"), traits)


Quantities = dict[str, Quantity]


def json_number(value: object) -> object:
    """JSON has no NaN or infinity, so they are written as R prints them."""
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    return value


def to_quantities(answer: object) -> Quantities:
    """Flatten an answer from either language. Nested names are joined by `$`, and a table is its columns."""
    quantities: Quantities = {}
    for path, quantity in _walk(answer, ()):
        name = "$".join(path) or "result"
        if name in quantities:
            raise Unreadable(f"Two quantities are named {name!r}.")
        quantities[name] = quantity
    return quantities


def _walk(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Quantity]]:
    if isinstance(value, Quantity):
        yield path, value
    elif isinstance(value, RArray):
        array = _typed(np.where(value.missing, np.array(None), value.values), path)
        columns = value.names[1] if array.ndim == 2 else None
        if columns is None:
            yield path, Quantity(array, value.names[0])
        else:
            yield from (((*path, name), Quantity(array[:, i], value.names[0])) for i, name in enumerate(columns))
    elif isinstance(value, Mapping | pd.DataFrame):
        for key, item in value.items():
            yield from _walk(item, (*path, str(key)))
    elif dataclasses.is_dataclass(value):
        yield from _walk({part.name: getattr(value, part.name) for part in dataclasses.fields(value)}, path)
    elif isinstance(value, pd.Series):
        # Numbers in an index are positions or values, and only text can be matched with R's names.
        named = pd.api.types.infer_dtype(value.index) in ("string", "categorical")
        yield path, Quantity(_typed(value.to_numpy(), path), tuple(map(str, value.index)) if named else None)
    elif value is None:
        if path:
            yield path, Quantity(np.empty(0))
    else:
        array = value if isinstance(value, np.ndarray) else np.array(value, dtype=object)
        yield path, Quantity(_typed(np.atleast_1d(array), path))


def _typed(array: NDArray[Any], path: tuple[str, ...]) -> NDArray[Any]:
    missing = pd.isna(array)
    kind = pd.api.types.infer_dtype(array[~missing])
    if kind == "string":
        return np.where(missing, np.array(None), array.astype(object))
    if kind not in ("floating", "integer", "mixed-integer-float", "boolean", "empty"):
        raise Unreadable(f"{'$'.join(path) or 'The result'} holds {kind} values. Return numbers or text.")
    return np.where(missing, np.nan, array).astype(np.float64)
