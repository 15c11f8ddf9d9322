"""Limits that are corrected for optimism. The truth is how the cohort's own fit does in new patients."""

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks.coverage.cohorts import BINARY, CENSORED, HORIZON, RESAMPLING, Population, everyone
from benchmarks.coverage.scenario import Scenario
from pyimpl.validation.calibration import Smoother

N_ROWS, N_NEW, TERMS = 300, 2**13, "x + z + I(x^2) + I(z^2) + x:z"
RISKS, CUTS = [0.1, 0.3, 0.5], [0.2, 0.35]
MEASURES = ["auroc", "brier", "calibration_slope", "ici"]


def new_patients(population: Population) -> pd.DataFrame:
    return everyone(population).head(N_NEW)


def logistic(rows: pd.DataFrame) -> rp.LogisticFit:
    return rp.logistic(f"y ~ {TERMS}", rows)


def cox(rows: pd.DataFrame) -> rp.CoxFit:
    return rp.cox(f"Surv(time, status) ~ {TERMS}", rows)


def corrected(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns={"corrected": "estimate"})


def performance(rows: pd.DataFrame) -> dict[str, float]:
    new = new_patients(BINARY)
    result = rp.evaluate(new["y"], logistic(rows).predict(new), measures=MEASURES, n_boot=0)
    return {name: result[name].value for name in MEASURES}


def true_curve(risk: "pd.Series[float]") -> dict[float, float]:
    """The mean true risk of the new patients whose predicted risks are nearest to each of the RISKS."""
    true = CENSORED.risk(new_patients(CENSORED)["eta"])
    return {at: true[np.argsort(np.abs(risk.to_numpy() - at))[: N_NEW // 40]].mean() for at in RISKS}


def calibrated(fit: rp.CoxFit, smoother: Smoother = "spline") -> pd.DataFrame:
    result = rp.calibrate(fit, horizon=HORIZON, smoother=smoother, at=RISKS, **RESAMPLING)
    return corrected(result.to_frame()).set_axis(RISKS)


def true_groups(rows: pd.DataFrame) -> dict[int, float]:
    """The mean true risk less the mean predicted risk, of the new patients between the CUTS."""
    new = new_patients(CENSORED)
    risk = cox(rows).predict(new, horizon=HORIZON)
    return dict(enumerate(risk.rsub(CENSORED.risk(new["eta"])).groupby(np.digitize(risk, CUTS)).mean()))


def calibrated_groups(rows: pd.DataFrame) -> pd.DataFrame:
    table = corrected(rp.calibrate(cox(rows), horizon=HORIZON, smoother="km", cuts=CUTS, **RESAMPLING).to_frame())
    return table[["estimate", "lower", "upper"]].sub(table["predicted"], axis=0).reset_index(drop=True)


SCENARIOS = [
    Scenario(
        "`calibrate`, Cox, 300 rows",
        CENSORED.cohorts(N_ROWS),
        lambda rows: true_curve(cox(rows).predict(new_patients(CENSORED), horizon=HORIZON)),
        lambda rows: calibrated(cox(rows)),
        200,
        together=True,
    ),
    Scenario(
        '`calibrate`, Cox, `smoother="hare"`, 300 rows',
        CENSORED.cohorts(N_ROWS),
        lambda rows: true_curve(cox(rows).predict(new_patients(CENSORED), horizon=HORIZON)),
        lambda rows: calibrated(cox(rows), "hare"),
        200,
    ),
    Scenario(
        '`calibrate`, Cox, `smoother="km"`, 3 groups',
        CENSORED.cohorts(N_ROWS),
        true_groups,
        calibrated_groups,
        200,
        together=True,
    ),
    Scenario(
        "`optimism`, logistic, 300 rows, 40 resamples",
        BINARY.cohorts(N_ROWS),
        performance,
        lambda rows: corrected(rp.optimism(logistic, MEASURES, rows, n_boot=40, seed=1).to_frame()),
        60,
    ),
]
