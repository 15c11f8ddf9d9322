"""What every fit has: tests, sandwich errors, residuals and the limits of a risk."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case
from conformance.cases.datasets import PBC, PBC_AND_TIED, PBC_BINARY, first
from conformance.data import Data
from conformance.tolerance import ITERATIVE

TESTS = "Every fit has its AIC, and the likelihood ratio, Wald and score tests"
SANDWICH = "Every fit takes weights and clusters, and has R's sandwich errors"
RESIDUALS = "The residuals of every fit equal R's"
LIMITS = "predict_interval gives R's limits of each patient's risk"

TERMS = "age + log(bili) + sex"


def _tests(fit: rp.Fit) -> dict[str, Any]:
    return {"aic": fit.aic, "ratio": fit.likelihood_ratio.statistic, "df": fit.wald.df, "wald": fit.wald.statistic}


@case(
    requirement=TESTS,
    data=PBC_BINARY,
    tolerance=ITERATIVE,
    variants={link: {"link": link} for link in ("logit", "probit")},
    r=f"""
        fit <- glm(y ~ {TERMS}, binomial(link), data)
        none <- glm(y ~ 1, binomial(link), data, start = fit$family$linkfun(mean(data$y)))
        list(aic = AIC(fit), ratio = fit$null.deviance - fit$deviance, df = 3,
             wald = lmtest::waldtest(fit, test = "Chisq")$Chisq[2],
             score = anova(none, fit, test = "Rao")$Rao[2])
    """,
)
def tests_binary(data: pd.DataFrame, link: Any) -> object:
    """Against the model with no predictors."""
    fit = rp.logistic(f"y ~ {TERMS}", data, link=link)
    return _tests(fit) | {"score": fit.score.statistic}


@case(
    requirement=TESTS,
    data=PBC,
    tolerance=ITERATIVE,
    r=f"""
        library(rms)
        fit <- ordinal::clm(factor(stage) ~ {TERMS}, data = data, gradTol = 1e-11)
        same <- orm(stage ~ {TERMS}, data, eps = 1e-10)
        list(aic = AIC(fit), ratio = same$stats[["Model L.R."]], df = 3, wald = anova(same)["TOTAL", "Chi-Square"],
             score = same$stats[["Score"]])
    """,
)
def tests_ordinal(data: pd.DataFrame) -> object:
    """The thresholds count in the AIC, and in no test."""
    fit = rp.proportional_odds(f"stage ~ {TERMS}", data)
    return _tests(fit) | {"score": fit.score.statistic}


@case(
    requirement=TESTS,
    data=PBC,
    tolerance=ITERATIVE,
    r="""
        library(rms); library(survival)
        fit <- psm(Surv(time, death) ~ age + sex, data)
        none <- survreg(Surv(time, death) ~ 1, data)
        start <- c(coef(none), 0, 0, log(none$scale))
        at_null <- survreg(Surv(time, death) ~ age + sex, data, init = start, maxiter = 0)
        step <- colSums(residuals(at_null, "dfbeta"))
        list(aic = AIC(fit), ratio = 2 * diff(fit$loglik), df = 2, wald = anova(fit)["TOTAL", "Chi-Square"],
             score = sum(step * solve(vcov(at_null), step)))
    """,
)
def tests_weibull(data: pd.DataFrame) -> object:
    """The score test is from the derivatives that survreg gives at the fit with no predictors."""
    fit = rp.weibull("Surv(time, death) ~ age + sex", data)
    return _tests(fit) | {"score": fit.score.statistic}


@case(
    requirement=SANDWICH,
    data=PBC,
    tolerance=ITERATIVE,
    variants={"logistic": {"outcome": "death"}, "ordinal": {"outcome": "stage"}},
    r=f"""
        library(rms)
        fit <- lrm(as.formula(paste(outcome, "~ {TERMS}")), data, x = TRUE, y = TRUE)
        se <- function(...) unname(sqrt(diag(vcov(robcov(fit, ...)))))
        list(rows = se(), clusters = se(data$id %% 40))
    """,
)
def robcov(data: pd.DataFrame, outcome: str) -> object:
    """By row and by cluster, as rms::robcov."""
    formula, centre = f"{outcome} ~ {TERMS}", data.id % 40
    if outcome == "stage":
        fits = rp.proportional_odds(formula, data, robust=True), rp.proportional_odds(formula, data, cluster=centre)
        return {"rows": fits[0].se.to_numpy(), "clusters": fits[1].se.to_numpy()}
    return {
        "rows": rp.logistic(formula, data, like="lrm", robust=True).se.to_numpy(),
        "clusters": rp.logistic(formula, data, like="lrm", cluster=centre).se.to_numpy(),
    }


@case(
    requirement=SANDWICH,
    data=PBC,
    r=f"""
        library(survival)
        fit <- function(...) survreg(Surv(time, death) ~ {TERMS}, data, weights = albumin / 3, ...)
        list(rows = vcov(fit(robust = TRUE)), clusters = vcov(fit(cluster = data$id %% 40)))
    """,
)
def survreg_robust(data: pd.DataFrame) -> object:
    """With weights that are not whole."""
    formula, weights = f"Surv(time, death) ~ {TERMS}", data.albumin / 3
    return {
        "rows": rp.weibull(formula, data, weights=weights, robust=True).full_covariance,
        "clusters": rp.weibull(formula, data, weights=weights, cluster=data.id % 40).full_covariance,
    }


@case(
    requirement=SANDWICH,
    data=PBC,
    tolerance=ITERATIVE,
    r=f"""
        fit <- ordinal::clm(factor(stage) ~ {TERMS}, data = data, weights = albumin / 3, gradTol = 1e-11)
        list(coef = coef(fit), se = sqrt(diag(vcov(fit))), aic = AIC(fit))
    """,
)
def ordinal_weights(data: pd.DataFrame) -> object:
    """Case weights in the proportional-odds model."""
    fit = rp.proportional_odds(f"stage ~ {TERMS}", data, weights=data.albumin / 3)
    return {"coef": fit.coef, "se": fit.se, "aic": fit.aic}


@case(
    requirement=SANDWICH,
    data=PBC,
    tolerance=ITERATIVE,
    deviation=Deviation(
        "With weights in the hundreds glm starts so near 0 and 1 that it runs away, to coefficients of about 1e15.",
        "glm with the same weights divided by 100, which has the same maximum",
        f"list(coef = coef(glm(death ~ {TERMS}, quasibinomial, data, weights = albumin * 0.3, epsilon = 1e-14)))",
    ),
    r=f"""
        fit <- suppressWarnings(glm(death ~ {TERMS}, quasibinomial, data, weights = albumin * 30))
        list(coef = pmin(abs(coef(fit)), 1e9))
    """,
)
def large_weights(data: pd.DataFrame) -> object:
    """As a survey has them."""
    return {"coef": rp.logistic(f"death ~ {TERMS}", data, weights=data.albumin * 30).coef}


@case(
    requirement=RESIDUALS,
    data=PBC_BINARY,
    variants={link: {"link": link} for link in ("logit", "cloglog")},
    r=f"""
        fit <- glm(y ~ {TERMS}, binomial(link), data, weights = stage)
        kinds <- c("deviance", "pearson", "response", "working")
        lapply(c(sapply(kinds, residuals, object = fit, simplify = FALSE), list(usual = residuals(fit))), unname)
    """,
)
def residuals_binary(data: pd.DataFrame, link: Any) -> object:
    """The four kinds of glm, with case weights."""
    fit = rp.logistic(f"y ~ {TERMS}", data, weights="stage", link=link)
    kinds = ("deviance", "pearson", "response", "working")
    return {kind: fit.residuals(kind).to_numpy() for kind in kinds} | {"usual": fit.residuals().to_numpy()}


@case(
    requirement=RESIDUALS,
    data=PBC,
    variants=PBC_AND_TIED,
    r=f"""
        library(survival)
        cox <- coxph(Surv(time, death) ~ {TERMS}, data, weights = stage)
        weibull <- survreg(Surv(time, death) ~ {TERMS}, data)
        lapply(list(cox_deviance = residuals(cox, "deviance"), cox_dfbeta = residuals(cox, "dfbeta"),
                    response = residuals(weibull), deviance = residuals(weibull, "deviance"),
                    dfbeta = residuals(weibull, "dfbeta"),
                    martingale = data$death + pweibull(data$time, 1 / weibull$scale, predict(weibull), FALSE, TRUE)),
               unname)
    """,
)
def residuals_survival(data: pd.DataFrame) -> object:
    """Of a weighted Cox fit, and of a Weibull fit."""
    cox = rp.cox(f"Surv(time, death) ~ {TERMS}", data, weights="stage")
    weibull = rp.weibull(f"Surv(time, death) ~ {TERMS}", data)
    found = {f"cox_{kind}": cox.residuals(kind) for kind in ("deviance", "dfbeta")}
    found |= {kind: weibull.residuals(kind) for kind in ("response", "deviance", "dfbeta", "martingale")}
    return {kind: values.to_numpy() for kind, values in found.items()}


@case(
    requirement=RESIDUALS,
    data=PBC,
    tolerance=ITERATIVE,
    r=f"""
        library(rms)
        fit <- lrm(stage ~ {TERMS}, data, x = TRUE, y = TRUE, eps = 1e-10)
        score <- unname(as.matrix(residuals(fit, "score")))
        list(probability = unname(residuals(fit, "li.shepherd")), score = cbind(-score[, 1:3], score[, 4:6]))
    """,
)
def residuals_ordinal(data: pd.DataFrame) -> object:
    """lrm's intercepts are the thresholds with the other sign, and so are their scores."""
    fit = rp.proportional_odds(f"stage ~ {TERMS}", data)
    return {kind: fit.residuals(kind).to_numpy() for kind in ("probability", "score")}


@case(
    requirement=LIMITS,
    data=PBC_BINARY,
    variants={link: {"link": link} for link in ("logit", "cloglog")},
    r=f"""
        fit <- glm(y ~ {TERMS}, binomial(link), data)
        at <- predict(fit, head(data, 20), se.fit = TRUE)
        list(limits = unname(fit$family$linkinv(at$fit + at$se.fit %o% qnorm(c(0.5, 0.05, 0.95)))))
    """,
)
def limits_binary(data: pd.DataFrame, link: Any) -> object:
    """Symmetric on the scale of the link."""
    fit = rp.logistic(f"y ~ {TERMS}", data, link=link)
    return {"limits": fit.predict_interval(data.head(20), level=0.9).to_numpy()}


@case(
    requirement=LIMITS,
    data=PBC,
    variants={
        "pbc": {"terms": TERMS, "ties": "efron", "weight": "1"},
        "strata": {"terms": "age + log(bili) + strata(sex) + offset(albumin / 5)", "ties": "efron", "weight": "1"},
    }
    | {
        f"tied-{ties}": {"terms": TERMS, "ties": ties, "weight": "stage", **PBC_AND_TIED["tied"]}
        for ties in ("efron", "breslow")
    },
    r="""
        library(survival)
        data$w <- if (weight == "1") 1 else data[[weight]]
        fit <- coxph(as.formula(paste("Surv(time, death) ~", terms)), data, weights = w, ties = ties)
        each <- lapply(1:12, function(i) summary(survfit(fit, data[i, ], conf.type = "log-log"), times = c(1200, 2800)))
        by_horizon <- function(part) 1 - t(sapply(each, `[[`, part))
        list(risks = by_horizon("surv"), limits = sapply(c("surv", "upper", "lower"), by_horizon, USE.NAMES = FALSE))
    """,
)
def limits_cox(data: pd.DataFrame, terms: str, ties: Any, weight: str) -> object:
    """At two horizons, with the variance of the baseline, as survfit's log-log limits."""
    fit = rp.cox(f"Surv(time, death) ~ {terms}", data, ties, weights=None if weight == "1" else weight)
    rows, horizons = data.head(12), [1200, 2800]
    return {
        "risks": fit.predict(rows, horizon=horizons).to_numpy(),
        "limits": fit.predict_interval(rows, horizons).to_numpy(),
    }


@case(
    requirement=LIMITS,
    data=first(PBC, 80),
    tolerance=ITERATIVE,
    deviation=Deviation(
        "survfit takes the weights and the rows of a cluster for independent patients in the variance of the baseline, "
        "so its limits are too narrow.",
        "The sandwich: the sum of squares of each cluster's derivative, by its weight, of the log cumulative hazard",
        """
        library(survival)
        log_hazard <- function(nudged, by) {
          data$w <- data$stage / 2 * (1 + by * (data$id %% 20 == nudged))
          fit <- coxph(Surv(time, death) ~ age + log(bili) + strata(trt), data, weights = w, ties = "breslow",
                       model = TRUE, eps = 1e-12, toler.chol = 1e-13)
          log(sapply(4:5, function(i) summary(survfit(fit, data[i, ], se.fit = FALSE), times = 2000)$cumhaz))
        }
        se <- sqrt(rowSums(sapply(0:19, function(k) (log_hazard(k, 1e-4) - log_hazard(k, -1e-4)) / 2e-4)^2))
        list(lower = -expm1(-exp(log_hazard(0, 0) - qnorm(0.975) * se)))
        """,
    ),
    r="""
        library(survival)
        fit <- coxph(Surv(time, death) ~ age + log(bili) + strata(trt), data, weights = stage / 2, ties = "breslow",
                     cluster = id %% 20)
        each <- lapply(4:5, function(i) summary(survfit(fit, data[i, ], conf.type = "log-log"), times = 2000))
        list(risk = 1 - sapply(each, `[[`, "surv"), lower = 1 - sapply(each, `[[`, "upper"))
    """,
)
def limits_robust_cox(data: pd.DataFrame) -> object:
    """With sampling weights and clusters."""
    formula = "Surv(time, death) ~ age + log(bili) + strata(trt)"
    fit = rp.cox(formula, data, "breslow", weights=data.stage / 2, cluster=data.id % 20)
    limits = fit.predict_interval(data.iloc[3:5], 2000)
    return {"risk": limits["estimate"].to_numpy(), "lower": limits["lower"].to_numpy()}


@case(
    requirement=LIMITS,
    data=PBC,
    r=f"""
        library(survival)
        fit <- survreg(Surv(time, death) ~ {TERMS}, data)
        rows <- head(data, 8)
        z <- (log(2000) - predict(fit, rows, "lp")) / fit$scale
        # The horizon is each row's own quantile, and the error of its log is that of z times the scale.
        se <- sapply(1:8, function(i) predict(fit, rows[i, ], "uquantile", TRUE, p = -expm1(-exp(z[i])))$se.fit)
        list(limits = unname(-expm1(-exp(z + (se / fit$scale) %o% qnorm(c(0.5, 0.025, 0.975))))))
    """,
    tolerance=ITERATIVE,
)
def limits_weibull(data: pd.DataFrame) -> object:
    """They allow for the error of the scale too."""
    return {"limits": rp.weibull(f"Surv(time, death) ~ {TERMS}", data).predict_interval(data.head(8), 2000).to_numpy()}


@case(
    requirement=LIMITS,
    data=PBC,
    tolerance=ITERATIVE,
    r=f"""
        library(rms)
        fit <- lrm(stage ~ {TERMS}, data, eps = 1e-10, x = TRUE)
        list(limits = unname(plogis(do.call(cbind, predict(fit, head(data, 8), kint = 3, conf.int = 0.95)))))
    """,
)
def limits_ordinal(data: pd.DataFrame) -> object:
    """Of the chance of stage 4."""
    fit = rp.proportional_odds(f"stage ~ {TERMS}", data)
    return {"limits": fit.predict_interval(data.head(8), positive=4).to_numpy()}


@case(
    requirement=LIMITS,
    data=Data.of("a two-by-two table of 80 rows", x=[0] * 40 + [1] * 40, y=[0] * 30 + [1] * 10 + [0] * 16 + [1] * 24),
    evidence=Evidence.CLOSED_FORM,
    tolerance=ITERATIVE,
    r="""
        list(limits = plogis(log(24 / 16) + qnorm(c(0.5, 0.025, 0.975)) * sqrt(1 / 24 + 1 / 16)),
             score = 80 * (30 * 24 - 10 * 16)^2 / (40 * 40 * 46 * 34),
             sandwich = sqrt(1 / 30 + 1 / 10 + 1 / 16 + 1 / 24))
    """,
)
def two_by_two(data: pd.DataFrame) -> object:
    """Woolf's variance, which the sandwich equals; and the score test is Pearson's."""
    fit = rp.logistic("y ~ x", data, like="lrm", robust=True)
    limits = fit.predict_interval(pd.DataFrame({"x": [1]})).to_numpy()[0]
    return {"limits": limits, "score": fit.score.statistic, "sandwich": fit.se["x"]}
