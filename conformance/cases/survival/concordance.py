"""Harrell's and Uno's C against survival::concordance and pec::cindex."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, Refusal, case, each
from conformance.cases.datasets import PBC, PBC_TIED, SIX_TIMES, UNTIED, with_columns
from conformance.cases.r_code import SCORE_LIMITS_IN_R, in_r
from conformance.cases.strategies import trials
from conformance.cases.survival.datasets import GAMMOPATHY, GAMMOPATHY_TIED, SEVEN, SIX_COMPETING, TWO_CAUSES

SURVIVAL = "concordance and its standard error equal survival::concordance to 10 digits"
COMPETING = "concordance allows for competing risks"
HARD = "concordance is right, or refuses, on hard input"

METHODS = each("method", "harrell", "uno")
TIED_AND_NOT = METHODS | {f"{name}-tied": option | {"case": {"data": PBC_TIED}} for name, option in METHODS.items()}


@case(
    requirement=SURVIVAL,
    data=PBC,
    variants=TIED_AND_NOT | {name: option | {"case": {"strategy": trials}} for name, option in METHODS.items()},
    r="""
        library(survival)
        fit <- concordance(Surv(time, death) ~ bili, data, reverse = TRUE,
                           timewt = c(harrell = "n", uno = "n/G2")[method])
        list(c = fit$concordance, se = sqrt(fit$var), pairs = unname(fit$count[1:3]))
    """,
)
def whole_follow_up(data: pd.DataFrame, method: Any) -> object:
    """The estimate, its standard error, and the concordant, discordant and tied pairs."""
    c = rp.concordance(rp.Surv(data.time, data.death), data.bili, method)
    return {"c": c.value, "se": c.se, "pairs": [c.concordant, c.discordant, c.tied]}


@case(
    requirement=SURVIVAL,
    data=PBC,
    variants=TIED_AND_NOT,
    r="""
        library(survival)
        fit <- concordance(Surv(time, death) ~ chol, data, reverse = TRUE, ymax = 2000,
                           timewt = c(harrell = "n", uno = "n/G2")[method])
        list(c = fit$concordance, limits = fit$concordance + qnorm(c(0.05, 0.95)) * sqrt(fit$var), n = fit$n)
    """,
)
def horizon(data: pd.DataFrame, method: Any) -> object:
    """Events up to day 2000, which in the tied data has events of its own, with some markers missing."""
    c = rp.concordance(rp.Surv(data.time, data.death), data.chol, method, horizon=2000, level=0.9, nan_policy="omit")
    return {"c": c.value, "limits": [c.lower, c.upper], "n": c.n}


@case(
    requirement=SURVIVAL,
    data=PBC_TIED,
    variants=METHODS,
    r="""
        library(survival)
        fit <- concordance(Surv(time, death) ~ bili + strata(sex), data, weights = age / 40, reverse = TRUE,
                           timewt = c(harrell = "n", uno = "n/G2")[method])
        list(c = fit$concordance, se = sqrt(fit$var))
    """,
)
def strata_and_weights(data: pd.DataFrame, method: Any) -> object:
    """Pairs within strata, with sampling weights."""
    c = rp.concordance(rp.Surv(data.time, data.death), data.bili, method, strata=data.sex, weights=data.age / 40)
    return {"c": c.value, "se": c.se}


@case(
    requirement=SURVIVAL,
    data=PBC,
    variants=TIED_AND_NOT,
    r="""
        library(survival)
        a <- coxph(Surv(time, death) ~ bili, data)
        b <- coxph(Surv(time, death) ~ protime, data)
        both <- concordance(a, b, ymax = 3000, timewt = c(harrell = "n", uno = "n/G2")[method])
        difference <- sum(c(1, -1) * coef(both))
        se <- sqrt(c(c(1, -1) %*% vcov(both) %*% c(1, -1)))
        list(estimate = unname(c(coef(both), difference)), se = unname(c(sqrt(diag(vcov(both))), se)),
             covariance = vcov(both)[1, 2], z = difference / se, p = 2 * pnorm(-abs(difference / se)))
    """,
)
def two_models(data: pd.DataFrame, method: Any) -> object:
    """The difference between two models on the same patients."""
    both = rp.compare_concordance(rp.Surv(data.time, data.death), data.bili, data.protime, method, horizon=3000)
    estimate, se = both.to_frame()[["estimate", "se"]].to_numpy().T
    return {"estimate": estimate, "se": se, "covariance": both.covariance, "z": both.statistic, "p": both.p_value}


@case(
    requirement=SURVIVAL,
    data=PBC_TIED,
    r="""
        library(survival)
        data <- data[!is.na(data$chol), ]
        fit <- function(x) concordance(Surv(time, death) ~ x + strata(sex), data, weights = age / 40, reverse = TRUE,
                                       influence = 1)
        a <- fit(data$bili)
        b <- fit(data$chol)
        list(limits = a$concordance - b$concordance + qnorm(c(0.1, 0.9)) * sqrt(sum((a$dfbeta - b$dfbeta)^2)))
    """,
)
def two_models_with_strata_and_weights(data: pd.DataFrame) -> object:
    """A row that lacks either marker is left out of both."""
    surv, weights = rp.Surv(data.time, data.death), data.age / 40
    both = rp.compare_concordance(
        surv, data.bili, data.chol, strata=data.sex, weights=weights, level=0.8, nan_policy="omit"
    )
    return {"limits": [both["difference"].lower, both["difference"].upper]}


@case(
    requirement=SURVIVAL,
    data=SEVEN,
    evidence=Evidence.CLOSED_FORM,
    r="""
        # The events outrank 6 of 6, 4 of 4, 2.5 of 4 and 1 of 2 rows. Only the last follows a censoring: G = 3/4.
        list(harrell = 13.5 / 16, uno = (12.5 + 1 * 16 / 9) / (14 + 2 * 16 / 9))
    """,
)
def seven_rows(data: pd.DataFrame) -> object:
    """Tied events are not compared, a censoring outlasts an event at its time, and a tie in risk counts a half."""
    surv = rp.Surv(data.time, data.status)
    return {"harrell": rp.concordance(surv, data.risk).value, "uno": rp.concordance(surv, data.risk, "uno").value}


@case(
    requirement=COMPETING,
    data=SIX_COMPETING,
    evidence=Evidence.CLOSED_FORM,
    r="""
        # The first event outranks all 5 others. The second, with G = 3/4, outranks the 2 later rows, but not the
        # competing event, at which G was 1.
        list(harrell = 7 / 8, uno = (5 + 2 * 16 / 9) / (5 + 2 * 16 / 9 + 4 / 3))
    """,
)
def six_rows_competing(data: pd.DataFrame) -> object:
    """An event is also compared with an earlier competing event."""
    surv = rp.Surv(data.time, data.status, cause=1)
    return {"harrell": rp.concordance(surv, data.risk).value, "uno": rp.concordance(surv, data.risk, "uno").value}


@case(
    requirement=COMPETING,
    data=GAMMOPATHY,
    variants=TWO_CAUSES,
    r="""
        library(survival)
        fit <- concordance(Surv(ifelse(status == 2, 1000, time), status == 1) ~ risk, data, reverse = TRUE, ymax = 5)
        list(c = fit$concordance, se = sqrt(fit$var))
    """,
)
def competing_harrell(data: pd.DataFrame) -> object:
    """Harrell's C keeps those with a competing event at risk for ever."""
    c = rp.concordance(rp.Surv(data.time, data.status, cause=1), data.risk, horizon=5)
    return {"c": c.value, "se": c.se}


@case(
    requirement=COMPETING,
    data=GAMMOPATHY,
    r="""
        library(prodlim)
        fit <- pec::cindex(list(matrix(data$risk)), Hist(time, status) ~ 1, data, eval.times = 5, cause = 1,
                           verbose = FALSE)
        list(c = fit$AppCindex[[1]])
    """,
)
def competing_uno(data: pd.DataFrame) -> object:
    """With censoring weights it is the estimator of Wolbers et al. (2014)."""
    return {"c": rp.concordance(rp.Surv(data.time, data.status, cause=1), data.risk, "uno", horizon=5).value}


@case(
    requirement=SURVIVAL,
    data=PBC_TIED,
    deviation=Deviation(
        "pec has its own rules for tied times. It weighs a pair by 1 / (G(T-) G(T)), not 1 / G(T-)^2, and unless "
        "events compete, it compares two tied events as if the one in the earlier row came first.",
        "The sum over all pairs with survival's rules",
        """
        library(survival)
        fit <- concordance(Surv(time, death) ~ bili, data, reverse = TRUE, timewt = "n/G2", ymax = 2000)
        list(c = fit$concordance)
        """,
        convention=True,
    ),
    r="""
        library(prodlim)
        fit <- pec::cindex(list(matrix(1 / (1 + data$bili))), Hist(time, death) ~ 1, data, eval.times = 2000)
        list(c = fit$AppCindex[[1]])
    """,
)
def ties_in_pec(data: pd.DataFrame) -> object:
    """Uno's C on tied times."""
    return {"c": rp.concordance(rp.Surv(data.time, data.death), data.bili, "uno", horizon=2000).value}


@case(
    requirement=COMPETING,
    data=GAMMOPATHY_TIED,
    evidence=Evidence.TRANSCRIPTION,
    r="""
        censoring <- survival::survfit(survival::Surv(time + 0.1 * (status == 0), status == 0) ~ 1, data)
        g <- stepfun(censoring$time, c(1, censoring$surv))(data$time)
        case <- data$status == 1 & data$time <= 5
        outlasts <- outer(data$time, data$time, "<") | t(outer(data$time, data$time, "==") & data$status != 1)
        earlier <- t(outer(data$time, data$time, "<") & data$status == 2)
        weight <- case * (outlasts / g^2 + earlier / outer(g, g))
        credit <- (1 + sign(outer(data$risk, data$risk, "-"))) / 2
        c <- sum(weight * credit) / sum(weight)
        excess <- weight * (credit - c) / sum(weight)
        list(c = c, se = sqrt(sum((rowSums(excess) + colSums(excess))^2)))
    """,
)
def competing_uno_tied(data: pd.DataFrame) -> object:
    """On tied times, against the sum over all pairs with survival's rules for ties. pec has other rules."""
    c = rp.concordance(rp.Surv(data.time, data.status, cause=1), data.risk, "uno", horizon=5)
    return {"c": c.value, "se": c.se}


@case(
    requirement=HARD,
    data=with_columns(SIX_TIMES, time=lambda data: data.time * 0.1 * (1 + 2.0**-52 * (data.index % 3))),
    r="""
        fit <- survival::concordance(survival::Surv(time, status) ~ x, data, reverse = TRUE)
        list(c = fit$concordance, se = sqrt(fit$var))
    """,
)
def near_equal_times(data: pd.DataFrame) -> object:
    """Times that differ by rounding error are tied."""
    c = rp.concordance(rp.Surv(data.time, data.status), data.x)
    return {"c": c.value, "se": c.se}


@case(
    requirement=HARD,
    data=with_columns(UNTIED, site=lambda data: data.time.isin([5, 9, 14, 17, 22, 36]).astype(int)),
    deviation=Deviation(
        reason="In a stratum with one event, R drops the censoring weight, which sets that stratum's share.",
        right_source="concordance with a second event, which forms no pair, at the end of each stratum.",
        right="""
            library(survival)
            data$status[ave(data$time, data$site, FUN = max) == data$time] <- 1
            fit <- concordance(Surv(time, status) ~ x + strata(site), data, reverse = TRUE, timewt = "n/G2")
            list(c = fit$concordance)
        """,
    ),
    r="""
        library(survival)
        list(c = concordance(Surv(time, status) ~ x + strata(site), data, reverse = TRUE, timewt = "n/G2")$concordance)
    """,
)
def uno_stratum_with_one_event(data: pd.DataFrame) -> object:
    """Uno's C with a stratum whose only event follows three censorings."""
    return {"c": rp.concordance(rp.Surv(data.time, data.status), data.x, "uno", strata=data.site).value}


@case(
    requirement=HARD,
    data=UNTIED,
    refusal=Refusal("Follow-up runs from 2 to 44", "R reports the C of 44 time units as if it were that of 60."),
    r="list(c = survival::concordance(survival::Surv(time, status) ~ x, data, reverse = TRUE, ymax = 60)$concordance)",
)
def horizon_past_follow_up(data: pd.DataFrame) -> object:
    """A horizon that no one reaches."""
    return rp.concordance(rp.Surv(data.time, data.status), data.x, horizon=60)


@case(
    requirement="concordance's limits cover with few events",
    data=PBC,
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        SCORE_LIMITS_IN_R,
        """
        library(survival)
        fit <- concordance(Surv(time, death) ~ bili + I(-albumin), data, reverse = TRUE, ymax = 120)
        case <- data$time <= 120
        pairs <- rowSums(outer(data$time, data$time, "<") * case) + colSums(outer(data$time, data$time, "<") * case)
        size <- function(w) sum(w)^2 / sum(w^2); m <- size(pairs[case])
        se <- sqrt(drop(c(1, -1) %*% fit$var %*% c(1, -1)) * m / (m - 1)); gap <- -diff(unname(fit$concordance))
        list(limits = score_limits(fit$concordance[[1]], sqrt(fit$var[1, 1]), m, size(pairs)),
             difference = gap + c(-1, 1) * qt(0.975, m - 1) * se, p = 2 * pt(-abs(gap) / se, m - 1))
        """,
    ),
)
def five_events(data: pd.DataFrame) -> object:
    """Score limits for one marker, and Student's for a difference, from survival's standard errors."""
    both = rp.compare_concordance(rp.Surv(data.time, data.death), data.bili, -data.albumin, horizon=120)
    limits = both.to_frame()[["lower", "upper"]].to_numpy()
    return {"limits": limits[0], "difference": limits[2], "p": both.p_value}


@case(
    requirement=SURVIVAL,
    data=with_columns(PBC_TIED, family=lambda data: data.id % 90),
    variants=METHODS,
    r="""
        library(survival)
        fit <- function(x) concordance(Surv(time, death) ~ x, data, weights = stage, cluster = family, reverse = TRUE,
                                       timewt = c(harrell = "n", uno = "n/G2")[method], influence = 1)
        a <- fit(data$bili)
        list(c = a$concordance, se = sqrt(a$var), se_of_difference = sqrt(sum((a$dfbeta - fit(data$age)$dfbeta)^2)))
    """,
)
def clusters(data: pd.DataFrame, method: Any) -> object:
    """The influences of a cluster's rows are summed. Whole weights are sampling weights too."""
    surv = rp.Surv(data.time, data.death)
    c = rp.concordance(surv, data.bili, method, weights=data.stage, cluster=data.family)
    both = rp.compare_concordance(surv, data.bili, data.age, method, weights=data.stage, cluster=data.family)
    return {"c": c.value, "se": c.se, "se_of_difference": both["difference"].se}
