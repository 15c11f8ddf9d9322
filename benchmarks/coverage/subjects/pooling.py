"""Studies whose true values are normal about 0. The truth of a prediction interval is that of one more study."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks.coverage.scenario import Scenario
from pyimpl.core.types import Floats

ALIKE, ONE_LARGE = np.array([0.1, 0.15, 0.2]), np.array([0.03, 0.2, 0.2, 0.2, 0.2])
CORRELATION = np.array([[1, 0.6], [0.6, 1]])


class Studies(NamedTuple):
    estimates: Floats
    se: Floats
    new: float


def studies(rng: np.random.Generator, se: Floats, tau: float) -> Studies:
    return Studies(rng.normal(0, np.hypot(se, tau)), se, rng.normal(0, tau))


def pairs(rng: np.random.Generator, se: Floats, tau: float) -> Studies:
    """Two estimates from each study, correlated within and between studies."""
    errors = rng.multivariate_normal([0, 0], CORRELATION, len(se))
    return Studies(np.hypot(se, tau)[:, None] * errors, se, rng.normal(0, tau))


def truth(found: Studies) -> dict[str, float]:
    return {"mean": 0, "new study": found.new}


def both_intervals(table: pd.DataFrame) -> pd.DataFrame:
    row = table.iloc[0]
    limits = {"lower": [row["lower"], row["prediction_lower"]], "upper": [row["upper"], row["prediction_upper"]]}
    return pd.DataFrame(limits | {"estimate": row["estimate"]}, ["mean", "new study"])


def pooled(found: Studies, **options: Any) -> pd.DataFrame:
    return both_intervals(rp.pool(found.estimates, found.se, **options).to_frame())


def regressed(found: Studies) -> pd.DataFrame:
    fit = rp.pool(found.estimates, found.se).regress({"slope": np.arange(len(found.se))})
    return pd.concat([fit.to_frame(), both_intervals(fit.predict({"slope": [1]}))])


def jointly(found: Studies) -> pd.DataFrame:
    return both_intervals(rp.pool_jointly(found.estimates, found.se[:, None, None] ** 2 * CORRELATION).to_frame())


THREE, FIVE = partial(studies, se=ALIKE, tau=0.3), partial(studies, se=ONE_LARGE, tau=0.15)
SCENARIOS = [
    Scenario("`pool`, 2 studies, tau 0.3", partial(studies, se=ALIKE[::2], tau=0.3), truth, pooled, 1000),
    Scenario("`pool`, 3 studies, tau 0.3", THREE, truth, pooled, 1000),
    Scenario('The same, `test="z"` as in metafor', THREE, truth, partial(pooled, test="z"), 1000, default=False),
    Scenario("`pool`, 4 studies, tau 0", partial(studies, se=np.full(4, 0.15), tau=0), truth, pooled, 1000),
    Scenario("`pool`, 5 studies, one of them large, tau 0.15", FIVE, truth, pooled, 1000),
    Scenario('The same, `test="knha"`', FIVE, truth, partial(pooled, test="knha"), 1000, default=False),
    Scenario("`pool`, 21 studies, tau 0.1", partial(studies, se=np.tile(ALIKE, 7), tau=0.1), truth, pooled, 1000),
    Scenario("`regress`, 5 studies, one large, tau 0.15", FIVE, lambda found: {"slope": 0} | truth(found), regressed),
    Scenario("`pool_jointly`, 3 studies of 2 terms, tau 0.3", partial(pairs, se=ALIKE, tau=0.3), truth, jointly),
    Scenario("`pool_jointly`, 5 studies, one large, tau 0.15", partial(pairs, se=ONE_LARGE, tau=0.15), truth, jointly),
]
