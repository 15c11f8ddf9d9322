"""The mean of a skewed measurement, under each of the four intervals."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks.coverage.scenario import Scenario
from pyimpl.core.types import Floats

KINDS: Any = ("percentile", "basic", "normal", "bca")


def limits(values: Floats) -> pd.DataFrame:
    found = rp.boot(values, lambda x, counts: counts @ x / counts.sum(axis=1), vectorized=True, n_boot=999, seed=1)
    return pd.concat([found.limits(kind) for kind in KINDS]).set_axis(KINDS)


def limits_of_own_replicates(values: Floats) -> pd.DataFrame:
    n = len(values)
    counts = np.random.default_rng(1).multinomial(n, np.full(n, 1 / n), 999)
    limits_of = partial(rp.replicate_limits, values.mean(), counts @ values / n)
    found = [limits_of(kind, counts=counts if kind == "bca" else None) for kind in KINDS]
    return pd.concat([one.to_frame() for one in found]).set_axis(KINDS)


def exponential(n: int, rng: Any) -> Any:
    return rng.exponential(size=n)


SCENARIOS = [
    Scenario(f"`{name}`, the mean of 50 exponential values", partial(exponential, 50), dict.fromkeys(KINDS, 1.0), table)
    for name, table in {"boot": limits, "replicate_limits": limits_of_own_replicates}.items()
]
