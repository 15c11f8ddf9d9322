"""The estimators that no R package has, on cohorts whose true AUC is known."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import pyimpl as rp
from conformance.case import Evidence, case, each
from conformance.cases.r_code import in_r
from conformance.cases.time_dependent.datasets import DISTINCT, log_normal_cohorts
from conformance.cases.tolerances import LARGE_SAMPLE, POSTERIOR, POSTERIOR_SAMPLE
from conformance.data import NO_DATA

TRUTH = "An estimator with no R package recovers the true AUC of a known model"
LDDP = "time_roc's Bayesian mixture with one component is the log-normal regression"

QUADRATURE_IN_R = """
    x <- seq(-9, 9, length.out = 18001)
    area <- function(cases, controls) {
        cases <- cases * dnorm(x)
        controls <- controls * dnorm(x)
        sum(cases * (cumsum(controls) - controls / 2)) / (sum(cases) * sum(controls))
    }
"""
BINORMAL_IN_R = in_r(
    QUADRATURE_IN_R,
    """
    list(auc = sapply(c(-1, 0, 0.5), function(log_t) {
        z <- (log_t + 0.7 * x) / sqrt(0.51)
        area(if (definition == "cumulative/dynamic") pnorm(z) else dnorm(z), pnorm(-z))
    }))
    """,
)


def evenly_spread(n: int) -> Any:
    """Three uniform columns that fill the cube more evenly than random numbers do, so the sampling error is small."""
    return np.outer(np.sqrt([2, 3, 5]), np.arange(1, n + 1)) % 1


def binormal_cohort(n: int) -> tuple[rp.Surv, "pd.Series[float]"]:
    """The marker and log time are standard normal, with a correlation of -0.7. A quarter of the rows are censored."""
    marker, noise, leaving = special.ndtri(evenly_spread(n))
    event_time, censoring_time = np.exp(-0.7 * marker + np.sqrt(0.51) * noise), np.exp(1 + leaving)
    return rp.Surv(np.minimum(event_time, censoring_time), event_time <= censoring_time), pd.Series(marker)


@case(
    requirement=TRUTH,
    data=NO_DATA,
    evidence=Evidence.CLOSED_FORM,
    tolerance=LARGE_SAMPLE,
    variants={
        "chambless-diao": {"estimator": "chambless_diao", "definition": "cumulative/dynamic"},
        "kernel-cumulative": {"estimator": "kernel_density", "definition": "cumulative/dynamic"},
        "mean-rank": {"estimator": "mean_rank", "definition": "incident/dynamic"},
        "fractional-polynomial": {"estimator": "fractional_polynomial", "definition": "incident/dynamic"},
    },
    r=BINORMAL_IN_R,
)
def binormal(data: pd.DataFrame, estimator: str, definition: Any) -> object:
    """The marker and log time are standard normal, with a correlation of -0.7."""
    surv, marker = binormal_cohort(250_000)
    result = rp.time_roc(surv, marker, np.exp([-1, 0, 0.5]), estimator, definition=definition, n_boot=0)
    return {"auc": result.table.estimate}


@case(
    requirement=TRUTH,
    data=NO_DATA,
    evidence=Evidence.CLOSED_FORM,
    tolerance=POSTERIOR_SAMPLE,
    variants={"cumulative": {"definition": "cumulative/dynamic"}, "incident": {"definition": "incident/dynamic"}},
    r=BINORMAL_IN_R,
)
def mixture(data: pd.DataFrame, definition: Any) -> object:
    """A Bayesian mixture of three components, in a binormal cohort."""
    (surv, marker), sampler = binormal_cohort(4000), rp.Sampler(components=3, chains=1, warmup=60, draws=200)
    result = rp.time_roc(surv, marker, np.exp([-1, 0, 0.5]), "lddp", definition=definition, sampler=sampler, seed=1)
    return {"auc": result.table.estimate}


@case(
    requirement=TRUTH,
    data=NO_DATA,
    evidence=Evidence.CLOSED_FORM,
    tolerance=LARGE_SAMPLE,
    variants=each("model", "cox", "aalen"),
    r=in_r(
        QUADRATURE_IN_R,
        """
        hazard <- if (model == "cox") exp(x) else 2 * pnorm(x)
        list(auc = sapply(c(0.3, 1), function(t) area(1 - exp(-t * hazard), exp(-t * hazard))))
        """,
    ),
)
def absolute_risk(data: pd.DataFrame, model: str) -> object:
    """The binormal model fits neither kind of hazard, so each is given a cohort that it does fit."""
    u, v, w = evenly_spread(250_000)
    marker = special.ndtri(u) if model == "cox" else u
    event_time = -np.log(v) / (np.exp(marker) if model == "cox" else 2 * marker)
    surv = rp.Surv(np.minimum(event_time, 4 * w), event_time <= 4 * w)
    return {"auc": rp.time_roc(surv, marker, [0.3, 1], "absolute_risk", model=model, n_boot=0).table.estimate}


@case(
    requirement=TRUTH,
    data=NO_DATA,
    evidence=Evidence.CLOSED_FORM,
    tolerance=LARGE_SAMPLE,
    r="""
        # Given log T = u the marker is normal with mean -0.7 u and variance 0.51, and controls have u > 1.
        auc <- function(log_t) integrate(function(u) pnorm(0.7 * (u - log_t) / sqrt(1.02)) * dnorm(u), 1, Inf,
                                         rel.tol = 1e-12)$value / pnorm(-1)
        list(auc = sapply(c(-1, 0), auc))
    """,
)
def incident_static(data: pd.DataFrame) -> object:
    """Events at log t = -1 and 0, against those free of the event at log t = 1, in a binormal cohort."""
    surv, marker = binormal_cohort(250_000)
    result = rp.time_roc(surv, marker, np.exp([-1, 0]), definition="incident/static", static_horizon=np.e)
    return {"auc": result.to_frame().estimate}


@case(
    requirement=TRUTH,
    data=NO_DATA,
    evidence=Evidence.CLOSED_FORM,
    tolerance=LARGE_SAMPLE,
    r="""
        auc <- 0.5 + 2 / pi * asin(0.7 / sqrt(2))
        list(case_cohort = auc, missing = auc)
    """,
)
def sampled(data: pd.DataFrame) -> object:
    """A binormal cohort at t = 1, with the marker kept in a random third and in all events, or in all high rows."""
    (surv, marker), third = binormal_cohort(250_000), rp.RandomStream(1).runif(250_000) < 1 / 3
    designs: dict[str, Any] = {
        "case_cohort": (marker.where(third | surv.event), rp.CaseCohort(third)),
        "missing": (marker.where(third | (marker > 0)), rp.MissingAtRandom(marker > 0)),
    }
    return {name: rp.time_roc(surv, x, 1, sampling=way, n_boot=0)[1].value for name, (x, way) in designs.items()}


@case(
    requirement=LDDP,
    data=DISTINCT,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=POSTERIOR,
    strategy=log_normal_cohorts,
    variants={"cumulative": {"definition": "cumulative/dynamic"}, "incident": {"definition": "incident/dynamic"}},
    r="""
        library(survival)
        fit <- survreg(Surv(time, death) ~ marker, data, dist = "lognormal")
        psi <- (1 + sign(outer(data$marker, data$marker, "-"))) / 2
        list(auc = sapply(c(1000, 2000), function(t) {
            z <- (log(t) - predict(fit, type = "lp")) / fit$scale
            cases <- if (definition == "cumulative/dynamic") pnorm(z) else dnorm(z)
            drop(cases %*% psi %*% pnorm(-z)) / (sum(cases) * sum(pnorm(-z)))
        }))
    """,
)
def one_component(data: pd.DataFrame, definition: Any) -> object:
    """The posterior mean approaches the AUC of survreg's fit."""
    surv, sampler = rp.Surv(data.time, data.death), rp.Sampler(components=1, warmup=50, draws=300)
    result = rp.time_roc(surv, data.marker, [1000, 2000], "lddp", definition=definition, sampler=sampler, seed=1)
    return {"auc": result.table.estimate}
