"""Writing files so that a killed run leaves the earlier ones whole."""

import os
import uuid
from collections.abc import Mapping
from pathlib import Path


def write_atomically(path: Path, content: str | bytes) -> None:
    write_together(path.parent, {path.name: content})


def write_together(folder: Path, contents: Mapping[str, str | bytes]) -> None:
    """No file is replaced until all are on the disk, so a full disk leaves no mixture of two reports."""
    folder.mkdir(parents=True, exist_ok=True)
    unfinished = {name: folder / f".{uuid.uuid4().hex}.part" for name in contents}
    try:
        for name, content in contents.items():
            with unfinished[name].open("xb") as file:
                # A file's name, or text from JSON, may have characters that UTF-8 cannot hold.
                file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
        for name, path in unfinished.items():
            path.replace(folder / name)
    finally:
        for path in unfinished.values():
            path.unlink(missing_ok=True)
