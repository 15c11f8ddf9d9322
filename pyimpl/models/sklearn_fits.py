"""Models from the logistic regressions of scikit-learn."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError, listing
from pyimpl.formula.design import INTERCEPT, check_data
from pyimpl.formula.expressions import quote
from pyimpl.formula.functions import level_label
from pyimpl.models.conversion import check_risks_agree, kind_of, of_event
from pyimpl.models.model import LogisticModel

_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")


def from_sklearn(estimator: Any, data: pd.DataFrame, *, positive: Hashable | None = None) -> LogisticModel:
    """The model of a fitted `LogisticRegression`, alone or in a Pipeline after scalers and a OneHotEncoder.

    Parameters:
        estimator: The fit, to two classes.
        data: Rows to try it on. For an estimator that was fitted to an array, they have its columns in its order.
        positive: The class that is the event, wherever scikit-learn sorted it. By default 1 or True.

    Returns:
        The model of the event. Its coefficients are on the original scales, and have no covariance.
    """
    check_data(data)
    *steps, last = list(_steps(estimator)) or [estimator]
    if kind_of(last) not in ("LogisticRegression", "LogisticRegressionCV") or len(getattr(last, "classes_", ())) != 2:
        raise InputError(
            f"A LogisticRegression that is fitted to two classes is needed, not this {kind_of(last)}.", "estimator"
        )
    if others := [s for s in steps if kind_of(s) not in (*_SCALERS, "OneHotEncoder") or getattr(s, "clip", False)]:
        raise InputError(
            f"The pipeline has {listing(map(kind_of, others))}, which a model's equation cannot express. Only "
            f"{', '.join(_SCALERS)} (unclipped) and OneHotEncoder can be converted.",
            "estimator",
        )
    labelled = hasattr(estimator, "feature_names_in_")
    columns = list(estimator.feature_names_in_ if labelled else data.columns)
    if not set(columns) <= set(data.columns) or len(columns) != estimator.n_features_in_:
        raise InputError(
            f"data must have the {estimator.n_features_in_} columns that the estimator was fitted to.", "data"
        )
    rows = data[columns].dropna()
    if rows.empty or not all(isinstance(column, str) for column in columns):
        raise InputError("data must have a complete row, and text as the names of its columns.", "data")
    categories = {
        name: list(values)
        for encoder in steps
        if kind_of(encoder) == "OneHotEncoder"
        for name, values in zip(getattr(encoder, "feature_names_in_", ()), encoder.categories_, strict=False)
    }

    def given(table: pd.DataFrame) -> Any:
        return table if labelled else table.to_numpy()

    if steps:
        coef = _probe(lambda table: estimator.decision_function(given(table)), rows, categories)
    else:
        coef = {INTERCEPT: np.ravel(last.intercept_)[0]} | dict(zip(map(quote, columns), last.coef_[0], strict=True))
    model = LogisticModel(coef, levels={quote(name): values for name, values in categories.items() if len(values) > 1})
    wide = rows.astype(dict.fromkeys(rows.select_dtypes("float32"), float))
    check_risks_agree(model.predict(rows), estimator.predict_proba(given(wide))[:, 1], "scikit-learn")
    return of_event(model, last.classes_.tolist(), positive)


def _steps(estimator: Any) -> Iterator[Any]:
    """The parts of a pipeline that change anything, in order."""
    if kind_of(estimator) == "Pipeline":
        for _, step in estimator.steps:
            yield from _steps(step)
    elif kind_of(estimator) == "ColumnTransformer":
        for _, step, columns in getattr(estimator, "transformers_", ()):
            if np.size(columns):
                yield from _steps(step)
    elif not (
        estimator is None
        or isinstance(estimator, str)
        or (kind_of(estimator) == "FunctionTransformer" and estimator.func is None)
    ):
        yield estimator


def _probe(log_odds: Any, rows: pd.DataFrame, categories: dict[str, list[Any]]) -> dict[str, float]:
    """The coefficients of an additive function, from how it changes with one column at a time."""
    numeric = [name for name in rows.select_dtypes(["number", "bool"]) if name not in categories]
    origin = rows.iloc[0].to_dict() | dict.fromkeys(numeric, 0.0) | {name: v[0] for name, v in categories.items()}
    changes: dict[str, tuple[str, Any, float]] = {}
    for name in rows:
        if name in numeric:
            size = float(np.abs(rows[name].to_numpy(float)).max()) or 1.0
            changes[quote(str(name))] = str(name), size, size
        for level in categories.get(str(name), [])[1:]:
            changes[quote(str(name)) + level_label(level)] = str(name), level, 1.0
    base, *moved = log_odds(pd.DataFrame([origin, *(origin | {name: to} for name, to, _ in changes.values())]))
    slopes = {term: (value - base) / size for (term, (*_, size)), value in zip(changes.items(), moved, strict=True)}
    # A column that the pipeline drops changes nothing, and new data need not have it.
    factors = {term for term, (name, *_) in changes.items() if name in categories}
    return {INTERCEPT: base} | {term: slope for term, slope in slopes.items() if slope or term in factors}
