"""Follow-up in which `status` is 0 for censoring, or the cause of an event."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import each
from conformance.data import Data


def _rotterdam() -> pd.DataFrame:
    rows = rp.load_dataset("rotterdam").iloc[::5].reset_index(drop=True)
    status = np.where(rows["recur"] == 1, 1, 2 * rows["death"])
    time = rows["rtime"].where(rows["recur"] == 1, rows["dtime"]) + rows["pid"] / 4096
    columns = ["age", "size", "nodes", "grade", "meno", "hormon", "chemo"]
    return rows[columns].assign(time=time / 365, status=status, w=0.5 + rows["pid"] % 7 / 4, site=rows["pid"] % 40)


def _tied() -> pd.DataFrame:
    return _rotterdam().assign(time=lambda rows: np.ceil(4 * rows["time"]) / 4)


def _three_causes() -> pd.DataFrame:
    rows = _tied()
    return rows.assign(status=rows["status"].mask((rows["status"] == 1) & (rows["site"] % 3 == 0), 3))


UNTIED = Data("597 patients of rotterdam, in years, with ties broken; death competes with recurrence", _rotterdam)
TIED = Data("597 patients of rotterdam, in quarters of a year; death competes with recurrence", _tied)
THREE_CAUSES = Data("the same in quarters of a year, with a third of the recurrences as a third cause", _three_causes)
BOTH: dict[str, dict[str, Any]] = {"untied": {"case": {"data": UNTIED}}, "tied": {"case": {"data": TIED}}}

TERMS = "age + size + log1p(nodes)"
FORMULA = f"Surv(time, status, cause=1) ~ {TERMS}"

KINDS = each("kind", "CSC", "FGR")
FIT_IN_R = f"""
    library(survival); library(prodlim); library(riskRegression)
    fitted <- function(rows, terms = "{TERMS}") {{
      do.call(kind, list(as.formula(paste("Hist(time, status) ~", terms)), rows, cause = 1))
    }}
    risks <- function(fit, rows) c(predictRisk(fit, rows, 5, cause = 1))
"""


def fitted(kind: str, data: pd.DataFrame, terms: str = TERMS) -> rp.Fit:
    formula = f"Surv(time, status, cause=1) ~ {terms}"
    return rp.cause_specific_cox(formula, data) if kind == "CSC" else rp.fine_gray(formula, data)
