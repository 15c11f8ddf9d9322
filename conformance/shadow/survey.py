"""Which of a project's statistical calls have an adapter, from its code alone."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from conformance.migration.script import read_code
from conformance.shadow.adapter import adapters
from conformance.shadow.plan import statistical
from pyimpl import InputError
from rbridge.script import DOCUMENTS, survey_code

COVERED, NO_ADAPTER, BY_OBJECT = "yes", "no", "depends on its object"
_OF_OTHERS = {"renv", "packrat", "node_modules"}


class Function(NamedTuple):
    """`covered` is one of the three words above, and `python` the call that repeats it."""

    name: str
    covered: str
    python: str
    places: list[str]


@dataclass(frozen=True)
class Survey:
    """`absent` are the packages that this R lacks, and `unread` the files that it could not parse."""

    functions: list[Function]
    n_files: int
    absent: list[str]
    unread: list[str]

    @classmethod
    def of(cls, path: Path, rscript: Path | None, timeout: float) -> Self:
        """Of one file, or of all that are in a folder."""
        files = {path.name: path} if path.is_file() else _code_in(path)
        code, unread = {}, []
        for name, file in files.items():
            try:
                code[name] = read_code(file)
            except InputError:
                unread.append(name)
        if not code:
            raise InputError(f"{path} has no .R, .Rmd or .qmd file in UTF-8.")
        found: Any = survey_code(code, statistical(), rscript, timeout)
        absent, places = found["absent"].values.tolist(), defaultdict(list)
        for file, line, name, package in _rows(found["calls"]):
            places[f"{package}::{name}" if package else name].append(f"{file}:{line:.0f}")
        for file, line, name, _ in _rows(found["unknown"]):
            for package in [package for package in absent if _adapters_of(f"{package}::{name}")][:1]:
                places[f"{package}::{name}"].append(f"{file}:{line:.0f}")
        functions = [_function(name, at) for name, at in places.items()]
        functions.sort(key=lambda one: ([NO_ADAPTER, BY_OBJECT, COVERED].index(one.covered), one.name.casefold()))
        return cls(functions, len(files), absent, [*unread, *found["unparsed"].values.tolist()])

    def count(self, covered: str) -> int:
        return sum(len(one.places) for one in self.functions if one.covered == covered)


def _code_in(folder: Path) -> dict[str, Path]:
    paths = (
        path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.suffix.lower() in (".r", *DOCUMENTS)
    )
    own = (path for path in paths if not any(part.startswith(".") or part in _OF_OTHERS for part in path.parts))
    return {path.as_posix(): folder / path for path in own if (folder / path).is_file()}


def _rows(table: dict[str, Any]) -> list[tuple[Any, ...]]:
    columns = (table[key].values.tolist() for key in ("file", "line", "name", "package"))
    return list(zip(*columns, strict=True)) if "file" in table else []


def _adapters_of(function: str) -> list[str]:
    """Its own, or else those of its methods."""
    return [function] if function in adapters() else [key for key in adapters() if key.startswith(f"{function}.")]


def _function(name: str, places: list[str]) -> Function:
    if found := _adapters_of(name):
        return Function(name, COVERED, adapters()[found[0]].python, places)
    return Function(name, NO_ADAPTER if "::" in name else BY_OBJECT, "", places)
