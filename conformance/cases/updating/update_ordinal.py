"""The steps that every family takes, for a proportional-odds model, against clm."""

import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.datasets import shipped
from conformance.tolerance import ITERATIVE


@case(
    requirement="A model of any family is updated by fits of that family to its linear predictor",
    data=shipped("pbc"),
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r="""
        data <- transform(head(data, 312), stage = ordered(stage))
        fit <- function(formula, rows) ordinal::clm(formula, data = rows, control = list(gradTol = 1e-10))
        old <- fit(stage ~ albumin + log(bili), data[1:150, ])
        new <- data[151:312, ]
        new$LP <- drop(cbind(new$albumin, log(new$bili)) %*% old$beta)
        fits <- lapply(list(intercept = stage ~ offset(LP), recalibrate = stage ~ LP,
                            refit = stage ~ albumin + log(bili), extend = stage ~ LP + hepato), fit, new)
        edges <- c(-Inf, old$alpha, Inf)
        level <- as.integer(new$stage)
        original <- -2 * sum(log(plogis(edges[level + 1] - new$LP) - plogis(edges[level] - new$LP)))
        list(deviance = unname(c(original, sapply(fits, function(fit) -2 * fit$logLik))),
             thresholds = unname(t(sapply(fits, function(fit) fit$alpha))),
             recalibrated = unname(fits$recalibrate$beta * old$beta), refitted = unname(fits$refit$beta),
             added = fits$extend$beta[[2]], slope_se = sqrt(vcov(fits$recalibrate)["LP", "LP"]))
    """,
)
def steps(data: pd.DataFrame) -> object:
    """Every step estimates the thresholds anew."""
    old, steps = rp.proportional_odds("stage ~ albumin + log(bili)", data[:150]), ["intercept", "recalibrate", "refit"]
    ladder = rp.update_ladder(old, "stage", data[150:312], n_boot=0, steps=[*steps, "extend"], add="hepato")
    return {
        "deviance": ladder.steps.deviance.tolist(),
        "thresholds": pd.DataFrame([each.table.estimate.iloc[-3:] for each in ladder.updates.values()]).to_numpy(),
        "recalibrated": ladder.updates["recalibrate"].model.coef.tolist(),
        "refitted": ladder.updates["refit"].model.coef.tolist(),
        "added": ladder.updates["extend"].model.coef["hepato"],
        "slope_se": ladder.updates["recalibrate"]["slope"].se,
    }
