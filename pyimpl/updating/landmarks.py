"""Landmarking: from repeated measurements, the risk in a window after each of several times."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_numbers, check_choice, check_whole
from pyimpl.core.errors import InputError, listing, plural
from pyimpl.core.results import Part, Result
from pyimpl.core.surv import ROUNDING
from pyimpl.formula.design import check_data
from pyimpl.formula.terms import Formula, parse_formula
from pyimpl.regression.cox_fit import CoxFit, cox
from pyimpl.regression.estimates import coefficient_table
from pyimpl.updating.visits import EVENT, LANDMARK, TIME, Visits, landmark_data

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Landmarking(Result):
    """The result of `landmark_models` and `landmark_supermodel`.

    Attributes:
        fits: The Cox fit of each landmark, which in a supermodel is one and the same.
        table: The log hazard ratios, by landmark and term.
        data: The stacked rows.
        window: How long after a landmark an event counts.
        visits: How the visits are read.
        kind: "separate" fits, or the baseline of a supermodel.
    """

    fits: dict[float, CoxFit]
    table: pd.DataFrame
    data: pd.DataFrame
    window: float
    visits: Visits
    kind: Literal["separate", "stratified", "shared", "delayed_entry"]

    @property
    def fit(self) -> CoxFit:
        """The fit of a supermodel."""
        if self.kind == "separate":
            raise InputError("There is a fit for each landmark. Take one from .fits.")
        return next(iter(self.fits.values()))

    def predict(self, data: pd.DataFrame, landmark: float) -> pd.Series[float]:
        """The risk in the window after a landmark, if still free of the event then.

        Parameters:
            data: Visits, of which any after the landmark are ignored.
            landmark: One of the landmarks; or with one baseline for all, any time between them.

        Returns:
            A risk by patient. One with no visit by then is left out.
        """
        (at,), known = as_numbers([landmark], "landmark"), list(self.fits)
        between = self.kind in ("shared", "delayed_entry")
        if between and not known[0] <= at <= known[-1]:
            raise InputError(
                f"The landmarks run from {known[0]:g} to {known[-1]:g}. Choose a time in that range.", "landmark"
            )
        if not between and at not in known:
            raise InputError(
                f"There is no baseline at {at:g}. Choose one of the landmarks: {listing(known, 12)}.", "landmark"
            )
        rows = self.visits.latest(self.visits.in_order(data)[0], at).assign(**{LANDMARK: at})
        fit = self.fits[at] if self.kind == "separate" else self.fit
        if self.kind == "delayed_entry":
            hazard = fit.expected_events(rows.assign(**{TIME: self.window, EVENT: 0}))
            return pd.Series(-np.expm1(-hazard.to_numpy()), pd.Index(rows[self.visits.patient]), name="risk")
        risk: pd.Series[float] = fit.predict(rows, horizon=min(self.window, fit.outcome.time.max()))
        return risk.set_axis(pd.Index(rows[self.visits.patient]))

    def plot(self, ax: Axes | None = None, *, term: str | None = None) -> Axes:
        """The log hazard ratio of a term against the landmark, with its limits.

        Parameters:
            ax: The axes to draw on. By default, new ones.
            term: By default, the first.

        Returns:
            The axes.
        """
        from pyimpl.plots.updating import plot_coefficient

        terms = self.table.index.unique("term").tolist()
        check_choice(term := term or terms[0], terms, "term")
        return plot_coefficient(pd.DataFrame(self.table.xs(term, level="term")), ax, "Landmark", term, points=True)

    def _parts(self) -> Iterable[Part]:
        title = (
            "Landmark models"
            if self.kind == "separate"
            else f"Landmark supermodel, {self.kind.replace('_', '-')} baseline"
        )
        events = self.data.groupby(LANDMARK)[EVENT]
        sizes = pd.DataFrame({"at_risk": events.size(), "events": events.sum()})
        wide = self.table["estimate"].unstack("term")[self.table.index.unique("term")]
        yield f"{title}: window {self.window:g}, {plural(self.data[self.visits.patient].nunique(), 'patient')}"
        yield sizes.join(wide)


def landmark_models(
    formula: str,
    data: pd.DataFrame,
    *,
    patient: str,
    visit: str,
    landmarks: Any,
    window: float,
    carry_forward: bool = False,
    ties: Literal["efron", "breslow"] = "efron",
    level: float = 0.95,
) -> Landmarking:
    """One Cox model for each landmark, fitted to its rows of `landmark_data` (van Houwelingen, Scand J Stat 2007).

    Parameters:
        formula: R's formula, with a `Surv` as its outcome.
        data: One row for each visit, with the patient's whole follow-up on every row.
        patient: The column that says whose visit a row is.
        visit: The column with the time of the visit, in the unit of follow-up.
        landmarks: The increasing times from which to predict.
        window: How long after a landmark an event counts.
        carry_forward: Whether a value that the last visit lacks comes from an earlier one.
        ties: The method for tied events.
        level: The confidence level.

    Returns:
        The fits, which predict from each landmark.

    Examples:
        >>> from pyimpl import load_dataset
        >>> visits = load_dataset("pbcseq")
        >>> models = landmark_models("Surv(futime, status == 2) ~ log(bili) + albumin", visits, patient="id",
        ...                          visit="day", landmarks=[0, 730], window=1825)
        >>> models.predict(visits[visits.id == 2], 730).round(3).to_dict()
        {2: 0.142}
    """
    visits = Visits(patient, visit, carry_forward)
    parsed, rows = _stacked(formula, data, visits, landmarks, window)
    fits = {}
    for at, part in rows.groupby(LANDMARK):
        try:
            fits[float(str(at))] = cox(_formula(parsed), part, ties)
        except InputError as error:
            raise type(error)(f"At the landmark {at:g}: {error}", error.option) from None
    tables = {at: fit.summary(level=level).loc[:, :"upper"] for at, fit in fits.items()}
    return Landmarking(fits, pd.concat(tables, names=[LANDMARK, "term"]), rows, float(window), visits, "separate")


def landmark_supermodel(
    formula: str,
    data: pd.DataFrame,
    *,
    patient: str,
    visit: str,
    landmarks: Any,
    window: float,
    degree: int = 2,
    baseline: Literal["stratified", "shared", "delayed_entry"] = "stratified",
    carry_forward: bool = False,
    ties: Literal["efron", "breslow"] = "efron",
    level: float = 0.95,
) -> Landmarking:
    """One Cox model for the stacked rows of all landmarks, with standard errors clustered by patient.

    Parameters:
        formula: R's formula, with a `Surv` as its outcome.
        data: One row for each visit, with the patient's whole follow-up on every row.
        patient: The column that says whose visit a row is.
        visit: The column with the time of the visit, in the unit of follow-up.
        landmarks: The increasing times from which to predict.
        window: How long after a landmark an event counts.
        degree: That of each coefficient, as a polynomial in the landmark.
        baseline: A "stratified" one is each landmark's own. A "shared" one runs in the time since the landmark, and is
            scaled by such a polynomial, so that the model also predicts between the landmarks. So is that of
            "delayed_entry", but it runs in the time of follow-up, and each row enters at its landmark.
        carry_forward: Whether a value that the last visit lacks comes from an earlier one.
        ties: The method for tied events.
        level: The confidence level.

    Returns:
        The fit, which predicts from each landmark.

    Examples:
        >>> from pyimpl import load_dataset
        >>> model = landmark_supermodel("Surv(futime, status == 2) ~ log(bili)", load_dataset("pbcseq"), patient="id",
        ...                             visit="day", landmarks=[0, 365, 730, 1095], window=1825, degree=1)
        >>> model.to_frame().estimate.round(3).tolist()
        [1.187, 1.153, 1.119, 1.086]
    """
    check_choice(baseline, ("stratified", "shared", "delayed_entry"), "baseline")
    visits = Visits(patient, visit, carry_forward)
    parsed, rows = _stacked(formula, data, visits, landmarks, window)
    times = rows[LANDMARK].unique()
    if baseline == "delayed_entry" and (np.diff(times) >= window).any():
        raise InputError("One baseline needs windows that overlap. Put the landmarks closer together.", "landmarks")
    degree = check_whole(degree, "degree", low=0, high=min(len(times) - 1, 5))
    powers = [LANDMARK, *(f"I({LANDMARK}^{power})" for power in range(2, degree + 1))][:degree]
    # The powers' own terms are aliased by strata, but without them a factor's reference level would get a product too.
    extra = [*powers, *(":".join([*term, power]) for power in powers for term in parsed.terms)]
    strata = [f"strata({LANDMARK})"] if baseline == "stratified" else []
    fit = cox(_formula(parsed, *extra, *strata, late=baseline == "delayed_entry"), rows, ties, cluster=patient)
    position = {frozenset(column.parts): k for k, column in enumerate(fit.frame.design.columns)}
    own = [column for column in fit.frame.design.columns if not {label for label, _ in column.parts} & set(powers)]
    names, tables = [column.name for column in own], {}
    for at in times:
        contrast = np.zeros((len(own), len(position)))
        for row, column in enumerate(own):
            products = [column.parts, *((*column.parts, (power, 0)) for power in powers)]
            contrast[row, [position[frozenset(parts)] for parts in products]] = at ** np.arange(degree + 1)
        gaps = 0 * fit.coef[names]
        variance = np.diag(contrast @ fit.covariance.fillna(0).to_numpy() @ contrast.T)
        tables[at] = coefficient_table(gaps + contrast @ fit.coef.fillna(0).to_numpy(), gaps + np.sqrt(variance), level)
    table = pd.concat(tables, names=[LANDMARK, "term"]).loc[:, :"upper"]
    return Landmarking(dict.fromkeys(times.tolist(), fit), table, rows, float(window), visits, baseline)


def _stacked(
    formula: str, data: pd.DataFrame, visits: Visits, landmarks: Any, window: float
) -> tuple[Formula, pd.DataFrame]:
    check_data(data)
    parsed = parse_formula(formula, [name for name in data.columns if name not in (visits.patient, visits.visit)])
    if not parsed.terms:
        raise InputError("The formula has no predictors. Name at least one.", "formula")
    rows = landmark_data(parsed.response, data, landmarks=landmarks, window=window, **vars(visits))
    reach = rows.groupby(LANDMARK)[TIME].max()
    if (short := reach[reach < window * (1 - ROUNDING)]).size:
        raise InputError(
            f"No one is followed for the whole window after the landmark {short.index[0]:g}: the longest follow-up "
            f"from there is {short.iloc[0]:g}. Choose earlier landmarks, or a shorter window.",
            "landmarks",
        )
    return parsed, rows


def _formula(parsed: Formula, *extra: str, late: bool = False) -> str:
    terms = [*(":".join(term) for term in parsed.terms), *parsed.offsets, *parsed.strata, *extra]
    times = f"{LANDMARK}, {LANDMARK} + {TIME}" if late else TIME
    return f"Surv({times}, {EVENT}) ~ {' + '.join(terms)}"
