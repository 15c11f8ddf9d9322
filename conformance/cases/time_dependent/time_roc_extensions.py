"""Landmarks, sampled cohorts and combined markers."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.datasets import PBC, PBC_AND_TIED, PBC_TIED, shipped
from conformance.cases.r_code import PAIRS_IN_R, in_r
from conformance.cases.strategies import resamples
from conformance.data import Data
from conformance.tolerance import ITERATIVE

LANDMARK = "landmark_roc equals timeROC on the patients at risk, with their last marker"
SAMPLING = "time_roc weighs measured rows by their chance of being measured"
COMBINED = "combine_markers scores each row by a model of the other folds"

LANDMARK_IN_R = """
    library(survival); library(timeROC)
    at_landmark <- function(visits, s) {
        visits <- subset(visits, futime > s & day <= s)
        transform(visits[!duplicated(visits$id, fromLast = TRUE), ], time = futime - s)
    }
"""


@case(
    requirement=LANDMARK,
    data=shipped("pbcseq"),
    r=in_r(
        LANDMARK_IN_R,
        """
        fits <- lapply(c(365, 730), function(s) with(at_landmark(data, s),
            timeROC(time, as.numeric(status == 2), log(bili), cause = 1, times = c(1000, 2000), iid = TRUE)))
        list(estimate = c(sapply(fits, `[[`, "AUC")), se = c(sapply(fits, function(fit) fit$inference$vect_sd_1)),
             n = rep(sapply(fits, `[[`, "n"), each = 2))
        """,
    ),
)
def landmarks(data: pd.DataFrame) -> object:
    """The latest bilirubin at one and at two years."""
    death, x = rp.Surv(data.futime, data.status == 2), np.log(data.bili)
    result = rp.landmark_roc(death, x, [365, 730], [1000, 2000], patient=data.id, visit=data.day, like="timeROC")
    return result.to_frame()[["estimate", "se", "n"]]


@case(
    requirement=LANDMARK,
    data=shipped("pbcseq"),
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        LANDMARK_IN_R,
        """
        rows <- at_landmark(subset(data, !is.na(platelet)), 730)
        auc <- function(rows) with(rows[rep(seq_len(nrow(rows)), rows$stage), ],
            timeROC(time, status, -platelet, cause = 2, times = 2000.5)$AUC_2[[2]])
        set.seed(2)
        resamples <- replicate(5, sample(nrow(rows), replace = TRUE), simplify = FALSE)
        adjusted <- with(rows, timeROC(time, status, -platelet, cbind(albumin), 2, "cox", 2000.5))
        list(weighted = auc(rows), replicates = sapply(resamples, function(i) auc(rows[i, ])),
             adjusted = adjusted$AUC_2[[2]])
        """,
    ),
)
def landmark_options(data: pd.DataFrame) -> object:
    """A visit with no marker gives way to the one before, and weights and covariates come from the same visit."""
    surv, x = rp.Surv(data.futime, data.status, cause=2), -data.platelet
    visits: dict[str, Any] = {"patient": data.id, "visit": data.day}
    weighted = rp.landmark_roc(
        surv, x, 730, 2000.5, "ipcw", **visits, weights=data.stage, n_boot=5, seed=2, nan_policy="omit"
    )[730]
    adjusted = rp.landmark_roc(
        surv, x, 730, 2000.5, **visits, weighting="cox", covariates=data.albumin, n_boot=0, nan_policy="omit"
    )[730]
    return {
        "weighted": weighted[2000.5].value,
        "replicates": weighted.replicates.iloc[:, 0],
        "adjusted": adjusted[2000.5].value,
    }


@case(
    requirement=SAMPLING,
    data=PBC_TIED,
    strategy=resamples(PBC_TIED),
    r="""
        library(survival); library(prodlim); library(riskRegression)
        repeated <- data[rep(seq_len(nrow(data)), data$stage), ]
        list(auc = Score(list(repeated$bili), Hist(time, status) ~ 1, repeated, cause = 2, times = c(1200, 2000),
                         metrics = "auc", null.model = FALSE, se.fit = FALSE)$AUC$score$AUC)
    """,
)
def weights(data: pd.DataFrame) -> object:
    """A row of weight 3 counts as three rows, in the curve of censoring too."""
    surv = rp.Surv(data.time, data.status, cause=2)
    return {"auc": rp.time_roc(surv, data.bili, [1200, 2000], weights=data.stage, n_boot=0).to_frame().estimate}


@case(
    requirement=SAMPLING,
    data=PBC,
    evidence=Evidence.TRANSCRIPTION,
    variants=PBC_AND_TIED,
    tolerances={"missing": ITERATIVE},
    r=in_r(
        PAIRS_IN_R,
        """
        data$status <- data$death; data$chosen <- data$id %% 3 == 1 & data$time > 100
        auc <- function(rows, x, weight) with(rows, area(replace(x, weight == 0, 0),
            weight * ifelse(death & time <= 2000, 1 / uncensored(rows, time, TRUE), 0), weight * (time > 2000)))
        data$drawn <- sapply(data$time, function(z) 1 - prod(sapply(data$time[data$death & data$time <= z],
            function(u) 1 - min(1, 2 / (sum(data$time >= u) - 1)))))
        designs <- list(
            case_cohort = function(rows) with(rows, auc(rows, bili, ifelse(death, 1, chosen / mean(chosen)))),
            nested = function(rows) with(rows, auc(rows, bili, ifelse(death, 1, chosen / drawn))),
            missing = function(rows) with(rows, auc(rows, chol,
                (!is.na(chol)) / fitted(glm(!is.na(chol) ~ death + time + age + albumin, binomial)))))
        set.seed(4)
        samples <- c(list(data), replicate(5, data[sample(nrow(data), replace = TRUE), ], simplify = FALSE))
        lapply(designs, function(design) sapply(samples, design))
        """,
    ),
)
def designs(data: pd.DataFrame) -> object:
    """The estimate and five resamples under each design. Censoring is estimated from the whole cohort."""
    death, chosen = rp.Surv(data.time, data.death), (data.id % 3 == 1) & (data.time > 100)
    measured = data.bili.where(chosen | (data.death == 1))
    designs: dict[str, Any] = {
        "case_cohort": (measured, rp.CaseCohort(chosen)),
        "nested": (measured, rp.NestedCaseControl(chosen, per_case=2)),
        "missing": (data.chol, rp.MissingAtRandom(auxiliaries=data[["age", "albumin"]])),
    }
    results = {name: rp.time_roc(death, x, 2000, sampling=way, n_boot=5, seed=4) for name, (x, way) in designs.items()}
    return {name: [result[2000].value, *result.replicates.iloc[:, 0]] for name, result in results.items()}


@case(
    requirement=SAMPLING,
    data=Data.of(
        "six rows",
        time=[1, 2, 3, 4, 5, 6],
        status=[1, 0, 1, 0, 1, 0],
        x=[4, None, 2, 3, 1, None],
        chosen=[1, 0, 0, 1, 0, 0],
    ),
    evidence=Evidence.CLOSED_FORM,
    r="""
        # At 3.5 the cases, markers 4 and 2, weigh 1 and 5/4. The controls are marker 1, a later event, and marker 3,
        # which stands for 3 in the subcohort, or was drawn with chance 1 - (4/5)(2/3) = 7/15.
        auc <- function(w) (1 * (1 + w) + 5/4 * 1) / (9/4 * (1 + w))
        list(case_cohort = auc(3), nested = auc(15/7))
    """,
)
def six_rows(data: pd.DataFrame) -> object:
    """Both designs, solved by hand."""
    surv = rp.Surv(data.time, data.status)
    designs: dict[str, Any] = {
        "case_cohort": rp.CaseCohort(data.chosen),
        "nested": rp.NestedCaseControl(data.chosen, per_case=1),
    }
    return {name: rp.time_roc(surv, data.x, 3.5, sampling=way, n_boot=0)[3.5].value for name, way in designs.items()}


@case(
    requirement=COMBINED,
    data=PBC,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    variants={
        "cox": {"model": "cox", "horizon": None},
        "logistic": {"model": "logistic", "horizon": 2000},
        "logistic-tied": {
            "model": "logistic",
            "horizon": 2000,
            "case": {"data": PBC_TIED, "strategy": resamples(PBC_TIED, fewest=100)},
        },
    },
    r=in_r(
        PAIRS_IN_R,
        """
        data <- transform(subset(data, !is.na(copper)), status = death); terms <- c("age", "bili", "copper")
        fit <- function(rows) {
            if (model == "cox") return(coef(survival::coxph(survival::Surv(time, death) ~ age + bili + copper, rows)))
            rows <- transform(rows, w = 1 / ifelse(time > horizon, uncensored(rows, horizon),
                                                   uncensored(rows, time, TRUE)))
            coef(glm(time <= horizon ~ age + bili + copper, quasibinomial, rows, w, death | time > horizon))[-1]
        }
        set.seed(1)
        fold <- sample(rep_len(1:5, nrow(data))); score <- numeric(nrow(data))
        for (k in 1:5) {
            percentile <- (rank(as.matrix(data[terms]) %*% fit(data[fold != k, ])) - 0.5) / nrow(data)
            score[fold == k] <- percentile[fold == k]
        }
        list(coef = fit(data), score = head(score, 40))
        """,
    ),
)
def combined(data: pd.DataFrame, model: Any, horizon: float | None) -> object:
    """Three markers, five folds."""
    death, markers = rp.Surv(data.time, data.death), data[["age", "bili", "copper"]]
    result = rp.combine_markers(death, markers, model=model, horizon=horizon, n_folds=5, seed=1, nan_policy="omit")
    return {"coef": result.coef, "score": result.score.dropna().head(40)}
