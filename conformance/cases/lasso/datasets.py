"""The data of the elastic net's cases, and what both languages show of a fit."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Extra
from conformance.cases.datasets import PBC
from conformance.data import Data
from conformance.tolerance import Tolerance

GLMSTAR = Extra("glmnet", "glmnet")
CONVERGED = Tolerance(
    "glmnet's optimum",
    1e-6,
    1e-8,
    "glmnet's coordinate descent only approaches the optimum, even when it is made to go on until a step gains 1e-22. "
    "Ours stops about 1e-9 from it, in columns with a standard deviation of 1.",
)
SAME_SOLVER = Tolerance(
    "glmnet's solver", 1e-9, 1e-12, "Both sides run one solver, from builds that round differently."
)

TERMS = "age + sex + log(bili) + albumin + protime + factor(edema)"
R_SETUP = f"""
        library(glmnet); library(survival)
        x <- model.matrix(~ {TERMS}, data)[, -1]
        converged <- list(thresh = 1e-22, maxit = 1e6)
        # Centring changes no coefficient. Without it, glmnet's Cox solver needs millions of passes to converge.
        centred <- function(x) scale(x, scale = FALSE)
        shown <- function(fit) list(
          lambda = fit$lambda, coef = unname(as.matrix(coef(fit$glmnet.fit))),
          left = 1 - fit$glmnet.fit$dev.ratio, mean = unname(fit$cvm), se = unname(fit$cvsd),
          chosen = c(fit$lambda.min, fit$lambda.1se))
"""


def shown(fit: rp.ElasticNetFit) -> dict[str, Any]:
    path = fit.path
    return {
        "lambda": fit.lambdas,
        "coef": fit.coef_at().to_numpy(),
        "left": 1 - path["explained"].to_numpy(),
        "mean": path["cv_mean"].to_numpy(),
        "se": path["cv_se"].to_numpy(),
        "chosen": [fit.lambda_min, fit.lambda_1se],
    }


def _trial() -> pd.DataFrame:
    trial = PBC.load()[["time", "death", "age", "sex", "bili", "albumin", "protime", "edema", "stage"]]
    rows = np.arange(len(trial))
    return trial.assign(w=1 + rows % 4 / 2, fold=1 + rows * 7 % 11 % 4, entry=trial["time"] * (rows % 3) // 4)


def _colon() -> pd.DataFrame:
    return rp.load_dataset("colon").query("etype == 2").dropna().reset_index(drop=True)


def _genes() -> pd.DataFrame:
    """Sums of R's uniform numbers, which are the same on every machine."""
    n, p = 40, 150
    draws = rp.RandomStream(1).runif(n * (p + 3)).reshape(p + 3, n)
    x = np.floor(100 * (draws[3:] + draws[0] / 2))
    signal = x[0] - x[1] + x[2] + np.floor(100 * draws[1])
    outcomes = {
        "y": (signal > 125).astype(int),
        "z": signal,
        "time": 400 - signal,
        "death": (draws[2] < 0.8).astype(int),
    }
    return pd.DataFrame(outcomes | {f"HLA-{k + 1}": column for k, column in enumerate(x)})


TRIAL = Data("the 312 trial patients of pbc, with invented weights, folds and entry times", _trial)
COLON = Data("the 888 complete patients of colon; the event is death", _colon)
GENES = Data("40 invented patients with 150 correlated predictors", _genes)


def cohorts() -> Any:
    """Like TRIAL: small or large, with tied times, rare levels, and few or many events."""
    from hypothesis import strategies as st

    def draw(seed: int, n: int, grid: int) -> pd.DataFrame:
        rows = _trial().sample(n, replace=True, random_state=np.random.default_rng([seed, n]), ignore_index=True)
        return rows.assign(time=grid * np.ceil(rows["time"] / grid))

    return st.builds(draw, st.integers(0, 2**32 - 1), st.integers(60, 300), st.sampled_from([1, 1, 365]))
