"""The log-rank family against survdiff and coxph, and Gray's test against cmprsk."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case, each
from conformance.cases.datasets import PBC, PBC_TIED
from conformance.cases.survival.curves_by_group import LATE, LATE_AND_TIED
from conformance.data import Data

SURVDIFF = "log_rank_test equals survdiff to 10 digits"
CUMINC = "gray_test equals cmprsk::cuminc to 10 digits"
_POWERS: dict[str, dict[str, Any]] = {
    "pbc": {"rho": 0},
    "tied": {"rho": 0, "case": {"data": PBC_TIED}},
    "peto": {"rho": 1},
    "tied-half": {"rho": 0.5, "case": {"data": PBC_TIED}},
    "tied-late": {"rho": -1, "case": {"data": PBC_TIED}},
}


@case(
    requirement=SURVDIFF,
    data=PBC,
    variants=_POWERS,
    r="""
        library(survival)
        parts <- function(test) list(
          statistic = test$chisq, p_value = test$pvalue, observed = rowSums(as.matrix(test$obs)),
          expected = rowSums(as.matrix(test$exp)), covariance = c(test$var))
        list(plain = parts(survdiff(Surv(time, death) ~ stage, data, rho = rho)),
             stratified = parts(survdiff(Surv(time, death) ~ trt + hepato + strata(stage, ascites), data, rho = rho)))
    """,
)
def log_rank(data: pd.DataFrame, rho: float) -> object:
    """Groups by one column, and by two within strata of two more."""
    surv = rp.Surv(data.time, data.death)
    tests = {
        "plain": rp.log_rank_test(surv, data.stage, rho=rho),
        "stratified": rp.log_rank_test(surv, data[["trt", "hepato"]], strata=data[["stage", "ascites"]], rho=rho),
    }
    return {
        name: {
            "statistic": test.statistic,
            "p_value": test.p_value,
            "observed": test.observed,
            "expected": test.expected,
            "covariance": test.covariance.to_numpy().ravel(),
        }
        for name, test in tests.items()
    }


@case(
    requirement=SURVDIFF,
    data=PBC_TIED,
    variants=each("adjust", "BH", "BY", "holm", "hochberg", "hommel", "bonferroni", "none"),
    r="""
        library(survival)
        data$group <- data$id %% 2 + 2 * data$spiders
        p <- combn(0:3, 2, function(pair) {
          survdiff(Surv(time, death) ~ group + strata(trt), data[data$group %in% pair, ], rho = 1)$pvalue
        })
        list(unadjusted = c(p), p_value = p.adjust(c(p), adjust))
    """,
)
def pairwise(data: pd.DataFrame, adjust: Any) -> object:
    """Each two groups alone, as in `survminer::pairwise_survdiff`."""
    test = rp.log_rank_test(rp.Surv(data.time, data.death), data.id % 2 + 2 * data.spiders, strata=data.trt, rho=1)
    return test.pairwise(adjust)[["unadjusted", "p_value"]]


@case(
    requirement="With entry times, log_rank_test equals the score test of coxph to 10 digits",
    data=LATE,
    variants=LATE_AND_TIED,
    r="""
        library(survival)
        # The exact likelihood tries every set of tied events, so these are few rows in many strata.
        data <- data[data$id <= 150, ]
        data$centre <- data$id %% 6
        score <- function(formula, rows) coxph(formula, rows, ties = "exact")$score
        list(plain = score(Surv(entry, time, death) ~ factor(trt), data[data$id <= 30, ]),
             stratified = score(Surv(entry, time, death) ~ factor(edema) + strata(centre), data))
    """,
)
def entry_times(data: pd.DataFrame) -> object:
    """A row is at risk only after it enters. survdiff refuses such data."""
    surv = rp.Surv(data.time, data.death, entry=data.entry)
    return {
        "plain": rp.log_rank_test(surv[:30], data.trt[:30]).statistic,
        "stratified": rp.log_rank_test(surv[:150], data.edema[:150], strata=data.id[:150] % 6).statistic,
    }


@case(
    requirement=SURVDIFF,
    data=PBC_TIED,
    r="""
        library(survival)
        data$group <- ifelse(data$id <= 3, 9, ifelse(is.na(data$chol), NA, data$trt))
        data[1:3, c("time", "death")] <- list(1, 0)
        test <- survdiff(Surv(time, death) ~ group, data)
        list(statistic = test$chisq, p_value = test$pvalue, n = sum(test$n))
    """,
)
def group_never_at_risk(data: pd.DataFrame) -> object:
    """A group that leaves before the first event takes no degree of freedom. Rows without a group are left out."""
    early = data.id <= 3
    surv, group = rp.Surv(data.time.mask(early, 1), data.death.mask(early, 0)), data.trt.mask(data.chol.isna())
    test = rp.log_rank_test(surv, group.mask(early, 9), nan_policy="omit")
    return {"statistic": test.statistic, "p_value": test.p_value, "n": test.n}


@case(
    requirement=CUMINC,
    data=PBC,
    variants=_POWERS,
    r="""
        tests <- function(...) {
          found <- cmprsk::cuminc(data$time, data$status, rho = rho, ...)$Tests
          list(statistic = unname(found[, "stat"]), df = unname(found[, "df"]))
        }
        list(plain = tests(group = data$stage), stratified = tests(group = data$edema, strata = data$trt))
    """,
)
def gray(data: pd.DataFrame, rho: float) -> object:
    """The test of each cause."""
    causes = [rp.Surv(data.time, data.status, cause=cause) for cause in (1, 2)]
    tests = {
        "plain": [rp.gray_test(surv, data.stage, rho=rho) for surv in causes],
        "stratified": [rp.gray_test(surv, data.edema, strata=data.trt, rho=rho) for surv in causes],
    }
    return {name: pd.concat(test.to_frame() for test in both)[["statistic", "df"]] for name, both in tests.items()}


@case(
    requirement=CUMINC,
    data=PBC_TIED,
    r="""
        data$group <- ifelse(is.na(data$chol), NA, data$id %% 3)
        p <- combn(0:2, 2, function(pair) {
          with(data[data$group %in% pair, ], cmprsk::cuminc(time, status, group)$Tests["2", "pv"])
        })
        list(unadjusted = c(p), p_value = p.adjust(c(p), "BH"))
    """,
)
def gray_pairwise(data: pd.DataFrame) -> object:
    """Each two groups alone, without the rows that have no group."""
    group = (data.id % 3).mask(data.chol.isna())
    test = rp.gray_test(rp.Surv(data.time, data.status, cause=2), group, nan_policy="omit")
    return test.pairwise()[["unadjusted", "p_value"]]


@case(
    requirement="The tests of groups are right",
    data=Data.of(
        "ten invented rows that all end at one time", status=[1, 1, 1, 0, 1, 0, 0, 0, 0, 0], arm=[1] * 4 + [2] * 6
    ),
    evidence=Evidence.CLOSED_FORM,
    r="""
        statistic <- 9 * (3 * 5 - 1 * 1)^2 / (4 * 6 * 4 * 6)
        list(log_rank = statistic, gray = statistic, expected = c(1.6, 2.4))
    """,
)
def one_table(data: pd.DataFrame) -> object:
    """With one time, both are the chi-squared test of a two-by-two table, times (n - 1) / n."""
    surv = rp.Surv([1] * 10, data.status)
    test = rp.log_rank_test(surv, data.arm)
    return {"log_rank": test.statistic, "gray": rp.gray_test(surv, data.arm).statistic, "expected": test.expected}
