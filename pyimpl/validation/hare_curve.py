"""Observed less predicted risk by hazard regression, which is the default of rms for a Cox fit."""

import numpy as np

from pyimpl.core.errors import InputError, plural
from pyimpl.core.surv import refuse_entry
from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.hazard_regression import hazard_regression
from pyimpl.regression.family import Family, Target
from pyimpl.validation.curves import FEWEST_EVENTS, log_hazards
from pyimpl.validation.refits import Trained

FEWEST_ROWS = 25
TOO_FEW = f"hare needs {FEWEST_ROWS} rows and {FEWEST_EVENTS} events, and follow-up to the horizon, in each test sample"
# rms takes survival to lie between 0.0001 and 0.9999.
_LOG_HAZARDS = np.log(-np.log([0.9999, 0.0001]))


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
        # Which terms polspline takes to be collinear depends on the unit of time. In seconds, it finds no knot in time.
        self._unit = 1 if self._like_rms else target.at
        self._time = surv.raw_time if self._like_rms else surv.time

    def __call__(self, trained: Trained) -> tuple[Floats, Floats, Bools]:
        x = log_hazards(self._family, trained, self._horizon).clip(*_LOG_HAZARDS)
        counts = np.vstack([counts * ~np.isnan(x) for counts in (trained.counts, trained.test)])
        training, test = np.split(self._gaps(np.tile(np.nan_to_num(x), (2, 1)), counts), 2)
        return training, test, np.zeros(test.shape, dtype=bool)

    def _gaps(self, x: Floats, counts: Floats) -> Floats:
        event, gaps = self._family.outcome.event, np.full((len(x), len(self._at)), np.nan)
        # rms also goes on past the end of a sample's follow-up, with a constant hazard.
        followed = self._time > 0 if self._like_rms else self._time >= self._horizon
        usable = (counts.sum(axis=1) >= FEWEST_ROWS) & (counts @ event >= FEWEST_EVENTS) & (counts @ followed > 0)
        if usable.any():
            splines = hazard_regression(self._time / self._unit, event, x[usable], counts[usable], self._max_terms)
            with np.errstate(divide="ignore", over="ignore"):
                where = self._horizon / self._unit, np.log(-np.log1p(-self._at)).clip(*_LOG_HAZARDS)
                risk = -np.expm1(-splines.cumulative_hazard(*where))
                if self._like_rms:
                    # polspline divides a density by the hazard, and has no risk where that is rounded to 0.
                    risk[np.exp(splines.log_hazard(*where)) == 0] = np.nan
            gaps[usable] = risk - self._at
        return gaps
