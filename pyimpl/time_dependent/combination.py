"""Several markers combined into one score, by models that never see the outcome of the row that they score."""

from __future__ import annotations

from collections.abc import Callable, Iterable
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
from pyimpl.core.replicates import in_order
from pyimpl.core.resampling import ones
from pyimpl.core.results import Part, RowResult
from pyimpl.core.surv import Surv, check_horizon
from pyimpl.core.types import Bools, Floats, Jobs, NanPolicy
from pyimpl.discrimination.area import Ranking
from pyimpl.formula.design import INTERCEPT
from pyimpl.kernels.binomial import LikeGlm
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.partial_likelihood import PartialLikelihood
from pyimpl.kernels.predictors import linear_predictor
from pyimpl.kernels.separation import check_estimates, diverged
from pyimpl.time_dependent.inputs import named_columns, table_columns

_MAX_FOLDS = 1000

_Fit = Callable[[Floats], tuple[Solutions, Bools]]
"""From the training rows' counts (1, n) to a fit that ends with the markers' coefficients, and whether it diverged."""


@dataclass(frozen=True, eq=False, repr=False)
class CombinedMarker(RowResult):
    """The result of `combine_markers`. Its Series have a value for each row given, NaN where one was left out.

    Attributes:
        score: The out-of-fold score, to pass to `time_roc`.
        apparent: The linear predictor of the model fitted to all rows, whose AUC here is optimistic.
        fold: Each row's fold, from 1.
        coef: The coefficients of the model fitted to all rows, to use on new patients.
        model: "cox" or "logistic".
        horizon: That of a logistic model.
        n_diverging: The number of folds whose model has an infinite coefficient. Their scores are NaN.
    """

    score: pd.Series[float]
    apparent: pd.Series[float]
    fold: pd.Series[float]
    coef: pd.Series[float]
    model: str
    horizon: float | None
    n_diverging: int

    def to_frame(self) -> pd.DataFrame:
        """Each row's score, apparent score and fold."""
        return pd.DataFrame({"score": self.score, "apparent": self.apparent, "fold": self.fold})

    def _parts(self) -> Iterable[Part]:
        model = f"{self.model} model" if self.horizon is None else f"{self.model} model at {self.horizon:g}"
        folds = f"scored out of {self.fold.nunique()} folds (seed {self.seed})"
        return f"Markers combined by a {model}, {folds}\n{self._rows()}", self.coef.to_frame("coefficient")


def combine_markers(
    surv: Surv,
    markers: Any,
    *,
    model: Literal["cox", "logistic"] = "cox",
    horizon: float | None = None,
    n_folds: int = 10,
    seed: int | None = None,
    nan_policy: NanPolicy = "raise",
    n_jobs: Jobs = None,
) -> CombinedMarker:
    """One score from several markers, for each row from a model fitted to the other folds.

    Linear predictors of different folds are not on one scale, so a row's score is its percentile among all rows under
    its fold's model. The folds are R's `sample(rep_len(1:n_folds, n))`.

    Parameters:
        surv: Follow-up.
        markers: Numeric columns: a table, a mapping or a matrix.
        model: Cox's model of the event, or a logistic regression of being a case at `horizon`, with censoring weights.
        horizon: For the logistic model only.
        n_folds: The number of folds.
        seed: As in R's `set.seed`. By default one is drawn, and kept in the result.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.
        n_jobs: The number of workers, -1 for one per processor, or "auto" for that if the run proves long. It changes
            no number.

    Returns:
        Each row's score, and the coefficients to use on new patients.

    Examples:
        >>> from pyimpl import load_dataset, time_roc
        >>> trial = load_dataset("pbc").head(312)
        >>> death = Surv(trial.time, trial.status == 2)
        >>> combined = combine_markers(death, trial[["age", "bili", "albumin"]], seed=1)
        >>> round(time_roc(death, combined.score, 2000)[2000].value, 3)
        0.882
    """
    check_choice(model, _MODELS, "model")
    columns, stream = table_columns(markers, "markers"), RandomStream(seed)
    rows = survival_rows(surv, named_columns(columns, "markers"), nan_policy=nan_policy)
    n_folds = check_whole(n_folds, "n_folds", low=2, high=max(min(rows.n, _MAX_FOLDS), 2))
    x = np.column_stack(list(rows.columns.values()))
    check_magnitude(x, list(rows.columns))
    x -= x.mean(axis=0)
    fold = stream.sample(np.resize(np.arange(1, n_folds + 1), rows.n))
    if len(np.unique(fold[rows.outcome.event])) < 2:
        raise InputError("The events are too few: they must fall in two folds or more, for every model to see some.")
    fit, whole = _MODELS[model](rows.outcome, x, list(columns), horizon)

    def percentiles(held_out: int) -> Floats:
        solution, (diverged,) = fit(everyone * (fold != held_out))
        ranking = Ranking(linear_predictor(x, solution.coef[0, terms]))
        return np.where(diverged, np.nan, ranking.placements(everyone, everyone)[0][0, fold == held_out])

    score, everyone, terms = np.empty(rows.n), ones(rows.n), slice(-len(columns), None)
    for held_out, found in enumerate(in_order(percentiles, iter(range(1, n_folds + 1)), n_jobs), 1):
        report("Fitting folds", held_out, n_folds)
        score[fold == held_out] = found
    if n_diverging := len(np.unique(fold[np.isnan(score)])):
        warn(
            f"In {n_diverging:,} of {n_folds:,} folds the model has an infinite coefficient, so their rows have no "
            "score. Leave out the marker that few rows decide, and not those rows, which it gets wrong."
        )

    by_row = np.full((len(rows.kept), 3), np.nan)
    by_row[rows.kept] = np.column_stack([score, linear_predictor(x, whole.coef[0, terms]), fold])
    table = pd.DataFrame(by_row, common_index({"outcome": surv, **columns}), ["score", "apparent", "fold"])
    coef = pd.Series(np.where(whole.aliased, np.nan, whole.coef)[0, terms], list(columns))
    counts = {"n": rows.n, "n_omitted": rows.n_omitted, "n_diverging": n_diverging}
    return CombinedMarker(table.score, table.apparent, table.fold, coef, model, horizon, seed=stream.seed, **counts)


def _cox(surv: Surv, x: Floats, names: list[str], horizon: float | None) -> tuple[_Fit, Solutions]:
    if horizon is not None:
        raise InputError(
            'A Cox score is the same at every horizon. Leave out horizon=, or add model="logistic".', "horizon"
        )
    likelihood = PartialLikelihood(surv.time, surv.event)
    whole = likelihood.solve(x, ones(len(x)))
    check_estimates(likelihood, whole, x, names)

    def fit(counts: Floats) -> tuple[Solutions, Bools]:
        solution = likelihood.solve(x, counts)
        return solution, diverged(likelihood, solution, x, counts)

    return fit, whole


def _logistic(surv: Surv, x: Floats, names: list[str], horizon: float | None) -> tuple[_Fit, Solutions]:
    follow_up, design = FollowUp(surv, check_horizon(surv, horizon)), np.column_stack([np.ones(len(x)), x])
    is_known = follow_up.case | follow_up.competing | follow_up.late

    def fit(counts: Floats) -> tuple[Solutions, Bools]:
        weights = reciprocal(follow_up.uncensored(counts))[0]
        used = is_known & (weights > 0)
        likelihood, known = LikeGlm(follow_up.case[used], weights[used]), (design[used], counts[:, used])
        solution = likelihood.solve(*known)
        return solution, diverged(likelihood, solution, *known)

    whole, used = fit(ones(len(x)))[0], is_known & (follow_up.uncensored(ones(len(x)))[0] > 0)
    check_estimates(LikeGlm(follow_up.case[used]), whole, design[used], [INTERCEPT, *names])
    return fit, whole


_MODELS = {"cox": _cox, "logistic": _logistic}
