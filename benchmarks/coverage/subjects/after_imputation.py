"""x is missing for 40% of patients, more often where z is high, and is imputed five times from z and the outcome."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import special

import pyimpl as rp
from benchmarks.coverage.cohorts import BINARY, CENSORED, HORIZON, Population
from benchmarks.coverage.scenario import Scenario

M = 5
PATIENT = pd.DataFrame({"x": [1.0], "z": [0.0]})


def imputed(rng: np.random.Generator, population: Population, n: int) -> list[pd.DataFrame]:
    """From a normal regression whose parameters are drawn too. The hazard is constant, so time stands for it."""
    rows = population.draw(rng, n)
    missing, x = rng.random(n) < special.expit(rows["z"].to_numpy() - 0.5), rows["x"].to_numpy()
    known = np.column_stack([np.ones(n), rows.filter(["z", "y", "time", "status"]).to_numpy(float)])
    coef, (squares,), rank, _ = np.linalg.lstsq(known[~missing], x[~missing])
    spread, datasets = np.linalg.inv(known[~missing].T @ known[~missing]), []
    for variance in squares / rng.chisquare((~missing).sum() - rank, M):
        drawn = rng.normal(known @ rng.multivariate_normal(coef, variance * spread), np.sqrt(variance))
        datasets.append(rows.assign(x=np.where(missing, drawn, x)))
    return datasets


def truth(population: Population) -> dict[str, float]:
    slope = 0.8 * population.slope
    return {"x": slope, "effect of x": slope, "risk": population.risk([population.intercept + slope]).item()}


def of_the_fit(datasets: list[pd.DataFrame]) -> pd.DataFrame:
    binary = "y" in datasets[0]
    fitter, outcome = (rp.logistic, "y") if binary else (rp.cox, "Surv(time, status)")
    fit = rp.fit_imputed(fitter, f"{outcome} ~ x + z", datasets)
    effect = rp.contrast(fit, {"x": 1}, {"x": 0}).to_frame().set_axis(["effect of x"])
    return pd.concat(
        [fit.summary(), effect, fit.predict_interval(PATIENT, None if binary else HORIZON).set_axis(["risk"])]
    )


def mean_of_x(datasets: list[pd.DataFrame]) -> rp.Estimate:
    means, errors = zip(*((data["x"].mean(), data["x"].sem()) for data in datasets), strict=True)
    return rp.pool_scalar(means, errors, dfcom=len(datasets[0]) - 1)


SCENARIOS = [
    Scenario(
        "`fit_imputed`, logistic, 300 rows", partial(imputed, population=BINARY, n=300), truth(BINARY), of_the_fit
    ),
    Scenario("`fit_imputed`, Cox, 300 rows", partial(imputed, population=CENSORED, n=300), truth(CENSORED), of_the_fit),
    Scenario("`pool_scalar`, a mean, 50 rows", partial(imputed, population=BINARY, n=50), 0, mean_of_x),
]
