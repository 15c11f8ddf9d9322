"""What an estimator of the time-dependent ROC curve is given, and what it supplies.

`time_roc` checks the inputs, refuses what the `Estimator` does not declare, calls its `prepare` once with a
`RocProblem`, and turns the `Estimation` that comes back into a `TimeROC`. Shapes: n rows, H horizons, B replicates.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from pyimpl.core.resampling import Statistic
from pyimpl.core.surv import COMPETING, EVENT
from pyimpl.core.types import Bools, Floats
from pyimpl.discrimination.area import Ranking, Tally

Definition = Literal["cumulative/dynamic", "incident/dynamic", "incident/static"]
CUMULATIVE: Definition = "cumulative/dynamic"
INCIDENT: Definition = "incident/dynamic"
STATIC: Definition = "incident/static"

Controls = Literal["non-cases", "event-free"]
"""Under competing risks: all who are not cases (timeROC's definition 2), or those with no event at all (its 1)."""

Like = Literal["timeROC", "riskRegression", "survivalROC", "tdROC", "smoothROCtime"] | None
Found = TypeVar("Found")


@dataclass(frozen=True, eq=False)
class RocProblem:
    """Complete rows (n,), in the user's order, with a higher marker meaning riskier.

    `status` holds Surv's codes. `horizons` (H,) are distinct and in the user's order; each has an event at or
    before it and someone followed past it. `counts` (1, n) is the line that gives the point estimate: ones, or the
    sampling weights. `seed` is for an estimator that draws random numbers of its own.
    """

    time: Floats
    status: Floats
    marker: Floats
    horizons: Floats
    definition: Definition
    controls: Controls
    counts: Floats
    seed: int
    like: Like

    @property
    def n(self) -> int:
        return len(self.time)

    @property
    def event(self) -> Bools:
        return np.equal(self.status, EVENT)

    def remembering(self, function: Callable[[Floats], Found]) -> Callable[[Floats], Found]:
        """A function of counts, whose value for the data themselves is found now, and once."""
        observed = function(self.counts)
        return lambda counts: observed if np.array_equal(counts, self.counts) else function(counts)

    def known_sizes(self) -> Floats:
        """How many rows are known to be cumulative cases at each horizon, and how many controls: (2, H)."""

        def by_horizon(rows: Bools) -> Floats:
            return np.searchsorted(np.sort(self.time[rows]), self.horizons, side="right").astype(np.float64)

        others = by_horizon((self.status == COMPETING) & (self.controls == "non-cases"))
        return np.array([by_horizon(self.event), self.n - by_horizon(np.ones(self.n, dtype=bool)) + others])

    def modelled_sizes(self) -> Floats:
        """The same for a model of the hazard, to which every event and every row contributes at each horizon."""
        return np.outer([self.event.sum(), self.n], np.ones(len(self.horizons)))


class HorizonCurve(NamedTuple):
    """The ROC curve at one horizon. A marker above the threshold is positive.

    Thresholds rise from -inf, where sensitivity is 1 and specificity 0, to one at which no one is positive.
    """

    threshold: Floats
    sensitivity: Floats
    specificity: Floats

    @classmethod
    def each_of(cls, ranking: Ranking, tally: Tally) -> list[HorizonCurve]:
        """One for each line of the tally."""
        return [cls(np.append(-np.inf, ranking.values), *line) for line in zip(*tally.curve(), strict=True)]


@dataclass(frozen=True, eq=False)
class Estimation:
    """What `prepare` returns. It has a `statistic` or a `posterior`.

    `curves` has one curve for each horizon, from `RocProblem.counts`.
    `sizes` (2, columns) has the effective numbers of cases and of controls behind each column of the estimate, which
    decide the kind of its limits. For a measure of accuracy, both are the size of its denominator.
    `statistic` takes counts (B, n) to the AUC (B, H), with NaN where a resample has none; division by 0 is silent
    there. It gives the estimate, and the bootstrap limits. With `integrated`, H more columns follow: the
    concordance integrated up to each horizon. With `refits`, a last column marks an infinite coefficient.
    `measures` names further sets of H columns, which make the result's table of accuracy at a cut-off.
    `influence` (columns, n), where there is a formula, replaces the bootstrap: se = sd(influence) / sqrt(n).
    `excess` (H,) is how far a formula is known to overstate the AUC. The lower limit goes down by as much.
    `posterior` (draws, H) holds draws of the AUC, whose mean and quantiles are then the estimate and its limits.
    `settings` has the options as they were used, defaults included, for the result to print.
    `diagnostics` is any table that tells whether to trust the estimate. The result keeps and prints it.
    """

    curves: Sequence[HorizonCurve]
    sizes: Floats
    statistic: Statistic | None = None
    integrated: bool = False
    measures: Sequence[str] = ()
    influence: Floats | None = None
    excess: Floats | None = None
    posterior: Floats | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    diagnostics: pd.DataFrame | None = None
    refits: bool = False


def from_tallies(
    problem: RocProblem, ranking: Ranking, tallies: Callable[[Floats], list[Tally]], settings: Mapping[str, object]
) -> Estimation:
    """For an estimator that only chooses the weights of cases and controls: from counts, a tally for each horizon."""
    tallies = problem.remembering(tallies)
    curves = [HorizonCurve.each_of(ranking, tally)[0] for tally in tallies(problem.counts)]

    def statistic(counts: Floats) -> Floats:
        return np.column_stack([tally.area() for tally in tallies(counts)])

    return Estimation(curves, problem.known_sizes(), statistic, settings=settings)
