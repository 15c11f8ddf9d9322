"""Follow-up in episodes, for the cases of start-stop fits."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.data import Data


def _episodes(grid: int) -> pd.DataFrame:
    visits = rp.load_dataset("pbcseq").query("id <= 150")
    visits = visits.assign(start=visits.day // grid * grid, end=-(-visits.futime // grid) * grid)
    visits = visits[visits.start < visits.end].drop_duplicates(["id", "start"])
    following = visits.groupby("id").start.shift(-1)
    visits = visits.assign(stop=following.fillna(visits.end), death=1 * (following.isna() & (visits.status == 2)))
    # Every third patient enters at the second visit.
    visits = visits[(visits.id % 3 > 0) | (visits.start > 0)].reset_index(drop=True)
    columns = ["id", "start", "stop", "death", "age", "sex", "bili", "albumin", "protime", "edema", "trt"]
    return visits[columns].assign(whole=1 + visits.id % 3, share=np.sqrt(1 + visits.id % 5))


EPISODES = Data("150 patients of pbcseq from visit to visit, a third of whom enter late", lambda: _episodes(1))
TIED_EPISODES = Data("the episodes of 150 patients of pbcseq, on a grid of 300 days", lambda: _episodes(300))

BOTH_TIES: dict[str, dict[str, Any]] = {
    "untied": {"ties": "efron"},
    **{ties: {"ties": ties, "case": {"data": TIED_EPISODES}} for ties in ("efron", "breslow")},
}
"""Variants for a case whose data are EPISODES."""
