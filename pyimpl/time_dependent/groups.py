"""From the weights of cases and controls at one horizon to the curve, its area, and the accuracy at a cut-off."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from pyimpl.core.columns import is_number
from pyimpl.core.errors import InputError, warn
from pyimpl.core.resampling import Statistic
from pyimpl.core.small_samples import effective_size
from pyimpl.core.types import Floats
from pyimpl.discrimination.area import Ranking
from pyimpl.time_dependent.estimator import Curve
from pyimpl.time_dependent.tallies import curve_of

ACCURACY = ("sensitivity", "specificity", "ppv", "npv")


@dataclass(frozen=True, eq=False)
class Groups:
    """Each row's weight (B, n) as a case, as a control, and as neither (a competing event that is no control)."""

    cases: Floats
    controls: Floats
    neither: Floats | float = 0.0


class Scoring:
    """A marker, and the `measures` of accuracy that are wanted of "above `cutoff`" as a test."""

    def __init__(self, marker: Floats, cutoff: object, measures: tuple[str, ...] = ACCURACY) -> None:
        self.ranking = Ranking(marker)
        self.measures = () if cutoff is None else measures
        if cutoff is not None:
            if not is_number(cutoff):
                raise InputError(f"cutoff must be one number on the scale of the marker, not {cutoff!r}.")
            self._positive = marker > float(cutoff)
            if self._positive.all() or not self._positive.any():
                warn(
                    f"The marker runs from {marker.min():g} to {marker.max():g}, so every row is on one side of "
                    f"cutoff={float(cutoff):g}, and the other side has no predictive value."
                )

    def curve(self, groups: Groups) -> Curve:
        return curve_of(self.ranking, self.ranking.tally(groups.cases, groups.controls))

    def proportion(self, measure: str, groups: Groups) -> tuple[Floats, Floats]:
        """Each row's weight (B, n) in the numerator of a measure, and in its denominator."""
        for_cases = measure in ("sensitivity", "ppv")
        group, called = (groups.cases, self._positive) if for_cases else (groups.controls, ~self._positive)
        everyone = groups.cases + groups.controls + groups.neither
        return group * called, everyone * called if measure in ("ppv", "npv") else group

    def sizes(self, groups: Groups) -> Floats:
        """`Estimation.sizes` at one horizon, of the AUC and of each measure: (2, 1 + measures)."""
        wholes = [effective_size(self.proportion(measure, groups)[1]) for measure in self.measures]
        return np.array([[effective_size(weights), *wholes] for weights in (groups.cases, groups.controls)])

    def statistic(self, groups_of: Callable[[Floats], Iterable[Groups]]) -> Statistic:
        """From counts to the AUC at each horizon, followed by each measure at each horizon."""

        def values(groups: Groups) -> list[Floats]:
            shares = (self.proportion(measure, groups) for measure in self.measures)
            area = self.ranking.area(groups.cases, groups.controls)
            return [area, *(part.sum(axis=1) / whole.sum(axis=1) for part, whole in shares)]

        return lambda counts: np.array([values(groups) for groups in groups_of(counts)]).T.reshape(len(counts), -1)
