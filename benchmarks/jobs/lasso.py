"""The lasso with 10-fold cross-validation, of 50 predictors or of far more predictors than rows."""

from functools import partial
from typing import Any

import pandas as pd

import pyimpl as rp
from benchmarks import data
from benchmarks.job import InR, Job, Run

_SETUP = "library(glmnet); x <- as.matrix(data[-(1:3)]); surv <- survival::Surv(data$time, data$status); set.seed(1)"
_LOGISTIC = InR("cv.glmnet", 'cv.glmnet(x, data$y, family = "binomial")', _SETUP)
_COX = 'cv.glmnet(x, surv, family = "cox", cox.ties = "breslow"'
# With the columns as they are, glmnet is within 1e-4 of the optimum here. It takes minutes to come within 1e-6.
_FOUR_DIGITS = InR("cv.glmnet", f"{_COX}, control = list(thresh = 1e-12, maxit = 1e7))", _SETUP)
# Its best case, which a user must know to arrange: on centred columns it is within 1e-6 at this threshold.
_CENTRED = InR("cv.glmnet", f"{_COX}, control = list(thresh = 1e-13))", f"{_SETUP}; x <- scale(x, scale = FALSE)")
_WIDE = partial(data.candidates, p=20_000)


def _logistic(rows: pd.DataFrame) -> rp.ElasticNetFit:
    return rp.elastic_net(rows.iloc[:, 3:], rows["y"], seed=1)


def _cox(rows: pd.DataFrame) -> rp.ElasticNetFit:
    return rp.elastic_net(rows.iloc[:, 3:], data.surv(rows), seed=1, ties="breslow")


def _job(name: str, call: Any, r: InR, run: Run) -> Job:
    return Job(f"`elastic_net`, {name}", None, data.candidates, [], call, r, runs=[run], realistic=True)


JOBS = [
    _job("logistic, 50 predictors", _logistic, _LOGISTIC, Run(1000, faster=1)),
    _job("Cox, 50 predictors", _cox, InR("cv.glmnet", f"{_COX})", _SETUP), Run(1000, faster=1)),
    _job("Cox, 50 predictors, R to 4 digits", _cox, _FOUR_DIGITS, Run(1000, faster=20)),
    _job("Cox, 50 predictors, R centred and to 6 digits", _cox, _CENTRED, Run(1000, faster=1)),
    Job("`elastic_net`, 20,000 predictors", None, _WIDE, [], _logistic, _LOGISTIC, runs=[Run(500, megabytes=1000)]),
]
