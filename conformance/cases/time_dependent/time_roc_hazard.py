"""The estimators that rest on a model of the hazard, against risksetROC, survAUC, survival and timereg."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, Refusal, case
from conformance.cases.datasets import UNTIED, first, with_columns
from conformance.cases.r_code import in_r
from conformance.cases.strategies import resamples
from conformance.cases.time_dependent.datasets import COARSE, DISTINCT, cohorts
from conformance.data import Data
from conformance.tolerance import ITERATIVE

RISKSETROC = "time_roc's Heagerty-Zheng estimator and its concordance equal risksetROC"
SURVAUC = "time_roc's Cox average survival equals survAUC"
ABSOLUTE = "time_roc's conditional absolute risk is Viallon and Latouche's formula on R's risks"

COEFFICIENTS: dict[str, dict[str, Any]] = {
    "constant": {"coefficient": "constant", "span": None},
    "schoenfeld": {"coefficient": "schoenfeld", "span": 0.5},
    "local-cox": {"coefficient": "local_cox", "span": 0.8},
}
RISKSETROC_IN_R = """
    library(survival)
    method <- c(constant = "Cox", schoenfeld = "Schoenfeld", local_cox = "LocalCox")[[coefficient]]
    auc <- function(data, t) risksetROC::risksetROC(data$time, status = data$death, marker = data$marker,
        predict.time = t, method = method, span = span, prop = 2, plot = FALSE)$AUC
    concordance <- function(data, t) risksetROC::risksetAUC(data$time, status = data$death, marker = data$marker,
        tmax = t, method = method, span = span, plot = FALSE)$Cindex
"""
CONSTANT_IN_R = """
    library(survival)
    auc <- function(rows) risksetROC::risksetROC(rows$time, status = rows$death, marker = rows$marker,
                                                 predict.time = 2000, plot = FALSE)$AUC
"""
LOCAL_COX_IN_R = """
    library(survival)
    auc <- function(prop) risksetROC::risksetROC(data$time, status = data$death, marker = data$marker,
        predict.time = 800, method = "LocalCox", span = 0.8, prop = prop, plot = FALSE)$AUC
"""


def _coefficients(data: Data) -> dict[str, dict[str, Any]]:
    """risksetROC's local fit is too slow for the whole trial."""
    local = COEFFICIENTS["local-cox"] | {"case": {"data": first(data, 70), "tolerance": ITERATIVE}}
    return COEFFICIENTS | {"local-cox": local}


@case(
    requirement=RISKSETROC,
    data=DISTINCT,
    variants=_coefficients(DISTINCT)
    | {"constant": COEFFICIENTS["constant"] | {"case": {"strategy": resamples(DISTINCT)}}},
    r=in_r(RISKSETROC_IN_R, "list(auc = c(auc(data, 800), auc(data, 2000)), concordance = concordance(data, 2000))"),
)
def heagerty_zheng(data: pd.DataFrame, coefficient: str, span: float | None) -> object:
    """The AUC and the integrated concordance. prop = 2 keeps risksetROC's local fit from dropping rows."""
    surv = rp.Surv(data.time, data.death)
    result = rp.time_roc(surv, data.marker, [800, 2000], "heagerty_zheng", coefficient=coefficient, span=span, n_boot=0)
    assert result.concordance is not None
    return {"auc": result.table.estimate, "concordance": result.concordance.estimate[2000]}


@case(
    requirement=RISKSETROC,
    data=COARSE,
    variants=_coefficients(COARSE),
    deviation=Deviation(
        reason="risksetROC ranks tied markers by the order of the rows. That matters at a time with events, and so "
        "for the concordance.",
        right_source="The mean of risksetROC on the rows as given and reversed, in which each tie counts a half.",
        right=in_r(
            RISKSETROC_IN_R,
            """
            reversed <- data[nrow(data):1, ]
            list(at_events = (auc(data, 2000) + auc(reversed, 2000)) / 2,
                 concordance = (concordance(data, 2000) + concordance(reversed, 2000)) / 2)
            """,
        ),
    ),
    r=in_r(
        RISKSETROC_IN_R,
        "list(between = auc(data, 900), at_events = auc(data, 2000), concordance = concordance(data, 2000))",
    ),
)
def heagerty_zheng_tied(data: pd.DataFrame, coefficient: str, span: float | None) -> object:
    """Tied times and markers. Between event times the two agree."""
    surv = rp.Surv(data.time, data.death)
    result = rp.time_roc(surv, data.marker, [900, 2000], "heagerty_zheng", coefficient=coefficient, span=span, n_boot=0)
    assert result.concordance is not None
    return {
        "between": result[900].value,
        "at_events": result[2000].value,
        "concordance": result.concordance.estimate[2000],
    }


@case(
    requirement=RISKSETROC,
    data=first(DISTINCT, 70),
    tolerance=ITERATIVE,
    deviation=Deviation(
        reason="By default, risksetROC's local fit first drops the rows whose time is far from the horizon. Those "
        "that were followed longest are then missing from every risk set.",
        right_source="risksetROC with prop = 2, which drops no one.",
        right=in_r(LOCAL_COX_IN_R, "list(auc = auc(prop = 2))"),
        convention=True,
    ),
    r=in_r(LOCAL_COX_IN_R, "list(auc = auc(prop = 0.5))"),
)
def local_fit_keeps_all_rows(data: pd.DataFrame) -> object:
    """risksetROC's default prop."""
    surv = rp.Surv(data.time, data.death)
    result = rp.time_roc(surv, data.marker, 800, "heagerty_zheng", coefficient="local_cox", span=0.8, n_boot=0)
    return {"auc": result[800].value}


@case(
    requirement=RISKSETROC,
    data=with_columns(DISTINCT, marker=lambda trial: -trial.marker),
    deviation=Deviation(
        reason="risksetROC ranks by coefficient times marker, so a marker that points the wrong way looks good.",
        right_source="One minus risksetROC's value, as reversing a marker reverses every pair.",
        right=in_r(CONSTANT_IN_R, "list(auc = 1 - auc(data))"),
        convention=True,
    ),
    r=in_r(CONSTANT_IN_R, "list(auc = auc(data))"),
)
def reversed_marker(data: pd.DataFrame) -> object:
    """A marker that is lower in those who die has an AUC below a half."""
    surv = rp.Surv(data.time, data.death)
    result = rp.time_roc(surv, data.marker, 2000, "heagerty_zheng", n_boot=0)
    return {"auc": result[2000].value}


@case(
    requirement=RISKSETROC,
    data=first(DISTINCT, 100),
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        CONSTANT_IN_R,
        """
        set.seed(1)
        replicates <- replicate(30, auc(data[sample(nrow(data), replace = TRUE), ]))
        list(se = sd(replicates), limits = unname(quantile(replicates, c(0.025, 0.975))))
        """,
    ),
)
def bootstrap(data: pd.DataFrame) -> object:
    """The interval is that of risksetROC run on R's own resamples, the Cox fit included."""
    surv = rp.Surv(data.time, data.death)
    fit = rp.time_roc(surv, data.marker, 2000, "heagerty_zheng", n_boot=30, seed=1)
    return {"se": fit[2000].se, "limits": [fit[2000].lower, fit[2000].upper]}


@case(
    requirement=RISKSETROC,
    data=with_columns(UNTIED, x=lambda data: -data.time),
    refusal=Refusal(
        "coefficient of the marker is infinite", "risksetROC's answer rests on the value at which coxph gave up."
    ),
    r="""
        library(survival)
        list(auc = round(risksetROC::risksetROC(data$time, status = data$status, marker = data$x / 10,
                                                predict.time = 19, plot = FALSE)$AUC, 2))
    """,
)
def infinite_coefficient(data: pd.DataFrame) -> object:
    """A marker that ranks all events perfectly."""
    return rp.time_roc(rp.Surv(data.time, data.status), data.x / 10, 19, "heagerty_zheng")


COX_IN_R = """
    library(survival)
    y <- Surv(data$time, data$death)
    fit <- coxph(y ~ marker, data)
    eta <- predict(fit)
"""
SURVFIT_AREA_IN_R = """
    free <- t(summary(survfit(fit, data, ctype = 1), times = c(1000, 2000))$surv)
    psi <- (1 + sign(outer(eta, eta, "-"))) / 2
    area <- function(cases) diag(t(cases) %*% psi %*% free) / (colSums(cases) * colSums(free))
"""


@case(
    requirement=SURVAUC,
    data=DISTINCT,
    variants={
        "untied": {},
        "tied": {
            "case": {
                "data": COARSE,
                "deviation": Deviation(
                    reason="Of the rows at one time, survAUC's baseline hazard counts the first there, and the events "
                    "of the others at the next time.",
                    right_source="The same areas from survfit's survival with Breslow's baseline.",
                    right=in_r(
                        COX_IN_R,
                        SURVFIT_AREA_IN_R,
                        "list(cumulative = area(1 - free), incident = area(exp(eta) * free))",
                    ),
                ),
            }
        },
    },
    r=in_r(
        COX_IN_R,
        """
        list(cumulative = survAUC::AUC.sh(y, y, eta, eta, c(1000, 2000), type = "cumulative")$auc,
             incident = survAUC::AUC.sh(y, y, eta, eta, c(1000, 2000), type = "incident")$auc)
        """,
    ),
)
def cox_average(data: pd.DataFrame) -> object:
    """survAUC's AUC.sh, for cumulative and for incident cases."""
    surv = rp.Surv(data.time, data.death)
    cumulative = rp.time_roc(surv, data.marker, [1000, 2000], "cox_average", n_boot=0)
    incident = rp.time_roc(surv, data.marker, [1000, 2000], "cox_average", definition="incident/dynamic", n_boot=0)
    return {"cumulative": cumulative.table.estimate, "incident": incident.table.estimate}


@case(
    requirement=SURVAUC,
    data=with_columns(DISTINCT, marker=lambda trial: trial.marker.round()),
    deviation=Deviation(
        reason="AUC.cd scores a tie of markers 0, and also the pair of a row with itself, yet counts both as pairs.",
        right_source="survAUC's AUC.sh, which is the same estimator with ties counting a half.",
        right=in_r(COX_IN_R, 'list(auc = survAUC::AUC.sh(y, y, eta, eta, c(1000, 2000), type = "cumulative")$auc)'),
        convention=True,
    ),
    r=in_r(COX_IN_R, "list(auc = survAUC::AUC.cd(y, y, eta, eta, c(1000, 2000))$auc)"),
)
def chambless_diao_ties(data: pd.DataFrame) -> object:
    """survAUC's AUC.cd, on a marker with five values."""
    result = rp.time_roc(rp.Surv(data.time, data.death), data.marker, [1000, 2000], "cox_average", n_boot=0)
    return {"auc": result.table.estimate}


RISK_AREA_IN_R = """
    n <- nrow(data)
    area <- function(f) (sum(1:n * f) / n^2 - mean(f)^2 / 2) / (mean(f) * (1 - mean(f)))
    list(auc = apply(risk[order(data$marker), ], 2, area))
"""
RISKS_IN_R = {
    "cox": in_r(COX_IN_R, "risk <- 1 - t(summary(survfit(fit, data, ctype = 1), times = c(1000, 2000))$surv)"),
    "aalen": """
    library(survival)
    cumulative <- timereg::aalen(Surv(time, death) ~ marker, data, robust = 0)$cum
    at <- cumulative[findInterval(c(1000, 2000), cumulative[, "time"]), -1]
    risk <- 1 - pmin(exp(-cbind(1, data$marker) %*% t(at)), 1)
""",
    "least squares": """
    times <- sort(unique(data$time[data$death == 1]))
    steps <- sapply(times[times <= 2000], function(u) coef(lm(I(death * (time == u)) ~ marker, data[data$time >= u, ])))
    at <- apply(steps, 1, cumsum)[findInterval(c(1000, 2000), times), ]
    risk <- 1 - pmin(exp(-cbind(1, data$marker) %*% t(at)), 1)
""",
}


@case(
    requirement=ABSOLUTE,
    data=DISTINCT,
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(RISKS_IN_R["cox"], RISK_AREA_IN_R),
    variants={
        "cox-untied": {"model": "cox"},
        "cox-tied": {"model": "cox", "case": {"data": COARSE, "strategy": cohorts}},
        "aalen-untied": {"model": "aalen", "case": {"r": in_r(RISKS_IN_R["aalen"], RISK_AREA_IN_R)}},
        "aalen-tied": {
            "model": "aalen",
            "case": {
                "data": COARSE,
                "strategy": resamples(COARSE),
                "r": in_r(RISKS_IN_R["least squares"], RISK_AREA_IN_R),
            },
        },
    },
)
def absolute_risk(data: pd.DataFrame, model: str) -> object:
    """No package has this estimator. The risks are survfit's or timereg's; lm's where timereg breaks ties at random."""
    result = rp.time_roc(
        rp.Surv(data.time, data.death), data.marker, [1000, 2000], "absolute_risk", model=model, n_boot=0
    )
    return {"auc": result.table.estimate}
