"""PRROC's curves. Its class 0 is the event."""

from collections.abc import Mapping
from typing import Any

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.roc_curves import two_groups
from conformance.shadow.call import Call
from conformance.shadow.source import Code, applied_to, invoke

_SETTINGS: dict[str, Any] = {
    "r": "prroc_result(value)",
    "harmless": ("sorted", "curve", "minStepSize", "dg.compute"),
}
_BOUNDS = ("max.compute", "min.compute", "rand.compute")


@adapter("PRROC::roc.curve", python="rp.roc(y, marker)", **_SETTINGS)
def roc_curve(call: Call) -> Repeat:
    points = {"false_positive_rates": "1 - value.specificity[::-1]", "sensitivities": "value.sensitivity[::-1]"}
    return _curve(call, {"auc": "value.auc.value"}, points)


@adapter("PRROC::pr.curve", python="rp.precision_recall_auc(rp.roc(y, marker))", **_SETTINGS)
def pr_curve(call: Call) -> Repeat:
    areas = {
        "auc_integral": "rp.precision_recall_auc(value)",
        "auc_davis_goadrich": 'rp.precision_recall_auc(value, "davis-goadrich")',
    }
    return _curve(call, areas, {"recall": "value.sensitivity[:-1]", "precision": "value.to_frame().ppv[:-1]"})


def _curve(call: Call, areas: Mapping[str, str], points: Mapping[str, str]) -> Repeat:
    """The best, the worst and a random classifier are the outcome itself, its opposite and a constant."""
    y, marker, weights = _patients(call)
    quantities = {**areas, **points}
    for option, scores in zip(_BOUNDS, (f"1.0 * {y}", f"-1.0 * {y}", f"0.0 * {y}"), strict=True):
        if call.flag(option):
            if weights:
                raise NotUnderstood(f"`{option}` is understood for patients who have one class each and no weights.")
            bound = invoke("rp.roc", y, Code(scores))
            quantities |= {f"{option.partition('.')[0]}_{name}": applied_to(one, bound) for name, one in areas.items()}
    return Repeat(invoke("rp.roc", y, marker, weights=weights), quantities)


def _patients(call: Call) -> tuple[Code, Code, Code | None]:
    """The outcome, the marker and the weights. A patient with a weight in both classes has a row in each."""
    if call.has("scores.class1") and not call.has("weights.class0") and not call.has("weights.class1"):
        return *two_groups(call, "scores.class1", "scores.class0"), None
    if call.has("scores.class1") != call.has("weights.class1"):
        raise NotUnderstood(
            "PRROC can pair weights with the wrong scores, unless `scores.class1` and `weights.class1` come together."
        )
    of_events, apart = call.column("weights.class0"), call.has("scores.class1")
    if not apart and call.attempt(of_events).isin([0, 1, False, True]).all():
        return of_events, call.column("scores.class0"), None
    y, marker = two_groups(call, "scores.class1" if apart else "scores.class0", "scores.class0")
    of_nonevents = call.column("weights.class1") if apart else Code(f"1 - {of_events}")
    weights = invoke("np.concatenate", [of_nonevents, of_events])
    if (kept := call.attempt(weights) != 0).all():
        return y, marker, weights
    if call.flag("curve") and {*call.attempt(marker)} != {*call.attempt(marker)[kept]}:
        raise NotUnderstood("PRROC's curve repeats a point for a score that has no weight. Drop those rows.")
    y, marker, weights = (Code(f"{column}[{weights} != 0]") for column in (y, marker, weights))
    return y, marker, weights
