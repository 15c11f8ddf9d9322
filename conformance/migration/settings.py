"""The TOML file that goes with a comparison: what to compare, how closely, and how the two sides line up."""

from __future__ import annotations

import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd

from conformance.excuses import look_up
from conformance.tolerance import LEVELS, RELATIVE, Tolerance
from pyimpl.core.errors import InputError, listing, suggestion
from pyimpl.formula.functions import level_label

_REASONS = ("ignore", "accept", "missing", "public")
# The kind of each table's values, and an example of a line.
_TABLES: dict[str, tuple[Any, str]] = {
    "quantities": (str, 'coef = "coef(fit)"'),
    "calls": (list, 'line-12-coxph = ["coef", "se"]'),
    "tolerances": (dict, 'se = { rtol = 1e-4, reason = "..." }'),
    "names": (str, '"Std. Error" = "se"'),
    "factors": (list, 'sex = ["m", "f"]'),
} | dict.fromkeys(_REASONS, (str | dict, 'se = "The reason."'))


@dataclass(frozen=True)
class Settings:
    """`tolerances` are by quantity or pattern, in the file's order. `names` maps R's names to Python's.

    `reasons` has the tables that give one by pattern, under the names of a Case's fields. `text` is the file's.
    """

    tolerance: Tolerance = RELATIVE
    tolerances: Mapping[str, Tolerance] = field(default_factory=dict)
    keys: tuple[str, ...] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    factors: Mapping[str, list[Any]] = field(default_factory=dict)
    quantities: Mapping[str, str] = field(default_factory=dict)
    reasons: Mapping[str, Any] = field(default_factory=dict)
    text: str = ""
    calls: Mapping[str, list[str]] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path | None) -> Self:
        if path is None:
            return cls()
        try:
            return cls._from_toml(path.read_text("utf-8-sig"))
        except (ValueError, OverflowError, RecursionError) as error:
            raise InputError(f"{path.name}: {error}") from error

    @classmethod
    def _from_toml(cls, text: str) -> Self:
        file = tomllib.loads(text)
        _check_keys(file, ("keys", *_TABLES), "The file")
        keys, tables = file.get("keys", []), {name: file.get(name, {}) for name in _TABLES}
        if not (isinstance(keys, list) and all(isinstance(key, str) for key in keys)):
            raise ValueError('keys must be a list of column names, such as ["id"].')
        for name, (kind, example) in _TABLES.items():
            if not (isinstance(tables[name], dict) and all(isinstance(item, kind) for item in tables[name].values())):
                raise ValueError(f"[{name}] takes lines such as {example}. Quote a name that has a dot or a $.")
        tolerances = {pattern: _tolerance(pattern, entry) for pattern, entry in tables["tolerances"].items()}
        reasons = {name: {key: _reason(name, key, entry) for key, entry in tables[name].items()} for name in _REASONS}
        default = tolerances.pop("*", RELATIVE)
        given = {name: tables[name] for name in ("names", "factors", "quantities", "calls")}
        return cls(default, tolerances, tuple(keys), reasons=reasons, text=text, **given)

    def case_fields(self) -> dict[str, Any]:
        return {"tolerance": self.tolerance, "tolerances": self.tolerances, **self.reasons}

    def check_used(self, quantities: Collection[str]) -> None:
        """A mistyped name would leave its quantity at the default tolerance without a word."""
        for pattern in self.tolerances if quantities else ():
            if not any(look_up(name, {pattern: True}) for name in quantities):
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
        if entry.keys() & {"rtol", "atol"} or str(entry["level"]) not in LEVELS:
            raise ValueError(f"The tolerance of {pattern} takes rtol and atol, or a level from {listing(LEVELS)}.")
        level = LEVELS[entry["level"]]
        return Tolerance(f"for {pattern}", level.rtol, 0, str(entry.get("reason", level.reason)))
    limits = [entry.get("rtol", 0), entry.get("atol", 0)]
    if not entry.keys() & {"rtol", "atol"} or any(type(limit) not in (int, float) for limit in limits):
        raise ValueError(f"The tolerance of {pattern} needs rtol or atol as a number, such as rtol = 1e-4.")
    return Tolerance(f"for {pattern}", limits[0], limits[1], str(entry.get("reason", "")))


def _reason(table: str, pattern: str, entry: str | dict[str, Any]) -> str:
    if isinstance(entry, dict):
        _check_keys(entry, ("reason",), f"{pattern} under [{table}]")
    reason = entry.get("reason") if isinstance(entry, dict) else entry
    if not (isinstance(reason, str) and reason.strip()):
        raise ValueError(f"{pattern} under [{table}] needs a reason, which the report prints.")
    return reason


def _check_keys(table: dict[str, Any], known: Collection[str], what: str) -> None:
    for key in table:
        if key not in known:
            raise ValueError(f"{what} has the unknown setting {key!r}. {suggestion(key, known)}")
