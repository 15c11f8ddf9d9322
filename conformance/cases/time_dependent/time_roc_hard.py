"""Inputs on which timeROC or riskRegression::Score gives a wrong number, or none."""

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Refusal, case, each
from conformance.cases.datasets import PBC, SIX_TIMES, UNTIED, with_columns
from conformance.cases.r_code import in_r
from conformance.cases.strategies import resamples

HARD = "time_roc is right, or refuses, on hard input"

CENSORED_JUST_BEFORE = with_columns(
    SIX_TIMES, time=lambda data: (data.time * 0.1).where(data.status == 1, data.time / 10)
)


SCORE_IN_R = """
    library(survival); library(prodlim); library(riskRegression)
    score <- function(rows, cause = 1) Score(list(rows$bili), Hist(time, status) ~ 1, rows, cause = cause,
                                             metrics = "auc", times = 2000, null.model = FALSE)$AUC$score
"""


@case(
    requirement=HARD,
    data=PBC,
    deviation=Deviation(
        reason="From about 47,000 rows, Score's standard error is wrong.",
        right_source="Score on the 312 rows. Repeating rows leaves each row's influence as it was.",
        right=in_r(
            SCORE_IN_R, "list(se = score(transform(data, status = death))$se * sqrt((312 - 1) / (312 * 320 - 1)))"
        ),
    ),
    r=in_r(
        SCORE_IN_R,
        "with(score(with(data, data.frame(time, status = death, bili))[rep(1:312, 320), ]), list(auc = AUC, se = se))",
    ),
)
def many_rows(data: pd.DataFrame) -> object:
    """The trial 320 times over: 99,840 rows."""
    rows = pd.concat([data[["time", "death", "bili"]]] * 320, ignore_index=True)
    auc = rp.time_roc(rp.Surv(rows.time, rows.death), rows.bili, 2000)[2000]
    return {"auc": auc.value, "se": auc.se}


@case(
    requirement=HARD,
    data=PBC,
    strategy=resamples(PBC),
    deviation=Deviation(
        reason="Score's standard error is wrong unless the cause of interest has the code 1.",
        right_source="Score with the two causes' codes exchanged. timeROC gives that value to four digits.",
        right=in_r(SCORE_IN_R, "list(se = score(transform(data, status = c(0, 2, 1)[status + 1]), 1)$se)"),
    ),
    r=in_r(SCORE_IN_R, "with(score(data, 2), list(auc = AUC, se = se))"),
)
def second_cause(data: pd.DataFrame) -> object:
    """Death has the code 2, and transplant the code 1."""
    auc = rp.time_roc(rp.Surv(data.time, data.status, cause=2), data.bili, 2000)[2000]
    return {"auc": auc.value, "se": auc.se}


@case(
    requirement=HARD,
    data=UNTIED,
    strategy=resamples(UNTIED),
    deviation=Deviation(
        reason='In timeROC an event at the horizon is neither case nor control. like="timeROC" follows it.',
        right_source="riskRegression::Score, which counts that event as a case, as the definition does.",
        right="""
            library(survival)
            list(default = riskRegression::Score(list(data$x), Surv(time, status) ~ 1, data, times = c(16.9, 17, 17.1),
                                                 metrics = "auc", null.model = FALSE)$AUC$score$AUC)
        """,
        convention=True,
    ),
    r="""
        library(survival)
        auc <- unname(timeROC::timeROC(data$time, data$status, data$x, cause = 1, times = c(16.9, 17, 17.1))$AUC)
        list(default = auc, like_timeroc = auc)
    """,
)
def horizon_on_event_time(data: pd.DataFrame) -> object:
    """There is an event at 17."""
    surv, horizons = rp.Surv(data.time, data.status), [16.9, 17, 17.1]
    return {
        "default": rp.time_roc(surv, data.x, horizons).to_frame().estimate,
        "like_timeroc": rp.time_roc(surv, data.x, horizons, like="timeROC").to_frame().estimate,
    }


@case(
    requirement=HARD,
    data=SIX_TIMES,
    deviation=Deviation(
        reason='On tied times, timeROC\'s standard error depends on the order of the rows. like="timeROC" follows it.',
        right_source="riskRegression::Score, which gives one value for both orders.",
        right="""
            library(survival)
            se <- function(rows) riskRegression::Score(list(rows$x), Surv(time, status) ~ 1, rows, times = 4.5,
                                                       metrics = "auc", null.model = FALSE)$AUC$score$se
            list(default = c(se(data), se(data[24:1, ])))
        """,
    ),
    r="""
        library(survival); library(timeROC)
        se <- function(rows)
            timeROC(rows$time, rows$status, rows$x, cause = 1, times = 4.5, iid = TRUE)$inference$vect_sd_1[[2]]
        both <- c(se(data), se(data[24:1, ]))
        list(default = both, like_timeroc = both)
    """,
)
def row_order(data: pd.DataFrame) -> object:
    """The same rows, forwards and backwards."""
    orders = [(rp.Surv(rows.time, rows.status), rows.x) for rows in (data, data[::-1])]
    return {
        "default": [rp.time_roc(surv, x, 4.5)[4.5].se for surv, x in orders],
        "like_timeroc": [rp.time_roc(surv, x, 4.5, like="timeROC")[4.5].se for surv, x in orders],
    }


@case(
    requirement=HARD,
    data=CENSORED_JUST_BEFORE,
    strategy=resamples(CENSORED_JUST_BEFORE),
    deviation=Deviation(
        reason='timeROC and Score keep apart times that differ by rounding error. like="timeROC" follows them.',
        right_source="timeROC on the times rounded to six decimals, which are the data as they were meant.",
        right="""
            library(survival); library(timeROC)
            list(default = timeROC(round(data$time, 6), data$status, data$x, cause = 1, times = 0.45)$AUC[[2]])
        """,
        convention=True,
    ),
    r="""
        library(survival); library(timeROC)
        auc <- timeROC(data$time, data$status, data$x, cause = 1, times = 0.45)$AUC[[2]]
        list(default = auc, like_timeroc = auc)
    """,
)
def near_equal_times(data: pd.DataFrame) -> object:
    """A censoring at 0.3 and an event at 3 * 0.1 are tied."""
    surv = rp.Surv(data.time, data.status)
    return {
        "default": rp.time_roc(surv, data.x, 0.45)[0.45].value,
        "like_timeroc": rp.time_roc(surv, data.x, 0.45, like="timeROC")[0.45].value,
    }


@case(
    requirement=HARD,
    data=UNTIED,
    variants=each("horizon", 1, 50),
    refusal=Refusal("Follow-up runs from 2 to 44", "There are no cases, or no controls. timeROC gives NA in silence."),
    r="""
        library(survival)
        list(auc = timeROC::timeROC(data$time, data$status, data$x, cause = 1, times = horizon)$AUC[[2]])
    """,
)
def outside_follow_up(data: pd.DataFrame, horizon: float) -> object:
    """A horizon before the first event, or after the last time."""
    return rp.time_roc(rp.Surv(data.time, data.status), data.x, horizon)


AT_THE_END_IN_R = """
    library(survival); library(timeROC)
    fit <- with(data, timeROC(pmin(time, 1826), death * (time <= 1826), bili, cause = 1, times = horizon))
    list(auc = fit$AUC[[2]])
"""


@case(
    requirement=HARD,
    data=PBC,
    deviation=Deviation(
        reason="Where follow-up is cut off at the horizon, timeROC finds no controls, and gives NA.",
        right_source="timeROC just before the horizon. Those censored at it are known to be event-free.",
        right=in_r("horizon <- 1825.9", AT_THE_END_IN_R),
        convention=True,
    ),
    r=in_r("horizon <- 1826", AT_THE_END_IN_R),
)
def end_of_follow_up(data: pd.DataFrame) -> object:
    """Follow-up censored at five years, with a horizon of five years."""
    surv = rp.Surv(data.time.clip(upper=1826), data.death * (data.time <= 1826))
    return {"auc": rp.time_roc(surv, data.bili, 1826)[1826].value}
