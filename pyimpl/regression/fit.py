"""A family fitted to a formula: its predictions, its model and its refits."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd

from pyimpl.core.arrays import row_dots
from pyimpl.core.columns import check_choice, check_fraction
from pyimpl.core.errors import InputError
from pyimpl.core.results import Part, normal_quantile
from pyimpl.core.surv import Surv, refuse_entry
from pyimpl.core.types import Bools, Column, Floats, Ints
from pyimpl.formula.frame import ModelFrame, model_frame
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.predictors import Predictors, linear_predictor
from pyimpl.kernels.separation import POLICIES, Separation, diverged
from pyimpl.models.model import Model, by_horizon
from pyimpl.models.predictor import Predictor
from pyimpl.models.relations import gaps_in_prediction
from pyimpl.regression.apparent import c_index, nagelkerke, without_idle_ratios
from pyimpl.regression.estimates import Estimates
from pyimpl.regression.family import Family, Refits, RowFamily
from pyimpl.regression.hypotheses import Roles, wald_tests
from pyimpl.regression.recipes import Recipe, Repeated
from pyimpl.regression.starts import read_start, solve_from, solve_penalised

# The step of a central difference, at which the error of its formula and that of rounding are both near 1e-11.
_NUDGE = 1e-5


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Estimates):
    """A regression of any family. Every fit has these methods.

    Attributes:
        origin: The fit that the first of any `recipes` started from.
        is_pooled: Whether it stands for the fits of several imputed data sets.
    """

    is_pooled: ClassVar[bool] = False

    origin: Fit | None = None

    @classmethod
    def of(
        cls,
        family: type[Family],
        formula: str,
        data: pd.DataFrame,
        *,
        weights: str | Column | None = None,
        cluster: str | Column | None = None,
        robust: bool | None = None,
        separation: Separation = "raise",
        init: Any = None,
        max_iterations: int | None = None,
        **options: Any,
    ) -> Self:
        """Fit a family of your own.

        Parameters:
            family: Its class.
            formula: R's formula.
            data: The patients. Rows that lack a value are dropped with a warning.
            weights: Case weights: a column's name, or one positive number per row.
            cluster: The rows that belong together: a column's name, or one label per row.
            robust: Whether the covariance is a sandwich. By default it is if there is a cluster.
            separation: With "keep", an infinite estimate is a warning, and not an error.
            init: The parameters to start from, in order or by name.
            max_iterations: The most steps to take. With 0, the fit stays at its start.
            **options: Those of the family.

        Returns:
            The fit.
        """
        check_choice(separation, POLICIES, "separation")
        shape = {"survival": family.survival, "intercept": family.has_intercept}
        frame = model_frame(formula, data, weights=weights, groups={"cluster": cluster}, **shape)
        cls._check_robust(frame, robust)
        path = {"init": init, "max_iterations": max_iterations}
        return cls.of_frame(family, frame, options, robust=robust, separation=separation, **path)

    @classmethod
    def of_frame(
        cls,
        kind: type[Family],
        frame: ModelFrame,
        options: Mapping[str, Any],
        *,
        robust: bool | None = None,
        separation: Separation | None = None,
        init: Any = None,
        max_iterations: int | None = None,
    ) -> Self:
        """Fit a family to rows that a formula has been applied to already.

        Parameters:
            kind: The family's class.
            frame: The rows, such as another fit's `frame`.
            options: Those of the family.
            robust: Whether the covariance is a sandwich. By default, as the family decides.
            separation: With "keep", an infinite estimate is a warning, and not an error.
            init: The parameters to start from.
            max_iterations: A limit on the steps.

        Returns:
            The fit.
        """
        if isinstance(frame.response, Surv) and not kind.takes_entry:
            refuse_entry(frame.response, "This kind of fit")
        own, n = dict(options), len(frame.index)
        penalty = own.pop("penalty", None)
        family = kind.of(frame, **own)
        start = None if init is None else read_start(family, frame, init)
        if penalty is None:
            solution, infinite = solve_from(family, frame, start, max_iterations, separation)
        elif init is None and max_iterations is None:
            solution, infinite = solve_penalised(family, frame, penalty, separation)
        else:
            raise InputError("A penalised fit takes no init and no max_iterations.", "penalty")
        robust = cls._is_robust(family, frame) if robust is None else robust
        fields = {"family": family, "frame": frame, "options": options, "solution": solution, "robust": robust}
        fields |= {"init": start, "max_iterations": max_iterations}
        return cls(**fields, infinite=infinite, n=n, n_omitted=len(frame.kept) - n)  # type: ignore[arg-type]

    @cached_property
    def model(self) -> Model:
        """The fit without its data: a model that predicts the same risks."""
        self.family.check_risks()
        return self.family.model(self.predictor, self.frame.x, self.frame.offset, self._extra)

    @property
    def parts(self) -> tuple[Fit, ...]:
        """The fit of each linear predictor. Most fits have one, and are their own only part."""
        return (self,)

    @property
    def center(self) -> pd.Series[float]:
        """The values of the columns at which the linear predictor, less any intercept, is 0."""
        return pd.Series(self._center, self.frame.design.names, name="center", copy=True)

    @cached_property
    def c_index(self) -> float:
        """Harrell's C of the (first) linear predictor in the rows that were used, within any strata."""
        own = self.parts[0]
        return c_index(own.family, own._eta(own.solution)[0], own.frame.stratum)

    @property
    def r_squared(self) -> float:
        """Nagelkerke's R-squared in the rows that were used, which count as often as their weights say."""
        size = float(self.family.weighted(np.ones(self.n)).sum())
        return nagelkerke(self.loglik - self.null_loglik, self.null_loglik - self.family.orderings(), size)

    def model_with(self, coef: Floats | pd.Series[float], extra: Floats | None = None) -> Model:
        """The model with other estimates. Any baseline is the one that they give in these rows.

        Parameters:
            coef: One for each column of the design.
            extra: Any further parameters, which are otherwise the fit's.

        Returns:
            A model with no covariance.
        """
        self.family.check_risks()
        predictor = Predictor.of(self.frame.design, coef).built_on(self.predictor)
        return self.family.model(predictor, self.frame.x, self.frame.offset, self._extra if extra is None else extra)

    def linear_predictor(self, data: pd.DataFrame | None = None) -> pd.Series[float]:
        """The sum of the terms times their coefficients, with any offset.

        Parameters:
            data: New rows. By default, those that were used.

        Returns:
            A value for each row. It is NaN if the row lacks a value, or has values that the fit never saw together.
        """
        eta, _, index = self._evaluate(data)
        return pd.Series(eta, index, name="linear_predictor")

    def predict(self, data: pd.DataFrame | None = None, *, horizon: Any = None) -> Any:
        """The risk of each row.

        Parameters:
            data: New rows. By default, those that were used.
            horizon: For follow-up, the time by which the event occurs, or several.

        Returns:
            A Series; or a table with a column for each of several horizons, or for each level of an ordinal outcome.
            A risk is NaN where the linear predictor is, and in a stratum whose follow-up ends before the horizon.
        """
        self.family.check_risks()
        eta, stratum, index = self._evaluate(data)
        return by_horizon(partial(self._risk, eta, stratum), horizon, index, "risk")

    def predict_interval(
        self,
        data: pd.DataFrame | None = None,
        horizon: Any = None,
        *,
        level: float = 0.95,
        positive: Hashable | None = None,
    ) -> pd.DataFrame:
        """The risk of each row, with Wald limits on the scale of the link; for follow-up, of log(-log(1 - risk)).

        Parameters:
            data: New rows. By default, those that were used.
            horizon: For follow-up, the time by which the event occurs, or several.
            level: The confidence level.
            positive: For an ordinal outcome, the lowest level that counts as the event.

        Returns:
            estimate, lower and upper. With several horizons, the index has the horizon first. A fit with an infinite
            estimate has no limits, and nor has a risk of 0 before the first event.
        """
        if np.ndim(horizon):
            tables = {at: self.predict_interval(data, at, level=level, positive=positive) for at in horizon}
            return pd.DataFrame(pd.concat(tables, names=["horizon"]))
        quantile, (eta, stratum, index) = normal_quantile(check_fraction(level, "level")), self._evaluate(data)
        x = self.frame.x if data is None else self.predictor.columns(data)[0]
        middle, se = self._index_with_se(x, eta, stratum, horizon, positive)
        margin = np.nan if self.infinite else quantile * se
        bounds = {"estimate": middle, "lower": middle - margin, "upper": middle + margin}
        return pd.DataFrame({name: self.family.link.risk(values) for name, values in bounds.items()}, index)

    def equation(self, *, digits: int = 9) -> str:
        """The model in full.

        Parameters:
            digits: The significant digits of its numbers.

        Returns:
            Text from which a risk can be computed by hand.
        """
        return self.model.equation(digits=digits)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, and none of the rows, for `load_model`.

        Parameters:
            path: The JSON file.
        """
        self.model.save(path)

    @cached_property
    def predictor(self) -> Predictor:
        """The coefficients of the design's columns, apart from the data."""
        design, p = self.frame.design, self.frame.x.shape[1]
        gaps = np.where(self.solution.aliased[0, :p], np.nan, 0)
        collinear = [name for name, gap in zip(design.names, gaps, strict=True) if gap]
        predictor = Predictor.of(
            design, self.solution.coef[0, :p] + gaps, self._covariance[:p, :p] + gaps + gaps[:, None]
        )
        return predictor.limited(self.family.relations(design, self.frame.x, collinear), self.infinite)

    @cached_property
    def predictors(self) -> Predictors:
        """The design matrix as the solver takes it, prepared once for all refits."""
        if self.penalty is not None:
            return self.penalty.predictors(self.family, self.frame)
        return self.family.predictors(self.frame.x)

    def refit(self, counts: Floats, *, used: Bools | None = None, **options: Any) -> Solutions:
        """The same terms with the same penalty, fitted anew to resamples. To choose them anew too, see `repeat`.

        Each starts from the family's own start, and has no lower limit on its steps.

        Parameters:
            counts: How often each row is in each of B resamples, (B, n).
            used: The columns that each of them keeps, (B, p), those of all `parts` in turn. By default all.
            **options: `start`, `rule` and `exact_covariance`, as `Likelihood.solve` takes them.

        Returns:
            The B solutions, with any further parameters after the coefficients.
        """
        self.check_maximum()
        if (self.max_iterations or 0) > self.family.rule.max_iterations:
            options.setdefault("rule", replace(self.family.rule, max_iterations=self.max_iterations or 0))
        predictors = self.predictors if used is None else self.predictors.only(used)
        if self.penalty is not None:
            return self.penalty.solve(self.family, self.frame, predictors, counts, **options)
        return self.family.solve(predictors, counts, offset=self.frame.offset, **options)

    @property
    def source(self) -> Fit:
        """The fit with all the terms that any `recipes` chose among. Without those, it is this one."""
        return self if self.origin is None else self.origin

    def made_by(self, recipe: Recipe, before: Fit) -> Self:
        """This fit, with the memory of the step that made it.

        Parameters:
            recipe: The step.
            before: The fit that it was applied to, which has all columns of this one.

        Returns:
            A fit whose validation repeats that step, after any that made the other fit.
        """
        return replace(self, recipes=(*before.recipes, recipe), origin=before.source)

    def repeat(self, counts: Floats) -> Repeated:
        """All that made this fit, done anew in resamples.

        Parameters:
            counts: How often each row is in each of B resamples, (B, n).

        Returns:
            The solutions in the columns of `source`, and the columns that each of them kept.
        """
        used: Bools = np.ones((len(counts), self.source.frame.x.shape[1]), dtype=bool)
        if not self.recipes:
            return Repeated(self.refit(counts, exact_covariance=False), used)
        for recipe in self.recipes:
            solution, used = recipe.repeat(self.source, counts, used)
        return Repeated(solution, used)

    def diverged(self, solution: Solutions, counts: Floats) -> Bools:
        """Which refits are at no finite maximum.

        Parameters:
            solution: What `refit` gave.
            counts: What it was given.

        Returns:
            A flag for each resample.
        """
        x = self.frame.x if self.penalty is None else self.frame.x * self.penalty.free(self.frame)
        return diverged(self.family, solution, x, counts)

    def refitted(self, solution: Solutions, counts: Floats) -> Refits:
        """The refits as the family takes them, to give every row's risk.

        Parameters:
            solution: What `refit` gave.
            counts: What it was given.

        Returns:
            Their linear predictors and further parameters.
        """
        return Refits(counts, self._eta(solution), solution.coef[:, self.frame.x.shape[1] :])

    def short_strata(self, horizon: Any) -> list[str]:
        """The strata whose follow-up is too short for a risk.

        Parameters:
            horizon: The time of the risk.

        Returns:
            Their labels.
        """
        found = ((part.frame.design.stratum_labels(), part.family.short_strata(horizon)) for part in self.parts)
        return list(dict.fromkeys(labels[code] for labels, codes in found for code in codes))

    def on_rows(self, rows: Bools) -> Self:
        """The fit as it would be if the other rows had lacked a predictor.

        Parameters:
            rows: Marks those to keep, among the rows that were used.

        Returns:
            A new fit with the same options, in which any terms or penalty are chosen anew.
        """
        if self.origin is None:
            return self.on_frame(self.frame.take(rows))
        return cast(Self, reduce(lambda fit, recipe: recipe.apply(fit), self.recipes, self.origin.on_rows(rows)))

    def on_frame(self, frame: ModelFrame) -> Self:
        """A fit of the same kind, with the same options and no `recipes`.

        Parameters:
            frame: Its rows and columns.

        Returns:
            The new fit.
        """
        policy: Separation | None = "keep" if self.infinite else None
        init = self.init if frame.design.names == self.frame.design.names else None
        path: dict[str, Any] = {"init": init, "max_iterations": self.max_iterations}
        return self.of_frame(type(self.family), frame, self.options, robust=self.robust, separation=policy, **path)

    def moved_to(self, frames: Sequence[ModelFrame]) -> Self:
        """This fit with other values in its columns, ready for `refit` and `repeat`. Nothing is estimated anew.

        Parameters:
            frames: One for each of the `parts`, with the same design.

        Returns:
            A fit with the old estimates in the new rows.
        """
        options = {name: value for name, value in self.options.items() if name != "penalty"}
        return replace(self, frame=frames[0], family=self.family.of(frames[0], **options), n=len(frames[0].index))

    @staticmethod
    def _check_robust(frame: ModelFrame, robust: bool | None) -> None:
        check_choice(robust, (None, True, False), "robust")
        if "cluster" in frame.groups and robust is False:
            raise InputError(
                "A cluster asks for robust standard errors, and robust=False for none. Leave one out.", "robust"
            )

    def _findings(self) -> Iterable[Part]:
        if not len(self._estimates):
            yield "No coefficients."
            return
        roles = Roles(self.frame.design)
        # Without an intercept, the levels of a factor are compared with nothing.
        idle = roles.in_curves | (self.family.has_intercept and not self.n_intercepts)
        yield without_idle_ratios(self.summary(), self.frame.design, idle)
        if len(self._slopes):
            yield "Wald tests, each with its interactions:" if max(map(len, roles.terms)) > 1 else "Wald tests:"
            yield wald_tests(self.predictor, [row for row in roles.hypotheses() if row.whole])
            indexes = {"C": self.c_index, "Nagelkerke's R-squared": self.r_squared}
            found = ", ".join(f"{name} = {value:.3f}" for name, value in indexes.items() if not np.isnan(value))
            yield found and f"In the rows of the fit, {found}"

    @staticmethod
    def _is_robust(family: Family, frame: ModelFrame) -> bool:
        return "cluster" in frame.groups

    def _risk(self, eta: Floats, stratum: Ints, horizon: object) -> Floats:
        return self.family.link.risk(self._index(eta, self._extra, self._at(horizon, None)))

    def _index_with_se(
        self, x: Floats, eta: Floats, stratum: Ints, horizon: object, positive: Hashable | None
    ) -> tuple[Floats, Floats]:
        """By the delta method. The index is all but linear, so differences give its derivatives."""
        at, extra = self._at(horizon, positive), self._extra
        by_eta, *by_extra = (
            (self._index(eta + nudge[0], extra + nudge[1:], at) - self._index(eta - nudge[0], extra - nudge[1:], at))
            / (2 * _NUDGE)
            for nudge in _NUDGE * np.eye(1 + len(extra))
        )
        gradient = np.column_stack([x * by_eta[:, None], *by_extra])
        return self._index(eta, extra, at), np.sqrt(row_dots(gradient @ self._covariance, gradient))

    def _at(self, horizon: object, positive: Hashable | None) -> Any:
        return self.family.target(horizon, positive).at

    def _index(self, eta: Floats, extra: Floats, at: Any) -> Floats:
        assert isinstance(self.family, RowFamily)
        index: Floats = self.family.index(eta[None], extra[None], at)[0]
        return index

    def _evaluate(self, data: pd.DataFrame | None) -> tuple[Floats, Ints, pd.Index[Any]]:
        frame = self.frame
        if data is not None:
            return *self.predictor.evaluate(data, self._center), data.index
        eta = linear_predictor(frame.x, self.predictor.values, self._center) + frame.offset
        if self.predictor.relations:
            eta += gaps_in_prediction(self.predictor.relations, frame.design, frame.x, frame.stratum)
        return eta, frame.stratum, frame.index


def check_fit(fit: object, option: str = "fit", *, pooled: bool = False) -> Fit:
    """A `pooled` one is for a method that reads only the estimates, their covariance and the ranges."""
    if not isinstance(fit, Fit):
        raise InputError(
            f"This needs a fit, such as one from logistic() or cox(), not a {type(fit).__name__}. For any other "
            "model, use optimism().",
            option,
        )
    if fit.is_pooled and not pooled:
        raise InputError(
            "This needs the rows or the likelihood of one data set, and the fit is pooled over imputations. Apply it "
            "to each of fit.fits; or to compare models, use pooled_test().",
            option,
        )
    return fit


def check_fit_with_errors(fit: object, option: str = "fit", *, pooled: bool = False) -> Fit:
    checked = check_fit(fit, option, pooled=pooled)
    checked.check_inference()
    return checked
