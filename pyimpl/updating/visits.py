"""Long data, and the rows that they give at each landmark.

Long data have one row for each visit of each patient, with the patient's whole follow-up on every row.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_floats, as_numbers, check_choice, is_number
from pyimpl.core.errors import InputError, listing, plural
from pyimpl.core.surv import Surv, refuse_competing_risks
from pyimpl.core.types import Ints
from pyimpl.formula.design import check_data
from pyimpl.formula.frame import column_of
from pyimpl.updating.cohort import read_outcome

LANDMARK, TIME, EVENT = "landmark", "landmark_time", "landmark_event"
MAX_LANDMARKS = 1000


@dataclass(frozen=True)
class Visits:
    """How to read long data: the columns of the patient and of the time of the visit."""

    patient: str
    visit: str
    carry_forward: bool

    def in_order(self, data: pd.DataFrame) -> tuple[pd.DataFrame, Ints]:
        """The rows by patient and visit, and their positions in the data."""
        check_data(data)
        check_choice(self.carry_forward, (True, False), "carry_forward")
        if not isinstance(self.patient, str) or not isinstance(self.visit, str):
            raise InputError("patient= and visit= must be the names of columns.")
        patient = pd.factorize(column_of(data, self.patient, "patient"))[0]
        visit = as_floats(column_of(data, self.visit, "visit"), self.visit)
        if missing := int(((patient < 0) | np.isnan(visit)).sum()):
            raise InputError(f"{self.patient} or {self.visit} is missing in {plural(missing, 'row')}. Drop those rows.")
        order = np.lexsort((visit, patient))
        rows = data.iloc[order].reset_index(drop=True)
        if (repeated := rows.duplicated([self.patient, self.visit])).any():
            who = listing(rows[self.patient][repeated].unique().tolist())
            raise InputError(f"The patients {who} have two rows at the same {self.visit}. Merge those rows.", "visit")
        if self.carry_forward:
            filled = rows.groupby(patient[order]).ffill()
            rows = filled[rows.columns]
        return rows, order

    def latest(self, rows: pd.DataFrame, landmark: float) -> pd.DataFrame:
        """Of rows in order, each patient's last at or before the landmark."""
        return rows[as_floats(rows[self.visit], self.visit) <= landmark].drop_duplicates(self.patient, keep="last")


def landmark_data(
    outcome: str | Surv,
    data: pd.DataFrame,
    *,
    patient: str,
    visit: str,
    landmarks: Any,
    window: float,
    carry_forward: bool = False,
) -> pd.DataFrame:
    """For each landmark s, the patients followed past s, each as at the last visit up to s: dynpred's `cutLM`.

    Parameters:
        outcome: A `Surv`, or text such as "Surv(time, status == 2)".
        data: One row for each visit, with the patient's whole follow-up on every row.
        patient: The column that says whose visit a row is.
        visit: The column with the time of the visit, in the unit of follow-up.
        landmarks: The increasing times from which to predict.
        window: How long after a landmark an event counts.
        carry_forward: Whether a value that the last visit lacks comes from an earlier one.

    Returns:
        The stacked rows, with three more columns: "landmark", "landmark_time" (follow-up since s, cut off at `window`)
        and "landmark_event".

    Examples:
        >>> from pyimpl import load_dataset
        >>> rows = landmark_data("Surv(futime, status == 2)", load_dataset("pbcseq"), patient="id", visit="day",
        ...                      landmarks=[0, 730], window=1825)
        >>> rows.groupby("landmark").size().tolist()
        [312, 278]
    """
    visits, surv = Visits(patient, visit, carry_forward), read_outcome(outcome, data)
    times = as_numbers(landmarks, "landmarks")
    if len(times) > MAX_LANDMARKS or times[0] < 0 or (np.diff(times) <= 0).any():
        raise InputError(f"landmarks must be up to {MAX_LANDMARKS:,} increasing times of 0 or more.", "landmarks")
    if not (is_number(window) and window > 0):
        raise InputError(f"window must be one length of time above 0, not {window!r}.", "window")
    if not isinstance(surv, Surv) or not len(surv):
        raise InputError(
            "The outcome must be a Surv(time, event), with the patient's follow-up on every row.", "outcome"
        )
    if missing := int(surv.missing.sum()):
        raise InputError(
            f"Follow-up is missing in {plural(missing, 'row')}. Every visit needs that of its patient.", "outcome"
        )
    refuse_competing_risks(surv, "Landmarking")
    if taken := [name for name in (LANDMARK, TIME, EVENT) if name in data.columns]:
        raise InputError(f"The data already have the column {listing(taken)}. Rename it.", "data")
    rows, order = visits.in_order(data)
    rows[LANDMARK], rows[TIME], rows[EVENT] = 0.0, surv.time[order], surv.event[order]
    if (varying := rows.groupby(patient, observed=True)[[TIME, EVENT]].nunique().max(axis=1) > 1).any():
        raise InputError(
            f"The follow-up differs between the rows of the patients {listing(varying.index[varying].tolist())}. "
            "Every row needs the time and the status at which the patient's follow-up ended.",
            "outcome",
        )
    parts = []
    for at in times.tolist():
        part = visits.latest(rows[rows[TIME] > at], at)
        if part.empty:
            raise InputError(
                f"No one has a visit by the landmark {at:g} and is followed past it. Follow-up runs from "
                f"{surv.time.min():g} to {surv.time.max():g}.",
                "landmarks",
            )
        time = np.where(part[TIME] >= at + window, window, np.minimum(part[TIME].to_numpy() - at, window))
        event = part[EVENT] & (part[TIME] <= at + window)
        parts.append(part.assign(**{LANDMARK: at, TIME: time, EVENT: event.astype(int)}))
    return pd.concat(parts, ignore_index=True)
