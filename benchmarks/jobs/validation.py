"""validate and calibrate against rms, the optimism of a pipeline against a loop, and boot."""

from functools import partial

import numpy as np

import pyimpl as rp
from benchmarks import data
from benchmarks.job import LINEAR, SORTING, InR, Job, Run, tenfold
from conformance.cases.datasets import PBC, PBC_BINARY

_LOGISTIC, _COX = (f"{outcome} ~ {' + '.join(data.TRIAL_TERMS)}" for outcome in ("y", "Surv(time, death)"))
_LRM = f"library(rms); fit <- lrm({_LOGISTIC}, data, x = TRUE, y = TRUE)"
_CPH = f"library(rms); library(survival); fit <- cph({_COX}, data, x = TRUE, y = TRUE, surv = TRUE, time.inc = 2000)"
_REGISTRY, _HARE = f"Surv(time, status) ~ {data.REGISTRY_TERMS}", "calibrate(fit, u = 2000, B = n_boot)"
_AUC = 'c(pROC::auc(data$y[i], data$p[i], levels = 0:1, direction = "<"))'
_LOOP = f"""
    auc <- function(fit, rows) somers2(predict(fit, rows), rows$y)[["C"]]
    auc(glm({_LOGISTIC}, binomial, data), data) - mean(replicate(n_boot, {{
        drawn <- data[sample(nrow(data), replace = TRUE), ]
        fit <- glm({_LOGISTIC}, binomial, drawn)
        auc(fit, drawn) - auc(fit, data)
    }}))
"""

_logistic = partial(
    Job,
    order=SORTING,
    data=data.trial,
    sizes=tenfold(500),
    n_boot=20,
    prepare=partial(rp.logistic, _LOGISTIC, like="lrm"),
)
_cox = partial(_logistic, prepare=partial(rp.cox, _COX, like="cph"))
_on_binary_pbc = partial(Run, 232, n_boot=1000, data=PBC_BINARY.load)
_ON_PBC, _LARGE = Run(312, faster=10, n_boot=1000, data=PBC.load), Run(10_000, faster=10, n_boot=100)

JOBS = [
    _logistic(
        "`validate`, logistic",
        call=partial(rp.validate, seed=1),
        r=InR("rms", "validate(fit, B = n_boot)", _LRM),
        runs=[_on_binary_pbc(faster=30), _LARGE],
    ),
    _cox(
        "`validate`, Cox",
        call=partial(rp.validate, seed=1),
        r=InR("rms", "validate(fit, B = n_boot)", _CPH),
        runs=[_ON_PBC, _LARGE],
    ),
    _logistic(
        "`calibrate`, logistic",
        call=partial(rp.calibrate, seed=1),
        r=InR("rms", "calibrate(fit, B = n_boot)", _LRM),
        runs=[_on_binary_pbc(faster=10)],
    ),
    _cox(
        "`calibrate`, Cox, by Kaplan-Meier",
        call=lambda fit, n_boot: rp.calibrate(fit, n_boot, 1, horizon=2000, smoother="km", group_size=fit.n // 3 - 4),
        r=InR("rms", 'calibrate(fit, cmethod = "KM", u = 2000, m = nrow(data) %/% 3 - 4, B = n_boot)', _CPH),
        runs=[_ON_PBC],
    ),
    _cox(
        "`calibrate`, Cox, by spline",
        call=partial(rp.calibrate, seed=1, horizon=2000, smoother="spline"),
        r=InR("rms, hare", _HARE, _CPH),
        runs=[_ON_PBC],
    ),
    _cox(
        "`calibrate`, Cox, by hare",
        call=partial(rp.calibrate, seed=1, horizon=2000),
        r=InR("rms", _HARE, _CPH),
        runs=[Run(312, faster=3, n_boot=200, data=PBC.load)],
    ),
    _cox(
        "`calibrate`, Cox, by hare, 30 coefficients",
        data=data.registry,
        sizes=tenfold(1_000),
        prepare=partial(rp.cox, _REGISTRY, like="cph"),
        call=partial(rp.calibrate, seed=1, horizon=2000),
        r=InR("rms", _HARE, _CPH.replace(_COX, _REGISTRY)),
        runs=[Run(1_000, faster=3, n_boot=40), Run(10_000, faster=3)],
        realistic=True,
    ),
    Job(
        "`optimism` of a pipeline's AUC",
        SORTING,
        data.trial,
        tenfold(500),
        partial(rp.optimism, partial(rp.logistic, _LOGISTIC), "auroc", seed=1),
        InR("glm, somers2", _LOOP, "library(Hmisc)"),
        n_boot=20,
    ),
    Job(
        "`boot` of a mean",
        LINEAR,
        data.binary,
        tenfold(100),
        lambda rows, n_boot: rp.boot(rows["p"].to_numpy(), np.mean, n_boot=n_boot, seed=1),
        InR("boot", 'boot.ci(boot(data$p, function(x, i) mean(x[i]), n_boot), type = "perc")', "library(boot)"),
        n_boot=2000,
        runs=[Run(10_000, faster=2)],
    ),
    Job(
        "`boot` of an AUC",
        SORTING,
        data.binary,
        tenfold(100),
        lambda rows, n_boot: rp.boot(rows, lambda own: rp.roc(own["y"], own["p"]).auc, n_boot=n_boot, seed=1),
        InR("boot, pROC", f'boot.ci(boot(data, function(data, i) {_AUC}, n_boot), type = "perc")', "library(boot)"),
        n_boot=200,
        runs=[Run(10_000, faster=2)],
    ),
]
