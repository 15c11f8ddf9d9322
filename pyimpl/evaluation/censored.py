"""The measures of risks at a horizon, with or without competing events."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from pyimpl.core.arrays import quantiles, reciprocal, row_dots
from pyimpl.core.types import Floats
from pyimpl.discrimination.area import Tally
from pyimpl.evaluation.patients import describe_extremes
from pyimpl.evaluation.resamples import (
    FEWEST_TO_SMOOTH,
    Coefficient,
    Predictions,
    Resamples,
)
from pyimpl.kernels.follow_up import positive_rates


class CensoredResamples(Resamples):
    """By row. With weights that undo censoring, the share of cases is the Kaplan-Meier or Aalen-Johansen risk."""

    def __init__(self, of: Predictions, counts: Floats) -> None:
        follow_up = of.cohort.follow_up
        self._inverse = reciprocal(follow_up.uncensored(counts))
        known, controls = counts * self._inverse, follow_up.late | follow_up.competing
        super().__init__(of, of.risk, known * follow_up.case, known * controls, counts)

    @property
    def tally(self) -> Tally:
        return self.of.tally(self.cases, self.controls)

    @cached_property
    def concordances(self) -> Floats:
        return self.of.pairs.concordances(self.rows, self._inverse)

    @cached_property
    def slope(self) -> Coefficient:
        x, extreme = self.of.log_hazard, np.isinf(self.of.log_hazard)
        fits = self.of.cohort.likelihood.solve(np.where(extreme, 0, x)[..., None], self.rows)
        defined = ~fits.aliased[:, 0] & (row_dots(self.rows, extreme) == 0)
        estimate, variance = np.where(defined, [fits.coef[:, 0], fits.covariance[:, 0, 0]], np.nan)
        return Coefficient(estimate, np.sqrt(variance), fits.diverging & defined)

    @cached_property
    def _all_gaps(self) -> Floats:
        """By row, drawn or not: the curve, or with too few distinct risks their observed risk, less the risk."""
        ranks, follow_up = self.of.ranks, self.of.cohort.follow_up
        if (distinct := len(self.of.distinct)) < FEWEST_TO_SMOOTH:
            observed = np.column_stack([follow_up.risk(self.rows * (ranks == k)) for k in range(distinct)])
            return observed[:, ranks] - self.risk
        curve = self.of.curve
        return np.full(self.rows.shape, np.nan) if curve is None or curve.diverges else curve(self.rows) - self.risk

    @cached_property
    def miscalibration(self) -> Floats:
        return np.where(self.rows > 0, self._all_gaps, 0)

    @property
    def gaps(self) -> Floats:
        return self._all_gaps[:, self.of.points]

    @cached_property
    def errors(self) -> Floats:
        """The median, 90th percentile and maximum of the absolute gaps, (B, 3)."""
        lines = map(np.repeat, np.abs(self._all_gaps), self.rows.astype(np.intp))
        found = [quantiles(line, [0.5, 0.9, 1]) for line in lines]
        return np.where(np.isnan(self.miscalibration).any(axis=1, keepdims=True), np.nan, found)

    @cached_property
    def treated(self) -> tuple[Floats, Floats]:
        true, false = positive_rates(self.of.cohort.follow_up, self.risk, np.array([self.threshold]), self.rows)
        return true[:, 0], false[:, 0]

    def causes(self) -> dict[str, str]:
        """For names between spaces, why those of them that are not finite are so."""
        slope, curve = "all rows at risk have the same risk", "the calibration curve has an infinite coefficient"
        if self.slope.infinite[0]:
            slope = "the risks put the events in perfect order"
        if np.isinf(self.of.log_hazard).any():
            slope = curve = f"log(-log(1 - risk)) is infinite for {describe_extremes(self.risk)}"
        if len(self.of.distinct) < FEWEST_TO_SMOOTH:
            curve = "at one of the risks, no one is followed to the horizon"
        treated = "no one at or above the threshold is followed to the horizon"
        return {"calibration_slope": slope, "ici e50 e90 emax": curve, "net_benefit": treated}


FORMULAS: dict[str, Callable[[CensoredResamples], Floats]] = {
    "harrell_c": lambda s: s.concordances[0],
    "uno_c": lambda s: s.concordances[1],
    "e50": lambda s: s.errors[:, 0],
    "e90": lambda s: s.errors[:, 1],
    "emax": lambda s: s.errors[:, 2],
}
