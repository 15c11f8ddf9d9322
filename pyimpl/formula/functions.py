"""The functions and operators that a formula may use, with R's treatment of types and missing values.

A value is a constant, a list from `c()`, or a column: an array of numbers, or a Factor.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import as_floats, as_series, distinct_values, is_number
from pyimpl.core.errors import InputError, listing
from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Floats, Ints

LOGICAL = ("FALSE", "TRUE")
_MAX_SEQUENCE = 10_000

Kind = Literal["factor", "ordered", "text", "logical"]


@dataclass(frozen=True, eq=False)
class Factor:
    """A column of labels: each row's position among the `levels`, or -1 where it is missing."""

    codes: Ints
    levels: tuple[str, ...]
    kind: Kind = "factor"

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
        return Factor(values.codes, labels, "ordered" if values.ordered else "factor")
    if (kind := pd.api.types.infer_dtype(values)) == "mixed":
        kind = pd.api.types.infer_dtype(column.dropna())
    if kind == "string":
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
    column = pd.Series(pd.Categorical.from_codes(values.codes, pd.Index(values.levels), values.kind == "ordered"))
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


def labels_of(values: Any, count: int | None = None) -> tuple[str, ...]:
    """An argument that lists different labels; `count` of them, if that is known."""
    values = values if isinstance(values, list) else [values]
    labels = tuple(level_label(value) for value in values if isinstance(value, str | float | int))
    if not len(set(labels)) == len(values) == (len(values) if count is None else count):
        raise InputError(f"{'a list of' if count is None else count} labels are needed, with no two the same.")
    return labels


def factor(x: Any, levels: list[Any] | None = None, labels: Any = None, *, ordered: bool | None = None) -> Factor:
    """Levels are the values that occur, in increasing or code-point order; a categorical keeps its order."""
    present = (x := as_factor(x)).present()
    order = dict.fromkeys(present if levels is None else map(level_label, levels))
    if unlisted := [level for level in present if level not in order]:
        raise InputError(f"the values {listing(unlisted)} are not among the levels. List them, or drop those rows.")
    kind: Kind = "ordered" if (x.kind == "ordered" if ordered is None else ordered is True) else "factor"
    return Factor(x.among(list(order)).codes, tuple(order) if labels is None else labels_of(labels, len(order)), kind)


def is_ordered(x: Any) -> bool:
    return isinstance(x, Factor) and x.kind == "ordered"


def is_categorical(x: Any) -> bool:
    return isinstance(x, Factor) and x.kind in ("factor", "ordered")


def _is_text(x: Any) -> bool:
    return isinstance(x, str) or (isinstance(x, Factor) and x.kind != "logical")


def _numeric(function: Callable[..., Any], arity: int | None = None) -> Callable[..., Any]:
    def apply(*arguments: Any) -> Any:
        if arity is not None and len(arguments) != arity:
            raise InputError(f"{arity} argument is expected, not {len(arguments)}.")
        if any(isinstance(x, list) for x in arguments) and all(isinstance(x, list | float) for x in arguments):
            return list(function(*(np.array(x, dtype=float) for x in arguments)).tolist())
        return function(*map(numbers, arguments))

    return apply


def _logical(truth: Any, missing: Any) -> Any:
    return Factor(np.where(missing, np.int8(-1), truth), LOGICAL, "logical") if np.ndim(truth) else bool(truth)


def _on_shared_levels(*values: Any) -> tuple[list[Any], tuple[str, ...]]:
    """Columns and constants as positions among the labels of them all, in code-point order; and those labels."""
    given = [_constant(x) if isinstance(x, str | float | bool) else as_factor(x) for x in values]
    levels = tuple(sorted({level for x in given for level in x.levels}))
    return [_positions(x, levels) for x in given], levels


def _constant(value: str | float) -> Factor:
    return Factor(np.array(-1), ()) if value != value else Factor(np.array(0), (level_label(value),))


def _positions(x: Factor, levels: Sequence[str]) -> Floats:
    codes = x.among(levels).codes
    return np.where(codes < 0, np.nan, codes)


def _ranks(*values: Any) -> list[Floats]:
    """The two sides of a comparison, as positions in the order of the one that is an ordered factor."""
    if len(orders := {x.levels for x in values if is_ordered(x)}) != 1:
        raise InputError(
            "the two sides have different levels."
            if orders
            else "text and unordered categoricals can be compared with ==, != or %in% only. Use ordered(x, levels)."
        )
    levels, given = orders.pop(), [_constant(x) if isinstance(x, str | float | bool) else as_factor(x) for x in values]
    if unlisted := [level for x in given for level in x.present() if level not in levels]:
        raise InputError(f"{listing(unlisted)} is not among the levels {listing(levels, 12)}.")
    return [_positions(x, levels) for x in given]


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(left: Any, right: Any) -> Any:
        if _is_text(left) or _is_text(right):
            equality = compare in (operator.eq, operator.ne)
            left, right = _on_shared_levels(left, right)[0] if equality else _ranks(left, right)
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


def _log(x: Any, base: float = math.e) -> Any:
    return _numeric(lambda x, base: np.log(x) / np.log(base))(x, base)


def _as_numeric(x: Any) -> Any:
    if is_categorical(x):
        raise InputError("R would use the level numbers of a factor, not its labels. Convert the column first.")
    return numbers(x)


def _ifelse(test: Any, yes: Any, no: Any) -> Values:
    test = numbers(per_row(test))
    if not (_is_text(yes) or _is_text(no)):
        return np.where(np.isnan(test), np.nan, np.where(test != 0, numbers(yes), numbers(no)))
    (yes, no), levels = _on_shared_levels(yes, no)
    codes = np.nan_to_num(_ifelse(test, yes, no), nan=-1).astype(np.intp)  # type: ignore[arg-type]
    return replace(factor(Factor(codes, levels)), kind="text")


def _sequence(from_: Any = 1.0, to: Any = None, by: Any = None, length_out: Any = None) -> list[float]:
    if not (is_number(from_) and is_number(to) and all(x is None or is_number(x) for x in (by, length_out))):
        raise InputError("a sequence needs numbers to go from and to.")
    if length_out is not None and by is None and 1 <= length_out <= _MAX_SEQUENCE:
        return list(np.linspace(from_, to, math.ceil(length_out)).tolist())
    by = math.copysign(1, to - from_) if by is None else by
    if length_out is not None or not by or not 0 <= (to - from_) / by < _MAX_SEQUENCE:
        raise InputError(f"a sequence needs by or length.out, to reach its end in up to {_MAX_SEQUENCE:,} steps.")
    # R allows for rounding error in the number of steps, and never passes the end.
    steps = from_ + np.arange(int((to - from_) / by + 1e-10) + 1) * by
    return list(steps.clip(min(from_, to), max(from_, to)).tolist())


def _cbind(successes: Any, failures: Any) -> pd.DataFrame:
    counts = {"successes": successes, "failures": failures}
    return pd.DataFrame({name: as_floats(numbers(per_row(x)), name) for name, x in counts.items()})


def _strata(first: Any, *others: Any) -> Factor:
    """Each combination that occurs, with the first column varying slowest."""
    strata = factor(first, ordered=False)
    for column in map(as_factor, others):
        size, missing = len(column.levels), is_missing(strata) | is_missing(column)
        codes, cells = pd.factorize(np.where(missing, np.nan, strata.codes * float(size) + column.codes), sort=True)
        labels = tuple(f"{strata.levels[cell // size]}, {column.levels[cell % size]}" for cell in map(int, cells))
        strata = Factor(codes, labels).among(list(dict.fromkeys(labels)))
    return strata


def _surv(
    time: Any, time2: Any = None, event: Any = None, type: Any = None, *, cause: Any = None, censored: Any = None
) -> Surv:
    """As in R, the second of two columns is the event, and the first of three is the entry."""
    if event is None:
        time2, event = None, time2
    entry, time = (None, time) if time2 is None else (time, time2)
    if type not in (None, "right" if entry is None else "counting"):
        raise InputError("follow-up must be right-censored: Surv(time, event), or Surv(start, stop, event).")
    if not isinstance(event, np.ndarray | Factor | None):
        raise InputError("the event must have one value per row. To name one of its codes, write cause = 1.")
    if cause is None:
        event = np.ones(len(as_column(per_row(time)))) if event is None else event
        codes = sorted(distinct_values(as_column(event)))
        if not (set(codes) <= {0, 1} or set(codes) <= {1, 2}):
            raise InputError(
                f"the event has the codes {listing(codes)}. Say which is the event, as in Surv(time, status == 2); or "
                "if the other events compete with it, as in Surv(time, status, cause = 2)."
            )
    elif is_categorical(event):
        cause, censored = level_label(cause), None if censored is None else level_label(censored)
    return Surv(as_column(time), as_column(event), cause, as_column(entry), censored=censored)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": lambda x: x,
    "c": lambda *items: [part for item in items for part in (item if isinstance(item, list) else [item])],
    "seq": _sequence,
    "list": lambda **items: items,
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
    "factor": factor,
    "as.factor": lambda x: x if is_categorical(x) else factor(x),
    "offset": numbers,
    "strata": _strata,
    "strat": _strata,
    "cluster": per_row,
    "Surv": _surv,
    "cbind": _cbind,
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
    ":": _sequence,
    "%in%": _is_in,
    "&": _numeric(_and),
    "|": _numeric(_or),
    "!": _numeric(lambda x: _logical(x == 0, np.isnan(x))),
}
