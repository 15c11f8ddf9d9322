"""The time-dependent AUC by censoring weights."""

from functools import partial
from typing import Any

import pandas as pd

import pyimpl as rp
from benchmarks import data, peers
from benchmarks.job import SORTING, InR, Job, Run, tenfold

_TIMEROC = "library(survival); library(timereg); library(timeROC)"
_SCORE = 'Score(list(data$marker), Surv(time, status) ~ 1, data, times = {}, metrics = "auc", null.model = FALSE)'


def auc(rows: pd.DataFrame, horizons: Any = 1, **options: Any) -> rp.TimeROC:
    return rp.time_roc(data.surv(rows), rows["marker"], horizons, **options)


JOBS = [
    Job(
        "AUC with its error",
        SORTING,
        data.cohort,
        tenfold(200),
        auc,
        InR("timeROC", "timeROC(data$time, data$status, data$marker, cause = 1, times = 1, iid = TRUE)", _TIMEROC),
        runs=[Run(2000, faster=1000)],
    ),
    Job(
        "AUC with its error",
        SORTING,
        data.cohort,
        (*tenfold(400), 1_000_000),
        auc,
        InR("Score", _SCORE.format(1), "library(survival); library(riskRegression)"),
        runs=[Run(40_000, faster=1)],
        peers=peers.TIME_AUC,
        estimate=lambda result: result[1].value,
    ),
    Job(
        "The same at three horizons",
        SORTING,
        data.cohort,
        tenfold(10_000),
        partial(auc, horizons=[0.5, 1, 2]),
        InR("Score", _SCORE.format("c(0.5, 1, 2)"), "library(survival); library(riskRegression)"),
        runs=[Run(1_000_000, megabytes=1000)],
    ),
    *(
        Job(
            f'AUC with `weighting="{weighting}"`',
            SORTING,
            data.cohort,
            tenfold(2000),
            partial(auc, weighting=weighting, n_boot=0),
            InR(
                "timeROC",
                f'timeROC(data$time, data$status, data$marker, cause = 1, weighting = "{weighting}", times = 1)',
                _TIMEROC,
            ),
            runs=[Run(2000, faster=1)],
        )
        for weighting in ("cox", "aalen")
    ),
    Job(
        "AUC under interval censoring",
        SORTING,
        data.visits,
        tenfold(300),
        lambda rows: rp.interval_time_roc(rows["left"], rows["right"], rows["marker"], 1, n_boot=0),
        InR(
            "IntROC",
            'IntROC(data$left, data$right, data$marker, 1, plot = "FALSE")',
            "library(survival); library(icenReg); library(cenROC)",
        ),
        runs=[Run(300, faster=1)],
    ),
]
