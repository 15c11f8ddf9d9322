"""Late entry, the band of an effect over time, the curves of new patients, and the parametric fits."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks.coverage.scenario import Scenario
from benchmarks.coverage.subjects.fits import COEF, PATIENTS, cohort, sampled

_SURV, _LATE = "Surv(time, status) ~ x + z", "Surv(start, time, status) ~ x + z"
_ETA = PATIENTS.to_numpy() @ list(COEF.values())
_PATH = pd.DataFrame({"start": [0, 2], "time": [2, 6], "status": 0, "x": [-1.0, 1], "z": 0, "id": 0})
_SMALL, _SAMPLED = partial(cohort, n=150), partial(sampled, n=400)
_ERRORS = {"lognormal": "normal", "loglogistic": "logistic"}


def late(rng: np.random.Generator) -> pd.DataFrame:
    """Half of 250 patients come to notice at some time up to 4, if they are still followed then."""
    data = cohort(rng, 250).assign(start=rng.uniform(-4, 4, 250).clip(0))
    return data[data.start < data.time]


def accelerated(rng: np.random.Generator, distribution: str) -> pd.DataFrame:
    """Log time is 2 - eta, with an error of scale 0.8."""
    data, censoring = cohort(rng, 150), rng.uniform(2, 10, 150)
    event = np.exp(2 - data[list(COEF)] @ pd.Series(COEF) + 0.8 * getattr(rng, _ERRORS[distribution])(size=150))
    return data.assign(time=np.minimum(event, censoring), status=event <= censoring)


def _survival(times: list[float], start: float = 0) -> dict[Any, float]:
    rates = enumerate(np.exp(_ETA) / 8)
    return {f"patient {row} at {time:g}": np.exp(-rate * (time - start)) for row, rate in rates for time in times}


def _curves(data: pd.DataFrame, formula: str, times: list[float], new: pd.DataFrame = PATIENTS, **options: Any) -> Any:
    found = rp.survival_curves(_fit(data, formula), new, **options).at(times).rename(columns={"survival": "estimate"})
    return found.set_axis([f"patient {row} at {time:g}" for row, time in found.index])


def _fit(data: pd.DataFrame, formula: str) -> rp.CoxFit:
    return rp.cox(formula, data, weights=data.get("weight"), robust="weight" in data)


def _band(data: pd.DataFrame) -> pd.DataFrame:
    return rp.proportional_hazards_test(_fit(data, _SURV)).smooth("x").reset_index()


def _times(data: pd.DataFrame, distribution: Any) -> pd.DataFrame:
    return rp.parametric_survival(_SURV, data, distribution).predict_time(PATIENTS)


_EFFECT = dict.fromkeys([0, 13, 26, 39], COEF["x"])
_STUDIES: list[tuple[str, Any, Any, Any]] = [
    ("`cox`, late entry, about 220 rows", late, COEF, lambda data: rp.cox(_LATE, data).summary()),
    ("`survival_curves`, 150 rows, three patients at times 0.5, 4 and 8", _SMALL, _survival([0.5, 4, 8]),
     partial(_curves, formula=_SURV, times=[0.5, 4, 8])),
    ('`survival_curves(interval="log")`, the same', _SMALL, _survival([0.5, 4, 8]),
     partial(_curves, formula=_SURV, times=[0.5, 4, 8], interval="log")),
    ("`survival_curves(start=2)`, late entry, at times 3 and 6", late, _survival([3, 6], 2),
     partial(_curves, formula=_LATE, times=[3, 6], start=2)),
    ("`survival_curves(patient=)`, late entry, x changes at time 2", late,
     {"patient 0 at 6": np.exp(-(2 * np.exp(-COEF["x"]) + 4 * np.exp(COEF["x"])) / 8)},
     partial(_curves, formula=_LATE, times=[6], new=_PATH, patient="id")),
    ("`survival_curves`, median of the patient at highest risk, 150 rows", _SMALL,
     {2: 8 * np.log(2) * np.exp(-_ETA[2])},
     lambda data: rp.survival_curves(_fit(data, _SURV), PATIENTS).median.fillna(np.inf)),
    ("`proportional_hazards_test`, band at four times, 150 rows", _SMALL, _EFFECT, _band),
    ("`proportional_hazards_test`, band, sampling weights", _SAMPLED, _EFFECT, _band),
    *((f"`predict_time`, {name}, 150 rows, three patients", partial(accelerated, distribution=name),
       dict(enumerate(np.exp(2 - _ETA))), partial(_times, distribution=name)) for name in _ERRORS),
]  # fmt: skip
SCENARIOS = [
    Scenario(name, simulate, truth, interval, together=len(truth) > 1, default="interval=" not in name)
    for name, simulate, truth, interval in _STUDIES
]
