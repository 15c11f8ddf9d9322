"""A variable of a model: an expression, and what the data of the fit fixed about it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_floats
from pyimpl.core.errors import InputError, listing
from pyimpl.core.types import Floats, Ints
from pyimpl.formula.expressions import Expression
from pyimpl.formula.functions import LOGICAL, Factor, Values, as_factor
from pyimpl.formula.transform import Transform
from pyimpl.formula.transforms import TRANSFORMS

_LEARNT: ContextVar[Mapping[str, Mapping[str, Transform]]] = ContextVar("learnt")


@dataclass(frozen=True)
class Variable:
    """A factor has `levels`, of which no row had those in `unseen`. `transforms` are by their calls."""

    label: str
    levels: tuple[str, ...] | None = None
    unseen: tuple[str, ...] = ()
    transforms: Mapping[str, Transform] = field(default_factory=dict)

    @classmethod
    def learn(cls, label: str, data: pd.DataFrame) -> tuple[Variable, Values]:
        """From all rows, as R places knots before it drops the incomplete ones. Also its values."""
        transforms = dict(_LEARNT.get({}).get(label, {}))
        values = _evaluate(label, data, transforms)
        return cls(label, values.levels if isinstance(values, Factor) else None, (), transforms), values

    @classmethod
    def stated(
        cls,
        label: str,
        stored: Mapping[str, Mapping[str, Any]],
        levels: tuple[str, ...] | None = None,
        unseen: tuple[str, ...] = (),
    ) -> Variable:
        """Without data. `stored` is what its transforms learnt, by their calls."""
        expression = Expression(label)
        kind = TRANSFORMS.get(expression.function or "")
        if levels and kind and kind.levels_argument and not expression.root.options:
            stored = {**stored, label: {kind.levels_argument: list(levels), **stored.get(label, {})}}
        variable = cls(label, levels, unseen, expression.stated(stored))
        if variable.expansion and levels:
            raise InputError(f"{label} gives numbers, so it has no levels.")
        return replace(variable, levels=levels or variable.fixed_levels)

    @property
    def fixed_levels(self) -> tuple[str, ...] | None:
        """Those that its outermost call gives on any data."""
        return self.transforms[self.label].levels() if self.label in self.transforms else None

    @cached_property
    def unlearnt(self) -> list[str]:
        """Its calls of factor() whose labels are for values that only the data of the fit could tell."""
        labellings = Expression(self.label).labellings()
        return [node.label for call, node in labellings.items() if call not in self.transforms]

    def seen_in(self, values: Values, *, drop_unused: bool) -> Variable:
        """A factor knows only the levels of these rows."""
        if not isinstance(values, Factor):
            return self
        seen = values.present()
        levels = seen if drop_unused and values.levels != LOGICAL else values.levels
        return replace(self, levels=levels, unseen=tuple(sorted(set(levels) - set(seen), key=levels.index)))

    @cached_property
    def expansion(self) -> Transform | None:
        """The transform that makes it several columns, if one does."""
        outermost = self.transforms.get(self.label)
        return outermost if outermost and len(outermost.names("")) > 1 else None

    def suffixes(self) -> tuple[str, ...]:
        """What R adds to the label, for each column that the variable can give."""
        return self.expansion.names(Expression(self.label).columns[0]) if self.expansion else self.levels or ("",)

    def nonlinear(self) -> tuple[bool, ...]:
        """For each suffix, whether a test of linearity takes its column away."""
        return self.expansion.nonlinear() if self.expansion else (False,) * len(self.suffixes())

    def evaluate(self, data: pd.DataFrame) -> Values:
        """On new rows, before any expansion."""
        if self.unlearnt:
            raise InputError(
                f"The model does not know which values get the labels in {self.unlearnt[0]}. Write levels= in that "
                "call, or fit the model again."
            )
        return _evaluate(self.label, data, dict(self.transforms))

    def codes(self, values: Values) -> Ints:
        """The position of each row's level, or -1 where it is missing."""
        levels, given = self.levels or (), as_factor(values)
        known = set(levels) - set(self.unseen)
        if not known.issuperset(given.levels) and (new := [level for level in given.present() if level not in known]):
            raise InputError(
                f"{self.label} has the unseen level {listing(new)}. The model knows "
                f"{listing([level for level in levels if level in known], 12)}. Recode those rows, or drop them."
            )
        return given.codes if given.levels == levels else given.among(levels).codes

    def coded(self, values: Values) -> Floats | Ints:
        """What `basis` takes: a factor's codes, or else numbers."""
        if self.levels is not None:
            return self.codes(values)
        if not isinstance(values, Factor):
            return values
        if not set(values.levels) <= set(LOGICAL):
            raise InputError(f"{self.label} was a number in the model, but is text or a categorical here.")
        return np.array([0, 1, np.nan])[values.among(LOGICAL).codes]

    def basis(self, coded: Any) -> Callable[[int], Floats]:
        """Gives the column of a suffix, by its position, with NaN in the rows that lack the variable."""
        if self.levels is None:
            return (self.expansion.basis(coded) if self.expansion else [coded]).__getitem__
        blank = np.where(coded < 0, np.nan, 0)
        return lambda position: blank + (coded == position)

    def written_out(self) -> Variable:
        """The same under a label that spells out what it learnt, to tell it from one that learnt otherwise."""
        texts = Expression(self.label).written_out(self.transforms)
        if self.transforms.keys() - texts.keys():
            raise InputError(f"The models order the levels in {self.label} differently. Give each its own column.")
        transforms = {texts[call]: transform for call, transform in self.transforms.items()}
        return replace(self, label=texts[self.label], transforms=transforms)

    def notes(self, digits: int) -> Iterator[str]:
        described = {call: self.transforms[call].describe(digits) for call in sorted(self.transforms)}
        return (f"{call} {text}" for call, text in described.items() if text)

    def long_suffixes(self) -> tuple[str, ...]:
        """How strata() names its levels unless all its columns are text or factors: "g=1, sex=f", padded after g."""
        words = [argument.label.strip("`") for argument in Expression(self.label).root.arguments]
        cells = [level.split(", ") if len(words) > 1 else [level] for level in self.suffixes()]
        if any(len(cell) != len(words) for cell in cells):
            return self.suffixes()
        first, *others = ([f"{word}={cell[place]}" for cell in cells] for place, word in enumerate(words))
        padded = [[text.ljust(max(map(len, texts))) for text in texts] for texts in others]
        return tuple(map(", ".join, zip(first, *padded, strict=True)))


@contextmanager
def as_learnt(variables: Iterable[Variable]) -> Iterator[None]:
    """Within it, a formula gives these variables their knots and centres, and does not learn those from its data."""
    token = _LEARNT.set({variable.label: variable.transforms for variable in variables})
    try:
        yield
    finally:
        _LEARNT.reset(token)


def _evaluate(label: str, data: pd.DataFrame, transforms: dict[str, Transform]) -> Values:
    """Text and logicals are factors, as in R."""
    expression = Expression(label)
    value = expression.evaluate(data, transforms)
    if not isinstance(value, np.ndarray | Factor):
        raise InputError(f"{label} does not give one value per row, so it cannot be a term.")
    return as_floats(value, label) if expression.root.function and isinstance(value, np.ndarray) else value
