"""What the adapters share that are given follow-up, groups and predictors as bare vectors and matrices."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from conformance.shadow.adapter import NotUnderstood
from conformance.shadow.adapters.columns import omitting
from conformance.shadow.adapters.fitting import kept_if_infinite
from conformance.shadow.call import Call
from conformance.shadow.rows import Rows
from conformance.shadow.source import Code, identifier, invoke, literal, names_in
from pyimpl import TimeROC
from pyimpl.core.small_samples import MANY
from pyimpl.formula.expressions import quote

TABLE = {name: f'value.table["{name}"]' for name in ("estimate", "se", "lower", "upper")}
FEW_CASES = "time_dependent.time_roc_limits:five_cases"
_HISTORY = re.compile(r"(?:\w+::)?(?:Hist|Surv)\((?:time = )?(.+?), (?:event = )?(.+?)(?:, cens\.code = (.+))?\)")


def as_code(status: pd.Series[Any], label: Any) -> Any:
    """R compares a status with a label as text, and Python by value."""
    if pd.api.types.is_numeric_dtype(status):
        return int(number) if (number := float({"TRUE": 1, "FALSE": 0}.get(label, label))).is_integer() else number
    return label if isinstance(label, str) else f"{label:g}"


def causes(call: Call, status: pd.Series[Any], cause: Any, censored: Any = 0) -> dict[str, Code]:
    """The options of Surv for a status with these codes, without those that go without saying."""
    cause, censored, codes = as_code(status, cause), as_code(status, censored), set(status.dropna())
    if (cause, censored) == (1, 0) and codes <= {0, 1}:
        return {}
    options = {"cause": call.constant(cause, "cause")}
    if censored not in codes and 0 not in codes:
        return options | {"censored": literal(0)}
    return options if censored == 0 else options | {"censored": call.constant(censored, "censored")}


def event_is_one(call: Call, name: str) -> Code:
    """For the packages to which every other status is censoring."""
    status, column = numbers(call, name), call.column(name)
    if set(status.dropna()) <= {0, 1}:
        return column
    return Code(f"({column} == 1)" + (f'.astype("boolean").mask({column}.isna())' if omitting(status) else ""))


def numbers(call: Call, name: str) -> pd.Series[Any]:
    if not pd.api.types.is_numeric_dtype(found := call.argument(name, "array").series):
        raise call.refusal(name)
    return found


def predictors(call: Call, name: str, taken: Collection[str] = ()) -> dict[str, pd.Series[Any]]:
    """The columns of a vector, a matrix or a table of numbers. They keep R's names, if those are distinct and free."""
    argument = call.argument(name, "array", "table")
    if argument.array is None:
        labels, columns = list(argument.columns), [call.argument(item, "array") for item in argument.columns.values()]
        series = [column.series for column in columns]
    else:
        values = argument.series.to_numpy().reshape(-1, len(argument.array.values))
        labels = list(argument.array.names[1] or ()) if argument.array.values.ndim == 2 else []
        series = [pd.Series(column).infer_objects() for column in values]
    if argument.array is not None and argument.array.levels is not None:
        raise call.refusal(name)
    if not all(map(pd.api.types.is_numeric_dtype, series)):
        raise call.refusal(name)
    if len({label for label in labels if label and "`" not in label} - set(taken)) < len(series):
        labels = [f"{name.replace('.', '_')}_{number}" for number in range(1, len(series) + 1)]
    return {label: column.astype(np.float64) for label, column in zip(labels, series, strict=True)}


def formula_of(call: Call, outcome: str, terms: Collection[str]) -> Code:
    return call.constant(f"{outcome} ~ {' + '.join(map(quote, terms))}", "formula")


def written_surv(time: str, status: str, options: Mapping[str, Code], call: Call) -> str:
    """For a formula, which holds the values of the options and not their names."""
    return invoke("Surv", Code(time), Code(status), **{name: call.attempt(code) for name, code in options.items()})


def loop_variable(name: str, *codes: str) -> Code:
    """A name for a comprehension over these codes, which hides none of theirs."""
    return identifier(name, {taken for code in codes for taken in names_in(code)})


def fitted_to(
    call: Call, name: str, own: Mapping[str, pd.Series[Any]], function: str, outcome: str, **options: object
) -> Code:
    """The model that R fits to the matrix of predictors `name`. `own` has the columns of its `outcome`."""
    columns = predictors(call, name, own)
    if omitting(*columns.values(), *own.values()):
        raise NotUnderstood("It has incomplete rows, which R drops from the fits but not from the outcome.")
    table = call.prepared_table({**own, **columns}, call.name_for(name))
    return kept_if_infinite(call, function, formula_of(call, outcome, columns), table, **options)


def has_few_cases(results: Iterable[TimeROC]) -> bool:
    """Whether Python's own limits are not normal ones: with few cases or controls, or near an AUC of 0 or 1."""
    return any(
        (one.sizes < MANY).to_numpy().any() or (0.5 - abs(one.table.estimate - 0.5) < 4 * one.table.se).any()
        for one in results
    )


def joined(parts: Collection[str]) -> str:
    """An expression for several vectors, end to end."""
    return f"np.hstack([{', '.join(parts)}])"


@dataclass(frozen=True)
class History:
    """The outcome of a formula as prodlim's Hist reads it: two columns of `rows`, and the code for censoring."""

    rows: Rows
    time: str
    status: str
    censored: Any

    @classmethod
    def of(cls, rows: Rows) -> Self:
        found = _HISTORY.fullmatch(rows.outcome)
        if not found or not {found[1].strip("`"), found[2].strip("`")} <= rows.columns.keys():
            raise NotUnderstood("The outcome of its formula is not understood.")
        return cls(rows, found[1].strip("`"), found[2].strip("`"), (found[3] or "0").strip('"'))

    @property
    def covariates(self) -> list[str]:
        return [name for name in self.rows.columns if name not in (self.time, self.status)]

    def cause(self, label: Any) -> Code:
        return self.rows.call.constant(as_code(self.rows.columns[self.status], label), "cause")

    def surv(self, cause: Any) -> Code:
        return invoke("rp.Surv", self.rows.column(self.time), self.rows.column(self.status), **self._options(cause))

    def as_written(self, cause: Any) -> Code:
        """For the packages that leave a Surv to survival, in which 1 and 2 mean censored and event."""
        plain = "Surv(" in self.rows.outcome and pd.api.types.is_numeric_dtype(self.rows.columns[self.status])
        return self.rows.surv() if plain else self.surv(cause)

    def text(self, cause: Any) -> str:
        """For a formula."""
        return written_surv(quote(self.time), quote(self.status), self._options(cause), self.rows.call)

    def _options(self, cause: Any) -> dict[str, Code]:
        return causes(self.rows.call, self.rows.columns[self.status], cause, self.censored)
