"""Markers that are measured repeatedly, judged among those still at risk at each landmark."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_series, labelled_like
from pyimpl.core.errors import InputError, listing, plural, warn
from pyimpl.core.inputs import survival_rows
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.results import Part, RowResult
from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Column, Floats, Ints, Jobs, NanPolicy
from pyimpl.time_dependent.analysis import time_roc
from pyimpl.time_dependent.inputs import covariates_among, distinct_times, marker_columns
from pyimpl.time_dependent.result import TimeROC

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class LandmarkROC(RowResult):
    """One `TimeROC` for each landmark: `result[landmark]`. Its rows are patients, and its clock starts there.

    Attributes:
        results: Each landmark's result.
        n: The number of visits that were used.
        n_omitted: The number of incomplete visits that were left out.
        seed: That of the resamples at every landmark.
    """

    results: Mapping[float, TimeROC]

    __iter__: ClassVar[None] = None

    @property
    def n_visits(self) -> int:
        """The same as `n`."""
        return self.n

    def __getitem__(self, landmark: float) -> TimeROC:
        if landmark not in self.results:
            raise KeyError(f"There is no landmark {landmark!r}. The landmarks are {listing(self.results, 20)}.")
        return self.results[landmark]

    def to_frame(self) -> pd.DataFrame:
        """The AUC by landmark and horizon, with the number `n` of patients."""
        tables = {landmark: result.table.assign(n=result.n) for landmark, result in self.results.items()}
        return pd.concat(tables, names=["landmark"])

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """The AUC against the landmark, with a line for each horizon.

        Parameters:
            ax: The axes to draw on, by default those of a new figure.
            label: The name of this result in the legend.

        Returns:
            The axes.
        """
        from pyimpl.plots.time_roc import plot_landmarks

        return plot_landmarks(self.to_frame(), ax, label, next(iter(self.results.values())).level)

    def _parts(self) -> Iterable[Part]:
        first = next(iter(self.results.values()))
        methods = "\n".join(dict.fromkeys(result.method for result in self.results.values()))
        visits = first.describe(f"Visits in {self._rows()}")
        return f"Time-dependent AUC from landmarks, {methods}\n{visits}", self.to_frame()


def landmark_roc(
    surv: Surv,
    marker: Column,
    landmarks: Any,
    horizons: Any,
    estimator: str = "ipcw",
    *,
    patient: Column,
    visit: Column,
    covariates: Any = None,
    weights: Column | None = None,
    seed: int | None = None,
    nan_policy: NanPolicy = "raise",
    n_jobs: Jobs = None,
    **options: Any,
) -> LandmarkROC:
    """`time_roc` at each landmark s, for the patients followed past s, with their last marker measured by s.

    Every column has one row for each visit.

    Parameters:
        surv: Each patient's follow-up, repeated in all of their rows.
        marker: Its value at the visit.
        landmarks: One time or several, in the unit of follow-up.
        horizons: One time or several, counted from the landmark.
        estimator: Any of those of `time_roc`.
        patient: The patient whose visit it is.
        visit: The time of the visit.
        covariates: Columns for a model of censoring, taken from the same visit as the marker.
        weights: How many patients each one stands for, taken from that visit too.
        seed: As in R's `set.seed`. By default one is drawn, and kept in the result.
        nan_policy: "omit" leaves out an incomplete visit, and the one before it stands.
        n_jobs: The number of workers, -1 for one per processor, or "auto" for that if the run proves long. It changes
            no number.
        **options: The other options of `time_roc`, such as `n_boot` and `level`.

    Returns:
        One `TimeROC` for each landmark.

    Examples:
        >>> from pyimpl import load_dataset
        >>> visits = load_dataset("pbcseq")
        >>> death = Surv(visits.futime, visits.status == 2)
        >>> landmark_roc(death, visits.bili, 730, 2000, patient=visits.id, visit=visits.day)[730][2000]
        Estimate(value=0.8535, se=0.03049, lower=0.7937, upper=0.9132)
    """
    if "sampling" in options:
        raise InputError(
            "Landmarking does not take sampling=. Pass the measured patients' visits, with weights=.", "sampling"
        )
    codes, patients = pd.factorize(as_series(patient, "patient"), sort=True)
    columns = marker_columns(marker, covariates) | ({} if weights is None else {"weights": weights})
    keys = {"patient": labelled_like(np.where(codes < 0, np.nan, codes), patient), "visit": visit}
    rows = survival_rows(surv, columns | keys, nan_policy=nan_policy)

    order = np.lexsort((rows.columns["visit"], rows.columns["patient"]))
    outcome, values = rows.outcome[order], {name: column[order] for name, column in rows.columns.items()}
    who, when = values["patient"].astype(np.intp), values["visit"]
    same = who[1:] == who[:-1]
    if (changes := same & _changes(outcome.time, outcome.status)).any():
        raise InputError(
            f"Follow-up differs between the visits of patient {listing(patients[np.unique(who[1:][changes])])}. "
            "Repeat each patient's final time and status in all of their rows.",
            "surv",
        )
    if (repeats := same & ~_changes(when) & _changes(*values.values())).any():
        raise InputError(
            f"Patient {listing(patients[np.unique(who[1:][repeats])])} has different values at one visit. "
            "Keep one row for each visit.",
            "visit",
        )

    at, results, seed = distinct_times(horizons, "horizons", rows.n), {}, RandomStream(seed).seed
    for landmark in distinct_times(landmarks, "landmarks", rows.n).tolist():
        at_risk = outcome.time > landmark
        seen = at_risk & (when <= landmark)
        latest = np.flatnonzero(seen & ~np.append(same & seen[1:], False))
        if not len(latest):
            raise InputError(
                f"No one is followed past landmark {landmark:g} with a marker measured by then. The first visit is at "
                f"{when.min():g}, and follow-up ends at {outcome.time.max():g}.",
                "landmarks",
            )
        n_at_risk = len(np.unique(codes[(codes >= 0) & (surv.raw_time > landmark) & ~surv.missing]))
        if (unmeasured := max(n_at_risk - len(latest), 0)) > 0:
            warn(f"Left out at landmark {landmark:g}: {plural(unmeasured, 'patient')} at risk with no marker by then.")
        at_visit = {name: values[name][latest] for name in columns}
        later = _restart(outcome, latest, landmark, at, pd.Index(patients[who[latest]], name="patient"))
        options |= {"covariates": covariates_among(at_visit) or None, "weights": at_visit.get("weights")}
        try:
            result = time_roc(later, at_visit["marker"], at, estimator, seed=seed, n_jobs=n_jobs, **options)
        except InputError as error:
            raise type(error)(f"From landmark {landmark:g}: {error}", error.option) from None
        results[landmark] = replace(result, n_omitted=unmeasured)
    return LandmarkROC(results, n=rows.n, n_omitted=rows.n_omitted, seed=seed)


def _changes(*columns: Floats) -> Bools:
    """Whether each row but the first differs from the one before it."""
    changes: Bools = np.logical_or.reduce(np.diff(columns) != 0)
    return changes


def _restart(surv: Surv, rows: Ints, landmark: float, horizons: Floats, index: pd.Index[Any]) -> Surv:
    """The follow-up of these rows, counted from the landmark."""
    later = surv[rows]
    later.raw_time, later.index = surv.time[rows] - landmark, index
    # The rounding of the subtraction must not carry an event across a horizon.
    for horizon in horizons:
        later.raw_time[np.abs(later.raw_time - horizon) <= 4 * np.spacing(abs(landmark) + abs(horizon))] = horizon
    return later
