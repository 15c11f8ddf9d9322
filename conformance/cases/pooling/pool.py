"""Random-effects summaries and meta-regression against metafor::rma."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, Refusal, case, each
from conformance.cases.datasets import with_columns
from conformance.cases.pooling.datasets import STUDIES, collections
from conformance.cases.pooling.r_code import MIXTURE_IN_R
from conformance.cases.r_code import in_r
from conformance.data import Data
from conformance.tolerance import ITERATIVE

SUMMARY = "pool gives metafor's summary, prediction interval and I-squared"
PUBLISHED = "pool takes published AUCs, O:E ratios and slopes, with standard errors or limits"
REGRESSION = "Meta-regression equals metafor's"
COVERING = "The default limits of pool allow for the uncertainty of tau^2"
HARD = "pool is right, or refuses, on hard input"


@case(
    requirement=SUMMARY,
    data=STUDIES,
    variants={
        **each("method", "reml", "ml", "sj"),
        "fixed": {"method": "fixed", "case": {"missing": {"prediction": "A fixed effect has no prediction interval."}}},
        "pm": {"method": "pm", "case": {"strategy": collections}},
        "dl": {"method": "dl", "case": {"strategy": collections}},
    },
    tolerance=ITERATIVE,
    r="""
        library(metafor)
        converged <- list(threshold = 1e-14, tol = 1e-14, maxiter = 5000, stepadj = 0.5)
        fit <- rma(slope, sei = se, data = data, slab = study, control = converged,
                   method = if (method == "fixed") "EE" else toupper(method))
        new <- if (method == "fixed") c(NA, NA) else with(predict(fit), c(pi.lb, pi.ub))
        list(summary = c(fit$beta, fit$se, fit$ci.lb, fit$ci.ub), prediction = new, tau2 = fit$tau2,
             i_squared = fit$I2 / 100, q = c(fit$QE, fit$QEp), weight = weights(fit) / 100)
    """,
)
def estimators(data: pd.DataFrame, method: Any) -> object:
    """Each estimator of tau^2, with rma run to convergence."""
    pooled = rp.pool(data.slope, data.se, labels=data.study, method=method, test="z")
    return {
        "summary": pooled.summary.to_frame().to_numpy()[0],
        "prediction": pooled.prediction_interval,
        "tau2": pooled.tau2,
        "i_squared": pooled.i_squared,
        "q": [pooled.heterogeneity.statistic, pooled.heterogeneity.p_value],
        "weight": pooled.studies.weight,
    }


@case(
    requirement=SUMMARY,
    data=STUDIES,
    variants={
        **each("test", "z", "t", "knha", "adhoc"),
        "adhoc-alike": {"test": "adhoc", "case": {"data": with_columns(STUDIES, se=lambda data: 4 * data.se)}},
    },
    r="""
        library(metafor)
        lapply(c(reml = "REML", ml = "ML"), function(method) {
            fit <- rma(slope, sei = se, data = data, method = method, test = test, level = 90)
            list(table = unlist(coef(summary(fit))[c("estimate", "se", "ci.lb", "ci.ub", "pval")], use.names = FALSE),
                 tau2 = fit$tau2, plain = with(predict(fit), c(pi.lb, pi.ub)),
                 riley = with(predict(fit, pi.type = "Riley"), c(pi.lb, pi.ub)))
        })
    """,
)
def intervals(data: pd.DataFrame, test: Any) -> object:
    """Each kind of limit and of prediction interval, stopping where rma does by default."""
    found = {}
    for method in ("reml", "ml"):
        plain = rp.pool(data.slope, data.se, method=method, test=test, level=0.9, like="metafor")
        riley = rp.pool(data.slope, data.se, method=method, test=test, level=0.9, like="metafor", prediction="riley")
        found[method] = {
            "table": plain.coefficients[["estimate", "se", "lower", "upper", "p_value"]].to_numpy()[0],
            "tau2": plain.tau2,
            "plain": plain.prediction_interval,
            "riley": riley.prediction_interval,
        }
    return found


@case(
    requirement=COVERING,
    data=STUDIES,
    evidence=Evidence.TRANSCRIPTION,
    variants={
        "two": {"k": 2, "level": 0.95},
        "three": {"k": 3, "level": 0.95},
        "nine": {"k": 9, "level": 0.9},
        "alike": {"k": 4, "level": 0.95, "case": {"data": with_columns(STUDIES, se=lambda data: 4 * data.se)}},
    },
    tolerance=ITERATIVE,
    r=in_r(
        MIXTURE_IN_R,
        """
        with(head(data, k), {
          mean <- mixture(slope, se^2, matrix(1, k))
          list(limits = mean$limits(1, level), prediction = mean$limits(1, level, new = TRUE), p_value = mean$p(1))
        })
        """,
    ),
)
def q_profile(data: pd.DataFrame, k: int, level: float) -> object:
    """The default limits, prediction interval and p-value, which R gets by adaptive integration."""
    pooled = rp.pool(data.slope[:k], data.se[:k], level=level)
    return {
        "limits": [pooled.summary.lower, pooled.summary.upper],
        "prediction": pooled.prediction_interval,
        "p_value": pooled.coefficients.p_value.item(),
    }


@case(
    requirement=COVERING,
    data=with_columns(STUDIES, year=lambda data: data.year - 2000),
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r=in_r(
        MIXTURE_IN_R,
        """
        line <- mixture(data$slope, data$se^2, cbind(1, data$year, data$setting == "ward"))
        wald <- function(fit) pchisq(sum(fit$coef[-1] * solve(fit$cov[-1, -1], fit$coef[-1])), 2, lower.tail = FALSE)
        list(year = c(line$limits(c(0, 1, 0), 0.95), line$p(c(0, 1, 0))), moderators = line$mean(wald),
             new = c(line$limits(c(1, 20, 1), 0.95), line$limits(c(1, 20, 1), 0.95, new = TRUE)))
        """,
    ),
)
def q_profile_regression(data: pd.DataFrame) -> object:
    """The default limits of a coefficient and of a prediction, and the test of both moderators."""
    fit = rp.pool(data.slope, data.se).regress({"year": data.year, "ward": 1 * (data.setting == "ward")})
    return {
        "year": fit.table[["lower", "upper", "p_value"]].loc["year"].to_numpy(),
        "moderators": fit.moderator_test.p_value,
        "new": fit.predict({"year": [20], "ward": [1]}).to_numpy()[0, 2:],
    }


@case(
    requirement=COVERING,
    data=Data.of("four studies that differ far beyond their errors", y=[1, 2, 4, 9], se=[1e-6] * 4),
    evidence=Evidence.CLOSED_FORM,
    tolerance=ITERATIVE,
    r="""
        margin <- c(-1, 1) * qt(0.975, 3) * sd(data$y)
        list(limits = 4 + margin / 2, prediction = 4 + margin * sqrt(1 + 1 / 4), p_value = t.test(data$y)$p.value)
    """,
)
def q_profile_is_students(data: pd.DataFrame) -> object:
    """Where the studies' own errors vanish, the default limits are Student's, which are exact."""
    pooled = rp.pool(data.y, data.se)
    return {
        "limits": [pooled.summary.lower, pooled.summary.upper],
        "prediction": pooled.prediction_interval,
        "p_value": pooled.coefficients.p_value.item(),
    }


@case(
    requirement=COVERING,
    data=STUDIES,
    tolerance=ITERATIVE,
    deviation=Deviation(
        reason="rma's limits take tau^2 as known. With three to five studies they cover about 85% of the time, and "
        'its prediction interval less. like="metafor" gives them.',
        right_source="The normal distributions at each tau^2 that Q allows, mixed by integration in R.",
        right=in_r(
            MIXTURE_IN_R,
            """
            mean <- with(head(data, 5), mixture(slope, se^2, matrix(1, 5)))
            list(default = c(mean$limits(1, 0.95), mean$limits(1, 0.95, new = TRUE)))
            """,
        ),
    ),
    r="""
        limits <- with(predict(metafor::rma(slope, sei = se, data = head(data, 5))), c(ci.lb, ci.ub, pi.lb, pi.ub))
        list(default = limits, like_metafor = limits)
    """,
)
def few_studies(data: pd.DataFrame) -> object:
    """The limits and the prediction interval of five studies."""
    pooled = {
        "default": rp.pool(data.slope[:5], data.se[:5]),
        "like_metafor": rp.pool(data.slope[:5], data.se[:5], like="metafor"),
    }
    return {name: [one.summary.lower, one.summary.upper, *one.prediction_interval] for name, one in pooled.items()}


@case(
    requirement=PUBLISHED,
    data=STUDIES,
    variants=each("study_level", 0.95, 0.9),
    r="""
        library(metafor)
        given <- escalc(yi = qlogis(auc), sei = auc_se / (auc * (1 - auc)), data = data)
        studies <- conv.wald(auc, auc_lower, auc_upper, data = given, transf = qlogis, level = 100 * study_level,
                             check = FALSE)
        fit <- rma(yi, vi, data = studies)
        list(pooled = with(predict(fit, transf = plogis), c(pred, ci.lb, ci.ub, pi.lb, pi.ub)), tau2 = fit$tau2,
             lower = as.numeric(summary(studies, transf = plogis)$ci.lb))
    """,
)
def published_aucs(data: pd.DataFrame, study_level: float) -> object:
    """Some studies give a standard error, some limits, and one both."""
    pooled = rp.pool(
        data.auc,
        data.auc_se,
        lower=data.auc_lower,
        upper=data.auc_upper,
        scale="logit",
        study_level=study_level,
        like="metafor",
    )
    summary = pooled.summary
    return {
        "pooled": [summary.value, summary.lower, summary.upper, *pooled.prediction_interval],
        "tau2": pooled.tau2,
        "lower": pooled.studies.lower.to_numpy(),
    }


@case(
    requirement=PUBLISHED,
    data=with_columns(STUDIES, expected=lambda data: data.expected.mask(data.study == "E")),
    r="""
        library(metafor)
        fit <- rma(log(observed / expected), 1 / observed, data = data)
        pooled <- with(predict(fit, transf = exp), c(pred, ci.lb, ci.ub, pi.lb, pi.ub))
        list(from_ratios = pooled, from_logs = pooled)
    """,
)
def published_oe_ratios(data: pd.DataFrame) -> object:
    """From ratios or from their logarithms, with one study's missing."""
    ratio, log_se = data.observed / data.expected, data.observed**-0.5
    pooled = {
        "from_ratios": rp.pool(ratio, ratio * log_se, scale="log", like="metafor", nan_policy="omit"),
        "from_logs": rp.pool(np.log(ratio), log_se, scale="log", transformed=True, like="metafor", nan_policy="omit"),
    }
    columns = ["estimate", "lower", "upper", "prediction_lower", "prediction_upper"]
    return {name: found.to_frame()[columns].to_numpy()[0] for name, found in pooled.items()}


@case(
    requirement=REGRESSION,
    data=with_columns(STUDIES, year=lambda data: data.year - 2000),
    variants={
        "year": {"terms": "year", "method": "reml", "test": "z"},
        "knapp-hartung": {"terms": "year + setting", "method": "ml", "test": "knha"},
        "log": {"terms": "log(observed)", "method": "dl", "test": "t"},
        "no-intercept": {"terms": "setting - 1", "method": "sj", "test": "z"},
    },
    r="""
        library(metafor)
        fit <- rma(slope, sei = se, mods = reformulate(terms), data = data, method = toupper(method), test = test)
        table <- coef(summary(fit))[c("estimate", "se", "ci.lb", "ci.ub", "pval")]
        list(terms = sub("intrcpt", "(Intercept)", rownames(table)), table = unname(as.matrix(table)), tau2 = fit$tau2,
             shares = c(fit$I2, if (is.null(fit$R2)) NA else fit$R2) / 100, tests = c(fit$QM, fit$QMp, fit$QE, fit$QEp),
             fitted = with(predict(fit), unname(cbind(pred, se, ci.lb, ci.ub, pi.lb, pi.ub))))
    """,
)
def meta_regression(data: pd.DataFrame, terms: str, method: Any, test: Any) -> object:
    """Coefficients, the heterogeneity that is left, and each study's fitted value."""
    fit = rp.pool(data.slope, data.se, method=method, test=test, like="metafor").regress(data, terms)
    tests = fit.moderator_test, fit.heterogeneity
    return {
        "terms": list(fit.table.index),
        "table": fit.table[["estimate", "se", "lower", "upper", "p_value"]].to_numpy(),
        "tau2": fit.tau2,
        "shares": [fit.i_squared, fit.r_squared],
        "tests": [value for found in tests for value in (found.statistic, found.p_value)],
        "fitted": fit.predict().to_numpy(),
    }


@case(
    requirement=SUMMARY,
    data=Data.of("four studies of equal precision", y=[1, 2, 4, 9], se=[2, 2, 2, 2]),
    evidence=Evidence.CLOSED_FORM,
    r="""
        # The sum of squares about the mean of 4 is 38. Each estimator takes the sampling variance, 4, from 38 / 3.
        list(mean = 4, tau2 = c(rep(38 / 3 - 4, 3), 38 / 4 - 4), se = sqrt(38 / 3 / 4), i_squared = 13 / 19, q = 38 / 4)
    """,
)
def equal_precision(data: pd.DataFrame) -> object:
    """With equal standard errors, the summary is the mean, and tau^2 comes from the sample variance."""
    pooled = rp.pool(data.y, data.se)
    return {
        "mean": pooled.summary.value,
        "tau2": [rp.pool(data.y, data.se, method=method).tau2 for method in ("reml", "dl", "pm", "ml")],
        "se": pooled.summary.se,
        "i_squared": pooled.i_squared,
        "q": pooled.heterogeneity.statistic,
    }


@case(
    requirement=HARD,
    data=with_columns(STUDIES, slope=lambda data: data.slope / 1000, se=lambda data: data.se / 1000),
    tolerance=ITERATIVE,
    deviation=Deviation(
        reason="rma stops once tau^2 moves by less than 1e-5, in whatever units. For small estimates, such as the "
        'coefficient of a year of age, that is after one step. like="metafor" follows it.',
        right_source="rma on the same estimates in units 1,000 times smaller, run to convergence.",
        right="""
            fit <- metafor::rma(1000 * slope, sei = 1000 * se, data = data, control = list(threshold = 1e-14))
            list(default = fit$I2 / 100)
        """,
    ),
    r="""
        i_squared <- metafor::rma(slope, sei = se, data = data)$I2 / 100
        list(default = i_squared, like_metafor = i_squared)
    """,
)
def small_units(data: pd.DataFrame) -> object:
    """I-squared cannot depend on the units of the estimates."""
    return {
        "default": rp.pool(data.slope, data.se).i_squared,
        "like_metafor": rp.pool(data.slope, data.se, like="metafor").i_squared,
    }


@case(
    requirement=HARD,
    data=with_columns(STUDIES, se=lambda data: data.se.mask(data.study == "C", 0)),
    refusal=Refusal("se is 0 or less in study 'C'", "No estimate is exact. rma warns, and gives no I-squared."),
    r="list(summary = round(c(metafor::rma(slope, sei = se, data = data)$beta), 3))",
)
def zero_standard_error(data: pd.DataFrame) -> object:
    """As DeLong's method gives for a small centre with an AUC of 1."""
    return rp.pool(data.slope, data.se, labels=data.study)
