"""Writing files so that a killed run leaves the earlier ones whole."""

import os
import tempfile
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path

from pyimpl.core.errors import InputError


def check_writable(folder: Path) -> None:
    """Before a long run, by a trial that leaves nothing behind. The folder need not exist yet."""
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.is_symlink() or path.exists())
        if not nearest.is_dir():
            found = "a file" if nearest.exists() else "a link to nothing"
            raise InputError(f"Cannot write to {folder}, since {nearest} is {found}. It must be a folder.")
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as trial:
            trial.write(b"\n")
    except OSError as error:
        raise InputError(f"Cannot write to {folder} ({error.strerror}). Choose another folder.") from None


def write_atomically(path: Path, content: str | bytes) -> None:
    write_together(path.parent, {path.name: content})


def write_together(folder: Path, contents: Mapping[str, str | bytes], removing: Iterable[Path] = ()) -> None:
    """No file is replaced or removed until all are on the disk, so a full disk leaves no mixture of two reports."""
    folder.mkdir(parents=True, exist_ok=True)
    unfinished = {name: folder / f".{uuid.uuid4().hex}.part" for name in contents}
    try:
        for name, content in contents.items():
            with unfinished[name].open("xb") as file:
                file.write(as_bytes(content))
                file.flush()
                os.fsync(file.fileno())
        for path in removing:
            path.unlink(missing_ok=True)
        for name, path in unfinished.items():
            path.replace(folder / name)
    finally:
        for path in unfinished.values():
            path.unlink(missing_ok=True)


def as_bytes(content: str | bytes) -> bytes:
    """A file's name, or text from JSON, may have characters that UTF-8 cannot hold."""
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content
