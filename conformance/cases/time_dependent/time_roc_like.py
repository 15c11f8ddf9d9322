"""All of timeROC: curves, standard errors, bands, comparisons, cut-offs, and models of censoring."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.datasets import PBC, PBC_AND_TIED, PBC_TIED, with_columns
from conformance.cases.strategies import trials
from conformance.cases.time_dependent.datasets import PBC_UNTIED
from conformance.cases.tolerances import OUR_INTEGRAL, TIMEROC_INTEGRAL

TIMEROC = 'time_roc(like="timeROC") equals timeROC, standard errors included'

CONTROLS = {
    f"{name}-{controls}": {"controls": controls, "number": number} | fields
    for name, fields in PBC_AND_TIED.items()
    for number, controls in enumerate(("event-free", "non-cases"), 1)
}


@case(
    requirement=TIMEROC,
    data=PBC,
    variants=PBC_AND_TIED | {"pbc": {"case": {"strategy": trials}}},
    r="""
        library(survival); library(timeROC)
        fit <- timeROC(data$time, data$death, data$bili, cause = 1, times = c(1200, 2000), iid = TRUE)
        list(auc = unname(fit$AUC), se = unname(fit$inference$vect_sd_1), counts = unname(fit$Stats),
             sensitivity = rev(fit$TP[, 2]), specificity = 1 - rev(fit$FP[, 2]),
             influence = head(fit$inference$mat_iid_rep_1[order(order(data$time)), 2], 15))
    """,
)
def survival(data: pd.DataFrame) -> object:
    """The AUC, its error and the curve. timeROC lists the influence of the rows by time, and we as they were given."""
    result = rp.time_roc(rp.Surv(data.time, data.death), data.bili, [1200, 2000], like="timeROC")
    assert result.influence is not None and result.diagnostics is not None
    return {
        "auc": result.to_frame().estimate,
        "se": result.to_frame().se,
        "counts": result.diagnostics[["cases", "event_free", "unused"]].to_numpy(),
        "sensitivity": result.curve(2000).sensitivity,
        "specificity": result.curve(2000).specificity,
        "influence": result.influence.to_numpy()[:15, 1],
    }


@case(
    requirement=TIMEROC,
    data=PBC,
    variants=CONTROLS,
    r="""
        library(survival); library(timeROC)
        fits <- lapply(list(data$bili, -data$albumin), function(marker)
            timeROC(data$time, data$status, marker, cause = 2, times = c(1200, 2000, 3200), iid = TRUE))
        of <- function(object, name) unname(object[[paste0(name, number)]])
        set.seed(3)
        limits <- confint(fits[[1]], n.sim = 200)
        list(auc = of(fits[[1]], "AUC_"), se = of(fits[[1]]$inference, "vect_sd_"), critical = of(limits, "C.alpha."),
             pointwise = of(limits, "CI_AUC_"), band = of(limits, "CB_AUC_"),
             p = of(compare(fits[[1]], fits[[2]]), "p_values_AUC_"))
    """,
)
def competing_risks(data: pd.DataFrame, controls: Any, number: int) -> object:
    """timeROC's AUC_1 and AUC_2, by `number`, with the band for a seed. Its confint rounds to 0.01%."""
    surv, at = rp.Surv(data.time, data.status, cause=2), [1200, 2000, 3200]
    bili, albumin = (rp.time_roc(surv, x, at, controls=controls, like="timeROC") for x in (data.bili, -data.albumin))
    band = bili.band(n_sim=200, seed=3)
    return {
        "auc": bili.to_frame().estimate,
        "se": bili.to_frame().se,
        "critical": band.critical_value,
        "pointwise": (100 * bili.to_frame()[["lower", "upper"]]).round(2).to_numpy(),
        "band": (100 * band.to_frame()[["lower", "upper"]]).round(2).to_numpy(),
        "p": rp.compare_time_roc(bili, albumin).to_frame().p_value,
    }


@case(
    requirement=TIMEROC,
    data=PBC,
    variants=PBC_AND_TIED,
    tolerances={"adjusted": TIMEROC_INTEGRAL, "by_miwa": OUR_INTEGRAL},
    r="""
        library(survival); library(timeROC)
        fits <- lapply(list(data$bili, -data$albumin), function(marker)
            timeROC(data$time, data$death, marker, cause = 1, times = c(1200, 2000, 3200), iid = TRUE))
        set.seed(1)
        critical <- confint(fits[[1]])$C.alpha
        test <- compare(fits[[1]], fits[[2]], adjusted = TRUE)
        inside <- function(z) mvtnorm::pmvnorm(rep(z, 3), rep(-z, 3), corr = test$Cor, algorithm = mvtnorm::Miwa(4096))
        list(critical = unname(critical), p = unname(test$p_values_AUC[1, ]), adjusted = unname(test$p_values_AUC[2, ]),
             by_miwa = 1 - unname(sapply(qnorm(test$p_values_AUC[1, ] / 2), inside)), correlation = test$Cor)
    """,
)
def across_horizons(data: pd.DataFrame) -> object:
    """The default band, and p-values adjusted for three horizons."""
    death, at = rp.Surv(data.time, data.death), [1200, 2000, 3200]
    bili, albumin = (rp.time_roc(death, x, at, like="timeROC", seed=1) for x in (data.bili, -data.albumin))
    test = rp.compare_time_roc(bili, albumin, adjusted=True)
    return {
        "critical": bili.band().critical_value,
        "p": test.to_frame().p_value,
        "adjusted": test.to_frame().p_adjusted,
        "by_miwa": test.to_frame().p_adjusted,
        "correlation": test.correlation().to_numpy(),
    }


@case(
    requirement=TIMEROC,
    data=PBC,
    variants=CONTROLS,
    r="""
        library(survival); library(timeROC)
        fit <- SeSpPPVNPV(2, data$time, data$status, data$bili, cause = 2, times = c(1200, 2000), iid = TRUE)
        of <- function(name) fit[[paste0(name, number)]]
        errors <- fit$inference[paste0("vect_se_", c("Se", paste0("Sp", number), "PPV", paste0("NPV", number)))]
        list(estimate = c(rbind(fit$TP, 1 - of("FP_"), fit$PPV, of("NPV_"))), se = c(do.call(rbind, errors)))
    """,
)
def cutoff(data: pd.DataFrame, controls: Any, number: int) -> object:
    """Sensitivity, specificity, PPV and NPV of a bilirubin above 2, a value that some patients have."""
    surv = rp.Surv(data.time, data.status, cause=2)
    result = rp.time_roc(surv, data.bili, [1200, 2000], cutoff=2, controls=controls, like="timeROC")
    assert result.accuracy is not None
    return result.accuracy[["estimate", "se"]]


@case(
    requirement=TIMEROC,
    data=PBC,
    variants={
        "cox-pbc": {"weighting": "cox"},
        "cox-tied": {"weighting": "cox", "case": {"data": PBC_TIED}},
        "cox-from-zero": {
            "weighting": "cox",
            "case": {"data": with_columns(PBC_TIED, time=lambda data: (data.time - 800).clip(0))},
        },
        # On tied times timereg's fit is random.
        "aalen-untied": {"weighting": "aalen", "case": {"data": PBC_UNTIED}},
    },
    r="""
        library(survival); library(timeROC); library(timereg)
        x <- log(data$bili); others <- as.matrix(data[c("age", "albumin")]); at <- c(1200, 2000)
        alone <- timeROC(data$time, data$death, x, cause = 1, weighting = weighting, times = at)
        adjusted <- timeROC(data$time, data$status, x, others, cause = 2, weighting = weighting, times = at)
        cut <- SeSpPPVNPV(0.5, data$time, data$status, x, others, cause = 2, weighting = weighting, times = at)
        list(alone = unname(alone$AUC), adjusted = unname(adjusted$AUC_2),
             accuracy = c(rbind(cut$TP, 1 - cut$FP_2, cut$PPV, cut$NPV_2)))
    """,
)
def censoring_model(data: pd.DataFrame, weighting: Any) -> object:
    """Censoring that depends on the marker, and on other columns too."""
    x, others, at = np.log(data.bili), data[["age", "albumin"]], [1200, 2000]
    death, causes = rp.Surv(data.time, data.death), rp.Surv(data.time, data.status, cause=2)
    alone = rp.time_roc(death, x, at, weighting=weighting, like="timeROC", n_boot=0)
    adjusted = rp.time_roc(causes, x, at, weighting=weighting, covariates=others, cutoff=0.5, like="timeROC", n_boot=0)
    assert adjusted.accuracy is not None
    return {
        "alone": alone.to_frame().estimate,
        "adjusted": adjusted.to_frame().estimate,
        "accuracy": adjusted.accuracy.estimate,
    }


@case(
    requirement=TIMEROC,
    data=PBC_TIED,
    evidence=Evidence.TRANSCRIPTION,
    r="""
        library(survival); library(timeROC)
        auc <- function(rows) with(data[rows, ], timeROC(time, death, log(bili), cause = 1, weighting = "cox",
                                                         times = 2100)$AUC[[2]])
        set.seed(5)
        resamples <- replicate(10, sample(nrow(data), replace = TRUE), simplify = FALSE)
        list(auc = auc(1:nrow(data)), replicates = sapply(resamples, auc))
    """,
)
def refitted_censoring_model(data: pd.DataFrame) -> object:
    """With no event at the horizon the default agrees too. Each resample has its own model of censoring."""
    result = rp.time_roc(rp.Surv(data.time, data.death), np.log(data.bili), 2100, weighting="cox", n_boot=10, seed=5)
    return {"auc": result[2100].value, "replicates": result.replicates.iloc[:, 0]}
