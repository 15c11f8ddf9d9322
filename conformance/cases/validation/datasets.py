"""The models of pbc that the cases of internal validation share."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.cases.datasets import PBC_BINARY

TERMS = "age + bili + albumin + protime"
LOGISTIC: dict[str, Any] = {"formula": f"y ~ {TERMS}", "case": {"data": PBC_BINARY}}
COX: dict[str, Any] = {"formula": f"Surv(time, death) ~ {TERMS}"}
RICH = "rcs(age, 4) + log(bili) * sex + spiders + trt"


def fit_like_rms(formula: str, data: pd.DataFrame) -> Any:
    """The fit that RMS_FIT_IN_R makes."""
    return rp.cox(formula, data, like="cph") if "Surv" in formula else rp.logistic(formula, data, like="lrm")
