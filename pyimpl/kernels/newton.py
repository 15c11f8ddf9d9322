"""Newton's method, for many replicates at once. Arrays have one line for each of B replicates, and p terms."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from pyimpl.core.types import Bools, Floats, Ints

# An information matrix is singular where a pivot is this small beside its largest diagonal element.
_SINGULAR = 1e-12
# Where the likelihood has no maximum, every Newton step moves some linear predictor by 1 or more.
DIVERGING_STEP = 0.5
# Up to this many terms, sweeping all replicates together is faster than a call of LAPACK for each.
_SWEPT_TERMS = 12
# A rule that goes by the score is not believed while the next step would move a linear predictor by more than this.
_NEAR = 0.05


class Derivatives(NamedTuple):
    """The gradient (B, p), and minus the second derivatives (B, p, p).

    `scale` (B,) is the size of the terms whose difference is the information, if it is one. Where the information is
    not positive definite, a step is taken with what `stand_in` gives.
    """

    score: Floats
    information: Floats
    scale: Floats | None = None
    stand_in: Callable[[], Floats] | None = None


class Point(NamedTuple):
    """An objective's value (B,). Its derivatives cost more, and are not always needed.

    `score` gives the first of them alone, where that saves most of the cost.
    """

    loglik: Floats
    derivatives: Callable[[], Derivatives]
    score: Callable[[], Floats] | None = None


class Objective(ABC):
    """What is maximised in each replicate."""

    @abstractmethod
    def at(self, coef: Floats) -> Point: ...

    @abstractmethod
    def take(self, lines: Bools) -> Self:
        """The same, for the replicates that are still iterating."""

    def move(self, coef: Floats, step: Floats) -> Floats:
        """The size of a step, (B,). A regression gives the largest change that it makes to a linear predictor."""
        size: Floats = np.abs(step).max(axis=1, initial=0)
        return size


class Trial(NamedTuple):
    """A `step` of the replicates `lines`, from a point with that `score`, after so many `refusals` in a row."""

    lines: Ints
    before: Floats
    after: Floats
    step: Floats
    score: Floats
    refusals: Ints

    @property
    def gain(self) -> Floats:
        return self.after - self.before


def _has_no_gain(trial: Trial) -> Bools:
    level: Bools = np.abs(trial.gain) < 1e-12 * (1 + np.abs(trial.before))
    return level & np.equal(trial.refusals, 0)


def _is_no_worse(trial: Trial) -> Bools:
    return trial.gain >= -1e-12 * np.abs(trial.before)


def _halved(step: Floats, refusals: Ints) -> Floats:
    return step / 2


@dataclass(frozen=True)
class Rule:
    """When a step is the last, when it is taken, and what is tried in place of one that is not.

    By default the search goes on to the maximum. R's functions stop short of it, each in its own way, so their digits
    need their rule. Some count a refused step as an iteration, and glm's covariance `lags` one step behind. A search
    also ends where it `arrives`, which is judged by the replicates' lines, coefficients, log-likelihood and score.
    A term is aliased where its pivot is at most the share `singular` of the information.
    """

    settles: Callable[[Trial], Bools] = _has_no_gain
    accepts: Callable[[Trial], Bools] = _is_no_worse
    shortened: Callable[[Floats, Ints], Floats] = _halved
    max_iterations: int = 100
    max_refusals: int = 40
    counts_refusals: bool = False
    lags: bool = False
    arrives: Callable[[Ints, Floats, Floats, Floats], Bools] | None = None
    singular: float = _SINGULAR


def _gains_a_share(trial: Trial) -> Bools:
    """Of what the slope promises (Armijo 1966). A step that overshoots to where the likelihood is flat does not."""
    gains: Bools = trial.gain >= 0.25 * (trial.score * trial.step).sum(axis=1)
    return gains | _has_no_gain(trial)


CAUTIOUS = Rule(accepts=_gains_a_share)


@dataclass(frozen=True, eq=False)
class Solutions:
    """One fit per replicate. An aliased term has coefficient and covariance 0, as it has in R's predictions."""

    coef: Floats
    covariance: Floats
    aliased: Bools
    loglik: Floats
    iterations: Ints
    converged: Bools
    last_step: Floats
    """The `move` of the Newton step at which the fit stopped."""

    @property
    def diverging(self) -> Bools:
        """Whether a coefficient was still on its way to infinity."""
        return ~self.converged | (self.last_step > DIVERGING_STEP)

    def take(self, lines: Bools | Ints) -> Solutions:
        return Solutions(*(getattr(self, field.name)[lines] for field in fields(self)))

    @staticmethod
    def joined(parts: Sequence[Solutions]) -> Solutions:
        """The replicates of one after those of the other."""
        return Solutions(
            *(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Solutions))
        )

    def put(self, lines: Bools, others: Solutions) -> None:
        """Replace some replicates by the same ones of `others`."""
        for field in fields(self):
            getattr(self, field.name)[lines] = getattr(others, field.name)[lines]


def maximise(
    objective: Objective,
    start: Floats,
    rule: Rule,
    *,
    transform: Floats | None = None,
    first: Point | None = None,
    exact_covariance: bool = True,
) -> Solutions:
    """From `start` (B, p). A term about which there is no information at the start is aliased, and is not moved.

    `transform` (1 or B, p, p) is upper triangular, and takes the objective's coefficients to those that are wanted.
    `first` takes the place of the objective at the start. Without `exact_covariance`, the covariance may be that from
    before the last step, which saves its derivatives.
    """
    with np.errstate(all="ignore"):
        search = _Search(objective, start, rule, first or objective.at(start), exact_covariance)
        while search.lines.size and rule.max_iterations:
            search.advance()
        return search.solutions() if transform is None else search.transformed(transform)


class _Search:
    """Every array has all replicates. `lines` are those that are still iterating, and that the objective is for."""

    def __init__(self, objective: Objective, start: Floats, rule: Rule, first: Point, exact_covariance: bool) -> None:
        self.objective, self.rule, self.exact_covariance = objective, rule, exact_covariance
        size, found = len(start), first.derivatives()
        self.lines, self.coef, self.loglik = np.arange(size), start.astype(float), first.loglik.copy()
        self.first_information = found.information if found.stand_in is None else found.stand_in()
        self.first_inverse, self.aliased = invert(self.first_information, scale=found.scale, tolerance=rule.singular)
        if found.stand_in is not None and self.aliased.any():
            self._confirm_aliased(found)
        self.score, self.inverse = found.score.copy(), self.first_inverse.copy()
        self.step = (self.inverse @ self.score[..., None])[..., 0]
        self.iterations, self.refusals = np.zeros((2, size), dtype=np.intp)
        self.converged, self.flat = np.zeros((2, size), dtype=bool)
        self.last_step = np.zeros(size)
        if found.stand_in is not None:
            self._aim(found, np.ones(size, dtype=bool))

    def advance(self) -> None:
        """Try a step; take it and find the next, or shorten it; and stop the replicates that are done."""
        lines, rule = self.lines, self.rule
        coef, step = self.coef[lines], self.step[lines]
        point = self.objective.at(coef + step)
        trial = Trial(lines, self.loglik[lines], point.loglik, step, self.score[lines], self.refusals[lines])
        settled = np.isfinite(point.loglik) & rule.settles(trial)
        taken = settled | (np.isfinite(point.loglik) & rule.accepts(trial))
        move = None
        if settled.all() and not (rule.lags or self.exact_covariance):
            move = self.objective.move(coef, step)
        lagging = rule.lags & (settled | (self.iterations[lines] + 1 >= rule.max_iterations))
        if (move is None or (move > DIVERGING_STEP).any()) and (taken & ~lagging).any():
            found, move = point.derivatives(), None
            usable = lagging | np.isfinite(found.information.sum(axis=(1, 2)))
            settled, taken = settled & usable, taken & usable
            self._aim(found, taken & ~lagging)
        self.coef[lines[taken]] += step[taken]
        self.loglik[lines[taken]] = point.loglik[taken]
        self.refusals[lines] = np.where(taken, 0, trial.refusals + 1)
        if not taken.all():
            self.step[lines[~taken]] = rule.shortened(step[~taken], self.refusals[lines[~taken]])
        self.iterations[lines] += taken | rule.counts_refusals
        if rule.arrives is not None and move is None:
            move = self.objective.move(self.coef[lines], self.step[lines])
            level = rule.arrives(lines, self.coef[lines], self.loglik[lines], self.score[lines])
            settled = settled | (taken & level & (move < _NEAR))
        self._stop(settled, move)

    def solutions(self) -> Solutions:
        # A step can overshoot to where the likelihood is flat to rounding, and there no next step is taken.
        last_step = np.where(self.flat, np.inf, self.last_step)
        return Solutions(self.coef, self.inverse, self.aliased, self.loglik, self.iterations, self.converged, last_step)

    def transformed(self, transform: Floats) -> Solutions:
        """A term that only one resample aliases is spread over the basis.

        Its coefficient is brought to 0 by a move along the directions in which that likelihood is flat.
        """
        transform, p = np.broadcast_to(transform, self.inverse.shape).copy(), self.coef.shape[1]
        spread = self.aliased & transform.any(axis=1)
        for line in np.flatnonzero(spread.any(axis=1)):
            own, terms = transform[line], spread[line]
            flat = own @ (np.eye(p) - self.first_inverse[line] @ self.first_information[line])[:, terms]
            own -= flat @ np.linalg.solve(flat[terms], own[terms])
        transform[self.aliased] = 0
        coef, covariance = (transform @ self.coef[..., None])[..., 0], transform @ self.inverse @ transform.mT
        return replace(self.solutions(), coef=coef, covariance=covariance)

    def _confirm_aliased(self, found: Derivatives) -> None:
        """A stand-in made of scores knows nothing of a term whose only row the start fits exactly."""
        inverse, singular = invert(found.information, scale=found.scale, tolerance=self.rule.singular)
        self.aliased &= singular
        own = (singular == self.aliased).all(axis=1)[:, None, None]
        self.first_information = np.where(own, found.information, self.first_information)
        self.first_inverse = np.where(own, inverse, self.first_inverse)

    def _aim(self, found: Derivatives, which: Bools) -> None:
        """Find the next step of some of the replicates that are still iterating."""
        lines, tolerance = self.lines[which], self.rule.singular
        direction, left_out = invert(found.information[which], skip=self.aliased[lines], tolerance=tolerance)
        self.score[lines], self.inverse[lines] = found.score[which], direction
        self.flat[lines] = flat = (left_out != self.aliased[lines]).any(axis=1)
        if found.stand_in is not None and flat.any():
            stand_in = found.stand_in()[which][flat]
            direction[flat] = invert(stand_in, skip=self.aliased[lines[flat]], tolerance=tolerance)[0]
        self.step[lines] = (direction @ found.score[which][..., None])[..., 0]

    def _stop(self, settled: Bools, move: Floats | None) -> None:
        lines, rule = self.lines, self.rule
        done = settled | (self.iterations[lines] >= rule.max_iterations) | (self.refusals[lines] >= rule.max_refusals)
        if done.any():
            move = self.objective.move(self.coef[lines], self.step[lines]) if move is None else move
            self.converged[lines], self.last_step[lines], self.lines = settled, move, lines[~done]
            self.objective = self.objective if done.all() else self.objective.take(~done)


def invert(
    matrices: Floats, *, skip: Bools | None = None, scale: Floats | None = None, tolerance: float = _SINGULAR
) -> tuple[Floats, Bools]:
    """Inverses of symmetric matrices (B, p, p), and the terms (B, p) that are singular given those before them.

    Those terms, and any in `skip`, get rows and columns of 0. Pivots are judged against `scale` (B,).
    """
    size, p = matrices.shape[:2]
    diagonal = np.diagonal(matrices, axis1=1, axis2=2)
    floor = tolerance * (diagonal.max(axis=1, initial=0) if scale is None else scale)
    used = diagonal > floor[:, None] if skip is None else (diagonal > floor[:, None]) & ~skip
    if p > _SWEPT_TERMS:
        both = used[:, None] & used[..., None]
        with contextlib.suppress(np.linalg.LinAlgError):
            factors = np.linalg.cholesky(matrices if used.all() else np.where(both, matrices, np.eye(p)))
            if ((np.diagonal(factors, axis1=1, axis2=2) ** 2 > floor[:, None]) | ~used).all():
                for factor in factors:
                    factor[:] = lapack.dtrtri(factor.T, overwrite_c=True)[0].T
                return factors.mT @ factors * both, ~used
    swept = matrices.transpose(1, 2, 0).copy()
    for k in range(p):
        column = swept[k].copy()
        used[:, k] &= column[k] > floor
        reciprocal = np.divide(1, column[k], out=np.zeros(size), where=used[:, k])
        scaled = column * reciprocal
        swept -= column[:, None] * scaled
        swept[k] = swept[:, k] = scaled
        swept[k, k] = -reciprocal
    return -swept.transpose(2, 0, 1), ~used
