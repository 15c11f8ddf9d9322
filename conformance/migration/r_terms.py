"""The terms of a fit that R saved, as those of one of our models."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpl import InputError
from pyimpl.core.errors import listing
from pyimpl.core.types import Floats
from pyimpl.formula.design import INTERCEPT
from pyimpl.formula.expressions import Expression, quote
from pyimpl.formula.terms import RESTRICTED, parse_formula
from pyimpl.formula.variables import Variable
from rbridge import RArray

_KEEPING_LABELS = {None, "c", "factor", "as.factor", "relevel", "ordered", "strata", "strat"}


@dataclass(frozen=True)
class RVariable:
    """As r_model.R describes it. `name`, and `kind` but for offsets and strata, are rms's.

    `fixed` is its outermost call with what that learnt written out. `contrasts` (levels, `columns`) are those of a
    factor whose columns are not its levels.
    """

    label: str
    kind: str
    name: str
    fixed: str
    call: list[str]
    levels: list[str]
    columns: list[str]
    contrasts: Floats | None

    @classmethod
    def of(cls, found: dict[str, RArray | None]) -> RVariable:
        def items(key: str) -> list[Any]:
            return [] if (array := found.get(key)) is None else list(array.values.tolist())

        label, kind, name, fixed = ("".join(items(key)) for key in ("label", "kind", "name", "fixed"))
        contrasts = np.array(items("contrasts")) if items("contrasts") else None
        return cls(label, kind, name, fixed, items("call"), items("levels"), items("columns"), contrasts)

    @property
    def ours(self) -> str:
        """Its label, without the calls that only rms has."""
        if self.call[:1] in (["catg"], ["scored"]):
            return Expression(f"factor({self.call[1]})").label
        return Expression(self.call[1] if self.call[:1] == ["asis"] else self.label).label

    def plain_level(self, level: str) -> str:
        """strata() writes "trt=1" and pads with spaces, where our strata have the values alone."""
        if self.kind != "strata":
            return level
        names = "|".join(map(re.escape, [*self.call[1:], *Expression(self.ours).columns]))
        return ", ".join(re.sub(f"^(?:{names})=", "", part.rstrip()) for part in level.split(", "))

    def expansions(self, variable: Variable) -> Iterator[tuple[str, dict[str, float]]]:
        """Each column that R names otherwise, as a sum of ours. "" stands for a constant."""
        ours = [variable.label + suffix for suffix in variable.suffixes()]
        if self.contrasts is not None:
            for name, (first, *others) in zip(self.columns, self.contrasts.T, strict=True):
                yield name, {"": first} | {level: value - first for level, value in zip(ours[1:], others, strict=True)}
        elif self.name:
            theirs = [f"{self.name}={level}" for level in self.levels] or self.columns
            yield from ((name, {own: 1.0}) for name, own in zip(theirs, ours, strict=False))


def declared_variables(found: list[RVariable], rows: pd.DataFrame | None) -> tuple[dict[str, Variable], bool]:
    """Ours, by label; and whether any had to learn from `rows` what the fit did not keep."""
    variables, relearns = dict[str, Variable](), False
    for item in sorted(found, key=lambda item: RESTRICTED in item.label):
        if RESTRICTED in item.label:
            # The fit knows nothing of a side that is no main effect.
            sides = [side for side in parse_formula(f"y ~ {item.label}", ()).variables if side not in variables]
            new = [_variable(side, "", None, rows) for side in sides]
        else:
            new = [_variable(item.ours, item.fixed, tuple(map(item.plain_level, item.levels)), rows)]
        variables |= {variable.label: variable for variable, _ in new}
        relearns |= any(learnt for _, learnt in new)
    return variables, relearns


def _variable(
    label: str, fixed: str, levels: tuple[str, ...] | None, rows: pd.DataFrame | None
) -> tuple[Variable, bool]:
    try:
        stored = {label: Expression(fixed).stated({})[Expression(fixed).label].record()} if fixed else {}
        variable, learnt = Variable.stated(label, stored, levels or None), False
        if variable.unlearnt and rows is None:
            raise InputError(f"{variable.unlearnt[0]} needs its levels.")
    except InputError as error:
        if rows is None:
            raise InputError(
                f"The fit did not keep what {label} learnt from its data. Give the rows that it was fitted to "
                "with --data."
            ) from error
        variable, learnt = Variable.learn(label, rows)[0], True
    if rows is not None:
        # The order of a factor that is compared, and the levels on a side of %ia%, are only in the data.
        transforms = dict(variable.transforms)
        values = Expression(label).evaluate(rows, transforms)
        own = getattr(values, "levels", None) if levels is None else levels or None
        variable = replace(variable, levels=own, transforms=transforms)
    return variable, learnt


def our_columns(
    names: list[str], found: list[RVariable], variables: Mapping[str, Variable], *, rms: bool
) -> pd.DataFrame:
    """The matrix (ours, R's) that takes R's coefficients to ours, which have treatment contrasts and glm's names."""
    sums = {"Intercept": {"": 1.0}} if rms else {}
    for item in found:
        sums |= {} if RESTRICTED in item.label else dict(item.expansions(variables[item.ours]))
    products = {name: name.split(" * " if rms else ":") for name in names}
    if rms and (unknown := [part for parts in products.values() for part in parts if part not in sums]):
        raise InputError(f"Its term {listing(unknown)} has no equal here. Compute it as a column, and fit again.")
    matrix: dict[str, Floats] = {}
    for position, parts in enumerate(products.values()):
        for chosen in itertools.product(*(sums.get(part, {part: 1.0}).items() for part in parts)):
            # Splitting a package's prefix at its colons left an empty part, which stays.
            name = ":".join(own for (own, _), part in zip(chosen, parts, strict=True) if own or not part) or INTERCEPT
            matrix.setdefault(name, np.zeros(len(names)))[position] += math.prod(weight for _, weight in chosen)
    return pd.DataFrame(np.reshape(list(matrix.values()), (len(matrix), len(names))), list(matrix), names)


def invented_rows(variables: Mapping[str, Variable], means: RArray | None, n: int) -> pd.DataFrame:
    """Every level of each factor, and numbers across what a transform learnt or around a term's mean."""
    rng, columns, spans = np.random.default_rng(1), dict[str, Any](), dict[str, list[float]]()
    centres = dict(zip(means.names[0] or (), means.values, strict=False)) if means else {}
    for variable in variables.values():
        expression = Expression(variable.label)
        for call, node in expression.calls().items():
            spans.setdefault(node.arguments[0].label, []).extend(variable.transforms[call].landmarks())
        if variable.levels and {node.function for node in expression.root.walk(learnt=False)} <= _KEEPING_LABELS:
            drawn = rng.permutation(np.resize(variable.levels, n)).tolist()
            split = [level.split(", ") if len(expression.columns) > 1 else [level] for level in drawn]
            for name, values in zip(expression.columns, zip(*split, strict=False), strict=False):
                column = pd.Series(values)
                if set(values) <= {"FALSE", "TRUE"}:
                    column = column == "TRUE"
                elif expression.function and pd.to_numeric(column, errors="coerce").notna().all():
                    column = column.astype(float)
                elif len(expression.columns) == 1:
                    column = column.astype(pd.CategoricalDtype(list(variable.levels)))
                columns.setdefault(name, column)
    for name in dict.fromkeys(name for label in variables for name in Expression(label).columns):
        marks = spans.get(quote(name)) or [abs(centres.get(quote(name)) or 1)]
        low, high = (min(marks), max(marks)) if len(set(marks)) > 1 else sorted([marks[0] / 2, 1.5 * marks[0] or 1])
        columns.setdefault(name, rng.uniform(low, high + (high - low) / 4, n))
    return pd.DataFrame(columns, index=range(n))
