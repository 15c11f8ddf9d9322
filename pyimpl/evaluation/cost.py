"""Expected cost, at the threshold that makes it least."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pyimpl.core.inputs import check_points
from pyimpl.core.types import Bools, Column, Floats, Ints, NanPolicy
from pyimpl.evaluation.classification import confusion
from pyimpl.evaluation.cohort import read_binary
from pyimpl.evaluation.curve import Curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Costs that are equal in exact arithmetic differ by no more than this share, and must count as tied.
_TIED = 1e-14


@dataclass(frozen=True, eq=False)
class CostCurve(Curve):
    """The result of `cost_curve`. By cost: expected_cost, the threshold that attains it, treat_all and treat_none."""

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """Expected cost by the normalised cost of a false negative, beside treating all and treating none."""
        from pyimpl.plots.utility import plot_cost

        return plot_cost(self.table, ax, label)

    def __repr__(self) -> str:
        return self._text("Least expected cost, by the normalised cost of a false negative", self.table)


def cost_curve(
    outcome: Column,
    risk: Column,
    *,
    costs: Column | None = None,
    positive: Hashable | None = None,
    nan_policy: NanPolicy = "raise",
) -> CostCurve:
    """The least of (c FN + (1 - c) FP) / n over thresholds, for each normalised cost c of a false negative.

    The thresholds are the distinct risks, and the lowest one that attains the minimum is reported. Treating all
    costs (1 - c)(1 - mean y), and treating none c mean y (Van Calster et al., Lancet Digital Health 2025). `costs`
    is by default 0, 0.01, ..., 1.

    >>> cost_curve([0, 1, 0, 1], [0.1, 0.2, 0.3, 0.4], costs=0.75).to_frame().loc[0.75].to_dict()
    {'expected_cost': 0.0625, 'threshold': 0.2, 'treat_all': 0.125, 'treat_none': 0.375}
    """
    cohort, y, risks = read_binary(outcome, risk, positive, nan_policy)
    grid = np.arange(101) / 100 if costs is None else check_points(costs, "costs")
    cells = confusion(y, risks, None)
    missed, false = (cells[name].to_numpy(float)[None] for name in ("fn", "fp"))
    least, position = map(np.concatenate, zip(*(least_cost(c * missed + (1 - c) * false) for c in grid), strict=True))
    columns = {
        "expected_cost": least / len(y),
        "threshold": cells.index.to_numpy()[position],
        "treat_all": (1 - grid) * (1 - y.mean()),
        "treat_none": grid * y.mean(),
    }
    return CostCurve(pd.DataFrame(columns, pd.Index(grid, name="cost")), cohort)


def least_cost(cost: Floats, allowed: Bools | bool = True) -> tuple[Floats, Ints]:
    """The least allowed value in each line of `cost` (B, K), and the first position that attains it."""
    cost = np.where(allowed, cost, np.inf)
    least = cost.min(axis=1)
    return least, (cost <= (least * (1 + _TIED))[:, None]).argmax(axis=1)
