"""The exact optimism of linear smoothers."""

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.datasets import PBC
from conformance.cases.strategies import resamples
from conformance.data import Data

EXACT_OPTIMISM = "The optimism of a linear smoother is 2 sigma^2 trace(H) / n"


@case(
    requirement=EXACT_OPTIMISM,
    data=PBC,
    strategy=resamples(PBC),
    evidence=Evidence.TRANSCRIPTION,
    r="""
        data <- subset(data, !is.na(copper))
        x <- cbind(1, as.matrix(data[c("age", "bili", "protime", "copper")])); y <- data$albumin
        hats <- lapply(c(0, 100, 1e4), function(penalty) x %*% solve(crossprod(x) + diag(c(0, rep(penalty, 4))), t(x)))
        df <- sapply(hats, function(h) sum(diag(h)))
        apparent <- sapply(hats, function(h) mean((y - h %*% y)^2))
        list(df = df, corrected = apparent + 2 * sigma(lm(y ~ x))^2 * df / nrow(x))
    """,
)
def ridge(data: pd.DataFrame) -> object:
    """Against the hat matrices themselves."""
    x = data[["age", "bili", "protime", "copper"]]
    return rp.ridge_optimism(data.albumin, x, [0, 100, 1e4], nan_policy="omit").to_frame()[["df", "corrected"]]


@case(
    requirement=EXACT_OPTIMISM,
    data=PBC,
    evidence=Evidence.TRANSCRIPTION,
    r="""
        fit <- lm(albumin ~ age + bili, data)
        # With a known variance, R's AIC is Mallows's Cp.
        cp <- function(sigma) (extractAIC(fit, scale = sigma^2)[2] + nrow(data)) * sigma^2 / nrow(data)
        list(estimated = cp(sigma(fit)), given = cp(0.5))
    """,
)
def mallows(data: pd.DataFrame) -> object:
    """For least squares, the corrected error is Mallows's Cp."""
    x = data[["age", "bili"]].assign(one=1).to_numpy()
    hat = x @ np.linalg.pinv(x)
    return {
        "estimated": rp.smoother_optimism(data.albumin, hat).to_frame().corrected,
        "given": rp.smoother_optimism(data.albumin, hat, sigma=0.5).to_frame().corrected,
    }


@case(
    requirement=EXACT_OPTIMISM,
    data=Data.of("four rows with two orthogonal columns", a=[1, 1, -1, -1], b=[1, -1, 1, -1], y=[4, 2, 1, 1]),
    evidence=Evidence.CLOSED_FORM,
    r="""
        # Both squared singular values are 4, so a penalty of 4 halves the slopes of 1 and 1/2.
        list(df = 1 + 2 / 2, apparent = 1 / 4 + (1 / 2)^2 + (1 / 4)^2, optimism = -2 * 3^2 * 2 / 4)
    """,
)
def orthogonal(data: pd.DataFrame) -> object:
    """Ridge on orthogonal columns, by hand."""
    return rp.ridge_optimism(data.y, data[["a", "b"]], 4, sigma=3).to_frame()[["df", "apparent", "optimism"]]
