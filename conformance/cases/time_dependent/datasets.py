"""The pbc trial with its ties broken or multiplied, and generated cohorts like it."""

from typing import Any

import numpy as np
import pandas as pd

from conformance.cases.datasets import PBC, with_columns
from conformance.cases.strategies import trials
from conformance.data import Data

_KEPT = ["time", "death", "status", "marker"]


def _distinct() -> pd.DataFrame:
    trial = PBC_UNTIED.load()
    return trial.assign(marker=np.sqrt(trial.bili + trial.id / 10_000))[_KEPT]


def _coarse() -> pd.DataFrame:
    trial = PBC.load()
    return trial.assign(time=200 * np.ceil(trial.time / 200), marker=np.floor(2 * np.log(trial.bili)) / 2)[_KEPT]


def cohorts() -> Any:
    """Generated trials with whole times and markers, and both cases and controls at days 1000 and 2000."""
    return (
        trials()
        .map(lambda trial: trial.assign(time=trial.time.round(), marker=(10 * trial.bili).round()))
        .map(lambda trial: trial[["time", "death", "marker"]])
        .filter(lambda trial: trial.time[trial.death == 1].min() <= 1000 and trial.time.max() > 2000)
    )


def log_normal_cohorts() -> Any:
    """Generated cohorts that are large enough for a posterior to lie near the maximum of the likelihood."""
    from hypothesis import strategies as st

    def cohort(seed: int) -> pd.DataFrame:
        marker, noise, leaving = np.random.default_rng(seed).normal(size=(3, 800))
        event_time, censoring_time = 2000 * np.exp(noise - marker), 4000 * np.exp(leaving)
        time, death = np.minimum(event_time, censoring_time), (event_time <= censoring_time).astype(int)
        return pd.DataFrame({"time": time, "death": death, "marker": marker})

    return st.builds(cohort, st.integers(0, 2**32 - 1))


PBC_UNTIED = with_columns(PBC, time=lambda data: data.time + data.id / 1000)
DISTINCT = Data("the pbc trial, with the root of bilirubin as marker and all ties broken", _distinct)
COARSE = Data("the pbc trial, with time in steps of 200 days and log bilirubin in steps of 0.5", _coarse)

DISTINCT_AND_COARSE: dict[str, dict[str, Any]] = {"untied": {}, "tied": {"case": {"data": COARSE}}}
"""Variants for a case whose data are DISTINCT."""
GENERATED = DISTINCT_AND_COARSE | {"tied": {"case": {"data": COARSE, "strategy": cohorts}}}
"""The same, for a case that also holds on generated cohorts."""
