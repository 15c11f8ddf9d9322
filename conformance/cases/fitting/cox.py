"""Cox regression against coxph and rms::cph."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, Published, Refusal, case, each
from conformance.cases.datasets import (
    NEAR_EQUAL,
    NO_EVENTS_IN_G,
    PBC,
    PBC_AND_TIED,
    PBC_TIED,
    SIX_TIMES,
    TUTORIAL,
    UNTIED,
    shipped,
    with_columns,
)
from conformance.cases.strategies import trials
from conformance.data import Data

COXPH = "cox equals coxph to 10 digits, standard errors included"
RISKS = "A Cox fit's baseline hazard and risks equal survfit's"
CPH = 'cox(like="cph") equals rms::cph'
HARD = "cox is right, or refuses, on hard input"

TIES = each("ties", "efron", "breslow")
WITH_G = with_columns(UNTIED, g=[0, 1, 1] * 8)


def _printed(coef: str, se: str, z: str) -> dict[str, Any]:
    figures = {"estimate": coef.split(), "se": se.split(), "z": z.split()}
    return {"published": [Published(TUTORIAL, figures)]}


@case(
    requirement=COXPH,
    data=PBC,
    variants={
        "old": {
            "terms": "age + bili + albumin",
            "case": _printed(
                coef="0.03726683 0.13531179 -1.44611854",
                se="0.009048925 0.013711323 0.221997986",
                z="4.118371 9.868617 -6.514107",
            ),
        },
        "new": {
            "terms": "age + bili + albumin + protime",
            "case": _printed(
                coef="0.03362675 0.12517886 -1.39395237 0.28602917",
                se="0.009214173 0.014406820 0.217046959 0.070536400",
                z="3.649460 8.688861 -6.422354 4.055058",
            ),
        },
    },
    r="""
        library(survival)
        table <- coef(summary(coxph(as.formula(paste("Surv(time, status == 2) ~", terms)), data)))
        list(estimate = table[, "coef"], se = table[, "se(coef)"], z = table[, "z"])
    """,
)
def tutorial(data: pd.DataFrame, terms: str) -> object:
    """The two models of the PBC reclassification analysis."""
    return rp.cox(f"Surv(time, status == 2) ~ {terms}", data).summary()[["estimate", "se", "z"]]


@case(
    requirement=COXPH,
    data=PBC,
    variants={
        f"{name}-{ties}": {"ties": ties, "case": fields}
        for name, fields in {"pbc": {"strategy": trials}, "tied": {"data": PBC_TIED}}.items()
        for ties in ("efron", "breslow", "exact")
    },
    r="""
        library(survival)
        fit <- coxph(Surv(time, death) ~ age + bili + albumin + protime + sex, data, ties = ties)
        if (ties == "exact" && fit$iter == 20) stop("After a step too far, R does not find the exact likelihood's top.")
        s <- summary(fit, conf.int = 0.9)
        table <- cbind(s$coefficients[, -2], confint(fit, level = 0.9), s$conf.int[, -2])
        colnames(table) <- c("estimate", "se", "z", "p_value", "lower", "upper", "ratio", "ratio_lower", "ratio_upper")
        list(table = table, covariance = vcov(fit), loglik = fit$loglik, aic = AIC(fit), iterations = fit$iter,
             tests = unname(c(s$logtest["test"], fit$wald.test, fit$score)), log_p = log(s$logtest[["pvalue"]]),
             risk = -expm1(-c(summary(survfit(fit, head(data, 15)), times = 2000)$cumhaz)))
    """,
)
def coxph(data: pd.DataFrame, ties: Any) -> object:
    """The summary table, the three tests, and risks at a horizon."""
    fit = rp.cox("Surv(time, death) ~ age + bili + albumin + protime + sex", data, ties=ties)
    return {
        "table": fit.summary(level=0.9),
        "covariance": fit.covariance,
        "loglik": [fit.null_loglik, fit.loglik],
        "aic": fit.aic,
        "iterations": fit.iterations,
        "tests": [fit.likelihood_ratio.statistic, fit.wald.statistic, fit.score.statistic],
        "log_p": np.log(fit.likelihood_ratio.p_value),
        "risk": fit.predict(data.head(15), horizon=2000),
    }


@case(
    requirement=RISKS,
    data=PBC_TIED,
    variants=TIES,
    r="""
        library(survival)
        fit <- coxph(Surv(time, death) ~ age + log(bili) + hepato + strata(sex) + offset(protime / 5), data,
                     weights = stage, ties = ties)
        list(coef = coef(fit), se = sqrt(diag(vcov(fit))), loglik = fit$loglik, lp = head(fit$linear.predictors, 15),
             baseline = setNames(basehaz(fit), c("cumulative_hazard", "time", "stratum")),
             at_zero = basehaz(fit, centered = FALSE)$hazard,
             risk = 1 - summary(survfit(fit, head(data, 15)), times = 2100)$surv)
    """,
)
def strata_offset_weights(data: pd.DataFrame, ties: Any) -> object:
    """Strata, an offset and case weights together, on heavily tied data."""
    formula = "Surv(time, death) ~ age + log(bili) + hepato + strata(sex) + offset(protime / 5)"
    fit = rp.cox(formula, data, weights="stage", ties=ties)
    return {
        "coef": fit.coef,
        "se": fit.se,
        "loglik": [fit.null_loglik, fit.loglik],
        "lp": fit.linear_predictor().head(15),
        "baseline": fit.baseline_hazard(),
        "at_zero": fit.baseline_hazard(centered=False).cumulative_hazard,
        "risk": fit.predict(data.head(15), horizon=2100),
    }


@case(
    requirement=COXPH,
    data=PBC_TIED,
    variants=TIES,
    r="""
        library(survival)
        formula <- Surv(time, death) ~ age + log(bili) + strata(sex, trt)
        fits <- list(weighted = coxph(formula, data, ties = ties, weights = albumin / 7),
                     model_based = coxph(formula, data, ties = ties, weights = albumin / 7, robust = FALSE),
                     robust = coxph(formula, data, ties = ties, robust = TRUE),
                     clustered = coxph(formula, data, ties = ties, cluster = id %% 40))
        lapply(fits, function(fit) c(coef(fit), sqrt(diag(vcov(fit))), fit$wald.test, use.names = FALSE))
    """,
)
def robust_errors(data: pd.DataFrame, ties: Any) -> object:
    """As in coxph, weights that are not whole, or clusters, make the standard errors robust."""
    formula = "Surv(time, death) ~ age + log(bili) + strata(sex, trt)"
    fits = {
        "weighted": rp.cox(formula, data, ties=ties, weights=data.albumin / 7),
        "model_based": rp.cox(formula, data, ties=ties, weights=data.albumin / 7, robust=False),
        "robust": rp.cox(formula, data, ties=ties, robust=True),
        "clustered": rp.cox(formula, data, ties=ties, cluster=data.id % 40),
    }
    return {name: [*fit.coef, *fit.se, fit.wald.statistic] for name, fit in fits.items()}


@case(
    requirement=COXPH,
    data=shipped("lung"),
    r="""
        library(survival)
        data <- subset(data, !is.na(ph.ecog))
        small <- coxph(Surv(time, status) ~ age + wt.loss, data)
        large <- coxph(Surv(time, status) ~ age + wt.loss + sex * ph.ecog, data)
        test <- anova(small, large)[2, ]
        list(n = large$n, events = large$nevent, coef = coef(large), test = c(test$Chisq, test$Df, test[[4]]))
    """,
)
def likelihood_ratio(data: pd.DataFrame) -> object:
    """Nested models, with missing values and a status coded 1/2."""
    data = data.dropna(subset="ph.ecog")
    small = rp.cox("Surv(time, status) ~ age + wt.loss", data)
    large = rp.cox("Surv(time, status) ~ age + wt.loss + sex * ph.ecog", data)
    test = rp.likelihood_ratio_test(small, large)
    return {
        "n": large.n,
        "events": large.n_events,
        "coef": large.coef,
        "test": [test.statistic, test.df, test.p_value],
    }


@case(
    requirement=RISKS,
    data=SIX_TIMES,
    variants={"empty": {"terms": "1"}, "offset": {"terms": "offset(x / 2)"}},
    r="""
        library(survival)
        fit <- coxph(as.formula(paste("Surv(time, status) ~", terms)), data)
        list(loglik = fit$loglik, baseline = basehaz(fit)$hazard)
    """,
)
def no_coefficients(data: pd.DataFrame, terms: str) -> object:
    """A model with nothing to estimate still has a baseline."""
    fit = rp.cox(f"Surv(time, status) ~ {terms}", data)
    return {"loglik": fit.loglik, "baseline": fit.baseline_hazard().cumulative_hazard}


@case(
    requirement=CPH,
    data=PBC,
    variants=PBC_AND_TIED,
    r="""
        library(rms)
        fit <- cph(survival::Surv(time, death) ~ rcs(age, 4) + bili + hepato + strat(sex), data)
        list(coef = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))), loglik = fit$loglik,
             center = unname(fit$means), lp = unname(head(fit$linear.predictors, 15)))
    """,
)
def cph(data: pd.DataFrame) -> object:
    """cph stops earlier than coxph, and centres every column."""
    fit = rp.cox("Surv(time, death) ~ rcs(age, 4) + bili + hepato + strat(sex)", data, like="cph")
    return {
        "coef": fit.coef,
        "se": fit.se,
        "loglik": [fit.null_loglik, fit.loglik],
        "center": fit.center,
        "lp": fit.linear_predictor().head(15),
    }


@case(
    requirement=COXPH,
    data=Data.of("three rows", time=[1, 1, 2], status=[1, 1, 0], x=[1, 0, 0]),
    evidence=Evidence.CLOSED_FORM,
    r="""
        # With r = exp(b), Breslow's likelihood is r / (r + 2)^2, and Efron's is r / ((r + 2) (r + 3) / 2).
        r <- c(breslow = 2, efron = sqrt(6))
        information <- c(2 * 2 * r[1] / (r[1] + 2)^2, 2 * r[2] / (r[2] + 2)^2 + 3 * r[2] / (r[2] + 3)^2)
        list(coef = log(r), se = 1 / sqrt(information), hazard = c(2 / (r[1] + 2), 1 / (r[2] + 2) + 2 / (r[2] + 3)))
    """,
)
def two_tied_events(data: pd.DataFrame) -> object:
    """Two tied events among three rows, solved by hand."""
    fits = [rp.cox("Surv(time, status) ~ x", data, ties="breslow"), rp.cox("Surv(time, status) ~ x", data)]
    return {
        "coef": [fit.coef["x"] for fit in fits],
        "se": [fit.se["x"] for fit in fits],
        "hazard": [fit.baseline_hazard().cumulative_hazard[0] for fit in fits],
    }


@case(
    requirement=HARD,
    data=SIX_TIMES,
    variants=TIES,
    r="""
        library(survival)
        fit <- coxph(Surv(time, status) ~ x, data, ties = ties)
        list(coef = coef(fit), se = sqrt(diag(vcov(fit))), loglik = fit$loglik,
             baseline = basehaz(fit, centered = FALSE)$hazard, martingale = residuals(fit),
             schoenfeld = residuals(fit, "schoenfeld"), score = residuals(fit, "score"))
    """,
)
def heavy_ties(data: pd.DataFrame, ties: Any) -> object:
    """The method for ties changes the fit, the baseline and the residuals."""
    fit = rp.cox("Surv(time, status) ~ x", data, ties=ties)
    return {
        "coef": fit.coef,
        "se": fit.se,
        "loglik": [fit.null_loglik, fit.loglik],
        "baseline": fit.baseline_hazard(centered=False).cumulative_hazard,
        "martingale": fit.residuals(),
        "schoenfeld": fit.residuals("schoenfeld")["x"],
        "score": fit.residuals("score")["x"],
    }


@case(
    requirement=HARD,
    data=WITH_G,
    r="""
        library(survival)
        fit <- coxph(Surv(time, status) ~ x + g, data)
        list(coef = coef(fit), center = fit$means, cph_center = rms::cph(Surv(time, status) ~ x + g, data)$means,
             lp = fit$linear.predictors, baseline = basehaz(fit)$hazard,
             risk = -expm1(-c(summary(survfit(fit, data), times = 19)$cumhaz)))
    """,
)
def centring_skips_binary_columns(data: pd.DataFrame) -> object:
    """coxph leaves a 0/1 column at 0, and cph centres it."""
    fit = rp.cox("Surv(time, status) ~ x + g", data)
    return {
        "coef": fit.coef,
        "center": fit.center,
        "cph_center": rp.cox("Surv(time, status) ~ x + g", data, like="cph").center,
        "lp": fit.linear_predictor(data),
        "baseline": fit.baseline_hazard().cumulative_hazard,
        "risk": fit.predict(data, horizon=19),
    }


@case(
    requirement=HARD,
    data=with_columns(UNTIED, status=lambda data: data.status + 1),
    r="""
        library(survival)
        fit <- coxph(Surv(time, status) ~ x, data)
        list(events = fit$nevent, coef = coef(fit), se = sqrt(diag(vcov(fit))))
    """,
)
def status_coded_1_2(data: pd.DataFrame) -> object:
    """Status 1/2 is censored/event."""
    fit = rp.cox("Surv(time, status) ~ x", data)
    return {"events": fit.n_events, "coef": fit.coef, "se": fit.se}


@case(
    requirement=HARD,
    data=WITH_G,
    r="""
        library(survival)
        fit <- coxph(Surv(time, status) ~ x + z + I(x - 2 * z) + g + strata(g), data)
        list(coef = coef(fit), se = sqrt(diag(vcov(fit))) + 0 * coef(fit))
    """,
)
def collinear(data: pd.DataFrame) -> object:
    """A term that is a sum of others, or constant in each stratum, is missing."""
    fit = rp.cox("Surv(time, status) ~ x + z + I(x - 2 * z) + g + strata(g)", data)
    return {"coef": fit.coef, "se": fit.se}


@case(
    requirement=HARD,
    data=NEAR_EQUAL,
    deviation=Deviation(
        reason='cph keeps apart times that differ by rounding error, unlike coxph. like="cph" follows it.',
        right_source="coxph on the times rounded to six decimals, which are the data as they were meant.",
        right="list(default = coef(survival::coxph(survival::Surv(round(time, 6), status) ~ x, data)))",
        convention=True,
    ),
    r="""
        coef <- coef(rms::cph(survival::Surv(time, status) ~ x, data))
        list(default = coef, like_cph = coef)
    """,
)
def near_equal_times(data: pd.DataFrame) -> object:
    """Times such as 0.3 and 3 * 0.1 are ties."""
    formula = "Surv(time, status) ~ x"
    return {"default": rp.cox(formula, data).coef, "like_cph": rp.cox(formula, data, like="cph").coef}


@case(
    requirement=HARD,
    data=NO_EVENTS_IN_G,
    variants=each("like", "coxph", "cph"),
    refusal=Refusal(
        "'g' is infinite", "The coefficient is minus infinity. coxph warns and gives -20, and cph gives -8."
    ),
    r="""
        library(survival)
        formula <- Surv(time, status) ~ x + g
        fit <- if (like == "coxph") coxph(formula, data) else rms::cph(formula, data)
        list(coef = round(coef(fit), 2))
    """,
)
def monotone_likelihood(data: pd.DataFrame, like: Any) -> object:
    """No one with g = 1 has an event."""
    return rp.cox("Surv(time, status) ~ x + g", data, like=like)


@case(
    requirement=HARD,
    data=with_columns(UNTIED, x=lambda data: data.x.mask(data.time == 44, -700)),
    deviation=Deviation(
        reason="survfit raises the baseline survival to the power exp(lp). Where an outlier moves the centre far "
        "away, that survival rounds to 1, and so every risk to 0.",
        right_source="1 - exp(-H), from the cumulative hazard in the same survfit.",
        right="""
            library(survival)
            curves <- survfit(coxph(Surv(time, status) ~ x, data), head(data, 3))
            list(risk = -expm1(-c(summary(curves, times = 19)$cumhaz)))
        """,
    ),
    r="""
        library(survival)
        list(risk = 1 - c(summary(survfit(coxph(Surv(time, status) ~ x, data), head(data, 3)), times = 19)$surv))
    """,
)
def outlier_moves_the_centre(data: pd.DataFrame) -> object:
    """One censored row has a covariate of -700."""
    return {"risk": rp.cox("Surv(time, status) ~ x", data).predict(data.head(3), horizon=19)}


@case(
    requirement=COXPH,
    data=with_columns(PBC, centre=lambda data: (data.id % 40).mask(data.id % 25 == 0)),
    r="""
        library(survival); library(rms)
        fit <- coxph(Surv(time, death) ~ rcs(age, 3) + log(bili), data, cluster = centre)
        list(n = fit$n, coef = coef(fit), se = sqrt(diag(vcov(fit))))
    """,
)
def missing_cluster(data: pd.DataFrame) -> object:
    """A row that lacks its cluster is dropped, after a spline's knots are placed."""
    fit = rp.cox("Surv(time, death) ~ rcs(age, 3) + log(bili)", data, cluster="centre")
    return {"n": fit.n, "coef": fit.coef, "se": fit.se}
