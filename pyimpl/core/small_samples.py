"""Limits that hold with few cases, and near the ends of a share's range.

Normal and percentile limits, which are R's, stand wherever the sample can bear them. A function of a table takes
estimate, se, lower and upper with such limits, and replaces those that would fall short. Sizes have one value for each
row of the table, and `multiple` is the normal quantile of the limits.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
import scipy

from pyimpl.core.arrays import reciprocal
from pyimpl.core.results import normal_quantile
from pyimpl.core.types import Bools, Floats

FEWEST, MANY = 3, 20
"""With fewer than `FEWEST` cases or controls there are no limits, and with fewer than `MANY` none of R's."""
# Rounding can leave this much of a standard error that is 0.
NO_ERROR = 1e-13
# An estimate within this many standard errors of 0 or 1 has a skewed distribution.
_CLEARANCE = 4
_HALVINGS = 50

_Variance = Callable[[Floats], Floats]


def effective_size(weights: Floats) -> float:
    """How many rows of equal weight would give a mean as precise (Kish 1965). A count comes out whole.

    >>> effective_size(np.array([2.0, 2, 2, 0]))
    3.0
    """
    if not (largest := weights.max(initial=0)) > 0:
        return 0.0
    scaled = weights / largest
    return float(scaled.sum() ** 2 / np.vdot(scaled, scaled))


def too_few(size: Floats) -> Bools:
    """Unequal weights make three rows count as a little less than three, which is still enough."""
    return size < FEWEST - 0.5


def is_doubtful(estimate: Floats | float, se: Floats | float, size: Floats) -> Bools:
    """Whether a share's normal or percentile limits would fall short."""
    return (size < MANY) | (np.minimum(estimate, 1 - estimate) <= _CLEARANCE * se + NO_ERROR)


def barely_overlap(area: float, cases: float, controls: float) -> bool:
    """Whether the pairs in the rarer order are fewer than one patient of the smaller class would make."""
    return min(cases, controls) * min(area, 1 - area) < 1


def score_limits(area: float, cases: float, controls: float, level: float) -> tuple[float, float]:
    """Of one area, from its size alone: classes that barely overlap show too little of its variance, or none.

    >>> [round(limit, 3) for limit in score_limits(1, 10, 10, 0.95)]
    [0.8, 1.0]
    """
    lower, upper = _within(np.array([area]), _area_variance(cases, controls), normal_quantile(level) ** 2)[:, 0]
    return float(lower), float(upper)


def area_limits(table: pd.DataFrame, cases: Floats, controls: Floats, multiple: float) -> pd.DataFrame:
    """For a share of pairs in the right order."""
    return _score_limits(table, np.minimum(cases, controls), _area_variance(cases, controls), multiple)


def proportion_limits(table: pd.DataFrame, size: Floats, multiple: float) -> pd.DataFrame:
    """For a share of `size` rows: Wilson's limits."""
    return _score_limits(table, size, lambda share: share * (1 - share) * reciprocal(size), multiple)


def student_limits(table: pd.DataFrame, size: Floats, multiple: float) -> pd.DataFrame:
    """For a difference of two shares, whose error rests on `size` rows. A few rows that all agree give none."""
    estimate, se, lower, upper = _columns(table)
    if (few := size < MANY).any():
        df, inflation = _student(size)
        margin = -scipy.special.stdtrit(df, scipy.special.ndtr(-multiple)) * inflation * se
        lower, upper = np.where(few, estimate - margin, lower), np.where(few, estimate + margin, upper)
    return _with(table, np.clip([lower, upper], -1, 1), too_few(size) | (few & (se < NO_ERROR)))


def student_p_value(z: Floats, size: Floats) -> Floats:
    """The two-sided test that goes with `student_limits`, of z = estimate / se."""
    df, inflation = _student(size)
    tail = np.where(size < MANY, scipy.special.stdtr(df, -np.abs(z) / inflation), scipy.special.ndtr(-np.abs(z)))
    return np.where(too_few(size), np.nan, 2 * tail)


def _student(size: Floats) -> tuple[Floats, Floats]:
    """The degrees of freedom, and the factor that makes up for a variance with the divisor `size`."""
    df = np.maximum(size - 1, 1)
    return df, np.sqrt(1 + 1 / df)


def _area_variance(cases: Floats | float, controls: Floats | float) -> _Variance:
    """That of exponential markers, averaged over which class is which (Newcombe 2006, method 5)."""
    half, pairs = (cases + controls) / 2, reciprocal(np.asarray(cases * controls, np.float64))

    def variance(area: Floats) -> Floats:
        values: Floats = area * (1 - area) * (1 + (half - 1) * ((1 - area) / (2 - area) + area / (1 + area))) * pairs
        return values

    return variance


def _within(share: Floats, variance: _Variance, scale: Floats | float) -> Floats:
    """The values (2, shares), below and above, whose squared distance from a share is `scale` times their variance."""
    inside, outside = np.array([share, share]), np.outer([0.0, 1.0], np.ones(len(share)))
    for _ in range(_HALVINGS):
        middle = (inside + outside) / 2
        holds = (middle - share) ** 2 <= scale * variance(middle)
        inside, outside = np.where(holds, middle, inside), np.where(holds, outside, middle)
    return outside


def _score_limits(table: pd.DataFrame, size: Floats, variance: _Variance, multiple: float) -> pd.DataFrame:
    """The values from which the estimate is at most `multiple` standard errors away, each by its own `variance`.

    That variance is scaled up where the data show a larger one, and never down: a few cases often look alike by chance.
    """
    estimate, se, lower, upper = _columns(table)
    limits = np.clip([lower, upper], 0, 1)
    if (doubtful := is_doubtful(estimate, se, size) & ~np.isnan(estimate + se)).any():
        share = np.clip(estimate, 0, 1)
        expected = np.where(share * (1 - share) > NO_ERROR, variance(share), 0)
        scale = multiple**2 * np.maximum((se * _student(size)[1]) ** 2 * reciprocal(expected), 1)
        outside = _within(share, variance, scale)
        # At 0 or 1 there is no variance to scale, though an estimate that was cut off there has an error.
        plain = np.clip(share + np.outer([-multiple, multiple], se), 0, 1)
        widest = np.array([np.minimum(outside[0], plain[0]), np.maximum(outside[1], plain[1])])
        limits = np.where(doubtful, np.where(expected > 0, outside, widest), limits)
    return _with(table, limits, too_few(size))


def _columns(table: pd.DataFrame) -> Floats:
    return table.to_numpy(np.float64).T


def _with(table: pd.DataFrame, limits: Floats, unknown: Bools) -> pd.DataFrame:
    lower, upper = np.where(unknown, np.nan, limits)
    if np.array_equal([lower, upper], _columns(table)[2:], equal_nan=True):
        return table
    return table.assign(lower=lower, upper=upper)
