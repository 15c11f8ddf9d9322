"""The random-effects model behind a summary and a meta-regression, and the intervals that it gives."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.arrays import row_dots
from pyimpl.core.columns import check_choice, check_fraction
from pyimpl.core.errors import InputError
from pyimpl.core.results import HypothesisTest
from pyimpl.core.types import Floats
from pyimpl.pooling.heterogeneity import METHODS, MetaProblem, fisher_scoring
from pyimpl.pooling.mixture import Mixture
from pyimpl.pooling.studies import Studies

COLUMNS = ["estimate", "se", "lower", "upper", "statistic", "p_value"]
_TESTS = {
    "q_profile": "Q-profile",
    "z": "normal",
    "t": "t",
    "knha": "Knapp-Hartung",
    "adhoc": "truncated Knapp-Hartung",
}


@dataclass(frozen=True)
class PoolingOptions:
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
        if self.method == "fixed" and self.test == "q_profile":
            raise InputError(
                'test="q_profile" allows for tau^2, which method="fixed" takes as 0. Leave test= out.', "test"
            )

    def __str__(self) -> str:
        riley = ", Riley's prediction interval" if self.prediction == "riley" else ""
        like = f", like {self.like}" if self.like else ""
        return f"{METHODS[self.method][0]}, {100 * self.level:g}% {_TESTS[self.test]} limits{riley}{like}"


@dataclass(frozen=True, eq=False)
class RandomEffects:
    """`coef` (p,) and `covariance` are on the scale of pooling. `df` is k - p.

    The limits come from the `mixture` if there is one, and otherwise from the covariance.
    """

    studies: Studies
    options: PoolingOptions
    coef: Floats
    covariance: Floats
    tau2: float
    i_squared: float
    heterogeneity: HypothesisTest
    df: int
    mixture: Mixture | None

    def limits(self, x: Floats, *, new: bool = False) -> tuple[Floats, Floats]:
        """Of the mean at each line of `x`, or of the true value in a `new` study there, on the scale of pooling."""
        mean, options, tail = x @ self.coef, self.options, (1 + self.options.level) / 2
        if new and options.method == "fixed":
            multiple = np.nan
        elif new and options.prediction == "riley":
            multiple = float(special.stdtrit(max(self.df - 1, 1), tail))
        elif self.mixture is not None:
            return self.mixture.limits(x, mean, options.level, new=new)
        else:
            multiple = float(special.ndtri(tail) if options.test == "z" else special.stdtrit(self.df, tail))
        margin = multiple * np.sqrt(self._variance(x) + (self.tau2 if new else 0))
        return mean - margin, mean + margin

    def predict(self, x: Floats) -> pd.DataFrame:
        """At each line of `x`, the mean with its limits, and the limits for the true value in a new study."""
        columns = self.studies.reported(x @ self.coef, np.sqrt(self._variance(x)), self.limits(x))
        lower, upper = self.studies.backward(self.limits(x, new=True))
        return pd.DataFrame(columns | {"prediction_lower": lower, "prediction_upper": upper})

    def coefficients(self, combinations: Floats, names: list[str]) -> pd.DataFrame:
        """Estimates, tests against 0 and limits of `combinations @ coef`."""
        estimate, se = combinations @ self.coef, np.sqrt(self._variance(combinations))
        with np.errstate(divide="ignore", invalid="ignore"):
            statistic = estimate / se
            if self.mixture is not None:
                p_value = self.mixture.p_value(combinations)
            elif self.options.test == "z":
                p_value = 2 * special.ndtr(-np.abs(statistic))
            else:
                p_value = 2 * special.stdtr(self.df, -np.abs(statistic))
        return pd.DataFrame(
            np.column_stack([estimate, se, *self.limits(combinations), statistic, p_value]), names, COLUMNS
        )

    def describe(self) -> str:
        scale = "" if self.studies.scale == "identity" else f" on the {self.studies.scale} scale"
        left_out = f" ({omitted:,} with missing values left out)" if (omitted := (~self.studies.kept).sum()) else ""
        return f"{len(self.studies.y):,} studies{left_out}{scale}: {self.options}"

    def describe_heterogeneity(self) -> str:
        return f"tau^2 = {self.tau2:.4g}, I^2 = {self.i_squared:.1%}\n{self.heterogeneity!r}"

    def _variance(self, x: Floats) -> Floats:
        return row_dots(x @ self.covariance, x)


def fit_model(studies: Studies, x: Floats, options: PoolingOptions) -> RandomEffects:
    """`x` (k, p) has full rank."""
    problem = MetaProblem(studies.y, studies.variance, x)
    if problem.df < 1:
        raise InputError(
            f"{len(x):,} studies are too few for {x.shape[1]:,} coefficients and tau^2. Use fewer moderators."
        )
    by_scoring = options.like and options.method in ("reml", "ml")
    restricted, estimator = options.method == "reml", METHODS[options.method][1]
    tau2 = fisher_scoring(problem, restricted=restricted) if by_scoring else estimator(problem)
    fit, fixed = problem.at(tau2), problem.at(0)
    dispersion = float(fit.q) / problem.df
    inflation = {"knha": dispersion, "adhoc": max(dispersion, 1)}.get(options.test, 1)
    # With no tau^2 of its own, a common-effect model takes I^2 from Q, as DerSimonian and Laird's does.
    between = METHODS["dl"][1](problem) if options.method == "fixed" else tau2
    return RandomEffects(
        studies,
        options,
        coef=fit.coef,
        covariance=inflation * fit.covariance(),
        tau2=tau2,
        i_squared=between / (between + problem.df / float(fixed.trace())),
        heterogeneity=HypothesisTest.chi_squared("Cochran's Q", float(fixed.q), problem.df),
        df=problem.df,
        mixture=Mixture(problem) if options.test == "q_profile" else None,
    )
