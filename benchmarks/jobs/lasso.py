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
# The loosest threshold at which glmnet's coefficients are within 1e-6 of the optimum.
_CONVERGED = f"{_COX}, control = list(thresh = 1e-17, maxit = 1e7))"


def _logistic(rows: pd.DataFrame) -> rp.ElasticNetFit:
    return rp.elastic_net(rows.iloc[:, 3:], rows["y"], seed=1)


def _cox(rows: pd.DataFrame) -> rp.ElasticNetFit:
    return rp.elastic_net(rows.iloc[:, 3:], data.surv(rows), seed=1, ties="breslow")


def _job(name: str, call: Any, r: InR | None, run: Run, p: int = 50) -> Job:
    return Job(f"`elastic_net`, {name}", None, partial(data.candidates, p=p), [], call, r, runs=[run], realistic=True)


JOBS = [
    _job("logistic, 50 predictors", _logistic, _LOGISTIC, Run(1000, faster=1)),
    _job("Cox, 50 predictors", _cox, InR("cv.glmnet", f"{_COX})", _SETUP), Run(1000, faster=1)),
    _job("Cox, 50 predictors, to 6 digits", _cox, InR("cv.glmnet", _CONVERGED, _SETUP), Run(1000, faster=20)),
]
