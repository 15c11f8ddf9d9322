"""Outcomes `y` with risks `p`."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.cases.datasets import PBC_BINARY, TWENTY, with_columns
from conformance.cases.strategies import trials
from conformance.data import Data


def _scored(trial: pd.DataFrame) -> pd.DataFrame:
    """Two invented scores. They take only products and quotients, which give the same bits on every machine."""
    low_albumin = 3.5 / trial["albumin"]
    odds = trial["bili"] * trial["age"] / 250
    better = odds * trial["bili"] * low_albumin * low_albumin * low_albumin / 1.5
    return pd.DataFrame({"y": trial["y"], "p": better / (1 + better), "old": odds / (1 + odds)})


def _rounded(scored: pd.DataFrame, steps: int) -> pd.DataFrame:
    return scored.assign(p=(np.floor(scored["p"] * steps) + 0.5) / steps)


def _centres() -> pd.DataFrame:
    children = rp.load_dataset("nwtco").head(1800)
    odds = (1 + 4 * (children["histol"] == 2)) * (12 + children["age"] / 6) * (1 + children["stage"]) / 500
    centre = np.array(list("ABCDEF"))[np.arange(len(children)) // 300]
    # Scaling the odds by centre gives the calibration something to vary by.
    odds *= 0.5 + np.arange(len(children)) // 300 % 3 / 2
    return pd.DataFrame({"y": children["rel"], "p": odds / (1 + odds), "centre": centre})


SCORED = Data(f"{PBC_BINARY.description}, with two invented scores", lambda: _scored(PBC_BINARY.load()))
ROUNDED = Data(f"{SCORED.description} rounded to 20 values", lambda: _rounded(SCORED.load(), 20))
FOUR_RISKS = Data(f"{SCORED.description} rounded to 4 values", lambda: _rounded(SCORED.load(), 4))
CENTRES = Data("1,800 children of nwtco, with an invented score and six invented centres; y is relapse", _centres)
LABELLED = with_columns(
    SCORED,
    y=lambda data: data["y"].map({0: "alive", 1: "dead"}),
    p=lambda data: data["p"].mask(data.index % 40 == 3),
)

# fmt: off
EXTREME = with_columns(TWENTY, p=[0.04, 0.08, 0, 0.15, 0.18, 0.22, 0.27, 0.31, 0.36, 0.41,
                                  0.46, 0.52, 0.57, 0.63, 0.68, 0.73, 0.79, 1, 0.9, 0.95])
ON_THE_GRID = with_columns(TWENTY, p=[0.04, 0.08, 0.11, 0.15, 0.18, 0.35, 0.27, 0.35, 0.36, 0.41,
                                      0.46, 0.52, 0.57, 0.63, 0.68, 0.7, 0.79, 0.84, 0.9, 0.95])
TOO_LOW = with_columns(TWENTY, p=[0.024, 0.048, 0.066, 0.09, 0.108, 0.132, 0.162, 0.186, 0.216, 0.246,
                                  0.276, 0.312, 0.342, 0.378, 0.408, 0.438, 0.474, 0.504, 0.54, 0.57])
# fmt: on


def scored_trials() -> Any:
    """Generated cohorts in which the classes overlap, with risks that are distinct or rounded."""
    from hypothesis import strategies as st

    def overlap(data: pd.DataFrame) -> bool:
        events, others = (data.loc[data["y"] == y, "p"] for y in (1, 0))
        return min((events < others.quantile(0.9)).sum(), (others > events.quantile(0.1)).sum()) >= 3 and len(data) > 40

    scored = trials().map(_scored)
    return st.one_of(scored, scored.map(lambda data: _rounded(data, 50))).filter(overlap)


UNTIED_AND_TIED: dict[str, dict[str, Any]] = {
    "pbc": {"case": {"data": SCORED, "strategy": scored_trials}},
    "tied": {"case": {"data": ROUNDED}},
}
