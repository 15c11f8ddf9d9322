"""The NRI and the IDI of two ordinal fits."""

import pandas as pd

import pyimpl as rp
from conformance.case import case
from conformance.cases.datasets import PBC
from conformance.tolerance import ITERATIVE


@case(
    requirement="nri_from_fits and idi_from_fits take ordinal fits",
    data=PBC,
    tolerance=ITERATIVE,
    r="""
        risk <- function(formula) predict(rms::lrm(formula, data, eps = 1e-10), type = "fitted")[, "y>=3"]
        gain <- Hmisc::improveProb(risk(stage ~ age), risk(stage ~ age + albumin), data$stage >= 3)
        list(nri = gain$nri, idi = gain$idi)
    """,
)
def from_a_level(data: pd.DataFrame) -> object:
    """The event is a stage of 3 or more."""
    old, new = (rp.proportional_odds(f"stage ~ {terms}", data) for terms in ("age", "age + albumin"))
    return {
        "nri": rp.nri_from_fits(old, new, min_change=0, n_boot=0, positive=3)["nri"].value,
        "idi": rp.idi_from_fits(old, new, n_boot=0, positive=3)["idi"].value,
    }
