"""The measures of risks at a horizon, with or without competing events."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np

from pyimpl.core.arrays import reciprocal, row_dots
from pyimpl.core.types import Floats
from pyimpl.discrimination.area import Tally
from pyimpl.evaluation.hazards import Drawn, HazardCurve
from pyimpl.evaluation.patients import describe_extremes
from pyimpl.evaluation.resamples import (
    FEWEST_TO_SMOOTH,
    Coefficient,
    Predictions,
    Resamples,
)
from pyimpl.kernels.follow_up import positive_rates
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.ranks import weighted_quantiles


class CensoredResamples(Resamples):
    """By row. With weights that undo censoring, the share of cases is the Kaplan-Meier or Aalen-Johansen risk."""

    def __init__(self, of: Predictions, counts: Floats, whole: Self | None) -> None:
        follow_up, self._counts, rows = of.cohort.follow_up, counts, of.cohort.weighted(counts)
        self._inverse = reciprocal(follow_up.uncensored(rows))
        known, controls = rows * self._inverse, follow_up.late | follow_up.competing
        super().__init__(of, of.risk, known * follow_up.case, known * controls, rows, whole)

    @property
    def tally(self) -> Tally:
        return self.of.tally(self.cases, self.controls)

    @cached_property
    def concordances(self) -> Floats:
        return self.of.pairs.concordances(self.rows, self._inverse)

    @cached_property
    def _drawn(self) -> Drawn:
        return Drawn(self.of.cohort, self._counts)

    @cached_property
    def _line(self) -> Solutions:
        x = np.nan_to_num(self.of.log_hazard.take(self._drawn.rows, axis=-1), posinf=0, neginf=0)
        return self._drawn.fit(x[..., None], self.whole._line if self.warm else None)

    @cached_property
    def _curve(self) -> HazardCurve | None:
        return HazardCurve(self.of, self.risk, self._drawn) if np.isfinite(self.of.log_hazard).all() else None

    @cached_property
    def slope(self) -> Coefficient:
        fits = self._line
        defined = ~fits.aliased[:, 0] & (row_dots(self.rows, np.isinf(self.of.log_hazard)) == 0)
        estimate, variance = np.where(defined, [fits.coef[:, 0], fits.covariance[:, 0, 0]], np.nan)
        return Coefficient(estimate, np.sqrt(variance), fits.diverging & defined)

    @cached_property
    def _all_gaps(self) -> Floats:
        """By row, drawn or not: the curve, or with too few distinct risks their observed risk, less the risk."""
        ranks, follow_up = self.of.ranks, self.of.cohort.follow_up
        if (distinct := len(self.of.distinct)) < FEWEST_TO_SMOOTH:
            observed = np.column_stack([follow_up.risk(self.rows * (ranks == k)) for k in range(distinct)])
            return observed[:, ranks] - self.risk
        if (curve := self.whole._curve) is None or curve.diverges:
            return np.full(self.rows.shape, np.nan)
        return curve.of(self._drawn, warm=self.warm) - self.risk

    @cached_property
    def miscalibration(self) -> Floats:
        return np.where(self.rows > 0, self._all_gaps, 0)

    @property
    def gaps(self) -> Floats:
        return self._all_gaps[:, self.of.points]

    @cached_property
    def errors(self) -> Floats:
        """The median and 90th percentile of the absolute gaps, (B, 2)."""
        errors = np.abs(self.miscalibration)
        order = np.argsort(errors)
        ordered, rows = (np.take_along_axis(a, order, axis=1) for a in (errors, self.rows))
        found = weighted_quantiles(ordered, rows, [0.5, 0.9])
        return np.where(np.isnan(errors).any(axis=1, keepdims=True), np.nan, found)

    @cached_property
    def treated(self) -> tuple[Floats, Floats]:
        true, false = positive_rates(self.of.cohort.follow_up, self.risk, np.array([self.threshold]), self.rows)
        return true[:, 0], false[:, 0]

    def robust_slope_se(self) -> float:
        """The sandwich's, in the data as they are."""
        x = self.of.log_hazard[self._drawn.rows, None]
        return float(np.linalg.norm(self._drawn.at_estimate(x, self._line)[1]))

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
    "emax": lambda s: np.abs(s.miscalibration).max(axis=1),
}
