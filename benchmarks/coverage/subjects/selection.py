"""The cohorts of `fits`. Those for Firth's method are so small that some of them are separated."""

from functools import partial

import pyimpl as rp
from benchmarks.coverage.scenario import Scenario
from benchmarks.coverage.subjects.fits import COEF, cohort

SCENARIOS = [
    Scenario(
        "`logistic(firth=True)`, 20 rows",
        partial(cohort, n=20),
        COEF,
        lambda data: rp.logistic("y ~ x + z", data, firth=True).summary(),
        cohorts=200,
        together=True,
    ),
    Scenario(
        "`screen`, beside the other predictor, 150 rows",
        partial(cohort, n=150),
        {"z": COEF["z"]},
        lambda data: rp.screen(rp.logistic("y ~ x + z", data), force="x").to_frame(),
        cohorts=200,
    ),
]
