"""nricens."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.endpoints import (
    TABLE,
    event_is_one,
    fitted_to,
    numbers,
)
from conformance.shadow.adapters.fitting import earlier_fit
from conformance.shadow.adapters.options import unless_default
from conformance.shadow.call import Call
from conformance.shadow.source import Code, invoke

_NRI = "reclassification.nri"
_UNFOLLOWED = {
    "survreg": "reclassification.nri_weibull:nricens_exponentiates_time",
    "rounding": f"{_NRI}:just_past_the_horizon",
}
_SOURCES = {source: (f"{source}.std", f"{source}.new") for source in ("mdl", "z", "p")}
_QUANTITIES = TABLE | {
    # R gives no standard error if any resample lacks an estimate.
    "se": "value.table.se.mask(value.replicates.isna().any())",
    "moves": 'value.moves.loc["all"]',
    "tables": "np.hstack([table.unstack() for table in value.tables.values()])",
    "risks": "np.hstack([value.rows.old, value.rows.new])",
}
_R = "reclassification_quantities(value, !is.null(value$mdl.new))"


@adapter("nricens::nribin", python='rp.nri_from_fits(old, new, cuts=, like="nricens")', r=_R, harmless=("msg",))
def nribin(call: Call) -> Repeat:
    source, link = _source(call), call.peek("link", "logit")
    if call.has("event") and not set(numbers(call, "event")) <= {0, 1}:
        raise NotUnderstood("Its `event` has other values than 0 and 1.")
    if source == "mdl":
        given = _fits(call, "glm")
    elif source == "z":
        given = _fitted(call, "rp.logistic", "event", link=None if link == "logit" else call.value("link"))
    else:
        given = [call.column(name) for name in ("event", *_SOURCES["p"])]
    return Repeat(invoke(_function(source), *given, **_options(call), like="nricens"), _QUANTITIES)


@adapter(
    "nricens::nricens",
    python='rp.nri_from_fits(old, new, cuts=, horizon=, like="nricens")',
    r=_R,
    right="reclassification_right(value, arguments)",
    facts="reclassification_facts(arguments)",
    harmless=("msg",),
)
def nricens(call: Call) -> Repeat:
    source, estimator = _source(call), call.choice("point.method", {"km": None, "ipw": "ipw"}, "km")
    codes = set(numbers(call, "event")) if call.has("event") else {0, 1}
    if estimator and not codes <= {0, 1}:
        raise NotUnderstood("Its `event` has other values than 0 and 1, of which nricens takes 1 alone for the event.")
    if source == "mdl":
        given = meant = _fits(call, "coxph", "survreg")
    elif source == "z":
        given = _fitted(call, "rp.cox", "Surv(time, event)" if codes <= {0, 1} else "Surv(time, event == 1)")
        meant = _fitted(call, "rp.cox", "Surv(time, event)") if codes == {1, 2} else given
    else:
        time, risks = call.column("time"), list(map(call.column, _SOURCES["p"]))
        given = [invoke("rp.Surv", time, event_is_one(call, "event")), *risks]
        meant = [invoke("rp.Surv", time, call.column("event")), *risks] if codes == {1, 2} else given
    options = {"horizon": call.value("t0"), "estimator": estimator} | _options(call)
    repeat = Repeat(invoke(_function(source), *given, **options, like="nricens"), _QUANTITIES)
    if any(call.facts["cut_off"]):
        if estimator:
            raise NotUnderstood("No one is followed past `t0`, so that nricens has no controls to weigh.")
        # Those who are censored at the end of follow-up are Python's non-events, and R has none.
        repeat = replace(repeat, ignore={"tables": "No one is followed past `t0`, so R's table of controls is empty."})
    if unfollowed := call.facts["defect"]:
        ignore = dict.fromkeys(("lower", "upper", "tables"), "They have the same defect of R's as the estimates.")
        return replace(repeat, defects={"*": _UNFOLLOWED[unfollowed[0]]}, ignore=ignore)
    if codes != {1, 2} and source == "p":
        return repeat
    # The estimates show the defect, and need no second bootstrap.
    right = invoke(_function(source), *meant, **options | {"n_boot": 0, "seed": None})
    defect = f"{_NRI}:{'status_coded_1_2' if codes == {1, 2} else 'interpolated_baseline'}"
    return replace(repeat, right=right, defects=dict.fromkeys(("estimate", "moves", "tables", "risks"), defect))


@adapter(
    "nricens::get.risk.coxph",
    python="fit.predict(horizon=)",
    r="list(risk = as.vector(value))",
    right="list(risk = reclassification_cox_risk(arguments$mdl, arguments$t0))",
)
def cox_risk(call: Call) -> Repeat:
    step, _ = earlier_fit(call, "mdl", "coxph", "cph")
    defect = "pooled_strata" if step.value.family.n_strata > 1 else "interpolated_baseline"
    code = invoke(f"{step.variable}.predict", horizon=call.value("t0"))
    return Repeat(code, {"risk": "value"}, defects={"risk": f"{_NRI}:{defect}"})


@adapter("nricens::get.risk.survreg", python="fit.predict(horizon=)", r="list(risk = as.vector(value))")
def parametric_risk(call: Call) -> Repeat:
    step, _ = earlier_fit(call, "mdl", "survreg", "psm")
    return Repeat(invoke(f"{step.variable}.predict", horizon=call.value("t0")), {"risk": "value"}, is_vector=True)


def _source(call: Call) -> str:
    """Fits come before predictors, and those before risks. R does not read the others."""
    found = next(source for source, names in _SOURCES.items() if all(map(call.has, names)))
    call.ignore(*(name for names in _SOURCES.values() for name in names))
    return found


def _function(source: str) -> str:
    return "rp.nri" if source == "p" else "rp.nri_from_fits"


def _options(call: Call) -> dict[str, Any]:
    if call.choice("updown", ("category", "diff"), "category") == "category":
        options: dict[str, Any] = {"cuts": call.value("cut", several=True)}
    elif isinstance(call.peek("cut"), list):
        raise NotUnderstood('With `updown = "diff"` it has several values of `cut`, which R recycles over the rows.')
    else:
        options = {"min_change": call.value("cut")}
    options["n_boot"] = unless_default(call, "niter", 1000)
    options["seed"] = call.seed() if call.peek("niter", 1000) else None
    return options | {"level": None if call.peek("alpha", 0.05) == 0.05 else Code(f"1 - {call.value('alpha')}")}


def _fits(call: Call, *kinds: str) -> list[Code]:
    steps = [earlier_fit(call, name, *kinds)[0] for name in _SOURCES["mdl"]]
    outcome = steps[0].value.outcome
    own = {"time": outcome.raw_time, "event": outcome.event} if "coxph" in kinds else {"event": outcome}
    for name in filter(call.has, own):
        if not np.array_equal(numbers(call, name), own[name]):
            raise NotUnderstood(f"Its `{name}` is not that of the fits.")
    return [step.variable for step in steps]


def _fitted(call: Call, function: str, outcome: str, **options: object) -> list[Code]:
    """The two models that R fits to its matrices of predictors."""
    own = {name: numbers(call, name) for name in ("time", "event") if call.has(name)}
    return [fitted_to(call, name, own, function, outcome, **options) for name in _SOURCES["z"]]
