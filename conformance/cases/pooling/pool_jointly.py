"""Joint pooling of several estimates per study against metafor::rma.mv."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.datasets import shipped
from conformance.cases.pooling.datasets import PAIRS, WITH_GAPS
from conformance.cases.pooling.r_code import MIXTURE_IN_R
from conformance.cases.r_code import in_r
from conformance.cases.strategies import resamples
from conformance.cases.tolerances import FLAT_MAXIMUM
from conformance.tolerance import ITERATIVE

JOINT = "pool_jointly gives the estimates of metafor::rma.mv"


@case(
    requirement=JOINT,
    data=PAIRS,
    variants={
        "reml": {"method": "reml", "between": "unstructured"},
        "ml": {"method": "ml", "between": "unstructured"},
        "diagonal": {"method": "reml", "between": "diagonal"},
        "gaps": {"method": "reml", "between": "unstructured", "case": {"data": WITH_GAPS}},
    },
    tolerance=FLAT_MAXIMUM,
    tolerances={"q": ITERATIVE, "common": ITERATIVE},
    r="""
        library(metafor)
        long <- data.frame(y = c(rbind(data$first, data$second)), term = c("first", "second"), study = gl(8, 2))
        V <- bldiag(with(data, Map(function(a, b, c) matrix(c(a, b, b, c), 2), v11, v12, v22)))
        fit <- rma.mv(y, V, mods = ~ term - 1, random = ~ term | study, data = long, level = 90,
                      method = toupper(method), struct = c(unstructured = "UN", diagonal = "DIAG")[[between]],
                      control = list(optimizer = "uobyqa", rhoend = 1e-10))
        new <- predict(fit, diag(2), tau2.levels = c("first", "second"))
        list(table = unname(with(new, cbind(pred, se, ci.lb, ci.ub, pi.lb, pi.ub))), covariance = unname(vcov(fit)),
             between = unname(fit$G), q = c(fit$QE, fit$QEdf),
             common = unname(coef(rma.mv(y, V, mods = ~ term - 1, data = long))))
    """,
)
def two_outcomes(data: pd.DataFrame, method: Any, between: Any) -> object:
    """Means, limits, prediction intervals and both covariance matrices. A study may lack one estimate."""
    estimates = data[["first", "second"]]
    covariances = data[["v11", "v12", "v12", "v22"]].to_numpy().reshape(-1, 2, 2)
    fit = rp.pool_jointly(
        estimates, covariances, method=method, between=between, level=0.9, like="metafor", nan_policy="omit"
    )
    return {
        "table": fit.table[["estimate", "se", "lower", "upper", "prediction_lower", "prediction_upper"]].to_numpy(),
        "covariance": fit.covariance.to_numpy(),
        "between": fit.between.to_numpy(),
        "q": [fit.heterogeneity.statistic, fit.heterogeneity.df],
        "common": rp.pool_jointly(estimates, covariances, method="fixed", nan_policy="omit").coef.to_numpy(),
    }


@case(
    requirement="The default limits of pool_jointly allow for the uncertainty of the between-study covariance",
    data=WITH_GAPS,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r=in_r(
        MIXTURE_IN_R,
        """
        with(na.omit(data), {
          alone <- mixture(second, v22, matrix(1, length(v22)))
          centre <- c(metafor::rma(second, v22, control = list(threshold = 1e-14))$beta)
          list(margins = c(alone$limits(1, 0.95), alone$limits(1, 0.95, new = TRUE)) - centre)
        })
        """,
    ),
)
def q_profile(data: pd.DataFrame) -> object:
    """How far the limits of a term that two studies lack reach from its estimate."""
    covariances = data[["v11", "v12", "v12", "v22"]].to_numpy().reshape(-1, 2, 2)
    row = rp.pool_jointly(data[["first", "second"]], covariances, nan_policy="omit").table.loc["second"]
    return {"margins": (row[["lower", "upper", "prediction_lower", "prediction_upper"]] - row.estimate).to_numpy()}


@case(
    requirement=JOINT,
    data=shipped("rotterdam"),
    strategy=resamples(shipped("rotterdam")),
    tolerance=FLAT_MAXIMUM,
    r="""
        library(metafor)
        periods <- split(data, pmax(data$year, 1984) %/% 2)
        fits <- lapply(periods, function(part) glm(death ~ age + nodes, binomial, part))
        long <- data.frame(y = c(sapply(fits, coef)), term = gl(3, 1), study = gl(length(fits), 3))
        fit <- rma.mv(y, bldiag(lapply(fits, vcov)), mods = ~ term - 1, random = ~ term | study,
                      struct = "UN", data = long)
        list(coef = unname(coef(fit)), se = fit$se)
    """,
)
def model_coefficients(data: pd.DataFrame) -> object:
    """A logistic model fitted in five periods. The between-period covariance is singular at the maximum."""
    fits = [rp.logistic("death ~ age + nodes", part) for _, part in data.groupby(data.year.clip(lower=1984) // 2)]
    pooled = rp.pool_jointly([fit.coef for fit in fits], [fit.covariance for fit in fits])
    return {"coef": pooled.coef.to_numpy(), "se": pooled.se.to_numpy()}


@case(
    requirement=JOINT,
    data=PAIRS,
    evidence=Evidence.CLOSED_FORM,
    r="""
        # With one covariance V in every study, the total covariance is the sample's.
        y <- unname(as.matrix(data[c("first", "second")]))
        list(mean = colMeans(y), between = cov(y) - matrix(c(0.004, 0.001, 0.001, 0.006), 2), covariance = cov(y) / 8)
    """,
)
def equal_covariances(data: pd.DataFrame) -> object:
    """Studies of equal precision, for which REML has a solution in closed form."""
    fit = rp.pool_jointly(data[["first", "second"]], [np.array([[0.004, 0.001], [0.001, 0.006]])] * 8)
    return {"mean": fit.coef.to_numpy(), "between": fit.between.to_numpy(), "covariance": fit.covariance.to_numpy()}
