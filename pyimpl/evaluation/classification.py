"""The two-by-two table at every threshold."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice
from pyimpl.core.inputs import as_written, check_points
from pyimpl.core.resampling import ones
from pyimpl.core.types import Bools, Column, Floats, NanPolicy
from pyimpl.discrimination.area import Ranking
from pyimpl.evaluation.cohort import read_binary
from pyimpl.evaluation.curve import Curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Kind = Literal["classification", "predictive_values", "precision_recall"]


@dataclass(frozen=True, eq=False)
class ClassificationCurve(Curve):
    """The result of `classification_curve`. By threshold: tp, fp, tn, fn, sensitivity, specificity, ppv and npv."""

    def plot(self, ax: Axes | None = None, *, kind: Kind = "classification", label: str | None = None) -> Axes:
        """Sensitivity with specificity, or the predictive values, by threshold; or precision against recall."""
        from pyimpl.plots.classification import plot_by_threshold, plot_precision_recall

        check_choice(kind, ("classification", "predictive_values", "precision_recall"), "kind")
        if kind == "precision_recall":
            return plot_precision_recall(self.table, ax, self.cohort.n_events / self.cohort.n, label)
        pair = ["sensitivity", "specificity"] if kind == "classification" else ["ppv", "npv"]
        return plot_by_threshold(self.table[pair], ax, label)

    def __repr__(self) -> str:
        return self._text("Classification by threshold: a risk at or above it is positive", self.table)


def classification_curve(
    outcome: Column,
    risk: Column,
    *,
    thresholds: Column | None = None,
    positive: Hashable | None = None,
    nan_policy: NanPolicy = "raise",
) -> ClassificationCurve:
    """Sensitivity, specificity and predictive values at each of `thresholds`, by default at every distinct risk.

    A risk at or above the threshold is positive. A predictive value is NaN where no one is on its side.

    >>> classification_curve([0, 1, 0, 1], [0.1, 0.2, 0.3, 0.4], thresholds=0.2).to_frame()["sensitivity"].item()
    1.0
    """
    cohort, y, risks = read_binary(outcome, risk, positive, nan_policy)
    table = confusion(y, risks, None if thresholds is None else as_written(check_points(thresholds, "thresholds")))
    tp, fp, tn, fn = (table[name] for name in ("tp", "fp", "tn", "fn"))
    rates = {"sensitivity": tp / (tp + fn), "specificity": tn / (tn + fp), "ppv": tp / (tp + fp), "npv": tn / (tn + fn)}
    return ClassificationCurve(table.assign(**rates), cohort)


def confusion(y: Bools, risk: Floats, thresholds: Floats | None) -> pd.DataFrame:
    """tp, fp, tn and fn by threshold, or by distinct risk."""
    ranking = Ranking(risk)
    thresholds = ranking.values if thresholds is None else thresholds
    positives = ranking.tally(ones(len(y)) * y, ones(len(y)) * ~y).positives()
    tp, fp = (counts[0, ranking.values.searchsorted(thresholds)].astype(np.int64) for counts in positives)
    cells = {"tp": tp, "fp": fp, "tn": (~y).sum() - fp, "fn": y.sum() - tp}
    return pd.DataFrame(cells, pd.Index(thresholds, name="threshold"))
