"""Formulas: R's columns, under R's names and in R's order."""

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case
from conformance.cases.datasets import PBC, PBC_BINARY, TWENTY, with_columns
from conformance.cases.strategies import resamples
from conformance.data import Data
from conformance.tolerance import EXACT

FORMULAS = "A formula gives R's terms, names and treatment contrasts"

WITH_COPPER = Data(
    f"{PBC_BINARY.description}; less those with no copper", lambda: PBC_BINARY.load().dropna(subset="copper")
)
AWKWARD_NAMES = Data(
    "pbc with awkward column names",
    lambda: PBC_BINARY.load()[["y", "bili", "age", "albumin"]].set_axis(["y", "PIVKA-II", "âge", "in"], axis=1),
)
ARMS = with_columns(TWENTY, arm=["active", "Placebo", "boosted"] * 6 + ["Placebo", "active"])

TERMS = {
    "transforms": "log(bili+1) + I(age^2/1e3) + sqrt(copper) + I(-(albumin-3)^2) + pmin(protime, 11.5) + alk.phos",
    "factors": "sex + factor(edema) + I(age > 50 & trt == 1) + relevel(factor(hepato), ref = '1')",
    "factor-levels": "factor(edema, levels = c(0.5, 0, 1)) + I(stage %in% c(3, 4)) + ifelse(sex == 'f', age, 0)",
    "interactions": "age*sex + factor(trt)*factor(hepato) + log(bili):albumin",
    "without-margins": "sex:age + factor(trt)/albumin + factor(hepato):factor(spiders)",
    "power": "(age + sex + log(bili) + albumin)^2 - age:sex",
    "no-intercept": "0 + age + factor(trt) + sex",
    "splines": "rcs(age, 4) + rcs(log(bili), 3) * factor(trt) + rcs(albumin, c(2.8, 3.5, 4.1))",
    "default-knots": "rcs(albumin) + rcs(protime, 7)",
}


@case(
    requirement=FORMULAS,
    data=WITH_COPPER,
    strategy=resamples(WITH_COPPER),
    variants={name: {"formula": f"y ~ {terms}"} for name, terms in TERMS.items()},
    tolerances={"names": EXACT},
    r="""
        library(rms)
        fit <- glm(as.formula(formula), binomial, data)
        list(names = names(coef(fit)), coef = coef(fit), se = sqrt(diag(vcov(fit))), risk = head(fitted(fit), 10))
    """,
)
def terms(data: pd.DataFrame, formula: str) -> object:
    """The columns that a formula makes, and that it makes them again from new data."""
    fit = rp.logistic(formula, data)
    return {"names": list(fit.coef.index), "coef": fit.coef, "se": fit.se, "risk": fit.predict(data.head(10))}


@case(
    requirement=FORMULAS,
    data=AWKWARD_NAMES,
    strategy=resamples(AWKWARD_NAMES),
    r="list(coef = coef(glm(y ~ . + log(`PIVKA-II`), binomial, data)))",
)
def dot_and_backticks(data: pd.DataFrame) -> object:
    """A dot stands for the other columns, and R writes an unusual name in backticks."""
    return {"coef": rp.logistic("y ~ . + log(`PIVKA-II`)", data).coef}


@case(
    requirement=FORMULAS,
    data=ARMS,
    strategy=resamples(ARMS),
    r="""
        Sys.setlocale("LC_COLLATE", "C")
        fit <- glm(y ~ arm, binomial, data)
        # In an English locale, R puts the levels in this order by itself.
        data$arm <- factor(data$arm, c("active", "boosted", "Placebo"))
        list(coef = coef(fit), risk = fitted(fit), english = coef(glm(y ~ arm, binomial, data)))
    """,
)
def reference_level_of_text(data: pd.DataFrame) -> object:
    """R's reference level depends on the locale. Ours is first in code-point order, as in the C locale."""
    fit = rp.logistic("y ~ arm", data)
    english = data.assign(arm=pd.Categorical(data.arm, ["active", "boosted", "Placebo"]))
    return {"coef": fit.coef, "risk": fit.predict(), "english": rp.logistic("y ~ arm", english).coef}


@case(
    requirement=FORMULAS,
    data=Data.of("two groups of ten", y=[1] * 2 + [0] * 8 + [1] * 5 + [0] * 5, g=["a"] * 10 + ["b"] * 10),
    evidence=Evidence.CLOSED_FORM,
    r="list(coef = c(ga = log(2 / 8), gb = log(5 / 5)))",
)
def one_column_per_level(data: pd.DataFrame) -> object:
    """Without an intercept, each level's coefficient is its log odds."""
    return {"coef": rp.logistic("y ~ g - 1", data, like="glm").coef}


_BLANKED = """
    library(rms)
    data$arm <- ifelse(data$id %% 9 == 0, "", c("a", "b")[data$trt])
"""


@case(
    requirement="A value that was left blank belongs to no level",
    data=PBC,
    deviation=Deviation(
        "Where a column of text has blank cells, rms silently counts those patients in its first category.",
        "the same fit with those cells missing, as rms itself has them inside catg()",
        f"{_BLANKED}list(coef = unname(coef(lrm(death ~ catg(arm) + age, data))))",
    ),
    r=f"{_BLANKED}list(coef = unname(coef(lrm(death ~ arm + age, data))))",
)
def blank_text_in_rms(data: pd.DataFrame) -> object:
    """read.csv keeps an empty cell of a text column as "", where `read_table` gives a missing value."""
    data["arm"] = data.trt.map({1: "a", 2: "b"}).mask(data.id % 9 == 0)
    return {"coef": rp.logistic("death ~ arm + age", data, like="lrm").coef.to_numpy()}
