"""The cumulative hazards that each replicate's Cox model gives by a horizon."""

from __future__ import annotations

import numpy as np

from pyimpl.core.arrays import group_sums
from pyimpl.core.errors import listing, warn
from pyimpl.core.types import Floats
from pyimpl.kernels.partial_likelihood import PartialLikelihood, relative_hazard
from pyimpl.models.baselines import reaches
from pyimpl.regression.cox_fit import CoxFit
from pyimpl.validation.refits import Refits


class Hazards:
    """Each replicate's cumulative hazard by the horizon for every row, (B, n), NaN where it has none."""

    def __init__(self, fit: CoxFit, likelihood: PartialLikelihood, horizon: float) -> None:
        self.fit, self.likelihood, self.horizon = fit, likelihood, horizon

    def __call__(self, refits: Refits) -> Floats:
        return baseline_hazards(self.fit, self.likelihood, refits, self.horizon) * relative_hazard(refits.eta)


def baseline_hazards(fit: CoxFit, likelihood: PartialLikelihood, refits: Refits, horizon: float) -> Floats:
    """Each row's cumulative hazard by the horizon at an `eta` of 0, from the training rows: (B, n).

    It is NaN in a stratum in which no such row is followed to the horizon.
    """
    stratum = fit.frame.stratum
    jumps = likelihood.hazard_jumps(refits.eta, refits.training)
    hazard = likelihood.cumulative_hazard(jumps, reach(fit, horizon))
    followed = group_sums(refits.training * reaches(fit.time, horizon), stratum, hazard.shape[1])
    return np.where(followed > 0, hazard, np.nan)[:, stratum]


def check_strata(fit: CoxFit, horizon: float) -> None:
    if short := fit.short_strata(horizon, fit.frame.stratum):
        warn(
            f"Follow-up ends before {horizon:g} in the stratum {listing(short.values())}, so its rows have no risk by "
            "then, and are left out of what needs one."
        )


def reach(fit: CoxFit, horizon: float) -> float:
    """The last time that counts as by the horizon. rms allows a millionth for rounding."""
    return horizon + 1e-6 * (fit.like == "cph")
