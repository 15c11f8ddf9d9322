"""What the measures are computed from."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pyimpl.core.arrays import group_sums, row_dots
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.discrimination.area import Tally
from pyimpl.evaluation.patients import Patients
from pyimpl.kernels.ranks import dense_ranks, evenly_ranked
from pyimpl.kernels.weighted_pairs import WeightedPairs

FEWEST_TO_SMOOTH = 5
# From so many events on, a resample's fits start from the whole data's, and stop within about 1e-7 of R's.
_MANY_EVENTS = 10_000


@dataclass(frozen=True, eq=False)
class Predictions:
    """A model's risks, with what all resamples share. They are (n,), or (B, n) where each resample has its own.

    The cumulative `hazard`, where it is known, tells apart the risks that round to 1.
    """

    cohort: Patients
    risk: Floats
    threshold: float | None = None
    hazard: Floats | None = None

    @cached_property
    def ranks(self) -> Ints:
        return dense_ranks(self.risk if self.hazard is None else self.hazard)

    @cached_property
    def distinct(self) -> Floats:
        return np.unique(self.risk)

    @cached_property
    def points(self) -> Ints:
        """The rows at which a resample's gaps from the calibration curve are kept."""
        return evenly_ranked(self.risk, self.cohort.row_weights)

    @cached_property
    def pairs(self) -> WeightedPairs:
        return WeightedPairs(self.cohort.follow_up, self.risk if self.hazard is None else self.hazard)

    @cached_property
    def log_hazard(self) -> Floats:
        return np.log(-np.log1p(-self.risk) if self.hazard is None else self.hazard)

    def totals(self, weights: Floats) -> Floats:
        """The weights (B, n), summed at each distinct risk."""
        return group_sums(weights, self.ranks, self.ranks.max() + 1)

    def tally(self, cases: Floats, controls: Floats) -> Tally:
        return Tally(self.totals(cases), self.totals(controls))


class Coefficient(NamedTuple):
    """Of a calibration fit, (B,). An `infinite` one is the value at which the fit stopped. `se` ignores any weights."""

    estimate: Floats
    se: Floats
    infinite: Bools


class Resamples:
    """At each `risk`, the weight (B, K) of `cases`, of `controls` and of all `rows`. Other arrays are (B,).

    `whole` is the same for the data as they are, and the fits are `warm` if they may start from its.
    """

    def __init__(
        self, of: Predictions, risk: Floats, cases: Floats, controls: Floats, rows: Floats, whole: Self | None
    ) -> None:
        self.of, self.risk, self.cases, self.controls, self.rows = of, risk, cases, controls, rows
        self._whole, self.warm = whole, whole is not None and of.cohort.n_events >= _MANY_EVENTS
        self.threshold = np.nan if of.threshold is None else of.threshold
        self.events: Floats = cases.sum(axis=1)
        self.n: Floats = rows.sum(axis=1)
        self.prevalence = self.events / self.n

    @property
    def whole(self) -> Self:
        return self._whole or self

    def mean(self, by_risk: Floats) -> Floats:
        return row_dots(self.rows, by_risk) / self.n

    def total(self, of_event: Floats | Bools, of_nonevent: Floats | Bools) -> Floats:
        """The sum over rows of a score that depends on the risk and the outcome."""
        return row_dots(self.cases, of_event) + row_dots(self.controls, of_nonevent)


def net_benefit(true: Floats, false: Floats, threshold: Floats | float) -> Floats:
    """True positives less false positives at the odds of the threshold."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return true - false * (threshold / (1 - threshold))
