"""Calibration regressions for the mean of one value per row, along the paths of R's geese and glm."""

from collections.abc import Callable

import numpy as np

from pyimpl.core.types import Floats, Ints
from pyimpl.kernels.binomial import LikeGlm
from pyimpl.kernels.links import LINKS
from pyimpl.kernels.newton import Derivatives, Point, Rule, Solutions, maximise
from pyimpl.kernels.objectives import ByLine, step_below

_GEESE_RULE = Rule(step_below(1e-4))

Terms = Callable[[Floats], tuple[float, Floats, Floats]]
"""From the linear predictor (n,): the objective, and by row its derivative and the expectation of minus the second."""


def fit_cloglog(x: Floats, y: Floats, offset: Floats) -> tuple[Solutions, Floats]:
    """Least squares for a mean of 1 - exp(-exp(x'b + offset)), and the sandwich covariance (p, p).

    Like geese, it starts from the straight line through y less the offset.
    """

    def terms(eta: Floats) -> tuple[float, Floats, Floats]:
        residuals, slope = y - LINKS["cloglog"].risk(eta), LINKS["cloglog"].slope(eta)
        return float(-residuals @ residuals / 2), residuals * slope, slope**2

    fit = _scoring(x, offset, terms, np.linalg.lstsq(x, y - offset)[0], _GEESE_RULE)
    influences = x * terms(x @ fit.coef[0] + offset)[1][:, None] @ fit.covariance[0]
    return fit, influences.T @ influences


def fit_poisson(x: Floats, y: Floats, offset: Floats) -> Solutions:
    """For counts y of 0 or 1, with a mean of exp(x'b + offset). Like glm, it takes its first step from y + 0.1."""

    def terms(eta: Floats) -> tuple[float, Floats, Floats]:
        mean = np.exp(eta)
        return float(y @ (eta + 1) - mean.sum()), y - mean, mean

    mean = y + 0.1
    start = np.linalg.lstsq(x.T * mean @ x, x.T @ (mean * (np.log(mean) - offset) + y - mean))[0]
    return _scoring(x, offset, terms, start, LikeGlm.rule)


def _scoring(x: Floats, offset: Floats, terms: Terms, start: Floats, rule: Rule) -> Solutions:
    def point(coef: Floats, lines: Ints) -> Point:
        value, slope, curvature = terms(x @ coef[0] + offset)
        return Point(np.array([value]), lambda: Derivatives((slope @ x)[None], (x.T * curvature @ x)[None]))

    return maximise(ByLine(point, np.arange(1)), start[None], rule)
