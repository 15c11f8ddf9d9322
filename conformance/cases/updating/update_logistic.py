"""The ladder of a logistic model against glm, anova and predRupdate."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, Refusal, case, each
from conformance.cases.datasets import PBC_BINARY, SEPARATED, TWENTY, with_columns
from conformance.cases.r_code import ASAP_IN_R, FORWARD_IN_R, in_r
from conformance.cases.strategies import trials
from conformance.cases.updating.datasets import ASAP, LIVER
from conformance.data import Data
from conformance.tolerance import ITERATIVE

STEPS = "Each step of a logistic update equals its glm, folded back onto the model's terms"
HARD = "update is right, or refuses, on hard input"


@case(
    requirement=STEPS,
    data=LIVER,
    variants={
        "intercept": {"method": "intercept", "update_type": "intercept_update"},
        "recalibrate": {"method": "recalibrate", "update_type": "recalibration"},
        "refit": {"method": "refit", "update_type": "refit"},
    },
    r="""
        library(predRupdate)
        data <- transform(data, log_afp = log(AFP), log_pivka = log(data[["PIVKA-II"]]))
        asap <- pred_input_info("logistic", data.frame(Intercept = -7.57711770, age = 0.04666357, sex = -0.57611693,
                                                       log_afp = 0.42243533, log_pivka = 1.10518910))
        updated <- pred_update(asap, update_type, data, binary_outcome = "hcc")
        list(coef = unname(unlist(updated$coefs)), estimate = updated$model_update_results[[1]],
             se = updated$model_update_results[[2]], risk = pred_predict(updated, head(data, 12))$PredictedRisk)
    """,
)
def predrupdate(data: pd.DataFrame, method: Any, update_type: str) -> object:
    """The three updates that predRupdate has, of the ASAP model."""
    result = rp.update(rp.LogisticModel(ASAP), data.hcc, data, method)
    return {
        "coef": result.model.coef.to_numpy(),
        "estimate": result.to_frame().estimate.to_numpy(),
        "se": result.to_frame().se.to_numpy(),
        "risk": result.model.predict(data.head(12)),
    }


@case(
    requirement=STEPS,
    data=PBC_BINARY,
    strategy=trials,
    r="""
        b <- c(-4, 0.05, 1.2, -0.4)
        data$LP <- drop(model.matrix(~ age + log(bili) + albumin, data) %*% b)
        fits <- list(glm(y ~ 0 + offset(LP), binomial, data), intercept = glm(y ~ offset(LP), binomial, data),
                     recalibrate = glm(y ~ LP, binomial, data),
                     refit = glm(y ~ age + log(bili) + albumin, binomial, data))
        Map(function(fit, simpler) list(
            deviance = deviance(fit), statistic = anova(simpler, fit)$Deviance[2], df = anova(simpler, fit)$Df[2],
            lower = unname(confint.default(fit, level = 0.9)[, 1]), risk = unname(head(fitted(fit), 12))
        ), fits[-1], fits[-4])
    """,
)
def deviances(data: pd.DataFrame) -> object:
    """Each step's deviance, and its test against the step before."""
    model = rp.LogisticModel({"(Intercept)": -4, "age": 0.05, "log(bili)": 1.2, "albumin": -0.4})
    methods: list[Any] = ["intercept", "recalibrate", "refit"]
    results = [rp.update(model, data.y, data, method, level=0.9) for method in methods]
    return {
        result.method: {
            "deviance": result.deviance,
            "statistic": result.test and result.test.statistic,
            "df": result.test and result.test.df,
            "lower": result.to_frame().lower.to_numpy(),
            "risk": result.model.predict(data.head(12)),
        }
        for result in results
    }


@case(
    requirement=STEPS,
    data=LIVER,
    evidence=Evidence.TRANSCRIPTION,
    variants=each("alpha", 0.05, 1),
    r=in_r(
        ASAP_IN_R,
        FORWARD_IN_R,
        """
        candidates <- c("age", "sex", "log(AFP)", "log(`PIVKA-II`)", "age:sex")
        revised <- forward(glm(hcc ~ LP, binomial, data), candidates, alpha)
        list(tests = revised$tests, deviance = deviance(revised$fit), risk = unname(head(fitted(revised$fit), 12)))
        """,
    ),
)
def selective_revision(data: pd.DataFrame, alpha: float) -> object:
    """Forward selection among the model's own terms and a named interaction."""
    result = rp.update(rp.LogisticModel(ASAP), "hcc", data, "revise", interactions="age:sex", alpha=alpha)
    assert result.details is not None
    return {"tests": result.details.statistic, "deviance": result.deviance, "risk": result.model.predict(data.head(12))}


@case(
    requirement=STEPS,
    data=LIVER,
    evidence=Evidence.TRANSCRIPTION,
    variants={"named": {"shrink": False}, "shrunk": {"shrink": True, "case": {"evidence": Evidence.TRANSCRIPTION}}},
    r=in_r(
        ASAP_IN_R,
        """
        recalibrated <- glm(hcc ~ LP, binomial, data)
        revised <- glm(hcc ~ LP + sex + log(AFP), binomial, data)
        test <- anova(recalibrated, revised)[2, ]
        coef <- fold(revised)
        if (shrink) {
            coef <- fold(recalibrated) + max(0, 1 - test$Df / test$Deviance) * (coef - fold(recalibrated))
            coef[1] <- coef[1] + coef(glm(hcc ~ offset(drop(x %*% coef)), binomial, data))
        }
        list(coef = coef, test = c(test$Deviance, test$Df))
        """,
    ),
)
def revision(data: pd.DataFrame, shrink: bool) -> object:
    """Two named terms, with and without shrinkage toward the recalibrated model."""
    result = rp.update(rp.LogisticModel(ASAP), "hcc", data, "revise", terms=["sex", "log(AFP)"], shrink=shrink)
    assert result.test is not None
    return {"coef": result.model.coef, "test": [result.test.statistic, result.test.df]}


@case(
    requirement=STEPS,
    data=LIVER,
    evidence=Evidence.TRANSCRIPTION,
    variants={
        "intercept": {"base": "intercept", "start": "offset(LP)", "select": False},
        "recalibrate": {"base": "recalibrate", "start": "LP", "select": False},
        "revise-forward": {"base": "revise", "start": "LP", "select": True},
        "refit-forward": {"base": "refit", "start": "age + sex + log(AFP) + log(`PIVKA-II`)", "select": True},
    },
    r=in_r(
        ASAP_IN_R,
        FORWARD_IN_R,
        """
        simpler <- glm(as.formula(paste("hcc ~", start)), binomial, data)
        if (base == "revise") simpler <- forward(simpler, names(b)[-1], 0.05)$fit
        fit <- if (select) forward(simpler, c("cause", "albumin"), 0.05)$fit else update(simpler, ~ . + cause + albumin)
        list(coef = fold(fit, switch(base, intercept = 1, refit = 0, coef(fit)[["LP"]])),
             statistic = anova(simpler, fit)$Deviance[2])
        """,
    ),
)
def extension(data: pd.DataFrame, base: Any, start: str, select: bool) -> object:
    """A factor and a number as new predictors, on top of each step."""
    result = rp.update(rp.LogisticModel(ASAP), "hcc", data, "extend", add="cause + albumin", base=base, select=select)
    return {"coef": result.model.coef, "statistic": result.test and result.test.statistic}


@case(
    requirement=STEPS,
    data=LIVER,
    evidence=Evidence.TRANSCRIPTION,
    variants={
        "refit": {"alpha": 0.05},
        "recalibrate": {"alpha": 1e-6},
        "intercept": {"alpha": 1e-12},
        "original": {"alpha": 0},
    },
    r=in_r(
        ASAP_IN_R,
        """
        fits <- list(original = glm(hcc ~ 0 + offset(LP), binomial, data),
                     intercept = glm(hcc ~ offset(LP), binomial, data), recalibrate = glm(hcc ~ LP, binomial, data),
                     refit = glm(hcc ~ age + sex + log(AFP) + log(`PIVKA-II`), binomial, data))
        p <- unname(sapply(fits[1:3], function(fit) anova(fit, fits$refit, test = "LRT")[2, "Pr(>Chi)"]))
        chosen <- min(which(p >= alpha), 4)
        list(step = names(fits)[chosen], log_p = log(head(p, chosen)), risk = unname(head(fitted(fits[[chosen]]), 12)))
        """,
    ),
)
def closed_test(data: pd.DataFrame, alpha: float) -> object:
    """The lower alpha is, the simpler the step that the closed test keeps."""
    result = rp.update(rp.LogisticModel(ASAP), "hcc", data, "closed_test", alpha=alpha)
    assert result.details is not None
    log_p = np.log(result.details.p_value.to_numpy())
    return {"step": result.step, "log_p": log_p, "risk": result.model.predict(data.head(12))}


@case(
    requirement=STEPS,
    data=LIVER,
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        ASAP_IN_R,
        """
        b[1] <- b[1] + qlogis(mean(data$hcc)) - qlogis(mean(plogis(data$LP)))
        list(from_patients = b, from_summaries = b)
        """,
    ),
)
def correction_factor(data: pd.DataFrame) -> object:
    """The correction factor needs two means only."""
    asap = rp.LogisticModel(ASAP)
    return {
        "from_patients": rp.update(asap, "hcc", data, "correction").model.coef,
        "from_summaries": rp.correct_intercept(asap, data.hcc.mean(), asap.predict(data).mean()).coef,
    }


@case(
    requirement=STEPS,
    data=Data.of("two groups of 10 and 8 rows", x=[0] * 10 + [1] * 8, y=[1] * 2 + [0] * 8 + [1] * 6 + [0] * 2),
    evidence=Evidence.CLOSED_FORM,
    tolerance=ITERATIVE,
    r="""
        # With two distinct risks, recalibration gives each group its own proportion: 2 of 10, and 6 of 8.
        slope <- (qlogis(6 / 8) - qlogis(2 / 10)) / 0.5
        list(slope = slope, intercept = qlogis(2 / 10) + slope, coef = c(log(1 / 4), log(12)))
    """,
)
def two_groups(data: pd.DataFrame) -> object:
    """Recalibration of a model with one yes/no term, solved by hand."""
    result = rp.update(rp.LogisticModel({"(Intercept)": -1, "x": 0.5}), data.y, data)
    return {"slope": result["slope"].value, "intercept": result["intercept"].value, "coef": result.model.coef.tolist()}


@case(
    requirement=HARD,
    data=with_columns(
        TWENTY, y=lambda data: data.y.map({0: "well", 1: "ill"}), z=lambda data: data.z.mask(data.x == 0)
    ),
    evidence=Evidence.TRANSCRIPTION,
    r="""
        fit <- glm(y == "ill" ~ I(0.2 + x - z), binomial("probit"), data)
        list(n = nobs(fit), coef = unname(c(coef(fit)[1], 0, 0) + coef(fit)[2] * c(0.2, 1, -1)))
    """,
)
def coded_outcome_and_missing_value(data: pd.DataFrame) -> object:
    """An outcome in words, a row that lacks a value, and another link."""
    model = rp.LogisticModel({"(Intercept)": 0.2, "x": 1, "z": -1}, link="probit")
    result = rp.update(model, data.y, data, positive="ill", nan_policy="omit")
    return {"n": result.n, "coef": result.model.coef.tolist()}


@case(
    requirement=HARD,
    data=TWENTY,
    tolerance=ITERATIVE,
    deviation=Deviation(
        reason="Where the old model is far too steep, glm's steps run away, and it returns an intercept of about 1e15.",
        right_source="The intercept at which the risks add up to the events, which is the maximum, by uniroot.",
        right="""
            score <- function(a) sum(data$y - plogis(a + 6 + 12 * data$z))
            list(intercept = uniroot(score, c(-50, 50), tol = 1e-14)$root)
        """,
    ),
    r="list(intercept = signif(unname(coef(glm(y ~ offset(6 + 12 * z), binomial, data))), 3))",
)
def steep_offset(data: pd.DataFrame) -> object:
    """An intercept update of a model whose risks are much too extreme."""
    result = rp.update(rp.LogisticModel({"(Intercept)": 6, "z": 12}), data.y, data, "intercept")
    return {"intercept": result["intercept"].value}


@case(
    requirement=HARD,
    data=SEPARATED,
    refusal=Refusal("'slope' is infinite", "The old model separates the outcome. glm warns, and gives a finite slope."),
    r="list(finite = is.finite(coef(glm(y ~ I(0.5 * x), binomial, data))[[2]]))",
)
def separation(data: pd.DataFrame) -> object:
    """Every event has a higher risk than every non-event."""
    return rp.update(rp.LogisticModel({"(Intercept)": 0, "x": 0.5}), data.y, data)
