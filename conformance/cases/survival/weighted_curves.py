"""Kaplan-Meier and Aalen-Johansen curves with case weights, against survfit."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case, each
from conformance.cases.datasets import PBC, PBC_TIED
from conformance.data import Data

SURVFIT = "Weighted curves equal survfit's to 10 digits, with its robust standard error"
COVER = "The limits of a weighted curve cover under sampling weights"


@case(
    requirement=SURVFIT,
    data=PBC_TIED,
    variants={"tied": {"interval": "log"}, "untied": {"interval": "log-log", "case": {"data": PBC}}},
    r="""
        library(survival)
        fit <- survfit(Surv(time, death) ~ 1, data, weights = age / 40, conf.type = interval)
        s <- summary(fit, censored = TRUE)
        list(at_risk = fit$n.risk, events = fit$n.event, censored = fit$n.censor, survival = fit$surv,
             se = s$std.err, lower = fit$lower, upper = fit$upper)
    """,
)
def kaplan_meier(data: pd.DataFrame, interval: Any) -> object:
    """The whole curve. Its counts are sums of weights, and its error is the infinitesimal jackknife's."""
    return rp.kaplan_meier(rp.Surv(data.time, data.death), weights=data.age / 40, interval=interval).to_frame()


@case(
    requirement=SURVFIT,
    data=PBC_TIED,
    r="""
        library(survival)
        fit <- survfit(Surv(time, death) ~ 1, data, weights = chol / 300)
        s <- summary(fit, times = c(1000, 2000, 3000))
        list(at = list(survival = s$surv, se = s$std.err, lower = s$lower, upper = s$upper), at_risk = s$n.risk,
             quantiles = setNames(quantile(fit, c(0.25, 0.5)), c("estimate", "lower", "upper")), n = fit$n)
    """,
)
def missing_weights(data: pd.DataFrame) -> object:
    """Survival at chosen times and its quantiles, without the rows that lack a weight."""
    curve = rp.kaplan_meier(rp.Surv(data.time, data.death), weights=data.chol / 300, nan_policy="omit")
    times, quantiles = [1000, 2000, 3000], curve.quantile([0.25, 0.5])
    return {"at": curve.at(times), "at_risk": curve.at_risk(times), "quantiles": quantiles, "n": curve.n}


@case(
    requirement=SURVFIT,
    data=PBC_TIED,
    variants=each("kind", "fractions", "whole"),
    r="""
        library(survival)
        fit <- survfit(Surv(time, factor(status)) ~ 1, data, weights = if (kind == "whole") stage else age / 40)
        list(at_risk = fit$n.risk[, 1], events = fit$n.event[, 3], competing = fit$n.event[, 2],
             risk = fit$pstate[, 3], se = fit$std.err[, 3], lower = fit$lower[, 3], upper = fit$upper[, 3],
             competing_risk = fit$pstate[, 2], event_free = fit$pstate[, 1])
    """,
)
def aalen_johansen(data: pd.DataFrame, kind: str) -> object:
    """With several causes, survfit takes any weights as sampling weights."""
    surv, weights = rp.Surv(data.time, data.status, cause=2), data.stage if kind == "whole" else data.age / 40
    return rp.aalen_johansen(surv, weights=weights, like="survfit").to_frame().drop(columns="censored")


@case(
    requirement=COVER,
    data=PBC,
    deviation=Deviation(
        reason="survfit takes whole weights for numbers of patients, so sampling weights of 1 and 4 give too small an "
        'error, while 1 and 4.001 do not. like="survfit" gives its error, which is right for counts.',
        right_source="survfit with robust = TRUE.",
        right="""
            fit <- survival::survfit(survival::Surv(time, death) ~ 1, data, weights = stage, robust = TRUE)
            list(default = summary(fit, times = c(1000, 3000))$std.err)
        """,
    ),
    r="""
        library(survival)
        se <- summary(survfit(Surv(time, death) ~ 1, data, weights = stage), times = c(1000, 3000))$std.err
        list(default = se, like_survfit = se)
    """,
)
def whole_weights(data: pd.DataFrame) -> object:
    """The standard error under weights that are whole numbers."""
    surv, times = rp.Surv(data.time, data.death), [1000, 3000]
    return {
        "default": rp.kaplan_meier(surv, weights=data.stage).at(times).se,
        "like_survfit": rp.kaplan_meier(surv, weights=data.stage, like="survfit").at(times).se,
    }


@case(
    requirement=COVER,
    data=Data.of("five events, with weights", time=[1, 2, 2, 3, 5], status=[1] * 5, w=[0.5, 2, 1, 4, 2.5]),
    evidence=Evidence.CLOSED_FORM,
    r="""
        # The curve is a weighted share. Its limits are Clopper and Pearson's, in rows of a typical event's weight.
        alive <- data$time > 2; w <- data$w; s <- 6.5 / 10
        typical <- sum(w^2) / sum(w); x <- 6.5 / typical; n <- 10 / typical
        list(survival = s, se = sqrt(sum(w^2 * (alive - s)^2)) / 10,
             lower = qbeta(0.025, x, n - x + 1), upper = qbeta(0.975, x + 1, n - x))
    """,
)
def no_censoring(data: pd.DataFrame) -> object:
    """With no censoring, the error is that of a weighted mean."""
    return rp.kaplan_meier(rp.Surv(data.time, data.status), weights=data.w).at(2)
