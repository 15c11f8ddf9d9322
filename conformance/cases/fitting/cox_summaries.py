"""What R prints of a Cox fit and of curves: tests, predictions against a reference, and life tables."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import case, each
from conformance.cases.datasets import PBC_TIED

SUMMARY = "The summaries of Cox fits and of curves equal survival's to 10 digits"
TERMS = "Surv(time, death) ~ age + log(bili) + factor(edema) + strata(sex)"


@case(
    requirement=SUMMARY,
    data=PBC_TIED,
    variants=each("reference", "sample", "strata", "zero"),
    r=f"""
        library(survival)
        fit <- coxph({TERMS}, data, weights = stage)
        whole <- predict(fit, head(data), se.fit = TRUE, reference = reference)
        parts <- predict(fit, head(data), type = "terms", se.fit = TRUE, reference = reference)
        list(estimate = unname(whole$fit), se = unname(whole$se.fit), parts = unname(cbind(parts$fit, parts$se.fit)))
    """,
)
def log_hazard_ratios(data: pd.DataFrame, reference: Any) -> object:
    """Linear predictors with their errors, whole and by term."""
    fit = rp.cox(TERMS, data, weights="stage")
    whole = rp.log_hazard_ratios(fit, data.head(6), reference=reference)
    parts = rp.log_hazard_ratios(fit, data.head(6), reference=reference, by_term=True)
    return {"estimate": whole.estimate.to_numpy(), "se": whole.se.to_numpy(), "parts": parts.to_numpy()}


@case(
    requirement=SUMMARY,
    data=PBC_TIED,
    r=f"""
        library(survival)
        fit <- coxph({TERMS}, data, cluster = id %/% 3, init = c(0.03, 1, 0, 0.5))
        s <- summary(fit)
        tests <- unname(rbind(s$logtest, s$waldtest, s$sctest, s$robscore))
        list(statistic = replace(tests[, 1], 2, fit$wald.test), p_value = tests[, 3])
    """,
)
def global_tests(data: pd.DataFrame) -> object:
    """The four tests of a robust fit. R takes its start for the null hypothesis."""
    fit = rp.cox(TERMS, data, cluster=data.id // 3, init=[0.03, 1, 0, 0.5])
    tests = rp.global_tests(fit, against=fit.init)
    return {"statistic": tests.statistic.to_numpy(), "p_value": tests.p_value.to_numpy()}


@case(
    requirement=SUMMARY,
    data=PBC_TIED,
    r="""
        library(survival)
        fit <- coxph(Surv(time, death) ~ age + bili + strata(sex), data, cluster = id %/% 3)
        columns <- function(s) cbind(c(s$surv), c(s$std.err), c(s$lower), c(s$upper))
        new <- data.frame(age = c(40, 60), bili = 1, sex = "m", time = 9000, death = 0)
        list(center = columns(summary(survfit(fit), c(1000, 9000))),
             each = columns(summary(survfit(fit, new[1:2]), c(1000, 9000), extend = TRUE)),
             expected = unname(predict(fit, new, type = "expected")))
    """,
)
def curves_in_each_stratum(data: pd.DataFrame) -> object:
    """At the centre and for two patients, with survfit's limits for a robust fit, and carried past follow-up."""
    fit = rp.cox("Surv(time, death) ~ age + bili + strata(sex)", data, cluster=data.id // 3)
    new = pd.DataFrame({"age": [40, 60], "bili": 1})
    center = rp.survival_curves(fit, interval="log", like="survfit").summary([1000, 9000])
    every = rp.survival_curves(fit, new, each_stratum=True, interval="log", like="survfit")
    return {
        "center": center.to_numpy()[:, :4],
        "each": every.summary([1000, 9000], extend=True).to_numpy()[:, :4],
        "expected": fit.expected_events(new.assign(sex="m", time=9000, death=0), extend=True).to_numpy(),
    }


@case(
    requirement=SUMMARY,
    data=PBC_TIED,
    r="""
        library(survival)
        fit <- survfit(Surv(time, death) ~ trt, data)
        columns <- function(s) with(s, cbind(time, n.risk, n.event, n.censor, surv, std.err, lower, upper))
        list(tables = unname(rbind(columns(summary(fit)), columns(summary(fit, c(1000, 3000, 9000))),
                                   columns(summary(fit, c(1000, 9000), extend = TRUE)))))
    """,
)
def life_tables(data: pd.DataFrame) -> object:
    """At the events and at chosen times. One past follow-up has no row, unless the curves are extended."""
    curves = rp.kaplan_meier(rp.Surv(data.time, data.death), data.trt, like="survfit", nan_policy="omit")
    tables = [curves.summary(), curves.summary([1000, 3000, 9000]), curves.summary([1000, 9000], extend=True)]
    return {"tables": np.vstack([table.reset_index("time") for table in tables])}
