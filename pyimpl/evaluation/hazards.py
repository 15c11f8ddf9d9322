"""Calibration fits at a horizon: Cox's, or with competing events Fine and Gray's, on log(-log(1 - risk))."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pyimpl.core.arrays import group_sums, quantiles, row_dots
from pyimpl.core.errors import InfiniteEstimateError, InputError
from pyimpl.core.results import normal_quantile
from pyimpl.core.surv import Surv
from pyimpl.core.types import Floats, Ints
from pyimpl.evaluation.patients import Patients, is_whole
from pyimpl.evaluation.resamples import Predictions
from pyimpl.evaluation.smoothers import Limits, wald
from pyimpl.formula.splines import default_knots, spline_basis
from pyimpl.kernels.fine_gray import FineGray
from pyimpl.kernels.hazard_regression import FEWEST_ROWS, USUAL_TERMS, recalibrated_risks
from pyimpl.kernels.links import LINKS
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.partial_likelihood import AtEstimate, relative_hazard
from pyimpl.kernels.ranks import weighted_quantiles
from pyimpl.kernels.risk_sets import Denominators
from pyimpl.regression.fine_gray_fit import fine_gray

# With so many rows, and no value in this share of them, rms puts three knots at these quantiles.
_MANY_ROWS, _HEAVY_TIE, _KNOTS = 100, 0.05, (0.1, 0.5, 0.9)
_CLOGLOG = LINKS["cloglog"].link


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

    def at_estimate(self, x: Floats, fit: Solutions) -> tuple[AtEstimate, Floats]:
        """For the data as they are; and each row's influence on the coefficients (n, p), with censoring held fixed."""
        fitted = AtEstimate(self, x, (x - x.mean(axis=0)) @ fit.coef[0])
        return fitted, self.weighted(self.counts).T * fitted.score() @ fit.covariance[0]

    def denominators(self, counts: Floats) -> Denominators:
        return self._denominators if counts is self.counts else super().denominators(counts)


class HazardCurve:
    """A Cox or Fine-Gray fit on log(-log(1 - risk)) (Austin and others 2020; with competing risks, 2022).

    No risk is 0 or 1. Each resample places its own three knots, or has a straight line if ties leave no room for them.
    Other `knots`, a number or the risks at which they lie, are for the data as they are.
    """

    def __init__(self, of: Predictions, at: Floats, whole: Drawn, knots: int | Floats = 3) -> None:
        self._of, self._whole, self._at = of, whole, _CLOGLOG(at)
        self._basis: Callable[[Floats, Floats], Floats] = spline_basis
        if not isinstance(knots, int):
            self._knots = _CLOGLOG(knots)
        elif knots > len(_KNOTS):
            self._knots = default_knots(of.log_hazard, knots, "risk")
        else:
            (self._knots,), self._basis = self._place_knots(whole), _two_columns
        self._fit = whole.fit(self._basis(of.log_hazard[whole.rows], self._knots))
        self.diverges = bool(self._fit.diverging[0])
        self._model = "Fine-Gray" if whole.follow_up.competing.any() else "Cox"
        shape = f"a restricted cubic spline ({len(self._knots)} knots)" if self._knots.size else "a straight line"
        self.name = f"a {self._model} fit on {shape} of log(-log(1 - risk))"

    def __call__(self, counts: Floats) -> Floats:
        return self.of(Drawn(self._of.cohort, counts))

    def of(self, drawn: Drawn, *, warm: bool = False) -> Floats:
        own, counts = self._of.log_hazard[drawn.rows], drawn.counts
        knots = [self._knots] if drawn.is_whole else self._place_knots(drawn)
        x, new = (np.array([self._basis(values, placed).T for placed in knots]) for values in (own, self._at))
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
        x, new = (self._basis(values, self._knots) for values in (self._of.log_hazard[self._whole.rows], self._at))
        with np.errstate(over="ignore"):
            middle, se = self._whole.log_hazard(x, self._fit.coef[0], self._fit.covariance[0], new)
            if self._whole.weights is not None:
                fitted, on_coef = self._whole.at_estimate(x, self._fit)
                stratum, clusters = np.zeros(len(new), dtype=np.intp), (np.arange(len(x)), on_coef)
                se = fitted.log_hazard_se(on_coef.T @ on_coef, new, stratum, np.inf, clusters)
            lower, upper = (-np.expm1(-np.exp(middle + side * normal_quantile(level) * se)) for side in (-1, 1))
        return {"lower": lower, "upper": upper}, f"{wald(self._of.cohort)} limits, on the log cumulative hazard"

    def _place_knots(self, drawn: Drawn) -> list[Floats]:
        x = _CLOGLOG(self._of.distinct)
        rows = group_sums(drawn.counts, self._of.ranks[drawn.rows], len(x))
        size, usual = rows.sum(axis=1), weighted_quantiles(x, rows, _KNOTS)
        plain = (size >= _MANY_ROWS) & (rows.max(axis=1) / size < _HEAVY_TIE)
        return [usual[line] if plain[line] else _knots(x, rows[line]) for line in range(len(rows))]


class WholeFollowUpCurve:
    """riskRegression's FGR on `ns` of log(-log(1 - risk)), as in van Geloven et al. (2022).

    Unlike `HazardCurve` it counts the events after the horizon, and its outer knots are the least and the largest risk.
    """

    def __init__(self, cohort: Patients, risk: Floats, at: Floats, knots: int | Floats) -> None:
        assert isinstance(cohort.outcome, Surv)
        x, self._at, self._horizon = _CLOGLOG(risk), pd.DataFrame({"x": _CLOGLOG(at)}), cohort.horizon
        placed = np.unique(quantiles(x, np.linspace(0, 1, knots))) if isinstance(knots, int) else _CLOGLOG(knots)
        inner, outer = (", ".join(map(repr, values.tolist())) for values in (placed[1:-1], placed[[0, -1]]))
        if not inner:
            raise InputError("risk has too few distinct values to place three knots. Use groups.", "method")
        self.name = (
            f"a Fine-Gray fit to all of follow-up, on a natural spline ({len(placed)} knots) of log(-log(1 - risk))"
        )
        formula = f"Surv(time, status, cause=1, censored=0) ~ ns(x, knots = c({inner}), Boundary.knots = c({outer}))"
        self._fit = fine_gray(formula, cohort.outcome.to_frame().assign(x=x))

    def __call__(self, counts: Floats) -> Floats:
        observed: Floats = self._fit.predict(self._at, horizon=self._horizon).to_numpy()
        return observed[None]

    def limits(self, observed: Floats, level: float) -> Limits:
        band = self._fit.predict_interval(self._at, self._horizon, level=level)
        return {
            end: band[end].to_numpy() for end in ("lower", "upper")
        }, "sandwich limits, on the log cumulative hazard"


class HareCurve:
    """Hazard regression on log(-log(1 - risk)) over all of follow-up, as in rms's val.surv."""

    name = "hazard regression on log(-log(1 - risk))"

    def __init__(self, cohort: Patients, risk: Floats, at: Floats, like: str | None) -> None:
        surv = cohort.outcome
        assert isinstance(surv, Surv) and cohort.horizon is not None
        if surv.has_competing_risks:
            raise InputError(
                'hare models one hazard, and so cannot allow for competing events. Use "spline".', "method"
            )
        if cohort.n < FEWEST_ROWS:
            raise InputError(f'hare needs {FEWEST_ROWS} rows, and there are {cohort.n}. Use "spline".', "method")
        with np.errstate(divide="ignore"):
            self._sample = surv.raw_time if like else surv.time, surv.event, _CLOGLOG(risk)[None]
        self._horizon, self._at, self._like = cohort.horizon, at, like

    def __call__(self, counts: Floats) -> Floats:
        return recalibrated_risks(*self._sample, counts, USUAL_TERMS, self._horizon, self._at, bool(self._like))

    def limits(self, observed: Floats, level: float) -> Limits:
        """Its terms are chosen by the data, so those of a formula would be too narrow."""
        return {end: np.full(len(observed), np.nan) for end in ("lower", "upper")}, None


def _knots(x: Floats, counts: Floats) -> Floats:
    try:
        return default_knots(np.repeat(x, counts.astype(np.intp)), 3, "risk")
    except InputError:
        return np.empty(0)


def _two_columns(x: Floats, knots: Floats) -> Floats:
    """A straight line leaves the second at 0."""
    return spline_basis(x, knots)[:, :2] if knots.size else np.column_stack([x, np.zeros(len(x))])
