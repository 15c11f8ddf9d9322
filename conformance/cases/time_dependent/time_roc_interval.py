"""Left and interval censoring, against cenROC and survreg."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case, each
from conformance.cases.datasets import PBC, PBC_TIED
from conformance.cases.r_code import PAIRS_IN_R, in_r
from conformance.cases.strategies import resamples
from conformance.cases.tolerances import ICENREG
from conformance.data import Data
from conformance.tolerance import ITERATIVE

INTERVAL = "interval_time_roc weighs each row by its chance of being a case"


def _yearly(trial: pd.DataFrame) -> pd.DataFrame:
    closes = 365 * np.ceil(trial["time"] / 365)
    return trial.assign(
        left=trial["time"].mask(trial["death"] == 1, closes - 365), right=closes.where(trial["death"] == 1, np.inf)
    )


def _mixed() -> pd.DataFrame:
    trial = _yearly(PBC.load())
    exact = (trial["death"] == 1) & (trial["id"] % 4 == 0)
    return trial.assign(left=trial["left"].mask(exact, trial["time"]), right=trial["right"].mask(exact, trial["time"]))


YEARLY = Data("the pbc trial, with each death known only to the year", lambda: _yearly(PBC.load()))
YEARLY_TIED = Data("the tied pbc trial, with each death known only to the year", lambda: _yearly(PBC_TIED.load()))
MIXED = Data("the pbc trial, with a quarter of the deaths exact and the others known only to the year", _mixed)

INTROC_IN_R = """
    library(survival); library(icenReg)
    fit <- cenROC::IntROC(data$left, data$right, log(data$bili), 2000, plot = "FALSE")
"""


@case(
    requirement=INTERVAL,
    data=YEARLY,
    variants={"pbc": {}, "tied": {"case": {"data": YEARLY_TIED}}},
    tolerance=ICENREG,
    deviation=Deviation(
        reason="IntROC ranks tied markers by row order, scores each row against itself, and rounds to four decimals.",
        right_source="IntROC's own weights, with ties and a row against itself counting a half.",
        right=in_r(PAIRS_IN_R, INTROC_IN_R, "list(auc = area(data$bili, fit$Dt, 1 - fit$Dt))"),
    ),
    r=in_r(
        INTROC_IN_R,
        """
        list(auc = fit$AUC$AUC, sensitivity = weighted.mean(log(data$bili) > 0.5, fit$Dt),
             specificity = weighted.mean(log(data$bili) <= 0.5, 1 - fit$Dt))
        """,
    ),
)
def introc(data: pd.DataFrame) -> object:
    """The weights are those of cenROC's Weibull model, as the accuracy at a cut-off shows. The area is not."""
    result = rp.interval_time_roc(data.left, data.right, np.log(data.bili), 2000, cutoff=0.5, n_boot=0)
    assert result.accuracy is not None
    sensitivity, specificity = result.accuracy.estimate.iloc[:2]
    return {"auc": result[2000].value, "sensitivity": sensitivity, "specificity": specificity}


@case(
    requirement=INTERVAL,
    data=MIXED,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    variants={"weibull": {"distribution": "weibull", "case": {"strategy": resamples(MIXED, fewest=200)}}}
    | each("distribution", "lognormal", "loglogistic"),
    r=in_r(
        PAIRS_IN_R,
        """
        library(survival)
        data <- subset(data, !is.na(copper))
        auc <- function(rows) with(rows, {
            fit <- survreg(Surv(replace(left, left == 0, NA), replace(right, right == Inf, NA), type = "interval2") ~
                           log(copper), dist = distribution, control = survreg.control(rel.tolerance = 1e-13))
            risk <- function(t) psurvreg(t, fit$linear.predictors, fit$scale, distribution)
            ahead <- ifelse(right == Inf, 1, risk(right)) - risk(left)
            w <- ifelse(right <= 2000, 1, ifelse(left >= 2000, 0, (risk(2000) - risk(left)) / ahead))
            area(copper, w, 1 - w)
        })
        set.seed(6)
        draws <- replicate(10, auc(data[sample(nrow(data), replace = TRUE), ]))
        list(estimate = auc(data), se = sd(draws), lower = unname(quantile(draws, 0.1)),
             upper = unname(quantile(draws, 0.9)))
        """,
    ),
)
def survreg(data: pd.DataFrame, distribution: Any) -> object:
    """Exact, left-, right- and interval-censored times together, with survreg's fit in each resample."""
    left, right, x = data.left, data.right, np.log(data.copper)
    return rp.interval_time_roc(
        left, right, x, 2000, distribution=distribution, n_boot=10, seed=6, level=0.8, nan_policy="omit"
    ).to_frame()
