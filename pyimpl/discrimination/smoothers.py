"""Smooth ROC curves, each as the shares of cases and of controls along a grid, lowest risk first."""

from collections.abc import Callable

import numpy as np
from scipy import special

from pyimpl.core.arrays import quantiles
from pyimpl.core.errors import InputError
from pyimpl.core.types import Floats
from pyimpl.discrimination.sample import MarkerSample

Masses = tuple[Floats, Floats]
# R's `density` works on at least this many bins, out to 4 bandwidths beyond the points asked for.
_FEWEST_BINS, _BEYOND_POINTS, _BEYOND_MARKERS = 512, 4, 3


def binormal_line(sample: MarkerSample) -> tuple[float, float]:
    """The intercept and slope of qnorm(specificity) on qnorm(sensitivity), by least squares on the inner points."""
    points = special.ndtri(np.vstack(sample.observed[1].curve()))
    x, y = points[:, np.isfinite(points).all(axis=0)]
    if len(x) < 2 or np.ptp(x) == 0 or np.ptp(y) == 0:
        raise InputError(
            "A binormal curve needs two points inside the square that differ in both sensitivity and specificity. "
            "This marker has too few values, or its classes barely overlap."
        )
    centred = x - x.mean()
    slope = centred @ y / (centred @ centred)
    return float(y.mean() - slope * x.mean()), float(slope)


def binormal(sample: MarkerSample, n_points: int) -> Masses:
    intercept, slope = binormal_line(sample)
    sensitivity = np.linspace(1, 0, n_points)
    return -np.diff(sensitivity), np.diff(special.ndtr(intercept + slope * special.ndtri(sensitivity)))


def binormal_area(sample: MarkerSample) -> float:
    intercept, slope = binormal_line(sample)
    return float(special.ndtr(intercept / np.hypot(1, slope)))


def rule_of_thumb(values: Floats) -> float:
    """Silverman's bandwidth, which is R's `bw.nrd0`."""
    sd = values.std(ddof=1)
    return float(0.9 * (min(sd, np.ptp(quantiles(values, [0.25, 0.75])) / 1.34) or sd) * len(values) ** -0.2)


def kernel_densities(sample: MarkerSample, n_points: int, bandwidth: float | None) -> Masses:
    """As R's `density`: each marker is shared between its two nearest bins, which a normal kernel then spreads."""
    _check_varies(sample.score)
    width = bandwidth or rule_of_thumb(sample.score)
    low, high = sample.score.min() - _BEYOND_MARKERS * width, sample.score.max() + _BEYOND_MARKERS * width
    size = max(_FEWEST_BINS, 1 << (n_points - 1).bit_length())
    bins, step = np.linspace(low - _BEYOND_POINTS * width, high + _BEYOND_POINTS * width, size, retstep=True)
    kernel = np.exp(-((np.arange(1 - size, size) * step / width) ** 2) / 2)

    def density(values: Floats) -> Floats:
        share, place = np.modf((values - bins[0]) / step)
        left = place.astype(np.intp)
        binned = np.bincount(left, 1 - share, size) + np.bincount(left + 1, share, size + 1)[:size]
        found: Floats = np.interp(np.linspace(low, high, n_points), bins, np.convolve(kernel, binned, "valid"))
        return found

    return density(sample.score[sample.y]), density(sample.score[~sample.y])


def fitted_densities(sample: MarkerSample, n_points: int, distribution: str) -> Masses:
    """By maximum likelihood in each class, from the least marker to the greatest."""
    marker = sample.sign * sample.score
    if (distribution == "lognormal" and marker.min() <= 0) or (distribution == "exponential" and marker.min() < 0):
        raise InputError(f"The marker goes down to {marker.min():g}, so it cannot be {distribution}.", "method")
    grid = np.linspace(marker.min(), marker.max(), n_points)[:: sample.sign]
    cases, controls = (LOG_DENSITIES[distribution](_check_varies(marker[rows]), grid) for rows in (sample.y, ~sample.y))
    return np.exp(cases - cases.max()), np.exp(controls - controls.max())


def _normal(values: Floats, grid: Floats) -> Floats:
    z: Floats = (grid - values.mean()) / values.std()
    return -(z**2) / 2


LOG_DENSITIES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "normal": _normal,
    "lognormal": lambda values, grid: _normal(np.log(values), np.log(grid)) - np.log(grid),
    "exponential": lambda values, grid: -grid / values.mean(),
}


def _check_varies(values: Floats) -> Floats:
    if np.ptp(values) == 0:
        raise InputError("The marker is constant, in all rows or in one class, so it has no density to estimate.")
    return values
