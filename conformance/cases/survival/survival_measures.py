"""`evaluate` on a Surv, against riskRegression, survival, rms and cmprsk."""

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, Refusal, case
from conformance.cases.datasets import PBC, with_columns
from conformance.cases.strategies import trials
from conformance.cases.survival.datasets import (
    ALL_FOUR,
    GAMMOPATHY,
    GBSG,
    GBSG_TIED,
    ONE_CAUSE,
    SEVEN,
    SIX_COMPETING,
    TWO_CAUSES,
    UNTIED_RISKS,
)
from conformance.tolerance import ITERATIVE

ROWS = "evaluate gives every measure of a survival model at a horizon, as R does"
COMPETING = "evaluate allows for competing risks throughout"
HARD = "evaluate is right, or refuses, on hard survival input"


@case(
    requirement=ROWS,
    data=GBSG,
    variants=ALL_FOUR,
    r="""
        library(survival)
        library(prodlim)
        score <- riskRegression::Score(list(data$risk), Hist(time, status) ~ 1, data, times = 3, cause = 1,
                                       summary = "ipa", se.fit = FALSE)
        c(auc = score$AUC$score$AUC, brier = score$Brier$score$Brier[2], scaled_brier = score$Brier$score$IPA[2])
    """,
)
def score(data: pd.DataFrame) -> object:
    """AUC and Brier score by censoring weights. In the tied data, events and censorings fall on the horizon."""
    result = rp.evaluate(rp.Surv(data.time, data.status, cause=1), data.risk, horizon=3, n_boot=0)
    return result.to_frame().estimate[["auc", "brier", "scaled_brier"]]


@case(
    requirement=ROWS,
    data=PBC,
    strategy=trials,
    r="""
        library(survival)
        data$risk <- data$bili / (data$bili + 4)
        c_index <- function(...) concordance(Surv(time, death) ~ risk, data, reverse = TRUE, ymax = 1000, ...)[[1]]
        observed <- 1 - summary(survfit(Surv(time, death) ~ 1, data), times = 1000)$surv
        c(harrell_c = c_index(), uno_c = c_index(timewt = "n/G2"), oe_ratio = observed / mean(data$risk))
    """,
)
def concordance_and_oe_ratio(data: pd.DataFrame) -> object:
    """Both C indexes up to the horizon, and the Kaplan-Meier risk over the mean predicted risk."""
    surv, risk = rp.Surv(data.time, data.death), data.bili / (data.bili + 4)
    result = rp.evaluate(surv, risk, horizon=1000, measures=["harrell_c", "uno_c", "oe_ratio"], n_boot=0)
    return result.to_frame().estimate


@case(
    requirement=ROWS,
    data=GBSG,
    evidence=Evidence.TRANSCRIPTION,
    variants=ONE_CAUSE,
    r="""
        library(survival)
        data <- transform(data, x = log(-log(1 - risk)), status = status * (time <= 3), time = pmin(time, 3))
        spline <- coxph(Surv(time, status) ~ rms::rcs(x, 3), data)
        gap <- abs(1 - c(summary(survfit(spline, data, se.fit = FALSE), times = 3)$surv) - data$risk)
        c(calibration_slope = unname(coef(coxph(Surv(time, status) ~ x, data))), ici = mean(gap),
          e50 = median(gap), e90 = unname(quantile(gap, 0.9)), emax = max(gap))
    """,
)
def calibration(data: pd.DataFrame) -> object:
    """Cox fits on log(-log(1 - risk)): a line for the slope, and a spline for the calibration errors."""
    result = rp.evaluate(rp.Surv(data.time, data.status), data.risk, horizon=3, n_boot=0)
    return result.to_frame().estimate[["calibration_slope", "ici", "e50", "e90", "emax"]]


@case(
    requirement=COMPETING,
    data=GAMMOPATHY,
    evidence=Evidence.TRANSCRIPTION,
    variants=TWO_CAUSES,
    r="""
        library(survival)
        data <- transform(data, x = log(-log(1 - risk)), status = factor(status * (time <= 5)), time = pmin(time, 5))
        data$cubic <- Hmisc::rcspline.eval(data$x, nk = 3)[, 1]
        long <- finegray(Surv(time, status) ~ ., data, etype = "1")
        line <- coxph(Surv(fgstart, fgstop, fgstatus) ~ x, long, weights = fgwt, robust = FALSE)
        spline <- update(line, . ~ x + cubic)
        gap <- abs(1 - c(summary(survfit(spline, data, se.fit = FALSE), times = 5)$surv) - data$risk)
        observed <- summary(survfit(Surv(time, status) ~ 1, data), times = 5)$pstate[2]
        c(oe_ratio = observed / mean(data$risk), calibration_slope = unname(coef(line)), ici = mean(gap),
          e50 = median(gap), e90 = unname(quantile(gap, 0.9)), emax = max(gap))
    """,
)
def competing_calibration(data: pd.DataFrame) -> object:
    """The Aalen-Johansen risk, and Fine-Gray fits by survival::finegray."""
    result = rp.evaluate(rp.Surv(data.time, data.status, cause=1), data.risk, horizon=5, n_boot=0)
    return result.to_frame().estimate[["oe_ratio", "calibration_slope", "ici", "e50", "e90", "emax"]]


@case(
    requirement=COMPETING,
    data=GAMMOPATHY,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r="""
        x <- log(-log(1 - data$risk))
        basis <- Hmisc::rcspline.eval(x, nk = 3, inclx = TRUE)
        fit <- function(z) cmprsk::crr(pmin(data$time, 5), data$status * (data$time <= 5), z, gtol = 1e-12,
                                       variance = FALSE)
        gap <- abs(tail(predict(fit(basis), basis), 1)[-1] - data$risk)
        c(calibration_slope = unname(fit(x)$coef), ici = mean(gap), emax = max(gap))
    """,
)
def competing_calibration_crr(data: pd.DataFrame) -> object:
    """Without ties, the Fine-Gray fits are also those of cmprsk."""
    result = rp.evaluate(rp.Surv(data.time, data.status, cause=1), data.risk, horizon=5, n_boot=0)
    return result.to_frame().estimate[["calibration_slope", "ici", "emax"]]


@case(
    requirement=ROWS,
    data=GBSG,
    evidence=Evidence.TRANSCRIPTION,
    variants=ONE_CAUSE,
    r="""
        library(survival)
        library(prodlim)
        measures <- function(d) {
          c_index <- function(...) concordance(Surv(time, status) ~ risk, d, reverse = TRUE, ymax = 3, ...)$concordance
          risk_in <- function(rows) 1 - summary(survfit(Surv(time, status) ~ 1, d[rows, ]), times = 3)$surv
          score <- riskRegression::Score(list(d$risk), Hist(time, status) ~ 1, d, times = 3, summary = "ipa",
                                         se.fit = FALSE)
          cut <- transform(d, x = log(-log(1 - risk)), status = status * (time <= 3), time = pmin(time, 3))
          spline <- coxph(Surv(time, status) ~ rms::rcs(x, 3), cut, model = TRUE)
          gap <- abs(1 - c(summary(survfit(spline, cut, se.fit = FALSE), times = 3)$surv) - d$risk)
          treated <- d$risk >= 0.4
          c(harrell_c = c_index(), uno_c = c_index(timewt = "n/G2"), auc = score$AUC$score$AUC,
            brier = score$Brier$score$Brier[2], scaled_brier = score$Brier$score$IPA[2],
            oe_ratio = risk_in(TRUE) / mean(d$risk),
            calibration_slope = unname(coef(coxph(Surv(time, status) ~ x, cut))),
            ici = mean(gap), e50 = median(gap), e90 = unname(quantile(gap, 0.9)), emax = max(gap),
            net_benefit = mean(treated) * (risk_in(treated) - (1 - risk_in(treated)) * 0.4 / 0.6))
        }
        set.seed(11)
        resamples <- replicate(15, sample(nrow(data), replace = TRUE))
        replicates <- apply(resamples, 2, function(rows) measures(data[rows, ]))
        list(estimate = measures(data), se = apply(replicates, 1, sd), lower = apply(replicates, 1, quantile, 0.025),
             upper = apply(replicates, 1, quantile, 0.975))
    """,
)
def bootstrap(data: pd.DataFrame) -> object:
    """The whole table with its limits, against a loop in R with the same seed. Each resample places its own knots."""
    surv = rp.Surv(data.time, data.status)
    result = rp.evaluate(surv, data.risk, horizon=3, threshold=0.4, n_boot=15, seed=11, like="guidance")
    return result.to_frame()[["estimate", "se", "lower", "upper"]]


@case(
    requirement=ROWS,
    data=SEVEN,
    evidence=Evidence.CLOSED_FORM,
    r="""
        # By 3.5 the cases weigh 1, 1, 1 and 4/3, and the two controls 4/3 each. The risk is 13/21.
        brier <- (0.2^2 + 0.4^2 + 0.6^2 + 4 / 3 * (0.8^2 + 0.5^2 + 0.1^2)) / 7
        c(auc = (1 + 1 + 1 / 2 + 4 / 3 / 2) / (13 / 3), brier = brier, scaled_brier = 1 - brier / (13 / 21 * 8 / 21),
          oe_ratio = 13 / 21 / (3 / 7), net_benefit = 3 / 7 * (2 / 3 - 1 / 3))
    """,
)
def seven_rows(data: pd.DataFrame) -> object:
    """Censoring weights, with a censoring tied with two events."""
    result = rp.evaluate(rp.Surv(data.time, data.status), data.risk, horizon=3.5, threshold=0.5, n_boot=0)
    return result.to_frame().estimate[["auc", "brier", "scaled_brier", "oe_ratio", "net_benefit"]]


@case(
    requirement=COMPETING,
    data=SIX_COMPETING,
    evidence=Evidence.CLOSED_FORM,
    r="""
        # By 4.5 the cases weigh 1 and 4/3, the competing event 1, and the two others 4/3 each. The risk is 7/18.
        c(harrell_c = 7 / 8, auc = (11 / 3 + 4 / 3 * 8 / 3) / (7 / 3 * 11 / 3),
          brier = (0.3^2 + 0.5^2 + 4 / 3 * (0.6^2 + 0.2^2 + 0.1^2)) / 6, oe_ratio = 7 / 18 / (2.2 / 6),
          net_benefit = (2 - 1 * 0.4 / 0.6) / 6)
    """,
)
def six_rows_competing(data: pd.DataFrame) -> object:
    """A competing event is a control, and a false positive if treated."""
    result = rp.evaluate(rp.Surv(data.time, data.status, cause=1), data.risk, horizon=4.5, threshold=0.4, n_boot=0)
    return result.to_frame().estimate[["harrell_c", "auc", "brier", "oe_ratio", "net_benefit"]]


@case(
    requirement=HARD,
    data=with_columns(GBSG_TIED, risk=lambda data: np.select([data.risk < 0.3, data.risk < 0.6], [0.2, 0.4], 0.7)),
    evidence=Evidence.TRANSCRIPTION,
    r="""
        library(survival)
        observed <- 1 - summary(survfit(Surv(time, status) ~ risk, data), times = 3)$surv
        gap <- abs(observed[factor(data$risk)] - data$risk)
        c(ici = mean(gap), e50 = median(gap), emax = max(gap))
    """,
)
def three_risk_groups(data: pd.DataFrame) -> object:
    """Three distinct risks leave no room for a spline, so each has its own Kaplan-Meier risk."""
    result = rp.evaluate(rp.Surv(data.time, data.status), data.risk, horizon=3, n_boot=0)
    return result.to_frame().estimate[["ici", "e50", "emax"]]


@case(
    requirement=HARD,
    data=UNTIED_RISKS,
    refusal=Refusal(
        "Follow-up runs from 2 to 44", "With no controls there is no AUC, and no weight for a Brier score."
    ),
    r="""
        library(survival)
        c(observed = 1 - summary(survfit(Surv(time, status) ~ 1, data), times = 50, extend = TRUE)$surv)
    """,
)
def horizon_past_follow_up(data: pd.DataFrame) -> object:
    """A horizon that no one reaches."""
    return rp.evaluate(rp.Surv(data.time, data.status), data.risk, horizon=50)
