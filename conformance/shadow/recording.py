"""The calls that R recorded, as rbridge/calls.R writes them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import Any, Self

import numpy as np
import pandas as pd

from conformance.case import case_id
from rbridge import RArray
from rbridge.errors import ConversionError
from rbridge.values import RValue, decode
from rbridge.wire import Wire, unpack


@dataclass(frozen=True, eq=False)
class Argument:
    """A value that R passed. `code` is how the script wrote it, and it is `constant` if that names no variable.

    The `kind` is "null", "array", "surv", "table", "list", "formula", "family", "code" or "other". `result` is the
    number of the recorded call that gave this very value. A table and a formula have `columns`, and a list has `items`
    under their names, which may be empty. `about` has the rest, such as a family's link.
    """

    kind: str
    code: str = ""
    constant: bool = False
    classes: tuple[str, ...] = ()
    result: int | None = None
    array: RArray | None = None
    columns: Mapping[str, Argument] = field(default_factory=dict)
    items: Sequence[tuple[str, Argument]] = ()
    about: Mapping[str, list[Any]] = field(default_factory=dict)

    @cached_property
    def series(self) -> pd.Series[Any]:
        """The values of an array, column by column."""
        assert self.array is not None
        return as_series(self.array)

    def results(self) -> list[int]:
        """The calls that it, or anything in it, came from."""
        own = [] if self.result is None else [self.result]
        return own + [number for _, item in self.items for number in item.results()]


@dataclass(frozen=True, eq=False)
class Site:
    """A place in the code, and the `function` that was called there. `text` is the statement, as it is written.

    Of the calls that were `made`, some `failed` in R, and some were `unsampled`, or `forked` into another process.
    """

    function: str
    file: str
    line: int
    text: str = ""
    variable: str = ""
    made: int = 0
    failed: int = 0
    unsampled: int = 0
    forked: bool = False

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.file else f"line {self.line}"

    @property
    def name(self) -> str:
        return case_id(f"{self.place}-{self.function.partition('::')[2]}")

    @property
    def called(self) -> str:
        """The function as the script names it, which is the generic of a method."""
        words = self.function.partition("::")[2].split(".")
        names = (".".join(words[:end]) for end in range(len(words), 0, -1))
        return next((name for name in names if f"{name}(" in self.text), words[0])


@dataclass(frozen=True, eq=False)
class Recorded:
    """One call. `quantities`, `right` and `facts` are what its adapter's R code gave, unless there was a `problem`.

    `state` is R's .Random.seed before the call, and `seeds` are the last numbers that set.seed was given.
    """

    number: int
    site: Site
    arguments: Mapping[str, Argument]
    quantities: RValue
    right: RValue
    facts: Mapping[str, Any]
    warnings: list[str]
    state: RArray | None
    seeds: list[int]
    problem: str | None


@dataclass(frozen=True)
class Recording:
    """`calls` are in the order in which they ended. At most `sample` were recorded at each site."""

    sites: list[Site]
    calls: list[Recorded]
    pool: list[RArray]
    sample: float

    @classmethod
    def read(cls, content: bytes) -> Self:
        parts = _members(unpack(content))
        pool = [array for item in parts["pool"]["data"] if isinstance(array := decode(item), RArray)]
        script = "".join(_plain(parts["script"]) or ())
        sites = [_site(_plain(item), script) for item in parts["sites"]["data"]]
        calls = [_recorded(number, _members(item), sites, pool) for number, item in enumerate(parts["records"]["data"])]
        for line, count in Counter(_plain(parts["forked"])).items():
            function, file, number = line.split("\t")
            sites.append(Site(function, _file(file, script), int(number), made=count, forked=True))
        return cls(sites, calls, pool, _plain(parts["sample"])[0])


def call_names(calls: Sequence[Recorded]) -> list[str]:
    """Each call's name in its script, such as "line-12-coxph". One that comes again is numbered."""
    seen, names = Counter[str](), []
    for call in calls:
        seen[name := call.site.name] += 1
        names.append(name if seen[name] == 1 else f"{name}-{seen[name]}")
    return names


def as_series(array: RArray) -> pd.Series[Any]:
    values, missing = array.values.ravel(order="F"), array.missing.ravel(order="F")
    if array.levels is not None:
        return pd.Series(pd.Categorical(values, list(dict.fromkeys(array.levels)), array.ordered))
    if values.dtype == bool and missing.any():
        return pd.Series(pd.arrays.BooleanArray(values, missing))
    return pd.Series(values.astype(np.float64) if values.dtype.kind in "iu" else values)


def _site(found: dict[str, list[Any]], script: str) -> Site:
    function, file, text, variable = ("".join(found[key] or ()) for key in ("name", "file", "text", "variable"))
    line, made, failed, unsampled = (int(found[key][0]) for key in ("line", "made", "failed", "unsampled"))
    return Site(function, _file(file, script), line, text, variable, made, failed, unsampled)


def _file(path: str, script: str) -> str:
    """The script itself goes without a name."""
    return "" if path == script else PurePath(path).name


def _recorded(number: int, parts: dict[str, Wire], sites: list[Site], pool: list[RArray]) -> Recorded:
    found = {name: _plain(item) for name, item in parts.items() if name not in ("quantities", "right")}
    try:
        quantities, right = (decode(parts[name]) if name in parts else None for name in ("quantities", "right"))
    except ConversionError as error:
        quantities, right, found["problem"] = None, None, [str(error)]
    return Recorded(
        number,
        sites[int(found["site"][0])],
        {name: _argument(item, pool) for name, item in (found.get("arguments") or {}).items()},
        quantities,
        right,
        found.get("facts") or {},
        found["warnings"],
        pool[found["state"][0] - 1] if found["state"] else None,
        found["seeds"],
        "".join(found.get("problem", ())) or None,
    )


def _argument(found: dict[str, Any], pool: list[RArray]) -> Argument:
    about = {key: value for key, value in found.items() if value is not None}
    items = [_argument(item, pool) for item in about.pop("items", ())]
    return Argument(
        about.pop("kind")[0],
        "".join(about.pop("code", ())),
        any(about.pop("constant", ())),
        tuple(about.pop("class", ())),
        about.pop("result")[0] - 1 if "result" in about else None,
        pool[about.pop("at")[0] - 1] if "at" in about else None,
        {name: _argument(item, pool) for name, item in (about.pop("columns", None) or {}).items()},
        list(zip(about.pop("names", None) or [""] * len(items), items, strict=True)),
        about,
    )


def _members(wire: Wire) -> dict[str, Wire]:
    return dict(zip(wire["attributes"]["names"]["data"], wire["data"], strict=True))


def _plain(wire: Wire) -> Any:
    """A vector is a list of its values, and a list with names is a dict."""
    if wire["type"] == "NULL":
        return None
    if wire["type"] != "list":
        return wire["data"].tolist() if wire["type"] == "double" else wire["data"]
    if "names" in wire["attributes"]:
        return {name: _plain(item) for name, item in _members(wire).items()}
    return list(map(_plain, wire["data"]))
