"""Which coefficients belong to each predictor, and their Wald tests (Harrell 2015, section 2.7)."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, reduce
from operator import and_, or_
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special
from scipy.linalg import lapack

from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.formula.design import Design
from pyimpl.formula.expressions import Expression, quote
from pyimpl.models.predictor import Predictor

# The share of the largest eigenvalue below which a correlation matrix is singular, as a sandwich of few clusters is.
_SINGULAR = 1e-12


class Hypothesis(NamedTuple):
    """That some columns of a design have no effect. It is `whole` if they are all that a predictor or a product has."""

    label: str
    columns: Bools
    whole: bool = False


class Roles:
    """What each column of a design does for each predictor.

    The variables that read one column of the data, such as age and I(age^2), are one predictor under that column's
    name. A variable that reads several is a predictor under its own label.

    Attributes:
        terms: The columns of each predictor alone and of each product, under the names of its predictors.
        involving: The columns that each predictor is in.
        curved: Those of them that a straight line in it does not have.
        in_curves: The columns of each number that takes several, and of each predictor that interacts with one.
    """

    def __init__(self, design: Design) -> None:
        used = design.in_terms
        names = {label: predictor_of(label) for label in used}
        self._strata = {names[label] for label in design.strata if label in used}
        self._strata -= {name for label, name in names.items() if label not in design.strata}
        nonlinear = {label: np.array(design.variables[label].nonlinear()) for label in used}
        for label, name in names.items():
            if label != quote(name) and names.get(quote(name)) == name and design.variables[quote(name)].levels is None:
                nonlinear[label][:] = True

        size = len(design.columns)
        self.terms: dict[tuple[str, ...], Bools] = {}
        self.involving = {name: np.zeros(size, dtype=bool) for name in names.values()}
        self.curved = {name: np.zeros(size, dtype=bool) for name in names.values()}
        for position, column in enumerate(design.columns):
            for label, part in column.parts:
                self.involving[names[label]][position] = True
                self.curved[names[label]][position] |= nonlinear[label][part]
            if members := tuple(dict.fromkeys(names[label] for label, _ in column.parts)):
                term = next((term for term in self.terms if set(term) == set(members)), members)
                self.terms.setdefault(term, np.zeros(size, dtype=bool))[position] = True
        self._none = np.zeros(size, dtype=bool)
        numbers = [name for label, name in names.items() if design.variables[label].levels is None]
        expanded = [name for label, name in names.items() if design.variables[label].expansion]
        curves = self._any(self.involving[name] for name in numbers if name in expanded or numbers.count(name) > 1)
        self.in_curves = self._any(columns for columns in self.involving.values() if (columns & curves).any())

    def hypotheses(self) -> list[Hypothesis]:
        """Those of `rms::anova.rms`, in its order."""
        # A predictor that is only in products still has its row.
        unseen = [(name,) for name in self.involving if (name,) not in self.terms and name not in self._strata]
        terms = sorted([*self.terms, *unseen], key=lambda term: len(term) > 1) if unseen else self.terms
        rows = [row for term in terms for row in self._of_term(term)]
        products = [columns for term, columns in self.terms.items() if len(term) > 1]
        curved, interacting = self._any(self.curved.values()), self._any(products)
        if sum(columns.any() for columns in self.curved.values()) > 1 or (curved & interacting).any():
            rows.append(Hypothesis("TOTAL NONLINEAR", curved))
        if len(products) > 1:
            rows.append(Hypothesis("TOTAL INTERACTION", interacting))
        if curved.any() and products:
            rows.append(Hypothesis("TOTAL NONLINEAR + INTERACTION", curved | interacting))
        return [*rows, Hypothesis("TOTAL", self._any(self.terms.values()))]

    def _of_term(self, term: tuple[str, ...]) -> Iterator[Hypothesis]:
        label, own = " * ".join(term), self.terms.get(term, self._none)
        pooled = reduce(and_, (self.involving[name] for name in term))
        curved = self._any(self.curved[name] for name in term)
        yield Hypothesis(label, pooled, whole=True)
        if len(term) == 1 and (pooled & ~own).any():
            yield Hypothesis(f"{label}: all interactions", pooled & ~own)
        if (pooled & curved).any() and (pooled & ~curved).any():
            yield Hypothesis(f"{label}: nonlinear", pooled & curved)
        if len(term) != 2 or not (own & curved).any():
            return
        yield Hypothesis(f"{label}: nonlinear interaction", own & curved)
        if (both := own & self.curved[term[0]] & self.curved[term[1]]).any():
            yield Hypothesis(f"{label}: doubly nonlinear", both)
        for name in term:
            if (one := own & self.curved[name]).any() and (one != own & curved).any():
                yield Hypothesis(f"{label}: nonlinear in {name}", one)

    def _any(self, columns: Iterable[Bools]) -> Bools:
        return reduce(or_, columns, self._none)


@lru_cache(maxsize=4096)
def predictor_of(label: str) -> str:
    columns = set(Expression(label).columns)
    return columns.pop() if len(columns) == 1 else label


def wald_statistic(estimate: Floats, covariance: Floats) -> tuple[float, int]:
    """b' V^- b, and the rank of V. Neither depends on the units."""
    se = np.sqrt(np.diag(covariance))
    if not (np.isfinite(covariance).all() and np.isfinite(estimate).all()):
        return np.nan, len(estimate)
    varies = se > 0
    values, vectors = np.linalg.eigh(covariance[varies][:, varies] / np.outer(se[varies], se[varies]))
    kept = values > _SINGULAR * values.max(initial=0)
    return float(((estimate[varies] / se[varies]) @ vectors[:, kept]) ** 2 @ (1 / values[kept])), int(kept.sum())


def wald_tests(predictor: Predictor, hypotheses: Sequence[Hypothesis]) -> pd.DataFrame:
    """A collinear column is left out. There is no test of an infinite estimate, nor with a singular covariance."""
    coef, covariance = predictor.coef.to_numpy(), np.asarray(predictor.covariance)
    tested = np.array([hypothesis.columns for hypothesis in hypotheses]) & ~np.isnan(coef)
    infinite = np.array([name in predictor.infinite for name in predictor.design.names], dtype=bool)
    # Every block of a covariance is as far from singular as the whole is, and then needs no check of its own.
    whole = tested.any(axis=0)
    regular = not infinite.any() and wald_statistic(coef[whole], covariance[whole][:, whole])[1] == whole.sum()
    statistics, sizes = np.full(len(tested), np.nan), tested.sum(axis=1)
    for row in np.flatnonzero((sizes > 0) & ~tested[:, infinite].any(axis=1)):
        columns = tested[row].nonzero()[0]
        own, block = coef[columns], covariance.take(columns, 0).take(columns, 1)
        statistic, rank = (own @ lapack.dgesv(block, own)[2], len(own)) if regular else wald_statistic(own, block)
        statistics[row] = statistic if rank == len(own) else np.nan
    return chi_squared_table(hypotheses, statistics, sizes)


def chi_squared_table(hypotheses: Sequence[Hypothesis], statistics: Floats, df: Ints) -> pd.DataFrame:
    p_value = special.chdtrc(df, np.maximum(statistics, 0))
    labels = pd.Index([row.label for row in hypotheses])
    return pd.DataFrame({"statistic": statistics, "df": df, "p_value": p_value}, labels, copy=False)
