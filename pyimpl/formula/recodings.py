"""The transforms that give one column, or a constant: new units, intervals, orders of levels, and summaries."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pyimpl.core.arrays import quantiles
from pyimpl.core.columns import is_number
from pyimpl.core.errors import InputError, listing, plural, warn
from pyimpl.core.inputs import MAX_CUTS
from pyimpl.core.types import Floats
from pyimpl.formula.functions import Factor, Kind, as_factor, factor, labels_of, level_label, numbers
from pyimpl.formula.transform import Transform, constants, flag, observed, shown, whole

_INFINITE = {"Inf": math.inf, "-Inf": -math.inf}


@dataclass(frozen=True)
class Scale(Transform):
    """`base::scale`. Without a centre, R divides by the root mean square."""

    center: float
    scale: float

    stored = ("center", "scale")

    @classmethod
    def learn(cls, x: Any, center: Any = True, scale: Any = True) -> Transform:
        if not all(isinstance(value, bool) or is_number(value) for value in (center, scale)):
            raise InputError("center and scale must each be TRUE, FALSE or one number.")
        if center is True or scale is True:
            x = observed(x, "center and scale, as in scale(age, 50, 10)")
        center = x.mean() if center is True else float(center)
        if scale is True:
            scale = np.sqrt(np.sum((x - center) ** 2) / max(len(x) - 1, 1))
        if scale is not False and not 0 < abs(scale) < math.inf:
            raise InputError(f"the scale is {scale:g}, so nothing can be divided by it. Is the column constant?")
        return cls(float(center), 1.0 if scale is False else float(scale))

    def basis(self, x: Any) -> Sequence[Any]:
        return [(numbers(x) - self.center) / self.scale]

    def describe(self, digits: int) -> str:
        return f"subtracts {self.center:.{digits}g}, and divides by {self.scale:.{digits}g}."

    def landmarks(self) -> tuple[float, ...]:
        return self.center - self.scale, self.center + self.scale


@dataclass(frozen=True)
class Cut(Transform):
    """`base::cut`. Without `labels`, the value is the number of the interval."""

    breaks: tuple[float, ...]
    labels: tuple[str, ...] | None
    include_lowest: bool
    right: bool
    ordered_result: bool

    stored = ("breaks",)
    knots_argument = "breaks"

    @classmethod
    def learn(
        cls,
        x: Any,
        breaks: Any = None,
        labels: Any = None,
        include_lowest: Any = False,
        right: Any = True,
        dig_lab: Any = 3.0,
        ordered_result: Any = False,
    ) -> Transform:
        include_lowest, right = flag(include_lowest, "include.lowest"), flag(right, "right")
        if is_number(breaks):
            count = whole(breaks, "the number of intervals", 2, MAX_CUTS)
            breaks = _even_breaks(observed(x, "breaks. Write them in the call, or give them with knots="), count)
        breaks = [_INFINITE.get(str(item), item) for item in breaks] if isinstance(breaks, list) else []
        usable = {item for item in breaks if is_number(item) or (isinstance(item, float) and math.isinf(item))}
        if not 2 <= len(usable) == len(breaks) <= MAX_CUTS + 1:
            raise InputError(f"breaks must be the number of intervals, or 2 to {MAX_CUTS + 1:,} different numbers.")
        breaks = tuple(sorted(map(float, breaks)))
        if labels is None:
            labels = _interval_labels(breaks, whole(dig_lab, "dig.lab", 1, 22), include_lowest, right)
        labels = None if labels is False else labels_of(labels, len(breaks) - 1)
        return cls(breaks, labels, include_lowest, right, flag(ordered_result, "ordered_result"))

    def basis(self, x: Any) -> Sequence[Any]:
        x, count = numbers(x), len(self.breaks) - 1
        codes = np.searchsorted(self.breaks, x, "left" if self.right else "right") - 1
        if self.include_lowest:
            codes[x == self.breaks[0 if self.right else -1]] = 0 if self.right else count - 1
        missing = (codes < 0) | (codes == count)
        if outside := int((missing & ~np.isnan(x)).sum()):
            warn(
                f"cut() makes {plural(outside, 'value')} missing, for which its breaks from {self.breaks[0]:g} to "
                f"{self.breaks[-1]:g} have no interval. Outer breaks of -Inf and Inf take in every value."
            )
        if self.labels is None:
            return [np.where(missing, np.nan, codes + 1)]
        kind: Kind = "ordered" if self.ordered_result else "factor"
        return [Factor(np.where(missing, -1, codes).astype(np.int16), self.labels, kind)]

    def levels(self) -> tuple[str, ...] | None:
        return self.labels

    def describe(self, digits: int) -> str:
        end = "upper" if self.right else "lower"
        return f"has the breaks {shown(self.breaks, digits)}, and an interval includes its {end} end."

    def landmarks(self) -> tuple[float, ...]:
        return tuple(filter(math.isfinite, self.breaks))

    def record(self) -> dict[str, Any]:
        """JSON has no infinity."""
        names = {value: name for name, value in _INFINITE.items()}
        return {"breaks": [names.get(value, value) for value in self.breaks]}

    def arguments(self) -> dict[str, Any]:
        return {key.replace("_lowest", ".lowest"): value or False for key, value in vars(self).items()}


@dataclass(frozen=True)
class Relevel(Transform):
    """`stats::relevel`. `first` is the level that a position stood for, which new rows may have elsewhere."""

    ref: str | None
    first: str | None = None

    stored = ("first",)

    @classmethod
    def learn(cls, x: Any, ref: Any, *, first: Any = None) -> Transform:
        if isinstance(ref, str):
            return cls(ref)
        if x is None:
            # A published model declares its levels, and so its reference.
            whole(ref, "ref", 1, 2**31)
            return cls(*[None if first is None else level_label(first)] * 2)
        levels = as_factor(x).levels
        return cls(*[levels[whole(ref, "ref", 1, len(levels)) - 1]] * 2)

    def basis(self, x: Any) -> Sequence[Any]:
        return [as_factor(x) if self.ref is None else factor(x, [self.ref, *as_factor(x).levels], ordered=False)]

    def describe(self, digits: int) -> str:
        return ""

    def arguments(self) -> dict[str, Any]:
        return {"ref": self.ref or 1}


@dataclass(frozen=True)
class Order(Transform):
    """`base::ordered`. `order` has the values from the lowest up, and `labels` their names."""

    order: tuple[str, ...]
    labels: tuple[str, ...]

    stored = ("order",)
    levels_argument = "order"

    @classmethod
    def learn(cls, x: Any, levels: Any = None, labels: Any = None, *, order: Any = None) -> Transform:
        if order is None and levels is None and x is None:
            raise InputError('the term needs its levels, as in ordered(stage, c("I", "II", "III")).')
        order = labels_of(order or levels or list(as_factor(x).levels))
        return cls(order, order if labels is None else labels_of(labels, len(order)))

    def basis(self, x: Any) -> Sequence[Any]:
        return [factor(x, list(self.order), list(self.labels), ordered=True)]

    def levels(self) -> tuple[str, ...] | None:
        return self.labels

    def describe(self, digits: int) -> str:
        return f"has the order {listing(self.labels, 30)}."

    def arguments(self) -> dict[str, Any]:
        return {"levels": self.order, "labels": self.labels}


@dataclass(frozen=True)
class Summary(Transform):
    """A statistic of the values that are not missing. New rows get the one of the fit."""

    value: tuple[float, ...]

    stored = ("value",)

    @classmethod
    def of(cls, statistic: Callable[[Floats], Any], x: Any, *, na_rm: Any = True, value: Any = None) -> Transform:
        if value is None:
            value = np.ravel(statistic(observed(x, "value. Write the number in its place"))).tolist()
        return cls(constants(value, "its value"))

    def basis(self, x: Any) -> Sequence[Any]:
        return [self.value[0] if len(self.value) == 1 else list(self.value)]

    def describe(self, digits: int) -> str:
        return f"is {shown(self.value, digits)}."


class Mean(Summary):
    learn = partial(Summary.of, np.mean)


class Median(Summary):
    learn = partial(Summary.of, np.median)


class Sd(Summary):
    learn = partial(Summary.of, partial(np.std, ddof=1))


class Minimum(Summary):
    learn = partial(Summary.of, np.min)


class Maximum(Summary):
    learn = partial(Summary.of, np.max)


class Range(Summary):
    learn = partial(Summary.of, lambda x: (x.min(), x.max()))


class Quantile(Summary):
    @classmethod
    def learn(cls, x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: Any = True, *, value: Any = None) -> Transform:
        if not all(0 <= share <= 1 for share in constants(probs, "probs")):
            raise InputError("probs must be from 0 to 1.")
        return Summary.of(partial(quantiles, probabilities=constants(probs, "probs")), x, value=value)


def _even_breaks(x: Floats, count: int) -> list[float]:
    """Intervals of one length. As in R, the outer two reach a thousandth of the range further."""
    if not (margin := np.ptp(x) / 1000):
        raise InputError("the column is constant, so it has no intervals.")
    return [x.min() - margin, *np.linspace(x.min(), x.max(), count + 1)[1:-1], x.max() + margin]


def _interval_labels(breaks: tuple[float, ...], fewest: int, include_lowest: bool, right: bool) -> list[str]:
    """With as many digits as it takes to tell the breaks apart. R pads Inf to the width of -Inf."""
    infinite = {-math.inf: "-Inf", math.inf: " Inf" if breaks[0] == -math.inf else "Inf"}
    for digits in range(fewest, max(fewest, 12) + 1):
        ends = [infinite.get(value, f"{value + 0:.{digits}g}") for value in breaks]
        if len(set(ends)) == len(ends):
            break
    else:
        return [f"Range_{number}" for number in range(1, len(breaks))]
    labels = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in itertools.pairwise(ends)]
    if include_lowest:
        outer = 0 if right else -1
        labels[outer] = f"[{labels[outer][1:-1]}]"
    return labels
