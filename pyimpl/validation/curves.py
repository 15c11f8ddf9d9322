"""Observed less predicted risk along a calibration curve, in each replicate's training and test rows."""

from typing import Literal

import numpy as np

from pyimpl.core.arrays import group_sums, reciprocal, row_dots
from pyimpl.core.errors import InputError
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.formula.splines import default_knots, spline_basis
from pyimpl.kernels.fine_gray import FineGray
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.kernels.local_linear import lowess
from pyimpl.kernels.partial_likelihood import relative_hazard
from pyimpl.regression.family import Family, Refits, Target
from pyimpl.validation.refits import Trained

# With fewer events rms neither fits a Cox model nor judges one.
FEWEST_EVENTS = 5


def log_hazards(family: Family, refits: Refits, horizon: float) -> Floats:
    """Each row's log cumulative hazard by the horizon, (B, n). It is NaN where the counted rows do not reach it."""
    with np.errstate(divide="ignore"):
        log_hazard = np.log(family.link.hazard(family.indexes(refits, _reach(family, horizon))))
    return np.where(family.reaches(refits.counts, horizon), log_hazard, np.nan)


def risks(family: Family, refits: Refits, target: Target) -> Floats:
    if family.survival:
        return -np.expm1(-np.exp(log_hazards(family, refits, target.at)))
    return family.link.risk(family.indexes(refits, target.at))


def _reach(family: Family, horizon: float) -> float:
    """The last time that counts as by the horizon. rms allows a millionth for rounding."""
    return horizon + 1e-6 if family.like == "cph" else horizon


class LowessGaps:
    """A binary outcome smoothed against the risk. There is no value beyond the range of a sample's risks."""

    def __init__(self, family: Family, target: Target, at: Floats) -> None:
        self._family, self._target, self._at = family, target, at

    def __call__(self, trained: Trained) -> tuple[Floats, Floats, Bools]:
        risk, y = risks(self._family, trained, self._target), np.asarray(self._target.outcome, dtype=float)
        curves = (lowess(risk, y, c, self._at, weights=self._family.weights) for c in (trained.counts, trained.test))
        training, test = (curve - self._at for curve in curves)
        return training, test, np.zeros(test.shape, dtype=bool)


class SplineGaps:
    """A Cox fit on a restricted cubic spline of log(-log(1 - risk)), with follow-up cut off at the horizon.

    That is the curve of Austin, Harrell and van Klaveren (2020). Each sample places its own knots.
    """

    def __init__(self, family: Family, target: Target, at: Floats, n_knots: int) -> None:
        self._family, self._horizon, self._at, self._n_knots = family, target.at, at, n_knots
        self._follow_up = FollowUp(family.outcome, target.at)
        self._likelihood = FineGray(self._follow_up, family.weights)

    def __call__(self, trained: Trained) -> tuple[Floats, Floats, Bools]:
        known = np.isfinite(x := log_hazards(self._family, trained, self._horizon))
        x = np.where(known, x, 0)
        (training, first), (test, second) = (self._gaps(x, c * known) for c in (trained.counts, trained.test))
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
        fits = self._likelihood.solve(basis[..., :n].transpose(0, 2, 1), counts, exact_covariance=False)
        eta = (fits.coef[:, None] @ basis)[:, 0]
        with np.errstate(all="ignore"):
            eta -= (row_dots(counts, eta[:, :n]) / counts.sum(axis=1))[:, None]
            hazard = self._likelihood.baseline(eta[:, :n], counts)[:, None] * relative_hazard(eta[:, n:])
        exists = ~fits.aliased[:, 0] & (row_dots(counts, self._follow_up.time >= self._horizon) > 0)
        return np.where(exists[:, None], -np.expm1(-hazard) - self._at, np.nan), fits.diverging & exists


class GroupGaps:
    """The Kaplan-Meier risk less the mean predicted risk, in groups that lie between fixed cuts.

    `cuts` are the inner ones. A risk equal to a cut is in the higher group if `side` is "right".
    """

    def __init__(self, family: Family, target: Target, cuts: Floats, side: Literal["left", "right"]) -> None:
        self._family, self._target, self._cuts, self._side, self.n_groups = family, target, cuts, side, len(cuts) + 1
        surv, reach = family.outcome, _reach(family, target.at)
        time = surv.raw_time if family.like == "cph" else surv.time
        self._by_time = np.lexsort((~surv.event, time))
        self._case, self._followed = surv.event & (time <= reach), time >= 2 * target.at - reach

    def __call__(self, trained: Trained) -> tuple[Floats, Floats, Bools]:
        groups = self.groups(trained, [trained.counts, trained.test])
        training, test = (each["observed"] - each["predicted"] for each in groups)
        if self._family.like == "cph":
            test[trained.test @ self._family.events() < FEWEST_EVENTS] = np.nan
        return training, test, np.zeros(test.shape, dtype=bool)

    def groups(self, refits: Refits, samples: list[Floats]) -> list[dict[str, Floats]]:
        """For each set of counts: every group's rows, events, predicted and observed risk and its se, (B, groups)."""
        risk = risks(self._family, refits, self._target)
        group = self._cuts.searchsorted(risk, self._side).astype(np.min_scalar_type(self.n_groups))
        rows = self._by_time[np.argsort(group[:, self._by_time], axis=1, kind="stable")]
        cells = rows + risk.shape[1] * np.arange(len(risk))[:, None]
        group, risk, known = group.take(cells), np.nan_to_num(risk).take(cells), ~np.isnan(risk)
        return [self._product_limit((counts * known).take(cells), risk, group, rows) for counts in samples]

    def _product_limit(self, counts: Floats, risk: Floats, group: Ints, rows: Ints) -> dict[str, Floats]:
        """Rows are by group and time, events first. Taken one by one, tied events give the factor of their tie."""

        def total(values: Floats) -> Floats:
            return group_sums(values, group, self.n_groups)

        weights = self._family.weights
        weighted = counts if weights is None else counts * weights[rows]
        size, events = total(weighted), weighted * self._case[rows]
        at_risk = np.take_along_axis(np.cumsum(size, axis=1), group, axis=1) - np.cumsum(weighted, axis=1) + weighted
        # Sums of weights are rounded, so the last row of a group could seem to be more than all who are at risk.
        hazard = np.where(at_risk - events > 1e-12 * len(self._case) * events, events * reciprocal(at_risk), events > 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            survival, predicted = np.exp(total(np.log(1 - hazard))), total(weighted * risk) / size
        known = (total(counts) >= 2) & ((total(counts * self._followed[rows]) > 0) | (survival == 0))
        se = survival * np.sqrt(total(hazard * reciprocal(at_risk - events)))
        return {
            "rows": total(counts),
            "events": total(counts * self._case[rows]),
            "predicted": predicted,
            "observed": np.where(known, 1 - survival, np.nan),
            # Greenwood's does not hold under case weights.
            "se": np.where(known & (survival > 0) & (weights is None), se, np.nan),
        }
