"""The AUC over time, in cohorts with a standard normal marker and a hazard of censoring of 0.4.

The marker and log time have a correlation of -0.7. The estimators that model the hazard get one that fits: exp(x), or
linear in a uniform marker. At the horizons "early", "middle" and "late", a cohort of 200 has about 5 cases, 80 cases,
and 10 controls. Limits that come from resamples have 200 of them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import pyimpl as rp
from benchmarks.coverage.scenario import Scenario
from benchmarks.populations import MARKERS, Population, area, binormal, censored, exponential
from pyimpl.core.types import Floats
from pyimpl.time_dependent.estimator import CUMULATIVE, INCIDENT, STATIC, Definition

N_BOOT = 200
SAMPLER = rp.Sampler(chains=2, warmup=100, draws=200)


@dataclass(frozen=True)
class Setting:
    """A population, its three horizons, and the marker as the estimator is given it."""

    population: Population
    horizons: tuple[float, float, float]
    measure: Callable[[Floats], Floats] = np.asarray

    def named(self, value: Callable[[float], float]) -> dict[str, float]:
        return dict(zip(HORIZONS, map(value, self.horizons), strict=True))


@dataclass(frozen=True)
class Cohort:
    surv: rp.Surv
    marker: Floats
    rng: np.random.Generator

    @property
    def boot(self) -> dict[str, Any]:
        return {"n_boot": N_BOOT, "seed": 1}


HORIZONS = ["early", "middle", "late"]
BINORMAL = Setting(binormal(0.7), (0.145, 1, 2.8))
STRONG = Setting(binormal(0.92), BINORMAL.horizons)
PROPORTIONAL = Setting(exponential(np.exp), (0.016, 0.65, 2.8))
ADDITIVE = Setting(exponential(lambda x: 0.2 + special.ndtr(x)), (0.037, 0.9, 3), special.ndtr)
# In 2,000 rows, about five events precede the first of these horizons.
FIRST_EVENTS = Setting(BINORMAL.population, (0.06, 0.145, 0.3))
# A second marker, x + noise, has 1 / sqrt(2) of the first one's correlation.
NOISY = Setting(binormal(0.7 / np.sqrt(2)), BINORMAL.horizons)


def cohort(rng: np.random.Generator, setting: Setting = BINORMAL, n: int = 200, dependence: float = 0) -> Cohort:
    x = rng.normal(size=n)
    surv = censored(setting.population.time(rng.random(n), x), rng.exponential(2.5 * np.exp(-dependence * x)))
    return Cohort(surv, setting.measure(x), rng)


def by_name(table: pd.DataFrame | None) -> pd.DataFrame:
    assert table is not None
    return table.set_axis(HORIZONS)


def fit(c: Cohort, estimator: str = "ipcw", setting: Setting = BINORMAL, **options: Any) -> rp.TimeROC:
    return rp.time_roc(c.surv, c.marker, setting.horizons, estimator, **options)


def of_estimator(
    estimator: str, definition: Definition, setting: Setting = BINORMAL, cohorts: int = 200, **options: Any
) -> Scenario:
    named = [f'`{name}="{value}"`' for name, value in options.items() if isinstance(value, str)]
    limits = {"sampler": SAMPLER} if estimator == "lddp" else {"n_boot": N_BOOT}
    options |= limits | {"definition": definition, "seed": 1}
    return Scenario(
        ", ".join([f"`{estimator}`", *named, definition]),
        partial(cohort, setting=setting),
        setting.named(partial(setting.population.auc, definition=definition)),
        lambda c: by_name(fit(c, estimator, setting, **options).table),
        cohorts,
        together=True,
    )


def of_ipcw(
    name: str, interval: Callable[[Cohort], rp.TimeROC], setting: Setting = BINORMAL, **cohorts: Any
) -> Scenario:
    truth, simulate = setting.named(setting.population.auc), partial(cohort, setting=setting, **cohorts)
    return Scenario(name, simulate, truth, lambda c: by_name(interval(c).table), 300, together=True)


def accuracy(c: Cohort) -> pd.DataFrame:
    table = fit(c, cutoff=0).accuracy
    assert table is not None
    return table.set_axis([f"{name} {measure}" for name in HORIZONS for measure in table.index.unique("measure")])


def difference(c: Cohort, **options: Any) -> rp.TimeROCComparison:
    noisy = Cohort(c.surv, c.marker + c.rng.normal(size=len(c.marker)), c.rng)
    return rp.compare_time_roc(fit(c, **options), fit(noisy, **options))


def at_once(result: rp.TimeROC | rp.TimeROCComparison, truth: dict[str, float]) -> rp.Estimate:
    """Limits that hold 0 just when the band holds the truth wherever it is given."""
    errors = result.band(n_sim=2000, seed=1).table[["lower", "upper"]].sub(list(truth.values()), axis=0)
    lower, upper = errors["lower"].max(), errors["upper"].min()
    return rp.Estimate(np.nan, np.nan, lower, upper)


def with_competing_events(rng: np.random.Generator) -> Cohort:
    """Half of the censoring becomes a competing event, which leaves the ranks of the event-free as they were."""
    c = cohort(rng, PROPORTIONAL)
    status = np.where(c.surv.event, 1, 2 * rng.integers(2, size=len(c.marker)))
    return Cohort(rp.Surv(c.surv.time, status, cause=1), c.marker, rng)


def competing_auc(horizon: float) -> float:
    hazard = np.exp(MARKERS)
    risk = -np.expm1(-horizon * (hazard + 0.2)) * hazard / (hazard + 0.2)
    return area(risk, 1 - risk)


def case_cohort(c: Cohort) -> rp.TimeROC:
    return fit(c, sampling=rp.CaseCohort(c.rng.random(len(c.marker)) < 0.4), **c.boot)


def nested_case_control(c: Cohort) -> rp.TimeROC:
    sampled, time = np.zeros(len(c.marker), dtype=bool), c.surv.time
    for at in time[c.surv.event & (time < time.max())]:
        sampled[c.rng.choice(np.flatnonzero(time > at))] = True
    return fit(c, sampling=rp.NestedCaseControl(sampled, per_case=1), **c.boot)


def missing_at_random(c: Cohort) -> rp.TimeROC:
    marker = np.where(c.rng.random(len(c.marker)) < np.where(c.surv.event, 0.8, 0.6), c.marker, np.nan)
    return fit(Cohort(c.surv, marker, c.rng), sampling=rp.MissingAtRandom(), **c.boot)


def weighted(c: Cohort) -> rp.TimeROC:
    chance = np.where(c.marker > 0, 0.8, 0.4)
    kept = c.rng.random(len(chance)) < chance
    return fit(Cohort(c.surv[kept], c.marker[kept], c.rng), weights=1 / chance[kept], **c.boot)


def seen_at_visits(c: Cohort) -> rp.TimeROC:
    """Each patient is seen every 0.1, from a day of their own, until a last visit."""
    n = len(c.marker)
    time, first = BINORMAL.population.time(c.rng.random(n), c.marker), c.rng.uniform(0, 0.1, n)
    right, last = first + 0.1 * np.ceil((time - first) / 0.1), first + 0.1 * c.rng.geometric(0.04, n)
    left, right = np.where(right > last + 1e-9, [last, np.full(n, np.inf)], [np.maximum(right - 0.1, 0), right])
    return rp.interval_time_roc(left, right, c.marker, BINORMAL.horizons, distribution="lognormal", **c.boot)


def from_landmark(c: Cohort) -> rp.Estimate:
    visits: dict[str, Any] = {"patient": np.arange(len(c.marker)), "visit": np.zeros(len(c.marker))}
    return rp.landmark_roc(c.surv, c.marker, 0.5, 1, **visits)[0.5][1]


def combined(c: Cohort) -> rp.TimeROC:
    markers = {"x": c.marker, "noise": c.rng.normal(size=len(c.marker))}
    return fit(Cohort(c.surv, rp.combine_markers(c.surv, markers, n_folds=5, seed=1).score.to_numpy(), c.rng))


@cache
def concordances(setting: Setting) -> dict[str, float]:
    return setting.named(setting.population.concordance)


def of_integral(estimator: str, setting: Setting) -> Scenario:
    return Scenario(
        f"`{estimator}`, `.concordance`",
        partial(cohort, setting=setting),
        lambda _: concordances(setting),
        lambda c: by_name(fit(c, estimator, setting=setting, **c.boot).concordance),
        200,
        together=True,
    )


def of_static(name: str, setting: Setting, n: int, end: float = np.inf) -> Scenario:
    """Controls are free of the event at 2.8, and follow-up stops at `end`."""

    def interval(c: Cohort) -> pd.DataFrame:
        surv = rp.Surv(np.minimum(c.surv.time, end), c.surv.event & (c.surv.time <= end))
        return by_name(rp.time_roc(surv, c.marker, setting.horizons, definition=STATIC, static_horizon=2.8).table)

    truth = setting.named(lambda t: setting.population.auc(t, STATIC, 2.8))
    return Scenario(name, partial(cohort, setting=setting, n=n), truth, interval, together=True)


_AUC, _RISK = BINORMAL.named(BINORMAL.population.auc), BINORMAL.population.risk
_GAIN = BINORMAL.named(lambda t: BINORMAL.population.auc(t) - NOISY.population.auc(t))
_ACCURACY = {
    f"{name} {measure}": value
    for name, horizon in zip(HORIZONS, BINORMAL.horizons, strict=True)
    for measure, value in BINORMAL.population.accuracy(horizon).items()
}

SCENARIOS = [
    Scenario(
        "`time_roc`, 200 rows; early has 5 cases, late 10 controls", cohort, _AUC, lambda c: by_name(fit(c).table), 1000
    ),
    Scenario(
        'The same, `like="timeROC"`',
        cohort,
        {"early": _AUC["early"]},
        lambda c: by_name(fit(c, like="timeROC").table),
        1000,
        default=False,
    ),
    of_ipcw("`time_roc`, 1,000 rows", fit, n=1000),
    of_ipcw("`time_roc`, AUCs of 0.95 and more", fit, STRONG),
    Scenario("`cutoff=`, `.accuracy`", cohort, _ACCURACY, accuracy, together=True),
    Scenario("`.band()`, at all three horizons", cohort, 0.0, lambda c: at_once(fit(c), _AUC)),
    Scenario("`compare_time_roc`", cohort, _GAIN, lambda c: by_name(difference(c).table), together=True),
    Scenario("Its `.band()`", cohort, 0.0, lambda c: at_once(difference(c), _GAIN)),
    Scenario(
        "`compare_time_roc`, from resamples",
        cohort,
        _GAIN,
        lambda c: by_name(difference(c, **c.boot).table),
        200,
        together=True,
    ),
    *(
        Scenario(
            f"`{estimator}`, competing risks",
            with_competing_events,
            PROPORTIONAL.named(competing_auc),
            partial(lambda c, **o: by_name(fit(c, setting=PROPORTIONAL, **o).table), estimator=estimator, **options),
            200,
            together=True,
        )
        for estimator, options in {"ipcw": {}, "conditional_probability": {"n_boot": N_BOOT, "seed": 1}}.items()
    ),
    of_ipcw('`weighting="cox"`, censoring by the marker', lambda c: fit(c, weighting="cox", **c.boot), dependence=0.5),
    of_ipcw('`weighting="aalen"`', lambda c: fit(c, weighting="aalen", **c.boot)),
    of_ipcw("`weights=`, from 400 rows", weighted, n=400),
    of_ipcw("`CaseCohort`, 400 rows", case_cohort, n=400),
    of_ipcw("`NestedCaseControl`", nested_case_control),
    of_ipcw("`MissingAtRandom`, 300 rows", missing_at_random, n=300),
    of_ipcw("`interval_time_roc`", seen_at_visits),
    of_ipcw("`combine_markers`, with a useless marker", combined),
    Scenario(
        "`landmark_roc`",
        cohort,
        area(_RISK(1.5, MARKERS) - _RISK(0.5, MARKERS), 1 - _RISK(1.5, MARKERS)),
        from_landmark,
    ),
    of_static(f"`ipcw`, {STATIC}", BINORMAL, 200),
    of_static(f"`ipcw`, {STATIC}, 2,000 rows, from the first events", FIRST_EVENTS, 2000),
    of_static(f"`ipcw`, {STATIC}, 2,000 rows, AUCs up to 1", STRONG, 2000),
    of_static(f"`ipcw`, {STATIC}, 2,000 rows, to the end of follow-up", STRONG, 2000, end=2.8),
    *(
        of_estimator(name, CUMULATIVE)
        for name in ("km", "nearest_neighbour", "chambless_diao", "conditional_probability")
    ),
    *(of_estimator("kernel_density", definition) for definition in (CUMULATIVE, INCIDENT)),
    *(of_estimator(name, INCIDENT) for name in ("mean_rank", "fractional_polynomial")),
    Scenario(
        "`mean_rank`, 2,000 rows, from the first events",
        partial(cohort, n=2000),
        FIRST_EVENTS.named(partial(BINORMAL.population.auc, definition=INCIDENT)),
        lambda c: by_name(fit(c, "mean_rank", FIRST_EVENTS, **c.boot).table),
    ),
    *(of_estimator("cox_average", definition, PROPORTIONAL) for definition in (CUMULATIVE, INCIDENT)),
    of_estimator("absolute_risk", CUMULATIVE, PROPORTIONAL),
    of_estimator("absolute_risk", CUMULATIVE, ADDITIVE, model="aalen"),
    of_estimator("heagerty_zheng", INCIDENT, PROPORTIONAL),
    of_estimator("heagerty_zheng", INCIDENT, cohorts=100, coefficient="schoenfeld"),
    of_estimator("heagerty_zheng", INCIDENT, cohorts=30, coefficient="local_cox"),
    *(of_estimator("lddp", definition, cohorts=60) for definition in (CUMULATIVE, INCIDENT)),
    of_integral("mean_rank", BINORMAL),
    of_integral("heagerty_zheng", PROPORTIONAL),
]
