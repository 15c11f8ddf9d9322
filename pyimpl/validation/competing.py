"""The indexes and the groups of a fit whose risks other events compete with (van Geloven et al. 2022)."""

from __future__ import annotations

from typing import Literal

import numpy as np

from pyimpl.core.arrays import group_sums, reciprocal, row_dots
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.fine_gray import FineGray
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.kernels.likelihood import Likelihood
from pyimpl.kernels.pairs import Pairs
from pyimpl.kernels.separation import separated
from pyimpl.models.competing import of_cause
from pyimpl.regression.family import Family, Refits, Target
from pyimpl.regression.fit import Fit
from pyimpl.survival import aalen_johansen
from pyimpl.validation.curves import log_hazards, risks
from pyimpl.validation.indexes import is_calibrated
from pyimpl.validation.refits import Trained


def slope_names(fit: Fit) -> list[str]:
    """The index that is the calibration slope of each of its linear predictors."""
    return ["Slope"] if len(fit.parts) == 1 else [of_cause("Slope", cause) for cause in fit.outcome.causes]


class CompetingIndexes:
    """Dxy is 2 C - 1 for Wolbers's C, and O:E has the Aalen-Johansen risk. B is the Brier score by censoring weights.

    Each linear predictor has the slope of its own likelihood. With several, "Slope" is that of a Fine-Gray fit on
    log(-log(1 - risk)). Without a `target`, whatever needs a risk is left out.
    """

    def __init__(self, fit: Fit, target: Target | None) -> None:
        self._fit, self._family, self._horizon = fit, fit.family, np.inf if target is None else target.at
        self._several, self._follow_up = len(fit.parts) > 1, FollowUp(fit.outcome, self._horizon)
        self._pairs = Pairs(fit.family.ranking()[0], self._follow_up.case)
        self._by_horizon = FineGray(self._follow_up, fit.family.weights)
        if target is None:
            self.names = ([] if self._several or fit.frame.design.strata else ["Dxy"]) + slope_names(fit)
        else:
            self.names = list(dict.fromkeys(["Dxy", "Slope", "O:E", "B", *slope_names(fit)]))

    def __call__(self, trained: Trained) -> tuple[Floats, Floats, Bools]:
        (training, first), (test, second) = self._tables(trained, [trained.counts, trained.test])
        return training, test, first | second

    def apparent(self, whole: Trained) -> Floats:
        values: Floats = self._tables(whole, [whole.counts])[0][0][0]
        return values

    @np.errstate(all="ignore")
    def _tables(self, trained: Trained, samples: list[Floats]) -> list[tuple[Floats, Bools]]:
        """For the training rows and any others: the values (B, names), and those that are infinite."""
        family, tables, never = self._family, [], np.zeros(len(trained.eta), dtype=bool)
        score = trained.eta if self._horizon == np.inf else log_hazards(family, trained, self._horizon)
        parts = list(zip(slope_names(self._fit), self._fit.parts, family.linear_predictors(trained), strict=True))
        for counts in samples:
            known, slopes, found = counts * ~np.isnan(score), {}, {}
            for name, part, eta in parts:
                as_fitted = counts is trained.counts and is_calibrated(part)
                slopes[name] = (_unit(eta), never) if as_fitted else _slope(part.family, eta, counts)
            if "Dxy" in self.names:
                # Without strata, the linear predictor also tells apart the risks that round to 1.
                ranked = score if self._several or self._fit.frame.design.strata else trained.eta
                found["Dxy"] = 2 * self._pairs.harrell(np.nan_to_num(ranked), family.weighted(known)) - 1
            if self._horizon < np.inf:
                found |= self._of_risks(np.nan_to_num(-np.expm1(-np.exp(score))), family.weighted(known))
                if self._several:
                    finite = np.isfinite(score)
                    slopes["Slope"] = _slope(self._by_horizon, np.where(finite, score, 0), counts * finite)
            cells = [slopes[name] if name in slopes else (found[name], never) for name in self.names]
            values, infinite = (np.column_stack(columns) for columns in zip(*cells, strict=True))
            tables.append((values, infinite))
        return tables

    def _of_risks(self, risk: Floats, rows: Floats) -> dict[str, Floats]:
        follow_up, size = self._follow_up, rows.sum(axis=1)
        observed, told = follow_up.risk(rows), follow_up.case | follow_up.competing | follow_up.late
        errors = row_dots(rows * told * reciprocal(follow_up.uncensored(rows)), (follow_up.case - risk) ** 2)
        return {"O:E": observed * size / row_dots(rows, risk), "B": np.where(np.isnan(observed), np.nan, errors / size)}


def _unit(eta: Floats) -> Floats:
    """A model that was left with no term has no slope."""
    return np.where(np.ptp(eta, axis=1) > 0, 1.0, np.nan)


def _slope(likelihood: Likelihood, eta: Floats, counts: Floats) -> tuple[Floats, Bools]:
    line = likelihood.solve(eta[..., None], counts, exact_covariance=False)
    exists = ~line.aliased[:, 0]
    return np.where(exists, line.coef[:, 0], np.nan), separated(likelihood, line, eta[..., None], counts, among=exists)


class IncidenceGaps:
    """As `GroupGaps`, with the Aalen-Johansen risk of each group."""

    def __init__(self, family: Family, target: Target, cuts: Floats, side: Literal["left", "right"]) -> None:
        self._family, self._target, self._cuts, self._side, self.n_groups = family, target, cuts, side, len(cuts) + 1
        self._follow_up = FollowUp(family.outcome, target.at)

    def __call__(self, trained: Trained) -> tuple[Floats, Floats, Bools]:
        placed = self._placed(trained)
        found = (self._groups(*placed, counts) for counts in (trained.counts, trained.test))
        training, test = (each["observed"] - each["predicted"] for each in found)
        return training, test, np.zeros(test.shape, dtype=bool)

    def groups(self, refits: Refits, samples: list[Floats]) -> list[dict[str, Floats]]:
        """Of the data as they are: every group's rows, events, predicted and observed risk and its se, (1, groups)."""
        (risk, group), surv, weights = self._placed(refits), self._family.outcome, self._family.weights
        found, se = self._groups(risk, group, samples[0]), np.full((1, self.n_groups), np.nan)
        for k in np.flatnonzero(found["observed"][0] > 0):
            rows = (group[0] == k) & ~np.isnan(risk[0])
            curve = aalen_johansen(surv[rows], weights=None if weights is None else weights[rows])
            se[0, k] = curve.at(min(self._target.at, surv.time[rows].max()))["se"].item()
        return [found | {"se": se}]

    def _placed(self, refits: Refits) -> tuple[Floats, Ints]:
        risk = risks(self._family, refits, self._target)
        return risk, self._cuts.searchsorted(risk, self._side)

    def _groups(self, risk: Floats, group: Ints, counts: Floats) -> dict[str, Floats]:
        counts = counts * ~np.isnan(risk)
        weighted, case = self._family.weighted(counts), self._follow_up.case
        rows, events, size, expected = (
            group_sums(values, group, self.n_groups)
            for values in (counts, counts * case, weighted, weighted * np.nan_to_num(risk))
        )
        observed = np.column_stack([self._follow_up.risk(weighted * (group == k)) for k in range(self.n_groups)])
        predicted = expected / np.where(size > 0, size, np.nan)
        return {
            "rows": rows,
            "events": events,
            "predicted": predicted,
            "observed": np.where(rows > 1, observed, np.nan),
        }
