"""Calibration curves at a horizon that smooth the pseudo-values (Gerds, Andersen and Kattan 2014)."""

from __future__ import annotations

import numpy as np
from scipy import special

from pyimpl.core.columns import is_number
from pyimpl.core.errors import InputError
from pyimpl.core.results import normal_quantile, wilson_limits
from pyimpl.core.types import Floats
from pyimpl.evaluation.patients import Patients
from pyimpl.evaluation.smoothers import Limits, check_span, nothing_to_fit
from pyimpl.kernels.local_quadratic import Loess
from pyimpl.survival.pseudo import Jackknife

_SPAN = 0.33
# scikit-misc takes time in proportion to the square of the rows.
_FEWEST_ROWS, _MAX_ROWS = 5, 10_000


class _PseudoCurve:
    """Of the data as they are. By distinct risk, it has the `_rows` and the `_sums` of their pseudo-values."""

    def __init__(self, cohort: Patients, risk: Floats, at: Floats) -> None:
        self._y, self._at = Jackknife(cohort.follow_up).pseudo_values(cohort.follow_up.horizon), at
        self._values, self._step, rows = np.unique(risk, return_inverse=True, return_counts=True)
        self._rows, self._sums = rows.astype(float), np.bincount(self._step, self._y).astype(float)
        # Censoring makes a pseudo-value vary more than a 0/1 outcome does, so a row is worth less.
        self._worth = min(self._y.mean() * (1 - self._y.mean()) / self._y.var(), 1)

    def _squares(self, fitted: Floats) -> Floats:
        """The sum of the squared residuals at each distinct risk."""
        return np.bincount(self._step, (self._y - fitted[self._step]) ** 2).astype(float)

    def _band(self, observed: Floats, variance: Floats, size: Floats, level: float) -> Limits:
        """Where a window has few events its residuals are too small. The curve is as good as a share of `size` rows."""
        margin = normal_quantile(level) * np.sqrt(variance)
        lower, upper = wilson_limits(observed.clip(0, 1), self._worth * size, level)
        limits = {"lower": np.minimum(observed - margin, lower), "upper": np.maximum(observed + margin, upper)}
        return {"se": np.sqrt(variance), **limits}, "limits from the sandwich variance"


class PseudoLoess(_PseudoCurve):
    """R's `loess(pseudo_value ~ risk, degree = 1)`."""

    def __init__(self, cohort: Patients, risk: Floats, at: Floats, span: float | None, like: str | None) -> None:
        super().__init__(cohort, risk, at)
        self._span, self._like = _SPAN if span is None else check_span(span), like
        self.name = f"loess of pseudo-values (span {self._span:.4g}, degree 1)"
        self._fit = Loess.fit(self._values, self._rows[None], self._sums[None], self._span, degree=1)
        if np.isnan(self._fit.value).any():
            raise nothing_to_fit(self._span, "nearest_neighbour")

    def __call__(self, counts: Floats) -> Floats:
        return self._fit.at(self._at)

    def limits(self, observed: Floats, level: float) -> Limits:
        values, rows, squares = self._values, self._rows, self._squares(self._fit.at(self._values)[0])
        if not self._like:
            variance, unit = (self._fit.variance(values, rows, self._at, noise) for noise in (squares / rows, 1))
            return self._band(observed, variance, 1 / unit, level)
        unit, exact_df = self._fit.sampling(values, rows, self._at)
        divisor, df = self._degrees_of_freedom() or (exact_df, exact_df)
        se = np.sqrt(unit * squares.sum() / (divisor if divisor > 1e-6 else np.nan))
        margin = special.stdtrit(df, (1 + level) / 2) * se
        limits = {"se": se, "lower": observed - margin, "upper": observed + margin}
        return limits, "limits from loess's standard errors"

    def _degrees_of_freedom(self) -> tuple[float, float] | None:
        """R's for the residual variance and for Student's limits, which come from a table in the original code."""
        if not (self._span * len(self._y) >= _FEWEST_ROWS and len(self._y) <= _MAX_ROWS):
            return None
        from skmisc.loess import loess

        model = loess(self._values[self._step], self._y, span=self._span, degree=1, trace_hat="exact")
        try:
            model.fit()
        except ValueError:
            return None
        return float(model.outputs.one_delta), float(model.outputs.one_delta**2 / model.outputs.two_delta)


class PseudoNeighbours(_PseudoCurve):
    """`prodlim::meanNeighbors`: the mean over the rows whose rank in risk is within a share of all rows.

    Tied risks all have the highest of their ranks. Between two risks the curve is a straight line.
    """

    def __init__(self, cohort: Patients, risk: Floats, at: Floats, bandwidth: float | None) -> None:
        super().__init__(cohort, risk, at)
        bandwidth = cohort.n**-0.25 if bandwidth is None else bandwidth
        if not (is_number(bandwidth) and 0 < bandwidth < 1):
            raise InputError(
                f"bandwidth must be the share of the rows on each side, between 0 and 1, not {bandwidth!r}.",
                "bandwidth",
            )
        self.name = f"the mean pseudo-value of the nearest neighbours (bandwidth {bandwidth:.4g})"
        ranks, radius = np.cumsum(self._rows), np.floor(bandwidth * cohort.n)
        self._starts, self._ends = ranks.searchsorted(ranks - radius), ranks.searchsorted(ranks + radius, "right")
        self._sizes = self._in_windows(self._rows)
        self._fitted = self._in_windows(self._sums) / self._sizes

    def __call__(self, counts: Floats) -> Floats:
        return self._between(self._fitted)[None]

    def limits(self, observed: Floats, level: float) -> Limits:
        variance = self._in_windows(self._squares(self._fitted)) / self._sizes**2
        return self._band(observed, self._between(variance), self._between(self._sizes), level)

    def _in_windows(self, values: Floats) -> Floats:
        running = np.append(0, np.cumsum(values))
        sums: Floats = running[self._ends] - running[self._starts]
        return sums

    def _between(self, values: Floats) -> Floats:
        return np.interp(self._at, self._values, values)
