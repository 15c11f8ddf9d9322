"""Several markers combined into one score, by models that never see the outcome of the row that they score."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.arrays import reciprocal
from pyimpl.core.columns import check_choice, check_whole, common_index
from pyimpl.core.errors import InputError, warn
from pyimpl.core.inputs import check_magnitude, survival_rows
from pyimpl.core.progress import report
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.resampling import ones
from pyimpl.core.results import describe_rows, show
from pyimpl.core.surv import Surv, check_horizon
from pyimpl.core.types import Bools, Floats, NanPolicy
from pyimpl.discrimination.area import Ranking
from pyimpl.formula.design import INTERCEPT
from pyimpl.kernels.binomial import solve_like_glm
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.kernels.newton import Solutions, linear_predictor
from pyimpl.kernels.partial_likelihood import PartialLikelihood
from pyimpl.regression.separation import check_cox, check_logistic, diverged_cox, diverged_logistic
from pyimpl.time_dependent.inputs import table_columns

_MAX_FOLDS = 1000

_Fit = Callable[[Floats], tuple[Solutions, Bools]]
"""From the training rows' counts (1, n) to a fit that ends with the markers' coefficients, and whether it diverged."""


@dataclass(frozen=True, eq=False)
class CombinedMarker:
    """The result of `combine_markers`. Its Series have a value for each row given, NaN where one was left out.

    `score` is the out-of-fold score to pass to `time_roc`, and `fold` each row's fold. `coef` is the model fitted to
    all rows, to use on new patients. `apparent` is that model's linear predictor, whose AUC here is optimistic.
    `n_diverging` counts the folds whose model has an infinite coefficient. They have failed, and their scores are NaN.
    """

    score: pd.Series[float]
    apparent: pd.Series[float]
    fold: pd.Series[float]
    coef: pd.Series[float]
    model: str
    horizon: float | None
    seed: int
    n: int
    n_omitted: int
    n_diverging: int

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({"score": self.score, "apparent": self.apparent, "fold": self.fold})

    def __repr__(self) -> str:
        at = "" if self.horizon is None else f" at {self.horizon:g}"
        return (
            f"Markers combined by a {self.model} model{at}, scored out of {self.fold.nunique()} folds "
            f"(seed {self.seed})\n{describe_rows(self.n, self.n_omitted)}\n\n{show(self.coef.to_frame('coefficient'))}"
        )


def combine_markers(
    surv: Surv,
    markers: Any,
    *,
    model: Literal["cox", "logistic"] = "cox",
    horizon: float | None = None,
    n_folds: int = 10,
    seed: int | None = None,
    nan_policy: NanPolicy = "raise",
) -> CombinedMarker:
    """One score from the numeric columns of `markers`, for each row from a model fitted to the other folds.

    The `model` is Cox's for the event, or a logistic regression of being a case at `horizon`, with censoring weights.
    Linear predictors of different folds are not on one scale, so a row's score is its percentile among all rows under
    its fold's model. The folds are R's `sample(rep_len(1:n_folds, n))` after `set.seed(seed)`.

    >>> from pyimpl import load_dataset, time_roc
    >>> trial = load_dataset("pbc").head(312)
    >>> death = Surv(trial.time, trial.status == 2)
    >>> combined = combine_markers(death, trial[["age", "bili", "albumin"]], seed=1)
    >>> round(time_roc(death, combined.score, 2000)[2000].value, 3)
    0.882
    """
    check_choice(model, _MODELS, "model")
    columns, stream = table_columns(markers, "markers"), RandomStream(seed)
    rows = survival_rows(surv, {f"markers[{name}]": column for name, column in columns.items()}, nan_policy=nan_policy)
    n_folds = check_whole(n_folds, "n_folds", low=2, high=max(min(rows.n, _MAX_FOLDS), 2))
    x = np.column_stack(list(rows.columns.values()))
    check_magnitude(x, list(rows.columns))
    x -= x.mean(axis=0)
    fold = stream.sample(np.resize(np.arange(1, n_folds + 1), rows.n))
    if len(np.unique(fold[rows.outcome.event])) < 2:
        raise InputError("The events are too few: they must fall in two folds or more, for every model to see some.")
    fit, whole = _MODELS[model](rows.outcome, x, list(columns), horizon)

    score, n_diverging, terms = np.empty(rows.n), 0, slice(-len(columns), None)
    for held_out in range(1, n_folds + 1):
        report("Fitting folds", held_out - 1, n_folds)
        solution, (diverged,) = fit(ones(rows.n) * (fold != held_out))
        n_diverging += int(diverged)
        percentile = Ranking(linear_predictor(x, solution.coef[0, terms])).placements(ones(rows.n), ones(rows.n))[0]
        score[fold == held_out] = np.nan if diverged else percentile[0, fold == held_out]
    if n_diverging:
        warn(
            f"In {n_diverging:,} of {n_folds:,} folds the model has an infinite coefficient, so their rows have no "
            "score. Leave out the marker that few rows decide, and not those rows, which it gets wrong."
        )

    def for_all_rows(values: Floats) -> pd.Series[float]:
        filled = np.full(len(rows.kept), np.nan)
        filled[rows.kept] = values
        return pd.Series(filled, common_index({"outcome": surv, **columns}))

    return CombinedMarker(
        for_all_rows(score),
        for_all_rows(linear_predictor(x, whole.coef[0, terms])),
        for_all_rows(fold),
        pd.Series(np.where(whole.aliased, np.nan, whole.coef)[0, terms], list(columns)),
        model,
        horizon,
        stream.seed,
        rows.n,
        rows.n_omitted,
        n_diverging,
    )


def _cox(surv: Surv, x: Floats, names: list[str], horizon: float | None) -> tuple[_Fit, Solutions]:
    if horizon is not None:
        raise InputError('A Cox score is the same at every horizon. Leave out horizon=, or add model="logistic".')
    likelihood, stratum = PartialLikelihood(surv.time, surv.event), np.zeros(len(x), dtype=np.intp)
    whole = likelihood.solve(x, ones(len(x)))
    check_cox(whole, x, surv.time, surv.event, stratum, names)

    def fit(counts: Floats) -> tuple[Solutions, Bools]:
        solution = likelihood.solve(x, counts)
        return solution, diverged_cox(solution, x, surv.time, surv.event, stratum, counts)

    return fit, whole


def _logistic(surv: Surv, x: Floats, names: list[str], horizon: float | None) -> tuple[_Fit, Solutions]:
    follow_up, design = FollowUp(surv, check_horizon(surv, horizon)), np.column_stack([np.ones(len(x)), x])

    def weigh(counts: Floats) -> Floats:
        known = follow_up.case | follow_up.competing | follow_up.late
        weights: Floats = known * reciprocal(follow_up.uncensored(counts))[0]
        return weights

    def fit(counts: Floats) -> tuple[Solutions, Bools]:
        used = (weights := weigh(counts)) > 0
        known = design[used], follow_up.case[used], counts[:, used]
        solution = solve_like_glm(*known, weights=weights[used])
        return solution, diverged_logistic(solution, *known)

    whole, used = fit(ones(len(x)))[0], weigh(ones(len(x))) > 0
    check_logistic(whole, design[used], follow_up.case[used], [INTERCEPT, *names])
    return fit, whole


_MODELS = {"cox": _cox, "logistic": _logistic}
