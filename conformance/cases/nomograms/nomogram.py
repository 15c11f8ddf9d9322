"""Nomograms against rms::nomogram."""

import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, Refusal, case
from conformance.cases.datasets import PBC, PBC_BINARY, with_columns
from conformance.data import Data
from conformance.tolerance import ITERATIVE

RMS = "nomogram gives the points of rms::nomogram, and the risks that they stand for"

_START = "library(rms); library(survival); old <- options(datadist = datadist(data))"
# rms finds the ticks of a risk by interpolation, so the risks are compared at given totals.
_POINTS = """options(old); info <- attr(chart, "info")
        points <- lapply(Filter(function(axis) !is.null(axis$points), chart), `[[`, "points")
        lp <- unname(info$Intercept) + c(20, 80, 140) / info$sc"""
_TOTALS = [20, 80, 140]
_STAGED = with_columns(PBC_BINARY, stage=lambda data: data.stage.map({1: "I-II", 2: "I-II", 3: "III", 4: "IV"}))


@case(
    requirement=RMS,
    data=_STAGED,
    tolerance=ITERATIVE,
    variants={
        "splines": {"terms": "rcs(age, 4) + lsp(albumin, 3.5) + pol(protime, 2) + stage + edema + sex"},
        "interactions": {"terms": "rcs(age, 3) * sex + edema * hepato"},
        "chain": {"terms": "albumin * hepato + hepato * spiders"},
    },
    r=f"""
        {_START}
        chart <- nomogram(lrm(as.formula(paste("y ~", terms)), data))
        {_POINTS}
        list(points = unname(unlist(points)), per_unit = info$sc, risk = plogis(lp))
    """,
)
def logistic(data: pd.DataFrame, terms: str) -> object:
    """The points of every tick, on every line of an interaction."""
    chart = rp.nomogram(rp.logistic(f"y ~ {terms}", data, like="lrm"))
    risk = chart.risk(_TOTALS)["Risk"].to_numpy()
    return {"points": chart.table.points.to_numpy(), "per_unit": chart.points_per_unit, "risk": risk}


@case(
    requirement=RMS,
    data=PBC_BINARY,
    tolerance=ITERATIVE,
    r=f"""
        {_START}
        fit <- lrm(y ~ log(bili) + age * albumin, data, eps = 1e-10)
        chart <- nomogram(fit, bili = c(0.5, 1, 2, 5, 25), interact = list(albumin = c(3, 4)), maxscale = 10)
        {_POINTS}
        list(bili = unname(points$bili), age = unname(c(points[["age (albumin=3)"]], points[["age (albumin=4)"]])))
    """,
)
def chosen_values(data: pd.DataFrame) -> object:
    """Ticks of one's own, and two numbers that interact."""
    fit = rp.logistic("y ~ log(bili) + age * albumin", data)
    chart = rp.nomogram(
        fit, at={"bili": [0.5, 1, 2, 5, 25]}, interact={"albumin": [3, 4]}, labels={"age": "Age"}, max_points=10
    )
    return {name: rows.points.to_numpy() for name, rows in chart.table.groupby("predictor")}


@case(
    requirement=RMS,
    data=PBC,
    tolerance=ITERATIVE,
    r=f"""
        {_START}
        fit <- lrm(stage ~ rcs(age, 3) + albumin + hepato, data, eps = 1e-10)
        chart <- nomogram(fit, kint = 1)
        {_POINTS}
        list(points = unname(unlist(points)), risk = plogis(outer(lp, unname(coef(fit)[1:3] - coef(fit)[1]), "+")))
    """,
)
def ordinal(data: pd.DataFrame) -> object:
    """One axis of risk for each level or a higher one."""
    chart = rp.nomogram(rp.proportional_odds("stage ~ rcs(age, 3) + albumin + hepato", data))
    return {"points": chart.table.points.to_numpy(), "risk": chart.risk(_TOTALS).to_numpy()}


@case(
    requirement=RMS,
    data=PBC,
    tolerance=ITERATIVE,
    variants={
        "plain": {"terms": "rcs(age, 4) + bili + edema", "strata": [1]},
        "strata": {"terms": "rcs(age, 3) * strat(sex) + bili", "strata": [1, 2]},
    },
    r=f"""
        {_START}
        fit <- cph(as.formula(paste("Surv(time, death) ~", terms)), data, surv = TRUE)
        chart <- nomogram(fit)
        {_POINTS}
        by <- function(time) sapply(strata, function(stratum) 1 - Survival(fit)(time, lp, stratum))
        list(points = unname(unlist(points)), risk = unname(cbind(by(1096), by(1826))))
    """,
)
def cox(data: pd.DataFrame, terms: str, strata: list[int]) -> object:
    """Risks at two horizons, in each stratum."""
    chart = rp.nomogram(rp.cox(f"Surv(time, death) ~ {terms}", data, like="cph"), horizons=[1096, 1826])
    return {"points": chart.table.points.to_numpy(), "risk": chart.risk(_TOTALS).to_numpy()}


@case(
    requirement=RMS,
    data=PBC,
    tolerance=ITERATIVE,
    r=f"""
        {_START}
        fit <- psm(Surv(time, death) ~ rcs(age, 3) + bili + sex, data)
        chart <- nomogram(fit)
        {_POINTS}
        list(points = unname(unlist(points)), risk = unname(1 - Survival(fit)(1826, lp)))
    """,
)
def weibull(data: pd.DataFrame) -> object:
    """More points mean a longer life."""
    chart = rp.nomogram(rp.weibull("Surv(time, death) ~ rcs(age, 3) + bili + sex", data), 1826)
    return {"points": chart.table.points.to_numpy(), "risk": chart.risk(_TOTALS).iloc[:, 0].to_numpy()}


@case(
    requirement=RMS,
    data=PBC,
    tolerance=ITERATIVE,
    r=f"""
        {_START}
        long <- finegray(Surv(time, factor(status)) ~ age + bili + sex, data, etype = "2")
        fit <- cph(Surv(fgstart, fgstop, fgstatus) ~ age + bili + sex, long, weights = fgwt, eps = 1e-10)
        chart <- nomogram(fit)
        {_POINTS}
        list(points = unname(unlist(points)))
    """,
)
def fine_gray(data: pd.DataFrame) -> object:
    """In R, cph is fitted to the weighted rows of finegray."""
    fit = rp.fine_gray("Surv(time, status, cause = 2) ~ age + bili + sex", data, like="finegray")
    return {"points": rp.nomogram(fit, 1826).table.points.to_numpy()}


@case(
    requirement=RMS,
    data=Data.of("three patients", age=[30, 47, 80], smoker=[0, 1, 1]),
    evidence=Evidence.CLOSED_FORM,
    r="""
        age <- 10 * (data$age - 30) / 50
        total <- age + 4 * data$smoker
        list(age = age, total = total, whole = round(total), half = 14, whole_risk = plogis(round(total) / 4 - 3.5))
    """,
)
def published(data: pd.DataFrame) -> object:
    """Fifty years are 2.5 units of the logit and 10 points, so smoking has 4."""
    model = rp.LogisticModel({"(Intercept)": -5, "age": 0.05, "smoker": 1})
    chart = rp.nomogram(model, ranges={"age": (30, 80), "smoker": [0, 1]}, max_points=10)
    points, score = chart.points(data), chart.whole_points()
    return {
        "age": points.age.to_numpy(),
        "total": points.total.to_numpy(),
        "whole": score.points(data).total.to_numpy(),
        "half": chart.total_for(0.5).iloc[0, 0],
        "whole_risk": score.predict(data)["Risk"].to_numpy(),
    }


@case(
    requirement=RMS,
    data=PBC,
    evidence=Evidence.CLOSED_FORM,
    refusal=Refusal("no single sum", "The risk also depends on the hazards of the competing causes."),
    r="list(linear_predictors = 2)",
)
def cause_specific(data: pd.DataFrame) -> object:
    """Two patients with the same points for one cause have different risks of it."""
    return rp.nomogram(rp.cause_specific_cox("Surv(time, status, cause = 2) ~ age + bili", data), 1826)
