"""The bootstrap of any statistic against the boot package."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.datasets import PBC
from conformance.data import Data
from conformance.tolerance import ITERATIVE

SAME = "boot gives the numbers of boot::boot and boot.ci, for the same seed"
SIXTY = Data("the first 60 trial patients of pbc", lambda: PBC.load().head(60)[["age", "bili", "death"]])


@case(
    requirement=SAME,
    data=SIXTY,
    variants={
        "regression": {"n_boot": 199, "stratify": False},
        "regression-strata": {"n_boot": 150, "stratify": True},
        "jackknife": {"n_boot": 59, "stratify": False},
        "jackknife-strata": {"n_boot": 50, "stratify": True},
    },
    r="""
        statistic <- function(data, i) c(mean(data$bili[i]), cor(data$age[i], data$bili[i]))
        groups <- if (stratify) replace(data$death, 7, 2) else rep(1, 60)
        set.seed(3)
        found <- boot::boot(data, statistic, R = n_boot, strata = groups)
        limits <- lapply(1:2, function(index) boot::boot.ci(found, 0.8, c("norm", "basic", "perc", "bca"), index))
        ends <- function(type) t(sapply(limits, function(each) tail(c(each[[type]]), 2)))
        list(estimate = found$t0, replicates = found$t, bias = colMeans(found$t) - found$t0, se = apply(found$t, 2, sd),
             normal = ends("normal"), basic = ends("basic"), percentile = ends("percent"), bca = ends("bca"))
    """,
)
def four_intervals(data: pd.DataFrame, n_boot: int, stratify: bool) -> object:
    """BCa's acceleration is from a regression, or from the jackknife if there are fewer resamples than rows."""
    found = rp.boot(
        data,
        lambda rows: [rows.bili.mean(), np.corrcoef(rows.age, rows.bili)[0, 1]],
        strata=np.where(np.arange(60) == 6, 2, data.death) if stratify else None,
        n_boot=n_boot,
        seed=3,
        level=0.8,
    )
    kinds: Any = ("normal", "basic", "percentile", "bca")
    return {
        "replicates": found.replicates.to_numpy(),
        **{name: found.table[name].to_numpy() for name in ("estimate", "bias", "se")},
        **{kind: found.limits(kind)[["lower", "upper"]].to_numpy() for kind in kinds},
    }


@case(
    requirement=SAME,
    data=PBC,
    tolerance=ITERATIVE,
    r="""
        set.seed(1)
        found <- boot::boot(data$bili, function(x, counts) sum(x * counts) / sum(counts), R = 999, stype = "f")
        list(limits = boot::boot.ci(found, type = "bca")$bca[4:5])
    """,
)
def from_counts(data: pd.DataFrame) -> object:
    """A statistic of the number of times that each row is drawn takes many resamples at once."""
    found = rp.boot(
        data.bili.to_numpy(),
        lambda x, counts: counts @ x / counts.sum(axis=1),
        interval="bca",
        vectorized=True,
        n_boot=999,
        seed=1,
    )
    return {"limits": [found["statistic"].lower, found["statistic"].upper]}


@case(
    requirement=SAME,
    data=SIXTY,
    tolerance=ITERATIVE,
    r="""
        set.seed(1)
        found <- boot::boot(data$age, function(x, i) mean(x[i]), R = 199, strata = data$death)
        list(limits = boot::boot.ci(found, 0.8, "bca")$bca[4:5])
    """,
)
def from_replicates(data: pd.DataFrame) -> object:
    """The limits need only the replicates, and the counts behind them."""
    counts = rp.boot(
        np.arange(60), lambda rows: np.bincount(rows, minlength=60), strata=data.death, n_boot=199, seed=1
    ).replicates.to_numpy()
    means = counts @ data.age.to_numpy() / 60
    found = rp.replicate_limits(data.age.mean(), means, "bca", counts=counts, strata=data.death, level=0.8)
    return {"limits": [found.lower, found.upper]}


@case(
    requirement="boot's limits are right",
    data=Data.of("four rows, one of them 1", x=[0, 0, 0, 1]),
    evidence=Evidence.CLOSED_FORM,
    r="list(percentile = qbinom(c(0.1, 0.9), 4, 1 / 4) / 4, basic = 2 / 4 - qbinom(c(0.9, 0.1), 4, 1 / 4) / 4)",
)
def binomial(data: pd.DataFrame) -> object:
    """The number of ones in a resample is binomial, and both tails lie well inside a step of its distribution."""
    found = rp.boot(data.x.to_numpy(), np.mean, n_boot=999, seed=1, level=0.8)
    return {
        "percentile": found.table[["lower", "upper"]].to_numpy()[0],
        "basic": found.limits("basic")[["lower", "upper"]].to_numpy()[0],
    }
