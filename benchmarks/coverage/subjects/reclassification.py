"""The NRI and the IDI of adding z to x, both standard normal, for a hazard of exp(0.8 x + 0.6 z).

The horizon is chosen for the number of events. Censoring has a hazard of 0.4, and the limits come from 200 resamples.
The truth is the estimate from 400,000 rows with no censoring, whose error is about 0.01 for the rarest events.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks.coverage.scenario import Scenario
from benchmarks.populations import censored
from pyimpl.reclassification.result import Reclassification

Method = Callable[..., Reclassification]
HORIZONS = {5: 0.016, 15: 0.05, 60: 0.3}


def cohort(rng: np.random.Generator, n: int = 200, censoring: float = 0.4) -> pd.DataFrame:
    x, z = rng.normal(size=(2, n))
    time = rng.exponential(np.exp(-0.8 * x - 0.6 * z))
    seen = censored(time, rng.exponential(1 / censoring, n))
    return pd.DataFrame({"x": x, "z": z, "time": seen.time, "event": seen.event, "event_time": time})


def given(function: Method, *, binary: bool, **options: Any) -> Method:
    def call(rows: pd.DataFrame, horizon: float, **boot: Any) -> Reclassification:
        old, new = (-np.expm1(-horizon * np.exp(eta)) for eta in (0.75 * rows.x + 0.15, 0.8 * rows.x + 0.6 * rows.z))
        cuts = {"cuts": [horizon / 2, 2 * horizon]} if function is rp.nri and "min_change" not in options else {}
        if binary:
            return function(rows.event_time <= horizon, old, new, **cuts, **options, **boot)
        return function(rp.Surv(rows.time, rows.event), old, new, horizon=horizon, **cuts, **options, **boot)

    return call


def refitted(function: Method, **options: Any) -> Method:
    def call(rows: pd.DataFrame, horizon: float, **boot: Any) -> Reclassification:
        rows = rows.assign(y=rows.event_time <= horizon)
        return function(rp.logistic("y ~ x", rows), rp.logistic("y ~ x + z", rows), **options, **boot)

    return call


def scenario(name: str, method: Method, events: int) -> Scenario:
    at = partial(method, horizon=HORIZONS[events])

    @cache
    def truth() -> dict[Any, float]:
        return at(cohort(np.random.default_rng(0), 400_000, 1e-9), n_boot=0).table["estimate"].to_dict()

    title = f"{name}, {events} events"
    return Scenario(title, cohort, lambda _: truth(), lambda rows: at(rows, n_boot=200, seed=1).table, 300, True)


_METHODS = {
    "`nri`, categories": given(rp.nri, binary=True),
    "`nri`, continuous, censored": given(rp.nri, binary=False, min_change=0),
    '`nri`, categories, censored, `"ipw"`': given(rp.nri, binary=False, estimator="ipw"),
    "`idi`, censored": given(rp.idi, binary=False),
}
SCENARIOS = [
    *(scenario(name, method, events) for name, method in _METHODS.items() for events in HORIZONS),
    scenario("`nri_from_fits`, categories", refitted(rp.nri_from_fits, cuts=[0.2, 0.4]), 60),
    scenario("`idi_from_fits`", refitted(rp.idi_from_fits), 60),
]
