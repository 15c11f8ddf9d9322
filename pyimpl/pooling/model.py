"""The random-effects model behind a summary and a meta-regression, and the intervals that it gives."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.arrays import row_dots
from pyimpl.core.columns import check_choice, check_fraction
from pyimpl.core.errors import InputError
from pyimpl.core.results import HypothesisTest, normal_quantile
from pyimpl.core.types import Floats
from pyimpl.pooling.heterogeneity import LIKE_METAFOR, METHODS, Problem
from pyimpl.pooling.studies import Studies

_TESTS = {"z": "normal", "t": "t", "knha": "Knapp-Hartung", "adhoc": "truncated Knapp-Hartung"}


@dataclass(frozen=True)
class Options:
    """The choices of `pool`, which its meta-regression inherits."""

    method: str
    test: str
    prediction: str
    level: float
    like: str | None

    def __post_init__(self) -> None:
        check_choice(self.method, METHODS, "method")
        check_choice(self.test, _TESTS, "test")
        check_choice(self.prediction, ("plain", "riley"), "prediction")
        check_choice(self.like, (None, "metafor"), "like")
        check_fraction(self.level, "level")

    def __str__(self) -> str:
        riley = ", Riley's prediction interval" if self.prediction == "riley" else ""
        like = f", like {self.like}" if self.like else ""
        return f"{METHODS[self.method][0]}, {100 * self.level:g}% {_TESTS[self.test]} limits{riley}{like}"


@dataclass(frozen=True, eq=False)
class Model:
    """`coef` (p,) and `covariance` are on the scale of pooling. `df` is k - p."""

    studies: Studies
    options: Options
    coef: Floats
    covariance: Floats
    tau2: float
    i_squared: float
    heterogeneity: HypothesisTest
    df: int

    def multiple(self) -> float:
        """Of a standard error, for a confidence limit."""
        level = self.options.level
        return normal_quantile(level) if self.options.test == "z" else _t_quantile(self.df, level)

    def predict(self, x: Floats) -> pd.DataFrame:
        """At each line of `x`, the mean with its limits, and the limits for the true value in a new study."""
        mean, variance = x @ self.coef, row_dots(x @ self.covariance, x)
        if self.options.method == "fixed":
            multiple = np.nan
        elif self.options.prediction == "riley":
            multiple = _t_quantile(max(self.df - 1, 1), self.options.level)
        else:
            multiple = self.multiple()
        new = self.studies.reported(mean, np.sqrt(variance + self.tau2), multiple)
        table = self.studies.reported(mean, np.sqrt(variance), self.multiple())
        return table.assign(prediction_lower=new["lower"], prediction_upper=new["upper"])

    def coefficients(self, combinations: Floats, names: list[str]) -> pd.DataFrame:
        """Estimates, tests against 0 and limits of `combinations @ coef`."""
        estimate, se = combinations @ self.coef, np.sqrt(row_dots(combinations @ self.covariance, combinations))
        df = None if self.options.test == "z" else self.df
        return wald_table(estimate, se, self.multiple(), df).set_axis(names)

    def describe(self) -> str:
        scale = "" if self.studies.scale == "identity" else f" on the {self.studies.scale} scale"
        omitted = len(self.studies.kept) - len(self.studies.y)
        left_out = f" ({omitted:,} with missing values left out)" if omitted else ""
        return f"{len(self.studies.y):,} studies{left_out}{scale}: {self.options}"

    def describe_heterogeneity(self) -> str:
        return f"tau^2 = {self.tau2:.4g}, I^2 = {self.i_squared:.1%}\n{self.heterogeneity!r}"


def fit_model(studies: Studies, x: Floats, options: Options) -> Model:
    """`x` (k, p) has full rank."""
    problem = Problem(studies.y, studies.variance, x)
    if problem.df < 1:
        raise InputError(
            f"{len(x):,} studies are too few for {x.shape[1]:,} coefficients and tau^2. Use fewer moderators."
        )
    estimator = METHODS[options.method][1]
    tau2 = (LIKE_METAFOR.get(options.method, estimator) if options.like else estimator)(problem)
    fit, fixed = problem.at(tau2), problem.at(0)
    dispersion = fit.q / problem.df
    inflation = {"knha": dispersion, "adhoc": max(dispersion, 1)}.get(options.test, 1)
    # With no tau^2 of its own, a common-effect model takes I^2 from Q, as DerSimonian and Laird's does.
    between = METHODS["dl"][1](problem) if options.method == "fixed" else tau2
    return Model(
        studies,
        options,
        coef=fit.coef,
        covariance=inflation * fit.covariance(),
        tau2=tau2,
        i_squared=between / (between + problem.df / fixed.trace()),
        heterogeneity=HypothesisTest.chi_squared("Cochran's Q", fixed.q, problem.df),
        df=problem.df,
    )


def wald_table(estimate: Floats, se: Floats, multiple: float, df: int | None) -> pd.DataFrame:
    """Tests against 0 are normal where `df` is None, and otherwise t."""
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = estimate / se
    tail = special.ndtr(-np.abs(statistic)) if df is None else special.stdtr(df, -np.abs(statistic))
    limits = {"lower": estimate - multiple * se, "upper": estimate + multiple * se}
    return pd.DataFrame({"estimate": estimate, "se": se, **limits, "statistic": statistic, "p_value": 2 * tail})


def _t_quantile(df: int, level: float) -> float:
    return float(special.stdtrit(df, (1 + level) / 2))
