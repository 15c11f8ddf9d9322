"""Logistic regression of the outcome on the logit of the risk (Cox 1958), on many resamples at once."""

from functools import cached_property

import numpy as np
from scipy import special

from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.discrimination.area import Tally
from pyimpl.kernels.binomial import fit_intercept, solve_like_glm, solve_like_lrm


class Recalibration:
    """`risk` (K,) holds the distinct risks of the tally. Each fit gives its estimates and standard errors, (B,).

    They are NaN in a line that is not `finite`, that is, one with a risk of exactly 0 or 1.
    """

    def __init__(self, risk: Floats, tally: Tally) -> None:
        inside = (risk > 0) & (risk < 1)
        self._tally = tally
        self.finite: Bools = (tally.cases[:, ~inside] + tally.controls[:, ~inside]).sum(axis=1) == 0
        with_cases, with_controls = (inside & weights.any(axis=0) for weights in (tally.cases, tally.controls))
        self.logit = special.logit(np.concatenate([risk[with_cases], risk[with_controls]]))
        self.y = np.arange(len(self.logit)) < with_cases.sum()
        parts = tally.cases.compress(with_cases, axis=1), tally.controls.compress(with_controls, axis=1)
        self.counts = np.concatenate(parts, axis=1)[self.finite]

    @cached_property
    def separated(self) -> Bools:
        """Whether the risks vary, and no event lies below a non-event or none above one. The slope is then infinite."""
        (low, high), (control_low, control_high) = ends(self._tally.cases), ends(self._tally.controls)
        apart: Bools = (low >= control_high) ^ (high <= control_low)
        return apart & self.finite

    def intercept(self) -> tuple[Floats, Floats]:
        """Calibration in the large: the intercept with the slope fixed at 1."""
        estimate, se = np.full((2, len(self.finite)), np.nan)
        if self.finite.any():
            fits = fit_intercept(self.y, self.counts, self.logit)
            estimate[self.finite], se[self.finite] = fits.coef[:, 0], np.sqrt(fits.covariance[:, 0, 0])
        return estimate, se

    def slope(self) -> tuple[Floats, Floats]:
        estimate, se = np.full((2, len(self.finite)), np.nan)
        if self.finite.any():
            fits = solve_like_glm(self.design(), self.y, self.counts)
            values = np.array([fits.coef[:, 1], np.sqrt(fits.covariance[:, 1, 1])])
            # Extreme risks can make glm's steps run away from a maximum that exists. lrm shortens such steps.
            if (lost := fits.diverging & ~self.separated[self.finite]).any():
                again = solve_like_lrm(self.design(), self.y, self.counts[lost])
                values[:, lost] = again.coef[:, 1], np.sqrt(again.covariance[:, 1, 1])
            estimate[self.finite], se[self.finite] = np.where(fits.aliased[:, 1], np.nan, values)
        return estimate, se

    def design(self) -> Floats:
        return np.column_stack([np.ones(len(self.y)), self.logit])


def ends(weights: Floats) -> tuple[Ints, Ints]:
    """The positions of the first and the last weight in each line."""
    present = weights > 0
    return present.argmax(axis=1), present.shape[1] - 1 - present[:, ::-1].argmax(axis=1)
