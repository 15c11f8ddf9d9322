"""How often the closed test keeps a Cox model: `python -m benchmarks.closed_test_level`.

A model that is right should be kept in 95% of cohorts, and one whose baseline is wrong in few.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

import pyimpl as rp
from pyimpl.models.baselines import WeibullBaseline

COEF, SCALE, COHORTS = {"x": 0.7, "z": -0.5}, 8.0, 1000
CURVE = rp.CoxModel(COEF, WeibullBaseline(1, SCALE), 0)
FIVE_YEARS = rp.CoxModel(COEF, {5: np.exp(-5 / SCALE)}, 0)
YEARLY = rp.CoxModel(COEF, {year: np.exp(-year / SCALE) for year in range(1, 11)}, 0, curve=True)
STRATIFIED = rp.CoxModel(COEF, dict.fromkeys(range(8), WeibullBaseline(1, SCALE)), 0, strata="centre")


def cohort(
    rng: np.random.Generator, n: int, *, ratio: float = 1, shape: float = 1, whole: bool = False
) -> pd.DataFrame:
    """`ratio` multiplies the models' hazard. Another `shape` leaves it as it is by year 5. `whole` rounds times up."""
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.integers(0, 2, n), "centre": rng.integers(0, 8, n)})
    hazard = ratio * np.exp(data[list(COEF)] @ pd.Series(COEF)) * 5 / SCALE
    event, censoring = 5 * (rng.exponential(size=n) / hazard) ** (1 / shape), rng.uniform(2, 10, n)
    if whole:
        event, censoring = np.ceil(event), np.ceil(censoring)
    return data.assign(time=np.minimum(event, censoring), status=event <= censoring)


def share_kept(model: rp.CoxModel, draw: Callable[[np.random.Generator], pd.DataFrame], cohorts: int) -> float:
    rng = np.random.default_rng(1)
    steps = [rp.update(model, "Surv(time, status)", draw(rng), "closed_test").step for _ in range(cohorts)]
    return steps.count("original") / cohorts


SCENARIOS = {
    "A right curve, 100 rows": (CURVE, partial(cohort, n=100)),
    "A right curve, 500 rows": (CURVE, partial(cohort, n=500)),
    "A right curve, 5,000 rows": (CURVE, partial(cohort, n=5000)),
    "Right at its one horizon, 500 rows": (FIVE_YEARS, partial(cohort, n=500)),
    "A right curve with yearly steps, 500 rows": (YEARLY, partial(cohort, n=500)),
    "The same, with times in whole years": (YEARLY, partial(cohort, n=500, whole=True)),
    "Right curves in 8 strata, 500 rows": (STRATIFIED, partial(cohort, n=500)),
    "The hazard is 1.3 times the curve's, 500 rows": (CURVE, partial(cohort, n=500, ratio=1.3)),
    "The hazard is 1.3 times that at one horizon, 500 rows": (FIVE_YEARS, partial(cohort, n=500, ratio=1.3)),
    "The curve is right at year 5 only (shape 1.5), 500 rows": (CURVE, partial(cohort, n=500, shape=1.5)),
}

if __name__ == "__main__":
    print("| Model and cohort | Kept, % |\n|---|--:|")
    for name, (model, draw) in SCENARIOS.items():
        print(f"| {name} | {100 * share_kept(model, draw, COHORTS):.1f} |", flush=True)
