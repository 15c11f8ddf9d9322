"""pROC's confidence limits."""

from dataclasses import replace
from typing import Any

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters import roc_points as points
from conformance.shadow.adapters.roc_curves import FROM_DATA, Curve, curve_of, draws, following, methods
from conformance.shadow.call import Call
from conformance.shadow.source import Code, invoke
from pyimpl.discrimination.coordinates import COUNTS

LIMIT_OPTIONS = ("conf.level", "boot.n", "boot.stratified", "reuse.auc")
_CLASSES = ("roc", "smooth.roc", "default", "formula")
_SETTINGS = {"r": "roc_limits(value)", "right": "roc_limits_right(value, arguments)"} | FROM_DATA
_LIMITS, _TURNED = '[["lower", "median", "upper"]]', '[["upper", "median", "lower"]]'
_NO_WIDTH = "discrimination.roc:barely_overlapping"
_UNSEEN = "discrimination.roc_bootstrap:beyond_the_markers_seen"
_EMPTY_CELL = "discrimination.roc_bootstrap:beyond_percentiles"
_OMITTED = "discrimination.roc_bootstrap:tied_best_points"


@adapter(*methods("ci", *_CLASSES), python="curve.auc", **_SETTINGS)
def ci(call: Call) -> Repeat:
    return _limits(call, kind_of_limits(call))


@adapter(*methods("ci.auc", *_CLASSES, "auc"), python="curve.auc, curve.bootstrap_auc()", **_SETTINGS)
def ci_auc(call: Call) -> Repeat:
    return _limits(call, "auc")


@adapter(*methods("ci.se", *_CLASSES), python="curve.bootstrap_at(specificity=...)", **_SETTINGS)
def ci_se(call: Call) -> Repeat:
    return _limits(call, "se")


@adapter(*methods("ci.sp", *_CLASSES), python="curve.bootstrap_at(sensitivity=...)", **_SETTINGS)
def ci_sp(call: Call) -> Repeat:
    return _limits(call, "sp")


@adapter(*methods("ci.thresholds", "roc", "default", "formula"), python="curve.bootstrap_at(thresholds)", **_SETTINGS)
def ci_thresholds(call: Call) -> Repeat:
    return _limits(call, "thresholds")


@adapter(
    *methods("ci.coords", *_CLASSES),
    python="curve.bootstrap_best(), curve.bootstrap_at(...)",
    **_SETTINGS,
)
def ci_coords(call: Call) -> Repeat:
    return _limits(call, "coords")


def kind_of_limits(call: Call) -> str:
    return call.choice("of", ("auc", "thresholds", "sp", "se", "coords"), "auc")


def limits_of(call: Call, curve: Curve, kind: str, method_name: str) -> Repeat:
    """`method_name` is the argument that chooses between DeLong's limits and the bootstrap's."""
    if kind == "auc":
        return _of_area(call, curve, method_name)
    call.ignore(method_name)
    if kind == "thresholds":
        return _at_thresholds(call, curve)
    if kind == "coords":
        return _of_coordinates(call, curve)
    name, given, wanted = (
        ("specificities", "specificity", "sensitivity")
        if kind == "se"
        else ("sensitivities", "sensitivity", "specificity")
    )
    values = call.value(name, several=True)
    shares = curve.shares(values) if values else Code("np.linspace(0, 1, 11)")
    code = points.at(f"{curve.code()}.bootstrap_at", given, shares, **draws(call, curve))
    quantities = {f"{wanted}_limits": curve.scaled(f'value["{wanted}"]{_LIMITS}')}
    return following(code, quantities, defects={"*_limits": _UNSEEN})


def _limits(call: Call, kind: str) -> Repeat:
    curve = curve_of(call).at_level(call)
    return limits_of(call, curve.measured(call) if kind == "auc" else curve, kind, "method")


def _of_area(call: Call, curve: Curve, method_name: str) -> Repeat:
    assert curve.area is not None
    call.ignore(method_name, *LIMIT_OPTIONS)
    needs_bootstrap = curve.area.focus or curve.smoothing is not None
    if needs_bootstrap or call.choice(method_name, ("delong", "bootstrap"), "delong") == "bootstrap":
        code = invoke(f"{curve.code()}.bootstrap_auc", **curve.area.options, **draws(call, curve))
    else:
        code = Code(f"{curve.code()}.auc")
    lower, upper = curve.scaled("value.lower"), curve.scaled("value.upper")
    quantities = {
        "auc": curve.scaled("value.value"),
        "limits": f"[{lower}, {upper}]",
        "auc_median": curve.scaled("value.median"),
    }
    return following(code, quantities, defects={"limits": _UNSEEN if curve.area.focus else _NO_WIDTH})


def _at_thresholds(call: Call, curve: Curve) -> Repeat:
    defect = _EMPTY_CELL
    if (kind := points.kind_of_points(call, "thresholds", "local maximas")) is None:
        if call.argument("thresholds").series.dtype == bool:
            raise call.refusal("thresholds")
        thresholds = call.value("thresholds", several=True)
    else:
        thresholds = Code(f"{points.chosen_points(call, curve, kind)[0]}.threshold")
        found = call.attempt(points.chosen_points(call, replace(curve, name=None), kind)[0])
        if kind == "local maximas" and (found.sensitivity == 0).sum() > 1:
            defect = points.FALSE_CORNER
    assert thresholds is not None
    code = invoke(f"{curve.code()}.bootstrap_at", thresholds, **draws(call, curve))
    quantities = {f"{name}_limits": curve.scaled(f'value["{name}"]{_LIMITS}') for name in points.SHARES}
    quantities["at_thresholds"] = 'value["sensitivity"].index'
    defects, mended = (dict.fromkeys(("*_limits", "at_thresholds"), one) for one in (defect, points.HIDDEN_TIE))
    return following(code, quantities, defects=defects, mended=mended)


def _of_coordinates(call: Call, curve: Curve) -> Repeat:
    """pROC's resamples are fractions here, even for a curve of percentages, which spoils its other measures."""
    measures, options = set(call.facts["measures"]), draws(call, curve)
    best = points.kind_of_points(call, "x", "all") is not None
    call.ignore("ret")
    plain = measures <= {"threshold", "sensitivity", "specificity"} and curve.smoothing is None
    if curve.percent and not (plain and _reads_fractions(call, best)):
        raise NotUnderstood("pROC mixes fractions and percentages in these limits. Build the curve without `percent`.")
    curve, counted = replace(curve, percent=False), not best and points.input_of(call) in COUNTS
    if options["stratified"] is False and (counted or measures & {*COUNTS}):
        raise NotUnderstood("Python has limits for counts only where resamples keep the size of each class.")
    if best:
        code, defect, mended = _best(call, curve, options), _EMPTY_CELL, _OMITTED
    else:
        call.ignore("best.method", "best.policy")
        measure, values = points.as_shares(curve, *points.targets(call, curve))
        code = points.at(f"{curve.code()}.bootstrap_at", measure, values, **options)
        if measure == "threshold" and curve.smoothing is not None:
            raise NotUnderstood("A smoothed curve has no thresholds.")
        defect, mended = _EMPTY_CELL if measure == "threshold" else _UNSEEN, points.WORST_POINT
    quantities = _coordinates(curve, ".head(1)" if best else "")
    if not best:
        quantities["threshold"] = 'np.repeat(value["sensitivity"].index, 3).to_numpy().reshape(-1, 3)'
    if call.peek("best.weights", [1, 0.5]) != [1, 0.5]:
        del quantities["youden"]
    if not measures <= quantities.keys():
        raise call.refusal("ret")
    quantities = {f"{name}_limits": quantities[name] for name in measures}
    return following(code, quantities, defects={"*_limits": defect}, mended={"*_limits": mended})


def _reads_fractions(call: Call, best: bool) -> bool:
    if best:
        return not points.criterion(call)[0]
    return points.input_of(call) in ("threshold", "sensitivity", "specificity")


def _best(call: Call, curve: Curve, options: dict[str, Any]) -> Code:
    if curve.smoothing is not None or (curve.area and curve.area.focus):
        raise NotUnderstood("Python resamples the best point of a whole curve that is not smoothed.")
    call.ignore("input")
    method, costs = points.criterion(call)
    ties = call.choice("best.policy", {"stop": None, "random": None, "omit": "omit"}, "stop")
    return invoke(f"{curve.code()}.bootstrap_best", *method, **costs, ties=ties, **options)


def _coordinates(curve: Curve, rows: str) -> dict[str, str]:
    """The limits of each of pROC's measures that rises or falls with one of ours."""

    def limits(own: str, order: str = _LIMITS) -> str:
        return f'value["{own}"]{order}{rows}'

    found = {name: limits(own) for name, own in points.UNSCALED.items()}
    found |= {name: limits(own) for own, names in points.SHARES.items() for name in names}
    found |= {name: f"1 - {limits(own, _TURNED)}" for own, names in points.COMPLEMENTS.items() for name in names}
    for count in COUNTS:
        share, total = points.share_of_count(curve, count)
        found[count] = f"{total} * ({found[share if count.startswith('t') else f'1-{share}']})"
    return found | {"youden": f"1 + {limits('youden')}"}
