"""What the fitted regressions have in common."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import check_fraction
from pyimpl.core.errors import InputError, plural
from pyimpl.core.results import HypothesisTest, describe_rows, normal_quantile, show
from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Floats
from pyimpl.formula.design import INTERCEPT
from pyimpl.formula.frame import ModelFrame
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.predictors import linear_predictor
from pyimpl.models.model import Model, standard_errors
from pyimpl.models.predictor import Predictor, describe_infinite
from pyimpl.models.relations import Relation, gaps_in_prediction, learn_relations


@dataclass(frozen=True, eq=False, repr=False)
class Regression:
    """What every fit has. `coef` and `covariance` are under R's term names, and NaN for a collinear term.

    `infinite` names the terms that have no finite estimate, which only a fit made with `separation="keep"` can have.
    """

    coef: pd.Series[float]
    covariance: pd.DataFrame
    loglik: float
    iterations: int
    frame: ModelFrame
    infinite: tuple[str, ...]

    @property
    def se(self) -> pd.Series[float]:
        return standard_errors(self.covariance)

    @property
    def n(self) -> int:
        return len(self.frame.index)

    @property
    def n_omitted(self) -> int:
        return len(self.frame.kept) - self.n

    @cached_property
    def relations(self) -> tuple[Relation, ...]:
        """How each collinear term depends on the others. A row in which it does not has no prediction."""
        return learn_relations(self.frame.design, self.frame.x, self.coef.index[self.coef.isna()])

    def summary(self, *, level: float = 0.95) -> pd.DataFrame:
        """R's table of coefficients with Wald limits, and exp() of each: the odds or hazard ratio.

        If any term is `infinite`, a column says which.
        """
        return self._marked(coefficient_table(self.coef, self.se, level))

    def to_frame(self) -> pd.DataFrame:
        return self._marked(self.summary().loc[:, :"upper"])

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(infinite=table.index.isin(self.infinite)) if self.infinite else table

    def _printed(self, table: pd.DataFrame) -> str:
        text = show(table.drop(columns=["lower", "upper"]))
        return f"{text}\n\n{describe_infinite(self.infinite)}" if self.infinite else text

    def _columns(self, data: pd.DataFrame | None) -> tuple[Floats, Floats, pd.Index[Any]]:
        """Those of the frame, with an offset of NaN in a row that the fit cannot predict for."""
        x, offset, index = self.frame.columns(data)
        if self.relations:
            offset = offset + gaps_in_prediction(self.relations, self.frame.design, x, self.frame.strata(data))
        return x, offset, index


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Regression, ABC):
    """A regression that gives each row one risk."""

    null_loglik: float
    like: str

    @property
    @abstractmethod
    def outcome(self) -> Bools | Surv:
        """The outcome of the rows that were used."""

    @property
    @abstractmethod
    def model(self) -> Model:
        """The fit without its data: a model that predicts the same risks."""

    @abstractmethod
    def refit(self, counts: Floats) -> Solutions:
        """The same model, fitted anew to each line of row counts (B, n)."""

    @abstractmethod
    def diverged(self, solution: Solutions, counts: Floats) -> Bools:
        """Which of the solutions (B,) that `refit` gave for these counts are at no finite maximum."""

    @abstractmethod
    def _title(self) -> str: ...

    @property
    def n_events(self) -> int:
        return int((self.outcome.event if isinstance(self.outcome, Surv) else self.outcome).sum())

    @property
    def rank(self) -> int:
        """The number of coefficients that were estimated."""
        return int(self.coef.notna().sum())

    @property
    def aic(self) -> float:
        return 2 * self.rank - 2 * self.loglik

    @property
    def likelihood_ratio(self) -> HypothesisTest:
        """The test against the model with no predictors."""
        df = self.rank - sum(not column.parts for column in self.frame.design.columns)
        return HypothesisTest.chi_squared("Likelihood ratio test", 2 * (self.loglik - self.null_loglik), df)

    def linear_predictor(self, data: pd.DataFrame | None = None) -> pd.Series[float]:
        """For `data`, or for the rows that were used. It includes any offset.

        A row gets NaN if it lacks a value, or has values that the fit never saw together and so cannot predict for.
        """
        x, offset, index = self._columns(data)
        eta = linear_predictor(x - self._origin(), self.coef.fillna(0).to_numpy()) + offset
        return pd.Series(eta, index, name="linear_predictor")

    def equation(self, *, digits: int = 9) -> str:
        """The model in full, with numbers to `digits` significant digits."""
        return self.model.equation(digits=digits)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, and none of the rows, to a JSON file for `load_model`."""
        self.model.save(path)

    def __repr__(self) -> str:
        rows = describe_rows(self.n, self.n_omitted)
        table = self._printed(self.summary()) if len(self.coef) else "No coefficients."
        heading = f"{self._title()}\n{self.frame.formula}\n{rows}, {self.n_events:,} events"
        return f"{heading}\n\n{table}\n\n{self.likelihood_ratio!r}"

    def _predictor(self, coef: Floats | pd.Series[float], covariance: pd.DataFrame | None = None) -> Predictor:
        return Predictor.of(self.frame.design, coef, covariance).limited(self.relations, self.infinite)

    def _origin(self) -> Floats | float:
        """The values of the columns at which the linear predictor is 0."""
        return 0.0


def coefficient_table(coef: pd.Series[float], se: pd.Series[float], level: float) -> pd.DataFrame:
    margin, z = normal_quantile(check_fraction(level, "level")) * se, coef / se
    table = pd.DataFrame(
        {
            "estimate": coef,
            "se": se,
            "z": z,
            "p_value": 2 * special.ndtr(-z.abs()),
            "lower": coef - margin,
            "upper": coef + margin,
        }
    )
    with np.errstate(over="ignore"):
        table[["ratio", "ratio_lower", "ratio_upper"]] = np.exp(table[["estimate", "lower", "upper"]])
    return table


def check_events(surv: Surv, name: str) -> None:
    if not surv.event.any():
        raise InputError(f"{name} has no events in {plural(len(surv), 'row')}. Check their coding.")


def labelled_solution(solution: Solutions, names: list[str], covariance: Floats | None = None) -> dict[str, Any]:
    """The fields of a Regression that come from the solution for the data as they are."""
    aliased = solution.aliased[0]
    covariance = solution.covariance[0] if covariance is None else covariance
    return {
        "coef": pd.Series(np.where(aliased, np.nan, solution.coef[0]), names, name="coef"),
        "covariance": pd.DataFrame(np.where(aliased | aliased[:, None], np.nan, covariance), names, names),
        "loglik": float(solution.loglik[0]),
        "iterations": int(solution.iterations[0]),
    }


def check_comparable(first: Fit, second: Fit) -> None:
    """Refuse two fits unless they are of the same outcome in the same rows."""
    for fit in (first, second):
        if not isinstance(fit, Fit):
            raise InputError(f"A fit from logistic(), cox() or weibull() is needed, not a {type(fit).__name__}.")
    if not first.frame.index.equals(second.frame.index):
        raise InputError(
            f"The fits are on different rows ({first.n:,} and {second.n:,}). Drop the rows that lack a variable of "
            "either model, then fit both."
        )
    a, b = (
        np.column_stack([fit.outcome.raw_time, fit.outcome.status]) if isinstance(fit.outcome, Surv) else fit.outcome
        for fit in (first, second)
    )
    if not np.array_equal(a, b) or not np.array_equal(first.frame.weights, second.frame.weights):
        raise InputError("The fits have different outcomes or weights. Fit both to the same ones.")


def likelihood_ratio_test(smaller: Fit, larger: Fit) -> HypothesisTest:
    """Twice the gain in log-likelihood against chi-squared, as `anova(smaller, larger)`. The fits must be nested.

    >>> from pyimpl import cox, load_dataset
    >>> pbc = load_dataset("pbc")
    >>> likelihood_ratio_test(*(cox(f"Surv(time, status == 2) ~ {terms}", pbc) for terms in ("bili", "bili + age")))
    Likelihood ratio test: 28.74 on 1 df, p = 8.277e-08
    """
    check_comparable(smaller, larger)
    if smaller.rank > larger.rank:
        smaller, larger = larger, smaller
    same_likelihood = all(
        getattr(smaller, option, None) == getattr(larger, option, None) for option in ("ties", "link")
    )
    if not same_likelihood or not np.array_equal(smaller.frame.stratum, larger.frame.stratum):
        raise InputError("The fits differ in kind, strata, ties or link, so their likelihoods cannot be compared.")
    if any(getattr(fit, "robust", False) for fit in (smaller, larger)):
        raise InputError("A fit with robust standard errors has no likelihood-ratio test. Use its Wald test.")
    if smaller.rank == larger.rank or not _is_nested(smaller, larger):
        raise InputError("The fits are not nested: one must have all the terms of the other, and more.")
    statistic = 2 * (larger.loglik - smaller.loglik)
    return HypothesisTest.chi_squared("Likelihood ratio test", statistic, larger.rank - smaller.rank)


def _is_nested(smaller: Fit, larger: Fit) -> bool:
    inner, outer = (
        np.column_stack([smaller.frame.x, smaller.frame.offset - larger.frame.offset]),
        larger.frame.x,
    )
    if isinstance(larger.outcome, Surv) and INTERCEPT not in larger.coef:
        # Each stratum's baseline absorbs a constant.
        stratum = larger.frame.stratum
        inner, outer = (x - pd.DataFrame(x).groupby(stratum).transform("mean").to_numpy() for x in (inner, outer))
    basis = np.linalg.qr(outer[:, larger.coef.notna()])[0]
    left_over = np.linalg.norm(inner - basis @ (basis.T @ inner), axis=0)
    return bool((left_over <= 1e-6 * np.linalg.norm(inner, axis=0) + 1e-10).all())
