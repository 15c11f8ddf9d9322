"""The distribution of a statistic over resamples."""

import numpy as np
from matplotlib.axes import Axes

from pyimpl.core.results import Estimate
from pyimpl.core.types import Floats
from pyimpl.plots.fonts import legible
from pyimpl.plots.style import BLUE, as_text, axes


def plot_replicates(estimate: Estimate, replicates: Floats, ax: Axes | None, *, name: str, limits: str) -> Axes:
    ax = axes(ax)
    ax.hist(replicates[np.isfinite(replicates)], bins=40, color=BLUE, alpha=0.5)
    ax.axvline(estimate.value, color="black", label="Estimate")
    ax.axvline(estimate.lower, color="black", linestyle="--", label=limits)
    ax.axvline(estimate.upper, color="black", linestyle="--")
    ax.set(xlabel=as_text(name), ylabel="Resamples")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return legible(ax)
