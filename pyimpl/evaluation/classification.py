"""The two-by-two table at every threshold."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyimpl.core.columns import check_choice
from pyimpl.core.inputs import as_written, check_points
from pyimpl.core.results import Part
from pyimpl.core.types import Column, NanPolicy
from pyimpl.discrimination.area import Ranking
from pyimpl.evaluation.curve import Curve
from pyimpl.evaluation.patients import read_binary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Kind = Literal["classification", "predictive_values", "precision_recall"]


@dataclass(frozen=True, eq=False, repr=False)
class ClassificationCurve(Curve):
    """The result of `classification_curve`. By threshold: tp, fp, tn, fn, sensitivity, specificity, ppv and npv."""

    def plot(self, ax: Axes | None = None, *, kind: Kind = "classification", label: str | None = None) -> Axes:
        """Two of the measures by threshold, or precision against recall.

        Parameters:
            ax: The axes to draw on, or None for new ones.
            kind: "classification" for sensitivity and specificity, "predictive_values", or "precision_recall".
            label: Names the model in the legend, for overlays.

        Returns:
            The axes.
        """
        from pyimpl.plots.classification import plot_by_threshold, plot_precision_recall

        check_choice(kind, ("classification", "predictive_values", "precision_recall"), "kind")
        if kind == "precision_recall":
            return plot_precision_recall(self.table, ax, self.cohort.event_rate, label)
        pair = ["sensitivity", "specificity"] if kind == "classification" else ["ppv", "npv"]
        return plot_by_threshold(self.table[pair], ax, label)

    def _parts(self) -> Iterable[Part]:
        return self._outline("Classification by threshold: a risk at or above it is positive", self.table)


def classification_curve(
    outcome: Column,
    risk: Column,
    *,
    thresholds: Column | None = None,
    weights: Column | None = None,
    positive: Hashable | None = None,
    nan_policy: NanPolicy = "raise",
) -> ClassificationCurve:
    """Sensitivity, specificity and predictive values by threshold.

    A risk at or above the threshold is positive. A predictive value is NaN where no one is on its side.

    Parameters:
        outcome: 0 and 1, booleans, or any two values with `positive`.
        risk: The predicted risks, from 0 to 1.
        thresholds: Increasing, from 0 to 1. By default every distinct risk.
        weights: Sampling weights, above 0: how many patients each row stands for. The cells are then their sums.
        positive: The value of a binary outcome that is the event, unless that is 1 or True.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The two-by-two table and its measures at each threshold.

    Examples:
        >>> classification_curve([0, 1, 0, 1], [0.1, 0.2, 0.3, 0.4], thresholds=0.2).to_frame()["sensitivity"].item()
        1.0
    """
    cohort, risks = read_binary(outcome, risk, weights, positive, nan_policy)
    ranking = Ranking(risks)
    grid = ranking.values if thresholds is None else as_written(check_points(thresholds, "thresholds"))
    given: NDArray[Any] = np.ones(cohort.n, dtype=np.int64) if cohort.weights is None else cohort.weights
    first = ranking.values.searchsorted(grid)
    tally = ranking.tally(given[None] * cohort.event, given[None] * ~cohort.event)
    (true,), (false,) = tally.positives()
    cells = true[first], false[first], false[0] - false[first], true[0] - true[first]
    tp, fp, tn, fn = (pd.Series(cell, grid).astype(given.dtype) for cell in cells)
    rates = {"sensitivity": tp / (tp + fn), "specificity": tn / (tn + fp), "ppv": tp / (tp + fp), "npv": tn / (tn + fn)}
    table = pd.DataFrame({"tp": tp, "fp": fp, "tn": tn, "fn": fn} | rates).rename_axis("threshold")
    return ClassificationCurve(table, cohort, n=cohort.n, n_omitted=cohort.n_omitted)
