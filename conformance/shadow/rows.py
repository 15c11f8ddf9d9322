"""A call's formula, with the rows that it reads."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from conformance.shadow.adapter import NotUnderstood
from conformance.shadow.call import Call
from conformance.shadow.recording import Argument
from conformance.shadow.source import Code, invoke

_OMITTING = ("na.omit", "na.exclude", "na.delete", "na.fail")


class Part(NamedTuple):
    """A variable of a formula of columns: a column alone, or the `function` around some."""

    function: str
    columns: list[str]


@dataclass(frozen=True)
class Rows:
    """`text` is R's formula, over the `columns`, which have all the rows. `table` is code for the rows in use.

    `whole` is code for all the rows, and `subset` for those that the call chose, if it did. `extras` gives the column
    of each argument such as `weights` that was given.
    """

    call: Call
    argument: Argument
    columns: Mapping[str, pd.Series[Any]]
    whole: Code
    table: Code
    subset: Code | None
    extras: Mapping[str, str]

    @classmethod
    def of(cls, call: Call, name: str = "formula", *extras: str) -> Self:
        """This also reads `data`, `subset` and `na.action`. `extras` are arguments with a value for each row."""
        argument = call.argument(name, "formula", "code")
        if argument.kind == "code" or not argument.columns:
            raise NotUnderstood("Its formula is not understood.")
        if call.has("na.action") and not _omits(call.argument("na.action")):
            raise call.refusal("na.action")
        found, named = dict(argument.columns), {}
        for extra in filter(call.has, extras):
            item = call.argument(extra, "array")
            own = item.code.isidentifier() and (item.code not in found or found[item.code].series.equals(item.series))
            named[extra] = item.code if own else f"({extra})"
            found[named[extra]] = item
        if any(item.kind != "array" for item in found.values()) or len({len(i.series) for i in found.values()}) > 1:
            raise NotUnderstood("The variables of its formula are not understood.")
        columns = {key: item.series for key, item in found.items()}
        if call.has("data"):
            whole = call.sourced(call.prepared_table(columns, call.name_for("data")), call.argument("data"))
        else:
            owners = [owner for owner in argument.about.get("origin", ()) if owner.isidentifier()]
            whole = call.prepared_table(columns, owners[0] if owners else call.name_for("data"))
        table, subset = chosen_rows(call, whole, len(next(iter(columns.values()))))
        return cls(call, argument, columns, whole, table, subset, named)

    @property
    def text(self) -> str:
        return str(self.argument.about["text"][0])

    @property
    def outcome(self) -> str:
        return "".join(self.argument.about.get("outcome", ()))

    @property
    def terms(self) -> str:
        return str(self.argument.about["terms"][0])

    @property
    def parts(self) -> list[Part]:
        """For an adapter of columns: the outcome, if there is one, and then each variable on the right."""
        parts = [Part(part["function"][0], part["columns"] or []) for part in self.argument.about.get("parts", ())]
        if any(part.function == "?" for part in parts):
            raise NotUnderstood("Its formula is not understood.")
        return parts

    def formula(self, text: str | None = None) -> Code:
        """The formula as code, or some `text` that an adapter made of it."""
        return self.call.constant(text or self.text, "formula")

    def name(self, extra: str) -> Code | None:
        """The name of the column of an argument such as `weights`, if it was given."""
        return self.call.constant(self.extras[extra], "column") if extra in self.extras else None

    def column(self, name: str) -> Code:
        return Code(f"{self.table}[{self.call.constant(name, 'column')}]")

    def extra(self, extra: str) -> Code | None:
        """The values of an argument such as `weights`, if it was given."""
        return self.column(self.extras[extra]) if extra in self.extras else None

    def surv(self, **options: object) -> Code:
        """For an adapter of columns: the outcome as an rp.Surv, with `options` such as its cause."""
        function, columns = self.parts[0]
        if function != "Surv" or not self.outcome:
            raise NotUnderstood("The outcome of its formula is not understood.")
        codes = list(map(self.column, columns))
        if len(codes) == 1:
            codes.append(Code(f"np.ones(len({self.table}))"))
        return invoke("rp.Surv", *codes[-2:], entry=codes[0] if len(codes) == 3 else None, **options)


def chosen_rows(call: Call, whole: Code, n: int) -> tuple[Code, Code | None]:
    """The table of those of the `n` rows that the call's `subset` chooses, and that subset if there is one."""
    if not call.has("subset"):
        return whole, None
    chosen = _positions(call, n)
    subset = call.sourced(call.prepared(chosen, call.name_for("subset")), call.argument("subset"))
    table = f"{whole}[{subset}]" if chosen.dtype == bool else f"{whole}.iloc[{subset}].reset_index(drop=True)"
    return Code(table), subset


def _omits(action: Argument) -> bool:
    names = action.series.tolist() if action.kind == "array" else [action.code.rpartition("::")[2]]
    return all(name in _OMITTING for name in names)


def _positions(call: Call, n: int) -> np.ndarray[Any, Any]:
    """A mask, or positions from 0, as R reads a subscript."""
    given = call.argument("subset", "array").series
    if pd.api.types.is_bool_dtype(given):
        return np.resize(given.fillna(False).to_numpy(bool), n)
    if not pd.api.types.is_numeric_dtype(given) or given.isna().any():
        raise call.refusal("subset")
    rows = given.to_numpy().astype(np.intp)
    return ~np.isin(np.arange(1, n + 1), -rows) if (rows < 0).any() else rows[rows > 0] - 1
