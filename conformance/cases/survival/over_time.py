"""The Brier score over time, Royston's D, Poisson calibration, and the limits that need no resampling."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case
from conformance.cases.datasets import with_columns
from conformance.cases.survival.datasets import ALL_FOUR, GAMMOPATHY_TIED, GBSG, GBSG_TIED, ONE_CAUSE, SEVEN, TWO_CAUSES
from conformance.cases.survival.r_code import GEESE_IN_R, PSEUDO_IN_R
from conformance.cases.tolerances import JACKKNIFE
from conformance.data import Data
from conformance.tolerance import ITERATIVE

BRIER = "brier_curve equals riskRegression::Score and pec, standard errors included"
FORMULAS = "O:E, the slope and the Brier score of a Surv have R's limits without resampling"
ROYSTON = "royston_d equals survival::royston, and with competing events the same by crr"
POISSON = "poisson_calibration equals the Poisson fits of glm"

_TIMES = [1, 2, 3.5, 4]
_RISKS = """
        library(survival); library(prodlim); library(riskRegression)
        times <- c(1, 2, 3.5, 4)
        risks <- lapply(data[c("risk", "other")], function(risk) 1 - outer(1 - risk, times / 3, "^"))
"""


def _risks(risk: Any) -> Any:
    return 1 - np.power.outer(1 - risk.to_numpy(), np.array(_TIMES) / 3)


@case(
    requirement=BRIER,
    data=GBSG,
    variants={name: one | {"cox": False} for name, one in ALL_FOUR.items()}
    | {f"cox-{name}": one | {"cox": True} for name, one in ALL_FOUR.items()},
    r=_RISKS
    + """
        formula <- if (cox) Hist(time, status) ~ risk + other else Hist(time, status) ~ 1
        s <- Score(risks[1], formula, data, times = times, cause = 1, metrics = "brier", summary = c("ipa", "ibs"),
                   cens.model = if (cox) "cox" else "km", conf.int = 0.9)
        own <- s$Brier$score[model == "risk"]
        null <- s$Brier$score[model == "Null model"]
        list(brier = list(estimate = own$Brier, se = own$se, lower = own$lower, upper = own$upper),
             null = null$Brier, null_se = null$se, scaled = 1 - own$Brier / null$Brier,
             difference = s$Brier$contrasts$delta.Brier, difference_se = s$Brier$contrasts$se,
             integrated = c(own$IBS[4], null$IBS[4]))
    """,
)
def brier(data: pd.DataFrame, cox: bool) -> object:
    """Four horizons, beside the null model, with Kaplan and Meier's or Cox's model of censoring."""
    surv, covariates = rp.Surv(data.time, data.status, cause=1), data[["risk", "other"]] if cox else None
    result: Any = rp.brier_curve(surv, _risks(data.risk), _TIMES, covariates=covariates, level=0.9, like="Score")
    return {
        "brier": result["brier"].to_dict("list"),
        "null": result["reference"].estimate.tolist(),
        "null_se": result["reference"].se.tolist(),
        "scaled": result["scaled_brier"].estimate.tolist(),
        "difference": result["difference"].estimate.tolist(),
        "difference_se": result["difference"].se.tolist(),
        "integrated": result.integrated.estimate.head(2).tolist(),
    }


@case(
    requirement=BRIER,
    data=GBSG,
    variants={
        "untied": {},
        "tied": {
            "case": {
                "data": GBSG_TIED,
                "deviation": Deviation(
                    "With a Cox model of censoring, Score expects one censoring at each time, however many are tied. "
                    "So the rows' influences on the coefficients do not add up to 0, and the standard error is too "
                    'large. like="Score" gives its value.',
                    "The influence function of Gerds and Schumacher (2006), with each time's own hazard",
                    """
                    library(survival)
                    fit <- coxph(Surv(time, status == 0) ~ other, data)
                    base <- basehaz(fit, centered = FALSE)
                    jumps <- diff(c(0, base$hazard))
                    x <- data$other
                    e <- exp(coef(fit) * x)
                    at_risk <- outer(data$time, base$time, ">=") * e
                    martingale <- outer(data$time, base$time, "==") * (data$status == 0) - t(t(at_risk) * jumps)
                    centred <- outer(x, colSums(at_risk * x) / colSums(at_risk), "-")
                    counted <- outer(pmin(data$time, 3.1), base$time, ">") * e
                    known <- (data$time > 3 | data$status) * c(exp(counted %*% jumps))
                    terms <- known * ((data$time <= 3) - data$risk)^2
                    influence <- terms + martingale %*% (colSums(terms * counted) / colSums(at_risk)) +
                      rowSums(martingale * centred) * c(vcov(fit)) * sum((terms * counted * centred) %*% jumps)
                    list(se = sd(influence) / sqrt(nrow(data)))
                    """,
                ),
            }
        },
    },
    r="""
        library(survival); library(prodlim); library(riskRegression)
        s <- Score(list(data$risk), Hist(time, status) ~ other, data, times = 3, metrics = "brier", cens.model = "cox")
        list(estimate = s$Brier$score$Brier[2], se = s$Brier$score$se[2])
    """,
)
def cox_censoring(data: pd.DataFrame) -> object:
    """The default standard error under a Cox model of censoring."""
    result = rp.brier_curve(rp.Surv(data.time, data.status), data.risk, 3, covariates=data[["other"]])
    return result["brier"][["estimate", "se"]].to_dict("list")


@case(
    requirement=BRIER,
    data=GBSG,
    variants=ONE_CAUSE,
    r=_RISKS
    + """
        s <- Score(risks[2:1], Hist(time, status) ~ 1, data, times = times, metrics = "brier", null.model = FALSE,
                   keep = "iid")$Brier
        influences <- matrix(s$iid.decomp[model == "risk"][order(times, riskRegression_ID)]$IF.Brier, ncol = 4)
        curve <- pec::pec(list(cbind(1, 1 - risks$risk)), Surv(time, status) ~ 1, data, times = times, exact = FALSE,
                          reference = FALSE, verbose = FALSE)
        list(se = s$contrasts$se, brier = unname(curve$AppErr[[1]][-1]), integrated = c(pec::crps(curve, times = 4)),
             integrated_se = sd(influences %*% c(diff(times), 0) / 4) / sqrt(nrow(data)))
    """,
)
def two_models(data: pd.DataFrame) -> object:
    """The paired difference from another model, and pec's curve and integral."""
    surv = rp.Surv(data.time, data.status)
    result: Any = rp.brier_curve(surv, _risks(data.risk), _TIMES, reference=_risks(data.other))
    return {
        "se": result["difference"].se.tolist(),
        "brier": result["brier"].estimate.tolist(),
        "integrated": result.integrated.estimate["brier"],
        "integrated_se": result.integrated.se["brier"],
    }


@case(
    requirement=BRIER,
    data=GAMMOPATHY_TIED,
    evidence=Evidence.TRANSCRIPTION,
    r="""
        library(survival)
        w <- 1 + 4 * data$other
        # Events leave before the censorings of their time.
        curve <- survfit(Surv(time - (status > 0) / 100, status == 0) ~ 1, data, weights = w)
        uncensored <- stepfun(curve$time, c(1, curve$surv))
        known <- ifelse(data$time > 3, 1 / uncensored(3), (data$status > 0) / uncensored(data$time - 0.1))
        s <- summary(survfit(Surv(time, factor(status)) ~ 1, data, weights = w), times = 3)
        ratio <- s$pstate[, 2] / weighted.mean(data$risk, w)
        list(brier = weighted.mean(known * ((data$time <= 3 & data$status == 1) - data$risk)^2, w),
             ratio = ratio, lower = ratio * exp(qnorm(0.025) * s$std.err[, 2] / s$pstate[, 2]))
    """,
)
def weighted(data: pd.DataFrame) -> object:
    """Sampling weights count in the Brier score, in its curve of censoring, and in O:E with its limits."""
    surv, weights = rp.Surv(data.time, data.status, cause=1), 1 + 4 * data.other
    ratio, result = (
        rp.oe_ratio(surv, data.risk, 3, weights=weights),
        rp.brier_curve(surv, data.risk, 3, weights=weights),
    )
    return {"brier": result["brier"].estimate.tolist(), "ratio": ratio.value, "lower": ratio.lower}


@case(
    requirement=BRIER,
    data=SEVEN,
    evidence=Evidence.CLOSED_FORM,
    r="""
        # One of four is censored at 2, so from then on a row weighs 4 / 3.
        early <- (0.2^2 + 0.6^2 + 2 * 0.4^2 + 0.2^2 + 0.5^2 + 0.1^2) / 7
        late <- (0.2^2 + 0.4^2 + 0.6^2 + (0.8^2 + 0.5^2 + 0.1^2) * 4 / 3) / 7
        list(brier = c(early, late), integrated = early * 2 / 3)
    """,
)
def seven_rows(data: pd.DataFrame) -> object:
    """The same risks at two horizons, worked by hand."""
    result: Any = rp.brier_curve(rp.Surv(data.time, data.status), {1: data.risk, 3: data.risk})
    return {"brier": result["brier"].estimate.tolist(), "integrated": result.integrated.estimate["brier"]}


@case(
    requirement=FORMULAS,
    data=GBSG,
    variants=ALL_FOUR,
    r="""
        library(survival); library(prodlim); library(riskRegression)
        s <- summary(survfit(Surv(time, factor(status)) ~ 1, data), times = 3)
        ratio <- s$pstate[, 2] / mean(data$risk)
        limits <- function(se) ratio * exp(qnorm(c(0.05, 0.95)) * se)
        score <- Score(list(data$risk), Hist(time, status) ~ 1, data, times = 3, cause = 1, metrics = "brier",
                       summary = "ipa", conf.int = 0.9)
        list(oe = limits(s$std.err[, 2] / s$pstate[, 2]), alone = limits(s$std.err[, 2] / s$pstate[, 2]),
             poisson = limits(sum(data$status == 1 & data$time <= 3)^-0.5),
             brier = unlist(score$Brier$score[2, c("lower", "upper")], use.names = FALSE),
             scaled_se = tail(score$IPA$score$se, 1))
    """,
)
def without_resampling(data: pd.DataFrame) -> object:
    """`evaluate` with n_boot=0, and `oe_ratio` with either variance."""
    surv = rp.Surv(data.time, data.status, cause=1)
    result = rp.evaluate(surv, data.risk, 3, n_boot=0, level=0.9)
    alone, poisson = (rp.oe_ratio(surv, data.risk, 3, variance=kind, level=0.9) for kind in ("risk", "poisson"))
    found = {"oe": result["oe_ratio"], "alone": alone, "poisson": poisson, "brier": result["brier"]}
    return {name: [row.lower, row.upper] for name, row in found.items()} | {"scaled_se": result["scaled_brier"].se}


@case(
    requirement=ROYSTON,
    data=GBSG,
    variants=ONE_CAUSE,
    r="""
        library(survival)
        r <- royston(coxph(Surv(time, status) ~ risk, data))
        list(d = r[["D"]], se = r[["se(D)"]], r2 = r[["R.D"]], lower = r[["D"]] + qnorm(0.05) * r[["se(D)"]])
    """,
)
def royston(data: pd.DataFrame) -> object:
    """D, its standard error and its R-squared."""
    result = rp.royston_d(rp.Surv(data.time, data.status), data.risk, level=0.9)
    return {"d": result["d"].value, "se": result["d"].se, "r2": result["r2"].value, "lower": result["d"].lower}


@case(
    requirement=ROYSTON,
    data=GBSG,
    variants={
        f"{name}-{ties}": one | {"ties": ties} for name, one in TWO_CAUSES.items() for ties in ("average", "first")
    },
    r="""
        z <- qnorm((rank(data$risk, ties.method = "first") - 3 / 8) / (nrow(data) + 1 / 4))
        if (ties == "average") z <- ave(z, match(data$risk, data$risk))
        fit <- cmprsk::crr(data$time, data$status, z / sqrt(8 / pi))
        d <- fit$coef[[1]] + qnorm(c(0.5, 0.025, 0.975)) * sqrt(c(fit$var))
        list(d = d, r2 = d^2 / (d^2 + 8 / pi * pi^2 / 6))
    """,
)
def royston_competing(data: pd.DataFrame, ties: Any) -> object:
    """By a Fine-Gray fit, with the limits of both rows."""
    table = rp.royston_d(rp.Surv(data.time, data.status, cause=1), data.risk, tied_scores=ties).to_frame()
    return {str(name): row.tolist() for name, row in table[["estimate", "lower", "upper"]].iterrows()}


@case(
    requirement=POISSON,
    data=GBSG,
    variants=ALL_FOUR,
    r="""
        data <- transform(data, x = log(-log(1 - risk)), expected = -log(1 - risk) * time / 3, event = status == 1)
        ratio <- glm(event ~ offset(log(expected)), poisson, data)
        slope <- glm(event ~ x + offset(log(expected) - x), poisson, data)
        spline <- glm(event ~ splines::ns(x, df = 4) + offset(log(expected)), poisson, data)
        curve <- predict(spline, data.frame(x = -4:1 / 4, expected = 1), se.fit = TRUE)
        limits <- function(b, se) unname(b + outer(se, qnorm(c(0.5, 0.05, 0.95))))
        list(ratio = c(exp(limits(coef(ratio), sqrt(c(vcov(ratio)))))),
             slope = c(limits(coef(slope)[2], sqrt(vcov(slope)[2, 2]))), curve = exp(limits(curve$fit, curve$se.fit)))
    """,
)
def poisson(data: pd.DataFrame) -> object:
    """O:E, the slope and the curve, for a model of constant hazards."""
    surv, hazard = rp.Surv(data.time, data.status, cause=1), -np.log1p(-data.risk)
    result = rp.poisson_calibration(surv, hazard * data.time / 3, np.log(hazard), level=0.9)
    ratio, slope = result.to_frame()[["estimate", "lower", "upper"]].to_numpy()
    return {"ratio": ratio, "slope": slope, "curve": result.curve(np.arange(-4, 2) / 4, n_knots=5).to_numpy()}


@case(
    requirement=POISSON,
    data=Data.of(
        "seven invented rows in two groups, which enter late",
        entry=[0, 1, 0, 2, 1, 0, 3],
        time=[2, 3, 4, 5, 2, 3, 6],
        status=[1, 0, 0, 1, 1, 0, 1],
        x=[0, 0, 0, 1, 1, 1, 1],
    ),
    evidence=Evidence.CLOSED_FORM,
    tolerance=ITERATIVE,
    r="""
        # At a hazard of exp(x) / 10, the groups expect 0.8 and e events, and have 1 and 3.
        list(estimate = c(4 / (0.8 + exp(1)), 1 + log(3 / exp(1)) - log(1 / 0.8)))
    """,
)
def two_groups(data: pd.DataFrame) -> object:
    """With two values of the linear predictor, the slope follows from each one's O:E."""
    surv, expected = rp.Surv(data.time, data.status, entry=data.entry), np.exp(data.x) * (data.time - data.entry) / 10
    return {"estimate": rp.poisson_calibration(surv, expected, data.x).to_frame().estimate.tolist()}


@case(
    requirement="The measures over follow-up leave out incomplete rows when asked, as R does",
    data=with_columns(GBSG_TIED, time=lambda data: data.time.mask(data.index % 9 == 0)),
    evidence=Evidence.TRANSCRIPTION,
    tolerance=JACKKNIFE,
    r=PSEUDO_IN_R
    + GEESE_IN_R
    + """
        library(survival); library(riskRegression)
        data <- na.omit(data)
        y <- pseudo(data, 3)
        list(pseudo = head(y), slope = intercept_and_slope(y, data$risk, 0.95)$slope$estimate,
             oe = (1 - summary(survfit(Surv(time, status) ~ 1, data), times = 3)$surv) / mean(data$risk),
             brier = Score(list(data$risk), Hist(time, status) ~ 1, data, times = 3)$Brier$score$Brier[2],
             d = royston(coxph(Surv(time, status) ~ risk, data))[["D"]],
             poisson = 1 + coef(glm(status ~ risk + offset(log(other)), poisson, data))[[2]])
    """,
)
def incomplete_rows(data: pd.DataFrame) -> object:
    """A ninth of the rows lack their time."""
    surv = rp.Surv(data.time, data.status)
    return {
        "pseudo": rp.pseudo_values(surv, 3, nan_policy="omit").head(6).tolist(),
        "slope": rp.pseudo_calibration(surv, data.risk, 3, nan_policy="omit")["slope"].value,
        "oe": rp.oe_ratio(surv, data.risk, 3, nan_policy="omit").value,
        "brier": rp.brier_curve(surv, data.risk, 3, nan_policy="omit")["brier"].estimate.tolist(),
        "d": rp.royston_d(surv, data.risk, nan_policy="omit")["d"].value,
        "poisson": rp.poisson_calibration(surv, data.other, data.risk, nan_policy="omit")["slope"].value,
    }
