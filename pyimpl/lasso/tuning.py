"""The choice of lambda, as a step that validation repeats."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from pyimpl.core.columns import split_rows
from pyimpl.core.errors import InputError, listing, plural, warn
from pyimpl.core.plans import whole_cluster_folds
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.formula.frame import ModelFrame
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.predictors import Predictors
from pyimpl.lasso.cross_validation import MEASURES, FoldMeasure, cross_validate, follow
from pyimpl.lasso.like_glmnet import GlmnetNet
from pyimpl.lasso.paths import Net, NetPath
from pyimpl.regression.family import Family
from pyimpl.regression.fit import Fit
from pyimpl.regression.recipes import Penalty, Recipe, Repeated

if TYPE_CHECKING:
    from pyimpl.lasso.fit import ElasticNetFit

RULES = {"min": "the best", "1se": "the largest within a standard error of the best"}
NO_INFERENCE = (
    "An elastic net has no standard errors, limits or tests: the usual ones would ignore that the same rows chose its "
    "terms and its penalty. Use validate() for its performance, and instability() for how far its risks vary."
)
_FEWEST_FOLDS = 3


@dataclass(frozen=True)
class ElasticPenalty(Penalty):
    """One lambda of a net."""

    net: Net
    amount: float

    def __str__(self) -> str:
        return f"{describe_alpha(self.net.alpha)}, lambda = {self.amount:.4g}"

    def solve(
        self, family: Family, frame: ModelFrame, predictors: Predictors, counts: Floats, **options: Any
    ) -> Solutions:
        return self.refits(counts)

    def refits(self, counts: Floats) -> Solutions:
        """glmnet reads any lambda off its path. Otherwise it has an optimum of its own."""
        amount = np.array([self.amount])
        net = self.net if isinstance(self.net, GlmnetNet) else replace(self.net, lambdas=amount)
        coef, fittable = np.full((len(counts), net.frame.x.shape[1]), np.nan), _fittable_lines(net, counts)
        for line, path in zip(fittable, follow(net, iter(counts[fittable])), strict=True):
            coef[line] = path.between(amount)[0] if len(path.lambdas) else np.nan
        return solutions(net, coef, counts)

    def free(self, frame: ModelFrame) -> Bools:
        return np.append(np.ones(int(self.net.family.has_intercept), dtype=bool), self.net.factors == 0)

    def spent(self, frame: ModelFrame, solution: Solutions) -> Floats:
        raise InputError(NO_INFERENCE, "fit")


@dataclass(frozen=True)
class Tuning(Recipe):
    """`choice` is one of the RULES, a lambda, or None. `n_folds` is 0 without cross-validation."""

    kind: str
    measure_name: str
    n_folds: int
    seed: int | None
    choice: str | float | None
    penalises = True

    def __str__(self) -> str:
        if not isinstance(self.choice, str):
            return "Terms chosen by the penalty, at a fixed lambda"
        by = f"{self.n_folds:,}-fold cross-validation" + ("" if self.seed is None else f", seed {self.seed}")
        return f"Lambda chosen as {RULES[self.choice]} by {by}"

    @property
    def measure(self) -> FoldMeasure:
        return MEASURES[self.kind][self.measure_name]

    def apply(self, fit: Fit) -> Fit:
        return fit.on_frame(fit.frame)

    def repeat(self, source: Fit, counts: Floats, used: Bools) -> Repeated:
        """Every row stays in its fold, so that no copy of a patient tests a model that another copy has trained."""
        fit = cast("ElasticNetFit", source)
        if isinstance(self.choice, str):
            net, folds = fit.net, np.asarray(fit.folds)
            coef, fittable = np.full((len(counts), net.frame.x.shape[1]), np.nan), _fittable_lines(net, counts)
            for line, (path, curve) in zip(
                fittable, cross_validate(net, counts[fittable], folds, self.measure), strict=True
            ):
                if len(path.lambdas) and not np.isnan(curve.mean).any():
                    coef[line] = path.coef[curve.best(self.choice)]
            solution = solutions(net, coef, counts)
        else:
            solution = fit.refit(counts)
        return Repeated(solution, solution.coef != 0)

    def folds(self, family: Family, frame: ModelFrame, *, like_glmnet: bool) -> Ints:
        """Each row's, from 1: as given, or as by `sample(rep(1:n_folds, length = n))` of the rows or clusters."""
        if "folds" in frame.groups:
            folds: Ints = pd.factorize(frame.groups["folds"], sort=True)[0] + 1
            labels = sorted(pd.unique(frame.groups["folds"]).tolist())
            if (
                "cluster" in frame.groups
                and (pd.Series(folds).groupby(frame.groups["cluster"].to_numpy()).nunique() > 1).any()
            ):
                raise InputError(
                    "The rows of a cluster are in different folds, so they would test each other.", "folds"
                )
        else:
            folds, labels = self._drawn(frame), list(range(1, self.n_folds + 1))
        if len(labels) < _FEWEST_FOLDS:
            raise InputError(f"folds must have {_FEWEST_FOLDS} or more labels, not {len(labels)}.", "folds")
        self._check_events(family, folds, labels, like_glmnet)
        return folds

    def _drawn(self, frame: ModelFrame) -> Ints:
        n, stream = len(frame.x), RandomStream(self.seed)
        clusters = split_rows(frame.groups["cluster"], "cluster") if "cluster" in frame.groups else None
        if self.n_folds > (size := n if clusters is None else len(clusters)):
            units = plural(size, "row" if clusters is None else "cluster")
            raise InputError(f"n_folds={self.n_folds:,} is more than the {units}.", "n_folds")
        if clusters is None:
            return stream.indices(n) % self.n_folds + 1
        folds = np.empty(n, dtype=np.intp)
        for fold, rows in enumerate(whole_cluster_folds(stream, clusters, self.n_folds), 1):
            folds[rows] = fold
        return folds

    def _check_events(self, family: Family, folds: Ints, labels: list[Any], like_glmnet: bool) -> None:
        option, lacking = "n_folds" if self.seed is not None else "folds", list[Any]()
        remedy = "Use fewer folds, or give folds= that share out the events."
        for fold, label in enumerate(labels, 1):
            held_out = (folds == fold)[None].astype(float)
            for reason in (reason for reason, unfit in family.why_unfit(1 - held_out).items() if unfit[0]):
                reason = reason.replace("too few", "no")
                raise InputError(f"Without fold {label}, the rows have {reason}, and allow no fit. {remedy}", option)
            if self.kind != "linear" and any(unfit[0] for unfit in family.why_unfit(held_out).values()):
                lacking.append(label)
        found = f"Fold {listing(lacking)} has no events" + (", or only events" if self.kind == "logistic" else "")
        if lacking and self.measure.ranks and not like_glmnet:
            raise InputError(f"{found}, and so no {self.measure.title}. {remedy} The deviance needs none.", option)
        if lacking and len(folds) >= 10 * len(labels):
            warn(f"{found}, so the choice of lambda rests on few. {remedy}")


def describe_alpha(alpha: float) -> str:
    if 0 < alpha < 1:
        return f"Elastic net penalty, alpha = {alpha:g}"
    return "Lasso penalty" if alpha else "Ridge penalty"


def solutions(net: Net, coef: Floats, counts: Floats) -> Solutions:
    """They have no covariance. A line whose coefficients are NaN has not converged."""
    size, converged, coef = len(coef), ~np.isnan(coef[:, 0]), np.nan_to_num(coef)
    eta = coef @ net.frame.x.T + net.frame.offset
    loglik, steps = net.family.loglik(eta, counts), np.zeros(size, dtype=np.intp)
    return Solutions(coef, np.empty((size, 0, 0)), np.zeros(coef.shape, bool), loglik, steps, converged, np.zeros(size))


def check_path(path: NetPath, net: Net) -> None:
    if not len(path.lambdas) or not (path.lambdas[0] > 0 or net.lambdas is not None):
        raise InputError("No lambda has an optimum with these rows. Check the outcome, and any unpenalised terms.")
    if not path.complete:
        warn(f"No optimum was found below lambda = {path.lambdas[-1]:.4g}, so the path ends there.")


def _fittable_lines(net: Net, counts: Floats) -> Ints:
    return np.flatnonzero(~np.any(list(net.family.why_unfit(counts).values()), axis=0))
