"""Which rows a model with collinear terms can predict for.

Such a term was a fixed sum of the others in the rows of the fit, as an interaction is where one of its cells is
empty. The data determine the linear predictor of a new row only if that sum holds for it too (Searle 1971, 5.4).
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyimpl.core.errors import listing, plural, warn
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.formula.design import INTERCEPT, Design
from pyimpl.kernels.predictors import Predictors

# As shares of a column's spread: a part of it that is rounding error, and a departure that changes no risk.
_ROUNDING, _NEGLIGIBLE = 1e-9, 1e-6


@dataclass(frozen=True)
class Relation:
    """The column `term` is within `tolerance` of `weights` times other columns, plus its stratum's constant.

    `constants` are by the label of the stratum, which is "" in a model that has none.
    """

    term: str
    weights: Mapping[str, float]
    constants: Mapping[str, float]
    tolerance: float

    def broken(self, design: Design, x: Floats, stratum: Ints) -> Bools:
        """False also for a row that lacks a value, or whose stratum has no constant."""
        columns = x[:, pd.Index(design.names).get_indexer(pd.Index([self.term, *self.weights]))]
        constants = np.array([*(self.constants.get(label, np.nan) for label in design.stratum_labels()), np.nan])
        gaps = columns[:, 0] - columns[:, 1:] @ np.array(list(self.weights.values())) - constants[stratum]
        broken: Bools = np.abs(gaps) > self.tolerance
        return broken


def collinear_columns(design: Design, x: Floats) -> list[str]:
    """The columns of x (n, columns) that are sums of earlier ones, for a fit that does not say which."""
    transform = Predictors(x, "intercept" if (x[:, 0] == 1).all() else "fixed", _ROUNDING).transform[0]
    return [name for name, column in zip(design.names, transform.T, strict=True) if not column.any()]


def learn_relations(
    design: Design, x: Floats, collinear: Collection[str], stratum: Ints | None = None
) -> tuple[Relation, ...]:
    """From the rows (n, columns) that a fit learnt from. `stratum` is for a model whose baselines absorb a constant."""
    if not len(collinear):
        return ()
    table = pd.DataFrame(x, columns=design.names).drop(columns=INTERCEPT, errors="ignore")
    groups = table.groupby(np.zeros(len(x), dtype=np.intp) if stratum is None else stratum)
    # Unlike the mean, the first row leaves exactly 0 of a column that is constant.
    origins = groups.first() * (stratum is not None or INTERCEPT in design.names)
    centred = table - origins.to_numpy()[groups.ngroup()]
    spread = centred.abs().max()
    others = [name for name in table.columns if name not in collinear and spread[name]]
    shares = np.linalg.lstsq(centred[others] / spread[others], centred[list(collinear)])[0]
    labels, relations = design.stratum_labels(), []
    for term, share in zip(collinear, shares.T, strict=True):
        weights = (share / spread[others])[np.abs(share) > _ROUNDING * spread[term]]
        constants = origins[term] - origins[weights.index] @ weights
        left_over = (centred[term] - centred[weights.index] @ weights).abs().max()
        tolerance = 10 * left_over + _NEGLIGIBLE * spread[term] + _ROUNDING * origins[term].abs().max()
        by_label = {labels[code]: constant for code, constant in zip(origins.index, constants, strict=True)}
        relations.append(Relation(term, dict(zip(weights.index, weights, strict=True)), by_label, float(tolerance)))
    return tuple(relations)


def gaps_in_prediction(relations: Sequence[Relation], design: Design, x: Floats, stratum: Ints) -> Floats:
    """What to add to each linear predictor: 0; or NaN, with a warning, where the fit cannot give one."""
    broken = [(relation.term, relation.broken(design, x, stratum)) for relation in relations]
    unknown = np.any([rows for _, rows in broken], axis=0)
    if unknown.any():
        terms = dict.fromkeys(term for term, rows in broken if rows.any())
        warn(
            f"The prediction is NaN for {plural(int(unknown.sum()), 'row')} with a combination of values that the fit "
            f"never saw, since it could not estimate {listing(terms)}."
        )
    return np.where(unknown, np.nan, 0)
