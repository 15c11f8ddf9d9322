"""The PBC reclassification analysis: does prothrombin time add to age, bilirubin and albumin?"""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Published, case
from conformance.cases.datasets import PBC, PBC_BINARY, TUTORIAL
from conformance.tolerance import Tolerance

ANALYSIS = "The published PBC analysis is reproduced, and its bootstrap is nricens's own for the same seed"


def _monte_carlo(figures: dict[str, list[str]], kind: str, spread: float) -> Published:
    """Figures from an unseeded bootstrap whose replicates have the standard deviation `spread`."""
    # From 1,000 normal replicates: sqrt(0.025 * 0.975 / 1000) / dnorm(1.96), and 1 / sqrt(2 * 1000).
    error = {"limit": 0.0845, "standard deviation": 0.0224}[kind] * spread
    reason = (
        f"The source set no seed. This is three standard errors of the difference between two such {kind}s, "
        f"each from 1,000 resamples with a spread of {spread}."
    )
    return Published(TUTORIAL, figures, Tolerance(f"Monte Carlo, {kind}", 0, round(3 * 2**0.5 * error, 4), reason))


def _printed(**figures: str) -> Published:
    return Published(TUTORIAL, {name: text.split() for name, text in figures.items()})


def _interval(lower: str, upper: str) -> Published:
    """The spread is read from the published interval itself."""
    return _monte_carlo({"nri_limits": [lower, upper]}, "limit", round((float(upper) - float(lower)) / 3.92, 3))


KM_CATEGORIES = _printed(
    estimate="0.11028068 0.05123381 0.05904686 0.06348538 0.01225156 0.09583016 0.03678329",
    sizes="312 88 144",
    all="139 7 1  17 72 6  0 5 65",
    events="9 2 0  1 21 4  0 0 51",
    nonevents="92 4 1  9 29 2  0 3 4",
)
MOVES = _printed(up="34 21 11", down="40 12 8")


@case(
    requirement=ANALYSIS,
    data=PBC_BINARY,
    published=[
        _printed(
            estimate="-0.02272727 -0.02272727 0.00000000 0.00000000 0.02272727 0.02083333 0.02083333",
            sizes="232 88 144",
            all="110 3 0  3 30 0  0 2 84",
            events="7 0 0  0 8 0  0 2 71",
            nonevents="103 3 0  3 22 0  0 0 13",
        ),
        _interval("-0.05754196", "0.08025656"),
        _monte_carlo({"nri_se": ["0.03200922"]}, "standard deviation", 0.032),
    ],
    r="""
        old <- glm(y ~ age + bili + albumin, binomial, data, x = TRUE)
        new <- glm(y ~ age + bili + albumin + protime, binomial, data, x = TRUE)
        set.seed(1)
        r <- nricens::nribin(mdl.std = old, mdl.new = new, cut = c(0.2, 0.4), niter = 1000)
        c(setNames(r$nri, c("estimate", "se", "lower", "upper")),
          lapply(list(all = r$rtab, events = r$rtab.case, nonevents = r$rtab.ctrl), unname),
          list(nri_limits = c(r$nri$Lower[1], r$nri$Upper[1]), nri_se = r$nri$Std.Error[1],
               sizes = c(sum(r$rtab), sum(r$rtab.case), sum(r$rtab.ctrl))))
    """,
)
def logistic_categories(data: pd.DataFrame) -> object:
    """Logistic models and three risk categories, refitted in 1,000 resamples."""
    old = rp.logistic("y ~ age + bili + albumin", data)
    new = rp.logistic("y ~ age + bili + albumin + protime", data)
    result = rp.nri_from_fits(old, new, cuts=[0.2, 0.4], n_boot=1000, seed=1)
    return {
        **result.to_frame(),
        **{name: table.to_numpy() for name, table in result.tables.items()},
        "nri_limits": [result["nri"].lower, result["nri"].upper],
        "nri_se": result["nri"].se,
        "sizes": [result.n, result.n_events, result.n_nonevents],
    }


@case(
    requirement=ANALYSIS,
    data=PBC,
    variants={
        "refitted": {
            "refit": True,
            "case": {"published": [KM_CATEGORIES, _interval("-0.03194805", "0.21128035")]},
        },
        "fixed-risks": {
            "refit": False,
            "case": {"published": [KM_CATEGORIES, _interval("0.038654934", "0.18500252")]},
        },
    },
    r="""
        library(nricens)
        old <- coxph(Surv(time, death) ~ age + bili + albumin, data, x = TRUE)
        new <- coxph(Surv(time, death) ~ age + bili + albumin + protime, data, x = TRUE)
        # The source has get.risk.coxph, which interpolates. On these data it gives the same categories as survfit.
        risk <- function(fit) 1 - c(summary(survfit(fit, data), times = 2000)$surv)
        set.seed(1)
        r <- if (refit) nricens(mdl.std = old, mdl.new = new, t0 = 2000, cut = c(0.2, 0.4)) else
          nricens(data$time, data$death, p.std = risk(old), p.new = risk(new), t0 = 2000, cut = c(0.2, 0.4))
        c(setNames(r$nri, c("estimate", "lower", "upper")),
          lapply(list(all = r$rtab, events = r$rtab.case, nonevents = r$rtab.ctrl), unname),
          list(nri_limits = c(r$nri$Lower[1], r$nri$Upper[1]),
               sizes = c(sum(r$rtab), sum(r$rtab.case), sum(r$rtab.ctrl))))
    """,
)
def cox_categories(data: pd.DataFrame, refit: bool) -> object:
    """Cox models and three risk categories at day 2000, by Kaplan-Meier, with 1,000 resamples."""
    old = rp.cox("Surv(time, death) ~ age + bili + albumin", data)
    new = rp.cox("Surv(time, death) ~ age + bili + albumin + protime", data)
    if refit:
        result = rp.nri_from_fits(old, new, cuts=[0.2, 0.4], horizon=2000, seed=1, like="nricens")
    else:
        risks = old.predict(horizon=2000), new.predict(horizon=2000)
        result = rp.nri(rp.Surv(data.time, data.death), risks[0], risks[1], cuts=[0.2, 0.4], horizon=2000, seed=1)
    return {
        **result.to_frame().drop(columns="se"),
        **{name: table.to_numpy() for name, table in result.tables.items()},
        "nri_limits": [result["nri"].lower, result["nri"].upper],
        "sizes": [result.n, result.n_events, result.n_nonevents],
    }


@case(
    requirement=ANALYSIS,
    data=PBC,
    variants={
        estimator: {
            "estimator": estimator,
            "case": {"published": [_printed(estimate=estimate), MOVES, limits]},
        }
        for estimator, estimate, limits in [
            (
                "km",
                "0.10070960 0.05097223 0.04973737 0.22431499 0.17334277 0.10859064 0.05885327",
                _interval("-0.04228013", "0.3810405"),
            ),
            (
                "ipw",
                "0.06361038 0.08444371 -0.02083333 0.22905909 0.14461537 0.05555556 0.07638889",
                _interval("-0.05790451", "0.3006199"),
            ),
        ]
    },
    r="""
        library(nricens)
        old <- coxph(Surv(time, death) ~ age + bili + albumin, data, x = TRUE)
        new <- coxph(Surv(time, death) ~ age + bili + albumin + protime, data, x = TRUE)
        set.seed(1)
        r <- nricens(mdl.std = old, mdl.new = new, t0 = 2000, updown = "diff", cut = 0.05, point.method = estimator)
        groups <- cbind(all = TRUE, events = data$time <= 2000 & data$death, nonevents = data$time > 2000)
        c(setNames(r$nri, c("estimate", "lower", "upper")),
          list(nri_limits = c(r$nri$Lower[1], r$nri$Upper[1]),
               up = colSums(r$up * groups), down = colSums(r$down * groups)))
    """,
)
def cox_change(data: pd.DataFrame, estimator: Any) -> object:
    """Cox models and a change in risk of more than 0.05, refitted in 1,000 resamples."""
    old = rp.cox("Surv(time, death) ~ age + bili + albumin", data)
    new = rp.cox("Surv(time, death) ~ age + bili + albumin + protime", data)
    result = rp.nri_from_fits(old, new, min_change=0.05, horizon=2000, estimator=estimator, seed=1, like="nricens")
    return {
        **result.to_frame().drop(columns="se"),
        **result.moves,
        "nri_limits": [result["nri"].lower, result["nri"].upper],
    }
