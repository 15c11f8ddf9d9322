"""Some measures of `evaluate`, for the predictions of updated models."""

import numpy as np
import pandas as pd

from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Floats
from pyimpl.evaluation.measures import Measures
from pyimpl.evaluation.patients import Patients
from pyimpl.models.model import CoxModel, LogisticModel

_BINARY = ("auroc", "brier", "oe_ratio", "calibration_intercept", "calibration_slope")
_CENSORED = ("harrell_c", "brier", "oe_ratio", "calibration_slope")


class StepMeasures:
    """Called on `predictions` and counts, both (B, n), this gives the values (B, names), NaN where undefined."""

    def __init__(self, outcome: Bools | Surv, horizon: float | None) -> None:
        self.cohort, self.names = Patients(outcome, horizon), _BINARY if horizon is None else _CENSORED

    def __call__(self, predicted: Floats, counts: Floats) -> Floats:
        values = np.full((len(counts), len(self.names)), np.nan)
        if (lines := self.cohort.usable(counts) & ~np.isnan(predicted).any(axis=1)).any():
            own = predicted[lines]
            risk, hazard = (own, None) if self.cohort.horizon is None else (-np.expm1(-own), own)
            values[lines] = Measures(self.cohort, risk, hazard=hazard)(counts[lines], self.names)
        return values


def predictions(model: LogisticModel | CoxModel, data: pd.DataFrame, horizon: float | None) -> Floats:
    """Risks; or a Cox model's cumulative hazards, since a risk that rounds to 1 would leave no calibration slope."""
    predict = model.cumulative_hazard if isinstance(model, CoxModel) else model.predict
    return np.asarray(predict(data, horizon=horizon))
