"""calibrate against rms."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case, each
from conformance.cases.datasets import PBC, PBC_BINARY, PBC_BINARY_TIED, PBC_TIED, TWENTY
from conformance.cases.r_code import RMS_FIT_IN_R, in_r
from conformance.cases.strategies import resamples
from conformance.cases.tolerances import RISK_DIFFERENCES
from conformance.cases.validation.datasets import COX, LOGISTIC, RICH, fit_like_rms
from conformance.tolerance import ITERATIVE

LOWESS = 'calibrate of a fit made like="lrm" equals rms::calibrate after set.seed'
GROUPS = 'calibrate by Kaplan-Meier groups equals rms::calibrate with cmethod = "KM"'
SPLINE = "The smooth curve of a Cox fit is a spline Cox fit in each sample"


CURVE_IN_R = """
    curve <- function(k) {
      k <- as.data.frame(unclass(k)[, ])
      with(k, list(predicted = predy, apparent = calibrated.orig, corrected = calibrated.corrected,
                   lower = predy + Lower, upper = predy + Upper, n = n))
    }
"""
_COLUMNS = ["predicted", "apparent", "corrected", "lower", "upper", "n"]
_GROUPS: dict[str, Any] = {"formula": COX["formula"], "size": None, "cuts": None, "bw": False}


@case(
    requirement=LOWESS,
    data=PBC_BINARY,
    tolerance=RISK_DIFFERENCES,
    variants={
        "pbc": {"formula": LOGISTIC["formula"], "bw": False, "case": {"strategy": resamples(PBC_BINARY)}},
        "tied": {"formula": LOGISTIC["formula"], "bw": False, "case": {"data": PBC_BINARY_TIED}},
        "selected": {"formula": f"y ~ {RICH}", "bw": True},
    },
    r=in_r(
        RMS_FIT_IN_R,
        CURVE_IN_R,
        """
        k <- calibrate(fit, B = 40, bw = bw)
        pdf(NULL); error <- abs(plot(k)); dev.off()
        c(curve(k), list(errors = c(mean(error, na.rm = TRUE), mean(error^2, na.rm = TRUE),
                                    quantile(error, 0.9, na.rm = TRUE, names = FALSE))))
        """,
    ),
)
def lowess(data: pd.DataFrame, formula: str, bw: bool) -> object:
    """The curves, their limits, and the errors that rms prints."""
    result = rp.calibrate(fit_like_rms(formula, data), n_boot=40, seed=1, bw=bw)
    return {**result.to_frame()[_COLUMNS], "errors": result.errors.to_numpy()}


@case(
    requirement=LOWESS,
    data=PBC_BINARY,
    tolerance=RISK_DIFFERENCES,
    r=in_r(
        CURVE_IN_R,
        """
        library(rms)
        fit <- lrm(y ~ age + bili + albumin + protime, data, x = TRUE, y = TRUE)
        at <- c(0.1, 0.3, 0.5, 0.8)
        seeded <- function(...) { set.seed(1); curve(calibrate(fit, predy = at, ...)) }
        results <- list(left_out = seeded(B = 30, method = ".632", conf.int = 0.9),
                        clustered = seeded(B = 15, cluster = data$id %% 50), grouped = seeded(B = 15, group = data$y))
        set.seed(1)
        folds <- replicate(2, calibrate(fit, predy = at, method = "crossvalidation", B = 3)[, "calibrated.corrected"])
        c(results, list(folds = unname(rowMeans(folds))))
        """,
    ),
)
def resampling(data: pd.DataFrame) -> object:
    """Chosen risks, under each way to resample."""
    fit, at = rp.logistic("y ~ age + bili + albumin + protime", data, like="lrm"), [0.1, 0.3, 0.5, 0.8]
    return {
        "left_out": rp.calibrate(fit, n_boot=30, seed=1, at=at, method=".632", level=0.9).to_frame()[_COLUMNS],
        "clustered": rp.calibrate(fit, n_boot=15, seed=1, at=at, cluster=data.id % 50).to_frame()[_COLUMNS],
        "grouped": rp.calibrate(fit, n_boot=15, seed=1, at=at, group=data.y).to_frame()[_COLUMNS],
        "folds": rp.calibrate(fit, n_boot=3, seed=1, at=at, method="crossvalidation", repeats=2).to_frame().corrected,
    }


@case(
    requirement="calibrate of a default fit differs from rms only by the fitter's stopping rule",
    data=TWENTY,
    tolerance=ITERATIVE,
    r="""
        library(rms)
        set.seed(1)
        k <- calibrate(lrm(y ~ x, data, x = TRUE, y = TRUE), B = 10)
        list(predicted = k[, "predy"], apparent = k[, "calibrated.orig"], corrected = k[, "calibrated.corrected"])
    """,
)
def like_glm(data: pd.DataFrame) -> object:
    """rms refuses a glm, so R must fit the model again with lrm. Python takes either fit."""
    result = rp.calibrate(rp.logistic("y ~ x", data), n_boot=10, seed=1)
    return result.to_frame()[["predicted", "apparent", "corrected"]]


@case(
    requirement=GROUPS,
    data=PBC,
    tolerance=RISK_DIFFERENCES,
    variants={
        "pbc": _GROUPS | {"size": 100},
        "tied": _GROUPS | {"size": 60, "case": {"data": PBC_TIED}},
        "few-risks": _GROUPS | {"formula": "Surv(time, death) ~ hepato + spiders + sex", "size": 60},
        "strata": _GROUPS | {"formula": "Surv(time, death) ~ age + log(bili) + strat(sex)", "cuts": [0.2, 0.5]},
        "selected": _GROUPS | {"formula": f"Surv(time, death) ~ {RICH}", "size": 75, "bw": True},
    },
    r=in_r(
        RMS_FIT_IN_R,
        """
        groups <- if (is.null(cuts)) list(m = size) else list(cuts = c(0, rev(1 - cuts), 1))
        k <- do.call(calibrate, c(list(fit, cmethod = "KM", u = 2000, B = 20, bw = bw), groups))
        with(as.data.frame(unclass(k)[, ]),
             list(predicted = mean.predicted, apparent = KM, corrected = KM.corrected, lower = mean.predicted + Lower,
                  upper = mean.predicted + Upper, optimism = mean.optimism, training_gap = training, test_gap = test,
                  n = n, se = KM * std.err))
        """,
    ),
)
def kaplan_meier(data: pd.DataFrame, formula: str, size: int | None, cuts: Any, bw: bool) -> object:
    """Groups by quantile or between cuts, on the scale of survival."""
    fit = fit_like_rms(formula, data)
    result = rp.calibrate(fit, n_boot=20, seed=1, horizon=2000, smoother="km", group_size=size, cuts=cuts, bw=bw)
    return result.to_frame(scale="survival").drop(columns=["mc_error", "rows", "events"])


@case(
    requirement=SPLINE,
    data=PBC,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    variants=each("n_knots", 3, 4),
    r="""
        library(survival)
        at <- c(0.1, 0.3, 0.5, 0.8)
        observed <- function(fit, rows) {
          x <- log(max(subset(basehaz(fit), time <= 2000)$hazard)) + predict(fit, rows, reference = "sample")
          knots <- Hmisc::rcspline.eval(x, nk = n_knots, knots.only = TRUE)
          basis <- function(x) as.data.frame(Hmisc::rcspline.eval(x, knots, inclx = TRUE)[, ])
          smooth <- coxph(Surv(pmin(rows$time, 2000), rows$death & rows$time <= 2000) ~ ., basis(x), model = TRUE)
          1 - c(summary(survfit(smooth, basis(log(-log(1 - at)))), times = 2000)$surv)
        }
        train <- function(rows) coxph(Surv(time, death) ~ age + bili + albumin + protime, rows, model = TRUE)
        set.seed(1)
        optimism <- replicate(10, {
          rows <- data[sample(nrow(data), replace = TRUE), ]
          observed(train(rows), rows) - observed(train(rows), data)
        })
        apparent <- observed(train(data), data)
        list(apparent = apparent, corrected = apparent - rowMeans(optimism))
    """,
)
def spline(data: pd.DataFrame, n_knots: int) -> object:
    """A Cox fit on a spline of log(-log(1 - risk)), written out with coxph."""
    fit = rp.cox("Surv(time, death) ~ age + bili + albumin + protime", data)
    result = rp.calibrate(fit, n_boot=10, seed=1, horizon=2000, at=[0.1, 0.3, 0.5, 0.8], n_knots=n_knots)
    return result.to_frame()[["apparent", "corrected"]]


_BY_TIME_INC = """
    library(rms); library(survival)
    fit <- cph(Surv(time, death) ~ age + bili, data, x = TRUE, y = TRUE, surv = TRUE, time.inc = {})
    set.seed(1)
    k <- calibrate(fit, cmethod = "KM", u = 2000, m = 100, B = 5)
    list(predicted = unname(k[, "mean.predicted"]), corrected = unname(k[, "KM.corrected"]))
"""


@case(
    requirement=GROUPS,
    data=PBC,
    tolerance=RISK_DIFFERENCES,
    deviation=Deviation(
        "calibrate takes a cph's predictions at its time.inc, whatever u is. Where they differ, it sets the survival "
        "that is observed at one time against that predicted for another.",
        "calibrate, on the same fit made with time.inc = u",
        _BY_TIME_INC.format(2000),
    ),
    r=_BY_TIME_INC.format(365),
)
def other_time_inc(data: pd.DataFrame) -> object:
    """A fit made for one year is calibrated at 2,000 days."""
    fit = rp.cox("Surv(time, death) ~ age + bili", data, like="cph")
    result = rp.calibrate(fit, n_boot=5, seed=1, horizon=2000, smoother="km", group_size=100)
    return result.to_frame(scale="survival")[["predicted", "corrected"]]
