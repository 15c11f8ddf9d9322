"""Pseudo-values, and the calibration that rests on them, against prodlim and riskRegression."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.strategies import resamples
from conformance.cases.survival.datasets import ALL_FOUR, GAMMOPATHY_TIED, GBSG, SIX_COMPETING
from conformance.cases.survival.r_code import GEESE_IN_R, PSEUDO_IN_R
from conformance.cases.tolerances import JACKKNIFE

VALUES = "pseudo_values equals prodlim::jackknife"
CALIBRATION = "Calibration by pseudo-values is that of van Geloven et al."


@case(
    requirement=VALUES,
    data=GBSG,
    variants=ALL_FOUR | {"untied": {"case": {"strategy": resamples(GAMMOPATHY_TIED, fewest=200)}}},
    tolerance=JACKKNIFE,
    r=PSEUDO_IN_R + "list(values = unname(cbind(pseudo(data, 1), pseudo(data, 3), pseudo(data, 5)))[1:80 * 2, ])",
)
def jackknife(data: pd.DataFrame) -> object:
    """At three horizons, on which tied times fall."""
    return {"values": rp.pseudo_values(rp.Surv(data.time, data.status, cause=1), [1, 3, 5]).to_numpy()[1:160:2]}


@case(
    requirement=VALUES,
    data=SIX_COMPETING,
    evidence=Evidence.CLOSED_FORM,
    r="""
        # The risk by 4 is 1/6 + 4/6 * 1/3. Without each row in turn it is:
        without <- c(4/5 / 3, 1/5 + 4/5 / 3, 1/5 + 3/5 / 3, 1/5, 1/5 + 3/5 / 2, 1/5 + 3/5 / 2)
        list(values = 6 * 7 / 18 - 5 * without)
    """,
)
def six_rows(data: pd.DataFrame) -> object:
    """A competing event and a censoring before the second event, worked by hand."""
    return {"values": rp.pseudo_values(rp.Surv(data.time, data.status, cause=1), 4).to_numpy()}


@case(
    requirement=CALIBRATION,
    data=GBSG,
    variants=ALL_FOUR,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=JACKKNIFE,
    r=PSEUDO_IN_R + GEESE_IN_R + "intercept_and_slope(pseudo(data, 3), data$risk, 0.9)",
)
def intercept_and_slope(data: pd.DataFrame) -> object:
    """The steps of geepack::geese, on prodlim's pseudo-values."""
    result = rp.pseudo_calibration(rp.Surv(data.time, data.status, cause=1), data.risk, 3, level=0.9)
    test = result.joint_test
    return result.to_frame().to_dict("index") | {"joint_test": {"wald": test.statistic, "p": test.p_value}}


@case(
    requirement=CALIBRATION,
    data=GBSG,
    variants=ALL_FOUR,
    r=PSEUDO_IN_R
    + """
        smooth <- loess(pseudo(data, 3) ~ risk, data, degree = 1, span = 0.5)
        s <- predict(smooth, data.frame(risk = 6:14 / 20), se = TRUE)
        gaps <- abs(fitted(smooth) - data$risk)
        list(observed = unname(s$fit), lower = unname(s$fit - qt(0.975, s$df) * s$se.fit),
             errors = c(mean(gaps), quantile(gaps, c(0.5, 0.9, 1), names = FALSE), sqrt(mean(gaps^2))))
    """,
)
def loess(data: pd.DataFrame) -> object:
    """The local straight line with R's band, and its distances from the diagonal."""
    surv, at = rp.Surv(data.time, data.status, cause=1), np.arange(6, 15) / 20
    curve = rp.calibration_curve(surv, data.risk, horizon=3, method="loess", span=0.5, at=at, like="loess")
    return dict(curve.to_frame()[["observed", "lower"]]) | {"errors": curve.errors().to_numpy()}


@case(
    requirement=CALIBRATION,
    data=GAMMOPATHY_TIED,
    evidence=Evidence.TRANSCRIPTION,
    r=PSEUDO_IN_R
    + """
        smooth <- function(y) loess(y ~ risk, data, degree = 1, span = 0.33)
        y <- pseudo(data, 3)
        operator <- apply(diag(nrow(data)), 2, function(unit) predict(smooth(unit), data.frame(risk = 6:14 / 20)))
        list(observed = c(operator %*% y), se = sqrt(c(operator^2 %*% residuals(smooth(y))^2)))
    """,
)
def loess_sandwich(data: pd.DataFrame) -> object:
    """The default band takes each row's variance from its own residual."""
    surv, at = rp.Surv(data.time, data.status, cause=1), np.arange(6, 15) / 20
    return rp.calibration_curve(surv, data.risk, horizon=3, method="loess", at=at).to_frame()[["observed", "se"]]


@case(
    requirement=CALIBRATION,
    data=GBSG,
    variants={name: one | {"bandwidth": 0.08} for name, one in ALL_FOUR.items()} | {"default": {"bandwidth": None}},
    r=PSEUDO_IN_R
    + """
        means <- meanNeighbors(data$risk, pseudo(data, 3), bandwidth = if (is.null(bandwidth)) "smooth" else bandwidth)
        list(observed = means$averageY[seq(1, nrow(means), 3)])
    """,
    tolerance=JACKKNIFE,
)
def nearest_neighbours(data: pd.DataFrame, bandwidth: Any) -> object:
    """The running mean that riskRegression's plotCalibration draws."""
    surv, at = rp.Surv(data.time, data.status, cause=1), np.unique(data.risk)[::3]
    curve = rp.calibration_curve(surv, data.risk, horizon=3, method="nearest_neighbour", bandwidth=bandwidth, at=at)
    return curve.to_frame()[["observed"]]
