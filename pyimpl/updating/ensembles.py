"""Several published models, with any predictors, combined in new patients: by stacking, or by averaging."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import compress, pairwise
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InputError
from pyimpl.core.resampling import ones
from pyimpl.core.results import Part, RowResult
from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Column, Floats, NanPolicy
from pyimpl.formula.design import INTERCEPT
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.predictors import linear_predictor
from pyimpl.kernels.separation import check_estimates
from pyimpl.models.model import Model
from pyimpl.models.predictor import Predictor
from pyimpl.regression.fit import Fit
from pyimpl.updating.cohort import Cohort
from pyimpl.updating.kinds import as_model, kind_of
from pyimpl.updating.one_step import Update, update
from pyimpl.updating.terms import changeable, joined, restricted

Models = Sequence[Model | Fit] | Mapping[str, Model | Fit]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Stack(RowResult):
    """The result of `stack_models`.

    Attributes:
        model: The one model that the weights give.
        weights: By model, after any "(Intercept)".
        deviance: Minus twice its (partial) log-likelihood.
        nonnegative: Whether the weights were held at 0 or more.
    """

    model: Model
    weights: pd.Series[float]
    deviance: float
    nonnegative: bool

    def to_frame(self) -> pd.DataFrame:
        """The weights."""
        return self.weights.to_frame()

    def _parts(self) -> Iterable[Part]:
        title = f"Stacked regression, {'non-negative' if self.nonnegative else 'free'} weights"
        yield from (f"{title}\n{self._rows()}; deviance {self.deviance:.2f}", self.to_frame(), repr(self.model))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Average(RowResult):
    """The result of `average_models`. A mean of risks is no single equation: it is several, and their weights.

    Attributes:
        updates: Each model's update.
        table: Each one's deviance, df, bic and weight.
        method: The step that they took.
    """

    updates: dict[str, Update]
    table: pd.DataFrame
    method: str

    @property
    def weights(self) -> pd.Series[float]:
        """By model. They add up to 1."""
        return self.table["weight"].copy()

    def predict(self, data: pd.DataFrame, *, horizon: Any = None) -> Any:
        """The weighted mean of the updated models' risks.

        Parameters:
            data: The patients.
            horizon: For follow-up, the time by which the event occurs, or several.

        Returns:
            The same shape as each model's `predict`.
        """
        risks = [result.model.predict(data, horizon=horizon) for result in self.updates.values()]
        return reduce(operator.add, map(operator.mul, self.weights, risks)).clip(upper=1)

    def _parts(self) -> Iterable[Part]:
        yield from (f"Average of {len(self.updates)} models after {self.method}, by BIC\n{self._rows()}", self.table)


def stack_models(
    models: Models,
    outcome: str | Column | Surv,
    data: pd.DataFrame,
    *,
    nonnegative: bool = True,
    ties: Literal["efron", "breslow"] = "efron",
    positive: Hashable | None = None,
    nan_policy: NanPolicy = "raise",
) -> Stack:
    """Regress the outcome on all the models' linear predictors, and fold the weights into one model.

    The weights maximise the likelihood (Debray et al., Stat Med 2014). A model of weight 0 leaves the result, and its
    predictors with it.

    Parameters:
        models: Models or fits of one kind: a list, or a dict by name.
        outcome: One value per row of `data`, a `Surv`, a column's name, or text such as "Surv(time, status == 2)".
        data: The new patients.
        nonnegative: Whether the weights must be 0 or more.
        ties: The method for tied events, for a Cox model.
        positive: The event, for a binary outcome that is not 0/1 or boolean.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The stacked model, and the weights.

    Examples:
        >>> from pyimpl import LogisticModel, load_dataset
        >>> nodes = LogisticModel({"(Intercept)": -1, "log(nodes)": 0.7})
        >>> size = LogisticModel({"(Intercept)": 1, "size": -0.02})
        >>> stack_models({"nodes": nodes, "size": size}, "status", load_dataset("gbsg")).weights.round(3).to_dict()
        {'(Intercept)': -0.113, 'nodes': 0.859, 'size': 0.0}
    """
    check_choice(nonnegative, (True, False), "nonnegative")
    named = named_models(models)
    cohort, predictors = joint_cohort(named, outcome, data, ties, positive, nan_policy)
    first, coefs = cohort.n_intercepts, np.array([predictor.values for predictor in predictors])
    x = np.column_stack([cohort.x[:, :first], linear_predictor(cohort.x, coefs).T])
    names = [INTERCEPT] * first + list(named)
    used = _positive_set(cohort, x) if nonnegative else np.ones(len(names), dtype=bool)
    solution, weights = _solve(cohort, x, used)
    if used.any():
        check_estimates(cohort.family, solution, x[:, used], [*compress(names, used), *cohort.family.extra_names])
    coef = weights[first:] @ coefs
    coef[:first] += weights[:first]
    sources = list(compress(predictors, weights[first:]))
    related = [name for source in sources for each in source.relations for name in (each.term, *each.weights)]
    needed = coefs[weights[first:] != 0].any(axis=0) | cohort.predictor.coef.index.isin(related)
    kept = np.flatnonzero(needed | (np.arange(len(coef)) < first))
    stacked = Predictor.of(restricted(cohort.predictor.design, kept.tolist()), coef[kept])
    weights[np.flatnonzero(used)[solution.aliased[0, : used.sum()]]] = np.nan
    return Stack(
        model=cohort.model(reduce(Predictor.built_on, sources, stacked), solution.coef[0, used.sum() :]),
        weights=pd.Series(weights, names, name="weight"),
        deviance=-2 * float((solution.loglik + cohort.family.constant(ones(cohort.n)))[0]),
        nonnegative=nonnegative,
        n=cohort.n,
        n_omitted=cohort.n_omitted,
    )


def average_models(
    models: Models,
    outcome: str | Column | Surv,
    data: pd.DataFrame,
    method: Literal["intercept", "baseline", "recalibrate", "revise", "refit", "closed_test"] = "recalibrate",
    *,
    ties: Literal["efron", "breslow"] = "efron",
    positive: Hashable | None = None,
    nan_policy: NanPolicy = "raise",
) -> Average:
    """Update each model by `method`, weigh it by exp(-BIC / 2), and average the risks (Debray et al., Stat Med 2014).

    BIC is the deviance plus log(n) for each parameter that the update estimated; for Cox models n is the number of
    events, as in R. All the models are updated in the rows that have the predictors of all.

    Parameters:
        models: Models or fits of one kind: a list, or a dict by name.
        outcome: One value per row of `data`, a `Surv`, a column's name, or text such as "Surv(time, status == 2)".
        data: The new patients.
        method: The step of `update` that each model takes.
        ties: The method for tied events, for a Cox model.
        positive: The event, for a binary outcome that is not 0/1 or boolean.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The updated models and their weights, which predict together.

    Examples:
        >>> from pyimpl import LogisticModel, load_dataset
        >>> models = [LogisticModel({"(Intercept)": -1, term: 0.5}) for term in ("log(nodes)", "sqrt(nodes)")]
        >>> average_models(models, "status", load_dataset("gbsg")).weights.round(3).tolist()
        [0.373, 0.627]
    """
    check_choice(method, ("intercept", "baseline", "recalibrate", "revise", "refit", "closed_test"), "method")
    named = named_models(models)
    cohort, _ = joint_cohort(named, outcome, data, ties, positive, nan_policy)
    updates = {name: update(model, cohort.outcome, cohort.data, method, ties=ties) for name, model in named.items()}
    table = pd.DataFrame([(result.deviance, result.df) for result in updates.values()], list(named), ["deviance", "df"])
    size = cohort.n_events if cohort.family.survival else cohort.n
    bic = table["deviance"] + table["df"] * np.log(size)
    table = table.assign(bic=bic, weight=special.softmax(-bic.to_numpy() / 2))
    return Average(updates=updates, table=table, method=method, n=cohort.n, n_omitted=cohort.n_omitted)


def named_models(models: Any, *, fewest: int = 2) -> dict[str, Model]:
    if not isinstance(models, Mapping | list | tuple) or len(models) < fewest:
        raise InputError(f"models must be a list of at least {fewest} models, or a dict of them by name.", "models")
    pairs = models.items() if isinstance(models, Mapping) else ((f"model {k}", m) for k, m in enumerate(models, 1))
    named = {str(name): as_model(model, "models") for name, model in pairs}
    if any(kind_of(one) != kind_of(other) for one, other in pairwise(named.values())):
        raise InputError(
            "The models must be of one kind: all Cox models, say, or all logistic with one link.", "models"
        )
    return named


def joint_cohort(
    models: Mapping[str, Model], outcome: str | Column | Surv, data: pd.DataFrame, *options: Any
) -> tuple[Cohort, list[Predictor]]:
    """The rows for which every model has a risk, with the columns of all; and each model on those columns."""
    predictors = joined([changeable(model, data) for model in models.values()])
    strictest = reduce(Predictor.built_on, predictors)
    return Cohort(next(iter(models.values())), strictest, outcome, data, *options), predictors


def _solve(cohort: Cohort, x: Floats, used: Bools) -> tuple[Solutions, Floats]:
    solution, weights = cohort.solve(x[:, used], ones(cohort.n)), np.zeros(len(used))
    weights[used] = solution.coef[0, : used.sum()]
    return solution, weights


def _positive_set(cohort: Cohort, x: Floats) -> Bools:
    """The columns whose weights are not held at 0 at the maximum, by an active-set search.

    The likelihood is concave, so a held column can raise it exactly if its weight is positive once it is let go.
    """
    free = np.arange(x.shape[1]) < cohort.n_intercepts
    used, (best, weights) = free.copy(), _solve(cohort, x, free)
    while True:
        for column in np.flatnonzero(~used):
            trial, start = used | (np.arange(len(used)) == column), weights
            solution, target = _solve(cohort, x, trial)
            if target[column] <= 0 or solution.aliased.any():
                continue
            while (negative := (target < 0) & ~free).any():
                # Go toward the target until the first weight reaches 0, and hold that one.
                shares = np.divide(start, start - target, out=np.full(len(used), np.inf), where=negative)
                start, trial[shares.argmin()] = start + shares.min() * (target - start), False
                solution, target = _solve(cohort, x, trial)
            if solution.loglik[0] > best.loglik[0]:
                used, best, weights = trial, solution, target
                break
        else:
            return used
