"""Expected cost, at the threshold that makes it least."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pyimpl.core.inputs import check_points
from pyimpl.core.results import Part
from pyimpl.core.types import Column, NanPolicy
from pyimpl.evaluation.curve import Curve
from pyimpl.evaluation.measures import Measures
from pyimpl.evaluation.patients import read_binary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class CostCurve(Curve):
    """The result of `cost_curve`. By cost: expected_cost, the threshold that attains it, treat_all and treat_none."""

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """Expected cost by the normalised cost of a false negative, beside treating all and treating none.

        Parameters:
            ax: The axes to draw on, or None for new ones.
            label: Names the model in the legend, for overlays.

        Returns:
            The axes.
        """
        from pyimpl.plots.utility import plot_cost

        return plot_cost(self.table, ax, label)

    def _parts(self) -> Iterable[Part]:
        return self._outline("Least expected cost, by the normalised cost of a false negative", self.table)


def cost_curve(
    outcome: Column,
    risk: Column,
    *,
    costs: Column | None = None,
    weights: Column | None = None,
    positive: Hashable | None = None,
    nan_policy: NanPolicy = "raise",
) -> CostCurve:
    """The least of (c FN + (1 - c) FP) / n over thresholds, for each normalised cost c of a false negative.

    The thresholds are the distinct risks, and the lowest one that attains the minimum is reported. Treating all costs
    (1 - c)(1 - mean y), and treating none c mean y (Van Calster et al., Lancet Digital Health 2025).

    Parameters:
        outcome: 0 and 1, booleans, or any two values with `positive`.
        risk: The predicted risks, from 0 to 1.
        costs: The values of c, by default 0, 0.01, ..., 1.
        weights: Sampling weights, above 0: how many patients each row stands for.
        positive: The value of a binary outcome that is the event, unless that is 1 or True.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The least cost and its threshold at each c.

    Examples:
        >>> cost_curve([0, 1, 0, 1], [0.1, 0.2, 0.3, 0.4], costs=0.75).to_frame().loc[0.75].to_dict()
        {'expected_cost': 0.0625, 'threshold': 0.2, 'treat_all': 0.125, 'treat_none': 0.375}
    """
    cohort, risks = read_binary(outcome, risk, weights, positive, nan_policy)
    grid = np.arange(101) / 100 if costs is None else check_points(costs, "costs")
    whole, rate = Measures(cohort, risks).whole, cohort.event_rate
    least = np.hstack([whole.least_cost(cost, 1 - cost) for cost in grid])
    table = pd.DataFrame(least.T, pd.Index(grid, name="cost"), ["expected_cost", "threshold"])
    table = table.assign(treat_all=(1 - grid) * (1 - rate), treat_none=grid * rate)
    return CostCurve(table, cohort, n=cohort.n, n_omitted=cohort.n_omitted)
