"""Fits with an infinite estimate, kept where R stops."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import case, each
from conformance.cases.datasets import PBC_BINARY, SEPARATED, with_columns
from conformance.cases.tolerances import NEARLY_SINGULAR, VANISHING_INFORMATION
from conformance.tolerance import ITERATIVE

KEPT = 'With separation="keep", a fit is that of R, and its infinite terms are marked'

RARE = with_columns(
    PBC_BINARY,
    spared=lambda data: 1 * ((data.death == 0) & (data.stage == 1) & (data.id % 2 == 0)),
    lucky=lambda data: 1 * ((data.death == 0) & (data.id % 20 == 1)),
)
# A term is infinite if it runs on when R is made to take more steps.
MARKED_IN_R = "infinite = unname(abs(coef(further) - coef(fit)) > 1)"


def _marked(fit: Any) -> dict[str, Any]:
    return {"coef": fit.coef, "loglik": fit.loglik, "infinite": fit.coef.index.isin(fit.infinite)}


@case(
    requirement=KEPT,
    data=RARE,
    tolerance=NEARLY_SINGULAR,
    variants={
        "quasi": {"formula": "y ~ age + log(bili) + spared + lucky"},
        "reference": {"formula": "y ~ age + I(1 - spared)"},
    },
    r=f"""
        fit <- glm(as.formula(formula), binomial, data)
        further <- suppressWarnings(update(fit, epsilon = 1e-13, maxit = 100))
        list(coef = coef(fit), loglik = c(logLik(fit)), {MARKED_IN_R},
             se = sqrt(diag(vcov(fit))), iterations = fit$iter, risk = head(fitted(fit), 30))
    """,
)
def glm(data: pd.DataFrame, formula: str) -> object:
    """No one in a small group has the event. Where that group is the reference, the intercept is infinite too."""
    fit = rp.logistic(formula, data, separation="keep")
    return _marked(fit) | {"se": fit.se, "iterations": fit.iterations, "risk": fit.predict(data.head(30))}


@case(
    requirement=KEPT,
    data=SEPARATED,
    tolerance=ITERATIVE,
    r=f"""
        fit <- suppressWarnings(glm(y ~ x, binomial, data))
        further <- suppressWarnings(update(fit, epsilon = 1e-13, maxit = 100))
        list(coef = coef(fit), {MARKED_IN_R}, iterations = fit$iter)
    """,
)
def complete(data: pd.DataFrame) -> object:
    """x predicts every outcome, and glm runs out of iterations."""
    fit = rp.logistic("y ~ x", data, separation="keep")
    return {"coef": fit.coef, "infinite": fit.summary().infinite.to_numpy(), "iterations": fit.iterations}


@case(
    requirement=KEPT,
    data=RARE,
    tolerance=NEARLY_SINGULAR,
    variants=each("like", "lrm", "cph"),
    r="""
        library(rms)
        fit <- if (like == "lrm") lrm(y ~ age + spared, data) else cph(survival::Surv(time, death) ~ age + spared, data)
        list(coef = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))))
    """,
)
def rms(data: pd.DataFrame, like: Any) -> object:
    """lrm and cph stop sooner."""
    fitter: Any = rp.logistic if like == "lrm" else rp.cox
    fit = fitter(f"{'y' if like == 'lrm' else 'Surv(time, death)'} ~ age + spared", data, like=like, separation="keep")
    return {"coef": fit.coef, "se": fit.se}


@case(
    requirement=KEPT,
    data=RARE,
    tolerance=NEARLY_SINGULAR,
    tolerances={"se": VANISHING_INFORMATION},
    r=f"""
        library(survival)
        fit <- suppressWarnings(coxph(Surv(time, death) ~ age + log(bili) + spared + lucky, data))
        further <- suppressWarnings(update(fit, eps = 1e-11, iter.max = 100))
        list(coef = coef(fit), loglik = fit$loglik[2], {MARKED_IN_R}, se = sqrt(diag(vcov(fit))),
             risk = -expm1(-c(summary(survfit(fit, head(data, 30), se.fit = FALSE), times = 2000)$cumhaz)))
    """,
)
def coxph(data: pd.DataFrame) -> object:
    """Monotone likelihood in two terms."""
    fit = rp.cox("Surv(time, death) ~ age + log(bili) + spared + lucky", data, separation="keep")
    return _marked(fit) | {"se": fit.se, "risk": fit.predict(data.head(30), horizon=2000)}


@case(
    requirement=KEPT,
    data=RARE,
    tolerance=NEARLY_SINGULAR,
    r=f"""
        library(survival)
        fit <- survreg(Surv(time, death) ~ age + log(bili) + spared, data)
        further <- update(fit, rel.tolerance = 1e-11, maxiter = 100)
        list(coef = coef(fit), loglik = fit$loglik[2], {MARKED_IN_R}, scale = fit$scale)
    """,
)
def survreg(data: pd.DataFrame) -> object:
    """A group with no event survives for ever."""
    fit = rp.weibull("Surv(time, death) ~ age + log(bili) + spared", data, separation="keep")
    return _marked(fit) | {"scale": fit.scale}


@case(
    requirement=KEPT,
    data=RARE,
    tolerance=ITERATIVE,
    r=f"""
        fit <- suppressWarnings(ordinal::clm(factor(stage) ~ albumin + spared, data = data, gradTol = 1e-9))
        further <- suppressWarnings(update(fit, gradTol = 1e-11))
        list(coef = coef(fit)[1:4], loglik = fit$logLik, {MARKED_IN_R})
    """,
)
def clm(data: pd.DataFrame) -> object:
    """All of a group are at the lowest level. clm stops by another rule, so only the finite terms are compared."""
    fit = rp.proportional_odds("stage ~ albumin + spared", data, separation="keep")
    return _marked(fit) | {"coef": fit.coef.iloc[:4]}
