"""Observed against predicted risk at a horizon (Austin, Harrell and van Klaveren 2020; with competing risks, 2022)."""

from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from pyimpl.core.errors import InfiniteEstimateError, InputError
from pyimpl.core.resampling import ones
from pyimpl.core.results import normal_quantile
from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.formula.splines import default_knots, spline_basis
from pyimpl.kernels.fine_gray import FineGray
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.partial_likelihood import relative_hazard
from pyimpl.survival.incidence import incidence_table

_FEWEST_TO_SMOOTH = 5


class SurvivalCalibration:
    """Fits on log(-log(1 - risk)), with follow-up cut off at the horizon: Cox, or Fine-Gray with competing events.

    `smoother` is "spline", with three knots; "line" where ties leave no room for them; or "values" for four or
    fewer distinct risks, each of which then gets the observed risk of its rows. A fit needs `finite`, that is, no
    risk of exactly 0 or 1. Counts are whole numbers (B, n), with a case in each line.
    """

    def __init__(self, surv: Surv, risk: Floats, horizon: float) -> None:
        self._risk, self._follow_up = risk, FollowUp(surv, horizon)
        self._likelihood = FineGray(self._follow_up)
        self.model = "Fine-Gray" if self._follow_up.competing.any() else "Cox"
        self.finite = bool(((risk > 0) & (risk < 1)).all())
        self.values, self._value = np.unique(risk, return_inverse=True)
        self._x = _cloglog(risk) if self.finite else np.zeros(len(risk))
        self._knots = _knots(self._x)
        self.smoother: Literal["spline", "line", "values"] = "values"
        if len(self.values) >= _FEWEST_TO_SMOOTH:
            self.smoother = "spline" if self._knots.size else "line"

    @property
    def diverges(self) -> bool:
        """Whether the curve of the data as they are has an infinite coefficient."""
        return self.smoother != "values" and self.finite and bool(self._fit.diverging[0])

    @cached_property
    def _fit(self) -> Solutions:
        return self._likelihood.solve(_basis(self._x, self._knots), ones(len(self._x)))

    def slope(self, counts: Floats) -> tuple[Floats, Bools]:
        """The coefficient of a straight line (B,), and whether it was on its way to infinity."""
        fits = self._likelihood.solve(self._x[:, None], counts)
        undefined = fits.aliased[:, 0]
        return np.where(undefined, np.nan, fits.coef[:, 0]), fits.diverging & ~undefined

    def slope_se(self) -> float:
        """The standard error that the fit gives the slope of the data as they are."""
        return float(np.sqrt(self._likelihood.solve(self._x[:, None], ones(len(self._x))).covariance[0, 0, 0]))

    def observed(self, counts: Floats) -> Floats:
        """The curve at each row's own risk, (B, n). Each resample places its own knots."""
        if self.smoother == "values":
            risks = [self._follow_up.risk(counts * (self._value == k)) for k in range(len(self.values))]
            return np.column_stack(risks)[:, self._value]
        if not self.finite:
            return np.full(counts.shape, np.nan)
        bases = [_basis(self._x, _knots(np.repeat(self._x, line))) for line in counts.astype(np.intp)]
        x = np.zeros((*counts.shape, max(basis.shape[1] for basis in bases)))
        for line, basis in enumerate(bases):
            x[line, :, : basis.shape[1]] = basis
        eta = (x @ self._likelihood.solve(x, counts).coef[..., None])[..., 0]
        eta -= np.average(eta, axis=1, weights=counts, keepdims=True)
        with np.errstate(all="ignore"):
            return -np.expm1(-self._likelihood.baseline(eta, counts)[:, None] * relative_hazard(eta))

    def curve(self, grid: Floats, level: float) -> pd.DataFrame:
        """predicted, observed, lower and upper at the risks of `grid`, or at the distinct risks if those are few.

        The limits are pointwise, and symmetric in the log cumulative hazard.
        """
        if self.smoother == "values":
            return self.groups(self._value, level)[["predicted", "observed", "lower", "upper"]]
        if not self.finite:
            raise InputError(
                "A risk of exactly 0 or 1 has no log(-log(1 - risk)), on which the calibration curve is fitted. "
                "Give the risks unrounded, or use groups."
            )
        if self.diverges:
            raise InfiniteEstimateError(
                f"The {self.model} fit of the calibration curve has an infinite coefficient for log(-log(1 - risk)): "
                "the events are too few for a curve. Use groups."
            )
        x, new = (_basis(values, self._knots) for values in (self._x, _cloglog(grid)))
        with np.errstate(over="ignore"):
            middle, se = self._likelihood.log_hazard(x, self._fit.coef[0], self._fit.covariance[0], new)
            margin = normal_quantile(level) * se
            observed, lower, upper = (-np.expm1(-np.exp(at)) for at in (middle, middle - margin, middle + margin))
        return pd.DataFrame({"predicted": grid, "observed": observed, "lower": lower, "upper": upper})

    def groups(self, group: Ints, level: float) -> pd.DataFrame:
        """For each group: n, events, its mean risk as predicted, and observed with its log-log lower and upper.

        A group whose last rows are censored before the horizon has no observed risk. One in which no one, or
        everyone, has the event has no limits.
        """
        rows = []
        for label in np.unique(group):
            inside = group == label
            follow_up, n = self._follow_up[inside], int(inside.sum())
            observed, last = (
                follow_up.risk(ones(n))[0],
                pd.DataFrame(incidence_table(follow_up, "log-log", level)).iloc[-1],
            )
            limits = last[["lower", "upper"]] if last["se"] > 0 and not np.isnan(observed) else [np.nan, np.nan]
            rows.append([n, int(follow_up.case.sum()), self._risk[inside].mean(), observed, *limits])
        return pd.DataFrame(rows, columns=["n", "events", "predicted", "observed", "lower", "upper"])


def _cloglog(risk: Floats) -> Floats:
    return np.log(-np.log1p(-risk))


def _knots(x: Floats) -> Floats:
    try:
        return default_knots(x, 3, "risk")
    except InputError:
        return np.empty(0)


def _basis(x: Floats, knots: Floats) -> Floats:
    return spline_basis(x, knots) if knots.size else x[:, None]
