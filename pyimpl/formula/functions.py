"""The functions and operators that a formula may use, with R's treatment of types and missing values.

A value is a constant, a list from `c()`, or a Series: float64, nullable boolean, text, or categorical.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import as_floats, as_series, distinct_values
from pyimpl.core.errors import InputError, listing
from pyimpl.core.surv import Surv
from pyimpl.core.types import Column, Floats


@dataclass(frozen=True)
class Spline:
    """A call to rcs(). `parms` is the number of knots, or the knots."""

    x: Floats
    parms: float | list[float]


def read_column(values: Column, name: str) -> pd.Series[Any]:
    column = as_series(values, name)
    if column.dtype.kind in "fiu":
        return pd.Series(as_floats(column, name), copy=False)
    if _is_factor(column):
        labels = [level_label(category) for category in column.cat.categories]
        if len(set(labels)) < len(labels):
            raise InputError(f"{name} has categories that are the same as text. Rename them.")
        return column.cat.rename_categories(labels)
    kind = pd.api.types.infer_dtype(column.dropna())
    if kind == "boolean":
        return column.astype("boolean")
    return column.astype(object) if kind == "string" else pd.Series(as_floats(column, name))


def level_label(value: object) -> str:
    """A value as the label of a level."""
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    return f"{value + 0:.15g}" if isinstance(value, float) else str(value)


def factor(x: pd.Series[Any], levels: list[Any] | None = None, labels: list[Any] | None = None) -> pd.Series[Any]:
    """Levels are the values that occur, in increasing or code-point order; a categorical keeps its order."""
    codes, values = pd.factorize(_column(x), sort=True)
    present = pd.Index([level_label(value) for value in values.tolist()], dtype=object)
    order = pd.Index(list(dict.fromkeys(present if levels is None else map(level_label, levels))))
    position = order.get_indexer(present)
    if len(unlisted := present[position < 0]):
        raise InputError(f"the values {listing(unlisted)} are not among the levels. List them, or drop those rows.")
    result = pd.Series(pd.Categorical.from_codes(np.append(position, -1)[codes], order), x.index)
    return result if labels is None else result.cat.rename_categories([level_label(label) for label in labels])


def numbers(x: Any) -> Any:
    """Numbers, with logicals as 0 and 1."""
    if isinstance(x, float | bool):
        return np.float64(x)
    if not isinstance(x, pd.Series) or _is_text(x):
        raise InputError("numbers are needed, not text or a categorical. Convert the column first.")
    return x.astype(float)


def _column(x: Any) -> pd.Series[Any]:
    if not isinstance(x, pd.Series):
        raise InputError("the first argument must have one value per row.")
    return x


def _is_factor(x: Any) -> bool:
    return isinstance(x, pd.Series) and isinstance(x.dtype, pd.CategoricalDtype)


def _is_text(x: Any) -> bool:
    return isinstance(x, str) or _is_factor(x) or pd.api.types.is_object_dtype(x)


def _numeric(function: Callable[..., Any], arity: int | None = None) -> Callable[..., Any]:
    def apply(*arguments: Any) -> Any:
        if arity is not None and len(arguments) != arity:
            raise InputError(f"{arity} argument is expected, not {len(arguments)}.")
        return function(*map(numbers, arguments))

    return apply


def _logical(x: Any) -> Any:
    values = numbers(x)
    return (values != 0).astype("boolean").mask(values.isna()) if isinstance(values, pd.Series) else bool(values)


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(left: Any, right: Any) -> Any:
        if _is_text(left) or _is_text(right):
            if compare not in (operator.eq, operator.ne):
                raise InputError("text and categoricals can be compared with ==, != or %in% only.")
            left, right = _labels(left), _labels(right)
        else:
            left, right = numbers(left), numbers(right)
        return pd.Series(compare(left, right)).astype("boolean").mask(pd.Series(pd.isna(left) | pd.isna(right)))

    return apply


def _labels(x: Any) -> Any:
    return factor(x).astype(object) if isinstance(x, pd.Series) else level_label(x)


def _is_in(x: pd.Series[Any], table: Any) -> pd.Series[Any]:
    listed = [level_label(item) for item in (table if isinstance(table, list) else [table])]
    return pd.Series(_labels(x)).isin(listed).astype("boolean")


def _log(x: Any, base: float | None = None) -> Any:
    return np.log(numbers(x)) if base is None else np.log(numbers(x)) / np.log(numbers(base))


def _as_numeric(x: Any) -> Any:
    if _is_factor(x):
        raise InputError("R would use the level numbers of a factor, not its labels. Convert the column first.")
    return numbers(x)


def _ifelse(test: Any, yes: Any, no: Any) -> pd.Series[Any]:
    condition = _logical(_column(test))
    return pd.Series(np.where(condition.fillna(False), numbers(yes), numbers(no))).mask(condition.isna())


def _relevel(x: pd.Series[Any], ref: str) -> pd.Series[Any]:
    levels = (x if _is_factor(x) else factor(x)).cat.categories.tolist()
    if not isinstance(ref, str):
        raise InputError("ref must be the label of a level, in quotes.")
    return factor(x, [ref, *levels])


def _strata(*columns: pd.Series[Any]) -> pd.Series[Any]:
    """Each combination that occurs, with the first column varying slowest."""
    table = pd.concat([factor(column) for column in columns], axis=1, ignore_index=True).dropna()
    labels = reduce(lambda a, b: a + ", " + b, [table[key].astype(str) for key in table])
    levels = labels[table.sort_values(table.columns.tolist()).index].unique().tolist()
    return labels.reindex(columns[0].index).astype(pd.CategoricalDtype(levels))


def _rcs(x: Any, parms: float | list[float] = 5.0) -> Spline:
    values = parms if isinstance(parms, list) else [parms]
    if not all(isinstance(value, float) and np.isfinite(value) for value in values):
        raise InputError("the second argument must be the number of knots, or the knots, as in c(40, 55, 70).")
    return Spline(numbers(_column(x)).to_numpy(), parms)


def _surv(time: Any, event: Any, *more: Any) -> Surv:
    if more:
        raise InputError("only right-censored follow-up, Surv(time, event), is supported.")
    codes = sorted(distinct_values(numbers(event)))
    if not (set(codes) <= {0, 1} or set(codes) <= {1, 2}):
        raise InputError(
            f"the event has the codes {listing(codes)}. Say which is the event, as in Surv(time, status == 2)."
        )
    return Surv(time, event)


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
    "factor": factor,
    "as.factor": lambda x: x if _is_factor(x) else factor(x),
    "relevel": _relevel,
    "rcs": _rcs,
    "offset": numbers,
    "strata": _strata,
    "strat": _strata,
    "Surv": _surv,
}

OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: _numeric(operator.add),
    ast.Sub: _numeric(operator.sub),
    ast.Mult: _numeric(operator.mul),
    ast.Div: _numeric(operator.truediv),
    ast.Pow: _numeric(operator.pow),
    ast.USub: _numeric(operator.neg),
    ast.UAdd: numbers,
    ast.Eq: _comparison(operator.eq),
    ast.NotEq: _comparison(operator.ne),
    ast.Lt: _comparison(operator.lt),
    ast.LtE: _comparison(operator.le),
    ast.Gt: _comparison(operator.gt),
    ast.GtE: _comparison(operator.ge),
    ast.In: _is_in,
    ast.And: lambda a, b: _logical(a) & _logical(b),
    ast.Or: lambda a, b: _logical(a) | _logical(b),
    ast.Not: lambda x: _logical(x) ^ True,
}
