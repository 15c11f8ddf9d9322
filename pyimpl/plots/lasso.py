"""The path of an elastic net, and its cross-validation."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.optimize import isotonic_regression

from pyimpl.core.errors import InputError
from pyimpl.core.types import Floats, Ints
from pyimpl.plots.style import BLUE, GREEN, GREY, GUIDE, ORANGE, PURPLE, SKY, VERMILION, as_text, axes

_MARKS = {"lambda_min": "--", "lambda_1se": ":", "lambda": "-."}
_COLOURS, _MAX_COUNTS, _LONGEST_NAME = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY), 10, 24


def plot_cross_validation(path: pd.DataFrame, measure: str, marks: Mapping[str, float], ax: Axes | None) -> Axes:
    """`path` has n_selected, cv_mean and cv_se by lambda."""
    path = path[path.index > 0]
    ax, logs = axes(ax), _logs(np.asarray(path.index))
    style = {"color": VERMILION, "ecolor": "0.7", "elinewidth": 0.8, "capsize": 1.5, "markersize": 3}
    ax.errorbar(logs, path["cv_mean"], path["cv_se"], fmt="o", **style)  # type: ignore[arg-type]
    ax.set_ylabel(f"{measure}, with one standard error")
    return _finish(ax, logs, path["n_selected"].to_numpy(), marks)


def plot_coefficients(
    coef: pd.DataFrame, label: str, n_labels: int, marks: Mapping[str, float], ax: Axes | None
) -> Axes:
    """`coef` has a column for each lambda. Its first rows are named beside the ends of their lines."""
    coef = coef.drop(columns=0, errors="ignore")
    ax, logs, named = axes(ax), _logs(np.asarray(coef.columns)), coef.iloc[:n_labels]
    others = np.stack(np.broadcast_arrays(logs, coef.iloc[n_labels:].to_numpy()), axis=2)
    ax.add_collection(LineCollection(list(others), colors="0.72", linewidths=0.6, zorder=1))
    ax.axhline(0, **GUIDE)
    colours = [_COLOURS[k % len(_COLOURS)] for k in range(len(named))]
    for values, colour in zip(named.to_numpy(), colours, strict=True):
        ax.plot(logs, values, color=colour, linewidth=1.4)
    ax.autoscale_view()
    (low, high), ends = ax.get_ylim(), named.iloc[:, -1].to_numpy()
    heights = _apart((ends - low) / (high - low), min(0.048, 1 / (len(named) + 1)))
    for name, end, height, colour in zip(named.index, ends, heights, colours, strict=True):
        text = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}\N{HORIZONTAL ELLIPSIS}"
        line = {"arrowstyle": "-", "color": colour, "linewidth": 0.5, "relpos": (0, 0.5), "shrinkA": 1, "shrinkB": 0}
        place = {"xytext": (1.03, height), "textcoords": "axes fraction", "va": "center", "fontsize": 8}
        ax.annotate(as_text(text), (logs[-1], end), color=colour, arrowprops=line, **place)  # type: ignore[arg-type]
    ax.set_ylabel(label)
    return _finish(ax, logs, np.count_nonzero(coef, axis=0), marks)


def _logs(lambdas: Floats) -> Floats:
    if len(lambdas) < 2:
        raise InputError("A plot needs two or more lambdas above 0.", "lambdas")
    return np.log(lambdas)


def _finish(ax: Axes, logs: Floats, counts: Ints, marks: Mapping[str, float]) -> Axes:
    """Lambda falls to the right, so that the model grows as it is read."""
    for name, amount in marks.items():
        if amount > 0:
            ax.axvline(np.log(amount), color=GREY, linewidth=1, linestyle=_MARKS[name], label=f"{name} = {amount:.3g}")
    if ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize=8, framealpha=0.8, edgecolor="none")
    ax.xaxis.set_inverted(True)
    ax.set_xlabel("log(\N{GREEK SMALL LETTER LAMDA})")
    shown = np.unique(np.abs(logs - np.linspace(logs[0], logs[-1], _MAX_COUNTS)[:, None]).argmin(axis=1))
    top = ax.secondary_xaxis("top")
    top.set_xticks(logs[shown], [f"{count:,}" for count in counts[shown]], fontsize=8)
    top.set_xlabel("Coefficients that are not 0", fontsize=9)
    return ax


def _apart(heights: Floats, gap: float) -> Floats:
    """The nearest heights from 0 to 1 that keep their order, and are a gap apart."""
    order, steps = np.argsort(heights), gap * np.arange(len(heights))
    moved = np.empty(len(heights))
    if len(heights):
        moved[order] = isotonic_regression(heights[order] - steps).x.clip(0, 1 - steps[-1]) + steps
    return moved
