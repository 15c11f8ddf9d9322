"""The patients on whom risks are judged: their outcome, of either kind, and one or more models' risks."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError, plural
from pyimpl.core.inputs import Rows, binary_rows, check_both_classes, check_risks, outcome_rows
from pyimpl.core.results import describe_rows
from pyimpl.core.surv import COMPETING, Surv, check_horizon, event_free
from pyimpl.core.types import Bools, Column, Floats, NanPolicy

STATUSES = ["nonevent", "event", "competing", "censored"]


@dataclass(frozen=True, eq=False)
class Cohort:
    """Complete rows. `horizon` is None for a binary outcome."""

    outcome: Bools | Surv
    horizon: float | None
    n_omitted: int

    @property
    def n(self) -> int:
        return len(self.outcome)

    @property
    def n_events(self) -> int:
        return int((self.status() == "event").sum())

    def status(self) -> pd.Categorical[str]:
        """Each row's state, at the horizon if there is one. A row is "censored" if its follow-up ends before then."""
        if isinstance(self.outcome, Surv):
            early = ~event_free(self.outcome.time, self.outcome.status, self.horizon or 0)
            codes = early * np.select([self.outcome.event, self.outcome.status == COMPETING], [1, 2], 3)
        else:
            codes = self.outcome.astype(int)
        return pd.Categorical.from_codes(codes, pd.Index(STATUSES))

    def take(self, rows: Bools) -> Cohort:
        """Some of the rows, which must pass the same checks as the whole."""
        outcome = self.outcome[rows]
        if isinstance(outcome, Surv):
            check_horizon(outcome, self.horizon)
        else:
            check_both_classes(outcome.astype(float), "outcome")
        return replace(self, outcome=outcome, n_omitted=0)

    def __str__(self) -> str:
        nonevents, events, competing, censored = self.status().value_counts().tolist()
        text = f"{describe_rows(self.n, self.n_omitted)}: {plural(events, 'event')}"
        if self.horizon is None:
            return f"{text}, {plural(nonevents, 'non-event')}"
        others = f", {plural(competing, 'competing event')}" if competing else ""
        return f"{text}{others} and {censored:,} censored by {self.horizon:g}, {nonevents:,} event-free at it"


def several_models(risk: Column | Mapping[Any, Column]) -> dict[str, Column] | None:
    """The columns by model if `risk` is a mapping or a table of several, otherwise None."""
    if not (isinstance(risk, Mapping) or (isinstance(risk, pd.DataFrame) and risk.shape[1] != 1)):
        return None
    columns = [(str(name), column) for name, column in risk.items()]
    if not columns or len(dict(columns)) < len(columns):
        raise InputError("risk must hold one or more models, each under a name of its own.")
    return dict(columns)


def read_models(
    outcome: Column | Surv,
    risk: Column | Mapping[Any, Column],
    horizon: object,
    positive: Hashable | None,
    nan_policy: NanPolicy,
    others: Mapping[str, Column] | None = None,
) -> tuple[Cohort, dict[str, Floats], dict[str, Floats]]:
    """The cohort, its risks by model (a lone model is called "risk"), and any other columns."""
    models = several_models(risk)
    titles = {"risk": "risk"} if models is None else {name: f"risk {name!r}" for name in models}
    columns = {titles[name]: column for name, column in (models or {"risk": risk}).items()}
    rows = outcome_rows(
        outcome, columns | dict(others or {}), horizon=horizon, positive=positive, nan_policy=nan_policy
    )
    risks = {name: check_risks(rows.columns[title], title) for name, title in titles.items()}
    return _cohort(rows, horizon), risks, {name: rows.columns[name] for name in others or {}}


def read_model(
    outcome: Column | Surv, risk: Column, horizon: object, positive: Hashable | None, nan_policy: NanPolicy
) -> tuple[Cohort, Floats]:
    rows = outcome_rows(outcome, {"risk": risk}, horizon=horizon, positive=positive, nan_policy=nan_policy)
    return _cohort(rows, horizon), check_risks(rows.columns["risk"], "risk")


def read_binary(
    outcome: Column, risk: Column, positive: Hashable | None, nan_policy: NanPolicy
) -> tuple[Cohort, Bools, Floats]:
    rows = binary_rows(outcome, {"risk": risk}, positive=positive, nan_policy=nan_policy)
    return _cohort(rows, None), rows.outcome, check_risks(rows.columns["risk"], "risk")


def _cohort(rows: Rows[Bools] | Rows[Surv], horizon: object) -> Cohort:
    at = check_horizon(rows.outcome, horizon) if isinstance(rows.outcome, Surv) else None
    return Cohort(rows.outcome, at, rows.n_omitted)
