"""What a fit says about its predictors: tests, effects, contrasts, curves, profile limits and collinearity."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case
from conformance.cases.datasets import PBC
from conformance.data import Data
from conformance.tolerance import ITERATIVE

TESTS = "anova gives the rows of rms's anova, in its order"
EFFECTS = "effects and contrast equal rms's summary and contrast"
CURVES = "partial_effect equals rms's Predict"
PROFILE = "profile_limits are those of the likelihood ratio test"
INFLATION = "vif equals those of rms and car"


def _trial() -> pd.DataFrame:
    trial = PBC.load()
    grade = pd.cut(trial["albumin"], [0, 3.2, 3.8, 9], labels=["low", "middle", "high"], ordered=False)
    columns = ["id", "time", "death", "stage", "age", "bili", "protime", "sex", "edema", "hepato"]
    return trial[columns].assign(grade=grade, arm=trial["trt"].map({1: "drug", 2: "placebo"}).astype("category"))


TRIAL = Data("the pbc trial, with albumin as a grade and the arm as a factor", _trial)
TERMS = "rcs(age, 4) * arm + log(bili) + grade + edema"
FORMULAS = {
    "logistic": f"death ~ {TERMS}",
    "ordinal": f"stage ~ {TERMS}",
    "cox": f"Surv(time, death) ~ {TERMS}",
    "strata": f"Surv(time, death) ~ {TERMS} + strat(sex) * protime",
    "weibull": f"Surv(time, death) ~ {TERMS}",
    "robust": f"death ~ {TERMS}",
    "robust-cox": f"Surv(time, death) ~ {TERMS}",
}
KINDS = {kind: {"kind": kind, "model": formula} for kind, formula in FORMULAS.items()}
RMS = "library(rms); library(survival); options(datadist = datadist(data))"
FITTED = f"""
        {RMS}
        model <- as.formula(model)
        fit <- switch(kind, weibull = psm(model, data), logistic = , robust = lrm(model, data, x = TRUE, y = TRUE),
                      ordinal = lrm(model, data, x = TRUE, y = TRUE, eps = 1e-12),
                      cph(model, data, x = TRUE, y = TRUE, surv = TRUE))
        if (startsWith(kind, "robust")) fit <- robcov(fit, data$id %% 100)
"""


def _fit(data: pd.DataFrame, kind: str, model: str) -> rp.Fit:
    cluster = data["id"] % 100 if kind.startswith("robust") else None
    if kind in ("logistic", "robust"):
        return rp.logistic(model, data, like="lrm", cluster=cluster)
    if kind == "ordinal":
        return rp.proportional_odds(model, data)
    return rp.weibull(model, data) if kind == "weibull" else rp.cox(model, data, like="cph", cluster=cluster)


def _columns(table: pd.DataFrame, *names: str) -> Any:
    return table[list(names)].to_numpy(dtype=float)


@case(
    requirement=TESTS,
    data=TRIAL,
    tolerance=ITERATIVE,
    variants=KINDS,
    r=f"""{FITTED}
        tests <- anova(fit)
        list(tests = unname(tests[, 1:2]), p_value = pchisq(unname(tests[, 1]), tests[, 2], lower.tail = FALSE),
             importance = unname(sort(plot(tests, pl = FALSE), decreasing = TRUE)), vif = unname(vif(fit)))
    """,
)
def tests_of_predictors(data: pd.DataFrame, kind: str, model: str) -> object:
    """Pooled, nonlinear and interaction rows; and the variance inflation factors."""
    tests = rp.anova(fit := _fit(data, kind, model))
    return {
        "tests": _columns(tests.to_frame(), "statistic", "df"),
        "p_value": tests.to_frame()["p_value"].to_numpy(),
        "importance": tests.importance.to_numpy(),
        "vif": rp.vif(fit).to_numpy(),
    }


SHAPES = {
    "linear": "age",
    "one_spline": "rcs(age, 4) + sex",
    "two_splines": "pol(age, 2) + lsp(bili, c(1, 3)) + grade",
    "apart": "age * arm + rcs(bili, 3)",
    "two_products": "arm * rcs(age, 4) + rcs(bili, 3) * arm",
    "surface": "rcs(age, 4) * rcs(protime, 3) + arm * grade",
    "restricted": "rcs(age, 4) + rcs(protime, 3) + rcs(age, 4) %ia% rcs(protime, 3) + sex",
    "three_way": "rcs(age, 3) * arm * hepato + bili",
    "three_way_surface": "rcs(age, 3) * rcs(protime, 3) * arm",
}


@case(
    requirement=TESTS,
    data=TRIAL,
    tolerance=ITERATIVE,
    variants={"": {"shapes": list(SHAPES.values()), "labels": list(SHAPES)}},
    r=f"""
        {RMS}
        tests <- function(terms) suppressWarnings(anova(lrm(as.formula(paste("death ~", terms)), data)))
        setNames(lapply(shapes, function(terms) unname(tests(terms)[, 1:2])), labels)
    """,
)
def rows_of_each_formula(data: pd.DataFrame, shapes: list[str], labels: list[str]) -> object:
    """Which rows there are depends on the splines and interactions, three-way and restricted ones too."""
    tests = (rp.anova(rp.logistic(f"death ~ {terms}", data, like="lrm")) for terms in shapes)
    return {label: _columns(own.to_frame(), "statistic", "df") for label, own in zip(labels, tests, strict=True)}


@case(
    requirement=TESTS,
    data=TRIAL,
    tolerance=ITERATIVE,
    r=f"""
        {RMS}
        binary <- lrm(death ~ {TERMS}, data, x = TRUE, y = TRUE)
        hazard <- cph(Surv(time, death) ~ {TERMS}, data, x = TRUE, y = TRUE)
        list(logistic = unname(anova(binary, test = "LR")[, 1:2]), cox = unname(anova(hazard, test = "LR")[, 1:2]))
    """,
)
def likelihood_ratios(data: pd.DataFrame) -> object:
    """The same rows, from fits without their columns."""
    fits = {kind: _fit(data, **KINDS[kind]) for kind in ("logistic", "cox")}
    return {name: _columns(rp.anova(fit, test="lr").to_frame(), "statistic", "df") for name, fit in fits.items()}


@case(
    requirement=EFFECTS,
    data=TRIAL,
    tolerance=ITERATIVE,
    variants=KINDS,
    r=f"""{FITTED}
        rows <- function(found, type, columns) unname(found[found[, "Type"] == type, columns])
        parts <- function(found) unname(with(found, cbind(Contrast, SE, Lower, Upper, Z, Pvalue)))
        usual <- summary(fit)
        chosen <- summary(fit, age = c(40, 45, 60), grade = "low", arm = "placebo", conf.int = 0.9)
        drug <- list(arm = "drug", age = c(40, 50, 60)); placebo <- list(arm = "placebo", age = c(40, 50, 60))
        list(effects = rows(usual, 1, 4:7), ratios = rows(usual, 2, c(4, 6, 7)), ends = rows(usual, 1, 1:2)[1:3, ],
             chosen = rows(chosen, 1, 4:7), contrast = parts(contrast(fit, drug, placebo, conf.int = 0.9)),
             average = parts(contrast(fit, drug, placebo, type = "average")),
             twice = parts(contrast(fit, list(arm = "drug", age = 60), list(arm = "placebo", age = 60),
                                    list(arm = "drug", age = 40), list(arm = "placebo", age = 40))),
             joint = with(contrast(fit, drug, placebo, type = "joint"), drop(Contrast %*% solve(var, Contrast))))
    """,
)
def between_settings(data: pd.DataFrame, kind: str, model: str) -> object:
    """Quartiles and reference levels, chosen values, and contrasts. A Weibull fit's limits are from Student's t."""
    fit, limits = _fit(data, kind, model), ("estimate", "se", "lower", "upper")
    usual = rp.effects(fit).to_frame()
    chosen = rp.effects(fit, {"age": (40, 60)}, at={"age": 45, "grade": "low", "arm": "placebo"}, level=0.9)
    drug, placebo = ({"arm": arm, "age": [40, 50, 60]} for arm in ("drug", "placebo"))
    contrasts = {
        "contrast": rp.contrast(fit, drug, placebo, level=0.9),
        "average": rp.contrast(fit, drug, placebo, average=True),
        "twice": rp.contrast(
            fit, drug | {"age": 60}, placebo | {"age": 60}, a2=drug | {"age": 40}, b2=placebo | {"age": 40}
        ),
    }
    return {name: _columns(own.to_frame(), *limits, "z", "p_value") for name, own in contrasts.items()} | {
        "effects": _columns(usual, *limits),
        "ratios": _columns(usual, "ratio", "ratio_lower", "ratio_upper"),
        "ends": _columns(usual.head(3), "low", "high"),
        "chosen": _columns(chosen.to_frame(), *limits),
        "joint": contrasts["contrast"].joint.statistic,
    }


@case(
    requirement=CURVES,
    data=TRIAL,
    tolerance=ITERATIVE,
    variants=KINDS,
    r=f"""{FITTED}
        band <- function(found) unname(as.matrix(as.data.frame(found)[c("yhat", "lower", "upper")]))
        every <- Predict(fit, np = 4)
        by_arm <- Predict(fit, age, arm, np = 5, conf.int = 0.9)
        list(every = band(every[every$.predictor. != "sex", ]), by_arm = band(by_arm), age = by_arm$age,
             ratio = band(Predict(fit, age = c(35, 50, 65), arm, ref.zero = TRUE, fun = exp)))
    """,
)
def curves(data: pd.DataFrame, kind: str, model: str) -> object:
    """The linear predictor along every predictor, by a second one, and the ratio to the reference patient."""
    fit = _fit(data, kind, model)
    found = {
        "every": rp.partial_effect(fit, n_points=4),
        "by_arm": rp.partial_effect(fit, "age", by="arm", n_points=5, level=0.9),
        "ratio": rp.partial_effect(fit, {"age": [35, 50, 65]}, by="arm", scale="ratio"),
    }
    bands = {name: _columns(own.to_frame(), "estimate", "lower", "upper") for name, own in found.items()}
    return bands | {"age": found["by_arm"].to_frame()["age"].to_numpy()}


@case(
    requirement=CURVES,
    data=TRIAL,
    tolerance=ITERATIVE,
    r=f"""
        {RMS}
        band <- function(found) unname(as.matrix(as.data.frame(found)[c("yhat", "lower", "upper")]))
        hazard <- cph({FORMULAS["strata"]}, data, x = TRUE, y = TRUE, surv = TRUE)
        list(logistic = band(Predict(lrm({FORMULAS["logistic"]}, data), age, grade = "low", np = 4, fun = plogis)),
             ordinal = band(Predict(lrm({FORMULAS["ordinal"]}, data, eps = 1e-12), bili, np = 4, kint = 3,
                                    fun = plogis)),
             cox = 1 - Predict(hazard, age, sex, np = 4, time = 2000)$yhat,
             weibull = 1 - Predict(psm({FORMULAS["weibull"]}, data), age, np = 4, time = 2000)$yhat)
    """,
)
def curves_of_risk(data: pd.DataFrame) -> object:
    """For follow-up the limits are those of predict_interval, which has its own cases."""
    binary, ordinal, hazard, weibull = (_fit(data, **KINDS[k]) for k in ("logistic", "ordinal", "strata", "weibull"))
    logistic = rp.partial_effect(binary, "age", at={"grade": "low"}, n_points=4, scale="risk")
    stage = rp.partial_effect(ordinal, "bili", n_points=4, scale="risk", positive=4)
    return {
        "logistic": _columns(logistic.to_frame(), "estimate", "lower", "upper"),
        "ordinal": _columns(stage.to_frame(), "estimate", "lower", "upper"),
        "cox": rp.partial_effect(hazard, "age", by="sex", n_points=4, horizon=2000).table["estimate"].to_numpy(),
        "weibull": rp.partial_effect(weibull, "age", n_points=4, horizon=2000).table["estimate"].to_numpy(),
    }


@case(
    requirement=EFFECTS,
    data=Data.of("a table of 2 by 2: 6 of 10 and 3 of 15", x=[1] * 10 + [0] * 15, y=[1] * 6 + [0] * 16 + [1] * 3),
    evidence=Evidence.CLOSED_FORM,
    tolerance=ITERATIVE,
    r="""
        variance <- 1 / 6 + 1 / 4 + 1 / 3 + 1 / 12
        cells <- c(6, 4, 3, 12); expected <- c(10 * 9, 10 * 16, 15 * 9, 15 * 16) / 25
        list(ratio = 6, se = sqrt(variance), wald = log(6)^2 / variance, lr = 2 * sum(cells * log(cells / expected)),
             risks = c(3 / 15, 6 / 10))
    """,
)
def two_by_two(data: pd.DataFrame) -> object:
    """The cross-product ratio, Woolf's variance and the G test."""
    fit = rp.proportional_odds("y ~ x", data)
    tests: dict[Any, Any] = {"wald": rp.anova(fit), "lr": rp.anova(fit, test="lr")}
    return {name: own["x"].statistic for name, own in tests.items()} | {
        "ratio": rp.effects(fit).to_frame()["ratio"].item(),
        "se": rp.effects(fit)["x"].se,
        "risks": rp.partial_effect(fit, "x", scale="risk").table["estimate"].to_numpy(),
    }


@case(
    requirement=PROFILE,
    data=TRIAL,
    tolerance=ITERATIVE,
    r="""
        fit <- glm(death ~ age + log(bili) + grade, binomial, data)
        list(logit = unname(suppressMessages(confint(fit))),
             one = unname(suppressMessages(confint(fit, "age", level = 0.8))))
    """,
)
def profile_like_confint(data: pd.DataFrame) -> object:
    """R interpolates between a few points of each profile."""
    fit = rp.logistic("death ~ age + log(bili) + grade", data)
    return {
        "logit": _columns(rp.profile_limits(fit, like="confint"), "lower", "upper"),
        "one": _columns(rp.profile_limits(fit, terms="age", level=0.8, like="confint"), "lower", "upper")[0],
    }


@case(
    requirement=PROFILE,
    data=TRIAL,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r="""
        library(survival)
        fitters <- list(
          logistic = function(terms) glm(update(terms, death ~ .), binomial, data, epsilon = 1e-13),
          ordinal = function(terms) ordinal::clm(update(terms, factor(stage) ~ .), data = data, gradTol = 1e-10),
          cox = function(terms) coxph(update(terms, Surv(time, death) ~ . + strata(sex)), data, eps = 1e-11),
          weibull = function(terms) survreg(update(terms, Surv(time, death) ~ .), data, rel.tolerance = 1e-13))
        lapply(fitters, function(fitter) {
          fit <- fitter(~ age + edema)
          fall <- function(b) {
            held <- fitter(as.formula(sprintf("~ age + offset(%.17g * edema)", b)))
            2 * as.numeric(logLik(fit) - logLik(held)) - qchisq(0.95, 1)
          }
          sapply(c(-2, 2), function(far) uniroot(fall, coef(fit)[["edema"]] + c(0, far), tol = 1e-11)$root)
        })
    """,
)
def profile_exact(data: pd.DataFrame) -> object:
    """The roots of the likelihood ratio, from R's fits with the coefficient as an offset."""
    fits = {
        "logistic": rp.logistic("death ~ age + edema", data),
        "ordinal": rp.proportional_odds("stage ~ age + edema", data),
        "cox": rp.cox("Surv(time, death) ~ age + edema + strata(sex)", data),
        "weibull": rp.weibull("Surv(time, death) ~ age + edema", data),
    }
    return {name: _columns(rp.profile_limits(fit, "edema"), "lower", "upper")[0] for name, fit in fits.items()}


@case(
    requirement=INFLATION,
    data=TRIAL,
    tolerance=ITERATIVE,
    r="""
        fit <- glm(death ~ splines::ns(age, 3) + bili + log(bili) + grade, binomial, data)
        list(columns = unname(rms::vif(fit)), terms = unname(car::vif(fit)[, "GVIF"]))
    """,
)
def inflation(data: pd.DataFrame) -> object:
    """By coefficient, and by term."""
    fit = rp.logistic("death ~ ns(age, 3) + bili + log(bili) + grade", data)
    return {"columns": rp.vif(fit).to_numpy(), "terms": rp.vif(fit, by_term=True).to_numpy()}


@case(
    requirement="A fit has the C index and the R-squared that rms prints",
    data=TRIAL,
    tolerance=ITERATIVE,
    r=f"""
        {RMS}
        harrell <- function(fit, ...) concordance(fit, ...)$concordance
        graded <- lrm({FORMULAS["ordinal"]}, data, eps = 1e-12)
        binary <- lrm({FORMULAS["logistic"]}, data)
        list(r_squared = c(binary$stats[["R2"]], graded$stats[["R2"]], cph({FORMULAS["cox"]}, data)$stats[["R2"]],
                           psm({FORMULAS["weibull"]}, data)$stats[["R2"]]),
             c_index = c(harrell(data$death ~ predict(binary)), harrell(data$stage ~ predict(graded)),
                         harrell(coxph({FORMULAS["cox"]}, data)), harrell(survreg({FORMULAS["weibull"]}, data))),
             late = harrell(coxph(Surv(time %/% 3, time, death) ~ age + bili + strata(sex), data, weights = stage)))
    """,
)
def printed_indexes(data: pd.DataFrame) -> object:
    """C is survival's concordance, which does not round the predictions as lrm does; also within weighted strata."""
    fits = [_fit(data, **KINDS[kind]) for kind in ("logistic", "ordinal", "cox", "weibull")]
    late = rp.cox(
        "Surv(start, time, death) ~ age + bili + strata(sex)", data.assign(start=data["time"] // 3), weights="stage"
    )
    return {
        "r_squared": [fit.r_squared for fit in fits],
        "c_index": [fit.c_index for fit in fits],
        "late": late.c_index,
    }


@case(
    requirement=EFFECTS,
    data=TRIAL,
    tolerance=ITERATIVE,
    r=f"""
        {RMS}
        fit <- lrm({FORMULAS["logistic"]}, data, penalty = 2)
        found <- summary(fit)
        list(tests = unname(anova(fit)[, 1:2]), effects = unname(found[found[, "Type"] == 1, 4:7]))
    """,
)
def with_a_penalty(data: pd.DataFrame) -> object:
    """Tests and effects take the covariance of the penalised fit."""
    fit = rp.logistic(FORMULAS["logistic"], data, like="lrm", penalty=2)
    return {
        "tests": _columns(rp.anova(fit).to_frame(), "statistic", "df"),
        "effects": _columns(rp.effects(fit).to_frame(), "estimate", "se", "lower", "upper"),
    }


@case(
    requirement="fit_indexes equals the statistics that rms prints with a fit",
    data=TRIAL,
    tolerance=ITERATIVE,
    r=f"""
        {RMS}
        shown <- function(fit) unname(fit$stats[grep("^(Dxy|Gamma|Tau-a|R2.*|Brier|g|gp)$", names(fit$stats))])
        list(binary = shown(lrm(death ~ edema + sex, data, weights = stage)),
             ordinal = shown(lrm(stage ~ {TERMS}, data)), penalised = shown(lrm(death ~ {TERMS}, data, penalty = 5)),
             cox = shown(cph({FORMULAS["strata"]}, data)))
    """,
)
def fit_statistics(data: pd.DataFrame) -> object:
    """With weights and tied risks, with a penalty, and across strata."""
    sizes = ["R2", "R2(n)", "R2(p,n)", "R2(m)", "R2(p,m)"]
    of_levels, of_follow_up = ["Dxy", "Gamma", "Tau-a", *sizes, "Brier", "g", "gp"], [*sizes, "Dxy", "g"]
    fits = {
        "binary": rp.logistic("death ~ edema + sex", data, like="lrm", weights="stage"),
        "ordinal": _fit(data, **KINDS["ordinal"]),
        "penalised": rp.logistic(FORMULAS["logistic"], data, like="lrm", penalty=5),
        "cox": _fit(data, **KINDS["strata"]),
    }
    return {
        name: rp.fit_indexes(fit)[of_follow_up if fit.family.survival else of_levels].to_numpy()
        for name, fit in fits.items()
    }


@case(
    requirement="fit_indexes equals the statistics that rms prints with a fit",
    data=TRIAL,
    tolerance=ITERATIVE,
    deviation=Deviation(
        "psm takes the Dxy that it prints from a matrix of log times and statuses, in a form that hides the "
        "censoring. That is far from the rank correlation, and from the one that validate gives for the same fit.",
        "survival's concordance of the same linear predictor",
        """
        library(survival)
        list(dxy = 2 * concordance(survreg(Surv(time, death) ~ age + log(bili), data))$concordance - 1)
        """,
    ),
    r=f"""
        {RMS}
        found <- psm(Surv(time, death) ~ age + log(bili), data)$stats
        list(dxy = found[["Dxy"]], others = unname(c(found[startsWith(names(found), "R2")], found["g"])))
    """,
)
def parametric_dxy(data: pd.DataFrame) -> object:
    """The indexes of a Weibull fit."""
    found = rp.fit_indexes(rp.weibull("Surv(time, death) ~ age + log(bili)", data))
    return {"dxy": found["Dxy"], "others": found[["R2", "R2(n)", "R2(p,n)", "R2(m)", "R2(p,m)", "g"]].to_numpy()}


@case(
    requirement=EFFECTS,
    data=TRIAL,
    r=f"""
        {RMS}
        fit <- ols(protime ~ {TERMS}, data)
        curve <- Predict(fit, age, arm, np = 5)
        found <- contrast(fit, list(arm = "drug", age = c(40, 60)), list(arm = "placebo", age = c(40, 60)))
        list(tests = unname(head(unclass(anova(fit)), -1)[, c("d.f.", "Partial SS", "F")]),
             p_value = unname(anova(fit)[1:3, "P"]), effects = unname(summary(fit)[, 4:7]),
             curve = cbind(curve$yhat, curve$lower, curve$upper),
             contrast = unname(cbind(found$Contrast, found$Lower, found$Pvalue)))
    """,
)
def linear_model(data: pd.DataFrame) -> object:
    """An ols has F tests, and limits from t."""
    fit = rp.glm(f"protime ~ {TERMS}", data)
    tests, curve = rp.anova(fit).to_frame(), rp.partial_effect(fit, "age", by="arm", n_points=5).to_frame()
    found = rp.contrast(fit, {"arm": "drug", "age": [40, 60]}, {"arm": "placebo", "age": [40, 60]}).to_frame()
    return {
        "tests": _columns(tests, "df", "sum_of_squares", "f"),
        "p_value": tests["p_value"].to_numpy()[:3],
        "effects": _columns(rp.effects(fit).to_frame(), "estimate", "se", "lower", "upper"),
        "curve": _columns(curve, "estimate", "lower", "upper"),
        "contrast": _columns(found, "estimate", "lower", "p_value"),
    }


@case(
    requirement="sum_of_squares_test equals rms's test of goodness of fit",
    data=TRIAL,
    tolerance=ITERATIVE,
    r=f"""
        library(rms)
        found <- residuals(lrm(death ~ {TERMS}, data, x = TRUE, y = TRUE), "gof")
        list(z = found[["Z"]], p_value = found[["P"]])
    """,
)
def lack_of_fit(data: pd.DataFrame) -> object:
    """The unweighted sum of squares."""
    found = rp.sum_of_squares_test(_fit(data, **KINDS["logistic"]))
    return {"z": found.statistic, "p_value": found.p_value}
