"""The search for a marker's best cutoff."""

from matplotlib.axes import Axes

from pyimpl.core.types import Floats
from pyimpl.plots.style import GUIDE, axes, next_series
from pyimpl.plots.survival import p_value_text


def plot_cutoffs(cutoffs: Floats, statistics: Floats, best: float, p_value: float, ax: Axes | None) -> Axes:
    ax, top = axes(ax), float(statistics.max())
    ax.plot(cutoffs, statistics, marker="o" if len(cutoffs) <= 100 else "", markersize=3, **next_series(ax))
    ax.plot([best, best], [0, top], "--", label=f"Cutoff {best:.6g}, corrected {p_value_text(p_value)}", **GUIDE)
    ax.set(xlabel="Cutoff", ylabel="Standardised log-rank statistic", ylim=(0, 1.2 * top or 1))
    ax.legend(frameon=False, loc="upper right")
    return ax
