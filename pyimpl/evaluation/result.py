"""The performance of one model, and its pictures."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyimpl.core.results import EstimateTable, Part, RowResult
from pyimpl.core.types import Floats
from pyimpl.evaluation.calibration import CalibrationCurve
from pyimpl.evaluation.catalogue import MEASURES, describe_measures
from pyimpl.evaluation.distances import Distance
from pyimpl.evaluation.patients import Patients
from pyimpl.evaluation.pictures import Picture, core_figure, draw
from pyimpl.evaluation.pooled_limits import curve_of
from pyimpl.evaluation.utility import DecisionCurve, decision_curve, treating_all

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(EstimateTable, RowResult):
    """The result of `evaluate` for one model. `result["auroc"]` is one row, and `to_frame()` is all of them.

    Attributes:
        cohort: The outcome of the rows that were used, with any horizon and weights.
        risk: Their predicted risks.
        threshold: The risk from which a row is positive, or None.
        replicates: Every resample's values.
        level: The confidence level.
        printed: The rows that are shown by default.
        notes: What a reader of the numbers should know.
        like: "guidance" if every limit is a percentile.
        distances: What the limits of a difference in calibration error need, where this is one of several models.
    """

    cohort: Patients
    risk: Floats
    threshold: float | None
    replicates: pd.DataFrame
    level: float
    seed: int = field(kw_only=True)
    printed: tuple[str, ...]
    notes: tuple[str, ...]
    like: str | None
    distances: dict[str, Distance] = field(default_factory=dict)

    @property
    def n_events(self) -> int:
        """The number of rows with the event, by the horizon if there is one."""
        return self.cohort.n_events

    @property
    def n_boot(self) -> int:
        """The number of resamples."""
        return len(self.replicates)

    @property
    def treat_all(self) -> pd.Series[float]:
        """The net benefit and expected cost of treating everyone, for those of them that are rows here."""
        values = treating_all(self.cohort.event_rate, np.array([self.threshold], dtype=float))
        return pd.DataFrame(values, ["treat_all"]).iloc[0].filter(list(self.table.index))

    def to_frame(self) -> pd.DataFrame:
        """Every measure: estimate, se, lower and upper, then its domain, properness and advice.

        With a threshold, `treat_all` has the value of treating everyone, in the rows of clinical utility.
        """
        return self.beside_treat_all(self.table).join(describe_measures(self.table.index))

    def summary(self, *, full: bool = False) -> pd.DataFrame:
        """The table to report.

        Clinical utility has `treat_all` beside it, and no limits, as the guidance advises. `to_frame()` has them.

        Parameters:
            full: Whether to give every row, and not only the recommended core.

        Returns:
            By measure, the estimate and its limits, with its domain, properness and advice.
        """
        return self.beside_treat_all(reportable(self.table, None if full else self.printed)).join(
            describe_measures(self.table.index)[["domain", "proper", "advice"]].fillna("")
        )

    def beside_treat_all(self, table: pd.DataFrame) -> pd.DataFrame:
        """Put the value of treating everyone beside some rows.

        Parameters:
            table: Any table by measure.

        Returns:
            The table with the column `treat_all`, if any measure has such a value.
        """
        return table if self.treat_all.empty else table.join(self.treat_all)

    def calibration_curve(self, **options: Any) -> CalibrationCurve:
        """`calibration_curve` on the same rows, with the same weights.

        Parameters:
            **options: Its other options.

        Returns:
            The curve.
        """
        return curve_of(self.cohort, self.risk, **options)

    def decision_curve(self, **options: Any) -> DecisionCurve:
        """`decision_curve` on the same rows, with the same weights.

        Parameters:
            **options: Its other options.

        Returns:
            The curve.
        """
        cohort = self.cohort
        return decision_curve(cohort.outcome, self.risk, horizon=cohort.horizon, weights=cohort.weights, **options)

    def plot(self, ax: Axes | None = None, *, kind: Picture = "calibration", label: str | None = None) -> Axes:
        """One picture of the model.

        Parameters:
            ax: The axes to draw on, or None for new ones.
            kind: Which picture: "calibration", "roc", "net_benefit", "risks" or another of `Picture`.
            label: Names the model in the legend, for overlays.

        Returns:
            The axes.
        """
        return draw(self.cohort, {label: self.risk}, kind, ax, self.threshold, self.level)

    def figure(self) -> Figure:
        """The four core pictures: ROC, calibration, the decision curve, and the risks by outcome."""
        return core_figure(self.cohort, {None: self.risk}, self.threshold, self.level)

    def describe(self) -> str:
        """The rows, the threshold and the resampling, in words."""
        lines = [str(self.cohort)]
        if self.threshold is not None:
            lines.append(f"A risk of {self.threshold:g} or more is positive")
        if self.n_boot:
            kind = "percentile" if self.like else "bootstrap"
            lines.append(f"{100 * self.level:g}% {kind} limits from {self.n_boot:,} resamples (seed {self.seed})")
        elif self.table["lower"].notna().any():
            lines.append(f"{100 * self.level:g}% limits without resampling, in the rows that have a formula for them")
        return "\n".join(lines)

    def _parts(self) -> Iterable[Part]:
        return printout("Model performance", self, self.summary(), self.notes)


def reportable(table: pd.DataFrame, rows: tuple[str, ...] | None) -> pd.DataFrame:
    """The estimates and limits of some measures, or of all, less the limits of clinical utility."""
    chosen = table.loc[table.index if rows is None else list(rows), ["estimate", "lower", "upper"]].copy()
    chosen.loc[[MEASURES[name].domain == "clinical utility" for name in chosen.index], ["lower", "upper"]] = np.nan
    return chosen


def printout(title: str, result: Evaluation, table: pd.DataFrame, notes: Iterable[str]) -> Iterable[Part]:
    """What a result shows: how it was made, its table with blanks for what a row lacks, and what else to know."""
    if hidden := len(result.table) - len(result.printed):
        notes = [*notes, f"{hidden} more measures: summary(full=True). Judge calibration from plot()."]
    if hidden and result.threshold is None:
        notes = [*notes, "Clinical utility needs threshold=."]
    sparse = table.filter(["lower", "upper", "treat_all"]).select_dtypes(float).dropna(axis=1, how="all")
    blanks = {str(name): sparse[name].map("{:.4g}".format).replace("nan", "") for name in sparse}
    return f"{title}\n{result.describe()}", table.assign(**blanks), "\n".join(notes)
