"""The values of each column that a nomogram shows, from the ranges of the development data."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_floats, as_numbers, is_number
from pyimpl.core.errors import NOTES, InputError, listing, suggestion
from pyimpl.core.types import Floats, Ints
from pyimpl.formula.design import Design
from pyimpl.formula.expressions import Expression, Node, quote
from pyimpl.formula.functions import LOGICAL, as_column, as_factor, is_ordered, level_label, numbers, read_column
from pyimpl.formula.ranges import ranges_of
from pyimpl.formula.variables import Variable
from pyimpl.models.predictor import Predictor
from pyimpl.nomograms.steps import changes, interval_texts, middles, number_text, pretty, widened

_MOST_CODES = 50
_KEEP_LEVELS = ("factor", "as.factor", "ordered", "relevel", "strata", "strat")


@dataclass(frozen=True, eq=False)
class AxisSpan:
    """A column's `values` on an axis: its ticks if it is `continuous`, and otherwise all that it can be.

    `limits` are the extremes of a number in development, and None for a factor. A number that the model only sorts
    into intervals has their `cuts`, and one value in each.
    """

    name: str
    values: tuple[Any, ...]
    limits: tuple[float, float] | None = None
    continuous: bool = False
    cuts: Floats | None = None

    @property
    def texts(self) -> list[str]:
        if self.cuts is not None and self.limits:
            return interval_texts(self.cuts, *widened(*self.limits))
        return [value_text(value) for value in self.values]

    def read(self, data: pd.DataFrame) -> Any:
        """Numbers if it has limits, which an ordered factor has if its labels are numbers."""
        column = Variable(quote(self.name)).evaluate(data)
        if self.limits and is_ordered(column):
            return as_floats(pd.to_numeric(as_column(column).astype(object), errors="coerce"), self.name)
        return numbers(column) if self.limits else column

    def positions(self, data: pd.DataFrame) -> Ints:
        """Each row's place among the values, or -1. That of a continuous number is the nearest."""
        if self.cuts is None and not self.continuous:
            column = self.read(data)
            if isinstance(self.values[0], bool) and isinstance(column, np.ndarray):
                return as_factor(column).among([str(int(value)) for value in self.values]).codes
            return as_factor(column).among([*map(level_label, self.values)]).codes
        x, ticks = self.read(data), np.array(self.values)
        cuts = (ticks[1:] + ticks[:-1]) / 2 if self.cuts is None else self.cuts
        return np.where(np.isnan(x), -1, np.searchsorted(cuts, x, side="right"))

    def with_values(self, given: Any, option: str) -> AxisSpan:
        """With the values that an option names."""
        values = [given] if np.ndim(given) == 0 else list(given)
        if self.limits:
            ticks = tuple(np.unique(as_numbers(values, option)).tolist())
            if option == "at" and len(ticks) < 2:
                raise InputError(f"The axis of {self.name} needs two ticks or more.", option)
            return replace(self, values=ticks, continuous=self.continuous or self.cuts is not None, cuts=None)
        known = {level_label(value): value for value in self.values}
        if not values or not known.keys() >= set(map(level_label, values)):
            raise InputError(f"{self.name} has the levels {listing(self.values, 12)}, not {given!r}.", option)
        return replace(self, values=tuple(dict.fromkeys(known[level_label(value)] for value in values)))


def value_text(value: object) -> str:
    return number_text(value) if isinstance(value, float) else str(value)


@contextmanager
def quietly() -> Iterator[list[str]]:
    """Collects the warnings about values that we chose ourselves."""
    token = NOTES.set(notes := list[str]())
    try:
        yield notes
    finally:
        NOTES.reset(token)


def columns_of(labels: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name for label in labels for name in Expression(label).columns))


def check_names(given: object, known: Collection[str], option: str) -> Mapping[str, Any]:
    """An option that is a dict by column."""
    if not isinstance(given, Mapping | None):
        raise InputError(f"{option} must be a dict by column, not a {type(given).__name__}.", option)
    for name in given or {}:
        if name not in known:
            raise InputError(f"{option} names {name!r}, which the model lacks. {suggestion(str(name), known)}", option)
    return given or {}


def table_of(spans: Iterable[AxisSpan], given: Mapping[str, Any] | None = None) -> pd.DataFrame:
    """Rows with the `given` columns, and then some that go through all values, since a term may need each level."""
    spans, given = list(spans), given or {}
    n, extra = max(map(len, given.values()), default=0), max((len(span.values) for span in spans), default=1)
    columns = {}
    for span in spans:
        own = np.array(span.values, dtype=object if isinstance(span.values[0], str) else None)
        first = np.asarray(given[span.name], own.dtype) if span.name in given else own[[len(own) // 2] * n]
        columns[span.name] = np.concatenate([first, np.resize(own, extra)])
    return pd.DataFrame(columns, pd.RangeIndex(n + extra), copy=False)


def read_spans(predictor: Predictor, *sources: Any) -> tuple[Predictor, dict[str, AxisSpan]]:
    """The predictor with its names settled, and the span of each column. Later sources of ranges overrule earlier."""
    known = _declared(predictor.declared.values())
    found = dict(known)
    for source in sources:
        if isinstance(source, pd.DataFrame) and not {"minimum", "maximum"} <= set(source.columns):
            read = columns_of((predictor := predictor.settled(source)).design.variables)
            source = ranges_of({name: Variable(quote(name)).evaluate(source) for name in read})
        found |= _given(source)
    if found and predictor.design.variables.keys() - predictor.declared.keys():
        try:
            predictor = predictor.settled(table_of(found.values()))
        except InputError as error:
            raise InputError(f"The ranges do not fit the model. {error}", "ranges") from None
    design = predictor.design
    names, known = columns_of(design.variables), _declared(design.variables.values()) | known
    check_names(sources[-1] if isinstance(sources[-1], Mapping) else None, names, "ranges")
    if lacking := [name for name in names if name not in found]:
        raise InputError(
            f"A model holds no ranges, and a nomogram needs that of {listing(lacking, 12)}. Give ranges=, as in "
            '{"age": (20, 80), "sex": ["f", "m"]}; or the `ranges` of its fit; or the development data.',
            "ranges",
        )
    spans = {name: _as_levels(found[name], known[name]) if name in known else found[name] for name in names}
    return predictor, {name: _on_axis(span, spans, design) if span.continuous else span for name, span in spans.items()}


def _given(source: object) -> dict[str, AxisSpan]:
    if isinstance(source, pd.DataFrame):
        listed: Any = source.get("levels", [None] * len(source))
        rows = zip(source.index, source["minimum"], source["maximum"], listed, strict=True)
        return {
            str(name): _listed(str(name), levels) if np.ndim(levels) else _between(str(name), low, high)
            for name, low, high, levels in rows
        }
    if not isinstance(source, Mapping | None):
        raise InputError(f"ranges must be a dict by column or a table, not a {type(source).__name__}.", "ranges")
    spans = {}
    for name, given in (source or {}).items():
        values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
        values = sorted(values, key=str) if isinstance(given, set) else values
        ends = len(values) == 2 and not any(isinstance(value, str | bool | np.bool_) for value in values)
        yes_or_no = values == [0, 1] and not isinstance(given, tuple)
        spans[name] = (
            _between(name, *values) if ends and not (yes_or_no or isinstance(given, set)) else _listed(name, values)
        )
    return spans


def _between(name: str, low: Any, high: Any) -> AxisSpan:
    if not (is_number(low) and is_number(high) and low < high):
        raise InputError(f"The range of {name} must be two finite numbers, the lower first.", "ranges")
    limits = float(low), float(high)
    # These values settle a published model's names, and factor(stage) needs the whole numbers for that.
    whole = not (low % 1 or high % 1) and high - low <= _MOST_CODES
    values = np.linspace(*limits, int(high - low) + 1 if whole else 3)
    return AxisSpan(name, tuple(values.tolist()), limits, continuous=True)


def _listed(name: str, values: Sequence[Any]) -> AxisSpan:
    if not len(values) or pd.isna(list(values)).any():
        raise InputError(f"The range of {name} must be its two ends, or a list of its levels.", "ranges")
    if all(isinstance(value, str) for value in values):
        return AxisSpan(name, tuple(dict.fromkeys(map(str, values))))
    column = read_column(pd.Series(list(values)), name)
    if isinstance(column, np.ndarray):
        distinct = np.unique(column).tolist()
        return AxisSpan(name, tuple(distinct), (distinct[0], distinct[-1]))
    return AxisSpan(name, tuple(dict.fromkeys(map(bool if column.kind == "logical" else str, values))))


def _declared(variables: Iterable[Variable]) -> dict[str, AxisSpan]:
    """The columns whose values the model takes for levels, and so knows."""
    spans = {}
    for variable in variables:
        root = Expression(variable.label).root
        sides = root.arguments if root.function in ("strata", "strat") else (root,)
        seen = [level for level in variable.levels or () if level not in variable.unseen]
        cells = [level.split(", ") if len(sides) > 1 else [level] for level in seen]
        if cells and all(len(cell) == len(sides) for cell in cells):
            for side, levels in zip(sides, zip(*cells, strict=True), strict=True):
                if _keeps_levels(side):
                    spans[side.columns[0]] = AxisSpan(side.columns[0], _typed(list(dict.fromkeys(levels))))
    return spans


def _keeps_levels(node: Node) -> bool:
    if node.function is None:
        return bool(node.columns)
    renames = "labels" in node.options or len(node.arguments) > 2
    return node.function in _KEEP_LEVELS and not renames and bool(node.arguments) and _keeps_levels(node.arguments[0])


def _typed(levels: list[str]) -> tuple[Any, ...]:
    if set(levels) <= set(LOGICAL):
        return tuple(level == "TRUE" for level in levels)
    try:
        floats = [*map(float, levels)]
    except ValueError:
        return tuple(levels)
    return tuple(floats if np.isfinite(floats).all() and [*map(level_label, floats)] == levels else levels)


def _as_levels(span: AxisSpan, known: AxisSpan) -> AxisSpan:
    """A number that stands for a level has no values between those."""
    if span.continuous and span.limits:
        low, high = span.limits
        inside = tuple(value for value in known.values if isinstance(value, float) and low <= value <= high)
        return AxisSpan(span.name, inside or known.values)
    return replace(span, limits=None)


def _on_axis(span: AxisSpan, spans: Mapping[str, AxisSpan], design: Design) -> AxisSpan:
    """With rms's ticks. Where the model has no value at an outer one, as for log(0), the axis ends with the data."""
    assert span.limits
    (low, high), name = span.limits, span.name
    variables = [variable for label, variable in design.variables.items() if name in columns_of([label])]
    needed = [spans[other] for other in columns_of(variable.label for variable in variables)]

    def coded(x: Any) -> list[Any]:
        rows = table_of(needed, {name: x})
        return [variable.coded(variable.evaluate(rows))[: len(x)] for variable in variables]

    def has_value(x: float) -> bool:
        with quietly() as notes:
            try:
                first = [variable.basis(values)(0) for variable, values in zip(variables, coded([x]), strict=True)]
            except InputError:
                return False
        return not notes and bool(np.isfinite(first).all())

    def interval(x: Floats) -> Floats:
        sizes = [len(variable.levels or ()) + 1 for variable in variables]
        with quietly():
            return np.array(np.ravel_multi_index([codes.astype(np.intp) + 1 for codes in coded(x)], sizes), float)

    if len(needed) == 1 and all(variable.levels for variable in variables):
        cuts = changes(interval, low, high)
        return AxisSpan(name, tuple(middles(cuts, low, high).tolist()), span.limits, cuts=cuts)
    ticks = pretty(low, high).tolist()
    if not all(map(_takes_any_number, variables)):
        for end, near, own in zip((0, -1), widened(low, high), span.limits, strict=True):
            ticks[end] = next(filter(has_value, (ticks[end], near)), own)
    return replace(span, values=tuple(ticks))


def _takes_any_number(variable: Variable) -> bool:
    return all(
        node.function in (None, "rcs", "lsp", "pol") for node in Expression(variable.label).root.walk(learnt=False)
    )
