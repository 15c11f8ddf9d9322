"""Firth's logistic regression, with the limits and tests of its penalised likelihood (Heinze and Schemper 2002)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
from scipy import optimize

from pyimpl.core.plans import block_size
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.formula.frame import ModelFrame
from pyimpl.kernels.jeffreys import FIRTH_RULE, Jeffreys
from pyimpl.kernels.newton import Objective, Rule, Solutions, invert, maximise
from pyimpl.kernels.objectives import step_below
from pyimpl.kernels.predictors import Predictors, linear_predictor
from pyimpl.kernels.profile import Restricted, limits_by_newton
from pyimpl.regression.family import BinaryFamily, Family
from pyimpl.regression.recipes import Penalty

# Only the value at this maximum is needed, and its error is the square of the step.
_FOR_VALUE = Rule(step_below(1e-7), max_iterations=1000)
# A limit that differs from Wald's by this share of its margin is checked from so many starts.
_FAR, _STARTS = 0.25, 7
# A share of the information.
_SLIGHT = 0.05


@dataclass(frozen=True)
class Firth(Penalty):
    """It keeps every estimate finite, and takes away its bias of the order 1 / n."""

    def __str__(self) -> str:
        return "Firth's penalty"

    def solve(
        self, family: Family, frame: ModelFrame, predictors: Predictors, counts: Floats, **options: Any
    ) -> Solutions:
        options.setdefault("start", np.zeros((1, predictors.n_terms)))
        options.setdefault("rule", FIRTH_RULE)
        wrap = partial(Jeffreys.of, y=cast(BinaryFamily, family).y)
        solution = family.solve(predictors, counts, offset=frame.offset, wrap=wrap, **options)
        return replace(solution, loglik=family.loglik(linear_predictor(frame.x, solution.coef) + frame.offset, counts))

    def free(self, frame: ModelFrame) -> Bools:
        return np.zeros(frame.x.shape[1], dtype=bool)

    def spent(self, frame: ModelFrame, solution: Solutions) -> Floats:
        return np.zeros(len(solution.coef))


@dataclass(frozen=True, eq=False)
class FirthProfile:
    """The penalised likelihood of a fit. With some coefficients held fixed, the penalty is still that of all."""

    family: BinaryFamily
    frame: ModelFrame
    predictors: Predictors
    solution: Solutions

    def statistic_of_all(self, n_intercepts: int) -> float:
        """The likelihood ratio of all coefficients but any intercept."""
        null = Restricted(self._objective(1), 0 * self._top[0], np.eye(self.predictors.n_terms)[None, :, :n_intercepts])
        start = np.zeros((1, n_intercepts))
        return float(
            2 * (self._top[1] - (maximise(null, start, _FOR_VALUE) if n_intercepts else null.at(start)).loglik[0])
        )

    def statistics(self, columns: Ints) -> Floats:
        """The likelihood ratio of each coefficient."""
        falls = [self._fall(columns[block], np.zeros(len(columns))[block]) for block in self._blocks(len(columns))]
        statistics: Floats = np.maximum(np.concatenate(falls), 0)
        return statistics

    def limits(self, columns: Ints, quantile: float) -> Floats:
        """(columns, 2)."""
        columns, z = np.repeat(columns, 2), np.tile([-quantile, quantile], len(columns))
        estimate, margin = self.solution.coef[0, columns], z * np.sqrt(self.solution.covariance[0, columns, columns])
        start, directions = self._near(columns, estimate + margin), self.predictors.transform[0][columns]
        limits, n_aliased = np.empty(len(z)), int(self.solution.aliased.sum())
        for block in self._blocks(len(z)):
            wanted = start[block], directions[block], z[block], self._top[1] - z[block] ** 2 / 2
            limits[block] = limits_by_newton(self._objective, *wanted, n_aliased, 50)
        for place, reach in enumerate((limits - estimate) / margin):
            if not reach > 0:
                limits[place] = self._by_search(columns[place], estimate[place], z[place])
            elif abs(reach - 1) > _FAR and self._excess(columns[place], z[place], limits[place]) < -1e-6:
                limits[place] = self._by_search(columns[place], limits[place], z[place])
        return limits.reshape(-1, 2)

    @cached_property
    def _top(self) -> tuple[Floats, float]:
        return self._estimate, float(self._objective(1).at(self._estimate).loglik[0])

    @cached_property
    def _is_large(self) -> bool:
        """Whether each coefficient has so much information that the penalty adds little to it."""
        plain, augmented = (
            Jeffreys(self._plain(1), self.family.y, self.solution.aliased, kind).at(self._estimate).derivatives()
            for kind in (False, True)
        )
        gains = np.linalg.eigvals(invert(plain.information)[0] @ augmented.information).real
        return bool(gains.max(initial=0) < 1 + _SLIGHT)

    @cached_property
    def _estimate(self) -> Floats:
        return self.family.in_basis(self.predictors, self.solution.coef, 1)

    def _plain(self, size: int) -> Any:
        return self.family.objective(self.predictors, np.ones((size, len(self.frame.x))), self.frame.offset)

    def _objective(self, size: int) -> Objective:
        return Jeffreys(
            self._plain(size), self.family.y, self.solution.aliased.repeat(size, axis=0), not self._is_large
        )

    def _blocks(self, size: int) -> list[slice]:
        step = block_size(len(self.frame.x))
        return [slice(first, first + step) for first in range(0, size, step)]

    def _near(self, columns: Ints, values: Floats) -> Floats:
        """The maxima of the quadratic approximation, with one coefficient at a value."""
        coef, covariance = self.solution.coef, self.solution.covariance[0]
        moved = coef + covariance[columns] * ((values - coef[0, columns]) / covariance[columns, columns])[:, None]
        return self.family.in_basis(self.predictors, moved, len(columns))

    def _fall(self, columns: Ints, values: Floats, origin: Floats | None = None) -> Floats:
        origin = self._near(columns, values) if origin is None else origin
        held = Restricted.across(self._objective(len(columns)), origin, self.predictors.transform[0][columns])
        return 2 * (self._top[1] - maximise(held, np.zeros(origin.shape), _FOR_VALUE, exact_covariance=False).loglik)

    def _excess(self, column: int, z: float, value: float) -> float:
        """Of the fall over z squared. Far out the penalty can give several peaks, so there are several starts."""
        columns, values = np.full(_STARTS, column), np.full(_STARTS, value)
        origin, covariance = self._near(columns, values), self.solution.covariance[0]
        # Spread over the other coefficients, as widely as this one has moved.
        spread = covariance - np.outer(covariance[column], covariance[column]) / covariance[column, column]
        sizes, axes = np.linalg.eigh((forward := self.predictors.loadings[0]) @ spread @ forward.T)
        reach = abs(value - self.solution.coef[0, column]) / np.sqrt(covariance[column, column])
        direction, shifts = self.predictors.transform[0][column], (axes * np.sqrt(np.abs(sizes))).T[::-1] * reach / 2
        shifts = np.resize(np.stack([shifts, -shifts], axis=1), (_STARTS - 1, len(sizes)))
        origin = origin + np.vstack(
            [0 * direction, shifts - np.outer(shifts @ direction, direction) / (direction @ direction)]
        )
        return float(np.fmin.reduce(self._fall(columns, values, origin)) - z**2)

    def _by_search(self, column: int, inner: float, z: float) -> float:
        """Walk out to where the fall is z squared, as at some point it is."""
        excess, step = partial(self._excess, column, z), z * np.sqrt(self.solution.covariance[0, column, column]) / 2
        while excess(inner + step) < 0:
            inner += step
        return float(optimize.brentq(excess, inner, inner + step, xtol=1e-11 * abs(step)))
