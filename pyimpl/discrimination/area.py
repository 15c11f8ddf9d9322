"""ROC curves and their areas for many resamples at once. A higher marker means a higher risk.

`cases` and `controls` are weights (B, n): for a binary outcome, `counts * y` and `counts * ~y`. A row may carry
both. A line with no weight of cases, or none of controls, gives NaN.
"""

from dataclasses import dataclass

import numpy as np

from pyimpl.core.arrays import group_sums, row_dots
from pyimpl.core.types import Floats


@dataclass(frozen=True, eq=False)
class Tally:
    """The weight of cases and of controls at each of a marker's K distinct values, lowest first: (B, K).

    Curves have K + 1 points. Point k calls positive the values from the k-th upwards, so the first calls everyone
    positive and the last no one. Shares that differ by no more than `rounding` count as equal.
    """

    cases: Floats
    controls: Floats
    rounding: float = 0.0

    def area(self) -> Floats:
        """The Mann-Whitney area (B,): the weighted share of case-control pairs in the right order, ties a half."""
        pairs = self.cases.sum(axis=1) * self.controls.sum(axis=1)
        return _share(row_dots(self.cases, _below(self.controls)), pairs)

    def placements(self) -> tuple[Floats, Floats]:
        """At each value (B, K), the share of controls below it and the share of cases above it, ties a half."""
        above = _below(self.cases[:, ::-1])[:, ::-1]
        return (
            _share(_below(self.controls), self.controls.sum(axis=1, keepdims=True)),
            _share(above, self.cases.sum(axis=1, keepdims=True)),
        )

    def positives(self) -> tuple[Floats, Floats]:
        """The weight of true and of false positives at each point (B, K + 1)."""
        return _running(self.cases[:, ::-1])[:, ::-1], _running(self.controls[:, ::-1])[:, ::-1]

    def curve(self) -> tuple[Floats, Floats]:
        """Sensitivity, which falls from 1, and specificity, which rises from 0, at each point (B, K + 1)."""
        true_positives, true_negatives = _running(self.cases[:, ::-1])[:, ::-1], _running(self.controls)
        return _share(true_positives, true_positives[:, :1]), _share(true_negatives, true_negatives[:, -1:])

    def partial_area(self, low: float, high: float, focus: str) -> Floats:
        """The area (B,) over which `focus` lies between `low` and `high`. A perfect marker has high - low."""
        sensitivity, specificity = self.curve()
        x, y = (specificity, sensitivity) if focus == "specificity" else (sensitivity[:, ::-1], specificity[:, ::-1])
        inside, run = np.clip(x, low, high), np.diff(x)
        middle = (inside[:, :-1] + inside[:, 1:]) / 2
        along = np.divide(middle - x[:, :-1], run, out=np.zeros(run.shape), where=run != 0)
        return row_dots(np.diff(inside), y[:, :-1] + along * np.diff(y))


class Ranking:
    """A marker sorted once: its K distinct `values`, and each row's `step` among them.

    >>> ranking, y = Ranking(np.array([1.0, 2, 2, 3])), np.array([[0.0, 0, 1, 1]])
    >>> ranking.area(y, 1 - y).tolist()
    [0.875]
    """

    def __init__(self, marker: Floats) -> None:
        self.values, self.step = np.unique(marker, return_inverse=True)

    def totals(self, weights: Floats) -> Floats:
        """The weights (B, n) summed at each distinct value: (B, K)."""
        return group_sums(weights, self.step, len(self.values))

    def tally(self, cases: Floats, controls: Floats) -> Tally:
        return Tally(self.totals(cases), self.totals(controls))

    def area(self, cases: Floats, controls: Floats) -> Floats:
        """The sum of cases[i] controls[j] psi(i, j) over all pairs, i = j included, over that of the weights: (B,)."""
        return self.tally(cases, controls).area()

    def placements(self, cases: Floats, controls: Floats) -> tuple[Floats, Floats]:
        """For each row (B, n), the share of controls below it and the share of cases above it, ties a half.

        The area is the mean of the first over the cases, and of the second over the controls.
        """
        as_case, as_control = self.tally(cases, controls).placements()
        return as_case[:, self.step], as_control[:, self.step]


def _running(totals: Floats) -> Floats:
    """Cumulative sums that start from 0: (B, K + 1)."""
    sums = np.zeros((len(totals), totals.shape[1] + 1))
    np.cumsum(totals, axis=1, out=sums[:, 1:])
    return sums


def _below(totals: Floats) -> Floats:
    """The weight before each value, and half of that at it."""
    return np.cumsum(totals, axis=1) - totals / 2


def _share(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole == 0, np.nan, whole)
