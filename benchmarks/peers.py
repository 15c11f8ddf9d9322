"""The same jobs in other Python libraries, which `pip install ".[bench]"` installs.

Each list has a library's name, and a function that returns the estimate that the job compares with ours. A name says
where the library does less than we do.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.data import TEN_TERMS
from benchmarks.job import Peers

_TERMS = " + ".join(TEN_TERMS)


def statsmodels_logistic(formula: str, rows: pd.DataFrame) -> Any:
    from statsmodels.formula.api import logit

    return logit(formula, rows).fit(disp=False).params["x0"]


def _sklearn_logistic(rows: pd.DataFrame) -> Any:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=np.inf, tol=1e-8).fit(rows[TEN_TERMS], rows["y"]).coef_[0, 0]


def survival_cox(formula: str, rows: pd.DataFrame) -> Any:
    import survival

    return survival.coef(survival.coxph(formula, rows))[0]


def _lifelines_cox(rows: pd.DataFrame) -> Any:
    from lifelines import CoxPHFitter

    return CoxPHFitter().fit(rows.drop(columns="y"), "time", "status").params_["x0"]


def _statsmodels_cox(rows: pd.DataFrame) -> Any:
    from statsmodels.duration.hazard_regression import PHReg

    return PHReg(rows["time"], rows[TEN_TERMS], rows["status"], ties="efron").fit().params[0]


def _sksurv_cox(rows: pd.DataFrame) -> Any:
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    return CoxPHSurvivalAnalysis(ties="efron").fit(rows[TEN_TERMS], _records(rows)).coef_[0]


def _survival_curve(rows: pd.DataFrame) -> Any:
    import survival

    fit = survival.survfit(survival.Surv(rows["time"], rows["status"]))
    return _at_time_1(fit.time, fit.surv)


def _lifelines_curve(rows: pd.DataFrame) -> Any:
    from lifelines import KaplanMeierFitter

    return KaplanMeierFitter().fit(rows["time"], rows["status"]).predict(1)


def _statsmodels_curve(rows: pd.DataFrame) -> Any:
    from statsmodels.duration.survfunc import SurvfuncRight

    fit = SurvfuncRight(rows["time"], rows["status"])
    return _at_time_1(fit.surv_times, fit.surv_prob)


def _sksurv_curve(rows: pd.DataFrame) -> Any:
    from sksurv.nonparametric import kaplan_meier_estimator

    return _at_time_1(*kaplan_meier_estimator(rows["status"] == 1, rows["time"], conf_type="log-log")[:2])


def _survival_incidence(rows: pd.DataFrame) -> Any:
    import survival

    fit = survival.survfit("Surv(time, cause) ~ 1", rows.astype({"cause": "category"}))
    return _at_time_1(fit.time, fit.pstate)[1]


def _statsmodels_incidence(rows: pd.DataFrame) -> Any:
    from statsmodels.duration.survfunc import CumIncidenceRight

    fit = CumIncidenceRight(rows["time"], rows["cause"])
    return _at_time_1(fit.times, fit.cinc[0])


def _survival_concordance(rows: pd.DataFrame, timewt: str = "n") -> Any:
    import survival

    return survival.concordance("Surv(time, status) ~ marker", data=rows, reverse=True, timewt=timewt).concordance


def _lifelines_concordance(rows: pd.DataFrame) -> Any:
    from lifelines.utils import concordance_index

    return concordance_index(rows["time"], -rows["marker"], rows["status"])


def _pauc_auc(rows: pd.DataFrame, n_boot: int = 0) -> Any:
    import pauc

    curve = pauc.ROC(rows["y"], rows["p"], direction="<")
    pauc.ci_auc(curve, method="bootstrap" if n_boot else "delong", n_boot=n_boot)
    return curve.auc


def _sklearn_auc(rows: pd.DataFrame) -> Any:
    from sklearn.metrics import roc_auc_score

    return roc_auc_score(rows["y"], rows["p"])


def _pauc_comparison(rows: pd.DataFrame) -> Any:
    import pauc

    return pauc.compare(*(pauc.ROC(rows["y"], rows[marker], direction="<") for marker in ("p", "old"))).stat


def _survival_time_auc(rows: pd.DataFrame) -> Any:
    from survival.validation import time_dependent_auc

    return time_dependent_auc(*(rows[name].to_numpy() for name in ("time", "status", "marker")), 1.0).auc


def _sksurv_time_auc(rows: pd.DataFrame) -> Any:
    from sksurv.metrics import cumulative_dynamic_auc

    outcome = _records(rows)
    return cumulative_dynamic_auc(outcome, outcome, rows["marker"], [1.0])[0][0]


def _statsmodels_pool(rows: pd.DataFrame) -> Any:
    from statsmodels.stats.meta_analysis import combine_effects

    return combine_effects(rows["estimate"].to_numpy(), rows["se"].to_numpy() ** 2, method_re="pm").mean_effect_re


def _records(rows: pd.DataFrame) -> Any:
    return np.rec.fromarrays([rows["status"] == 1, rows["time"]])


def _at_time_1(times: Any, values: Any) -> Any:
    return values[np.searchsorted(times, 1, side="right") - 1]


LOGISTIC: Peers = [
    ("statsmodels", partial(statsmodels_logistic, f"y ~ {_TERMS}")),
    ("scikit-learn, no error", _sklearn_logistic),
]
COX: Peers = [
    ("survival", partial(survival_cox, f"Surv(time, status) ~ {_TERMS}")),
    ("lifelines", _lifelines_cox),
    ("statsmodels", _statsmodels_cox),
    ("scikit-survival, no error", _sksurv_cox),
]
KAPLAN_MEIER: Peers = [
    ("survival", _survival_curve),
    ("lifelines", _lifelines_curve),
    ("statsmodels, no limits", _statsmodels_curve),
    ("scikit-survival", _sksurv_curve),
]
AALEN_JOHANSEN: Peers = [("survival", _survival_incidence), ("statsmodels, no limits", _statsmodels_incidence)]
HARRELL: Peers = [("survival", _survival_concordance), ("lifelines, no error", _lifelines_concordance)]
UNO: Peers = [("survival", partial(_survival_concordance, timewt="n/G2"))]
AUC: Peers = [("pauc", _pauc_auc), ("scikit-learn, no error", _sklearn_auc)]
AUC_BOOTSTRAP: Peers = [("pauc", _pauc_auc)]
AUC_COMPARISON: Peers = [("pauc", _pauc_comparison)]
TIME_AUC: Peers = [("survival, no error", _survival_time_auc), ("scikit-survival, no error", _sksurv_time_auc)]
POOL: Peers = [("statsmodels", _statsmodels_pool)]
