"""The limits of a Kaplan-Meier curve, from before the first event to the last few at risk, and at its median."""

from functools import cache
from typing import Any, Literal

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks.coverage.cohorts import CENSORED, everyone, large_sample
from benchmarks.coverage.scenario import Scenario

# In 40 rows, the first three have 0.2, 3 and 11 events, and the last leaves 2 rows at risk.
TIMES = [0.01, 0.2, 1, 3, 4]


def curve(name: str, n: int, like: Literal["survfit"] | None = None, estimator: Any = rp.kaplan_meier) -> Scenario:
    def table(rows: pd.DataFrame, **_: Any) -> pd.DataFrame:
        found: pd.DataFrame = estimator(CENSORED.outcome(rows), like=like).at(TIMES, extend=True)
        found.loc[found.index > rows["time"].max()] = np.nan
        return found.rename(columns={"survival": "estimate"}).set_axis([f"time {time}" for time in TIMES])

    truth = large_sample(CENSORED, table)
    return Scenario(name, CENSORED.cohorts(n), truth, table, 1000, together=True, default=like is None)


def median(rows: pd.DataFrame) -> rp.Estimate:
    return rp.kaplan_meier(CENSORED.outcome(rows)).median


@cache
def true_median() -> float:
    return median(everyone(CENSORED)).value


SCENARIOS = [
    curve("`kaplan_meier`, 200 rows", 200),
    curve("`kaplan_meier`, 40 rows", 40),
    curve('The same, `like="survfit"`', 40, "survfit"),
    curve("`fleming_harrington`, 200 rows", 200, estimator=rp.fleming_harrington),
    curve("`fleming_harrington`, 40 rows", 40, estimator=rp.fleming_harrington),
    Scenario("`kaplan_meier`, the median, 200 rows", CENSORED.cohorts(200), lambda _: true_median(), median),
]
