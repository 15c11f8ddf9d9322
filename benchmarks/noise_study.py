"""`python -m benchmarks.noise_study` prints how much of the optimism of a model of pure noise is corrected.

Each cohort has 100 rows, an outcome that is a coin toss, and 50 normal predictors. The five that correlate most with
the outcome enter a logistic model. Its true AUC is 0.5.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from pyimpl.core.resampling import ones
from pyimpl.core.types import Floats, Ints
from pyimpl.kernels.binomial import solve_like_glm

N_ROWS, N_PREDICTORS, N_KEPT = 100, 50, 5


def cohort(seed: int) -> pd.DataFrame:
    """The outcome is the last column."""
    stream = rp.RandomStream(seed)
    noise = pd.DataFrame(stream.rnorm(N_ROWS * N_PREDICTORS).reshape(N_ROWS, -1)).add_prefix("x")
    return noise.assign(y=1.0 * (stream.runif(N_ROWS) < 0.5))


def screen(rows: pd.DataFrame) -> Ints:
    return np.argsort(-np.abs(np.corrcoef(rows.to_numpy().T)[-1, :-1]))[:N_KEPT]


def train(rows: pd.DataFrame, kept: Ints | None = None) -> Callable[[pd.DataFrame], Floats]:
    columns = screen(rows) if kept is None else kept

    def design(data: pd.DataFrame) -> Floats:
        return np.column_stack([np.ones(len(data)), data.to_numpy()[:, columns]])

    coef = solve_like_glm(design(rows), rows["y"].to_numpy() == 1, ones(len(rows))).coef[0]
    return lambda data: 1 / (1 + np.exp(-design(data) @ coef))


def corrected_aucs(seed: int, n_boot: int) -> dict[str, float]:
    data, aucs = cohort(seed), {}
    methods: dict[str, dict[str, Any]] = {
        "bootstrap": {"n_boot": n_boot},
        "10-fold cross-validation": {"n_boot": 10, "method": "crossvalidation"},
    }
    for label, pipeline in {"screened once": partial(train, kept=screen(data)), "screening repeated": train}.items():
        for name, options in methods.items():
            with warnings.catch_warnings(action="ignore", category=rp.RparityWarning):
                table = rp.optimism(pipeline, "auroc", data, seed=seed, outcome="y", **options).to_frame()
            aucs["none (apparent)"] = table["apparent"].item()
            aucs[f"{name}, {label}"] = table["corrected"].item()
    return aucs


def study(n_cohorts: int = 40, n_boot: int = 100) -> pd.DataFrame:
    """The mean AUC over cohorts with its standard error, and the share of the excess over 0.5 that is removed."""
    aucs = pd.DataFrame([corrected_aucs(seed, n_boot) for seed in range(1, n_cohorts + 1)])
    excess = aucs.mean() - 0.5
    return pd.DataFrame({"auc": aucs.mean(), "se": aucs.sem(), "removed": 1 - excess / excess["none (apparent)"]})


if __name__ == "__main__":
    print("| Correction | Mean AUC | Standard error | Share of the excess removed |\n|---|--:|--:|--:|")
    for correction, (auc, se, removed) in study().iterrows():
        print(f"| {correction} | {auc:.3f} | {se:.3f} | {removed:.0%} |")
