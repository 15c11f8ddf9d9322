"""Models built from coefficients, read from files and converted from other libraries, against R's predictions."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, Refusal, case
from conformance.cases.datasets import PBC, PBC_BINARY, UNTIED, shipped
from conformance.cases.strategies import resamples
from conformance.cases.updating.datasets import ASAP, LIVER
from conformance.data import Data
from conformance.tolerance import ITERATIVE

PUBLISHED = "A model built from coefficients predicts as R does from them"
FILES = "A saved model predicts as the fit did"


@case(
    requirement=PUBLISHED,
    data=LIVER,
    strategy=resamples(LIVER),
    r="""
        library(predRupdate)
        asap <- pred_input_info("logistic", data.frame(Intercept = -7.57711770, age = 0.04666357, sex = -0.57611693,
                                                       log_afp = 0.42243533, log_pivka = 1.10518910))
        few <- transform(head(data, 20), log_afp = log(AFP), log_pivka = log(head(data[["PIVKA-II"]], 20)))
        with(pred_predict(asap, few), list(lp = LinearPredictor, risk = PredictedRisk))
    """,
)
def asap(data: pd.DataFrame) -> object:
    """Transformed terms, and a hyphen in the name of a column."""
    model = rp.LogisticModel(ASAP)
    return {"lp": model.linear_predictor(data.head(20)), "risk": model.predict(data.head(20))}


@case(
    requirement=PUBLISHED,
    data=PBC_BINARY,
    evidence=Evidence.TRANSCRIPTION,
    strategy=resamples(PBC_BINARY),
    r="""
        x <- model.matrix(~ rms::rcs(age, c(35, 50, 65)) + sex * log(bili) + factor(edema), data)
        b <- c(-3, 0.04, 0.01, -0.5, 1.1, 0.6, 1.5, 0.2)
        list(risk = unname(head(binomial("cloglog")$linkinv(drop(x %*% b) - data$albumin / 2), 20)), se = rep(0.1, 8))
    """,
)
def splines_factors_interactions(data: pd.DataFrame) -> object:
    """Terms as rms and as glm spell them, with an offset and another link."""
    coef = {"Intercept": -3, "age": 0.04, "age'": 0.01, "sex=f": -0.5, "log(bili)": 1.1}
    coef |= {"factor(edema)0.5": 0.6, "factor(edema)1": 1.5, "sexf:log(bili)": 0.2}
    model = rp.LogisticModel(
        coef,
        levels={"sex": ["m", "f"], "edema": [0, 0.5, 1]},
        knots={"age": [35, 50, 65]},
        offset="I(-albumin / 2)",
        covariance=0.01 * np.eye(8),
        link="cloglog",
    )
    return {"risk": model.predict(data.head(20)), "se": model.se.tolist()}


@case(
    requirement=PUBLISHED,
    data=PBC,
    strategy=resamples(PBC),
    r="""
        library(survival)
        fit <- coxph(Surv(time, death) ~ rms::rcs(age, c(35, 50, 65)) + sex + strata(hepato) + offset(log(bili)), data)
        risk <- 1 - summary(survfit(fit, head(data, 20)), times = 2000)$surv
        list(curve = risk, table = risk, se = unname(sqrt(diag(vcov(fit)))))
    """,
)
def cox_from_its_parts(data: pd.DataFrame) -> object:
    """A stratified model put together from the coefficients, centre and baseline that a fit reports."""
    fit = rp.cox("Surv(time, death) ~ rcs(age, c(35, 50, 65)) + sex + strata(hepato) + offset(log(bili))", data)
    center, baseline = (fit.coef * fit.center).sum() + np.log(data.bili).mean(), fit.baseline_hazard()
    curve = rp.CoxModel(fit.coef, baseline, center, strata="hepato", offset="log(bili)", curve=True, se=fit.se)
    table = rp.CoxModel(
        fit.coef.set_axis(["age", "age'", "sex=f"]),
        pd.DataFrame(curve.baseline_survival(2000)).iloc[0].to_dict(),
        center,
        horizon=2000,
        strata="hepato",
        levels={"sex": ["m", "f"]},
        knots={"age": [35, 50, 65]},
        offset="log(bili)",
        covariance=fit.covariance.to_numpy(),
    )
    return {"curve": curve.predict(data, horizon=2000)[:20], "table": table.predict(data)[:20], "se": table.se.tolist()}


@case(
    requirement=PUBLISHED,
    data=Data.of("three rows", x=[1, 2, 0]),
    evidence=Evidence.CLOSED_FORM,
    r="""
        # Each unit of x doubles the odds, or the hazard.
        list(logistic = c(1 / 2, 2 / 3, 1 / 3), cox = 1 - c(0.81, 0.81^2, 0.9))
    """,
)
def by_hand(data: pd.DataFrame) -> object:
    """Odds of 1, and survival of 0.81, at x = 1."""
    return {
        "logistic": rp.LogisticModel({"(Intercept)": -np.log(2), "x": np.log(2)}).predict(data),
        "cox": rp.CoxModel({"x": np.log(2)}, {5: 0.81}, {"x": 1}).predict(data),
    }


@case(
    requirement=PUBLISHED,
    data=UNTIED,
    refusal=Refusal("cannot predict at 7", "Survival at 5 and 10 says nothing of 7. predRupdate refuses too."),
    r="""
        baseline <- data.frame(time = c(5, 10), hazard = -log(c(0.9, 0.8)))
        model <- predRupdate::pred_input_info("survival", data.frame(x = 0.5), baseline)
        list(risk = predRupdate::pred_predict(model, data, time_horizon = 7)$PredictedRisk)
    """,
)
def between_published_horizons(data: pd.DataFrame) -> object:
    """A paper gives the baseline at two horizons."""
    return rp.CoxModel({"x": 0.5}, {5: 0.9, 10: 0.8}, 0).predict(data, horizon=7)


@case(
    requirement=FILES,
    data=PBC,
    r="""
        library(survival)
        few <- head(data, 15)
        logistic <- glm(death ~ rms::rcs(age, c(35, 50, 65)) * sex + log(bili), binomial, data)
        cox <- coxph(Surv(time, death) ~ log(bili) + factor(stage) + strata(sex), data)
        weibull <- survreg(Surv(time, death) ~ log(bili) + sex + offset(albumin), data)
        list(logistic = unname(fitted(logistic)[1:15]), cox = 1 - summary(survfit(cox, few), times = 2000)$surv,
             weibull = pweibull(2000, 1 / weibull$scale, exp(weibull$linear.predictors[1:15])))
    """,
)
def saved_and_loaded(data: pd.DataFrame) -> object:
    """Each kind of fit, through a model file."""
    fits = {
        "logistic": rp.logistic("death ~ rcs(age, c(35, 50, 65)) * sex + log(bili)", data),
        "cox": rp.cox("Surv(time, death) ~ log(bili) + factor(stage) + strata(sex)", data),
        "weibull": rp.weibull("Surv(time, death) ~ log(bili) + sex + offset(albumin)", data),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, fit in fits.items():
            fit.save(Path(folder, name))
        models = {name: rp.load_model(Path(folder, name)) for name in fits}
    return {name: m.predict(data.head(15), horizon=None if name == "logistic" else 2000) for name, m in models.items()}


@case(
    requirement="A converted model predicts as R does, where its source does",
    data=PBC_BINARY,
    tolerance=ITERATIVE,
    r="""
        fit <- glm(y ~ sex * log(bili) + factor(stage > 2) + I(age^2), binomial, data, epsilon = 1e-14)
        list(coef = unname(coef(fit)[c(1, 2, 4, 3, 6, 5)]), risk = unname(head(fitted(fit), 20)))
    """,
)
def statsmodels(data: pd.DataFrame) -> object:
    """A Logit with factors, a transform and an interaction in its formula."""
    from statsmodels.formula.api import logit

    model = rp.from_statsmodels(logit("y ~ sex * np.log(bili) + C(stage > 2) + I(age ** 2)", data).fit(disp=0))
    return {"coef": model.coef.tolist(), "risk": model.predict(data.head(20))}


@case(
    requirement="A converted model predicts as R does, where its source does",
    data=shipped("aSAH"),
    tolerance=ITERATIVE,
    r="""
        fit <- glm(outcome ~ log(s100b) + age, binomial, data, epsilon = 1e-14)
        model <- list(coef = coef(fit), risk = unname(head(fitted(fit), 20)))
        list(text = model, boolean = model)
    """,
)
def statsmodels_event(data: pd.DataFrame) -> object:
    """R models the second level of a factor or a logical, and statsmodels the first."""
    from statsmodels.api import families
    from statsmodels.formula.api import glm

    data = data.assign(poor=data.outcome == "Poor")
    text, boolean = (
        glm(f"{y} ~ np.log(s100b) + age", data, family=families.Binomial()).fit() for y in ("outcome", "poor")
    )
    models = {"text": rp.from_statsmodels(text, positive="Poor"), "boolean": rp.from_statsmodels(boolean)}
    return {name: {"coef": model.coef, "risk": model.predict(data.head(20))} for name, model in models.items()}
