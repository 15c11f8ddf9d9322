"""Regressions on an old model's linear predictor and some of its columns, for many resamples at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from pyimpl.core.resampling import ones
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.separation import diverged
from pyimpl.updating.cohort import Cohort

Key = TypeVar("Key")


class Submodel(NamedTuple):
    """What is estimated besides the level of the risks: a slope for the old linear predictor, and `columns`.

    If the slope is "kept", so is all else of the old model.
    """

    slope: Literal["kept", "fixed", "free", "dropped"]
    columns: tuple[int, ...] = ()

    def adding(self, columns: Iterable[int]) -> Submodel:
        """With the new columns last, so that it is they that are aliased if any are."""
        return Submodel(self.slope, tuple(dict.fromkeys((*self.columns, *columns))))

    def in_order(self) -> Submodel:
        return Submodel(self.slope, tuple(sorted(self.columns)))


ORIGINAL, INTERCEPT_ONLY, RECALIBRATION = Submodel("kept"), Submodel("fixed"), Submodel("free")


class Folded(NamedTuple):
    """One fit per resample, with its coefficients folded back onto the cohort's columns: (B, p), and `extra` (B, k)."""

    coef: Floats
    extra: Floats
    loglik: Floats
    rank: Ints


class Submodels:
    """Fits to one block of counts (B, n). Each is made once, however many steps of the ladder ask for it."""

    def __init__(self, cohort: Cohort, counts: Floats) -> None:
        self.cohort, self.counts, self.size = cohort, counts, len(counts)
        self._solved: dict[Submodel, tuple[Bools, Solutions]] = {}

    def matrix(self, submodel: Submodel) -> Floats:
        """The intercept, the linear predictor and the columns, as far as each is estimated."""
        cohort, columns = self.cohort, list(submodel.columns)
        x = cohort.x[:, columns]
        if submodel.slope == "free":
            weighted = set(np.flatnonzero(cohort.old).tolist()) - set(range(cohort.n_intercepts))
            if weighted and weighted <= set(columns):
                # The last of a linear predictor's own terms is redundant, which rounding error could disguise.
                x[:, max(map(columns.index, weighted))] = 0
            x = np.column_stack([cohort.lp, x])
        return np.column_stack([cohort.x[:, : cohort.n_intercepts], x])

    def solve(self, submodel: Submodel, lines: Ints) -> Solutions:
        done, stored = self._solved.get(submodel, (np.zeros(self.size, dtype=bool), None))
        if (new := lines[~done[lines]]).size:
            x, offset = self.matrix(submodel), self.cohort.lp if submodel.slope == "fixed" else None
            solution = self.cohort.solve(x, self.counts[new], offset)
            stored, done[new] = stored or solution.take(np.zeros(self.size, dtype=np.intp)), True
            _store(stored, new, solution)
            if (lost := new[~solution.converged]).size:
                # From 0, a step can overshoot and never return. The old model is a nearer start.
                again = self.cohort.family.solve(x, self.counts[lost], offset=offset, start=self._as_it_was(submodel))
                found = ~again.diverging & (again.aliased == stored.aliased[lost]).all(axis=1)
                _store(stored, lost[found], again.take(found))
            self._solved[submodel] = done, stored
        assert stored is not None
        return stored.take(lines)

    def covariance(self, submodel: Submodel) -> Floats:
        """That of the first line, which must be the data as they are."""
        offset, solution = self.cohort.lp if submodel.slope == "fixed" else None, self.solve(submodel, np.arange(1))
        return self.cohort.family.covariance_of(self.matrix(submodel), offset, solution)

    def fit(self, chosen: Submodel | list[Submodel]) -> Folded:
        """The same submodel in every resample, or each one's own."""
        cohort, size, first = self.cohort, self.size, self.cohort.n_intercepts
        coef, extra = (np.repeat(values[None], size, axis=0) for values in (cohort.old, cohort.extra))
        loglik, rank = np.zeros(size), np.zeros(size, dtype=np.intp)
        for submodel, lines in grouped([chosen] * size if isinstance(chosen, Submodel) else chosen):
            if submodel == ORIGINAL:
                loglik[lines] = cohort.loglik(cohort.old, cohort.extra, self.counts[lines])
                continue
            solution = self.solve(submodel, lines)
            found, extra[lines] = np.hsplit(solution.coef, [solution.coef.shape[1] - len(cohort.extra)])
            if submodel.slope == "free":
                coef[lines], found = found[:, first, None] * cohort.old, np.delete(found, first, axis=1)
            elif submodel.slope == "dropped":
                coef[lines] = 0
            coef[np.ix_(lines, np.array([*range(first), *submodel.columns], dtype=np.intp))] += found
            loglik[lines], rank[lines] = solution.loglik, (~solution.aliased).sum(axis=1)
        return Folded(coef, extra, loglik, rank)

    def failures(self, chosen: Sequence[Submodel], own: Sequence[int]) -> tuple[Bools, Bools]:
        """The resamples with an infinite estimate; and those that lack an estimate which some row of the data needs.

        Beside the old linear predictor, a term among its `own` needs none.
        """
        infinite, lacking = np.zeros((2, self.size), dtype=bool)
        for submodel, lines in grouped(chosen):
            if submodel == ORIGINAL:
                continue
            solution, x = self.solve(submodel, lines), self.matrix(submodel)
            infinite[lines] = diverged(self.cohort.family, solution, x, self.counts[lines])
            lost = solution.aliased
            if submodel.slope != "dropped":
                lost[:, x.shape[1] - len(submodel.columns) : x.shape[1]] &= ~np.isin(submodel.columns, own)
            if lost.any():
                lacking[lines] = (lost & ~self.cohort.solve(x, ones(len(x))).aliased).any(axis=1)
        return infinite, lacking

    def _as_it_was(self, submodel: Submodel) -> Floats:
        """The parameters that give the old model, (1, p + k)."""
        cohort, first = self.cohort, self.cohort.n_intercepts
        coef = cohort.old[[*range(first), *submodel.columns]]
        coef = coef if submodel.slope == "dropped" else np.zeros(len(coef))
        return np.append(np.insert(coef, first, 1) if submodel.slope == "free" else coef, cohort.extra)[None]


def _store(stored: Solutions, lines: Ints, solution: Solutions) -> None:
    for name, values in vars(solution).items():
        getattr(stored, name)[lines] = values


def grouped(keys: Iterable[Key]) -> Iterator[tuple[Key, Ints]]:
    """Each distinct key, with the lines that have it."""
    lines = defaultdict(list)
    for line, key in enumerate(keys):
        lines[key].append(line)
    return ((key, np.array(group)) for key, group in lines.items())
