"""Invented patients for the scenarios, with two standard normal predictors, x and z."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import special, stats

import pyimpl as rp
from pyimpl.core.types import Column, Floats

HORIZON, CENSORING_HAZARD = 1.0, 0.4
# Fewer resamples than the defaults, which makes the limits a little noisier and cover a little less.
RESAMPLING: dict[str, Any] = {"n_boot": 200, "seed": 1}
# The share of patients at a linear predictor of 0 whose event, in the end, is the one of interest.
_OF_INTEREST = {"censored": 1.0, "competing": 0.6}
_DRAWS = 5


@dataclass(frozen=True)
class Population:
    """The true linear predictor is intercept + slope (0.8 x + 0.6 z): of a logistic, Cox or Fine-Gray model."""

    kind: Literal["binary", "censored", "competing"] = "binary"
    intercept: float = -1.1
    slope: float = 1.0

    @property
    def horizon(self) -> float | None:
        return None if self.kind == "binary" else HORIZON

    def risk(self, eta: Column) -> Floats:
        """Of the event, by the horizon if there is one."""
        values: Floats = np.asarray(eta, float)
        if self.kind == "binary":
            return special.expit(values)
        risk: Floats = -np.expm1(np.exp(values) * np.log1p(_OF_INTEREST[self.kind] * np.expm1(-HORIZON)))
        return risk.clip(max=1 - 1e-12)

    def draw(self, rng: np.random.Generator, n: int) -> pd.DataFrame:
        """x, z, their combination `score`, the true predictor `eta`, and y or else time and status."""
        return self.patients(rng.random((n, _DRAWS)))

    def cohorts(self, n: int) -> Callable[[np.random.Generator], pd.DataFrame]:
        return partial(self.draw, n=n)

    def patients(self, uniform: Floats) -> pd.DataFrame:
        u, (x, z), (end, other) = uniform[:, 0], special.ndtri(uniform[:, 1:3].T), -np.log(uniform[:, 3:].T)
        score = 0.8 * x + 0.6 * z
        eta = self.intercept + self.slope * score
        rows = pd.DataFrame({"x": x, "z": z, "score": score, "eta": eta})
        if self.kind == "binary":
            return rows.assign(y=u < self.risk(eta))
        reached = -np.expm1(np.log1p(-u) * np.exp(-eta)) / _OF_INTEREST[self.kind]
        of_interest = (reached < 1) | (self.kind == "censored")
        time = np.where(of_interest, -np.log1p(-reached.clip(max=1 - 1e-16)), 2 * other)
        end = end / CENSORING_HAZARD
        return rows.assign(time=np.minimum(time, end), status=(time <= end) * np.where(of_interest, 1, 2))

    def outcome(self, rows: pd.DataFrame) -> Column | rp.Surv:
        return rows["y"] if self.kind == "binary" else rp.Surv(rows["time"], rows["status"], cause=1)


BINARY, RARE = Population(), Population(intercept=-3)
CENSORED, COMPETING = Population("censored", -1.1, 0.7), Population("competing", -0.5, 0.7)


@cache
def everyone(population: Population) -> pd.DataFrame:
    """So many patients, and so evenly spread, that their estimates stand for the truth."""
    return population.patients(stats.qmc.Sobol(_DRAWS, bits=52, rng=0).random_base2(18))


def large_sample(population: Population, table: Callable[..., pd.DataFrame]) -> Callable[[object], dict[Any, float]]:
    """The truth of each row of `table(rows, n_boot)`, which is its estimate in everyone. It is computed when needed."""
    estimates = cache(lambda: table(everyone(population), n_boot=0)["estimate"].to_dict())
    return lambda _: estimates()
