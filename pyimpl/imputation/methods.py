"""The methods of imputation under mice's names, and the columns that each suits."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from pyimpl.core.errors import InputError, listing, suggestion
from pyimpl.core.random_stream import RandomStream
from pyimpl.imputation import level_draws, linear_draws
from pyimpl.imputation.codings import Coding
from pyimpl.imputation.training import Draw, Training

_ONLY_IN_R = ("rf", "cart", "lda", "midastouch", "quadratic", "ri", "mpmm", "jomoImpute", "panImpute")
_FAMILIES_ONLY_IN_R = ("2l", "lasso.", "mnar.")


class Imputer(NamedTuple):
    """`learn` fits a model and draws its parameters. It is for "any" column, or "numbers", "two levels" or "levels"."""

    learn: Callable[[Training, RandomStream], Draw]
    suits: str


METHODS = {
    "pmm": Imputer(linear_draws.pmm, "any"),
    "norm": Imputer(linear_draws.norm, "numbers"),
    "norm.nob": Imputer(linear_draws.norm_nob, "numbers"),
    "norm.boot": Imputer(linear_draws.norm_boot, "numbers"),
    "norm.predict": Imputer(linear_draws.norm_predict, "numbers"),
    "mean": Imputer(linear_draws.mean, "numbers"),
    "sample": Imputer(linear_draws.sample, "any"),
    "logreg": Imputer(level_draws.logreg, "two levels"),
    "logreg.boot": Imputer(level_draws.logreg_boot, "two levels"),
    "polyreg": Imputer(level_draws.polyreg, "levels"),
    "polr": Imputer(level_draws.polr, "levels"),
}


def is_derived(method: str) -> bool:
    return method.startswith("~")


def default_method(coding: Coding) -> str:
    if len(coding.labels) < 2:
        return "pmm"
    if len(coding.labels) == 2:
        return "logreg"
    return "polr" if coding.kind == "ordered" else "polyreg"


def check_method(method: object) -> str:
    if not isinstance(method, str):
        raise InputError(f"A method must be text, such as 'pmm', not {method!r}.", "method")
    method = method.strip()
    if method in _ONLY_IN_R or method.startswith(_FAMILIES_ONLY_IN_R):
        raise InputError(
            f"mice's method {method!r} is not available. Use one of {listing(METHODS, 20)}; or impute in R, and pass "
            "the result to Imputation.from_datasets.",
            "method",
        )
    if method and not is_derived(method) and method not in METHODS:
        raise InputError(f"There is no method {method!r}. {suggestion(method, METHODS)}", "method")
    return method


def suits(method: str, coding: Coding, column: pd.Series[Any]) -> bool:
    match METHODS[method].suits:
        case "numbers":
            return coding.kind == "number"
        case "two levels" if coding.kind == "number":
            return bool(column.dropna().isin([0, 1]).all())
        case "two levels":
            return bool(coding.labels) and column.nunique() <= 2
        case "levels":
            return bool(coding.labels)
    return True
