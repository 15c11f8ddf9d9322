"""What a regression table compares for each predictor, as differences in the columns of the design."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyimpl.core.columns import is_number
from pyimpl.core.errors import InputError
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.explanation.combinations import Differences
from pyimpl.explanation.settings import Setting, Settings, shown
from pyimpl.formula.expressions import Expression, quote
from pyimpl.formula.frame import ModelFrame
from pyimpl.formula.functions import LOGICAL, as_column
from pyimpl.regression.fit import Fit
from pyimpl.regression.hypotheses import Roles, predictor_of
from pyimpl.tables.printout import check_in_table, level_names


class Change(NamedTuple):
    """The difference `x` (p,) between two patients, or None for a reference level.

    That to a `level` has the label of its variable, and the level's position.
    """

    label: str
    x: Floats | None
    level: tuple[str, int] | None = None


class Entry(NamedTuple):
    """A predictor, or the interaction of several `members`.

    `columns` marks all that it is in, and `own` those of a predictor without its interactions. One that is `linear` has
    a single change, of so many units.
    """

    name: str
    members: tuple[str, ...]
    columns: Bools
    own: Bools
    changes: list[Change]
    linear: bool = False


class Entries:
    """Those of a fit. Where predictors interact, a factor is held at its first level and a number at its median."""

    def __init__(self, fit: Fit, per: Mapping[str, object], compare: Setting | None, at: Setting | None) -> None:
        self._fit, self._design, self._roles = fit, fit.frame.design, Roles(fit.frame.design)
        self._settings, self._given = Settings(fit, at), set(at or ())
        self._groups, self._reference = self._settings.groups, self._settings.reference
        firsts = {name: next(iter(levels.values())) for name, levels in self._groups.items()}
        self._reference |= {name: first for name, first in firsts.items() if name not in self._given}
        self._labels: dict[str, list[str]] = {}
        for label in (label for label in self._design.in_terms if label not in self._design.strata):
            self._labels.setdefault(predictor_of(label), []).append(label)
        self._per, self._compare = per, self._settings.checked({} if compare is None else compare, "compare")
        self._check_options()

    def __iter__(self) -> Iterator[Entry]:
        """The predictors in the order of the formula, and then the interactions."""
        roles, none = self._roles, np.zeros(len(self._design.columns), dtype=bool)
        for name in self._labels:
            linear = self._is_linear(name) and name not in self._compare
            changes = [self._slope(name)] if linear else self._levels(name) or self._pair(name)
            # A unit of log(x) is no unit of x, and nor is "Yes" a value of x in I(x > 0).
            label = self._labels[name][0]
            derived = linear or self._design.variables[label].levels == LOGICAL
            title = label if derived and len(self._labels[name]) == 1 and label != quote(name) else name
            yield Entry(title, (name,), roles.involving[name], roles.terms.get((name,), none), changes, linear)
        for members in (members for members in roles.terms if len(members) > 1):
            columns = np.logical_and.reduce([roles.involving[name] for name in members])
            yield Entry(" * ".join(members), members, columns, none, [])

    def held(self, entries: Iterable[Entry]) -> str:
        """The values of the predictors that are in these interactions."""
        members = {name for entry in entries if len(entry.members) > 1 for name in entry.members}
        read = {
            column for name in members for label in self._labels.get(name, ()) for column in Expression(label).columns
        }
        return self._settings.describe([name for name in self._reference if name in members | read])

    def _check_options(self) -> None:
        check_in_table(self._per, list(self._labels), "per")
        check_in_table(self._compare, list(self._labels), "compare")
        for name, unit in self._per.items():
            if not (is_number(unit) and unit):
                raise InputError(f"per needs a number other than 0 for {name}, not {unit!r}.", "per")
            if not self._is_linear(name) or name in self._compare:
                hint = (
                    "Choose its reference with at=" if name in self._groups else "Give two values with compare= alone"
                )
                raise InputError(f"{name} has no single ratio per unit. {hint}.", "per")
        for name, pair in self._compare.items():
            if name in self._groups:
                raise InputError(f"Every level of {name} is shown. Choose its reference with at=.", "compare")
            if len(set(pair)) != 2 or len(pair) != 2:
                raise InputError(f"compare needs two different values for {name}, low and high.", "compare")

    def _is_alone(self, name: str) -> bool:
        """Whether a predictor is one variable, in no interaction."""
        own = self._roles.terms.get((name,))
        return len(self._labels[name]) == 1 and own is not None and own.sum() == self._roles.involving[name].sum()

    def _is_linear(self, name: str) -> bool:
        variable = self._design.variables[self._labels[name][0]]
        plain = self._is_alone(name) or self._labels[name] == [quote(name)]
        return plain and variable.levels is None and not variable.expansion

    def _slope(self, name: str) -> Change:
        unit: Any = self._per.get(name, 1)
        if self._is_alone(name):
            return Change(f"per {shown(float(unit))}", unit * self._roles.involving[name].astype(float))
        low = float(self._reference[name])
        return Change(f"per {shown(float(unit))}", unit * self._difference(name, low, low + 1))

    def _levels(self, name: str) -> list[Change]:
        variable = self._design.variables[self._labels[name][0]]
        if variable.levels is None or len(self._labels[name]) > 1:
            return []
        levels = [level for level in variable.levels if level not in variable.unseen]
        first = self._settings.level_of(name, self._reference[name]) if name in self._given else levels[0]
        if self._is_alone(name):
            places = {column.parts: k for k, column in enumerate(self._design.columns)}
            own = {level: places.get(((variable.label, variable.levels.index(level)),), -1) for level in levels}
            x = {level: 1.0 * (np.arange(len(places)) == place) for level, place in own.items()}
            x = {level: x[level] - x[first] for level in levels}
        elif list(values := self._groups.get(name, {})) == levels:
            x = {level: self._difference(name, values[first], values[level]) for level in levels}
        else:
            return []
        return [
            Change(shown_as, None if level == first else x[level], (variable.label, code))
            for code, (level, shown_as) in enumerate(zip(variable.levels, level_names(variable.levels), strict=True))
            if level in x
        ]

    def _pair(self, name: str) -> list[Change]:
        """A curve is described by two of its points. One of several columns of the data has none to give."""
        ends = name in self._reference and (self._compare.get(name) or self._settings.effect_range(name))
        if not ends:
            return []
        return [Change(f"{shown(ends[1])} vs {shown(ends[0])}", self._difference(name, *ends))]

    def _difference(self, name: str, low: object, high: object) -> Floats:
        """In the predictor's own columns, as any other term that reads it has its own row."""
        sides = [self._settings.rows([{name: value}]) for value in (high, low)]
        x: Floats = Differences.of(self._fit.predictor, sides).x[0] * self._roles.involving[name]
        return x


def counts_of(fit: Fit, entries: Iterable[Entry]) -> Floats:
    """The rows and the events of each change, (changes, 2). Successes and failures count as their sum."""
    response, every = fit.frame.response, np.ones(fit.n, dtype=bool)
    sizes = response.sum(axis=1).to_numpy() if isinstance(response, pd.DataFrame) else every
    levels = [change.level for entry in entries for change in entry.changes]
    codes = {label: _codes(fit.frame, label) for label in {level[0] for level in levels if level}}
    rows = np.array([codes[level[0]] == level[1] if level else every for level in levels]).reshape(-1, fit.n)
    counts: Floats = rows @ np.column_stack([sizes, fit.family.events()]).astype(float)
    return counts


def _codes(frame: ModelFrame, label: str) -> Ints:
    """Each row's level of a factor."""
    variable, read = frame.design.variables[label], {name: frame.sources[name] for name in Expression(label).columns}
    columns = {
        name: as_column(frame.x[:, frame.design.names.index(quote(name))] if own is None else own)
        for name, own in read.items()
    }
    return variable.codes(variable.evaluate(pd.DataFrame(columns)))
