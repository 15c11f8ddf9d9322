"""Some measures of `evaluate`, for the predictions of updated models."""

import numpy as np

from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Floats
from pyimpl.evaluation.measures import Measures
from pyimpl.evaluation.patients import Patients

_BINARY = ("auroc", "brier", "oe_ratio", "calibration_intercept", "calibration_slope")
_CENSORED = ("harrell_c", "brier", "oe_ratio", "calibration_slope")


class StepMeasures:
    """From a Cohort's predictions and counts, both (B, n): the values (B, names), NaN where undefined."""

    def __init__(self, outcome: Bools | Surv, horizon: float | None) -> None:
        self.cohort, self.names = Patients(outcome, horizon), _BINARY if horizon is None else _CENSORED

    def __call__(self, predicted: Floats, counts: Floats) -> Floats:
        values = np.full((len(counts), len(self.names)), np.nan)
        if (lines := self.cohort.usable(counts) & ~np.isnan(predicted).any(axis=1)).any():
            own = predicted[lines]
            risk, hazard = (own, None) if self.cohort.horizon is None else (-np.expm1(-own), own)
            values[lines] = Measures(self.cohort, risk, hazard=hazard)(counts[lines], self.names)
        return values
