"""Rubin's rules (1987), with the degrees of freedom of Barnard and Rubin (1999)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from pyimpl.core.types import Floats


@dataclass(frozen=True, eq=False)
class Rubin:
    """The `estimates` (m, q) of some quantities in m imputations, with their `variances`.

    `dfcom` are the degrees of freedom that complete data would have: one number, or one for each quantity.
    """

    estimates: Floats
    variances: Floats
    dfcom: Floats | float = np.inf

    @property
    def m(self) -> int:
        return len(self.estimates)

    @cached_property
    def mean(self) -> Floats:
        return mean_of(self.estimates)

    @cached_property
    def within(self) -> Floats:
        return mean_of(self.variances)

    @cached_property
    def between(self) -> Floats:
        return np.asarray(((self.estimates - self.mean) ** 2).sum(axis=0) / (self.m - 1))

    @property
    def total(self) -> Floats:
        return self.within + (1 + 1 / self.m) * self.between

    @property
    def missing_share(self) -> Floats:
        """Lambda: the share of the total variance that is due to the missing values."""
        share: Floats = (1 + 1 / self.m) * self.between / np.where(self.total == 0, 1, self.total)
        return share

    @property
    def df(self) -> Floats:
        share = self.missing_share
        with np.errstate(divide="ignore", invalid="ignore"):
            observed = np.where(np.isinf(self.dfcom), np.inf, (1 - share) * adjusted_df(self.dfcom))
            return np.asarray(1 / (share**2 / (self.m - 1) + 1 / observed))

    def margin(self, level: float) -> Floats:
        """Half the width of the limits."""
        return np.asarray(special.stdtrit(self.df, (1 + level) / 2) * np.sqrt(self.total))

    def information(self) -> dict[str, Floats]:
        """The columns of mice's `pool()`."""
        share, df = self.missing_share, self.df
        with np.errstate(divide="ignore"):
            shares = {"riv": share / (1 - share), "lambda": share, "fmi": share + (1 - share) * 2 / (df + 3)}
        variances = {"within": self.within, "between": self.between, "total": self.total}
        return {"estimate": self.mean, **variances, "dfcom": np.broadcast_to(self.dfcom, df.shape), "df": df, **shares}


def mean_of(values: Any) -> Floats:
    """Over the first axis. Where all imputations agree it is their value to the bit, and so leaves no variance."""
    lines = np.asarray(values, dtype=float)
    mean: Floats = np.where((lines == lines[0]).all(axis=0), lines[0], lines.mean(axis=0))
    return mean


def adjusted_df(dfcom: Any) -> Any:
    """What the degrees of freedom tend to as less is missing."""
    return dfcom * (1 - 2 / (dfcom + 3))
