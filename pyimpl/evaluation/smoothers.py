"""Smooth calibration curves, each a function from counts (B, n) to values (B, points)."""

from typing import Protocol

import numpy as np
from scipy import special

from pyimpl.core.arrays import row_dots
from pyimpl.core.columns import is_number
from pyimpl.core.errors import InfiniteEstimateError, InputError
from pyimpl.core.resampling import ones
from pyimpl.core.results import normal_quantile, wilson_limits
from pyimpl.core.types import Bools, Floats
from pyimpl.discrimination.area import Ranking
from pyimpl.evaluation.patients import Patients
from pyimpl.evaluation.sampling import class_sums, sandwich, typical_weight
from pyimpl.formula.splines import default_knots, spline_basis
from pyimpl.kernels.binomial import solve_like_glm
from pyimpl.kernels.local_linear import lowess
from pyimpl.kernels.local_quadratic import SPAN, Loess, approximate_residual_df
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.ranks import extent

Limits = tuple[dict[str, Floats], str | None]


class Smoother(Protocol):
    name: str

    def __call__(self, counts: Floats) -> Floats: ...

    def limits(self, observed: Floats, level: float) -> Limits:
        """The columns of a band that needs no resampling, and how it is made."""


class LoessCurve:
    def __init__(self, cohort: Patients, risk: Floats, at: Floats, span: float | None, like: str | None) -> None:
        self._cohort, self._y, self._like = cohort, cohort.event, like
        self._risk, self._at, self._ranking = risk, at, Ranking(risk)
        self._span = SPAN if span is None else check_span(span)
        self.name = f"loess (span {self._span:.4g}, degree 2)"
        self._whole = self._fit(ones(cohort.n))
        if np.isnan(self._whole.value).any():
            raise nothing_to_fit(self._span, "lowess")

    def __call__(self, counts: Floats) -> Floats:
        low, high = (end[:, None] for end in extent(self._risk, counts))
        return np.where((self._at >= low) & (self._at <= high), self._fit(counts).at(self._at), np.nan)

    def limits(self, observed: Floats, level: float) -> Limits:
        values, rows = self._ranking.values, self._ranking.totals(self._cohort.row_weights[None])[0]
        fitted = self._whole.at(values)[0]
        if self._like:
            per_unit, exact_df = self._whole.sampling(values, rows, self._at)
            df = approximate_residual_df(self._risk, self._span) or exact_df
            residuals = self._y - fitted[self._ranking.step]
            se = np.sqrt(per_unit * (residuals @ residuals) / (df if df > 1e-6 else np.nan))
            return _normal(observed, se, level), "limits from loess's standard errors"

        def variance(noise: Floats | float) -> Floats:
            return self._whole.variance(values, rows, self._at, noise)

        unit: Floats | float = 1
        share, band = observed.clip(0, 1), "limits from the binomial variance"
        noise = (fitted * (1 - fitted)).clip(0)
        if (weights := self._cohort.uneven) is not None:
            residuals, band = self._y - fitted[self._ranking.step], "limits from the sandwich variance"
            noise = self._ranking.totals((weights * residuals)[None] ** 2)[0] / rows
            sums = self._ranking.totals(class_sums(self._y, weights)) / rows
            unit = typical_weight(share, np.array([variance(each) for each in sums]))
        limits = _normal(observed, np.sqrt(variance(noise)), level)
        # Where events are rare the fitted variance is too small. The curve is as good as a share of this many rows.
        lower, upper = wilson_limits(share, 1 / (unit * variance(1)), level)
        return limits | {"lower": np.minimum(limits["lower"], lower), "upper": np.maximum(limits["upper"], upper)}, band

    def _fit(self, counts: Floats) -> Loess:
        totals, weighted = self._ranking.totals, self._cohort.weighted(counts)
        sizes = None if self._cohort.uneven is None else totals(counts)
        return Loess.fit(self._ranking.values, totals(weighted), totals(weighted * self._y), self._span, sizes)


class LowessCurve:
    def __init__(self, y: Bools, risk: Floats, at: Floats, span: float | None) -> None:
        self._order, self._at, self._span = np.argsort(risk), at, 2 / 3 if span is None else check_span(span)
        self._y, self._risk = y[self._order].astype(float), risk[self._order]
        self.name = f"lowess (span {self._span:.4g}, no robustness iterations)"

    def __call__(self, counts: Floats) -> Floats:
        return lowess(self._risk, self._y, counts[:, self._order], self._at, span=self._span)

    def limits(self, observed: Floats, level: float) -> Limits:
        return dict.fromkeys(("lower", "upper"), np.full(len(observed), np.nan)), None


class SplineCurve:
    """No risk is 0 or 1. `knots` are a number, or risks. Resamples keep the knots of the data."""

    def __init__(self, cohort: Patients, risk: Floats, at: Floats, knots: int | Floats) -> None:
        placed = default_knots(special.logit(risk), knots, "risk") if isinstance(knots, int) else special.logit(knots)
        self._cohort = cohort
        self._x, self._at = (np.insert(spline_basis(special.logit(p), placed), 0, 1, axis=1) for p in (risk, at))
        self.name = f"a logistic fit on a restricted cubic spline ({len(placed)} knots) of logit risk"
        self._whole = self._fit(ones(cohort.n))
        if self._whole.diverging[0]:
            raise InfiniteEstimateError(
                "The spline of risk separates events from non-events, so its coefficients are infinite. Use fewer "
                'knots, or method="loess".',
                "n_knots",
            )

    def __call__(self, counts: Floats) -> Floats:
        curves: Floats = special.expit(self._fit(counts).coef @ self._at.T)
        return curves

    def limits(self, observed: Floats, level: float) -> Limits:
        logit, covariance = self._at @ self._whole.coef[0], self._whole.covariance[0]
        if self._cohort.uneven is not None:
            covariance = sandwich(self._cohort, self._x, self._x @ self._whole.coef[0])
        margin = normal_quantile(level) * np.sqrt(row_dots(self._at @ covariance, self._at))
        limits = {"lower": special.expit(logit - margin), "upper": special.expit(logit + margin)}
        return limits, f"{wald(self._cohort)} limits, on the logit scale"

    def _fit(self, counts: Floats) -> Solutions:
        return solve_like_glm(self._x, self._cohort.event, counts, weights=self._cohort.uneven)


def nothing_to_fit(span: float, other_method: str) -> InputError:
    return InputError(
        f"loess has nothing to fit: a window of {span:.0%} of the rows has no spread of risks. Use a larger span, "
        f'method="{other_method}" or method="groups".',
        "span",
    )


def wald(cohort: Patients) -> str:
    return "Wald" if cohort.uneven is None else "sandwich"


def _normal(observed: Floats, se: Floats, level: float) -> dict[str, Floats]:
    margin = normal_quantile(level) * se
    return {"se": se, "lower": observed - margin, "upper": observed + margin}


def check_span(span: object) -> float:
    if not (is_number(span) and 0.1 <= span <= 1):
        raise InputError(f"span must be the share of the rows in each window, from 0.1 to 1, not {span!r}.", "span")
    return float(span)
