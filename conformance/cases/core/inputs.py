"""The data sets, and how follow-up is read."""

import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, Refusal, case
from conformance.cases.datasets import PBC
from conformance.cases.strategies import resamples
from conformance.data import NO_DATA, Data
from conformance.tolerance import EXACT

SURV = "Surv reads times and event codes as survival::Surv does"


@case(
    requirement="The data sets are R's, with their types and level order",
    data=NO_DATA,
    tolerance=EXACT,
    r="""
        sets <- list(pbc = survival::pbc, pbcseq = survival::pbcseq, rotterdam = survival::rotterdam,
                     gbsg = survival::gbsg, mgus2 = survival::mgus2, lung = survival::lung,
                     nwtco = survival::nwtco, colon = survival::colon, aSAH = pROC::aSAH)
        lapply(sets, function(set) list(missing = colSums(is.na(set)), last = sapply(tail(set, 1), as.numeric)))
    """,
)
def datasets(data: pd.DataFrame) -> object:
    """Each data set's missing values and last row, with a factor as its level's number."""
    summaries = {}
    for name in rp.list_datasets().index:
        table = rp.load_dataset(name)
        numbers = table.apply(lambda column: column.cat.codes + 1 if column.dtype == "category" else column)
        summaries[name] = {"missing": table.isna().sum(), "last": numbers.astype(float).iloc[-1]}
    return summaries


@case(
    requirement=SURV,
    data=Data.of(
        "times that differ by rounding error, and by a little more",
        time=[0.3, 0.1 + 0.2, 0.3 + 1e-9, 0.3 + 1e-4, 1000, 1000 + 1e-6, 1000 + 1e-3, 0],
        status=[2, 1, 2, 2, 1, 2, 1, 2],
    ),
    tolerance=EXACT,
    r="""
        surv <- survival::aeqSurv(survival::Surv(data$time, data$status))
        list(time = surv[, "time"], status = surv[, "status"])
    """,
)
def near_equal_times(data: pd.DataFrame) -> object:
    """Times that are equal up to rounding error are merged, and 1/2 means censored/event."""
    return rp.Surv(data.time, data.status).to_frame()


@case(
    requirement=SURV,
    data=PBC,
    strategy=resamples(PBC),
    evidence=Evidence.CLOSED_FORM,
    tolerance=EXACT,
    r="list(status = c(0, 2, 1)[data$status + 1], from_text = c(0, 2, 1)[data$status + 1])",
)
def competing_risks(data: pd.DataFrame) -> object:
    """With a cause, that event is 1, any other event 2, and censoring 0."""
    text = data.status.map({0: "alive", 1: "transplant", 2: "dead"})
    return {
        "status": rp.Surv(data.time, data.status, cause=2).status,
        "from_text": rp.Surv(data.time, text, cause="dead", censored="alive").status,
    }


@case(
    requirement=SURV,
    data=PBC,
    refusal=Refusal(
        "codes 0, 1, 2.*cause=", "Given codes 0, 1 and 2, R reads 1 as censored and makes every 0 missing."
    ),
    r="list(missing = sum(is.na(survival::Surv(data$time, data$status))))",
)
def three_codes(data: pd.DataFrame) -> object:
    """Three event codes and no cause."""
    return rp.Surv(data.time, data.status)
