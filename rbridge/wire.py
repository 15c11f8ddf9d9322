"""The bytes in which a value crosses between Python and R. values.R has R's end.

A value is its type, its length and the count of its attributes; then its elements; then the attributes' names, and
their values. Doubles travel as their bytes, so that every bit arrives, the difference between NA and NaN included.
"""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

Wire: TypeAlias = dict[str, Any]
"""R's `type`, its `data` (an array of doubles, or a list with None for NA), and its `attributes`."""

_TYPES = ("NULL", "logical", "integer", "double", "character", "list")
_HEAD, _SIZE = struct.Struct("<3i"), struct.Struct("<d")
_NA_INTEGER = -(2**31)


def pack(wire: Wire) -> bytes:
    return b"".join(_pieces(wire))


def unpack(content: bytes) -> Wire:
    return _read(io.BytesIO(content))


def _pieces(wire: Wire) -> Iterator[bytes]:
    kind, data, attributes = wire["type"], wire.get("data", []), wire.get("attributes", {})
    yield _HEAD.pack(_TYPES.index(kind), len(data), len(attributes))
    if kind == "double":
        yield data.astype("<f8").tobytes()
    elif kind == "character":
        yield _packed_text(data)
    elif kind == "list":
        yield from map(pack, data)
    else:
        yield np.array([_NA_INTEGER if item is None else item for item in data], "<i4").tobytes()
    if attributes:
        yield _packed_text(list(attributes))
        yield from map(pack, attributes.values())


def _packed_text(items: list[str | None]) -> bytes:
    """A byte each that says which are missing, the size of the rest, and the texts, each ended by a NUL."""
    texts = "".join(f"{item or ''}\0" for item in items).encode(errors="backslashreplace")
    return bytes(item is None for item in items) + _SIZE.pack(len(texts)) + texts


def _read(source: io.BytesIO) -> Wire:
    code, length, n_attributes = _HEAD.unpack(source.read(_HEAD.size))
    data: Any
    if (kind := _TYPES[code]) == "NULL":
        return {"type": kind}
    if kind == "double":
        data = np.frombuffer(source.read(8 * length), "<f8")
    elif kind == "character":
        data = _read_text(source, length)
    elif kind == "list":
        data = [_read(source) for _ in range(length)]
    else:
        data = [
            None if item == _NA_INTEGER else item for item in np.frombuffer(source.read(4 * length), "<i4").tolist()
        ]
    names = _read_text(source, n_attributes) if n_attributes else []
    return {"type": kind, "data": data, "attributes": {name: _read(source) for name in names}}


def _read_text(source: io.BytesIO, length: int) -> list[str | None]:
    missing, (size,) = source.read(length), _SIZE.unpack(source.read(_SIZE.size))
    texts = source.read(int(size)).decode().split("\0")[:-1]
    return [None if absent else text for absent, text in zip(missing, texts, strict=True)]
