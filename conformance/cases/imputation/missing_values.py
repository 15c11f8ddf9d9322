"""What comes before an imputation: the pattern, the choice of predictors, and follow-up as one of them."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.datasets import SIX_TIMES
from conformance.cases.imputation.datasets import PATIENTS
from conformance.cases.strategies import resamples, trials
from conformance.data import Data
from conformance.tolerance import EXACT


@case(
    requirement="quickpred equals mice::quickpred",
    data=PATIENTS,
    strategy=resamples(PATIENTS, fewest=30),
    tolerance=EXACT,
    r="""
        chosen <- function(method) {
          unname(mice::quickpred(data, 0.1713, 0.3, include = "death", exclude = c("time", "death"), method = method))
        }
        list(default = unname(mice::quickpred(data)), spearman = chosen("spearman"), kendall = chosen("kendall"))
    """,
)
def quickpred(data: pd.DataFrame) -> object:
    """The default matrix, and with rank correlations, a least share of usable rows, and columns forced in and out."""

    def chosen(method: Any) -> object:
        matrix = rp.quickpred(
            data, mincor=0.1713, minpuc=0.3, include="death", exclude=["time", "death"], method=method
        )
        return matrix.to_numpy()

    return {"default": rp.quickpred(data).to_numpy(), "spearman": chosen("spearman"), "kendall": chosen("kendall")}


@case(
    requirement="missing_pattern equals mice::md.pattern",
    data=PATIENTS,
    strategy=resamples(PATIENTS, fewest=10),
    tolerance=EXACT,
    r="""
        found <- mice::md.pattern(data, plot = FALSE)
        patterns <- head(found, -1)
        list(columns = head(colnames(found), -1), observed = unname(patterns[, -ncol(found)]),
             rows = as.integer(rownames(patterns)), missing = unname(patterns[, ncol(found)]),
             totals = unname(found[nrow(found), -ncol(found)]))
    """,
)
def pattern(data: pd.DataFrame) -> object:
    """The patterns and the columns in mice's order, with all its margins."""
    found = rp.missing_pattern(data)
    return {
        "columns": found.table.columns.tolist(),
        "observed": found.table.to_numpy(),
        **found.table.index.to_frame().to_dict("list"),
        "totals": found.n_missing.tolist(),
    }


@case(
    requirement="nelsonaalen equals mice::nelsonaalen",
    data=Data(SIX_TIMES.description, lambda: SIX_TIMES.load().rename(columns={"status": "death"})),
    strategy=trials,
    r="""
        data$time <- survival::aeqSurv(survival::Surv(data$time, data$death))[, "time"]
        list(hazard = mice::nelsonaalen(data, time, death))
    """,
)
def hazard(data: pd.DataFrame) -> object:
    """With tied events, and censoring at their times."""
    return {"hazard": rp.nelsonaalen(rp.Surv(data.time, data.death)).to_numpy()}


@case(
    requirement="nelsonaalen is right",
    data=Data.of("six rows, one of them incomplete", time=[3, 1, 2, 2, None, 0.5], event=[0, 1, 1, 1, 1, 0]),
    evidence=Evidence.CLOSED_FORM,
    r="list(hazard = c(1/4 + 1/3 + 1/2, 1/4, 1/4 + 1/3 + 1/2, 1/4 + 1/3 + 1/2, 0))",
)
def hazard_by_hand(data: pd.DataFrame) -> object:
    """Two tied events count as if one came after the other."""
    return {"hazard": rp.nelsonaalen(rp.Surv(data.time, data.event), nan_policy="omit").to_numpy()}
