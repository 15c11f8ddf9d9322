"""The functions and operators that a formula may use, with R's treatment of types and missing values.

A value is a constant, a list from `c()`, or a column: an array of numbers, or a Factor.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import as_floats, as_series
from pyimpl.core.errors import InputError, listing
from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Floats, Ints

LOGICAL = ("FALSE", "TRUE")


@dataclass(frozen=True, eq=False)
class Factor:
    """A column of labels: each row's position among the `levels`, or -1 where it is missing."""

    codes: Ints
    levels: tuple[str, ...]
    kind: Literal["factor", "text", "logical"] = "factor"

    def __getitem__(self, rows: Bools | slice) -> Factor:
        return Factor(self.codes[rows], self.levels, self.kind)

    def present(self) -> tuple[str, ...]:
        """The levels that some row has."""
        counts = np.bincount(self.codes[self.codes >= 0], minlength=len(self.levels))
        return tuple(level for level, count in zip(self.levels, counts, strict=True) if count)

    def among(self, levels: Sequence[str]) -> Factor:
        """The same labels under other levels. One that these lack becomes missing."""
        position = {level: code for code, level in enumerate(levels)}
        codes = np.array([*(position.get(own, -1) for own in self.levels), -1], np.min_scalar_type(-len(levels) - 1))
        return Factor(codes.take(self.codes), tuple(levels))


Values = Floats | Factor


def read_column(column: pd.Series[Any], name: str) -> Values:
    values: Any = (column if isinstance(column, pd.Series) else as_series(column, name)).values
    if values.dtype.kind in "fiu":
        return as_floats(values if isinstance(values, np.ndarray) else column, name)
    if isinstance(values, pd.Categorical):
        labels = tuple(map(level_label, values.categories.tolist()))
        if len(set(labels)) < len(labels):
            raise InputError(f"{name} has categories that are the same as text. Rename them.")
        return Factor(values.codes, labels)
    if (kind := pd.api.types.infer_dtype(values)) == "string":
        codes, distinct = pd.factorize(values)
        return replace(Factor(codes, tuple(distinct)).among(sorted(distinct)), kind="text")
    floats = as_floats(column, name)
    return _logical(floats == 1, np.isnan(floats)) if kind == "boolean" else floats


def as_column(values: Any) -> Any:
    """A column as pandas holds it, and any other value as it is."""
    if not isinstance(values, Factor):
        return pd.Series(values) if isinstance(values, np.ndarray) else values
    if values.kind == "logical":
        return pd.Series(pd.arrays.BooleanArray(values.codes > 0, values.codes < 0))
    column = pd.Series(pd.Categorical.from_codes(values.codes, pd.Index(values.levels)))
    return column.astype(object) if values.kind == "text" else column


def is_missing(values: Values) -> Bools:
    return values.codes < 0 if isinstance(values, Factor) else np.isnan(values)


def level_label(value: object) -> str:
    """A value as the label of a level."""
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    return f"{value + 0:.15g}" if isinstance(value, float) else str(value)


def as_factor(x: Any) -> Factor:
    """Numbers get the values that occur as their levels, in increasing order."""
    if isinstance(x, Factor):
        return x
    codes, values = pd.factorize(per_row(x), sort=True)
    labels = tuple(map(level_label, values.tolist()))
    return Factor(codes, labels).among(list(dict.fromkeys(labels)))


def numbers(x: Any) -> Any:
    """Numbers, with logicals as 0 and 1."""
    if isinstance(x, float | bool):
        return np.float64(x)
    if isinstance(x, Factor) and x.kind == "logical":
        return np.where(x.codes < 0, np.nan, x.codes)
    if not isinstance(x, np.ndarray):
        raise InputError("numbers are needed, not text or a categorical. Convert the column first.")
    return x


def per_row(x: Any) -> Any:
    if not isinstance(x, np.ndarray | Factor):
        raise InputError("the first argument must have one value per row.")
    return x


def _factor(x: Any, levels: list[Any] | None = None, labels: list[Any] | None = None) -> Factor:
    """Levels are the values that occur, in increasing or code-point order; a categorical keeps its order."""
    present = (x := as_factor(x)).present()
    order = dict.fromkeys(present if levels is None else map(level_label, levels))
    if unlisted := [level for level in present if level not in order]:
        raise InputError(f"the values {listing(unlisted)} are not among the levels. List them, or drop those rows.")
    names = tuple(order if labels is None else map(level_label, labels))
    if not len(set(names)) == len(names) == len(order):
        raise InputError(f"the levels {listing(order)} need one label each, and no two the same.")
    return Factor(x.among(list(order)).codes, names)


def _is_text(x: Any) -> bool:
    return isinstance(x, str) or (isinstance(x, Factor) and x.kind != "logical")


def _numeric(function: Callable[..., Any], arity: int | None = None) -> Callable[..., Any]:
    def apply(*arguments: Any) -> Any:
        if arity is not None and len(arguments) != arity:
            raise InputError(f"{arity} argument is expected, not {len(arguments)}.")
        return function(*map(numbers, arguments))

    return apply


def _logical(truth: Any, missing: Any) -> Any:
    return Factor(np.where(missing, np.int8(-1), truth), LOGICAL, "logical") if np.ndim(truth) else bool(truth)


def _on_shared_levels(*values: Any) -> tuple[list[Any], tuple[str, ...]]:
    """Columns and constants as positions among the labels of them all, in code-point order; and those labels."""
    given = [level_label(x) if isinstance(x, str | float | bool) else as_factor(x) for x in values]
    levels = tuple(sorted({level for x in given for level in ([x] if isinstance(x, str) else x.levels)}))
    codes = [levels.index(x) if isinstance(x, str) else x.among(levels).codes for x in given]
    return [np.where(code < 0, np.nan, code) for code in codes], levels


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(left: Any, right: Any) -> Any:
        if _is_text(left) or _is_text(right):
            if compare not in (operator.eq, operator.ne):
                raise InputError("text and categoricals can be compared with ==, != or %in% only.")
            left, right = _on_shared_levels(left, right)[0]
        left, right = numbers(left), numbers(right)
        return _logical(compare(left, right), np.isnan(left) | np.isnan(right))

    return apply


def _and(a: Floats, b: Floats) -> Any:
    """FALSE settles it, even beside a missing value."""
    return _logical(possible := (a != 0) & (b != 0), possible & (np.isnan(a) | np.isnan(b)))


def _or(a: Floats, b: Floats) -> Any:
    return _logical(certain := (abs(a) > 0) | (abs(b) > 0), ~certain & (np.isnan(a) | np.isnan(b)))


def _is_in(x: Any, table: Any) -> Any:
    listed = [level_label(item) for item in (table if isinstance(table, list) else [table])]
    return _logical(as_factor(x).among(listed).codes >= 0, False)


def _log(x: Any, base: float | None = None) -> Any:
    return np.log(numbers(x)) if base is None else np.log(numbers(x)) / np.log(numbers(base))


def _as_numeric(x: Any) -> Any:
    if isinstance(x, Factor) and x.kind == "factor":
        raise InputError("R would use the level numbers of a factor, not its labels. Convert the column first.")
    return numbers(x)


def _ifelse(test: Any, yes: Any, no: Any) -> Values:
    test = numbers(per_row(test))
    return np.where(np.isnan(test), np.nan, np.where(test != 0, numbers(yes), numbers(no)))


def _relevel(x: Any, ref: str) -> Factor:
    if not isinstance(ref, str):
        raise InputError("ref must be the label of a level, in quotes.")
    return _factor(x, [ref, *as_factor(x).levels])


def _strata(first: Any, *others: Any) -> Factor:
    """Each combination that occurs, with the first column varying slowest."""
    strata = _factor(first)
    for column in map(as_factor, others):
        size, missing = len(column.levels), is_missing(strata) | is_missing(column)
        codes, cells = pd.factorize(np.where(missing, np.nan, strata.codes * float(size) + column.codes), sort=True)
        labels = tuple(f"{strata.levels[cell // size]}, {column.levels[cell % size]}" for cell in map(int, cells))
        strata = Factor(codes, labels).among(list(dict.fromkeys(labels)))
    return strata


def _surv(time: Any, event: Any, *more: Any) -> Surv:
    if more:
        raise InputError("only right-censored follow-up, Surv(time, event), is supported.")
    status = numbers(per_row(event))
    codes = np.unique(status[~np.isnan(status)]).tolist()
    if not (set(codes) <= {0, 1} or set(codes) <= {1, 2}):
        raise InputError(
            f"the event has the codes {listing(codes)}. Say which is the event, as in Surv(time, status == 2)."
        )
    return Surv(as_column(time), as_column(status))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": lambda x: x,
    "c": lambda *items: list(items),
    "log": _log,
    "log2": _numeric(np.log2, 1),
    "log10": _numeric(np.log10, 1),
    "log1p": _numeric(np.log1p, 1),
    "exp": _numeric(np.exp, 1),
    "sqrt": _numeric(np.sqrt, 1),
    "abs": _numeric(np.abs, 1),
    "qlogis": _numeric(special.logit, 1),
    "plogis": _numeric(special.expit, 1),
    "pmin": _numeric(lambda *columns: reduce(np.minimum, columns)),
    "pmax": _numeric(lambda *columns: reduce(np.maximum, columns)),
    "ifelse": _ifelse,
    "as.numeric": _as_numeric,
    "factor": _factor,
    "as.factor": lambda x: x if isinstance(x, Factor) and x.kind == "factor" else _factor(x),
    "relevel": _relevel,
    "offset": numbers,
    "strata": _strata,
    "strat": _strata,
    "Surv": _surv,
}

OPERATORS: dict[str, Callable[..., Any]] = {
    "(": lambda x: x,
    "+": _numeric(lambda a, b=None: a if b is None else a + b),
    "-": _numeric(lambda a, b=None: -a if b is None else a - b),
    "*": _numeric(operator.mul),
    "/": _numeric(operator.truediv),
    "^": _numeric(operator.pow),
    "==": _comparison(operator.eq),
    "!=": _comparison(operator.ne),
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "%in%": _is_in,
    "&": _numeric(_and),
    "|": _numeric(_or),
    "!": _numeric(lambda x: _logical(x == 0, np.isnan(x))),
}
