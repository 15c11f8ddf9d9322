"""The size of a development study against pmsampsize."""

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case
from conformance.data import NO_DATA
from conformance.tolerance import ITERATIVE

SAME = "development_sample_size gives the sizes of pmsampsize"
LIKE = (
    'development_sample_size(like="pmsampsize") gives that package\'s sizes where it rounds, simulates or stops early'
)
RIGHT = "development_sample_size solves the criteria of Riley et al. 2019"


@case(
    requirement=SAME,
    data=NO_DATA,
    r="""
        plan <- pmsampsize::pmsampsize("b", csrsquared = 0.288, parameters = 24, prevalence = 0.174, shrinkage = 0.85)
        with(plan, list(sizes = unname(results_table[, 1]), events = events, r2 = c(max_r2a, nag_r2),
                        shrinkage = final_shrinkage))
    """,
)
def binary(data: pd.DataFrame) -> object:
    """A binary outcome, with Cox and Snell's R²."""
    plan = rp.development_sample_size(24, prevalence=0.174, r2=0.288, shrinkage=0.85)
    return {
        "sizes": [*plan.table["n"], plan.n],
        "events": plan.table["events"].max(),
        "r2": [plan.max_r2, plan.nagelkerke_r2],
        "shrinkage": plan.shrinkage,
    }


@case(
    requirement=SAME,
    data=NO_DATA,
    r="""
        survival <- pmsampsize::pmsampsize("s", csrsquared = 0.051, parameters = 30, rate = 0.065, timepoint = 2,
                                           meanfup = 2.07)
        continuous <- pmsampsize::pmsampsize("c", rsquared = 0.2, parameters = 25, intercept = 1.9, sd = 0.6)
        list(survival = c(survival$sample_size, ceiling(survival$events)),
             continuous = unname(continuous$results_table[-4, 1]))
    """,
)
def survival_and_continuous(data: pd.DataFrame) -> object:
    """The package's own examples, in which the margin of the mean does not decide."""
    survival = rp.development_sample_size(30, rate=0.065, mean_follow_up=2.07, horizon=2, r2=0.051)
    continuous = rp.development_sample_size(25, mean=1.9, sd=0.6, r2=0.2)
    return {"survival": [survival.n, survival.n_events], "continuous": [*continuous.table["n"][:3], continuous.n]}


@case(
    requirement=LIKE,
    data=NO_DATA,
    r="""
        plans <- list(
            binary = pmsampsize::pmsampsize("b", nagrsquared = 0.15, parameters = 12, prevalence = 0.013),
            survival = pmsampsize::pmsampsize("s", nagrsquared = 0.6, parameters = 7, rate = 0.0651, timepoint = 5,
                                              meanfup = 2.07),
            few = pmsampsize::pmsampsize("c", rsquared = 0.5, parameters = 3, intercept = 1, sd = 2, mmoe = 1.05),
            negative = pmsampsize::pmsampsize("c", rsquared = 0.7, parameters = 40, intercept = -1, sd = 2))
        c(lapply(plans, function(plan) unname(plan$results_table[, 1])), max_r2 = plans$survival$max_r2a)
    """,
)
def like_pmsampsize(data: pd.DataFrame) -> object:
    """An R² from Nagelkerke's is rounded to three decimals, and only a binary outcome is held to the margin."""
    plans = {
        "binary": rp.development_sample_size(12, prevalence=0.013, nagelkerke_r2=0.15, like="pmsampsize"),
        "survival": rp.development_sample_size(
            7, rate=0.0651, mean_follow_up=2.07, horizon=5, nagelkerke_r2=0.6, like="pmsampsize"
        ),
        "few": rp.development_sample_size(3, mean=1, sd=2, r2=0.5, margin=0.05, like="pmsampsize"),
        "negative": rp.development_sample_size(40, mean=-1, sd=2, r2=0.7, like="pmsampsize"),
    }
    return {name: [*plan.table["n"], plan.n] for name, plan in plans.items()} | {"max_r2": plans["survival"].max_r2}


@case(
    requirement=LIKE,
    data=NO_DATA,
    r="""
        plan <- pmsampsize::pmsampsize("b", cstatistic = 0.89, parameters = 24, prevalence = 0.174, seed = 7)
        list(sizes = unname(plan$results_table[, 1]), r2 = plan$rsquared)
    """,
)
def simulated_from_auc(data: pd.DataFrame) -> object:
    """The R² is that of a fit to a million random patients."""
    plan = rp.development_sample_size(24, prevalence=0.174, auc=0.89, seed=7, like="pmsampsize")
    return {"sizes": [*plan.table["n"], plan.n], "r2": plan.r2}


@case(
    requirement=RIGHT,
    data=NO_DATA,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r="""
        shift <- sqrt(2) * qnorm(0.89)
        gain <- function(x) {
            case <- dnorm(x, shift); control <- dnorm(x); all <- 0.174 * case + 0.826 * control
            0.174 * case * log(case / all) + 0.826 * control * log(control / all)
        }
        r2 <- 1 - exp(-2 * integrate(gain, -12, 14, rel.tol = 1e-12)$value)
        list(r2 = r2, n = pmsampsize::pmsampsize("b", csrsquared = r2, parameters = 24, prevalence = 0.174)$sample_size)
    """,
)
def integrated_from_auc(data: pd.DataFrame) -> object:
    """The R² is that of the population from which pmsampsize draws."""
    plan = rp.development_sample_size(24, prevalence=0.174, auc=0.89)
    return {"r2": plan.r2, "n": plan.n}


@case(
    requirement=RIGHT,
    data=NO_DATA,
    r="""
        list(continuous = pmsampsize::pmsampsize("c", rsquared = 0.5, parameters = 10, intercept = 1,
                                                 sd = 2)$sample_size,
             survival = pmsampsize::pmsampsize("s", csrsquared = 0.3, parameters = 3, rate = 0.1, timepoint = 5,
                                               meanfup = 3)$sample_size)
    """,
    deviation=Deviation(
        "pmsampsize does not hold the mean to its margin. For a continuous outcome its search ends after adding one "
        "patient, and for a survival outcome it only reports the limits.",
        "the first size at which pmsampsize's own limits are within the margin",
        """
            n <- 12:5000
            lowest <- 1 - exp(-5 * (0.1 - qnorm(0.975) * sqrt(0.1 / (3 * n))))
            list(continuous = min(n[qt(0.975, n - 11) * 2 * sqrt(0.5 / n) <= 0.1]),
                 survival = min(n[1 - exp(-0.5) - lowest <= 0.05]))
        """,
    ),
)
def margin_decides(data: pd.DataFrame) -> object:
    """A strong model with few parameters overfits little, so the precision of the mean sets the size."""
    return {
        "continuous": rp.development_sample_size(10, mean=1, sd=2, r2=0.5).n,
        "survival": rp.development_sample_size(3, rate=0.1, mean_follow_up=3, horizon=5, r2=0.3).n,
    }


@case(
    requirement=RIGHT,
    data=NO_DATA,
    evidence=Evidence.CLOSED_FORM,
    r="list(max_r2 = 3 / 4, n = ceiling(c(10 / (0.1 * log(3 / 2)), 10 / (log(80 / 53) / 9), (qnorm(0.975) / 0.2)^2)))",
)
def half_have_the_event(data: pd.DataFrame) -> object:
    """An R² of 0.3 is 0.4 of its maximum, so an optimism of 0.05 is a shrinkage factor of 8 / 9."""
    plan = rp.development_sample_size(10, prevalence=0.5, nagelkerke_r2=0.4, margin=0.1)
    return {"max_r2": plan.max_r2, "n": plan.table["n"].to_numpy()}
