"""Logistic regression against glm and rms::lrm."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, Refusal, case, each
from conformance.cases.datasets import PBC_BINARY, PBC_BINARY_TIED, SEPARATED, TWENTY, shipped, with_columns
from conformance.cases.strategies import trials
from conformance.data import Data
from conformance.tolerance import ITERATIVE

GLM = "logistic equals glm to 10 digits, standard errors included"
LRM = 'logistic(like="lrm") equals rms::lrm'
HARD = "logistic is right, or refuses, on hard input"


@case(
    requirement=GLM,
    data=PBC_BINARY,
    variants={"pbc": {"case": {"strategy": trials}}, "tied": {"case": {"data": PBC_BINARY_TIED}}},
    r="""
        fit <- glm(y ~ age + log(bili) + albumin + protime + sex, binomial, data)
        table <- cbind(coef(summary(fit)), confint.default(fit, level = 0.9), exp(coef(fit)))
        colnames(table) <- c("estimate", "se", "z", "p_value", "lower", "upper", "ratio")
        list(table = table, covariance = vcov(fit), deviance = c(fit$null.deviance, deviance(fit)), aic = AIC(fit),
             iterations = fit$iter, lp = head(predict(fit), 20), risk = predict(fit, head(data, 20), "response"))
    """,
)
def glm(data: pd.DataFrame) -> object:
    """The summary table, deviances and predictions."""
    fit = rp.logistic("y ~ age + log(bili) + albumin + protime + sex", data)
    return {
        "table": fit.summary(level=0.9).drop(columns=["ratio_lower", "ratio_upper"]),
        "covariance": fit.covariance,
        "deviance": [fit.null_deviance, fit.deviance],
        "aic": fit.aic,
        "iterations": fit.iterations,
        "lp": fit.linear_predictor().head(20),
        "risk": fit.predict(data.head(20)),
    }


@case(
    requirement=GLM,
    data=PBC_BINARY,
    variants=each("link", "logit", "probit", "cloglog", "cauchit"),
    r="""
        fit <- glm(y ~ log(bili) + albumin + offset(age / 50), binomial(link), data, weights = stage)
        list(coef = coef(fit), se = sqrt(diag(vcov(fit))), deviance = deviance(fit), risk = head(fitted(fit), 20))
    """,
)
def weights_offset(data: pd.DataFrame, link: Any) -> object:
    """Case weights and an offset, under each link."""
    fit = rp.logistic("y ~ log(bili) + albumin + offset(age / 50)", data, weights="stage", link=link)
    return {"coef": fit.coef, "se": fit.se, "deviance": fit.deviance, "risk": fit.predict(data.head(20))}


@case(
    requirement=GLM,
    data=shipped("aSAH"),
    r="""
        small <- glm(outcome ~ age + offset(log(s100b)), binomial, data)
        large <- update(small, . ~ . + wfns)
        test <- anova(small, large, test = "LRT")[2, ]
        list(coef = coef(large), statistic = test$Deviance, df = test$Df, p_value = test$`Pr(>Chi)`,
             against_null = large$null.deviance - deviance(large))
    """,
)
def likelihood_ratio(data: pd.DataFrame) -> object:
    """Nested models of a text outcome. An ordered factor gets one term per level, not R's polynomials."""
    small = rp.logistic("outcome ~ age + offset(log(s100b))", data, positive="Poor")
    large = rp.logistic("outcome ~ age + offset(log(s100b)) + wfns", data, positive="Poor")
    test = rp.likelihood_ratio_test(small, large)
    return {
        "coef": large.coef,
        "statistic": test.statistic,
        "df": test.df,
        "p_value": test.p_value,
        "against_null": large.likelihood_ratio.statistic,
    }


@case(
    requirement=GLM,
    data=PBC_BINARY,
    r="""
        library(rms)
        fit <- glm(y ~ rcs(age, 4) + log(chol) + platelet, binomial, data)
        list(n = nobs(fit), coef = coef(fit), se = sqrt(diag(vcov(fit))))
    """,
)
def missing_rows(data: pd.DataFrame) -> object:
    """Incomplete rows are dropped, after a spline's knots are placed."""
    fit = rp.logistic("y ~ rcs(age, 4) + log(chol) + platelet", data)
    return {"n": fit.n, "coef": fit.coef, "se": fit.se}


@case(
    requirement=LRM,
    data=PBC_BINARY,
    variants={
        "pbc": {"formula": "y ~ age + bili + albumin + protime", "case": {"strategy": trials}},
        "splines": {"formula": "y ~ rcs(age, 4) + log(bili) * sex"},
        "offset": {"formula": "y ~ age + albumin + offset(log(bili))"},
    },
    r="""
        library(rms)
        fit <- lrm(as.formula(formula), data)
        list(coef = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))), deviance = tail(fit$deviance, 2),
             iterations = fit$iter)
    """,
)
def lrm(data: pd.DataFrame, formula: str) -> object:
    """lrm starts and stops elsewhere than glm, and its standard errors use the final estimate."""
    fit = rp.logistic(formula, data, like="lrm")
    return {
        "coef": fit.coef,
        "se": fit.se,
        "deviance": [fit.null_deviance, fit.deviance],
        "iterations": fit.iterations,
    }


@case(
    requirement=GLM,
    data=Data.of("a two-by-two table", y=[1, 0, 1, 0], x=[1, 1, 0, 0], count=[12, 5, 7, 16]),
    evidence=Evidence.CLOSED_FORM,
    r="list(coef = c(log(7 / 16), log(12 * 16 / (5 * 7))), se = sqrt(c(1 / 7 + 1 / 16, sum(1 / data$count))))",
)
def two_by_two(data: pd.DataFrame) -> object:
    """The slope is the log odds ratio, and its variance is the sum of the reciprocal counts."""
    fit = rp.logistic("y ~ x", data, like="lrm", weights="count")
    return {"coef": fit.coef, "se": fit.se}


@case(
    requirement=HARD,
    data=with_columns(TWENTY, w=lambda data: (data.x + data.z).round(1)),
    r="""
        fit <- glm(y ~ x + z + w, binomial, data)
        list(coef = coef(fit), se = sqrt(diag(vcov(fit))), rank = fit$rank, aic = AIC(fit), risk = fitted(fit))
    """,
)
def column_is_a_sum(data: pd.DataFrame) -> object:
    """w is x + z up to rounding, so its coefficient is missing."""
    fit = rp.logistic("y ~ x + z + w", data)
    return {"coef": fit.coef, "se": fit.se, "rank": fit.rank, "aic": fit.aic, "risk": fit.predict(data)}


@case(
    requirement=HARD,
    data=SEPARATED,
    variants=each("like", "glm", "lrm")
    | {"quasi": {"like": "glm", "case": {"data": with_columns(TWENTY, x=[0] * 18 + [1] * 2)}}},
    refusal=Refusal(
        "'x' is infinite", "No finite estimate exists. glm and lrm each return the point where they stopped."
    ),
    r="""
        fit <- if (like == "glm") glm(y ~ x, binomial, data) else rms::lrm(y ~ x, data)
        list(large_slope = abs(coef(fit)[["x"]]) > 5)
    """,
)
def separation(data: pd.DataFrame, like: Any) -> object:
    """x predicts the outcome perfectly, in all rows or in some."""
    return rp.logistic("y ~ x", data, like=like)


@case(
    requirement=HARD,
    data=with_columns(TWENTY, x=lambda data: (1e9 * data.x).round()),
    tolerance=ITERATIVE,
    deviation=Deviation(
        reason="With a covariate in units of 1e9, lrm calls its Hessian singular and gives no fit.",
        right_source="glm on the rescaled covariate, fully converged. Rescaling cannot change the model.",
        right="list(coef = unname(coef(glm(y ~ I(x / 1e9) + z, binomial, data, epsilon = 1e-14))))",
        convention=True,
    ),
    r="""
        fit <- rms::lrm(y ~ x + z, data)
        list(coef = if (fit$fail) rep(NA, 3) else coef(fit) * c(1, 1e9, 1))
    """,
)
def huge_covariate(data: pd.DataFrame) -> object:
    """A covariate in units of 1e9. Its coefficient is shown per 1e9."""
    return {"coef": rp.logistic("y ~ x + z", data, like="lrm").coef * [1, 1e9, 1]}


@case(
    requirement=HARD,
    data=Data.of(
        "nine invented rows",
        y=[1, 1, 1, 1, 0, 0, 0, 0, 0],
        x=[-2, 13, 3765, -9, -8, -3, -24, -9, -17],
        z=[-601, -4, 21, 12, 5, -4, 109, 11, 7],
    ),
    refusal=Refusal("run away", "glm overshoots a maximum that exists, and reports success at coefficients of 1e15."),
    r="""
        fit <- glm(y ~ x + z, binomial, data)
        list(converged = fit$converged, huge = max(abs(coef(fit))) > 1e10)
    """,
)
def runaway(data: pd.DataFrame) -> object:
    """Far outliers make a full Newton step too long."""
    return rp.logistic("y ~ x + z", data)


@case(
    requirement=HARD,
    data=PBC_BINARY,
    deviation=Deviation(
        reason="For logLik and AIC, glm rounds each weight to a whole number, and so ignores the rows whose weight is "
        "under a half. The fit itself uses the weights as they are.",
        right_source="The deviance of the same fit, plus twice the number of coefficients.",
        right="""
            fit <- suppressWarnings(glm(y ~ age + log(bili), binomial, data, weights = stage / 2.5))
            list(loglik = -deviance(fit) / 2, aic = deviance(fit) + 2 * fit$rank)
        """,
        convention=True,
    ),
    r="""
        fit <- suppressWarnings(glm(y ~ age + log(bili), binomial, data, weights = stage / 2.5))
        list(coef = coef(fit), deviance = deviance(fit), loglik = c(logLik(fit)), aic = AIC(fit))
    """,
)
def fractional_weights(data: pd.DataFrame) -> object:
    """Weights that are not whole."""
    fit = rp.logistic("y ~ age + log(bili)", data, weights=data.stage / 2.5)
    return {"coef": fit.coef, "deviance": fit.deviance, "loglik": fit.loglik, "aic": fit.aic}
