"""How well a fit describes its own rows, and what it shows of its coefficients."""

from __future__ import annotations

import numpy as np
import pandas as pd

from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.formula.design import Design
from pyimpl.kernels.binomial import Binomial
from pyimpl.kernels.pairs import LatePairs, Pairs
from pyimpl.regression.family import Family

_RATIOS = ["ratio", "ratio_lower", "ratio_upper"]


def c_index(family: Family, eta: Floats, stratum: Ints) -> float:
    """Harrell's, of the pairs within a stratum."""
    score, weights = family.direction * eta, family.weighted(np.ones((1, len(eta))))
    if isinstance(family, Binomial):
        # A row of counts stands for its events, and for its non-events.
        event, sides = np.arange(2 * len(eta)) < len(eta), np.hstack([weights * family.y, weights * (1 - family.y)])
        return float(Pairs(1.0 - event, event).harrell(np.tile(score, 2), sides)[0])
    entry = family.outcome.entry if isinstance(family.outcome, Surv) else None
    ranking, strata = family.ranking(), stratum if stratum.any() else None
    pairs = Pairs(*ranking, strata) if entry is None else LatePairs(*ranking, entry, strata)
    return float(pairs.harrell(score, weights)[0])


def nagelkerke(gain: float, null_loglik: float, n: float) -> float:
    """A density can be above 1, and then the likelihood has no ceiling to be a share of."""
    return float(np.expm1(-2 * gain / n) / np.expm1(2 * null_loglik / n)) if null_loglik < 0 else np.nan


def without_idle_ratios(table: pd.DataFrame, design: Design, idle: Bools) -> pd.DataFrame:
    """exp() of an intercept or a scale compares nobody, and no patient can change one column of a curve alone."""
    if "ratio" not in table:
        return table
    alone = np.array([bool(column.parts) for column in design.columns], dtype=bool) & ~idle
    shown = table.index.isin(np.array(design.names)[alone])
    ratios = [name for name in _RATIOS if name in table]
    if not shown.any():
        return table.drop(columns=ratios)
    return table.assign(**{name: table[name].astype(object).where(shown, "") for name in ratios})
