"""Updates of Fine-Gray and cause-specific models."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case, each
from conformance.cases.fitting.competing_data import FIT_IN_R, TERMS, TIED, fitted
from conformance.cases.r_code import in_r
from conformance.tolerance import ITERATIVE

UPDATES = "update and update_ladder treat competing events as such"

_OUTCOME = "Surv(time, status, cause=1)"
_OLD_AND_NEW = f"""
    old <- fitted(data[data$site < 20, ])
    new <- data[data$site >= 20, ]
    x <- model.matrix(~ {TERMS}, new)[, -1]
"""


def _old_and_new(kind: str, data: pd.DataFrame, terms: str = TERMS) -> tuple[rp.Model, pd.DataFrame]:
    return fitted(kind, data[data.site < 20], terms).model, data[data.site >= 20]


@case(
    requirement=UPDATES,
    data=TIED,
    variants=each("method", "recalibrate", "refit", "extend"),
    r=in_r(
        'kind <- "FGR"',
        FIT_IN_R,
        _OLD_AND_NEW,
        """
        lp <- x %*% old$crrFit$coef
        x <- switch(method, recalibrate = lp, refit = x, extend = cbind(lp, new$chemo))
        fit <- cmprsk::crr(new$time, new$status, x)
        curves <- predict(fit, x[1:20, , drop = FALSE])
        list(estimate = unname(fit$coef), se = sqrt(diag(fit$var)), deviance = -2 * fit$loglik,
             risk = curves[findInterval(5, curves[, 1]), -1])
        """,
    ),
)
def fine_gray(data: pd.DataFrame, method: Any) -> object:
    """Each step is a crr fit, with its standard errors."""
    old, new = _old_and_new("FGR", data)
    result = rp.update(old, _OUTCOME, new, method, add="chemo" if method == "extend" else None)
    table, risk = result.to_frame(), result.model.predict(new.head(20), horizon=5).to_numpy()
    return {"estimate": table.estimate.to_numpy(), "se": table.se.to_numpy(), "deviance": result.deviance, "risk": risk}


@case(
    requirement=UPDATES,
    data=TIED,
    variants=each("method", "recalibrate", "refit"),
    r=in_r(
        'kind <- "CSC"',
        FIT_IN_R,
        _OLD_AND_NEW,
        """
        new$a <- c(x %*% coef(old$models[[1]]))
        new$b <- c(x %*% coef(old$models[[2]]))
        loglik <- function(fit) sum(sapply(fit$models, function(model) model$loglik[2]))
        line <- CSC(list(Hist(time, status) ~ a, Hist(time, status) ~ b), new)
        kept <- coxph(Surv(time, status == 1) ~ offset(a), new)$loglik +
          coxph(Surv(time, status == 2) ~ offset(b), new)$loglik
        fit <- if (method == "refit") fitted(new) else line
        list(estimate = unname(unlist(coef(fit))), risk = risks(fit, new[1:20, ]), deviance = -2 * loglik(fit),
             statistic = 2 * (loglik(fit) - if (method == "refit") loglik(line) else kept))
        """,
    ),
)
def cause_specific(data: pd.DataFrame, method: Any) -> object:
    """Every cause takes the step, and their tests add up."""
    old, new = _old_and_new("CSC", data)
    result = rp.update(old, _OUTCOME, new, method)
    return {
        "estimate": result.to_frame().estimate.to_numpy(),
        "risk": result.model.predict(new.head(20), horizon=5).to_numpy(),
        "deviance": result.deviance,
        "statistic": result.test and result.test.statistic,
    }


@case(
    requirement=UPDATES,
    data=TIED,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    variants=each("kind", "CSC", "FGR"),
    r=in_r(
        FIT_IN_R,
        """
        terms <- "age + log1p(nodes)"
        old <- fitted(data[data$site < 20, ], terms)
        new <- data[data$site >= 20, ]
        measures <- function(fit, rows) {
          risk <- risks(fit, rows)
          score <- Score(list(risk), Hist(time, status) ~ 1, rows, times = 5, cause = 1, se.fit = FALSE)
          observed <- summary(survfit(Surv(time, factor(status)) ~ 1, rows), times = 5)$pstate[, 2]
          c(score$Brier$score$Brier[2], observed / mean(risk))
        }
        set.seed(1)
        optimism <- replicate(4, {
          rows <- new[sample(nrow(new), replace = TRUE), ]
          fit <- fitted(rows, terms)
          measures(fit, rows) - measures(fit, new)
        })
        list(original = measures(old, new), refit = measures(fitted(new, terms), new) - rowMeans(optimism))
        """,
    ),
)
def ladder(data: pd.DataFrame, kind: str) -> object:
    """The Brier score and O:E of the original model, and of a refit after correction for optimism."""
    old, new = _old_and_new(kind, data, "age + log1p(nodes)")
    table = rp.update_ladder(old, _OUTCOME, new, 5, 4, 1, steps=["refit"]).performance["corrected"]
    return {step: table[step][["brier", "oe_ratio"]].to_numpy() for step in ("original", "refit")}
