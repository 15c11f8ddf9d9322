"""Hazard regression against polspline, and calibrate by it against rms."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case, each
from conformance.cases.datasets import PBC, PBC_TIED, shipped, with_columns
from conformance.cases.r_code import RMS_FIT_IN_R, in_r
from conformance.cases.tolerances import HARE, HARE_STOPS_SHORT
from conformance.cases.validation.datasets import COX, RICH, TERMS, fit_like_rms
from conformance.data import Data
from conformance.tolerance import ITERATIVE
from pyimpl.kernels.hazard_regression import hazard_regression
from pyimpl.kernels.hazard_splines import ABSENT

_RMS: dict[str, Any] = {"formula": COX["formula"], "method": "boot", "n_boot": 12, "bw": False, "max_terms": 5}
_STRATA = "Surv(time, death) ~ age + log(bili) + strat(sex)"
_ROTTERDAM = with_columns(shipped("rotterdam"), time=lambda d: d.rtime, death=lambda d: d.recur, x=lambda d: d.age / 10)
# The last bit of a logarithm depends on the processor, and would change the hash of the data.
_GBSG = with_columns(
    shipped("gbsg"), time=lambda d: d.rfstime, death=lambda d: d.status, x=lambda d: (np.log1p(d.pgr) - 3).round(6)
)


@case(
    requirement="The hazard regression of calibrate equals polspline::hare",
    data=with_columns(PBC, x=lambda data: data.bili),
    tolerance=ITERATIVE,
    variants={
        "pbc": {"max_terms": 5},
        "tied": {"max_terms": 5, "case": {"data": with_columns(PBC_TIED, x=lambda data: data.bili)}},
        "gbsg": {"max_terms": 5, "case": {"data": _GBSG}},
        "rotterdam": {"max_terms": 9, "case": {"data": _ROTTERDAM}},
    },
    r="""
        fit <- polspline::hare(data$time, data$death, data$x, maxdim = max_terms)
        terms <- as.data.frame(fit$fcts)
        knot <- function(variable, k) c(0, fit$knots[variable, -1])[k + 1]
        product <- !is.na(terms$dim2)
        basis <- with(terms, data.frame(
          time_knot = knot(1, knot1 * (dim1 == 0)), in_x = as.numeric(dim1 == 1 | product),
          x_knot = knot(2, ifelse(product, knot2, knot1 * dim1)), coef = beta))
        c(lapply(basis, `[`, do.call(order, basis)),
          list(risk = c(sapply(c(300, 2000, 9000), polspline::phare, cov = c(0.5, 2, 4, 7), fit = fit))))
    """,
)
def terms(data: pd.DataFrame, max_terms: int) -> object:
    """The terms that are chosen, their coefficients, and the risks. A knot that a term lacks is given as 0."""
    x, counts = data.x.to_numpy(float)[None], np.ones((1, len(data)))
    # This is the fit inside rp.calibrate(smoother="hare").
    fit = hazard_regression(data.time.to_numpy(float), data.death.to_numpy(bool), x, counts, max_terms)
    time_knot, x_knot = (np.nan_to_num(knots[0], posinf=0, neginf=0) for knots in (fit.time_knot, fit.x_knot))
    columns = {"time_knot": time_knot, "in_x": 1.0 * (fit.x_knot[0] != ABSENT), "x_knot": x_knot}
    basis = pd.DataFrame(columns | {"coef": (fit.coef / fit.units)[0]}).head(fit.sizes[0]).sort_values(list(columns))
    hazards = np.hstack([fit.cumulative_hazard(time, np.array([0.5, 2, 4, 7]))[0] for time in (300, 2000, 9000)])
    return {**{name: basis[name].to_numpy() for name in basis}, "risk": -np.expm1(-hazards)}


@case(
    requirement='calibrate of a fit made like="cph" equals rms::calibrate after set.seed',
    data=PBC,
    tolerance=HARE,
    variants={
        "pbc": _RMS | {"n_boot": 40},
        "tied": _RMS | {"case": {"data": PBC_TIED}},
        "two-risks": _RMS | {"formula": "Surv(time, death) ~ ascites"},
        "strata": _RMS | {"formula": _STRATA},
        "selected": _RMS | {"formula": f"Surv(time, death) ~ {RICH}", "bw": True},
        "632": _RMS | {"method": ".632", "n_boot": 20},
        "folds": _RMS | {"method": "crossvalidation", "n_boot": 5},
        "three-terms": _RMS | {"max_terms": 3},
        "seven-terms": _RMS | {"max_terms": 7},
    },
    r=in_r(
        RMS_FIT_IN_R,
        """
        k <- calibrate(fit, u = 2000, B = n_boot, method = method, bw = bw, maxdim = max_terms)
        error <- abs(attr(k, "predicted") -
                     approxExtrap(k[, "pred"], k[, "calibrated.corrected"], attr(k, "predicted"))$y)
        with(as.data.frame(unclass(k)[, ]),
             list(predicted = pred, apparent = calibrated, corrected = calibrated.corrected, lower = pred + Lower,
                  upper = pred + Upper, n = n, errors = c(mean(error), mean(error^2), unname(quantile(error, 0.9)))))
        """,
    ),
)
def curve(data: pd.DataFrame, formula: str, method: Any, n_boot: int, bw: bool, max_terms: int) -> object:
    """The default curve of rms for a Cox fit, on the scale of survival, with its limits and errors."""
    fit = fit_like_rms(formula, data)
    result = rp.calibrate(fit, n_boot, seed=1, horizon=2000, method=method, bw=bw, max_terms=max_terms)
    table = result.to_frame(scale="survival")[["predicted", "apparent", "corrected", "lower", "upper", "n"]]
    return {**table, "errors": result.errors.to_numpy()}


@case(
    requirement="calibrate by hare fits polspline::hare in each sample, for any fit of follow-up",
    data=PBC,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=HARE,
    variants=each("family", "cox", "weibull"),
    r="""
        library(survival)
        at <- c(0.1, 0.3, 0.5, 0.8)
        model <- Surv(time, death) ~ age + bili + albumin + protime
        train <- function(rows) if (family == "cox") coxph(model, rows, model = TRUE) else survreg(model, rows)
        observed <- function(fit, rows) {
          x <- if (family == "weibull") (log(2000) - predict(fit, rows, type = "lp")) / fit$scale else
            log(max(subset(basehaz(fit), time <= 2000)$hazard)) + predict(fit, rows, reference = "sample")
          x <- pmin(pmax(x, log(-log(0.9999))), log(-log(0.0001)))
          polspline::phare(1, log(-log(1 - at)), polspline::hare(rows$time / 2000, rows$death, x, maxdim = 5))
        }
        optimism <- function(rows, fit = train(rows)) observed(fit, rows) - observed(fit, data)
        set.seed(1)
        each <- replicate(10, optimism(data[sample(nrow(data), replace = TRUE), ]))
        list(apparent = observed(train(data), data), optimism = rowMeans(each))
    """,
)
def other_fits(data: pd.DataFrame, family: str) -> object:
    """The same curve for fits of coxph and survreg, which rms refuses."""
    fit = (rp.cox if family == "cox" else rp.weibull)(f"Surv(time, death) ~ {TERMS}", data)
    result = rp.calibrate(fit, n_boot=10, seed=1, horizon=2000, smoother="hare", at=[0.1, 0.3, 0.5, 0.8])
    return result.to_frame()[["apparent", "optimism"]]


def _exponential(ratio: float) -> Data:
    quantiles = -np.log1p(-(np.arange(50) + 0.5) / 50)
    time = np.concatenate([quantiles, quantiles / ratio]).round(4)
    return Data.of(
        f"100 invented rows: two groups at the quantiles of hazards 1 and {ratio:g}, censored at time 1.5",
        time=time.clip(max=1.5).tolist(),
        death=(1 * (time < 1.5)).tolist(),
        group=[0] * 50 + [1] * 50,
    )


@case(
    requirement="calibrate by hare is right",
    data=_exponential(3),
    evidence=Evidence.CLOSED_FORM,
    variants={
        "apart": {"pooled": False, "case": {"tolerance": HARE_STOPS_SHORT}},
        "alike": {"pooled": True, "case": {"data": _exponential(1.1)}},
    },
    r="""
        rate <- function(rows) sum(rows$death) / sum(rows$time)
        rates <- if (pooled) rep(rate(data), 2) else c(rate(data[1:50, ]), rate(data[51:100, ]))
        list(observed = 1 - exp(-0.5 * rates))
    """,
)
def exponential(data: pd.DataFrame, pooled: bool) -> object:
    """Under constant hazards the rate is events over time: in each group, or in both if BIC finds them alike."""
    result = rp.calibrate(rp.cox("Surv(time, death) ~ group", data), n_boot=2, seed=1, horizon=0.5, smoother="hare")
    return {"observed": result.to_frame().apparent.to_numpy()[[0, -1]]}
