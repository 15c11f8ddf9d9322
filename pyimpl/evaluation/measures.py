"""The measures of either kind of outcome, by name, as functions of whole row counts (B, n)."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pyimpl.core.resampling import ones
from pyimpl.core.types import Floats
from pyimpl.evaluation import binary, censored
from pyimpl.evaluation.binary import BinaryResamples
from pyimpl.evaluation.censored import CensoredResamples
from pyimpl.evaluation.patients import is_whole
from pyimpl.evaluation.resamples import Predictions, net_benefit

_SHARED: dict[str, Callable[[BinaryResamples | CensoredResamples], Floats]] = {
    **dict.fromkeys(("auroc", "auc"), lambda s: s.tally.area()),
    "brier": lambda s: s.total((1 - s.risk) ** 2, s.risk**2) / s.n,
    "scaled_brier": lambda s: 1 - _SHARED["brier"](s) / (s.prevalence * (1 - s.prevalence)),
    "oe_ratio": lambda s: np.where(s.mean(s.risk) > 0, s.prevalence / s.mean(s.risk), np.nan),
    "calibration_slope": lambda s: s.slope.estimate,
    "infinite_slope": lambda s: 1.0 * s.slope.infinite,
    "ici": lambda s: s.mean(np.abs(s.miscalibration)),
    "net_benefit": lambda s: net_benefit(s.treated[0], s.treated[1], s.threshold),
    "gaps": lambda s: s.gaps,
}
FORMULAS: dict[str, Callable[[Any], Floats]] = {**_SHARED, **binary.FORMULAS, **censored.FORMULAS}


class Measures(Predictions):
    """The inputs are checked already. A resample that is not `usable` is NaN throughout.

    >>> from pyimpl.evaluation.patients import Patients
    >>> Measures(Patients(np.array([False, True]), None), np.array([0.25, 0.5]))(ones(2), ["auroc", "brier"]).tolist()
    [[1.0, 0.15625]]
    """

    def __call__(self, counts: Floats, names: Sequence[str]) -> Floats:
        """The values (B, names). An infinite slope is NaN."""
        values = np.full((len(counts), len(names)), np.nan)
        if names and self.cohort.usable(counts).any():
            slope = np.isin(names, "calibration_slope")
            found = np.column_stack(self.as_stopped(counts, [*names, "infinite_slope"] if slope.any() else names))
            values = np.where(slope & (found[:, -1:] == 1), np.nan, found[:, : len(names)])
        return values

    def as_stopped(self, counts: Floats, names: Sequence[str]) -> list[Floats]:
        """Measures (B,) and gaps (B, points). As in R, an infinite slope is the value at which the fit stopped."""
        usable = self.cohort.usable(counts)
        counts = np.where(usable[:, None], counts, 1)
        whole = self.whole if self.risk.ndim == 1 else None
        s = whole if whole and is_whole(counts) else self._resamples(counts, whole)
        with np.errstate(all="ignore"):
            return [np.where(usable, FORMULAS[name](s).T, np.nan).T for name in names]

    @cached_property
    def whole(self) -> Any:
        """The `Resamples` of the data as they are."""
        return self._resamples(ones(self.cohort.n), None)

    def why_undefined(self, names: Sequence[str]) -> list[str]:
        """A sentence for each reason why one of these measures of the data as they are is NaN or infinite."""
        with np.errstate(all="ignore"):
            values, causes = self(ones(self.cohort.n), names)[0], {"oe_ratio": "every risk is 0"} | self.whole.causes()
        cause_of = {name: cause for group, cause in causes.items() for name in group.split()}
        lost: dict[str | None, list[str]] = {}
        for name in np.compress(~np.isfinite(values), names).tolist():
            lost.setdefault(cause_of.get(name), []).append(name)
        return [f"No finite value for {', '.join(group)}: {cause}." for cause, group in lost.items() if cause]

    def _resamples(self, counts: Floats, whole: Any) -> Any:
        return (binary.by_risk if self.cohort.horizon is None else CensoredResamples)(self, counts, whole)
