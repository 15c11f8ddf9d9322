"""The recalibration of a published model, and the ladder of all updates with its bootstrap."""

from functools import partial

import pandas as pd

import pyimpl as rp
from benchmarks import data
from benchmarks.job import LINEAR, SORTING, TO_A_MILLION, InR, Job, Run, tenfold
from conformance.cases.updating.datasets import ASAP, BREAST, WORDED_LIVER, breast_model
from conformance.cases.updating.update_ladder import COX_IN_R, LOGISTIC_IN_R

_PUBLISHED = {"age": 0.3, "bili": 0.6, "albumin": -0.4, "protime": 0.3}
_IN_R = ", ".join(f"{term} = {value}" for term, value in _PUBLISHED.items())


def _breast(n: int) -> pd.DataFrame:
    """rotterdam, and n rows of gbsg."""
    both = BREAST.load()
    new = both["cohort"] == "gbsg"
    return pd.concat([both[~new], data.resampled(both[new], n)], ignore_index=True)


JOBS = [
    Job(
        "Recalibration, logistic",
        LINEAR,
        data.trial,
        TO_A_MILLION,
        lambda rows: rp.update(rp.LogisticModel({"(Intercept)": -1} | _PUBLISHED), "y", rows),
        InR(
            "predRupdate",
            'pred_update(model, "recalibration", data, binary_outcome = "y")',
            f'library(predRupdate); model <- pred_input_info("logistic", data.frame(Intercept = -1, {_IN_R}))',
        ),
    ),
    Job(
        "Recalibration, Cox",
        SORTING,
        data.trial,
        TO_A_MILLION,
        lambda rows: rp.update(rp.CoxModel(_PUBLISHED, {2000: 0.7}, 0), "Surv(time, death)", rows),
        InR(
            "predRupdate",
            'pred_update(model, "recalibration", data, survival_time = "time", event_indicator = "death")',
            f'library(predRupdate); model <- pred_input_info("survival", data.frame({_IN_R}))',
        ),
    ),
    Job(
        "Ladder of a logistic model",
        SORTING,
        lambda n: data.resampled(WORDED_LIVER.load(), n),
        tenfold(500),
        partial(
            rp.update_ladder,
            rp.LogisticModel(ASAP),
            "hcc",
            seed=1,
            interactions="age:sex",
            add="cause + albumin",
            base="refit",
            select=True,
            positive="yes",
            nan_policy="omit",
        ),
        InR("glm", LOGISTIC_IN_R, "alpha <- 0.05"),
        n_boot=3,
        runs=[Run(500, faster=10, n_boot=200)],
    ),
    Job(
        "Ladder of a Cox model",
        SORTING,
        _breast,
        tenfold(686),
        lambda both, n_boot: rp.update_ladder(
            both[0], "Surv(time, status)", both[1], horizon=1826, n_boot=n_boot, seed=1
        ),
        InR("coxph", COX_IN_R, "library(survival)"),
        prepare=breast_model,
        n_boot=3,
        runs=[Run(686, faster=10, n_boot=200)],
    ),
]
