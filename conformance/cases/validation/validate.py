"""validate against rms, replicate for replicate."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, Refusal, case
from conformance.cases.datasets import PBC, PBC_BINARY, PBC_BINARY_TIED, PBC_TIED, first, with_columns
from conformance.cases.r_code import RMS_FIT_IN_R, in_r
from conformance.cases.strategies import trials
from conformance.cases.tolerances import DIFFERENCES, GLM_STOPS_SOONER, NEARLY_SINGULAR
from conformance.cases.validation.datasets import COX, LOGISTIC, RICH, TERMS, fit_like_rms
from conformance.data import Data
from conformance.tolerance import ITERATIVE

RMS = 'validate of a fit made like="lrm" or "cph" equals rms::validate after set.seed'
SELECTION = "validate repeats backward selection in each replicate, as rms does"
HARD = "validate counts failed and separated replicates, and is right where rms is not"


TABLE_IN_R = """
    table <- matrix(v, nrow(v), dimnames = list(rownames(v), c("apparent", "training", "test", "optimism",
                                                               "corrected", "lower", "upper", "n")))
"""


def _rare(data: Data) -> Data:
    return with_columns(first(data, 60), rare=lambda rows: rows.id.isin([1, 2, 6]).astype(int))


@case(
    requirement=RMS,
    data=PBC,
    tolerance=DIFFERENCES,
    variants={
        f"{name}-{label}": model | {"method": method, "n_boot": n_boot}
        for name, model in {"logistic": LOGISTIC, "cox": COX}.items()
        for label, method, n_boot in [("boot", "boot", 200), ("632", ".632", 40), ("folds", "crossvalidation", 10)]
    }
    | {
        name: {"formula": formula, "method": "boot", "n_boot": 20, "case": fields}
        for name, formula, fields in [
            ("logistic-splines", f"y ~ {RICH}", {"data": PBC_BINARY}),
            ("logistic-tied", f"y ~ {TERMS}", {"data": PBC_BINARY_TIED}),
            ("logistic-plain", "y ~ age + log(bili)", {"data": PBC_BINARY, "strategy": trials}),
            ("cox-splines", f"Surv(time, death) ~ {RICH}", {}),
            ("cox-tied", f"Surv(time, death) ~ {TERMS}", {"data": PBC_TIED}),
        ]
    },
    r=in_r(RMS_FIT_IN_R, "v <- validate(fit, method = method, B = n_boot)", TABLE_IN_R, "list(table = table)"),
)
def indexes(data: pd.DataFrame, formula: str, method: Any, n_boot: int) -> object:
    """Every index and column, by the bootstrap, the .632 method and cross-validation."""
    return {"table": rp.validate(fit_like_rms(formula, data), method=method, n_boot=n_boot, seed=1).to_frame()}


@case(
    requirement=RMS,
    data=PBC,
    tolerance=DIFFERENCES,
    variants={
        "by-2000": {"formula": "Surv(time, death) ~ age + log(bili) + strat(sex)", "horizon": 2000},
        "by-4300": {"formula": "Surv(time, death) ~ age + log(bili) + strat(sex)", "horizon": 4300},
        "no-dxy": {"formula": "Surv(time, death) ~ age * strat(sex) + log(bili)", "horizon": None},
    },
    r=in_r(
        RMS_FIT_IN_R,
        "v <- validate(fit, B = 20, u = horizon, dxy = !is.null(horizon))",
        TABLE_IN_R,
        "list(table = table)",
    ),
)
def strata(data: pd.DataFrame, formula: str, horizon: float | None) -> object:
    """With strata, Dxy is of survival at one time. By day 4300, some samples follow no man so long."""
    return {"table": rp.validate(fit_like_rms(formula, data), n_boot=20, seed=1, horizon=horizon).to_frame()}


@case(
    requirement=RMS,
    data=PBC,
    tolerance=DIFFERENCES,
    variants={"logistic": LOGISTIC, "cox": COX},
    r=in_r(
        RMS_FIT_IN_R,
        """
        clustered <- validate(fit, B = 20, cluster = data$id %% 50, conf.int = 0.9)
        set.seed(1)
        grouped <- validate(fit, B = 20, group = ifelse(data$id == 3, 0, data$stage))
        list(clustered = unname(unclass(clustered)[, 5:7]), grouped = unname(unclass(grouped)[, 5:7]))
        """,
    ),
)
def clusters_and_groups(data: pd.DataFrame, formula: str) -> object:
    """Whole clusters are drawn, or rows within each group. One group has a single row."""
    fit = fit_like_rms(formula, data)
    results = {
        "clustered": rp.validate(fit, n_boot=20, seed=1, cluster=data.id % 50, level=0.9),
        "grouped": rp.validate(fit, n_boot=20, seed=1, group=data.stage.where(data.id != 3, 0)),
    }
    return {name: result.to_frame().loc[:, "corrected":"upper"].to_numpy() for name, result in results.items()}


@case(
    requirement=RMS,
    data=PBC,
    tolerance=DIFFERENCES,
    variants={"logistic": LOGISTIC, "cox": COX},
    r=in_r(
        "data <- subset(data, id %% 9 > 0)",
        RMS_FIT_IN_R,
        "v <- validate(fit, B = 20, cluster = data$id %% 50)",
        TABLE_IN_R,
        "list(table = table)",
    ),
)
def missing_cluster(data: pd.DataFrame, formula: str) -> object:
    """The rows that lack their cluster are dropped from the fit too."""
    centre = (data.id % 50).where(data.id % 9 > 0)
    return {"table": rp.validate(fit_like_rms(formula, data), n_boot=20, seed=1, cluster=centre).to_frame()}


@case(
    requirement=RMS,
    data=PBC,
    tolerance=DIFFERENCES,
    r="""
        library(rms); library(survival)
        fit <- cph(Surv(time, death) ~ age + bili + albumin + protime, data, x = TRUE, y = TRUE)
        set.seed(1)
        list(corrected = rowMeans(replicate(3, validate(fit, "crossvalidation", B = 5)[, "index.corrected"])))
    """,
)
def repeated_folds(data: pd.DataFrame) -> object:
    """Repeated cross-validation is the mean of several calls in a row."""
    fit = rp.cox("Surv(time, death) ~ age + bili + albumin + protime", data, like="cph")
    return rp.validate(fit, method="crossvalidation", n_boot=5, seed=1, repeats=3).to_frame()[["corrected"]]


_DEFAULT_RULE = {"rule": "aic", "type": "residual", "sls": 0.05, "aics": 0, "force": []}


@case(
    requirement=SELECTION,
    data=PBC,
    tolerance=DIFFERENCES,
    variants={
        f"{name}-{label}": {"formula": f"{outcome} ~ trt + rcs(age, 3) + log(bili) + sex + hepato + protime"}
        | _DEFAULT_RULE
        | rule
        | {"case": {"data": data}}
        for name, outcome, data in [("logistic", "y", PBC_BINARY), ("cox", "Surv(time, death)", PBC)]
        for label, rule in {
            "aic": {},
            "p": {"rule": "p", "sls": 0.2},
            "forced": {"type": "individual", "aics": 1, "force": ["trt"]},
        }.items()
    }
    | {"sometimes-empty": {"formula": "y ~ trt + age", **_DEFAULT_RULE, "case": {"data": first(PBC_BINARY, 100)}}},
    r=in_r(
        RMS_FIT_IN_R,
        """
        v <- validate(fit, B = 20, bw = TRUE, rule = rule, type = type, sls = sls, aics = aics,
                      force = match(force, colnames(fit$x)), prmodsel = FALSE)
        """,
        TABLE_IN_R,
        'list(table = table, times_kept = unname(colSums(attr(v, "kept"))))',
    ),
)
def backward(data: pd.DataFrame, formula: str, rule: Any, type: Any, sls: float, aics: float, force: Any) -> object:
    """Terms are selected again in every replicate. A model left with none has no slope."""
    bw = rp.Backward(rule=rule, type=type, sls=sls, aics=aics, force=force)
    result = rp.validate(fit_like_rms(formula, data), n_boot=20, seed=1, bw=bw)
    return {"table": result.to_frame(), "times_kept": result.kept.times_kept.to_numpy()}


@case(
    requirement=HARD,
    data=_rare(PBC),
    tolerance=NEARLY_SINGULAR,
    variants={
        "logistic": {"formula": "y ~ age + bili + rare", "method": "boot", "case": {"data": _rare(PBC_BINARY)}},
        "cox": {"formula": "Surv(time, death) ~ age + bili + rare", "method": "boot"},
        "cox-632": {"formula": "Surv(time, death) ~ age + bili + rare", "method": ".632"},
    },
    r=in_r(
        RMS_FIT_IN_R,
        "v <- validate(fit, method = method, B = 60)",
        TABLE_IN_R,
        'list(table = table, failed = 60 - table[["Slope", "n"]])',
    ),
)
def failures(data: pd.DataFrame, formula: str, method: Any) -> object:
    """Three rows have the rare trait. Samples without them fail, and in others its estimate is infinite."""
    result = rp.validate(fit_like_rms(formula, data), method=method, n_boot=60, seed=1)
    return {"table": result.to_frame(), "failed": result.n_failed}


@case(
    requirement=HARD,
    data=_rare(PBC_BINARY),
    tolerance=ITERATIVE,
    deviation=Deviation(
        reason='rms keeps a replicate with an infinite estimate at the value where lrm stopped. like="lrm" follows it.',
        right_source="A loop of glm over the same samples, without those in which the rare trait has one outcome only.",
        right="""
            gini <- function(x) sum(abs(outer(x, x, "-"))) / length(x) / (length(x) - 1)
            model <- function(rows) glm(y ~ age + bili + rare, binomial, data[rows, ])
            set.seed(1)
            each <- replicate(60, {
              rows <- sample(60, replace = TRUE)
              if (length(unique(data$y[rows][data$rare[rows] == 1])) < 2) c(NA, NA) else {
                lp <- predict(model(rows), data)
                slope <- coef(glm(data$y ~ lp, binomial))[[2]]
                c(1 - slope, gini(lp[rows]) - gini(slope * lp))
              }
            })
            apparent <- c(1, gini(predict(model(1:60))))
            list(corrected = apparent - rowMeans(each, na.rm = TRUE), n = sum(!is.na(each[1, ])))
        """,
    ),
    r="""
        library(rms)
        fit <- lrm(y ~ age + bili + rare, data, x = TRUE, y = TRUE)
        set.seed(1)
        v <- validate(fit, B = 60)
        list(corrected = round(unname(v[c("Slope", "g"), "index.corrected"]), 4), n = v[["g", "n"]])
    """,
)
def separated_replicates(data: pd.DataFrame) -> object:
    """The corrected slope and g, where a rare trait separates many samples."""
    table = rp.validate(rp.logistic("y ~ age + bili + rare", data), n_boot=60, seed=1).to_frame()
    return {"corrected": table.corrected[["Slope", "g"]].tolist(), "n": table.n["g"]}


@case(
    requirement="validate of a default fit differs from rms only by the fitter's stopping rule",
    data=PBC_BINARY,
    tolerance=GLM_STOPS_SOONER,
    r="""
        library(rms)
        fit <- lrm(y ~ age + bili + albumin + protime, data, x = TRUE, y = TRUE)
        set.seed(1)
        list(corrected = validate(fit, B = 20)[, "index.corrected"])
    """,
)
def like_glm(data: pd.DataFrame) -> object:
    """rms cannot validate a glm. The same samples give the same values."""
    fit = rp.logistic("y ~ age + bili + albumin + protime", data)
    return rp.validate(fit, n_boot=20, seed=1).to_frame()[["corrected"]]


@case(
    requirement=HARD,
    data=_rare(PBC),
    tolerance=ITERATIVE,
    deviation=Deviation(
        reason='With method = ".632", rms counts a failed replicate as a test value of 0. like="cph" follows it.',
        right_source="The weighted mean over the replicates that did not fail, with coxph and concordance.",
        right="""
            library(survival)
            set.seed(1)
            rows <- replicate(60, sample(60, replace = TRUE))
            out <- apply(rows, 2, function(drawn) !(1:60 %in% drawn))
            weight <- colMeans(out / rowSums(out))
            dxy <- sapply(1:60, function(b) {
              fit <- suppressWarnings(coxph(Surv(time, death) ~ age + bili + rare, data[rows[, b], ]))
              if (anyNA(coef(fit)) || abs(coef(fit)[["rare"]]) > 10) return(NA)
              2 * concordance(fit, newdata = data[out[, b], ])$concordance - 1
            })
            list(test_dxy = weighted.mean(dxy, weight, na.rm = TRUE))
        """,
    ),
    r="""
        library(rms); library(survival)
        fit <- cph(Surv(time, death) ~ age + bili + rare, data, x = TRUE, y = TRUE)
        set.seed(1)
        list(test_dxy = validate(fit, ".632", B = 60)[["Dxy", "test"]])
    """,
)
def failed_weights(data: pd.DataFrame) -> object:
    """The .632 weights of the replicates that remain must sum to 1."""
    fit = rp.cox("Surv(time, death) ~ age + bili + rare", data)
    return {"test_dxy": rp.validate(fit, method=".632", n_boot=60, seed=1).to_frame().loc["Dxy", "test"]}


@case(
    requirement=HARD,
    data=PBC_BINARY,
    refusal=Refusal(
        "has an offset", "rms drops the offset from every replicate, and so takes the optimism of another model."
    ),
    r="""
        library(rms)
        fit <- lrm(y ~ age + offset(log(bili)), data, x = TRUE, y = TRUE)
        set.seed(1)
        list(dxy = round(validate(fit, B = 10)["Dxy", c("index.orig", "training")], 3))
    """,
)
def offset(data: pd.DataFrame) -> object:
    """A fit with an offset is for optimism()."""
    return rp.validate(rp.logistic("y ~ age + offset(log(bili))", data, like="lrm"), n_boot=10, seed=1)


@case(
    requirement=RMS,
    data=Data.of("a two-by-two table of 80 rows", x=[0] * 40 + [1] * 40, y=[0] * 30 + [1] * 10 + [0] * 16 + [1] * 24),
    evidence=Evidence.CLOSED_FORM,
    tolerance=ITERATIVE,
    r="""
        # With one 0/1 predictor, a fit is the two observed log odds, and Dxy is Youden's index.
        log_odds <- function(rows) qlogis(tapply(data$y[rows], data$x[rows], mean))
        youden <- function(rows) diff(tapply(data$x[rows], data$y[rows], mean))
        set.seed(1)
        each <- replicate(10, {
          rows <- sample(80, replace = TRUE)
          c(slope = diff(log_odds(1:80)) / diff(log_odds(rows)), dxy = abs(youden(rows)))
        })
        list(slope = mean(each[1, ]), dxy = unname(2 * youden(1:80) - mean(each[2, ])))
    """,
)
def two_by_two(data: pd.DataFrame) -> object:
    """The corrected slope is the mean ratio of the whole log odds ratio to that of a sample."""
    result = rp.validate(rp.logistic("y ~ x", data), n_boot=10, seed=1)
    return {"slope": result["Slope"].value, "dxy": result["Dxy"].value}
