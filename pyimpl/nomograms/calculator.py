"""A model as one web page. Its terms go there as data, which the page's own script evaluates."""

from __future__ import annotations

import base64
import hashlib
import inspect
import math
from collections.abc import Callable, Mapping
from importlib import resources
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError
from pyimpl.formula.expressions import Expression, Node
from pyimpl.formula.functions import FUNCTIONS
from pyimpl.formula.transform import Transform
from pyimpl.formula.transforms import RANKING, TRANSFORMS
from pyimpl.formula.variables import Variable
from pyimpl.kernels.links import EXACT_LOGIT, LINKS, PROPORTIONAL_HAZARDS
from pyimpl.nomograms.chart import Chart
from pyimpl.nomograms.spans import AxisSpan, value_text
from pyimpl.nomograms.steps import widened
from pyimpl.reports.pages import render_page

_LINK_NAMES = {link: name for name, link in LINKS.items()} | {EXACT_LOGIT: "logit", PROPORTIONAL_HAZARDS: "cloglog"}


def calculator_page(chart: Chart, title: str, note: str, competing_risks: bool) -> str:
    script = (resources.files(__package__) / "templates" / "calculator.js").read_text("utf-8")
    outcomes = list(dict.fromkeys(reading.label for reading in chart.needed_readings()))
    return render_page(
        "pyimpl.nomograms",
        "calculator.html",
        title=title,
        note=note,
        competing_risks=competing_risks,
        falling=chart.readings[0].slope < 0,
        fields=[_field(span, chart) for span in chart.spans.values()],
        outcomes=outcomes,
        model=_finite(_record(chart, outcomes)),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _is_chosen(span: AxisSpan) -> bool:
    """From a list, and not typed."""
    return span.limits is None or (span.cuts is None and span.values == (0, 1))


def _field(span: AxisSpan, chart: Chart) -> dict[str, Any]:
    axes = [chart.labels[axis.span.name] for axis in chart.axes if any(span.name == m.name for m in axis.modifiers)]
    return {
        "label": chart.labels[span.name],
        "choices": [*map(value_text, span.values)] if _is_chosen(span) else None,
        "range": " to ".join(map(value_text, widened(*span.limits) if span.limits else ())),
        "role": f"counted with {axes[0]}" if axes else "",
    }


def _record(chart: Chart, outcomes: list[str]) -> dict[str, Any]:
    """Everything refers to everything else by position, so that no name of a user's is a key or an identifier."""
    design, names = chart.predictor.design, list(chart.spans)
    labels, terms = list(design.variables), design.names
    if any(reading.link not in _LINK_NAMES for reading in chart.readings):
        raise InputError(f"A calculator knows the links {', '.join(LINKS)}, and this family has another.")
    return {
        "inputs": [
            {"limits": widened(*span.limits)} if span.limits and not _is_chosen(span) else {"choices": span.values}
            for span in chart.spans.values()
        ],
        "variables": [
            {
                "label": label,
                "node": _node(Expression(label).root, variable, chart.spans),
                "levels": variable.levels,
                "unseen": variable.unseen,
            }
            for label, variable in design.variables.items()
        ],
        "columns": [[(labels.index(label), part) for label, part in column.parts] for column in design.columns],
        "axes": [
            {
                "input": names.index(axis.span.name),
                "terms": [(terms.index(str(term)), value) for term, value in axis.predictor.coef.items()],
                "zero": axis.zero,
                "scale": axis.scale,
            }
            for axis in chart.axes
        ],
        "strata": [labels.index(label) for label in design.strata],
        "relations": [
            {
                "terms": [(terms.index(term), -weight) for term, weight in {**each.weights, each.term: -1.0}.items()],
                "constants": [each.constants.get(label, math.nan) for label in design.stratum_labels()],
                "tolerance": each.tolerance,
            }
            for each in chart.predictor.relations
        ],
        "readings": [
            {
                "outcome": outcomes.index(reading.label),
                "stratum": reading.stratum,
                "link": _LINK_NAMES[reading.link],
                "shift": reading.shift,
                "slope": reading.slope,
            }
            for reading in chart.readings
        ],
        "longest": chart.max_points,
    }


def _node(node: Node, variable: Variable, spans: Mapping[str, AxisSpan]) -> dict[str, Any]:
    """An input, a constant, a transform with what it learnt, or a function with its arguments in order."""
    if not node.columns:
        return {"constant": Expression(node.label).evaluate(pd.DataFrame())}
    if node.function is None:
        return {"input": list(spans).index(node.columns[0])}
    if node.function in TRANSFORMS:
        return _transformed(node.function, variable.transforms[node.label], _node(node.arguments[0], variable, spans))
    given: list[Node | None] = list(node.arguments)
    if node.options:
        bound = inspect.signature(FUNCTIONS[node.function]).bind(*node.arguments, **node.options)
        given = [bound.arguments.get(name) for name in bound.signature.parameters]
    arguments = [{"constant": None} if each is None else _node(each, variable, spans) for each in given]
    if node.function in ("<", ">", "<=", ">="):
        for place, side in enumerate(node.arguments):
            if side.function != RANKING and side.ranked in variable.transforms:
                arguments[place] = _transformed(RANKING, variable.transforms[side.ranked], arguments[place])
    if node.labelled:
        arguments[1] = {"constant": variable.transforms[node.labelled].levels()}
    return {"function": node.function, "arguments": arguments}


def _transformed(function: str, transform: Any, argument: dict[str, Any]) -> dict[str, Any]:
    if transform.stored == ("value",):
        return {"constant": transform.basis(None)[0]}
    if function not in _LEARNT:
        raise InputError(f"A calculator cannot compute {function}(). Make that column first, and fit again.")
    kind, learnt = _LEARNT[function](transform)
    return {"transform": kind, "learnt": learnt, "arguments": [argument]}


def _as_stored(kind: str) -> Callable[[Transform], tuple[str, dict[str, Any]]]:
    return lambda transform: (kind, dict(vars(transform)))


def _pieces(spline: Any, straight_ends: bool) -> tuple[str, dict[str, Any]]:
    """B-splines as a polynomial (pieces, columns, powers) about the start of each interval."""
    (low, high), splines = spline.boundary_knots, spline._splines
    starts = np.unique([low, *spline.knots])
    powers = [splines(np.r_[low, starts, high], power) / math.factorial(power) for power in range(splines.k + 1)]
    taylor = np.stack(powers, axis=-1)
    if straight_ends:
        taylor[[0, -1], :, 2:] = 0
    return "pieces", {"starts": [low, *starts.tolist(), high], "taylor": taylor.tolist()}


_LEARNT: dict[str, Callable[[Any], tuple[str, dict[str, Any]]]] = {
    **{name: _as_stored(name) for name in ("rcs", "lsp", "poly", "scale", "cut", "relevel", RANKING)},
    "pol": lambda powers: ("poly", {"degree": powers.parms, "alpha": []}),
    "ns": lambda spline: _pieces(spline, straight_ends=True),
    "bs": lambda spline: _pieces(spline, straight_ends=False),
}


def _finite(value: Any) -> Any:
    """JSON has no infinity and no NaN, so the page is told to make those from text."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_finite, value)]
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": str(float(value)).replace("inf", "Infinity")}
    return value
