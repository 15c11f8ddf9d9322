"""Follow-up with predicted risks: time, status (2 is a competing event), and the risks of two rough models."""

from __future__ import annotations

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.cases.datasets import UNTIED, with_columns
from conformance.data import Data


def _cohort(time: object, status: object, odds: pd.Series[float], other_odds: pd.Series[float]) -> pd.DataFrame:
    return pd.DataFrame(
        {"time": time, "status": status, "risk": odds / (1 + odds), "other": other_odds / (1 + other_odds)}
    )


def _gbsg() -> pd.DataFrame:
    rows = rp.load_dataset("gbsg").head(400)
    odds = (rows["nodes"] + 2) * (rows["size"] + 30) * (rows["pgr"] + 300) / (rows["pgr"] + 60) / 1500
    return _cohort((rows["rfstime"] + rows["pid"] / 4096) / 365, rows["status"], odds, rows["size"] / 30)


def _gammopathy() -> pd.DataFrame:
    rows = rp.load_dataset("mgus2").dropna(subset="hgb").head(400).reset_index(drop=True)
    status = np.where(rows["pstat"] == 1, 2, rows["death"]).astype(int)
    # Few of these patients were censored early, so a second, independent censoring is added.
    time, leaves = rows["ptime"] + rows["id"] / 4096, rows["id"] * 37 % 150 + 0.5 + rows["id"] / 4096
    odds = rows["age"] * rows["age"] * rows["age"] / (rows["hgb"] * rows["hgb"]) / 3500
    return _cohort(np.minimum(time, leaves) / 12, status * (time <= leaves), odds, rows["age"] / 110)


def _tied(cohort: pd.DataFrame) -> pd.DataFrame:
    coarse = {name: np.clip(np.round(20 * cohort[name]), 1, 19) / 20 for name in ("risk", "other")}
    return cohort.assign(time=np.ceil(2 * cohort["time"]) / 2, **coarse)


GBSG = Data("400 patients of gbsg, in years, with ties in time broken, and invented risks", _gbsg)
GBSG_TIED = Data("400 patients of gbsg, in half years, with invented risks in steps of 0.05", lambda: _tied(_gbsg()))
GAMMOPATHY = Data(
    "400 patients of mgus2, in years, with ties broken and censoring added; progression competes with death",
    _gammopathy,
)
GAMMOPATHY_TIED = Data(
    "400 patients of mgus2, in half years, with censoring added; progression competes with death",
    lambda: _tied(_gammopathy()),
)

UNTIED_RISKS = with_columns(UNTIED, risk=lambda data: (data.x + 2) / 4)
SEVEN = Data.of(
    "seven invented rows, with ties in time and in risk",
    time=[1, 2, 2, 2, 3, 4, 5],
    status=[1, 1, 1, 0, 1, 0, 0],
    risk=[0.8, 0.6, 0.4, 0.4, 0.2, 0.5, 0.1],
)
SIX_COMPETING = Data.of(
    "six invented rows, with a competing event",
    time=[1, 2, 3, 4, 5, 6],
    status=[1, 2, 0, 1, 0, 0],
    risk=[0.7, 0.5, 0.3, 0.4, 0.2, 0.1],
)

ONE_CAUSE = {"untied": {"case": {"data": GBSG}}, "tied": {"case": {"data": GBSG_TIED}}}
TWO_CAUSES = {"untied": {"case": {"data": GAMMOPATHY}}, "tied": {"case": {"data": GAMMOPATHY_TIED}}}
ALL_FOUR = ONE_CAUSE | {f"competing-{name}": variant for name, variant in TWO_CAUSES.items()}
