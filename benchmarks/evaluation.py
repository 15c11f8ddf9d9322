"""The whole table of `evaluate`, its memory, and its pictures at a million rows."""

import io
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import special

import pyimpl as rp
from benchmarks.harness import Benchmark
from conformance.cases.evaluation.adnex import ADNEX
from conformance.cases.r_code import MEASURES_IN_R
from pyimpl.evaluation.pictures import Picture

_FOLDER = os.environ.get("RPARITY_DATA_DIR")


def _simulated(n: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    logit = rng.normal(-0.7, 2.4, n)
    return pd.DataFrame({"y": 1 * (rng.random(n) < special.expit(0.7 + 0.9 * logit)), "p": special.expit(logit)})


def _table(data: pd.DataFrame) -> Callable[[], object]:
    return lambda: rp.evaluate(data["y"], data["p"], threshold=0.1, seed=2345)


def _pictures(data: pd.DataFrame) -> Callable[[], object]:
    result = rp.evaluate(data["y"], data["p"], threshold=0.1, n_boot=0)

    def draw() -> None:
        for kind in get_args(Picture):
            figure = Figure()
            result.plot(figure.add_subplot(), kind=kind)
            figure.savefig(io.BytesIO(), format="png")

    return draw


BENCHMARKS = [
    Benchmark(
        f"evaluate on {'ADNEX' if _FOLDER else '894 simulated rows'}, 34 measures, 1,000 replicates (a loop in R)",
        partial(ADNEX.load, Path(_FOLDER)) if _FOLDER else partial(_simulated, 894),
        _table,
        r_setup=f"{MEASURES_IN_R}\nmeasures(data$y, data$p, 0.1)",
        r="with_limits(function(i) measures(data$y[i], data$p[i], 0.1), nrow(data), 1000, 2345)",
        faster=20,
    ),
    Benchmark("evaluate on 100,000 rows, 1,000 replicates", partial(_simulated, 100_000), _table, megabytes=1000),
    Benchmark("evaluate's twelve pictures on a million rows, as PNG", partial(_simulated, 1_000_000), _pictures),
]
