"""pROC's power.roc.test."""

from dataclasses import replace
from typing import Any

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.options import unless_default
from conformance.shadow.adapters.roc_curves import earlier_curve, following
from conformance.shadow.adapters.roc_tests import (
    OBUCHOWSKI,
    binormal_comparison,
    comparison,
    is_paired,
    method_of,
    two_curves,
)
from conformance.shadow.call import Call
from conformance.shadow.source import Code, invoke
from conformance.tolerance import Tolerance

_SETTINGS: dict[str, Any] = {
    "r": """
        Filter(length, lapply(list(
            n_cases = value$ncases, n_controls = value$ncontrols, power = value$power, alpha = value$sig.level,
            auc = value[["auc"]], aucs = c(value[["auc1"]], value[["auc2"]])
        ), as.numeric))
    """,
    "facts": """
        c(roc_pairing(arguments), list(no_level = "sig.level" %in% names(arguments) && is.null(arguments$sig.level)))
    """,
}
_QUANTITIES = {
    "n_cases": "value.n_events",
    "n_controls": "value.n_nonevents",
    "power": "value.power",
    "alpha": "value.alpha",
    "auc": "value.auc",
}
_ROOT = Tolerance("pROC's root", 0, 2**-13, "pROC searches for the AUC with uniroot, which stops within 2^-13 of it.")
_NAMED_FIRST = "discrimination.roc_power:named_first"
_PARAMETERS = ("delta", "A1", "B1", "A2", "B2", "ra", "rn")
_RANGES = ("FPR11", "FPR12", "FPR21", "FPR22")


@adapter("pROC::power.roc.test.numeric", python="rp.roc_power(auc)", **_SETTINGS)
def of_an_area(call: Call) -> Repeat:
    if not call.has("auc"):
        return Repeat(invoke("rp.roc_power", **_sizes(call), **_aims(call)), _QUANTITIES, tolerances={"auc": _ROOT})
    return Repeat(invoke("rp.roc_power", call.value("auc"), **_sizes(call), **_aims(call)), _QUANTITIES)


@adapter("pROC::power.roc.test.list", python="rp.binormal_power(difference, a, b, correlations)", **_SETTINGS)
def of_parameters(call: Call) -> Repeat:
    given = dict(call.argument("parslist", "list").items)
    ends = [call.peek(given[name]) for name in _RANGES if name in given]
    if given.keys() - {*_PARAMETERS, *_RANGES} or (ends and (len(ends) != 4 or ends[:2] != ends[2:])):
        raise call.refusal("parslist")
    difference, *numbers = (call.constant(call.peek(given[name]), name) for name in _PARAMETERS)
    pairs = zip(numbers[::2], numbers[1::2], strict=True)
    specificity = tuple(Code(f"1 - {call.constant(end, 'rate')}") for end in ends[:2]) or None
    options = {"specificity": specificity} | _sizes(call) | _aims(call)
    return Repeat(invoke("rp.binormal_power", difference, *pairs, **options), _QUANTITIES)


@adapter("pROC::power.roc.test.roc", python="rp.compare_roc_power(rp.compare_roc(y, a, b))", **_SETTINGS)
def of_curves(call: Call) -> Repeat:
    aims = _aims(call)
    sized = aims["power"] is not None and aims["alpha"] != "None"
    kappa = call.value("kappa") if sized else None
    call.ignore("kappa")
    if not call.has("roc2"):
        call.ignore("method")
        # R takes the whole area here, even of a curve that holds a partial one.
        curve = earlier_curve(call, "roc1").measured(call).code(like=False)
        size = {"n_events": None if sized else Code(f"{curve}.n_events")}
        ratio = kappa or Code(f"{curve}.n / {curve}.n_events - 1")
        return Repeat(invoke("rp.roc_power", Code(f"{curve}.auc.value"), **size, ratio=ratio, **aims), _QUANTITIES)
    a, b = two_curves(call)
    method = method_of(call, a, b, ("delong", "bootstrap", "obuchowski"))
    if method == "bootstrap":
        raise NotUnderstood(
            "With the bootstrap, pROC takes each variance from one resample's two areas, which is wrong."
        )
    paired, a = is_paired(call), replace(a, percent=False)
    pilot = binormal_comparison(call, a, b) if method == "obuchowski" else comparison(call, a, b, method, paired)
    code = invoke("rp.compare_roc_power", pilot, variance="obuchowski" if method == "obuchowski" else None, **aims)
    quantities = _QUANTITIES | {"aucs": f"{pilot}.table.estimate[:2]"}
    if kappa:
        quantities["n_controls"] = f"{kappa} * value.n_events"
    defects = dict.fromkeys(("n_*", "power", "alpha"), OBUCHOWSKI if method == "obuchowski" else _NAMED_FIRST)
    return following(code, quantities, defects=defects)


def _aims(call: Call) -> dict[str, Any]:
    alpha = unless_default(call, "sig.level", 0.05)
    return {
        "power": call.value("power"),
        "alpha": Code("None") if any(call.facts["no_level"]) else alpha,
        "alternative": call.choice("alternative", {"two.sided": None, "one.sided": "one-sided"}, "two.sided"),
    }


def _sizes(call: Call) -> dict[str, Any]:
    cases, controls, kappa = (call.value(name) for name in ("ncases", "ncontrols", "kappa"))
    if cases and controls:
        return {"n_events": cases, "ratio": Code(f"{controls} / {cases}")}
    return {"n_events": Code(f"{controls} / {kappa}") if controls and kappa else cases or controls, "ratio": kappa}
