"""ROC curves, their tests and their smoothing, and concordance."""

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks import data, peers
from benchmarks.job import SORTING, TO_A_MILLION, InR, Job, Run, tenfold

_CURVE = 'roc(data$y, data${}, levels = c(0, 1), direction = "<", quiet = TRUE)'.format
_CONCORDANCE = 'concordance(Surv(time, status) ~ marker, data, reverse = TRUE, timewt = "{}")'.format


def _graded(n: int) -> pd.DataFrame:
    """Four classes, which rise with the marker p."""
    rows = data.binary(n)
    return rows.assign(grade=rows["y"] + np.digitize(rows["old"], [0.2, 0.6]))


JOBS = [
    Job(
        "AUC with DeLong's interval",
        SORTING,
        data.binary,
        TO_A_MILLION,
        lambda rows: rp.roc(rows["y"], rows["p"]).auc,
        InR("pROC", f"ci.auc({_CURVE('p')})", "library(pROC)"),
        runs=[Run(1_000_000, faster=8)],
        peers=peers.AUC,
    ),
    Job(
        "Paired DeLong test",
        SORTING,
        data.binary,
        TO_A_MILLION,
        lambda rows: rp.compare_roc(rows["y"], rows["p"], rows["old"]),
        InR("pROC", f"roc.test({_CURVE('p')}, {_CURVE('old')})", "library(pROC)"),
        peers=peers.AUC_COMPARISON,
        estimate=lambda test: test.statistic,
    ),
    Job(
        "AUC by stratified bootstrap",
        SORTING,
        data.binary,
        tenfold(300),
        lambda rows, n_boot: rp.roc(rows["y"], rows["p"]).bootstrap_auc(n_boot=n_boot, seed=1),
        InR("pROC", f'ci.auc({_CURVE("p")}, method = "bootstrap", boot.n = n_boot)', "library(pROC)"),
        n_boot=2000,
        peers=peers.AUC_BOOTSTRAP,
    ),
    Job(
        "Binormal ROC curve",
        SORTING,
        data.binary,
        tenfold(1000),
        lambda rows: rp.smooth_roc(rp.roc(rows["y"], rows["p"])),
        InR("pROC", f"smooth({_CURVE('p')})", "library(pROC)"),
        runs=[Run(10_000, faster=2)],
    ),
    Job(
        "ROC curve of kernel densities",
        SORTING,
        data.binary,
        tenfold(1000),
        lambda rows: rp.smooth_roc(rp.roc(rows["y"], rows["p"]), "density"),
        InR("pROC", f'smooth({_CURVE("p")}, method = "density")', "library(pROC)"),
        runs=[Run(10_000, faster=2)],
    ),
    Job(
        "AUC of 4 classes",
        SORTING,
        _graded,
        tenfold(1000),
        lambda rows: rp.multiclass_auc(rows["grade"], rows["p"]),
        InR("pROC", 'multiclass.roc(data$grade, data$p, direction = "<")', "library(pROC)"),
        runs=[Run(10_000, faster=2)],
    ),
    Job(
        "Venkatraman's paired test",
        SORTING,
        data.binary,
        tenfold(100),
        lambda rows, n_boot: rp.venkatraman_test(rows["y"], rows["p"], rows["old"], n_permutations=n_boot, seed=1),
        InR(
            "pROC",
            f'roc.test({_CURVE("p")}, {_CURVE("old")}, method = "venkatraman", boot.n = n_boot)',
            "library(pROC)",
        ),
        n_boot=200,
        runs=[Run(1000, faster=50)],
    ),
    Job(
        "Harrell's C",
        SORTING,
        data.cohort,
        TO_A_MILLION,
        lambda rows: rp.concordance(data.surv(rows), rows["marker"]),
        InR("concordance", _CONCORDANCE("n"), "library(survival)"),
        runs=[Run(100_000, faster=1)],
        peers=peers.HARRELL,
    ),
    Job(
        "Uno's C",
        SORTING,
        data.cohort,
        TO_A_MILLION,
        lambda rows: rp.concordance(data.surv(rows), rows["marker"], "uno"),
        InR("concordance", _CONCORDANCE("n/G2"), "library(survival)"),
        runs=[Run(100_000, faster=1)],
        peers=peers.UNO,
    ),
]
