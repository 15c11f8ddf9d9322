"""Calibration curves and tests for a binary outcome."""

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case, each
from conformance.cases.datasets import PBC_BINARY, TWENTY, with_columns
from conformance.cases.evaluation.datasets import EXTREME, LABELLED, ROUNDED, SCORED, TOO_LOW, UNTIED_AND_TIED
from conformance.data import Data

CURVES = "calibration_curve equals glm with rms::rcs, and grouped proportions"
TESTS = "hosmer_lemeshow and spiegelhalter equal R's tests"
VAL_PROB = "val_prob equals rms::val.prob wherever that is right"


@case(
    requirement=CURVES,
    data=SCORED,
    variants=each("knots", 3, 5) | {"tied": {"knots": 4, "case": {"data": ROUNDED}}},
    r="""
        at <- 1:9 / 10
        placed <- Hmisc::rcspline.eval(qlogis(data$p), nk = knots, knots.only = TRUE)
        fit <- predict(glm(y ~ rms::rcs(qlogis(p), placed), binomial, data), data.frame(p = at), se.fit = TRUE)
        lapply(c(observed = 0.5, lower = 0.05, upper = 0.95), function(q) unname(plogis(qnorm(q, fit$fit, fit$se.fit))))
    """,
)
def spline(data: pd.DataFrame, knots: int) -> object:
    """A restricted cubic spline of logit risk, with 90% Wald limits."""
    curve = rp.calibration_curve(data.y, data.p, method="spline", n_knots=knots, at=np.arange(1, 10) / 10, level=0.9)
    return curve.to_frame()[["observed", "lower", "upper"]]


@case(
    requirement=CURVES,
    data=LABELLED,
    variants=each("groups", 10, 7),
    r="""
        d <- transform(na.omit(data), y = y == "dead")
        group <- cut(d$p, unique(quantile(d$p, seq(0, 1, 1 / groups))), include.lowest = TRUE)
        rows <- sapply(unname(split(d, group)), function(g) {
          test <- prop.test(sum(g$y), nrow(g), correct = FALSE)
          c(n = nrow(g), events = sum(g$y), predicted = mean(g$p), observed = test$estimate[[1]],
            lower = test$conf.int[1], upper = test$conf.int[2])
        })
        t(rows)
    """,
)
def grouped(data: pd.DataFrame, groups: int) -> object:
    """Proportions with Wilson's limits. The outcome is text, and some risks are missing."""
    curve = rp.calibration_curve(data.y, data.p, method="groups", n_groups=groups, positive="dead", nan_policy="omit")
    return curve.to_frame()


@case(
    requirement=TESTS,
    data=SCORED,
    variants={"pbc": {"groups": 10}, "six": {"groups": 6}, "tied": {"groups": 10, "case": {"data": ROUNDED}}},
    r="""
        test <- ResourceSelection::hoslem.test(data$y, data$p, g = groups)
        list(statistic = test$statistic[[1]], df = test$parameter[[1]], p_value = test$p.value,
             external = pchisq(test$statistic[[1]], test$parameter[[1]] + 2, lower.tail = FALSE),
             ece = sum(abs((ResourceSelection::hoslem.test(data$y, data$p)$observed -
                            ResourceSelection::hoslem.test(data$y, data$p)$expected)[, 2])) / nrow(data))
    """,
)
def hosmer_lemeshow(data: pd.DataFrame, groups: int) -> object:
    """The test, for a model fitted to these rows or elsewhere, and the ECE over the same deciles."""
    test = rp.hosmer_lemeshow(data.y, data.p, n_groups=groups)
    return {
        "statistic": test.statistic,
        "df": test.df,
        "p_value": test.p_value,
        "external": rp.hosmer_lemeshow(data.y, data.p, n_groups=groups, external=True).p_value,
        "ece": rp.evaluate(data.y, data.p, measures="ece", n_boot=0)["ece"].value,
    }


@case(
    requirement=TESTS,
    data=Data.of("eight invented rows on two risks", y=[0, 0, 1, 1, 1, 1, 1, 0], p=[0.25] * 4 + [0.75] * 4),
    evidence=Evidence.CLOSED_FORM,
    r="""
        # One event too many at 0.25, and none at 0.75. Each group's variance is 4 * 3 / 16.
        list(hosmer_lemeshow = 1 / 0.75, spiegelhalter = 0.5 / sqrt(2 * 0.25 * 0.75))
    """,
)
def two_risks(data: pd.DataFrame) -> object:
    """Both tests, by hand."""
    return {
        "hosmer_lemeshow": rp.hosmer_lemeshow(data.y, data.p, external=True).statistic,
        "spiegelhalter": rp.spiegelhalter(data.y, data.p).statistic,
    }


@case(
    requirement=VAL_PROB,
    data=SCORED,
    variants=UNTIED_AND_TIED | {"small": {"case": {"data": TOO_LOW}}},
    r="rms::val.prob(data$p, data$y, pl = FALSE)",
)
def val_prob(data: pd.DataFrame) -> object:
    """All 18 statistics."""
    return rp.val_prob(data.y, data.p).statistics


@case(
    requirement=TESTS,
    data=LABELLED,
    r="""
        d <- transform(na.omit(data), y = as.numeric(y == "dead"))
        v <- rms::val.prob(d$p, d$y, pl = FALSE)
        list(eavg = v[["Eavg"]], z = v[["S:z"]], p_value = v[["S:p"]],
             chi_squared = ResourceSelection::hoslem.test(d$y, d$p)$statistic[[1]])
    """,
)
def labelled(data: pd.DataFrame) -> object:
    """The outcome is text, and some risks are missing."""
    y, p = data.y, data.p
    z = rp.spiegelhalter(y, p, positive="dead", nan_policy="omit")
    return {
        "eavg": rp.val_prob(y, p, positive="dead", nan_policy="omit")["Eavg"],
        "z": z.statistic,
        "p_value": z.p_value,
        "chi_squared": rp.hosmer_lemeshow(y, p, positive="dead", nan_policy="omit").statistic,
    }


@case(
    requirement=VAL_PROB,
    data=EXTREME,
    deviation=Deviation(
        reason="val.prob drops risks of 0 and 1 before it computes C, though they rank as well as any other.",
        right_source="pROC on all rows.",
        right='list(c_index = c(pROC::auc(data$y, data$p, levels = 0:1, direction = "<")))',
        convention=True,
    ),
    r="""
        v <- rms::val.prob(data$p, data$y, pl = FALSE)
        list(c_index = v[["C (ROC)"]], others = v[c("Brier", "Emax", "E90", "Eavg", "S:z")])
    """,
)
def val_prob_risks_of_0_and_1(data: pd.DataFrame) -> object:
    """An event with a risk of 0, and a non-event with a risk of 1."""
    result = rp.val_prob(data.y, data.p)
    return {"c_index": result["C (ROC)"], "others": result.statistics[["Brier", "Emax", "E90", "Eavg", "S:z"]]}


@case(
    requirement=VAL_PROB,
    data=with_columns(TWENTY, p=0.25),
    deviation=Deviation(
        reason="For a constant risk val.prob returns 19 values under 18 names, so its last names are out of step.",
        right_source="Spiegelhalter's formula. The same numbers sit one place later in val.prob's own result.",
        right="""
            z <- with(data, sum((y - p) * (1 - 2 * p)) / sqrt(sum((1 - 2 * p)^2 * p * (1 - p))))
            list(z = z, p_value = 2 * pnorm(-abs(z)))
        """,
    ),
    r="""
        v <- rms::val.prob(data$p, data$y, pl = FALSE)
        list(z = v[["S:z"]], p_value = v[["S:p"]], others = v[c("C (ROC)", "U", "U:p", "Brier", "Intercept", "Eavg")])
    """,
)
def val_prob_constant_risk(data: pd.DataFrame) -> object:
    """Everyone has the same risk."""
    result = rp.val_prob(data.y, data.p)
    others = result.statistics[["C (ROC)", "U", "U:p", "Brier", "Intercept", "Eavg"]]
    return {"z": result["S:z"], "p_value": result["S:p"], "others": others}


@case(
    requirement="calibration_curve takes a spline's knots as risks",
    data=PBC_BINARY,
    r="""
        data$p <- data$bili / (data$bili + 3)
        fit <- glm(y ~ rms::rcs(qlogis(p), qlogis(c(0.2, 0.3, 0.5, 0.8))), binomial, data)
        list(observed = unname(predict(fit, data.frame(p = 2:8 / 10), type = "response")))
    """,
)
def given_knots(data: pd.DataFrame) -> object:
    """A logistic spline with four knots."""
    risk, at = data.bili / (data.bili + 3), [k / 10 for k in range(2, 9)]
    curve = rp.calibration_curve(data.y, risk, method="spline", knots=[0.2, 0.3, 0.5, 0.8], at=at)
    return curve.to_frame()[["observed"]]
