"""validate, calibrate, shrink and optimism for fits to competing events."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.fitting.competing_data import FIT_IN_R, FORMULA, KINDS, TERMS, TIED, UNTIED, fitted
from conformance.cases.r_code import in_r
from conformance.cases.validation.families import OPTIMISM_IN_R
from conformance.tolerance import ITERATIVE

COMPETING = "validate, calibrate, shrink and optimism treat competing events as such"
_SHOWN = ["apparent", "training", "test", "corrected"]

_MEASURES = """
    # One who had the competing event is never a case.
    wolbers <- function(rows, risk, horizon) {
      y <- Surv(ifelse(rows$status == 2, 1e3, rows$time), rows$status == 1)
      concordance(y ~ risk, reverse = TRUE, ymax = horizon)$concordance
    }
    brier <- function(rows, risk) {
      Score(list(risk), Hist(time, status) ~ 1, rows, times = 5, cause = 1, metrics = "brier", null.model = FALSE,
            se.fit = FALSE)$Brier$score$Brier
    }
    incidence <- function(rows) summary(survfit(Surv(time, factor(status, 0:2)) ~ 1, rows), times = 5)
    # A Fine-Gray fit on the columns of x, with follow-up cut off at the horizon.
    by_horizon <- function(rows, x) {
      ends <- data.frame(time = pmin(rows$time, 5), status = factor(rows$status * (rows$time <= 5), 0:2), x)
      long <- finegray(Surv(time, status) ~ ., ends)
      coxph(reformulate(names(x), "Surv(fgstart, fgstop, fgstatus)"), long, weights = fgwt)
    }
    hazard_slope <- function(fit, rows, cause) {
      coef(coxph(Surv(time, status == cause) ~ predict(fit$models[[cause]], rows), rows))[[1]]
    }
"""


@case(
    requirement=COMPETING,
    data=TIED,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    variants=KINDS | {"untied": {"kind": "CSC", "case": {"data": UNTIED}}},
    r=in_r(
        FIT_IN_R,
        OPTIMISM_IN_R,
        _MEASURES,
        f"""
        measure <- function(training) {{
          fit <- fitted(training)
          function(rows) {{
            risk <- risks(fit, rows)
            shared <- c(incidence(rows)$pstate[, 2] / mean(risk), brier(rows, risk))
            dxy <- 2 * wolbers(rows, risk, 5) - 1
            if (kind == "CSC") {{
              slope <- coef(by_horizon(rows, data.frame(x = log(-log(1 - risk)))))
              return(c(dxy, slope, shared, hazard_slope(fit, rows, 1), hazard_slope(fit, rows, 2)))
            }}
            lp <- model.matrix(~ {TERMS}, rows)[, -1] %*% fit$crrFit$coef
            c(dxy, if (identical(rows, training)) 1 else cmprsk::crr(rows$time, rows$status, lp)$coef, shared)
          }}
        }}
        list(table = unname(corrected(measure, 5)))
        """,
    ),
)
def indexes(data: pd.DataFrame, kind: str) -> object:
    """Our loop over the fits of riskRegression, its Brier score, and survival's concordance, curves and slopes."""
    return {"table": rp.validate(fitted(kind, data), n_boot=5, seed=1, horizon=5).to_frame()[_SHOWN].to_numpy()}


@case(
    requirement=COMPETING,
    data=TIED,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    variants=KINDS,
    r=in_r(
        FIT_IN_R,
        OPTIMISM_IN_R,
        _MEASURES,
        """
        at <- c(0.25, 0.4, 0.6)
        measure <- function(training) {
          fit <- fitted(training)
          function(rows) {
            risk <- risks(fit, rows)
            x <- rms::rcs(log(-log(1 - risk)), 3)
            basis <- function(p) as.data.frame(Hmisc::rcspline.eval(log(-log(1 - p)), attr(x, "parms"), inclx = TRUE))
            curve <- 1 - c(summary(survfit(by_horizon(rows, basis(risk)), basis(at)), times = 5)$surv)
            groups <- findInterval(risk, c(0.3, 0.45))
            observed <- sapply(split(rows, groups), function(group) incidence(group)$pstate[, 2])
            c(curve - at, observed - tapply(risk, groups, mean))
          }
        }
        table <- corrected(measure, 3)
        groups <- split(data, findInterval(risks(fitted(data), data), c(0.3, 0.45)))
        list(spline = unname(table[1:3, 4]), groups = unname(table[4:6, 4]),
             se = unname(sapply(groups, function(group) incidence(group)$std.err[, 2])))
        """,
    ),
)
def curves(data: pd.DataFrame, kind: str) -> object:
    """Observed less predicted risk, corrected: along a Fine-Gray spline, and in Aalen-Johansen groups."""
    fit = fitted(kind, data)
    spline = rp.calibrate(fit, 3, 1, horizon=5, at=[0.25, 0.4, 0.6]).to_frame()
    groups = rp.calibrate(fit, 3, 1, horizon=5, smoother="km", cuts=[0.3, 0.45]).to_frame()
    gaps = {name: (t.corrected - t.predicted).to_numpy() for name, t in {"spline": spline, "groups": groups}.items()}
    return gaps | {"se": groups.se.to_numpy()}


@case(
    requirement=COMPETING,
    data=TIED,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r=in_r(
        FIT_IN_R,
        OPTIMISM_IN_R,
        _MEASURES,
        f"""
        kind <- "CSC"
        slopes <- function(training) {{
          fit <- fitted(training)
          function(rows) c(hazard_slope(fit, rows, 1), hazard_slope(fit, rows, 2))
        }}
        factors <- unname(corrected(slopes, 30)[, 4])
        fit <- fitted(data)
        for (k in 1:2) {{
          fit$models[[k]] <- coxph(Surv(time, status == k) ~ {TERMS}, data, x = TRUE, iter.max = 0,
                                   init = factors[k] * coef(fit$models[[k]]))
        }}
        list(factors = factors, risk = risks(fit, data[1:20, ]))
        """,
    ),
)
def shrunken(data: pd.DataFrame) -> object:
    """Each cause is shrunk by the corrected slope of its own hazard, and gets its baseline anew."""
    result = rp.shrink(rp.cause_specific_cox(FORMULA, data), n_boot=30, seed=1)
    return {"factors": result.factors, "risk": result.model.predict(data.head(20), horizon=5).to_numpy()}


@case(
    requirement=COMPETING,
    data=UNTIED,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    variants=KINDS,
    r=in_r(
        FIT_IN_R,
        OPTIMISM_IN_R,
        _MEASURES,
        """
        measure <- function(training) {
          fit <- fitted(training)
          function(rows) {
            risk <- risks(fit, rows)
            score <- Score(list(risk), Hist(time, status) ~ 1, rows, times = 5, cause = 1, se.fit = FALSE)
            c(score$AUC$score$AUC, brier(rows, risk), wolbers(rows, risk, 5))
          }
        }
        list(table = unname(corrected(measure, 3)))
        """,
    ),
)
def any_pipeline(data: pd.DataFrame, kind: str) -> object:
    """`optimism`, with the AUC and the Brier score of riskRegression::Score."""
    names, outcome = ["auc", "brier", "harrell_c"], "Surv(time, status, cause=1)"
    result = rp.optimism(lambda rows: fitted(kind, rows), names, data, 3, seed=1, outcome=outcome, horizon=5)
    return {"table": result.to_frame().loc[names, _SHOWN].to_numpy()}


@case(
    requirement="The concordance of a fit to competing events is Wolbers's",
    data=UNTIED,
    variants=KINDS,
    r=in_r(
        FIT_IN_R,
        _MEASURES,
        """
        risk <- risks(fitted(data), data)
        uno <- pec::cindex(list(matrix(risk)), Hist(time, status) ~ 1, data, eval.times = 5, cause = 1, verbose = FALSE)
        list(harrell = wolbers(data, risk, 5), uno = uno$AppCindex[[1]])
        """,
    ),
)
def of_a_fit(data: pd.DataFrame, kind: str) -> object:
    """Without and with censoring weights."""
    methods: list[Any] = ["harrell", "uno"]
    return {method: rp.concordance(fitted(kind, data), method=method, horizon=5).value for method in methods}
