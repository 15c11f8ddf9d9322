"""What the plots of an imputation show."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pyimpl.core.types import Floats
from pyimpl.discrimination.smoothers import rule_of_thumb
from pyimpl.imputation.codings import Coding
from pyimpl.plots.imputation import plot_densities, plot_shares

_POINTS = 200
# A number with so few values is drawn as a factor.
_FEW_VALUES = 5


def plot_values(column: pd.Series[float], datasets: Sequence[pd.DataFrame], ax: Axes | None) -> Axes:
    """The observed values beside each data set's imputed ones."""
    name, missing = column.name, column.isna().to_numpy()
    parts = [column[~missing], *(dataset[name][missing].dropna() for dataset in datasets)]
    coding = Coding.of(datasets[0][name] if missing.all() else column)
    groups = [coding.encode(part) for part in parts]
    distinct = np.unique(np.concatenate(groups))
    if coding.labels or (coding.kind == "number" and len(distinct) <= _FEW_VALUES):
        labels = [coding.labels[int(value)] if coding.labels else f"{value:g}" for value in distinct]
        shares = [(group[:, None] == distinct).sum(axis=0) / max(len(group), 1) for group in groups]
        return plot_shares(labels, np.array(shares), name, ax)
    label = f"{name} (days)" if coding.kind == "date" else name
    return plot_densities([_density(group) for group in groups], label, ax)


def _density(values: Floats) -> tuple[Floats, Floats | None]:
    """Points and their density, with the bandwidth and reach of lattice's. Values that do not vary have none."""
    if len(values) < 2 or not np.ptp(values):
        return values[:1], None
    width = rule_of_thumb(values)
    points = np.linspace(values.min() - 3 * width, values.max() + 3 * width, _POINTS)
    counts, edges = np.histogram(values, 20 * _POINTS)
    z = (points[:, None] - (edges[1:] + edges[:-1]) / 2) / width
    return points, np.exp(-(z.clip(-30, 30) ** 2) / 2) @ counts / (len(values) * width * np.sqrt(2 * np.pi))
