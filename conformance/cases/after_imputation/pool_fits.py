"""Rubin's rules, tests of several terms, and the pooled fit as a model."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case
from conformance.cases.after_imputation.datasets import COMPLETED_IN_R, IMPUTED, completed, imputed_trials
from conformance.data import Data
from conformance.tolerance import ITERATIVE

RULES = "pool_fits and pool_scalar equal mice's pool and pool.scalar"
TESTS = "pooled_test equals mice's D1, D2 and D3"
MODEL = "A pooled fit gives the tests, effects and risks of Hmisc's fit.mult.impute"

TERMS = "age + log(bili) + grade"
FITTERS: dict[str, Any] = {"logistic": rp.logistic, "cox": rp.cox, "weibull": rp.weibull, "robust": rp.cox}
OUTCOMES = {"logistic": "death", "lm": "albumin", "ordinal": "stage"}
FIT_IN_R = f"""
        library(survival); library(mice); {COMPLETED_IN_R}
        fit_each <- function(terms) as.mira(lapply(unname(sets), function(one) {{
          model <- as.formula(paste(outcome, "~", terms))
          eval(switch(kind, logistic = bquote(glm(.(model), binomial, one)), lm = bquote(lm(.(model), one)),
                      cox = bquote(coxph(.(model), one)), robust = bquote(coxph(.(model), one, robust = TRUE)),
                      weibull = bquote(survreg(.(model), one))))
        }}))
"""


def _kinds(*kinds: str) -> dict[str, dict[str, Any]]:
    return {kind: {"kind": kind, "outcome": OUTCOMES.get(kind, "Surv(time, death)")} for kind in kinds}


def _fit_each(data: pd.DataFrame, kind: str, formula: str) -> list[Any]:
    if kind == "lm":
        from statsmodels.formula.api import ols

        in_order = formula.replace("log(", "np.log(").replace(
            "grade", "I(1 * (grade == 'middle')) + I(1 * (grade == 'high'))"
        )
        return [ols(in_order, one).fit() for one in completed(data)]
    return [FITTERS[kind](formula, one, robust=kind == "robust") for one in completed(data)]


@case(
    requirement=RULES,
    data=IMPUTED,
    strategy=imputed_trials,
    tolerance=ITERATIVE,
    variants=_kinds("logistic", "lm", "cox", "robust", "weibull"),
    r=f"""{FIT_IN_R}
        pooled <- pool(fit_each("{TERMS}"))
        tests <- summary(pooled, conf.int = TRUE, conf.level = 0.9)
        columns <- function(table, ...) unname(as.matrix(table[c(...)]))
        list(variances = columns(pooled$pooled, "estimate", "ubar", "b", "t", "dfcom", "df", "riv", "lambda", "fmi"),
             summary = columns(tests, "estimate", "std.error", "statistic", "df", "p.value", "5 %", "95 %"))
    """,
)
def rubins_rules(data: pd.DataFrame, kind: str, outcome: str) -> object:
    """The variances, degrees of freedom and fractions of missing information; tests and limits."""
    pooled = rp.pool_fits(_fit_each(data, kind, f"{outcome} ~ {TERMS}"))
    return {
        "variances": pooled.missing_information.to_numpy(),
        "summary": pooled.summary(level=0.9).loc[:, :"upper"].to_numpy(),
    }


@case(
    requirement=RULES,
    data=IMPUTED,
    tolerance=ITERATIVE,
    deviation=Deviation(
        reason="ns() places other knots in each imputed data set, and mice averages the coefficients of those "
        'different columns. All fits here have the knots of the first. like="mice" averages them as they are.',
        right_source="mice's pool of fits whose knots are stated.",
        right=f"""
            library(splines); {COMPLETED_IN_R}
            first <- ns(sets[[1]]$bili, 4)
            fits <- lapply(sets, function(one) glm(death ~ predict(first, bili), binomial, one))
            list(default = mice::pool(fits)$pooled$estimate)
        """,
    ),
    r=f"""
        library(splines); {COMPLETED_IN_R}
        pooled <- mice::pool(lapply(sets, function(one) glm(death ~ ns(bili, 4), binomial, one)), dfcom = 50)$pooled
        list(default = pooled$estimate, like_mice = pooled$estimate, df = pooled$df)
    """,
)
def knots_that_differ(data: pd.DataFrame) -> object:
    """A spline of an imputed variable; and given degrees of freedom."""
    fits = [rp.logistic("death ~ ns(bili, 4)", one) for one in completed(data)]
    as_mice = rp.pool_fits(fits, dfcom=50, like="mice")
    return {
        "default": rp.pool_fits(fits).coef.to_numpy(),
        "like_mice": as_mice.coef.to_numpy(),
        "df": as_mice.df.to_numpy(),
    }


@case(
    requirement=RULES,
    data=IMPUTED,
    tolerance=ITERATIVE,
    r=f"""{COMPLETED_IN_R}
        tables <- lapply(sets, function(one) broom::tidy(glm(death ~ {TERMS}, binomial, one)))
        pooled <- mice::pool.table(do.call(rbind, tables), dfcom = 50)
        list(summary = unname(as.matrix(pooled[c("estimate", "std.error", "statistic", "df", "p.value")])))
    """,
)
def tables_of_estimates(data: pd.DataFrame) -> object:
    """Of any model, by its estimates and standard errors alone."""
    tables = [rp.logistic(f"death ~ {TERMS}", one).summary() for one in completed(data)]
    return {"summary": rp.pool_fits(tables, dfcom=50).summary().loc[:, :"p_value"].to_numpy()}


@case(
    requirement=TESTS,
    data=IMPUTED,
    tolerance=ITERATIVE,
    variants={"gaussian": {"family": "gaussian"}, "poisson": {"family": "poisson"}},
    r=f"""library(mice); {COMPLETED_IN_R}
        sets <- lapply(unname(sets), transform, years = round(age))
        fit_each <- function(model) as.mira(lapply(sets, function(one) eval(bquote(glm(.(model), .(family), one)))))
        larger <- fit_each(years ~ albumin + bili + grade)
        smaller <- fit_each(years ~ albumin)
        list(summary = unname(as.matrix(summary(pool(larger))[2:6])),
             tests = as.vector(sapply(list(D1, D2, D3), function(test) test(larger, smaller)$result[1:4])))
    """,
)
def of_glm(data: pd.DataFrame, family: Any) -> object:
    """A linear and a Poisson model: their tables, and the three tests."""
    sets = [one.assign(years=one.age.round()) for one in completed(data)]
    larger, smaller = (
        rp.pool_fits(rp.glm(f"years ~ albumin{more}", one, family) for one in sets) for more in (" + bili + grade", "")
    )
    tests = [rp.pooled_test(larger, smaller, method=method).table.iloc[0, :4] for method in ("D1", "D2", "D3")]
    return {"summary": larger.summary().loc[:, :"p_value"].to_numpy(), "tests": np.ravel(tests)}


@case(
    requirement=RULES,
    data=Data.of(
        "five C indexes with their standard errors",
        c=[0.81, 0.78, 0.8, 0.84, 0.79],
        se=[0.02, 0.025, 0.022, 0.018, 0.024],
    ),
    r="""
        plain <- mice::pool.scalar(data$c, data$se^2, n = 120, k = 3)
        logit <- mice::pool.scalar(qlogis(data$c), (data$se / (data$c * (1 - data$c)))^2)
        list(plain = with(plain, c(qbar, sqrt(t), df, r, fmi)),
             logit = with(logit, plogis(qbar + c(0, -1, 1) * qt(0.95, df) * sqrt(t))))
    """,
)
def one_quantity(data: pd.DataFrame) -> object:
    """As it is, and on the logit scale."""
    plain, logit = rp.pool_scalar(data.c, data.se, dfcom=117), rp.pool_scalar(data.c, data.se, scale="logit", level=0.9)
    return {
        "plain": [plain.value, plain.se, plain.df, plain.riv, plain.fmi],
        "logit": [logit.value, logit.lower, logit.upper],
    }


@case(
    requirement=RULES,
    data=Data.of(
        "three imputations of 8 rows, with 2, 4 and 6 events",
        imp=np.repeat([1, 2, 3], 8).tolist(),
        y=[int(row < events) for events in (2, 4, 6) for row in range(8)],
    ),
    evidence=Evidence.CLOSED_FORM,
    tolerance=ITERATIVE,
    r="""
        within <- (2 / 3 + 1 / 2 + 2 / 3) / 3
        added <- 4 / 3 * log(3)^2
        lambda <- added / (within + added)
        list(coef = 0, between = log(3)^2, se = sqrt(within + added),
             df = 1 / (lambda^2 / 2 + 10 / (56 * (1 - lambda))))
    """,
)
def log_odds_by_hand(data: pd.DataFrame) -> object:
    """The log odds are -log 3, 0 and log 3, with the variances 1 / events + 1 / non-events."""
    pooled = rp.fit_imputed(rp.logistic, "y ~ 1", completed(data), like="lrm")
    found = {"coef": pooled.coef, "between": pooled.missing_information["between"], "se": pooled.se, "df": pooled.df}
    return {name: values.item() for name, values in found.items()}


@case(
    requirement=TESTS,
    data=IMPUTED,
    strategy=imputed_trials,
    tolerance=ITERATIVE,
    variants=_kinds("logistic", "lm", "cox"),
    r=f"""{FIT_IN_R}
        larger <- fit_each("{TERMS}")
        smaller <- fit_each("age")
        list(D1 = c(D1(larger, smaller)$result), D2 = c(D2(larger, smaller)$result))
    """,
)
def wald_tests(data: pd.DataFrame, kind: str, outcome: str) -> object:
    """Of three coefficients: F, its two degrees of freedom, the p-value and the increase in variance."""
    larger, smaller = (rp.pool_fits(_fit_each(data, kind, f"{outcome} ~ {terms}")) for terms in (TERMS, "age"))
    return {test: rp.pooled_test(larger, smaller, method=test).table.to_numpy()[0] for test in ("D1", "D2")}


@case(
    requirement=TESTS,
    data=IMPUTED,
    strategy=imputed_trials,
    tolerance=ITERATIVE,
    variants=_kinds("logistic", "lm"),
    r=f"""{FIT_IN_R}
        larger <- fit_each("age + bili + grade")
        list(two_fits = D3(larger, fit_each("age"))$result, all_terms = D3(larger, fit_each("1"))$result,
             all_by_wald = c(D1(larger)$result))
    """,
)
def likelihood_ratios(data: pd.DataFrame, kind: str, outcome: str) -> object:
    """D3 against a smaller model; and D3 and D1 against none."""
    larger, smaller = (
        rp.pool_fits(_fit_each(data, kind, f"{outcome} ~ {terms}")) for terms in ("age + bili + grade", "age")
    )
    return {
        "two_fits": rp.pooled_test(larger, smaller, method="D3").table.to_numpy()[0],
        "all_terms": rp.pooled_test(larger, method="D3").table.to_numpy()[-1],
        "all_by_wald": rp.pooled_test(larger).table.to_numpy()[-1],
    }


@case(
    requirement=MODEL,
    data=IMPUTED,
    strategy=imputed_trials,
    tolerance=ITERATIVE,
    variants=_kinds("logistic", "cox", "weibull"),
    r="""
        library(rms); library(survival)
        options(datadist = datadist(data[data$imp == 1, ]))
        imputed <- mice::as.mids(data, .imp = "imp")
        model <- as.formula(paste(outcome, "~ rcs(bili, 4) + age * sex + grade"))
        fitter <- switch(kind, logistic = lrm, cox = cph, weibull = psm)
        fit <- Hmisc::fit.mult.impute(model, fitter, imputed, pr = FALSE)
        at <- list(bili = 1, age = 50, sex = "f", grade = "low")
        change <- contrast(fit, modifyList(at, list(bili = 4, age = 60)), at)
        list(coef = unname(coef(fit)), covariance = unname(fit$var), anova = unname(anova(fit)[, 1:2]),
             contrast = unname(with(change, c(Contrast, SE))),
             dropped = unname(fastbw(fit, "p", sls = 1e-9)$result[, 1:2, drop = FALSE]))
    """,
)
def with_shared_knots(data: pd.DataFrame, kind: str, outcome: str) -> object:
    """The knots are those of the first data set, and the tests take Rubin's covariance."""
    like = {"logistic": {"like": "lrm"}, "cox": {"like": "cph"}}.get(kind, {})
    fit = rp.fit_imputed(FITTERS[kind], f"{outcome} ~ rcs(bili, 4) + age * sex + grade", completed(data), **like)
    at = {"bili": 1, "age": 50, "sex": "f", "grade": "low"}
    return {
        "coef": fit.coef.to_numpy(),
        "covariance": fit.covariance.to_numpy(),
        "anova": rp.anova(fit).to_frame()[["statistic", "df"]].to_numpy(dtype=float),
        "contrast": rp.contrast(fit, at | {"bili": 4, "age": 60}, at).to_frame()[["estimate", "se"]].to_numpy()[0],
        "dropped": rp.fastbw(fit, "p", sls=1e-9).table[["statistic", "df"]].to_numpy(dtype=float),
    }


@case(
    requirement=MODEL,
    data=IMPUTED,
    strategy=imputed_trials,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r=f"""
        library(survival); {COMPLETED_IN_R}
        new <- head(sets[[1]], 4)
        each <- sapply(sets, function(one) {{
          fit <- coxph(Surv(time, death) ~ {TERMS}, one, model = TRUE)
          at <- summary(survfit(fit, new), times = 1500)
          c(log(at$cumhaz), (at$std.chaz / at$cumhaz)^2)
        }})
        pooled <- sapply(1:4, function(row) unlist(mice::pool.scalar(each[row, ], each[row + 4, ])[c("qbar", "t")]))
        list(risk = 1 - exp(-exp(pooled[1, ] + outer(sqrt(pooled[2, ]), c(0, -1, 1) * qnorm(0.975)))))
    """,
)
def cox_risks(data: pd.DataFrame) -> object:
    """Each patient's log cumulative hazard from survfit, pooled by Rubin's rules."""
    fit = rp.fit_imputed(rp.cox, f"Surv(time, death) ~ {TERMS}", sets := completed(data))
    return {"risk": fit.predict_interval(sets[0].head(4), 1500).to_numpy()}
