"""Third witnesses: statsmodels and lifelines on our cases, at their defaults and tuned. They never touch a verdict.

`python -m conformance.witnesses` prints the page docs/why-python-and-r-differ.md.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np
import pandas as pd

from conformance.case import Case
from conformance.catalogue import GOLDENS, builtin_cases
from conformance.comparison import compare_quantity
from conformance.migration.known_causes import KNOWN_CAUSES
from conformance.quantities import Quantity
from conformance.report.markdown import table
from conformance.report.record import Record
from conformance.runner import Result, load_data, run_case

Answer = Callable[[pd.DataFrame], Any]
_COX = ("cox/coxph-pbc-efron", "cox/coxph-tied-efron")
_GLM = ("logistic/glm-pbc", "logistic/glm-tied")
_C = ("concordance/whole-follow-up-harrell", "concordance/whole-follow-up-harrell-tied")
_CUMINC = ("aalen-johansen/cuminc-untied", "aalen-johansen/cuminc-tied")
_COVARIATES = ["age", "bili", "albumin", "protime", "sexf"]


@dataclass(frozen=True)
class Witness:
    """Two ways to get one `quantity` of the cases' goldens. `causes` are keys of KNOWN_CAUSES."""

    package: str
    title: str
    cases: tuple[str, ...]
    quantity: str
    default: Answer
    tuned: Answer | None = None
    causes: tuple[str, ...] = ()


def _covariates(data: pd.DataFrame) -> pd.DataFrame:
    return data.assign(sexf=(data.sex == "f").astype(float))[_COVARIATES]


def _lifelines_cox(data: pd.DataFrame, *, tuned: bool = False) -> Any:
    from lifelines import CoxPHFitter

    options = {"precision": 1e-14, "r_precision": 1e-18} if tuned else None
    return CoxPHFitter().fit(_covariates(data).join(data[["time", "death"]]), "time", "death", fit_options=options)


def _lifelines_risk(data: pd.DataFrame) -> Any:
    return 1 - _lifelines_cox(data).predict_survival_function(_covariates(data).head(15), times=[2000]).iloc[0]


def _lifelines_one_term(data: pd.DataFrame, *, prepare: Answer = lambda data: data) -> Any:
    from lifelines import CoxPHFitter

    options = {"precision": 1e-14, "r_precision": 1e-18}
    return CoxPHFitter().fit(prepare(data)[["time", "status", "x"]], "time", "status", fit_options=options).params_


def _lifelines_curve(data: pd.DataFrame) -> Any:
    from lifelines import KaplanMeierFitter

    return KaplanMeierFitter(alpha=0.1).fit(data.time, data.death)


def _lifelines_lower(data: pd.DataFrame) -> Any:
    return _lifelines_curve(data).confidence_interval_.iloc[1:, 0]


def _phreg(data: pd.DataFrame, *, tuned: bool = False) -> Any:
    from statsmodels.duration.hazard_regression import PHReg

    if not tuned:
        return PHReg(data.time, _covariates(data), data.death).fit()
    model = PHReg(data.time, _covariates(data), data.death, ties="efron")
    return model.fit(start_params=model.fit(method="bfgs").params)


def _phreg_baseline(data: pd.DataFrame) -> Any:
    from statsmodels.duration.hazard_regression import PHReg

    return PHReg(data.time, data[["x"]], data.status).fit().baseline_cumulative_hazard[0][1]


def _logit(data: pd.DataFrame, *, tuned: bool = False) -> Any:
    import statsmodels.api as sm

    x = sm.add_constant(_covariates(data).assign(bili=np.log(data.bili)))
    if tuned:
        return sm.GLM(data.y, x, family=sm.families.Binomial()).fit(atol=1e-9, rtol=1e-8)
    return sm.Logit(data.y, x).fit(disp=False)


def _survfunc(data: pd.DataFrame) -> Any:
    from statsmodels.duration.survfunc import SurvfuncRight

    curve = SurvfuncRight(data.time, data.death)
    return curve.surv_prob_se[np.searchsorted(curve.surv_times, np.unique(data.time), side="right") - 1]


def _lifelines_concordance(data: pd.DataFrame) -> Any:
    from lifelines.utils import concordance_index

    return [concordance_index(data.time, -data.bili, data.death)]


def _lifelines_incidence(data: pd.DataFrame) -> Any:
    from lifelines import AalenJohansenFitter

    fit = AalenJohansenFitter(calculate_variance=False, seed=1).fit(data.time, data.status, event_of_interest=1)
    return fit.predict([1, 2, 5, 10])


def _incidence(data: pd.DataFrame) -> Any:
    from statsmodels.duration.survfunc import CumIncidenceRight

    curve = CumIncidenceRight(data.time, data.status)
    return curve.cinc[0][np.searchsorted(curve.times, [1, 2, 5, 10], side="right") - 1]


def _lowess(data: pd.DataFrame, *, tuned: bool = False) -> Any:
    from statsmodels.nonparametric.smoothers_lowess import lowess

    curve = lowess(data["y"], data["p"], **({"it": 0, "delta": 0.01 * np.ptp(data["p"])} if tuned else {}))
    return np.interp(np.arange(51) / 50, curve[:, 0], curve[:, 1], left=np.nan, right=np.nan)


def _both(fit: Callable[..., Any], attribute: str) -> tuple[Answer, Answer]:
    return lambda data: getattr(fit(data), attribute), lambda data: getattr(fit(data, tuned=True), attribute)


_STOPS, _PHREG = ("lifelines stops early",), ("statsmodels ties", "statsmodels diverges")
WITNESSES = [
    Witness("lifelines", "Cox coefficients", _COX, "table$estimate", *_both(_lifelines_cox, "params_"), _STOPS),
    Witness("lifelines", "Cox standard errors", _COX, "table$se", *_both(_lifelines_cox, "standard_errors_"), _STOPS),
    Witness("lifelines", "Predicted risk", _COX, "risk", _lifelines_risk, causes=("lifelines baseline",)),
    Witness(
        "lifelines",
        "Cox coefficient, status coded 1/2",
        ("cox/status-coded-1-2",),
        "coef",
        _lifelines_one_term,
        partial(_lifelines_one_term, prepare=lambda data: data.assign(status=data.status - 1)),
        ("lifelines status",),
    ),
    Witness(
        "lifelines",
        "Cox coefficient, near-equal times",
        ("cox/near-equal-times",),
        "default",
        _lifelines_one_term,
        partial(_lifelines_one_term, prepare=lambda data: data.round({"time": 6})),
        ("near-equal times",),
    ),
    Witness(
        "lifelines",
        "Kaplan-Meier survival",
        ("kaplan-meier/tied-log",),
        "survival",
        lambda data: _lifelines_curve(data).survival_function_.iloc[1:, 0],
    ),
    Witness(
        "lifelines",
        "Kaplan-Meier lower limit",
        ("kaplan-meier/tied-log", "kaplan-meier/tied-log-log"),
        "lower",
        _lifelines_lower,
        causes=("log-log interval",),
    ),
    Witness("lifelines", "Harrell's C", _C, "c", _lifelines_concordance),
    Witness("lifelines", "Cumulative incidence", _CUMINC, "risk", _lifelines_incidence, causes=("lifelines jitter",)),
    Witness("statsmodels", "Cox coefficients", _COX, "table$estimate", *_both(_phreg, "params"), _PHREG),
    Witness("statsmodels", "Cox standard errors", _COX, "table$se", *_both(_phreg, "bse"), _PHREG),
    Witness(
        "statsmodels",
        "Baseline hazard",
        ("cox/heavy-ties-breslow",),
        "baseline",
        _phreg_baseline,
        causes=("statsmodels baseline",),
    ),
    Witness(
        "statsmodels",
        "Logistic coefficients",
        _GLM,
        "table$estimate",
        *_both(_logit, "params"),
        ("glm standard errors",),
    ),
    Witness(
        "statsmodels", "Logistic standard errors", _GLM, "table$se", *_both(_logit, "bse"), ("glm standard errors",)
    ),
    Witness("statsmodels", "Kaplan-Meier standard error", ("kaplan-meier/tied-log",), "se", _survfunc),
    Witness("statsmodels", "Cumulative incidence", _CUMINC, "risk", _incidence),
    Witness(
        "statsmodels",
        "Lowess calibration curve",
        ("smoothers/lowess-pbc",),
        "observed",
        _lowess,
        partial(_lowess, tuned=True),
        ("statsmodels lowess",),
    ),
]


def testimonies(results: list[Result]) -> list[Record]:
    """One item per witness and case that was run. In place of digits there may be a word that says why none."""
    answers = {result.case.id: (result.case, answer) for result in results if (answer := result.live or result.golden)}
    items = []
    for witness, name in [(item, case) for item in WITNESSES for case in item.cases if case in answers]:
        case, golden = answers[name]
        expected = (golden.values | golden.right)[witness.quantity]
        known = [KNOWN_CAUSES[cause] for cause in witness.causes]
        digits = partial(_digits, case=case, expected=expected)
        items.append(
            {
                "package": witness.package,
                "version": _version(witness.package),
                "quantity": witness.title,
                "case": name,
                "default": digits(witness.default),
                "tuned": digits(witness.tuned) if witness.tuned else "-",
                "cause": " ".join(item.cause for item in known),
                "remedy": " ".join(item.remedy for item in known),
            }
        )
    return items


def page() -> str:
    wanted = {name for witness in WITNESSES for name in witness.cases}
    results = [run_case(case, GOLDENS) for case in builtin_cases() if case.id in wanted]
    items, parts = testimonies(results), [_INTRODUCTION]
    for package in dict.fromkeys(item["package"] for item in items):
        rows, explained = [], set()
        for item in (item for item in items if item["package"] == package):
            why = ["", ""] if item["cause"] in explained else [item["cause"], item["remedy"]]
            why = ["As above.", ""] if item["cause"] and not why[0] else why
            rows.append([item["quantity"], item["case"], item["default"], item["tuned"], *why])
            explained.add(item["cause"])
        headings = ["Quantity", "Case", "At its defaults", "Tuned", "Cause", "What closes the gap"]
        parts += [f"## {package} {_version(package)}", *table("", headings, rows)]
    witnessed = {cause for witness in WITNESSES for cause in witness.causes}
    others = [[item.package, item.cause, item.remedy] for name, item in KNOWN_CAUSES.items() if name not in witnessed]
    parts += [_OTHERS, *table("", ["Package", "Cause", "What closes the gap"], others)]
    versions = {name: found for result in results if result.golden for name, found in result.golden.versions.items()}
    return "\n\n".join([*parts, f"R's answers are from {', '.join(map(' '.join, versions.items()))}."]) + "\n"


def _digits(answer: Answer, case: Case, expected: Quantity) -> float | str:
    try:
        with warnings.catch_warnings(action="ignore"):
            values = np.asarray(answer(load_data(case, None)), dtype=float)
    except ImportError:
        return "not installed"
    # Whatever another package does, our own run goes on.
    except Exception as error:
        return type(error).__name__
    digits = compare_quantity("", Quantity(values), Quantity(expected.values), case.tolerance).digits
    return "NaN" if np.isnan(values).all() else "another shape" if digits is None else digits


def _version(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None


_INTRODUCTION = """\
# Why Python and R differ

This page is generated by `python -m conformance.witnesses`. `rparity verify --witnesses` makes the same measurements
with your versions, and adds them to the report. They never change its verdict.

The figures are digits of agreement with R, from 0 to 16, for the value that agrees least. Cases with `pbc` in their id
are on the PBC trial, and those with `tied` or `ties` on heavily tied data. A difference is seldom a fault: most are
another convention."""

_OTHERS = """\
## Other known causes

These are not measured here. Like those above, `rparity compare` names them when your port and your data could show
them."""

if __name__ == "__main__":
    print(page(), end="")
