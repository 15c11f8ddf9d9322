"""Regressions on an old model's linear predictor and some of its columns, for many resamples at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal, TypeVar

import numpy as np

from pyimpl.core.resampling import ones
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.newton import Solutions
from pyimpl.updating.cohort import Cohort

Key = TypeVar("Key")


@dataclass(frozen=True)
class Regression:
    """What is estimated besides the intercept or baseline: a slope for the old linear predictor, and `columns`."""

    slope: Literal["fixed", "free", "dropped"]
    columns: tuple[int, ...] = ()
    intercept: bool = True

    def adding(self, columns: Sequence[int]) -> Regression:
        """With the new columns last, so that it is they that are aliased if any are."""
        return replace(self, columns=(*self.columns, *(k for k in columns if k not in self.columns)))

    def in_order(self) -> Regression:
        return replace(self, columns=tuple(sorted(self.columns)))


ORIGINAL, INTERCEPT_ONLY, RECALIBRATION = Regression("fixed", intercept=False), Regression("fixed"), Regression("free")


@dataclass(frozen=True, eq=False)
class Fitted:
    """One fit per resample, with its coefficients folded back onto the cohort's columns: (B, p)."""

    coef: Floats
    loglik: Floats
    rank: Ints


class Regressions:
    """Fits to one block of counts (B, n). Each is made once, however many steps of the ladder ask for it."""

    def __init__(self, cohort: Cohort, counts: Floats) -> None:
        self.cohort, self.counts, self.size = cohort, counts, len(counts)
        self._solved: dict[Regression, tuple[Bools, Solutions]] = {}

    def matrix(self, regression: Regression) -> Floats:
        """The intercept, the linear predictor and the columns, as far as each is estimated."""
        cohort, columns = self.cohort, list(regression.columns)
        x = cohort.x[:, columns]
        if regression.slope == "free":
            weighted = set(np.flatnonzero(cohort.old).tolist()) - set(range(cohort.n_intercepts))
            if weighted and weighted <= set(columns):
                # The last of a linear predictor's own terms is redundant, which rounding error could disguise.
                x[:, max(map(columns.index, weighted))] = 0
            x = np.column_stack([cohort.lp, x])
        return np.column_stack([cohort.x[:, : cohort.n_intercepts * regression.intercept], x])

    def solve(self, regression: Regression, lines: Ints) -> Solutions:
        done, stored = self._solved.get(regression, (np.zeros(self.size, dtype=bool), None))
        if (new := lines[~done[lines]]).size:
            offset = self.cohort.lp if regression.slope == "fixed" else None
            solution = self.cohort.solve(self.matrix(regression), self.counts[new], offset)
            stored = stored or _take(solution, np.zeros(self.size, dtype=np.intp))
            for field in fields(Solutions):
                getattr(stored, field.name)[new] = getattr(solution, field.name)
            done[new] = True
            self._solved[regression] = done, stored
        assert stored is not None
        return _take(stored, lines)

    def fit(self, chosen: Regression | Sequence[Regression]) -> Fitted:
        """The same regression in every resample, or each one's own."""
        cohort, size = self.cohort, self.size
        fitted = Fitted(np.zeros((size, len(cohort.old))), np.zeros(size), np.zeros(size, int))
        for regression, lines in grouped([chosen] * size if isinstance(chosen, Regression) else chosen):
            solution, first = self.solve(regression, lines), cohort.n_intercepts * regression.intercept
            free = regression.slope == "free"
            slope = solution.coef[:, first] if free else np.full(len(lines), regression.slope == "fixed")
            coef = slope[:, None] * cohort.old
            coef[:, [*range(first), *regression.columns]] += np.delete(solution.coef, [first] * free, axis=1)
            fitted.coef[lines], fitted.loglik[lines] = coef, solution.loglik
            fitted.rank[lines] = (~solution.aliased).sum(axis=1)
        return fitted

    def failures(self, chosen: Sequence[Regression], own: Sequence[int]) -> tuple[Bools, Bools]:
        """The resamples with an infinite estimate; and those that lack an estimate which some row of the data needs.

        Beside the old linear predictor, a term among its `own` needs none.
        """
        infinite, lacking = np.zeros((2, self.size), dtype=bool)
        for regression, lines in grouped(chosen):
            solution, x = self.solve(regression, lines), self.matrix(regression)
            infinite[lines] = self.cohort.diverged(solution, x, self.counts[lines])
            needed = np.ones(x.shape[1], dtype=bool)
            if regression.slope != "dropped":
                needed[len(needed) - len(regression.columns) :] = ~np.isin(regression.columns, own)
            if (lost := solution.aliased & needed).any():
                lacking[lines] = (lost & ~self.cohort.solve(x, ones(len(x))).aliased).any(axis=1)
        return infinite, lacking


def grouped(keys: Sequence[Key]) -> Iterator[tuple[Key, Ints]]:
    """Each distinct key, with the lines that have it."""
    lines = defaultdict(list)
    for line, key in enumerate(keys):
        lines[key].append(line)
    return ((key, np.array(group)) for key, group in lines.items())


def _take(solutions: Solutions, lines: Ints) -> Solutions:
    return Solutions(**{field.name: getattr(solutions, field.name)[lines] for field in fields(Solutions)})
