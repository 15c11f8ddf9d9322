"""Two predictors, one normal and one binary, whose model is the one that is fitted."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import pyimpl as rp
from benchmarks.coverage.scenario import Scenario

COEF = {"x": 0.7, "z": -0.5}
INTERCEPT = -0.8


def cohort(rng: np.random.Generator, n: int, copies: int = 1) -> pd.DataFrame:
    """A binary, an ordinal and a censored outcome. Each patient has `copies` rows."""
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.integers(0, 2, n), "id": np.arange(n)})
    eta = data[list(COEF)] @ pd.Series(COEF)
    event, censoring = rng.exponential(8 * np.exp(-eta)), rng.uniform(2, 10, n)
    data = data.assign(
        y=rng.random(n) < special.expit(INTERCEPT + eta),
        grade=np.digitize(eta + rng.logistic(size=n), [-1, 0, 1]),
        time=np.minimum(event, censoring),
        status=event <= censoring,
    )
    return pd.concat([data] * copies, ignore_index=True)


def sampled(rng: np.random.Generator, n: int) -> pd.DataFrame:
    """Every row with y, and a quarter of the others, each of which then stands for four."""
    data = cohort(rng, n)
    return data[data.y | (rng.random(n) < 0.25)].assign(weight=lambda rows: np.where(rows.y, 1, 4))


PATIENTS = pd.DataFrame({"x": [-1.5, 0, 1.5], "z": [1, 0, 0]})
_ETA = PATIENTS.to_numpy() @ list(COEF.values())
_BY_FOUR = dict(enumerate(-np.expm1(-np.exp(_ETA) / 2)))

_SMALL, _SURV = partial(cohort, n=150), "Surv(time, status) ~ x + z"
_FITS: list[tuple[str, Any, Any, Any]] = [
    ("`logistic`, 150 rows", _SMALL, COEF, lambda data: rp.logistic("y ~ x + z", data).summary()),
    (
        "`proportional_odds`, 150 rows",
        _SMALL,
        COEF,
        lambda data: rp.proportional_odds("grade ~ x + z", data).summary(),
    ),
    ("`cox`, 150 rows", _SMALL, COEF, lambda data: rp.cox(_SURV, data).summary()),
    (
        "`cox(cluster=)`, 150 patients with 2 rows",
        partial(cohort, n=150, copies=2),
        COEF,
        lambda data: rp.cox(_SURV, data, cluster="id").summary(),
    ),
    (
        "`weibull`, 150 rows",
        _SMALL,
        {k: -v for k, v in COEF.items()},
        lambda data: rp.weibull(_SURV, data).summary(),
    ),
    (
        "`logistic(weights=, robust=True)`, a quarter of the non-events of 400 rows",
        partial(sampled, n=400),
        {"(Intercept)": INTERCEPT, **COEF},
        lambda data: rp.logistic("y ~ x + z", data, weights="weight", robust=True).summary(),
    ),
    (
        "`proportional_odds(cluster=)`, 150 patients with 2 rows",
        partial(cohort, n=150, copies=2),
        COEF,
        lambda data: rp.proportional_odds("grade ~ x + z", data, cluster="id").summary(),
    ),
    (
        "`predict_interval`, logistic, 150 rows, three patients",
        _SMALL,
        dict(enumerate(special.expit(INTERCEPT + _ETA))),
        lambda data: rp.logistic("y ~ x + z", data).predict_interval(PATIENTS),
    ),
    (
        "`predict_interval`, ordinal, the same",
        _SMALL,
        dict(enumerate(special.expit(_ETA - 1))),
        lambda data: rp.proportional_odds("grade ~ x + z", data).predict_interval(PATIENTS, positive=3),
    ),
    (
        "`predict_interval`, Cox, the same",
        _SMALL,
        _BY_FOUR,
        lambda data: rp.cox(_SURV, data).predict_interval(PATIENTS, 4),
    ),
    (
        "`predict_interval`, Cox, sampling weights, three patients",
        partial(sampled, n=400),
        _BY_FOUR,
        lambda data: rp.cox(_SURV, data, weights="weight", robust=True).predict_interval(PATIENTS, 4),
    ),
    (
        "`predict_interval`, Weibull, 150 rows, three patients",
        _SMALL,
        _BY_FOUR,
        lambda data: rp.weibull(_SURV, data).predict_interval(PATIENTS, 4),
    ),
]
SCENARIOS = [Scenario(*each, together=True) for each in _FITS]
