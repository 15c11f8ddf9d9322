"""Areas under the precision-recall curve. `true` and `false` are `tally.positives()`."""

from typing import Literal

import numpy as np

from pyimpl.core.arrays import reciprocal, row_dots
from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InputError
from pyimpl.core.types import Floats
from pyimpl.discrimination.area import Tally
from pyimpl.discrimination.curve import ROC, check_curve


def precision_recall_auc(curve: ROC, method: Literal["integral", "davis-goadrich"] = "integral") -> float:
    """The area under a marker's curve of precision (PPV) against recall (sensitivity), as PRROC::pr.curve.

    Between two points, false positives grow in step with true ones, so precision does not follow a straight line.

    Parameters:
        curve: The result of `roc`.
        method: "integral" is the exact area. "davis-goadrich" sums trapezoids that are one event wide, as "auprc" in
            `evaluate` does, and takes no weights.

    Returns:
        The area. That of a marker which knows nothing is near the share of events, and not 1/2.

    Examples:
        >>> from pyimpl import roc
        >>> precision_recall_auc(roc([0, 0, 0, 1], [5, 5, 5, 5]))
        0.25
    """
    check_choice(method, ("integral", "davis-goadrich"), "method")
    sample = check_curve(curve).sample
    if method == "davis-goadrich" and sample.weights is not None:
        raise InputError('Davis and Goadrich count events one by one. With weights, use "integral".', "method")
    area, tally = integrated_precision if method == "integral" else davis_goadrich_area, sample.observed[1]
    return float(area(tally, *tally.positives())[0])


def average_precision(tally: Tally, true: Floats, false: Floats) -> Floats:
    """The sum over distinct risks of precision times the gain in recall, (B,)."""
    return row_dots(tally.cases, (true * reciprocal(true + false))[:, :-1]) / true[:, 0]


def davis_goadrich_area(tally: Tally, true: Floats, false: Floats) -> Floats:
    """Trapezoids one true positive wide, with false positives growing linearly between distinct risks, (B,).

    The curve starts at the precision of its first step (Davis and Goadrich 2006). Counts are whole.
    """
    line, risk = np.nonzero(tally.cases)
    gain, true_before, false_before = tally.cases[line, risk], true[line, risk + 1], false[line, risk + 1]
    called_before, called_per_case = true_before + false_before, 1 + tally.controls[line, risk] / gain
    end = (true_before + gain) / (called_before + gain * called_per_case)
    start = np.where(called_before > 0, true_before / np.maximum(called_before, 1), end)

    inner = gain.astype(np.intp) - 1
    stretch = np.repeat(np.arange(len(gain)), inner)
    step = 1 + np.arange(len(stretch)) - (inner.cumsum() - inner)[stretch]
    between = (true_before[stretch] + step) / (called_before[stretch] + step * called_per_case[stretch])
    heights = np.bincount(line, (start + end) / 2, len(true)) + np.bincount(line[stretch], between, len(true))
    return heights / true[:, 0]


def integrated_precision(tally: Tally, true: Floats, false: Floats) -> Floats:
    """The limit of that area as the trapezoids narrow, which takes any weights (Keilwagen, Grosse and Grau 2014)."""
    rows, called_before = tally.cases + tally.controls, (true + false)[:, 1:]
    share = tally.cases * reciprocal(rows)
    heights = tally.cases + (true[:, 1:] - share * called_before) * np.log1p(rows * reciprocal(called_before))
    return row_dots(share, heights) / true[:, 0]
