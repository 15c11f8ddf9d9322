"""Kaplan-Meier and Aalen-Johansen curves by group and with entry times, and their restricted means."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case
from conformance.cases.datasets import PBC, PBC_AND_TIED, PBC_TIED, with_columns
from conformance.data import Data

GROUPS = "Curves by group equal survfit's to 10 digits"
ENTRY = "Curves with entry times equal survfit's to 10 digits"
MEANS = "Restricted means and their errors equal survfit's to 10 digits"


def _entry(data: pd.DataFrame) -> object:
    """A third enter at 0, and the others on a grid that shares its points with the tied times."""
    return 200 * np.floor(data.time * (data.id * 37 % 90 - 30).clip(0) / 70 / 200)


LATE, LATE_TIED = (with_columns(data, entry=_entry) for data in (PBC, PBC_TIED))
LATE_AND_TIED: dict[str, dict[str, Any]] = {"pbc": {}, "tied": {"case": {"data": LATE_TIED}}}
_WEIGHTED_OR_NOT: dict[str, dict[str, Any]] = {
    "pbc": {"weighted": False},
    "tied": {"weighted": False, "case": {"data": LATE_TIED}},
    "weighted": {"weighted": True, "case": {"data": LATE_TIED}},
}
GAP = Data.of(
    "six invented rows, none of them at risk from 4 to 5",
    entry=[0, 0, 1, 5, 5, 6],
    time=[2, 3, 4, 7, 8, 9],
    status=[1, 1, 0, 1, 1, 0],
)


@case(
    requirement=GROUPS,
    data=PBC,
    variants=PBC_AND_TIED,
    r="""
        library(survival)
        fit <- survfit(Surv(time, death) ~ stage, data)
        s <- summary(fit, times = c(1000, 2000, 3000))
        q <- lapply(quantile(fit, c(0.25, 0.5)), function(x) c(t(x)))
        medians <- summary(fit)$table
        list(table = list(at_risk = fit$n.risk, events = fit$n.event, censored = fit$n.censor, survival = fit$surv,
                          lower = fit$lower, upper = fit$upper),
             at = list(survival = s$surv, se = s$std.err, lower = s$lower, upper = s$upper), at_risk = s$n.risk,
             quantiles = setNames(q, c("estimate", "lower", "upper")),
             median = list(estimate = unname(medians[, 7]), lower = unname(medians[, 8]), upper = unname(medians[, 9])))
    """,
)
def kaplan_meier(data: pd.DataFrame) -> object:
    """A curve for each stage: its table, chosen times, numbers at risk, quantiles and median."""
    curves, times = rp.kaplan_meier(rp.Surv(data.time, data.death), data.stage, like="survfit"), [1000, 2000, 3000]
    return {
        "table": curves.to_frame().drop(columns="se"),
        "at": curves.at(times),
        "at_risk": curves.at_risk(times).to_numpy().ravel(),
        "quantiles": curves.quantile([0.25, 0.5]),
        "median": curves.median,
    }


@case(
    requirement=GROUPS,
    data=PBC_TIED,
    r="""
        library(survival)
        fit <- survfit(Surv(time, death) ~ trt + hepato, data, weights = chol / 300, conf.type = "log-log")
        s <- summary(fit, times = c(400, 800, 4000), extend = TRUE)
        list(at = list(survival = s$surv, se = s$std.err, lower = s$lower, upper = s$upper), n = sum(fit$n))
    """,
)
def two_columns(data: pd.DataFrame) -> object:
    """Groups by two columns, with weights, some of which are missing."""
    surv, by = rp.Surv(data.time, data.death), data[["trt", "hepato"]]
    curves = rp.kaplan_meier(surv, by, data.chol / 300, interval="log-log", nan_policy="omit")
    return {"at": curves.at([400, 800, 4000], extend=True), "n": curves.n}


@case(
    requirement=GROUPS,
    data=PBC,
    variants=PBC_AND_TIED,
    r="""
        library(survival)
        fit <- survfit(Surv(time, factor(status)) ~ trt, data)
        list(at_risk = fit$n.risk[, 1], events = fit$n.event[, 3], competing = fit$n.event[, 2],
             risk = fit$pstate[, 3], se = fit$std.err[, 3], lower = fit$lower[, 3], upper = fit$upper[, 3],
             competing_risk = fit$pstate[, 2], event_free = fit$pstate[, 1])
    """,
)
def aalen_johansen(data: pd.DataFrame) -> object:
    """The risk of death in each arm, with transplants competing."""
    curves = rp.aalen_johansen(rp.Surv(data.time, data.status, cause=2), by=data.trt, like="survfit")
    return curves.to_frame().drop(columns="censored")


@case(
    requirement=GROUPS,
    data=PBC,
    evidence=Evidence.TRANSCRIPTION,
    r="""
        fit <- survival::survfit(survival::Surv(time, factor(status)) ~ 1, data)
        first <- function(curve) sapply(c(0.1, 0.3), function(p) fit$time[which(curve[, 3] >= p)[1]])
        list(estimate = first(fit$pstate), lower = first(fit$upper), upper = first(fit$lower))
    """,
)
def quantiles_of_incidence(data: pd.DataFrame) -> object:
    """When the risk and its limits reach a share. R has no quantiles under competing risks."""
    return rp.aalen_johansen(rp.Surv(data.time, data.status, cause=2), like="survfit").quantile([0.1, 0.3])


@case(
    requirement=ENTRY,
    data=LATE,
    variants=_WEIGHTED_OR_NOT,
    r="""
        library(survival)
        data$w <- if (weighted) data$age / 40 else 1
        fit <- survfit(Surv(entry, time, death) ~ trt, data, weights = w)
        counted <- survfit(Surv(entry, time, death) ~ trt, data, weights = w, id = id, entry = TRUE)
        list(table = list(at_risk = fit$n.risk, events = fit$n.event, censored = fit$n.censor, survival = fit$surv,
                          se = summary(fit, censored = TRUE)$std.err, lower = fit$lower, upper = fit$upper),
             at_risk = summary(counted, times = c(100, 400, 1000, 2500))$n.risk)
    """,
)
def kaplan_meier_with_entry(data: pd.DataFrame, weighted: bool) -> object:
    """Delayed entry. R has the numbers at risk between two exits only with `entry = TRUE`."""
    surv, weights = rp.Surv(data.time, data.death, entry=data.entry), data.age / 40 if weighted else None
    curves = rp.kaplan_meier(surv, data.trt, weights, interval="log")
    return {"table": curves.to_frame(), "at_risk": curves.at_risk([100, 400, 1000, 2500]).to_numpy().ravel()}


@case(
    requirement=ENTRY,
    data=LATE,
    variants=_WEIGHTED_OR_NOT,
    r="""
        library(survival)
        data$w <- if (weighted) data$age / 40 else 1
        fit <- survfit(Surv(entry, time, factor(status)) ~ trt, data, weights = w, id = id)
        list(at_risk = fit$n.risk[, 1], events = fit$n.event[, 3], competing = fit$n.event[, 2],
             risk = fit$pstate[, 3], se = fit$std.err[, 3], lower = fit$lower[, 3], upper = fit$upper[, 3],
             competing_risk = fit$pstate[, 2], event_free = fit$pstate[, 1])
    """,
)
def aalen_johansen_with_entry(data: pd.DataFrame, weighted: bool) -> object:
    """Delayed entry under competing risks."""
    surv, weights = rp.Surv(data.time, data.status, cause=2, entry=data.entry), data.age / 40 if weighted else None
    return rp.aalen_johansen(surv, data.trt, weights, interval="log").to_frame().drop(columns="censored")


@case(
    requirement=ENTRY,
    data=LATE,
    variants=LATE_AND_TIED,
    r="""
        library(survival)
        fit <- survfit(Surv(entry, time, death) ~ trt, data, start.time = 800)
        risks <- survfit(Surv(entry, time, factor(status)) ~ trt, data, id = id, start.time = 800)
        list(survival = fit$surv, n = sum(fit$n), mean = unname(summary(fit, rmean = 3000)$table[, "rmean"]),
             risk = summary(risks, times = c(1000, 3000))$pstate[, 3])
    """,
)
def later_start(data: pd.DataFrame) -> object:
    """The curves of those who are event-free until day 800."""
    curves = rp.kaplan_meier(rp.Surv(data.time, data.death, entry=data.entry), data.trt, start=800)
    risks = rp.aalen_johansen(rp.Surv(data.time, data.status, cause=2, entry=data.entry), data.trt, start=800)
    return {
        "survival": curves.to_frame().survival,
        "n": curves.n,
        "mean": curves.restricted_mean(3000).estimate,
        "risk": risks.at([1000, 3000]).risk,
    }


@case(
    requirement="A curve is not given where the data cannot estimate it",
    data=GAP,
    deviation=Deviation(
        reason="While no one is at risk, any number of events could go unseen. survfit takes it that there were none, "
        'and its limits do not widen. Here the curve is NaN from then on; like="survfit" gives its numbers.',
        right_source="One event in three, and then one in two; and no estimate after the gap.",
        right="list(default = c(2 / 3, 1 / 3, NA, NA))",
    ),
    r="""
        fit <- survival::survfit(survival::Surv(entry, time, status) ~ 1, data)
        survival <- summary(fit, times = c(2, 4, 4.5, 8))$surv
        list(default = survival, like_survfit = survival)
    """,
)
def gap_in_the_risk_set(data: pd.DataFrame) -> object:
    """Survival before, in and after a stretch with no one at risk."""
    surv, times = rp.Surv(data.time, data.status, entry=data.entry), [2, 4, 4.5, 8]
    return {
        "default": rp.kaplan_meier(surv).at(times).survival,
        "like_survfit": rp.kaplan_meier(surv, like="survfit").at(times).survival,
    }


@case(
    requirement=MEANS,
    data=LATE,
    variants=LATE_AND_TIED,
    r="""
        library(survival)
        means <- function(fit, horizon) {
          table <- summary(fit, rmean = horizon)$table
          list(estimate = unname(table[, "rmean"]), se = unname(table[, "se(rmean)"]))
        }
        list(plain = means(survfit(Surv(time, death) ~ stage, data), 3000),
             extended = means(survfit(Surv(time, death) ~ stage, data), 5000),
             entry = means(survfit(Surv(entry, time, death) ~ trt, data), 3200),
             counts = means(survfit(Surv(time, death) ~ trt, data, weights = stage), 3000))
    """,
)
def restricted_means(data: pd.DataFrame) -> object:
    """The mean time alive, also past the end of follow-up, with entry times, and with weights that are counts."""
    surv, late = rp.Surv(data.time, data.death), rp.Surv(data.time, data.death, entry=data.entry)
    means = {
        "plain": rp.kaplan_meier(surv, data.stage).restricted_mean(3000),
        "extended": rp.kaplan_meier(surv, data.stage).restricted_mean(5000, extend=True),
        "entry": rp.kaplan_meier(late, data.trt).restricted_mean(3200),
        "counts": rp.kaplan_meier(surv, data.trt, data.stage, like="survfit").restricted_mean(3000),
    }
    return {name: table[["estimate", "se"]] for name, table in means.items()}


@case(
    requirement=MEANS,
    data=LATE_TIED,
    deviation=Deviation(
        reason="For the error of a restricted mean, survfit takes any weights as numbers of patients, even where the "
        'error of its curve is robust. Doubling them then shrinks it. like="survfit" gives its error.',
        right_source="The infinitesimal jackknife, from the residuals of survfit.",
        right="""
            library(survival)
            fit <- survfit(Surv(entry, time, death) ~ 1, data, weights = age / 40, id = id)
            list(default = sqrt(sum(residuals(fit, times = 3000, type = "auc", weighted = TRUE)^2)))
        """,
    ),
    r="""
        library(survival)
        fit <- survfit(Surv(entry, time, death) ~ 1, data, weights = age / 40)
        se <- summary(fit, rmean = 3000)$table[["se(rmean)"]]
        list(default = se, like_survfit = se)
    """,
)
def weighted_mean(data: pd.DataFrame) -> object:
    """The error of a restricted mean under sampling weights."""
    surv = rp.Surv(data.time, data.death, entry=data.entry)
    return {
        "default": rp.kaplan_meier(surv, weights=data.age / 40).restricted_mean(3000).se,
        "like_survfit": rp.kaplan_meier(surv, weights=data.age / 40, like="survfit").restricted_mean(3000).se,
    }


@case(
    requirement=MEANS,
    data=LATE,
    variants=_WEIGHTED_OR_NOT,
    r="""
        library(survival)
        data$w <- if (weighted) data$age / 40 else 1
        lost <- function(fit) as.list(setNames(summary(fit, rmean = data$time[4])$table[3, 3:4], c("estimate", "se")))
        list(plain = lost(survfit(Surv(time, factor(status)) ~ 1, data, weights = w)),
             entry = lost(survfit(Surv(entry, time, factor(status)) ~ 1, data, weights = w, id = id)))
    """,
)
def time_lost(data: pd.DataFrame, weighted: bool) -> object:
    """The mean time lost to one cause, by a time of the data. Between those, R interpolates its error."""
    weights, horizon, found = data.age / 40 if weighted else None, data.time[3], {}
    for name, entry in {"plain": None, "entry": data.entry}.items():
        curve = rp.aalen_johansen(rp.Surv(data.time, data.status, cause=2, entry=entry), weights=weights)
        found[name] = curve.restricted_mean(horizon).to_frame()[["estimate", "se"]]
    return found


@case(
    requirement=MEANS,
    data=PBC_TIED,
    evidence=Evidence.TRANSCRIPTION,
    r="""
        table <- unname(summary(survival::survfit(survival::Surv(time, death) ~ stage, data), rmean = 3000)$table)
        estimate <- table[-2, 5] - table[2, 5]; se <- sqrt(table[-2, 6]^2 + table[2, 6]^2)
        list(estimate = estimate, se = se, lower = estimate - qnorm(0.95) * se, upper = estimate + qnorm(0.95) * se,
             p_value = 2 * pnorm(-abs(estimate / se)))
    """,
)
def difference_of_means(data: pd.DataFrame) -> object:
    """Each stage against the second."""
    curves = rp.kaplan_meier(rp.Surv(data.time, data.death), data.stage, level=0.9, like="survfit")
    return curves.restricted_mean_difference(3000, reference=2)


@case(
    requirement="The limits of a restricted mean cover where few events decide it",
    data=Data.of("nine invented rows with no event", time=[6] * 9, status=[0] * 9),
    evidence=Evidence.CLOSED_FORM,
    r="""
        # An event at a uniform time costs a share u of the horizon. Its mean by loss is 2 / 3, for one row in nine.
        share <- (2 / 27) / (1 + 2 / 27); size <- (1 - share) / share - 1
        list(estimate = 5, se = 0, lower = 5 * (1 - qbeta(0.975, size * share, size * (1 - share))), upper = 5)
    """,
)
def mean_before_any_event(data: pd.DataFrame) -> object:
    """The lower limit allows for one event."""
    return rp.kaplan_meier(rp.Surv(data.time, data.status)).restricted_mean(5).to_frame()


@case(
    requirement="Restricted means are right",
    data=Data.of("six events of two causes", time=[1, 2, 2, 4, 7, 9], status=[1, 2, 1, 1, 2, 1]),
    evidence=Evidence.CLOSED_FORM,
    r="""
        plain_mean <- function(x) c(mean(x), sqrt(mean((x - mean(x))^2) / 6))
        list(alive = plain_mean(c(1, 2, 2, 4, 5, 5)), lost = plain_mean(c(4, 0, 3, 1, 0, 0)))
    """,
)
def means_without_censoring(data: pd.DataFrame) -> object:
    """With no censoring, they are plain means of each row's time alive, and of its time lost."""
    alive = rp.kaplan_meier(rp.Surv(data.time, data.status > 0)).restricted_mean(5)
    lost = rp.aalen_johansen(rp.Surv(data.time, data.status, cause=1, censored=0)).restricted_mean(5)
    return {"alive": [alive.value, alive.se], "lost": [lost.value, lost.se]}
