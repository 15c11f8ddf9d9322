"""The measures of a survival model at a horizon, as one function of row counts."""

import numpy as np

from pyimpl.core.arrays import quantiles, reciprocal, row_dots
from pyimpl.core.errors import plural
from pyimpl.core.resampling import ones
from pyimpl.core.surv import Surv
from pyimpl.core.types import Floats
from pyimpl.discrimination.area import Ranking
from pyimpl.kernels.follow_up import FollowUp, net_benefit
from pyimpl.kernels.ranks import evenly_ranked
from pyimpl.kernels.weighted_pairs import WeightedPairs
from pyimpl.survival.calibration import SurvivalCalibration

ROWS = ["harrell_c", "uno_c", "auc", "brier", "scaled_brier", "oe_ratio", "calibration_slope"]
ROWS += ["ici", "e50", "e90", "emax", "net_benefit"]


class SurvivalMeasures:
    """Called on whole counts (B, n), this gives the values (B, rows) of the measures named in `rows`.

    The inputs are checked already. Without a threshold there is no net benefit. A resample with no case, or with no
    one followed past the horizon, is NaN throughout. `n_diverging` counts the resamples so far whose calibration
    slope was on its way to infinity. As in R they keep the value at which the fit stopped, but the estimate is NaN.

    >>> measures = SurvivalMeasures(Surv([1, 2, 3, 4], [1, 0, 1, 0]), np.array([0.5, 0.25, 0.25, 0.5]), 3.5, None)
    >>> dict(zip(measures.rows, measures(ones(4))[0].tolist()))["brier"]
    0.3671875
    """

    def __init__(self, surv: Surv, risk: Floats, horizon: float, threshold: float | None = None) -> None:
        self.rows = ROWS[:-1] if threshold is None else list(ROWS)
        self.follow_up, self.calibration = FollowUp(surv, horizon), SurvivalCalibration(surv, risk, horizon)
        self.n_diverging = 0
        self._risk, self._thresholds = risk, np.array([] if threshold is None else [threshold])
        self._pairs, self._ranking, self._points = (
            WeightedPairs(self.follow_up, risk),
            Ranking(risk),
            evenly_ranked(risk),
        )
        self._infinite_slope = bool(self.calibration.slope(ones(len(risk)))[1][0])

    def __call__(self, counts: Floats) -> Floats:
        return self.with_gaps(counts)[:, : len(self.rows)]

    def with_gaps(self, counts: Floats) -> Floats:
        """The values, then observed less predicted risk at evenly ranked rows."""
        values = np.full((len(counts), len(self.rows) + len(self._points)), np.nan)
        usable = (counts @ self.follow_up.case > 0) & (counts @ self.follow_up.late > 0)
        if usable.any():
            with np.errstate(divide="ignore", invalid="ignore"):
                values[usable] = self._values(counts[usable])
        return values

    def why_undefined(self) -> list[str]:
        """A sentence for each reason why a measure of these data is NaN."""
        risk, calibration, counts, reasons = self._risk, self.calibration, ones(len(self._risk)), []
        if not calibration.finite:
            lost = (
                "calibration_slope is"
                if calibration.smoother == "values"
                else "calibration_slope, ici, e50, e90 and emax are"
            )
            extreme = plural(int(((risk == 0) | (risk == 1)).sum()), "risk")
            reasons.append(f"{lost} undefined: log(-log(1 - risk)) is infinite for {extreme} of exactly 0 or 1.")
        elif self._infinite_slope:
            reasons.append("calibration_slope is infinite: the risks put the events in perfect order.")
        elif np.isnan(calibration.slope(counts)[0][0]):
            reasons.append("calibration_slope is undefined: all rows at risk of the event have the same risk.")
        if calibration.diverges:
            reasons.append("ici, e50, e90 and emax are undefined: the calibration curve has an infinite coefficient.")
        if not risk.any():
            reasons.append("oe_ratio is undefined: every risk is 0.")
        if calibration.smoother == "values" and np.isnan(calibration.observed(counts)).any():
            reasons.append(
                "ici, e50, e90 and emax are undefined: at one of the risks, no one is followed to the horizon."
            )
        if np.isnan(net_benefit(self.follow_up, risk, self._thresholds, counts)).any():
            reasons.append("net_benefit is undefined: no one at or above the threshold is followed to the horizon.")
        return reasons

    def _values(self, counts: Floats) -> Floats:
        follow_up, risk, n = self.follow_up, self._risk, counts.sum(axis=1)
        inverse = reciprocal(follow_up.uncensored(counts))
        cases = counts * inverse * follow_up.case
        controls = counts * inverse * (follow_up.late | follow_up.competing)
        # With these weights, the share of cases is the Kaplan-Meier or Aalen-Johansen risk.
        observed = cases.sum(axis=1) / n
        brier = (row_dots(cases, (1 - risk) ** 2) + row_dots(controls, risk**2)) / n
        expected = row_dots(counts, risk) / n
        slope, diverging = self.calibration.slope(counts)
        self.n_diverging += 0 if self._infinite_slope else int(diverging.sum())
        gaps = np.where(self.calibration.diverges, np.nan, self.calibration.observed(counts) - risk)
        return np.column_stack(
            [
                *self._pairs.concordances(counts, inverse),
                self._ranking.area(cases, controls),
                brier,
                1 - brier / (observed * (1 - observed)),
                np.where(expected > 0, observed / expected, np.nan),
                np.where(self._infinite_slope, np.nan, slope),
                [_summary(np.repeat(*line)) for line in zip(np.abs(gaps), counts.astype(np.intp), strict=True)],
                net_benefit(follow_up, risk, self._thresholds, counts),
                gaps[:, self._points],
            ]
        )


def _summary(gaps: Floats) -> Floats:
    """The mean, median, 90th percentile and maximum."""
    return np.full(4, np.nan) if np.isnan(gaps).any() else np.append(gaps.mean(), quantiles(gaps, [0.5, 0.9, 1]))
