"""ROCR's prediction and performance. A result has a run for each fold or model, and its quantities are numbered."""

from collections.abc import Mapping, Sequence

import pandas as pd

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.roc_curves import text_of
from conformance.shadow.call import Call
from conformance.shadow.source import VALUE, Code, applied_to, invoke, literal

_ALL = "(value.tp + value.fp + value.tn + value.fn)"
_MEASURES = {
    ("tpr", "sens", "rec"): "value.sensitivity",
    ("tnr", "spec"): "value.specificity",
    ("fpr", "fall"): "1 - value.specificity",
    ("fnr", "miss"): "1 - value.sensitivity",
    ("ppv", "prec"): "value.ppv",
    ("npv",): "value.npv",
    ("pcfall",): "1 - value.ppv",
    ("pcmiss",): "1 - value.npv",
    ("acc",): "value.accuracy",
    ("err",): "1 - value.accuracy",
    ("rpp",): f"(value.tp + value.fp) / {_ALL}",
    ("rnp",): f"(value.tn + value.fn) / {_ALL}",
    ("lift",): f"value.ppv * {_ALL} / (value.tp + value.fn)",
    ("odds",): "value.tp * value.tn / (value.fp * value.fn)",
    ("phi", "mat"): (
        "(value.tp * value.tn - value.fp * value.fn) / np.sqrt("
        "(value.tp + value.fn) * (value.tn + value.fp) * (value.tp + value.fp) * (value.tn + value.fn))"
    ),
}
"""By ROCR's names, from a table of points."""


@adapter(
    "ROCR::prediction",
    python="rp.roc(y, marker)",
    r='rocr_runs(value, c(cutoffs = "cutoffs", tp = "tp", fp = "fp", n_events = "n.pos", n_nonevents = "n.neg"))',
    facts="list(levels = levels(value@labels[[1]]))",
    harmless=("label.ordering",),
)
def prediction(call: Call) -> Repeat:
    """The facts have the order of the classes, which `label.ordering` or R's locale gave."""
    runs = zip(_runs(call, "labels"), markers := _runs(call, "predictions"), strict=True)
    curves = [invoke("rp.roc", y, marker, positive=_positive(call, y)) for y, marker in runs]
    shared = {name: f"value.to_frame().{name}[::-1]" for name in ("tp", "fp")}
    shared |= {"n_events": "value.n_events", "n_nonevents": "value.n - value.n_events"}
    cutoffs = [f"np.append(np.inf, np.unique({marker})[::-1])" for marker in markers]
    return _of_runs(curves, [shared | {"cutoffs": one} for one in cutoffs], cutoffs=cutoffs)


@adapter(
    "ROCR::performance",
    python="curve.auc.value, curve.to_frame()",
    r="""
        slots <- c(values = "y.values", x_values = "x.values", cutoffs = "alpha.values")
        if (value@x.name == "Cutoff") slots <- c(values = "y.values", cutoffs = "x.values")
        rocr_runs(value, if (value@x.name == "None") c(auc = "y.values") else slots)
    """,
)
def performance(call: Call) -> Repeat:
    step = call.earlier("prediction.obj", "ROCR::prediction")
    cutoffs = step.notes["cutoffs"]
    curves, measure, across = (
        _items(step.variable, len(cutoffs)),
        call.peek("measure"),
        call.peek("x.measure", "cutoff"),
    )
    if measure == "auc":
        return _of_runs([_area(call, curve) for curve in curves], [{"auc": VALUE}] * len(curves))
    shared = {"values": _measure(call, "measure")}
    if across != "cutoff":
        shared["x_values"] = _measure(call, "x.measure")
    tables = [Code(f"{curve}.to_frame()[::-1]") for curve in curves]
    return _of_runs(tables, [shared | {"cutoffs": one} for one in cutoffs])


def _runs(call: Call, name: str) -> list[Code]:
    """One vector, the items of a list, or the columns of a table or matrix."""
    argument = call.argument(name, "array", "table", "list")
    if argument.kind == "list":
        return [call.column(item) for _, item in argument.items]
    if argument.array is not None and argument.array.values.size == len(argument.array.values):
        return [call.column(name)]
    table = call.matrix(name)
    found = call.attempt(table)
    columns = f"{table}.iloc" if isinstance(found, pd.DataFrame) else table
    return [Code(f"{columns}[:, {place}]") for place in range(found.shape[1])]


def _positive(call: Call, y: Code) -> Code | None:
    by_text = {text_of(value): value for value in pd.Series(call.attempt(y)).drop_duplicates().tolist()}
    if by_text.keys() != set(call.facts["levels"]):
        raise NotUnderstood("Python builds a curve from labels that have both classes and none missing.")
    control, case = (by_text[level] for level in call.facts["levels"])
    return None if (control, case) == (0, 1) else call.constant(case, "positive")


def _area(call: Call, curve: str) -> Code:
    if call.peek("fpr.stop", 1) >= 1:
        return Code(f"{curve}.auc.value")
    return invoke(f"{curve}.partial_auc", specificity=(Code(f"1 - {call.value('fpr.stop')}"), 1))


def _measure(call: Call, name: str) -> str:
    if (given := call.peek(name)) == "f":
        alpha = call.value("alpha", 0.5)
        return f"1 / ({alpha} / value.ppv + (1 - {alpha}) / value.sensitivity)"
    if given == "cost":
        return f"({call.value('cost.fp', 1)} * value.fp + {call.value('cost.fn', 1)} * value.fn) / {_ALL}"
    if given == "aucpr":
        raise NotUnderstood("ROCR interpolates precision in a way of its own. Python has the areas of PRROC::pr.curve.")
    if (found := next((code for names, code in _MEASURES.items() if given in names), None)) is None:
        raise call.refusal(name)
    return found


def _items(name: str, n_runs: int) -> list[str]:
    """Python has a list only where there are several runs."""
    return [name] if n_runs == 1 else [f"{name}[{place}]" for place in range(n_runs)]


def _of_runs(codes: list[Code], quantities: Sequence[Mapping[str, str]], **notes: object) -> Repeat:
    runs = enumerate(zip(_items(VALUE, len(codes)), quantities, strict=True), 1)
    numbered = {f"{name}_{run}": applied_to(code, item) for run, (item, own) in runs for name, code in own.items()}
    return Repeat(literal(codes) if codes[1:] else codes[0], numbered, notes=notes)
