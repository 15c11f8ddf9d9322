"""Incomplete data, and what turns imputations into numbers on both sides."""

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.data import Data


def _patients() -> pd.DataFrame:
    pbc = rp.load_dataset("pbc").iloc[::3].reset_index(drop=True)
    row = np.arange(len(pbc))
    return pd.DataFrame(
        {
            "time": pbc["time"],
            "death": (pbc["status"] == 2).astype(int),
            "age": pbc["age"],
            "albumin": pbc["albumin"].mask(row % 9 == 2),
            "chol": pbc["chol"],
            "copper": pbc["copper"],
            "sex": pd.Categorical(pbc["sex"].mask(row % 8 == 1), ["m", "f"]),
            "hepato": pbc["hepato"].astype("boolean"),
            "edema": pd.Categorical(pbc["edema"].map({0: "no", 0.5: "mild", 1: "marked"}).mask(row % 7 == 3), _EDEMA),
            "stage": pd.Categorical(pbc["stage"].map("{:g}".format).mask(row % 6 == 4), list("1234"), ordered=True),
        }
    )


_EDEMA = ["no", "mild", "marked"]
PATIENTS = Data("every third patient of pbc, with further values removed from columns of each kind", _patients)
NUMBERS = Data("the numeric columns of every third patient of pbc", lambda: _patients().iloc[:, :6])
BINARY = Data("the numeric and binary columns of every third patient of pbc", lambda: _patients().iloc[:, :8])

R_VALUES = """
        values <- function(imp) {
          filled <- function(table) data.matrix(table)[is.na(imp$data)]
          unname(unlist(lapply(mice::complete(imp, "all"), filled)))
        }
"""


def values(imputation: rp.Imputation) -> list[float]:
    """The imputed values by data set, column and row, with a factor's levels counted from 1."""
    return filled(imputation.datasets, imputation.data)


def filled(datasets: list[pd.DataFrame], data: pd.DataFrame) -> list[float]:
    found: list[float] = []
    for dataset in datasets:
        for name, column in dataset.loc[:, data.isna().any()].items():
            numbers = column.cat.codes + 1 if column.dtype == "category" else column
            found += numbers.where(column.notna())[data[name].isna()].astype(float).tolist()
    return found
