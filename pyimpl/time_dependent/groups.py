"""From the weights of cases and controls at one horizon to the curve, its area, and the accuracy at a cut-off."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from pyimpl.core.columns import is_number
from pyimpl.core.errors import InputError, warn
from pyimpl.core.resampling import Statistic
from pyimpl.core.small_samples import effective_size
from pyimpl.core.types import Bools, Floats
from pyimpl.discrimination.area import Ranking
from pyimpl.time_dependent.estimator import HorizonCurve

ACCURACY = ("sensitivity", "specificity", "ppv", "npv")


@dataclass(frozen=True, eq=False)
class CasesAndControls:
    """Each row's weight (B, n) as a case, as a control, and as neither (a competing event that is no control).

    `diverging` (B,) marks the replicates whose weights come from a model with an infinite coefficient.
    """

    cases: Floats
    controls: Floats
    neither: Floats | float = 0.0
    diverging: Bools | bool = False


class Scoring:
    """A marker, and the `measures` of accuracy that are wanted of "above `cutoff`" as a test."""

    def __init__(self, marker: Floats, cutoff: object, measures: tuple[str, ...] = ACCURACY) -> None:
        self.ranking = Ranking(marker)
        self.measures = () if cutoff is None else measures
        if cutoff is not None:
            if not is_number(cutoff):
                raise InputError(f"cutoff must be one number on the scale of the marker, not {cutoff!r}.", "cutoff")
            self._positive = marker > float(cutoff)
            if self._positive.all() or not self._positive.any():
                warn(
                    f"The marker runs from {marker.min():g} to {marker.max():g}, so every row is on one side of "
                    f"cutoff={float(cutoff):g}, and the other side has no predictive value."
                )

    def curve(self, groups: CasesAndControls) -> HorizonCurve:
        return HorizonCurve.each_of(self.ranking, self.ranking.tally(groups.cases, groups.controls))[0]

    def proportion(self, measure: str, groups: CasesAndControls) -> tuple[Floats, Floats]:
        """Each row's weight (B, n) in the numerator of a measure, and in its denominator."""
        for_cases = measure in ("sensitivity", "ppv")
        group, called = (groups.cases, self._positive) if for_cases else (groups.controls, ~self._positive)
        everyone = groups.cases + groups.controls + groups.neither
        return group * called, everyone * called if measure in ("ppv", "npv") else group

    def sizes(self, groups: CasesAndControls) -> Floats:
        """`Estimation.sizes` at one horizon, of the AUC and of each measure: (2, 1 + measures)."""
        wholes = [effective_size(self.proportion(measure, groups)[1]) for measure in self.measures]
        return np.array([[effective_size(weights), *wholes] for weights in (groups.cases, groups.controls)])

    def statistic(self, groups_of: Callable[[Floats], Iterable[CasesAndControls]]) -> Statistic:
        """From counts to the AUC at each horizon, each measure at each horizon, and the mark of `Estimation.refits`."""

        def statistic(counts: Floats) -> Floats:
            found = []
            for groups in groups_of(counts):
                parts = (self.proportion(measure, groups) for measure in self.measures)
                shares = [part.sum(axis=1) / whole.sum(axis=1) for part, whole in parts]
                found.append([self.ranking.area(groups.cases, groups.controls), *shares])
            values = np.array(found).T.reshape(len(counts), -1)
            return np.column_stack([values, np.broadcast_to(groups.diverging, len(counts))])

        return statistic
