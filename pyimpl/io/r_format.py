"""R's .rds and .RData files, read without R: vectors and lists, with their attributes.

No library reads them rightly. pyreadr 0.5 skips lists, drops the order of a factor, and reads integer dates as 1970.
rdata 1.1 cuts 5:1 short, and reads some missing text as "nan". Both fail on a workspace that holds a fit.
The format is in section 1.8 of "R Internals". Nothing in a file is run.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyimpl.core import columns
from pyimpl.core.errors import InputError
from pyimpl.io.decoding import opened
from pyimpl.io.r_streams import NA_INTEGER, Stream, open_stream

RObject = dict[str, Any]
"""R's `type`, its `data` (an array of doubles, or a list with None for NA), and its `attributes`.

What is neither one of `VECTORS`, a "list" nor "NULL", such as a function or a formula, has the type "other". So has a
vector past the limit on rows, which is passed over and keeps only its `length`.
"""

VECTORS = ("logical", "integer", "double", "character")
WORKSPACES = (".rdata", ".rda")
R_SUFFIXES = (".rds", *WORKSPACES)
_SYMBOL, _PAIRLIST, _ENVIRONMENT, _CALL, _STRING, _LOGICAL, _INTEGER, _DOUBLE, _TEXT = 1, 2, 4, 6, 9, 10, 13, 14, 16
_LIST, _EXPRESSION, _BYTE_CODE, _POINTER, _WEAK_REFERENCE, _S4 = 19, 20, 21, 22, 23, 25
_COMPACT, _REPEAT, _REPEATED, _NULL, _REFERENCE = 238, 243, 244, 254, 255
_PAIRS, _PAIRS_WITH_ATTRIBUTES = (_PAIRLIST, 3, 5, _CALL, 17), (239, 240)
_NAMESPACES, _CONSTANTS = (248, 249), (241, 242, 250, 251, 252, 253)
_PRIMITIVES, _COMPLEX, _RAW = (7, 8), 15, 24
# How many numbers an element has, and of how many bytes.
_SIZES = {_LOGICAL: (1, 4), _INTEGER: (1, 4), _DOUBLE: (1, 8), _COMPLEX: (2, 8), _RAW: (1, 1)}
_HAS_ATTRIBUTES, _HAS_TAG, _LATIN1, _UTF8 = 1 << 9, 1 << 10, 1 << 14, 1 << 15
_OTHER: RObject = {"type": "other"}
_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


def read_r_object(path: Path, encoding: str | None = None) -> RObject:
    """What a file holds. The objects of a workspace are a named list. `encoding` overrides that of the R session."""
    with damage_refused(), opened(path) as file:
        stream, is_workspace = open_stream(file)
        saved = _Reader(stream, encoding).file()
        if not is_workspace:
            return dict(saved)
        visible = {name: item for name, item in _attributes(saved).items() if name[0] != "."}
        return _object("list", list(visible.values()), {"names": _object("character", list(visible))})


@contextmanager
def damage_refused() -> Iterator[None]:
    """For the work on what a file holds, where a wrong byte can show as almost any error."""
    try:
        yield
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(f"It is damaged, or its text needs encoding= or --encoding ({error}).") from error
    except _DAMAGE as error:
        raise InputError(f"It is damaged, or not from saveRDS() or save() ({error}).") from error


def attribute(item: RObject, name: str) -> list[Any]:
    return list(item.get("attributes", {}).get(name, {}).get("data", []))


class _Reader:
    """A vector or list is read into an RObject, a symbol into text, and a pairlist into (tag, value)s."""

    def __init__(self, stream: Stream, encoding: str | None) -> None:
        self._stream, self._encoding = stream, encoding
        self._integer, self._bytes = stream.integer, stream.string
        self._seen: list[Any] = []

    def file(self) -> Any:
        if (version := self._stream.integers(3)[0]) not in (2, 3):
            raise InputError(f"It has version {version} of R's format. Save it with version = 3.")
        native = self._bytes(self._integer()).decode() if version == 3 else ""
        self._encoding = self._encoding or ("utf-8" if native in ("", "ANSI_X3.4-1968") else native)
        item = self._next()
        # A compressed file is checked against its checksum only at its end.
        if self._stream.file.read(1):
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
        if kind not in (*_SIZES, _TEXT, _LIST):
            self._skip(kind)
            return _OTHER
        if (length := self._length()) > columns.MAX_ROWS or kind in (_COMPLEX, _RAW):
            if kind in _SIZES:
                self._stream.skip(length * _SIZES[kind][0], _SIZES[kind][1])
            else:
                for _ in range(length):
                    self._next()
            return _OTHER | {"length": length}
        if kind == _DOUBLE:
            return _object("double", self._stream.doubles(length))
        if kind == _TEXT:
            return _object("character", self._items(length))
        if kind == _LIST:
            return _object("list", list(map(_as_object, self._items(length))))
        integers = self._stream.integers(length)
        items = integers.astype(object)
        items[integers == NA_INTEGER] = None
        return _object("logical" if kind == _LOGICAL else "integer", items.tolist())

    def _skip(self, kind: int) -> None:
        """Pass over what is not data. Later references count it all the same."""
        if kind in (_ENVIRONMENT, _POINTER, _WEAK_REFERENCE, *_NAMESPACES):
            self._seen.append(_OTHER)
        if kind == _ENVIRONMENT:
            self._integer()
            self._items(4)
        elif kind in _NAMESPACES:
            self._items(self._stream.integers(2)[1])
        elif kind in (_POINTER, _EXPRESSION):
            self._items(2 if kind == _POINTER else self._length())
        elif kind in _PRIMITIVES:
            self._bytes(self._integer())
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
            self._skip_code(self._stream.integers(2)[1])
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
        if (length := self._integer()) == -1:
            return self._integer() * 2**32 + self._integer() % 2**32
        if length < 0:
            raise ValueError("a vector has a negative length")
        return length

    def _next(self) -> Any:
        return self._item(self._integer())


def _expanded(kind: str, state: Any) -> RObject:
    """R saves 1:n, a sorted vector and as.character(x) in forms of their own."""
    if kind.startswith("wrap_"):
        return dict(state[0][1] if isinstance(state, list) else state["data"][0])
    if kind == "deferred_string":
        (_, numbers), (_, penalty) = state
        if numbers["type"] == "other":
            return dict(numbers)
        # R never writes an integer with an exponent.
        bias = penalty["data"][0] if numbers["type"] == "double" else 99
        return _object("character", [_as_character(number, bias) for number in _values(numbers)])
    if kind not in ("compact_intseq", "compact_realseq"):
        return _OTHER
    length, first, step = _values(state)
    if length > columns.MAX_ROWS:
        return _OTHER | {"length": int(length)}
    sequence = first + step * np.arange(length)
    if kind == "compact_intseq":
        return _object("integer", sequence.astype(int).tolist())
    return _object("double", sequence)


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


def _object(kind: str, data: object, attributes: dict[str, RObject] | None = None) -> RObject:
    return {"type": kind, "data": data, "attributes": attributes or {}}
