"""The ridge penalty of rms (Harrell 2015, section 9.10)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np

from pyimpl.core.arrays import row_dots
from pyimpl.core.columns import check_choice, is_number
from pyimpl.core.errors import InputError
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.formula.design import Design
from pyimpl.formula.frame import ModelFrame
from pyimpl.formula.functions import LOGICAL
from pyimpl.kernels.newton import Rule, Solutions
from pyimpl.kernels.penalty import Penalised
from pyimpl.kernels.predictors import Predictors
from pyimpl.regression.family import Family
from pyimpl.regression.recipes import Penalty

KINDS = ("simple", "nonlinear", "interaction", "nonlinear_interaction")
Amount: TypeAlias = float | Mapping[str, float]


@dataclass(frozen=True)
class Ridge(Penalty):
    """Half the sum of squares of the standardised coefficients, times the amount for each kind of column."""

    simple: float
    nonlinear: float
    interaction: float
    nonlinear_interaction: float

    @classmethod
    def of(cls, penalty: Amount) -> Self:
        """A kind that is not named has the amount of the kind before it."""
        given = penalty if isinstance(penalty, Mapping) else {"simple": penalty}
        for kind, amount in given.items():
            check_choice(kind, KINDS, "penalty")
            if not (is_number(amount) and 0 <= amount < np.inf):
                raise InputError(
                    f"penalty must be a number from 0 up, or one for each kind, not {amount!r}.", "penalty"
                )
        amounts = [0.0]
        for kind in KINDS:
            amounts.append(float(given.get(kind, amounts[-1])))
        return cls(*amounts[1:])

    def __str__(self) -> str:
        if len(set(asdict(self).values())) == 1:
            return f"Ridge penalty {self.simple:g}"
        return "Ridge penalty " + ", ".join(f"{amount:g} ({kind})" for kind, amount in asdict(self).items())

    def matrix(self, frame: ModelFrame) -> Floats:
        """(p, p). A factor's levels are drawn to their mean, so that its reference level does not matter."""
        design, roots = frame.design, np.sqrt(self._amounts(frame.design))
        matrix = np.diag(frame.x.var(axis=0, ddof=1))
        for label, variable in design.variables.items():
            own = [k for k, column in enumerate(design.columns) if [part[0] for part in column.parts] == [label]]
            if own and variable.levels is not None and variable.levels != LOGICAL:
                matrix[np.ix_(own, own)] = np.eye(len(own)) - 1 / len(variable.levels)
        scaled: Floats = matrix * np.outer(roots, roots)
        return scaled

    def predictors(self, family: Family, frame: ModelFrame) -> Predictors:
        """A penalty gives collinear columns an estimate, so further rows keep them in the basis."""
        x = frame.x
        further = x.mean(axis=0) + np.diag(x.std(axis=0))
        return family.predictors(np.vstack([x, further])).head(len(x))

    def solve(
        self, family: Family, frame: ModelFrame, predictors: Predictors, counts: Floats, **options: Any
    ) -> Solutions:
        matrix, p = self.matrix(frame), predictors.n_terms
        precision = np.pad(
            predictors.transform.mT @ matrix @ predictors.transform, [(0, 0), *[(0, family.n_extra)] * 2]
        )
        wrap = partial(Penalised, precision=np.broadcast_to(precision, (len(counts), *precision.shape[1:])))
        if family.like != "lrm":
            start = options["start"] if "start" in options else _without_predictors(family, frame)
            options = {"start": start, "rule": Rule()} | options
        solution = family.solve(predictors, counts, offset=frame.offset, wrap=wrap, **options)
        return replace(solution, loglik=solution.loglik + _cost(matrix, solution.coef[:, :p]))

    def cost(self, frame: ModelFrame, coef: Floats) -> Floats:
        """What it takes off the log-likelihood (B,)."""
        return _cost(self.matrix(frame), coef)

    def free(self, frame: ModelFrame) -> Bools:
        return np.equal(self._amounts(frame.design), 0)

    def spent(self, frame: ModelFrame, solution: Solutions) -> Floats:
        """The trace of I V is that of 1 - P V, where V is the inverse of I + P (Gray 1992)."""
        p = frame.x.shape[1]
        spent: Floats = (solution.covariance[:, :p, :p] * self.matrix(frame)).sum(axis=(1, 2))
        return spent

    def _amounts(self, design: Design) -> Floats:
        return np.array([*asdict(self).values(), 0])[_kinds(design)]


def ridge_option(penalty: Amount | None) -> dict[str, Any]:
    """For the options of a fit. A penalty of 0 is none."""
    ridge = Ridge.of(0 if penalty is None else penalty)
    return {"penalty": ridge} if any(asdict(ridge).values()) else {}


def _cost(matrix: Floats, coef: Floats) -> Floats:
    return row_dots(coef @ matrix, coef) / 2


def _kinds(design: Design) -> Ints:
    """Each column's place among KINDS, or -1 for the intercept."""
    nonlinear = {label: variable.nonlinear() for label, variable in design.variables.items()}
    kinds = [
        any(nonlinear[label][part] for label, part in column.parts) + 2 * (len(column.parts) > 1)
        if column.parts
        else -1
        for column in design.columns
    ]
    return np.array(kinds, dtype=np.intp)


def _without_predictors(family: Family, frame: ModelFrame) -> Floats:
    """The parameters (1, p + k) of the model that an endless penalty would give."""
    p = frame.x.shape[1]
    start = np.zeros((1, p + family.n_extra))
    if family.n_extra or (family.has_intercept and not frame.through_origin):
        null = family.null_fit(np.ones((1, len(frame.x))), frame.offset).coef
        start[:, : int(family.has_intercept)], start[:, p:] = np.hsplit(null, [family.has_intercept])
    return start
