"""The concordance of fits, against survival::concordance of the same fits in R."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, case
from conformance.cases.datasets import PBC_TIED, with_columns

SURVIVAL = "The concordance of a fit and its standard error equal survival::concordance to 10 digits"
FAMILIES = with_columns(PBC_TIED, family=lambda data: data.id % 90, w=lambda data: data.age / 40)


def _numbers(c: rp.Concordance) -> dict[str, float]:
    return {"c": c.value, "se": c.se, "n": c.n}


@case(
    requirement=SURVIVAL,
    data=FAMILIES,
    variants={
        "missing": {"terms": "age + log(chol)"},
        "tied-risks": {"terms": "sex + factor(stage) + edema"},
        "strata": {"terms": "age + log(bili) + strata(sex)"},
        "offset": {"terms": "age + offset(log(bili))"},
    },
    r="""
        library(survival)
        fit <- coxph(as.formula(paste("Surv(time, death) ~", terms)), data)
        lapply(list(harrell = concordance(fit), uno = concordance(fit, timewt = "n/G2", ymax = 2000)),
               function(c) list(c = c$concordance, se = sqrt(c$var), n = c$n))
    """,
)
def cox(data: pd.DataFrame, terms: str) -> object:
    """Pairs are within the fit's strata."""
    fit = rp.cox(f"Surv(time, death) ~ {terms}", data)
    return {"harrell": _numbers(rp.concordance(fit)), "uno": _numbers(rp.concordance(fit, method="uno", horizon=2000))}


@case(
    requirement=SURVIVAL,
    data=FAMILIES,
    r="""
        library(survival)
        a <- coxph(Surv(time, death) ~ age + log(bili) + strata(sex), data, weights = w, cluster = family)
        b <- coxph(Surv(time, death) ~ albumin + strata(sex), data, weights = w, cluster = family)
        a <- concordance(a, influence = 1)
        b <- concordance(b, influence = 1)
        list(one = list(c = a$concordance, se = sqrt(a$var), n = a$n),
             difference = a$concordance - b$concordance, se = sqrt(sum((a$dfbeta - b$dfbeta)^2)))
    """,
)
def weights_and_clusters(data: pd.DataFrame) -> object:
    """One fit and the difference of two, with the fits' own weights and clusters. R's `concordance(a, b)` fails."""
    a = rp.cox("Surv(time, death) ~ age + log(bili) + strata(sex)", data, weights="w", cluster="family")
    b = rp.cox("Surv(time, death) ~ albumin + strata(sex)", data, weights="w", cluster="family")
    difference = rp.compare_concordance(a, b)["difference"]
    return {"one": _numbers(rp.concordance(a)), "difference": difference.value, "se": difference.se}


@case(
    requirement=SURVIVAL,
    data=FAMILIES,
    r="""
        library(survival)
        fits <- list(weibull = survreg(Surv(time, death) ~ age + log(bili), data),
                     weighted_weibull = survreg(Surv(time, death) ~ age + log(bili), data, weights = w),
                     logistic = glm(death ~ sex + factor(stage), binomial, data),
                     weighted_probit = glm(death ~ age + log(bili), binomial("probit"), data, weights = stage))
        lapply(lapply(fits, concordance), function(c) list(c = c$concordance, se = sqrt(c$var), n = c$n))
    """,
)
def other_families(data: pd.DataFrame) -> object:
    """A higher predictor is a longer time in a Weibull fit, and a higher risk in a logistic one."""
    fits: dict[str, Any] = {
        "weibull": rp.weibull("Surv(time, death) ~ age + log(bili)", data),
        "weighted_weibull": rp.weibull("Surv(time, death) ~ age + log(bili)", data, weights="w"),
        "logistic": rp.logistic("death ~ sex + factor(stage)", data),
        "weighted_probit": rp.logistic("death ~ age + log(bili)", data, link="probit", weights="stage"),
    }
    return {name: _numbers(rp.concordance(fit)) for name, fit in fits.items()}


@case(
    requirement=SURVIVAL,
    data=FAMILIES,
    r="""
        eta <- predict(rms::lrm(stage ~ age + albumin, data))
        c <- survival::concordance(stage ~ eta, data)
        list(c = c$concordance, se = sqrt(c$var), n = c$n)
    """,
)
def ordinal(data: pd.DataFrame) -> object:
    """Patients at different levels are compared."""
    return _numbers(rp.concordance(rp.proportional_odds("stage ~ age + albumin", data)))


@case(
    requirement=SURVIVAL,
    data=FAMILIES,
    r="""
        library(survival)
        both <- concordance(coxph(Surv(time, death) ~ age, data, cluster = family),
                            coxph(Surv(time, death) ~ albumin + log(bili), data, cluster = family), ymax = 3000)
        list(c = unname(coef(both)), se = unname(sqrt(diag(vcov(both)))), covariance = vcov(both)[1, 2])
    """,
)
def two_fits(data: pd.DataFrame) -> object:
    """Two fits to the same clusters."""
    a, b = (rp.cox(f"Surv(time, death) ~ {terms}", data, cluster="family") for terms in ("age", "albumin + log(bili)"))
    both = rp.compare_concordance(a, b, horizon=3000)
    return {"c": [both.a.value, both.b.value], "se": [both.a.se, both.b.se], "covariance": both.covariance}


@case(
    requirement=SURVIVAL,
    data=FAMILIES,
    deviation=Deviation(
        reason="Given two weighted fits, concordance multiplies each row's squared influence by its weight once more. "
        "Its errors then differ from those of each fit alone, and grow with the unit of the weights.",
        right_source="The concordance of each fit alone.",
        right="""
            library(survival)
            fits <- list(coxph(Surv(time, death) ~ age, data, weights = w),
                         coxph(Surv(time, death) ~ bili, data, weights = w))
            list(se = sapply(fits, function(fit) sqrt(concordance(fit)$var)))
        """,
    ),
    r="""
        library(survival)
        both <- concordance(coxph(Surv(time, death) ~ age, data, weights = w),
                            coxph(Surv(time, death) ~ bili, data, weights = w))
        list(c = unname(coef(both)), se = unname(sqrt(diag(vcov(both)))))
    """,
)
def two_weighted_fits(data: pd.DataFrame) -> object:
    """The standard errors of two fits with the same weights."""
    a, b = (rp.cox(f"Surv(time, death) ~ {x}", data, weights="w") for x in ("age", "bili"))
    both = rp.compare_concordance(a, b)
    return {"c": [both.a.value, both.b.value], "se": [both.a.se, both.b.se]}


@case(
    requirement=SURVIVAL,
    data=FAMILIES,
    deviation=Deviation(
        reason="Linear predictors that are equal but for rounding error count as different in R's concordance, so that "
        "rounding decides whether such a pair is concordant. Equal patients can meet this too, as under poly().",
        right_source="The concordance of the rounded linear predictor.",
        right="""
            library(survival)
            points <- with(data, stage + 2 * spiders + 3 * hepato)
            list(c = concordance(Surv(time, death) ~ points, data, reverse = TRUE)$concordance)
        """,
    ),
    r="""
        library(survival)
        fit <- coxph(Surv(time, death) ~ stage + spiders + hepato, data, init = 1:3 / 10, iter.max = 0)
        list(c = concordance(fit)$concordance)
    """,
)
def ties_lost_to_rounding(data: pd.DataFrame) -> object:
    """Coefficients of 0.1, 0.2 and 0.3, whose sums are equal only on paper."""
    fit = rp.cox("Surv(time, death) ~ stage + spiders + hepato", data, init=[0.1, 0.2, 0.3], max_iterations=0)
    return {"c": rp.concordance(fit).value}
