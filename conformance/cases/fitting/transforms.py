"""Terms that learn from the data: R's coefficients, and its predictions for new rows from a saved model."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case
from conformance.cases.datasets import PBC, PBC_AND_TIED, PBC_BINARY, PBC_BINARY_TIED, PBC_TIED, with_columns
from conformance.cases.r_code import in_r
from conformance.cases.strategies import resamples
from conformance.data import Data
from conformance.tolerance import EXACT, ITERATIVE

TRANSFORMS = "A transform gives R's columns, and keeps what it learnt for new rows and in a model file"
SPECIAL = "cluster(), cbind(), strata() in an interaction and Surv(time) mean what they do in R"

# The first is below the range of every column, and the last above it.
_NEW: dict[str, Any] = {"age": [15, 52, 90], "bili": [0.1, 2.5, 35], "albumin": [1.5, 3.4, 5.5], "protime": [8, 11, 19]}
_START = """
    library(survival); library(splines); library(rms)
    new <- transform(head(data, 3), age = c(15, 52, 90), bili = c(0.1, 2.5, 35), albumin = c(1.5, 3.4, 5.5),
                     protime = c(8, 11, 19))
    answer <- function(fit, lp) list(names = names(coef(fit)), coef = unname(coef(fit)),
                                     se = unname(sqrt(diag(vcov(fit)))), lp = unname(lp))
"""
_TERMS = {
    "ns": "ns(age, 3) + splines::ns(log(bili), df = 2) * sex",
    "ns-knots": "ns(age, knots = c(45, 55), Boundary.knots = c(35, 65)) + ns(albumin, 1)",
    "bs": "bs(age, df = 4) + bs(albumin, degree = 1, knots = 3.5) + bs(log(bili), degree = 2)",
    "poly": "poly(age, 3) + stats::poly(log(bili), 2) * sex + poly(albumin, degree = 2, raw = T)",
    "scale": "scale(age) * scale(log(bili), scale = FALSE) + scale(albumin, center = FALSE)",
    "cut": "cut(age, c(-Inf, 45, 55, Inf)) + factor(cut(bili, c(0, 2, 40), right = FALSE)) * albumin",
    "cut-labels": "cut(age, seq(0, 100, 50), c('young', 'old')) + cut(bili, c(0.1, 1, 3, 35), FALSE, TRUE)",
    "pol-lsp": "pol(age, 2) * sex + rms::lsp(log(bili), c(0.5, 1.5)) + rms::rcs(protime, 3)",
    "recoded": "ifelse(age > 50, 'old', 'young') + relevel(factor(edema), 2) + I(ordered(stage, 1:4) >= 3)",
}
_RMS_TERMS = {
    "pol-lsp": "pol(age, 3) + lsp(bili, c(1.5, 3)) * sex + pol(log(albumin), 2)",
    "ia": "rcs(age, 3) + rcs(protime, 3) + sex + rcs(age, 3) %ia% rcs(protime, 3) + sex %ia% rcs(age, 3)",
}


def _plain_and_tied(terms: dict[str, str], tied: Data) -> dict[str, dict[str, Any]]:
    plain = {name: {"terms": text} for name, text in terms.items()}
    on_ties = {"data": tied, "strategy": None}
    return plain | {f"{name}-tied": {"terms": text, "case": on_ties} for name, text in terms.items()}


def _saved(fit: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        fit.save(Path(folder) / "model.json")
        return rp.load_model(Path(folder) / "model.json")


def _answer(fit: Any, data: pd.DataFrame) -> dict[str, Any]:
    lp = _saved(fit).linear_predictor(data.head(3).assign(**_NEW))
    return {"names": list(fit.coef.index), "coef": fit.coef.to_numpy(), "se": fit.se.to_numpy(), "lp": lp.to_numpy()}


@case(
    requirement=TRANSFORMS,
    data=PBC_BINARY,
    strategy=resamples(PBC_BINARY, 150),
    variants=_plain_and_tied(_TERMS, PBC_BINARY_TIED),
    tolerances={"names": EXACT},
    r=in_r(_START, 'fit <- glm(as.formula(paste("y ~", terms)), binomial, data); answer(fit, predict(fit, new))'),
)
def in_glm(data: pd.DataFrame, terms: str) -> object:
    """A logistic fit, and its saved model on rows outside the range of the data."""
    return _answer(rp.logistic(f"y ~ {terms}", data), data)


@case(
    requirement=TRANSFORMS,
    data=PBC,
    strategy=resamples(PBC, 150),
    variants=_plain_and_tied(_TERMS, PBC_TIED),
    tolerances={"names": EXACT},
    r=in_r(
        _START,
        """
        fit <- coxph(as.formula(paste("Surv(time, death) ~", terms)), data, model = TRUE)
        # The survival is a power of the baseline, which can round to 0 where the hazard does not.
        risk <- -expm1(-c(summary(survfit(fit, new), times = 2000)$cumhaz))
        c(answer(fit, predict(fit, new, reference = "sample")), list(risk = risk))
        """,
    ),
)
def in_coxph(data: pd.DataFrame, terms: str) -> object:
    """A Cox fit, and its saved model on rows outside the range of the data."""
    fit = rp.cox(f"Surv(time, death) ~ {terms}", data)
    return _answer(fit, data) | {"risk": _saved(fit).predict(data.head(3).assign(**_NEW), horizon=2000).to_numpy()}


@case(
    requirement=TRANSFORMS,
    data=PBC_BINARY,
    variants=_plain_and_tied(_RMS_TERMS, PBC_BINARY_TIED),
    tolerance=ITERATIVE,
    r=in_r(_START, 'fit <- lrm(as.formula(paste("y ~", terms)), data); answer(fit, predict(fit, new))[-1]'),
)
def in_lrm(data: pd.DataFrame, terms: str) -> object:
    """rms's own terms, in its order."""
    answer = _answer(rp.logistic(f"y ~ {terms}", data, like="lrm"), data)
    return {key: answer[key] for key in ("coef", "se", "lp")}


@case(
    requirement=TRANSFORMS,
    data=PBC,
    variants=_plain_and_tied(_RMS_TERMS, PBC_TIED),
    tolerance=ITERATIVE,
    r=in_r(
        _START,
        'fit <- cph(as.formula(paste("Surv(time, death) ~", terms)), data); answer(fit, predict(fit, new))[-1]',
    ),
)
def in_cph(data: pd.DataFrame, terms: str) -> object:
    """rms's own terms, in its order."""
    answer = _answer(rp.cox(f"Surv(time, death) ~ {terms}", data, like="cph"), data)
    return {key: answer[key] for key in ("coef", "se", "lp")}


_AGAIN_IN_R = """
    library(splines); library(rms)
    fit <- glm(as.formula(paste("y ~", terms)), binomial, data)
    same <- list(names = names(coef(fit)), coef = unname(coef(fit)))
"""


@case(
    requirement=TRANSFORMS,
    data=PBC_BINARY,
    variants={
        "scale": {"terms": "I(scale(age)^2) + ns(scale(bili), 2)"},
        "summaries": {"terms": "I(age - mean(age)) + I(bili > median(bili)) + I(albumin / sd(albumin))"},
        "cut": {"terms": "cut(age, 3, c('a', 'b', 'c')) + cut(bili, quantile(bili, 0:3 / 3), FALSE, TRUE)"},
        "ia": {"terms": "rcs(age, 3) + rcs(bili, 3) + rcs(age, 3) %ia% rcs(bili, 3) + albumin %ia% sex"},
    },
    tolerances={"names": EXACT},
    deviation=Deviation(
        reason="predict learns a term again from the new rows if it is cut(), a summary, or inside another call or "
        "%ia%. A patient's risk then depends on who else is in the table.",
        right_source="The fit's own linear predictors for the same rows.",
        right=in_r(_AGAIN_IN_R, "list(lp = unname(head(fit$linear.predictors, 20)))"),
    ),
    r=in_r(_AGAIN_IN_R, "c(same, list(lp = unname(predict(fit, head(data, 20)))))"),
)
def learnt_once(data: pd.DataFrame, terms: str) -> object:
    """The first 20 rows get what they got in the fit."""
    fit = rp.logistic(f"y ~ {terms}", data)
    lp = _saved(fit).linear_predictor(data.head(20))
    return {"names": list(fit.coef.index), "coef": fit.coef.to_numpy(), "lp": lp.to_numpy()}


@case(
    requirement=TRANSFORMS,
    data=with_columns(
        PBC_BINARY,
        edema=lambda rows: pd.Categorical(
            rows.edema.map({0: "no", 0.5: "mild", 1: "bad"}), ["no", "mild", "bad"], ordered=True
        ),
    ),
    r="""
        fit <- glm(y ~ edema + age + I(edema > "no"):bili, binomial, data)
        by_level <- update(fit, contrasts = list(edema = "contr.treatment"))
        list(coef = coef(by_level), se = sqrt(diag(vcov(by_level))), loglik = c(logLik(fit)),
             risk = head(fitted(fit), 9))
    """,
)
def ordered_factor(data: pd.DataFrame) -> object:
    """The coefficients of treatment contrasts, and the risks of R's polynomial ones. New rows may have it as text."""
    fit = rp.logistic("y ~ edema + age + I(edema > 'no'):bili", data)
    risk = _saved(fit).predict(data.head(9).astype({"edema": str}))
    return {"coef": fit.coef, "se": fit.se, "loglik": fit.loglik, "risk": risk}


@case(
    requirement=TRANSFORMS,
    data=Data.of(
        "three doses of ten",
        y=[1] * 2 + [0] * 8 + [1] * 5 + [0] * 5 + [1] * 6 + [0] * 4,
        x=np.repeat([1, 2, 3], 10).tolist(),
    ),
    evidence=Evidence.CLOSED_FORM,
    tolerance=ITERATIVE,
    r="""
        l <- qlogis(c(0.2, 0.5, 0.6))
        list(poly = c(mean(l), (l[3] - l[1]) * sqrt(20) / 2, (l[1] - 2 * l[2] + l[3]) * sqrt(60) / 6),
             lsp = c(2 * l[1] - l[2], l[2] - l[1], l[1] - 2 * l[2] + l[3]), bs = c(l[1], l[2:3] - l[1]))
    """,
)
def three_doses(data: pd.DataFrame) -> object:
    """With three coefficients, each basis passes through the three observed log odds."""
    terms = {"poly": "poly(x, 2)", "lsp": "lsp(x, 2)", "bs": "bs(x, knots = 2, degree = 1)"}
    return {name: rp.logistic(f"y ~ {term}", data).coef.to_numpy() for name, term in terms.items()}


_SPECIALS = {
    "cluster": "Surv(time, death) ~ age + log(bili) + survival::cluster(stage)",
    "strata-slopes": "Surv(time, death) ~ age + log(bili):strata(trt)",
    "strata-margin": "Surv(time, death) ~ log(bili) * strata(trt, sex)",
    "strata-factor": "Surv(time, death) ~ age + log(bili):strata(sex)",
    "all-events": "Surv(time) ~ age + log(bili)",
}


@case(
    requirement=SPECIAL,
    data=PBC,
    variants={
        f"{name}-{rows}": {"formula": formula, **variant}
        for name, formula in _SPECIALS.items()
        for rows, variant in PBC_AND_TIED.items()
    },
    tolerances={"names": EXACT},
    r="""
        library(survival)
        fit <- coxph(as.formula(formula), data, model = TRUE)
        rows <- transform(head(data, 5), time = 2000, death = 1)
        list(names = names(coef(fit)), coef = coef(fit), se = sqrt(diag(vcov(fit))),
             risk = 1 - unname(predict(fit, rows, type = "survival")))
    """,
)
def cox_specials(data: pd.DataFrame, formula: str) -> object:
    """Coefficients, standard errors, and the risks of the saved model."""
    fit = rp.cox(formula, data)
    risk = _saved(fit).predict(data.head(5), horizon=2000).to_numpy()
    return {"names": list(fit.coef.index), "coef": fit.coef, "se": fit.se, "risk": risk}


@case(
    requirement=SPECIAL,
    data=PBC,
    r="""
        fit <- glm(cbind(stage - 1, 4 - stage) ~ splines::ns(age, 2) + log(chol), binomial, data)
        list(coef = coef(fit), se = sqrt(diag(vcov(fit))), aic = AIC(fit), risk = predict(fit, head(data), "response"))
    """,
)
def successes_and_failures(data: pd.DataFrame) -> object:
    """Three trials a row. The knots are placed before the rows that lack chol are dropped."""
    fit = rp.logistic("cbind(stage - 1, 4 - stage) ~ splines::ns(age, 2) + log(chol)", data)
    return {"coef": fit.coef, "se": fit.se, "aic": fit.aic, "risk": _saved(fit).predict(data.head(6))}


@case(
    requirement="A fit keeps each variable's range and reference value, as rms::datadist",
    data=PBC,
    variants=PBC_AND_TIED | {"pbc": {"case": {"strategy": resamples(PBC, 100)}}},
    tolerances={"sex": EXACT, "sexes": EXACT},
    r="""
        numbers <- c("age", "bili", "chol", "stage", "edema", "trt")
        found <- rms::datadist(subset(data, !is.na(chol))[c(numbers, "sex")])
        c(lapply(found$limits[numbers], as.numeric),
          list(stages = found$values$stage, sex = as.character(found$limits$sex[c(2, 4:7)]), sexes = found$values$sex))
    """,
)
def ranges(data: pd.DataFrame) -> object:
    """In the rows that were used: many values, four, three and two, and a factor."""
    fit = rp.cox("Surv(time, death) ~ rcs(age, 3) + log(bili) + chol + stage + edema + sex + strata(trt)", data)
    table = fit.ranges
    limits = table.drop(columns="levels")
    numbers = {name: limits.loc[name].to_numpy(float) for name in limits.index.drop("sex")}
    levels = {"stages": list(table["levels"]["stage"]), "sexes": list(table["levels"]["sex"])}
    return numbers | levels | {"sex": limits.T["sex"].dropna().tolist()}
