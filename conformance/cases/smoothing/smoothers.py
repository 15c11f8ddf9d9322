"""loess and lowess, as `calibration_curve` gives them."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case, each
from conformance.cases.evaluation.datasets import CENTRES, ROUNDED, SCORED, TOO_LOW, scored_trials
from conformance.data import Data

LOESS = "The loess calibration curve and its standard errors equal R's loess"
LOWESS = "The lowess calibration curve equals R's lowess"


def _variants(span: float) -> dict[str, dict[str, Any]]:
    return {
        "pbc": {"span": span, "case": {"strategy": scored_trials}},
        "narrow": {"span": 0.3},
        "tied": {"span": span, "case": {"data": ROUNDED}},
        "small": {"span": span, "case": {"data": TOO_LOW}},
        "large": {"span": span, "case": {"data": CENTRES}},
    }


@case(
    requirement=LOESS,
    data=SCORED,
    variants=_variants(0.75),
    r="""
        fit <- predict(loess(y ~ p, data, span = span), data.frame(p = 0:25 / 25), se = TRUE)
        lapply(list(observed = fit$fit, se = fit$se.fit, upper = fit$fit + qnorm(0.975) * fit$se.fit), unname)
    """,
)
def loess(data: pd.DataFrame, span: float) -> object:
    """The curve and its band, which have no value outside the range of the risks."""
    curve = rp.calibration_curve(data.y, data.p, span=span, at=np.arange(26) / 25, like="loess")
    return curve.to_frame()[["observed", "se", "upper"]]


@case(
    requirement=LOESS,
    data=SCORED,
    deviation=Deviation(
        reason="loess takes the same variance at every risk. Where events are rare, its band covers three times in "
        'four at the higher risks. like="loess" gives it.',
        right_source="The variance of the same fit for a binomial outcome, from its weights, and Wilson's limits.",
        right="""
            at <- data.frame(p = c(0.02, 0.1, 0.5, 0.9)); fit <- loess(y ~ p, data)
            unit <- function(y) predict(loess(y ~ data$p, statistics = "none"), at$p)
            weights <- unname(apply(diag(nrow(data)), 2, unit)); curve <- c(weights %*% data$y)
            se <- sqrt(c(weights^2 %*% pmax(fitted(fit) * (1 - fitted(fit)), 0)))
            n <- 1 / rowSums(weights^2); share <- pmin(pmax(curve, 0), 1)
            wilson <- mapply(function(x, n) prop.test(x, n, correct = FALSE)$conf.int, share * n, n)
            list(se = se, lower = pmin(curve - qnorm(0.975) * se, wilson[1, ]),
                 upper = pmax(curve + qnorm(0.975) * se, wilson[2, ]))
        """,
    ),
    r="""
        fit <- predict(loess(y ~ p, data), data.frame(p = c(0.02, 0.1, 0.5, 0.9)), se = TRUE)
        margin <- qnorm(0.975) * fit$se.fit
        lapply(list(observed = fit$fit, se = fit$se.fit, lower = fit$fit - margin, upper = fit$fit + margin), unname)
    """,
)
def loess_band(data: pd.DataFrame) -> object:
    """The default band, whose variance is that of a binary outcome."""
    curve = rp.calibration_curve(data.y, data.p, at=[0.02, 0.1, 0.5, 0.9])
    return curve.to_frame()[["observed", "se", "lower", "upper"]]


@case(
    requirement=LOWESS,
    data=SCORED,
    variants=_variants(2 / 3),
    r="list(observed = approx(lowess(data$p, data$y, f = span, iter = 0), xout = 0:50 / 50, ties = mean)$y)",
)
def lowess(data: pd.DataFrame, span: float) -> object:
    """The curve that rms draws."""
    curve = rp.calibration_curve(data.y, data.p, method="lowess", span=span, at=np.arange(51) / 50, n_boot=0)
    return curve.to_frame()[["observed"]]


@case(
    requirement="Bootstrap bands of calibration curves equal R's for the same seed",
    data=SCORED,
    evidence=Evidence.TRANSCRIPTION,
    variants=each("method", "loess", "lowess", "spline"),
    r="""
        at <- c(0.01, 1:9 / 10)
        knots <- Hmisc::rcspline.eval(qlogis(data$p), nk = 3, knots.only = TRUE)
        curve <- switch(method,
          loess = function(d) predict(loess(y ~ p, d), data.frame(p = at)),
          lowess = function(d) approx(lowess(d$p, d$y, iter = 0), xout = at, ties = mean)$y,
          spline = function(d) plogis(predict(glm(y ~ rms::rcs(qlogis(p), knots), binomial, d), data.frame(p = at))))
        set.seed(3)
        curves <- unname(replicate(60, curve(data[sample(nrow(data), replace = TRUE), ])))
        lapply(c(lower = 0.025, upper = 0.975), function(q) apply(curves, 1, quantile, q, na.rm = TRUE))
    """,
)
def bootstrap_band(data: pd.DataFrame, method: Any) -> object:
    """Pointwise percentile limits."""
    at = [0.01, *np.arange(1, 10) / 10]
    curve = rp.calibration_curve(data.y, data.p, method=method, at=at, n_boot=60, seed=3)
    return curve.to_frame()[["lower", "upper"]]


@case(
    requirement="loess and lowess reproduce a straight line",
    data=Data.of(
        "ten invented rows at each of nine risks, with as many events as the risks expect",
        y=[int(row < risk) for risk in range(1, 10) for row in range(10)],
        p=[risk / 10 for risk in range(1, 10) for _ in range(10)],
    ),
    evidence=Evidence.CLOSED_FORM,
    r="list(loess = c(0.1, 0.27, 0.5, 0.9), lowess = c(0.1, 0.27, 0.5, 0.9))",
)
def perfect_calibration(data: pd.DataFrame) -> object:
    """Where each proportion equals its risk, both curves are the diagonal."""
    at = [0.1, 0.27, 0.5, 0.9]
    return {
        "loess": rp.calibration_curve(data.y, data.p, at=at).to_frame()["observed"],
        "lowess": rp.calibration_curve(data.y, data.p, method="lowess", at=at, n_boot=0).to_frame()["observed"],
    }
