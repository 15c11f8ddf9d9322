"""pROC's curves and their areas."""

from dataclasses import replace

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.roc_curves import (
    FROM_DATA,
    Area,
    Curve,
    curve_of,
    curves_from_data,
    following,
    methods,
    smoothing,
)
from conformance.shadow.adapters.roc_limits import LIMIT_OPTIONS, kind_of_limits, limits_of
from conformance.shadow.adapters.roc_points import measures_of
from conformance.shadow.call import Call
from conformance.shadow.source import VALUE, Code, applied_to, invoke, literal

_CURVE = {"r": "roc_curve(value)", "parts": "roc_parts(value)"}
_RIGHT = 'if (is.list(value)) roc_limits_right(value[["ci"]], arguments)'


@adapter(
    *methods("roc", "default", "formula"),
    *methods("plot.roc", "default", "formula"),
    *methods("lines.roc", "default", "formula"),
    python="rp.roc(y, marker)",
    right=_RIGHT,
    **_CURVE | FROM_DATA,
)
def roc(call: Call) -> Repeat:
    curves = curves_from_data(call)
    return _several(call, curves) if curves[1:] else _one(call, curves[0])


@adapter(
    "pROC::roc.data.frame",
    "pROC::roc_",
    python='rp.roc(data["y"], data["marker"])',
    right=_RIGHT,
    **_CURVE | FROM_DATA | {"in_data": ("response", "predictor")},
)
def roc_of_table(call: Call) -> Repeat:
    (curve,) = curves_from_data(call)
    if call.choice("ret", ("roc", "coords", "all_coords"), "roc") == "roc":
        return _one(call, curve)
    if curve.smoothing is not None or (curve.area and curve.area.focus):
        raise call.refusal("ret")
    return Repeat(f"{curve.code(like=False)}.to_frame()", measures_of(curve))


@adapter(*methods("smooth", "roc", "smooth.roc"), python="rp.smooth_roc(curve)", **_CURVE)
def smooth(call: Call) -> Repeat:
    rough, options = curve_of(call).rough, smoothing(call, "method", "n")
    call.only(**{"reuse.ci": False})
    area = rough.area if call.flag("reuse.auc", True) else None
    curve = replace(rough, smoothing=options, area=area, rough_area=rough.area, name=VALUE)
    return following(invoke("rp.smooth_roc", rough.code(), **options), _quantities(curve), notes=_notes(curve))


@adapter(
    *methods("auc", "roc", "smooth.roc", "default", "formula"),
    python="curve.auc.value",
    r="roc_area(value)",
    **FROM_DATA,
)
def auc(call: Call) -> Repeat:
    curve = curve_of(call)
    curve = replace(curve, area=Area.of(call, curve.percent))
    quantities = {"auc": curve.scaled(VALUE), "undefined": "np.isnan(value)"}
    return Repeat(curve.area_of(curve.code(like=False)), quantities, notes={"curves": {"": curve}})


def _one(call: Call, curve: Curve) -> Repeat:
    with_limits = call.flag("ci")
    curve = curve.at_level(call) if with_limits else curve
    code, curve = curve.code(), replace(curve, name=VALUE)
    if not with_limits:
        call.ignore("ci.method", "of", *LIMIT_OPTIONS)
        return following(code, _quantities(curve), notes=_notes(curve))
    limits = limits_of(call, curve.measured(call), kind_of_limits(call), "ci.method")
    quantities = {name: applied_to(one, limits.code) for name, one in limits.quantities.items()} | _quantities(curve)
    return following(code, quantities, defects=limits.defects, mended=limits.mended, notes=_notes(curve))


def _several(call: Call, curves: list[Curve]) -> Repeat:
    """A formula with several predictors gives a list, whose quantities are numbered."""
    repeats = [_one(call, curve) for curve in curves]
    if any(".bootstrap_" in code for code in repeats[0].quantities.values()):
        raise NotUnderstood("Its bootstraps of several predictors share one stream. Make a call for each predictor.")
    quantities, defects, parts = dict[str, str](), dict[str, str](), dict[str, Curve]()
    for number, repeat in enumerate(repeats, 1):
        item = f"{VALUE}[{number - 1}]"
        quantities |= {f"{name}_{number}": applied_to(code, item) for name, code in repeat.quantities.items()}
        defects |= {f"{name}_{number}": defect for name, defect in repeat.defects.items()}
        parts |= dict.fromkeys((f"{number}", f"auc_{number}"), replace(repeat.notes["curves"][""], name=item))
    code = literal([Code(repeat.code) for repeat in repeats])
    return following(code, quantities, defects=defects, notes={"curves": parts})


def _quantities(curve: Curve) -> dict[str, str]:
    rough = curve.rough.code()
    return {
        "counts": f"[{rough}.n - {rough}.n_events, {rough}.n_events]",
        "thresholds": "value.thresholds",
        "sensitivities": curve.scaled("value.sensitivity"),
        "specificities": curve.scaled("value.specificity"),
    } | ({"auc": curve.scaled(curve.area_of(VALUE))} if curve.area else {})


def _notes(curve: Curve) -> dict[str, dict[str, Curve]]:
    return {"curves": {"": curve, "auc": curve, "rough": curve.rough}}
