"""Tests and standardised differences between groups, as R's tableone has them."""

import numpy as np
from scipy import stats

from pyimpl.core.types import Floats, Ints
from pyimpl.kernels.exact_test import fisher_p_value

ANOVA, KRUSKAL = "one-way analysis of variance", "Kruskal-Wallis test"
CHI_SQUARED, FISHER = "chi-squared test", "Fisher's exact test"


def p_value_of_numbers(groups: list[Floats], test: str) -> float:
    """Among the groups that have values. As in R, an analysis of variance needs two in each."""
    groups = [values for values in groups if len(values)]
    if len(groups) < 2 or not np.ptp(np.concatenate(groups)):
        return np.nan
    if test == KRUSKAL:
        return float(stats.kruskal(*groups).pvalue)
    if min(map(len, groups)) < 2:
        return np.nan
    return float(stats.f_oneway(*groups).pvalue) if any(map(np.ptp, groups)) else 0.0


def p_value_of_counts(counts: Ints, test: str) -> float:
    """Among the groups and levels that have rows. A chi-squared test of four cells has Yates's correction."""
    if min((counts := _occupied(counts)).shape) < 2:
        return np.nan
    return fisher_p_value(counts) if test == FISHER else float(stats.chi2_contingency(counts).pvalue)


def is_sparse(counts: Ints) -> bool:
    """Whether a count is expected to be under 5, where R warns of the chi-squared approximation."""
    counts = _occupied(counts)
    return min(counts.shape) > 1 and bool(counts.sum(axis=0).min() * counts.sum(axis=1).min() < 5 * counts.sum())


def smd_of_numbers(mean: Floats, sd: Floats) -> Floats:
    """For each pair of groups, the gap between their means over the root of their mean variance."""
    first, second = np.triu_indices(len(mean), 1)
    gap, spread = np.abs(mean[first] - mean[second]), np.hypot(sd[first], sd[second]) / np.sqrt(2)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where((gap == 0) & (spread == 0), 0, gap / spread)


def smd_of_counts(counts: Ints) -> Floats:
    """For each pair of groups, Mahalanobis's distance between their shares of the levels (Yang and Dalton 2012).

    With shares p and q, and their mean m, the mean of the two covariances is diag(m) - mm' - (p - q)(p - q)' / 4. So
    the squared distance is sum((p - q)^2 / m) / sum(pq / m), which is infinite if the groups have no level in common.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        p, q = (counts / counts.sum(axis=1, keepdims=True))[np.array(np.triu_indices(len(counts), 1))]
        total = np.where(p + q == 0, 1, p + q)
        smd: Floats = np.sqrt(((p - q) ** 2 / total).sum(axis=1) / (p * q / total).sum(axis=1))
    return smd


def _occupied(counts: Ints) -> Ints:
    return counts[counts.any(axis=1)][:, counts.any(axis=0)]
