"""coxph and clogit, with their summaries and predictions."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.fitting import Fitting, earlier_fit
from conformance.shadow.adapters.options import confidence_level
from conformance.shadow.call import Call
from conformance.shadow.rows import Rows
from conformance.shadow.source import Code, invoke
from conformance.shadow.steps import Step
from pyimpl.kernels.partial_likelihood import STOPPING_RULES

_CONTROLS = {"eps": 1, "iter.max": 2, "toler.chol": 0, "toler.inf": 7, "outer.max": 1, "timefix": 2}
_RAN_OUT = {"*": "fitting.cox_by_hand:rare_level_with_a_large_effect"}
LOST_TIES = "survival.concordance_of_fits:ties_lost_to_rounding"
_FIT: dict[str, Any] = {
    "r": "cox_fit(value)",
    "right": "cox_concordance_right(value)",
    "facts": "cox_facts(value, arguments)",
    "in_data": ("subset", "weights", "id", "cluster", "istate"),
    "harmless": ("model", "x", "y", "singular.ok"),
}


@adapter("survival::coxph", python="rp.cox(formula, data)", **_FIT)
def coxph(call: Call) -> Repeat:
    return _cox(call, _fitting(call))


@adapter("survival::clogit", python='rp.cox("Surv(1 + 0 * case, case) ~ x + strata(set)", data, "exact")', **_FIT)
def clogit(call: Call) -> Repeat:
    fitting = _fitting(call)
    if call.has("weights") and call.facts["ties"] == ["exact"]:
        raise NotUnderstood("R leaves out the `weights` of an exact fit.")
    case = fitting.rows.outcome
    return _cox(call, replace(fitting, text=f"Surv(1 + 0 * ({case}), {case}){fitting.text[len(case) :]}"))


def _fitting(call: Call) -> Fitting:
    if other := call.facts.get("other"):
        raise NotUnderstood(f"Python has no Cox fit with {other[0]}.")
    return Fitting.of(Rows.of(call, "formula", "weights", "cluster", "id"), "coxph")


def _cox(call: Call, fitting: Fitting) -> Repeat:
    facts = {name: values[0] for name, values in call.facts.items() if values and name != "coding"}
    call.ignore("ties", "method", "robust", "control", "nocenter", *filter(_is_control, call.unread))
    if call.has("init") and fitting.coding is not None:
        raise NotUnderstood("Its `init` is understood only with treatment contrasts.")
    rows = fitting.rows
    cluster = rows.name("cluster") or (rows.name("id") if facts["robust"] else None)
    if "cluster(" in rows.terms:
        cluster = None
    options: dict[str, object] = {"ties": None if facts["ties"] == "efron" else "breslow", "cluster": cluster}
    options["init"] = call.value("init", several=True)
    if facts.get("iterations", 0) >= min(facts["limit"], STOPPING_RULES["coxph"].max_iterations):
        options["max_iterations"] = call.constant(facts["limit"], "max_iterations")
    fit = call.attempt(code := fitting.code("rp.cox", **options))
    if facts["ties"] == "exact" and fit.family.sets.n_ties < fit.n_events:
        if fit.family.entry is not None:
            raise NotUnderstood("With entry times, Python has no exact likelihood for tied events.")
        options["ties"] = "exact"
        fit = call.attempt(code := fitting.code("rp.cox", **options))
    if fit.rank and fit.robust != facts["robust"]:
        options["robust"] = bool(facts["robust"])
        fit = call.attempt(code := fitting.code("rp.cox", **options))
    if facts["limit"] == 0 and fit.coef.isna().any():
        raise NotUnderstood("Without iterations R keeps the start of a collinear term, where Python has no estimate.")
    if not facts["timefix"] and not np.array_equal(fit.outcome.time, fit.outcome.raw_time):
        raise NotUnderstood("Without `timefix`, R keeps apart times that differ by rounding error.")
    if facts["own_rule"] and fit.rank and facts["iterations"] != fit.iterations:
        raise NotUnderstood("Its `eps` stops the fit at another step than coxph's own rule, which Python follows.")
    quantities = fitting.estimates(call) | {
        "loglik": "value.loglik",
        "n": "[value.n, value.n_events]",
        "tests": f"{_tests('value', fit)}.statistic[:3]",
        "concordance": _concordance("value"),
    }
    notes = fitting.notes | {"own_center": not facts["centred"]}
    repeat = Repeat(code, quantities, defects={"concordance": LOST_TIES}, notes=notes)
    if len(fit.infinite) > 1:
        repeat = replace(repeat, ignore={"covariance": "Between two infinite estimates it is rounding error."})
    if not facts["ran_out"]:
        return repeat
    right = invoke(
        "rp.cox",
        rows.formula(fitting.text),
        fitting.table,
        weights=rows.name("weights"),
        **options | {"max_iterations": None},
    )
    return replace(repeat, right=right, defects=_RAN_OUT)


def _is_control(name: str) -> bool:
    """R takes any unique start of these names. `_CONTROLS` has the shortest, and 0 for one that is not understood."""
    return any(full.startswith(name) and len(name) >= shortest > 0 for full, shortest in _CONTROLS.items())


def _tests(variable: str, fit: object) -> Code:
    against = None if getattr(fit, "init", None) is None else Code(f"{variable}.init")
    return invoke("rp.global_tests", Code(variable), against=against)


def _concordance(fit: str) -> str:
    return f'rp.concordance({fit}).to_frame()[["estimate", "se"]]'


def inherited(step: Step) -> dict[str, str]:
    """The defect of a fit that every later call on it shares."""
    return dict(step.repeat.defects) if step.repeat.defects == _RAN_OUT else {}


def check_center(step: Step) -> None:
    if step.notes.get("own_center"):
        raise NotUnderstood("It depends on the centre that the fit's `nocenter` chose, which is not Python's.")


@adapter(
    "survival::summary.coxph",
    python="fit.summary()",
    r="cox_summary(value, arguments$object)",
    right="cox_concordance_right(arguments$object)",
)
def summary(call: Call) -> Repeat:
    step, fitting = earlier_fit(call, "object", "coxph")
    call.only(scale=1)
    fit, level = step.variable, confidence_level(call)
    quantities = {"coef": "value.estimate", "lower": "value.ratio_lower", "upper": "value.ratio_upper"}
    quantities |= {name: f"value.{name}" for name in ("se", "z", "p_value", "ratio")}
    if fitting.coding is not None:
        quantities = fitting.estimates(call, f"{fit}.coef", f"{fit}.covariance")
        coef, margin = quantities["coef"], f"stats.norm.ppf((1 + {level or 0.95}) / 2) * {quantities['se']}"
        quantities["ratio"] = f"np.exp({coef})"
        quantities |= {"lower": f"np.exp({coef} - {margin})", "upper": f"np.exp({coef} + {margin})"}
    tests, naive = _tests(fit, step.value), f"(0 * {fit}.covariance + {fit}.solution.covariance[0])"
    quantities |= {
        "naive_se": fitting.estimates(call, f"{fit}.coef", naive)["se"],
        "loglik": f"{fit}.loglik",
        "tests": f"{tests}[:3]",
        "robust_score": f"{tests}[3:]",
        "concordance": _concordance(fit),
        "r_squared": f"1 - np.exp(-{tests}.statistic.iloc[0] / {fit}.n)",
    }
    ignore = {"robust_score": "R leaves the offset out of this test."} if step.value.frame.design.offsets else {}
    ignore = ignore if step.value.robust else {}
    code, defects = invoke(f"{fit}.summary", level=level), inherited(step) or {"concordance": LOST_TIES}
    return Repeat(code, quantities, defects=defects, ignore=ignore)


@adapter(
    "survival::predict.coxph",
    python="fit.linear_predictor(data)",
    r="cox_predicted(value)",
    right="cox_predicted_right(value, arguments)",
    facts="""list(references = if (is.null(cox_other(arguments$object))) cox_references(arguments$object),
                  terms = match(colnames(cox_predicted(value)$predicted), names(arguments$object$assign)),
                  centred = any(arguments$object$means != 0))""",
    in_data=("collapse",),
)
def predict(call: Call) -> Repeat:
    step, fitting = earlier_fit(call, "object", "coxph")
    kind, with_se = call.choice("type", ("lp", "risk", "expected", "terms", "survival"), "lp"), call.flag("se.fit")
    data = [fitting.new_rows(call)] if call.has("newdata") else []
    action = call.argument("na.action").code.rpartition("::")[2].strip('"') if call.has("na.action") else "na.pass"
    if action not in ("na.pass", "na.exclude", "na.omit"):
        raise call.refusal("na.action")
    if with_se and kind not in ("lp", "terms"):
        raise NotUnderstood("Its `se.fit` is understood for linear predictors and terms.")
    defects, right = {"*": "fitting.unknown_risks:empty_cell"}, None
    if kind in ("expected", "survival"):
        call.ignore("reference")
        codes = [invoke(f"{step.variable}.expected_events", *data, extend=extend) for extend in (True, None)]
        late = data and not call.attempt(codes[0]).equals(call.attempt(codes[1]))
        code, right = [f"np.exp(-{one})" if kind == "survival" else one for one in codes]
        code, right = (code, right) if late else (right, None)
        if data and step.value.frame.design.offsets:
            defects = {"*": "fitting.start_stop:expected_with_an_offset"}
        elif late:
            defects = {"*": "fitting.unknown_risks:past_a_stratum"}
    else:
        code = _linear(call, step, fitting, kind, data)
    if not data:
        code = fitting.by_row(code)
    elif action == "na.omit":
        code, right = f"{code}.dropna()", None
    whole = with_se or kind == "terms"
    quantities = {"predicted": "value.estimate", "se": "value.se"} if whole else {"predicted": "value"}
    if kind == "terms" and call.has("terms"):
        call.ignore("terms")
        places = call.constant([int(place) - 1 for place in call.facts["terms"]], "terms")
        quantities = {name: f"{part}.iloc[:, {places}]" for name, part in quantities.items()}
    return Repeat(code, quantities, right=right, defects=inherited(step) or defects, is_vector=not whole)


def _linear(call: Call, step: Step, fitting: Fitting, kind: str, data: list[Code]) -> str:
    fit, design, with_se = step.variable, step.value.frame.design, call.flag("se.fit")
    chosen = call.choice("reference", ("strata", "sample", "zero"), "sample" if kind == "terms" else "strata")
    chosen = "sample" if chosen == "strata" and not design.strata else chosen
    if chosen == "sample":
        check_center(step)
    reference: object = None if chosen == "sample" else chosen
    if fitting.coding is not None and chosen != "strata":
        reference = call.prepared(np.array(call.facts["references"][chosen]), "reference")
    ratios = invoke("rp.log_hazard_ratios", fit, *data, reference=reference, by_term=kind == "terms" or None)
    if kind == "terms":
        if fitting.coding is not None and any(len(column.parts) > 1 for column in design.columns):
            raise NotUnderstood("The parts of an interaction are understood only with treatment contrasts.")
        return ratios
    code = f"{ratios}.estimate" if reference else invoke(f"{fit}.linear_predictor", *data)
    # R takes the mean off an offset only where it looks at the fit's rows again.
    if design.offsets and (with_se or chosen == "strata" or (chosen == "zero" and any(call.facts["centred"]))):
        code = f"({code} - {fit}.frame.offset.mean())"
        ratios = Code(f"{ratios}.assign(estimate={code})")
    return ratios if with_se else f"np.exp({code})" if kind == "risk" else code
