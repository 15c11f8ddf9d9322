"""Simulated data of any size n, the same in every run."""

import numpy as np
import pandas as pd
from scipy import signal, special

import pyimpl as rp

TEN_TERMS = [f"x{k}" for k in range(10)]
TRIAL_TERMS = ["age", "bili", "albumin", "protime"]
REGISTRY_TERMS = "rcs(age, 5) * sex + rcs(bmi, 4) + rcs(creatinine, 4) + stage * treated + centre + diabetes"
"""30 coefficients."""


def binary(n: int) -> pd.DataFrame:
    """An outcome y, risks p that are too low, and the risks of an `old` model that knows less."""
    rng = np.random.default_rng(1)
    logit = rng.normal(-0.7, 2.4, n)
    y = 1 * (rng.random(n) < special.expit(0.7 + 0.9 * logit))
    return pd.DataFrame({"y": y, "p": special.expit(logit), "old": special.expit(rng.normal(0.7 * logit))})


def cohort(n: int) -> pd.DataFrame:
    """Hazards proportional to exp(marker), no ties, and a quarter censored. In `cause`, a tenth of events compete.

    `risk` is the true one by time 1, and `old` that of a model that knows less.
    """
    rng = np.random.default_rng(1)
    marker = rng.normal(size=n)
    event_time, censoring = rng.exponential(np.exp(-marker)), rng.exponential(3, n)
    status = 1 * (event_time <= censoring)
    cause = status * (1 + (rng.random(n) < 0.1))
    # Past 3.6, the risk would round to 1.
    risk, old = (-np.expm1(-np.exp(x.clip(max=3))) for x in (marker, rng.normal(0.7 * marker, 0.5)))
    columns = {"status": status, "cause": cause, "marker": marker, "risk": risk, "old": old}
    return pd.DataFrame({"time": np.minimum(event_time, censoring), **columns})


def surv(rows: pd.DataFrame) -> rp.Surv:
    return rp.Surv(rows["time"], rows["status"])


def competing(rows: pd.DataFrame) -> rp.Surv:
    return rp.Surv(rows["time"], rows["cause"], cause=1)


def visits(n: int) -> pd.DataFrame:
    """The cohort, with each event known only to lie between two visits, which are 0.75 apart."""
    rows = cohort(n)
    closes, event = 0.75 * np.ceil(rows["time"] / 0.75), rows["status"] == 1
    left, right = rows["time"].mask(event, closes - 0.75), closes.where(event, np.inf)
    return pd.DataFrame({"left": left, "right": right, "marker": rows["marker"]})


def ten_terms(n: int) -> pd.DataFrame:
    """Normal predictors, a binary outcome y, and follow-up in whole days."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(n, 10))
    lp = x @ np.linspace(-0.5, 0.5, 10)
    death, censoring = rng.exponential(2000 * np.exp(-lp)), rng.uniform(0, 4000, n)
    outcomes = {"y": 1 * (rng.random(n) < special.expit(lp - 1)), "status": 1 * (death <= censoring)}
    return pd.DataFrame(x, columns=TEN_TERMS).assign(**outcomes, time=np.ceil(np.minimum(death, censoring)))


def candidates(n: int, p: int = 50) -> pd.DataFrame:
    """An outcome y, follow-up in whole days, and then p measurements, of which ten matter.

    Neighbours correlate by 0.5, and the means lie up to three standard deviations from 0, as clinical ones do.
    """
    rng = np.random.default_rng(1)
    x = signal.lfilter([np.sqrt(0.75)], [1, -0.5], rng.normal(size=(n, p)))
    lp = x[:, :50:5] @ np.linspace(-0.6, 0.6, 10)
    death, censoring = rng.exponential(2000 * np.exp(-lp)), rng.uniform(0, 4000, n)
    outcomes = {"y": 1 * (rng.random(n) < special.expit(lp - 1)), "status": 1 * (death <= censoring)}
    measured = pd.DataFrame(x + np.arange(p) % 4).add_prefix("x")
    return pd.concat([pd.DataFrame(outcomes).assign(time=np.ceil(np.minimum(death, censoring))), measured], axis=1)


def staged(n: int) -> pd.DataFrame:
    """Two of those predictors, with a `stage` as text, and a `centre` for each hundred rows."""
    stage = np.random.default_rng(2).choice(["I", "II", "III", "IV"], n)
    return ten_terms(n)[["y", "time", "status", "x0", "x1"]].assign(stage=stage, centre=np.arange(n) // 100)


def trial(n: int) -> pd.DataFrame:
    """The columns of the pbc trial, with follow-up in whole days. y is death by day 2000."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(n, 4))
    death, censoring = rng.exponential(5000 * np.exp(-x @ [0.4, 0.8, -0.5, 0.2])), rng.uniform(0, 5000, n)
    return pd.DataFrame(x, columns=TRIAL_TERMS).assign(
        time=np.ceil(np.minimum(death, censoring)), death=1 * (death <= censoring), y=1 * (death < 2000)
    )


def registry(n: int) -> pd.DataFrame:
    """Patients for a realistic model, `REGISTRY_TERMS`: an outcome y, and follow-up in whole days with many ties.

    In `cause`, a fifth of the events compete. `risk` is near the true one by day 1826.
    """
    rng = np.random.default_rng(1)
    age, bmi, creatinine = rng.normal(62, 12, n).round(), rng.normal(27, 4, n).round(1), rng.lognormal(4.4, 0.3, n)
    male, treated, diabetes = rng.random((3, n)) < [[0.5], [0.4], [0.2]]
    stage, centre = rng.choice(4, n, p=[0.3, 0.3, 0.25, 0.15]), rng.integers(0, 8, n)
    lp = 0.03 * (age - 62) * (1 + 0.3 * male) + 0.01 * (bmi - 27) ** 2 + 0.8 * np.log(creatinine / 80) + 0.3 * diabetes
    lp += 0.4 * (stage - 1.5) - 0.3 * treated * (stage > 1) + 0.05 * (centre - 4)
    death, censoring = rng.exponential(4000 * np.exp(-lp)), rng.uniform(0, 4000, n)
    status = 1 * (death <= censoring)
    return pd.DataFrame(
        {
            "age": age,
            "sex": np.where(male, "male", "female"),
            "bmi": bmi,
            "creatinine": creatinine,
            "stage": pd.Categorical.from_codes(stage, pd.Index(["I", "II", "III", "IV"])),
            "treated": 1 * treated,
            "centre": np.array(list("ABCDEFGH"))[centre],
            "diabetes": 1 * diabetes,
            "y": 1 * (rng.random(n) < special.expit(lp - 0.8)),
            "time": np.ceil(np.minimum(death, censoring)),
            "status": status,
            "cause": status * (1 + (rng.random(n) < 0.2)),
            "risk": -np.expm1(-0.45 * np.exp(0.9 * lp.clip(max=3))),
        }
    )


def studies(n: int) -> pd.DataFrame:
    """Estimates that differ by more than their standard errors."""
    rng = np.random.default_rng(1)
    se = rng.uniform(0.05, 0.3, n)
    return pd.DataFrame({"estimate": rng.normal(1, np.hypot(0.2, se)), "se": se})


def resampled(rows: pd.DataFrame, n: int) -> pd.DataFrame:
    """These rows if they are n, and otherwise n drawn from them."""
    return rows if len(rows) == n else rows.sample(n, replace=True, random_state=1, ignore_index=True)
