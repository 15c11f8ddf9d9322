"""The pointwise bands of `calibration_curve`, on true risks: the truth is that observed less predicted risk is 0."""

from functools import partial
from typing import Any

import pandas as pd

import pyimpl as rp
from benchmarks.coverage.cohorts import BINARY, CENSORED, COMPETING, RARE, RESAMPLING, Population
from benchmarks.coverage.scenario import Scenario

USUAL, LOW, N_GROUPS = [0.1, 0.2, 0.3, 0.5, 0.6], [0.01, 0.03, 0.1, 0.2, 0.3], 10


def gaps(population: Population, names: list[str], rows: pd.DataFrame, **options: Any) -> pd.DataFrame:
    outcome, risk = population.outcome(rows), population.risk(rows["eta"])
    curve = rp.calibration_curve(outcome, risk, horizon=population.horizon, **options).to_frame().set_axis(names)
    return curve.assign(estimate=curve["observed"])[["estimate", "lower", "upper"]].sub(curve["predicted"], axis=0)


def band(name: str, population: Population, cohorts: int = 400, **options: Any) -> Scenario:
    at = options.get("at")
    names = [f"group {k + 1}" for k in range(N_GROUPS)] if at is None else [f"risk {risk}" for risk in at]
    table, truth = partial(gaps, population, names, **options), dict.fromkeys(names, 0.0)
    return Scenario(name, population.cohorts(400), truth, table, cohorts, together=True, default="like" not in options)


SCENARIOS = [
    band("`calibration_curve`, loess, 400 rows", BINARY, at=USUAL),
    band("loess, 400 rows with 28 events", RARE, at=LOW),
    band('The same, `like="loess"`', RARE, at=LOW, like="loess"),
    band("lowess, 400 rows", BINARY, 150, at=USUAL, method="lowess", **RESAMPLING),
    band("Spline, 400 rows", BINARY, at=USUAL, method="spline"),
    band("Groups, 400 rows", BINARY, method="groups"),
    band("Spline, censored, 400 rows", CENSORED, at=USUAL),
    band("Spline, competing, 400 rows", COMPETING, at=USUAL),
    band("Groups, censored, 400 rows", CENSORED, 200, method="groups"),
    band("Groups, competing, 400 rows", COMPETING, 200, method="groups"),
]
