"""The patients on whom risks are judged: their outcome, of either kind, and one or more models' risks."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.arrays import reciprocal
from pyimpl.core.errors import InputError, plural
from pyimpl.core.inputs import binary_rows, check_both_classes, check_risks, outcome_rows, survival_rows
from pyimpl.core.resampling import ones
from pyimpl.core.results import describe_rows
from pyimpl.core.small_samples import effective_size
from pyimpl.core.surv import COMPETING, Surv, check_horizon, event_free
from pyimpl.core.types import Bools, Column, Floats, Ints, NanPolicy
from pyimpl.discrimination.area import Ranking
from pyimpl.kernels.follow_up import FollowUp, positive_rates

STATUSES = ["nonevent", "event", "competing", "censored"]


@dataclass(frozen=True, eq=False)
class Patients:
    """Complete rows. `horizon` is None for a binary outcome, and `weights` are as they were given, if any were."""

    outcome: Bools | Surv
    horizon: float | None
    n_omitted: int = 0
    weights: Floats | None = None
    imputations: tuple[Patients, ...] = ()
    """If these are the rows of several imputed data sets, one after the other: those of each."""

    @property
    def n(self) -> int:
        return len(self.outcome)

    @cached_property
    def n_events(self) -> int:
        return int(self.event.sum())

    @cached_property
    def event(self) -> Bools:
        return self.follow_up.case if isinstance(self.outcome, Surv) else self.outcome

    @cached_property
    def event_rate(self) -> float:
        """The share of events, or the Kaplan-Meier or Aalen-Johansen risk by the horizon."""
        if self.horizon is None:
            return float(np.average(self.event, weights=self.uneven))
        return float(self.follow_up.risk(self.weighted(ones(self.n)))[0])

    @cached_property
    def uneven(self) -> Floats | None:
        """The weights over their mean, or None if all rows weigh the same."""
        return None if self.weights is None or not np.ptp(self.weights) else self.weights / self.weights.mean()

    @property
    def row_weights(self) -> Floats:
        """With a mean of 1."""
        return np.ones(self.n) if self.uneven is None else self.uneven

    def weighted(self, counts: Floats) -> Floats:
        """The weight of each row in each resample, (B, n). A line adds up to as much as its counts do."""
        if self.uneven is None:
            return counts
        weighted: Floats = counts * self.uneven
        weighted *= (counts.sum(axis=1) * reciprocal(weighted.sum(axis=1)))[:, None]
        return weighted

    @cached_property
    def follow_up(self) -> FollowUp:
        assert isinstance(self.outcome, Surv) and self.horizon is not None
        return FollowUp(self.outcome, self.horizon)

    @cached_property
    def by_time(self) -> Ints:
        return np.argsort(self.follow_up.time, kind="stable")

    def usable(self, counts: Floats) -> Bools:
        """Whether each resample has an event, and a row that is known to stay free of any."""
        free = ~self.event if self.horizon is None else self.follow_up.late
        usable: Bools = (counts @ self.event > 0) & (counts @ free > 0)
        return usable

    def positives(self, risk: Floats, thresholds: Floats, counts: Floats) -> tuple[Floats, Floats]:
        """True and false positives at each threshold, as shares of all rows: (B, thresholds).

        As in dcurves, a risk of exactly 0 is never positive, not even at a threshold of 0.
        """
        risk, counts = np.where(risk == 0, -1, risk), self.weighted(counts)
        if self.horizon is not None:
            return positive_rates(self.follow_up, risk, thresholds, counts)
        ranking, n = Ranking(risk), counts.sum(axis=1, keepdims=True)
        true, false = ranking.tally(counts * self.event, counts * ~self.event).positives()
        first = ranking.values.searchsorted(thresholds)
        return true[:, first] / n, false[:, first] / n

    def status(self) -> pd.Categorical[str]:
        """Each row's state, at the horizon if there is one. A row is "censored" if its follow-up ends before then."""
        if isinstance(self.outcome, Surv):
            early = ~event_free(self.outcome.time, self.outcome.status, self.horizon or 0)
            codes = early * np.select([self.outcome.event, self.outcome.status == COMPETING], [1, 2], 3)
        else:
            codes = self.outcome.astype(int)
        return pd.Categorical.from_codes(codes, pd.Index(STATUSES))

    def take(self, rows: Bools) -> Patients:
        """Some of the rows, which must pass the same checks as the whole."""
        outcome = self.outcome[rows]
        if isinstance(outcome, Surv):
            check_horizon(outcome, self.horizon)
        else:
            check_both_classes(outcome.astype(float), "outcome")
        return replace(self, outcome=outcome, n_omitted=0, weights=None if self.weights is None else self.weights[rows])

    def __str__(self) -> str:
        if self.imputations:
            alike = len(set(map(str, self.imputations))) == 1
            return (
                f"{self.imputations[0]}, in {'each' if alike else 'the first'} of {len(self.imputations):,} imputations"
            )
        nonevents, events, competing, censored = self.status().value_counts().tolist()
        text = f"{describe_rows(self.n, self.n_omitted)}: {plural(events, 'event')}"
        if self.horizon is None:
            text += f", {plural(nonevents, 'non-event')}"
        else:
            others = f", {plural(competing, 'competing event')}" if competing else ""
            text += f"{others} and {censored:,} censored by {self.horizon:g}, {nonevents:,} event-free at it"
        if self.weights is None:
            return text
        return f"{text}; weighted, with an effective size of {effective_size(self.weights):,.0f}"


def is_whole(counts: Floats) -> bool:
    return len(counts) == 1 and bool((counts == 1).all())


def describe_extremes(risk: Floats) -> str:
    return f"{plural(int(np.isin(risk, (0, 1)).sum()), 'risk')} of exactly 0 or 1"


def several_models(risk: Column | Mapping[Any, Column]) -> dict[str, Column] | None:
    """The columns by model if `risk` is a mapping or a table of several, otherwise None."""
    if not (isinstance(risk, Mapping) or (isinstance(risk, pd.DataFrame) and risk.shape[1] != 1)):
        return None
    columns = [(str(name), column) for name, column in risk.items()]
    if not columns or len(dict(columns)) < len(columns):
        raise InputError("risk must hold one or more models, each under a name of its own.", "risk")
    return dict(columns)


def read_patients(
    outcome: Column | Surv,
    columns: Mapping[str, Column],
    horizon: object,
    weights: Column | None,
    positive: Hashable | None,
    nan_policy: NanPolicy,
) -> tuple[Patients, dict[str, Floats]]:
    """With their columns. Those whose titles start with "risk" must be risks."""
    rows = outcome_rows(outcome, columns, horizon=horizon, positive=positive, nan_policy=nan_policy, weights=weights)
    values = {name: check_risks(x, name) if name.startswith("risk") else x for name, x in rows.columns.items()}
    at = check_horizon(rows.outcome, horizon) if isinstance(rows.outcome, Surv) else None
    return Patients(rows.outcome, at, rows.n_omitted, rows.weights), values


def titled_risks(risk: Column | Mapping[Any, Column]) -> tuple[dict[str, str], dict[str, Column]]:
    """Each model's title in messages, under its name (a lone model is called "risk"); and its column, under that."""
    if (models := several_models(risk)) is None:
        return {"risk": "risk"}, {"risk": risk}
    titles = {name: f"risk {name!r}" for name in models}
    return titles, {titles[name]: column for name, column in models.items()}


def read_followed(
    surv: Surv, risk: Column, horizon: object, weights: Column | None, nan_policy: NanPolicy
) -> tuple[Patients, Floats]:
    rows = survival_rows(surv, {"risk": risk}, nan_policy=nan_policy, weights=weights)
    risks = check_risks(rows.columns["risk"], "risk")
    return Patients(rows.outcome, check_horizon(rows.outcome, horizon), rows.n_omitted, rows.weights), risks


def read_binary(
    outcome: Column, risk: Column, weights: Column | None, positive: Hashable | None, nan_policy: NanPolicy
) -> tuple[Patients, Floats]:
    rows = binary_rows(outcome, {"risk": risk}, positive=positive, nan_policy=nan_policy, weights=weights)
    return Patients(rows.outcome, None, rows.n_omitted, rows.weights), check_risks(rows.columns["risk"], "risk")
