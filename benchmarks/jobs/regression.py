"""Logistic and Cox fits, and the curves of survival and of incidence."""

from functools import partial

import pyimpl as rp
from benchmarks import data, peers
from benchmarks.job import LINEAR, SORTING, TO_A_MILLION, InR, Job, Run, in_full, tenfold

_LOGISTIC, _COX = (f"{outcome} ~ {' + '.join(data.TEN_TERMS)}" for outcome in ("y", "Surv(time, status)"))
_FACTOR, _STRATA = "y ~ stage * x0 + x1", "Surv(time, status) ~ stage * x0 + x1 + strata(centre)"

JOBS = [
    Job(
        "Logistic fit, 10 terms",
        LINEAR,
        data.ten_terms,
        TO_A_MILLION,
        partial(rp.logistic, _LOGISTIC),
        InR("glm", f"glm({_LOGISTIC}, binomial, data)"),
        runs=[Run(100_000, faster=1)],
        peers=peers.LOGISTIC,
        estimate=lambda fit: fit.coef["x0"],
    ),
    Job(
        "Cox fit, 10 terms",
        SORTING,
        data.ten_terms,
        TO_A_MILLION,
        partial(rp.cox, _COX),
        InR("coxph", f"coxph({_COX}, data)", "library(survival)"),
        runs=[Run(100_000, faster=1)],
        peers=peers.COX,
        estimate=lambda fit: fit.coef["x0"],
    ),
    Job(
        "Logistic fit, a factor in an interaction",
        LINEAR,
        data.staged,
        tenfold(1000),
        partial(rp.logistic, _FACTOR),
        InR("glm", f"glm({_FACTOR}, binomial, data)"),
        peers=[("statsmodels", partial(peers.statsmodels_logistic, _FACTOR))],
        estimate=lambda fit: fit.coef["x0"],
    ),
    Job(
        "Cox fit, the same in strata of 100 rows",
        SORTING,
        data.staged,
        tenfold(1000),
        partial(rp.cox, _STRATA),
        InR("coxph", f"coxph({_STRATA}, data)", "library(survival)"),
        peers=[("survival", partial(peers.survival_cox, _STRATA))],
        estimate=lambda fit: fit.coef.iloc[0],
    ),
    Job(
        "Kaplan-Meier curve",
        SORTING,
        data.cohort,
        TO_A_MILLION,
        lambda rows: in_full(rp.kaplan_meier(data.surv(rows))),
        InR("survfit", "survfit(Surv(time, status) ~ 1, data)", "library(survival)"),
        peers=peers.KAPLAN_MEIER,
        estimate=lambda curve: curve.at(1)["survival"].item(),
    ),
    Job(
        "Aalen-Johansen curve",
        SORTING,
        data.cohort,
        TO_A_MILLION,
        lambda rows: in_full(rp.aalen_johansen(data.competing(rows))),
        InR("survfit", "survfit(Surv(time, factor(cause)) ~ 1, data)", "library(survival)"),
        peers=peers.AALEN_JOHANSEN,
        estimate=lambda curve: curve.at(1)["risk"].item(),
    ),
]
