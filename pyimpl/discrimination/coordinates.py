"""Points of ROC curves, for many resamples at once. Each function gives a mapping from measures to (B, points)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyimpl.core.columns import as_numbers, check_choice, check_fraction, is_number
from pyimpl.core.errors import InputError, listing
from pyimpl.core.types import Floats, Ints
from pyimpl.discrimination.area import Tally

Measures = dict[str, Floats]
COUNTS = ("tp", "fp", "tn", "fn")
RATIOS = ("ppv", "npv", "accuracy", "youden", "lr_positive", "lr_negative")
_ROUNDING = 1e-14


def thresholds_between(values: Floats) -> Floats:
    """The K + 1 thresholds of K distinct values: their midpoints, with an infinity at each end."""
    middle = values[:-1] / 2 + values[1:] / 2
    # Between neighbouring floats the midpoint rounds to one of them, and only the upper one separates them.
    return np.concatenate([[-np.inf], np.where(middle > values[:-1], middle, values[1:]), [np.inf]])


def at_points(tally: Tally, points: Ints | slice) -> Measures:
    sensitivity, specificity = tally.curve()
    return _measures(tally, sensitivity[:, points], specificity[:, points])


def at_shares(tally: Tally, name: str, targets: Floats) -> tuple[Measures, Ints]:
    """Where sensitivity or specificity (`name`) equals each target, along the straight lines between points.

    Of several such points, that with the best value of the other measure is taken. Its place is returned too, or
    -1 where the target falls between points.
    """
    sensitivity, specificity = tally.curve()
    x, y = (specificity, sensitivity) if name == "specificity" else (sensitivity[:, ::-1], specificity[:, ::-1])
    reached = np.array([np.searchsorted(line, targets - tally.rounding) for line in x])
    x1, x0, y1, y0 = (np.take_along_axis(z, reached - back, axis=1) for z in (x, y) for back in (0, 1))
    on_point = x1 <= targets + tally.rounding
    other = y1 + (targets - x1) / np.where(on_point, np.inf, x0 - x1) * (y0 - y1)
    given = np.where(np.isnan(other), np.nan, targets)
    if name == "specificity":
        return _measures(tally, other, given), np.where(on_point, reached, -1)
    return _measures(tally, given, other), np.where(on_point, x.shape[1] - 1 - reached, -1)


def count_as_share(tally: Tally, name: str, counts: Floats) -> tuple[str, Floats]:
    """The sensitivities or specificities at which one curve has these numbers in one of the four cells."""
    share, total = ("sensitivity", tally.cases.sum()) if name in ("tp", "fn") else ("specificity", tally.controls.sum())
    if ((counts < 0) | (counts > total)).any():
        raise InputError(f"{name} is from 0 to {total:g} on this curve, not {listing(counts.tolist())}.", "values")
    return share, (counts if name in ("tp", "tn") else total - counts) / total


def crossings(tally: Tally, name: str, target: float) -> tuple[Measures, Ints]:
    """Wherever one of the `RATIOS` equals the target on one curve, with the places as `at_shares` gives them.

    Each is a ratio of linear functions of sensitivity and specificity, so between two points it is solved exactly.
    """
    sensitivity, specificity = (line[0] for line in tally.curve())
    prevalence = tally.cases.sum() / (tally.cases.sum() + tally.controls.sum())
    tp, tn = prevalence * sensitivity, (1 - prevalence) * specificity
    fn, fp, one = prevalence * (1 - sensitivity), (1 - prevalence) * (1 - specificity), np.ones(len(tp))
    above, below = {
        "ppv": (tp, tp + fp),
        "npv": (tn, tn + fn),
        "accuracy": (tp + tn, one),
        "youden": (sensitivity + specificity - 1, one),
        "lr_positive": (sensitivity, 1 - specificity),
        "lr_negative": (1 - sensitivity, specificity),
    }[name]
    gap = above - target * below
    gap[np.abs(gap) <= _ROUNDING * below] = 0
    on_points, before = np.flatnonzero((gap == 0) & (below > 0)), np.flatnonzero(gap[:-1] * gap[1:] < 0)
    places = np.concatenate([on_points, before + gap[before] / (gap[before] - gap[before + 1])])
    order = np.argsort(places)
    shares = (np.interp(places[order], np.arange(len(gap)), line)[None] for line in (sensitivity, specificity))
    return _measures(tally, *shares), np.concatenate([on_points, np.full(len(before), -1)])[order][None]


def corners(tally: Tally, among: Ints, *, also_without_cases: bool) -> Ints:
    """Of some neighbouring points of one curve, those that no other beats in one share and equals in the other."""
    steps = among[:-1]
    gained, about_to_lose = np.append(True, tally.controls[0, steps] > 0), np.append(tally.cases[0, steps] > 0, True)
    without_cases = also_without_cases & np.append(False, tally.curve()[0][0, among[1:]] == 0)
    return among[np.flatnonzero((gained & (about_to_lose | without_cases))[: len(among)])]


@dataclass(frozen=True)
class Criterion:
    """What makes a point the best (Perkins and Schisterman, Am J Epidemiol 2006)."""

    method: str
    cost: float
    prevalence: float

    def __post_init__(self) -> None:
        check_choice(self.method, ("youden", "closest"), "method")
        check_fraction(self.prevalence, "prevalence")
        if not (is_number(self.cost) and self.cost > 0):
            raise InputError(f"cost must be a positive number, not {self.cost!r}.", "cost")

    def best(self, tally: Tally, rounding: float, among: Ints | slice = slice(None)) -> Ints:
        """The points of one curve whose merit is the highest `among` some, up to the relative error `rounding`."""
        sensitivity, specificity = (line[0, among] for line in tally.curve())
        weight = (1 - self.prevalence) / (self.cost * self.prevalence)
        if self.method == "youden":
            merit = sensitivity + weight * specificity
        else:
            merit = -((1 - sensitivity) ** 2 + weight * (1 - specificity) ** 2)
        most = merit.max(initial=-np.inf)
        points: Ints = np.arange(tally.cases.shape[1] + 1)[among]
        return points[np.flatnonzero(merit >= most - max(rounding, tally.rounding) * abs(most))]

    def __str__(self) -> str:
        name = "highest Youden index" if self.method == "youden" else "closest to the corner"
        weighted = (self.cost, self.prevalence) != (1, 0.5)
        return name + (f", cost {self.cost:g}, prevalence {self.prevalence:g}" if weighted else "")


def one_of(**options: Any) -> tuple[str, Any]:
    """The one option that was given, by name."""
    given = [(name, value) for name, value in options.items() if value is not None]
    if len(given) != 1:
        raise InputError(
            f"Give exactly one of {', '.join(f'{name}=' for name in options)}.", given[-1][0] if given else None
        )
    return given[0]


def check_shares(values: Any, name: str) -> Floats:
    shares = as_numbers(values, name)
    if ((shares < 0) | (shares > 1)).any():
        raise InputError(f"{name} must be from 0 to 1 (not percentages), but is {listing(shares.tolist())}.", name)
    return shares


def check_thresholds(values: Any) -> Floats:
    """Unlike a marker, a threshold can be infinite, as those at the ends of a curve are."""
    given = np.atleast_1d(values)
    if given.dtype.kind != "f":
        return as_numbers(values, "threshold")
    as_numbers(np.where(np.isinf(given), 0, given), "threshold")
    return given.astype(np.float64).ravel()


def _measures(tally: Tally, sensitivity: Floats, specificity: Floats) -> Measures:
    cases, controls = (_whole(each.sum(axis=1, keepdims=True)) for each in (tally.cases, tally.controls))
    tp, tn = _whole(sensitivity * cases), _whole(specificity * controls)
    fn, fp = cases - tp, controls - tn
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "sensitivity": sensitivity,
            "specificity": specificity,
            "ppv": tp / (tp + fp),
            "npv": tn / (tn + fn),
            "accuracy": (tp + tn) / (cases + controls),
            "youden": sensitivity + specificity - 1,
            "lr_positive": sensitivity / (1 - specificity),
            "lr_negative": (1 - sensitivity) / specificity,
            **dict(zip(COUNTS, (tp, fp, tn, fn), strict=True)),
        }


def _whole(counts: Floats) -> Floats:
    """A share times its total can miss the count by a rounding error. Between points, counts are fractions."""
    nearest = np.round(counts)
    return np.where(np.abs(counts - nearest) <= 4 * np.finfo(float).eps * counts, nearest, counts)
