"""A linear predictor as a sum of parts that share no column, each of which is one axis of points."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError, listing
from pyimpl.core.types import Floats, Ints
from pyimpl.formula.design import Design
from pyimpl.models.predictor import Predictor
from pyimpl.nomograms.spans import AxisSpan, columns_of, quietly, table_of

_MAX_LINES, _LINES_FOR_A_NUMBER = 2000, 4


@dataclass(frozen=True, eq=False)
class PointAxis:
    """The terms of one column, with those of the `modifiers` that it interacts with. Their sum is in points.

    It has a line for each combination of the modifiers' values. `at_ticks` has the points (lines, values).
    """

    span: AxisSpan
    modifiers: tuple[AxisSpan, ...]
    predictor: Predictor
    zero: float = 0.0
    scale: float = 1.0
    at_ticks: Floats = field(default_factory=lambda: np.empty((0, 0)))

    @property
    def lines(self) -> list[tuple[int, ...]]:
        """Each as the places among the modifiers' values. The first varies fastest, as in rms."""
        ranges = (range(len(modifier.values)) for modifier in self.modifiers[::-1])
        return [backwards[::-1] for backwards in itertools.product(*ranges)]

    def setting(self, line: tuple[int, ...]) -> list[Any]:
        return [modifier.values[place] for modifier, place in zip(self.modifiers, line, strict=True)]

    def given(self, line: tuple[int, ...], labels: Mapping[str, str]) -> str:
        """A line's condition, in words."""
        pairs = zip(self.modifiers, line, strict=True)
        return ", ".join(f"{labels[modifier.name]} = {modifier.texts[place]}" for modifier, place in pairs)

    def line_of(self, data: pd.DataFrame) -> Ints:
        """Each row's place among the lines, or -1."""
        line, missing = np.zeros(len(data), dtype=np.intp), np.zeros(len(data), dtype=bool)
        for modifier in self.modifiers[::-1]:
            places = modifier.positions(data)
            line, missing = line * len(modifier.values) + places, missing | (places < 0)
        return np.where(missing, -1, line)

    def points(self, data: pd.DataFrame) -> Floats:
        return (self.predictor.evaluate(data)[0] - self.zero) * self.scale

    def along(self, values: Any, settings: Sequence[Sequence[Any]]) -> Floats:
        """The points (settings, values), which are NaN where the model knows none."""
        given = {self.span.name: np.tile(np.array(values, dtype=None if self.span.limits else object), len(settings))}
        for modifier, own in zip(self.modifiers, zip(*settings, strict=True), strict=True):
            given[modifier.name] = np.repeat(np.array(own, dtype=object), len(values))
        with quietly():
            points = self.points(table_of([self.span, *self.modifiers], given))
        return points[: len(settings) * len(values)].reshape(len(settings), len(values))


def point_axes(
    predictor: Predictor, spans: Mapping[str, AxisSpan], sign: int, interact: Mapping[str, Any], max_points: float
) -> list[PointAxis]:
    """Each is 0 at its lowest tick, and the longest has `max_points`. With a `sign` of -1 they count downwards."""
    strata = columns_of(predictor.design.strata)
    axes = []
    for names in _groups(predictor.design):
        # As in rms, a number gets the axis before a factor does.
        first = min(names, key=lambda name: (name in strata, not spans[name].continuous, name in interact))
        modifiers = tuple(_as_modifier(spans[name], interact) for name in names if name != first)
        if (count := math.prod(len(modifier.values) for modifier in modifiers)) > _MAX_LINES:
            raise InputError(
                f"The interactions of {listing(names, 12)} need {count:,} lines. Name fewer values with interact=.",
                "interact",
            )
        axes.append(PointAxis(spans[first], modifiers, _part(predictor, names, sign)))
    if unused := interact.keys() - {modifier.name for axis in axes for modifier in axis.modifiers}:
        raise InputError(
            f"interact names {listing(sorted(unused))}, whose values choose no line of another predictor. For the "
            "ticks of its own axis, use at=.",
            "interact",
        )
    sums = [_sums_at_ticks(axis) for axis in axes]
    zeros = [float(np.nanmin(own)) for own in sums]
    if not (longest := max((float(np.nanmax(own)) - zero for own, zero in zip(sums, zeros, strict=True)), default=0)):
        raise InputError("No predictor changes this model's risk, so there are no points to give.", "fit")
    scale = max_points / longest
    return [
        replace(axis, zero=zero, scale=scale, at_ticks=(own - zero) * scale)
        for axis, own, zero in zip(axes, sums, zeros, strict=True)
    ]


def _groups(design: Design) -> list[list[str]]:
    """The columns of the data that are joined by terms, in the order of the formula."""
    order = columns_of(design.in_terms)
    group = {name: {name} for name in order}
    for labels in {tuple(label for label, _ in column.parts) for column in design.columns}:
        joined = set[str]().union(*(group[name] for name in columns_of(labels)))
        group |= dict.fromkeys(joined, joined)
    return [list(names) for names in dict.fromkeys(tuple(sorted(group[name], key=order.index)) for name in order)]


def _as_modifier(span: AxisSpan, interact: Mapping[str, Any]) -> AxisSpan:
    if span.name in interact:
        return span.with_values(interact[span.name], "interact")
    if not span.continuous:
        return span
    places = np.unique(np.linspace(0, len(span.values) - 1, _LINES_FOR_A_NUMBER).round().astype(int))
    return replace(span, values=tuple(span.values[place] for place in places))


def _part(predictor: Predictor, names: list[str], sign: int) -> Predictor:
    """The terms of some columns, with the relations that concern these alone."""
    whole = predictor.design
    variables = {label: each for label, each in whole.variables.items() if set(columns_of([label])) <= set(names)}
    own = [bool(column.parts) and column.parts[0][0] in variables for column in whole.columns]
    design = Design(variables, tuple(itertools.compress(whole.columns, own)))
    relations = [
        replace(relation, constants={"": constants[0]})
        for relation in predictor.relations
        if {relation.term, *relation.weights} <= set(design.names)
        and np.ptp(constants := list(relation.constants.values())) <= relation.tolerance
    ]
    return replace(Predictor.of(design, sign * predictor.values[own]), relations=tuple(relations))


def _sums_at_ticks(axis: PointAxis) -> Floats:
    names = listing(span.name for span in (axis.span, *axis.modifiers))
    remedy = "Give values at which its terms are finite, with ranges=, at= or interact=."
    try:
        values = axis.along(axis.span.values, [axis.setting(line) for line in axis.lines])
    except InputError as error:
        raise InputError(f"The axis of {names} cannot be drawn. {error} {remedy}") from None
    if np.isnan(values).all() or (np.isnan(values).any() and not axis.predictor.relations):
        raise InputError(f"The model has no value at some of the ticks of {names}. {remedy}")
    return values
