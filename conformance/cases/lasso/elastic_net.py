"""The elastic net's optimum and its cross-validation, against glmnet run to convergence."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case
from conformance.cases.lasso.datasets import COLON, CONVERGED, GENES, R_SETUP, TERMS, TRIAL, cohorts, shown
from conformance.data import Data
from conformance.tolerance import ITERATIVE

OPTIMUM = "elastic_net equals glmnet run to convergence"
CONVERGING: dict[str, Any] = {"requirement": OPTIMUM, "data": TRIAL, "tolerance": CONVERGED, "strategy": cohorts}


@case(
    **CONVERGING,
    r=f"""{R_SETUP}
        set.seed(1)
        fit <- cv.glmnet(x, data$death, family = "binomial", control = converged)
        c(shown(fit), list(risk = unname(predict(fit, x[1:5, ], s = "lambda.min", type = "response")[, 1])))
    """,
)
def logistic(data: pd.DataFrame) -> object:
    """The lambdas and where they end, the path, the folds of a seed, both choices, and the risks."""
    fit = rp.elastic_net(f"death ~ {TERMS}", data, seed=1)
    return shown(fit) | {"risk": fit.predict(data.head()).to_numpy()}


@case(
    **CONVERGING,
    r=f"""{R_SETUP}
        y <- Surv(data$time, data$death)
        set.seed(1)
        fit <- cv.glmnet(centred(x), y, family = "cox", cox.ties = "breslow", nfolds = 5, control = converged)
        c(shown(fit), list(link = unname(predict(fit, x[1:5, ], s = "lambda.1se")[, 1])))
    """,
)
def cox(data: pd.DataFrame) -> object:
    """With Breslow's ties. glmnet's linear predictor is not centred."""
    fit = rp.elastic_net(f"Surv(time, death) ~ {TERMS}", data, n_folds=5, seed=1, ties="breslow")
    assert isinstance(fit, rp.CoxNetFit)
    return shown(fit) | {"link": fit.at("1se").linear_predictor(data.head(), centered=False).to_numpy()}


@case(
    **CONVERGING,
    r=f"""{R_SETUP}
        set.seed(1)
        fit <- cv.glmnet(x, data$stage, alpha = 0.5, weights = data$w, control = converged)
        c(shown(fit), list(mean_outcome = unname(predict(fit, x[1:5, ], s = "lambda.min")[, 1])))
    """,
)
def linear(data: pd.DataFrame) -> object:
    """A weighted mixture. glmnet scales the outcome too, which changes what the ridge part means."""
    fit = rp.elastic_net(f"stage ~ {TERMS}", data, alpha=0.5, seed=1, weights="w", family="linear")
    return shown(fit) | {"mean_outcome": fit.predict(data.head()).to_numpy()}


@case(
    **CONVERGING,
    r=f"""{R_SETUP}
        fit <- function(y, measure, ...) cv.glmnet(
          centred(x), y, foldid = data$fold, weights = data$w, nlambda = 12, lambda.min.ratio = 0.01,
          type.measure = measure, control = converged, ...)[c("cvm", "cvsd", "lambda.min", "lambda.1se")]
        lapply(list(
          auc = fit(data$death, "auc", family = "binomial"), class = fit(data$death, "class", family = "binomial"),
          mse = fit(data$death, "mse", family = "binomial"), mae = fit(data$death, "mae", family = "binomial"),
          C = fit(Surv(data$time, data$death), "C", family = "cox", cox.ties = "efron"),
          linear = fit(data$stage, "mae")), function(found) unname(unlist(found)))
    """,
)
def measures(data: pd.DataFrame) -> object:
    """Each measure of the cross-validation, with weights and given folds."""

    def found(outcome: str, measure: Any, family: Any = None) -> object:
        fit = rp.elastic_net(
            f"{outcome} ~ {TERMS}",
            data,
            folds="fold",
            weights="w",
            n_lambdas=12,
            lambda_min_ratio=0.01,
            measure=measure,
            family=family,
        )
        return [*fit.path["cv_mean"], *fit.path["cv_se"], fit.lambda_min, fit.lambda_1se]

    binary = {measure: found("death", measure) for measure in ("auc", "class", "mse", "mae")}
    return binary | {"C": found("Surv(time, death)", "C"), "linear": found("stage", "mae", "linear")}


@case(
    **CONVERGING,
    r=f"""{R_SETUP}
        x <- as.matrix(data[c("age", "bili", "albumin", "protime", "edema")])
        fit <- function(x, y, ...) shown(cv.glmnet(
          x, y, offset = data$stage / 4, weights = data$w, foldid = data$fold, nlambda = 15, alpha = 0.7,
          penalty.factor = c(0, 2, 1, Inf, 0.5), control = converged, ...))
        y <- stratifySurv(Surv(data$entry, data$time, data$death), data$sex)
        list(logistic = fit(x, data$death, family = "binomial", standardize = FALSE), linear = fit(x, data$time / 1000),
             cox = fit(centred(x), y, family = "cox", cox.ties = "breslow"))
    """,
)
def matrix_with_options(data: pd.DataFrame) -> object:
    """Offsets, weights and penalty factors; columns as they are; and strata with entry times."""
    x = data[["age", "bili", "albumin", "protime", "edema"]]
    options: dict[str, Any] = {"weights": data.w, "folds": data.fold, "n_lambdas": 15, "alpha": 0.7}
    factors, offset = [0, 2, 1, np.inf, 0.5], data.stage / 4
    surv, outcome = rp.Surv(data.time, data.death, entry=data.entry), data.death.map({0: "alive", 1: "dead"})
    fits = {
        "logistic": rp.elastic_net(
            x, outcome, positive="dead", offset=offset, penalty_factor=factors, standardize=False, **options
        ),
        "linear": rp.elastic_net(x, data.time / 1000, offset=offset, penalty_factor=factors, **options),
        "cox": rp.elastic_net(
            x, surv, ties="breslow", strata=data.sex, offset=offset, penalty_factor=factors, **options
        ),
    }
    return {name: shown(fit) for name, fit in fits.items()}


@case(
    **CONVERGING,
    r=f"""{R_SETUP}
        y <- stratifySurv(Surv(ceiling(data$time / 365), data$death), data$sex)
        x <- centred(x[, colnames(x) != "sexf"])
        fit <- glmnet(x, y, family = "cox", cox.ties = "efron", weights = data$w, nlambda = 20, control = converged)
        own <- glmnet(x, y, family = "cox", cox.ties = "efron", weights = data$w, lambda = c(0.07, 0.013),
                      control = converged)
        model <- coxph(Surv(ceiling(time / 365), death) ~ x + strata(sex), data, weights = w, robust = FALSE,
                       init = coef(own)[, 1], iter.max = 0)
        hazard <- basehaz(model, centered = FALSE)
        at <- sapply(split(hazard, hazard$strata), function(own) max(0, own$hazard[own$time <= 3]))
        list(lambda = fit$lambda, coef = unname(as.matrix(coef(fit))), left = 1 - fit$dev.ratio,
             between = unname(as.matrix(coef(own))),
             risk = unname(1 - exp(-at[as.integer(data$sex)] * exp(predict(own, x)[, 1])))[1:8])
    """,
)
def efron_without_folds(data: pd.DataFrame) -> object:
    """Heavy ties, no cross-validation, lambdas that are not on the path, and the risks of a stratified model."""
    formula = "Surv(year, death) ~ age + log(bili) + albumin + protime + factor(edema) + strata(sex)"
    fit = rp.elastic_net(formula, data.assign(year=np.ceil(data.time / 365)), n_folds=0, weights="w", n_lambdas=20)
    return {
        "lambda": fit.lambdas,
        "coef": fit.coef_at().to_numpy(),
        "left": 1 - fit.path["explained"].to_numpy(),
        "between": fit.coef_at([0.07, 0.013]).to_numpy(),
        "risk": fit.at(0.07).predict(data.head(8), horizon=3).to_numpy(),
    }


@case(
    requirement=OPTIMUM,
    data=GENES,
    tolerance=CONVERGED,
    r="""
        library(glmnet); library(survival)
        x <- as.matrix(data[-(1:4)])
        fit <- function(x, y, ...) {
          set.seed(1)
          found <- cv.glmnet(x, y, nfolds = 4, control = list(thresh = 1e-22, maxit = 1e6), ...)
          list(lambda = found$lambda, mean = unname(found$cvm), coef = coef(found, s = min(found$lambda))[, 1])
        }
        list(lasso = fit(x, data$y, family = "binomial", nlambda = 8),
             mixture = fit(x, data$z, alpha = 0.05, nlambda = 8),
             ridge = fit(scale(x, scale = FALSE), Surv(data$time, data$death), family = "cox", cox.ties = "breslow",
                         alpha = 0, lambda = c(100, 10, 1)))
    """,
)
def more_columns_than_rows(data: pd.DataFrame) -> object:
    """The coefficients have the matrix's own names, dashes and all."""

    def found(outcome: object, **options: Any) -> object:
        fit = rp.elastic_net(data.iloc[:, 4:], outcome, n_folds=4, seed=1, **options)
        return {"lambda": fit.lambdas, "mean": fit.path["cv_mean"].to_numpy(), "coef": fit.at(fit.lambdas[-1]).coef}

    ridge = rp.elastic_net(data.iloc[:, 4:], rp.Surv(data.time, data.death), 0, 4, 1, "breslow", lambdas=[100, 10, 1])
    return {
        "lasso": found(data.y, n_lambdas=8),
        "mixture": found(data.z, alpha=0.05, n_lambdas=8),
        "ridge": {"lambda": ridge.lambdas, "mean": ridge.path["cv_mean"].to_numpy(), "coef": ridge.at(1).coef},
    }


@case(
    **CONVERGING,
    evidence=Evidence.TRANSCRIPTION,
    r=f"""{R_SETUP}
        patient <- (seq_len(nrow(data)) - 1) %/% 3 + 1
        set.seed(1)
        folds <- sample(rep(1:5, length.out = max(patient)))[patient]
        shown(cv.glmnet(x, data$death, family = "binomial", foldid = folds, nlambda = 10, control = converged))
    """,
)
def clusters(data: pd.DataFrame) -> object:
    """Whole clusters are dealt into the folds."""
    patient = np.arange(len(data)) // 3
    return shown(rp.elastic_net(f"death ~ {TERMS}", data, n_folds=5, seed=1, cluster=patient, n_lambdas=10))


COLON_TERMS = "rx + sex + age + obstruct + perfor + adhere + nodes + factor(differ) + factor(extent) + surg + node4"
_COLON = f"""
        library(glmnet); library(survival)
        x <- model.matrix(~ {COLON_TERMS}, data)[, -1]
        path <- function(x, ...) unname(as.matrix(coef(glmnet(
          x, Surv(data$time, data$status), family = "cox", cox.ties = "breslow", ...))))[, seq(5, 45, 10)]
"""


@case(
    requirement="elastic_net gives the optimum",
    data=COLON,
    tolerance=CONVERGED,
    r=f"{_COLON}        list(coef = path(x))",
    deviation=Deviation(
        "glmnet stops once a round of coordinate descent gains little, or after `maxit` rounds. That can be far from "
        "the optimum, and keep other columns: above all in a Cox model whose columns have means far from 0, as the "
        "levels of a factor with a rare reference level do. A ridge path's first solution is even that of an infinite "
        'lambda. like="glmnet" stops there too.',
        "glmnet on centred columns, run until a step gains 1e-22",
        f"{_COLON}        list(coef = path(scale(x, scale = FALSE), control = list(thresh = 1e-22, maxit = 1e6)))",
    ),
)
def glmnet_stops_early(data: pd.DataFrame) -> object:
    """Only 19 patients have the reference level of extent."""
    fit = rp.elastic_net(f"Surv(time, status) ~ {COLON_TERMS}", data, n_folds=0, ties="breslow")
    return {"coef": fit.coef_at().to_numpy()[:, 4:45:10]}


_BEYOND = f"""{R_SETUP}
        at <- function(...) unname(as.matrix(coef(
          glmnet(x, data$death, family = "binomial", control = converged, ...), s = c(0.1, 0.001))))
"""


@case(
    requirement="elastic_net gives the optimum at any lambda",
    data=TRIAL,
    tolerance=CONVERGED,
    r=f"{_BEYOND}        list(coef = at(nlambda = 3, lambda.min.ratio = 0.1))",
    deviation=Deviation(
        "At a lambda that is not on its path, glmnet draws a straight line between two solutions, and beyond the "
        "path's end it gives that of the end. Those solutions stop short of the optimum too. "
        'like="glmnet" does the same.',
        "glmnet at those very lambdas, run until a step gains 1e-22",
        f"{_BEYOND}        list(coef = at(lambda = c(0.1, 0.001)))",
    ),
)
def beyond_the_path(data: pd.DataFrame) -> object:
    """One lambda lies between two of a short path, and one below its end."""
    fit = rp.elastic_net(f"death ~ {TERMS}", data, n_folds=0, n_lambdas=3, lambda_min_ratio=0.1)
    return {"coef": fit.coef_at([0.1, 0.001]).to_numpy()}


_YEARLY = f"""{R_SETUP}
        y <- Surv(ceiling(data$time / 1000), data$death); lambda <- c(0.1, 0.03, 0.01)
        fit <- cv.glmnet(centred(x), y, family = "cox", cox.ties = "efron", foldid = data$fold, lambda = lambda,
                         control = converged)
"""


@case(
    requirement="elastic_net cross-validates the likelihood that it fits",
    data=TRIAL,
    tolerance=CONVERGED,
    strategy=cohorts,
    r=f"{_YEARLY}        list(mean = unname(fit$cvm))",
    deviation=Deviation(
        "cv.glmnet scores a fit with Efron's ties by Breslow's likelihood, which is best at smaller coefficients, "
        "and so favours too much penalty where ties are heavy.",
        "glmnet's own deviance with Efron's ties, in the same folds",
        f"""{_YEARLY}
        added <- sapply(1:4, function(k) {{
          own <- data$fold != k
          beta <- coef(glmnet(centred(x[own, ]), y[own], family = "cox", cox.ties = "efron", lambda = lambda,
                              control = converged))
          coxnet.deviance(x = x, y = y, beta = beta, cox.ties = "efron") -
            coxnet.deviance(x = x[own, ], y = y[own], beta = beta, cox.ties = "efron")
        }})
        list(mean = rowSums(added) / nrow(x))
        """,
    ),
)
def efron_deviance(data: pd.DataFrame) -> object:
    """With five distinct times."""
    formula, data = f"Surv(time, death) ~ {TERMS}", data.assign(time=np.ceil(data.time / 1000))
    return {"mean": rp.elastic_net(formula, data, folds="fold", lambdas=[0.1, 0.03, 0.01]).path["cv_mean"].to_numpy()}


@case(
    requirement="elastic_net is right",
    data=Data.of("eight rows with orthogonal columns", a=[1, -1] * 4, b=[2, 2, -2, -2] * 2, y=[9, 1, 5, 1, 7, 3, 5, 1]),
    evidence=Evidence.CLOSED_FORM,
    tolerance=ITERATIVE,
    r="""
        # The slopes on the standardised columns are 2.5 and 1, and the outcome has the variance 8.
        shrunk <- function(lambda, alpha) {
          c(4, pmax(c(2.5, 1) - lambda * alpha, 0) / (1 + lambda * (1 - alpha) / sqrt(8)) / c(1, 2))
        }
        # With two equal groups, each group's risk moves towards the other's by lambda.
        list(first = 2.5, lasso = shrunk(1.5, 1), mixture = shrunk(1, 0.5), ridge = shrunk(3, 0),
             risks = c(3 / 4 - 0.1, 1 / 4 + 0.1))
    """,
)
def orthogonal_columns(data: pd.DataFrame) -> object:
    """Each coefficient is its own slope, soft-thresholded and scaled."""
    lasso = rp.elastic_net("y ~ a + b", data, n_folds=0)
    binary = rp.elastic_net("y ~ a", data.assign(y=[1, 0, 1, 0, 1, 1, 0, 0]), lambdas=0.1)
    return {
        "first": lasso.lambdas[0],
        "lasso": lasso.at(1.5).coef.to_numpy(),
        "mixture": rp.elastic_net("y ~ a + b", data, 0.5, lambdas=1).coef.to_numpy(),
        "ridge": rp.elastic_net("y ~ a + b", data, 0, lambdas=3).coef.to_numpy(),
        "risks": binary.predict(data.head(2)).to_numpy(),
    }
