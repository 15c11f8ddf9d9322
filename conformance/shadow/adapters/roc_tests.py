"""pROC's tests, variances and covariances."""

from dataclasses import replace
from typing import Any

import pandas as pd

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.columns import factor_codes
from conformance.shadow.adapters.options import alternative_of
from conformance.shadow.adapters.roc_curves import (
    FROM_DATA,
    HARMLESS,
    Curve,
    built,
    curve_of,
    draws,
    earlier_curve,
    following,
    methods,
    outcome_and_markers,
)
from conformance.shadow.call import Call
from conformance.shadow.source import Code, invoke

OF_TWO = {"facts": "roc_pairing(arguments)", "harmless": HARMLESS}
OBUCHOWSKI = "discrimination.roc_power:obuchowski"
_OBJECTS = ("roc", "smooth.roc", "auc")
_TESTS = ("delong", "bootstrap", "venkatraman", "sensitivity", "specificity")
_VARIANCES = ("delong", "bootstrap", "obuchowski")
_TEST = """
    Filter(length, lapply(list(
        auc = value$estimate, statistic = value$statistic, p_value = value$p.value, limits = value$conf.int,
        df = value$parameter[names(value$parameter) == "df"]
    ), as.numeric))
"""
_CHOSEN = """
    c(roc_facts(value, arguments), list(
        paired = grepl("correlated|two paired", value$method),
        directions = c(value$roc1$direction, value$roc2$direction)
    ))
"""


@adapter(
    *methods("roc.test", *_OBJECTS, "default", "formula"),
    python="rp.compare_roc(y, a, b), rp.compare_smooth_roc(a, b), rp.venkatraman_test(y, a, b)",
    r=_TEST,
    **FROM_DATA | {"facts": _CHOSEN},
)
def roc_test(call: Call) -> Repeat:
    call.ignore("paired")
    a, b = two_curves(call) if call.has("roc1") else _from_data(call)
    method, paired = method_of(call, a, b, _TESTS), any(call.facts["paired"])
    level = a.at_level(call).level if call.has("conf.level") else None
    if method == "venkatraman":
        return _venkatraman(call, a, b, paired)
    call.ignore("ties.method", "sensitivity", "specificity")
    options = {"level": level, "alternative": alternative_of(call)}
    areas = [f'value.table.estimate["{row}"]' for row in "ab"]
    if method in ("sensitivity", "specificity"):
        options[method] = Code(f"{call.value(method)} / 100") if a.percent else call.value(method)
        curves = (a.code(), b.code()) if _smoothed(a, b) else ("value.curves[0]", "value.curves[1]")
        areas = [a.area_of(curves[0]), b.area_of(curves[1])]
    code = comparison(call, a, b, method, paired, **options)
    quantities = {
        "auc": f"[{a.scaled(areas[0])}, {b.scaled(areas[1])}]",
        "statistic": "value.statistic",
        "p_value": "value.p_value",
        "df": "value.df",
        "limits": "[value.difference.lower, value.difference.upper]",
    }
    defects = dict.fromkeys(("statistic", "p_value", "limits"), "discrimination.roc_comparison:no_error")
    return following(code, quantities, defects=defects)


@adapter(
    *methods("var", *_OBJECTS),
    python="curve.variance, rp.obuchowski_variance(curve)",
    r="list(variance = as.numeric(value))",
    harmless=HARMLESS,
)
def variance(call: Call) -> Repeat:
    curve = curve_of(call).measured(call)
    assert curve.area is not None
    method, quantities = method_of(call, curve, curve, _VARIANCES), {"variance": _squared(curve, "value")}
    call.ignore("boot.n", "boot.stratified")
    if method == "obuchowski":
        code = invoke("rp.obuchowski_variance", curve.code(), **curve.area.range)
        return following(code, quantities, defects={"variance": OBUCHOWSKI})
    if method == "bootstrap":
        area = invoke(f"{curve.code(like=False)}.bootstrap_auc", **curve.area.options, **draws(call, curve))
        return Repeat(f"{area}.se ** 2", quantities)
    return Repeat(f"{curve.code(like=False)}.variance", quantities)


@adapter(
    *methods("cov", *_OBJECTS),
    python="rp.compare_roc(y, a, b).covariance",
    r="list(covariance = as.numeric(value))",
    **OF_TWO,
)
def covariance(call: Call) -> Repeat:
    call.ignore("boot.return")
    a, b = two_curves(call)
    method, paired = method_of(call, a, b, _VARIANCES), is_paired(call)
    if not paired:
        # Whatever the method, the areas of different patients have no covariance.
        a, b, method = replace(a.rough, area=None), replace(b.rough, area=None), "delong"
    quantities = {"covariance": _squared(a, "value")}
    if method == "obuchowski":
        code = invoke("rp.obuchowski_covariance", binormal_comparison(call, a, b))
        return following(f'{code}.loc["a", "b"]', quantities, defects={"covariance": OBUCHOWSKI})
    return Repeat(f'{comparison(call, a, b, method, paired, like=None)}.covariance.loc["a", "b"]', quantities)


@adapter(
    *methods("are.paired", *_OBJECTS),
    python="np.array_equal(y, y_b)",
    r="list(paired = as.vector(value))",
    facts="roc_pairing(arguments)",
    harmless=("return.paired.rocs", "reuse.auc", "reuse.ci", "reuse.smooth"),
)
def are_paired(call: Call) -> Repeat:
    events = [Code(f"np.asarray({earlier_curve(call, name).events}, dtype=float)") for name in ("roc1", "roc2")]
    code = invoke("np.array_equal", *events, equal_nan=True)
    if call.attempt(code) and not any(call.facts["same_form"]):
        raise NotUnderstood("The outcomes are equal, but R also compares their types, names and levels, which are not.")
    return Repeat(code, {"paired": "value"})


def two_curves(call: Call) -> tuple[Curve, Curve]:
    """Beside another curve, R measures a smoothed one by the area of the curve that was smoothed."""
    a, b = (earlier_curve(call, name) for name in ("roc1", "roc2"))
    return replace(a, area=a.rough.area).measured(call), replace(b, area=b.rough.area).measured(call)


def is_paired(call: Call) -> bool:
    """For the functions that take the rows of paired curves as they come."""
    if any(call.facts["paired"]) and not any(call.facts["same_rows"]):
        raise NotUnderstood("The curves lack different patients, so pROC pairs the wrong ones. Leave them out of both.")
    return any(call.facts["paired"])


def comparison(call: Call, a: Curve, b: Curve, method: str, paired: bool, **options: Any) -> Code:
    """The call of the test. Its `options` give the point of a test at a sensitivity or a specificity."""
    call.ignore("boot.n", "boot.stratified")
    if method not in ("sensitivity", "specificity") and a.area:
        if a.area != b.area:
            raise NotUnderstood("The two curves have different kinds of area.")
        options = a.area.options | options
    if method != "delong":
        if a.percent != b.percent:
            raise NotUnderstood("One curve is in percentages and the other is not, and pROC's resamples mix them.")
        whole = not {"sensitivity", "specificity"} & options.keys()
        options = {"method": "bootstrap" if whole else None} | options | draws(call, a, b)
    like = options.pop("like", "pROC")
    if _smoothed(a, b):
        if paired and (a.incomplete or b.incomplete):
            raise NotUnderstood("Python pairs smoothed curves that have left out no rows. Drop those first.")
        options |= {"method": None, "level": None}
        return invoke("rp.compare_smooth_roc", a.code(), b.code(), paired=paired, **options)
    return _of_two("rp.compare_roc", a, b, _aligned(call, a, b), paired, **options, like=like)


def binormal_comparison(call: Call, a: Curve, b: Curve) -> Code:
    """For Obuchowski's formulas, which read only its curves. A partial area needs some resamples all the same."""
    if a.lower != b.lower or _smoothed(a, b):
        raise NotUnderstood("Obuchowski's covariance is understood for empirical curves of the same direction.")
    if a.area and a.area.focus and a.percent:
        raise NotUnderstood("pROC puts percentages into Obuchowski's formula. Build the curves without `percent`.")
    return comparison(call, a, b, "delong", True, **({"n_boot": 2, "seed": 1} if a.area and a.area.focus else {}))


def _of_two(function: str, a: Curve, b: Curve, markers: tuple[Code, Code], paired: bool, **options: Any) -> Code:
    if not paired and a.positive != b.positive:
        a, b = (replace(curve, y=curve.events, positive=None) for curve in (a, b))
    shared = replace(a, incomplete=a.incomplete or b.incomplete).options
    return invoke(function, a.y, *markers, y_b=None if paired else b.y, **shared, **options)


def _aligned(call: Call, a: Curve, b: Curve) -> tuple[Code, Code]:
    """The markers, with the second turned to the direction of the first."""
    if a.lower == b.lower:
        return a.marker, b.marker
    graded = isinstance(call.attempt(b.marker).dtype, pd.CategoricalDtype)
    return a.marker, Code(f"-{factor_codes(b.marker) if graded else b.marker}")


def _venkatraman(call: Call, a: Curve, b: Curve, paired: bool) -> Repeat:
    call.only(**{"ties.method": "first"})
    call.ignore("alternative", "sensitivity", "specificity")
    options = draws(call)
    options = {"n_permutations": options["n_boot"], "seed": options["seed"]}
    # pROC takes no notice of the directions, so like= is given the markers as they are.
    code = _of_two("rp.venkatraman_test", a, b, (a.marker, b.marker), paired, **options, like="pROC")
    right = _of_two("rp.venkatraman_test", a, b, _aligned(call, a, b), paired, **options)
    quantities = {"statistic": "value.statistic", "p_value": "value.p_value"}
    return Repeat(code, quantities, right=right, defects={"*": "discrimination.roc_power:venkatraman_ties"})


def _from_data(call: Call) -> tuple[Curve, Curve]:
    if call.has("formula"):
        y, markers = outcome_and_markers(call)
    elif call.has("predictor2"):
        y, markers = call.column("response"), [call.column("predictor1"), call.column("predictor2")]
    else:
        y, table = call.column("response"), call.matrix("predictor1")
        table = table if isinstance(call.attempt(table), pd.DataFrame) else invoke("pd.DataFrame", table)
        markers = [Code(f"{table}.iloc[:, {place}]") for place in (0, 1)]
    directions = ["higher" if sign == "<" else "lower" for sign in call.facts["directions"]]
    a, b = (
        built(call, y, marker, direction=one).measured(call) for marker, one in zip(markers, directions, strict=True)
    )
    return a, b


def method_of(call: Call, a: Curve, b: Curve, choices: tuple[str, ...]) -> str:
    """By default DeLong's, for whole areas of curves that have the same direction and are not smoothed."""
    plain = not (a.area and a.area.focus) and not _smoothed(a, b) and a.lower == b.lower
    return call.choice("method", choices, "delong" if plain else "bootstrap")


def _smoothed(a: Curve, b: Curve) -> bool:
    return a.smoothing is not None or b.smoothing is not None


def _squared(curve: Curve, code: str) -> str:
    return f"100**2 * {code}" if curve.percent else code
