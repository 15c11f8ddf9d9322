"""Ridge penalties against rms and survival, and Firth's fit against logistf."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case
from conformance.cases.datasets import PBC, PBC_BINARY, SEPARATED
from conformance.data import Data
from conformance.tolerance import ITERATIVE

RIDGE, FIRTH = "penalty= equals the ridge penalty of R", "logistic(firth=True) equals logistf"
TERMS = "rcs(age, 4) * sex + bili + albumin + edema"
_LRM = f"library(rms); data$edema <- factor(data$edema); fit <- lrm(y ~ {TERMS}, data, x = TRUE, y = TRUE)"


def _lrm(data: pd.DataFrame, **options: Any) -> rp.Fit:
    return rp.logistic(f"y ~ {TERMS}", data.astype({"edema": "category"}), like="lrm", **options)


@case(
    requirement=RIDGE,
    data=PBC_BINARY,
    tolerance=ITERATIVE,
    r=f"""
        {_LRM}
        shown <- function(fit) list(
          coef = unname(coef(fit)), covariance = unname(as.matrix(vcov(fit))),
          test = unname(fit$stats[c("Model L.R.", "d.f.", "P")]))
        data$twice <- 2 * data$bili
        list(one = shown(update(fit, penalty = 4)),
             kinds = shown(update(fit, penalty = list(simple = 1, nonlinear = 5, nonlinear.interaction = 40))),
             collinear = shown(lrm(y ~ bili + twice + age, data, penalty = 4)))
    """,
)
def ridge_like_lrm(data: pd.DataFrame) -> object:
    """With splines, factors and interactions; and with collinear columns, which share their effect."""

    def shown(fit: rp.Fit) -> dict[str, Any]:
        test = [fit.likelihood_ratio.statistic, fit.effective_df, fit.likelihood_ratio.p_value]
        return {"coef": fit.coef.to_numpy(), "covariance": fit.covariance.to_numpy(), "test": test}

    return {
        "one": shown(_lrm(data, penalty=4)),
        "kinds": shown(_lrm(data, penalty={"simple": 1, "nonlinear": 5, "nonlinear_interaction": 40})),
        "collinear": shown(rp.logistic("y ~ bili + I(2 * bili) + age", data, like="lrm", penalty=4)),
    }


@case(
    requirement=RIDGE,
    data=PBC,
    tolerance=ITERATIVE,
    r="""
        library(rms); library(survival)
        shown <- function(coef, covariance, df) list(coef = unname(coef), se = unname(sqrt(diag(covariance))), df = df)
        logistic <- lrm(death ~ age + bili + albumin, data, penalty = 9, eps = 1e-12)
        ordinal <- lrm(stage ~ age + bili + albumin, data, penalty = 9, eps = 1e-12)
        cox <- coxph(Surv(time, death) ~ ridge(age, bili, albumin, theta = 9), data, eps = 1e-13, toler.chol = 1e-14)
        weibull <- survreg(Surv(time, death) ~ ridge(age, bili, albumin, theta = 9), data, rel.tolerance = 1e-13)
        normal <- update(weibull, dist = "lognormal")
        list(lognormal = shown(coef(normal), normal$var[1:4, 1:4], normal$df[2]),
             logistic = shown(coef(logistic), as.matrix(logistic$var), logistic$stats[["d.f."]]),
             ordinal = shown(coef(ordinal) * rep(c(-1, 1), each = 3), as.matrix(ordinal$var), ordinal$stats[["d.f."]]),
             cox = shown(coef(cox), cox$var, cox$df),
             weibull = shown(coef(weibull), weibull$var[1:4, 1:4], weibull$df[2]))
    """,
)
def ridge_in_each_family(data: pd.DataFrame) -> object:
    """R is run to the maximum. lrm's intercepts are minus the thresholds."""
    terms = "age + bili + albumin"
    fits = {
        "logistic": rp.logistic(f"death ~ {terms}", data, penalty=9),
        "ordinal": rp.proportional_odds(f"stage ~ {terms}", data, penalty=9),
        "cox": rp.cox(f"Surv(time, death) ~ {terms}", data, penalty=9),
        "lognormal": rp.parametric_survival(f"Surv(time, death) ~ {terms}", data, "lognormal", penalty=9),
        "weibull": rp.weibull(f"Surv(time, death) ~ {terms}", data, penalty=9),
    }
    return {name: {"coef": f.coef.to_numpy(), "se": f.se.to_numpy(), "df": f.effective_df} for name, f in fits.items()}


@case(
    requirement="pentrace equals rms::pentrace",
    data=PBC_BINARY,
    tolerance=ITERATIVE,
    r=f"""
        {_LRM}
        shown <- function(found) list(
          table = unname(as.matrix(found$results.all)), best = unname(unlist(found$penalty)),
          coef = unname(coef(found$fit)))
        list(one = shown(pentrace(fit, c(1, 2, 4, 8, 30), maxit = 50)),
             kinds = shown(pentrace(fit, list(simple = c(1, 5), nonlinear = c(2, 20, 200)), which = "bic")))
    """,
)
def trace(data: pd.DataFrame) -> object:
    """One amount for all columns, and amounts by kind."""
    one = rp.pentrace(_lrm(data), [1, 2, 4, 8, 30])
    kinds = rp.pentrace(_lrm(data), penalty={"simple": [1, 5], "nonlinear": [2, 20, 200]}, criterion="bic")
    return {
        name: {
            "table": found.table.to_numpy(),
            "best": pd.Series(found.penalty).to_numpy(),
            "coef": found.fit.coef.to_numpy(),
        }
        for name, found in {"one": one, "kinds": kinds}.items()
    }


@case(
    requirement="validate and calibrate keep a ridge penalty in every replicate",
    data=PBC_BINARY,
    tolerance=ITERATIVE,
    r=f"""
        {_LRM}
        fit <- update(fit, penalty = 4)
        set.seed(1)
        indexes <- unname(unclass(validate(fit, B = 10))[, c("index.orig", "training", "test")])
        set.seed(1)
        curve <- calibrate(fit, B = 10, predy = c(0.1, 0.3, 0.6))
        list(indexes = indexes, curve = unname(curve[, "calibrated.corrected"]))
    """,
)
def ridge_validated(data: pd.DataFrame) -> object:
    """As rms, which takes the slope of a penalised fit in its own rows for 1."""
    fit = _lrm(data, penalty=4)
    indexes = rp.validate(fit, n_boot=10, seed=1).to_frame()[["apparent", "training", "test"]]
    curve = rp.calibrate(fit, n_boot=10, seed=1, at=[0.1, 0.3, 0.6]).to_frame()["corrected"]
    return {"indexes": indexes.to_numpy(), "curve": curve.to_numpy()}


_LOGISTF = """
        library(logistf)
        control <- logistf.control(maxit = 2000, lconv = 1e-12, gconv = 1e-10, xconv = 1e-11)
        profile <- logistpl.control(maxit = 2000, lconv = 1e-11, xconv = 1e-10)
        shown <- function(fit) list(
          table = unname(cbind(coef(fit), sqrt(diag(fit$var)), fit$prob, fit$ci.lower, fit$ci.upper)),
          ratio = unname(2 * (fit$loglik["full"] - fit$loglik["null"])))
"""


def _firth(fit: rp.Fit, level: float = 0.95) -> dict[str, Any]:
    table = fit.summary(level=level)[["estimate", "se", "p_value", "lower", "upper"]]
    return {"table": table.to_numpy(), "ratio": fit.likelihood_ratio.statistic}


@case(
    requirement=FIRTH,
    data=PBC_BINARY,
    tolerance=ITERATIVE,
    r=f"""{_LOGISTF}
        data$w <- 1 + data$id %% 3
        list(plain = shown(logistf(y ~ age + log(bili) + factor(stage), data, control = control, plcontrol = profile)),
             weighted = shown(logistf(y ~ albumin + ascites + offset(bili / 10), data, weights = w, alpha = 0.1,
                                      control = control, plcontrol = profile)))
    """,
)
def firth(data: pd.DataFrame) -> object:
    """logistf is run to its maximum. By default it stops within about 1e-5 of it."""
    weighted = rp.logistic("y ~ albumin + ascites + offset(bili / 10)", data, weights=1 + data.id % 3, firth=True)
    plain = rp.logistic("y ~ age + log(bili) + factor(stage)", data, firth=True)
    return {"plain": _firth(plain), "weighted": _firth(weighted, 0.9)}


@case(
    requirement=FIRTH,
    data=SEPARATED,
    tolerance=ITERATIVE,
    deviation=Deviation(
        reason="Far from the estimate the penalised likelihood can have two peaks. logistf stops short of the limit.",
        right_source="The root of the profile, with optim started near each peak.",
        right="""
            x <- cbind(1, data$x, data$z)
            penalised <- function(b) {
              eta <- drop(x %*% b)
              sum(data$y * eta - log1p(exp(eta))) + log(det(crossprod(x, x * dlogis(eta)))) / 2
            }
            best <- function(start, f) optim(start, f, control = list(fnscale = -1, reltol = 1e-15, maxit = 5000))$value
            profile <- function(slope) max(sapply(
              list(c(-4, 1), c(0, -2)), best, function(b) penalised(c(b[1], slope, b[2]))))
            target <- best(c(0, 4, 0), penalised) - qchisq(0.95, 1) / 2
            list(upper = uniroot(function(slope) profile(slope) - target, c(15, 25), tol = 1e-11)$root)
        """,
    ),
    r=f"""{_LOGISTF}
        found <- shown(logistf(y ~ x + z, data, control = control, plcontrol = profile))
        list(table = found$table[, 1:4], others = found$table[-2, 5], upper = found$table[2, 5], ratio = found$ratio)
    """,
)
def firth_separated(data: pd.DataFrame) -> object:
    """Finite estimates and limits where x predicts the outcome perfectly."""
    found = _firth(rp.logistic("y ~ x + z", data, firth=True))
    return found | {"table": found["table"][:, :4], "others": found["table"][::2, 4], "upper": found["table"][1, 4]}


@case(
    requirement="Firth's fit is right",
    data=Data.of("a table of two by two with an empty cell", x=[0] * 5 + [1] * 3, y=[0, 0, 0, 0, 1, 1, 1, 1]),
    evidence=Evidence.CLOSED_FORM,
    tolerance=ITERATIVE,
    r="list(odds = c(1.5 / 4.5, (3.5 / 0.5) / (1.5 / 4.5)))",
)
def firth_two_by_two(data: pd.DataFrame) -> object:
    """It adds a half to each cell."""
    return {"odds": np.exp(rp.logistic("y ~ x", data, firth=True).coef.to_numpy())}
