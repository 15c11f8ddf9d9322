"""Invented studies, each with its estimates and their precision."""

from typing import Any

import numpy as np
import pandas as pd

from conformance.cases.datasets import with_columns
from conformance.data import Data

STUDIES = Data.of(
    "nine invented validation studies",
    study=list("ABCDEFGHI"),
    slope=[0.95, 0.71, 1.18, 0.84, 0.62, 1.05, 0.9, 0.77, 1.31],
    se=[0.06, 0.11, 0.09, 0.05, 0.15, 0.08, 0.21, 0.07, 0.18],
    auc=[0.79, 0.71, 0.84, 0.76, 0.66, 0.81, 0.77, 0.73, 0.88],
    auc_se=[0.012, np.nan, 0.016, np.nan, 0.04, np.nan, np.nan, 0.018, np.nan],
    auc_lower=[np.nan, 0.66, 0.8, 0.73, np.nan, 0.77, 0.67, np.nan, 0.81],
    auc_upper=[np.nan, 0.76, 0.87, 0.78, np.nan, 0.84, 0.85, np.nan, 0.93],
    observed=[412, 96, 230, 655, 51, 240, 33, 310, 47],
    expected=[398, 131, 201, 702, 80, 188, 35, 365, 31],
    year=[2009, 2004, 2018, 2011, 2003, 2016, 2013, 2010, 2015],
    setting=["ward", "clinic", "ward", "ward", "clinic", "icu", "icu", "clinic", "ward"],
)

PAIRS = Data.of(
    "eight invented studies of two correlated estimates",
    first=[0.47, 0.2, 0.4, 0.26, 0.56, 0.71, 0.12, 0.38],
    second=[-0.32, -0.6, -0.12, -0.31, -0.39, 0.05, -0.44, -0.52],
    v11=[0.0075, 0.0057, 0.0021, 0.0029, 0.0148, 0.02, 0.009, 0.004],
    v12=[0.003, 0.0009, 0.0007, -0.0009, 0.0072, 0.006, 0.001, 0.002],
    v22=[0.0077, 0.0008, 0.0014, 0.0015, 0.0304, 0.012, 0.006, 0.005],
)
WITH_GAPS = with_columns(PAIRS, second=lambda data: data.second.mask(data.index % 4 == 1))


def collections() -> Any:
    """Few or many studies, with no heterogeneity or much, and with like or unlike precisions."""
    from hypothesis import strategies as st

    return st.builds(
        _collection,
        seed=st.integers(0, 2**32 - 1),
        k=st.integers(3, 30),
        tau=st.sampled_from([0, 0.1, 1]),
        spread=st.sampled_from([0.1, 0.5]),
    )


def _collection(seed: int, k: int, tau: float, spread: float) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    se = rng.lognormal(-2, spread, k)
    return pd.DataFrame({"study": [f"s{i}" for i in range(k)], "slope": rng.normal(1, np.hypot(se, tau)), "se": se})
