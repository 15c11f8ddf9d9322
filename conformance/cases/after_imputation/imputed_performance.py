"""Measures of performance, pooled over imputed data sets."""

import numpy as np
import pandas as pd
from scipy.special import expit

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.after_imputation.datasets import COMPLETED_IN_R, IMPUTED, completed, imputed_trials
from conformance.data import Data
from conformance.tolerance import ITERATIVE
from pyimpl.validation.any_pipeline import seed_of

POOLED = "evaluate pools each measure on its scale, as mice's pool.scalar does"


@case(
    requirement=POOLED,
    data=IMPUTED,
    strategy=imputed_trials,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r=f"""
        {COMPLETED_IN_R}
        measures <- function(one) with(one, {{
          risk <- plogis(log(bili) - 0.5)
          c(auroc = (mean(rank(risk)[death == 1]) - (sum(death) + 1) / 2) / sum(1 - death),
            oe_ratio = mean(death) / mean(risk), brier = mean((death - risk)^2))
        }})
        each <- sapply(sets, function(one) {{
          set.seed(1)
          draws <- replicate(50, measures(one[sample(nrow(one), replace = TRUE), ]))
          cbind(measures(one), t(apply(draws, 1, quantile, c(0.025, 0.975))))
        }}, simplify = "array")
        pooled <- function(row, to, from) {{
          q <- to(each[row, 1, ])
          side <- function(column, sign) with(mice::pool.scalar(q, ((to(each[row, column, ]) - q) / qnorm(0.975))^2),
                                              qbar + sign * qt(0.975, df) * sqrt(t))
          from(c(mean(q), side(2, -1), side(3, 1)))
        }}
        list(auroc = pooled(1, qlogis, plogis), oe_ratio = pooled(2, log, exp), brier = pooled(3, c, c))
    """,
)
def binary(data: pd.DataFrame) -> object:
    """The AUROC as a logit, O:E as a logarithm and the Brier score as it is, each from its percentiles."""
    sets, names = completed(data), ["auroc", "oe_ratio", "brier"]
    risks = [expit(np.log(one.bili) - 0.5) for one in sets]
    found = rp.evaluate(sets[0].death, risks, n_boot=50, seed=1, measures=names, like="guidance")
    return {name: [found[name].value, found[name].lower, found[name].upper] for name in names}


@case(
    requirement=POOLED,
    data=IMPUTED,
    strategy=imputed_trials,
    tolerance=ITERATIVE,
    r=f"""
        library(survival); {COMPLETED_IN_R}
        slopes <- lapply(sets, function(one) coxph(Surv(pmin(time, 1500), death & time <= 1500) ~ log(bili), one))
        slope <- summary(mice::pool(slopes, dfcom = 1e15), conf.int = TRUE)
        list(slope = unlist(slope[c("estimate", "std.error", "2.5 %", "97.5 %")], use.names = FALSE))
    """,
)
def survival(data: pd.DataFrame) -> object:
    """The calibration slope by a horizon, of risks whose cumulative hazard is proportional to bilirubin."""
    sets = completed(data)
    risks = [1 - 0.95**one.bili for one in sets]
    found = rp.evaluate(rp.Surv(sets[0].time, sets[0].death), risks, 1500, n_boot=0, measures="calibration_slope")
    return {"slope": found.table.to_numpy()[0]}


@case(
    requirement="validate and calibrate repeat the imputation in every replicate",
    data=Data(
        "those 200 patients before imputation, without grade",
        lambda: IMPUTED.load().head(200)[["death", "age", "bili", "albumin"]],
    ),
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    variants={"": {"seeds": [seed_of(5, replicate) for replicate in range(2)]}},
    r="""
        imputed <- function(rows, seed)
          mice::complete(mice::mice(rows, m = 2, maxit = 2, seed = seed, printFlag = FALSE), "all")
        pooled <- function(sets)
          mice::pool(lapply(sets, function(one) glm(death ~ age + log(bili), binomial, one)))$pooled$estimate
        judged <- function(coef, sets) rowMeans(sapply(sets, function(one) {
          risk <- plogis(drop(model.matrix(~ age + log(bili), one) %*% coef))
          c(mean((one$death - risk)^2), approx(lowess(risk, one$death, iter = 0), xout = 0.5, ties = mean)$y)
        }))
        sets <- imputed(data, 1)
        set.seed(5)
        samples <- replicate(2, sample(nrow(data), replace = TRUE))
        optimism <- sapply(1:2, function(b) {
          rows <- samples[, b]
          own <- lapply(imputed(data[rows, ], seeds[b]), function(one) one[match(rows, rows), ])
          judged(pooled(own), own) - judged(pooled(own), sets)
        })
        list(corrected = judged(pooled(sets), sets) - rowMeans(optimism))
    """,
)
def imputed_anew(data: pd.DataFrame, seeds: list[int]) -> object:
    """The Brier score and a point of the calibration curve, with mice run on each resample from that one's seed."""
    imputation = rp.impute(data, m=2, seed=1, maxit=2)
    fit = rp.pool_fits(rp.logistic("death ~ age + log(bili)", one) for one in imputation.datasets)
    indexes = rp.validate(fit, n_boot=len(seeds), seed=5, imputation=imputation)
    curve = rp.calibrate(fit, n_boot=len(seeds), seed=5, at=[0.5], imputation=imputation)
    return {"corrected": [indexes["B"].value, curve.table["corrected"].item()]}
