"""What the adapters of pROC share: a curve as Python builds it, whichever call of R's made it or took it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from conformance.shadow.adapter import NotUnderstood, Repeat
from conformance.shadow.adapters.options import unless_default
from conformance.shadow.call import Call
from conformance.shadow.rows import Rows
from conformance.shadow.source import Code, applied_to, invoke, literal
from pyimpl.discrimination.sample import grades_as_numbers

DRAWING = tuple(
    """add adj ann asp auc.polygon* axes bg bty cex* ci.col ci.type col col.* family fg font* frame.plot grid grid.*
    identity* lab las legacy.axes lend ljoin lty lwd main mar max.auc.polygon* mgp pch plot print.auc* print.thres* pty
    sub tck tcl type xaxp xaxs xaxt xlab xlim xpd yaxp yaxs yaxt ylab ylim""".split()  # noqa: SIM905
)
_STRAY = ("AUC", "CI", "aur", "ci.alpha", "show.thres", "smoothed", "stratified")
"""Scripts copy these from one another, and no function of pROC's reads them."""
HARMLESS = ("quiet", "algorithm", "progress", "parallel", *DRAWING, *_STRAY)
FROM_DATA: dict[str, Any] = {
    "facts": "roc_facts(value, arguments)",
    "in_data": ("subset",),
    "harmless": HARMLESS,
    "of_columns": True,
}
"""The settings of an adapter whose function can build its own curve."""
_LIKE = ', like="pROC"'
_PARTIAL = ("partial.auc", "partial.auc.focus", "partial.auc.correct")
_DENSITIES = {"normal": "normal", "lognormal": "lognormal", "log-normal": "lognormal", "exponential": "exponential"}


def methods(generic: str, *classes: str) -> list[str]:
    return [f"pROC::{generic}.{name}" for name in classes]


def following(code: str, quantities: Mapping[str, str], **fields: Any) -> Repeat:
    """Code that may follow pROC with `like=`, beside the same without."""
    return Repeat(code, quantities, right=code.replace(_LIKE, "") if _LIKE in code else None, **fields)


@dataclass(frozen=True)
class Area:
    """The whole area under a curve, or that where `focus` lies between two `ends`, which are `written` as code."""

    focus: str | None = None
    ends: tuple[float, ...] = ()
    standardize: bool = False
    written: Code | None = field(default=None, compare=False)

    @classmethod
    def of(cls, call: Call, percent: bool) -> Self:
        call.ignore(*_PARTIAL)
        if (given := call.peek("partial.auc", False)) is False:
            return cls()
        focus = call.choice("partial.auc.focus", ("specificity", "sensitivity"), "specificity")
        ends = [call.constant(end, focus) for end in sorted(given)]
        written = literal(tuple(Code(f"{end} / 100") if percent else end for end in ends))
        return cls(focus, tuple(sorted(call.attempt(written))), call.flag("partial.auc.correct"), written)

    @property
    def range(self) -> dict[str, Any]:
        return {self.focus: self.written} if self.focus else {}

    @property
    def options(self) -> dict[str, Any]:
        return self.range | {"standardize": self.standardize or None}


@dataclass(frozen=True)
class Curve:
    """The arguments of `rp.roc`, and for a smoothed curve the `smoothing`, which is the rest of `rp.smooth_roc`'s.

    `events` is code for the outcome as 0 and 1. `area` is the one that R's object holds, if any, and `rough_area` that
    of the curve which was smoothed. `name` is an expression for the curve, if Python has it already.
    """

    y: Code
    marker: Code
    positive: Code | None
    events: Code
    incomplete: bool
    lower: bool = False
    percent: bool = False
    level: Code | None = None
    smoothing: Mapping[str, Any] | None = None
    area: Area | None = None
    rough_area: Area | None = None
    name: str | None = None

    def code(self, *, like: bool = True) -> Code:
        if self.name:
            return Code(self.name)
        if self.smoothing is not None:
            return invoke("rp.smooth_roc", self.rough.code(like=like), **self.smoothing)
        return invoke("rp.roc", self.y, self.marker, **self.options, level=self.level, like="pROC" if like else None)

    @property
    def options(self) -> dict[str, Any]:
        direction, policy = "lower" if self.lower else None, "omit" if self.incomplete else None
        return {"direction": direction, "positive": self.positive, "nan_policy": policy}

    @property
    def rough(self) -> Self:
        """As it was before any smoothing."""
        if self.smoothing is None:
            return self
        return replace(self, smoothing=None, area=self.rough_area, name=self.name and f"{self.name}.curve")

    def at_level(self, call: Call) -> Self:
        """Python's curve holds the level of its limits, so another level needs another curve."""
        level = unless_default(call, "conf.level", 0.95)
        return self if level == self.level else replace(self, level=level, name=None)

    def measured(self, call: Call) -> Self:
        """With the area that a call works on. R takes no notice of the call's own, if it can reuse the curve's."""
        call.ignore(*_PARTIAL)
        reused = call.flag("reuse.auc", True) and self.area is not None
        return self if reused else replace(self, area=Area.of(call, self.percent))

    def area_of(self, code: str) -> str:
        """Its area as a fraction, where `code` is the curve."""
        if self.area and self.area.focus:
            return invoke(f"{code}.partial_auc", **self.area.options)
        return f"{code}.auc.value" if self.smoothing is None else f"{code}.auc"

    def scaled(self, code: str) -> str:
        return f"100 * {code}" if self.percent else code

    def shares(self, code: Code) -> Code:
        """A list of the user's, which may be of percentages."""
        return invoke("np.divide", code, 100) if self.percent else code


def earlier_curve(call: Call, name: str) -> Curve:
    """The curve, or the area, that an argument holds. Its call has `notes={"curves": ...}`, by part of the result."""
    step = call.earlier(name)
    curve = step.notes.get("curves", {}).get("".join(call.argument(name).about.get("part", ())))
    if not isinstance(curve, Curve):
        raise NotUnderstood(f"It is not understood for this result of {step.function}.")
    return replace(curve, name=curve.name and applied_to(curve.name, step.variable))


def curve_of(call: Call) -> Curve:
    """That of a method for curves or areas, or the one that a method for data builds."""
    if call.function.endswith((".default", ".formula")):
        return curves_from_data(call)[0]
    return earlier_curve(call, next(filter(call.has, ("roc", "smooth.roc", "auc"))))


def curves_from_data(call: Call) -> list[Curve]:
    """One for each predictor."""
    if call.has("cases"):
        return [built(call, *two_groups(call, "controls", "cases"), levels=[0, 1])]
    if call.function.endswith(".formula"):
        y, markers = outcome_and_markers(call)
    elif call.function.endswith((".data.frame", "roc_")):
        y, *markers = (_column_of_table(call, name) for name in ("response", "predictor"))
    elif call.has("predictor"):
        y, markers = call.column("response" if call.has("response") else "x"), [call.column("predictor")]
    else:
        raise NotUnderstood("Python builds a curve from patients, and not from densities.")
    return [built(call, y, marker) for marker in markers]


def formula_rows(call: Call) -> Rows:
    """pROC keeps incomplete rows for each curve to leave out, unless an `na.action` takes them from all at once."""
    rows = Rows.of(call, "formula" if call.has("formula") else "x")
    if any(part.function for part in rows.parts):
        raise NotUnderstood("Its formula is not understood.")
    if not (call.has("na.action") and any(column.isna().any() for column in rows.columns.values())):
        return rows
    complete = invoke(f"{rows.table}.dropna", subset=call.constant([*rows.columns], "columns"), ignore_index=True)
    return replace(rows, table=complete)


def outcome_and_markers(call: Call) -> tuple[Code, list[Code]]:
    rows = formula_rows(call)
    y, *markers = (rows.column(part.columns[0]) for part in rows.parts)
    return y, markers


def built(call: Call, y: Code, marker: Code, levels: list[Any] | None = None, direction: str | None = None) -> Curve:
    """As the arguments of `roc` say, but for the `levels` and the `direction`, if these are settled."""
    call.ignore("levels")
    outcome, marker = pd.Series(call.attempt(y)), as_graded(call, marker)
    found = classes(call, outcome)
    control, case = levels or (chosen_classes(call, found) or found)[:2]
    plain, two = not isinstance(case, str) and (control, case) == (0, 1), len(found) == 2
    coding = {call.constant(control, "control"): 0, call.constant(case, "positive"): 1}
    events = y if plain and two else Code(f"{y}.map({literal(coding)})")
    incomplete = not two or bool(outcome.isna().any() or pd.isna(call.attempt(marker)).any())
    if not call.flag("na.rm", True) and incomplete and two:
        raise NotUnderstood("Values are missing and `na.rm` is FALSE, so R gives no curve.")
    percent, positive = call.flag("percent"), [*coding][1] if two and not plain else None
    curve = Curve(y if two else events, marker, positive, events, incomplete, percent=percent)
    asked = call.choice("direction", {"auto": "auto", "<": "higher", ">": "lower"}, "auto")
    if (direction or asked) == "auto":
        direction = call.attempt(invoke("rp.roc", curve.y, marker, **curve.options | {"direction": "auto"})).direction
    area = Area.of(call, percent)
    curve = replace(curve, lower=(direction or asked) == "lower", area=area if call.flag("auc", True) else None)
    if call.flag("smooth"):
        return replace(curve, smoothing=smoothing(call, "smooth.method", "smooth.n"))
    call.ignore("smooth.method", "smooth.n")
    return curve


def classes(call: Call, outcome: pd.Series[Any]) -> list[Any]:
    """The values that an outcome has, in R's order."""
    present = outcome.dropna().drop_duplicates()
    return list(call.facts.get("levels") or present.sort_values().tolist())


def chosen_classes(call: Call, found: list[Any]) -> list[Any]:
    """Those of them that `levels` names. R matches by text, so that 1 also stands for "1"."""
    given = call.peek("levels", [])
    by_text = {text_of(value): value for value in found}
    return [by_text[text] for text in map(text_of, given if isinstance(given, list) else [given]) if text in by_text]


def as_graded(call: Call, marker: Code) -> Code:
    """R reads grades as the numbers that they name, even where those do not rise with the grade."""
    values = call.attempt(marker)
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return marker
    numbers = pd.to_numeric(values.astype(object), errors="coerce").astype(float)
    if numbers.count() < values.count():
        return marker
    same = np.array_equal(np.asarray(grades_as_numbers(values), dtype=float), numbers, equal_nan=True)
    return marker if same else Code(f"pd.to_numeric({marker}.astype(object))")


def smoothing(call: Call, method_name: str, size_name: str) -> dict[str, Any]:
    """The options of `rp.smooth_roc`."""
    method = call.choice(method_name, ("binormal", "density", "fitdistr"), "binormal")
    options: dict[str, Any] = {"method": None if method == "binormal" else method, "n_points": call.value(size_name)}
    if method == "fitdistr":
        shared = call.choice("density", _DENSITIES, "normal")
        options["method"] = call.choice("density.controls", _DENSITIES, shared)
        if call.choice("density.cases", _DENSITIES, shared) != options["method"]:
            raise NotUnderstood("Python fits the same kind of distribution to both classes.")
    if method == "density" and call.peek("bw", "nrd0") != "nrd0":
        if isinstance(call.peek("bw"), str):
            raise call.refusal("bw")
        options["bandwidth"] = call.value("bw")
    call.ignore("bw")
    return options


def draws(call: Call, *curves: Curve) -> dict[str, Any]:
    """The options of a bootstrap of these curves.

    Where the inner points of a resample have one specificity, its binormal slope is 0. pROC drops the resample then,
    but keeps it if rounding error gives the slope a value.
    """
    n_boot = unless_default(call, "boot.n", 2000)
    stratified = None if call.flag("boot.stratified", True) else False
    options = {"n_boot": n_boot, "seed": call.seed(), "stratified": stratified}
    for curve in (replace(one, name=None) for one in curves if one.smoothing and one.smoothing["method"] is None):
        if np.isnan(call.attempt(invoke(f"{curve.code()}.bootstrap_auc", **options)).replicates).any():
            raise NotUnderstood("Some resamples have no binormal curve, and rounding error decides which pROC keeps.")
    return options


def two_groups(call: Call, controls: str, cases: str) -> tuple[Code, Code]:
    """The outcome and the marker, from the arguments that hold the markers of each class."""
    groups = [call.column(name) for name in (controls, cases)]
    sizes = [Code(f"len({group})") for group in groups]
    if isinstance(call.attempt(groups[0]).dtype, pd.CategoricalDtype):
        groups = [Code(f"({group}.cat.codes + 1).where({group}.notna())") for group in groups]
    return invoke("np.repeat", [0, 1], sizes), invoke("np.concatenate", groups)


def _column_of_table(call: Call, name: str) -> Code:
    argument = call.argument(name, "array")
    key = call.peek(name) if len(argument.series) == 1 else argument.code.strip("`")
    return Code(f"{call.table('data', [key])}[{call.constant(key, 'column')}]")


def text_of(value: Any) -> str:
    return value if isinstance(value, str) else str(value).upper() if isinstance(value, bool) else f"{value:.15g}"
