"""The TOML file that goes with a comparison: tolerances, key columns, names and factor levels."""

from __future__ import annotations

import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

import pandas as pd

from conformance.tolerance import ARITHMETIC, EXACT, ITERATIVE, Tolerance
from pyimpl.core.errors import InputError, listing, suggestion
from pyimpl.formula.functions import level_label

_LEVELS = {tolerance.name: tolerance for tolerance in (EXACT, ARITHMETIC, ITERATIVE)}


@dataclass(frozen=True)
class Settings:
    """`tolerances` are by quantity or pattern, in the file's order. `names` maps R's names to Python's."""

    tolerance: Tolerance = ITERATIVE
    tolerances: Mapping[str, Tolerance] = field(default_factory=dict)
    keys: tuple[str, ...] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    factors: Mapping[str, list[Any]] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path | None) -> Self:
        if path is None:
            return cls()
        try:
            return cls._from_toml(tomllib.loads(path.read_text("utf-8-sig")))
        except (ValueError, OverflowError, RecursionError) as error:
            raise InputError(f"{path.name}: {error}") from error

    @classmethod
    def _from_toml(cls, file: dict[str, Any]) -> Self:
        _check_keys(file, ("keys", "tolerances", "names", "factors"), "The file")
        keys, tables = file.get("keys", []), {name: file.get(name, {}) for name in ("tolerances", "names", "factors")}
        if not (isinstance(keys, list) and all(isinstance(key, str) for key in keys)):
            raise ValueError('keys must be a list of column names, such as ["id"].')
        for name, kind, example in (
            ("tolerances", dict, 'se = { rtol = 1e-4, reason = "..." }'),
            ("names", str, '"Std. Error" = "se"'),
            ("factors", list, 'sex = ["m", "f"]'),
        ):
            if not (isinstance(tables[name], dict) and all(isinstance(item, kind) for item in tables[name].values())):
                raise ValueError(f"[{name}] takes lines such as {example}. Quote a name that has a dot or a $.")
        tolerances = {pattern: _tolerance(pattern, entry) for pattern, entry in tables["tolerances"].items()}
        return cls(tolerances.pop("*", ITERATIVE), tolerances, tuple(keys), tables["names"], tables["factors"])

    def patterns(self) -> dict[str, Tolerance]:
        """The tolerances as a Case takes them. One for a list or table holds for all that is in it."""
        return dict(self.tolerances) | {f"{pattern}$*": tolerance for pattern, tolerance in self.tolerances.items()}

    def check_used(self, quantities: Collection[str]) -> None:
        """A mistyped name would leave its quantity at the default tolerance without a word."""
        for pattern in self.tolerances if quantities else ():
            if not any(fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}$*") for name in quantities):
                raise InputError(f"No quantity takes the tolerance for {pattern!r}. {suggestion(pattern, quantities)}")

    def with_factors(self, data: pd.DataFrame) -> pd.DataFrame:
        data = data.copy()
        for name, levels in self.factors.items():
            if name not in data:
                raise InputError(f"[factors] names {name!r}, which is not a column. {suggestion(name, data.columns)}")
            labels = data[name].astype(object).map(level_label, na_action="ignore")
            order = list(dict.fromkeys(map(level_label, levels)))
            if unlisted := [label for label in labels.dropna().unique() if label not in order]:
                raise InputError(f"{name} has the values {listing(unlisted)}. Add them to its levels in [factors].")
            data[name] = pd.Categorical(labels, order)
        return data


def _tolerance(pattern: str, entry: dict[str, Any]) -> Tolerance:
    _check_keys(entry, ("rtol", "atol", "level", "reason"), f"The tolerance of {pattern}")
    if "level" in entry:
        if entry.keys() & {"rtol", "atol"} or str(entry["level"]) not in _LEVELS:
            raise ValueError(f"The tolerance of {pattern} takes rtol and atol, or a level from {listing(_LEVELS)}.")
        level = _LEVELS[entry["level"]]
        return Tolerance(f"for {pattern}", level.rtol, level.atol, str(entry.get("reason", level.reason)))
    limits = [entry.get("rtol", 0), entry.get("atol", ITERATIVE.atol)]
    if not entry.keys() & {"rtol", "atol"} or any(type(limit) not in (int, float) for limit in limits):
        raise ValueError(f"The tolerance of {pattern} needs rtol or atol as a number, such as rtol = 1e-4.")
    return Tolerance(f"for {pattern}", limits[0], limits[1], str(entry.get("reason", "")))


def _check_keys(table: dict[str, Any], known: Collection[str], what: str) -> None:
    for key in table:
        if key not in known:
            raise ValueError(f"{what} has the unknown setting {key!r}. {suggestion(key, known)}")
