"""Where a run came from: its files, its command, its commit, and the versions of what ran."""

import platform
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyimpl
from conformance.data import sha256
from conformance.golden import Golden
from conformance.provenance import relative_path
from conformance.runner import Result

_LIBRARIES = ("rparity", "numpy", "scipy", "pandas", "formulaic")


def files_of(results: Sequence[Result], given: Mapping[Path, str]) -> dict[Path, str]:
    """Each file that took part, once, with its role. `given` are those that the user named."""
    found: dict[Path, str] = {}
    for result in results:
        seen = [(path, f"{role} that R read") for path, role in result.r_files().items()]
        seen += [(path, "code that Python imported") for path in result.python.code]
        seen += [(path, "data that Python read") for path in result.python.data]
        for path, role in [*given.items(), *seen]:
            found.setdefault(path.resolve(), role)
    return {path: role for path, role in found.items() if path.is_file()}


def described_files(files: Mapping[Path, str], start: Path) -> list[dict[str, str]]:
    """From `start`, sha256sum confirms each hash at its `path`."""
    return [
        {"name": path.name, "path": relative_path(path, start), "role": role, "sha256": sha256(path.read_bytes())}
        for path, role in files.items()
    ]


def command_line() -> str:
    """Under the program's own name, however it was started."""
    program = Path(sys.argv[0])
    name = program.parent.name if program.name == "__main__.py" else program.stem
    return shlex.join(["rparity" if name == "conformance" else name, *sys.argv[1:]])


def commit_of(folder: Path) -> dict[str, Any] | None:
    """The commit that is checked out there, and whether a tracked file has changed since; or None without one."""

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
        return subprocess.run(command, capture_output=True, check=True, timeout=60).stdout.decode().strip()

    with suppress(OSError, subprocess.SubprocessError):
        return {"commit": git("rev-parse", "HEAD"), "changed": bool(git("status", "--porcelain", "-uno"))}
    return None


def python_versions(results: Sequence[Result]) -> dict[str, str]:
    """Of our own libraries, and of all that was loaded where a port ran."""
    ours = {"Python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
    return ours | {name: found for result in results for name, found in result.python.versions.items()}


def r_versions(answers: Sequence[Golden | None]) -> dict[str, list[str]]:
    return by_name({pair for answer in answers if answer for pair in answer.versions.items()})


def by_name(pairs: set[tuple[str, str]]) -> dict[str, list[str]]:
    names = sorted({name for name, _ in pairs}, key=lambda name: (name != "R", name.lower()))
    return {name: sorted(found for other, found in pairs if other == name) for name in names}


@cache
def source_hash() -> str:
    """Identifies the statistical code that ran, also between releases."""
    root = Path(pyimpl.__file__).parent
    files = sorted((path.relative_to(root).as_posix(), sha256(path.read_bytes())) for path in root.rglob("*.py"))
    return sha256("".join(f"{digest}  {name}\n" for name, digest in files))
