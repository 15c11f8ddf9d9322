"""`calibration_curve` on a Surv, against survival and rms."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import case
from conformance.cases.strategies import resamples
from conformance.cases.survival.datasets import ALL_FOUR, GAMMOPATHY, GAMMOPATHY_TIED, GBSG, ONE_CAUSE, TWO_CAUSES

CURVE = "calibration_curve gives observed against predicted risk at a horizon, with R's limits"


@case(
    requirement=CURVE,
    data=GBSG,
    variants=ONE_CAUSE,
    r="""
        library(survival)
        data <- transform(data, x = log(-log(1 - risk)), status = status * (time <= 3), time = pmin(time, 3))
        spline <- coxph(Surv(time, status) ~ rms::rcs(x, 3), data)
        s <- summary(survfit(spline, data.frame(x = log(-log(1 - 3:9 / 10))), conf.type = "log-log"), times = 3)
        list(observed = 1 - c(s$surv), lower = 1 - c(s$upper), upper = 1 - c(s$lower))
    """,
)
def curve(data: pd.DataFrame) -> object:
    """The smooth calibration curve and its band."""
    curve = rp.calibration_curve(rp.Surv(data.time, data.status), data.risk, horizon=3, at=np.arange(3, 10) / 10)
    return curve.to_frame()[["observed", "lower", "upper"]]


@case(
    requirement=CURVE,
    data=GAMMOPATHY,
    variants=TWO_CAUSES,
    r="""
        library(survival)
        data <- transform(data, x = log(-log(1 - risk)), status = factor(status * (time <= 5)), time = pmin(time, 5))
        knots <- Hmisc::rcspline.eval(data$x, nk = 3, knots.only = TRUE)
        long <- finegray(Surv(time, status) ~ ., data, etype = "1")
        spline <- coxph(Surv(fgstart, fgstop, fgstatus) ~ rms::rcs(x, knots), long, weights = fgwt, robust = FALSE)
        s <- summary(survfit(spline, data.frame(x = log(-log(1 - 1:7 / 10))), conf.type = "log-log"), times = 5)
        list(observed = 1 - c(s$surv), lower = 1 - c(s$upper), upper = 1 - c(s$lower))
    """,
)
def competing_curve(data: pd.DataFrame) -> object:
    """The Fine-Gray calibration curve, with the band of the model's own variance."""
    surv = rp.Surv(data.time, data.status, cause=1)
    curve = rp.calibration_curve(surv, data.risk, horizon=5, at=np.arange(1, 8) / 10)
    return curve.to_frame()[["observed", "lower", "upper"]]


@case(
    requirement=CURVE,
    data=GAMMOPATHY_TIED,
    strategy=resamples(GAMMOPATHY_TIED, fewest=200),
    r="""
        library(survival)
        data$group <- cut(data$risk, quantile(data$risk, 0:4 / 4), include.lowest = TRUE)
        s <- summary(survfit(Surv(time, factor(status)) ~ group, data, conf.type = "log-log"), times = 5)
        list(predicted = as.vector(tapply(data$risk, data$group, mean)), observed = s$pstate[, 2],
             lower = s$lower[, 2], upper = s$upper[, 2])
    """,
)
def grouped(data: pd.DataFrame) -> object:
    """The Aalen-Johansen risk in quarters of predicted risk."""
    surv = rp.Surv(data.time, data.status, cause=1)
    curve = rp.calibration_curve(surv, data.risk, horizon=5, method="groups", n_groups=4)
    return curve.to_frame()[["predicted", "observed", "lower", "upper"]]


@case(
    requirement=CURVE,
    data=GBSG,
    variants={
        f"{name}-{option}": one | {"n_knots": None, "knots": None, option.replace("-", "_"): value}
        for name, one in ALL_FOUR.items()
        for option, value in {"n-knots": 5, "knots": [0.25, 0.4, 0.5, 0.7]}.items()
    },
    r="""
        library(survival)
        data <- transform(data, status = factor(status * (time <= 3), 0:2), time = pmin(time, 3))
        data$x <- log(-log(1 - data$risk))
        if (is.null(knots)) placed <- Hmisc::rcspline.eval(data$x, nk = n_knots, knots.only = TRUE)
        if (is.null(n_knots)) placed <- log(-log(1 - knots))
        long <- finegray(Surv(time, status) ~ ., data, etype = "1")
        spline <- coxph(Surv(fgstart, fgstop, fgstatus) ~ rms::rcs(x, placed), long, weights = fgwt, robust = FALSE)
        s <- summary(survfit(spline, data.frame(x = log(-log(1 - 3:7 / 10))), conf.type = "log-log"), times = 3)
        list(observed = 1 - c(s$surv), lower = 1 - c(s$upper), upper = 1 - c(s$lower))
    """,
)
def chosen_spline(data: pd.DataFrame, n_knots: Any, knots: Any) -> object:
    """With more knots, or with knots at given risks."""
    surv, at = rp.Surv(data.time, data.status, cause=1), np.arange(3, 8) / 10
    curve = rp.calibration_curve(surv, data.risk, horizon=3, n_knots=n_knots, knots=knots, at=at)
    return curve.to_frame()[["observed", "lower", "upper"]]


@case(
    requirement=CURVE,
    data=GAMMOPATHY,
    variants=TWO_CAUSES,
    r="""
        library(prodlim); library(riskRegression)
        basis <- splines::ns(log(-log(1 - data$risk)), df = 4)
        columns <- function(risk) setNames(data.frame(predict(basis, log(-log(1 - risk)))), letters[1:4])
        fit <- FGR(Hist(time, status) ~ a + b + c + d, cbind(data, columns(data$risk)), cause = 1)
        list(observed = c(predictRisk(fit, columns(1:7 / 10), 5)))
    """,
)
def like_fgr(data: pd.DataFrame) -> object:
    """The Fine-Gray curve of van Geloven et al., which uses all of follow-up."""
    surv, at = rp.Surv(data.time, data.status, cause=1), np.arange(1, 8) / 10
    return rp.calibration_curve(surv, data.risk, horizon=5, n_knots=5, like="FGR", at=at).to_frame()[["observed"]]
