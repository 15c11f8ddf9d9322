"""Observed less predicted risk along a calibration curve, in each replicate's training and test rows."""

from typing import Literal

import numpy as np
from scipy import special

from pyimpl.core.arrays import group_sums, reciprocal, row_dots
from pyimpl.core.errors import InputError
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.formula.splines import default_knots, spline_basis
from pyimpl.kernels.fine_gray import FineGray
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.kernels.local_linear import lowess
from pyimpl.kernels.partial_likelihood import relative_hazard
from pyimpl.validation.hazards import Hazards, reach
from pyimpl.validation.refits import Refits

# With fewer events rms neither fits a Cox model nor judges one.
FEWEST_EVENTS = 5


class LowessGaps:
    """A binary outcome smoothed against the risk. There is no value beyond the range of a sample's risks."""

    def __init__(self, y: Bools, at: Floats) -> None:
        self._y, self._at = y.astype(float), at

    def __call__(self, refits: Refits) -> tuple[Floats, Floats, Bools]:
        risk = special.expit(refits.eta)
        training, test = (lowess(risk, self._y, c, self._at) - self._at for c in (refits.training, refits.test))
        return training, test, np.zeros(test.shape, dtype=bool)


class SplineGaps:
    """A Cox fit on a restricted cubic spline of log(-log(1 - risk)), with follow-up cut off at the horizon.

    That is the curve of Austin, Harrell and van Klaveren (2020). Each sample places its own knots.
    """

    def __init__(self, hazards: Hazards, at: Floats, n_knots: int) -> None:
        self._hazards, self._at, self._n_knots = hazards, at, n_knots
        self._follow_up = FollowUp(hazards.fit.outcome, hazards.horizon)
        self._likelihood = FineGray(self._follow_up)

    def __call__(self, refits: Refits) -> tuple[Floats, Floats, Bools]:
        hazard = self._hazards(refits)
        known = hazard > 0
        x = np.log(np.where(known, hazard, 1))
        (training, first), (test, second) = (self._gaps(x, c * known) for c in (refits.training, refits.test))
        return training, test, np.broadcast_to((first | second)[:, None], test.shape)

    def _gaps(self, x: Floats, counts: Floats) -> tuple[Floats, Bools]:
        n = x.shape[1]
        points = np.hstack([x, np.tile(np.log(-np.log1p(-self._at)), (len(x), 1))])
        basis = np.zeros((len(x), self._n_knots - 1, points.shape[1]))
        for line, repeats in enumerate(counts.astype(np.intp)):
            try:
                columns = spline_basis(points[line], default_knots(np.repeat(x[line], repeats), self._n_knots, "risk"))
            except InputError:
                # Ties leave no room for knots, so the fit is a straight line.
                columns = points[line, :, None]
            basis[line, : columns.shape[1]] = columns.T
        fits = self._likelihood.solve(basis[..., :n].transpose(0, 2, 1), counts)
        eta = (fits.coef[:, None] @ basis)[:, 0]
        with np.errstate(all="ignore"):
            eta -= (row_dots(counts, eta[:, :n]) / counts.sum(axis=1))[:, None]
            hazard = self._likelihood.baseline(eta[:, :n], counts)[:, None] * relative_hazard(eta[:, n:])
        exists = ~fits.aliased[:, 0] & (row_dots(counts, self._follow_up.time >= self._hazards.horizon) > 0)
        return np.where(exists[:, None], -np.expm1(-hazard) - self._at, np.nan), fits.diverging & exists


class GroupGaps:
    """The Kaplan-Meier risk less the mean predicted risk, in groups that lie between fixed cuts.

    `cuts` are the inner ones. A risk equal to a cut is in the higher group if `side` is "right".
    """

    def __init__(self, hazards: Hazards, cuts: Floats, side: Literal["left", "right"]) -> None:
        self._hazards, self._cuts, self._side, self.n_groups = hazards, cuts, side, len(cuts) + 1
        fit, horizon = hazards.fit, hazards.horizon
        self._by_time = np.lexsort((~fit.outcome.event, fit.time))
        self._case = fit.outcome.event & (fit.time <= reach(fit, horizon))
        self._followed = fit.time >= 2 * horizon - reach(fit, horizon)

    def __call__(self, refits: Refits) -> tuple[Floats, Floats, Bools]:
        groups = self.groups(refits, [refits.training, refits.test])
        training, test = (each["observed"] - each["predicted"] for each in groups)
        if self._hazards.fit.like == "cph":
            test[row_dots(refits.test, self._hazards.fit.outcome.event) < FEWEST_EVENTS] = np.nan
        return training, test, np.zeros(test.shape, dtype=bool)

    def groups(self, refits: Refits, samples: list[Floats]) -> list[dict[str, Floats]]:
        """For each set of counts: every group's rows, events, predicted and observed risk and its se, (B, groups)."""
        risk = -np.expm1(-self._hazards(refits))
        group = self._cuts.searchsorted(risk, self._side).astype(np.min_scalar_type(self.n_groups))
        rows = self._by_time[np.argsort(group[:, self._by_time], axis=1, kind="stable")]
        cells = rows + risk.shape[1] * np.arange(len(risk))[:, None]
        group, risk, known = group.take(cells), np.nan_to_num(risk).take(cells), ~np.isnan(risk)
        return [self._product_limit((counts * known).take(cells), risk, group, rows) for counts in samples]

    def _product_limit(self, counts: Floats, risk: Floats, group: Ints, rows: Ints) -> dict[str, Floats]:
        """Rows are by group and time, events first. Taken one by one, tied events give the factor of their tie."""

        def total(values: Floats) -> Floats:
            return group_sums(values, group, self.n_groups)

        size, events = total(counts), counts * self._case[rows]
        at_risk = np.take_along_axis(np.cumsum(size, axis=1), group, axis=1) - np.cumsum(counts, axis=1) + counts
        hazard = events * reciprocal(at_risk)
        with np.errstate(divide="ignore", invalid="ignore"):
            survival, predicted = np.exp(total(np.log(1 - hazard))), total(counts * risk) / size
        known = (size >= 2) & ((total(counts * self._followed[rows]) > 0) | (survival == 0))
        se = survival * np.sqrt(total(hazard * reciprocal(at_risk - events)))
        return {
            "rows": size,
            "events": total(events),
            "predicted": predicted,
            "observed": np.where(known, 1 - survival, np.nan),
            "se": np.where(known & (survival > 0), se, np.nan),
        }
