"""The files that R read for a user's script: how a golden names them, and whether they have changed since."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from conformance.data import sha256
from rbridge.script import FileRead, Script

_LITERAL = re.compile(rb""""[^"\n]*"|'[^'\n]*'|(?<![\w.])\d[\d.]*""")
_NAME = re.compile(rb"[A-Za-z][\w.]*")
_FEW_LITERALS = 20


@dataclass(frozen=True)
class InputFile:
    """`path` starts from the script's folder, unless the script names the file by a full path outside its project.

    `sha256` is None if the script wrote over the file after reading it.
    """

    path: str
    sha256: str | None
    role: Literal["code", "data"]

    @classmethod
    def of(cls, read: FileRead, script: Script) -> Self:
        travels = read.relative or any(map(read.path.is_relative_to, (script.root, script.folder)))
        path = relative_path(read.path, script.path.parent) if travels else read.path.as_posix()
        if not read.unchanged:
            return cls(path, None, "data")
        content = read.path.read_bytes()
        return cls(path, sha256(content), "code" if read.sourced and is_code(content) else "data")

    def place(self, script: Script) -> Path:
        return Path(os.path.normpath(script.path.parent / self.path))

    def content(self, script: Script) -> bytes:
        """The same under either line ending, since git may check a file out with either."""
        return with_plain_line_ends(self.place(script).read_bytes())

    def is_in(self, content: bytes) -> bool:
        plain = with_plain_line_ends(content)
        return any(sha256(form) == self.sha256 for form in (content, plain, plain.replace(b"\n", b"\r\n")))


def with_plain_line_ends(content: bytes) -> bytes:
    """git leaves a file with a NUL alone."""
    return content if b"\0" in content else content.replace(b"\r\n", b"\n")


def is_code(content: bytes) -> bool:
    """A file that is mostly numbers and quoted text, as dump() writes one, is data even though it is run."""
    rest, literals = _LITERAL.subn(b"", content)
    return literals <= max(_FEW_LITERALS, len(_NAME.findall(rest)))


def relative_path(path: Path, start: Path) -> str:
    """Windows has none from one drive to another."""
    path = path.absolute()
    return Path(os.path.relpath(path, start) if path.anchor == start.absolute().anchor else path).as_posix()
