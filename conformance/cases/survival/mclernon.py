"""The validation of a Cox model by McLernon et al. (Ann Intern Med 2023): from rotterdam to gbsg, at five years."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Published, case
from conformance.data import Data


def _cohorts() -> pd.DataFrame:
    """Years to relapse or death. The predictors have the same coding in both cohorts."""
    old, new = rp.load_dataset("rotterdam"), rp.load_dataset("gbsg")
    old = old.assign(days=old.rtime.where(old.recur >= old.death, old.dtime), event=old.recur | old.death)
    size = pd.cut(new["size"], [0, 20, 50, np.inf], labels=list(old["size"].cat.categories), ordered=False)
    new = new.assign(days=new.rfstime, event=new.status, size=size)
    both = pd.concat([old.assign(development=True), new.assign(development=False)], ignore_index=True)
    return both[["development", "event", "size", "nodes", "grade", "pgr"]].assign(years=both.days / 365.25)


_BASIC = "size + rcs(pmin(nodes, 19), c(0, 1, 9)) + I(grade == 3)"
_PRINTED = {
    "coef": "0.34184 0.57355 0.30397 -0.81117 0.36171",
    "harrell": "0.65 0.62 0.69",
    "uno": "0.64 0.60 0.67",
    "oe": "1.0173902 0.9058717 1.1426372",
    "slope": "1.0562040 0.8158872 1.2965207",
    "brier": "0.22 0.21 0.24",
}
_PAPER = Published("The public R analysis of McLernon et al. 2023", {k: text.split() for k, text in _PRINTED.items()})


@case(
    requirement="The analysis of McLernon et al. runs from development to net benefit, at exactly five years",
    data=Data("rotterdam and gbsg, with years to relapse or death", _cohorts),
    variants={
        "basic": {"terms": _BASIC, "case": {"published": [_PAPER]}},
        "with-receptor": {"terms": f"{_BASIC} + rcs(pmin(pgr, 1360), c(0, 41, 486))"},
    },
    r="""
        library(survival); library(rms); library(prodlim); library(riskRegression)
        five <- subset(survSplit(Surv(years, event) ~ ., data, cut = 5, episode = "period"), period == 1)
        new <- five[!five$development, ]
        fit <- coxph(reformulate(terms, "Surv(years, event)"), five[five$development, ], x = TRUE)
        new$lp <- predict(fit, new)
        new$risk <- 1 - c(summary(survfit(fit, new, se.fit = FALSE), times = 5)$surv)
        new$expected <- predict(fit, new, type = "expected")
        limits <- function(b, variance) unname(b + qnorm(c(0.5, 0.025, 0.975)) * sqrt(c(variance)))
        of <- function(f, k = 1) limits(coef(f)[k], as.matrix(vcov(f))[k, k])
        observed <- function(rows) 1 - summary(survfit(Surv(years, event) ~ 1, rows), times = 5)$surv
        # Score needs someone to be followed past the horizon. Nothing happens in the last instant before it.
        s <- Score(list(new$risk), Hist(years, event) ~ 1, new, times = 5 - 1e-6, summary = "ipa")
        spline <- coxph(Surv(years, event) ~ rcs(lp, 3), new)
        gaps <- abs(1 - c(summary(survfit(spline, new, se.fit = FALSE), times = 5)$surv) - new$risk)
        treated <- lapply(c(0.23, 0.4, 0.6), function(t) list(t = t, rows = new[new$risk >= t, ]))
        list(coef = unname(coef(fit)),
             harrell = of(concordance(Surv(years, event) ~ lp, new, reverse = TRUE)),
             uno = of(concordance(Surv(years, event) ~ lp, new, reverse = TRUE, timewt = "n/G2")),
             auc = c(s$AUC$score$AUC, s$AUC$score$se),
             oe = exp(limits(log(observed(new) / mean(new$risk)), 1 / sum(new$event))),
             slope = of(coxph(Surv(years, event) ~ lp, new)),
             errors = c(mean(gaps), quantile(gaps, c(0.5, 0.9, 1), names = FALSE)),
             poisson_oe = exp(of(glm(event ~ offset(log(expected)), poisson, new, subset = expected > 0))),
             poisson_slope = of(glm(event ~ lp + offset(log(expected) - lp), poisson, new, subset = expected > 0), 2),
             brier = unlist(s$Brier$score[2, c("Brier", "lower", "upper")], use.names = FALSE),
             scaled_brier = 1 - s$Brier$score$Brier[2] / s$Brier$score$Brier[1],
             net_benefit = sapply(treated, with, nrow(rows) / nrow(new) * (observed(rows) - t) / (1 - t)))
    """,
)
def rotterdam_to_gbsg(data: pd.DataFrame, terms: str) -> object:
    """Follow-up is cut off at five years, and the model is judged at that very time."""
    five = rp.split_follow_up("Surv(years, event)", data, [5], episode="period").query("period == 1")
    fit, new = rp.cox(f"Surv(years, event) ~ {terms}", five[five.development]), five[~five.development]
    surv, risk = rp.Surv(new.years, new.event), fit.predict(new, horizon=5)
    result, auc = rp.evaluate(surv, risk, 5, n_boot=0), rp.time_roc(surv, risk, 5)[5]
    poisson = rp.poisson_calibration(surv, fit.expected_events(new), fit.linear_predictor(new))
    rows: dict[str, Any] = {
        "harrell": rp.concordance(surv, risk),
        "uno": rp.concordance(surv, risk, "uno"),
        "oe": rp.oe_ratio(surv, risk, 5, variance="poisson"),
        "slope": result["calibration_slope"],
        "poisson_oe": poisson["oe_ratio"],
        "poisson_slope": poisson["slope"],
        "brier": result["brier"],
    }
    return {name: [row.value, row.lower, row.upper] for name, row in rows.items()} | {
        "coef": fit.coef.tolist(),
        "auc": [auc.value, auc.se],
        "errors": [result[name].value for name in ("ici", "e50", "e90", "emax")],
        "scaled_brier": result["scaled_brier"].value,
        "net_benefit": rp.decision_curve(surv, risk, [0.23, 0.4, 0.6], horizon=5).to_frame().net_benefit.tolist(),
    }
