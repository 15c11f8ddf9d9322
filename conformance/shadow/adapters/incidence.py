"""cmprsk."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.columns import omitting
from conformance.shadow.adapters.endpoints import as_code, causes, formula_of, joined, numbers, predictors, written_surv
from conformance.shadow.adapters.fitting import kept_if_infinite
from conformance.shadow.call import Call
from conformance.shadow.rows import chosen_rows
from conformance.shadow.source import Code, invoke, literal
from conformance.shadow.steps import Step
from conformance.tolerance import Tolerance

_STOPS_SHORT = Tolerance(
    "crr's stopping rule", 1e-2, 0, "Python stops by crr's rule, which in a tiny unit is met within a step or two."
)
FINE_GRAY = {
    "coef": "value.coef",
    "covariance": "value.covariance",
    "se": "value.se",
    "loglik": "[value.null_loglik, value.loglik]",
    "n": "value.n",
    "baseline": "np.setdiff1d(value.baseline_hazard(centered=False).cumulative_hazard, 0)",
    "schoenfeld": 'value.residuals("schoenfeld").groupby(np.sort(value.outcome.time[value.outcome.event])).sum()',
}
SUMMARY: dict[str, Any] = {
    "python": "fit.to_frame()",
    "r": "incidence_summary(value)",
    "facts": 'list(digits = if (is.null(arguments$digits)) max(getOption("digits") - 5, 2) else arguments$digits)',
    "harmless": ("digits",),
}


@adapter(
    "cmprsk::cuminc",
    python='rp.aalen_johansen(surv, group, like="cuminc")',
    r="incidence_quantities(value)",
    facts="incidence_facts(arguments)",
)
def cuminc(call: Call) -> Repeat:
    given = {
        name: call.argument(name, "array").series for name in ("ftime", "fstatus", "group", "strata") if call.has(name)
    }
    rows = pd.DataFrame(given)
    if call.has("subset") or omitting(rows):
        table = chosen_rows(call, call.prepared_table(given, call.name_for("rows"), whole=True), len(rows))[0]
        table = Code(f"{table}.dropna()" if omitting(rows) else table)
        rows, column = call.attempt(table), {name: Code(f'{table}["{name}"]') for name in given}
    else:
        column = {name: call.column(name) for name in given}
    _omits(call)
    status, censored = rows["fstatus"], call.peek("cencode", 0)
    codes = [as_code(status, code) for code in call.facts["causes"]]
    survs = {
        call.constant(code, "cause"): invoke(
            "rp.Surv", column["ftime"], column["fstatus"], **causes(call, status, code, censored)
        )
        for code in codes
        if code != as_code(status, censored) and (status == code).any()
    }
    groups = [label for label in call.facts["groups"] or () if (rows["group"] == label).any()]
    by = {"by": column["group"]} if len(groups) > 1 else {}
    code = literal({key: invoke("rp.aalen_johansen", surv, **by, like="cuminc") for key, surv in survs.items()})
    curves = "value.values()"
    if by:
        curves = f"[curves_[label_] for curves_ in value.values() for label_ in {call.constant(groups, 'groups')}]"
    steps = f'pd.concat([curve.table.query("events > 0") for curve in {curves}])'
    quantities = {"time": f"{steps}.index", "risk": f"{steps}.risk", "variance": f"{steps}.se ** 2"}
    options = {"strata": column.get("strata"), "rho": call.value("rho") if call.peek("rho") else None}
    if by:
        tests = [invoke("rp.gray_test", surv, column["group"], **options) for surv in survs.values()]
        quantities |= {name: joined([f"{test}.{name}" for test in tests]) for name in ("statistic", "p_value", "df")}
    return Repeat(code, quantities, notes={"curves": curves})


@adapter(
    "cmprsk::timepoints",
    python="curve.at(times)",
    r="list(risk = unname(value$est), variance = unname(value$var))",
    facts="list(times = sort(unique(unname(arguments$times))))",
)
def timepoints(call: Call) -> Repeat:
    step, times = call.earlier("w", "cmprsk::cuminc"), call.constant(call.facts["times"], "times")
    call.ignore("times")
    curves = step.notes["curves"].replace("value.values()", f"{step.variable}.values()")
    followed = f"curve_.at({times}, extend=True).where(curve_.at_risk({times}) > 0, axis=0)"
    quantities = {"risk": "np.array([at.risk for at in value])", "variance": "np.array([at.se for at in value]) ** 2"}
    return Repeat(f"[{followed} for curve_ in {curves}]", quantities)


@adapter(
    "cmprsk::crr",
    python="rp.fine_gray(formula, data)",
    r="incidence_fit(value)",
    right="incidence_rescaled(value, arguments)",
    facts="incidence_fit_facts(value)",
)
def crr(call: Call) -> Repeat:
    if call.has("cov2"):
        raise NotUnderstood("Python has no effects that change with time, as `cov2` gives.")
    _omits(call)
    columns = predictors(call, "cov1", ("time", "status", "cengroup"))
    own = {"time": numbers(call, "ftime"), "status": call.argument("fstatus", "array").series}
    if call.has("cengroup"):
        own["cengroup"] = call.argument("cengroup", "array").series
    table = chosen_rows(call, call.prepared_table(own | columns, call.name_for("cov1")), len(own["time"]))[0]
    options = causes(call, own["status"], call.peek("failcode", 1), call.peek("cencode", 0))
    formula = formula_of(call, written_surv("time", "status", options, call), columns)
    code = fine_gray(call, formula, table, censoring_group="cengroup" if "cengroup" in own else None)
    if any(call.facts["stalled"]):
        ignore = {name: "R has them at its coefficients of 0." for name in FINE_GRAY if name not in ("coef", "n")}
        defects = {"coef": "fitting.competing_risks:small_unit"}
        return Repeat(code, FINE_GRAY, defects=defects, ignore=ignore, tolerances={"coef": _STOPS_SHORT})
    return Repeat(code, FINE_GRAY, notes={"terms": list(columns)})


def fine_gray(call: Call, formula: Code, table: Code, **options: object) -> Code:
    """It also reads the options of crr's solver. `facts` are those of `incidence_fit_facts`."""
    call.ignore("maxiter", "variance")
    call.only(gtol=1e-6)
    if not any(call.facts["converged"]):
        raise NotUnderstood("R's fit did not converge.")
    return kept_if_infinite(call, "rp.fine_gray", formula, table, **options)


@adapter("cmprsk::summary.crr", **SUMMARY)
def summary(call: Call) -> Repeat:
    fit = _fit(call, "cmprsk::crr", "riskRegression::FGR").variable
    level = call.value("conf.int") if call.peek("conf.int") not in (None, 0, 0.95) else None
    # R takes its p-value from the lower tail, which loses the digits of a very small one.
    rounded = f'[float(f"{{p:.{int(call.facts["digits"][0])}g}}") for p in 2 * (1 - stats.norm.cdf(abs(value.z)))]'
    quantities = {
        "coef": "value.estimate",
        "ratio": "value.ratio",
        "se": "value.se",
        "z": "value.z",
        "p_value": rounded,
        "lower": "value.ratio_lower",
        "upper": "value.ratio_upper",
        "likelihood_ratio": f"[2 * ({fit}.loglik - {fit}.null_loglik), len(value)]",
    }
    return Repeat(invoke(f"{fit}.summary", level=level), quantities)


@adapter(
    "cmprsk::predict.crr",
    python="fit.predict(data, horizon=)",
    r="list(time = unclass(value)[, 1], risk = t(unname(unclass(value)[, -1, drop = FALSE])))",
)
def predict(call: Call) -> Repeat:
    step = _fit(call, "cmprsk::crr")
    terms, values = step.notes["terms"], np.column_stack(list(predictors(call, "cov1").values()))
    rows = dict(zip(terms, map(pd.Series, values.reshape(-1, len(terms)).T), strict=True))
    table, outcome = call.prepared_table(rows, call.name_for("cov1")), f"{step.variable}.outcome"
    code = invoke(f"{step.variable}.predict", table, horizon=Code(f"np.unique({outcome}.time[{outcome}.event])"))
    return Repeat(code, {"time": "value.columns", "risk": "value"})


def _fit(call: Call, *functions: str) -> Step:
    if (step := call.earlier("object", *functions)).repeat.defects:
        raise NotUnderstood("It works on a fit that R left at coefficients of 0.")
    return step


def _omits(call: Call) -> None:
    if call.has("na.action") and not call.argument("na.action").code.endswith(("na.omit", "na.exclude", "na.fail")):
        raise call.refusal("na.action")
