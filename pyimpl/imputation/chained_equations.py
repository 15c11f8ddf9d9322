"""Multiple imputation by chained equations."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_floats
from pyimpl.core.errors import InputError, concerning, listing, warn
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.types import Bools, Column
from pyimpl.formula.frame import column_of
from pyimpl.imputation.result import Imputation, imputed
from pyimpl.imputation.specification import Methods, Names, PredictorMatrix, Specification, check_table, sources_of


def impute(
    data: pd.DataFrame,
    m: int = 5,
    seed: int | RandomStream | None = None,
    *,
    method: Methods = None,
    predictors: PredictorMatrix = None,
    exclude: Names | None = None,
    visit: Names | None = None,
    maxit: int = 5,
    donors: int = 5,
    ignore: Column | None = None,
    outcome: Names | None = None,
    like: Literal["mice"] | None = None,
) -> Imputation:
    """Multiple imputation by chained equations, with the values of `mice(data, m, seed = seed)`.

    A constant or collinear predictor is dropped, with a warning and a line in the result's `log`. A column with no
    observed value is an error, and so is an identifier among the predictors.

    Parameters:
        data: The table. Text and categoricals are factors, and dates count as days.
        m: The number of completed data sets.
        seed: R's seed, or a stream to go on drawing from. By default one is drawn, and kept in the result.
        method: One for all columns, a dictionary for some, or a list with one for each. By default numbers get "pmm",
            two levels "logreg", more "polyreg", and ordered ones "polr". There are also "norm", "norm.nob",
            "norm.boot", "norm.predict", "logreg.boot", "mean" and "sample". "" leaves a column incomplete, and a
            formula such as "~ I(weight / height^2)" derives it from others.
        predictors: mice's `predictorMatrix`, with 1 where the column predicts the row, as from `quickpred`; or a
            dictionary of some columns' predictors. By default each column is predicted by all the others.
        exclude: Columns that neither predict nor are imputed, such as identifiers.
        visit: The columns in the order in which they are imputed; or "roman" (left to right), "arabic", "monotone"
            (the most complete first) or "revmonotone". By default from left to right, with derived columns last.
        maxit: The number of iterations.
        donors: Among how many of the nearest rows "pmm" draws.
        ignore: True for each row that is imputed but that no model learns from. Its outcome is used, if it is there.
        outcome: The columns of the outcome. They predict here like any other, and never for new patients.
        like: "mice" drops text and empty columns as constant, and takes an identifier as a predictor.

    Returns:
        The completed data sets, and the models for new patients.

    Examples:
        >>> from pyimpl import load_dataset
        >>> lung = load_dataset("lung")[["time", "status", "age", "wt.loss"]]
        >>> [float(dataset["wt.loss"][0]) for dataset in impute(lung, m=3, seed=1).datasets]
        [14.0, 2.0, 0.0]
    """
    check_table(data)
    if data.shape[1] < 2:
        raise InputError("data must have two columns or more, so that one can predict another.", "data")
    asked = Specification.of(
        data,
        method=method,
        predictors=predictors,
        exclude=exclude,
        visit=visit,
        maxit=maxit,
        donors=donors,
        outcome=outcome,
        like=like,
    )
    result = imputed(data, asked, _learnt_from(ignore, data), m, seed, repeated=False)
    for message in _concerns(result, asked):
        warn(message)
    return result


def _learnt_from(ignore: Column | None, data: pd.DataFrame) -> Bools:
    if ignore is None:
        return np.ones(len(data), dtype=bool)
    with concerning("ignore"):
        marks = as_floats(column_of(data, ignore, "ignore"), "ignore")
    if not np.isin(marks, (0, 1)).all() or marks.all():
        raise InputError("ignore must be True or False in every row, and False in some.", "ignore")
    return np.equal(marks, 0)


def _concerns(result: Imputation, asked: Specification) -> Iterator[str]:
    log, table, matrix = result.log, result.to_frame(), result.predictors
    at_start, later = log[log["iteration"] == 0], log[log["iteration"] > 0]
    if len(at_start):
        found = "; ".join(f"{listing(part['dropped'], 20)} as {why}" for why, part in at_start.groupby("method"))
        yield f"Dropped from the predictors: {found}."
    if len(later):
        yield (
            f"Some models of {listing(later['column'].unique().tolist())} lost predictors: "
            f"{listing(later['dropped'].unique().tolist(), 3)}. Those were collinear, or they or the column had a "
            "variance under 0.0001, for which a smaller unit is the cure. See the result's log."
        )
    if left := [name for name in table.index[table["imputed"] < table["missing"]] if asked.methods[name] != ""]:
        yield (
            f"Values of {listing(left)} are still missing. A column is not imputed if it is constant, collinear or "
            "not visited, nor in a row that lacks a predictor which is not imputed."
        )
    for name, method in result.methods.items():
        if fed := [source for source in sources_of(method) if matrix[name][source]]:
            yield (
                f"{name} is derived from {listing(fed)} and also predicts that, so imputed values feed back on "
                "themselves. Take it from those predictors."
            )
