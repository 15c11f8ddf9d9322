"""Nomograms, with the points of `rms::nomogram`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_numbers, check_choice, is_number
from pyimpl.core.errors import InputError, concerning
from pyimpl.core.files import write_atomically
from pyimpl.core.results import Part, Result
from pyimpl.formula.design import INTERCEPT, check_data
from pyimpl.models.cox_model import CoxModel
from pyimpl.models.model import Model
from pyimpl.nomograms.axes import point_axes
from pyimpl.nomograms.chart import Chart
from pyimpl.nomograms.readings import check_single_sum, direction, readings_of
from pyimpl.nomograms.spans import check_names, quietly, read_spans
from pyimpl.nomograms.steps import number_text, pretty
from pyimpl.nomograms.whole_points import WholePoints, by_line, whole_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pyimpl.regression.fit import Fit

_MAX_POINTS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Nomogram(Result):
    """The result of `nomogram`.

    Attributes:
        model: The model that it shows.
        table: A row for each tick: its `predictor`, the values of any that it interacts with (`given`), its `value`,
            and its `points`.
    """

    model: Model
    table: pd.DataFrame
    _chart: Chart

    @property
    def points_per_unit(self) -> float:
        """The points for one unit of the model's linear predictor."""
        return 1 / abs(self._chart.step)

    def points(self, data: pd.DataFrame) -> pd.DataFrame:
        """Each patient's exact points, also between and beyond the ticks.

        Parameters:
            data: The patients.

        Returns:
            A column for each predictor, and "total". Predictors that interact share one axis: its column has all
            their points, and those that only choose its line have 0. A row that lacks a value has NaN.
        """
        check_data(data)
        # The total warns of a combination that the fit never saw, and once is enough.
        with quietly():
            points = [axis.points(data) for axis in self._chart.axes]
        return self._chart.with_total(points, data)

    def risk(self, total: Any) -> pd.DataFrame:
        """The risks that some totals stand for.

        Parameters:
            total: One sum of points, or several.

        Returns:
            A row for each, and a column for each axis of risk: by horizon and stratum, or by level of the outcome.
        """
        return self._chart.risks_at(as_numbers(total, "total"))

    def total_for(self, risk: Any) -> pd.DataFrame:
        """The totals at which some risks are reached.

        Parameters:
            risk: One or several, between 0 and 1.

        Returns:
            A row for each, with the columns of `risk`.
        """
        risks = as_numbers(risk, "risk")
        if ((risks <= 0) | (risks >= 1)).any():
            raise InputError("risk must be between 0 and 1, and no percentage.", "risk")
        totals = {reading.title: reading.reaching(risks) for reading in self._chart.needed_readings()}
        return pd.DataFrame(totals, pd.Index(risks, name="risk"))

    def whole_points(self, data: pd.DataFrame | None = None) -> WholePoints:
        """A score to add up by hand: whole points for intervals of each predictor, and what that costs in accuracy.

        Parameters:
            data: Patients in whom to measure the cost. Without them, only its bound is given.

        Returns:
            The tables. For shorter ones, make the nomogram with fewer `max_points`.
        """
        return whole_points(self._chart, data)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        patient: pd.DataFrame | pd.Series[Any] | Mapping[str, Any] | None = None,
        risks: Sequence[float] | None = None,
        survival: bool = False,
        linear_predictor: bool = False,
    ) -> Axes:
        """Draw it, so that no two labels overlap. An axis that turns back is folded onto further tracks.

        Parameters:
            ax: Where to draw; the text shrinks to fit. By default, a new figure 7.2 inches wide and as high as needed.
            patient: One row, whose values, points and risks are marked.
            risks: The ticks of the axes of risk, or of survival.
            survival: Whether those axes show one less the risk, for a model of follow-up without competing events.
            linear_predictor: Whether to add an axis for the model's. A nomogram with no axis of risk always has it.

        Returns:
            The axes.
        """
        from pyimpl.nomograms.rulers import one_patient, rulers
        from pyimpl.plots.nomogram import plot_nomogram

        check_choice(survival, (True, False), "survival")
        if survival and (self.model.competing_risks or not all(reading.when for reading in self._chart.readings)):
            raise InputError("One less this model's risk is no survival. Leave out survival=.", "survival")
        ticks = None if risks is None else np.asarray(self.total_for(risks).index, dtype=float)
        row = None if patient is None else one_patient(self._chart, patient)
        return plot_nomogram(rulers(self._chart, row, ticks, survival, linear_predictor), ax)

    def save_calculator(self, path: str | os.PathLike[str], *, title: str = "Risk calculator", note: str = "") -> None:
        """Write one HTML file that gives `predict`'s risks offline, and flags values outside the development range.

        It holds the coefficients, each predictor's extremes or levels, and the baseline at the horizons: no patient's
        row. It loads nothing, and sends nothing.

        Parameters:
            path: The file.
            title: Its heading.
            note: Plain text to stand below that, such as whom the model is for.
        """
        from pyimpl.nomograms.calculator import calculator_page

        write_atomically(Path(path), calculator_page(self._chart, str(title), str(note), self.model.competing_risks))

    def _parts(self) -> Iterable[Part]:
        chart = self._chart
        yield f"Nomogram: {self.points_per_unit:.4g} points for each unit of the linear predictor"
        yield "More points mean a longer time to the event, and a lower risk." if chart.step < 0 else ""
        texts = [text for axis in chart.axes for text in axis.span.texts * len(axis.lines)]
        shown = self.table.assign(value=np.array(texts)[self.table.index], points=self.table["points"].round(1) + 0)
        yield from by_line(shown, chart.labels)
        if chart.readings:
            totals = pretty(0, chart.highest_total)
            yield "Risk by total points:"
            yield self.risk(totals).rename(index=number_text)


def nomogram(
    fit: Fit | Model,
    horizons: Any = None,
    *,
    ranges: Mapping[str, Any] | pd.DataFrame | None = None,
    at: Mapping[str, Sequence[Any]] | None = None,
    interact: Mapping[str, Sequence[Any]] | None = None,
    labels: Mapping[str, str] | None = None,
    max_points: float = 100,
) -> Nomogram:
    """A model as points that add up to its risk, as `rms::nomogram`.

    A predictor's points are its terms' sum, less the lowest at any of its ticks, on a scale on which the longest axis
    has `max_points`. Predictors that interact share an axis, with a line for each value of the others. As in rms, the
    points of a Weibull model rise with the time to the event, and those of all others with the risk.

    Parameters:
        fit: A fit or a model: logistic, ordinal, Cox, Weibull or Fine-Gray.
        horizons: For follow-up, the times of the risks; or a dict of them by name, as in {"5 years": 1826}. By default,
            those that a published model lists, or else none.
        ranges: Those of the development data, which a model needs and a fit has: a fit's `ranges`, the data
            themselves, or a dict with each number's two ends and each factor's levels. The list [0, 1] is two levels.
        at: The ticks of some predictors. By default, round numbers that cover the range.
        interact: The values of an interacting predictor at which the other's axis is drawn. By default, all levels of
            a factor, and four values across the range of a number.
        labels: What to call some predictors, as in {"age": "Age, years"}.
        max_points: The length of the longest axis.

    Returns:
        The nomogram, with its drawing, its table of whole numbers and its calculator.

    Examples:
        >>> from pyimpl import LogisticModel
        >>> model = LogisticModel({"(Intercept)": -5, "age": 0.05, "smoker": 1})
        >>> chart = nomogram(model, ranges={"age": (30, 80), "smoker": [0, 1]})
        >>> chart.points(pd.DataFrame({"age": [60], "smoker": [1]})).round(6).to_dict("records")
        [{'age': 60.0, 'smoker': 40.0, 'total': 100.0}]
    """
    model = fit if isinstance(fit, Model) else getattr(fit, "model", None)
    if not isinstance(model, Model):
        raise InputError(f"A nomogram needs a fit or a model, not a {type(fit).__name__}.", "fit")
    check_single_sum(model)
    if not (is_number(max_points) and 0 < max_points <= _MAX_POINTS):
        raise InputError(f"max_points must be above 0 and at most {_MAX_POINTS}, not {max_points!r}.", "max_points")
    with concerning("ranges"):
        terms = model.predictor.offsets_as_terms() if model.predictor.design.offsets else model.predictor
        predictor, spans = read_spans(terms, getattr(fit, "ranges", None), ranges)
    names = {name: str(check_names(labels, spans, "labels").get(name, name)) for name in spans}
    ticked = {name: spans[name].with_values(values, "at") for name, values in check_names(at, spans, "at").items()}
    interact, sign = check_names(interact, spans, "interact"), direction(model)
    axes = point_axes(predictor, spans | ticked, sign, interact, max_points)

    constant = -model.origin if isinstance(model, CoxModel) else float(predictor.coef.fillna(0).get(INTERCEPT, 0))
    origin, step = constant + sign * sum(axis.zero for axis in axes), sign / axes[0].scale
    readings = [reading.of(origin, step) for reading in readings_of(model, horizons, names)]
    rows = [
        (axis.span.name, axis.given(line, names), value, points)
        for axis in axes
        for line, own in zip(axis.lines, axis.at_ticks.tolist(), strict=True)
        for value, points in zip(axis.span.values, own, strict=True)
    ]
    table = pd.DataFrame(rows, columns=["predictor", "given", "value", "points"])
    table = table.dropna() if predictor.relations else table
    return Nomogram(model, table, Chart(predictor, spans, names, axes, readings, origin, step, max_points))
