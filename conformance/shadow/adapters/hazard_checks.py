"""What is asked of a Cox fit: residuals, the test of proportional hazards, the baseline, anova and Royston's D."""

from __future__ import annotations

import numpy as np

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.fitting import Fitting, check_coding, earlier_fit
from conformance.shadow.adapters.proportional import check_center, inherited
from conformance.shadow.call import Call
from conformance.shadow.source import Code, invoke
from conformance.shadow.steps import Step

_KINDS = ("martingale", "deviance", "score", "schoenfeld", "dfbeta", "dfbetas", "scaledsch", "partial")
_BY_EVENT = ("schoenfeld", "scaledsch")
_TRANSFORMS = ("km", "rank", "identity", "log")


@adapter("survival::residuals.coxph", "survival::residuals.coxph.null", python="fit.residuals(kind)",
         r="list(residuals = value)", in_data=("collapse",))  # fmt: skip
def residuals(call: Call) -> Repeat:
    step, fitting = earlier_fit(call, "object", "coxph")
    kind = call.choice("type", _KINDS, "martingale")
    if kind not in ("martingale", "deviance"):
        check_coding(fitting)
    if kind == "partial":
        check_center(step)
        code = f"rp.log_hazard_ratios({step.variable}, by_term=True).estimate.add({step.variable}.residuals(), axis=0)"
        return Repeat(fitting.by_row(code), {"residuals": "value"}, defects=inherited(step))
    code = residuals_of(call, step, fitting, kind, weighted=kind.startswith("dfbeta"))
    return Repeat(code, {"residuals": "value"}, defects=inherited(step))


def residuals_of(call: Call, step: Step, fitting: Fitting, kind: str, *, weighted: bool) -> str:
    """As the call's `collapse` says, and its `weighted`, for which this is R's default. Ours weigh only dfbeta."""
    fit, labels, wanted = step.variable, _patients(call, step, fitting), call.flag("weighted", weighted)
    code: str = invoke(f"{fit}.residuals", kind)
    if reweighted := "weights" in fitting.rows.extras and wanted != kind.startswith("dfbeta"):
        if kind in _BY_EVENT or (kind == "deviance" and fitting.kind == "coxph"):
            raise call.refusal("weighted")
        code = f"{code}.{'mul' if wanted else 'div'}({fit}.frame.weights, axis=0)"
    if kind in _BY_EVENT:
        return code
    if labels is None:
        return fitting.by_row(code)
    if reweighted or fitting.kind != "coxph":
        return f"{fit}.collapsed({code}, {labels})"
    if kind == "deviance":
        events = call.attempt(f"{fit}.collapsed({fit}.residuals() + {fit}.expected_events(), {labels})")
        if events.max() > 1.5:
            raise NotUnderstood("R's deviance residual is right only for a patient with at most one event.")
    return invoke(f"{fit}.residuals", kind, collapse=labels)


def _patients(call: Call, step: Step, fitting: Fitting) -> Code | None:
    if call.peek("collapse", False) is False:
        return None
    if fitting.idle or (fitting.padded and step.value.n_omitted):
        raise NotUnderstood("Its `collapse` is not understood where R keeps places for rows that the fit left out.")
    if call.peek("collapse") is not True:
        return Code(f"{call.column('collapse')}.array")
    return Code("True") if step.value.clusters is not None else fitting.rows.extra("id") or Code("True")


@adapter(
    "survival::cox.zph",
    python="rp.proportional_hazards_test(fit, transform)",
    r="hazard_checks_zph(value)",
    facts="list(n_terms = ncol(value$y))",
)
def cox_zph(call: Call) -> Repeat:
    step, fitting = earlier_fit(call, "fit", "coxph", "cph")
    terms, single = call.flag("terms", True), call.flag("singledf")
    if not terms or any(len(column.parts) > 1 for column in step.value.frame.design.columns):
        check_coding(fitting)
    if call.has("transform") and call.argument("transform").code in ("log", "identity"):
        transform = call.argument("transform").code
    else:
        transform = call.choice("transform", _TRANSFORMS, "km")
    arguments = [step.variable, *([] if transform == "km" else [transform])]
    options = {"terms": None if terms else False, "single_df": single or None}
    code = right = invoke("rp.proportional_hazards_test", *arguments, **options)
    if single or step.value.robust or "weights" in fitting.rows.extras:
        code = invoke("rp.proportional_hazards_test", *arguments, **options, like="cox.zph")
    if call.facts["n_terms"] != [call.attempt(code).residuals.shape[1]]:
        raise NotUnderstood("A term of its fit is a matrix, which Python takes for several terms.")
    rows = "" if call.flag("global", True) else "[:-1]"
    quantities = {name: f'value.table["{name}"]{rows}' for name in ("statistic", "df", "p_value")}
    quantities |= {name: f"value.times.{name}" for name in ("time", "transformed")}
    quantities["residuals"] = "value.residuals.apply(lambda one: one.to_numpy()[np.lexsort((one, value.times.time))])"
    tests = "sampling_weights" if step.value.robust else "single_df"
    defects = {"residuals": "fitting.cox_checks:frequency_weights", "*": f"fitting.cox_checks:{tests}"}
    ignore = {} if fitting.coding is None else {"residuals": "Their unit depends on R's contrasts, and no test does."}
    return Repeat(
        code, quantities, right=None if code == right else right, defects=inherited(step) or defects, ignore=ignore
    )


@adapter(
    "survival::basehaz",
    python="fit.baseline_hazard()",
    r="list(time = value$time, hazard = unlist(value[startsWith(names(value), 'hazard')], use.names = FALSE))",
    facts="""list(references = if (is.null(cox_other(arguments$fit)) && !inherits(arguments$fit, "cph"))
        cox_references(arguments$fit))""",
)
def basehaz(call: Call) -> Repeat:
    step, fitting = earlier_fit(call, "fit", "coxph", "cph")
    fit, centered, design = step.variable, call.flag("centered", True), step.value.frame.design
    if fitting.kind == "cph" and (design.strata or design.offsets or fitting.coding is not None or call.has("newdata")):
        raise NotUnderstood("For a cph, it is understood without strata, an offset, an ordered factor or `newdata`.")
    if call.has("newdata"):
        if design.strata:
            raise NotUnderstood("Its `newdata` is not understood for a fit with strata.")
        code = invoke("rp.survival_curves", fit, fitting.new_rows(call))
        quantities = {"time": 'value.table.index.unique("time")', "hazard": "value.table.cumulative_hazard"}
        return Repeat(code, quantities, defects=inherited(step))
    if centered:
        check_center(step)
    quantities = {"time": "value.time", "hazard": "value.cumulative_hazard"}
    if fitting.coding is not None:
        reference = call.prepared(np.array(call.facts["references"]["sample" if centered else "zero"]), "reference")
        quantities["hazard"] += f" * np.exp(({reference} - {fit}.center) @ {fit}.coef.fillna(0))"
    code = invoke(f"{fit}.baseline_hazard", centered=None if centered or fitting.coding is not None else False)
    return Repeat(code, quantities, defects=inherited(step))


@adapter(
    "survival::anova.coxph",
    python="rp.sequential_tests(fit), or rp.sequential_tests(small, [large])",
    r="hazard_checks_anova(value)",
    facts="list(n_models = nrow(value))",
    harmless=("test",),
)
def anova(call: Call) -> Repeat:
    step, fitting = earlier_fit(call, "object", "coxph")
    later = [earlier_fit(call, other, "coxph")[0].variable for other in call.dots()]
    if not later and "weights" in fitting.rows.extras and len({c.term for c in step.value.frame.design.columns}) > 1:
        raise NotUnderstood("R leaves the weights out of the smaller models of this table, so its tests are wrong.")
    code = invoke("rp.sequential_tests", step.variable, *([later] if later else []))
    check_models(call, code)
    quantities = {"loglik": "-value.deviance / 2", "change": "value.change.abs()", "df": 'value["df"].abs()'}
    return Repeat(code, quantities | {"p_value": "value.p_value"}, defects=inherited(step))


def check_models(call: Call, code: str) -> None:
    if call.facts["n_models"] != [len(call.attempt(code))]:
        raise NotUnderstood("R's table has other models than Python's, as when a term is a matrix.")


@adapter(
    "survival::royston",
    python="rp.royston_d(surv, score)",
    r='list(d = value[c("D", "se(D)")], r2 = value[["R.D"]], kent_oquigley = value[["R.KO"]], others = value[-1:-4])',
)
def royston(call: Call) -> Repeat:
    step, fitting = earlier_fit(call, "fit", "coxph")
    call.only(ties=True, adjust=False)
    if step.value.frame.design.strata or step.value.robust or "weights" in fitting.rows.extras:
        raise NotUnderstood("It is not understood for a fit with strata, clusters or weights.")
    score = f"{step.variable}.linear_predictor()"
    quantities = {"d": '[value["d"].value, value["d"].se]', "r2": 'value["r2"].value'}
    quantities["kent_oquigley"] = f"{score}.var() / (np.pi**2 / 6 + {score}.var())"
    ignore = {"others": "Python's result has neither Nagelkerke's R-squared nor Gonen and Heller's concordance."}
    return Repeat(f"rp.royston_d({step.variable}.outcome, {score})", quantities, ignore=ignore)
