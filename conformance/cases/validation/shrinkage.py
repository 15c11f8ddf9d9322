"""Uniform shrinkage against rms, glm and coxph."""

import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.datasets import PBC, PBC_BINARY
from conformance.cases.strategies import resamples
from conformance.tolerance import ITERATIVE

SHRINK = "shrink multiplies the slopes by the corrected slope, and estimates the intercept or baseline again"


@case(
    requirement=SHRINK,
    data=PBC_BINARY,
    evidence=Evidence.TRANSCRIPTION,
    strategy=resamples(PBC_BINARY),
    tolerance=ITERATIVE,
    r="""
        library(rms)
        fit <- lrm(y ~ age + bili + albumin + protime, data, x = TRUE, y = TRUE)
        set.seed(1)
        slope <- min(1, validate(fit, B = 20)[["Slope", "index.corrected"]])
        shrunken <- function(factor) {
          slopes <- factor * coef(fit)[-1]
          unname(c(coef(glm(data$y ~ offset(fit$x %*% slopes), binomial)), slopes))
        }
        list(factor = slope, coef = shrunken(slope), given = shrunken(0.5))
    """,
)
def logistic(data: pd.DataFrame) -> object:
    """The slope of rms, capped at 1, then glm with an offset."""
    fit = rp.logistic("y ~ age + bili + albumin + protime", data, like="lrm")
    result, given = rp.shrink(fit, n_boot=20, seed=1), rp.shrink(fit, factor=0.5)
    return {"factor": result.factor, "coef": result.model.coef.to_numpy(), "given": given.model.coef.to_numpy()}


@case(
    requirement=SHRINK,
    data=PBC,
    r="""
        library(rms); library(survival)
        fit <- cph(Surv(time, death) ~ age + bili + albumin + protime, data, x = TRUE, y = TRUE)
        set.seed(1)
        slope <- min(1, validate(fit, B = 20)[["Slope", "index.corrected"]])
        fixed <- coxph(Surv(time, death) ~ age + bili + albumin + protime, data,
                       init = slope * coef(fit), iter.max = 0, model = TRUE)
        list(factor = slope, risk = 1 - c(summary(survfit(fixed, head(data, 10)), times = 2000)$surv))
    """,
)
def cox(data: pd.DataFrame) -> object:
    """The slope of rms, capped at 1, then the baseline of coxph at the shrunken coefficients."""
    fit = rp.cox("Surv(time, death) ~ age + bili + albumin + protime", data, like="cph")
    result = rp.shrink(fit, n_boot=20, seed=1)
    return {"factor": result.factor, "risk": result.model.predict(data.head(10), horizon=2000)}
