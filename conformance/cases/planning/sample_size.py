"""The size of an external validation against pmvalsampsize."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case
from conformance.cases.datasets import PBC_BINARY
from conformance.cases.strategies import resamples
from conformance.cases.tolerances import SIMULATED
from conformance.data import NO_DATA

LIKE = 'validation_sample_size(like="pmvalsampsize") gives that package\'s sizes, for the same seed'
EXACTLY = "validation_sample_size solves the criteria of Riley et al. 2021"


@case(
    requirement=LIKE,
    data=NO_DATA,
    r="""
        plan <- pmvalsampsize::pmvalsampsize("b", prevalence = 0.018, cstatistic = 0.8, lpnormal = c(-5, 2.5),
                                             oeciwidth = 1, threshold = 0.08, sensitivity = 0.53, specificity = 0.96)
        list(sizes = unname(plan$results_table[, "Samp_size"]), events = ceiling(plan$events),
             se = with(plan, c(se_oe, se_cslope, se_st_nb)), net_benefit = plan$standardised_nb)
    """,
)
def heart_valve(data: pd.DataFrame) -> object:
    """The package's own example, with its default seed and million simulated patients."""
    plan = rp.validation_sample_size(
        0.018,
        0.8,
        lp_normal=(-5, 2.5),
        oe_width=1,
        threshold=0.08,
        sensitivity=0.53,
        specificity=0.96,
        like="pmvalsampsize",
    )
    return {
        "sizes": [*plan.table["n"], plan.n],
        "events": plan.n_events,
        "se": plan.table["se"].drop("auroc").to_numpy(),
        "net_benefit": plan.table["anticipated"]["standardized_net_benefit"],
    }


@case(
    requirement=LIKE,
    data=NO_DATA,
    variants={
        "normal": {"normal": [-0.4, 1.3], "beta": None},
        "beta-rising": {"normal": None, "beta": [1.33, 1.75]},
        "beta-falling": {"normal": None, "beta": [4, 2.5]},
        "beta-u-shaped": {"normal": None, "beta": [0.5, 0.5]},
        "beta-j-shaped": {"normal": None, "beta": [2, 0.8]},
    },
    r="""
        given <- Filter(length, list(lpnormal = normal, lpbeta = beta))
        plan <- do.call(pmvalsampsize::pmvalsampsize, c(given, type = "b", prevalence = 0.43, cstatistic = 0.77,
            oe = 0.9, cslope = 0.8, threshold = 0.35, oeciwidth = 0.22, csciwidth = 0.03, cstatciwidth = 0.05,
            nbciwidth = 0.15, simobs = 20000, seed = 11))
        list(sizes = unname(plan$results_table[, "Samp_size"]), accuracy = c(plan$sensitivity, plan$specificity))
    """,
)
def simulated(data: pd.DataFrame, normal: Any, beta: Any) -> object:
    """Sensitivity and specificity come from simulated outcomes. A narrow slope makes the size show every draw."""
    plan = rp.validation_sample_size(
        0.43,
        0.77,
        lp_normal=normal,
        risk_beta=beta,
        oe_ratio=0.9,
        slope=0.8,
        threshold=0.35,
        oe_width=0.22,
        slope_width=0.03,
        auc_width=0.05,
        net_benefit_width=0.15,
        like="pmvalsampsize",
        n_simulated=20_000,
        seed=11,
    )
    return {"sizes": [*plan.table["n"], plan.n], "accuracy": [plan.sensitivity, plan.specificity]}


@case(
    requirement=EXACTLY,
    data=NO_DATA,
    tolerance=SIMULATED,
    r="""
        sizes <- function(...) unname(pmvalsampsize::pmvalsampsize("b", prevalence = 0.3, cstatistic = 0.75,
                                                                   simobs = 1e5, ...)$results_table[1:3, "Samp_size"])
        list(normal = sizes(lpnormal = c(-1, 1)), beta = sizes(lpbeta = c(2, 4.5)),
             from_auc = sizes(lpcstat = -1.3, tolerance = 0.01))
    """,
)
def defaults(data: pd.DataFrame) -> object:
    """Each way of describing the risks. With none, they follow from the AUC, and need no starting value."""
    plans = {
        "normal": rp.validation_sample_size(0.3, 0.75, lp_normal=(-1, 1)),
        "beta": rp.validation_sample_size(0.3, 0.75, risk_beta=(2, 4.5)),
        "from_auc": rp.validation_sample_size(0.3, 0.75),
    }
    return {name: plan.table["n"].to_numpy() for name, plan in plans.items()}


@case(
    requirement=EXACTLY,
    data=NO_DATA,
    evidence=Evidence.CLOSED_FORM,
    r="""
        # For uniform risks, E[p (1 - p) logit(p)^2] = (pi^2 - 6) / 18. At a threshold of 1/2, sensitivity and
        # specificity are 3/4, and n times the variance of the standardised net benefit is 1.
        z <- qnorm(0.95)
        n <- c(oe = (z / asinh(0.1))^2, slope = 18 / (pi^2 - 6) * (z / 0.1)^2, net_benefit = (z / 0.1)^2)
        list(n = unname(ceiling(n)), accuracy = c(3, 3) / 4, slope_width = 2 * z * sqrt(18 / (pi^2 - 6) / 500))
    """,
)
def uniform_risks(data: pd.DataFrame) -> object:
    """Risks that are uniform between 0 and 1, with 90% intervals."""
    plan = rp.validation_sample_size(0.5, 5 / 6, risk_beta=(1, 1), threshold=0.5, level=0.9)
    return {
        "n": plan.table["n"].drop("auroc").to_numpy(),
        "accuracy": [plan.sensitivity, plan.specificity],
        "slope_width": plan.widths(500)["calibration_slope"],
    }


@case(
    requirement=EXACTLY,
    data=PBC_BINARY,
    strategy=resamples(PBC_BINARY),
    evidence=Evidence.TRANSCRIPTION,
    r="""
        # glm's variance of the slope, where each patient's outcome is their true risk.
        lp <- -1.2 + 1.5 * log(data$bili)
        a <- uniroot(function(a) mean(plogis(a + 0.7 * lp)) - 0.9 * mean(plogis(lp)), c(-5, 5), tol = 1e-14)$root
        risk <- plogis(a + 0.7 * lp)
        fit <- glm(risk ~ lp, quasibinomial, start = c(a, 0.7))
        variance <- nrow(data) * summary(fit)$cov.unscaled[2, 2]
        list(n = ceiling(variance * (qnorm(0.975) / 0.1)^2), width = 2 * qnorm(0.975) * sqrt(variance / 500),
             sensitivity = weighted.mean(plogis(lp) >= 0.3, risk))
    """,
)
def pilot_risks(data: pd.DataFrame) -> object:
    """The risks of some similar patients, from a model that is expected to be miscalibrated."""
    risks = 1 / (1 + np.exp(1.2 - 1.5 * np.log(data.bili)))
    plan = rp.validation_sample_size(0.38, 0.85, risk=risks, slope=0.7, oe_ratio=0.9, threshold=0.3)
    return {
        "n": plan.table["n"]["calibration_slope"],
        "width": plan.widths(500)["calibration_slope"],
        "sensitivity": plan.sensitivity,
    }


@case(
    requirement=EXACTLY,
    data=NO_DATA,
    deviation=Deviation(
        reason="pmvalsampsize rounds the standard error of net benefit to three decimals, here from 0.0026 to 0.003, "
        "and so asks for 28% too few patients.",
        right_source="The paper's formula, with the standard error that gives the wanted width.",
        right="list(n = ceiling((0.75 * 0.25 / 0.5 * 2 + 0.25^2 / 0.25) / (0.01 / 2 / qnorm(0.975))^2))",
        convention=True,
    ),
    r="""
        plan <- pmvalsampsize::pmvalsampsize("b", prevalence = 0.5, cstatistic = 0.8, lpnormal = c(0, 1), simobs = 100,
                                             threshold = 0.5, sensitivity = 0.75, specificity = 0.75, nbciwidth = 0.01)
        list(n = plan$sample_size)
    """,
)
def narrow_net_benefit(data: pd.DataFrame) -> object:
    """A precise net benefit."""
    plan = rp.validation_sample_size(
        0.5, 0.8, threshold=0.5, sensitivity=0.75, specificity=0.75, net_benefit_width=0.01
    )
    return {"n": plan.n}
