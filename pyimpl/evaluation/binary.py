"""The measures of risks for a binary outcome, as one function of row counts."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from pyimpl.core.arrays import row_dots
from pyimpl.core.errors import plural
from pyimpl.core.resampling import ones
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.discrimination.area import Ranking, Tally
from pyimpl.evaluation.cost import least_cost
from pyimpl.evaluation.grouping import group_edges
from pyimpl.evaluation.precision import average_precision, davis_goadrich_area
from pyimpl.evaluation.recalibration import Recalibration, ends
from pyimpl.kernels.binomial import intercept_loglik
from pyimpl.kernels.local_quadratic import Loess
from pyimpl.kernels.ranks import evenly_ranked

FEWEST_TO_SMOOTH = 5
PARTIAL_SENSITIVITY = (0.8, 1.0)
_DECILES = 10


class Sample:
    """What the measures share, for resamples that each have both classes. Each piece is computed on first use.

    `risk` (K,) holds the distinct risks in increasing order. Arrays are (B,) unless they are by risk, (B, K).
    """

    events: Floats
    nonevents: Floats
    n: Floats
    prevalence: Floats
    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats

    def __init__(self, risk: Floats, tally: Tally, threshold: float = np.nan) -> None:
        self.risk, self.tally, self.threshold = risk, tally, threshold
        self.cases, self.controls, self.rows = tally.cases, tally.controls, tally.cases + tally.controls
        self.events, self.nonevents = self.cases.sum(axis=1), self.controls.sum(axis=1)
        self.n = self.events + self.nonevents
        self.prevalence = self.events / self.n
        first_positive = risk.searchsorted(threshold)
        self.tp, self.fp = (weights[:, first_positive:].sum(axis=1) for weights in (self.cases, self.controls))
        self.fn, self.tn = self.events - self.tp, self.nonevents - self.fp

    def mean(self, by_risk: Floats) -> Floats:
        return row_dots(self.rows, by_risk) / self.n

    def total(self, of_event: Floats, of_nonevent: Floats) -> Floats:
        """The sum over rows of a score that depends on the risk and the outcome."""
        return row_dots(self.cases, of_event) + row_dots(self.controls, of_nonevent)

    @cached_property
    def positives(self) -> tuple[Floats, Floats]:
        return self.tally.positives()

    @cached_property
    def recalibration(self) -> Recalibration:
        return Recalibration(self.risk, self.tally)

    @cached_property
    def miscalibration(self) -> Floats:
        """By risk: the loess curve, or with too few distinct risks the observed proportion, less the risk."""
        observed = self.cases / np.maximum(self.rows, 1)
        if self._smooth.any():
            observed[self._smooth] = self._loess.at(self.risk)
        return np.where(self.rows > 0, observed - self.risk, 0)

    def miscalibration_at(self, points: Floats) -> Floats:
        """The same at increasing risks of the whole data, (B, points). It is NaN at those out of a resample's reach."""
        place = self.risk.searchsorted(points).clip(max=len(self.risk) - 1)
        drawn = (self.risk[place] == points) & (self.rows[:, place] > 0)
        gaps = np.where(drawn, self.miscalibration[:, place], np.nan)
        if self._smooth.any():
            least, most = (self.risk[end, None] for end in ends(self.rows[self._smooth]))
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
        impossible = self.total(1.0 * (self.risk == 0), 1.0 * (self.risk == 1)) > 0
        of_event[self.risk == 0], of_nonevent[self.risk == 1] = 0, 0
        return np.where(impossible, np.nan, self.total(of_event, of_nonevent))

    @cached_property
    def null_loglik(self) -> Floats:
        return intercept_loglik(self.events, self.n)

    @cached_property
    def costs(self) -> Floats:
        """By risk: the total cost with that as the threshold, in false positives."""
        true, false = self.positives
        missed = self.events[:, None] - true[:, :-1]
        return missed * ((1 - self.threshold) / self.threshold) + false[:, :-1]

    @cached_property
    def cheapest(self) -> tuple[Floats, Floats]:
        cost, position = least_cost(self.costs, self.rows > 0)
        return cost / self.n, self.risk[position]

    @cached_property
    def _smooth(self) -> Bools:
        enough: Bools = (self.rows > 0).sum(axis=1) >= FEWEST_TO_SMOOTH
        return enough

    @cached_property
    def _loess(self) -> Loess:
        return Loess.fit(self.risk, self.rows[self._smooth], self.cases[self._smooth])


def _oe_ratio(s: Sample) -> Floats:
    expected = s.mean(s.risk)
    return np.where(expected > 0, s.prevalence / expected, np.nan)


def _excess(s: Sample, edges: Ints) -> Floats:
    """Expected less observed events in the groups between `edges` (B or 1, groups + 1) of the distinct risks."""
    excess = np.zeros((len(s.rows), len(s.risk) + 1))
    np.cumsum(s.rows * s.risk - s.cases, axis=1, out=excess[:, 1:])
    return np.diff(np.take_along_axis(excess, edges, axis=1))


def _ece(s: Sample) -> Floats:
    error: Floats = np.abs(_excess(s, group_edges(s.risk, s.rows, _DECILES))).sum(axis=1) / s.n
    return error


def _brier(s: Sample) -> Floats:
    return s.total((1 - s.risk) ** 2, s.risk**2) / s.n


def _cox_snell(s: Sample) -> Floats:
    return -np.expm1(2 * (s.null_loglik - s.loglik) / s.n)


def _kappa(s: Sample) -> Floats:
    return 2 * (s.tp * s.tn - s.fp * s.fn) / ((s.tp + s.fp) * s.nonevents + (s.tn + s.fn) * s.events)


def _mcc(s: Sample) -> Floats:
    return (s.tp * s.tn - s.fp * s.fn) / np.sqrt((s.tp + s.fp) * (s.tn + s.fn) * s.events * s.nonevents)


def _net_benefit(s: Sample) -> Floats:
    return (s.tp - s.fp * (s.threshold / (1 - s.threshold))) / s.n


FORMULAS: dict[str, Callable[[Sample], Floats]] = {
    "auroc": lambda s: s.tally.area(),
    "auprc": lambda s: davis_goadrich_area(s.tally, *s.positives),
    "average_precision": lambda s: average_precision(s.tally, *s.positives),
    "pauroc": lambda s: s.tally.partial_area(*PARTIAL_SENSITIVITY, "sensitivity"),
    "oe_ratio": _oe_ratio,
    "calibration_intercept": lambda s: s.recalibration.intercept()[0],
    "calibration_slope": lambda s: s.recalibration.slope()[0],
    "eci": lambda s: s.mean(s.miscalibration**2) / s.spread,
    "ici": lambda s: s.mean(np.abs(s.miscalibration)),
    "ece": _ece,
    "loglik": lambda s: s.loglik,
    "logloss": lambda s: -s.loglik,
    "brier": _brier,
    "scaled_brier": lambda s: 1 - _brier(s) / (s.prevalence * (1 - s.prevalence)),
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
    "net_benefit": _net_benefit,
    "standardized_net_benefit": lambda s: _net_benefit(s) / s.prevalence,
    "expected_cost": lambda s: s.cheapest[0],
    "expected_cost_threshold": lambda s: s.cheapest[1],
}
ROWS = list(FORMULAS)

Gaps = dict[str, tuple[int, Callable[[Sample], Floats]]]
"""By measure, how many gaps lie behind it, and their formula."""


def whole_sample(y: Bools, risk: Floats) -> Sample:
    """The data as they are, as a single line."""
    ranking = Ranking(risk)
    return Sample(ranking.values, ranking.tally(ones(len(y)) * y, ones(len(y)) * ~y))


class BinaryMeasures:
    """Called on whole counts (B, n), this gives the values (B, rows) of the measures named in `rows`.

    A resample with one class only is NaN throughout. `n_diverging` counts the resamples so far in which the risks
    separate the classes. As in R they keep the slope at which the fit stopped, but the estimate itself is NaN.
    """

    def __init__(self, y: Bools, risk: Floats, rows: Sequence[str], threshold: float | None) -> None:
        self.rows, self.n_diverging = list(rows), 0
        self._y, self._ranking, self._threshold = y, Ranking(risk), np.nan if threshold is None else threshold
        self._risk = risk

    def __call__(self, counts: Floats) -> Floats:
        return self._measured(counts, {})

    def with_gaps(self, counts: Floats) -> Floats:
        return self._measured(counts, self._gaps)

    def gaps(self, name: str, columns: Floats) -> Floats:
        edges = np.cumsum([width for width, _ in self._gaps.values()])
        parts = dict(zip(self._gaps, np.split(columns, edges[:-1], axis=-1), strict=True))
        return parts["ici"] / np.sqrt(self._whole.spread) if name == "eci" else parts[name]

    def why_undefined(self) -> list[str]:
        """A sentence for each reason why a measure of these data is NaN or infinite."""
        s = self._whole
        values = dict(zip(self.rows, self(ones(len(self._y)))[0], strict=True))
        extreme = plural(int(s.rows[0, np.isin(s.risk, (0, 1))].sum()), "risk")
        slope = "the risks separate events from non-events" if len(s.risk) > 1 else "all risks are the same"
        fits = {"calibration_slope": slope}
        if not s.recalibration.finite[0]:
            fits = {"calibration_intercept calibration_slope": f"the logit is infinite for {extreme} of exactly 0 or 1"}
        causes = fits | {
            "oe_ratio": "every risk is 0",
            "eci ici": "one risk fills three quarters of the rows, so loess has no window to fit in"
            if len(s.risk) > 1
            else "every risk equals the event rate",
            "loglik logloss r2_mcfadden r2_cox_snell r2_nagelkerke": "an outcome occurred that was given no chance, "
            "by a risk of exactly 0 or 1",
            "dor mcc ppv npv": f"at the threshold there are {s.tp[0]:,.0f} true and {s.fp[0]:,.0f} false positives, "
            f"and {s.tn[0]:,.0f} true and {s.fn[0]:,.0f} false negatives",
        }
        lost = {
            cause: [n for n in names.split() if not np.isfinite(values.get(n, 0))] for names, cause in causes.items()
        }
        return [f"No finite value for {', '.join(names)}: {cause}." for cause, names in lost.items() if names]

    @cached_property
    def _whole(self) -> Sample:
        return self._sample(ones(len(self._y)))

    @cached_property
    def _gaps(self) -> Gaps:
        """Those that the rows need. Their points, groups and costs are those of the whole data in every resample."""
        whole, gaps = self._whole, Gaps()
        if {"eci", "ici"} & set(self.rows):
            points = self._risk[evenly_ranked(self._risk)]
            gaps["ici"] = len(points), lambda s: s.miscalibration_at(points)
        if "ece" in self.rows:
            cuts = np.append(whole.risk, np.inf)[group_edges(whole.risk, whole.rows, _DECILES)]
            gaps["ece"] = _DECILES, lambda s: _excess(s, s.risk.searchsorted(cuts)) / s.n[:, None]
        if "expected_cost" in self.rows:
            costs = whole.costs[0] / whole.n
            gaps["expected_cost"] = 1, lambda s: costs[whole.risk.searchsorted(s.cheapest[1])] - s.cheapest[0]
        return gaps

    def _measured(self, counts: Floats, gaps: Gaps) -> Floats:
        values = np.full((len(counts), len(self.rows) + sum(width for width, _ in gaps.values())), np.nan)
        usable = (counts @ self._y > 0) & (counts @ ~self._y > 0)
        if not usable.any():
            return values
        sample = self._sample(counts[usable])
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            formulas = [*(FORMULAS[name] for name in self.rows), *(formula for _, formula in gaps.values())]
            values[usable] = np.column_stack([formula(sample) for formula in formulas])
        if "calibration_slope" in self.rows:
            if self._whole.recalibration.separated[0]:
                values[:, self.rows.index("calibration_slope")] = np.nan
            else:
                self.n_diverging += int(sample.recalibration.separated.sum())
        return values

    def _sample(self, counts: Floats) -> Sample:
        weights = self._ranking.totals(counts * self._y), self._ranking.totals(counts * ~self._y)
        # A large sample comes one resample at a time, and that lacks a third of the risks.
        drawn = np.flatnonzero((weights[0] + weights[1]).any(axis=0))
        tally = Tally(*(by_risk.take(drawn, axis=1) for by_risk in weights))
        return Sample(self._ranking.values[drawn], tally, self._threshold)
