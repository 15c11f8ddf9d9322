"""The Kaplan-Meier curve against survfit."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, Refusal, case, each
from conformance.cases.datasets import PBC, PBC_TIED, SIX_TIMES, UNTIED, with_columns
from conformance.cases.r_code import BETA_PRODUCT_IN_R, in_r
from conformance.cases.strategies import trials
from conformance.data import Data

SURVFIT = "kaplan_meier equals survfit to 10 digits, with R's intervals"
COVER = "kaplan_meier's limits cover where few patients decide the curve"
HARD = "kaplan_meier is right, or refuses, on hard input"


@case(
    requirement=SURVFIT,
    data=PBC_TIED,
    variants=each("interval", "log", "log-log", "plain", "logit")
    | {"arcsin": {"interval": "arcsin", "case": {"strategy": None}}},
    strategy=trials,
    r="""
        library(survival)
        fit <- survfit(Surv(time, death) ~ 1, data, conf.type = interval, conf.int = 0.9)
        list(at_risk = fit$n.risk, events = fit$n.event, censored = fit$n.censor, survival = fit$surv,
             se = fit$surv * fit$std.err, lower = fit$lower, upper = fit$upper)
    """,
)
def tied(data: pd.DataFrame, interval: Any) -> object:
    """The whole curve on heavily tied data, with each kind of interval."""
    return rp.kaplan_meier(rp.Surv(data.time, data.death), interval=interval, level=0.9).to_frame()


@case(
    requirement=SURVFIT,
    data=with_columns(PBC, time=lambda data: data.time.mask(data.chol.isna())),
    r="""
        library(survival)
        fit <- survfit(Surv(time, death) ~ 1, data)
        s <- summary(fit, times = c(100, 1000, 2000, 3000, 4000))
        list(at = list(survival = s$surv, se = s$std.err, lower = s$lower, upper = s$upper),
             quantiles = setNames(quantile(fit, c(0.1, 0.25, 0.5, 0.75)), c("estimate", "lower", "upper")), n = fit$n)
    """,
)
def pbc(data: pd.DataFrame) -> object:
    """Survival at chosen times and its quantiles, with some times missing."""
    curve = rp.kaplan_meier(rp.Surv(data.time, data.death), nan_policy="omit")
    return {
        "at": curve.at([100, 1000, 2000, 3000, 4000]),
        "quantiles": curve.quantile([0.1, 0.25, 0.5, 0.75]),
        "n": curve.n,
    }


@case(
    requirement=SURVFIT,
    data=Data.of("seven events, with ties", time=[1, 2, 2, 3, 5, 5, 8], status=[1] * 7),
    evidence=Evidence.CLOSED_FORM,
    r="""
        s <- c(6, 4, 3, 1) / 7
        list(survival = s, se = sqrt(s * (1 - s) / 7))
    """,
)
def no_censoring(data: pd.DataFrame) -> object:
    """With no censoring the curve is the share still alive, and Greenwood's error is the binomial one."""
    return rp.kaplan_meier(rp.Surv(data.time, data.status)).at([1, 2, 4, 7])[["survival", "se"]]


@case(
    requirement=HARD,
    data=UNTIED,
    r="""
        library(survival)
        s <- summary(survfit(Surv(time, status) ~ 1, data), times = c(1, 17, 19, 44, 50), extend = TRUE)
        list(at = list(survival = s$surv, se = s$std.err, lower = s$lower, upper = s$upper), at_risk = s$n.risk)
    """,
)
def awkward_horizons(data: pd.DataFrame) -> object:
    """Before the first time, on an event, between times, on the last time, and past it."""
    curve, times = rp.kaplan_meier(rp.Surv(data.time, data.status), like="survfit"), [1, 17, 19, 44, 50]
    return {"at": curve.at(times, extend=True), "at_risk": curve.at_risk(times)}


@case(
    requirement=HARD,
    data=UNTIED,
    refusal=Refusal(
        "Follow-up runs from 2 to 44",
        "R leaves out a time past follow-up, and returns fewer rows than were asked for.",
    ),
    r="list(time = summary(survival::survfit(survival::Surv(time, status) ~ 1, data), times = c(17, 50))$time)",
)
def past_follow_up(data: pd.DataFrame) -> object:
    """A time past the end of follow-up, without extend."""
    return rp.kaplan_meier(rp.Surv(data.time, data.status)).at([17, 50])


@case(
    requirement=HARD,
    data=with_columns(SIX_TIMES, time=lambda data: data.time * 0.1),
    r="list(survival = summary(survival::survfit(survival::Surv(time, status) ~ 1, data), times = 0.3)$surv)",
)
def horizon_one_ulp_before_event(data: pd.DataFrame) -> object:
    """The events at 3 * 0.1 come just after 0.3. As in R, the time asked for is not merged with them."""
    return {"survival": rp.kaplan_meier(rp.Surv(data.time, data.status)).at(0.3).survival}


@case(
    requirement=HARD,
    data=Data.of("a curve that ends level at one half", time=[4, 7, 9, 13, 16, 21, 26, 30], status=[1] * 4 + [0] * 4),
    r="""
        library(survival)
        fit <- survfit(Surv(time, status) ~ 1, data)
        list(quantiles = setNames(quantile(fit, c(0.25, 0.5)), c("estimate", "lower", "upper")),
             median = unname(summary(fit)$table[c("median", "0.95LCL", "0.95UCL")]),
             lower = fit$lower, lower_log_log = update(fit, conf.type = "log-log")$lower)
    """,
    missing={"quantiles$upper": "The upper limit of the curve falls to neither level."},
)
def median_on_a_final_plateau(data: pd.DataFrame) -> object:
    """R has two medians: quantile() takes the middle of the plateau, and the printed table its start."""
    surv = rp.Surv(data.time, data.status)
    curve = rp.kaplan_meier(surv, like="survfit")
    return {
        "quantiles": curve.quantile([0.25, 0.5]),
        "median": [curve.median.value, curve.median.lower, curve.median.upper],
        "lower": curve.to_frame().lower,
        "lower_log_log": rp.kaplan_meier(surv, interval="log-log").to_frame().lower,
    }


@case(
    requirement=HARD,
    data=Data.of("a censoring before the first event", time=[1, 2, 3], status=[0, 1, 0]),
    deviation=Deviation(
        reason="Before the first event, survfit's arcsine limits are 0 / 0.",
        right_source="survfit's log limits there. With no event yet the standard error is 0, on any scale.",
        right="list(lower = survival::survfit(survival::Surv(time, status) ~ 1, data)$lower[1])",
        convention=True,
    ),
    r='list(lower = survival::survfit(survival::Surv(time, status) ~ 1, data, conf.type = "arcsin")$lower[1])',
)
def arcsine_before_first_event(data: pd.DataFrame) -> object:
    """Limits where the curve is still 1."""
    return {"lower": rp.kaplan_meier(rp.Surv(data.time, data.status), interval="arcsin").at(1).lower}


@case(
    requirement=COVER,
    data=PBC,
    deviation=Deviation(
        reason="survfit's limits have no width before the first event, and cover about four times in five at three "
        'events or with few at risk. like="survfit" gives them.',
        right_source="The beta product limits there, and survfit's elsewhere.",
        right=in_r(
            BETA_PRODUCT_IN_R,
            """
            limits <- sapply(c(30, 60, 2000, 4520), function(t) 1 - rev(beta_product(data$time, data$death, t)))
            s <- summary(survival::survfit(survival::Surv(time, death) ~ 1, data), times = 2000)
            limits[, 3] <- c(s$lower, s$upper)
            list(default = list(lower = limits[1, ], upper = limits[2, ]))
            """,
        ),
    ),
    r="""
        library(survival)
        s <- summary(survfit(Surv(time, death) ~ 1, data), times = c(30, 60, 2000, 4520))
        list(default = s[c("lower", "upper")], like_survfit = s[c("lower", "upper")])
    """,
)
def few_patients(data: pd.DataFrame) -> object:
    """Before any death, after two, in the middle, and with two patients left."""
    surv, times = rp.Surv(data.time, data.death), [30, 60, 2000, 4520]
    return {
        "default": rp.kaplan_meier(surv).at(times)[["lower", "upper"]],
        "like_survfit": rp.kaplan_meier(surv, like="survfit").at(times)[["lower", "upper"]],
    }


@case(
    requirement=COVER,
    data=Data.of("seven events, with ties", time=[1, 2, 2, 3, 5, 5, 8], status=[1] * 7),
    r="""
        limits <- sapply(c(7, 6, 4, 3, 1, 0), function(alive) binom.test(alive, 7, conf.level = 0.9)$conf.int)
        list(lower = limits[1, ], upper = limits[2, ])
    """,
)
def exact_limits(data: pd.DataFrame) -> object:
    """With no censoring the beta product limits are binom.test's, from before the first event to the last."""
    return rp.kaplan_meier(rp.Surv(data.time, data.status), level=0.9).at([0.5, 1, 2, 4, 7, 8])[["lower", "upper"]]
