"""What a user's Python code was seen to import and read."""

from __future__ import annotations

import os
import re
import site
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import Distribution, distributions, version
from pathlib import Path
from typing import Any

_OURS = ("conformance", "pyimpl", "rbridge", "rparity_fixtures")
_SYSTEM = ("/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share")
_MODULE_FILE = re.compile(r"^(\w+)(?:[/.][^,\n]*)?\.(?:py|so|pyd),", re.MULTILINE)
_watched: list[set[str]] = []


@dataclass
class PythonUse:
    """The user's own modules, the other files that Python opened to read, and the versions of what was loaded."""

    code: list[Path] = field(default_factory=list)
    data: list[Path] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)


@contextmanager
def watching(use: PythonUse) -> Iterator[None]:
    """Fills `use` as the block ends. The modules are all those of the process, except for tests."""
    _listen()
    opened: set[str] = set()
    started = time.time()
    _watched.append(opened)
    try:
        yield
    finally:
        _watched.pop()
        modules = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())}
        own = [file for name, file in modules.items() if name != "__main__" and file and _is_users(file)]
        code = {Path(file) for file in own if not Path(file).name.startswith(("test_", "conftest."))}
        read = {Path(file) for file in opened if _is_users(file) and not file.endswith((".py", ".pyc"))}
        use.code = sorted(path for path in code if path.is_file())
        use.data = sorted(path for path in read if _is_input(path, started))
        owners = {_name(owner) for owner, offered in _installed() if not offered.isdisjoint(modules)}
        use.versions = {name: _version(name) for name in sorted(filter(None, owners), key=str.casefold)}


@cache
def _listen() -> None:
    """Once, since an audit hook cannot be removed."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and _watched and not isinstance(arguments[0], int) and not arguments[2] & os.O_WRONLY:
            with suppress(OSError):
                _watched[-1].add(os.path.abspath(os.fsdecode(arguments[0])))  # noqa: PTH100

    sys.addaudithook(hook)


def _is_users(file: str) -> bool:
    return not file.startswith(_not_users())


def _is_input(path: Path, started: float) -> bool:
    """Not what this run wrote, nor a library's settings or cache in a hidden folder of the home."""
    hidden = str(path).startswith((os.path.expanduser("~/."), os.environ.get("MPLCONFIGDIR") or "\0"))  # noqa: PTH111
    in_use = path.is_relative_to(Path.cwd())
    packaging = any(part.endswith((".egg-info", ".dist-info")) for part in path.parts)
    return (
        path.is_file()
        and (in_use or not hidden)
        and not packaging
        and not started <= path.stat().st_mtime <= time.time()
    )


@cache
def _not_users() -> tuple[str, ...]:
    libraries = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib", "scripts")]
    ours = [str(Path(file).parent) for name in _OURS if (file := getattr(sys.modules.get(name), "__file__", None))]
    scratch = [tempfile.gettempdir()] if "RPARITY_SCRATCH" in os.environ else []
    folders = (*libraries, *site.getsitepackages(), site.getusersitepackages(), *ours, *scratch, *_SYSTEM)
    return tuple(folder + os.sep for folder in folders)


@cache
def _installed() -> list[tuple[Distribution, set[str]]]:
    """Each library with its top-level modules. `packages_distributions` takes half a second, for its Path objects."""
    return [(library, _top_level(library)) for library in distributions()]


def _top_level(library: Distribution) -> set[str]:
    if declared := (library.read_text("top_level.txt") or "").split():
        return set(declared)
    files = library.read_text("RECORD") or "".join(f"{file},\n" for file in library.files or ())
    return set(_MODULE_FILE.findall(files))


@cache
def _name(library: Distribution) -> str | None:
    return next(iter(library.metadata.get_all("Name") or ()), None)


_version = cache(version)
