"""The cumulative hazards that each replicate's Cox model gives by a horizon."""

from __future__ import annotations

import numpy as np
import pandas as pd

from pyimpl.core.arrays import group_sums
from pyimpl.core.errors import listing, warn
from pyimpl.core.types import Floats
from pyimpl.fitting.cox_fit import CoxFit
from pyimpl.fitting.cox_solver import PartialLikelihood, relative_hazard
from pyimpl.validation.refits import Refits


class Hazards:
    """Each replicate's cumulative hazard by the horizon for every row, (B, n), NaN where it has none."""

    def __init__(self, fit: CoxFit, likelihood: PartialLikelihood, horizon: float) -> None:
        self.fit, self.likelihood, self.horizon = fit, likelihood, horizon

    def __call__(self, refits: Refits) -> Floats:
        return baseline_hazards(self.fit, self.likelihood, refits, self.horizon) * relative_hazard(refits.eta)


def baseline_hazards(fit: CoxFit, likelihood: PartialLikelihood, refits: Refits, horizon: float) -> Floats:
    """Each row's cumulative hazard by the horizon at an `eta` of 0, from the training rows: (B, n).

    It is NaN in a stratum with no such row. rms also gives none where the stratum's follow-up ends earlier.
    """
    stratum, like_rms = fit.frame.stratum, fit.like == "cph"
    jumps = likelihood.hazard_jumps(refits.eta, refits.training)
    hazard = likelihood.cumulative_hazard(jumps, reach(fit, horizon))
    followed = group_sums(refits.training * (fit.time >= horizon * like_rms), stratum, hazard.shape[1])
    return np.where(followed > 0, hazard, np.nan)[:, stratum]


def warn_of_short_strata(fit: CoxFit, horizon: float) -> None:
    last, labels = pd.Series(fit.time).groupby(fit.frame.stratum).max(), fit.frame.design.stratum_labels()
    if short := [labels[code] for code in last.index[last < horizon]]:
        fate = (
            "As in rms, its rows have no risk, and are left out" if fit.like == "cph" else "Its risk is that at its end"
        )
        warn(f"Follow-up ends before {horizon:g} in the stratum {listing(short)}. {fate}.")


def reach(fit: CoxFit, horizon: float) -> float:
    """The last time that counts as by the horizon. rms allows a millionth for rounding."""
    return horizon + 1e-6 * (fit.like == "cph")
