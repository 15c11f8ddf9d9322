"""Effects of a spline and an interaction, of which the truth is a special case; and profile limits in small samples."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks.coverage.scenario import Scenario
from benchmarks.coverage.subjects.fits import COEF, cohort

_TERMS, _POINTS = "rcs(x, 3) * z", [-1.5, 0.5, 1.5]


def _effects(data: pd.DataFrame) -> pd.DataFrame:
    return rp.effects(rp.logistic(f"y ~ {_TERMS}", data), {"x": (-1, 1)}).to_frame()


def _contrasts(data: pd.DataFrame) -> pd.DataFrame:
    found = rp.contrast(rp.weibull(f"Surv(time, status) ~ {_TERMS}", data), {"z": 1, "x": _POINTS}, {"x": _POINTS})
    return found.to_frame().set_axis(_POINTS)


def _ratios(data: pd.DataFrame) -> pd.DataFrame:
    fit = rp.cox(f"Surv(time, status) ~ {_TERMS}", data)
    return rp.partial_effect(fit, {"x": _POINTS}, scale="ratio", at={"x": 0}).to_frame().set_index("x")


def _table(data: pd.DataFrame) -> pd.DataFrame:
    table = rp.regression_table(rp.cox(f"Surv(time, status) ~ {_TERMS}", data), crude=False, compare={"x": (-1, 1)})
    return table.to_frame().droplevel(["model", "comparison"])


_DESIGNS: list[tuple[str, int, Any, Any]] = [
    ("`effects`, logistic, 300 rows", 300, {"x": 2 * COEF["x"], "z": COEF["z"]}, _effects),
    ("`regression_table`, Cox, 300 rows", 300, {"x": 2 * COEF["x"], "z": COEF["z"]}, _table),
    ("`contrast`, Weibull, 300 rows", 300, dict.fromkeys(_POINTS, -COEF["z"]), _contrasts),
    ("`partial_effect`, hazard ratios, 300 rows", 300, {x: np.exp(COEF["x"] * x) for x in _POINTS}, _ratios),
    (
        "`profile_limits`, logistic, 50 rows",
        50,
        COEF,
        lambda data: rp.profile_limits(rp.logistic("y ~ x + z", data, separation="keep")),
    ),
    (
        "`profile_limits`, Cox, 50 rows",
        50,
        COEF,
        lambda data: rp.profile_limits(rp.cox("Surv(time, status) ~ x + z", data, separation="keep")),
    ),
]
SCENARIOS = [
    Scenario(name, partial(cohort, n=n), truth, interval, cohorts=300, together=True)
    for name, n, truth, interval in _DESIGNS
]
