"""The other time-dependent estimators against their R packages: the AUC at one horizon, with no interval."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pyimpl as rp
from benchmarks import data
from benchmarks.job import LINEAR, QUADRATIC, SORTING, InR, Job, Order, Run, tenfold
from benchmarks.jobs.time_roc import auc

_FROM_PBC, _TO_A_MILLION = tenfold(312), (312, *tenfold(10_000))
# A matrix of all pairs would take 800 MB at 10,000 rows, and 80,000 MB at 100,000.
_NO_MATRIX, _NO_LARGE_MATRIX = Run(10_000, megabytes=50), Run(100_000, megabytes=200)


def _job(estimator: str, order: Order, sizes: Sequence[int], r: InR | None, *runs: Run, **options: Any) -> Job:
    name = f"`{estimator}`" + (f", `{options['coefficient']}`" if "coefficient" in options else "")
    call = partial(auc, estimator=estimator, n_boot=0, **options)
    return Job(name, order, data.cohort, sizes, call, r, runs=runs)


def _r(package: str, name: str, code: str) -> InR:
    return InR(name, f"with(data, {{ {code} }})", f"library(survival); library({package})")


def _riskset_auc(method: str) -> InR:
    arguments = f'time, status = status, marker = marker, tmax = 1, plot = FALSE, method = "{method}", span = 0.5'
    return _r("risksetROC", "risksetAUC", f"risksetAUC({arguments})")


_KM = _r("survivalROC", "survivalROC", 'survivalROC(time, status, marker, predict.time = 1, method = "KM")')
_NEIGHBOURS = _r("survivalROC", "survivalROC.C", "survivalROC.C(time, status, marker, 1, span = 0.05)")
_TDROC = _r("tdROC", "tdROC", "tdROC(marker, time, status, 1)")
_SMOOTH = _r("smoothROCtime", "stRoc", 'capture.output(stRoc(cbind(time, status, marker), 1, tcr = "C", meth = "1"))')
_RISKSET = _r(
    "risksetROC", "risksetROC", "risksetROC(time, status = status, marker = marker, predict.time = 1, plot = FALSE)"
)
_SONG_ZHOU = _r(
    "survAUC",
    "AUC.sh",
    'y <- Surv(time, status); eta <- predict(coxph(y ~ marker)); AUC.sh(y, y, eta, eta, 1, "cumulative")',
)

JOBS = [
    _job("km", QUADRATIC, _FROM_PBC, _KM, Run(500, faster=1), _NO_MATRIX),
    _job("nearest_neighbour", QUADRATIC, _FROM_PBC, _NEIGHBOURS, Run(2000, faster=1), _NO_MATRIX, span=0.05),
    _job("conditional_probability", QUADRATIC, _FROM_PBC, _TDROC, Run(1000, faster=1), _NO_MATRIX),
    Job(
        "The same with competing risks",
        QUADRATIC,
        data.cohort,
        tenfold(500),
        lambda rows: rp.time_roc(data.competing(rows), rows["marker"], 1, "conditional_probability", n_boot=0),
        _r("tdROC", "tdROC.cr", "tdROC.cr(marker, time, cause, 1)"),
        runs=[Run(500, faster=1)],
    ),
    _job("chambless_diao", SORTING, _TO_A_MILLION, None, _NO_LARGE_MATRIX),
    _job("mean_rank", SORTING, _TO_A_MILLION, None, _NO_LARGE_MATRIX),
    _job("kernel_density", SORTING, (1000, *tenfold(10_000)), _SMOOTH, Run(200, faster=1), _NO_LARGE_MATRIX),
    _job("heagerty_zheng", SORTING, (312, 1_000_000), _RISKSET, Run(20_000, faster=1), _NO_LARGE_MATRIX),
    _job("heagerty_zheng", SORTING, tenfold(200), _riskset_auc("Cox"), Run(2000, faster=1)),
    _job(
        "heagerty_zheng",
        QUADRATIC,
        tenfold(100),
        _riskset_auc("Schoenfeld"),
        Run(1000, faster=1),
        coefficient="schoenfeld",
        span=0.5,
    ),
    _job(
        "heagerty_zheng",
        QUADRATIC,
        tenfold(50),
        _riskset_auc("LocalCox"),
        Run(120, faster=1),
        coefficient="local_cox",
        span=0.5,
    ),
    _job("cox_average", SORTING, _TO_A_MILLION, _SONG_ZHOU, Run(2000, faster=1), _NO_LARGE_MATRIX),
    _job("absolute_risk", SORTING, _TO_A_MILLION, None, _NO_LARGE_MATRIX),
    _job("fractional_polynomial", SORTING, _TO_A_MILLION, None, _NO_LARGE_MATRIX),
    Job(
        "`lddp`, four chains of B draws",
        LINEAR,
        data.cohort,
        tenfold(200),
        lambda rows, n_boot: auc(rows, estimator="lddp", sampler=rp.Sampler(warmup=n_boot // 2, draws=n_boot), seed=1),
        n_boot=40,
        runs=[Run(300, megabytes=50, n_boot=1000)],
    ),
]
