"""The censoring-weighted estimator's defaults, against riskRegression::Score and against the definitions."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case, each
from conformance.cases.datasets import PBC, PBC_AND_TIED, PBC_TIED
from conformance.cases.r_code import PAIRS_IN_R, in_r
from conformance.cases.strategies import trials
from conformance.data import Data

SCORE = "time_roc equals riskRegression::Score to 10 digits, standard errors included"
DEFINITION = "time_roc follows the definitions of its cases, controls and weights"


@case(
    requirement=SCORE,
    data=PBC,
    # Only like= keeps Score's limits on generated data, which often have few cases.
    variants=PBC_AND_TIED | {"like": {"like": "riskRegression", "case": {"strategy": trials}}},
    r="""
        library(survival); library(prodlim); library(riskRegression)
        data$time <- aeqSurv(Surv(data$time, data$death))[, "time"]
        score <- Score(list(bili = data$bili, albumin = -data$albumin), Hist(time, death) ~ 1, data, metrics = "auc",
                       times = c(1200, 2000), null.model = FALSE, conf.int = 0.9)$AUC
        list(auc = with(score$score[model == "bili"], list(estimate = AUC, se = se)),
             difference = with(score$contrasts, list(estimate = -delta.AUC, se = se, lower = -upper, upper = -lower,
                                                     p_value = ifelse(se > 1e-13, p, NA))))
    """,
)
def score(data: pd.DataFrame, like: Any = None) -> object:
    """The AUC of one marker at two horizons, and its difference from another's. An error of 0 gives no test here."""
    death, markers = rp.Surv(rp.Surv(data.time, data.death).time, data.death), (data.bili, -data.albumin)
    bili, albumin = (rp.time_roc(death, marker, [1200, 2000], level=0.9, like=like) for marker in markers)
    return {
        "auc": bili.to_frame()[["estimate", "se"]],
        "difference": rp.compare_time_roc(bili, albumin).to_frame().drop(columns="statistic"),
    }


@case(
    requirement=SCORE,
    data=PBC,
    variants=PBC_AND_TIED,
    r="""
        library(survival); library(prodlim); library(riskRegression)
        data$cause <- c(0, 2, 1)[data$status + 1]
        score <- Score(list(data$bili), Hist(time, cause) ~ 1, data, cause = 1, metrics = "auc",
                       times = c(1200, 2000, 3200), null.model = FALSE)$AUC$score
        with(score, list(estimate = AUC, se = se, lower = lower, upper = upper))
    """,
)
def competing_risks(data: pd.DataFrame) -> object:
    """Death, with transplant as a competing event. By default all who are not cases are controls."""
    return rp.time_roc(rp.Surv(data.time, data.status, cause=2), data.bili, [1200, 2000, 3200], "ipcw").to_frame()


@case(
    requirement=SCORE,
    data=PBC,
    r="""
        library(survival); library(prodlim); library(riskRegression)
        complete <- subset(data, !is.na(chol))
        score <- Score(list(complete$chol), Hist(time, death) ~ 1, complete, metrics = "auc", times = 2000,
                       null.model = FALSE)$AUC$score
        list(n = nrow(complete), auc = score$AUC, se = score$se)
    """,
)
def complete_rows(data: pd.DataFrame) -> object:
    """Rows with no marker are left out on request."""
    result = rp.time_roc(rp.Surv(data.time, data.death), data.chol, 2000, nan_policy="omit")
    return {"n": result.n, "auc": result[2000].value, "se": result[2000].se}


@case(
    requirement=DEFINITION,
    data=Data.of("seven rows", time=[1, 2, 2, 3, 3, 4, 5], status=[1, 1, 0, 1, 2, 0, 1], x=[5, 2, 9, 3, 4, 2, 1]),
    evidence=Evidence.CLOSED_FORM,
    r="""
        # The event at 2 leaves before the censoring at 2, so G falls to 4/5 there. At horizon 3 the cases have
        # markers 5, 2, 3 and weights 1, 1, 5/4. Markers 2 and 1 are event-free, and 4 competes, each with 5/4.
        list(event_free = (2 + 1.5 + 2 * 5/4) / (13/4 * 2), non_cases = (3 + 1.5 + 2 * 5/4) / (13/4 * 3),
             accuracy = c(sensitivity = (9/4) / (13/4), specificity = 2/3, ppv = (9/4) / (14/4), npv = (10/4) / (14/4)),
             curve = list(threshold = c(-Inf, 1, 2, 3, 4, 5, 9), sensitivity = c(13, 13, 9, 4, 4, 0, 0) / 13,
                          specificity = c(0, 1, 2, 2, 3, 3, 3) / 3))
    """,
)
def seven_rows(data: pd.DataFrame) -> object:
    """Tied times, tied markers, a competing event and events at the horizon, solved by hand."""
    surv = rp.Surv(data.time, data.status, cause=1)
    result = rp.time_roc(surv, data.x, 3, cutoff=2)
    assert result.accuracy is not None
    return {
        "event_free": rp.time_roc(surv, data.x, 3, controls="event-free")[3].value,
        "non_cases": result[3].value,
        "accuracy": result.accuracy["estimate"].droplevel("horizon"),
        "curve": result.curve(3),
    }


@case(
    requirement=DEFINITION,
    data=PBC_TIED,
    evidence=Evidence.TRANSCRIPTION,
    variants=each("controls", "non-cases", "event-free"),
    r=in_r(
        PAIRS_IN_R,
        """
        n <- nrow(data); late <- data$time > 2000; positive <- data$bili > 2
        w <- ifelse(late, 1 / uncensored(data, 2000), (data$status != 0) / uncensored(data, data$time, TRUE))
        case <- !late & data$status == 2; control <- if (controls == "non-cases") !case else late
        v <- sort(unique(data$time)); Y <- sapply(v, function(u) sum(data$time >= u))
        dC <- outer(data$time, v, "==") * (data$status == 0)
        dM <- dC - t(t(outer(data$time, v, ">=")) * colSums(dC) / Y)
        H <- n * dM %*% (outer(v, data$time, "<") * (v <= 2000) / Y)
        share <- function(J, among) {
            p <- weighted.mean(J, w * among); phi <- w * among * (J - p) / sum(w * among)
            c(estimate = p, se = sd(n * phi + H %*% phi) / sqrt(n))
        }
        rbind(sensitivity = share(positive, case), specificity = share(!positive, control),
              ppv = share(case, positive), npv = share(control, !positive))
        """,
    ),
)
def accuracy(data: pd.DataFrame, controls: Any) -> object:
    """The measures at a cut-off on tied times, with the influence function written as a matrix."""
    result = rp.time_roc(rp.Surv(data.time, data.status, cause=2), data.bili, 2000, cutoff=2, controls=controls)
    assert result.accuracy is not None
    return result.accuracy[["estimate", "se"]].droplevel("horizon")


@case(
    requirement=SCORE,
    data=PBC_TIED,
    evidence=Evidence.TRANSCRIPTION,
    r="""
        library(survival); library(prodlim); library(riskRegression)
        auc <- function(rows) Score(list(rows$bili, rows$age), Hist(time, death) ~ 1, rows, metrics = "auc",
                                    times = 2000, null.model = FALSE, se.fit = FALSE, contrasts = FALSE)$AUC$score$AUC
        set.seed(7)
        resamples <- replicate(20, sample(nrow(data), replace = TRUE), simplify = FALSE)
        draws <- sapply(resamples, function(rows) auc(data[rows, ]))
        limits <- function(x) unname(c(sd(x), quantile(x, c(0.025, 0.975))))
        list(bili = limits(draws[1, ]), difference = limits(draws[1, ] - draws[2, ]))
    """,
)
def bootstrap(data: pd.DataFrame) -> object:
    """Resamples are R's, and two markers with one seed are paired."""
    death = rp.Surv(data.time, data.death)
    bili, age = (rp.time_roc(death, marker, 2000, n_boot=20, seed=7) for marker in (data.bili, data.age))
    results = {"bili": bili[2000], "difference": rp.compare_time_roc(bili, age)[2000]}
    return {name: [auc.se, auc.lower, auc.upper] for name, auc in results.items()}


@case(
    requirement=DEFINITION,
    data=PBC_TIED,
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        PAIRS_IN_R,
        """
        # timereg breaks tied times at random. Here the censorings of one time share one regression.
        x <- cbind(1, data$bili, data$age); v <- sort(unique(data$time[data$death == 0 & data$time <= 2000]))
        steps <- sapply(v, function(u) lm.fit(x[data$time >= u, ], (data$time == u & !data$death)[data$time >= u])$coef)
        hazard <- x %*% steps
        before <- pmin(exp(-rowSums(hazard * outer(data$time, v, ">"))), 1); at <- pmin(exp(-rowSums(hazard)), 1)
        list(auc = area(data$bili, data$death * (data$time <= 2000) / before, (data$time > 2000) / at))
        """,
    ),
)
def aalen_on_tied_times(data: pd.DataFrame) -> object:
    """Aalen's model of censoring needs no random numbers."""
    death = rp.Surv(data.time, data.death)
    return {"auc": rp.time_roc(death, data.bili, 2000, weighting="aalen", covariates=data.age, n_boot=0)[2000].value}


@case(
    requirement=DEFINITION,
    data=PBC,
    evidence=Evidence.TRANSCRIPTION,
    variants=PBC_AND_TIED,
    r=in_r(
        PAIRS_IN_R,
        """
        data$status <- data$death
        auc <- function(t, h, centred = FALSE) {
            kernel <- pmax(1 - ((data$time - t) / h)^2, 0) * data$death
            w <- ifelse(kernel > 0, kernel / uncensored(data, data$time, TRUE), 0)
            line <- cbind(1, sqrt(data$time) - sqrt(t))
            if (centred && var(data$time[w > 0]) > 0) w <- pmax(solve(crossprod(line, w * line), t(w * line))[1, ], 0)
            area(data$bili, w, data$time > 2800)
        }
        reach <- function(t, span) {
            distance <- sort(abs(data$time[data$death == 1] - t))
            min(distance[distance > distance[ceiling(span * length(distance))]])
        }
        at <- c(min(data$time[data$death == 1]) + 120, 800, 2000); usual <- sum(data$death)^-0.2 / 2
        list(bandwidth = sapply(at, auc, 900), span = sapply(at, function(t) auc(t, reach(t, 0.3))),
             default = sapply(at, function(t) auc(t, min(max(t, reach(t, usual / 4)), reach(t, usual)), TRUE)))
        """,
    ),
)
def incident_static(data: pd.DataFrame) -> object:
    """Events near each horizon, against those free of the event at day 2800. No R package has this."""
    death, x, at = rp.Surv(data.time, data.death), data.bili, [data.time[data.death == 1].min() + 120, 800, 2000]
    results = {
        "bandwidth": rp.time_roc(death, x, at, definition="incident/static", static_horizon=2800, bandwidth=900),
        "span": rp.time_roc(death, x, at, definition="incident/static", static_horizon=2800, span=0.3),
        "default": rp.time_roc(death, x, at, definition="incident/static", static_horizon=2800),
    }
    return {name: result.to_frame().estimate for name, result in results.items()}
