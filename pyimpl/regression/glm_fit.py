"""Linear, Poisson and other generalised linear regression: statsmodels' fit of R's formula."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy

from pyimpl.core.arrays import row_dots
from pyimpl.core.columns import as_floats, check_choice, check_fraction
from pyimpl.core.errors import InputError, listing, warn
from pyimpl.core.results import Part, RowResult
from pyimpl.core.types import Column, Floats
from pyimpl.formula.frame import ModelFrame, model_frame
from pyimpl.models.model import standard_errors
from pyimpl.models.predictor import Predictor
from pyimpl.models.relations import learn_relations
from pyimpl.regression.glm_families import KINDS, Observed, Scored, fisher_scoring, statsmodels_family

FamilyName = Literal["gaussian", "poisson", "quasipoisson", "binomial", "quasibinomial", "gamma", "inverse_gaussian"]
# On its way to infinity, a term moves by about 1 in each step.
_MOVING = 0.5


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GlmFit(RowResult):
    """The result of `glm`. Its numbers are under R's term names, and NaN for a collinear term.

    Attributes:
        frame: The rows that were used, as a design matrix.
        family: The name of the family.
        link: That of the link.
        solution: What statsmodels found.
    """

    frame: ModelFrame
    family: str
    link: str
    solution: Scored

    @cached_property
    def predictor(self) -> Predictor:
        """The coefficients of the design's columns, apart from the data."""
        design, coef = self.frame.design, self.solution.coef
        collinear = [name for name, value in zip(design.names, coef, strict=True) if np.isnan(value)]
        predictor = Predictor.of(design, coef, self.dispersion * self.solution.unscaled)
        return predictor.limited(learn_relations(design, self.frame.x, collinear))

    @cached_property
    def ranges(self) -> pd.DataFrame:
        """Each predictor's quartiles, median, extremes and levels, as in `Fit.ranges`."""
        return self.frame.ranges()

    @property
    def coef(self) -> pd.Series[float]:
        """The coefficients."""
        return self.predictor.coef

    @property
    def covariance(self) -> pd.DataFrame:
        """That of `coef`."""
        return pd.DataFrame(self.predictor.covariance)

    @property
    def se(self) -> pd.Series[float]:
        """The standard errors of `coef`."""
        return standard_errors(self.covariance)

    @property
    def rank(self) -> int:
        """The number of coefficients that were estimated."""
        return int(np.isfinite(self.solution.coef).sum())

    @property
    def n_intercepts(self) -> int:
        """1 if the design has an intercept."""
        return int(not self.frame.through_origin)

    @property
    def iterations(self) -> int:
        """The number of steps."""
        return self.solution.iterations

    @property
    def df(self) -> float:
        """The degrees of freedom of t in tests and limits. They are infinite if the family's dispersion is 1."""
        return self.n - self.rank if KINDS[self.family].has_dispersion else np.inf

    @property
    def dispersion(self) -> float:
        """1, or Pearson's statistic over its degrees of freedom. For a linear model, it is the residual variance."""
        pearson = float(self.solution.weights @ self.residuals("working") ** 2)
        return 1.0 if np.isinf(self.df) else pearson / self.df if self.df else np.nan

    @property
    def deviance(self) -> float:
        """For a linear model, the residual sum of squares."""
        return self._deviance(self._mean)

    @property
    def null_deviance(self) -> float:
        """That of the model with no predictors, and the same offset."""
        if self.n_intercepts and not self.frame.offset.any():
            return self._deviance(np.full(self.n, np.average(self._observed.y, weights=self._observed.weights)))
        return self.on_frame(self.frame.with_terms([]), start=self.solution.eta).deviance

    @property
    def r_squared(self) -> float:
        """The share of the null deviance that the predictors explain."""
        return 1 - self.deviance / null if self.rank > self.n_intercepts and (null := self.null_deviance) else 0.0

    @property
    def loglik(self) -> float:
        """The log-likelihood at the estimates, which a quasi family lacks."""
        loglik = KINDS[self.family].loglik
        return np.nan if loglik is None else float(loglik(self._observed, self._mean, self.deviance).sum())

    @property
    def aic(self) -> float:
        """Akaike's criterion, which counts any dispersion."""
        return 2 * (self.rank + KINDS[self.family].has_dispersion) - 2 * self.loglik

    def summary(self, *, level: float = 0.95) -> pd.DataFrame:
        """R's table of coefficients.

        Parameters:
            level: That of the Wald limits.

        Returns:
            estimate, se, statistic, p_value, lower and upper, from t on `df` degrees of freedom.
        """
        statistic, margin = self.coef / self.se, self.quantile(level) * self.se
        tests = {"statistic": statistic, "p_value": 2 * scipy.stats.t.sf(statistic.abs(), self.df)}
        limits = {"lower": self.coef - margin, "upper": self.coef + margin}
        return pd.DataFrame({"estimate": self.coef, "se": self.se, **tests, **limits})

    def to_frame(self) -> pd.DataFrame:
        """The table of `summary`."""
        return self.summary()

    def quantile(self, level: float) -> float:
        """The multiple of a standard error that gives two-sided limits.

        Parameters:
            level: Their confidence level.

        Returns:
            The quantile of t.
        """
        return float(scipy.stats.t.ppf((1 + check_fraction(level, "level")) / 2, self.df))

    def linear_predictor(self, data: pd.DataFrame | None = None) -> pd.Series[float]:
        """The sum of the terms times their coefficients, with any offset.

        Parameters:
            data: New rows. By default, those that were used.

        Returns:
            A value for each row, which is NaN if the row lacks a value.
        """
        if data is None:
            return pd.Series(self.solution.eta, self.frame.index, name="linear_predictor", copy=True)
        return pd.Series(self.predictor.evaluate(data)[0], data.index, name="linear_predictor")

    def linear_predictor_se(self, data: pd.DataFrame | None = None) -> pd.Series[float]:
        """The standard error of `linear_predictor`.

        Parameters:
            data: New rows. By default, those that were used.

        Returns:
            A value for each row.
        """
        x = self.frame.x if data is None else self.predictor.columns(data)[0]
        variance = row_dots(x @ np.nan_to_num(self.solution.unscaled), x) * self.dispersion
        return pd.Series(np.sqrt(variance), self.frame.index if data is None else data.index, name="se")

    def predict(self, data: pd.DataFrame | None = None) -> pd.Series[float]:
        """The expected outcome of each row.

        Parameters:
            data: New rows. By default, those that were used.

        Returns:
            A value for each row.
        """
        eta = self.linear_predictor(data)
        return pd.Series(self._family.fitted(eta.to_numpy()), eta.index, name="mean")

    def residuals(self, kind: str = "deviance") -> pd.Series[float]:
        """As R's `residuals(fit, kind)`.

        Parameters:
            kind: "deviance", "pearson", "response" or "working".

        Returns:
            A value for each row that was used.
        """
        (y, weights, _), mean, family = self._observed, self._mean, self._family
        kinds: dict[str, Callable[[], Floats]] = {
            "deviance": lambda: family.resid_dev(y, mean, weights),
            "pearson": lambda: (y - mean) * np.sqrt(weights / family.variance(mean)),
            "response": lambda: y - mean,
            "working": lambda: (y - mean) * family.link.deriv(mean),
        }
        check_choice(kind, kinds, "kind")
        return pd.Series(kinds[kind](), self.frame.index, name=kind)

    def on_frame(self, frame: ModelFrame, *, start: Floats | None = None) -> GlmFit:
        """A fit of the same kind.

        Parameters:
            frame: Its columns and offset, in the same rows.
            start: The linear predictor to start from. By default, as in R, it is close to the outcome.

        Returns:
            The new fit.
        """
        solution = fisher_scoring(KINDS[self.family], self._family, self._observed, frame.x, frame.offset, start)
        return replace(self, frame=frame, solution=solution)

    def _parts(self) -> Iterable[Part]:
        yield f"Regression, {self.family} family, {self.link} link\n{self.frame.formula}\n{self._rows()}"
        yield self.summary()
        yield f"Deviance {self.deviance:.4g} on {self.n - self.rank:,} df, dispersion {self.dispersion:.4g}"

    def _deviance(self, mean: Floats) -> float:
        return float(self._family.deviance(self._observed.y, mean, self._observed.weights))

    @cached_property
    def _family(self) -> Any:
        return statsmodels_family(KINDS[self.family], self.link)

    @cached_property
    def _observed(self) -> Observed:
        return _observed(self.frame, self.family)

    @cached_property
    def _mean(self) -> Floats:
        return np.asarray(self._family.fitted(self.solution.eta))


def glm(
    formula: str,
    data: pd.DataFrame,
    family: FamilyName = "gaussian",
    *,
    link: str | None = None,
    weights: str | Column | None = None,
) -> GlmFit:
    """Fit link(E y) = x'b + offset with statsmodels, as R's `lm` and `glm`. For a model of risk, use `logistic`.

    statsmodels is given R's columns, start and stopping rule. Standard errors depend on those.

    Parameters:
        formula: R's formula. A binomial outcome is 0 and 1, a share with its trials as `weights`, or
            `cbind(successes, failures)`.
        data: The patients. Rows that lack a value are dropped with a warning.
        family: "gaussian", "poisson", "quasipoisson", "binomial", "quasibinomial", "gamma" or "inverse_gaussian".
        link: By default the family's usual one. Otherwise "identity", "log", "inverse", "sqrt", "probit" or "cloglog".
        weights: A column's name, or one positive number per row, which divides that row's variance.

    Returns:
        The fit, which `profile_limits`, `vif`, `stepwise`, `sequential_tests` and `drop_terms` take too.

    Examples:
        >>> from pyimpl import load_dataset
        >>> glm("albumin ~ log(bili) + sex", load_dataset("pbc")).coef.round(3).to_dict()
        {'(Intercept)': 3.647, 'log(bili)': -0.146, 'sexf': -0.074}
    """
    check_choice(family, KINDS, "family")
    kind = KINDS[family]
    check_choice(link := kind.links[0] if link is None else link, kind.links, "link")
    frame = model_frame(formula, data, weights=weights, survival=False)
    rows, n = _observed(frame, family), len(frame.index)
    solution = fisher_scoring(kind, statsmodels_family(kind, link), rows, frame.x, frame.offset, None)
    fit = GlmFit(frame=frame, family=family, link=link, solution=solution, n=n, n_omitted=len(frame.kept) - n)
    if kind.name in ("Poisson", "Binomial") and (infinite := _still_moving(fit)):
        warn(f"The estimate for {listing(infinite)} is infinite, and is shown where the fit stopped, as in R.")
    return fit


def _still_moving(fit: GlmFit) -> list[str]:
    """The deviance is steady, and yet another step would move these terms of the linear predictor."""
    x, solution = fit.frame.x, fit.solution
    step = np.nan_to_num(solution.unscaled) @ ((solution.weights * fit.residuals("working").to_numpy()) @ x)
    return list(fit.coef.index[np.abs(x * step).max(axis=0) > _MOVING])


def _observed(frame: ModelFrame, family: str) -> Observed:
    kind, weights, trials = KINDS[family], frame.weights, frame.weights
    if not isinstance(frame.response, pd.DataFrame):
        y = as_floats(pd.Series(frame.response), frame.response_label)
    elif kind.name == "Binomial" and ((trials := frame.response.to_numpy(float).sum(axis=1)) > 0).all():
        y, weights = frame.response.to_numpy(float)[:, 0] / trials, weights * trials
        trials = trials if (trials > 1).any() else weights
    else:
        raise InputError(f"{frame.response_label} needs a binomial family, and a trial in each row.", "formula")
    (low, high), positive = kind.bounds, kind.name in ("Gamma", "InverseGaussian")
    if not (np.isfinite(y) & (y > low if positive else y >= low) & (y <= high)).all():
        raise InputError(f"{frame.response_label} has values that the {family} family cannot have.", "formula")
    return Observed(y, weights, trials)
