"""A model as they are published: 30 coefficients, with splines, factors and interactions, on times with many ties."""

from functools import partial
from typing import Any

import pyimpl as rp
from benchmarks import data
from benchmarks.job import InR, Job, Run

LOGISTIC, COX = (f"{outcome} ~ {data.REGISTRY_TERMS}" for outcome in ("y", "Surv(time, status)"))
_GRADED = f"I(y + status + (cause == 2)) ~ {data.REGISTRY_TERMS}"
_RMS = "library(rms); library(survival)"
_LRM = f"{_RMS}; fit <- lrm({LOGISTIC}, data, x = TRUE, y = TRUE)"
_CPH = f"{_RMS}; fit <- cph({COX}, data, x = TRUE, y = TRUE, surv = TRUE, time.inc = 1826)"
_PSM = f"{_RMS}; fit <- psm({COX}, data, x = TRUE, y = TRUE)"
_RANGES = "options(datadist = datadist(data))"
_like_lrm, _like_cph = partial(rp.logistic, LOGISTIC, like="lrm"), partial(rp.cox, COX, like="cph")
_validate = partial(rp.validate, seed=1)


def job(name: str, n: int, faster: float, call: Any, r: InR, **options: Any) -> Job:
    """At one size, where it is to be so many times `faster` than R."""
    return Job(name, None, data.registry, [], call, r, runs=[Run(n, faster)], realistic=True, **options)


def _fit_and_rows(fitter: Any, rows: Any) -> tuple[rp.Fit, Any]:
    return fitter(data.registry(5000)), rows


def _predicted(subject: tuple[rp.Fit, Any], **options: Any) -> Any:
    return subject[0].predict(subject[1], **options)


JOBS = [
    job(
        "Logistic fit", 50_000, 2, partial(rp.logistic, LOGISTIC), InR("glm", f"glm({LOGISTIC}, binomial, data)", _RMS)
    ),
    job("Cox fit", 50_000, 2, partial(rp.cox, COX), InR("coxph", f"coxph({COX}, data)", _RMS)),
    job("Weibull fit", 50_000, 2, partial(rp.weibull, COX), InR("survreg", f"survreg({COX}, data)", _RMS)),
    job("Ordinal fit", 50_000, 2, partial(rp.proportional_odds, _GRADED), InR("lrm", f"lrm({_GRADED}, data)", _RMS)),
    job(
        "`predict`, logistic, one row",
        5000,
        2,
        _predicted,
        InR(
            "glm", 'predict(fit, row, "response")', f"{_RMS}; fit <- glm({LOGISTIC}, binomial, data); row <- data[1, ]"
        ),
        prepare=lambda rows: _fit_and_rows(partial(rp.logistic, LOGISTIC), rows.head(1)),
    ),
    job(
        "`predict`, Cox",
        1_000_000,
        7,
        partial(_predicted, horizon=1826),
        InR(
            "coxph",
            "1 - exp(-hazard * predict(fit, data, 'risk', reference = 'sample'))",
            f"{_RMS}; fit <- coxph({COX}, head(data, 5000)); hazard <- max(subset(basehaz(fit), time <= 1826)$hazard)",
        ),
        prepare=partial(_fit_and_rows, partial(rp.cox, COX)),
    ),
    job(
        "`nomogram`, Cox",
        5000,
        2,
        partial(rp.nomogram, horizons=1826),
        InR(
            "rms",
            # Our call finds the ranges itself.
            "{options(datadist = datadist(data[used])); nomogram(fit, fun = function(lp) 1 - Survival(fit)(1826, lp))}",
            f"{_CPH}; used <- all.vars(~ {data.REGISTRY_TERMS})",
        ),
        prepare=_like_cph,
    ),
    job(
        "`validate`, logistic",
        2000,
        30,
        _validate,
        InR("rms", "validate(fit, B = n_boot)", _LRM),
        prepare=_like_lrm,
        n_boot=200,
    ),
    job(
        "`validate`, Cox",
        50_000,
        8,
        _validate,
        InR("rms", "validate(fit, B = n_boot)", _CPH),
        prepare=_like_cph,
        n_boot=10,
    ),
    job(
        "`validate`, Cox, with selection",
        5000,
        6,
        partial(_validate, bw=True),
        InR("rms", "capture.output(validate(fit, B = n_boot, bw = TRUE))", _CPH),
        prepare=_like_cph,
        n_boot=80,
    ),
    job(
        "`validate`, Weibull",
        5000,
        2,
        _validate,
        InR("rms", "validate(fit, B = n_boot)", _PSM),
        prepare=partial(rp.weibull, COX),
        n_boot=32,
    ),
    job(
        "`calibrate`, logistic",
        2000,
        2,
        partial(rp.calibrate, seed=1),
        InR("rms", "calibrate(fit, B = n_boot)", _LRM),
        prepare=_like_lrm,
        n_boot=200,
    ),
    job(
        "`calibrate`, Cox, by Kaplan-Meier",
        5000,
        2,
        partial(rp.calibrate, seed=1, horizon=1826, smoother="km", group_size=500),
        InR("rms", 'calibrate(fit, cmethod = "KM", u = 1826, m = 500, B = n_boot)', _CPH),
        prepare=_like_cph,
        n_boot=48,
    ),
    job("`anova`, Wald tests", 5000, 2, rp.anova, InR("rms", "anova(fit)", _LRM), prepare=_like_lrm),
    job(
        "`anova`, likelihood ratios",
        5000,
        2,
        partial(rp.anova, test="lr"),
        InR("rms", 'anova(fit, test = "LR")', _LRM),
        prepare=_like_lrm,
    ),
    job("`effects`, Cox", 5000, 2, rp.effects, InR("rms", "summary(fit)", f"{_CPH}; {_RANGES}"), prepare=_like_cph),
    job(
        "`partial_effect`, every predictor",
        5000,
        2,
        rp.partial_effect,
        InR("rms", "Predict(fit)", f"{_LRM}; {_RANGES}"),
        prepare=_like_lrm,
    ),
    job(
        "`profile_limits`, logistic",
        1000,
        2,
        rp.profile_limits,
        InR("glm", "suppressMessages(confint(fit))", f"{_RMS}; fit <- glm({LOGISTIC}, binomial, data)"),
        prepare=partial(rp.logistic, LOGISTIC),
    ),
]
