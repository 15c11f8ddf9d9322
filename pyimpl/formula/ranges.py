"""The range and the reference value of a column, as `rms::datadist` gives them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.arrays import quantiles
from pyimpl.core.types import Floats
from pyimpl.formula.functions import Factor, Values, numbers

_COLUMNS = ("low", "reference", "high", "plot_low", "plot_high", "minimum", "maximum", "levels")
_MOST_LISTED = 10


def ranges_of(columns: Mapping[str, Values]) -> pd.DataFrame:
    """A row for each column. See `Estimates.ranges`."""
    rows = [_of_factor(values) if isinstance(values, Factor) else _of_numbers(values) for values in columns.values()]
    return pd.DataFrame(rows, pd.Index(list(columns), name="variable"), list(_COLUMNS), dtype=object).infer_objects()


def _of_numbers(x: Floats) -> list[Any]:
    distinct = np.unique(x := x[~np.isnan(x)])
    if not len(x):
        return [*[np.nan] * 7, ()]
    ends = distinct[[0, -1]].tolist()
    if len(distinct) < 4:
        effect, reference, plot = ends, distinct[1 if len(distinct) == 3 else 0], ends
    else:
        # A plot leaves out ten rows at each end, or a twentieth of fewer than 200.
        tail = 10 / max(len(x), 200)
        reference, *pairs = quantiles(x, [0.5, 0.25, 0.75, tail, 1 - tail]).tolist()
        effect, plot = (pair if pair[0] < pair[1] else ends for pair in (pairs[:2], pairs[2:]))
    levels = tuple(distinct.tolist()) if len(distinct) <= _MOST_LISTED else None
    return [effect[0], float(reference), effect[1], *plot, *ends, levels]


def _of_factor(x: Factor) -> list[Any]:
    if not (levels := x.present()):
        return _of_numbers(np.empty(0))
    if x.kind == "logical":
        *limits, values = _of_numbers(numbers(x))
        return [*map(bool, limits), tuple(map(bool, values))]
    scores = pd.to_numeric(pd.Series(levels), errors="coerce").sort_values()
    if x.kind == "ordered" and scores.notna().all():
        first, last, middle = scores.iloc[[0, -1, (len(levels) - 1) // 2]].astype(float)
        return [first, middle, last, first, last, first, last, tuple(scores.astype(float))]
    commonest = x.levels[np.bincount(x.codes[x.codes >= 0]).argmax()]
    return [np.nan, commonest, np.nan, levels[0], levels[-1], levels[0], levels[-1], levels]
