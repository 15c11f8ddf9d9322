"""The models and cohorts that the cases of updating share."""

import numpy as np
import pandas as pd
from scipy import special

import pyimpl as rp
from conformance.cases.datasets import with_columns
from conformance.data import Data

ASAP = {
    "(Intercept)": -7.57711770,
    "age": 0.04666357,
    "sex": -0.57611693,
    "log(AFP)": 0.42243533,
    "log(`PIVKA-II`)": 1.10518910,
}
"""The ASAP model for hepatocellular carcinoma. Its patients are not public."""


def _liver(n: int = 500) -> pd.DataFrame:
    stream = rp.RandomStream(2019)
    age, sex = stream.rnorm(n, mean=55, sd=11).round(), 1 * (stream.runif(n) < 0.3)
    afp, pivka = (np.exp(stream.rnorm(n, mean=mean, sd=sd)).round(1) + 0.1 for mean, sd in ((2.5, 1.6), (3.6, 1.1)))
    albumin, cause = stream.rnorm(n, mean=39, sd=5).round(), stream.sample(["HBV", "HCV", "other"], n, replace=True)
    log_odds = -2.4 + 0.03 * age - 0.3 * sex + 0.6 * np.log(afp) + 0.5 * np.log(pivka) - 0.09 * albumin
    columns = {"age": age, "sex": sex, "AFP": afp, "PIVKA-II": pivka, "albumin": albumin, "cause": cause}
    hcc = stream.runif(n) < special.expit(log_odds)
    return pd.DataFrame({**columns, "hcc": 1 * hcc, "day": np.sort(stream.indices(1000, n, replace=True))})


def _breast() -> pd.DataFrame:
    rotterdam, gbsg = rp.load_dataset("rotterdam"), rp.load_dataset("gbsg")
    rotterdam["time"] = rotterdam["rtime"].where(rotterdam["recur"] == 1, rotterdam["dtime"])
    rotterdam["status"] = rotterdam["recur"] | rotterdam["death"]
    gbsg["time"] = gbsg["rfstime"].astype(float)
    gbsg["size"] = pd.cut(gbsg["size"], [0, 20, 50, np.inf], labels=["<=20", "20-50", ">50"], ordered=False)
    both = pd.concat([rotterdam.assign(cohort="rotterdam"), gbsg.assign(cohort="gbsg")], ignore_index=True)
    both["grade3"] = 1 * (both["grade"] == 3)
    return both[["cohort", "year", "time", "status", "age", "meno", "size", "grade3", "nodes", "pgr", "er", "hormon"]]


LIVER = Data("500 simulated patients for the ASAP model, whose true model is another", _liver)
WORDED_LIVER = with_columns(
    LIVER,
    hcc=lambda data: data.hcc.map({0: "no", 1: "yes"}),
    AFP=lambda data: data.AFP.mask(data.age < 28),
    albumin=lambda data: data.albumin.mask(data.age < 30),
)
BREAST = Data("rotterdam and gbsg, stacked, with recurrence or death as the event", _breast)


def breast_model(data: pd.DataFrame) -> tuple[rp.CoxFit, pd.DataFrame]:
    """The model developed on rotterdam, and the rows of gbsg."""
    formula = "Surv(time, status) ~ age + meno + size + grade3 + log1p(nodes) + hormon"
    return rp.cox(formula, data[data["cohort"] == "rotterdam"]), data[data["cohort"] == "gbsg"]
