"""Concordance and the Aalen-Johansen curve, in the cohorts of the time-dependent AUC."""

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks.coverage.scenario import Scenario
from benchmarks.coverage.subjects.time_dependent import BINORMAL, HORIZONS, NOISY, Cohort, by_name, cohort, concordances

# In 100 rows these have 1, 5 and 41 events, and the last two leave 17 and 3 rows at risk.
TIMES, EVENT, OTHER, CENSORING = np.array([0.035, 0.17, 2, 4]), 0.3, 0.1, 0.5
_NAMES = ["1 event", "5 events", "17 at risk", "3 at risk"]


def uno(c: Cohort) -> pd.DataFrame:
    return by_name(
        pd.concat([rp.concordance(c.surv, c.marker, "uno", horizon=t).to_frame() for t in BINORMAL.horizons])
    )


def harrell(rng: np.random.Generator) -> rp.Estimate:
    """With no censoring, Harrell's C has the same truth as Uno's."""
    x = rng.normal(size=15)
    return rp.concordance(rp.Surv(BINORMAL.population.time(rng.random(15), x), np.ones(15)), x)


def difference(c: Cohort) -> pd.DataFrame:
    noisy = c.marker + c.rng.normal(size=len(c.marker))
    tests = (rp.compare_concordance(c.surv, c.marker, noisy, "uno", horizon=t) for t in BINORMAL.horizons)
    return by_name(pd.concat([test["difference"].to_frame() for test in tests]))


def incidence(rng: np.random.Generator) -> pd.DataFrame:
    times = rng.exponential(1 / np.array([[CENSORING], [EVENT], [OTHER]]), (3, 100))
    curve = rp.aalen_johansen(rp.Surv(times.min(axis=0), times.argmin(axis=0), cause=1))
    table = curve.at(TIMES, extend=True).rename(columns={"risk": "estimate"})
    table.loc[table.index > curve.table.index[-1]] = np.nan
    return table.set_axis(_NAMES)


def gain(_: Cohort) -> dict[str, float]:
    return {name: concordances(BINORMAL)[name] - concordances(NOISY)[name] for name in HORIZONS}


_RISKS = dict(zip(_NAMES, -np.expm1(-(EVENT + OTHER) * TIMES) * EVENT / (EVENT + OTHER), strict=True))

SCENARIOS = [
    Scenario("`concordance`, Uno's, 200 rows; early has 5 events", cohort, lambda _: concordances(BINORMAL), uno),
    Scenario("`concordance`, Harrell's, 15 rows", lambda rng: rng, 0.5 + np.arcsin(0.7) / np.pi, harrell),
    Scenario("`compare_concordance`", cohort, gain, difference, together=True),
    Scenario("`aalen_johansen`, 100 rows", lambda rng: rng, _RISKS, incidence, 1000),
]
