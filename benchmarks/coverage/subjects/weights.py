"""Samples of a cohort, in which each row weighs 1 over its chance of being drawn. The truth is that of everyone.

"By outcome" draws every event and a fifth of the others, as a case-cohort study does. "By risk" draws from a tenth of
those at the lowest risk to all of those at the highest, so that a few events weigh much more than the rest.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import pyimpl as rp
from benchmarks.coverage.cohorts import BINARY, CENSORED, COMPETING, RESAMPLING, Population, large_sample
from benchmarks.coverage.scenario import Scenario

# In 400 rows of the censored cohort these have 2, 30 and 110 events, and the last leaves 20 at risk.
TIMES = [0.012, 0.2, 1, 4]


def weighted(
    name: str, population: Population, n: int, table: Callable[..., pd.DataFrame], cohorts: int
) -> list[Scenario]:
    def sample(by: str) -> Callable[[np.random.Generator], pd.DataFrame]:
        def draw(rng: np.random.Generator) -> pd.DataFrame:
            rows = population.draw(rng, n)
            event = rows["y"] if "y" in rows else rows["status"] == 1
            chance = np.where(event, 1, 0.2) if by == "outcome" else 0.1 + 0.9 * special.expit(2 * rows["score"] - 1)
            return rows.assign(weight=1 / chance)[rng.random(n) < chance]

        return draw

    truth = large_sample(population, table)
    return [
        Scenario(f"{name}, drawn by {by} from {n} rows", sample(by), truth, table, cohorts, together=True)
        for by in ("outcome", "risk")
    ]


def at_times(curve: rp.KaplanMeier | rp.AalenJohansen) -> pd.DataFrame:
    found = curve.at(TIMES, extend=True)
    found.loc[found.index > curve.table.index[-1]] = np.nan
    return found.rename(columns={found.columns[0]: "estimate"}).set_axis([f"time {time}" for time in TIMES])


def survival(rows: pd.DataFrame, **_: Any) -> pd.DataFrame:
    return at_times(rp.kaplan_meier(CENSORED.outcome(rows), weights=rows.get("weight")))


def incidence(rows: pd.DataFrame, **_: Any) -> pd.DataFrame:
    return at_times(rp.aalen_johansen(COMPETING.outcome(rows), weights=rows.get("weight")))


def concordances(rows: pd.DataFrame, **_: Any) -> pd.DataFrame:
    surv, weights = CENSORED.outcome(rows), rows.get("weight")
    return rp.compare_concordance(surv, rows["score"], rows["x"], "uno", horizon=1, weights=weights).to_frame()


def areas(rows: pd.DataFrame, **_: Any) -> pd.DataFrame:
    return rp.compare_roc(rows["y"], rows["score"], rows["x"], weights=rows.get("weight")).to_frame()


def bootstraps(rows: pd.DataFrame, n_boot: int = RESAMPLING["n_boot"]) -> pd.DataFrame:
    curve = rp.roc(rows["y"], rows["score"], weights=rows.get("weight"))
    draws: dict[str, Any] = RESAMPLING | {"n_boot": max(n_boot, 2)}
    at_threshold = curve.bootstrap_at(0, **draws)
    found = {
        "area": curve.bootstrap_auc(**draws).to_frame(),
        "partial area": curve.bootstrap_auc(sensitivity=(0.8, 1), **draws).to_frame(),
        "specificity at 0.9": curve.bootstrap_at(sensitivity=0.9, **draws)["specificity"],
        **{name: at_threshold[name] for name in ("sensitivity", "specificity")},
    }
    return pd.concat(found.values()).set_axis(list(found))


SCENARIOS = [
    *weighted("`kaplan_meier`", CENSORED, 400, survival, 500),
    *weighted("`aalen_johansen`", COMPETING, 400, incidence, 500),
    *weighted("`compare_concordance`", CENSORED, 400, concordances, 300),
    *weighted("`compare_concordance`", CENSORED, 100, concordances, 300),
    *weighted("`compare_roc`", BINARY, 400, areas, 500),
    *weighted("`compare_roc`", BINARY, 100, areas, 500),
    *weighted("ROC bootstraps", BINARY, 400, bootstraps, 150),
]
