"""The partial likelihood of the risk by a horizon: Cox's, or with competing events that of Fine and Gray (1999).

A row with a competing event at T stays in the risk set of each later time t, with the weight G(t-) / G(T-) that it
would still be followed. G is the Kaplan-Meier curve of censoring in the same resample, and in the row's group.
"""

from __future__ import annotations

import numpy as np

from pyimpl.core.arrays import group_sums, reciprocal, row_dots
from pyimpl.core.columns import split_rows
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.kernels.life_table import LifeTable
from pyimpl.kernels.newton import Rule, Trial
from pyimpl.kernels.partial_likelihood import AtEstimate, PartialLikelihood
from pyimpl.kernels.predictors import Predictors
from pyimpl.kernels.risk_sets import Denominators, RowCells


class FineGray(PartialLikelihood):
    """Follow-up cut off at its horizon. With no competing event this is the Cox model.

    Ties are those of survival::finegray and coxph.
    """

    def __init__(self, follow_up: FollowUp, weights: Floats | None = None) -> None:
        super().__init__(np.minimum(follow_up.time, follow_up.horizon), follow_up.case, weights=weights)
        self.follow_up, self._competing = follow_up, CompetingRows(self, follow_up, censoring_weights=weights)

    def baseline(self, eta: Floats, counts: Floats) -> Floats:
        """The cumulative hazard by the horizon, (B,), of a row with a linear predictor of 0."""
        hazard: Floats = self.hazard_jumps(eta, counts).sum(axis=1)
        return hazard

    def log_hazard(self, x: Floats, coef: Floats, covariance: Floats, new: Floats) -> tuple[Floats, Floats]:
        """The log cumulative hazard at the rows of `new` (m, p), and its standard error.

        `coef` (p,) and `covariance` are those of a fit to x (n, p), on the data as they are.
        """
        center, stratum = x.mean(axis=0), np.zeros(len(new), dtype=np.intp)
        eta = (x - center) @ coef
        se = AtEstimate(self, x, eta).log_hazard_se(covariance, new, stratum, np.inf)
        return np.log(self.baseline(eta[None], np.ones((1, len(x))))) + (new - center) @ coef, se

    def denominators(self, counts: Floats) -> Denominators:
        return self._competing.denominators(counts)


def crr_rule(predictors: Predictors, size: int) -> Rule:
    """crr stops once each score, times its coefficient if that is over 1, is under a millionth of the likelihood."""
    shape = size, predictors.n_terms, predictors.n_terms
    transform, loadings = np.broadcast_to(predictors.transform, shape), np.broadcast_to(predictors.loadings, shape)

    def arrives(lines: Ints, coef: Floats, loglik: Floats, score: Floats) -> Bools:
        sizes = np.maximum(np.abs(row_dots(transform[lines], coef[:, None])), 1)
        slopes = np.abs(row_dots(loadings[lines].mT, score[:, None]))
        level: Bools = (slopes * sizes).max(axis=1, initial=0) < 1e-6 * np.maximum(np.abs(loglik), 1)
        return level

    return Rule(accepts=_gains_enough, max_iterations=20, max_refusals=21, arrives=arrives)


def _gains_enough(trial: Trial) -> Bools:
    return trial.gain >= 1e-4 * row_dots(trial.step, trial.score)


class CompetingRows:
    """What keeps the rows with a competing event in the risk sets of a likelihood.

    Each `group` has a curve of censoring. At a tied time, events leave its risk set first, as in survival::finegray,
    or with `like_crr` they do not.
    """

    def __init__(
        self,
        likelihood: PartialLikelihood,
        follow_up: FollowUp,
        group: Ints | None = None,
        *,
        censoring_weights: Floats | None,
        like_crr: bool = False,
    ) -> None:
        sets, self.weights, self.like_crr = likelihood.sets, censoring_weights, like_crr
        self.sets, self.case_weights, self.efron = sets, likelihood.weights, likelihood.efron
        self.groups: list[_Group] = []
        if not follow_up.competing.any():
            return
        first, end = (sets.tie_stratum.searchsorted(likelihood.stratum, side) for side in ("left", "right"))
        joined = np.minimum(sets.tie_of_row, end)
        # Such a row is at risk again at the ties of its stratum that come before the one that it joins.
        exits = np.where(follow_up.competing & (joined > first), joined, 0)
        members = [np.arange(sets.n)] if group is None else split_rows(group, "censoring_group")
        self.groups = [_Group(follow_up, rows, exits) for rows in members if exits[rows].any()]

    def denominators(self, counts: Floats) -> Denominators:
        if self.groups:
            return WithCompeting(self, counts)
        return Denominators(self.sets, counts, self.case_weights, efron=self.efron)


class _Group:
    """Rows that share a curve of censoring. `exits` is 0 for all other rows."""

    def __init__(self, follow_up: FollowUp, rows: Ints, exits: Ints) -> None:
        self.rows, self.censored, self.exits = rows, ~(follow_up.case | follow_up.competing)[rows], np.zeros_like(exits)
        self.life = follow_up.life if len(rows) == len(exits) else LifeTable(follow_up.time[rows])
        self.exits[rows] = exits[rows]

    def uncensored(self, counts: Floats, like_crr: bool) -> Floats:
        """G just before each of the group's times, and after the last, (B, K + 1). It is 0 once no one is followed."""
        life, counts = self.life, counts.take(self.rows, axis=1)
        curve = (life.survival if like_crr else life.censoring_survival)(counts, self.censored)
        before = np.zeros((len(counts), len(life.times) + 1))
        before[:, 0], before[:, 1:-1] = 1, curve[:, :-1]
        before[:, :-1] *= life.at_risk(counts) > 0
        return before


class _Returned:
    """The part of the risk sets that is made of one group's earlier competing events."""

    def __init__(self, slots: WithCompeting, group: _Group, uncensored: Floats, cells: Ints) -> None:
        self.group, self._exits = group, RowCells(cells, group.exits, slots.n_places + 1)
        self._at_tie = slots.by_place(uncensored.take(group.life.times.searchsorted(slots.sets.tie_time), axis=1).T)
        self._at_exit = np.zeros((len(uncensored), slots.sets.n))
        self._at_exit[:, group.rows] = reciprocal(uncensored.take(group.life.step, axis=1))

    def sums(self, slots: Denominators, score: Floats, z: Floats | None) -> Floats:
        earlier = self._exits.sums(score * self._at_exit, z)[1:]
        # A row with no later tie in its resample has landed on the empty place of the stratum before.
        earlier[slots.weight == 0] = 0
        slots.accumulate(earlier, forward_in_time=True)
        earlier *= self._at_tie if z is None else self._at_tie[..., None]
        return earlier

    def spread(self, slots: Denominators, at_risk: Floats) -> Floats:
        at_tie, at_exit = (
            values.reshape(values.shape + (1,) * (at_risk.ndim - 2)) for values in (self._at_tie, self._at_exit)
        )
        later = np.concatenate([np.zeros((1, *at_risk.shape[1:])), slots.accumulate(at_risk * at_tie)])
        later[1:][slots.weight == 0] = 0
        by_row = self._exits.by_row(later)
        by_row *= at_exit
        return by_row


class WithCompeting(Denominators):
    """Risk sets that also hold the rows whose competing event came earlier."""

    def __init__(self, rows: CompetingRows, counts: Floats) -> None:
        super().__init__(rows.sets, counts, rows.case_weights, efron=rows.efron)
        self._weighted = counts if rows.weights is None else counts * rows.weights
        # Cell 0 has the rows that do not return. That of a tie follows its place, or the nearest later in time.
        cells = np.vstack([np.zeros(self.size, dtype=np.intp), self.place[:-1] + self._present])
        self._returned = [
            _Returned(self, group, group.uncensored(self._weighted, rows.like_crr), cells) for group in rows.groups
        ]

    def sums(self, score: Floats, z: Floats | None = None) -> tuple[Floats, Floats]:
        at_risk, tied = super().sums(score, z)
        for part in self._returned:
            at_risk += part.sums(self, score, z)
        return at_risk, tied

    def spread(self, at_risk: Floats, tied: Floats) -> Floats:
        by_row = super().spread(at_risk, tied)
        for part in self._returned:
            by_row += part.spread(self, at_risk)
        return by_row

    def through_censoring(self, score: Floats, by_place: Floats, z: Floats | None = None) -> Floats:
        """Each row's influence (n, m) on a sum over the places of a single resample, through the estimate of G.

        The sum is of `by_place` (places, 1, m or 1) times their `sums` of `score`, or of it times z (n, m).
        A censoring at u lowers the weight of each row that had left before u, in each risk set from u on (Fine and
        Gray 1999, appendix). As in crr, only the risk sets of a group's own events count for its curve.
        """
        sets, weighted, place = self.sets, self._weighted, self.place[:-1, 0]
        influence = np.zeros((sets.n, by_place.shape[2] if z is None else z.shape[1]))
        for part in self._returned:
            rows, life, censored = part.group.rows, part.group.life, part.group.censored
            inside, size = np.isin(np.arange(sets.n), rows), len(life.times) + 1
            own = by_place * self.by_place(sets.events(weighted * inside) / sets.events(weighted))[..., None]
            of_rows = part.spread(self, own)[0, rows] * score[0, rows, None] * (1 if z is None else z[rows])
            of_ties = (part.sums(self, score, z).reshape(self.n_places, 1, -1) * own)[place, 0]
            # Of the pairs whose row left before u, take away those whose risk set came before u too.
            changes = group_sums(of_rows.T, life.step + 1, size)
            changes -= group_sums(of_ties.T, life.times.searchsorted(sets.tie_time, "right"), size)
            at_risk, leaving = life.at_risk(weighted[:, rows]), life.totals(weighted[:, rows] * censored)
            at_stake = np.cumsum(changes[:, :-1], axis=1) / at_risk
            expected = np.cumsum(at_stake * (leaving / at_risk), axis=1)
            influence[rows] = expected.T[life.step] - censored[:, None] * at_stake.T[life.step]
        return influence
