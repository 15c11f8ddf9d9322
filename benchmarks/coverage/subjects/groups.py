"""Curves under delayed entry, and restricted means. The hazard is constant, so each truth has a closed form."""

from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks.coverage.scenario import Scenario

HAZARD, OF_INTEREST, HORIZON = 0.5, 0.6, 1.5
TIMES = np.array([0.1, 0.5, 1, 2])


def cohort(rng: np.random.Generator, n: int, late: float) -> pd.DataFrame:
    """The share `late` would enter at any time up to 1.5, and are seen only if they last until then."""
    entry, event = rng.uniform(0, 1.5, 9 * n) * (rng.random(9 * n) < late), rng.exponential(1 / HAZARD, 9 * n)
    seen = np.flatnonzero(event > entry)[:n]
    entry, event = entry[seen], event[seen]
    end, cause = entry + rng.exponential(3, n), 1 + (rng.random(n) > OF_INTEREST)
    columns = {"entry": entry, "time": np.minimum(event, end), "status": cause * (event <= end)}
    return pd.DataFrame(columns).assign(arm=np.arange(n) % 2)


def truth(rows: pd.DataFrame, *, competing: bool) -> dict[str, float]:
    """For those who are event-free until the first entry."""
    origin = rows["entry"].min()
    risks = -np.expm1(-HAZARD * (TIMES - origin).clip(0))
    lost = HORIZON - origin + np.expm1(-HAZARD * (HORIZON - origin)) / HAZARD
    values = OF_INTEREST * np.append(risks, lost) if competing else np.append(1 - risks, HORIZON - lost)
    return dict(zip([*(f"time {time:g}" for time in TIMES), "restricted mean"], values, strict=True))


def limits(rows: pd.DataFrame, *, competing: bool, like: Literal["survfit"] | None) -> pd.DataFrame:
    surv = rp.Surv(rows["time"], rows["status"] if competing else 1 * (rows["status"] > 0), 1, rows["entry"])
    curve = rp.aalen_johansen(surv, like=like) if competing else rp.kaplan_meier(surv, like=like)
    points = curve.at(TIMES, extend=True).rename(columns={"survival": "estimate", "risk": "estimate"})
    table = pd.concat([points, curve.restricted_mean(HORIZON, extend=True).to_frame()])
    return table.set_axis(list(truth(rows, competing=competing)))


def curve(name: str, n: int, late: float, *, competing: bool, like: Literal["survfit"] | None = None) -> Scenario:
    return Scenario(
        name,
        partial(cohort, n=n, late=late),
        partial(truth, competing=competing),
        partial(limits, competing=competing, like=like),
        together=True,
        apart=["restricted mean"],
        default=like is None,
    )


def difference(rows: pd.DataFrame) -> pd.DataFrame:
    return rp.kaplan_meier(rp.Surv(rows["time"], rows["status"] > 0), rows["arm"]).restricted_mean_difference(HORIZON)


SCENARIOS = [
    curve("`kaplan_meier`, 50 rows that all enter late", 50, 1, competing=False),
    curve('The same, `like="survfit"`', 50, 1, competing=False, like="survfit"),
    curve("`kaplan_meier`, 300 rows, most of which enter late", 300, 0.8, competing=False),
    curve("`aalen_johansen`, 300 rows that all enter late", 300, 1, competing=True),
    curve("`aalen_johansen`, 40 rows from time 0", 40, 0, competing=True),
    Scenario("`restricted_mean_difference`, 30 rows a group", partial(cohort, n=60, late=0), {1: 0.0}, difference),
]
