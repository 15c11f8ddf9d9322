"""Fits with two true predictors and four of noise. The truth is the fit's performance in 20,000 new patients."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks.coverage.scenario import Scenario
from benchmarks.coverage.subjects.fits import cohort, sampled

NOISE = ["a", "b", "c", "d"]
TERMS = " + ".join(["x", "z", *NOISE])
POINTS = [0.15, 0.3, 0.45]


def noisy(rng: np.random.Generator, n: int = 300) -> pd.DataFrame:
    return cohort(rng, n).assign(**{name: rng.normal(size=n) for name in NOISE})


def noisy_sample(rng: np.random.Generator) -> pd.DataFrame:
    data = sampled(rng, 700)
    return data.assign(**{name: rng.normal(size=len(data)) for name in NOISE})


@cache
def population() -> pd.DataFrame:
    return noisy(np.random.default_rng(1), 20_000)


def logistic(data: pd.DataFrame) -> rp.LogisticFit:
    return rp.logistic(f"y ~ {TERMS}", data, weights=data.get("weight"))


def cox(data: pd.DataFrame) -> rp.CoxFit:
    return rp.cox(f"Surv(time, status) ~ {TERMS}", data)


def weibull(data: pd.DataFrame) -> rp.WeibullFit:
    return rp.weibull(f"Surv(time, status) ~ {TERMS}", data)


def weibull_indexes(data: pd.DataFrame) -> dict[str, float]:
    new = population().assign(eta=weibull(data).linear_predictor(population()))
    c_index = rp.concordance(rp.Surv(new.time, new.status), -new.eta).to_frame()["estimate"].iloc[0]
    return {"Dxy": 2 * c_index - 1, "Slope": rp.weibull("Surv(time, status) ~ eta", new).coef["eta"]}


def logistic_indexes(data: pd.DataFrame) -> dict[str, float]:
    fit, new = logistic(data), population()
    intercept, slope = rp.logistic("y ~ eta", new.assign(eta=fit.linear_predictor(new))).coef
    risk = fit.predict(new)
    dxy, brier = 2 * rp.roc(new.y, risk).auc.value - 1, float(((new.y - risk) ** 2).mean())
    return {"Dxy": dxy, "Intercept": intercept, "Slope": slope, "B": brier}


def cox_indexes(data: pd.DataFrame) -> dict[str, float]:
    new = population().assign(eta=cox(data).linear_predictor(population()))
    c_index = rp.concordance(rp.Surv(new.time, new.status), new.eta).to_frame()["estimate"].iloc[0]
    return {"Dxy": 2 * c_index - 1, "Slope": rp.cox("Surv(time, status) ~ eta", new).coef.iloc[0]}


def observed_risks(data: pd.DataFrame) -> dict[float, float]:
    risk = logistic(data).predict(population())
    return {point: float(population().y[(risk - point).abs() < 0.04].mean()) for point in POINTS}


def validated(data: pd.DataFrame, fit: Callable[[pd.DataFrame], rp.Fit]) -> pd.DataFrame:
    return rp.validate(fit(data), seed=1).to_frame().rename(columns={"corrected": "estimate"})


def calibrated(data: pd.DataFrame) -> pd.DataFrame:
    table = rp.calibrate(logistic(data), seed=1, at=POINTS).to_frame()
    return table.set_index("predicted").rename(columns={"corrected": "estimate"})


SCENARIOS = [
    Scenario("`validate`, logistic, 300 rows", noisy, logistic_indexes, partial(validated, fit=logistic), 300, True),
    Scenario("`validate`, Cox, 300 rows", noisy, cox_indexes, partial(validated, fit=cox), 300, True),
    Scenario("`validate`, Weibull, 300 rows", noisy, weibull_indexes, partial(validated, fit=weibull), 150, True),
    Scenario(
        "`validate`, logistic, sampling weights",
        noisy_sample,
        logistic_indexes,
        partial(validated, fit=logistic),
        200,
        True,
    ),
    Scenario(
        "`calibrate`, logistic, sampling weights, at three risks", noisy_sample, observed_risks, calibrated, 200, True
    ),
    Scenario("`calibrate`, logistic, 300 rows, at three risks", noisy, observed_risks, calibrated, 300, True),
]
