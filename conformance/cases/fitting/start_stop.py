"""Cox regression with late entry and changing predictors, and the splitting of follow-up."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, Refusal, case, each
from conformance.cases.datasets import NEAR_EQUAL, PBC, PBC_TIED, first, with_columns
from conformance.cases.fitting.episode_data import BOTH_TIES, EPISODES, TIED_EPISODES
from conformance.cases.strategies import resamples
from conformance.cases.tolerances import DIFFERENCES
from conformance.data import Data

COXPH = "cox with entry times equals coxph to 10 digits, residuals and baselines included"
HARD = "cox with entry times is right, or refuses, on hard input"
SPLIT = "split_follow_up equals survSplit"


@case(
    requirement=COXPH,
    data=EPISODES,
    variants=BOTH_TIES | {"untied": {"ties": "efron", "case": {"strategy": resamples(TIED_EPISODES, fewest=250)}}},
    r="""
        library(survival)
        fit <- coxph(Surv(start, stop, death) ~ age + log(bili) + albumin + sex, data, ties = ties)
        curves <- summary(survfit(fit, head(data), conf.type = "log-log"), times = 2100)
        list(coef = coef(fit), covariance = vcov(fit), loglik = fit$loglik, iterations = fit$iter,
             tests = unname(c(fit$wald.test, fit$score)), lp = head(fit$linear.predictors),
             risk = cbind(estimate = 1 - c(curves$surv), lower = 1 - c(curves$upper), upper = 1 - c(curves$lower)))
    """,
)
def coxph(data: pd.DataFrame, ties: Any) -> object:
    """Laboratory values that change at each visit."""
    fit = rp.cox("Surv(start, stop, death) ~ age + log(bili) + albumin + sex", data, ties)
    return {
        "coef": fit.coef,
        "covariance": fit.covariance,
        "loglik": [fit.null_loglik, fit.loglik],
        "iterations": fit.iterations,
        "tests": [fit.wald.statistic, fit.score.statistic],
        "lp": fit.linear_predictor().head(6),
        "risk": fit.predict_interval(data.head(6), 2100),
    }


@case(
    requirement=COXPH,
    data=EPISODES,
    variants=BOTH_TIES,
    tolerance=DIFFERENCES,
    r="""
        library(survival)
        fit <- coxph(Surv(start, stop, death) ~ age + log(bili) + strata(trt) + offset(-albumin / 2), data,
                     weights = share, cluster = id, ties = ties, model = TRUE)
        kinds <- c("martingale", "deviance", "score", "schoenfeld", "scaledsch", "dfbeta", "dfbetas")
        c(list(coef = coef(fit), covariance = vcov(fit), loglik = fit$loglik, lp = head(fit$linear.predictors),
               baseline = tail(basehaz(fit)$hazard, 40), expected = head(predict(fit, type = "expected"), 40)),
          sapply(kinds, function(kind) unname(head(residuals(fit, kind), 40)), simplify = FALSE),
          list(collapsed = sapply(kinds[c(1:3, 6:7)], function(kind) unname(head(
            residuals(fit, kind, collapse = data$id), 20)), simplify = FALSE)))
    """,
)
def residuals(data: pd.DataFrame, ties: Any) -> object:
    """Strata, an offset, weights and clusters together, with every residual by row and by patient."""
    formula = "Surv(start, stop, death) ~ age + log(bili) + strata(trt) + offset(-albumin / 2)"
    fit = rp.cox(formula, data, ties, weights="share", cluster="id")
    additive = ["martingale", "deviance", "score", "dfbeta", "dfbetas"]
    return {
        "coef": fit.coef,
        "covariance": fit.covariance,
        "loglik": [fit.null_loglik, fit.loglik],
        "lp": fit.linear_predictor().head(6),
        "baseline": fit.baseline_hazard().cumulative_hazard.tail(40).to_numpy(),
        "expected": fit.expected_events().head(40).to_numpy(),
        **{kind: fit.residuals(kind).head(40).to_numpy() for kind in [*additive, "schoenfeld", "scaledsch"]},
        "collapsed": {kind: fit.residuals(kind, collapse=True).head(20).to_numpy() for kind in additive},
    }


@case(
    requirement=COXPH,
    variants={
        "right-censored": {"outcome": "Surv(time, death)", "case": {"data": PBC_TIED}},
        "start-stop": {"outcome": "Surv(start, stop, death)", "case": {"data": EPISODES}},
    },
    r="""
        library(survival)
        fit <- coxph(reformulate(c("age", "log(bili)", "strata(trt)"), outcome), data[-(1:30), ], model = TRUE)
        list(expected = unname(predict(fit, data[c(1, 3:10), ], type = "expected")))
    """,
)
def expected_events(data: pd.DataFrame, outcome: str) -> object:
    """Of new rows, over their own follow-up."""
    fit = rp.cox(f"{outcome} ~ age + log(bili) + strata(trt)", data.iloc[30:])
    return {"expected": fit.expected_events(data.iloc[[0, *range(2, 10)]]).to_numpy()}


@case(
    requirement=HARD,
    data=EPISODES,
    deviation=Deviation(
        "For new rows, predict.coxph adds the offset to the risk score and not to its logarithm, so that the expected "
        "events can even be negative.",
        "the same model, with the offset as a term whose coefficient is held at 1",
        """
        library(survival)
        fit <- coxph(Surv(start, stop, death) ~ age + offset(-albumin), data)
        same <- coxph(Surv(start, stop, death) ~ age + albumin, data, init = c(coef(fit), -1), iter.max = 0)
        list(expected = unname(predict(same, head(data), type = "expected")))
        """,
    ),
    r="""
        library(survival)
        fit <- coxph(Surv(start, stop, death) ~ age + offset(-albumin), data)
        list(expected = unname(predict(fit, head(data), type = "expected")))
    """,
)
def expected_with_an_offset(data: pd.DataFrame) -> object:
    """The offset is part of the linear predictor."""
    fit = rp.cox("Surv(start, stop, death) ~ age + offset(-albumin)", data)
    return {"expected": fit.expected_events(data.head(6)).to_numpy()}


@case(
    requirement=COXPH,
    data=PBC_TIED,
    r="""
        library(survival)
        rows <- survSplit(Surv(time, death) ~ ., data, cut = c(1000, 2000), episode = "period")
        fit <- coxph(Surv(tstart, time, death) ~ age + log(bili):strata(period) + factor(period) + I(2 * age), rows)
        list(coef = coef(fit), loglik = fit$loglik)
    """,
)
def effect_by_period(data: pd.DataFrame) -> object:
    """An effect that changes twice. The period itself is a function of time, and so is collinear with the baseline."""
    rows = rp.split_follow_up("Surv(time, death)", data, [1000, 2000], episode="period")
    fit = rp.cox("Surv(tstart, time, death) ~ age + log(bili):strata(period) + factor(period) + I(2 * age)", rows)
    return {"coef": fit.coef, "loglik": [fit.null_loglik, fit.loglik]}


@case(
    requirement=COXPH,
    data=with_columns(NEAR_EQUAL, entry=lambda data: np.where(data.time > 0.35, [0, 0.3, 3 * 0.1] * 8, 0)),
    r="""
        fit <- survival::coxph(survival::Surv(entry, time, status) ~ x + I(entry > 0), data)
        list(coef = coef(fit), loglik = fit$loglik)
    """,
)
def near_equal_times(data: pd.DataFrame) -> object:
    """An entry that is a rounding error before an event is at that event, and so not at risk for it."""
    fit = rp.cox("Surv(entry, time, status) ~ x + I(entry > 0)", data)
    return {"coef": fit.coef, "loglik": [fit.null_loglik, fit.loglik]}


@case(
    requirement=COXPH,
    data=TIED_EPISODES,
    tolerance=DIFFERENCES,
    r="""
        library(rms); library(survival)
        fit <- cph(Surv(start, stop, death) ~ age + bili + albumin, data, x = TRUE, y = TRUE)
        set.seed(1)
        table <- validate(fit, B = 20, cluster = data$id)
        list(coef = coef(fit), apparent = table[, "index.orig"], corrected = table[, "index.corrected"])
    """,
)
def validate(data: pd.DataFrame) -> object:
    """rms's fit, and its validation by resampling whole patients."""
    fit = rp.cox("Surv(start, stop, death) ~ age + bili + albumin", data, like="cph")
    table = rp.validate(fit, n_boot=20, seed=1, cluster=data.id).to_frame()
    return {"coef": fit.coef, "apparent": table.apparent, "corrected": table.corrected}


@case(
    requirement="concordance with entry times equals survival's",
    data=EPISODES,
    variants={"untied": {}, "tied": {"case": {"data": TIED_EPISODES}}},
    r="""
        library(survival)
        fit <- coxph(Surv(start, stop, death) ~ age + log(bili) + strata(trt), data, weights = share, cluster = id)
        numbers <- function(found) c(found$concordance, sqrt(found$var))
        given <- concordance(Surv(start, stop, death) ~ edema, data, reverse = TRUE, ymax = 3000)
        list(fit = numbers(concordance(fit)), given = numbers(given), pairs = unname(given$count[1:3]))
    """,
)
def concordance(data: pd.DataFrame) -> object:
    """Of a fit with strata, weights and clusters; and of a tied score up to a horizon."""
    fit = rp.cox("Surv(start, stop, death) ~ age + log(bili) + strata(trt)", data, weights="share", cluster="id")
    own = rp.concordance(fit)
    given = rp.concordance(rp.Surv(data.stop, data.death, entry=data.start), data.edema, horizon=3000)
    pairs = [given.concordant, given.discordant, given.tied]
    return {"fit": [own.value, own.se], "given": [given.value, given.se], "pairs": pairs}


@case(
    requirement=HARD,
    data=TIED_EPISODES,
    evidence=Evidence.CLOSED_FORM,
    variants=each("ties", "efron", "breslow"),
    tolerance=DIFFERENCES,
    r="""
        # Whatever is the same for all who are at risk cancels from the likelihood, so this is the fit without it.
        fit <- survival::coxph(survival::Surv(start, stop, death) ~ age + log(bili), data, ties = ties)
        list(coef = coef(fit), covariance = vcov(fit), martingale = unname(rowsum(residuals(fit), data$id)[1:30]))
    """,
)
def huge_scores_leave(data: pd.DataFrame, ties: Any) -> object:
    """Risk scores that grow e^10-fold with each period, so that those who leave dwarf those who stay."""
    rows = rp.split_follow_up("Surv(start, stop, death)", data, np.arange(300, 6000, 300))
    fit = rp.cox("Surv(start, stop, death) ~ age + log(bili) + offset(stop / 30)", rows, ties)
    martingale = fit.residuals(collapse=rows.id).head(30).to_numpy()
    return {"coef": fit.coef, "covariance": fit.covariance, "martingale": martingale}


@case(
    requirement=HARD,
    data=Data.of(
        "two pairs that are never at risk together",
        start=[0, 0, 2, 2],
        stop=[1, 2, 3, 4],
        event=[1, 0, 1, 0],
        x=[1, 0, 3, 2],
    ),
    refusal=Refusal("'x' is infinite", "Each event has the highest x of those who have entered. coxph only warns."),
    r="list(large = coef(suppressWarnings(survival::coxph(survival::Surv(start, stop, event) ~ x, data))) > 15)",
)
def monotone_likelihood(data: pd.DataFrame) -> object:
    """Without the entry times, the estimate would be finite."""
    return rp.cox("Surv(start, stop, event) ~ x", data)


@case(
    requirement=SPLIT,
    data=with_columns(first(PBC, 12), death=[1, 0, 1, np.nan] + [0, 1] * 4),
    r="""
        library(survival)
        rows <- survSplit(Surv(time, death) ~ ., data, cut = c(2000, 400 * (1 + 1e-12), 1000), episode = "period",
                          id = "row")
        again <- survSplit(Surv(tstart, time, death == 1) ~ ., na.omit(rows[c("tstart", "time", "death")]), cut = 1500,
                           start = "from", end = "to", event = "died")
        list(once = na.omit(rows[c("row", "age", "tstart", "time", "death", "period")]),
             again = again[c("from", "to", "died")])
    """,
)
def split(data: pd.DataFrame) -> object:
    """With a cut that is a rounding error past an event; then the pieces again, under other names."""
    cuts = [2000, 400 * (1 + 1e-12), 1000]
    rows = rp.split_follow_up("Surv(time, death)", data.rename(lambda k: k + 1), cuts, episode="period", patient="row")
    once = rows[["row", "age", "tstart", "time", "death", "period"]].dropna()
    again = rp.split_follow_up("Surv(tstart, time, death == 1)", once, 1500, start="from", stop="to", event="died")
    return {"once": once.to_dict("list"), "again": again[["from", "to", "died"]].to_dict("list")}
