"""ROC curves with case weights, which pROC does not take."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.datasets import with_columns
from conformance.cases.discrimination.datasets import ASAH, PBC_MARKERS, TIED
from conformance.cases.r_code import in_r
from conformance.data import Data

AREA = "A weighted AUC equals that of survival and Hmisc, and its error is the infinitesimal jackknife's"
REPEATED = "Whole weights give pROC's curve of the repeated rows"
RESAMPLED = "Resampled rows keep their weights"


def _weighted(data: Data) -> Data:
    return with_columns(data, w=lambda rows: 0.3 + np.arange(len(rows)) * 7 % 11 / 4 + 2 * (rows.y == 0))


WEIGHTED = _weighted(ASAH)
BOTH = {"asah": {"case": {"data": WEIGHTED}}, "tied": {"case": {"data": _weighted(TIED)}}}

# Each class's part is scaled by m / (m - 1), with m its effective size, so that equal weights give DeLong's variance.
INFLUENCE = """
    influence <- function(rows, x) {
        size <- ave(rows$w, rows$y, FUN = function(w) sum(w)^2 / sum(w^2))
        fit <- survival::concordance(y ~ x, rows, weights = w, influence = 1)
        list(auc = fit$concordance, of_row = fit$dfbeta * sqrt(size / (size - 1)))
    }
"""
RESAMPLES = """
    resamples <- function(n_boot, measure) replicate(n_boot, measure(data[c(
        sample(which(data$y == 0), replace = TRUE), sample(which(data$y == 1), replace = TRUE)), ]))
    area <- function(rows, x) Hmisc::somers2(rows[[x]], rows$y, rows$w)[["C"]]
    share <- function(rows, y, cut) with(rows[rows$y == y, ], weighted.mean(a >= cut, w))
"""


@case(
    requirement=AREA,
    data=WEIGHTED,
    variants=BOTH,
    r="""
        list(survival = survival::concordance(y ~ a, data, weights = w)$concordance,
             hmisc = Hmisc::somers2(data$a, data$y, data$w)[["C"]],
             prroc = PRROC::roc.curve(data$a, data$a, data$w * data$y, data$w * (1 - data$y))$auc)
    """,
)
def area(data: pd.DataFrame) -> object:
    """Each pair of an event and a non-event counts by the product of their weights."""
    return dict.fromkeys(("survival", "hmisc", "prroc"), rp.roc(data.y, data.a, weights=data.w).auc.value)


@case(
    requirement=AREA,
    data=WEIGHTED,
    variants=BOTH,
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        INFLUENCE,
        """
        a <- influence(data, data$a); b <- influence(data, data$b)
        se <- sqrt(c(sum(a$of_row^2), sum(b$of_row^2), sum((a$of_row - b$of_row)^2)))
        list(limits = a$auc + qnorm(c(0.025, 0.975)) * se[1], se = se, z = (a$auc - b$auc) / se[3])
        """,
    ),
)
def paired(data: pd.DataFrame) -> object:
    """The limits of one area and the test of two, from the influences that survival::concordance gives."""
    auc, test = rp.roc(data.y, data.a, weights=data.w).auc, rp.compare_roc(data.y, data.a, data.b, weights=data.w)
    return {"limits": [auc.lower, auc.upper], "se": test.to_frame().se.to_numpy(), "z": test.statistic}


@case(
    requirement=AREA,
    data=WEIGHTED,
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        INFLUENCE,
        """
        cohorts <- list(data[1:60, ], data[-(1:60), ])
        fits <- lapply(cohorts, function(rows) influence(rows, rows$a))
        v <- sapply(fits, function(fit) sum(fit$of_row^2))
        n <- sapply(cohorts, function(rows) sum(tapply(rows$w, rows$y, function(w) sum(w)^2 / sum(w^2))))
        list(t = (fits[[1]]$auc - fits[[2]]$auc) / sqrt(sum(v)), df = sum(v)^2 / sum(v^2 / (n - 1)))
        """,
    ),
)
def unpaired(data: pd.DataFrame) -> object:
    """Two cohorts, each with its weights. Welch's degrees of freedom come from their effective sizes."""
    one, other = data[:60], data[60:]
    test = rp.compare_roc(one.y, one.a, other.a, y_b=other.y, weights=one.w, weights_b=other.w)
    return {"t": test.statistic, "df": test.df}


@case(
    requirement=REPEATED,
    data=with_columns(PBC_MARKERS, w=lambda rows: 1 + np.arange(len(rows)) * 7 % 5),
    r="""
        library(pROC)
        rows <- data[rep(seq_len(nrow(data)), data$w), ]
        curve <- roc(rows$y, -rows$a, quiet = TRUE)
        wanted <- c("sensitivity", "specificity", "ppv", "tp")
        list(sensitivity = curve$sensitivities, specificity = curve$specificities,
             partial = as.numeric(auc(curve, partial.auc = c(0.8, 1), partial.auc.correct = TRUE)),
             best = as.list(coords(curve, "best", ret = c("threshold", wanted))),
             at = as.list(coords(curve, c(0.5, 0.9), "specificity", ret = wanted)))
    """,
)
def repeated_rows(data: pd.DataFrame) -> object:
    """The curve, a partial area and points of it, with the direction chosen from the weighted medians."""
    curve, wanted = (
        rp.roc(data.y, -data.a, weights=data.w, direction="auto"),
        ["sensitivity", "specificity", "ppv", "tp"],
    )
    return {
        "sensitivity": curve.sensitivity,
        "specificity": curve.specificity,
        "partial": curve.partial_auc(specificity=(0.8, 1), standardize=True),
        "best": curve.best()[["threshold", *wanted]],
        "at": curve.at(specificity=[0.5, 0.9])[wanted],
    }


@case(
    requirement=RESAMPLED,
    data=WEIGHTED,
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        RESAMPLES,
        """
        youden <- function(rows) max(sapply(unique(rows$a), function(cut) share(rows, 1, cut) - share(rows, 0, cut)))
        set.seed(1)
        drawn <- resamples(50, function(r) c(area(r, "a"), share(r, 1, 0.13), youden(r), area(r, "a") - area(r, "b")))
        limits <- apply(drawn, 1, quantile, c(0.025, 0.975), names = FALSE)
        list(auc = limits[, 1], sensitivity = limits[, 2], youden = limits[, 3], se_of_difference = sd(drawn[4, ]))
        """,
    ),
)
def bootstrap(data: pd.DataFrame) -> object:
    """The resamples are those that pROC would draw without weights."""
    curve = rp.roc(data.y, data.a, weights=data.w, like="pROC")
    draws: dict[str, Any] = {"n_boot": 50, "seed": 1}
    auc, ends = curve.bootstrap_auc(**draws), ["lower", "upper"]
    test = rp.compare_roc(data.y, data.a, data.b, weights=data.w, method="bootstrap", **draws)
    return {
        "auc": [auc.lower, auc.upper],
        "sensitivity": curve.bootstrap_at(0.13, **draws)["sensitivity"][ends].to_numpy()[0],
        "youden": curve.bootstrap_best(ties="omit", **draws)["youden"][ends].to_numpy()[0],
        "se_of_difference": test.difference.se,
    }


@case(
    requirement=AREA,
    data=Data.of("four rows, with weights", y=[0, 0, 1, 1], a=[1, 2, 2, 3], w=[1, 3, 2, 2]),
    evidence=Evidence.CLOSED_FORM,
    r="""
        # The events are placed at 5/8 and 1, and the non-events at 1 and 3/4. Their effective sizes are 2 and 8/5.
        list(auc = 13 / 16, variance = 2 * (2 * (1 / 2 * 3 / 16)^2) + 8 / 3 * ((1 / 4 * 3 / 16)^2 + (3 / 4 / 16)^2))
    """,
)
def four_rows(data: pd.DataFrame) -> object:
    """A tie counts a half."""
    curve = rp.roc(data.y, data.a, weights=data.w)
    return {"auc": curve.auc.value, "variance": curve.variance}
