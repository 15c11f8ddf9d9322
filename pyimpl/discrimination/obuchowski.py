"""The variance of areas under binormal curves (Obuchowski and McClish, Stat Med 1997), times the number of events."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.errors import InputError
from pyimpl.discrimination.comparison import ROCComparison
from pyimpl.discrimination.curve import ROC, Range, check_curve
from pyimpl.discrimination.partial import Region
from pyimpl.discrimination.smoothers import binormal_line


@dataclass(frozen=True)
class BinormalArea:
    """The area in a `region` of the curve qnorm(sensitivity) = a + b qnorm(1 - specificity)."""

    a: float
    b: float
    region: Region

    @classmethod
    def of(cls, curve: ROC, region: Region) -> Self:
        """pROC takes the coefficients of the reverse line, of specificity on sensitivity, for a and b."""
        if curve.sample.weights is not None:
            raise InputError("Obuchowski's variance is for a simple random sample, and cannot take weights.")
        if region.focus == "sensitivity" or region.standardize or region.low == region.high:
            raise InputError(f"Obuchowski's variance is for a plain area over specificities, not the {region}.")
        intercept, slope = binormal_line(curve.sample)
        return cls(intercept, slope, region) if curve.like else cls(-intercept / slope, -1 / slope, region)

    @property
    def gradient(self) -> tuple[float, float]:
        """The derivatives of the area by a and by b."""
        spread = 1 + self.b**2
        height = math.exp(-(self.a**2) / (2 * spread)) / math.sqrt(2 * math.pi * spread)
        ends = special.ndtri(1 - np.array([self.region.high, self.region.low])) + self.a * self.b / spread
        by_a = height * np.diff(special.ndtr(ends * math.sqrt(spread))).item()
        edges = np.diff(np.exp(-(ends**2) * spread / 2)).item() / math.sqrt(2 * math.pi * spread)
        return by_a, -height * edges - by_a * self.a * self.b / spread

    def variance(self, ratio: float) -> float:
        """With `ratio` non-events for each event. As published, it leaves out the covariance of a and b."""
        f, g = self.gradient
        return f**2 * (1 + self.b**2 / ratio + self.a**2 / 2) + g**2 * self.b**2 * (1 + ratio) / (2 * ratio)

    def covariance(self, other: BinormalArea, ratio: float, in_events: float, in_nonevents: float) -> float:
        """With that of another marker, given their correlation in each class."""
        (f1, g1), (f2, g2), both = self.gradient, other.gradient, self.b * other.b
        return (
            f1 * f2 * (in_events + in_nonevents * both / ratio)
            + g1 * g2 * both * in_nonevents**2 / (2 * ratio)
            + (f1 * self.a + g1 * self.b) * (f2 * other.a + g2 * other.b) * in_events**2 / 2
        )


def obuchowski_variance(curve: ROC, *, specificity: Range = None) -> float:
    """The variance of an area if the curve is binormal, as pROC's `var(method = "obuchowski")`.

    Parameters:
        curve: The result of `roc`. With `like="pROC"` it has pROC's variance, which exchanges the classes' spreads.
        specificity: A range of specificity, such as (0.8, 1), for a partial area.

    Returns:
        The variance.

    Examples:
        >>> from pyimpl import load_dataset, roc
        >>> patients = load_dataset("aSAH")
        >>> 0.002 < obuchowski_variance(roc(patients.outcome, patients.s100b, positive="Poor")) < 0.004
        True
    """
    area = BinormalArea.of(check_curve(curve), Region.from_options(None, specificity))
    return area.variance(curve.n / curve.n_events - 1) / curve.n_events


def obuchowski_covariance(comparison: ROCComparison) -> pd.DataFrame:
    """The covariance of two areas if the curves are binormal, as pROC's `cov(method = "obuchowski")`.

    Parameters:
        comparison: The result of `compare_roc`, for whole areas or those over a range of specificity. With
            `like="pROC"` it has pROC's values, as in `obuchowski_variance`.

    Returns:
        The variances and the covariance of "a" and "b", in the form of the comparison's own `covariance`.

    Examples:
        >>> from pyimpl import compare_roc, load_dataset
        >>> patients = load_dataset("aSAH")
        >>> test = compare_roc(patients.outcome, patients.s100b, patients.wfns, positive="Poor")
        >>> bool(obuchowski_covariance(test).loc["a", "b"] > 0)
        True
    """
    if not isinstance(comparison, ROCComparison):
        raise InputError("comparison must be the result of compare_roc.", "comparison")
    first, curves = comparison.curves[0], comparison.curves
    a, b = (BinormalArea.of(curve, comparison.region) for curve in curves)
    one, other = (
        area.variance(curve.n / curve.n_events - 1) / curve.n_events for area, curve in zip((a, b), curves, strict=True)
    )
    shared = 0.0
    if comparison.paired:
        # pROC correlates the markers as given, whatever their directions.
        scores = np.array([curve.sample.score * (curve.sample.sign if first.like else 1) for curve in curves])
        in_events, in_nonevents = (np.corrcoef(scores[:, rows])[0, 1] for rows in (first.sample.y, ~first.sample.y))
        shared = a.covariance(b, first.n / first.n_events - 1, in_events, in_nonevents) / first.n_events
    return pd.DataFrame([[one, shared], [shared, other]], ["a", "b"], ["a", "b"])
