"""The proportional-odds model, and the log loss of predictions for an ordinal outcome."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import as_floats, as_series, common_index, is_numeric
from pyimpl.core.errors import InputError, listing, plural, warn
from pyimpl.core.inputs import complete_rows
from pyimpl.core.results import describe_rows, show
from pyimpl.core.types import Column, Floats, Ints, NanPolicy
from pyimpl.fitting.newton import Predictors, Progress, Solutions, linear_predictor
from pyimpl.fitting.separation import check_separation
from pyimpl.formula.design import INTERCEPT
from pyimpl.formula.frame import ModelFrame, model_frame

MAX_LEVELS = 50
_COLLINEAR, _MAX_STEPS = 1e-11, 100


@dataclass(frozen=True, eq=False, repr=False)
class OrdinalFit:
    """The result of `proportional_odds`. `coef` starts with the thresholds, named as "1|2"; a collinear term is NaN."""

    coef: pd.Series[float]
    covariance: pd.DataFrame
    loglik: float
    levels: list[Any]
    frame: ModelFrame

    @property
    def se(self) -> pd.Series[float]:
        return pd.Series(np.sqrt(np.diag(self.covariance)), self.coef.index, name="se")

    @property
    def n(self) -> int:
        return len(self.frame.index)

    def predict(self, data: pd.DataFrame | None = None) -> pd.DataFrame:
        """Each level's probability, for `data` or for the rows that were used. A row that lacks a value gets NaN."""
        frame, design = self.frame, self.frame.design
        x, offset, index = frame.x, frame.offset, frame.index
        if data is not None:
            values = design.evaluate(data)
            x, offset, index = design.matrix(values, len(data)), design.offset(values, len(data)), data.index
        thresholds, slopes = np.split(self.coef.fillna(0).to_numpy(), [len(self.levels) - 1])
        edges = np.r_[-np.inf, thresholds, np.inf] - (linear_predictor(x[:, 1:], slopes) + offset)[:, None]
        return pd.DataFrame(_between(edges[:, :-1], edges[:, 1:]), index, self.levels)

    def to_frame(self) -> pd.DataFrame:
        z = self.coef / self.se
        return pd.DataFrame({"estimate": self.coef, "se": self.se, "z": z, "p_value": 2 * special.ndtr(-z.abs())})

    def __repr__(self) -> str:
        rows = describe_rows(self.n, len(self.frame.kept) - self.n)
        return (
            f"Proportional-odds regression, logit P(y <= level) = threshold - x'b\n{self.frame.formula}\n"
            f"{rows}, levels {listing(self.levels, 12)}\n\n{show(self.to_frame())}"
        )


def proportional_odds(formula: str, data: pd.DataFrame) -> OrdinalFit:
    """Fit logit P(y <= j) = threshold_j - x'b by maximum likelihood (McCullagh 1980), as `ordinal::clm`.

    The outcome is numbers, or a categorical in its own order. A level that no row has is left out. Rows that lack a
    value are dropped with a warning, and separation is an error.

    >>> from pyimpl import load_dataset
    >>> proportional_odds("stage ~ albumin", load_dataset("pbc").head(312)).coef.round(2).to_dict()
    {'1|2': -9.13, '2|3': -7.17, '3|4': -5.37, 'albumin': -1.71}
    """
    frame = model_frame(formula, data, weights=None, survival=False)
    if INTERCEPT not in frame.design.names:
        raise InputError("The thresholds are this model's intercepts, and cannot be left out. Remove the - 1 or + 0.")
    outcome = ordered_levels(frame.response, frame.response_label).remove_unused_categories()
    levels, y, x = outcome.categories.tolist(), outcome.codes.astype(np.intp), frame.x[:, 1:]
    if not 2 <= len(levels) <= MAX_LEVELS:
        raise InputError(
            f"{frame.response_label} has {plural(len(levels), 'level')}, and needs from 2 to {MAX_LEVELS}. "
            "Cut a continuous outcome into levels first."
        )
    # Each row lies below one threshold and above another, except at the ends.
    indicators = np.eye(len(levels) + 1)[:, 1:-1]
    edges = np.vstack([np.hstack([indicators[y + side], -x]) for side in (0, 1)])
    solution = _solve(edges, y, frame.offset)
    finite, terms = edges[:, : len(levels) - 1].any(axis=1), frame.design.names[1:]
    if solution.diverging[0]:
        below = np.repeat([False, True], len(y))
        check_separation(solution, edges[finite], below[finite], ["threshold"] * (len(levels) - 1) + terms)
    labels = [f"{level:g}" if isinstance(level, float) else str(level) for level in levels]
    names, aliased = [f"{a}|{b}" for a, b in pairwise(labels)] + terms, solution.aliased[0]
    return OrdinalFit(
        pd.Series(np.where(aliased, np.nan, solution.coef[0]), names, name="coef"),
        pd.DataFrame(np.where(aliased | aliased[:, None], np.nan, solution.covariance[0]), names, names),
        float(solution.loglik[0]),
        levels,
        frame,
    )


def ordinal_log_loss(outcome: Column, probabilities: Any, *, nan_policy: NanPolicy = "raise") -> float:
    """The mean over rows of -log(the probability given to the level that occurred). Lower is better.

    `probabilities` has one column per level: a table labelled by level, or an array in the order of the levels.

    >>> round(ordinal_log_loss([1, 2, 3], [[0.5, 0.5, 0], [0.25, 0.5, 0.25], [0, 0.5, 0.5]]), 4)
    0.6931
    """
    levels = ordered_levels(outcome, "outcome")
    table = probability_table(probabilities, levels)
    common_index({"outcome": outcome, "probabilities": probabilities})
    if unknown := [level for level in levels.remove_unused_categories().categories if level not in table]:
        raise InputError(
            f"probabilities has no column for the level {listing(unknown)}, only {listing(table.columns)}."
        )
    missing = {"outcome": levels.codes < 0, "probabilities": table.isna().any(axis=1).to_numpy()}
    given = chance_of(levels, table)[complete_rows(missing, nan_policy)]
    if impossible := int((given == 0).sum()):
        warn(f"The log loss is undefined: in {plural(impossible, 'row')} the level that occurred was given no chance.")
        return np.nan
    return float(-np.log(given).mean())


def ordered_levels(outcome: Column, name: str) -> pd.Categorical:
    column = as_series(outcome, name)
    if not isinstance(column.dtype, pd.CategoricalDtype) and not is_numeric(column):
        raise InputError(f"{name} is text, which has no order. Make it a categorical, with its levels in order.")
    return pd.Categorical(column)


def probability_table(probabilities: Any, levels: pd.Categorical) -> pd.DataFrame:
    """Checked probabilities, under the levels that they are for."""
    if not isinstance(probabilities, pd.DataFrame):
        if np.ndim(probabilities) != 2 or np.shape(probabilities)[1] != len(levels.categories):
            raise InputError(
                f"probabilities has the shape {np.shape(probabilities)}, but needs one column for each of the levels "
                f"{listing(levels.categories)}. Pass a DataFrame whose columns name the levels."
            )
        probabilities = pd.DataFrame(probabilities, columns=levels.categories)
    table = pd.DataFrame({level: as_floats(column, "probabilities") for level, column in probabilities.items()})
    if wrong := int(((table < 0).any(axis=1) | ((table.sum(axis=1, skipna=False) - 1).abs() > 1e-3)).sum()):
        raise InputError(
            f"In {plural(wrong, 'row')} the probabilities are negative or do not sum to 1. Pass the probability of "
            "each level, not cumulative ones."
        )
    return table


def chance_of(levels: pd.Categorical, table: pd.DataFrame) -> Floats:
    """The probability of each row's own level. A level with no column has none."""
    by_level = table.reindex(columns=levels.categories, fill_value=0.0).to_numpy()
    return np.where(table.isna().any(axis=1), np.nan, by_level[np.arange(len(levels)), levels.codes])


def _between(lower: Floats, upper: Floats) -> Floats:
    """expit(upper) - expit(lower), in a form that does not cancel."""
    chance: Floats = -np.expm1(lower - upper) * special.expit(upper) * special.expit(-lower)
    return chance


def _solve(edges: Floats, y: Ints, offset: Floats) -> Solutions:
    """Newton's method with step halving. `edges` (2 n, p) maps coefficients to each row's lower, then upper, edge."""
    n, n_thresholds = len(y), int(y.max())
    beyond = np.concatenate([np.where(y == 0, -np.inf, -offset), np.where(y == n_thresholds, np.inf, -offset)])
    predictors = Predictors(edges * np.isfinite(beyond)[:, None], "fixed", _COLLINEAR)
    z_lower, z_upper = np.split(predictors.z[0], 2, axis=1)

    def evaluate(coef: Floats) -> tuple[Floats, Floats, Floats]:
        lower, upper = np.split(predictors.combine(coef)[0] + beyond, 2)
        with np.errstate(all="ignore"):
            loglik, crowding = np.log(_between(lower, upper)).sum(), 1 / np.expm1(upper - lower)
            at_lower, at_upper, width = special.expit(lower), special.expit(-upper), z_upper - z_lower
            score = z_upper @ at_upper - z_lower @ at_lower + width @ crowding
            density = np.concatenate([at_lower * (1 - at_lower), at_upper * (1 - at_upper)])
            information = predictors.gram(density[None]) + (width * (crowding * (1 + crowding))) @ width.T
        return np.array([loglik]), score[None], information

    start = special.logit(np.cumsum(np.bincount(y))[:-1] / n) + offset.mean()
    coef = predictors.project((edges[:, :n_thresholds] @ start)[None]) / (2 * n)
    loglik, score, information = evaluate(coef)
    progress = Progress(predictors, information)
    step, inverse = progress.solve(information, score)
    converged, iteration = False, 0
    while not converged and iteration < _MAX_STEPS:
        iteration, trial = iteration + 1, evaluate(coef + step)
        if not trial[0] >= loglik - 1e-9 * np.abs(loglik):
            step /= 2
            continue
        converged = bool(trial[0] - loglik < 1e-12 * (1 + np.abs(loglik)))
        coef, (loglik, score, information) = coef + step, trial
        step, inverse = progress.solve(information, score)
    move = np.abs(predictors.combine(step)).max(axis=1)
    progress.stop(np.array([True]), np.array([converged]), iteration, coef, inverse, loglik, move)
    return progress.solutions()
