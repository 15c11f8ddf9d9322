"""Cumulative incidence against survfit and cmprsk."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case, each
from conformance.cases.datasets import PBC, with_columns
from conformance.cases.r_code import BETA_PRODUCT_IN_R, in_r
from conformance.cases.strategies import trials
from conformance.cases.survival.datasets import GAMMOPATHY, GAMMOPATHY_TIED, SIX_COMPETING, TWO_CAUSES

SURVFIT = "aalen_johansen equals survfit to 10 digits, with R's standard error and intervals"


@case(
    requirement=SURVFIT,
    data=GAMMOPATHY_TIED,
    variants=each("interval", "log", "log-log", "plain", "logit"),
    r="""
        library(survival)
        fit <- survfit(Surv(time, factor(status)) ~ 1, data, conf.type = interval, conf.int = 0.9)
        list(at_risk = fit$n.risk[, 1], events = fit$n.event[, 2], competing = fit$n.event[, 3],
             censored = fit$n.censor[, 1], risk = fit$pstate[, 2], se = fit$std.err[, 2], lower = fit$lower[, 2],
             upper = fit$upper[, 2], competing_risk = fit$pstate[, 3], event_free = fit$pstate[, 1])
    """,
)
def tied(data: pd.DataFrame, interval: Any) -> object:
    """The whole curve on heavily tied data, with each kind of interval that survfit has for several causes."""
    return rp.aalen_johansen(rp.Surv(data.time, data.status, cause=1), interval=interval, level=0.9).to_frame()


@case(
    requirement=SURVFIT,
    data=with_columns(PBC, time=lambda data: data.time.mask(data.chol.isna())),
    r="""
        library(survival)
        s <- summary(survfit(Surv(time, factor(status)) ~ 1, data), times = c(1000, 2000, 3000, 5000), extend = TRUE)
        list(risk = s$pstate[, 2], se = s$std.err[, 2], lower = s$lower[, 2], upper = s$upper[, 2],
             competing_risk = s$pstate[, 3], event_free = s$pstate[, 1])
    """,
)
def pbc(data: pd.DataFrame) -> object:
    """The risk of a transplant, with which death competes, with some times missing."""
    curve = rp.aalen_johansen(rp.Surv(data.time, data.status, cause=1), like="survfit", nan_policy="omit")
    return curve.at([1000, 2000, 3000, 5000], extend=True)


@case(
    requirement="aalen_johansen equals cmprsk::cuminc to 10 digits",
    data=GAMMOPATHY,
    variants=TWO_CAUSES,
    r="""
        risks <- unname(cmprsk::timepoints(cmprsk::cuminc(data$time, data$status), c(1, 2, 5, 10))$est)
        list(risk = risks[1, ], competing_risk = risks[2, ])
    """,
)
def cuminc(data: pd.DataFrame) -> object:
    """The risks of both causes. cmprsk has Aalen's variance, which is another estimator than survfit's."""
    return rp.aalen_johansen(rp.Surv(data.time, data.status, cause=1)).at([1, 2, 5, 10])[["risk", "competing_risk"]]


@case(
    requirement="aalen_johansen equals cmprsk::cuminc to 10 digits",
    data=GAMMOPATHY,
    variants=TWO_CAUSES,
    r="""
        at <- cmprsk::timepoints(cmprsk::cuminc(data$time, data$status), c(1, 2, 5, 10, max(data$time)))
        list(variance = unname(at$var[1, ]))
    """,
)
def like_cuminc(data: pd.DataFrame) -> object:
    """Aalen's variance, up to the end of follow-up."""
    curve = rp.aalen_johansen(rp.Surv(data.time, data.status, cause=1), like="cuminc")
    return {"variance": curve.at([1, 2, 5, 10, data.time.max()]).se.to_numpy() ** 2}


@case(
    requirement=SURVFIT,
    data=PBC,
    strategy=trials,
    r="""
        s <- summary(survival::survfit(survival::Surv(time, death) ~ 1, data), times = c(500, 2000), extend = TRUE)
        list(risk = 1 - s$surv, se = ifelse(s$surv > 0, s$std.err, 0))
    """,
)
def one_cause(data: pd.DataFrame) -> object:
    """With no competing event it is 1 - Kaplan-Meier, with Greenwood's error."""
    return rp.aalen_johansen(rp.Surv(data.time, data.death)).at([500, 2000], extend=True)[["risk", "se"]]


@case(
    requirement=SURVFIT,
    data=SIX_COMPETING,
    evidence=Evidence.CLOSED_FORM,
    r="list(risk = c(0, 1 / 6, 1 / 6 + 4 / 6 * 1 / 3), competing_risk = c(0, 1, 1) / 6, se = sqrt(1 / 6 * 5 / 6 / 6))",
)
def six_rows(data: pd.DataFrame) -> object:
    """The second event takes a third of the 4 / 6 who are free of both. Before any censoring, the error is binomial."""
    curve = rp.aalen_johansen(rp.Surv(data.time, data.status, cause=1)).at([0.5, 2, 4])
    return {"risk": curve.risk, "competing_risk": curve.competing_risk, "se": curve.se[2]}


@case(
    requirement="aalen_johansen's limits cover a risk that is estimated as 0",
    data=PBC,
    r="list(upper = rep(binom.test(0, nrow(data))$conf.int[2], 2))",
)
def no_event_yet(data: pd.DataFrame) -> object:
    """Before anyone's follow-up ends, and after five deaths, no one has had a transplant or been censored."""
    return {"upper": rp.aalen_johansen(rp.Surv(data.time, data.status, cause=1)).at([10, 120]).upper}


@case(
    requirement="aalen_johansen's limits cover where few patients decide the curve",
    data=PBC,
    deviation=Deviation(
        reason="With few at risk, survfit's limits of a cumulative incidence cover as little as two times in three. "
        'like="survfit" gives them.',
        right_source="The beta product limits there, and survfit's elsewhere.",
        right=in_r(
            BETA_PRODUCT_IN_R,
            """
            limits <- sapply(c(600, 2000, 4520), function(t) beta_product(data$time, data$status, t))
            s <- summary(survival::survfit(survival::Surv(time, factor(status)) ~ 1, data), times = 2000)
            limits[, 2] <- c(s$lower[, 2], s$upper[, 2])
            list(lower = limits[1, ], upper = limits[2, ])
            """,
        ),
    ),
    r="""
        s <- summary(survival::survfit(survival::Surv(time, factor(status)) ~ 1, data), times = c(600, 2000, 4520))
        list(lower = s$lower[, 2], upper = s$upper[, 2])
    """,
)
def few_patients(data: pd.DataFrame) -> object:
    """After the first transplant, in the middle, and with two patients left."""
    return rp.aalen_johansen(rp.Surv(data.time, data.status, cause=1)).at([600, 2000, 4520])[["lower", "upper"]]
