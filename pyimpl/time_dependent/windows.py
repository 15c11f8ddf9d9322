"""The options of a smoothing estimator: a share of the data, or a kernel of a given width."""

from typing import NamedTuple

import numpy as np

from pyimpl.core.columns import check_choice, is_number
from pyimpl.core.errors import InputError
from pyimpl.core.types import Floats

# 0.3 - 0.2 is less than 0.4 - 0.3. Without some slack, the unit of measurement would decide who is on an edge.
EDGE = 1e-9
_NORMAL_IQR = 1.349


def _uniform(u: Floats) -> Floats:
    return (np.abs(u) <= 1 + EDGE).astype(np.float64)


def epanechnikov(u: Floats) -> Floats:
    height = 1 - u * u
    return np.where(height > EDGE, height, 0.0)


def gaussian(u: Floats) -> Floats:
    return np.exp(-0.5 * u * u)


KERNELS = {"uniform": _uniform, "epanechnikov": epanechnikov, "gaussian": gaussian}


class Span(NamedTuple):
    """Equal weights for a share of the data."""

    span: float


class Kernel(NamedTuple):
    """Weights by distance. The bandwidth is the half-width, or for the Gaussian kernel the standard deviation."""

    kernel: str
    bandwidth: float

    def weights(self, distance: Floats) -> Floats:
        return KERNELS[self.kernel](distance / self.bandwidth)

    @property
    def reach(self) -> float:
        return np.inf if self.kernel == "gaussian" else self.bandwidth * (1 + EDGE)


def choose_window(
    values: Floats, span: object, bandwidth: object, kernel: str | None, *, default_span: float
) -> Span | Kernel:
    """A span, unless a kernel or a bandwidth is named. `values` are those that the window moves along."""
    if bandwidth is None and kernel is None:
        return Span(default_span if span is None else check_span(span))
    if span is not None:
        raise InputError("span= sets a window by its share of the data, so it takes no bandwidth= or kernel=.", "span")
    check_choice(kernel := "uniform" if kernel is None else kernel, KERNELS, "kernel")
    return Kernel(kernel, default_bandwidth(values) if bandwidth is None else check_bandwidth(bandwidth))


def check_span(span: object) -> float:
    if not (is_number(span) and 0 < span <= 1):
        raise InputError(f"span must be a share of the data, above 0 and at most 1, not {span!r}.", "span")
    return float(span)


def check_bandwidth(bandwidth: object) -> float:
    if not (is_number(bandwidth) and bandwidth > 0):
        raise InputError(f"bandwidth must be a number above 0, not {bandwidth!r}.", "bandwidth")
    return float(bandwidth)


def default_bandwidth(values: Floats, rate: float = 0.2) -> float:
    """n^(-rate) times the standard deviation, or times the interquartile range / 1.349 if that is less but not 0."""
    if not (extent := np.ptp(values)):
        return 1.0
    lower, upper = np.quantile(values, [0.25, 0.75])
    # Squares in the unit of the values could overflow, or vanish.
    spread = min(extent * (values / extent).std(ddof=1), (upper - lower) / _NORMAL_IQR or np.inf)
    return float(spread * len(values) ** -rate)


def kth_distance(ordered: Floats, targets: Floats, k: int) -> Floats:
    """For each target, the k-th smallest of its distances to the sorted values."""
    # The k nearest are k in a row, and the best row is one of the two whose middles enclose the target.
    first, last = ordered[: len(ordered) - k + 1], ordered[k - 1 :]
    rows = np.clip(np.searchsorted((first + last) / 2, targets) - np.array([[1], [0]]), 0, len(first) - 1)
    distance: Floats = np.maximum(targets - first[rows], last[rows] - targets).min(axis=0)
    return distance
