"""Pooling n studies, and planning one by simulating n patients."""

import pyimpl as rp
from benchmarks import data, peers
from benchmarks.job import LINEAR, InR, Job, tenfold

_PLAN = 'pmvalsampsize("b", prevalence = 0.3, cstatistic = 0.75, lpnormal = c(-1, 1), simobs = data)'

JOBS = [
    Job(
        "Pooling by REML",
        LINEAR,
        data.studies,
        tenfold(20),
        lambda rows: rp.pool(rows["estimate"], rows["se"]),
        InR("metafor", "predict(rma(estimate, sei = se, data = data))", "library(metafor)"),
    ),
    Job(
        "Pooling by Paule and Mandel",
        LINEAR,
        data.studies,
        tenfold(20),
        lambda rows: rp.pool(rows["estimate"], rows["se"], method="pm"),
        InR("metafor", 'predict(rma(estimate, sei = se, data = data, method = "PM"))', "library(metafor)"),
        peers=peers.POOL,
        estimate=lambda pooled: pooled.to_frame()["estimate"].item(),
    ),
    Job(
        "Sample size of a validation, by simulation",
        LINEAR,
        int,
        tenfold(10_000),
        lambda n: rp.validation_sample_size(0.3, 0.75, lp_normal=(-1, 1), like="pmvalsampsize", n_simulated=n),
        InR("pmvalsampsize", _PLAN, "library(pmvalsampsize)"),
    ),
]
