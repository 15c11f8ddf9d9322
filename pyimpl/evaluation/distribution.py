"""The distribution of risks, by outcome."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import ndimage

from pyimpl.core.arrays import quantiles
from pyimpl.core.results import Part
from pyimpl.core.surv import Surv
from pyimpl.core.types import Column, Floats, NanPolicy
from pyimpl.evaluation.curve import Curve
from pyimpl.evaluation.patients import read_model

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_QUANTILES = {"minimum": 0, "lower_quartile": 0.25, "median": 0.5, "upper_quartile": 0.75, "maximum": 1}
_BINS, _MAX_POINTS = 400, 1000


@dataclass(frozen=True, eq=False, repr=False)
class RiskDistribution(Curve):
    """The result of `risk_distribution`. By status: n, the mean risk, and the quartiles.

    `densities` has the outline of each violin, by risk. `points` has the risks to draw: all of them, or for a
    status with more than 1,000 rows that many, evenly spaced by rank.
    """

    densities: dict[str, pd.Series[float]]
    points: dict[str, Floats]

    def plot(self, ax: Axes | None = None, *, threshold: float | None = None) -> Axes:
        """Violins with jittered points and quartiles. `threshold` draws a line."""
        from pyimpl.plots.distribution import plot_distribution

        return plot_distribution(self.table, self.densities, self.points, ax, threshold)

    def _parts(self) -> Iterable[Part]:
        return self._outline("Predicted risk by outcome", self.table)


def risk_distribution(
    outcome: Column | Surv,
    risk: Column,
    *,
    horizon: float | None = None,
    positive: Hashable | None = None,
    nan_policy: NanPolicy = "raise",
) -> RiskDistribution:
    """The risks of non-events and of events. A `Surv` adds competing events, and those censored by `horizon`.

    >>> risk_distribution([0, 0, 1, 1], [0.25, 0.5, 0.5, 1]).to_frame()["median"].to_dict()
    {'nonevent': 0.375, 'event': 0.75}
    """
    cohort, risks = read_model(outcome, risk, horizon, positive, nan_policy)
    grouped = pd.Series(risks).groupby(pd.Series(cohort.status()), observed=True)
    groups = {str(status): np.sort(values) for status, values in grouped}
    rows = [[len(values), values.mean(), *quantiles(values, list(_QUANTILES.values()))] for values in groups.values()]
    return RiskDistribution(
        pd.DataFrame(rows, pd.Index(groups, name="status"), ["n", "mean", *_QUANTILES]),
        cohort,
        {status: _density(values) for status, values in groups.items() if values[-1] - values[0] > 1e-9},
        {status: _thinned(values) for status, values in groups.items()},
        n=cohort.n,
        n_omitted=cohort.n_omitted,
    )


def _density(ordered: Floats) -> pd.Series[float]:
    """A Gaussian kernel with Silverman's bandwidth, reflected at the ends so that no mass lies beyond the data."""
    counts, edges = np.histogram(ordered, _BINS)
    width, spread = edges[1] - edges[0], np.ptp(quantiles(ordered, [0.25, 0.75])) / 1.34
    bandwidth = 0.9 * min(ordered.std(), spread or np.inf) * len(ordered) ** -0.2
    smooth = ndimage.gaussian_filter1d(counts / (len(ordered) * width), max(bandwidth / width, 1), mode="reflect")
    return pd.Series(smooth, edges[:-1] + width / 2)


def _thinned(ordered: Floats) -> Floats:
    ranks = np.linspace(0, len(ordered) - 1, min(len(ordered), _MAX_POINTS)).round()
    return ordered[np.asarray(ranks, dtype=np.intp)]
