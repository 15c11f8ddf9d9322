"""The analysis of five imputed data sets, with the realistic model."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks import data
from benchmarks.job import InR, Job, Run
from benchmarks.jobs.realistic import COX, LOGISTIC

_MIDS = "library(rms); library(survival); imputed <- mice::as.mids(data, .imp = 'imp')"
_FITS = f"{_MIDS}; fits <- lapply(mice::complete(imputed, 'all'), function(one) glm({LOGISTIC}, binomial, one))"


def long_table(n: int) -> pd.DataFrame:
    """A fifth of bmi is missing where `imp` is 0, and is that of a random other patient in each of the other five."""
    rows, rng = data.registry(n), np.random.default_rng(1)
    fillings = [np.nan, *rng.choice(rows["bmi"], (5, n))]
    missing = rng.random(n) < 0.2
    tables = [rows.assign(bmi=np.where(missing, values, rows["bmi"]), imp=k) for k, values in enumerate(fillings)]
    return pd.concat(tables, ignore_index=True).astype({"sex": "category", "centre": "category"})


def datasets(table: pd.DataFrame) -> list[pd.DataFrame]:
    return [one for k, one in table.groupby("imp") if k]


def _job(name: str, call: Any, r: InR, prepare: Any = datasets) -> Job:
    return Job(name, None, long_table, [], call, r, prepare, runs=[Run(5000, 2)], realistic=True)


JOBS = [
    _job(
        "`fit_imputed`, logistic",
        partial(rp.fit_imputed, rp.logistic, LOGISTIC),
        InR("Hmisc", f"fit.mult.impute({LOGISTIC}, lrm, imputed, pr = FALSE)", _MIDS),
    ),
    _job(
        "`fit_imputed`, Cox",
        partial(rp.fit_imputed, rp.cox, COX),
        InR("Hmisc", f"fit.mult.impute({COX}, cph, imputed, pr = FALSE)", _MIDS),
    ),
    _job(
        "`pool_fits`, with its summary",
        lambda fits: rp.pool_fits(fits).summary(),
        InR("mice", "summary(mice::pool(fits), conf.int = TRUE)", _FITS),
        lambda table: rp.fit_imputed(rp.logistic, LOGISTIC, datasets(table)).fits,
    ),
]
