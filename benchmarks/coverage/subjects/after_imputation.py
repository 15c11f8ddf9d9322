"""x is missing for 40% of patients, more often where z is high, and is imputed five times from z and the outcome."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import pyimpl as rp
from benchmarks.coverage.cohorts import BINARY, CENSORED, HORIZON, Population, everyone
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


def performance(datasets: list[pd.DataFrame], population: Population, n_boot: int = 100) -> pd.DataFrame:
    """Of a model whose risks are too extreme, and its gain over one without x."""
    risks, first = [population.risk(1.3 * data["eta"]) for data in datasets], datasets[0]
    models = {
        "without": population.risk(population.intercept + 0.6 * first["z"]),
        "with": risks if risks[1:] else risks[0],
    }
    outcome = population.outcome(first)
    evaluate: Callable[..., Any] = partial(rp.evaluate, outcome, horizon=population.horizon, n_boot=n_boot, seed=1)
    gains = evaluate(models, measures=["auc" if population.horizon else "auroc", "brier"]).difference("with", "without")
    # These two are sums over the rows, and have no value in the population.
    own = evaluate(models["with"], threshold=0.3).table.drop(["loglik", "logloss"], errors="ignore")
    return pd.DataFrame(pd.concat([own, gains.rename("gain in {}".format)]))


def of_evaluate(name: str, population: Population, cohorts: int) -> Scenario:
    true = cache(lambda: performance([everyone(population)], population, n_boot=0)["estimate"].to_dict())
    simulate, interval = partial(imputed, population=population, n=300), partial(performance, population=population)
    apart = ["auroc" if population is BINARY else "auc", "calibration_slope"]
    return Scenario(name, simulate, lambda _: true(), interval, cohorts, together=True, apart=apart)


SCENARIOS = [
    of_evaluate("`evaluate`, imputed, binary, 300 rows", BINARY, 100),
    of_evaluate("`evaluate`, imputed, censored, 300 rows", CENSORED, 100),
    Scenario(
        "`fit_imputed`, logistic, 300 rows", partial(imputed, population=BINARY, n=300), truth(BINARY), of_the_fit
    ),
    Scenario("`fit_imputed`, Cox, 300 rows", partial(imputed, population=CENSORED, n=300), truth(CENSORED), of_the_fit),
    Scenario("`pool_scalar`, a mean, 50 rows", partial(imputed, population=BINARY, n=50), 0, mean_of_x),
]
