"""Fine-Gray and cause-specific Cox models, at 30 coefficients."""

from functools import partial

import pandas as pd

import pyimpl as rp
from benchmarks import data
from benchmarks.job import SORTING, InR, Job, Run

_FORMULA = f"Surv(time, cause, cause=1) ~ {data.REGISTRY_TERMS}"
_COLUMNS = f"library(rms); x <- model.matrix(~ {data.REGISTRY_TERMS}, data)[, -1]; colnames(x) <- paste0('x', 1:30)"
# CSC takes no rcs() with coxph, so it is given the columns.
_SETUP = f"library(prodlim); library(riskRegression); {_COLUMNS}; rows <- data.frame(data[c('time', 'cause')], x)"
_CSC = "CSC(reformulate(colnames(x), 'Hist(time, cause)'), rows)"


def _fit_and_rows(rows: pd.DataFrame) -> tuple[rp.Fit, pd.DataFrame]:
    return rp.cause_specific_cox(_FORMULA, rows), rows


JOBS = [
    Job(
        "Fine-Gray fit with standard errors, 30 coefficients",
        SORTING,
        data.registry,
        (4000, 20_000, 400_000),
        lambda rows: rp.fine_gray(_FORMULA, rows).summary(),
        InR("crr", "cmprsk::crr(data$time, data$cause, x)", _COLUMNS),
        # crr is quadratic, and at 20,000 rows takes longer than a run may.
        runs=[Run(4000, faster=50)],
        realistic=True,
    ),
    Job(
        "Cause-specific Cox fit, 30 coefficients for each cause",
        SORTING,
        data.registry,
        (2000, 20_000, 200_000),
        partial(rp.cause_specific_cox, _FORMULA),
        InR("CSC", _CSC, _SETUP),
        runs=[Run(20_000, faster=2)],
        realistic=True,
    ),
    Job(
        "Cause-specific risks at five years",
        SORTING,
        data.registry,
        (1000, 10_000, 100_000),
        lambda given: given[0].predict(given[1], horizon=1826),
        InR("predictRisk", "predictRisk(fit, rows, 1826, cause = 1)", f"{_SETUP}; fit <- {_CSC}"),
        prepare=_fit_and_rows,
        runs=[Run(10_000, faster=10)],
        realistic=True,
    ),
]
