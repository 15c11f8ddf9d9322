"""What a Cox fit's risk sets say time by time: sums with a weight for each tie, and curves of cumulative hazard."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from pyimpl.core.arrays import reciprocal, row_dots
from pyimpl.core.resampling import ones
from pyimpl.core.types import Floats, Ints
from pyimpl.kernels.partial_likelihood import AtEstimate, relative_hazard
from pyimpl.kernels.predictors import pieces


class TimeByTime(AtEstimate):
    """There are n rows and p columns. `g` (ties,) is a function of time."""

    def information(self, g: Floats) -> Floats:
        """The sum over events of g times the covariance of the columns in their risk set, (p, p)."""
        timed, slots = self._times(g), self._slots
        (at_risk, tied), (c0, c1, c2) = (sums[:, 0] for sums in self._sums), timed._squares
        cross = (at_risk[slots.shared[0][:, 0]] * c1).T @ tied
        means = (at_risk * c0).T @ at_risk - cross - cross.T + (tied * c2).T @ tied
        x, expected = self._centred, (self._weights * timed.expected())[:, None]
        information: Floats = sum((x[rows] * expected[rows]).T @ x[rows] for rows in pieces(*x.shape)) - means
        return information

    def timed_score(self, g: Floats) -> Floats:
        """Each row's part in the score of the columns times g, (n, p), not multiplied by its case weight."""
        timed, at_event = self._times(g), np.append(g, 0)[self._likelihood.sets.tie_of_row]
        score: Floats = timed.score() - timed.schoenfeld() + at_event[:, None] * self.schoenfeld()
        return score

    def curves(
        self,
        runs: Sequence[Ints],
        new: Floats,
        covariance: Floats,
        *,
        path: tuple[Floats, Floats] | None = None,
        clusters: tuple[Ints, Floats] | None = None,
    ) -> tuple[Floats, Floats]:
        """A cumulative hazard (T,) at a linear predictor of 0, and the variance (m, T) of its log at rows `new` (m, p).

        It is summed over the T ties of the `runs`, each of which goes forward in time through neighbouring ties of one
        stratum. A `path` adds its own linear predictor (T,) and columns (T, p) at each. `clusters` is for a sandwich,
        as in `log_hazard_se`.
        """
        steps = self._steps[np.concatenate(runs)]
        ratio, sums = relative_hazard(np.zeros(len(steps)) if path is None else path[0]), steps[:, 2:]
        if path is None:
            new = new - self._center
        else:
            sums = sums - (path[1] - self._center) * steps[:, :1]
        hazard, squares = np.cumsum(ratio * steps[:, 0]), steps[:, 1]
        # The gradient of the log hazard by the coefficients is the new row less these means.
        means = np.cumsum(ratio[:, None] * sums, axis=0) / hazard[:, None]
        noise, cross = np.cumsum(ratio**2 * squares), np.zeros(means.shape)
        if clusters is not None:
            noise, cross = self._sandwich(runs, ratio, ratio * squares, *clusters)
        slopes = cross / hazard[:, None] - means @ covariance
        of_time = noise / hazard**2 - row_dots(means, slopes + cross / hazard[:, None])
        return hazard, of_time + 2 * new @ slopes.T + row_dots(new @ covariance, new)[:, None]

    def _sandwich(
        self, runs: Sequence[Ints], ratio: Floats, squares: Floats, cluster: Ints, influence: Floats
    ) -> tuple[Floats, Floats]:
        """At each tie, the sums over clusters of A^2 and of A times their `influence`. A is theirs on the hazard.

        With V the running sum of `squares`, A = a - b V, where a and b change only as a row comes or goes. So the sums
        follow from those changes, with no table of clusters by ties.
        """
        sets, running, size = self._likelihood.sets, np.append(0, np.cumsum(squares)), len(squares)
        changes, done, ends = [], 0, sets.ends
        for ties in filter(len, runs):
            rows = np.flatnonzero((sets.tie_of_row <= ties[0]) & (ends > ties[-1]) & (ends > sets.tie_of_row))
            first = done + np.maximum(ties[0] + 1 - ends[rows], 0)
            last = done + ties[0] - np.maximum(sets.tie_of_row[rows], ties[-1])
            score, own = (self._weights * self._hazard)[rows], self._own[rows] * (sets.tie_of_row[rows] >= ties[-1])
            changes += [
                (cluster[rows], first, score * running[first], score),
                (cluster[rows], last, own * ratio[last] - score * running[last + 1], -score),
            ]
            done += len(ties)
        if not changes:
            return np.zeros(0), np.zeros((0, influence.shape[1]))
        who, when, to_a, to_b = map(np.concatenate, zip(*changes, strict=True))
        order = np.lexsort((when, who))
        who, when, to_a, to_b = who[order], when[order], to_a[order], to_b[order]
        a, b = (_earlier_sums(values, who) for values in (to_a, to_b))
        products = to_a * (2 * a + to_a), a * to_b + b * to_a + to_a * to_b, to_b * (2 * b + to_b)
        aa, ab, bb = (np.cumsum(np.bincount(when, values, size)) for values in products)
        with_a, with_b = (
            np.cumsum(coo_array((values, (when, who)), (size, len(influence))) @ influence, axis=0)
            for values in (to_a, to_b)
        )
        v = running[1:]
        return aa - 2 * v * ab + v**2 * bb, with_a - v[:, None] * with_b

    def _times(self, g: Floats) -> Self:
        """With each tie's part in the expected events multiplied by g."""
        timed, by_place = copy.copy(self), self._slots.by_place(g[:, None])

        def weighted(terms: list[Floats]) -> list[Floats]:
            return [terms[0] * by_place, *(values * by_place[self._slots.shared] for values in terms[1:])]

        timed._jumps, timed._squares = weighted(self._jumps), weighted(self._squares)
        return timed

    @cached_property
    def _weights(self) -> Floats:
        weights: Floats = self._likelihood.weighted(ones(len(self._centred)))[0]
        return weights

    @cached_property
    def _own(self) -> Floats:
        """What each row's event adds to the jump of the baseline at its tie."""
        sets, slots = self._likelihood.sets, self._slots
        share = self._steps[:, 0] * reciprocal(sets.events(self._weights[None]))[:, 0]
        of_tied = slots.spread(0 * self._squares[0], self._squares[1])[0]
        own: Floats = self._weights * (sets.event * np.append(share, 0)[sets.tie_of_row] - self._hazard * of_tied)
        return own


def _earlier_sums(values: Floats, group: Ints) -> Floats:
    """For values in the order of their groups, the sum of those before each in its own."""
    sums: Floats = pd.Series(values).groupby(group).cumsum().to_numpy() - values
    return sums
