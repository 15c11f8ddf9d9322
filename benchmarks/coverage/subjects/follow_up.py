"""The limits for a Surv that need no resampling, and the tests that go with them.

A test of a true hypothesis "covers" when it does not reject at 5%.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks.coverage.cohorts import CENSORED, COMPETING, HORIZON, RESAMPLING, Population, large_sample
from benchmarks.coverage.scenario import Scenario

_POPULATIONS = {"censored": CENSORED, "competing": COMPETING}
_FORMULAS = ["oe_ratio", "calibration_slope", "brier", "scaled_brier"]
_POINTS = [0.15, 0.3, 0.5]


def surv(rows: pd.DataFrame) -> rp.Surv:
    return rp.Surv(rows["time"], rows["status"], cause=1)


def accepted(test: rp.HypothesisTest) -> list[float]:
    """A row whose limits hold 0 unless the test rejects."""
    return [0, np.nan, 0.05 - test.p_value, 1]


def by_formula(population: Population, rows: pd.DataFrame, n_boot: int = 0) -> pd.DataFrame:
    risk, weights = population.risk(rows["eta"] + 0.3 * rows["x"]), rows.get("weight")
    table: pd.DataFrame = rp.evaluate(
        surv(rows), risk, HORIZON, n_boot=0, measures=_FORMULAS, weights=weights
    ).to_frame()
    table = table[["estimate", "se", "lower", "upper"]].copy()
    table.loc["oe_ratio, Poisson"] = (
        rp.oe_ratio(surv(rows), risk, HORIZON, variance="poisson", weights=weights).to_frame().iloc[0]
    )
    return table


def sampled(population: Population, rng: np.random.Generator) -> pd.DataFrame:
    """All rows with a high z, and a third of the others."""
    rows = population.draw(rng, 800)
    rows["weight"] = np.where(rows["z"] > 0.5, 1.0, 3.0)
    return rows[rng.random(len(rows)) < 1 / rows["weight"]]


def over_time(population: Population, cox: bool, rows: pd.DataFrame, n_boot: int = 0) -> pd.DataFrame:
    times, risk = HORIZON * np.arange(1, 5) / 4, population.risk(rows["eta"])
    risks = 1 - np.power.outer(1 - risk, times / HORIZON)
    result: Any = rp.brier_curve(surv(rows), risks, times, covariates=rows[["x"]] if cox else None)
    last: pd.DataFrame = result.to_frame().xs(HORIZON, level="horizon")
    integrated: pd.DataFrame = result.integrated.rename("integrated {}".format)
    return pd.concat([last, integrated]).drop(["reference", "integrated reference"])


def by_pseudo_values(population: Population, rows: pd.DataFrame) -> pd.DataFrame:
    result = rp.pseudo_calibration(surv(rows), population.risk(rows["eta"]), HORIZON)
    table = result.to_frame()
    table.loc["joint test"] = accepted(result.joint_test)
    return table


def curve(population: Population, options: dict[str, Any], rows: pd.DataFrame) -> pd.DataFrame:
    found = rp.calibration_curve(surv(rows), population.risk(rows["eta"]), horizon=HORIZON, at=_POINTS, **options)
    return found.to_frame().rename(columns={"observed": "estimate"}).set_axis(_POINTS)


def separation(rows: pd.DataFrame, n_boot: int = 0) -> pd.DataFrame:
    return rp.royston_d(surv(rows), rows["eta"]).to_frame()


def poisson(rows: pd.DataFrame) -> pd.DataFrame:
    result = rp.poisson_calibration(surv(rows), np.exp(rows["eta"]) * rows["time"], rows["eta"])
    return pd.concat([result.to_frame(), result.curve([-2, -1, 0]).rename("curve at {:g}".format)])


def improvement(rows: pd.DataFrame) -> pd.DataFrame:
    """Each model knows one of two equally good scores."""
    noise = 0.6 * rows["x"] - 0.8 * rows["z"]
    old, new = (CENSORED.risk(rows["eta"] + 0.4 * side * noise) for side in (-1, 1))
    result = rp.idi(surv(rows), old, new, horizon=HORIZON, median=True, **RESAMPLING)
    table = result.to_frame().loc[["median_improvement"]]
    for row in ("idi", "median_improvement"):
        table.loc[f"test of {row}"] = accepted(result.percentile_test(row))
    return table


def _with_large_sample(name: str, population: Population, draw: Any, table: Any) -> Scenario:
    return Scenario(name, draw, large_sample(population, table), table, together=True)


_CURVES: dict[str, dict[str, Any]] = {
    "loess of pseudo-values": {"method": "loess"},
    "nearest neighbours": {"method": "nearest_neighbour", "bandwidth": 0.1},
    "5 knots": {"n_knots": 5},
}
_TRUE_CURVE = dict(zip(_POINTS, _POINTS, strict=True))
_IDEAL_LINE = {"intercept": 0, "slope": 1, "joint test": 0}
_IDEAL_RATIO = dict.fromkeys(("oe_ratio", "slope", "curve at -2", "curve at -1", "curve at 0"), 1)
_NO_GAIN = dict.fromkeys(("median_improvement", "test of idi", "test of median_improvement"), 0)

SCENARIOS = [
    *(
        _with_large_sample(f"`evaluate(n_boot=0)`, {kind}, {name}", one, draw, partial(by_formula, one))
        for kind, one in _POPULATIONS.items()
        for name, draw in {"150 rows": one.cohorts(150), "weighted": partial(sampled, one)}.items()
    ),
    *(
        _with_large_sample(f"`brier_curve`, {kind}, 300 rows", one, one.cohorts(300), partial(over_time, one, cox))
        for kind, one, cox in [("competing", COMPETING, False), ("Cox model of censoring", CENSORED, True)]
    ),
    *(
        Scenario(
            f"`pseudo_calibration`, competing, {n:,} rows",
            COMPETING.cohorts(n),
            _IDEAL_LINE,
            partial(by_pseudo_values, COMPETING),
            together=True,
            apart=["joint test"],
        )
        for n in (150, 1000)
    ),
    *(
        Scenario(
            f"Curve, competing, {name}, 400 rows",
            COMPETING.cohorts(400),
            _TRUE_CURVE,
            partial(curve, COMPETING, options),
            together=True,
        )
        for name, options in _CURVES.items()
    ),
    Scenario(
        'Curve, competing, `like="FGR"`, 400 rows',
        COMPETING.cohorts(400),
        _TRUE_CURVE,
        partial(curve, COMPETING, {"like": "FGR"}),
        200,
        together=True,
    ),
    Scenario(
        'Curve, competing, `like="loess"`, 400 rows',
        COMPETING.cohorts(400),
        _TRUE_CURVE,
        partial(curve, COMPETING, {"method": "loess", "like": "loess"}),
        200,
        together=True,
        default=False,
    ),
    *(
        _with_large_sample(f"`royston_d`, {kind}, 200 rows", one, one.cohorts(200), separation)
        for kind, one in _POPULATIONS.items()
    ),
    Scenario("`poisson_calibration`, 200 rows", CENSORED.cohorts(200), _IDEAL_RATIO, poisson, together=True),
    Scenario("`idi`, median and tests, 300 rows", CENSORED.cohorts(300), _NO_GAIN, improvement, 300, together=True),
]
