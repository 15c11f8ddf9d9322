"""NRI and IDI: from given risks, and with both models refitted in each resample."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

import pyimpl as rp
from benchmarks import data
from benchmarks.job import LINEAR, SORTING, TO_A_MILLION, InR, Job, Run, tenfold
from conformance.cases.datasets import PBC, PBC_BINARY

_COLUMNS = 'library(nricens); z <- as.matrix(data[c("age", "bili", "albumin", "protime")])'
_OPTIONS = "cut = c(0.2, 0.4), niter = n_boot, msg = FALSE"


def _fits(fit: Callable[[str, pd.DataFrame], Any], outcome: str, rows: pd.DataFrame) -> list[Any]:
    return [fit(f"{outcome} ~ {' + '.join(data.TRIAL_TERMS[:size])}", rows) for size in (3, 4)]


JOBS = [
    Job(
        "NRI of logistic models, refitted",
        LINEAR,
        data.trial,
        tenfold(500),
        lambda fits, n_boot: rp.nri_from_fits(fits[0], fits[1], cuts=[0.2, 0.4], n_boot=n_boot, seed=1),
        InR("nribin", f"nribin(data$y, z.std = z[, 1:3], z.new = z, {_OPTIONS})", _COLUMNS),
        prepare=partial(_fits, rp.logistic, "y"),
        n_boot=20,
        runs=[Run(232, faster=40, n_boot=1000, data=PBC_BINARY.load)],
    ),
    Job(
        "NRI of Cox models, refitted",
        SORTING,
        data.trial,
        tenfold(500),
        lambda fits, n_boot: rp.nri_from_fits(
            fits[0], fits[1], cuts=[0.2, 0.4], horizon=2000, n_boot=n_boot, seed=1, like="nricens"
        ),
        InR("nricens", f"nricens(data$time, data$death, z.std = z[, 1:3], z.new = z, t0 = 2000, {_OPTIONS})", _COLUMNS),
        prepare=partial(_fits, rp.cox, "Surv(time, death)"),
        n_boot=20,
        runs=[Run(312, faster=40, n_boot=1000, data=PBC.load)],
    ),
    Job(
        "NRI of given risks at a horizon",
        SORTING,
        data.cohort,
        TO_A_MILLION,
        lambda rows, n_boot: rp.nri(
            data.surv(rows), rows["old"], rows["risk"], cuts=[0.2, 0.4], horizon=1, n_boot=n_boot, seed=1
        ),
        InR(
            "nricens",
            f"nricens(data$time, data$status, p.std = data$old, p.new = data$risk, t0 = 1, {_OPTIONS})",
            "library(nricens)",
        ),
        n_boot=0,
    ),
    Job(
        "IDI of given risks, binary",
        LINEAR,
        data.binary,
        TO_A_MILLION,
        lambda rows: rp.idi(rows["y"], rows["old"], rows["p"], n_boot=0),
        InR("improveProb", "improveProb(data$old, data$p, data$y)", "library(Hmisc)"),
    ),
    Job(
        "IDI of Cox models, refitted",
        SORTING,
        data.trial,
        tenfold(500),
        lambda fits, n_boot: rp.idi_from_fits(fits[0], fits[1], horizon=2000, n_boot=n_boot, seed=1),
        InR(
            "survIDINRI",
            'IDI.INF(data[c("time", "death")], z[, 1:3], z, t0 = 2000, npert = n_boot)',
            f"{_COLUMNS}; library(survIDINRI)",
        ),
        prepare=partial(_fits, rp.cox, "Surv(time, death)"),
        n_boot=20,
    ),
]
