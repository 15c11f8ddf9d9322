"""The bytes and the text in a user's file, which may be compressed."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import BinaryIO

import chardet
from xopen import xopen

from pyimpl.core.columns import check_rows
from pyimpl.core.errors import InputError

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
# A few labels cannot tell more apart: with cp1250 among these, España is read as Espańa.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030")
_FOREIGN_WORD = re.compile(rb"[@-~]{0,30}+[\x80-\xff][0-9@-\xff]*")
_REMEDY = "name its encoding with encoding= or --encoding, such as cp1250, cp1252, gb18030 or big5."


def format_suffix(path: Path) -> str:
    """The ending that names the format: ".csv" for data.CSV.gz."""
    return (path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path).suffix.lower()


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """A file's bytes, out of gzip, bzip2, xz or zstd if they are in one."""
    with path.open("rb") as raw:
        try:
            with xopen(raw, "rb", threads=0) as file:
                yield file
        except Exception as error:
            # Each decompressor has its own class of error.
            if isinstance(error, EOFError | OSError) or type(error).__name__ in ("IsalError", "LZMAError", "ZstdError"):
                raise InputError(f"It is damaged ({error}).") from None
            raise


def read_text(path: Path, encoding: str | None) -> tuple[str, str | None]:
    """The text; and, if its encoding is a guess, a sentence that says so."""
    content = _content(path)
    used = encoding or chardet.detect(_sample(content), include_encodings=_ENCODINGS)["encoding"] or "utf-8"
    try:
        text = io.TextIOWrapper(io.BytesIO(content), used).read().removeprefix("\ufeff")
    except LookupError:
        raise InputError(
            f"There is no text encoding {used!r}. Try utf-8, cp1252, gb18030 or utf-16.", "encoding"
        ) from None
    except UnicodeError:
        raise InputError(f"It is not {used} text. Give it the ending of its format, or {_REMEDY}", "encoding") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(
            f"It has a NUL character on line {line}. Give it the ending of its format, or {_REMEDY}", "encoding"
        )
    if encoding or used.lower().startswith("utf") or not (word := re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", text)):
        return text, None
    return text, f"{path.name} was read as {used}, in which it has {word[0]!r}. If that is misspelt, {_REMEDY}"


def _content(path: Path) -> bytes:
    """In blocks, so that a file past the limit is refused before it fills the memory."""
    blocks, n_lines = [], 0
    with opened(path) as file:
        for block in iter(partial(file.read, 2**20), b""):
            n_lines += block.count(b"\n") or block.count(b"\r")
            check_rows(n_lines - 1, "It")
            blocks.append(block)
    return b"".join(blocks)


def _sample(content: bytes) -> bytes:
    """Each word beyond ASCII once, since a table's digits and repeats would drown them. UTF-16 shows in its NULs."""
    if b"\0" in content:
        return content
    lines = filterfalse(bytes.isascii, io.BytesIO(content))
    return b" ".join(dict.fromkeys(word for line in lines for word in _FOREIGN_WORD.findall(line)))
