"""Classification by threshold, and precision against recall."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pyimpl.plots.fonts import legible
from pyimpl.plots.style import GUIDE, as_text, axes, next_series

_TITLES = {"sensitivity": "Sensitivity", "specificity": "Specificity", "ppv": "PPV", "npv": "NPV"}
_UNIT = (-0.02, 1.02)


def plot_by_threshold(pair: pd.DataFrame, ax: Axes | None, label: str | None) -> Axes:
    ax = axes(ax)
    for column in pair.columns:
        name = _TITLES[column] if label is None else f"{_TITLES[column]}, {as_text(label)}"
        ax.plot(pair.index.to_numpy(), pair[column].to_numpy(), label=name, drawstyle="steps-pre", **next_series(ax))
    ax.set(xlabel="Threshold risk", ylabel="Proportion", ylim=_UNIT)
    ax.margins(x=0.02)
    ax.legend(loc="lower center", edgecolor="none", framealpha=0.9)
    return legible(ax)


def plot_precision_recall(table: pd.DataFrame, ax: Axes | None, prevalence: float, label: str | None) -> Axes:
    """Drawn as the steps whose area is the average precision."""
    ax = axes(ax, square=True)
    if not ax.lines:
        ax.axhline(prevalence, label="Event rate", **GUIDE)
    called = table[table["ppv"].notna()]
    recall, precision = np.append(called["sensitivity"], 0), np.append(called["ppv"], np.nan)
    ax.plot(recall, precision, label=as_text(label or "Model"), drawstyle="steps-post", **next_series(ax))
    ax.set(xlabel="Recall (sensitivity)", ylabel="Precision (PPV)", xlim=_UNIT, ylim=_UNIT)
    ax.legend(loc="lower left" if prevalence > 0.2 else "upper right", frameon=False)
    return legible(ax)
