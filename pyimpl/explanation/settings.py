"""Invented patients, who have each predictor's reference value unless they are given another."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pyimpl.core.columns import is_number
from pyimpl.core.errors import InputError, listing, suggestion
from pyimpl.formula.expressions import Expression
from pyimpl.formula.functions import Factor, as_column, as_factor, level_label
from pyimpl.regression.fit import Fit, check_fit_with_errors
from pyimpl.regression.glm_fit import GlmFit

Setting: TypeAlias = Mapping[str, Any]
"""Values by the names of the data's columns."""

MAX_SETTINGS = 100_000
# The values at which the groups of a cut are looked for.
_PROBES = 2001


def check_explained(fit: object) -> Fit | GlmFit:
    """Any fit with a covariance, or a linear model."""
    if not isinstance(fit, GlmFit):
        return check_fit_with_errors(fit, pooled=True)
    if (fit.family, fit.link) != ("gaussian", "identity"):
        raise InputError(
            "Of the fits from glm(), this takes only a linear model. Use summary() or drop_terms().", "fit"
        )
    if not fit.df:
        raise InputError("The fit has as many coefficients as rows, so it has no standard errors.", "fit")
    return fit


class Settings:
    """The columns that a fit reads, with the values at which it is described. `at` replaces reference values.

    Attributes:
        predictors: The columns that some coefficient needs, in the order of the formula.
        strata: Those that a stratum needs.
        offsets: Those that an offset needs.
        groups: For each column that the model takes as a factor, a value of it under each level.
        reference: The value at which each column is held.
    """

    def __init__(self, fit: Fit | GlmFit, at: Setting | None) -> None:
        self._ranges: dict[Any, Any] = {}
        self._factors: dict[str, Factor] = {}
        for part in fit.parts if isinstance(fit, Fit) else (fit,):
            self._ranges |= part.ranges.to_dict("index")
            self._factors |= {name: own for name, own in part.frame.sources.items() if isinstance(own, Factor)}
        self._design = design = fit.predictor.design
        self._reads = {label: Expression(label).columns for label in design.variables}
        in_terms = set(design.in_terms) - set(design.strata)
        self.predictors, self.strata, self.offsets = (
            [name for name in self._ranges if any(name in self._reads[label] for label in labels)]
            for labels in (in_terms, design.strata, design.offsets)
        )
        self.groups = {name: groups for name in self._ranges if (groups := self._groups(name))}
        self.reference = {name: self._reference(name) for name in self._ranges}
        for name, values in self.checked(at or {}, "at").items():
            if len(values) != 1:
                raise InputError(f"at holds {name} at one value, and has {len(values)}.", "at")
            self.reference[name] = values[0]

    def checked(self, setting: Setting, option: str) -> dict[str, list[Any]]:
        """A list of values for each column, in the order of the formula."""
        if not isinstance(setting, Mapping):
            raise InputError(f"{option} must be a dict of values by predictor, not a {type(setting).__name__}.", option)
        for name in setting:
            self.check_name(name, option)
        return {name: self.values(name, setting[name], option) for name in self._ranges if name in setting}

    def check_name(self, name: object, option: str) -> None:
        if not isinstance(name, str) or name not in self._ranges:
            raise InputError(f"The fit has no predictor {name!r}. {suggestion(str(name), self._ranges)}", option)

    def values(self, name: str, given: Any, option: str) -> list[Any]:
        """One value of a column, or several, as `rows` takes them."""
        values = list(given) if pd.api.types.is_list_like(given) else [given]
        if not values:
            raise InputError(f"{option} has no value for {name}.", option)
        if name not in self._factors:
            if wrong := [value for value in values if not (is_number(value) or isinstance(value, bool | np.bool_))]:
                raise InputError(f"{name} takes finite numbers, not {listing(wrong)}.", option)
            return list(map(float, values))
        known = self._ranges[name]["levels"]
        by_label = {level_label(level): level for level in known}
        if self._factors[name].kind == "logical":
            by_label |= {str(int(level)): level for level in known}
        if wrong := [value for value in values if level_label(value) not in by_label]:
            raise InputError(f"{name} has the levels {listing(known, 12)}, not {listing(wrong)}.", option)
        return [by_label[level_label(value)] for value in values]

    def effect_range(self, name: str) -> tuple[Any, Any] | None:
        """The two values that an effect compares, or None if each level is compared with the reference."""
        low, high = self._ranges[name]["low"], self._ranges[name]["high"]
        return None if pd.isna(low) or (name in self.groups and name not in self._factors) else (low, high)

    def is_discrete(self, name: str) -> bool:
        """Whether the model knows no values of a column between its levels."""
        return name in self.groups and bool(self.plotted(name, 0))

    def plotted(self, name: str, n_points: int) -> list[Any]:
        """The values along which a curve is drawn."""
        own = self._ranges[name]
        if isinstance(own["levels"], tuple):
            return list(own["levels"])
        if name in self.groups and list(self.groups[name]) == list(map(level_label, self.groups[name].values())):
            return list(self.groups[name].values())
        return list(np.linspace(own["plot_low"], own["plot_high"], n_points).tolist())

    def few(self, name: str) -> list[Any]:
        """The values that each get a curve of their own: the levels, or else the quartiles."""
        own = self._ranges[name]
        if name in self.groups:
            return list(self.groups[name].values())
        return list(own["levels"] or dict.fromkeys([own["low"], own["reference"], own["high"]]))

    def rows(self, changes: Sequence[Setting]) -> pd.DataFrame:
        """A patient for each change from the reference, with the types of the fit's data."""
        held = self.reference.items()
        return pd.DataFrame({name: self._column(name, [one.get(name, own) for one in changes]) for name, own in held})

    def describe(self, names: Sequence[str]) -> str:
        return ", ".join(f"{name} = {shown(self.reference[name])}" for name in names)

    def interacting(self) -> list[str]:
        """The columns whose values change the effect of another."""
        together = (
            {name for label, _ in column.parts for name in self._reads[label]} for column in self._design.columns
        )
        found = {name for names in together if len(names) > 1 for name in names}
        return [name for name in self._ranges if name in found]

    def _column(self, name: str, values: list[Any]) -> Any:
        if name not in self._factors:
            return np.array(values, dtype=float)
        source = self._factors[name]
        position = {level: code for code, level in enumerate(source.levels)}
        codes = np.array([position[level_label(value)] for value in values], dtype=np.intp)
        return as_column(Factor(codes, source.levels, source.kind))

    def _groups(self, name: str) -> dict[str, Any]:
        own = self._ranges[name]
        if name in self._factors:
            return {level_label(level): level for level in own["levels"]}
        labels = [label for label, columns in self._reads.items() if name in columns]
        if len(labels) != 1 or set(self._reads[labels[0]]) != {name}:
            return {}
        variable = self._design.variables[labels[0]]
        levels = [level for level in variable.levels or () if level not in variable.unseen]
        if not levels:
            return {}
        if Expression(variable.label).function not in ("cut", "I") and own["levels"] is None:
            numbers = pd.to_numeric(pd.Series(levels), errors="coerce")
            if numbers.notna().all():
                return dict(zip(levels, numbers.astype(float).tolist(), strict=True))
        probes = np.array(own["levels"] or np.linspace(own["minimum"], own["maximum"], _PROBES))
        codes = as_factor(variable.evaluate(pd.DataFrame({name: probes}))).among(levels).codes
        members = {level: probes[codes == code] for code, level in enumerate(levels)}
        return {level: float(found[(len(found) - 1) // 2]) for level, found in members.items() if len(found)}

    def _reference(self, name: str) -> Any:
        """A median between two levels of a factor gives way to the lower."""
        middle, levels = self._ranges[name]["reference"], self.plotted(name, 0)
        if self.is_discrete(name) and name not in self._factors:
            return max((level for level in levels if level <= middle), default=levels[0])
        return middle

    def level_of(self, name: str, value: Any) -> str:
        """That among the `groups` to which a value belongs."""
        if name in self._factors:
            return level_label(value)
        variable = next(self._design.variables[label] for label, columns in self._reads.items() if name in columns)
        code = int(variable.codes(variable.evaluate(pd.DataFrame({name: [float(value)]})))[0])
        if code < 0:
            raise InputError(f"{name} = {shown(value)} is in no level of {variable.label}.", "at")
        return variable.suffixes()[code]


def grid(values: Mapping[str, Sequence[Any]], option: str) -> list[Setting]:
    """Every combination, with the first column varying fastest."""
    if np.prod([len(own) for own in values.values()], dtype=float) > MAX_SETTINGS:
        raise InputError(f"{option} has over {MAX_SETTINGS:,} combinations. Give fewer values.", option)
    return [dict(zip(values, row[::-1], strict=True)) for row in itertools.product(*list(values.values())[::-1])]


def shown(value: object) -> str:
    """A value of a predictor, in a label."""
    if isinstance(value, float):
        return np.format_float_positional(value, max(4, len(f"{abs(value):.0f}")), fractional=False, trim="-")
    return str(value)
