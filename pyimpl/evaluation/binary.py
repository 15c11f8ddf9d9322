"""The measures of risks for a binary outcome."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.discrimination.area import Tally
from pyimpl.discrimination.precision import average_precision, davis_goadrich_area, integrated_precision
from pyimpl.evaluation.patients import describe_extremes
from pyimpl.evaluation.recalibration import Recalibration
from pyimpl.evaluation.resamples import FEWEST_TO_SMOOTH, Coefficient, Predictions, Resamples, net_benefit
from pyimpl.kernels.binomial import intercept_loglik
from pyimpl.kernels.local_quadratic import Loess
from pyimpl.kernels.ranks import extent, group_edges

PARTIAL_SENSITIVITY = (0.8, 1.0)
DECILES = 10
# Costs that are equal in exact arithmetic differ by no more than this share, and must count as tied.
_TIED = 1e-12


class BinaryResamples(Resamples):
    """By distinct risk, in increasing order. Resamples with risks of their own are by row, and have no curves.

    With case weights, `sizes` has the number of rows at each risk.
    """

    def __init__(
        self,
        of: Predictions,
        risk: Floats,
        cases: Floats,
        controls: Floats,
        whole: Self | None,
        sizes: Floats | None = None,
    ) -> None:
        super().__init__(of, risk, cases, controls, cases + controls, whole)
        self.sizes = self.rows if sizes is None else sizes
        self.nonevents: Floats = controls.sum(axis=1)
        self.tp, self.fp = (row_dots(weights, risk >= self.threshold) for weights in (cases, controls))
        self.fn, self.tn = (row_dots(weights, risk < self.threshold) for weights in (cases, controls))
        self.treated = self.tp / self.n, self.fp / self.n
        self.tally = Tally(cases, controls) if risk.ndim == 1 else of.tally(cases, controls)

    @cached_property
    def slope(self) -> Coefficient:
        return self.recalibration.slope()

    @cached_property
    def positives(self) -> tuple[Floats, Floats]:
        return self.tally.positives()

    @cached_property
    def recalibration(self) -> Recalibration:
        return Recalibration(self.risk, self.cases, self.controls, self.whole.recalibration if self.warm else None)

    @cached_property
    def miscalibration(self) -> Floats:
        """By risk: the loess curve, or with too few distinct risks the observed proportion, less the risk."""
        observed = self.cases / np.where(self.rows > 0, self.rows, 1)
        if self._smooth.any():
            observed[self._smooth] = self._loess.at(self.risk)
        return np.where(self.rows > 0, observed - self.risk, 0)

    @cached_property
    def gaps(self) -> Floats:
        """The same at the whole data's `points`. It is NaN at those out of a resample's reach."""
        points = self.of.risk[self.of.points]
        place = self.risk.searchsorted(points).clip(max=len(self.risk) - 1)
        drawn = (self.risk[place] == points) & (self.rows[:, place] > 0)
        gaps = np.where(drawn, self.miscalibration[:, place], np.nan)
        if self._smooth.any():
            least, most = (end[:, None] for end in extent(self.risk, self.rows[self._smooth]))
            gaps[self._smooth] = np.where((points >= least) & (points <= most), self._loess.at(points) - points, np.nan)
        return gaps

    @cached_property
    def spread(self) -> Floats:
        """The mean squared distance of the risks from the event rate, or NaN if there is none."""
        spread = self.mean((self.prevalence[:, None] - self.risk) ** 2)
        return np.where(spread > 0, spread, np.nan)

    @cached_property
    def loglik(self) -> Floats:
        of_event, of_nonevent = np.log(self.risk), np.log1p(-self.risk)
        impossible = self.total(self.risk == 0, self.risk == 1) > 0
        of_event[self.risk == 0], of_nonevent[self.risk == 1] = 0, 0
        return np.where(impossible, np.nan, self.total(of_event, of_nonevent))

    @cached_property
    def null_loglik(self) -> Floats:
        return intercept_loglik(self.events, self.n)

    @cached_property
    def cheapest(self) -> tuple[Floats, Floats]:
        """At the odds of the threshold, in false positives."""
        return self.least_cost((1 - self.threshold) / self.threshold, 1)

    def least_cost(self, of_missed: float, of_false: float) -> tuple[Floats, Floats]:
        """The least mean cost with one of the risks as the threshold, and the lowest risk that attains it."""
        true, false = (weights[:, :-1] for weights in self.positives)
        cost = np.where(self.rows > 0, (true[:, :1] - true) * of_missed + false * of_false, np.inf)
        least = cost.min(axis=1)
        return least / self.n, self.risk[(cost <= (least * (1 + _TIED))[:, None]).argmax(axis=1)]

    @cached_property
    def deciles(self) -> Ints:
        return group_edges(self.risk, self.rows, DECILES)

    def excess(self, edges: Ints) -> Floats:
        """Expected less observed events, per row, in the groups between `edges` (B or 1, groups + 1) of the risks."""
        excess = np.zeros((len(self.rows), len(self.risk) + 1))
        np.cumsum(self.rows * self.risk - self.cases, axis=1, out=excess[:, 1:])
        return np.diff(np.take_along_axis(excess, edges, axis=1)) / self.n[:, None]

    def causes(self) -> dict[str, str]:
        """For names between spaces, why those of them that are not finite are so."""
        varies = len(self.risk) > 1
        fits = "the risks separate events from non-events" if varies else "all risks are the same"
        if not self.recalibration.finite[0]:
            fits = f"the logit is infinite for {describe_extremes(self.of.risk)}"
        window = "one risk fills three quarters of the rows, so loess has no window to fit in"
        return {
            "calibration_intercept calibration_slope": fits,
            "eci ici": window if varies else "every risk equals the event rate",
            "loglik logloss r2_mcfadden r2_cox_snell r2_nagelkerke": "an outcome occurred that was given no chance, "
            "by a risk of exactly 0 or 1",
            "dor mcc ppv npv": f"at the threshold there are {self.tp[0]:,.0f} true and {self.fp[0]:,.0f} false "
            f"positives, and {self.tn[0]:,.0f} true and {self.fn[0]:,.0f} false negatives",
        }

    @cached_property
    def _smooth(self) -> Bools:
        enough: Bools = (self.rows > 0).sum(axis=1) >= FEWEST_TO_SMOOTH
        return enough

    @cached_property
    def _loess(self) -> Loess:
        return Loess.fit(self.risk, self.rows[self._smooth], self.cases[self._smooth], sizes=self.sizes[self._smooth])


def by_risk(of: Predictions, counts: Floats, whole: BinaryResamples | None) -> BinaryResamples:
    weighted = of.cohort.weighted(counts)
    cases, controls = weighted * of.cohort.event, weighted * ~of.cohort.event
    if of.risk.ndim == 2:
        return BinaryResamples(of, of.risk, cases, controls, whole)
    tally = of.tally(cases, controls)
    # A large sample comes one resample at a time, and that lacks a third of the risks.
    drawn = np.flatnonzero((tally.cases + tally.controls).any(axis=0))
    cases, controls = (weights.take(drawn, axis=1) for weights in (tally.cases, tally.controls))
    sizes = None if of.cohort.uneven is None else of.totals(counts).take(drawn, axis=1)
    return BinaryResamples(of, of.distinct[drawn], cases, controls, whole, sizes)


def _optimism(s: BinaryResamples) -> Floats:
    """The cost of a resample's threshold in the whole data, less that in the resample."""
    whole = s.whole
    true, false = (weights[0, whole.risk.searchsorted(s.cheapest[1])] for weights in whole.positives)
    cost: Floats = ((whole.events - true) * ((1 - s.threshold) / s.threshold) + false) / whole.n
    return cost - s.cheapest[0]


def _precision_recall_area(s: BinaryResamples) -> Floats:
    return (davis_goadrich_area if s.of.cohort.uneven is None else integrated_precision)(s.tally, *s.positives)


def _cox_snell(s: BinaryResamples) -> Floats:
    return -np.expm1(2 * (s.null_loglik - s.loglik) / s.n)


def _kappa(s: BinaryResamples) -> Floats:
    return 2 * (s.tp * s.tn - s.fp * s.fn) / ((s.tp + s.fp) * s.nonevents + (s.tn + s.fn) * s.events)


def _mcc(s: BinaryResamples) -> Floats:
    return (s.tp * s.tn - s.fp * s.fn) / np.sqrt((s.tp + s.fp) * (s.tn + s.fn) * s.events * s.nonevents)


FORMULAS: dict[str, Callable[[BinaryResamples], Floats]] = {
    "auprc": _precision_recall_area,
    "average_precision": lambda s: average_precision(s.tally, *s.positives),
    "pauroc": lambda s: s.tally.partial_area(*PARTIAL_SENSITIVITY, "sensitivity"),
    "calibration_intercept": lambda s: s.recalibration.intercept.estimate,
    "eci": lambda s: s.mean(s.miscalibration**2) / s.spread,
    "ece": lambda s: np.abs(s.excess(s.deciles)).sum(axis=1),
    "loglik": lambda s: s.loglik,
    "logloss": lambda s: -s.loglik,
    "r2_mcfadden": lambda s: 1 - s.loglik / s.null_loglik,
    "r2_cox_snell": _cox_snell,
    "r2_nagelkerke": lambda s: _cox_snell(s) / -np.expm1(2 * s.null_loglik / s.n),
    "discrimination_slope": lambda s: row_dots(s.cases, s.risk) / s.events - row_dots(s.controls, s.risk) / s.nonevents,
    "mape": lambda s: s.total(1 - s.risk, s.risk) / s.n,
    "accuracy": lambda s: (s.tp + s.tn) / s.n,
    "balanced_accuracy": lambda s: (s.tp / s.events + s.tn / s.nonevents) / 2,
    "youden": lambda s: s.tp / s.events - s.fp / s.nonevents,
    "dor": lambda s: s.tp * s.tn / (s.fp * s.fn),
    "kappa": _kappa,
    "f1": lambda s: 2 * s.tp / (2 * s.tp + s.fp + s.fn),
    "mcc": _mcc,
    "sensitivity": lambda s: s.tp / s.events,
    "specificity": lambda s: s.tn / s.nonevents,
    "ppv": lambda s: s.tp / (s.tp + s.fp),
    "npv": lambda s: s.tn / (s.tn + s.fn),
    "standardized_net_benefit": lambda s: net_benefit(*s.treated, s.threshold) / s.prevalence,
    "expected_cost": lambda s: s.cheapest[0],
    "expected_cost_threshold": lambda s: s.cheapest[1],
    "relative_gaps": lambda s: s.gaps / np.sqrt(s.whole.spread),
    "excess": lambda s: s.excess(s.risk.searchsorted(np.append(s.whole.risk, np.inf)[s.whole.deciles])),
    "optimism": _optimism,
}
