"""Measures of a model on some rows: ours by name, and the user's own."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.arrays import row_dots
from pyimpl.core.columns import as_floats, check_fraction, common_index
from pyimpl.core.errors import InputError, plural
from pyimpl.core.inputs import as_binary, as_written, check_both_classes, check_points, check_risks, refuse_horizon
from pyimpl.core.resampling import ones
from pyimpl.core.surv import Surv, check_horizon
from pyimpl.core.types import Bools, Floats
from pyimpl.evaluation.catalogue import MEASURES, Better, choose_rows, measures_of
from pyimpl.evaluation.classification import confusion
from pyimpl.kernels.follow_up import FollowUp, net_benefit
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
            raise InputError(f"A measure must return a number, or a dict of numbers, not a {type(value).__name__}.")
        return float(value)


def read_score(score: object) -> tuple[list[str], list[OwnMeasure]]:
    """The measures that are named, and those that are functions."""
    if isinstance(score, Mapping):
        if not score or not all(map(callable, score.values())):
            raise InputError("A dict of measures must map names to functions. Put our names beside it, in a list.")
        return [], [OwnMeasure(str(name), function) for name, function in score.items()]
    if isinstance(score, str):
        return [score], []
    if callable(score):
        return [], [OwnMeasure(None, score)]
    if not isinstance(score, list | tuple) or not score:
        raise InputError('score must be a name such as "auroc", a function score(model, data), or a list of them.')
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
    ) -> None:
        if missing := int((outcome.missing if isinstance(outcome, Surv) else outcome.isna()).sum()):
            raise InputError(f"The outcome is missing in {plural(missing, 'row')}. Drop those rows from the data.")
        self._predictors, self._positive, self.horizon = predictors, positive, None
        self._threshold = None if threshold is None else float(as_written(check_fraction(threshold, "threshold")))
        self.thresholds = np.empty(0) if thresholds is None else as_written(check_points(thresholds, "thresholds"))
        if thresholds is not None and ("net_benefit" not in names or threshold is not None or 1 in self.thresholds):
            raise InputError(
                'thresholds= must be below 1, with "net_benefit" in score, and takes the place of threshold=.'
            )
        self.better: dict[str, Better]
        self._outcome: Bools | Surv | pd.Categorical
        if ORDINAL in names:
            if len(names) > 1 or isinstance(outcome, Surv):
                raise InputError(f"{ORDINAL} is for an ordinal outcome, and the other named measures are not.")
            refuse_horizon(horizon)
            self._outcome, self._rows, self.better = ordered_levels(outcome, "outcome"), [], {ORDINAL: "lower"}
            return
        if isinstance(outcome, Surv):
            if positive is not None:
                raise InputError("positive= is for a binary outcome. Name the event inside Surv().")
            self._outcome, self.horizon = outcome, check_horizon(outcome, horizon)
        else:
            refuse_horizon(horizon)
            self._outcome = check_both_classes(as_binary(outcome, "outcome", positive), "outcome")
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
            loss = -row_dots(counts, np.log(np.where(chance > 0, chance, 1))) / n
            return np.where(row_dots(counts, chance == 0) > 0, np.nan, loss)[:, None], False
        risk = check_risks(self._complete(risk_column(predicted, self._positive)), "The model's prediction")
        if hasattr(model, "linear_predictor") or hasattr(model, "decision_function"):
            # Such a risk is 1 only by rounding. Its NaN would leave out just the replicates that overfit most.
            risk = np.minimum(risk, 1 - np.finfo(float).eps)
        values: Floats = np.empty((len(counts), 0))
        infinite = False
        if self._rows:
            measures = measures_of(outcome, risk, self._rows, horizon=self.horizon, threshold=self._threshold)
            values, infinite = measures(counts), measures.n_diverging > 0
            if infinite:
                values[:, self._rows.index("calibration_slope")] = np.nan
            values[:, np.isin(self._rows, _SUMS)] *= len(data) / n[:, None]
        return np.hstack([values, self._net_benefit(risk, counts, self.thresholds)]), infinite

    def treat_all(self) -> dict[str, float]:
        """For each row of results that is a net benefit, that of treating everyone."""
        single = [row for row in self._rows if row.endswith("net_benefit")]
        if not single and not len(self.thresholds):
            return {}
        n, points = len(self._outcome), np.array([0, self._threshold or 0, *self.thresholds])
        event_rate, at_threshold, *curve = self._net_benefit(np.ones(n), ones(n), points)[0].tolist()
        benefits = {row: at_threshold / (1 if row == "net_benefit" else event_rate) for row in single}
        return benefits | dict(zip(self.curve_rows, curve, strict=True))

    def _net_benefit(self, risk: Floats, counts: Floats, thresholds: Floats) -> Floats:
        outcome = self._outcome
        # As in decision_curve, a risk of exactly 0 is never treated.
        risk = np.where(risk == 0, -1, risk)
        if not len(thresholds):
            return np.empty((len(counts), 0))
        if isinstance(outcome, Surv):
            return net_benefit(FollowUp(outcome, self.horizon or 0), risk, thresholds, counts)
        tables = (confusion(np.repeat(outcome, c), np.repeat(risk, c), thresholds) for c in counts.astype(np.intp))
        gains = [table["tp"] - table["fp"] * thresholds / (1 - thresholds) for table in tables]
        benefit: Floats = np.array(gains) / counts.sum(axis=1, keepdims=True)
        return benefit

    @staticmethod
    def _complete(values: Any) -> Floats:
        numbers = as_floats(values, "The model's prediction")
        if missing := int(np.isnan(numbers).sum()):
            raise InputError(
                f"The model gives no prediction for {plural(missing, 'row')}. If they are incomplete, drop them from "
                "the data, or impute inside the pipeline. If the fit never saw their like, merge sparse levels."
            )
        return numbers
