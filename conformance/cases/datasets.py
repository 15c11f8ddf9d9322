"""Data that several families of cases use."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.data import Data, OutsideData


def shipped(name: str) -> Data:
    return Data(f"{name}, whole", lambda: rp.load_dataset(name))


def with_columns(data: Data, **columns: Any) -> Data:
    """Other columns for the same rows: values, or functions of the table."""
    return Data(
        f"{data.description}, with {', '.join(columns)} set for this case", lambda: data.load().assign(**columns)
    )


def first(data: Data, n: int) -> Data:
    return Data(f"the first {n} rows of {data.description}", lambda: data.load().head(n))


def _pbc_trial() -> pd.DataFrame:
    trial = rp.load_dataset("pbc").head(312)
    return trial.assign(death=(trial["status"] == 2).astype(int))


def _pbc_binary() -> pd.DataFrame:
    trial = _pbc_trial()
    trial["y"] = ((trial["time"] <= 2000) & (trial["death"] == 1)).astype(int)
    return trial[(trial["time"] > 2000) | (trial["y"] == 1)].reset_index(drop=True)


def _tied(trial: pd.DataFrame) -> pd.DataFrame:
    coarse = {
        "age": trial["age"] // 10 * 10,
        "bili": np.ceil(trial["bili"]),
        "albumin": trial["albumin"].round(),
    }
    return trial.assign(time=400 * np.ceil(trial["time"] / 400), protime=trial["protime"].round(), **coarse)


PBC = Data("the 312 trial patients of pbc; death is status 2", _pbc_trial)
PBC_BINARY = Data("the 232 trial patients of pbc whose status at day 2000 is known; y is death by then", _pbc_binary)
PBC_TIED = Data("the pbc trial with 12 distinct times and coarse predictors", lambda: _tied(_pbc_trial()))
PBC_BINARY_TIED = Data("the 232 patients of pbc with coarse predictors", lambda: _tied(_pbc_binary()))

PBC_AND_TIED: dict[str, dict[str, Any]] = {"pbc": {}, "tied": {"case": {"data": PBC_TIED}}}
"""Variants for a case whose data are PBC."""

# fmt: off
TWENTY = Data.of(
    "20 invented rows with a binary outcome",
    y=[0, 0, 1, 0, 0, 1, 0, 1, 0, 0, 1, 1, 0, 1, 0, 1, 1, 0, 1, 1],
    x=[-1.8, -1.5, -1.2, -1.0, -0.8, -0.6, -0.5, -0.3, -0.1, 0, 0.2, 0.3, 0.5, 0.6, 0.8, 1.0, 1.2, 1.3, 1.6, 2.1],
    z=[0.4, -0.9, 0.7, 0.2, -1.3, 1.1, 0.8, -0.2, -0.6, 0.5, 1.4, -0.4, -1.0, 0.9, 0.1, 0.3, -0.7, 0.6, 1.2, -0.1],
)
UNTIED = Data.of(
    "24 invented rows of follow-up, with no ties",
    time=[2, 3, 5, 6, 8, 9, 11, 12, 14, 15, 17, 18, 20, 22, 23, 25, 27, 30, 32, 35, 36, 38, 41, 44],
    status=[1, 1, 0, 1, 1, 0, 1, 1, 0, 1, 1, 0, 1, 0, 1, 1, 0, 1, 0, 1, 0, 0, 1, 0],
    x=[1.9, 0.4, 0.8, 1.3, -0.2, 0.1, 1.6, 0.7, -0.9, -0.5, 1.1, 0.3,
       0.2, -1.2, 0.9, -0.7, 0.5, -0.1, -1.5, 0.6, -0.4, -1.1, -0.8, -0.3],
    z=[0.3, -1.4, 0.6, 0.9, 1.1, -0.2, -0.4, -0.8, 0.5, 1.2, -0.9, -1.1,
       0.6, 0.1, -0.3, 0.7, 1.3, 0.2, 0.4, -0.8, -0.5, 1.0, -0.1, -1.4],
)
SIX_TIMES = Data.of(
    "24 invented rows of follow-up, on six times",
    time=[1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 3, 4, 4, 4, 4, 5, 5, 5, 5, 6, 6, 6, 6],
    status=[1, 1, 0, 1, 1, 0, 0, 1, 1, 1, 0, 0, 1, 1, 0, 0, 1, 0, 1, 0, 1, 0, 0, 0],
    x=[3, 2, 1, 3, 1, 2, 0, 2, 0, 3, 1, 1, 2, 1, 0, 3, 1, 0, 2, 1, 0, 0, 2, 1],
)
# fmt: on

SEPARATED = with_columns(TWENTY, y=[0] * 10 + [1] * 10)
NO_EVENTS_IN_G = with_columns(UNTIED, g=lambda data: ((data.time > 20) & (data.status == 0)).astype(int))
NEAR_EQUAL = with_columns(
    SIX_TIMES,
    time=[0.1] * 3 + [0.2] * 4 + [0.3] * 2 + [3 * 0.1] * 3 + [0.4] * 4 + [0.5] * 4 + [0.6] + [6 * 0.1] * 3,
)

_COLUMNS = ["time", "status_num", "age", "size", "ncat", "hr_status"]
_VALIDATION = OutsideData(
    "the 1000 women of van Geloven et al.'s validation data",
    "van-geloven-validation.rds",
    "16006994a963dad458203c9fde1b178fa54add975b1c3409a3567f955ced71db",
    lambda path: rp.read_table(path)[_COLUMNS].assign(development=False),
)
VAN_GELOVEN = OutsideData(
    "the 1000 women of van Geloven et al.'s development data, and the 1000 of their validation data",
    "van-geloven-development.rds",
    "0e213f718f27a05a409426891b82529ff1395ec17c6eca117ca359389d400bda",
    lambda path: pd.concat(
        [rp.read_table(path)[_COLUMNS].assign(development=True), _VALIDATION.load(path.parent)], ignore_index=True
    ),
)

TUTORIAL = "A published tutorial's output of nricens on the pbc trial"
