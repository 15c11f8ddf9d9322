"""Logistic regression of the outcome on the logit of the risk (Cox 1958), on many resamples at once."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import special

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Bools, Floats
from pyimpl.evaluation.resamples import Coefficient
from pyimpl.kernels.binomial import fit_intercept, solve_like_glm, solve_like_lrm
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.ranks import extent


class Recalibration:
    """From the `cases` and `controls` (B, K) at each risk. A line with a risk of exactly 0 or 1 has no fit.

    Fits take glm's path, unless they can start from those of the `whole` data.
    """

    def __init__(self, risk: Floats, cases: Floats, controls: Floats, whole: Recalibration | None) -> None:
        self._whole = whole if whole and whole.finite[0] and not whole.line.diverging[0] else None
        with_cases, with_controls = (np.flatnonzero(weights.any(axis=0)) for weights in (cases, controls))
        logit = special.logit(risk.take(np.concatenate([with_cases, with_controls]), axis=-1))
        self.y = np.arange(logit.shape[-1]) < len(with_cases)
        self.counts = np.hstack([cases.take(with_cases, axis=1), controls.take(with_controls, axis=1)])
        self.finite: Bools = row_dots(self.counts, np.isinf(logit)) == 0
        # Each column is contiguous.
        self.design = np.stack([np.ones(logit.shape), np.where(np.isinf(logit), 0, logit)], axis=-2).mT

    @cached_property
    def separated(self) -> Bools:
        """Whether the risks vary, and no event lies below a non-event or none above one. The slope is then infinite."""
        counts, logit = (np.split(a, [int(self.y.sum())], axis=-1) for a in (self.counts, self.design[..., 1]))
        (low, high), (control_low, control_high) = map(extent, logit, counts)
        apart: Bools = (low >= control_high) ^ (high <= control_low)
        return apart & self.finite

    @cached_property
    def intercept(self) -> Coefficient:
        """Calibration in the large: the intercept with the slope fixed at 1."""
        start = self._whole.intercept.estimate[None] if self._whole else None
        fits = fit_intercept(self.y, self.counts, self.design[..., 1], start=start)
        estimate, se = np.where(self.finite, _last(fits), np.nan)
        return Coefficient(estimate, se, np.zeros_like(self.finite))

    @cached_property
    def line(self) -> Solutions:
        return solve_like_glm(self.design, self.y, self.counts, start=self._whole.line.coef if self._whole else None)

    def slope(self) -> Coefficient:
        fits, values = self.line, _last(self.line)
        # Extreme risks can make glm's steps run away from a maximum that exists. lrm shortens such steps.
        if (lost := fits.diverging & self.finite & ~self.separated).any():
            design = self.design[lost] if self.design.ndim == 3 else self.design
            values[:, lost] = _last(solve_like_lrm(design, self.y, self.counts[lost]))
        estimate, se = np.where(self.finite & ~fits.aliased[:, 1], values, np.nan)
        return Coefficient(estimate, se, self.separated)


def _last(fits: Solutions) -> Floats:
    """The last coefficient and its standard error, (2, B)."""
    return np.array([fits.coef[:, -1], np.sqrt(fits.covariance[:, -1, -1])])
