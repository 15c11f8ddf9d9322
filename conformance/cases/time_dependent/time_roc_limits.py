"""Limits from few cases, where R's plain ones fall short."""

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case
from conformance.cases.datasets import PBC
from conformance.cases.r_code import PAIRS_IN_R, SCORE_LIMITS_IN_R, in_r

FEW = "time_roc's limits stay in range, and cover with few cases"

FITS_IN_R = """
    library(survival); library(prodlim); library(riskRegression)
    fit <- Score(list(data$bili, -data$albumin), Hist(time, death) ~ 1, data, metrics = "auc", times = 120,
                 null.model = FALSE)$AUC
    auc <- fit$score[1]; difference <- fit$contrasts
"""
PLAIN_IN_R = in_r(
    FITS_IN_R,
    """
    plain <- list(auc = c(auc$lower, auc$upper), difference = -c(difference$upper, difference$lower), p = difference$p)
    list(default = plain, like = plain)
    """,
)


@case(
    requirement=FEW,
    data=PBC,
    deviation=Deviation(
        reason="With five cases, normal limits cover the AUC about three times in four, and the z test rejects too "
        'often. like="riskRegression" and like="timeROC" follow R.',
        right_source="Newcombe's score limits, and Student's for the difference, from Score's standard errors.",
        right=in_r(
            FITS_IN_R,
            SCORE_LIMITS_IN_R,
            """
            m <- sum(data$time <= 120); se <- difference$se * sqrt(m / (m - 1))
            list(default = list(auc = score_limits(auc$AUC, auc$se, m, nrow(data) - m),
                                difference = -difference$delta.AUC + c(-1, 1) * qt(0.975, m - 1) * se,
                                p = 2 * pt(-abs(difference$delta.AUC) / se, m - 1)))
            """,
        ),
    ),
    r=PLAIN_IN_R,
)
def five_cases(data: pd.DataFrame) -> object:
    """Five patients die by day 120, and no one is censored by then."""
    death, results = rp.Surv(data.time, data.death), {}
    for name, markers in {
        "default": [rp.time_roc(death, x, 120) for x in (data.bili, -data.albumin)],
        "like": [rp.time_roc(death, x, 120, like="riskRegression") for x in (data.bili, -data.albumin)],
    }.items():
        auc, test = markers[0][120], rp.compare_time_roc(*markers)
        limits = {"auc": [auc.lower, auc.upper], "difference": [test[120].lower, test[120].upper]}
        results[name] = limits | {"p": test.to_frame().p_value.iloc[0]}
    return results


@case(
    requirement=FEW,
    data=PBC,
    r="""
        cases <- data$bili[data$time <= 75]
        test <- suppressWarnings(prop.test(sum(cases > 1), length(cases), correct = FALSE))
        list(sensitivity = as.numeric(test$conf.int))
    """,
)
def every_case_positive(data: pd.DataFrame) -> object:
    """A sensitivity of 1 has no standard error, and gets Wilson's limits."""
    result = rp.time_roc(rp.Surv(data.time, data.death), data.bili, 75, cutoff=1)
    assert result.accuracy is not None
    return {"sensitivity": result.accuracy[["lower", "upper"]].to_numpy()[0]}


@case(
    requirement=FEW,
    data=PBC,
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        PAIRS_IN_R,
        SCORE_LIMITS_IN_R,
        """
        data$status <- data$death; late <- data$time > 4200
        cases <- function(rows) with(rows, ifelse(death & time <= 4200, 1 / uncensored(rows, time, TRUE), 0))
        auc <- function(rows) area(rows$bili, cases(rows), rows$time > 4200)
        set.seed(1)
        se <- sd(replicate(20, auc(data[sample(nrow(data), replace = TRUE), ])))
        list(limits = score_limits(auc(data), se, sum(cases(data))^2 / sum(cases(data)^2), sum(late)))
        """,
    ),
)
def few_controls(data: pd.DataFrame) -> object:
    """Near the end of follow-up, with the standard error from resamples and the cases counted by their weights."""
    auc = rp.time_roc(rp.Surv(data.time, data.death), data.bili, 4200, n_boot=20, seed=1)[4200]
    return {"limits": [auc.lower, auc.upper]}
