"""Weibull, exponential, log-normal and log-logistic regression."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.arrays import row_dots
from pyimpl.core.columns import check_choice, check_fraction
from pyimpl.core.results import normal_quantile
from pyimpl.core.types import Column
from pyimpl.kernels.separation import Separation
from pyimpl.models.cox_model import CoxModel
from pyimpl.regression.fit import Fit
from pyimpl.regression.location_scale import Exponential, LocationScale, LogLogistic, LogNormal, Weibull
from pyimpl.regression.ridge import Amount, ridge_option

_FAMILIES = {"weibull": Weibull, "exponential": Exponential, "lognormal": LogNormal, "loglogistic": LogLogistic}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ParametricFit(Fit):
    """The result of `parametric_survival`: a `Fit` whose `coef` are effects on log time. It predicts past follow-up."""

    family: LocationScale

    @property
    def scale(self) -> float:
        """That of log time."""
        return self.family.scale(self._extra)

    def predict_time(self, data: pd.DataFrame | None = None, risk: float = 0.5, *, level: float = 0.95) -> pd.DataFrame:
        """The time by which each row reaches a risk, as `predict(fit, type = "quantile")`.

        Parameters:
            data: New rows. By default, those that were used.
            risk: By default a half, which gives the median time.
            level: That of the Wald limits, which are taken on the scale of log time.

        Returns:
            estimate, lower and upper. A fit with an infinite estimate has no limits.
        """
        self.family.check_risks()
        (eta, _, index), x = self._evaluate(data), self.frame.x if data is None else self.predictor.columns(data)[0]
        shift = self.scale * self.family.link.link(np.full(len(x), check_fraction(risk, "risk")))
        gradient = np.column_stack([x, shift])[:, : len(self._covariance)]
        se = np.nan if self.infinite else np.sqrt(row_dots(gradient @ self._covariance, gradient))
        margin = normal_quantile(check_fraction(level, "level")) * se
        logs = {"estimate": eta + shift, "lower": eta + shift - margin, "upper": eta + shift + margin}
        return pd.DataFrame({name: np.exp(values) for name, values in logs.items()}, index)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WeibullFit(ParametricFit):
    """A Weibull or exponential `ParametricFit`, whose hazards are also proportional."""

    @cached_property
    def model(self) -> CoxModel:
        """The same risks as a proportional hazards model, with the covariance of its coefficients."""
        model, values = self.model_with(self.coef), self.coef.to_numpy()[1:]
        assert isinstance(model, CoxModel)
        slopes = np.column_stack([np.zeros(len(values)), -np.eye(len(values)), np.nan_to_num(values)]) / self.scale
        slopes, names, terms = slopes[:, : len(self._covariance)], self.coef.index[1:], model.coef.index
        covariance = pd.DataFrame(slopes @ self._covariance @ slopes.T + 0 * np.outer(values, values), names, names)
        model.predictor = replace(model.predictor, covariance=covariance.reindex(terms, columns=terms))
        return model


def parametric_survival(
    formula: str,
    data: pd.DataFrame,
    distribution: Literal["weibull", "exponential", "lognormal", "loglogistic"] = "weibull",
    *,
    weights: str | Column | None = None,
    cluster: str | Column | None = None,
    robust: bool | None = None,
    separation: Separation = "raise",
    init: Any = None,
    max_iterations: int | None = None,
    penalty: Amount | None = None,
) -> ParametricFit:
    """Fit log T = x'b + offset + scale * W by maximum likelihood, as `survival::survreg`.

    A positive coefficient means a longer time.

    Parameters:
        formula: R's formula, with a `Surv(time, event)` as its outcome.
        data: The patients. Rows that lack a value are dropped with a warning.
        distribution: That of T. W is extreme-value for "weibull", and for "exponential", whose scale is 1; normal for
            "lognormal"; and logistic for "loglogistic".
        weights: Case weights: a column's name, or one positive number per row. Sampling weights need `robust`.
        cluster: The rows that belong together: a column's name, or one label per row.
        robust: Whether the covariance is a sandwich. By default it is if there is a cluster.
        separation: With "keep", a fit with an infinite coefficient is returned where R's stops, with a warning. A scale
            of 0 is always an error.
        init: The coefficients to start from, in order or by name, with or without "Log(scale)" after them.
        max_iterations: The most steps to take; survreg takes one more than an `iter.max` above 0. With 0, the fit stays
            at its start. A fit that this stops cannot be resampled.
        penalty: A ridge penalty on the standardised coefficients, as `logistic` takes it.

    Returns:
        The fit.

    Examples:
        >>> from pyimpl import load_dataset
        >>> fit = parametric_survival("Surv(time, status) ~ age + sex", load_dataset("lung"), "lognormal")
        >>> fit.coef.round(3).to_dict(), round(fit.scale, 3)
        ({'(Intercept)': 6.408, 'age': -0.023, 'sex': 0.519}, 1.053)
    """
    check_choice(distribution, _FAMILIES, "distribution")
    family = _FAMILIES[distribution]
    shared: dict[str, Any] = {"weights": weights, "cluster": cluster, "robust": robust, "separation": separation}
    shared |= ridge_option(penalty)
    kind = WeibullFit if issubclass(family, Weibull) else ParametricFit
    return kind.of(family, formula, data, init=init, max_iterations=max_iterations, **shared)


def weibull(
    formula: str,
    data: pd.DataFrame,
    *,
    weights: str | Column | None = None,
    cluster: str | Column | None = None,
    robust: bool | None = None,
    separation: Separation = "raise",
    init: Any = None,
    max_iterations: int | None = None,
    penalty: Amount | None = None,
) -> WeibullFit:
    """`parametric_survival` with the Weibull distribution: S(t) = exp(-exp((log t - x'b) / scale)).

    Parameters:
        formula: R's formula, with a `Surv(time, event)` as its outcome.
        data: The patients.
        weights: Case weights. Sampling weights need `robust`.
        cluster: The rows that belong together.
        robust: Whether the covariance is a sandwich.
        separation: With "keep", an infinite coefficient is a warning, and not an error.
        init: The coefficients to start from.
        max_iterations: The most steps to take.
        penalty: A ridge penalty on the standardised coefficients, as `logistic` takes it.

    Returns:
        The fit.

    Examples:
        >>> from pyimpl import load_dataset
        >>> fit = weibull("Surv(time, status == 2) ~ age + log(bili)", load_dataset("pbc"))
        >>> fit.coef.round(3).to_dict(), round(fit.scale, 3)
        ({'(Intercept)': 10.473, 'age': -0.032, 'log(bili)': -0.734}, 0.742)
    """
    shared: dict[str, Any] = {"weights": weights, "cluster": cluster, "robust": robust, "separation": separation}
    shared |= ridge_option(penalty)
    return WeibullFit.of(Weibull, formula, data, init=init, max_iterations=max_iterations, **shared)
