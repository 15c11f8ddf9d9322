"""The result types that all subjects share."""

import html
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd
import scipy

from pyimpl.core.errors import check_key, plural
from pyimpl.core.types import Floats


def normal_quantile(level: float) -> float:
    """The multiple of a standard error that gives a two-sided interval."""
    return float(scipy.special.ndtri((1 + level) / 2))


def normal_p_value(z: float) -> float:
    """Two-sided."""
    return float(2 * scipy.special.ndtr(-abs(z)))


def wilson_limits(share: Floats, n: Floats, level: float) -> tuple[Floats, Floats]:
    """Score limits for a share of n rows."""
    shrink = normal_quantile(level) ** 2 / n
    center, margin = share + shrink / 2, np.sqrt(shrink * share * (1 - share) + shrink**2 / 4)
    return ((center - margin) / (1 + shrink)).clip(0, 1), ((center + margin) / (1 + shrink)).clip(0, 1)


def show(table: pd.DataFrame) -> str:
    """A table as results print it: four significant digits, and no column that is wholly missing."""
    return table.dropna(axis=1, how="all").to_string(float_format=lambda value: f"{value:.4g}")


def describe_rows(n: int, n_omitted: int) -> str:
    return plural(n, "row") + (f" ({n_omitted:,} with missing values left out)" if n_omitted else "")


Part: TypeAlias = str | pd.DataFrame
"""A paragraph or a table of what a result shows."""


class Result:
    """What every result has. It says once, in `_parts`, what it shows; that is printed, and is its page in a notebook.

    A subclass is a `dataclass(frozen=True, eq=False, repr=False)`. Unless it has a `table`, it writes its `to_frame`.
    """

    def to_frame(self) -> pd.DataFrame:
        """The numbers as a table of your own."""
        table: pd.DataFrame = vars(self)["table"]
        return table.copy()

    def _parts(self) -> Iterable[Part]:
        """In order. Empty text is left out, and text that ends in a colon is the caption of what follows."""
        yield self.to_frame()

    def __repr__(self) -> str:
        parts = (part if isinstance(part, str) else show(part) for part in self._parts())
        return "".join(part + ("\n" if part.endswith(":") else "\n\n") for part in parts if part).rstrip("\n")

    def _repr_html_(self) -> str:
        # Without its classes a notebook would read a label between dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_as_html, self._parts()))}</div>'


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RowResult(Result):
    """A result from rows.

    Attributes:
        n: The number of rows that were used.
        n_omitted: The number of incomplete rows that were left out.
        seed: That of the random numbers, or None if nothing was drawn.
    """

    n: int
    n_omitted: int
    seed: int | None = None

    def _rows(self) -> str:
        return describe_rows(self.n, self.n_omitted)


def _as_html(part: Part) -> str:
    if isinstance(part, pd.DataFrame):
        table = part.dropna(axis=1, how="all")
        # pandas blanks NaN alone, and would write out None and <NA>.
        cells = table.astype(object).where(table.notna(), "")
        markup = cells.to_html(float_format=lambda value: f"{value:.4g}", border=0)
        return f'<div style="max-height: 40em; overflow: auto; white-space: nowrap">{markup}</div>'
    # Indented lines, as of an equation, line up only in a font of fixed width.
    tag = "pre" if "\n " in part else "p"
    return f'<{tag} style="white-space: pre-wrap">{html.escape(part)}</{tag}>' if part else ""


@dataclass(frozen=True, repr=False)
class Estimate(Result):
    """A number with its standard error and confidence limits. What was not computed is NaN.

    Attributes:
        value: The estimate, which `float(estimate)` also gives.
        se: Its standard error.
        lower: The lower limit.
        upper: The upper limit.
    """

    value: float
    se: float
    lower: float
    upper: float

    @classmethod
    def normal(cls, value: float, se: float, level: float) -> Self:
        """An estimate with limits from the normal distribution.

        Parameters:
            value: The estimate.
            se: Its standard error.
            level: The confidence level.

        Returns:
            The estimate with its limits.
        """
        margin = normal_quantile(level) * se
        return cls(float(value), float(se), float(value - margin), float(value + margin))

    def __float__(self) -> float:
        return self.value

    def _parts(self) -> Iterable[Part]:
        fields = ", ".join(f"{name}={value:.4g}" for name, value in asdict(self).items())
        yield f"Estimate({fields})"

    def to_frame(self) -> pd.DataFrame:
        """One row, with the columns estimate, se, lower and upper."""
        return pd.DataFrame([{"estimate": self.value, "se": self.se, "lower": self.lower, "upper": self.upper}])


@dataclass(frozen=True, repr=False)
class HypothesisTest(Result):
    """A test statistic and its p-value.

    Attributes:
        method: The name of the test.
        statistic: Its value.
        p_value: Its p-value.
        df: Its degrees of freedom, or None where it is normal.
    """

    method: str
    statistic: float
    p_value: float
    df: float | None = None

    @classmethod
    def normal(cls, method: str, estimate: float, se: float) -> Self:
        """The two-sided test of z = estimate / se.

        Parameters:
            method: The name of the test.
            estimate: What is tested against 0.
            se: Its standard error.

        Returns:
            The test.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            z = float(np.float64(estimate) / se)
        return cls(method, z, normal_p_value(z))

    @classmethod
    def chi_squared(cls, method: str, statistic: float, df: float) -> Self:
        """The test of a statistic that is chi-squared.

        Parameters:
            method: The name of the test.
            statistic: Its value.
            df: Its degrees of freedom.

        Returns:
            The test, whose p-value is NaN if there are no degrees of freedom.
        """
        p_value = scipy.special.chdtrc(df, max(statistic, 0)) if df > 0 else np.nan
        return cls(method, float(statistic), float(p_value), df)

    def _parts(self) -> Iterable[Part]:
        df = "" if self.df is None else f" on {self.df:g} df"
        yield f"{self.method}: {self.statistic:.4g}{df}, p = {self.p_value:.4g}"

    def to_frame(self) -> pd.DataFrame:
        """One row, with the columns statistic, df and p_value."""
        return pd.DataFrame([{"statistic": self.statistic, "df": self.df, "p_value": self.p_value}], [self.method])


@dataclass(frozen=True, eq=False, repr=False)
class EstimateTable(Result):
    """Named estimates. `result["row"]` is one of them, and `to_frame()` is all.

    Attributes:
        table: The estimates, with their standard errors and limits.
    """

    table: pd.DataFrame

    __iter__: ClassVar[None] = None

    def __getitem__(self, row: str) -> Estimate:
        check_key(row, self.table.index, "row")
        return Estimate(*self.table[["estimate", "se", "lower", "upper"]].loc[row].to_numpy().tolist())
