"""Estimates that are pooled over imputations: one quantity, or the parameters of a model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import as_floats, check_choice, check_fraction, common_index, is_number
from pyimpl.core.errors import InputError, listing, plural
from pyimpl.core.results import Estimate, Part, Result
from pyimpl.core.types import Column, Floats
from pyimpl.kernels.rubin import Rubin, mean_of
from pyimpl.pooling.studies import SCALES


def check_dfcom(dfcom: object) -> float:
    if not ((is_number(dfcom) and dfcom >= 1) or (isinstance(dfcom, float) and dfcom == np.inf)):
        raise InputError(f"dfcom must be a number of degrees of freedom, 1 or more, not {dfcom!r}.", "dfcom")
    return float(dfcom)


def check_imputations(count: int, noun: str, option: str) -> None:
    if count < 2:
        raise InputError(
            f"Pooling needs two or more imputations, and there is {plural(count, noun)}. One alone cannot show what "
            "the missing values add to the variance.",
            option,
        )


def check_estimable(names: Sequence[str], estimates: Floats) -> None:
    if (partly := np.isnan(estimates).any(axis=0) & ~np.isnan(estimates).all(axis=0)).any():
        raise InputError(
            f"{listing(np.array(names)[partly].tolist())} cannot be estimated in some imputations, where it is "
            "constant or collinear. Drop the term, or merge its sparse levels.",
            "fits",
        )


@dataclass(frozen=True, eq=False, repr=False)
class PooledScalar(Estimate):
    """The result of `pool_scalar`: an `Estimate`, with what the missing values cost it.

    Attributes:
        df: The degrees of freedom of its limits.
        riv: The relative increase in variance.
        fmi: The fraction of missing information.
        missing_information: Those, and the variances within and between imputations, on the scale of the pooling.
    """

    df: float
    riv: float
    fmi: float
    missing_information: pd.Series[float]

    def to_frame(self) -> pd.DataFrame:
        """One row, with the columns estimate, se, lower, upper, df, riv and fmi."""
        return super().to_frame().assign(df=self.df, riv=self.riv, fmi=self.fmi)

    def _parts(self) -> Iterable[Part]:
        yield self.to_frame().set_axis(["pooled"])


def pool_scalar(
    estimates: Column,
    se: Column,
    *,
    scale: Literal["identity", "log", "logit"] = "identity",
    dfcom: float | None = None,
    level: float = 0.95,
) -> PooledScalar:
    """Rubin's rules for one quantity, as `mice::pool.scalar`: variance = mean(se^2) + (1 + 1 / m) var(estimates).

    Parameters:
        estimates: One from each imputed data set.
        se: Their standard errors, in the units of the estimates. mice takes their squares.
        scale: That on which they are pooled: "log" for a ratio, and "logit" for a share or a C index.
        dfcom: The degrees of freedom that complete data would have, mice's `n - k`. By default infinite.
        level: The confidence level.

    Returns:
        The estimate, its standard error and its limits from Student's t, all in the units of the estimates.

    Examples:
        >>> pooled = pool_scalar([1, 2, 3], [1, 1, 1])
        >>> pooled.value, round(pooled.se**2, 3), round(pooled.df, 3)
        (2.0, 2.333, 6.125)
    """
    check_choice(scale, SCALES, "scale")
    level, complete = check_fraction(level, "level"), np.inf if dfcom is None else check_dfcom(dfcom)
    values, errors, on = as_floats(estimates, "estimates"), as_floats(se, "se"), SCALES[scale]
    common_index({"estimates": estimates, "se": se})
    check_imputations(len(values), "estimate", "estimates")
    if not ((values > on.domain[0]) & (values < on.domain[1])).all():
        wanted = "" if scale == "identity" else f" inside {on.domain}, for the {scale} scale"
        raise InputError(f"Every imputation needs an estimate{wanted}.", "estimates")
    if not (errors >= 0).all():
        raise InputError("Every imputation needs a standard error, of 0 or more.", "se")
    y = on.forward(values)[:, None]
    rules = Rubin(y, (errors[:, None] / on.slope(y)) ** 2, complete)
    value, lower, upper = on.backward(rules.mean + np.array([0, -1, 1]) * rules.margin(level)).tolist()
    found = pd.DataFrame(rules.information()).iloc[0].rename(None)
    error = (on.slope(rules.mean) * np.sqrt(rules.total)).item()
    df, riv, fmi = found[["df", "riv", "fmi"]].tolist()
    return PooledScalar(value, error, lower, upper, df, riv, fmi, found)


@dataclass(frozen=True, eq=False)
class Analyses:
    """The parameters (m, q) of m fits, with their `covariances` (m, q, q). A collinear one is NaN in all of them."""

    names: list[str]
    estimates: Floats
    covariances: Floats
    dfcom: Floats

    @classmethod
    def of_tables(cls, tables: Sequence[pd.DataFrame], dfcom: float | None) -> Analyses:
        """They do not tell how two estimates covary."""
        for number, table in enumerate(tables, 1):
            if not ({"estimate", "se"} <= {*table.columns} and table.index.equals(tables[0].index)):
                raise InputError(f"Table {number} must have the columns estimate and se, and the first's rows.", "fits")
        estimates, se = (np.array([as_floats(table[name], name) for table in tables]) for name in ("estimate", "se"))
        if (se < 0).any():
            raise InputError("A standard error cannot be negative.", "fits")
        covariances = np.where(np.eye(se.shape[1], dtype=bool), se[:, None] ** 2, np.nan)
        return cls(list(map(str, tables[0].index)), estimates, covariances, np.full(se.shape[1], dfcom or np.inf))

    @cached_property
    def rules(self) -> Rubin:
        return Rubin(self.estimates, np.diagonal(self.covariances, axis1=1, axis2=2), self.dfcom)

    @cached_property
    def within(self) -> Floats:
        return mean_of(self.covariances)

    @cached_property
    def added(self) -> Floats:
        """What the missing values add to the covariance."""
        deviations, m = self.estimates - self.rules.mean, self.rules.m
        return deviations.T @ deviations * (1 + 1 / m) / (m - 1)

    def table(self, level: float) -> pd.DataFrame:
        """That of `summary(pool(fits), conf.int = TRUE)`."""
        rules, margin = self.rules, self.rules.margin(check_fraction(level, "level"))
        with np.errstate(divide="ignore", invalid="ignore"):
            t = rules.mean / (se := np.sqrt(rules.total))
        tests = {"t": t, "df": rules.df, "p_value": 2 * special.stdtr(rules.df, -np.abs(t))}
        limits = {"lower": rules.mean - margin, "upper": rules.mean + margin}
        return pd.DataFrame({"estimate": rules.mean, "se": se, **tests, **limits}, self.names)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Pooling(Result):
    """What every result of `pool_fits` has.

    Attributes:
        fits: That of each imputed data set.
        analyses: Their estimates and covariances, as arrays.
    """

    fits: tuple[Any, ...]
    analyses: Analyses

    @property
    def m(self) -> int:
        """The number of imputations."""
        return len(self.fits)

    @property
    def missing_information(self) -> pd.DataFrame:
        """The table of mice's `pool()`: estimate; within, between and total variance; dfcom, df, riv, lambda, fmi."""
        return pd.DataFrame(self.analyses.rules.information(), self.analyses.names)

    @property
    def df(self) -> pd.Series[float]:
        """Each parameter's degrees of freedom, by Barnard and Rubin's rule."""
        return self.missing_information["df"]

    @property
    def riv(self) -> pd.Series[float]:
        """Each parameter's relative increase in variance from the missing values."""
        return self.missing_information["riv"]

    @property
    def fmi(self) -> pd.Series[float]:
        """Each parameter's fraction of missing information."""
        return self.missing_information["fmi"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PooledEstimates(Pooling):
    """The result of `pool_fits` where that is no model: for `glm`, statsmodels and tables, and under `like="mice"`."""

    @property
    def coef(self) -> pd.Series[float]:
        """The mean of each parameter."""
        return self.missing_information["estimate"].rename("coef")

    @property
    def covariance(self) -> pd.DataFrame:
        """The mean covariance within imputations, plus 1 + 1 / m times that between them."""
        return pd.DataFrame(self.analyses.within + self.analyses.added, self.analyses.names, self.analyses.names)

    @property
    def se(self) -> pd.Series[float]:
        """The standard errors of `coef`."""
        return self.summary()["se"]

    def summary(self, *, level: float = 0.95) -> pd.DataFrame:
        """The table of mice.

        Parameters:
            level: That of the limits, which are from Student's t.

        Returns:
            estimate, se, t, df, p_value, lower and upper.
        """
        return self.analyses.table(level)

    def to_frame(self) -> pd.DataFrame:
        """The table of `summary`, with the fraction of missing information."""
        return self.summary().join(self.fmi)

    def _parts(self) -> Iterable[Part]:
        yield f"Estimates pooled over {self.m:,} imputations:"
        yield self.to_frame()
