"""Calibration fits at a horizon: Cox's, or with competing events Fine and Gray's, on log(-log(1 - risk))."""

import numpy as np

from pyimpl.core.arrays import group_sums, row_dots
from pyimpl.core.errors import InfiniteEstimateError, InputError
from pyimpl.core.results import normal_quantile
from pyimpl.core.types import Floats, Ints
from pyimpl.evaluation.patients import Patients, is_whole
from pyimpl.evaluation.resamples import Predictions
from pyimpl.evaluation.smoothers import Limits, wald
from pyimpl.formula.splines import default_knots, spline_basis
from pyimpl.kernels.fine_gray import FineGray
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.partial_likelihood import AtEstimate, relative_hazard
from pyimpl.kernels.ranks import weighted_quantiles
from pyimpl.kernels.risk_sets import Denominators

# With so many rows, and no value in this share of them, rms puts three knots at these quantiles.
_MANY_ROWS, _HEAVY_TIE, _KNOTS = 100, 0.05, (0.1, 0.5, 0.9)


class Drawn(FineGray):
    """The likelihood of some resamples, on the `rows` that they drew, in order of time. Its fits share their risk sets.

    A large sample comes one resample at a time, and that lacks a third of the rows.
    """

    def __init__(self, cohort: Patients, counts: Floats) -> None:
        self.rows: Ints = cohort.by_time[counts.any(axis=0).take(cohort.by_time)]
        super().__init__(cohort.follow_up[self.rows], None if cohort.uneven is None else cohort.uneven[self.rows])
        self.counts = counts.take(self.rows, axis=1)
        self._denominators = super().denominators(self.counts)
        self.is_whole = is_whole(counts)

    def fit(self, x: Floats, start: Solutions | None = None) -> Solutions:
        """On x by drawn row. Only the data as they are get an exact covariance."""
        coef = None if start is None or start.diverging[0] else start.coef
        return self.solve(x, self.counts, start=coef, exact_covariance=self.is_whole)

    def influences(self, x: Floats, fit: Solutions) -> Floats:
        """Of each row of the data as they are: on the log cumulative hazard at the mean of x, then on the coefficients.

        They are the derivatives by the log of its weight, with the chance of censoring held fixed: (n, 1 + p).
        """
        z, weights, slots = x - x.mean(axis=0), self.weighted(self.counts), self._denominators
        hazard = relative_hazard(eta := z @ fit.coef[0])
        totals = slots.totals(weights * hazard)
        jumps, (squares, of_tied, _) = slots.by_tie(totals.reciprocals(1)[0]), totals.reciprocals(2)
        on_coef = AtEstimate(self, x, eta).score() @ fit.covariance[0]
        as_event = np.append(jumps / self.sets.events(weights), 0)[self.sets.tie_of_row] * self.sets.event
        by_coef = slots.mixed(slots.sums(weights * hazard, z), squares, of_tied).sum(axis=(0, 1))
        on_baseline = as_event - hazard * slots.spread(squares, of_tied)[0] - on_coef @ by_coef
        influences: Floats = weights.T * np.column_stack([on_baseline / jumps.sum(), on_coef])
        return influences

    def denominators(self, counts: Floats) -> Denominators:
        return self._denominators if counts is self.counts else super().denominators(counts)


class HazardCurve:
    """A Cox or Fine-Gray fit on log(-log(1 - risk)) (Austin and others 2020; with competing risks, 2022).

    No risk is 0 or 1. Each resample places its own three knots, or has a straight line if ties leave no room for them.
    """

    def __init__(self, of: Predictions, at: Floats, whole: Drawn) -> None:
        self._of, self._whole, self._at = of, whole, np.log(-np.log1p(-at))
        (self._knots,) = self._place_knots(whole)
        self._fit = whole.fit(_basis(of.log_hazard[whole.rows], self._knots))
        self.diverges = bool(self._fit.diverging[0])
        self._model = "Fine-Gray" if whole.follow_up.competing.any() else "Cox"
        shape = "a restricted cubic spline (3 knots)" if self._knots.size else "a straight line"
        self.name = f"a {self._model} fit on {shape} of log(-log(1 - risk))"

    def __call__(self, counts: Floats) -> Floats:
        return self.of(Drawn(self._of.cohort, counts))

    def of(self, drawn: Drawn, *, warm: bool = False) -> Floats:
        own, counts = self._of.log_hazard[drawn.rows], drawn.counts
        knots = [self._knots] if drawn.is_whole else self._place_knots(drawn)
        x, new = (np.array([_basis(values, placed).T for placed in knots]) for values in (own, self._at))
        coef = (self._fit if drawn.is_whole else drawn.fit(x.mT, self._fit if warm else None)).coef[:, None]
        eta, at = (coef @ x)[:, 0], (coef @ new)[:, 0]
        center = (row_dots(eta, counts) / counts.sum(axis=1))[:, None]
        with np.errstate(all="ignore"):
            return -np.expm1(-drawn.baseline(eta - center, counts)[:, None] * relative_hazard(at - center))

    def limits(self, observed: Floats, level: float) -> Limits:
        if self.diverges:
            raise InfiniteEstimateError(
                f"The {self._model} fit of the calibration curve has an infinite coefficient for log(-log(1 - risk)): "
                "the events are too few for a curve. Use groups.",
                "method",
            )
        x, new = _basis(self._of.log_hazard[self._whole.rows], self._knots), _basis(self._at, self._knots)
        with np.errstate(over="ignore"):
            middle, se = self._whole.log_hazard(x, self._fit.coef[0], self._fit.covariance[0], new)
            if self._whole.weights is not None:
                influences, new = self._whole.influences(x, self._fit), np.insert(new - x.mean(axis=0), 0, 1, axis=1)
                se = np.sqrt(row_dots(new @ (influences.T @ influences), new))
            lower, upper = (-np.expm1(-np.exp(middle + side * normal_quantile(level) * se)) for side in (-1, 1))
        return {"lower": lower, "upper": upper}, f"{wald(self._of.cohort)} limits, on the log cumulative hazard"

    def _place_knots(self, drawn: Drawn) -> list[Floats]:
        x = np.log(-np.log1p(-self._of.distinct))
        rows = group_sums(drawn.counts, self._of.ranks[drawn.rows], len(x))
        size, usual = rows.sum(axis=1), weighted_quantiles(x, rows, _KNOTS)
        plain = (size >= _MANY_ROWS) & (rows.max(axis=1) / size < _HEAVY_TIE)
        return [usual[line] if plain[line] else _knots(x, rows[line]) for line in range(len(rows))]


def _knots(x: Floats, counts: Floats) -> Floats:
    try:
        return default_knots(np.repeat(x, counts.astype(np.intp)), 3, "risk")
    except InputError:
        return np.empty(0)


def _basis(x: Floats, knots: Floats) -> Floats:
    """Two columns, of which a straight line leaves the second at 0."""
    return spline_basis(x, knots)[:, :2] if knots.size else np.column_stack([x, np.zeros(len(x))])
