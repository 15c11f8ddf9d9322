"""Coefficients and risks where events compete. In each scenario the model that is fitted is the true one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks.coverage.cohorts import COMPETING, HORIZON
from benchmarks.coverage.scenario import Scenario

_FORMULA = "Surv(time, status, cause=1) ~ x + z"
_NEW = pd.DataFrame({"x": [-1.5, 0, 1.5], "z": [0.0, 0, 1]}, ["low risk", "middle", "high risk"])
_FINE_GRAY_RISKS = COMPETING.risk(COMPETING.intercept + COMPETING.slope * (0.8 * _NEW["x"] + 0.6 * _NEW["z"]))


def _hazards(rows: pd.DataFrame) -> tuple[Any, Any]:
    return 0.3 * np.exp(0.6 * rows["x"] + 0.3 * rows["z"]), 0.4 * np.exp(-0.3 * rows["x"] + 0.5 * rows["z"])


def _two_hazards(rng: np.random.Generator, n: int, *, tied: bool = False) -> pd.DataFrame:
    """Constant hazards. With `tied`, follow-up is in tenths of the horizon."""
    rows = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n)})
    first, second = (rng.exponential(1 / hazard) for hazard in _hazards(rows))
    times = np.array([rng.exponential(2.5, n), first, second])
    if tied:
        times[0] = np.ceil(10 * times[0]) / 10
    time = times.min(axis=0)
    return rows.assign(time=np.ceil(10 * time - 1e-9) / 10 if tied else time, status=times.argmin(axis=0))


def _sampled(simulate: Callable[[np.random.Generator], pd.DataFrame], rng: np.random.Generator) -> pd.DataFrame:
    """All who had the event, and a third of the others."""
    rows = simulate(rng)
    rows = rows.assign(weight=np.where(rows["status"] == 1, 1, 3))
    return rows[rng.random(len(rows)) < 1 / rows["weight"]]


def _risks(fit: Callable[..., rp.Fit], rows: pd.DataFrame) -> pd.DataFrame:
    return fit(_FORMULA, rows, weights=rows.get("weight")).predict_interval(_NEW, HORIZON)


_FIRST, _SECOND = _hazards(_NEW)
_TRUTHS = {
    rp.fine_gray: dict(zip(_NEW.index, _FINE_GRAY_RISKS, strict=True)),
    rp.cause_specific_cox: (_FIRST / (_FIRST + _SECOND) * -np.expm1(-(_FIRST + _SECOND) * HORIZON)).to_dict(),
}
_RISKS: list[tuple[Any, str, Callable[[np.random.Generator], pd.DataFrame]]] = [
    (rp.fine_gray, "200 rows", COMPETING.cohorts(200)),
    (rp.fine_gray, "weighted sample of 600", partial(_sampled, COMPETING.cohorts(600))),
    (rp.cause_specific_cox, "200 rows", partial(_two_hazards, n=200)),
    (rp.cause_specific_cox, "200 rows, tied", partial(_two_hazards, n=200, tied=True)),
    (rp.cause_specific_cox, "weighted sample of 600", partial(_sampled, partial(_two_hazards, n=600))),
]
SCENARIOS = [
    Scenario(
        "`fine_gray`, 200 rows",
        COMPETING.cohorts(200),
        {"x": 0.8 * COMPETING.slope, "z": 0.6 * COMPETING.slope},
        lambda rows: rp.fine_gray(_FORMULA, rows).summary(),
        together=True,
    ),
    *(
        Scenario(f"`{fit.__name__}`: risks, {rows}", simulate, _TRUTHS[fit], partial(_risks, fit), together=True)
        for fit, rows, simulate in _RISKS
    ),
]
