"""Measures of a model on some rows: ours by name, and the user's own."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.arrays import row_dots
from pyimpl.core.columns import as_floats, as_numbers, check_fraction, common_index
from pyimpl.core.errors import InputError, plural
from pyimpl.core.inputs import as_written, check_points, check_risks, check_weights, refuse_horizon
from pyimpl.core.surv import Surv
from pyimpl.core.types import Column, Floats
from pyimpl.evaluation.catalogue import MEASURES, Better, choose_rows
from pyimpl.evaluation.measures import Measures
from pyimpl.evaluation.patients import Patients, read_patients
from pyimpl.evaluation.resamples import net_benefit
from pyimpl.evaluation.utility import treating_all
from pyimpl.regression.ordinal_fit import ordered_levels
from pyimpl.validation.ordinal import chance_of, probability_table
from pyimpl.validation.pipelines import predictions, risk_column

ORDINAL = "ordinal_log_loss"
# These are sums over rows, so samples of another size are scaled to that of the data.
_SUMS = ("loglik", "logloss")


@dataclass(frozen=True)
class OwnMeasure:
    """`function(model, data)` gives a number, or several under their names."""

    name: str | None
    function: Callable[[Any, pd.DataFrame], Any]

    def __call__(self, model: Any, data: pd.DataFrame) -> dict[str, float]:
        value = self.function(model, data)
        if isinstance(value, Mapping | pd.Series):
            prefix = "" if self.name is None else f"{self.name} "
            return {f"{prefix}{key}": self._number(item) for key, item in value.items()}
        name = self.name or getattr(self.function, "__name__", "score").replace("<lambda>", "score")
        if np.ndim(value) == 1:
            return {f"{name} {position}": self._number(item) for position, item in enumerate(value)}
        return {name: self._number(value)}

    @staticmethod
    def _number(value: Any) -> float:
        if not isinstance(value, Real) and (np.ndim(value) or not hasattr(value, "__float__")):
            raise InputError(
                f"A measure must return a number, or a dict of numbers, not a {type(value).__name__}.", "score"
            )
        return float(value)


def read_score(score: object) -> tuple[list[str], list[OwnMeasure]]:
    """The measures that are named, and those that are functions."""
    if isinstance(score, Mapping):
        if not score or not all(map(callable, score.values())):
            raise InputError(
                "A dict of measures must map names to functions. Put our names beside it, in a list.", "score"
            )
        return [], [OwnMeasure(str(name), function) for name, function in score.items()]
    if isinstance(score, str):
        return [score], []
    if callable(score):
        return [], [OwnMeasure(None, score)]
    if not isinstance(score, list | tuple) or not score:
        raise InputError(
            'score must be a name such as "auroc", a function score(model, data), or a list of them.', "score"
        )
    names, functions = zip(*map(read_score, score), strict=True)
    return list(dict.fromkeys(name for part in names for name in part)), [own for part in functions for own in part]


class NamedMeasures:
    """Our measures, from one set of predictions for all rows. `better` says for each row of results which way is."""

    def __init__(
        self,
        names: list[str],
        outcome: pd.Series[Any] | Surv,
        predictors: list[Any],
        *,
        horizon: float | None,
        threshold: float | None,
        thresholds: Any,
        positive: Hashable | None,
        weights: Column | None = None,
    ) -> None:
        if missing := int((outcome.missing if isinstance(outcome, Surv) else outcome.isna()).sum()):
            raise InputError(f"The outcome is missing in {plural(missing, 'row')}. Drop those rows from the data.")
        self._predictors, self._positive, self.horizon = predictors, positive, None
        self._threshold = None if threshold is None else float(as_written(check_fraction(threshold, "threshold")))
        self.thresholds = np.empty(0) if thresholds is None else as_written(check_points(thresholds, "thresholds"))
        if thresholds is not None and ("net_benefit" not in names or threshold is not None or 1 in self.thresholds):
            raise InputError(
                'thresholds= must be below 1, with "net_benefit" in score, and takes the place of threshold=.',
                "thresholds",
            )
        self.better: dict[str, Better]
        self._outcome: Patients | pd.Categorical
        if ORDINAL in names:
            if len(names) > 1 or isinstance(outcome, Surv):
                raise InputError(f"{ORDINAL} is for an ordinal outcome, and the other named measures are not.", "score")
            refuse_horizon(horizon)
            self._outcome, self._rows, self.better = ordered_levels(outcome, "outcome"), [], {ORDINAL: "lower"}
            self._weights = np.ones(len(outcome)) if weights is None else check_weights(as_numbers(weights, "weights"))
            return
        self._outcome = read_patients(outcome, {}, horizon, weights, positive, "raise")[0]
        self.horizon = self._outcome.horizon
        single = [name for name in names if name != "net_benefit" or thresholds is None]
        self._rows = single and choose_rows(single, censored=isinstance(outcome, Surv), threshold=self._threshold)
        self.curve_rows = [f"net_benefit at {t:.10g}" for t in self.thresholds]
        self.better = {name: MEASURES[name].better for name in self._rows}
        self.better |= dict.fromkeys(self.curve_rows, "higher")

    def __call__(self, model: Any, data: pd.DataFrame, counts: Floats) -> tuple[Floats, bool]:
        """The values (B, rows) for counts (B, n), and whether a calibration slope was infinite, which leaves none."""
        predicted = predictions(model, data.copy(), self._predictors, self.horizon)
        if np.ndim(predicted) == 0:
            raise InputError(f"The model must give one prediction per row, not a {type(predicted).__name__}.")
        common_index({"data": data, "the model's prediction": predicted})
        outcome, n = self._outcome, counts.sum(axis=1)
        if isinstance(outcome, pd.Categorical):
            chance = self._complete(chance_of(outcome, probability_table(predicted, outcome)))
            loss = -row_dots(counts, self._weights * np.log(np.where(chance > 0, chance, 1))) / (counts @ self._weights)
            return np.where(row_dots(counts, chance == 0) > 0, np.nan, loss)[:, None], False
        risk = check_risks(self._complete(risk_column(predicted, self._positive)), "The model's prediction")
        if hasattr(model, "linear_predictor") or hasattr(model, "decision_function"):
            # Such a risk is 1 only by rounding. Its NaN would leave out just the replicates that overfit most.
            risk = np.minimum(risk, 1 - np.finfo(float).eps)
        slope = np.isin(self._rows, "calibration_slope")
        names = [*self._rows, "infinite_slope"] if slope.any() else self._rows
        values = Measures(outcome, risk, self._threshold)(counts, names)
        values, infinite = values[:, : len(slope)], values[:, len(slope) :] == 1
        values[:, slope & infinite.any()] = np.nan
        values[:, np.isin(self._rows, _SUMS)] *= len(data) / n[:, None]
        if len(self.thresholds):
            true, false = outcome.positives(risk, self.thresholds, counts)
            values = np.hstack([values, net_benefit(true, false, self.thresholds)])
        return values, bool(infinite.any())

    def treat_all(self) -> dict[str, float]:
        """For each row of results that is a net benefit, that of treating everyone."""
        if isinstance(self._outcome, pd.Categorical):
            return {}
        values = treating_all(self._outcome.event_rate, np.array([self._threshold or 0, *self.thresholds]))
        single = {row: float(values[row][0]) for row in self._rows if row.endswith("net_benefit")}
        return single | dict(zip(self.curve_rows, values["net_benefit"][1:].tolist(), strict=True))

    @staticmethod
    def _complete(values: Any) -> Floats:
        numbers = as_floats(values, "The model's prediction")
        if missing := int(np.isnan(numbers).sum()):
            raise InputError(
                f"The model gives no prediction for {plural(missing, 'row')}. If they are incomplete, drop them from "
                "the data, or impute inside the pipeline. If the fit never saw their like, merge sparse levels."
            )
        return numbers
