"""R's .rds and .RData files, read without R: vectors and lists, with their attributes.

No library reads them rightly. pyreadr 0.5 skips lists, drops the order of a factor, and reads integer dates as 1970.
rdata 1.1 cuts 5:1 short, and reads some missing text as "nan". Both fail on a workspace that holds a fit.
The format is in section 1.8 of "R Internals". Nothing in a file is run.
"""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyimpl.core.columns import check_rows
from pyimpl.core.errors import InputError

RObject = dict[str, Any]
"""R's `type`, its `data` (an array of doubles, or a list with None for NA), and its `attributes`.

What is neither one of `VECTORS`, a "list" nor "NULL", such as a function or a formula, has the type "other".
"""

VECTORS = ("logical", "integer", "double", "character")
WORKSPACES = (".rdata", ".rda")
R_SUFFIXES = (".rds", *WORKSPACES)
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_SYMBOL, _PAIRLIST, _ENVIRONMENT, _CALL, _STRING, _LOGICAL, _INTEGER, _DOUBLE, _TEXT = 1, 2, 4, 6, 9, 10, 13, 14, 16
_LIST, _EXPRESSION, _BYTE_CODE, _POINTER, _WEAK_REFERENCE, _S4 = 19, 20, 21, 22, 23, 25
_COMPACT, _REPEAT, _REPEATED, _NULL, _REFERENCE = 238, 243, 244, 254, 255
_PAIRS, _PAIRS_WITH_ATTRIBUTES = (_PAIRLIST, 3, 5, _CALL, 17), (239, 240)
_NAMESPACES, _CONSTANTS = (248, 249), (241, 242, 250, 251, 252, 253)
# Of the elements of primitives' names, and of complex and raw vectors.
_WIDTHS = {7: 1, 8: 1, 15: 16, 24: 1}
_HAS_ATTRIBUTES, _HAS_TAG, _LATIN1, _UTF8 = 1 << 9, 1 << 10, 1 << 14, 1 << 15
_NA_INTEGER = -(2**31)
_OTHER: RObject = {"type": "other"}
_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, EOFError, RecursionError)


def read_r_object(path: Path, encoding: str | None = None) -> RObject:
    """What a file holds. The objects of a workspace are a named list. `encoding` overrides that of the R session."""
    with path.open("rb") as file, damage_refused():
        stream = io.BufferedReader(opener(file)) if (opener := _OPENERS.get(file.peek(2)[:2])) else file
        if stream.peek(3)[:3] != b"RDX":
            return dict(_Reader(stream, encoding).file())
        stream.read(5)
        objects = _attributes(_Reader(stream, encoding).file())
        visible = {name: item for name, item in objects.items() if name[0] != "."}
        return _object("list", list(visible.values()), {"names": _object("character", list(visible))})


@contextmanager
def damage_refused() -> Iterator[None]:
    """For the work on what a file holds, where a wrong byte can show as almost any error."""
    try:
        yield
    except (InputError, FileNotFoundError, PermissionError):
        raise
    except UnicodeError as error:
        raise InputError(f"It is damaged, or its text needs encoding= or --encoding ({error}).") from error
    except (*_DAMAGE, OSError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"It is damaged, or not from saveRDS() or save() at their defaults ({error}).") from error


def attribute(item: RObject, name: str) -> list[Any]:
    return list(item.get("attributes", {}).get(name, {}).get("data", []))


class _Reader:
    """A vector or list is read into an RObject, a symbol into text, and a pairlist into (tag, value)s."""

    def __init__(self, stream: io.BufferedReader, encoding: str | None) -> None:
        self._stream, self._encoding = stream, encoding
        self._seen: list[Any] = []

    def file(self) -> Any:
        if self._bytes(2) != b"X\n":
            raise ValueError("it is not in R's binary format")
        if (version := self._array(">i4", 3)[0]) not in (2, 3):
            raise InputError(f"It has version {version} of R's format. Save it with version = 3.")
        native = self._bytes(self._integer()).decode() if version == 3 else ""
        self._encoding = self._encoding or ("utf-8" if native in ("", "ANSI_X3.4-1968") else native)
        item = self._next()
        # A compressed file is checked against its checksum only at its end.
        if self._stream.read(1):
            raise ValueError("it goes on past its end")
        return item

    def _item(self, flags: int) -> Any:
        kind = flags & 0xFF
        if kind == _STRING:
            encoding = "utf-8" if flags & _UTF8 else "cp1252" if flags & _LATIN1 else self._encoding
            return None if (length := self._integer()) == -1 else self._bytes(length).decode(str(encoding))
        if kind == _NULL:
            return {"type": "NULL"}
        if kind == _REFERENCE:
            return self._seen[(flags >> 8 or self._integer()) - 1]
        if kind == _SYMBOL:
            self._seen.append(self._next())
            return self._seen[-1]
        if kind in _PAIRS:
            pairs = self._pairs(flags)
            return pairs if kind == _PAIRLIST else _OTHER
        if kind == _COMPACT:
            vector = _expanded(self._next()[0][1], self._next())
            return vector | {"attributes": _attributes(self._next())}
        vector = self._vector(kind)
        return vector | {"attributes": _attributes(self._next()) if flags & _HAS_ATTRIBUTES else {}}

    def _vector(self, kind: int) -> RObject:
        if kind == _DOUBLE:
            return _doubles(self._array(">f8", self._length()))
        if kind in (_LOGICAL, _INTEGER):
            items = [None if item == _NA_INTEGER else item for item in self._array(">i4", self._length()).tolist()]
            return _object("logical" if kind == _LOGICAL else "integer", items)
        if kind == _TEXT:
            return _object("character", self._items(self._length()))
        if kind == _LIST:
            return _object("list", list(map(_as_object, self._items(self._length()))))
        self._skip(kind)
        return _OTHER

    def _skip(self, kind: int) -> None:
        """Pass over what is not data. Later references count it all the same."""
        if kind in (_ENVIRONMENT, _POINTER, _WEAK_REFERENCE, *_NAMESPACES):
            self._seen.append(_OTHER)
        if kind == _ENVIRONMENT:
            self._integer()
            self._items(4)
        elif kind in _NAMESPACES:
            self._items(self._array(">i4", 2)[1])
        elif kind in (_POINTER, _EXPRESSION):
            self._items(2 if kind == _POINTER else self._length())
        elif kind in _WIDTHS:
            self._bytes(_WIDTHS[kind] * self._integer())
        elif kind == _BYTE_CODE:
            self._integer()
            self._skip_code(kind)
        elif kind not in (_WEAK_REFERENCE, _S4, *_CONSTANTS):
            raise ValueError(f"it has an object of the unknown type {kind}")

    def _skip_code(self, kind: int) -> None:
        """A compiled function, or one of its constants. Each part comes after its type."""
        if kind == _BYTE_CODE:
            self._next()
            for _ in range(self._length()):
                self._skip_code(self._integer())
        elif kind == _REPEAT:
            self._integer()
        elif kind == _REPEATED:
            self._skip_code(self._array(">i4", 2)[1])
        elif kind in (_PAIRLIST, _CALL, *_PAIRS_WITH_ATTRIBUTES):
            self._items(2 if kind in _PAIRS_WITH_ATTRIBUTES else 1)
            self._skip_code(self._integer())
            self._skip_code(self._integer())
        else:
            self._next()

    def _pairs(self, flags: int) -> list[tuple[str, Any]]:
        pairs = []
        while flags & 0xFF in _PAIRS:
            if flags & _HAS_ATTRIBUTES:
                self._next()
            pairs.append((self._next() if flags & _HAS_TAG else "", self._next()))
            flags = self._integer()
        return pairs if flags & 0xFF == _NULL else [*pairs, ("", self._item(flags))]

    def _items(self, count: int) -> list[Any]:
        return [self._next() for _ in range(count)]

    def _length(self) -> int:
        check_rows(length := self._integer(), "A vector in it")
        return length

    def _next(self) -> Any:
        return self._item(self._integer())

    def _integer(self) -> int:
        return int.from_bytes(self._bytes(4), signed=True)

    def _array(self, dtype: str, length: int) -> NDArray[Any]:
        return np.frombuffer(self._bytes(np.dtype(dtype).itemsize * length), dtype)

    def _bytes(self, length: int) -> bytes:
        if len(content := self._stream.read(length)) != length:
            raise EOFError("it ends too soon")
        return content


def _expanded(kind: str, state: Any) -> RObject:
    """R saves 1:n, a sorted vector and as.character(x) in forms of their own."""
    if kind.startswith("wrap_"):
        return dict(state[0][1] if isinstance(state, list) else state["data"][0])
    if kind == "deferred_string":
        (_, numbers), (_, penalty) = state
        # R never writes an integer with an exponent.
        bias = penalty["data"][0] if numbers["type"] == "double" else 99
        return _object("character", [_as_character(number, bias) for number in _values(numbers)])
    if kind not in ("compact_intseq", "compact_realseq"):
        raise ValueError(f"it has a vector of the kind {kind}")
    length, first, step = _values(state)
    check_rows(length, "A vector in it")
    sequence = first + step * np.arange(length)
    return _object("integer", sequence.astype(int).tolist()) if kind == "compact_intseq" else _doubles(sequence)


def _as_character(number: float, bias: int) -> str | None:
    """To 15 digits, with an exponent if that saves more than `bias` characters."""
    if np.isnan(number):
        return None
    fixed = np.format_float_positional(number, 15, fractional=False, trim="-")
    scientific = np.format_float_scientific(float(fixed), trim="-")
    return (scientific if len(fixed) > len(scientific) + bias else fixed).replace("inf", "Inf")


def _attributes(pairs: Any) -> dict[str, RObject]:
    return {name: _as_object(item) for name, item in pairs} if isinstance(pairs, list) else {}


def _as_object(item: Any) -> RObject:
    return item if isinstance(item, dict) else _OTHER


def _values(item: RObject) -> NDArray[Any]:
    return np.asarray(item["data"], dtype=float)


def _doubles(values: NDArray[Any]) -> RObject:
    return _object("double", values.astype(np.float64))


def _object(kind: str, data: object, attributes: dict[str, RObject] | None = None) -> RObject:
    return {"type": kind, "data": data, "attributes": attributes or {}}
