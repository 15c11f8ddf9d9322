"""pROC's multiclass.roc."""

from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import pandas as pd

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.roc_curves import (
    FROM_DATA,
    Area,
    Curve,
    as_graded,
    chosen_classes,
    classes,
    formula_rows,
    methods,
    outcome_and_markers,
    text_of,
)
from conformance.shadow.call import Call
from conformance.shadow.source import Code, invoke, literal


@adapter(
    *methods("multiclass.roc", "default", "formula"),
    python="rp.multiclass_auc(y, scores)",
    r="""
        one <- function(curve) do.call(pROC::auc, c(list(curve), arguments[startsWith(names(arguments), "partial.")]))
        pair <- function(curves) mean(vapply(if (is.object(curves)) list(curves) else curves, one, 0))
        c(roc_area(value$auc), list(pair_aucs = unname(vapply(value$rocs, pair, 0))))
    """,
    parts="setNames(value$rocs, seq_along(value$rocs))",
    **FROM_DATA,
)
def multiclass(call: Call) -> Repeat:
    y, scores = _columns(call)
    outcome, given = call.attempt(y), call.attempt(scores)
    found = classes(call, outcome)
    kept = chosen_classes(call, found) or found
    by_class = isinstance(given, pd.DataFrame)
    if by_class:
        scores, kept = _by_class(call, scores, kept)
        direction = call.choice("direction", {">": None, "<": "lower"}, ">")
    else:
        scores = as_graded(call, scores)
        direction = call.choice("direction", {"auto": "auto", "<": None, ">": "lower"}, "auto")
    ordered = y
    if kept != outcome.dropna().drop_duplicates().sort_values().tolist():
        ordered = Code(f'{y}.astype("category").cat.set_categories({call.constant(kept, "classes")})')
    incomplete = bool(call.attempt(ordered).isna().any() or call.attempt(scores).isna().to_numpy().any())
    percent, options = call.flag("percent"), {"direction": direction, "nan_policy": "omit" if incomplete else None}
    written = partial(invoke, "rp.multiclass_auc", ordered, scores, **options)
    code = written(**_area(call, percent, by_class).options)
    curves = {} if by_class else _pairs(call, y, scores, kept, call.attempt(code).table["direction"], percent)
    notes = {"curves": curves, "written": written, "percent": percent, "by_class": by_class}
    return Repeat(code, _quantities(percent), notes=notes)


@adapter(*methods("auc", "multiclass.roc", "mv.multiclass.roc"), python="classes.auc", r="roc_area(value)")
def area(call: Call) -> Repeat:
    step = call.earlier(call.function.removeprefix("pROC::auc."))
    code = step.notes["written"](**_area(call, step.notes["percent"], step.notes["by_class"]).options)
    return Repeat(step.variable if code == step.repeat.code else code, _quantities(step.notes["percent"]))


def _area(call: Call, percent: bool, by_class: bool) -> Area:
    """With a table, a column's class is R's control and our event, so sensitivity and specificity change places."""
    found = Area.of(call, percent)
    other = "specificity" if found.focus == "sensitivity" else "sensitivity"
    return replace(found, focus=other) if by_class and found.focus else found


def _quantities(percent: bool) -> dict[str, str]:
    scale = "100 * " if percent else ""
    return {"auc": f"{scale}value.auc", "undefined": "np.isnan(value.auc)", "pair_aucs": f'{scale}value.table["auc"]'}


def _columns(call: Call) -> tuple[Code, Code]:
    """The outcome, and one marker or a table."""
    if call.has("formula"):
        y, markers = outcome_and_markers(call)
        rows = formula_rows(call)
        names = [part.columns[0] for part in rows.parts[1:]]
        return y, Code(f"{rows.table}[{call.constant(names, 'columns')}]") if markers[1:] else markers[0]
    predictor = call.argument("predictor")
    is_marker = predictor.array is not None and predictor.array.values.ndim == 1
    return call.column("response"), call.column("predictor") if is_marker else call.matrix("predictor")


def _by_class(call: Call, scores: Code, kept: list[Any]) -> tuple[Code, list[Any]]:
    """R keeps the classes that have a column, in the order of the columns."""
    table, by_text = call.attempt(scores), {text_of(value): value for value in kept}
    names = [name for name in table if name in by_text]
    if table[names].isna().any(axis=None):
        raise NotUnderstood("R leaves a patient with a missing score out of some pairs only, and Python out of all.")
    if names != list(table):
        scores = Code(f"{scores}[{call.constant(names, 'columns')}]")
    if (kept := [by_text[name] for name in names]) != names:
        scores = Code(f"{scores}.set_axis({call.constant(kept, 'classes')}, axis=1)")
    return scores, kept


def _pairs(
    call: Call, y: Code, marker: Code, kept: list[Any], directions: "pd.Series[str]", percent: bool
) -> dict[str, Curve]:
    """The curves that R's result holds, by their numbers."""
    labels, curves = [call.constant(value, "class") for value in kept], {}
    for number, ((control, case), direction) in enumerate(zip(combinations(labels, 2), directions, strict=True), 1):
        events = Code(f"{y}.map({literal({control: 0, case: 1})})")
        curves[str(number)] = Curve(events, marker, None, events, True, direction == "lower", percent)
    return curves
