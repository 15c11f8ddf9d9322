"""pROC's coords."""

from typing import Any

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.roc_curves import Curve, curve_of, following, methods
from conformance.shadow.call import Call
from conformance.shadow.source import Code, invoke
from pyimpl.discrimination.coordinates import COUNTS

SHARES = {
    "sensitivity": ("sensitivity", "tpr", "recall"),
    "specificity": ("specificity", "tnr"),
    "ppv": ("ppv", "precision"),
    "npv": ("npv",),
    "accuracy": ("accuracy",),
}
"""pROC's names for each of our shares."""
COMPLEMENTS = {
    "sensitivity": ("1-sensitivity", "fnr"),
    "specificity": ("1-specificity", "fpr"),
    "ppv": ("1-ppv", "fdr"),
    "npv": ("1-npv",),
    "accuracy": ("1-accuracy",),
}
"""And for 1 less that share."""
UNSCALED = {"threshold": "threshold", "lr_pos": "lr_positive", "lr_neg": "lr_negative"} | {n: n for n in COUNTS}
HIDDEN_TIE = "discrimination.roc:best_points_that_tie"
WORST_POINT = "discrimination.roc_smoothing:no_false_positives"
FALSE_CORNER = "discrimination.roc_smoothing:corners_without_events"
_RATES = {
    name: (share, names is COMPLEMENTS)
    for names in (SHARES, COMPLEMENTS)
    for share in ("sensitivity", "specificity")
    for name in names[share]
}
_INPUTS = {"t": "threshold"} | {name: name for name in ("threshold", *COUNTS, *_RATES)}
_CRITERIA = {"youden": None, "closest.topleft": "closest", "topleft": "closest"}
_CHOICES = ("all", "local maximas", "best")


@adapter(
    *methods("coords", "roc", "smooth.roc"),
    python="curve.best(), curve.at(threshold), curve.to_frame()",
    r="roc_points(value, arguments)",
    right="roc_points_right(value, arguments)",
    facts='list(measures = roc_measures(arguments[["ret"]], arguments[[1]]))',
    harmless=("ret", "as.list", "drop", "transpose", "as.matrix"),
)
def coords(call: Call) -> Repeat:
    curve = curve_of(call)
    name, defect, ignore, weight = curve.code(), None, {}, _weight(call)
    if (kind := kind_of_points(call, "x", "all")) is None:
        call.ignore("best.method", "ignore.partial.auc")
        measure, values = targets(call, curve)
        if measure in COUNTS and curve.smoothing is None:
            code: str = invoke(f"{name}.where", measure, values)
        else:
            code = at(f"{name}.at", *as_shares(curve, measure, values))
        if input_of(call) not in ("threshold", "sensitivity", "specificity"):
            defect, ignore = WORST_POINT, {"threshold": "pROC gives no threshold for this input."}
        # For these points of a smoothed curve, pROC drops the weights.
        weight = weight if curve.smoothing is None else ""
    else:
        call.ignore("input")
        code, defect = chosen_points(call, curve, kind)
    quantities = measures_of(curve, weight) | {"points": "len(value)"}
    asked_alone = {*call.facts["measures"]} <= {"threshold", "sensitivity", "specificity", "closest.topleft"}
    if curve.percent and kind == "best" and criterion(call)[0] and asked_alone:
        # There pROC leaves the distance in squared percentages.
        quantities["closest.topleft"] = f"100 * {quantities['closest.topleft']}"
    return following(code, quantities, defects={"*": defect} if defect else {}, ignore=ignore)


@adapter("pROC::coords.auc", python="curve.to_frame()", r="as.list(value)")
def coords_of_area(call: Call) -> Repeat:
    curve = curve_of(call)
    if call.unread or curve.smoothing is not None:
        raise NotUnderstood("Given an area, pROC drops the other arguments and lists every point. Give it the curve.")
    return following(chosen_points(call, curve, "all")[0], measures_of(curve))


def measures_of(curve: Curve, weight: str = "") -> dict[str, str]:
    """Each of pROC's measures, from a table of points. `weight` is that of specificity, with its sign of product."""
    found = {name: f"value.{own}" for name, own in UNSCALED.items()}
    found |= {name: curve.scaled(f"value.{own}") for own, names in SHARES.items() for name in names}
    found |= {name: curve.scaled(f"(1 - value.{own})") for own, names in COMPLEMENTS.items() for name in names}
    return found | {
        "youden": curve.scaled(f"(value.sensitivity + {weight}value.specificity)"),
        "closest.topleft": curve.scaled(f"((1 - value.sensitivity) ** 2 + {weight}(1 - value.specificity) ** 2)"),
    }


def kind_of_points(call: Call, name: str, default: str) -> str | None:
    """Which points an argument asks for in words, or None if it has numbers."""
    given = call.peek(name, default)
    return default if given == [] else call.choice(name, _CHOICES, default) if isinstance(given, str) else None


def chosen_points(call: Call, curve: Curve, kind: str) -> tuple[str, str | None]:
    """Code for their table, and the defect of R's that they can meet. A curve with a partial area keeps to that."""
    name, area = curve.code(), None if call.flag("ignore.partial.auc") else curve.area
    within = area.range if area else {}
    if kind == "best":
        method, options = criterion(call)
        return invoke(f"{name}.best", *method, **options, **within), HIDDEN_TIE
    call.ignore("best.method")
    if kind == "local maximas":
        return invoke(f"{name}.local_maxima", **within), FALSE_CORNER
    return invoke(f"{name}.within", **within) if within else f"{name}.to_frame()", None


def criterion(call: Call) -> tuple[list[str], dict[str, Any]]:
    """The arguments of `best`."""
    given = call.peek("best.method", "youden")
    if isinstance(given, list) and given[0] not in _CRITERIA:
        raise call.refusal("best.method")
    method = _CRITERIA[given[0]] if isinstance(given, list) else call.choice("best.method", _CRITERIA, "youden")
    return [method] if method else [], _costs(call)


def input_of(call: Call) -> str:
    return call.choice("input", _INPUTS, "threshold")


def targets(call: Call, curve: Curve) -> tuple[str, Code]:
    """Our name for the `input`, and the values `x` on our scale."""
    measure, values = input_of(call), call.value("x", several=True)
    assert values is not None
    if measure not in _RATES:
        return measure, values
    share, complement = _RATES[measure]
    return share, curve.shares(invoke("np.subtract", 100 if curve.percent else 1, values) if complement else values)


def as_shares(curve: Curve, measure: str, values: Code) -> tuple[str, Code]:
    """Counts as sensitivities or specificities, and anything else as it is."""
    if measure not in COUNTS:
        return measure, values
    share, total = share_of_count(curve, measure)
    right = values if measure.startswith("t") else invoke("np.subtract", total, values)
    return share, invoke("np.divide", right, total)


def share_of_count(curve: Curve, count: str) -> tuple[str, Code]:
    """The share that goes with one of the four cells, and the size of its class."""
    name = curve.rough.code()
    if count in ("tp", "fn"):
        return "sensitivity", Code(f"{name}.n_events")
    return "specificity", Code(f"({name}.n - {name}.n_events)")


def at(function: str, measure: str, values: Code, **options: Any) -> Code:
    if measure == "threshold":
        return invoke(function, values, **options)
    return invoke(function, **{measure: values}, **options)


def _costs(call: Call) -> dict[str, Any]:
    given = zip(("cost", "prevalence"), call.peek("best.weights", [1, 0.5]), (1, 0.5), strict=True)
    return {name: call.constant(value, name) for name, value, default in given if value != default}


def _weight(call: Call) -> str:
    costs = _costs(call)
    cost, prevalence = costs.get("cost", 1), costs.get("prevalence", 0.5)
    return f"(1 - {prevalence}) / ({cost} * {prevalence}) * " if costs else ""
