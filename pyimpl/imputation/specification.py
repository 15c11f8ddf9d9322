"""What the user asks of an imputation, once checked: which columns, by which methods, from which others."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice, check_whole
from pyimpl.core.errors import InputError, concerning, listing, suggestion
from pyimpl.formula.design import check_data
from pyimpl.formula.expressions import Expression
from pyimpl.imputation.codings import Coding
from pyimpl.imputation.methods import METHODS, check_method, default_method, is_derived, suits

Names: TypeAlias = "str | Iterable[Hashable]"
"""One column's name, or several."""
Methods: TypeAlias = "str | Mapping[Any, str] | Sequence[str] | pd.Series[str] | None"
PredictorMatrix: TypeAlias = "pd.DataFrame | np.ndarray[Any, Any] | Mapping[Any, Names] | None"

ORDERS = ("roman", "arabic", "monotone", "revmonotone")
MAX_IMPUTATIONS = 10_000


@dataclass(frozen=True, eq=False)
class Specification:
    """It holds for any rows. A column has a method and predictors even if it is complete, since other rows may not be.

    `methods` has None where the kind of the column is to decide, and "" where it is not to be imputed.
    """

    methods: Mapping[Hashable, str | None]
    predictors: Mapping[Hashable, Sequence[Hashable]]
    excluded: Sequence[Hashable]
    visit: str | Sequence[Hashable] | None
    maxit: int
    donors: int
    outcome: Sequence[Hashable] | None
    like_mice: bool

    @classmethod
    def of(
        cls,
        data: pd.DataFrame,
        *,
        method: Methods,
        predictors: PredictorMatrix,
        exclude: Names | None,
        visit: Names | None,
        maxit: int,
        donors: int,
        outcome: Names | None,
        like: Literal["mice"] | None,
    ) -> Specification:
        check_choice(like, (None, "mice"), "like")
        excluded = [] if exclude is None else check_columns(exclude, data, "exclude")
        matrix = _matrix(predictors, data)
        matrix.loc[:, excluded] = False
        if visit is not None and not (isinstance(visit, str) and visit in ORDERS):
            visit = check_columns(visit, data, "visit")
        return cls(
            methods=_methods(method, data) | dict.fromkeys(excluded, ""),
            predictors={name: [own for own in data.columns[row] if own != name] for name, row in matrix.iterrows()},
            excluded=excluded,
            visit=visit,
            maxit=check_whole(maxit, "maxit", low=0, high=100_000),
            donors=check_whole(donors, "donors", low=1, high=100_000),
            outcome=None if outcome is None else check_columns(outcome, data, "outcome"),
            like_mice=like == "mice",
        )

    def method_for(self, coding: Coding, column: pd.Series[Any]) -> str:
        """That of a column which is to be imputed."""
        method = self.methods[coding.name] or default_method(coding)
        if not is_derived(method) and not suits(method, coding, column):
            raise InputError(
                f"The method {method!r} is for {METHODS[method].suits}, which {coding.name} does not hold. Give it "
                f"{default_method(coding)!r}, with method={{{coding.name!r}: ...}}, or change its type.",
                "method",
            )
        return method


def check_table(data: pd.DataFrame) -> None:
    check_data(data)
    if not data.columns.is_unique:
        repeated = data.columns[data.columns.duplicated()].unique()
        raise InputError(f"Several columns are called {listing(repeated)}. Rename them.", "data")
    if data.empty:
        raise InputError("data has no rows, or no columns.", "data")


def check_columns(names: Names, data: pd.DataFrame, option: str) -> list[Hashable]:
    listed: list[Hashable] = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    for name in listed:
        if not isinstance(name, Hashable) or name not in data.columns:
            raise InputError(
                f"{option} names {name!r}, which is not a column of the data. {suggestion(str(name), data.columns)}",
                option,
            )
    return listed


def sources_of(method: str) -> tuple[str, ...]:
    """The columns that a derived one is computed from."""
    return Expression(method[1:]).columns if is_derived(method) else ()


def _methods(method: Methods, data: pd.DataFrame) -> dict[Hashable, str | None]:
    given: Mapping[Hashable, object]
    if method is None:
        given = {}
    elif isinstance(method, str):
        if is_derived(check_method(method)):
            raise InputError("A formula is the method of one column: pass method={column: formula}.", "method")
        given = dict.fromkeys(data.columns, method)
    elif isinstance(method, Mapping | pd.Series):
        given = dict(method.items())
    elif isinstance(method, Sequence | np.ndarray) and len(method) == data.shape[1]:
        given = dict(zip(data.columns, method, strict=True))
    else:
        raise InputError(
            f"method must be one name, a dictionary by column, or a list for all {data.shape[1]} columns.", "method"
        )
    methods: dict[Hashable, str | None] = dict.fromkeys(data.columns)
    for name in check_columns(given, data, "method"):
        own = check_method(given[name])
        with concerning("method"):
            if is_derived(own) and (not (sources := check_columns(sources_of(own), data, "method")) or name in sources):
                raise InputError(f"{name} must be derived from other columns, not as {own}.")
        # mice's own list of methods has "" for every complete column, which is no wish that it should stay incomplete.
        methods[name] = own if own or data[name].hasnans else None
    return methods


def _matrix(predictors: PredictorMatrix, data: pd.DataFrame) -> pd.DataFrame:
    """Whether the column predicts the row."""
    names = data.columns
    if predictors is None or isinstance(predictors, Mapping):
        matrix = np.ones((len(names), len(names)), dtype=bool)
        for name in check_columns(predictors or {}, data, "predictors"):
            matrix[names.get_loc(name)] = names.isin(check_columns((predictors or {})[name], data, "predictors"))
        return pd.DataFrame(matrix, names, names)
    if isinstance(predictors, pd.DataFrame):
        check_columns([*predictors.index, *predictors.columns], data, "predictors")
        if predictors.shape == (len(names), len(names)) and predictors.index.is_unique and predictors.columns.is_unique:
            predictors = predictors.loc[names, names]
    if np.shape(predictors) != (len(names), len(names)) or not np.isin(predictors, (0, 1)).all():
        raise InputError(
            f"predictors must be a matrix of 0 and 1 with a row and a column for each of the {len(names)} columns, or "
            "a dictionary of each column's predictors.",
            "predictors",
        )
    return pd.DataFrame(np.asarray(predictors) == 1, names, names)
