"""Venkatraman's test, Obuchowski's variance and the power of ROC studies, against pROC."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case, each
from conformance.cases.discrimination.datasets import ASAH
from conformance.data import NO_DATA

VENKATRAMAN = "venkatraman_test equals pROC::roc.test, for the same seed"
OBUCHOWSKI = "obuchowski_variance is Obuchowski and McClish's variance"
POWER = "roc_power, compare_roc_power and binormal_power equal pROC::power.roc.test"


@case(
    requirement=VENKATRAMAN,
    data=ASAH,
    r="""
        curve <- function(rows, marker) pROC::roc(data$y[rows], -marker[rows], levels = 0:1, direction = ">")
        test <- function(a, b, paired) {
            set.seed(2)
            found <- pROC::roc.test(a, b, method = "venkatraman", boot.n = 60, paired = paired)
            unname(c(found$statistic, found$p.value))
        }
        list(paired = test(curve(-1, data$a), curve(-1, data$b), TRUE),
             unpaired = test(curve(1:50, data$a), curve(51:113, data$a), FALSE))
    """,
)
def venkatraman_like_proc(data: pd.DataFrame) -> object:
    """Tied markers that fall with the risk, of the same patients and of two cohorts."""
    outcome, a, b = data.y.map({0: "good", 1: "poor"}), -data.a, -data.b.mask(np.arange(len(data)) == 0)
    paired = rp.venkatraman_test(
        outcome, a, b, n_permutations=60, direction="lower", positive="poor", seed=2, like="pROC", nan_policy="omit"
    )
    unpaired = rp.venkatraman_test(
        data.y[:50], a[:50], a[50:], y_b=data.y[50:], n_permutations=60, direction="lower", seed=2, like="pROC"
    )
    return {"paired": [paired.statistic, paired.p_value], "unpaired": [unpaired.statistic, unpaired.p_value]}


@case(
    requirement=VENKATRAMAN,
    data=ASAH,
    variants={"paired": {"paired": True}, "unpaired": {"paired": False}},
    r="""
        data <- data[order(data$y), ][-113, ]
        rows <- if (paired) list(1:112, 1:112) else list(seq(1, 112, 2), seq(2, 112, 2))
        set.seed(2)
        curves <- Map(function(rows, marker) pROC::roc(data$y[rows], rank(marker[rows], ties.method = "random"),
                                                       levels = 0:1, direction = "<"), rows, data[c("a", "b")])
        found <- pROC::roc.test(curves[[1]], curves[[2]], method = "venkatraman", boot.n = 60, paired = paired)
        list(statistic = unname(found$statistic), p_value = found$p.value)
    """,
)
def venkatraman(data: pd.DataFrame, paired: bool) -> object:
    """The default is pROC's test once ties are ranked at random, if any two cohorts have classes of the same sizes."""
    first = second = data.sort_values("y", kind="stable").head(112)
    if not paired:
        first, second = first[::2], second[1::2]
    test = rp.venkatraman_test(first.y, first.a, second.b, y_b=None if paired else second.y, n_permutations=60, seed=2)
    return {"statistic": test.statistic, "p_value": test.p_value}


@case(
    requirement=VENKATRAMAN,
    data=ASAH,
    r="""
        curve <- function(rows, marker) pROC::roc(data$y[rows], marker[rows], levels = 0:1, direction = "<")
        distance <- function(a, b) unname(pROC::roc.test(a, b, method = "venkatraman", boot.n = 1)$statistic)
        list(paired = distance(curve(1:113, data$a), curve(1:113, data$b)),
             unpaired = distance(curve(1:40, rank(data$a, ties.method = "first")),
                                 curve(41:113, rank(data$a, ties.method = "first"))))
    """,
    deviation=Deviation(
        "Venkatraman's test ranks ties in the order of the rows, so sorting by outcome changes it. For two cohorts, "
        'its prevalence is all events over twice the size of the first. like="pROC" gives both.',
        "pROC's statistic, with ties ranked at random and with the prevalence of both cohorts together",
        """
            set.seed(2)
            ranks <- lapply(data[c("a", "b")], rank, ties.method = "random")
            untied <- rank(data$a, ties.method = "first")
            list(paired = pROC:::venkatraman.paired.stat(ranks$a, ranks$b, data$y, 0:1),
                 unpaired = pROC:::venkatraman.unpaired.stat(rank(untied[1:40]), rank(untied[41:113]), data$y[1:40],
                                                             data$y[41:113], 0:1, 0:1, mean(data$y)))
        """,
    ),
)
def venkatraman_ties(data: pd.DataFrame) -> object:
    """Tied markers of the same patients, and untied ones of 40 and of 73 patients."""
    untied = data.a.rank(method="first")
    unpaired = rp.venkatraman_test(data.y[:40], untied[:40], untied[40:], y_b=data.y[40:], n_permutations=1, seed=2)
    return {
        "paired": rp.venkatraman_test(data.y, data.a, data.b, n_permutations=1, seed=2).statistic,
        "unpaired": unpaired.statistic,
    }


@case(
    requirement=OBUCHOWSKI,
    data=ASAH,
    r="""
        curves <- lapply(data[c("a", "b")], function(marker) pROC::roc(data$y, marker, levels = 0:1, direction = "<"))
        list(covariance = pROC::cov(curves$a, curves$b, method = "obuchowski"))
    """,
)
def obuchowski_like_proc(data: pd.DataFrame) -> object:
    """The covariance of two areas from the same patients."""
    return {"covariance": rp.obuchowski_covariance(rp.compare_roc(data.y, data.a, data.b, like="pROC")).loc["a", "b"]}


@case(
    requirement=OBUCHOWSKI,
    data=ASAH,
    r="""
        curve <- function(...) pROC::roc(data$y, data$a, levels = 0:1, direction = "<", ...)
        found <- sapply(list(curve(), curve(partial.auc = c(0.95, 0.7))), pROC::var, method = "obuchowski")
        list(variances = found, like = found)
    """,
    deviation=Deviation(
        "pROC puts the intercept and the negative slope of specificity on sensitivity into a formula that is for the "
        "line of sensitivity on 1 - specificity.",
        "pROC's own formula, with the A and B of that line",
        """
            line <- unname(coef(pROC::smooth(pROC::roc(data$y, data$a, levels = 0:1, direction = "<"))$model))
            variance <- function(...) pROC:::var_params_obuchowski(-line[1] / line[2], -1 / line[2], 72 / 41, ...) / 41
            list(variances = c(variance(), variance(0.3, 0.05)))
        """,
    ),
)
def obuchowski(data: pd.DataFrame) -> object:
    """The variances of a whole and of a partial area."""
    curves = {"variances": rp.roc(data.y, data.a), "like": rp.roc(data.y, data.a, like="pROC")}
    return {
        name: [rp.obuchowski_variance(curve), rp.obuchowski_variance(curve, specificity=(0.7, 0.95))]
        for name, curve in curves.items()
    }


@case(
    requirement=POWER,
    data=NO_DATA,
    variants=each("sides", "two-sided", "one-sided"),
    r="""
        plan <- function(...) pROC::power.roc.test(..., kappa = 1.7, alternative = sub("-", ".", sides))
        binormal <- list(A1 = 2.6, B1 = 1.2, A2 = 1.9, B2 = 0.8, ra = 0.6, rn = 0.4, delta = 0.037)
        partial <- c(binormal, FPR11 = 0.2, FPR12 = 0, FPR21 = 0.2, FPR22 = 0)
        list(sizes = with(plan(auc = 0.73, power = 0.95), c(ncases, ncontrols)),
             power = plan(auc = 0.73, ncases = 20)$power,
             alpha = plan(auc = 0.73, ncases = 20, power = 0.9, sig.level = NULL)$sig.level,
             auc = uniroot(function(auc) plan(auc = auc, ncases = 20)$power - 0.9, c(0.6, 0.9), tol = 1e-13)$root,
             binormal = c(plan(partial, power = 0.8)$ncases, plan(binormal, ncases = 60, sig.level = 0.01)$power))
    """,
)
def planned(data: pd.DataFrame, sides: Any) -> object:
    """Each unknown in turn. pROC's own search for the AUC stops at four digits, so it is found from pROC's power."""
    size = rp.roc_power(0.73, power=0.95, ratio=1.7, alternative=sides)
    a, b, correlations = (2.6, 1.2), (1.9, 0.8), (0.6, 0.4)
    partial = rp.binormal_power(
        0.037, a, b, correlations, specificity=(0.8, 1), power=0.8, ratio=1.7, alternative=sides
    )
    whole = rp.binormal_power(0.037, a, b, correlations, n_events=60, alpha=0.01, ratio=1.7, alternative=sides)
    return {
        "sizes": [size.n_events, size.n_nonevents],
        "power": rp.roc_power(0.73, n_events=20, ratio=1.7, alternative=sides).power,
        "alpha": rp.roc_power(0.73, n_events=20, power=0.9, alpha=None, ratio=1.7, alternative=sides).alpha,
        "auc": rp.roc_power(n_events=20, power=0.9, ratio=1.7, alternative=sides).auc,
        "binormal": [partial.n_events, whole.power],
    }


@case(
    requirement=POWER,
    data=ASAH,
    variants={
        "delong": {"method": "delong", "variance": "observed"},
        "obuchowski": {"method": "obuchowski", "variance": "obuchowski"},
    },
    r="""
        curves <- lapply(data[c("a", "b")], function(marker) pROC::roc(data$y, marker, levels = 0:1, direction = "<"))
        plan <- function(...) pROC::power.roc.test(curves$a, curves$b, method = method, ...)
        list(power = plan()$power, sizes = with(plan(power = 0.9, alternative = "one.sided"), c(ncases, ncontrols)),
             alpha = plan(power = 0.5, sig.level = NULL)$sig.level)
    """,
)
def from_a_pilot_like_proc(data: pd.DataFrame, method: str, variance: Any) -> object:
    """The power of a pilot, and the size of a study like it."""
    pilot = rp.compare_roc(data.y, data.a, data.b, like="pROC")
    size = rp.compare_roc_power(pilot, power=0.9, variance=variance, alternative="one-sided")
    return {
        "power": rp.compare_roc_power(pilot, variance=variance).power,
        "sizes": [size.n_events, size.n_nonevents],
        "alpha": rp.compare_roc_power(pilot, power=0.5, alpha=None, variance=variance).alpha,
    }


@case(
    requirement="compare_roc_power is the power of compare_roc's test, whichever marker comes first",
    data=ASAH,
    evidence=Evidence.TRANSCRIPTION,
    r="""
        curves <- lapply(data[c("a", "b")], function(marker) pROC::roc(data$y, marker, levels = 0:1, direction = "<"))
        z <- unname(pROC::roc.test(curves$a, curves$b)$statistic)
        list(power = rep(pnorm(abs(z) * sqrt(164 / 41) - qnorm(0.975)), 2))
    """,
)
def from_a_pilot(data: pd.DataFrame) -> object:
    """With four times the patients, DeLong's statistic is expected to double."""
    pilots = rp.compare_roc(data.y, data.a, data.b), rp.compare_roc(data.y, data.b, data.a)
    return {"power": [rp.compare_roc_power(pilot, n_events=164).power for pilot in pilots]}


@case(
    requirement=POWER,
    data=ASAH,
    r="""
        curves <- lapply(data[c("a", "b")], function(marker) pROC::roc(data$y, marker, levels = 0:1, direction = "<"))
        list(power = c(pROC::power.roc.test(curves$a, curves$b)$power, pROC::power.roc.test(curves$b, curves$a)$power))
    """,
    deviation=Deviation(
        "The power to compare two curves depends on which is named first, since under the null hypothesis both are "
        'given that one\'s variance. The test itself does not. like="pROC" gives it.',
        "the power of DeLong's test, from its statistic",
        """
            curves <- lapply(data[c("a", "b")], function(x) pROC::roc(data$y, x, levels = 0:1, direction = "<"))
            list(power = rep(pnorm(abs(unname(pROC::roc.test(curves$a, curves$b)$statistic)) - qnorm(0.975)), 2))
        """,
        convention=True,
    ),
)
def named_first(data: pd.DataFrame) -> object:
    """The same two markers, in both orders."""
    pilots = rp.compare_roc(data.y, data.a, data.b), rp.compare_roc(data.y, data.b, data.a)
    return {"power": [rp.compare_roc_power(pilot).power for pilot in pilots]}
