"""An outcome to which any predictors can be fitted, on many resamples at once.

x is (n, p), or (B, n, p) where each replicate has its own. Counts and linear predictors are (B, n), and an offset is
(n,) or (B, n). A likelihood may have k further parameters, such as a scale, which follow the coefficients.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from pyimpl.core.arrays import row_dots
from pyimpl.core.errors import InputError
from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.newton import Derivatives, Objective, Point, Rule, Solutions, maximise
from pyimpl.kernels.predictors import Predictors


class Likelihood(ABC):
    """`weights` are the case weights (n,), or None. A row that is counted twice is two rows; one of weight 2 is one.

    Without `has_intercept`, a constant in the linear predictor changes nothing, once it is added to the further
    parameters too. `collinear` is the share of a column that must be its own. Along any line, the third
    derivative is at most `bend` times the second, times the largest change in a centred linear predictor.
    """

    weights: Floats | None = None
    rule = Rule()
    second_rule: Rule | None = None
    """For data in which the steps of `rule` miss a maximum that exists."""
    extra_names: tuple[str, ...] = ()
    has_intercept = True
    collinear = 1e-11
    bend = np.inf
    why_infinite = "separation: the outcome is predicted perfectly in some rows"
    remedy = ""

    @property
    def n_extra(self) -> int:
        return len(self.extra_names)

    @abstractmethod
    def objective(self, predictors: Predictors, counts: Floats, offset: Floats | None) -> Objective: ...

    @abstractmethod
    def comparisons(self, x: Floats, rows: Bools) -> Floats:
        """Those that some rows make, (m, p + k). The likelihood rises with each one's product with the parameters."""

    def broke_down(self, solution: Solutions, x: Floats) -> Bools:
        """The fits (B,) that went wrong in a way of their own."""
        return np.zeros(len(solution.coef), dtype=bool)

    def check_maximum(self, solution: Solutions, x: Floats, infinite: bool) -> None:
        """Refuse a doubtful fit to the data as they are, unless it has a maximum, or is known to be `infinite`."""
        if not infinite and not solution.converged[0]:
            raise InputError(
                f"The fit did not converge in {solution.iterations[0]} iterations. Look for extreme values among the "
                "predictors and offsets, and transform them."
            )

    def predictors(self, x: Floats) -> Predictors:
        """To prepare x once, for many calls of `solve`."""
        if not self.has_intercept:
            return Predictors(x, "free", self.collinear)
        return Predictors(x, "intercept" if x.shape[-1] and (x[..., 0] == 1).all() else "fixed", self.collinear)

    def solve(
        self,
        x: Floats | Predictors,
        counts: Floats,
        *,
        offset: Floats | None = None,
        start: Floats | None = None,
        rule: Rule | None = None,
        exact_covariance: bool = True,
        wrap: Callable[[Objective], Objective] | None = None,
    ) -> Solutions:
        """The fits, along the path of the R function unless they have another `start` (1 or B, p + k) or `rule`.

        `wrap` puts a penalty on the objective.
        """
        predictors = x if isinstance(x, Predictors) else self.predictors(x)
        offset = offset if offset is not None and offset.any() else None
        if start is None:
            start, first = self.start(predictors, counts, offset)
        else:
            start, first = self.in_basis(predictors, start, len(counts)), None
        objective = self.objective(predictors, counts, offset)
        return maximise(
            objective if wrap is None else wrap(objective),
            start,
            rule or self.rule_for(predictors, counts),
            transform=self._bordered(predictors.transform, predictors.center[:, None] @ predictors.transform),
            first=first,
            exact_covariance=exact_covariance,
        )

    def start(self, predictors: Predictors, counts: Floats, offset: Floats | None) -> tuple[Floats, Point | None]:
        """The parameters to start from, in the basis of the predictors; and any point to take for the objective's."""
        return np.zeros((len(counts), predictors.n_terms + self.n_extra)), None

    def rule_for(self, predictors: Predictors, counts: Floats) -> Rule:
        return self.rule

    def loglik(self, eta: Floats, counts: Floats, extra: Floats | None = None) -> Floats:
        """At a linear predictor and the further parameters (B, k): (B,)."""
        nothing = self.predictors(np.empty((counts.shape[1], 0)))
        with np.errstate(all="ignore"):
            return (
                self.objective(nothing, counts, eta).at(np.empty((len(counts), 0)) if extra is None else extra).loglik
            )

    def derivatives(self, predictors: Predictors, parameters: Floats, counts: Floats, offset: Floats) -> Derivatives:
        """At `parameters` (1 or B, p + k) of x. The derivatives are in the basis of the predictors."""
        with np.errstate(all="ignore"):
            at = self.in_basis(predictors, parameters, len(counts))
            return self.objective(predictors, counts, offset).at(at).derivatives()

    def weighted(self, counts: Floats) -> Floats:
        return counts if self.weights is None else counts * self.weights

    def in_basis(self, predictors: Predictors, parameters: Floats, size: int) -> Floats:
        forward = self._bordered(predictors.loadings, -predictors.center[:, None])
        return np.broadcast_to((forward @ parameters[..., None])[..., 0], (size, parameters.shape[-1]))

    def _bordered(self, matrix: Floats, shift: Floats) -> Floats:
        """A map (B, p, p) of the coefficients as one of all parameters. `shift` (B, 1, p) adds to the further ones."""
        if not self.n_extra:
            return matrix
        p, whole = matrix.shape[1], np.tile(np.eye(matrix.shape[1] + self.n_extra), (len(matrix), 1, 1))
        whole[:, :p, :p], whole[:, p:, :p] = matrix, shift
        return whole


class RowTerms(NamedTuple):
    """Each row's log-likelihood (B, n), and its derivatives by the linear predictor (0) and each further parameter.

    `curvature` has minus the second derivatives that are not 0, by pair (i, j) with i <= j.
    """

    loglik: Floats
    score: Sequence[Floats]
    curvature: Mapping[tuple[int, int], Floats]


class RowLikelihood(Likelihood):
    """A sum over rows. Unless it is `concave`, the squares of the rows' scores can stand in for its information."""

    concave = True

    @abstractmethod
    def terms(self, eta: Floats, extra: Floats) -> RowTerms:
        """At the linear predictors (B, n), which it may overwrite, and the further parameters (B, k)."""

    def unit(self, extra: Floats) -> Floats | float:
        """The change (B,) in a linear predictor that changes the odds or the hazard about e-fold."""
        return 1.0

    def objective(self, predictors: Predictors, counts: Floats, offset: Floats | None) -> RowObjective:
        return RowObjective(self, predictors, self.weighted(counts), offset)


@dataclass(frozen=True)
class RowObjective(Objective):
    likelihood: RowLikelihood
    predictors: Predictors
    weighted: Floats
    offset: Floats | None

    def at(self, coef: Floats) -> Point:
        eta = self.predictors.combine(coef[:, : self.predictors.n_terms])
        if self.offset is not None:
            eta += self.offset
        return self.point(self.likelihood.terms(eta, coef[:, self.predictors.n_terms :]))

    def point(self, terms: RowTerms) -> Point:
        loglik = row_dots(self.weighted, terms.loglik)
        if not np.isfinite(loglik).all():
            # A row that a resample leaves out can overflow, and must still add 0.
            own, *score = (np.where(self.weighted > 0, values, 0) for values in (terms.loglik, *terms.score))
            curvature = {pair: np.where(self.weighted > 0, values, 0) for pair, values in terms.curvature.items()}
            loglik, terms = row_dots(self.weighted, own), RowTerms(own, score, curvature)
        return Point(loglik, lambda: self._derivatives(terms), lambda: self._score(terms))

    def take(self, lines: Bools) -> RowObjective:
        offset = self.offset if self.offset is None or self.offset.ndim == 1 else self.offset[lines]
        return replace(self, predictors=self.predictors.take(lines), weighted=self.weighted[lines], offset=offset)

    def move(self, coef: Floats, step: Floats) -> Floats:
        p = self.predictors.n_terms
        move: Floats = np.abs(self.predictors.combine(step[:, :p]) * (self.weighted > 0)).max(axis=1)
        return move / self.likelihood.unit(coef[:, p:])

    def _score(self, terms: RowTerms) -> Floats:
        by_eta, *by_extra = terms.score
        score = self.predictors.project(self.weighted * by_eta)
        if by_extra:
            score = np.column_stack([score, *(row_dots(self.weighted, values) for values in by_extra)])
        return score

    def _derivatives(self, terms: RowTerms) -> Derivatives:
        def squares() -> Floats:
            pairs = combinations_with_replacement(range(len(terms.score)), 2)
            return self._summed({(i, j): terms.score[i] * terms.score[j] for i, j in pairs})

        stand_in = None if self.likelihood.concave else squares
        return Derivatives(self._score(terms), self._summed(terms.curvature), None, stand_in)

    def _summed(self, by_pair: Mapping[tuple[int, int], Floats]) -> Floats:
        gram, p, k = (
            self.predictors.gram(self.weighted * by_pair[0, 0]),
            self.predictors.n_terms,
            self.likelihood.n_extra,
        )
        if not k:
            return gram
        matrix = np.zeros((len(gram), p + k, p + k))
        matrix[:, :p, :p] = gram
        for (i, j), values in by_pair.items():
            if i:
                matrix[:, p + i - 1, p + j - 1] = matrix[:, p + j - 1, p + i - 1] = row_dots(self.weighted, values)
            elif j:
                matrix[:, :p, p + j - 1] = matrix[:, p + j - 1, :p] = self.predictors.project(self.weighted * values)
        return matrix
