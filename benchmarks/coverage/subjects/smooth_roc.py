"""The area under smoothed curves of a marker that is normal in each class."""

from typing import Any

import pandas as pd

import pyimpl as rp
from benchmarks.coverage.scenario import Scenario
from benchmarks.coverage.subjects.roc import USUAL, Markers, auc

METHODS: Any = ("binormal", "density", "normal")


def areas(found: Markers) -> pd.DataFrame:
    curves = (rp.smooth_roc(found.curve, method) for method in METHODS)
    return pd.concat([curve.bootstrap_auc(n_boot=200, seed=1).to_frame() for curve in curves]).set_axis(METHODS)


SCENARIOS = [
    Scenario(
        "`bootstrap_auc` of a smoothed curve, 50 cases", USUAL, lambda m: dict.fromkeys(METHODS, auc(m)), areas, 150
    )
]
