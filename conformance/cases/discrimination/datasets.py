"""Outcomes `y` with two markers, `a` and `b`, on which the ROC cases run."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.cases.datasets import PBC_BINARY, PBC_BINARY_TIED, TWENTY, with_columns
from conformance.data import Data


def _asah() -> pd.DataFrame:
    patients = rp.load_dataset("aSAH")
    return pd.DataFrame({"y": (patients.outcome == "Poor").astype(int), "a": patients.s100b, "b": patients.ndka})


def _pbc(source: Data) -> pd.DataFrame:
    trial = source.load()
    return pd.DataFrame({"y": trial.y, "a": trial.bili, "b": trial.protime})


def _nearly_tied() -> pd.DataFrame:
    tied = _pbc(PBC_BINARY_TIED).clip(upper=12)
    steps = np.arange(len(tied)) % 3
    return tied.assign(a=tied.a + steps * np.spacing(tied.a), b=tied.b + steps[::-1] * np.spacing(tied.b))


ASAH = Data("aSAH: a poor outcome, with s100b and ndka", _asah)
PBC_MARKERS = Data("pbc: death by day 2000, with bilirubin and prothrombin time", lambda: _pbc(PBC_BINARY))
TIED = Data("pbc with both markers rounded to whole numbers", lambda: _pbc(PBC_BINARY_TIED))
NEARLY_TIED = Data("pbc with rounded markers, moved by up to two units in the last place", _nearly_tied)

# fmt: off
BACKWARDS = with_columns(TWENTY, p=[0.96, 0.92, 0.89, 0.85, 0.82, 0.78, 0.73, 0.69, 0.64, 0.59,
                                    0.54, 0.48, 0.43, 0.37, 0.32, 0.27, 0.21, 0.16, 0.1, 0.05])
# fmt: on


def on_each(**options: Any) -> dict[str, Mapping[str, Any]]:
    """Variants on the four data sets."""
    sets = {"asah": ASAH, "pbc": PBC_MARKERS, "tied": TIED, "nearly-tied": NEARLY_TIED}
    return {name: options | {"case": {"data": data}} for name, data in sets.items()}


def markers() -> Any:
    """Small samples with weak or strong markers that are distinct, tied or nearly tied."""
    from hypothesis import strategies as st

    return st.builds(
        _markers,
        seed=st.integers(0, 2**32 - 1),
        n=st.integers(8, 120),
        effect=st.sampled_from([-0.5, 0.5, 1.5]),
        decimals=st.sampled_from([0, 1, 6]),
        jitter=st.booleans(),
    )


def _markers(seed: int, n: int, effect: float, decimals: int, jitter: bool) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.r_[0, 0, 1, 1, rng.integers(0, 2, n - 4)])
    a, b = (10 + rng.normal(size=(2, n)) + rng.normal(size=n) + effect * y).round(decimals)
    return pd.DataFrame({"y": y, "a": a + jitter * np.spacing(a) * rng.integers(0, 3, n), "b": b})


GENERATED = on_each() | {"asah": {"case": {"data": ASAH, "strategy": markers}}}
"""The four variants, for a case that also holds on generated markers."""
