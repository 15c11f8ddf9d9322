"""The cumulative hazard and its survival curve, against survfit."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case, each
from conformance.cases.datasets import PBC_TIED
from conformance.data import Data

SURVFIT = "fleming_harrington equals survfit with stype = 2 to 10 digits"


@case(
    requirement=SURVFIT,
    data=PBC_TIED,
    variants=each("ties", "breslow", "efron"),
    r="""
        library(survival)
        ctype <- if (ties == "efron") 2 else 1
        columns <- function(fit) with(summary(fit, c(1000, 3000)), unname(cbind(surv, std.err, lower, upper, cumhaz)))
        weighted <- survfit(Surv(time * (id %% 3) / 4, time, death) ~ 1, data, weights = age / 40, stype = 2,
                            ctype = ctype, start.time = 500)
        list(groups = columns(survfit(Surv(time, death) ~ trt, data, stype = 2, ctype = ctype, conf.type = "log-log")),
             weighted = with(summary(weighted, c(1000, 3000)), unname(cbind(surv, surv * std.chaz))),
             counted = columns(survfit(Surv(time, death) ~ 1, data, weights = stage, stype = 2, ctype = ctype,
                                       conf.int = 0.9)))
    """,
)
def fleming_harrington(data: pd.DataFrame, ties: Any) -> object:
    """By group; with sampling weights and late entry; and with weights that count patients."""
    surv, late = rp.Surv(data.time, data.death), rp.Surv(data.time, data.death, entry=data.time * (data.id % 3) / 4)
    curves = {
        "groups": rp.fleming_harrington(surv, data.trt, ties=ties, interval="log-log", nan_policy="omit"),
        "counted": rp.fleming_harrington(
            surv, weights=data.stage, ties=ties, interval="log", level=0.9, like="survfit"
        ),
    }
    weighted = rp.fleming_harrington(late, weights=data.age / 40, ties=ties, start=500).at([1000, 3000])
    found = {name: curve.at([1000, 3000]).to_numpy() for name, curve in curves.items()}
    return found | {"weighted": weighted[["survival", "se"]].to_numpy()}


@case(
    requirement=SURVFIT,
    data=PBC_TIED,
    deviation=Deviation(
        "With robust errors, survfit confuses the error of the curve with that of its logarithm, if just one of stype "
        "and ctype is 2. Under stype = 2 its errors are too large by a factor of 1 / S, and under ctype = 2 too small.",
        "each row's influence on the curve, from the same fit",
        """
        library(survival)
        fit <- survfit(Surv(time, death) ~ 1, data, weights = age / 40, stype = 2, influence = 1)
        list(se = sqrt(colSums(fit$influence.surv^2)))
        """,
    ),
    r="""
        library(survival)
        list(se = summary(survfit(Surv(time, death) ~ 1, data, weights = age / 40, stype = 2), censored = TRUE)$std.err)
    """,
)
def robust_error_on_the_wrong_scale(data: pd.DataFrame) -> object:
    """Weights that are not whole make the errors robust."""
    curve = rp.fleming_harrington(rp.Surv(data.time, data.death), weights=data.age / 40, ties="breslow")
    return {"se": curve.table.se.to_numpy()}


@case(
    requirement=SURVFIT,
    data=Data.of("seven events, with ties", time=[1, 2, 2, 3, 5, 5, 8], status=[1] * 7),
    evidence=Evidence.CLOSED_FORM,
    r="""
        hazard <- cumsum(1 / 7:1)[c(1, 3, 4, 6, 7)]
        list(hazard = hazard, se = exp(-hazard) * sqrt(cumsum(1 / (7:1)^2)[c(1, 3, 4, 6, 7)]))
    """,
)
def harmonic_sums(data: pd.DataFrame) -> object:
    """With no censoring the hazard is a part of the harmonic series, however the events are tied."""
    table = rp.fleming_harrington(rp.Surv(data.time, data.status)).table
    return {"hazard": table.cumulative_hazard.to_numpy(), "se": table.se.to_numpy()}


@case(
    requirement=SURVFIT,
    data=PBC_TIED,
    evidence=Evidence.TRANSCRIPTION,
    r="""
        library(survival)
        fit <- survfit(Surv(time, death) ~ 1, data, weights = age / 40, stype = 2, influence = 1)
        widths <- diff(pmin(c(fit$time, Inf), 3000))
        list(mean = c(fit$time[1] + sum(fit$surv * widths), sqrt(sum((fit$influence.surv %*% widths)^2))))
    """,
)
def restricted_mean(data: pd.DataFrame) -> object:
    """Under sampling weights, its error comes from each row's influence on the curve."""
    curve = rp.fleming_harrington(rp.Surv(data.time, data.death), weights=data.age / 40, ties="breslow")
    assert isinstance(curve, rp.FlemingHarrington)
    mean = curve.restricted_mean(3000)
    return {"mean": np.array([mean.value, mean.se])}
