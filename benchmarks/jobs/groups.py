"""Curves by group, the tests that compare them, and the search for a cutoff."""

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks import data
from benchmarks.job import SORTING, InR, Job, Run, in_full, tenfold

_SURVIVAL, _TWICE = "library(survival)", [Run(1000, faster=2), Run(100_000, faster=2)]
_MAXSTAT = 'maxstat::maxstat.test(Surv(time, status) ~ creatinine, data, smethod = "LogRank", pmethod = {})'


def _late(n: int) -> pd.DataFrame:
    """The registry, half of which enters late."""
    rows = data.registry(n)
    entry = np.floor(rows["time"] * np.random.default_rng(3).uniform(-1, 1, n).clip(0))
    return rows.assign(entry=entry, id=np.arange(n))


JOBS = [
    Job(
        "Kaplan-Meier curves of 4 groups",
        SORTING,
        data.registry,
        tenfold(1000),
        lambda rows: in_full(rp.kaplan_meier(data.surv(rows), rows["stage"])),
        InR("survfit", "survfit(Surv(time, status) ~ stage, data)", _SURVIVAL),
        runs=_TWICE,
    ),
    Job(
        "The same with entry times",
        SORTING,
        _late,
        tenfold(1000),
        lambda rows: in_full(
            rp.kaplan_meier(rp.Surv(rows["time"], rows["status"], entry=rows["entry"]), rows["stage"])
        ),
        InR("survfit", "survfit(Surv(entry, time, status) ~ stage, data)", _SURVIVAL),
        runs=_TWICE,
    ),
    Job(
        "Aalen-Johansen curves of 4 groups, with entry times",
        SORTING,
        _late,
        tenfold(1000),
        lambda rows: in_full(rp.aalen_johansen(rp.Surv(rows["time"], rows["cause"], 1, rows["entry"]), rows["stage"])),
        InR("survfit", "survfit(Surv(entry, time, factor(cause)) ~ stage, data, id = id)", _SURVIVAL),
        runs=_TWICE,
    ),
    Job(
        "Log-rank test of 4 groups in 8 strata",
        SORTING,
        data.registry,
        tenfold(1000),
        lambda rows: rp.log_rank_test(data.surv(rows), rows["stage"], strata=rows["centre"]),
        InR("survdiff", "survdiff(Surv(time, status) ~ stage + strata(centre), data)", _SURVIVAL),
        runs=_TWICE,
    ),
    Job(
        "Gray's test of 4 groups",
        SORTING,
        data.registry,
        tenfold(1000),
        lambda rows: rp.gray_test(data.competing(rows), rows["stage"]),
        InR("cuminc", "cmprsk::cuminc(data$time, data$cause, data$stage)"),
        runs=_TWICE,
    ),
    Job(
        "Best cutoff, by an approximation",
        SORTING,
        data.registry,
        tenfold(1000),
        lambda rows: rp.best_cutoff(data.surv(rows), rows["creatinine"], method="lausen_1994"),
        InR("maxstat", _MAXSTAT.format('"Lau94"'), _SURVIVAL),
        runs=_TWICE,
    ),
    Job(
        "Best cutoff, by permutations",
        SORTING,
        lambda n: data.registry(n).assign(creatinine=np.random.default_rng(3).random(n)),
        tenfold(1000),
        lambda rows, n_boot: rp.best_cutoff(data.surv(rows), rows["creatinine"], n_sim=n_boot, seed=1),
        InR("maxstat", _MAXSTAT.format('"condMC", B = n_boot'), _SURVIVAL),
        n_boot=200,
        runs=_TWICE,
    ),
]
