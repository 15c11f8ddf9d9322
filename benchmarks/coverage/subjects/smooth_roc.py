"""The area and points of smoothed curves of a marker that is normal in each class."""

from typing import Any

import pandas as pd

import pyimpl as rp
from benchmarks.coverage.scenario import Scenario
from benchmarks.coverage.subjects.roc import USUAL, Markers, auc, other_share, partial_area

METHODS: Any = ("binormal", "density", "normal")
PARTS = {"sensitivity at 0.9": other_share(0.9), "partial area": partial_area(1)}


def areas(found: Markers) -> pd.DataFrame:
    curves = (rp.smooth_roc(found.curve, method) for method in METHODS)
    return pd.concat([curve.bootstrap_auc(n_boot=200, seed=1).to_frame() for curve in curves]).set_axis(METHODS)


def parts(found: Markers) -> pd.DataFrame:
    smooth = rp.smooth_roc(found.curve)
    point = smooth.bootstrap_at(specificity=0.9, n_boot=200, seed=1)["sensitivity"]
    return pd.concat([point, smooth.bootstrap_auc(specificity=(0.8, 1), n_boot=200, seed=1).to_frame()]).set_axis(
        [*PARTS]
    )


SCENARIOS = [
    Scenario(
        "`bootstrap_auc` of a smoothed curve, 50 cases", USUAL, lambda m: dict.fromkeys(METHODS, auc(m)), areas, 150
    ),
    Scenario("`bootstrap_at` and a partial area of a binormal curve, 50 cases", USUAL, PARTS, parts, 200),
]
