"""Two predictors, one normal and one binary, whose model is the one that is fitted."""

from functools import partial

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


_SMALL, _SURV = partial(cohort, n=150), "Surv(time, status) ~ x + z"
SCENARIOS = [
    Scenario(name, simulate, truth, interval, together=True)
    for name, simulate, truth, interval in [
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
    ]
]
