"""A model that is too steep for the cohorts of `fits`; and sources whose coefficients vary about theirs.

The truth of a step of the ladder is the performance of its model in 20,000 new patients.
"""

from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import pyimpl as rp
from benchmarks.coverage.scenario import Scenario
from benchmarks.coverage.subjects.fits import COEF, INTERCEPT, cohort
from pyimpl.core.resampling import ones
from pyimpl.core.types import Floats
from pyimpl.updating.measures import StepMeasures

STEEP = {term: 1.25 * value for term, value in COEF.items()}
MODELS: dict[str, rp.LogisticModel | rp.CoxModel] = {
    "y": rp.LogisticModel({"(Intercept)": -0.5, **STEEP}),
    "Surv(time, status)": rp.CoxModel(STEEP, {5: 0.5}, 0),
}
MEAN = {"(Intercept)": INTERCEPT, **COEF}
SPREAD = 0.3


@cache
def population() -> pd.DataFrame:
    return cohort(np.random.default_rng(1), 20_000)


@cache
def _measures(horizon: float | None) -> StepMeasures:
    data = population()
    return StepMeasures(data.y.to_numpy() if horizon is None else rp.Surv(data.time, data.status), horizon)


def ladder(rng: np.random.Generator, outcome: str) -> rp.Ladder:
    steps = ["intercept", "recalibrate", "refit"]
    return rp.update_ladder(MODELS[outcome], outcome, cohort(rng, 300), seed=int(rng.integers(10**6)), steps=steps)


def performance(result: rp.Ladder) -> dict[str, float]:
    models = {"original": result.original} | {step: update.model for step, update in result.updates.items()}
    measures, data = _measures(result.horizon), population()

    def predictions(model: Any) -> Floats:
        predict = model.predict if result.horizon is None else model.cumulative_hazard
        return np.asarray(predict(data, horizon=result.horizon))[None]

    return {
        f"{name} of {step}": value
        for step, model in models.items()
        for name, value in zip(measures.names, measures(predictions(model), ones(len(data)))[0], strict=True)
    }


def limits(result: rp.Ladder) -> pd.DataFrame:
    table = result.performance.rename(columns={"corrected": "estimate"})
    return table.set_axis([f"{name} of {step}" for step, name in table.index])


def source(rng: np.random.Generator, varying: Any) -> pd.DataFrame:
    data, coef = cohort(rng, 300), pd.Series(MEAN) + SPREAD * rng.normal(size=3) * varying
    return data.assign(y=rng.random(300) < special.expit(coef.iloc[0] + data[list(COEF)] @ coef.iloc[1:]))


def sources(rng: np.random.Generator, k: int, varying: Any = 1) -> list[pd.DataFrame]:
    return [source(rng, varying).assign(source=number) for number in range(k)]


def pooled_models(cohorts: list[pd.DataFrame], joint: bool) -> pd.DataFrame:
    return rp.pool_models(
        [rp.logistic("y ~ x + z", data) for data in cohorts[1:]], "y", cohorts[0], joint=joint
    ).to_frame()


def pooled_patients(cohorts: list[pd.DataFrame]) -> pd.DataFrame:
    return rp.pool_patients("y ~ x + z", pd.concat(cohorts), "source", "random").to_frame()


SCENARIOS = [
    Scenario(
        "`update`, recalibration in 300 rows",
        partial(cohort, n=300),
        {"intercept": INTERCEPT + 0.4, "slope": 0.8},
        lambda data: rp.update(MODELS["y"], "y", data).to_frame(),
        together=True,
    ),
    *(
        Scenario(f"`update_ladder`, {kind}, 300 rows", partial(ladder, outcome=outcome), performance, limits, 200, True)
        for kind, outcome in zip(("logistic", "Cox"), MODELS, strict=True)
    ),
    *(
        Scenario(
            f"`pool_models({option})`, 3 sources, tau 0.3",
            partial(sources, k=3),
            MEAN,
            partial(pooled_models, joint=bool(option)),
            200,
            True,
        )
        for option in ("", "joint=True")
    ),
    *(
        Scenario(
            f"`pool_patients`, {k} random intercepts, sd 0.3",
            partial(sources, k=k, varying=[1, 0, 0]),
            MEAN,
            pooled_patients,
            together=True,
        )
        for k in (3, 6)
    ),
]
