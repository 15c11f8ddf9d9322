"""Models that change with time, on patients in whom nothing does."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks.coverage.cohorts import BINARY, CENSORED, HORIZON
from benchmarks.coverage.scenario import Scenario

TRUE = {"(Intercept)": BINARY.intercept, "x": 0.8, "z": 0.6}
PRIOR_SD = 0.3
LANDMARKS: dict[str, Any] = {"patient": "patient", "visit": "day", "landmarks": [0, 0.3, 0.6], "window": 1}
AT_LANDMARKS = {f"x at {landmark:g}": 0.8 * CENSORED.slope for landmark in (0, 0.3, 0.6)}


def with_prior(rng: np.random.Generator) -> tuple[pd.DataFrame, rp.LogisticModel]:
    """The prior misses the truth by as much as it says."""
    coef = {term: rng.normal(value, PRIOR_SD) for term, value in TRUE.items()}
    return BINARY.draw(rng, 300).assign(batch=np.arange(300) // 50), rp.LogisticModel(
        coef, se=dict.fromkeys(TRUE, PRIOR_SD)
    )


def dynamic(cohort: tuple[pd.DataFrame, rp.LogisticModel]) -> pd.DataFrame:
    rows, prior = cohort
    return rp.dynamic_logistic(prior, "y", rows, "batch").to_frame().tail(len(TRUE)).droplevel("batch")


def rolling(rows: pd.DataFrame) -> rp.Estimate:
    """The O:E ratio of the true model in the second period."""
    rows = rows.reset_index(names="day")
    if "y" in rows:
        result = rp.rolling_update(rp.LogisticModel(TRUE), "y", rows, entry="day", every=150)
    else:
        model = rp.CoxModel({"eta": 1}, {HORIZON: float(np.exp(-HORIZON))}, 0)
        result = rp.rolling_update(model, "Surv(time, status)", rows, entry="day", every=149, horizon=HORIZON)
    row = result.to_frame().iloc[0]
    return rp.Estimate(row["oe_ratio"], np.nan, row["lower"], row["upper"])


def at_landmarks(result: rp.Landmarking) -> pd.DataFrame:
    return pd.DataFrame(result.to_frame().xs("x", level="term")).set_axis(list(AT_LANDMARKS))


def visits(rng: np.random.Generator) -> pd.DataFrame:
    return CENSORED.draw(rng, 300).reset_index(names="patient").assign(day=0.0)


SCENARIOS = [
    Scenario("`dynamic_logistic`, 6 batches of 50", with_prior, TRUE, dynamic, 200, together=True),
    Scenario("`rolling_update`, O:E in 150 rows", BINARY.cohorts(300), 1, rolling, 200),
    Scenario("`rolling_update`, Cox, O:E in 150 rows", CENSORED.cohorts(299), 1, rolling, 200),
    Scenario(
        "`landmark_models`, 300 patients",
        visits,
        AT_LANDMARKS,
        lambda rows: at_landmarks(rp.landmark_models("Surv(time, status) ~ x + z", rows, **LANDMARKS)),
        200,
        together=True,
    ),
    Scenario(
        "`landmark_supermodel`, 300 patients",
        visits,
        AT_LANDMARKS,
        lambda rows: at_landmarks(rp.landmark_supermodel("Surv(time, status) ~ x + z", rows, degree=1, **LANDMARKS)),
        200,
        together=True,
    ),
]
