"""Tests of two ROC curves against pROC::roc.test."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, case, each
from conformance.cases.datasets import TWENTY, shipped, with_columns
from conformance.cases.discrimination.datasets import ASAH, GENERATED, NEARLY_TIED, PBC_MARKERS, TIED
from conformance.data import Data

DELONG = "DeLong's tests and covariance equal pROC's, paired and unpaired"
BOOTSTRAP = "Bootstrap tests are identical to pROC's for the same seed, paired and unpaired"
HARD = "compare_roc is right on hard input"


def _two_sites() -> pd.DataFrame:
    second = pd.DataFrame({"y": [0, 0, 1, 0, 1, 1, 0, 1, 1], "x": [1, 2, 3.5, 4, 5, 6, 3, 7, 8], "site": 2})
    return pd.concat([TWENTY.load()[["y", "x"]].assign(site=1), second], ignore_index=True)


@case(
    requirement=DELONG,
    data=ASAH,
    variants=GENERATED,
    r="""
        library(pROC)
        a <- roc(data$y, data$a, direction = "<", quiet = TRUE)
        b <- roc(data$y, data$b, direction = "<", quiet = TRUE)
        test <- roc.test(a, b, conf.level = 0.9)
        list(z = unname(test$statistic), p = test$p.value, auc = unname(test$estimate), limits = c(test$conf.int),
             covariance = matrix(c(var(a), cov(a, b), cov(a, b), var(b)), 2))
    """,
)
def paired(data: pd.DataFrame) -> object:
    """Two markers of the same patients."""
    test = rp.compare_roc(data.y, data.a, data.b, level=0.9)
    return {
        "z": test.statistic,
        "p": test.p_value,
        "auc": [test["a"].value, test["b"].value],
        "limits": [test.difference.lower, test.difference.upper],
        "covariance": test.covariance.to_numpy(),
    }


@case(
    requirement=DELONG,
    data=shipped("aSAH"),
    variants=each("alternative", "two-sided", "greater", "less"),
    r="""
        library(pROC)
        side <- sub("-", ".", alternative)
        curve <- function(rows, marker) roc(data$outcome[rows], marker[rows], levels = c("Good", "Poor"), quiet = TRUE)
        men <- data$gender == "Male"
        same <- roc.test(curve(TRUE, data$s100b), curve(TRUE, -data$age), method = "delong", alternative = side)
        apart <- roc.test(curve(men, data$s100b), curve(!men, data$s100b), paired = FALSE, alternative = side)
        list(paired = unname(c(same$statistic, same$p.value)),
             unpaired = unname(c(apart$statistic, apart$parameter, apart$p.value)))
    """,
)
def alternatives(data: pd.DataFrame, alternative: Any) -> object:
    """One-sided and two-sided, for two markers and for men against women. Each curve takes its own direction."""
    men, women = data[data.gender == "Male"], data[data.gender == "Female"]
    same = rp.compare_roc(
        data.outcome, data.s100b, -data.age, alternative=alternative, direction="auto", positive="Poor"
    )
    apart = rp.compare_roc(
        men.outcome, men.s100b, women.s100b, y_b=women.outcome, alternative=alternative, positive="Poor"
    )
    return {"paired": [same.statistic, same.p_value], "unpaired": [apart.statistic, apart.df, apart.p_value]}


@case(
    requirement=BOOTSTRAP,
    data=ASAH,
    variants={
        "paired": {"paired": True, "stratified": True},
        "paired-unstratified": {"paired": True, "stratified": False, "case": {"data": TIED}},
        "unpaired": {"paired": False, "stratified": True, "case": {"data": NEARLY_TIED}},
        "unpaired-unstratified": {"paired": False, "stratified": False, "case": {"data": PBC_MARKERS}},
    },
    r="""
        library(pROC)
        other <- if (paired) data else tail(data, 90)
        test <- function(area, ...) {
            curve <- function(y, marker) do.call(roc, c(list(y, marker, direction = "<", quiet = TRUE), area))
            set.seed(7)
            found <- roc.test(curve(data$y, data$a), curve(other$y, other$b), paired = paired, boot.n = 100,
                              boot.stratified = stratified, ...)
            unname(c(found$statistic, found$p.value))
        }
        list(whole = test(list(), method = "bootstrap"),
             partial = test(list(partial.auc = c(0.8, 1), partial.auc.focus = "sensitivity")),
             standard = test(list(partial.auc = c(0.6, 1), partial.auc.correct = TRUE)),
             at_specificity = test(list(), method = "specificity", specificity = 0.9),
             at_sensitivity = test(list(), method = "sensitivity", sensitivity = 0.8))
    """,
)
def bootstrap(data: pd.DataFrame, paired: bool, stratified: bool) -> object:
    """Whole areas, partial areas, and single points."""
    y, a, b, y_b = data.y, data.a, data.b if paired else data.b.tail(90), None if paired else data.y.tail(90)
    draws: dict[str, Any] = {"y_b": y_b, "n_boot": 100, "seed": 7, "stratified": stratified}
    tests = {
        "whole": rp.compare_roc(y, a, b, y_b=y_b, method="bootstrap", n_boot=100, seed=7, stratified=stratified),
        "partial": rp.compare_roc(y, a, b, sensitivity=(0.8, 1), **draws),
        "standard": rp.compare_roc(y, a, b, specificity=(0.6, 1), standardize=True, **draws),
        "at_specificity": rp.compare_roc(y, a, b, specificity=0.9, **draws),
        "at_sensitivity": rp.compare_roc(y, a, b, sensitivity=0.8, **draws),
    }
    return {name: [test.statistic, test.p_value] for name, test in tests.items()}


@case(
    requirement=HARD,
    data=with_columns(TWENTY, x=lambda d: d.x.replace(-1.2, np.nan), z=lambda d: d.z.replace(-1.3, np.nan)),
    r="""
        library(pROC)
        a <- roc(data$y, data$x, direction = "<", quiet = TRUE)
        b <- roc(data$y, data$z, direction = "<", quiet = TRUE)
        test <- roc.test(a, b)
        list(alone = c(a$auc, b$auc), in_test = unname(test$estimate), test = unname(c(test$statistic, test$p.value)))
    """,
)
def different_missing_rows(data: pd.DataFrame) -> object:
    """Each marker lacks another row, so the AUCs that are compared are not those of each curve alone."""
    test = rp.compare_roc(data.y, data.x, data.z, nan_policy="omit")
    return {
        "alone": [rp.roc(data.y, marker, nan_policy="omit").auc.value for marker in (data.x, data.z)],
        "in_test": [test["a"].value, test["b"].value],
        "test": [test.statistic, test.p_value],
    }


@case(
    requirement=HARD,
    data=Data("20 and 9 invented rows from two sites", _two_sites),
    r="""
        library(pROC)
        curves <- lapply(split(data, data$site), function(site) roc(site$y, site$x, direction = "<", quiet = TRUE))
        test <- roc.test(curves[[1]], curves[[2]], paired = FALSE)
        list(statistic = unname(test$statistic), df = unname(test$parameter), p = test$p.value)
    """,
)
def unpaired_uses_t(data: pd.DataFrame) -> object:
    """In small samples, Welch's degrees of freedom give another p-value than the normal distribution."""
    one, two = data[data.site == 1], data[data.site == 2]
    test = rp.compare_roc(one.y, one.x, two.x, y_b=two.y)
    return {"statistic": test.statistic, "df": test.df, "p": test.p_value}


@case(
    requirement=HARD,
    data=TWENTY,
    r="""
        library(pROC)
        test <- roc.test(roc(data$y, data$x, quiet = TRUE), roc(data$y, 3 * data$x + 1, quiet = TRUE))
        list(test = unname(c(test$statistic, test$p.value)))
    """,
)
def same_ranking(data: pd.DataFrame) -> object:
    """A marker against a rescaling of itself: the statistic is 0 / 0, and is taken as 0."""
    test = rp.compare_roc(data.y, data.x, 3 * data.x + 1)
    return {"test": [test.statistic, test.p_value]}


@case(
    requirement=HARD,
    data=Data.of("a perfect marker and a constant one", y=[0, 0, 1, 1], a=[1, 2, 3, 4], b=[1, 1, 1, 1]),
    deviation=Deviation(
        reason='A difference with a standard error of 0 gets p = 0, even from four patients. like="pROC" gives it.',
        right_source="No test, since the rows show nothing of the variance.",
        right="list(default = NA_real_)",
    ),
    r="""
        curves <- lapply(data[c("a", "b")], function(x) pROC::roc(data$y, x, levels = 0:1, direction = "<"))
        p <- pROC::roc.test(curves$a, curves$b)$p.value
        list(default = p, like_proc = p)
    """,
    missing={"default": "There is no test."},
)
def no_error(data: pd.DataFrame) -> object:
    """Each patient's placement differs by the same amount between the markers."""
    return {
        "default": rp.compare_roc(data.y, data.a, data.b).p_value,
        "like_proc": rp.compare_roc(data.y, data.a, data.b, like="pROC").p_value,
    }
