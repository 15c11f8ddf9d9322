"""The limits of a Kaplan-Meier curve, at three times and at its median."""

from functools import cache
from typing import Any

import pandas as pd

import pyimpl as rp
from benchmarks.coverage.cohorts import CENSORED, everyone, large_sample
from benchmarks.coverage.scenario import Scenario

TIMES = [0.2, 1, 3]


def kaplan_meier(n: int) -> Scenario:
    def table(rows: pd.DataFrame, **_: Any) -> pd.DataFrame:
        found = rp.kaplan_meier(CENSORED.outcome(rows)).at(TIMES)
        return found.rename(columns={"survival": "estimate"}).set_axis([f"time {time}" for time in TIMES])

    return Scenario(
        f"`kaplan_meier`, {n} rows", CENSORED.cohorts(n), large_sample(CENSORED, table), table, together=True
    )


def median(rows: pd.DataFrame) -> rp.Estimate:
    return rp.kaplan_meier(CENSORED.outcome(rows)).median


@cache
def true_median() -> float:
    return median(everyone(CENSORED)).value


SCENARIOS = [
    kaplan_meier(200),
    kaplan_meier(40),
    Scenario("`kaplan_meier`, the median, 200 rows", CENSORED.cohorts(200), lambda _: true_median(), median),
]
