"""The numbers and strings that R's files are made of, in their binary form and in their ASCII form."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from pyimpl.core.types import Floats

NA_INTEGER = -(2**31)
_NA_DOUBLE = 0x7FF00000000007A2
_ESCAPES = dict(zip(b"ntvbrfa", b"\n\t\v\b\r\f\a", strict=True))
_BLOCK = 2**20


@dataclass(frozen=True)
class _Binary:
    file: BinaryIO

    def integer(self) -> int:
        return int.from_bytes(self.string(4), signed=True)

    def integers(self, count: int) -> NDArray[np.int32]:
        return np.frombuffer(self.string(4 * count), ">i4")

    def doubles(self, count: int) -> Floats:
        return np.frombuffer(self.string(8 * count), ">f8").astype(np.float64)

    def string(self, length: int) -> bytes:
        if len(content := self.file.read(length)) != length:
            raise EOFError("it ends too soon")
        return content

    def skip(self, count: int, width: int) -> None:
        """Pass over numbers of `width` bytes each, without holding them."""
        for done in range(0, count, _BLOCK):
            self.string(width * min(count - done, _BLOCK))


@dataclass(frozen=True)
class _Ascii:
    """Each number or string is a line."""

    file: BinaryIO

    def integer(self) -> int:
        return int(self.integers(1)[0])

    def integers(self, count: int) -> NDArray[np.int32]:
        return np.array([NA_INTEGER if line == b"NA" else int(line) for line in self._lines(count)], dtype=np.int32)

    def doubles(self, count: int) -> Floats:
        # With ascii = NA, R writes hexadecimal digits.
        lines = [line.decode() for line in self._lines(count)]
        numbers = (0 if line == "NA" else float.fromhex(line) if "x" in line else float(line) for line in lines)
        values = np.fromiter(numbers, float)
        values.view(np.int64)[[place for place, line in enumerate(lines) if line == "NA"]] = _NA_DOUBLE
        return values

    def string(self, length: int) -> bytes:
        def unescaped(escape: re.Match[bytes]) -> bytes:
            return bytes([int(escape[1], 8) if escape[1] else _ESCAPES.get(escape[2][0], escape[2][0])])

        if len(content := re.sub(rb"\\(?:([0-7]{1,3})|(.))", unescaped, self._lines(1)[0])) != length:
            raise ValueError("a string has another length than it should")
        return content

    def skip(self, count: int, width: int) -> None:
        for done in range(0, count, _BLOCK):
            self._lines(min(count - done, _BLOCK))

    def _lines(self, count: int) -> list[bytes]:
        if len(lines := list(map(bytes.strip, islice(self.file, count)))) != count:
            raise EOFError("it ends too soon")
        return lines


Stream = _Binary | _Ascii


def open_stream(file: BinaryIO) -> tuple[Stream, bool]:
    """The stream that the first lines announce, and whether it is a workspace."""
    line = file.readline(8)
    if is_workspace := line.startswith((b"RDX", b"RDA")):
        line = file.readline(8)
    if line not in (b"X\n", b"A\n", b"A\r\n"):
        raise ValueError("it is not in R's format")
    return (_Binary if line == b"X\n" else _Ascii)(file), is_workspace
