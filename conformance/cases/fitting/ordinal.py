"""The proportional-odds model against ordinal::clm and rms::lrm."""

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, Refusal, case
from conformance.cases.datasets import PBC, TWENTY, shipped, with_columns
from conformance.cases.strategies import trials
from conformance.data import Data
from conformance.tolerance import ITERATIVE

CLM = "proportional_odds and ordinal_log_loss equal ordinal::clm"


@case(
    requirement=CLM,
    data=PBC,
    tolerance=ITERATIVE,
    variants={
        "pbc": {"outcome": "stage", "terms": "albumin + log(bili) * sex + offset(age / 100)"},
        "categorical": {"outcome": "wfns", "terms": "log(s100b) + gender", "case": {"data": shipped("aSAH")}},
        "missing": {"outcome": "stage", "terms": "albumin + log(copper)", "case": {"data": shipped("pbc")}},
        "two-levels": {"outcome": "death", "terms": "age + albumin", "case": {"strategy": trials}},
    },
    r="""
        data[[outcome]] <- factor(data[[outcome]])
        fit <- ordinal::clm(as.formula(paste(outcome, "~", terms)), data = data, gradTol = 1e-11)
        list(coef = coef(fit), se = sqrt(diag(vcov(fit))), loglik = fit$logLik, log_loss = -mean(log(fitted(fit))))
    """,
)
def clm(data: pd.DataFrame, outcome: str, terms: str) -> object:
    """Thresholds, slopes, standard errors and the log loss."""
    fit = rp.proportional_odds(f"{outcome} ~ {terms}", data)
    log_loss = rp.ordinal_log_loss(data[outcome], fit.predict(data), nan_policy="omit")
    return {"coef": fit.coef, "se": fit.se, "loglik": fit.loglik, "log_loss": log_loss}


@case(
    requirement=CLM,
    data=PBC,
    tolerance=ITERATIVE,
    r="""
        library(rms)
        fit <- lrm(stage ~ rcs(age, 3) + albumin, data, eps = 1e-10)
        list(coef = unname(coef(fit)), risks = unname(predict(fit, head(data, 10), type = "fitted.ind")))
    """,
)
def lrm(data: pd.DataFrame) -> object:
    """lrm models P(y >= level), so its intercepts are the thresholds with the other sign."""
    fit = rp.proportional_odds("stage ~ rcs(age, 3) + albumin", data)
    return {"coef": [*-fit.coef.iloc[:3], *fit.coef.iloc[3:]], "risks": fit.predict(data.head(10)).to_numpy()}


@case(
    requirement=CLM,
    data=PBC,
    tolerance=ITERATIVE,
    deviation=Deviation(
        reason="polr stops short of the maximum, and takes its standard errors from steps of 0.001 in each "
        "coefficient. Those are too long for a predictor in the hundreds or thousands.",
        right_source="The maximum and its curvature from exact derivatives, as ordinal::clm has them.",
        right="""
            fit <- suppressWarnings(ordinal::clm(factor(stage) ~ albumin + time, data = data, gradTol = 1e-9))
            list(coef = coef(fit)[["time"]], se = sqrt(vcov(fit)["time", "time"]))
        """,
    ),
    r="""
        fit <- MASS::polr(factor(stage) ~ albumin + time, data, Hess = TRUE)
        list(coef = coef(fit)[["time"]], se = sqrt(vcov(fit)["time", "time"]))
    """,
)
def polr_stops_short(data: pd.DataFrame) -> object:
    """A predictor that is counted in days."""
    fit = rp.proportional_odds("stage ~ albumin + time", data)
    return {"coef": fit.coef["time"], "se": fit.se["time"]}


@case(
    requirement=CLM,
    data=Data.of("ten grades", grade=[1, 1, 2, 2, 2, 2, 2, 3, 3, 3]),
    evidence=Evidence.CLOSED_FORM,
    r="""
        share <- c(0.2, 0.5, 0.3)
        list(thresholds = qlogis(c(0.2, 0.7)), log_loss = -sum(share * log(share)))
    """,
)
def no_predictors(data: pd.DataFrame) -> object:
    """The thresholds are the cumulative log odds, and the log loss is the entropy."""
    fit = rp.proportional_odds("grade ~ 1", data)
    return {"thresholds": fit.coef.to_numpy(), "log_loss": rp.ordinal_log_loss(data.grade, fit.predict())}


@case(
    requirement=CLM,
    data=with_columns(TWENTY, grade=[1] * 7 + [2] * 7 + [3] * 6),
    refusal=Refusal("'x'.* is infinite", "x puts the grades in perfect order. clm warns, and gives a large slope."),
    r="list(large = coef(suppressWarnings(ordinal::clm(factor(grade) ~ x, data = data)))[['x']] > 20)",
)
def separation(data: pd.DataFrame) -> object:
    """No finite estimate exists."""
    return rp.proportional_odds("grade ~ x", data)
