"""Limits of an area that few patients decide.

Where the classes barely overlap, the sample shows too little of the area's variance, or none. Score limits need none of
it: they hold each area from which the estimate is not too far, by the variance that this area would itself have.
"""

import numpy as np
from scipy import optimize

from pyimpl.core.results import normal_quantile


def barely_overlap(area: float, n_cases: float, n_controls: float) -> bool:
    """Whether the pairs in the rarer order are fewer than one patient of the smaller class would make."""
    return min(n_cases, n_controls) * min(area, 1 - area) < 1


def score_limits(area: float, n_cases: float, n_controls: float, level: float) -> tuple[float, float]:
    """With the variance of exponential markers (Hanley and McNeil 1982), averaged over which class is which.

    >>> [round(limit, 3) for limit in score_limits(1, 10, 10, 0.95)]
    [0.8, 1.0]
    """

    def lower(estimate: float) -> float:
        # This is the margin less the distance, over sqrt(1 - true), which keeps a root away from an estimate of 1.
        def room(true: float) -> float:
            shared = (n_cases + n_controls - 2) / 2 * ((1 - true) / (2 - true) + true / (1 + true))
            margin = normal_quantile(level) * np.sqrt(true * (1 + shared) / (n_cases * n_controls))
            return float(margin - (estimate - true) / np.sqrt(1 - true))

        return float(optimize.brentq(room, 0, min(estimate, 1 - 1e-15), xtol=1e-15)) if estimate > 0 else 0.0

    return lower(area), 1 - lower(1 - area)
