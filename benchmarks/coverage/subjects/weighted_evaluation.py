"""`evaluate` and `calibration_curve` on samples that are drawn with unequal chances, and weighted by their inverses."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import pyimpl as rp
from benchmarks.coverage.cohorts import BINARY, CENSORED, COMPETING, RARE, Population, large_sample
from benchmarks.coverage.scenario import Scenario
from benchmarks.coverage.subjects.evaluation import evaluated

Design = Callable[[pd.DataFrame], Any]
AT = [0.1, 0.2, 0.4]


def case_cohort(rows: pd.DataFrame) -> Any:
    """All who have the event, and a sixth of the others."""
    return np.where(rows["y"] if "y" in rows else (rows["status"] == 1) & (rows["time"] <= 1), 1, 1 / 6)


def high_risks(rows: pd.DataFrame) -> Any:
    return 0.1 + 0.9 * special.expit(2 * rows["score"] - 2)


def sampled(population: Population, n: int, design: Design, rng: np.random.Generator) -> pd.DataFrame:
    rows = population.draw(rng, n)
    chance = design(rows)
    sample: pd.DataFrame = rows.assign(w=1 / chance)[rng.random(n) < chance]
    return sample


def measures(name: str, population: Population, n: int, design: Design, threshold: float, cohorts: int) -> Scenario:
    def table(rows: pd.DataFrame, **options: Any) -> pd.DataFrame:
        return evaluated(population, ["mild", "gross"], rows, threshold=threshold, weights=rows.get("w"), **options)

    return Scenario(
        name, partial(sampled, population, n, design), large_sample(population, table), table, cohorts, True
    )


def curves(name: str, population: Population, n: int, design: Design) -> Scenario:
    """Of the true risks, so that each band should hold the diagonal."""

    def table(rows: pd.DataFrame) -> pd.DataFrame:
        outcome, risk = population.outcome(rows), population.risk(rows["eta"])
        curve = partial(rp.calibration_curve, outcome, risk, horizon=population.horizon, weights=rows["w"])
        parts = [*(curve(method=method, at=AT).table for method in methods), curve(method="groups", n_groups=3).table]
        gaps = (part[["observed", "lower", "upper"]].sub(part["predicted"], axis=0) for part in parts)
        return pd.concat(gaps).rename(columns={"observed": "estimate"}).set_axis(names)

    methods: list[Any] = ["spline"] if population.horizon else ["loess", "spline"]
    names = [*(f"{method} at {risk}" for method in methods for risk in AT), *(f"group {k}" for k in (1, 2, 3))]
    return Scenario(name, partial(sampled, population, n, design), dict.fromkeys(names, 0.0), table, together=True)


def pooled(rows: pd.DataFrame) -> pd.DataFrame:
    risk, centre = RARE.risk(rows["eta"]), np.arange(len(rows)) % 4
    return rp.evaluate(rows["y"], risk, by=centre, weights=rows["w"], n_boot=0, measures=POOLED).summary()


def unpooled(rows: pd.DataFrame, n_boot: int) -> pd.DataFrame:
    return rp.evaluate(rows["y"], RARE.risk(rows["eta"]), n_boot=n_boot, measures=POOLED).table


POOLED = ["auroc", "oe_ratio", "calibration_slope"]
SCENARIOS = [
    measures("`evaluate`, binary, case-cohort of 1,500", RARE, 1500, case_cohort, 0.05, 200),
    measures("`evaluate`, binary, high risks oversampled from 1,200", BINARY, 1200, high_risks, 0.2, 200),
    measures("`evaluate`, competing risks, case-cohort of 1,000", COMPETING, 1000, case_cohort, 0.25, 100),
    curves("`calibration_curve`, binary, case-cohort of 1,500", RARE, 1500, case_cohort),
    curves("`calibration_curve`, binary, high risks oversampled from 1,200", BINARY, 1200, high_risks),
    curves("`calibration_curve`, survival, high risks oversampled from 1,200", CENSORED, 1200, high_risks),
    curves("`calibration_curve`, competing risks, case-cohort of 1,000", COMPETING, 1000, case_cohort),
    Scenario(
        "`evaluate(by=)`, 4 like centres, case-cohort of 3,000",
        partial(sampled, RARE, 3000, case_cohort),
        large_sample(RARE, unpooled),
        pooled,
        100,
        together=True,
    ),
]
