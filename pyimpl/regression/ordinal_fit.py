"""The proportional-odds model."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import as_series, check_choice, is_numeric
from pyimpl.core.errors import InputError, listing, plural
from pyimpl.core.results import describe_rows
from pyimpl.core.types import Column, Floats, Ints
from pyimpl.formula.design import INTERCEPT
from pyimpl.formula.frame import model_frame
from pyimpl.kernels.newton import Derivatives, Objective, Point, Rule, Solutions, maximise
from pyimpl.kernels.predictors import Predictors, linear_predictor
from pyimpl.regression.fit import Regression, labelled_solution
from pyimpl.regression.separation import POLICIES, Separation, check_separation

MAX_LEVELS = 50
_COLLINEAR, _MAX_STEPS = 1e-11, 100


@dataclass(frozen=True, eq=False, repr=False)
class OrdinalFit(Regression):
    """The result of `proportional_odds`. `coef` starts with the thresholds, named as "1|2"."""

    levels: list[Any]

    def predict(self, data: pd.DataFrame | None = None) -> pd.DataFrame:
        """Each level's probability, for `data` or for the rows that were used.

        A row gets NaN if it lacks a value, or has values that the fit never saw together and so cannot predict for.
        """
        x, offset, index = self._columns(data)
        thresholds, slopes = np.split(self.coef.fillna(0).to_numpy(), [len(self.levels) - 1])
        edges = np.r_[-np.inf, thresholds, np.inf] - (linear_predictor(x[:, 1:], slopes) + offset)[:, None]
        return pd.DataFrame(_between(edges[:, :-1], edges[:, 1:]), index, self.levels)

    def __repr__(self) -> str:
        rows = describe_rows(self.n, self.n_omitted)
        return (
            f"Proportional-odds regression, logit P(y <= level) = threshold - x'b\n{self.frame.formula}\n"
            f"{rows}, levels {listing(self.levels, 12)}\n\n{self._printed(self.to_frame())}"
        )


def proportional_odds(formula: str, data: pd.DataFrame, *, separation: Separation = "raise") -> OrdinalFit:
    """Fit logit P(y <= j) = threshold_j - x'b by maximum likelihood (McCullagh 1980), as `ordinal::clm`.

    The outcome is numbers, or a categorical in its own order. A level that no row has is left out. Rows that lack a
    value are dropped with a warning.

    An infinite estimate is an error, unless `separation` is "keep": the fit is then returned where it
    stopped, with a warning, and its `infinite` names those terms.

    >>> from pyimpl import load_dataset
    >>> proportional_odds("stage ~ albumin", load_dataset("pbc").head(312)).coef.round(2).to_dict()
    {'1|2': -9.13, '2|3': -7.17, '3|4': -5.37, 'albumin': -1.71}
    """
    check_choice(separation, POLICIES, "separation")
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
    labels = [f"{level:g}" if isinstance(level, float) else str(level) for level in levels]
    names = [f"{a}|{b}" for a, b in pairwise(labels)] + frame.design.names[1:]
    finite, below = edges[:, : len(levels) - 1].any(axis=1), np.repeat([False, True], len(y))
    infinite = check_separation(solution, edges[finite], below[finite], names, separation)
    return OrdinalFit(**labelled_solution(solution, names), frame=frame, infinite=infinite, levels=levels)


def ordered_levels(outcome: Column, name: str) -> pd.Categorical:
    column = as_series(outcome, name)
    if not isinstance(column.dtype, pd.CategoricalDtype) and not is_numeric(column):
        raise InputError(f"{name} is text, which has no order. Make it a categorical, with its levels in order.")
    return pd.Categorical(column)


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

    class Ordinal(Objective):
        def at(self, coef: Floats) -> Point:
            loglik, score, information = evaluate(coef)
            return Point(loglik, lambda: Derivatives(score, information))

        def take(self, lines: Any) -> Any:
            return self

        def move(self, coef: Floats, step: Floats) -> Floats:
            move: Floats = np.abs(predictors.combine(step)).max(axis=1)
            return move

    return maximise(Ordinal(), coef, Rule(), transform=predictors.transform)
