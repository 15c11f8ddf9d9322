"""The recalibration of a published model, the ladder of all updates with its bootstrap, and optimism."""

from functools import partial

import pandas as pd

import pyimpl as rp
from benchmarks import data
from benchmarks.job import LINEAR, SORTING, TO_A_MILLION, InR, Job, Run, tenfold
from conformance.cases.r_code import BREAST_IN_R, in_r
from conformance.cases.updating.datasets import ASAP, BREAST, WORDED_LIVER, breast_model
from conformance.cases.updating.update_ladder import COX_IN_R, LIVER_IN_R, LOGISTIC_IN_R

_PUBLISHED = {"age": 0.3, "bili": 0.6, "albumin": -0.4, "protime": 0.3}
_IN_R = ", ".join(f"{term} = {value}" for term, value in _PUBLISHED.items())
_BINARY, _FOLLOW_UP = (f"{outcome} ~ {data.REGISTRY_TERMS}" for outcome in ("y", "Surv(time, status)"))
_DEVELOPED_ON = 1000
# Each term becomes one matrix, so that R builds no spline twice, and a product can enter without its parts.
_SPLIT_IN_R = f"""
    library(rms); library(survival)
    x <- model.matrix(~ {data.REGISTRY_TERMS}, data)
    own <- paste0("term", seq_len(max(attr(x, "assign"))))
    for (k in seq_along(own)) data[[own[k]]] <- unname(x[, attr(x, "assign") == k])
    first <- head(data, {_DEVELOPED_ON}); new <- tail(data, -{_DEVELOPED_ON})
"""
_REGISTRY_LADDER = (
    LOGISTIC_IN_R.replace(in_r(LIVER_IN_R), "new$y <- new$y == 1")
    .replace("5:3", "31:29")
    .replace('c(own, "I(age * sex)")', "own")
    .replace('forward(fits$refit, c("cause", "albumin"), alpha)$fit', "fits$refit")
)
_OPTIMISM_IN_R = f"""
    auc <- function(fit, rows) somers2(predict(fit, rows), rows$y)[["C"]]
    auc(glm({_BINARY}, binomial, data), data) - mean(replicate(n_boot, {{
        rows <- data[sample(nrow(data), replace = TRUE), ]
        fit <- glm({_BINARY}, binomial, rows)
        auc(fit, rows) - auc(fit, data)
    }}))
"""


def _registry(n: int) -> pd.DataFrame:
    """The rows on which a model is developed, and then n new ones."""
    return data.registry(_DEVELOPED_ON + n)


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
        InR("coxph", in_r(BREAST_IN_R, COX_IN_R), "library(survival)"),
        prepare=breast_model,
        n_boot=3,
        runs=[Run(686, faster=10, n_boot=200)],
    ),
    Job(
        "Ladder of a logistic model, 30 coefficients",
        SORTING,
        _registry,
        (5_000, 50_000),
        lambda both, n_boot: rp.update_ladder(both[0], "y", both[1], n_boot=n_boot, seed=1),
        InR(
            "glm",
            _REGISTRY_LADDER,
            f"""{_SPLIT_IN_R} old <- glm(reformulate(own, "y"), binomial, first)
            new$LP <- predict(old, new); alpha <- 0.05""",
        ),
        prepare=lambda rows: (rp.logistic(_BINARY, rows[:_DEVELOPED_ON]), rows[_DEVELOPED_ON:]),
        n_boot=3,
        runs=[Run(5_000, faster=15, n_boot=20)],
        realistic=True,
    ),
    Job(
        "Ladder of a Cox model, 30 coefficients",
        SORTING,
        _registry,
        (5_000, 50_000),
        lambda both, n_boot: rp.update_ladder(both[0], "Surv(time, status)", both[1], 1826, n_boot, seed=1),
        InR(
            "coxph",
            COX_IN_R.replace("c(10, 7, 6)", "c(33, 30, 29)").replace("own <- labels(terms(old))", ""),
            f"""{_SPLIT_IN_R} old <- coxph(reformulate(own, "Surv(time, status)"), first, model = TRUE)
            new$LP <- predict(old, new, reference = "sample")""",
        ),
        prepare=lambda rows: (rp.cox(_FOLLOW_UP, rows[:_DEVELOPED_ON]), rows[_DEVELOPED_ON:]),
        n_boot=3,
        runs=[Run(5_000, faster=15, n_boot=20)],
        realistic=True,
    ),
    Job(
        "`optimism` of a formula's AUC, 30 coefficients",
        SORTING,
        data.registry,
        (2_000, 20_000),
        partial(rp.optimism, partial(rp.logistic, _BINARY), "auroc", seed=1),
        InR("glm, somers2", _OPTIMISM_IN_R, "library(rms)"),
        n_boot=20,
        runs=[Run(2_000, faster=5, n_boot=100)],
        realistic=True,
    ),
]
