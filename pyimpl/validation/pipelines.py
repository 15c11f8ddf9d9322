"""What builds a model from data, and how the model's predictions are read."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from pyimpl.core.errors import InputError, listing, suggestion
from pyimpl.core.surv import Surv
from pyimpl.core.types import Ints
from pyimpl.formula.expressions import Expression
from pyimpl.formula.outcome import named_outcome

Trainer = Callable[[pd.DataFrame, Ints, int], Any]
"""From a sample, the number of each row's patient, and a seed, to a model."""


def is_estimator(candidate: object) -> bool:
    return hasattr(candidate, "fit") and hasattr(candidate, "get_params")


def function_trainer(train: object) -> Trainer:
    if not callable(train):
        raise InputError(
            f"train must be a function from data to a model, or a scikit-learn estimator, not a "
            f"{type(train).__name__}. For a formula, pass lambda data: logistic(formula, data).",
            "train",
        )
    parameter = inspect.signature(train).parameters.get("seed")
    if parameter is not None and parameter.default is parameter.empty:
        return lambda sample, patient, seed: train(sample, seed=seed)
    return lambda sample, patient, seed: train(sample)


def fit_estimator(
    estimator: Any,
    outcome: str,
    predictors: list[Any],
    by_patient: bool,
    sample: pd.DataFrame,
    patient: Ints,
    seed: int,
) -> Any:
    """A fresh copy of a scikit-learn estimator. With the first four arguments fixed, this is a Trainer."""
    from sklearn.base import clone

    model, y = clone(estimator), named_outcome(outcome, sample)
    if isinstance(y, Surv):
        raise InputError("An estimator cannot be fitted to a Surv. Pass a function that fits it, as train.", "train")
    for name, value in model.get_params().items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            model.set_params(**{name: seed})
        elif name.rpartition("__")[2] == "cv" and getattr(value, "random_state", 0) is None:
            # Splitters have no set_params, and one that does not shuffle must keep None.
            value.random_state = seed if getattr(value, "shuffle", True) else None
    if by_patient and len(np.unique(patient)) < len(patient):
        _split_by_patient(model, y.to_numpy(), patient)
    return model.fit(sample[predictors], y.set_axis(sample.index))


def choose_predictors(
    predictors: Sequence[str] | None, data: pd.DataFrame, outcome: str, taken: list[Any]
) -> list[Any]:
    """Those given, or else every column that is not `taken` or part of the outcome."""
    of_outcome = [outcome] if outcome in data.columns else Expression(outcome).columns
    if predictors is None:
        return [name for name in data.columns if name not in [*of_outcome, *taken]]
    names = list(predictors) if is_list_like(predictors) else [predictors]
    for name in names:
        if name not in data.columns:
            raise InputError(
                f"predictors names {name!r}, which is not a column. {suggestion(str(name), data.columns)}", "predictors"
            )
        if name in of_outcome:
            raise InputError(f"predictors names {name!r}, which is part of the outcome. Leave it out.", "predictors")
    return names


def predictions(model: Any, data: pd.DataFrame, predictors: list[Any], horizon: float | None) -> Any:
    """One risk per row, or a table with the probability of each level."""
    if hasattr(model, "predict_proba"):
        names = getattr(model, "feature_names_in_", None)
        x = data[predictors if names is None else list(names)]
        return pd.DataFrame(model.predict_proba(x), data.index, model.classes_)
    if callable(model):
        return model(data)
    # A scikit-learn estimator's predict gives classes, which would pass for risks of 0 and 1.
    if hasattr(model, "predict") and not is_estimator(model):
        by_horizon = horizon is not None and "horizon" in inspect.signature(model.predict).parameters
        return model.predict(data, horizon=horizon) if by_horizon else model.predict(data)
    raise InputError(
        f"A named measure needs risks, and a {type(model).__name__} gives none. Let train return a function from data "
        "to risks, or a model with predict_proba; or pass a measure of your own.",
        "score",
    )


def risk_column(predicted: Any, positive: Hashable | None) -> Any:
    """From a table of probabilities by class, that of the event."""
    if not isinstance(predicted, pd.DataFrame):
        return predicted
    event = 1 if positive is None else positive
    if event not in (classes := predicted.columns.tolist()):
        raise InputError(f"The model predicts the classes {listing(classes)}, and not the event {event!r}.", "positive")
    return predicted.iloc[:, classes.index(event)]


def _split_by_patient(model: Any, y: Any, patient: Ints) -> None:
    """Have each outermost `cv` split the distinct patients as it would split rows, and their copies follow."""
    from sklearn.base import is_classifier
    from sklearn.model_selection import check_cv

    parameters = model.get_params(deep=False)
    if "cv" not in parameters:
        for part in _parts(list(parameters.values())):
            _split_by_patient(part, y, patient)
    elif parameters["cv"] is None or isinstance(parameters["cv"], int) or hasattr(parameters["cv"], "get_n_splits"):
        _, first, own = np.unique(patient, return_index=True, return_inverse=True)
        splitter = check_cv(parameters["cv"], y[first], classifier=is_classifier(model))
        groups = {"groups": np.arange(len(first))} if "Group" in type(splitter).__name__ else {}
        splits = splitter.split(first[:, None], y[first], **groups)
        model.set_params(cv=[tuple(np.flatnonzero(np.isin(own, side)) for side in split) for split in splits])


def _parts(value: object) -> list[Any]:
    """The estimators among some parameters, such as the steps of a pipeline."""
    if isinstance(value, list | tuple):
        return [part for item in value for part in _parts(item)]
    return [value] if is_estimator(value) else []
