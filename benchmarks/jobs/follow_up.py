"""Pseudo-values, and the measures over all of follow-up."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks import data
from benchmarks.job import SORTING, InR, Job, Run, tenfold

_PACKAGES = "library(survival); library(prodlim); library(riskRegression)"
_PSEUDO = "c(jackknife(prodlim(Hist(time, cause) ~ 1, data), 1, cause = 1))"
_TIMES = np.arange(1, 11) / 10
_RISKS = f'{_PACKAGES}; risks <- list(1 - outer(1 - data$risk, 1:10 / 10, "^"))'
_SCORE = (
    'Score(risks, Hist(time, cause) ~ {}, data, times = 1:10 / 10, cause = 1, metrics = "brier", summary = "ibs"{})'
)


def brier(rows: pd.DataFrame, covariates: Any = None) -> rp.BrierCurve:
    risks = 1 - np.power.outer(1 - rows["risk"].to_numpy(), _TIMES)
    return rp.brier_curve(data.competing(rows), risks, _TIMES, covariates=covariates)


def poisson(rows: pd.DataFrame) -> rp.PoissonCalibration:
    return rp.poisson_calibration(data.surv(rows), rows["time"] * np.exp(rows["marker"]), rows["marker"])


def job(name: str, call: Callable[[pd.DataFrame], Any], r: InR, largest_in_r: int = 100_000) -> Job:
    """Where R's time grows with the square of the rows, its target stops short of the largest size."""
    runs = [Run(1000, faster=2), Run(largest_in_r, faster=2)]
    return Job(name, SORTING, data.cohort, tenfold(1000), call, r, runs=runs)


JOBS = [
    job(
        "`pseudo_values`",
        lambda rows: rp.pseudo_values(data.competing(rows), 1),
        InR("jackknife", _PSEUDO, _PACKAGES),
        10_000,
    ),
    job(
        "`pseudo_calibration`",
        lambda rows: rp.pseudo_calibration(data.competing(rows), rows["risk"], 1),
        InR("jackknife alone", _PSEUDO, _PACKAGES),
        10_000,
    ),
    job(
        "Loess of pseudo-values, with its band",
        lambda rows: rp.calibration_curve(data.competing(rows), rows["risk"], horizon=1, method="loess"),
        InR(
            "jackknife, loess", f"predict(loess({_PSEUDO} ~ risk, data, degree = 1, span = 0.33), se = TRUE)", _PACKAGES
        ),
        10_000,
    ),
    job("`brier_curve` at ten horizons", brier, InR("Score", _SCORE.format(1, ""), _RISKS)),
    job(
        "The same with a Cox model of censoring",
        lambda rows: brier(rows, rows[["marker"]]),
        InR("Score", _SCORE.format("marker", ', cens.model = "cox", censoring.save.memory = TRUE'), _RISKS),
        10_000,
    ),
    job(
        "`royston_d`",
        lambda rows: rp.royston_d(data.surv(rows), rows["marker"]),
        InR("royston", "royston(fit)", "library(survival); fit <- coxph(Surv(time, status) ~ marker, data)"),
        10_000,
    ),
    job(
        "`poisson_calibration`",
        poisson,
        InR(
            "glm",
            "for (f in c(status ~ 1, status ~ marker)) vcov(glm(f, poisson, data, offset = log(time) + marker))",
        ),
    ),
]
