"""The figures and tables that belong to a report. Its page lists them, so that the next report can remove them."""

import base64
import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

# A model file is neither, and may be in use.
_SUFFIXES = (".svg", ".png", ".csv")
_ENTRY = '<meta name="rparity-file" content="{} {}">\n'
_UNLISTED_TABLES = ("measures.csv", "groups.csv", "pooled.csv", "steps.csv", "performance.csv")
_SECONDS_TO_WRITE = 60


def with_inventory(page: str, contents: Mapping[str, bytes]) -> str:
    """The page, with the name and the SHA-256 of each file in its head."""
    return page.replace("</head>", "".join(_entry(*file) for file in contents.items()) + "</head>", 1)


def files_of(page: Path) -> list[Path]:
    """Those beside the page that were written with it, and have not been changed since."""
    if not page.is_file():
        return []
    text = page.read_text("utf-8", errors="replace")
    files = [path for path in page.parent.iterdir() if path.suffix in _SUFFIXES and path.is_file()]
    files = [path for path in files if not path.is_symlink()]
    if listed := re.findall(_ENTRY.format(r"(\S+)", r"\w+"), text):
        return [path for path in files if _word(path.name) in listed and _entry(path.name, path.read_bytes()) in text]
    return _unlisted(files, text, page.stat().st_mtime) if '<p class="note">Software: rparity ' in text else []


def _unlisted(files: list[Path], text: str, written: float) -> list[Path]:
    """A page from before there were lists holds each of its SVG files, and was the last of its files to be written."""
    files = [path for path in files if 0 <= written - path.stat().st_mtime < _SECONDS_TO_WRITE]
    drawings = (path for path in files if path.suffix == ".svg")
    shown = {path.stem for path in drawings if f'base64,{base64.b64encode(path.read_bytes()).decode()}"' in text}
    return [path for path in files if path.name in _UNLISTED_TABLES or (path.stem in shown and path.suffix != ".csv")]


def _entry(name: str, content: bytes) -> str:
    return _ENTRY.format(_word(name), hashlib.sha256(content).hexdigest())


def _word(name: str) -> str:
    return quote(name, errors="backslashreplace")
