"""The best cutoff of a marker, and its corrected p-values, against maxstat."""

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case
from conformance.cases.datasets import PBC, PBC_AND_TIED, PBC_TIED, first
from conformance.data import Data

MAXSTAT = "best_cutoff equals maxstat::maxstat.test to 10 digits"
LEVEL = "The p-value of best_cutoff holds its level"
SIX = Data.of("six invented deaths", time=[6, 4, 5, 1, 3, 2], status=[1] * 6, marker=[1, 1, 1, 2, 2, 2])


@case(
    requirement=MAXSTAT,
    data=PBC,
    variants=PBC_AND_TIED,
    r="""
        library(survival)
        test <- function(pmethod) maxstat::maxstat.test(
          Surv(time, death) ~ chol, data, smethod = "LogRank", pmethod = pmethod, minprop = 0.2, maxprop = 0.7)
        best <- test("Lau92")
        list(cutoff = unname(best$estimate), statistic = unname(best$statistic), cutoffs = best$cuts,
             statistics = best$stats, lausen_1992 = unname(best$p.value), lausen_1994 = unname(test("Lau94")$p.value))
    """,
)
def approximations(data: pd.DataFrame) -> object:
    """The statistic at every cutoff, and both normal approximations."""
    surv = rp.Surv(data.time, data.death)
    best = rp.best_cutoff(surv, data.chol, min_share=0.2, max_share=0.7, method="lausen_1992", nan_policy="omit")
    other = rp.best_cutoff(surv, data.chol, min_share=0.2, max_share=0.7, method="lausen_1994", nan_policy="omit")
    return {
        "cutoff": best.cutoff,
        "statistic": best.statistic,
        "cutoffs": best.table.index.to_numpy(),
        "statistics": best.table.statistic,
        "lausen_1992": best.p_value,
        "lausen_1994": other.p_value,
    }


@case(
    requirement=MAXSTAT,
    data=first(PBC, 90),
    variants={"pbc": {}, "tied": {"case": {"data": first(PBC_TIED, 90)}}},
    r="""
        library(survival)
        test <- function(...) maxstat::maxstat.test(Surv(time, death) ~ age, data, smethod = "LogRank", ...)
        bound <- test(pmethod = "HL")
        set.seed(1)
        list(permutation = test(pmethod = "condMC", B = 2000)$p.value, bound = bound$p.value,
             cutoff = unname(bound$estimate), statistic = unname(bound$statistic))
    """,
)
def conditional(data: pd.DataFrame) -> object:
    """The same permutations from the same seed, and Hothorn and Lausen's bound with its rounded scores."""
    surv = rp.Surv(data.time, data.death)
    bound = rp.best_cutoff(surv, data.age, method="hothorn_lausen", like="maxstat")
    permutation = rp.best_cutoff(surv, data.age, n_sim=2000, seed=1, like="maxstat")
    return {
        "permutation": permutation.p_value,
        "bound": bound.p_value,
        "cutoff": bound.cutoff,
        "statistic": bound.statistic,
    }


@case(
    requirement=LEVEL,
    data=SIX,
    deviation=Deviation(
        reason="maxstat counts only permutations whose statistic is strictly above the one observed, so its p-value "
        'can be 0. Here those that equal it count, and so does the order observed. like="maxstat" gives its count.',
        right_source="The same permutations, of which those count that leave the first three deaths on one side.",
        right="""
            set.seed(1)
            order <- 1:6
            apart <- replicate(999, { order <<- order[order(runif(6))]; sum(order[1:3] <= 3) %in% c(0, 3) })
            list(default = (sum(apart) + 1) / 1000)
        """,
    ),
    r="""
        set.seed(1)
        p <- maxstat::maxstat.test(survival::Surv(time, status) ~ marker, data, smethod = "LogRank",
                                   pmethod = "condMC", B = 999, iscores = TRUE)$p.value
        list(default = p, like_maxstat = p)
    """,
)
def most_extreme(data: pd.DataFrame) -> object:
    """Two of the 20 ways to part six rows in halves are as extreme as this one. Whole scores keep R's ties exact."""
    surv = rp.Surv(data.time, data.status)
    return {
        "default": rp.best_cutoff(surv, data.marker, n_sim=999, seed=1).p_value,
        "like_maxstat": rp.best_cutoff(surv, data.marker, n_sim=999, seed=1, like="maxstat").p_value,
    }


@case(
    requirement=LEVEL,
    data=SIX,
    evidence=Evidence.CLOSED_FORM,
    r="list(cutoff = 1, p_value = 2 / choose(6, 3))",
)
def one_cutoff(data: pd.DataFrame) -> object:
    """With one cutoff to try, the bound is the exact p-value."""
    best = rp.best_cutoff(rp.Surv(data.time, data.status), data.marker, method="hothorn_lausen")
    return {"cutoff": best.cutoff, "p_value": best.p_value}
