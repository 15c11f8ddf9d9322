"""Observed less predicted risk by hazard regression, which is the default of rms for a Cox fit."""

import numpy as np

from pyimpl.core.errors import InputError, plural
from pyimpl.core.surv import refuse_entry
from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.hazard_regression import FEWEST_ROWS, recalibrated_risks
from pyimpl.regression.family import Family, Target
from pyimpl.validation.curves import FEWEST_EVENTS, log_hazards
from pyimpl.validation.refits import Trained

TOO_FEW = f"hare needs {FEWEST_ROWS} rows and {FEWEST_EVENTS} events, and follow-up to the horizon, in each test sample"


class HareGaps:
    """The log hazard as a linear spline in time and log(-log(1 - risk)). Each sample chooses its own terms."""

    def __init__(self, family: Family, target: Target, at: Floats, max_terms: int) -> None:
        surv = family.outcome
        refuse_entry(surv, 'smoother="hare"')
        if family.weights is not None:
            raise InputError(
                'smoother="hare" chooses its terms by tests that do not hold under case weights. Use "spline" or "km".',
                "smoother",
            )
        if len(surv) < FEWEST_ROWS or surv.event.sum() < FEWEST_EVENTS:
            raise InputError(
                f'smoother="hare" needs {FEWEST_ROWS} rows and {FEWEST_EVENTS} events, and the fit has '
                f'{plural(len(surv), "row")} and {plural(int(surv.event.sum()), "event")}. Use "spline" or "km".',
                "smoother",
            )
        self._family, self._horizon, self._at, self._max_terms = family, target.at, at, max_terms
        self._like_rms = family.like == "cph"
        self._time = surv.raw_time if self._like_rms else surv.time

    def __call__(self, trained: Trained) -> tuple[Floats, Floats, Bools]:
        x = log_hazards(self._family, trained, self._horizon)
        counts = np.vstack([counts * ~np.isnan(x) for counts in (trained.counts, trained.test)])
        training, test = np.split(self._gaps(np.tile(np.nan_to_num(x), (2, 1)), counts), 2)
        return training, test, np.zeros(test.shape, dtype=bool)

    def _gaps(self, x: Floats, counts: Floats) -> Floats:
        event, gaps = self._family.outcome.event, np.full((len(x), len(self._at)), np.nan)
        # rms also goes on past the end of a sample's follow-up, with a constant hazard.
        followed = self._time > 0 if self._like_rms else self._time >= self._horizon
        usable = (counts.sum(axis=1) >= FEWEST_ROWS) & (counts @ event >= FEWEST_EVENTS) & (counts @ followed > 0)
        if usable.any():
            sample = self._time, event, x[usable], counts[usable]
            risk = recalibrated_risks(*sample, self._max_terms, self._horizon, self._at, self._like_rms)
            gaps[usable] = risk - self._at
        return gaps
