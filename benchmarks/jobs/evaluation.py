"""The whole table of `evaluate`, its pictures, and the curves of calibration and of net benefit."""

import io
import os
from functools import partial
from pathlib import Path
from typing import Any, get_args

import pandas as pd
from matplotlib.figure import Figure

import pyimpl as rp
from benchmarks import data
from benchmarks.job import SORTING, TO_A_MILLION, InR, Job, Run, tenfold
from conformance.cases.evaluation.adnex import ADNEX
from conformance.cases.r_code import MEASURES_IN_R
from pyimpl.evaluation.pictures import Picture

_FOLDER = os.environ.get("RPARITY_DATA_DIR")
_THRESHOLDS = [k / 100 for k in range(1, 100)]

_SURVIVAL_IN_R = """
    library(survival); library(prodlim); library(riskRegression); library(rms)
    smooth <- function(d) {
        d <- transform(d, x = log(-log(1 - risk)), status = status * (time <= 1), time = pmin(time, 1))
        coxph(Surv(time, status) ~ rcs(x, 3), d, model = TRUE)
    }
    measures <- function(d) {
        for (timewt in c("n", "n/G2"))
            concordancefit(Surv(d$time, d$status), d$risk, ymax = 1, timewt = timewt, std.err = FALSE)
        Score(list(d$risk), Hist(time, status) ~ 1, d, times = 1, summary = "ipa", se.fit = FALSE)
        for (rows in list(d, d[d$risk >= 0.4, ])) summary(survfit(Surv(time, status) ~ 1, rows), times = 1)
        coxph(Surv(pmin(time, 1), status * (time <= 1)) ~ log(-log(1 - risk)), d)
        fit <- smooth(d)
        quantile(abs(1 - exp(-max(basehaz(fit)$hazard) * predict(fit, type = "risk")) - d$risk), c(0.5, 0.9, 1))
    }
"""
_COMPETING_IN_R = """
    library(survival); library(prodlim); library(riskRegression); library(cmprsk)
    measures <- function(d) {
        d <- transform(d, x = log(-log(1 - risk)), cut = cause * (time <= 1826))
        concordancefit(Surv(ifelse(d$cut == 2, 1827, d$time), d$cause == 1), d$risk, ymax = 1826, std.err = FALSE)
        Score(list(d$risk), Hist(time, cause) ~ 1, d, times = 1826, cause = 1, summary = "ipa", se.fit = FALSE)
        for (rows in list(d, d[d$risk >= 0.3, ])) timepoints(cuminc(rows$time, rows$cause), 1826)
        # Fine-Gray fits take R a time in the square of the rows. Two Cox fits stand in for them, which favours R.
        coxph(Surv(pmin(time, 1826), cut == 1) ~ x, d)
        fit <- coxph(Surv(pmin(time, 1826), cut == 1) ~ rms::rcs(x, 3), d, model = TRUE)
        quantile(abs(1 - exp(-max(basehaz(fit)$hazard) * predict(fit, type = "risk")) - d$risk), c(0.5, 0.9, 1))
    }
"""
_RESAMPLED = "measures(data); for (b in seq_len(n_boot)) measures(data[sample(nrow(data), replace = TRUE), ])"


def _in_horizons(n: int) -> pd.DataFrame:
    """The registry, with its horizon as the unit of time."""
    return data.registry(n).assign(time=lambda rows: rows["time"] / 1826)


def _draw(result: Any) -> None:
    for kind in get_args(Picture):
        figure = Figure()
        result.plot(figure.add_subplot(), kind=kind)
        figure.savefig(io.BytesIO(), format="png")


JOBS = [
    Job(
        "`evaluate`, binary, 34 measures",
        SORTING,
        data.binary,
        TO_A_MILLION,
        lambda rows, n_boot: rp.evaluate(rows["y"], rows["p"], threshold=0.1, n_boot=n_boot, seed=2345),
        InR(
            "pROC, PRROC, loess, glm",
            "if (n_boot) with_limits(statistic, nrow(data), n_boot, 2345) else statistic(TRUE)",
            f"{MEASURES_IN_R}\nlibrary(pROC); library(PRROC)\n"
            "statistic <- function(i) measures(data$y[i], data$p[i], 0.1)",
        ),
        n_boot=0,
        runs=[
            Run(894, faster=20, n_boot=1000, data=partial(ADNEX.load, Path(_FOLDER)) if _FOLDER else None),
            Run(100_000, megabytes=1000, n_boot=1000),
        ],
    ),
    Job(
        "Its twelve pictures, as PNG",
        SORTING,
        data.binary,
        tenfold(10_000),
        _draw,
        prepare=lambda rows: rp.evaluate(rows["y"], rows["p"], threshold=0.1, n_boot=0),
    ),
    Job(
        "`evaluate`, survival, 12 measures",
        SORTING,
        data.cohort,
        TO_A_MILLION,
        lambda rows, n_boot: rp.evaluate(
            data.surv(rows), rows["risk"], horizon=1, threshold=0.4, n_boot=n_boot, seed=1
        ),
        InR("Score, survival", _RESAMPLED, _SURVIVAL_IN_R),
        n_boot=0,
        runs=[Run(n, n_boot=20) for n in tenfold(500)],
    ),
    Job(
        "`evaluate`, binary, on its risks",
        SORTING,
        data.registry,
        tenfold(1_000),
        lambda rows, n_boot: rp.evaluate(rows["y"], rows["risk"], threshold=0.3, n_boot=n_boot, seed=1),
        InR(
            "pROC, PRROC, loess, glm",
            "with_limits(function(i) measures(data$y[i], data$risk[i], 0.3), nrow(data), n_boot, 1)",
            f"{MEASURES_IN_R}\nlibrary(pROC); library(PRROC)",
        ),
        n_boot=20,
        runs=[Run(100_000, faster=20)],
        realistic=True,
    ),
    Job(
        "`evaluate`, survival, on its risks",
        SORTING,
        _in_horizons,
        tenfold(1_000),
        lambda rows, n_boot: rp.evaluate(data.surv(rows), rows["risk"], 1, 0.4, n_boot, 1),
        InR("Score, survival", _RESAMPLED, _SURVIVAL_IN_R),
        n_boot=20,
        runs=[Run(100_000, faster=20)],
        realistic=True,
    ),
    Job(
        "`evaluate`, competing risks, on its risks",
        SORTING,
        data.registry,
        tenfold(1_000),
        lambda rows, n_boot: rp.evaluate(data.competing(rows), rows["risk"], 1826, 0.3, n_boot, 1),
        InR("Score, survival, cmprsk", _RESAMPLED, _COMPETING_IN_R),
        n_boot=20,
        runs=[Run(100_000, faster=20)],
        realistic=True,
    ),
    Job(
        "Calibration by loess, with limits",
        SORTING,
        data.binary,
        TO_A_MILLION,
        lambda rows: rp.calibration_curve(rows["y"], rows["p"]),
        InR("loess", "predict(loess(y ~ p, data), data.frame(p = 1:200 / 201), se = TRUE)"),
    ),
    Job(
        "Calibration at a horizon, with limits",
        SORTING,
        data.cohort,
        TO_A_MILLION,
        lambda rows: rp.calibration_curve(data.surv(rows), rows["risk"], horizon=1),
        InR(
            "coxph, survfit",
            "summary(survfit(smooth(data), data.frame(x = log(-log(1:200 / 201)))), times = 1)",
            _SURVIVAL_IN_R,
        ),
    ),
    Job(
        "Decision curve, 99 thresholds",
        SORTING,
        data.binary,
        TO_A_MILLION,
        lambda rows: rp.decision_curve(rows["y"], rows["p"], thresholds=_THRESHOLDS),
        InR("dcurves", "dca(y ~ p, data, thresholds = 1:99 / 100)", "library(dcurves)"),
    ),
    Job(
        "Decision curve at a horizon, 99 thresholds",
        SORTING,
        data.cohort,
        TO_A_MILLION,
        lambda rows: rp.decision_curve(data.surv(rows), rows["risk"], thresholds=_THRESHOLDS, horizon=1),
        InR(
            "dcurves",
            "dca(Surv(time, status) ~ risk, data, thresholds = 1:99 / 100, time = 1)",
            "library(survival); library(dcurves)",
        ),
    ),
]
