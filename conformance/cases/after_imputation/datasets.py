"""Imputed data sets in mice's long form, so that the analysis is compared apart from the imputation."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.cases.datasets import PBC
from conformance.cases.strategies import resamples
from conformance.data import Data

_COLUMNS = ["time", "status", "death", "stage", "age", "bili", "albumin", "sex", "grade"]


def hot_deck(rows: pd.DataFrame, m: int = 5) -> pd.DataFrame:
    """The rows with a quarter of bili and of grade deleted, as `imp` 0; then m times, filled from random others."""
    grade = pd.cut(rows["protime"], [0, 10.2, 11, 99], labels=["low", "middle", "high"], ordered=False)
    rows, stream, n = rows.assign(grade=grade)[_COLUMNS], rp.RandomStream(1), len(rows)
    gaps = {name: stream.runif(n) < 0.25 for name in ("bili", "grade")}
    tables = [rows.assign(**{name: rows[name].mask(gap) for name, gap in gaps.items()})]
    for _ in range(m):
        donors = {
            name: np.flatnonzero(~gap)[stream.indices(int((~gap).sum()), n, replace=True)] for name, gap in gaps.items()
        }
        taken = {name: np.where(gaps[name], donors[name], np.arange(n)) for name in gaps}
        tables.append(rows.assign(**{name: rows[name].array.take(taken[name]) for name in gaps}))
    return pd.concat([table.assign(imp=k) for k, table in enumerate(tables)], ignore_index=True)


def completed(data: pd.DataFrame) -> list[pd.DataFrame]:
    return [table.reset_index(drop=True) for k, table in data.groupby("imp") if k]


def imputed_trials() -> Any:
    """For fuzzing: resamples of the trial, with 3 to 8 imputations."""
    from hypothesis import strategies as st

    return st.builds(hot_deck, resamples(PBC, fewest=150)(), st.integers(3, 8))


IMPUTED = Data(
    "the first 200 patients of pbc, with a quarter of bili and of a grade of protime deleted and filled in five times",
    lambda: hot_deck(PBC.load().head(200)),
)
COMPLETED_IN_R = "sets <- split(data, data$imp)[-1]"
