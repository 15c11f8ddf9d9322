"""The NRI of two Weibull fits."""

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case
from conformance.cases.datasets import PBC, UNTIED, with_columns
from conformance.cases.r_code import in_r
from conformance.cases.strategies import resamples

NRI = "nri_from_fits takes Weibull fits"

PBC_RENAMED = with_columns(
    PBC,
    time=lambda data: data.time / 100,
    status=lambda data: data.death,
    x=lambda data: data.bili,
    z=lambda data: data.albumin,
)

WEIBULL_RISKS_IN_R = """
    library(survival)
    risk <- function(formula, rows) with(survreg(formula, rows), pweibull(19, 1 / scale, exp(linear.predictors)))
    nri <- function(rows) {
        capture.output(result <- nricens::nricens(
            time = rows$time, event = rows$status, p.std = risk(Surv(time, status) ~ x, rows),
            p.new = risk(Surv(time, status) ~ x + z, rows), t0 = 19, cut = c(0.3, 0.6), niter = 0, msg = FALSE))
        result$nri[, 1]
    }
"""


@case(
    requirement=NRI,
    data=UNTIED,
    deviation=Deviation(
        reason="Given survreg fits, nricens exponentiates times that are on their own scale already, and refits.",
        right_source="The fits' risks by pweibull, passed to nricens as risks with the real times.",
        right=in_r(WEIBULL_RISKS_IN_R, "list(nri = nri(data), risk = risk(Surv(time, status) ~ x, data))"),
    ),
    r="""
        library(survival)
        old <- survreg(Surv(time, status) ~ x, data, x = TRUE)
        new <- survreg(Surv(time, status) ~ x + z, data, x = TRUE)
        capture.output(result <- nricens::nricens(mdl.std = old, mdl.new = new, t0 = 19, cut = c(0.3, 0.6), niter = 0,
                                                  msg = FALSE))
        list(nri = result$nri[, 1], risk = unname(c(result$p.std)))
    """,
)
def nricens_exponentiates_time(data: pd.DataFrame) -> object:
    """The NRI of two Weibull fits."""
    old, new = (rp.weibull(f"Surv(time, status) ~ {terms}", data) for terms in ("x", "x + z"))
    result = rp.nri_from_fits(old, new, cuts=[0.3, 0.6], horizon=19, n_boot=0)
    return {"nri": result.to_frame().estimate.tolist(), "risk": result.rows.old}


@case(
    requirement=NRI,
    data=PBC_RENAMED,
    strategy=resamples(PBC_RENAMED),
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        WEIBULL_RISKS_IN_R,
        """
        set.seed(1)
        list(replicates = t(replicate(10, nri(data[floor(nrow(data) * runif(nrow(data))) + 1, ]))))
        """,
    ),
)
def refitted_in_each_resample(data: pd.DataFrame) -> object:
    """Both Weibull fits are made anew in each of the resamples that nricens would draw."""
    old, new = (rp.weibull(f"Surv(time, status) ~ {terms}", data) for terms in ("x", "x + z"))
    result = rp.nri_from_fits(old, new, cuts=[0.3, 0.6], horizon=19, n_boot=10, seed=1)
    return {"replicates": result.replicates[result.to_frame().index].to_numpy()}
