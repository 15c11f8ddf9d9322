"""Weibull regression against survreg."""

import pandas as pd

import pyimpl as rp
from conformance.case import Refusal, case
from conformance.cases.datasets import NO_EVENTS_IN_G, PBC, PBC_AND_TIED
from conformance.cases.strategies import trials

SURVREG = "weibull equals survreg to 10 digits, standard errors included"


@case(
    requirement=SURVREG,
    data=PBC,
    variants=PBC_AND_TIED | {"pbc": {"case": {"strategy": trials}}},
    r="""
        library(survival)
        fit <- survreg(Surv(time, death) ~ age + log(bili) + albumin + sex, data)
        smaller <- survreg(Surv(time, death) ~ age + sex, data)
        list(coef = coef(fit), scale = fit$scale, covariance = vcov(fit), z = summary(fit)$table[, "z"],
             loglik = fit$loglik, aic = AIC(fit), test = anova(smaller, fit)$Deviance[2],
             risk = unname(pweibull(2000, 1 / fit$scale, predict(fit, head(data, 15)))))
    """,
)
def survreg(data: pd.DataFrame) -> object:
    """The table, the likelihoods, a test of nested models, and risks at a horizon."""
    fit = rp.weibull("Surv(time, death) ~ age + log(bili) + albumin + sex", data)
    smaller = rp.weibull("Surv(time, death) ~ age + sex", data)
    return {
        "coef": fit.coef,
        "scale": fit.scale,
        "covariance": fit.full_covariance,
        "z": fit.summary().z,
        "loglik": [fit.null_loglik, fit.loglik],
        "aic": fit.aic,
        "test": rp.likelihood_ratio_test(smaller, fit).statistic,
        "risk": fit.predict(data.head(15), horizon=2000),
    }


@case(
    requirement=SURVREG,
    data=PBC,
    variants={"empty": {"terms": "1"}, "offset-collinear": {"terms": "age + I(2 * age) + offset(albumin)"}},
    r="""
        library(survival)
        fit <- survreg(as.formula(paste("Surv(time, death) ~", terms)), data, weights = stage / 2)
        list(coef = coef(fit), scale = fit$scale, loglik = fit$loglik)
    """,
)
def weights(data: pd.DataFrame, terms: str) -> object:
    """Case weights: with no terms, and with an offset and a collinear term."""
    fit = rp.weibull(f"Surv(time, death) ~ {terms}", data, weights=data.stage / 2)
    return {"coef": fit.coef, "scale": fit.scale, "loglik": [fit.null_loglik, fit.loglik]}


@case(
    requirement=SURVREG,
    data=NO_EVENTS_IN_G,
    refusal=Refusal("'g' is infinite", "No one with g = 1 has an event. survreg gives a finite coefficient."),
    r="list(coef = round(coef(survival::survreg(survival::Surv(time, status) ~ x + g, data))[1:2], 2))",
)
def no_events_in_a_group(data: pd.DataFrame) -> object:
    """The likelihood has no maximum."""
    return rp.weibull("Surv(time, status) ~ x + g", data)
