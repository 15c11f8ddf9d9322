"""Meta-models against metafor, glm, lme4 and predRupdate."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case, each
from conformance.cases.datasets import with_columns
from conformance.cases.r_code import in_r
from conformance.cases.strategies import resamples
from conformance.cases.tolerances import FLAT_MAXIMUM, GLMER, GLMER_SE, LBFGS
from conformance.cases.updating.datasets import BREAST
from conformance.data import Data
from conformance.tolerance import ITERATIVE

TWO_STEP = "pool_models equals metafor on the sources' coefficients"
PATIENTS = "pool_patients equals glm and lme4::glmer"
ENSEMBLES = "Stacking equals predRupdate, and averaging R's BIC"

GAPS = with_columns(
    BREAST, pgr=lambda data: data.pgr.mask(data.age == 50), status=lambda data: data.status.map({0: "no", 1: "yes"})
)
YEARS = Data("every third patient of rotterdam", lambda: rp.load_dataset("rotterdam").iloc[::3].reset_index(drop=True))
SOURCES_IN_R = """
    library(metafor)
    rotterdam <- subset(data, cohort == "rotterdam")
    parts <- split(rotterdam, findInterval(rotterdam$year, c(1986, 1989, 1991)))
    parts$new <- subset(data, cohort == "gbsg")
"""


def _periods(data: pd.DataFrame) -> tuple[list[pd.DataFrame], pd.DataFrame]:
    """Four periods of rotterdam, and gbsg."""
    period = pd.cut(data.year, [0, 1986, 1989, 1991, 2000], right=False)
    return [part for _, part in data.groupby(period, observed=True)], data[data.cohort == "gbsg"]


@case(
    requirement=TWO_STEP,
    data=GAPS,
    tolerance=ITERATIVE,
    variants=each("method", "reml", "dl"),
    r=in_r(
        SOURCES_IN_R,
        """
        fits <- lapply(parts, function(part) glm(status == "yes" ~ size + log1p(nodes) + log1p(pgr), binomial, part))
        pooled <- sapply(names(coef(fits[[1]])), function(term) {
            fit <- rma(sapply(fits, function(fit) coef(fit)[[term]]), sapply(fits, function(fit) vcov(fit)[term, term]),
                       method = toupper(method), level = 90)
            c(estimate = fit$beta, se = fit$se, lower = fit$ci.lb, tau2 = fit$tau2)
        })
        list(table = t(pooled))
        """,
    ),
)
def term_by_term(data: pd.DataFrame, method: Any) -> object:
    """Four published logistic models and the new data."""
    earlier, new = _periods(data)
    models = [rp.logistic("status ~ size + log1p(nodes) + log1p(pgr)", part, positive="yes") for part in earlier]
    pooled = rp.pool_models(
        models, "status", new, method=method, level=0.9, like="metafor", positive="yes", nan_policy="omit"
    )
    return {"table": pooled.to_frame()[["estimate", "se", "lower", "tau2"]]}


@case(
    requirement=TWO_STEP,
    data=BREAST,
    tolerance=FLAT_MAXIMUM,
    r=in_r(
        SOURCES_IN_R,
        """
        library(survival)
        fits <- lapply(parts, function(part)
            coxph(Surv(time, status) ~ log1p(nodes) + log1p(pgr), part, ties = "breslow"))
        long <- data.frame(y = c(sapply(fits, coef)), term = c("a", "b"), study = rep(seq_along(fits), each = 2))
        pooled <- rma.mv(y, bldiag(lapply(fits, vcov)), mods = ~ term - 1, random = ~ term | study, struct = "UN",
                         data = long)
        new <- transform(parts[[5]], LP = coef(pooled)[1] * log1p(nodes) + coef(pooled)[2] * log1p(pgr))
        baseline <- coxph(Surv(time, status) ~ LP, new, ties = "breslow", init = 1, iter.max = 0)
        list(coef = unname(coef(pooled)), se = pooled$se,
             risk = 1 - c(summary(survfit(baseline, head(new, 12)), times = 1826)$surv))
        """,
    ),
)
def jointly(data: pd.DataFrame) -> object:
    """Cox models pooled as vectors, with the baseline of the new data."""
    earlier, new = _periods(data)
    models = [rp.cox("Surv(time, status) ~ log1p(nodes) + log1p(pgr)", part, ties="breslow") for part in earlier]
    model = rp.pool_models(models, "Surv(time, status)", new, joint=True, ties="breslow").model
    return {"coef": model.coef.tolist(), "se": model.se.tolist(), "risk": model.predict(new.head(12), horizon=1826)}


@case(
    requirement=PATIENTS,
    data=GAPS,
    r="""
        fit <- glm(status == "yes" ~ 0 + cohort + size + log1p(nodes), binomial, data)
        centred <- update(fit, ~ . + 1, contrasts = list(cohort = "contr.sum"))
        list(coef = coef(centred)[-2], lower = confint.default(centred, level = 0.9)[-2, 1], loglik = logLik(fit)[1],
             intercepts = unname(coef(fit)[1:2]), risk = unname(tail(fitted(fit), 12)))
    """,
)
def fixed_intercepts(data: pd.DataFrame) -> object:
    """An intercept for each cohort, and their mean for a new one."""
    pooled = rp.pool_patients("status ~ size + log1p(nodes)", data, "cohort", level=0.9, positive="yes")
    return {
        "coef": pooled.model.coef,
        "lower": pooled.to_frame().lower,
        "loglik": pooled.loglik,
        "intercepts": pooled.intercepts.tolist(),
        "risk": pooled.model_for("gbsg").predict(data.tail(12)),
    }


@case(
    requirement=PATIENTS,
    data=YEARS,
    tolerance=GLMER,
    tolerances={"loglik": ITERATIVE, "se": GLMER_SE, "margin": GLMER_SE},
    variants=each("n_points", 1, 9),
    r="""
        library(lme4)
        fit <- glmer(death ~ meno + log1p(nodes) + (1 | year), data, binomial, nAGQ = n_points,
                     control = glmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10), tolPwrss = 1e-13))
        list(coef = fixef(fit), se = unname(sqrt(diag(as.matrix(vcov(fit))))), sd = unname(getME(fit, "theta")),
             loglik = logLik(fit)[1], intercepts = coef(fit)$year[[1]],
             margin = unname(confint(fit, "beta_", method = "Wald")[, 2] - fixef(fit)))
    """,
)
def random_intercepts(data: pd.DataFrame, n_points: int) -> object:
    """A normal intercept for each year of surgery, by Laplace's approximation and by quadrature."""
    pooled = rp.pool_patients("death ~ meno + log1p(nodes)", data, "year", "random", n_points=n_points, like="glmer")
    return {
        "coef": pooled.model.coef,
        "se": pooled.model.se.tolist(),
        "margin": (pooled.to_frame().upper - pooled.model.coef).tolist(),
        "sd": pooled.sd,
        "loglik": pooled.loglik,
        "intercepts": pooled.intercepts.tolist(),
    }


MODELS_IN_R = """
    library(predRupdate)
    new <- subset(data, cohort == "gbsg" & !is.na(pgr), -c(cohort, size, year))
    new$status <- as.numeric(new$status %in% c("yes", 1))
    coefs <- data.frame(Intercept = c(-1, 0.5, -1), nodes = c(0.1, NA, NA), grade3 = c(0.3, 0.2, NA),
                        pgr = c(NA, -0.002, NA), hormon = c(NA, NA, 0.4), meno = c(NA, NA, 0.05))
"""
COEFS = [{"nodes": 0.1, "grade3": 0.3}, {"grade3": 0.2, "pgr": -0.002}, {"hormon": 0.4, "meno": 0.05}]
INTERCEPTS = [-1, 0.5, -1]


@case(
    requirement=ENSEMBLES,
    data=GAPS,
    tolerances={"maximum": ITERATIVE},
    variants={"free": {"nonnegative": False}, "nonnegative": {"nonnegative": True, "case": {"tolerance": LBFGS}}},
    r=in_r(
        MODELS_IN_R,
        """
        models <- pred_input_info("logistic", coefs)
        stack <- pred_stacked_regression(models, nonnegative, new, "status")
        weights <- unname(stack$Stacked_Regression_Weights)
        lp <- sapply(pred_predict(models, new), `[[`, "LinearPredictor")[, abs(weights[-1]) > 1e-6]
        list(weights = weights, risk = pred_predict(stack, head(new, 12))$PredictedRisk,
             maximum = unname(coef(glm(new$status ~ lp, binomial))))
        """,
    ),
)
def stacked_logistic(data: pd.DataFrame, nonnegative: bool) -> object:
    """Three models with different predictors, of which the last points the wrong way."""
    new = data[data.cohort == "gbsg"]
    models = [rp.LogisticModel({"(Intercept)": a, **coef}) for a, coef in zip(INTERCEPTS, COEFS, strict=True)]
    stack = rp.stack_models(models, "status", new, nonnegative=nonnegative, positive="yes", nan_policy="omit")
    return {
        "weights": stack.weights.tolist(),
        "risk": stack.model.predict(new.dropna(subset="pgr").head(12)),
        "maximum": stack.weights[stack.weights != 0].tolist(),
    }


COX_STACK_IN_R = in_r(
    MODELS_IN_R,
    """
    models <- pred_input_info("survival", coefs[-1], rep(list(data.frame(time = 1826, hazard = -log(0.7))), 3))
    stack <- pred_stacked_regression(models, nonnegative, new, survival_time = "time", event_indicator = "status")
    list(weights = unname(stack$Stacked_Regression_Weights),
         risk = pred_predict(stack, head(new, 12), time_horizon = 1807)$PredictedRisk)
    """,
)
IGNORED_CONSTRAINT = Deviation(
    reason="For Cox models predRupdate ignores positivity_constraint = TRUE, and returns a negative weight.",
    right_source="coxph on the two models whose weights are positive. The third would get a negative one beside them.",
    right="""
        library(survival)
        new <- transform(subset(data, cohort == "gbsg"), a = 0.1 * nodes + 0.3 * grade3, b = 0.2 * grade3 - 0.002 * pgr)
        fit <- coxph(Surv(time, status) ~ a + b, new)
        list(weights = c(unname(coef(fit)), 0), risk = 1 - c(summary(survfit(fit, head(new, 12)), times = 1807)$surv))
    """,
)


@case(
    requirement=ENSEMBLES,
    data=BREAST,
    variants={
        "free": {"nonnegative": False},
        "nonnegative": {"nonnegative": True, "case": {"deviation": IGNORED_CONSTRAINT}},
    },
    r=COX_STACK_IN_R,
)
def stacked_cox(data: pd.DataFrame, nonnegative: bool) -> object:
    """The same three, as Cox models."""
    new, models = data[data.cohort == "gbsg"], [rp.CoxModel(coef, {1826: 0.7}, 0) for coef in COEFS]
    stack = rp.stack_models(models, "Surv(time, status)", new, nonnegative=nonnegative, ties="efron")
    return {"weights": stack.weights.tolist(), "risk": stack.model.predict(new.head(12), horizon=1807)}


@case(
    requirement=ENSEMBLES,
    data=GAPS,
    strategy=resamples(GAPS),
    evidence=Evidence.TRANSCRIPTION,
    r="""
        library(survival)
        new <- subset(data, cohort == "gbsg" & !is.na(pgr))
        few <- head(new, 12)
        average <- function(fits, risk) {
            weights <- proportions(exp((min(sapply(fits, BIC)) - sapply(fits, BIC)) / 2))
            list(weights = weights, risk = unname(drop(sapply(fits, risk) %*% weights)))
        }
        list(logistic = average(list(glm(status == "yes" ~ I(0.1 * nodes + 0.3 * grade3), binomial, new),
                                     glm(status == "yes" ~ I(0.2 * grade3 - 0.002 * pgr), binomial, new)),
                                function(fit) predict(fit, few, type = "response")),
             cox = average(list(coxph(Surv(time, status == "yes") ~ nodes + grade3, new, ties = "breslow"),
                                coxph(Surv(time, status == "yes") ~ grade3 + pgr, new, ties = "breslow")),
                           function(fit) 1 - c(summary(survfit(fit, few), times = 1826)$surv)))
    """,
)
def averaged(data: pd.DataFrame) -> object:
    """Logistic models after recalibration, and Cox models after a refit, weighted by their BIC."""
    new = data[data.cohort == "gbsg"]
    few, surv = new.dropna(subset="pgr").head(12), rp.Surv(new.time, new.status == "yes")
    logistic = [rp.LogisticModel({"(Intercept)": 0, **coef}) for coef in COEFS[:2]]
    first = rp.average_models(logistic, "status", new, positive="yes", nan_policy="omit")
    cox = [rp.CoxModel(coef, {1826: 0.7}, 0) for coef in COEFS[:2]]
    second = rp.average_models(cox, surv, new, "refit", ties="breslow", nan_policy="omit")
    return {
        "logistic": {"weights": first.weights.tolist(), "risk": first.predict(few)},
        "cox": {"weights": second.weights.tolist(), "risk": second.predict(few, horizon=1826)},
    }
