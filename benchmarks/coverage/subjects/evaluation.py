"""`evaluate` on models whose linear predictors are wrong in known ways."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks.coverage.cohorts import BINARY, RARE, RESAMPLING, Population, large_sample
from benchmarks.coverage.scenario import Scenario

MODELS: dict[str, Callable[[Population, pd.DataFrame], Any]] = {
    "true": lambda _, rows: rows["eta"],
    "mild": lambda _, rows: rows["eta"] - 0.1 + 0.1 * rows["score"],
    "gross": lambda population, rows: population.intercept - 0.8 + 0.9 * population.slope * rows["x"],
}
ERRORS = ["ici", "eci", "ece"]
N_CENTRES, SLOPE_SD = 4, 0.2


def evaluated(population: Population, models: Sequence[str], rows: pd.DataFrame, **options: Any) -> pd.DataFrame:
    """Rows are named as "ici of mild". The sums of log-likelihoods become means, which have a truth."""
    risks = {name: population.risk(MODELS[name](population, rows)) for name in models}
    result = rp.evaluate(population.outcome(rows), risks, population.horizon, **RESAMPLING | options)
    table: pd.DataFrame = result.to_frame()[["estimate", "lower", "upper"]]
    table.loc[table.index.isin(["loglik", "logloss"], level="measure")] /= len(rows)
    return table.set_axis([f"{measure} of {model}" for model, measure in table.index])


def pair(name: str, population: Population, n: int, threshold: float, cohorts: int, apart: list[str]) -> Scenario:
    """Every row of two models and of their difference."""
    table = partial(evaluated, population, ["mild", "gross"], threshold=threshold)
    return Scenario(name, population.cohorts(n), large_sample(population, table), table, cohorts, True, apart)


def shown(errors: list[str]) -> list[str]:
    return [*(f"{name} of mild" for name in errors), "ici of gross", "ici of gross - mild"]


def calibrated(name: str, population: Population, errors: list[str], cohorts: int) -> Scenario:
    truth = {f"{error} of true": 0.0 for error in errors}
    table = partial(evaluated, population, ["true"], measures=errors)
    return Scenario(name, population.cohorts(400), truth, table, cohorts, together=True)


def centres(rng: np.random.Generator) -> tuple[pd.DataFrame, float]:
    """Centres whose true calibration slopes are normal about 1, and the slope of one more."""
    *slopes, new = rng.normal(1, SLOPE_SD, N_CENTRES + 1)
    sizes = rng.integers(150, 1000, N_CENTRES)
    parts = [replace(BINARY, slope=slope).draw(rng, n) for slope, n in zip(slopes, sizes, strict=True)]
    return pd.concat(parts, keys=range(N_CENTRES), names=["centre"]).reset_index(), new


def pooled_slope(cohort: tuple[pd.DataFrame, float]) -> pd.DataFrame:
    rows, _ = cohort
    risk = BINARY.risk(BINARY.intercept + rows["score"])
    summary = rp.evaluate(rows["y"], risk, by=rows["centre"], measures="calibration_slope", n_boot=0).summary()
    new = summary.assign(lower=summary["prediction_lower"], upper=summary["prediction_upper"])
    return pd.concat([summary, new]).set_axis(["mean slope", "new centre"])


def pooled_alike(rows: pd.DataFrame) -> pd.DataFrame:
    risk, centre = BINARY.risk(rows["eta"]), np.arange(len(rows)) % N_CENTRES
    return rp.evaluate(rows["y"], risk, by=centre, measures=list(ALIKE), n_boot=0).summary()


PUBLISHED = partial(evaluated, BINARY, ["mild"], threshold=0.2, measures=[*ERRORS, "expected_cost"], like="guidance")
WITH_FEW = ["ici", "sensitivity", "expected_cost_threshold"]
ALIKE = ["auroc", "oe_ratio"]
SCENARIOS = [
    pair("`evaluate`, binary, 400 rows", BINARY, 400, 0.2, 400, shown([*ERRORS, "expected_cost"])),
    Scenario(
        'The same, `like="guidance"`',
        BINARY.cohorts(400),
        large_sample(BINARY, PUBLISHED),
        PUBLISHED,
        200,
        default=False,
    ),
    pair("`evaluate`, binary, 400 rows with 28 events", RARE, 400, 0.03, 300, [f"{name} of mild" for name in WITH_FEW]),
    calibrated("`evaluate`, binary, the errors of true risks", BINARY, ERRORS, 400),
    Scenario(
        "`evaluate(by=)`, 4 centres whose slopes differ",
        centres,
        lambda cohort: {"mean slope": 1, "new centre": cohort[1]},
        pooled_slope,
        200,
    ),
    Scenario(
        "`evaluate(by=)`, 4 like centres of 150",
        BINARY.cohorts(600),
        large_sample(
            BINARY,
            lambda rows, n_boot: rp.evaluate(rows["y"], BINARY.risk(rows["eta"]), measures=ALIKE, n_boot=0).table,
        ),
        pooled_alike,
        200,
        together=True,
    ),
]
