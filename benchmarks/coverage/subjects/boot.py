"""The mean of a skewed measurement, under each of the four intervals."""

from functools import partial
from typing import Any

import pandas as pd

import pyimpl as rp
from benchmarks.coverage.scenario import Scenario
from pyimpl.core.types import Floats

KINDS: Any = ("percentile", "basic", "normal", "bca")


def limits(values: Floats) -> pd.DataFrame:
    found = rp.boot(values, lambda x, counts: counts @ x / counts.sum(axis=1), vectorized=True, n_boot=999, seed=1)
    return pd.concat([found.limits(kind) for kind in KINDS]).set_axis(KINDS)


def exponential(n: int, rng: Any) -> Any:
    return rng.exponential(size=n)


SCENARIOS = [
    Scenario("`boot`, the mean of 50 exponential values", partial(exponential, 50), dict.fromkeys(KINDS, 1.0), limits)
]
