"""The path of a stepwise selection, in many resamples at once.

A step needs only the best of its moves. So the likeliest one is fitted first, and then just those others that a bound
on the likelihood does not rule out. The path is the one that fitting them all would give.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from pyimpl.core.arrays import reciprocal, row_dots
from pyimpl.core.plans import block_size
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.newton import Solutions, invert
from pyimpl.kernels.profile import Restricted
from pyimpl.kernels.secants import MANY_TERMS, follow_secants
from pyimpl.regression.fit import Fit
from pyimpl.selection.terms import Terms, refit_each

# Bounds are eased by this much, for the rounding error in the tests that they come from.
_SLACK = 1e-3
# A term that enters and moves a linear predictor by more than this may be on its way to infinity.
_MODEST_MOVE = 4.0


class Move(NamedTuple):
    """The resamples that took a step, the term that each one added or dropped, and its new fit."""

    lines: Ints
    term: Ints
    solution: Solutions


class _Outlook(NamedTuple):
    """For each move (B, terms): the likely and the least change in deviance, and the parameters to start from.

    The `information` is that of each resample's model so far, for all parameters, each in its `unit`. `forward` takes
    those to the basis of the predictors.
    """

    likely: Floats
    least: Floats
    start: Floats
    regular: Bools
    information: Floats
    unit: Floats
    forward: Floats


@dataclass
class Path:
    """`kept` (B, terms) are the terms of each resample's model so far. `price` (B,) is that of a parameter."""

    fit: Fit
    terms: Terms
    counts: Floats
    kept: Bools
    may_drop: Bools
    may_add: Bools
    price: Floats

    def __post_init__(self) -> None:
        self.solution = self.fit.refit(self.counts, used=self.terms.used(self.kept))

    def moves(self) -> Iterator[Move]:
        """Take the steps, until no move lowers the criterion."""
        lines: Ints = np.arange(len(self.counts))
        while True:
            kept, margins = self.kept[lines], self.terms.margins
            lacking = self.may_add[lines] & ~kept
            possible = (kept & self.may_drop & ~(kept @ margins.T)) | (lacking & ~(lacking @ margins))
            lines, possible = lines[possible.any(axis=1)], possible[possible.any(axis=1)]
            if not len(lines) or not len(lines := (move := self._best(lines, possible)).lines):
                return
            self.kept[lines, move.term] ^= True
            for name, values in vars(move.solution).items():
                getattr(self.solution, name)[lines] = values
            yield move

    def _best(self, lines: Ints, possible: Bools) -> Move:
        now, each = self.solution.take(lines), np.arange(len(lines))
        outlook = self._outlook(lines, now, possible)
        cost = self.price[lines, None] * self.terms.columns.sum(axis=1) * np.where(self.kept[lines], -1, 1)
        least = np.where(possible, np.where(outlook.regular[:, None], outlook.least + cost, -np.inf), np.inf)
        first = np.zeros_like(possible)
        first[each, np.where(least < 0, outlook.likely + cost, np.inf).argmin(axis=1)] = True
        first &= least < 0
        change, place, fits = (
            np.full(possible.shape, np.inf),
            np.zeros(possible.shape, dtype=np.intp),
            list[Solutions](),
        )
        for tried in (first, ~first):
            rows, terms = np.nonzero(tried & (least < np.minimum(change.min(axis=1), 0)[:, None]))
            if not len(rows):
                continue
            place[rows, terms] = sum(len(fit.coef) for fit in fits) + np.arange(len(rows))
            fits.append(new := self._moved(lines, rows, terms, outlook))
            df = now.aliased[rows].sum(axis=1) - new.aliased.sum(axis=1)
            found = np.nan_to_num(2 * (now.loglik[rows] - new.loglik) + self.price[lines[rows]] * df, nan=np.inf)
            # A term that adds nothing to the others is never added, and is dropped before all else, the last one first.
            idle = np.where(self.kept[lines[rows], terms], -1e200 * (1 + terms), np.inf)
            change[rows, terms] = np.where(df == 0, idle, found)
        best, moving = change.argmin(axis=1), change.min(axis=1) < 0
        return Move(lines[moving], best[moving], Solutions.joined(fits or [now]).take(place[each, best][moving]))

    def _moved(self, lines: Ints, rows: Ints, terms: Ints, outlook: _Outlook) -> Solutions:
        """The fits after each move of a term in one of the `rows` of the outlook. They may lack their covariance."""
        lines, start, regular = lines[rows], outlook.start[rows, terms], outlook.regular[rows]
        used = self.terms.used(self.kept[lines] ^ (terms[:, None] == np.arange(self.kept.shape[1])))
        if start.shape[1] <= MANY_TERMS or not regular.any():
            return self._fitted(lines, used, start, regular)
        size = block_size(self.fit.n)
        blocks = (slice(first, first + size) for first in range(0, len(rows), size))
        fits = Solutions.joined([self._near(lines[at], used[at], start[at], rows[at], outlook) for at in blocks])
        if (left := ~(fits.converged & regular)).any():
            for name, values in vars(self._fitted(lines[left], used[left], start[left], regular[left])).items():
                getattr(fits, name)[left] = values
        return fits

    def _near(self, lines: Ints, used: Bools, start: Floats, rows: Ints, outlook: _Outlook) -> Solutions:
        """By secants, from the information before the move."""
        fit, now, forward = self.fit, self.solution.take(lines), outlook.forward
        held = np.pad(~used, ((0, 0), (0, fit.family.n_extra)))
        inverse, left_out = invert(outlook.information[rows], skip=held)
        whole = fit.family.objective(
            fit.predictors, self.counts[lines], fit.frame.offset if fit.frame.offset.any() else None
        )
        objective = Restricted(whole, np.zeros(start.shape), np.broadcast_to(forward.T, inverse.shape))
        reached = follow_secants(objective, np.where(held, 0, start * reciprocal(outlook.unit)), inverse)
        sound = reached.settled & (left_out == held).all(axis=1)
        if (enters := (now.aliased & ~held).any(axis=1)).any():
            before = now.coef * reciprocal(outlook.unit) @ forward
            with np.errstate(all="ignore"):
                sound &= ~enters | (whole.move(before, reached.coef @ forward - before) < _MODEST_MOVE)
        coef, unknown = reached.coef * outlook.unit, np.full(inverse.shape, np.nan)
        return replace(now, coef=coef, covariance=unknown, aliased=held, loglik=reached.loglik, converged=sound)

    def _fitted(self, lines: Ints, used: Bools, start: Floats, regular: Bools) -> Solutions:
        """From near the answer. Where that is no sure way to it, as under separation, along the family's own path."""
        if not regular.any():
            return refit_each(self.fit, self.counts, lines, used)
        fits = refit_each(self.fit, self.counts, lines, used, start)
        again = ~regular | fits.diverging | (fits.aliased[:, : used.shape[1]] & used).any(axis=1)
        if again.any():
            for name, values in vars(refit_each(self.fit, self.counts, lines[again], used[again])).items():
                getattr(fits, name)[again] = values
        return fits

    def _outlook(self, lines: Ints, now: Solutions, possible: Bools) -> _Outlook:
        """From the Wald test of each term that is in, and the score test of each that is out."""
        fit, counts, size = self.fit, self.counts[lines], now.coef.shape[1]
        found = fit.family.derivatives(fit.predictors, now.coef, counts, fit.frame.offset)
        forward = fit.family.in_basis(fit.predictors, np.eye(size), size)
        unit = reciprocal(np.linalg.norm(forward, axis=1))
        forward = forward * unit[:, None]
        information, score = forward @ np.nan_to_num(found.information) @ forward.T, found.score @ forward.T
        whole, singular = invert(np.nan_to_num(found.information), scale=found.scale)
        covariance, left_out = invert(information, skip=now.aliased)
        regular = ~(singular.any(axis=1) | now.diverging | (left_out != now.aliased).any(axis=1))
        coef, statistic = now.coef * reciprocal(unit), np.zeros(possible.shape)
        start, df = np.repeat(coef[:, None], possible.shape[1], axis=1), self.terms.columns.sum(axis=1)
        for width in np.unique(df):
            for drops in (True, False):
                rows, terms = np.nonzero(possible & regular[:, None] & (df == width) & (self.kept[lines] == drops))
                if not len(rows):
                    continue
                columns = np.nonzero(self.terms.columns[terms])[1].reshape(-1, width)
                own = rows[:, None], columns
                if drops:
                    directions: Floats = covariance[own]
                    gap: Floats = -coef[own]
                    spread = np.take_along_axis(directions, columns[:, None], axis=2)
                else:
                    directions = np.eye(size)[columns] - (information @ covariance)[own]
                    spread, gap = directions @ information[own].mT, row_dots(directions, score[rows, None])
                weights = row_dots(invert(spread)[0], gap[:, None])
                statistic[rows, terms] = np.maximum(row_dots(weights, gap), 0)
                start[rows, terms] += (weights[:, None] @ directions)[:, 0]
        p, rate = fit.frame.x.shape[1], np.full(len(lines), np.inf)
        if np.isfinite(fit.family.bend):
            rate = fit.family.bend * np.sqrt((fit.predictors.squares(whole[:, :p, :p]) * (counts > 0)).max(axis=1))
        kept = self.kept[lines]
        least = np.where(kept, _least_loss(statistic, rate[:, None]), -_most_gain(statistic, rate[:, None]))
        likely = np.where(kept, statistic, -statistic)
        return _Outlook(likely, least - _SLACK, start * unit, regular, information, unit, forward)


def _least_loss(wald: Floats, rate: Floats) -> Floats:
    """In deviance. At t standard errors from the estimate, the curvature is at least exp(-rate t) of its own there.

    That holds for logistic and Cox regression (Bach, Electron J Stat 2010). With an infinite rate nothing is known.
    """
    with np.errstate(all="ignore"):
        reach = rate * np.sqrt(wald * (1 - _SLACK))
        return np.where(np.isfinite(rate) & (rate > 0), 2 * (np.expm1(-reach) + reach) / rate**2, 0)


def _most_gain(score: Floats, rate: Floats) -> Floats:
    """In deviance, by the same bound."""
    with np.errstate(all="ignore"):
        reach = rate * np.sqrt(score * (1 + _SLACK))
        return np.where((reach < 1) & (rate > 0), 2 * (reach + special.xlog1py(1 - reach, -reach)) / rate**2, np.inf)
