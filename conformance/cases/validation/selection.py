"""Stepwise and fast backward selection, and screening, against R; and their repetition in a validation."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.datasets import PBC, PBC_BINARY
from conformance.data import Data
from conformance.tolerance import ITERATIVE

STEP = "stepwise takes the path of step"
TERMS = "age * sex + log(bili) + albumin + factor(edema) + spiders + hepato + ast + alk.phos + trt"
_PATH = """
        path <- function(found) list(
          change = c("start", as.character(found$anova$Step[-1])), df = abs(found$anova$Df[-1]),
          criterion = found$anova$AIC, terms = names(coef(found)), coef = unname(coef(found)))
"""


def _path(found: rp.Stepwise[rp.Fit]) -> dict[str, Any]:
    table, coef = found.to_frame(), found.fit.coef
    steps = {"change": table.change.tolist(), "df": table.df.to_numpy()[1:], "criterion": table.criterion.to_numpy()}
    return steps | {"terms": coef.index.tolist(), "coef": coef.to_numpy()}


@case(
    requirement=STEP,
    data=PBC_BINARY,
    tolerance=ITERATIVE,
    r=f"""{_PATH}
        fit <- glm(y ~ {TERMS}, binomial, data)
        null <- glm(y ~ 1, binomial, data)
        small <- glm(y ~ ast + hepato + trt, binomial, data)
        list(backward = path(step(fit, trace = 0)),
             bic = path(step(fit, list(lower = ~trt), k = log(nrow(data)), direction = "backward", trace = 0)),
             forward = path(step(null, formula(fit), direction = "forward", trace = 0)),
             both = path(MASS::stepAIC(small, ~ . + log(bili) * albumin + age + protime, k = 1, trace = 0)))
    """,
)
def logistic_steps(data: pd.DataFrame) -> object:
    """Each direction, with a lower and an upper scope, and other prices of a parameter."""
    fit, small = (rp.logistic(f"y ~ {terms}", data) for terms in (TERMS, "ast + hepato + trt"))
    return {
        "backward": _path(rp.stepwise(fit)),
        "bic": _path(rp.stepwise(fit, k="bic", force="trt")),
        "forward": _path(rp.stepwise(fit, direction="forward")),
        "both": _path(rp.stepwise(small, k=1, scope="~ . + log(bili) * albumin + age + protime", data=data)),
    }


@case(
    requirement=STEP,
    data=PBC,
    tolerance=ITERATIVE,
    r=f"""{_PATH}
        library(survival)
        cox <- coxph(Surv(time, death) ~ {TERMS}, data)
        strata <- coxph(Surv(time, death) ~ age + sex + ast + trt + albumin + strata(edema), data)
        weibull <- survreg(Surv(time, death) ~ {TERMS}, data)
        ordinal <- step(ordinal::clm(factor(stage) ~ {TERMS}, data = data, gradTol = 1e-10), trace = 0)
        list(cox = path(step(cox, direction = "both", trace = 0)),
             bic = path(step(cox, k = log(cox$nevent), trace = 0)),
             strata = path(step(strata, list(lower = ~strata(edema)), trace = 0)),
             weibull = path(step(weibull, trace = 0)), ordinal = path(ordinal))
    """,
)
def other_steps(data: pd.DataFrame) -> object:
    """Cox, Weibull and ordinal fits."""
    cox = rp.cox(f"Surv(time, death) ~ {TERMS}", data)
    return {
        "cox": _path(rp.stepwise(cox, "both")),
        "bic": _path(rp.stepwise(cox, k="bic")),
        "strata": _path(
            rp.stepwise(rp.cox("Surv(time, death) ~ age + sex + ast + trt + albumin + strata(edema)", data))
        ),
        "weibull": _path(rp.stepwise(rp.weibull(f"Surv(time, death) ~ {TERMS}", data))),
        "ordinal": _path(rp.stepwise(rp.proportional_odds(f"stage ~ {TERMS}", data))),
    }


@case(
    requirement="stepwise is right",
    data=Data.of("a table of two by two", x=[0] * 4 + [1] * 4, y=[0, 0, 0, 1, 0, 0, 1, 1]),
    evidence=Evidence.CLOSED_FORM,
    tolerance=ITERATIVE,
    r="""
        deviance <- function(k, n) -2 * (k * log(k / n) + (n - k) * log(1 - k / n))
        list(criterion = c(deviance(1, 4) + deviance(2, 4) + 4, deviance(3, 8) + 2))
    """,
)
def two_by_two(data: pd.DataFrame) -> object:
    """The only term goes."""
    return {"criterion": rp.stepwise(rp.logistic("y ~ x", data)).to_frame().criterion.to_numpy()}


@case(
    requirement="fastbw equals rms::fastbw",
    data=PBC,
    tolerance=ITERATIVE,
    r="""
        library(rms); library(survival)
        terms <- ~ rcs(age, 4) + sex + bili + albumin + spiders + hepato + ast + trt
        shown <- function(found) list(
          dropped = rownames(found$result), table = unname(found$result), coef = unname(found$coefficients),
          se = unname(sqrt(diag(as.matrix(found$var)))))
        logistic <- lrm(update(terms, death ~ .), data)
        cox <- cph(update(terms, Surv(time, death) ~ .), data)
        list(logistic = shown(fastbw(logistic)), aics = shown(fastbw(logistic, aics = 8)),
             cox = shown(fastbw(cox, rule = "p", type = "individual", sls = 0.1, force = 10)),
             ridge = shown(fastbw(update(logistic, penalty = 5))))
    """,
)
def fast_backward(data: pd.DataFrame) -> object:
    """The table of deletions, and the approximate estimates."""

    def shown(found: rp.FastBackward) -> dict[str, Any]:
        table = {"dropped": found.table.index.tolist(), "table": found.table.to_numpy()}
        return table | {"coef": found.coef.to_numpy(), "se": found.se.to_numpy()}

    terms = "rcs(age, 4) + sex + bili + albumin + spiders + hepato + ast + trt"
    lrm, cox = (
        partial(rp.logistic, f"death ~ {terms}", data, "lrm"),
        rp.cox(f"Surv(time, death) ~ {terms}", data, like="cph"),
    )
    return {
        "logistic": shown(rp.fastbw(lrm())),
        "aics": shown(rp.fastbw(lrm(), aics=8)),
        "cox": shown(rp.fastbw(cox, rule="p", type="individual", sls=0.1, force="trt")),
        "ridge": shown(rp.fastbw(lrm(penalty=5))),
    }


@case(
    requirement="screen equals add1",
    data=PBC,
    tolerance=ITERATIVE,
    r="""
        library(survival)
        logistic <- add1(glm(death ~ 1, binomial, data), ~ age + sex + factor(edema) + trt, test = "LRT")[-1, ]
        cox <- add1(coxph(Surv(time, death) ~ age, data), ~ . + sex + factor(edema) + trt, test = "Chisq")[-1, ]
        alone <- glm(death ~ sex, binomial, data)
        list(logistic = unname(as.matrix(logistic[c("LRT", "Df", "Pr(>Chi)")])),
             cox = unname(as.matrix(cox[c("LRT", "Df", "Pr(>Chi)")])), kept = cox[["Pr(>Chi)"]] < 0.3,
             sex = unname(exp(c(coef(alone)[2], confint.default(alone, level = 0.9)[2, ]))))
    """,
)
def screening(data: pd.DataFrame) -> object:
    """Each term alone, or beside one that is forced."""
    logistic = rp.screen(rp.logistic("death ~ age + sex + factor(edema) + trt", data), level=0.9).to_frame()
    small, tests = rp.cox("Surv(time, death) ~ age", data), ["statistic", "df", "p_value"]
    cox = rp.screen(small, alpha=0.3, force="age", scope="sex + factor(edema) + trt", data=data).to_frame()[1:]
    found = {"logistic": logistic[tests].to_numpy(), "cox": cox[tests].to_numpy(), "kept": cox.kept.to_numpy()}
    return found | {"sex": logistic.loc[["sex"], ["ratio", "ratio_lower", "ratio_upper"]].to_numpy()[0]}


@case(
    requirement="validate repeats a selection in every replicate",
    data=PBC_BINARY,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r="""
        terms <- c("age", "sex", "log(bili)", "albumin", "spiders", "ast", "trt")
        brier <- function(fit, rows) mean((predict(fit, rows, "response") - rows$y)^2)
        develop <- function(rows) {
          passes <- add1(glm(y ~ 1, binomial, rows), reformulate(terms), test = "LRT")[["Pr(>Chi)"]][-1] < 0.2
          step(glm(reformulate(terms[passes], "y"), binomial, rows), trace = 0)
        }
        set.seed(1)
        found <- replicate(8, {
          rows <- data[sample(nrow(data), replace = TRUE), ]
          fit <- develop(rows)
          c(brier(fit, rows) - brier(fit, data), terms %in% labels(terms(fit)))
        })
        list(brier = brier(develop(data), data) - mean(found[1, ]), kept = rowSums(found[-1, ]))
    """,
)
def repeated(data: pd.DataFrame) -> object:
    """Screening and then step, in a loop over R's resamples."""
    fit = rp.logistic("y ~ age + sex + log(bili) + albumin + spiders + ast + trt", data)
    found = rp.validate(rp.stepwise(rp.screen(fit, 0.2).fit).fit, n_boot=8, seed=1)
    return {"brier": found["B"].value, "kept": np.asarray(found.kept["times_kept"])}
