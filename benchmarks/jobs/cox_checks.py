"""Start-stop fits, the checks of a Cox fit, and the parametric fits, at 30 coefficients."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks import data
from benchmarks.job import InR, Job, Run
from benchmarks.jobs.realistic import COX, job

_LATE = f"Surv(start, time, status) ~ {data.REGISTRY_TERMS}"
_RMS = "library(rms); library(survival)"
_FIT, _LATE_FIT = (f"{_RMS}; fit <- coxph({formula}, data, x = TRUE)" for formula in (COX, _LATE))
_fit, _late_fit = partial(rp.cox, COX), partial(rp.cox, _LATE)


def episodes(n: int, *, tied: bool = True) -> pd.DataFrame:
    """The registry, in which two rows of three enter at some time during their follow-up."""
    rows, rng = data.registry(n), np.random.default_rng(2)
    start = np.floor(rows["time"] * rng.random(n)) * (rng.random(n) < 2 / 3)
    return rows.assign(start=start, time=rows["time"] + (0 if tied else rng.random(n)))


def _parametric(distribution: Any, rows: pd.DataFrame) -> rp.Fit:
    return rp.parametric_survival(COX, rows, distribution)


def _late(name: str, call: Any, r: InR, *, tied: bool = True, **options: Any) -> Job:
    return Job(name, None, partial(episodes, tied=tied), [], call, r, runs=[Run(100_000, 2)], realistic=True, **options)


JOBS = [
    _late("Start-stop Cox fit", _late_fit, InR("coxph", f"coxph({_LATE}, data)", _RMS)),
    _late("Start-stop Cox fit, no ties", _late_fit, InR("coxph", f"coxph({_LATE}, data)", _RMS), tied=False),
    _late(
        "Start-stop concordance", rp.concordance, InR("concordance", "concordance(fit)", _LATE_FIT), prepare=_late_fit
    ),
    job(
        "`split_follow_up`, at 9 times",
        50_000,
        2,
        lambda rows: rp.split_follow_up("Surv(time, status)", rows, np.arange(1, 10) * 400),
        InR("survSplit", "survSplit(Surv(time, status) ~ ., data, cut = 1:9 * 400)", _RMS),
    ),
    job(
        "`proportional_hazards_test`",
        50_000,
        2,
        rp.proportional_hazards_test,
        InR("cox.zph", "cox.zph(fit)", _FIT),
        prepare=_fit,
    ),
    job(
        "Residuals, dfbetas",
        50_000,
        2,
        lambda fit: fit.residuals("dfbetas"),
        InR("residuals", 'residuals(fit, "dfbetas")', _FIT),
        prepare=_fit,
    ),
    job(
        "`survival_curves`, 100 patients",
        50_000,
        2,
        lambda subject: rp.survival_curves(*subject),
        InR("survfit", "survfit(fit, head(data, 100))", _FIT),
        prepare=lambda rows: (_fit(rows), rows.head(100)),
    ),
    *(
        job(
            f"{title} fit",
            50_000,
            2,
            partial(_parametric, name),
            InR("survreg", f'survreg({COX}, data, dist = "{name}")', _RMS),
        )
        for title, name in {
            "Log-normal": "lognormal",
            "Log-logistic": "loglogistic",
            "Exponential": "exponential",
        }.items()
    ),
]
