"""Removing an earlier run's report, so that its verdict cannot be taken for that of a run that fails."""

from contextlib import suppress
from pathlib import Path

# What stands near the start of each of our files. A user's own file of the same name is left alone.
_MARKS = {
    "report.json": b'"format": "rparity-report"',
    "junit.xml": b'<testsuite name="rparity ',
    "report.html": b"<title>Agreement between ",
}


def withdraw(folder: Path) -> None:
    ours = [name for name, mark in _MARKS.items() if mark in _start_of(folder / name)]
    for name in [*ours, "summary.md"] if ours else ():
        (folder / name).unlink(missing_ok=True)


def _start_of(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(1000)
    return b""
