"""What glmnet gives at its defaults. The paths come from its own solver on both sides; the cross-validation is ours."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.lasso.datasets import GENES, GLMSTAR, R_SETUP, SAME_SOLVER, TERMS, TRIAL, cohorts, shown

SHARED: dict[str, Any] = {
    "requirement": 'elastic_net(like="glmnet") equals glmnet at its defaults',
    "evidence": Evidence.SHARED_SOLVER,
    "extra": GLMSTAR,
    "tolerance": SAME_SOLVER,
}


@case(
    **SHARED,
    data=TRIAL,
    strategy=cohorts,
    r=f"""{R_SETUP}
        fit <- function(y, ...) {{
          set.seed(1)
          found <- suppressWarnings(cv.glmnet(x, y, nfolds = 4, nlambda = 30, ...))
          c(shown(found), list(between = unname(as.matrix(coef(found, s = c(1e4, 0.05, 0))))))
        }}
        list(logistic = fit(data$death, family = "binomial"), ridge = fit(data$stage, alpha = 0),
             cox = fit(Surv(data$time, data$death), family = "cox"))
    """,
)
def defaults(data: pd.DataFrame) -> object:
    """With coefficients between the lambdas of the path, and beyond its ends. The ties are Breslow's."""

    def found(outcome: str, **own: Any) -> object:
        fit = rp.elastic_net(f"{outcome} ~ {TERMS}", data, n_folds=4, seed=1, like="glmnet", n_lambdas=30, **own)
        return shown(fit) | {"between": fit.coef_at([1e4, 0.05, 0]).to_numpy()}

    return {
        "logistic": found("death"),
        "ridge": found("stage", alpha=0, family="linear"),
        "cox": found("Surv(time, death)"),
    }


@case(
    **SHARED,
    data=TRIAL,
    strategy=cohorts,
    r=f"""{R_SETUP}
        x <- as.matrix(data[c("age", "bili", "albumin", "protime", "edema")])
        fit <- function(y, ...) shown(cv.glmnet(
          x, y, offset = data$stage / 4, weights = data$w, foldid = data$fold, alpha = 0.7,
          penalty.factor = c(0, 2, 1, Inf, 0.5), ...))
        y <- stratifySurv(Surv(data$entry, data$time, data$death), data$sex)
        list(auc = fit(data$death, family = "binomial", type.measure = "auc", standardize = FALSE, nlambda = 10),
             linear = fit(data$time / 1000, lambda = c(0.01, 0.3, 0.1)),
             deviance = fit(y, family = "cox", cox.ties = "breslow", nlambda = 10),
             C = fit(y, family = "cox", cox.ties = "breslow", type.measure = "C", nlambda = 10))
    """,
)
def options(data: pd.DataFrame) -> object:
    """glmnet's C leaves out the offset and the strata."""
    x, surv = data[["age", "bili", "albumin", "protime", "edema"]], rp.Surv(data.time, data.death, entry=data.entry)

    def found(outcome: object, **own: Any) -> object:
        own |= {"offset": data.stage / 4, "weights": data.w, "folds": data.fold}
        return shown(rp.elastic_net(x, outcome, 0.7, like="glmnet", penalty_factor=[0, 2, 1, np.inf, 0.5], **own))

    return {
        "auc": found(data.death, measure="auc", standardize=False, n_lambdas=10),
        "linear": found(data.time / 1000, lambdas=[0.01, 0.3, 0.1]),
        "deviance": found(surv, strata=data.sex, n_lambdas=10),
        "C": found(surv, strata=data.sex, measure="C", n_lambdas=10),
    }


@case(
    **SHARED,
    data=GENES,
    r="""
        library(glmnet)
        fit <- suppressWarnings(cv.glmnet(as.matrix(data[-(1:4)]), data$z, foldid = rep(1:20, 2), nlambda = 10))
        list(mean = unname(fit$cvm), se = unname(fit$cvsd), coef = coef(fit, s = "lambda.1se")[, 1])
    """,
)
def small_folds(data: pd.DataFrame) -> object:
    """With more columns than rows, and two rows in a fold, so that the standard error is taken between rows."""
    fit = rp.elastic_net(data.iloc[:, 4:], data.z, like="glmnet", folds=np.arange(40) % 20, n_lambdas=10)
    return {"mean": fit.path["cv_mean"].to_numpy(), "se": fit.path["cv_se"].to_numpy(), "coef": fit.at("1se").coef}


@case(
    **SHARED,
    data=TRIAL,
    strategy=cohorts,
    r="""
        library(glmnet); library(survival)
        x <- as.matrix(data[c("age", "bili", "albumin", "protime", "edema")])
        fit <- function(x, y, ...) {
          found <- suppressWarnings(cv.glmnet(x, y, foldid = data$fold, nlambda = 12, keep = TRUE, ...))
          list(coef = unname(as.matrix(coef(found$glmnet.fit))), mean = unname(found$cvm),
               held_out = unname(found$fit.preval[1:4, ]))
        }
        list(loose = fit(x, data$death, family = "binomial", offset = data$stage / 4,
                         control = list(thresh = 1e-4, fdev = 0.01, mnlam = 7)),
             few = fit(x, data$time / 1000, control = list(dfmax = 2, pmax = 4, devmax = 0.9)),
             cut = fit(x, Surv(data$time, data$death), family = "cox", control = list(maxit = 700)),
             sparse = fit(Matrix(x, sparse = TRUE), data$death, family = "binomial"))
    """,
)
def control(data: pd.DataFrame) -> object:
    """glmnet's settings, its solver for sparse matrices, and the predictions in the folds that were held out."""
    x = data[["age", "bili", "albumin", "protime", "edema"]]

    def found(x: object, outcome: object, control: Any = None, **own: Any) -> object:
        with warnings.catch_warnings(action="ignore"):
            fit = rp.elastic_net(x, outcome, like="glmnet", folds=data.fold, n_lambdas=12, control=control, **own)
        shown = {"coef": fit.coef_at(), "mean": fit.path["cv_mean"], "held_out": fit.held_out().head(4)}
        return {name: np.asarray(values) for name, values in shown.items()}

    return {
        "loose": found(x, data.death, offset=data.stage / 4, control={"thresh": 1e-4, "fdev": 0.01, "mnlam": 7}),
        "few": found(x, data.time / 1000, control={"dfmax": 2, "pmax": 4, "devmax": 0.9}),
        "cut": found(x, rp.Surv(data.time, data.death), control={"maxit": 700}),
        "sparse": found(csc_array(x.to_numpy()), data.death),
    }


@case(
    **SHARED,
    data=TRIAL,
    strategy=cohorts,
    r=f"""{R_SETUP}
        own <- seq_len(nrow(x)) %% 3 > 0
        y <- Surv(ceiling(data$time / 365), data$death)
        fit <- function(y, ...) glmnet(x[own, ], y[own], lambda = 0.03, ...)
        assess <- function(y, ...) sapply(assess.glmnet(fit(y, ...), x[!own, ], y[!own], data$w[!own]), unname)
        curves <- survfit(fit(y, family = "cox"), x = x[own, ], y = y[own], newx = x[1:4, ])
        list(logistic = assess(data$death, family = "binomial"), linear = assess(data$time / 1000)[c("mse", "mae")],
             cox = assess(y, family = "cox"), risk = unname(1 - c(summary(curves, times = 3)$surv)))
    """,
)
def new_patients(data: pd.DataFrame) -> object:
    """Each measure in rows that were set aside. The baseline has Efron's ties, though the fit has Breslow's."""
    data = data.assign(year=np.ceil(data.time / 365), span=data.time / 1000)
    own, new = data[np.arange(len(data)) % 3 < 2], data.iloc[2::3]
    logistic, linear, cox = (
        rp.elastic_net(f"{outcome} ~ {TERMS}", own, lambdas=0.03, like="glmnet")
        for outcome in ("death", "span", "Surv(year, death)")
    )
    return {
        "logistic": logistic.assess(new, new.death, weights=new.w)[["deviance", "class", "auc", "mse", "mae"]],
        "linear": linear.assess(new, new.span, weights=new.w)[["mse", "mae"]],
        "cox": cox.assess(new, rp.Surv(new.year, new.death), weights=new.w),
        "risk": cox.predict(data.head(4), horizon=3).to_numpy(),
    }
