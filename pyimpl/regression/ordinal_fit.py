"""The proportional-odds model."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.arrays import group_sums
from pyimpl.core.columns import as_numbers, as_series, is_numeric
from pyimpl.core.errors import InputError, listing, plural
from pyimpl.core.inputs import refuse_horizon
from pyimpl.core.types import Bools, Column, Floats
from pyimpl.formula.frame import ModelFrame
from pyimpl.kernels.likelihood import RowTerms
from pyimpl.kernels.links import EXACT_LOGIT
from pyimpl.kernels.separation import Separation
from pyimpl.models.files import read_fields
from pyimpl.models.predictor import Predictor
from pyimpl.models.predictor_record import predictor_record
from pyimpl.models.records import field
from pyimpl.regression.family import RowFamily, Target, weights_of
from pyimpl.regression.family_model import FamilyModel
from pyimpl.regression.fit import Fit
from pyimpl.regression.ridge import Amount, ridge_option

MAX_LEVELS = 50


class OrdinalModel(FamilyModel):
    """The model of an ordinal fit.

    Parameters:
        predictor: The terms and their coefficients.
        levels: Those of the outcome, in order.
        thresholds: One between each two levels.

    Attributes:
        parameters: The thresholds, named as "1|2". `coef` has the terms alone.
    """

    def __init__(self, predictor: Predictor, levels: list[Any], thresholds: Floats) -> None:
        super().__init__(ProportionalOdds, predictor, pd.Series(thresholds, _threshold_names(levels)))
        self.levels = levels

    @classmethod
    def read(cls, family: type[RowFamily], record: dict[str, Any]) -> Self:
        """The model in a model file.

        Parameters:
            family: The class that the file names.
            record: Its fields.

        Returns:
            The model.
        """
        predictor, levels = read_fields(record, "levels", "thresholds"), field(record, "levels", list)
        thresholds = as_numbers(field(record, "thresholds", list), '"thresholds"')
        plain = all(isinstance(level, str | int | float) for level in levels)
        if not (plain and len(levels) == len(set(levels)) == len(thresholds) + 1) or (np.diff(thresholds) <= 0).any():
            raise InputError('"thresholds" must increase, with one between each two of the different "levels".')
        return cls(predictor, levels, thresholds)

    def predict(self, data: pd.DataFrame, *, horizon: Any = None) -> pd.DataFrame:
        return self.chances(self._evaluate(data)[0], data.index, horizon)

    def chances(self, eta: Floats, index: pd.Index[Any], horizon: object) -> pd.DataFrame:
        """`predict`, from linear predictors.

        Parameters:
            eta: One for each row.
            index: The labels of the rows.
            horizon: Must be None.

        Returns:
            The chance of each level.
        """
        refuse_horizon(horizon)
        edges = np.r_[-np.inf, self.parameters, np.inf] - eta[:, None]
        return pd.DataFrame(_between(edges[:, :-1], edges[:, 1:]), index, self.levels)

    def _record(self) -> dict[str, Any]:
        levels = [level if isinstance(level, str | int | float) else str(level) for level in self.levels]
        return predictor_record("ordinal", self.predictor, {"levels": levels, "thresholds": self.parameters.tolist()})


class ProportionalOdds(RowFamily):
    """A risk is the chance of some level or a higher one. The thresholds are the further parameters."""

    title, kind, model_class = "Proportional-odds regression", "ordinal", OrdinalModel
    equation = "logit P(y <= level) = the threshold above that level - LP"
    link, has_intercept = EXACT_LOGIT, False

    def __init__(self, outcome: pd.Categorical, weights: Floats | None = None) -> None:
        self.outcome, self.weights, self.levels = outcome, weights, outcome.categories.tolist()
        self.y, self.extra_names = outcome.codes.astype(np.intp), _threshold_names(self.levels)
        # rms validates at the middle threshold.
        self.usual_positive = self.levels[len(self.levels) // 2]
        self._is = np.arange(len(self.levels))[:, None] == self.y

    @classmethod
    def of(cls, frame: ModelFrame, **options: Any) -> Self:
        if frame.through_origin:
            raise InputError(
                "The thresholds are this model's intercepts, and cannot be left out. Remove the - 1 or + 0."
            )
        outcome = ordered_levels(frame.response, frame.response_label).remove_unused_categories()
        if not 2 <= len(outcome.categories) <= MAX_LEVELS:
            raise InputError(
                f"{frame.response_label} has {plural(len(outcome.categories), 'level')}, and needs from 2 to "
                f"{MAX_LEVELS}. Cut a continuous outcome into levels first."
            )
        return cls(outcome, weights_of(frame))

    @staticmethod
    def index(eta: Floats, extra: Floats, at: Any) -> Floats:
        index: Floats = eta - extra[:, at, None]
        return index

    def terms(self, eta: Floats, extra: Floats) -> RowTerms:
        """Each row lies above one threshold and below another, except at the ends."""
        lower, upper = self._edges(eta, extra)
        below, above, crowding = special.expit(lower), special.expit(-upper), 1 / np.expm1(upper - lower)
        at_lower, at_upper, apart = below * (1 - below), above * (1 - above), crowding * (1 + crowding)
        score, curvature = [below - above], {(0, 0): at_lower + at_upper}
        for k, (is_below, is_above) in enumerate(pairwise(self._is), 1):
            score.append(is_below * (above + crowding) - is_above * (below + crowding))
            curvature[0, k] = -is_below.astype(float) * at_upper - is_above * at_lower
            curvature[k, k] = (is_below | is_above) * apart - curvature[0, k]
            if k > 1:
                curvature[k - 1, k] = is_below * -apart
        return RowTerms(np.log(_between(lower, upper)), score, curvature)

    def first_guess(self, counts: Floats, offset: Floats | None) -> Floats:
        """A level that a resample lacks gets half a row, so that the thresholds are apart."""
        totals = group_sums(self.weighted(counts), self.y, len(self.levels))
        totals = np.cumsum(np.where(totals > 0, totals, totals.sum(axis=1, keepdims=True) / (2 * len(self.y))), axis=1)
        logits: Floats = special.logit(totals[:, :-1] / totals[:, -1:])
        return logits if offset is None else logits + offset.mean(axis=-1, keepdims=True)

    def comparisons(self, x: Floats, rows: Bools) -> Floats:
        thresholds = self._is.T.astype(float)
        sides = np.hstack([-x, thresholds[:, :-1]]), np.hstack([x, -thresholds[:, 1:]])
        return np.vstack([sides[0][rows & ~self._is[-1]], sides[1][rows & ~self._is[0]]])

    def why_unfit(self, counts: Floats) -> dict[str, Bools]:
        return {"a level of the outcome is not in the sample": (counts @ self._is.T == 0).any(axis=1)}

    def events(self) -> Bools:
        return self.y > 0

    def ranking(self) -> tuple[Floats, Bools]:
        return -self.y.astype(float), np.ones(len(self.y), dtype=bool)

    def target(self, horizon: object, positive: Hashable | None = None) -> Target:
        refuse_horizon(horizon)
        if positive not in self.levels[1:]:
            raise InputError(
                f"For an ordinal fit, positive= must be the lowest level that counts as the event: one of "
                f"{listing(self.levels[1:], 12)}, not {positive!r}.",
                "positive",
            )
        place = self.levels.index(positive)
        return Target(self.y >= place, place - 1)

    def row_residuals(self, eta: Floats, extra: Floats) -> dict[str, Any]:
        lower, upper = self._edges(eta[None], extra[None])
        return {"probability": lambda: (special.expit(lower) - special.expit(-upper))[0]}

    def model(self, predictor: Predictor, x: Floats, offset: Floats, extra: Floats) -> OrdinalModel:
        return OrdinalModel(predictor, self.levels, extra)

    def describe(self) -> str:
        return f"levels {listing(self.levels, 12)}\nlogit P(y <= level) = threshold - x'b"

    def _edges(self, eta: Floats, extra: Floats) -> tuple[Floats, Floats]:
        edges = np.pad(extra, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
        return edges[:, self.y] - eta, edges[:, self.y + 1] - eta


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OrdinalFit(Fit):
    """The result of `proportional_odds`: a `Fit` whose `coef` starts with the thresholds, named as "1|2"."""

    family: ProportionalOdds

    @property
    def levels(self) -> list[Any]:
        """Those of the outcome, in order."""
        return list(self.family.levels)

    def predict(self, data: pd.DataFrame | None = None, *, horizon: Any = None) -> pd.DataFrame:
        eta, _, index = self._evaluate(data)
        return cast(OrdinalModel, self.model).chances(eta, index, horizon)


def proportional_odds(
    formula: str,
    data: pd.DataFrame,
    *,
    weights: str | Column | None = None,
    cluster: str | Column | None = None,
    robust: bool | None = None,
    separation: Separation = "raise",
    penalty: Amount | None = None,
) -> OrdinalFit:
    """Fit logit P(y <= j) = threshold_j - x'b by maximum likelihood (McCullagh 1980), as `ordinal::clm`.

    Parameters:
        formula: R's formula. Its outcome is numbers, or a categorical in its own order. A level that no row has is left
            out.
        data: The patients. Rows that lack a value are dropped with a warning.
        weights: Case weights: a column's name, or one positive number per row. Sampling weights need `robust`.
        cluster: The rows that belong together: a column's name, or one label per row.
        robust: Whether the covariance is a sandwich. By default it is if there is a cluster.
        separation: With "keep", a fit with an infinite estimate is returned where it stopped, with a warning.
        penalty: A ridge penalty on the standardised coefficients, as `logistic` takes it.

    Returns:
        The fit.

    Examples:
        >>> from pyimpl import load_dataset
        >>> proportional_odds("stage ~ albumin", load_dataset("pbc").head(312)).coef.round(2).to_dict()
        {'1|2': -9.13, '2|3': -7.17, '3|4': -5.37, 'albumin': -1.71}
    """
    shared: dict[str, Any] = {"weights": weights, "cluster": cluster, "robust": robust, "separation": separation}
    return OrdinalFit.of(ProportionalOdds, formula, data, **shared, **ridge_option(penalty))


def ordered_levels(outcome: Column, name: str) -> pd.Categorical:
    column = as_series(outcome, name)
    if not isinstance(column.dtype, pd.CategoricalDtype) and not is_numeric(column):
        raise InputError(f"{name} is text, which has no order. Make it a categorical, with its levels in order.")
    return pd.Categorical(column)


def _threshold_names(levels: list[Any]) -> tuple[str, ...]:
    labels = [f"{level:g}" if isinstance(level, float) else str(level) for level in levels]
    return tuple(f"{a}|{b}" for a, b in pairwise(labels))


def _between(lower: Floats, upper: Floats) -> Floats:
    """expit(upper) - expit(lower), in a form that does not cancel."""
    chance: Floats = -np.expm1(lower - upper) * special.expit(upper) * special.expit(-lower)
    return chance
