"""Fits to 100,000 rows, and the ladder of updates with 200 bootstrap samples."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import special

import pyimpl as rp
from benchmarks.harness import Benchmark
from conformance.cases.updating.datasets import ASAP, BREAST, WORDED_LIVER, breast_model
from conformance.cases.updating.update_ladder import COX_IN_R, LOGISTIC_IN_R

_TERMS = " + ".join(f"x{k}" for k in range(10))


def _large(n: int = 100_000) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    x = rng.normal(size=(n, 10))
    lp = x @ np.linspace(-0.5, 0.5, 10)
    death, censoring = rng.exponential(2000 * np.exp(-lp)), rng.uniform(0, 4000, n)
    outcomes = {"y": 1 * (rng.random(n) < special.expit(lp - 1)), "status": 1 * (death <= censoring)}
    return pd.DataFrame(x).add_prefix("x").assign(**outcomes, time=np.ceil(np.minimum(death, censoring)))


def _logistic_ladder(data: pd.DataFrame) -> Callable[[], object]:
    return lambda: rp.update_ladder(
        rp.LogisticModel(ASAP),
        "hcc",
        data,
        seed=1,
        interactions="age:sex",
        add="cause + albumin",
        base="refit",
        select=True,
        positive="yes",
        nan_policy="omit",
    )


def _cox_ladder(data: pd.DataFrame) -> Callable[[], object]:
    old, new = breast_model(data)
    return lambda: rp.update_ladder(old, "Surv(time, status)", new, horizon=1826, seed=1)


BENCHMARKS = [
    Benchmark(
        "Logistic fit, 100,000 rows and 10 terms (glm)",
        _large,
        lambda data: lambda: rp.logistic(f"y ~ {_TERMS}", data),
        r=f"glm(y ~ {_TERMS}, binomial, data)",
        faster=1,
    ),
    Benchmark(
        "Cox fit, 100,000 rows and 10 terms (coxph)",
        _large,
        lambda data: lambda: rp.cox(f"Surv(time, status) ~ {_TERMS}", data),
        r_setup="library(survival)",
        r=f"coxph(Surv(time, status) ~ {_TERMS}, data)",
        faster=1,
    ),
    Benchmark(
        "Ladder of a logistic model, 500 rows, 200 samples (a loop of glm)",
        WORDED_LIVER.load,
        _logistic_ladder,
        r_setup="n_boot <- 200; alpha <- 0.05",
        r=LOGISTIC_IN_R,
        faster=10,
    ),
    Benchmark(
        "Ladder of a Cox model on gbsg, 200 samples (a loop of coxph)",
        BREAST.load,
        _cox_ladder,
        r_setup="n_boot <- 200; library(survival)",
        r=COX_IN_R,
        faster=10,
    ),
]
