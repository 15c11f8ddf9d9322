"""The distribution of risks, by outcome."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import ndimage

from pyimpl.core.results import Part
from pyimpl.core.small_samples import effective_size
from pyimpl.core.surv import Surv
from pyimpl.core.types import Column, Floats, NanPolicy
from pyimpl.evaluation.curve import Curve
from pyimpl.evaluation.patients import read_patients
from pyimpl.kernels.ranks import weighted_quantiles

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS = ["n", "mean", "minimum", "lower_quartile", "median", "upper_quartile", "maximum"]
_BINS, _MAX_POINTS = 400, 1000


@dataclass(frozen=True, eq=False, repr=False)
class RiskDistribution(Curve):
    """The result of `risk_distribution`. By status: n, the mean risk, and the quartiles.

    Attributes:
        densities: The outline of each violin, by risk.
        points: The rows' risks to draw: all, or for a status with more than 1,000 rows that many, evenly spaced by
            rank.
    """

    densities: dict[str, pd.Series[float]]
    points: dict[str, Floats]

    def plot(self, ax: Axes | None = None, *, threshold: float | None = None) -> Axes:
        """Violins with jittered points and quartiles.

        Parameters:
            ax: The axes to draw on, or None for new ones.
            threshold: A risk at which to draw a line.

        Returns:
            The axes.
        """
        from pyimpl.plots.distribution import plot_distribution

        return plot_distribution(self.table, self.densities, self.points, ax, threshold)

    def _parts(self) -> Iterable[Part]:
        return self._outline("Predicted risk by outcome", self.table)


def risk_distribution(
    outcome: Column | Surv,
    risk: Column,
    *,
    horizon: float | None = None,
    weights: Column | None = None,
    positive: Hashable | None = None,
    nan_policy: NanPolicy = "raise",
) -> RiskDistribution:
    """The risks of non-events and of events. A `Surv` adds competing events, and those censored by `horizon`.

    Parameters:
        outcome: 0 and 1, booleans, or any two values with `positive`; or a `Surv`.
        risk: The predicted risks, from 0 to 1.
        horizon: For a `Surv`, the time by which the risks are predicted.
        weights: Sampling weights, above 0: how many patients each row stands for.
        positive: The value of a binary outcome that is the event, unless that is 1 or True.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The summary of the risks of each status, and their picture.

    Examples:
        >>> risk_distribution([0, 0, 1, 1], [0.25, 0.5, 0.5, 1]).to_frame()["median"].to_dict()
        {'nonevent': 0.375, 'event': 0.75}
    """
    cohort, columns = read_patients(outcome, {"risk": risk}, horizon, weights, positive, nan_policy)
    order = np.argsort(columns["risk"])
    status, rows, densities, points = cohort.status()[order], {}, {}, {}
    for name in status.remove_unused_categories().categories:
        values, own = columns["risk"][order[status == name]], cohort.row_weights[order[status == name]]
        quartiles = weighted_quantiles(values, own[None] / own.mean(), [0.25, 0.5, 0.75])[0]
        rows[name] = [len(values), np.average(values, weights=own), values[0], *quartiles, values[-1]]
        points[name] = _thinned(values)
        if values[-1] - values[0] > 1e-9:
            densities[name] = _density(values, own / own.sum(), np.ptp(quartiles))
    table = pd.DataFrame(list(rows.values()), pd.Index(rows, name="status"), _COLUMNS)
    return RiskDistribution(table, cohort, densities, points, n=cohort.n, n_omitted=cohort.n_omitted)


def _density(risks: Floats, shares: Floats, interquartile: float) -> pd.Series[float]:
    """A Gaussian kernel with Silverman's bandwidth, reflected at the ends so that no mass lies beyond the data."""
    heights, edges = np.histogram(risks, _BINS, weights=shares, density=True)
    width, deviation = edges[1] - edges[0], float(np.sqrt(shares @ (risks - shares @ risks) ** 2))
    bandwidth = 0.9 * min(deviation, interquartile / 1.34 or np.inf) * effective_size(shares) ** -0.2
    smooth = ndimage.gaussian_filter1d(heights, max(bandwidth / width, 1), mode="reflect")
    return pd.Series(smooth, edges[:-1] + width / 2)


def _thinned(ordered: Floats) -> Floats:
    ranks = np.linspace(0, len(ordered) - 1, min(len(ordered), _MAX_POINTS)).round()
    return ordered[np.asarray(ranks, dtype=np.intp)]
