"""Cox fits in closed form, on the small data of survival's validation vignette; and fits from a chosen start."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case
from conformance.cases.datasets import PBC_TIED
from conformance.cases.fitting.episode_data import TIED_EPISODES
from conformance.cases.r_code import in_r
from conformance.data import Data

BY_HAND = "cox gives the likelihood, information and residuals that are worked out by hand"

SIX = Data.of(
    "six rows with two tied events", start=[0] * 6, stop=[1, 1, 6, 6, 8, 9], event=[1, 0, 1, 1, 0, 1],
    x=[1, 1, 1, 0, 0, 0], w=[1] * 6,
)  # fmt: skip
TEN = Data.of(
    "ten rows with entry times", start=[1, 2, 5, 2, 1, 7, 3, 4, 8, 8], stop=[2, 3, 6, 7, 8, 9, 9, 9, 14, 17],
    event=[1] * 7 + [0] * 3, x=[1, 0, 0, 1, 0, 1, 1, 1, 0, 0], w=[1] * 10,
)  # fmt: skip
NINE = Data.of(
    "nine rows with weights", start=[0] * 9, stop=[1, 1, 2, 2, 2, 2, 3, 4, 5], event=[1, 0, 1, 1, 1, 0, 0, 1, 0],
    x=[2, 0, 1, 1, 0, 1, 0, 1, 0], w=[1, 2, 3, 4, 3, 2, 1, 2, 1],
)  # fmt: skip

# With r = exp(b), each denominator is a polynomial in r, whose coefficients are a row of `sets`, and which counts
# `times` over. `exposed` sums their jumps h for each row. Efron's method takes the share e of a tie's events from it.
_WORKED = {
    "right-censored": (
        SIX,
        "Surv(stop, event)",
        """
        e <- efron / 2; observed <- 2; times <- c(1, 1, 1, 1)
        sets <- rbind(c(3, 3, 0), c(3, 1, 0), c(3 - e, 1 - e, 0), c(1, 0, 0))
        exposed <- function(h) c(h[1], h[1], rep(h[1] + h[2] + (1 - e) * h[3], 2), sum(h[1:3]), sum(h))
        """,
    ),
    "start-stop": (
        TEN,
        "Surv(start, stop, event)",
        """
        e <- efron / 2; observed <- 4; times <- rep(1, 7)
        sets <- cbind(c(1, 2, 2, 1, 1, 2, 2), c(1, 1, 3, 3, 3, 3, 3 - 2 * e), 0)
        exposed <- function(h) c(h[1:3], sum(h[2:4]), sum(h[1:5]), sum(h[5:7]) - e * h[7], sum(h[3:7]) - e * h[7],
                                 sum(h[3:7]), rep(sum(h[6:7]), 2))
        """,
    ),
    "weighted": (
        NINE,
        "Surv(stop, event)",
        """
        e <- efron * 0:2 / 3; observed <- 11; times <- c(1, rep(10 / 3, 3), 2)
        sets <- rbind(c(7, 11, 1), cbind(5 - 3 * e, 11 - 7 * e, 0), c(1, 2, 0))
        exposed <- function(h) c(h[1], h[1], rep(h[1] + sum((1 - e) * h[2:4]), 3), rep(sum(h[1:4]), 2), rep(sum(h), 2))
        """,
    ),
}
_FROM_THE_SETS = """
    at <- function(b) {
      parts <- sets %*% diag(exp(b * 0:2)); total <- rowSums(parts)
      mean <- c(parts %*% 0:2) / total; square <- c(parts %*% (0:2)^2) / total
      list(loglik = observed * b - sum(times * log(total)), score = observed - sum(times * mean),
           information = sum(times * (square - mean^2)),
           martingale = data$event - exp(b * data$x) * exposed(times / total))
    }
    list(zero = at(0), log_2 = at(log(2)), one_step = at(0)$score / at(0)$information,
         coef = uniroot(function(b) at(b)$score, c(-3, 3), tol = 1e-15)$root)
"""


@case(
    requirement=BY_HAND,
    evidence=Evidence.CLOSED_FORM,
    variants={
        f"{name}-{ties}": {
            "outcome": outcome,
            "ties": ties,
            "case": {"data": data, "r": in_r('efron <- ties == "efron"', sets, _FROM_THE_SETS)},
        }
        for name, (data, outcome, sets) in _WORKED.items()
        for ties in ("breslow", "efron")
    },
)
def worked(data: pd.DataFrame, outcome: str, ties: Any) -> object:
    """At 0 and at log 2; after one step; and at the maximum."""
    found: dict[str, Any] = {}
    for name, start in {"zero": 0, "log_2": 0.6931471805599453}.items():
        fit = rp.cox(f"{outcome} ~ x", data, ties, weights="w", init=start, max_iterations=0)
        found[name] = {
            "loglik": fit.loglik,
            "score": fit.residuals("score").x @ data.w,
            "information": fit.se.x**-2,
            "martingale": fit.residuals().to_numpy(),
        }
    found["one_step"] = rp.cox(f"{outcome} ~ x", data, ties, weights="w", max_iterations=1).coef.x
    # coxph's rule stops short of the last digits, which a second fit from there gives.
    near = rp.cox(f"{outcome} ~ x", data, ties, weights="w").coef
    return found | {"coef": rp.cox(f"{outcome} ~ x", data, ties, weights="w", init=near).coef.x}


@case(
    requirement="cox takes coxph's path from any start",
    variants={
        "right-censored": {"outcome": "Surv(time, death)", "case": {"data": PBC_TIED}},
        "start-stop": {"outcome": "Surv(start, stop, death)", "case": {"data": TIED_EPISODES}},
    },
    r="""
        library(survival)
        lapply(c(none = 0, three = 3, all = 30), function(limit) {
          fit <- suppressWarnings(coxph(reformulate(c("age", "bili"), outcome), data, init = c(0.1, -0.1),
                                        iter.max = limit))
          # Where it runs out of iterations, coxph inverts the information wrongly, so that is taken afresh.
          again <- coxph(reformulate(c("age", "bili"), outcome), data, init = coef(fit), iter.max = 0)
          list(coef = coef(fit), covariance = vcov(again), loglik = fit$loglik[2])
        })
    """,
)
def from_a_start(data: pd.DataFrame, outcome: str) -> object:
    """The first steps overshoot, and are shortened."""
    found = {}
    for name, limit in {"none": 0, "three": 3, "all": 30}.items():
        fit = rp.cox(f"{outcome} ~ age + bili", data, init={"bili": -0.1, "age": 0.1}, max_iterations=limit)
        found[name] = {"coef": fit.coef, "covariance": fit.covariance, "loglik": fit.loglik}
    return found


@case(
    requirement="cox finds a maximum that coxph's steps overshoot",
    data=Data.of(
        "150 invented rows, of which five have a rare level and nearly the first events",
        time=range(1, 151), status=[1] * 150, rare=[1, 1, 1, 1, 0, 1] + [0] * 144, x=[row % 7 for row in range(150)],
    ),
    deviation=Deviation(
        reason="coxph's first step goes far past the maximum, and it runs out of iterations on the way back.",
        right_source="coxph from a start near the maximum, run to convergence.",
        right="""
            library(survival)
            fit <- coxph(Surv(time, status) ~ rare + x, data, init = c(5, 0), eps = 1e-11)
            list(coef = coef(fit), se = sqrt(diag(vcov(fit))))
        """,
    ),
    r="""
        library(survival)
        fit <- coxph(Surv(time, status) ~ rare + x, data)
        list(coef = coef(fit), se = sqrt(diag(vcov(fit))))
    """,
)  # fmt: skip
def rare_level_with_a_large_effect(data: pd.DataFrame) -> object:
    """The estimate is finite, and far from 0."""
    fit = rp.cox("Surv(time, status) ~ rare + x", data)
    return {"coef": fit.coef, "se": fit.se}
