"""Exponential, log-normal and log-logistic regression against survreg."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case, each
from conformance.cases.datasets import PBC, PBC_TIED, SIX_TIMES
from conformance.cases.strategies import trials
from conformance.cases.tolerances import DIFFERENCES

SURVREG = "parametric_survival equals survreg to 10 digits, standard errors included"
NEW = each("distribution", "exponential", "lognormal", "loglogistic")
ALL = NEW | each("distribution", "weibull")


@case(
    requirement=SURVREG,
    data=PBC,
    variants=NEW,
    strategy=trials,
    r="""
        library(survival)
        fit <- survreg(Surv(time, death) ~ age + log(bili) + albumin + sex, data, dist = distribution)
        list(coef = coef(fit), scale = fit$scale, covariance = vcov(fit), loglik = fit$loglik, aic = AIC(fit),
             iterations = fit$iter,
             risk = unname(psurvreg(2000, predict(fit, head(data), type = "lp"), fit$scale, distribution)))
    """,
)
def survreg(data: pd.DataFrame, distribution: Any) -> object:
    """The estimates, the likelihoods, and the risks of the model without its data."""
    fit = rp.parametric_survival("Surv(time, death) ~ age + log(bili) + albumin + sex", data, distribution)
    return {
        "coef": fit.coef,
        "scale": fit.scale,
        "covariance": fit.full_covariance,
        "loglik": [fit.null_loglik, fit.loglik],
        "aic": fit.aic,
        "iterations": fit.iterations,
        "risk": fit.model.predict(data.head(6), horizon=2000),
    }


@case(
    requirement=SURVREG,
    data=PBC_TIED,
    variants=ALL,
    tolerance=DIFFERENCES,
    r="""
        library(survival)
        fit <- survreg(Surv(time, death) ~ age + log(bili), data, dist = distribution, weights = stage / 2,
                       cluster = id %/% 3, robust = TRUE)
        time <- predict(fit, head(data), type = "uquantile", p = 0.2, se.fit = TRUE)
        kinds <- c("response", "deviance", "working", "dfbeta", "dfbetas")
        c(list(coef = coef(fit), covariance = unname(fit$var),
               time = unname(exp(time$fit + outer(time$se.fit, qnorm(c(0.5, 0.05, 0.95)))))),
          sapply(kinds, function(kind) unname(head(residuals(fit, kind, weighted = grepl("df", kind)), 12)),
                 simplify = FALSE))
    """,
)
def residuals(data: pd.DataFrame, distribution: Any) -> object:
    """With weights and clusters: the sandwich, the residuals, and the time to a risk of 0.2 with its limits."""
    fit = rp.parametric_survival(
        "Surv(time, death) ~ age + log(bili)", data, distribution, weights=data.stage / 2, cluster=data.id // 3,
        robust=True, separation="keep",
    )  # fmt: skip
    kinds = ["response", "deviance", "working", "dfbeta", "dfbetas"]
    return {
        "coef": fit.coef,
        "covariance": fit.full_covariance.to_numpy(),
        "time": fit.predict_time(data.head(6), 0.2, level=0.9).to_numpy(),
        **{kind: fit.residuals(kind).head(12).to_numpy() for kind in kinds},
    }


@case(
    requirement="A parametric fit takes survreg's path from any start",
    data=PBC_TIED,
    r="""
        library(survival)
        numbers <- function(distribution, init, limit) {
          fit <- suppressWarnings(survreg(Surv(time, death) ~ log(bili) + offset(albumin), data, dist = distribution,
                                          init = init, iter.max = limit))
          unname(c(coef(fit), fit$scale, diag(vcov(fit))))
        }
        list(none = numbers("weibull", c(5, -0.5, -0.2), 0), two = numbers("lognormal", c(5, -0.5), 1),
             three = numbers("loglogistic", NULL, 2), all = numbers("exponential", c(4, 0), 30))
    """,
)
def from_a_start(data: pd.DataFrame) -> object:
    """With and without a start for the scale, and stopped early. survreg takes a step more than its limit."""
    formula = "Surv(time, death) ~ log(bili) + offset(albumin)"
    fits = {
        "none": rp.weibull(formula, data, init=[5, -0.5, -0.2], max_iterations=0),
        "two": rp.parametric_survival(formula, data, "lognormal", init=[5, -0.5], max_iterations=2),
        "three": rp.parametric_survival(formula, data, "loglogistic", max_iterations=3),
        "all": rp.parametric_survival(formula, data, "exponential", init=[4, 0]),
    }
    return {name: [*fit.coef, fit.scale, *np.diag(fit.full_covariance)] for name, fit in fits.items()}


@case(
    requirement="parametric_survival is right",
    data=SIX_TIMES,
    evidence=Evidence.CLOSED_FORM,
    r="""
        logs <- log(data$time); d <- sum(data$status)
        list(exponential = c(log(sum(data$time) / d), 1 / sqrt(d)),
             lognormal = c(mean(logs), sqrt(mean((logs - mean(logs))^2))))
    """,
)
def no_predictors(data: pd.DataFrame) -> object:
    """The exponential mean is the time per event. Without censoring, the log-normal fit has the moments of log time."""
    rate = rp.parametric_survival("Surv(time, status) ~ 1", data, "exponential")
    normal = rp.parametric_survival("Surv(time) ~ 1", data, "lognormal")
    return {"exponential": [*rate.coef, *rate.se], "lognormal": [*normal.coef, normal.scale]}


@case(
    requirement=SURVREG,
    data=PBC,
    variants=ALL,
    r="""
        library(survival)
        fit <- survreg(Surv(time, death) ~ age + I(id == 1), data, dist = distribution)
        list(coef = unname(coef(fit)), covariance = unname(vcov(fit)), loglik = fit$loglik[2])
    """,
)
def level_of_one_patient(data: pd.DataFrame, distribution: Any) -> object:
    """That patient has the event, so the level has a finite estimate."""
    fit = rp.parametric_survival("Surv(time, death) ~ age + I(id == 1)", data, distribution)
    return {"coef": fit.coef.to_numpy(), "covariance": fit.full_covariance.to_numpy(), "loglik": fit.loglik}
