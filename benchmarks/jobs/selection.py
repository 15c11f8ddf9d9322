"""The choice of terms and of a penalty, for a model of 30 coefficients."""

from functools import partial

import pyimpl as rp
from benchmarks.job import InR
from benchmarks.jobs.realistic import COX, LOGISTIC, job

_RMS, _GRID = "library(rms); library(survival)", [1, 2, 4, 8, 16, 32]

JOBS = [
    job(
        "`stepwise`, logistic",
        5000,
        5,
        rp.stepwise,
        InR("step", "step(fit, trace = 0)", f"{_RMS}; fit <- glm({LOGISTIC}, binomial, data)"),
        prepare=partial(rp.logistic, LOGISTIC),
    ),
    job(
        "`stepwise`, Cox",
        5000,
        5,
        rp.stepwise,
        InR("step", "step(fit, trace = 0)", f"{_RMS}; fit <- coxph({COX}, data)"),
        prepare=partial(rp.cox, COX),
    ),
    job(
        "`pentrace`",
        5000,
        2,
        partial(rp.pentrace, penalty=_GRID),
        InR("rms", f"pentrace(fit, c{tuple(_GRID)})", f"{_RMS}; fit <- lrm({LOGISTIC}, data, x = TRUE, y = TRUE)"),
        prepare=partial(rp.logistic, LOGISTIC, like="lrm"),
    ),
]
