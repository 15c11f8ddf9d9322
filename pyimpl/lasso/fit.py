"""The result of `elastic_net`: a whole path, and a fit at one lambda of it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self, cast

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_numbers, check_choice, check_whole, is_number
from pyimpl.core.errors import InputError, listing, plural
from pyimpl.core.resampling import ones
from pyimpl.core.results import HypothesisTest, Part
from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Column, Floats, Ints, Jobs
from pyimpl.formula.frame import ModelFrame
from pyimpl.kernels.newton import Solutions
from pyimpl.lasso.candidates import check_unpenalised
from pyimpl.lasso.cross_validation import MEASURES, ErrorCurve, assessed, cross_validate, follow, held_out_predictors
from pyimpl.lasso.frames import as_table, matrix_frame
from pyimpl.lasso.like_glmnet import GlmnetNet
from pyimpl.lasso.paths import Net, NetPath
from pyimpl.lasso.tuning import NO_INFERENCE, RULES, ElasticPenalty, Tuning, check_path, describe_alpha, solutions
from pyimpl.models.model import Model
from pyimpl.models.predictor import Predictor
from pyimpl.regression.apparent import without_idle_ratios
from pyimpl.regression.fit import Fit
from pyimpl.regression.hypotheses import Roles

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PRINTED = 60


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ElasticNetFit(Fit):
    """The result of `elastic_net`: a `Fit` at one lambda, with no standard errors. `at` gives that at another.

    `coef` has every column, with 0 for those that are left out. The `model` has only the terms that were kept, so new
    patients need only those.

    Attributes:
        lambda_: That of this fit, or None if there are several and none was chosen.
        folds: Each row's fold, from 1, or None without cross-validation.
        dropped: The columns that could not enter, each with the reason.
        net: The penalty, on the rows that were used.
    """

    lambda_: float | None
    folds: pd.Series[int] | None
    dropped: Mapping[str, str]
    net: Net
    _tuning: Tuning
    _path: NetPath
    _curve: ErrorCurve | None
    _matrix: list[str] | None

    @classmethod
    def _tuned(cls, net: Net, tuning: Tuning, n_jobs: Jobs = None, **fields: Any) -> Self:
        frame, folds, curve = net.frame, None, None
        n = len(frame.x)
        if tuning.n_folds:
            labels = tuning.folds(net.family, frame, like_glmnet=isinstance(net, GlmnetNet))
            ((path, curve),) = cross_validate(net, ones(n), labels, tuning.measure, n_jobs)
            folds, tuning = pd.Series(labels, frame.index, name="fold"), replace(tuning, n_folds=int(labels.max()))
        else:
            (path,) = follow(net, iter(ones(n)))
        check_path(path, net)
        if curve is not None and np.isnan(curve.mean).any():
            raise InputError(f"Under two folds give the {tuning.measure.title}. Use fewer folds.", "n_folds")
        fields |= {"n": n, "n_omitted": len(frame.kept) - n, "seed": tuning.seed, "robust": False, "infinite": ()}
        fields |= {"family": net.family, "frame": frame, "solution": solutions(net, 0 * path.coef[:1], ones(n))}
        fit = cls(**fields, lambda_=None, folds=folds, net=net, _tuning=tuning, _path=path, _curve=curve)
        return fit if tuning.choice is None else fit.at(tuning.choice)  # type: ignore[arg-type]

    @property
    def lambdas(self) -> Floats:
        """Those of the path, falling."""
        return self._path.lambdas.copy()

    @property
    def lambda_min(self) -> float:
        """The lambda that is best in cross-validation."""
        return self._chosen("min")

    @property
    def lambda_1se(self) -> float:
        """The largest lambda that is within one standard error of the best."""
        return self._chosen("1se")

    @property
    def path(self) -> pd.DataFrame:
        """By lambda: `n_selected` columns, the share of the deviance `explained`, and any `cv_mean` and `cv_se`."""
        path = self._path
        table = {"n_selected": np.count_nonzero(path.coef[:, self.n_intercepts :], axis=1), "explained": path.explained}
        table |= {} if self._curve is None else {"cv_mean": self._curve.mean, "cv_se": self._curve.se}
        return pd.DataFrame(table, pd.Index(path.lambdas, name="lambda"))

    @property
    def selected(self) -> list[str]:
        """The columns whose coefficient is not 0, apart from the intercept."""
        slopes = self.coef.iloc[self.n_intercepts :]
        return list(slopes.index[slopes != 0])

    def at(self, lambda_: float | Literal["min", "1se"]) -> Self:
        """The fit at another lambda, as glmnet's `s=`.

        Parameters:
            lambda_: A number, which need not be on the path; or the choice of the cross-validation, "min" or "1se".

        Returns:
            A fit of the same kind. Its validation repeats a choice of the cross-validation, and keeps another number.
        """
        if isinstance(lambda_, str):
            check_choice(lambda_, RULES, "lambda_")
        elif not is_number(lambda_):
            raise InputError(f'lambda_ must be one number, "min" or "1se", not {lambda_!r}.', "lambda_")
        amount = self._chosen(lambda_) if isinstance(lambda_, str) else float(lambda_)
        choice: str | float = lambda_
        if self._curve is not None and not isinstance(lambda_, str):
            choice = next((rule for rule in RULES if self._chosen(rule) == amount), choice)
        tuning, solution = (
            replace(self._tuning, choice=choice),
            solutions(self.net, self._coef_at(amount), ones(self.n)),
        )
        options = {**self.options, "penalty": ElasticPenalty(self.net, amount)}
        return replace(self, lambda_=amount, solution=solution, options=options, recipes=(tuning,), _tuning=tuning)

    def coef_at(self, lambdas: Any = None) -> pd.DataFrame:
        """The coefficients at many lambdas, as `coef(fit, s =)`.

        Each is an optimum. Under `like="glmnet"`, one between two lambdas of the path is interpolated, and one beyond
        its end is that of the end.

        Parameters:
            lambdas: One or several. By default, those of the path.

        Returns:
            A row for each column of the design, and a column for each lambda.
        """
        amounts = self._path.lambdas if lambdas is None else as_numbers(lambdas, "lambdas")
        return pd.DataFrame(self._coef_at(amounts).T, self.frame.design.names, pd.Index(amounts, name="lambda"))

    def held_out(self) -> pd.DataFrame:
        """Each row's linear predictor from the fit that left out its fold, as `fit.preval`.

        Those at `lambda_min` still flatter the model, since the same folds chose it.

        Returns:
            A row for each row that was used, and a column for each lambda. A Cox model's are not centred.
        """
        self._chosen("min")
        eta = held_out_predictors(self.net, np.asarray(self.folds), self._path.lambdas)
        return pd.DataFrame(eta, self.frame.index, self.path.index)

    def assess(self, data: Any, outcome: Column | Surv, *, weights: Column | None = None) -> pd.Series[float]:
        """The measures of the cross-validation in new patients, as `assess.glmnet`. `evaluate` has more, with limits.

        Parameters:
            data: Their predictors. Rows that lack a value are dropped with a warning.
            outcome: Theirs, coded as the fit's was.
            weights: Case weights, one per row.

        Returns:
            Each of the family's measures by name. A Cox model's deviance is a sum over the rows, with the weights
            scaled to a mean of 1.
        """
        if isinstance(outcome, Surv) != self.family.survival:
            raise InputError("outcome must be a Surv for a Cox model, and for no other.", "outcome")
        eta, stratum, index = self._evaluate(data)
        strata = stratum if self.frame.design.strata else None
        table = pd.DataFrame({"prediction": eta}, index) if isinstance(data, pd.DataFrame) else eta[:, None]
        frame = matrix_frame(table, outcome, offset=None, strata=strata, weights=weights, groups={})
        coef = np.eye(frame.x.shape[1])[-1:]
        return pd.Series(assessed(self._net_on(frame), coef, MEASURES[self._tuning.kind]))

    def plot(self, ax: Axes | None = None) -> Axes:
        """The cross-validated measure and its standard error against log lambda, with both choices marked.

        Parameters:
            ax: The axes to draw on, by default those of a new figure.

        Returns:
            The axes. Without cross-validation, they show `plot_path`.
        """
        from pyimpl.plots.lasso import plot_cross_validation

        if self._curve is None:
            return self.plot_path(ax)
        return plot_cross_validation(self.path, self._tuning.measure.title, self._marks(), ax)

    def plot_path(self, ax: Axes | None = None, *, standardized: bool = False, n_labels: int = 10) -> Axes:
        """Each coefficient against log lambda, under the number that are not 0.

        Parameters:
            ax: The axes to draw on, by default those of a new figure.
            standardized: Whether each is for one standard deviation of its column, so that they can be compared.
            n_labels: How many to name: those with the largest standardised coefficients at this fit's lambda.

        Returns:
            The axes.
        """
        from pyimpl.plots.lasso import plot_coefficients

        check_choice(standardized, (True, False), "standardized")
        n_labels = check_whole(n_labels, "n_labels", low=0, high=40)
        coef = self.coef_at().iloc[self.n_intercepts :]
        scaled = coef.mul(self.frame.x[:, self.n_intercepts :].std(axis=0), axis=0)
        near = -1 if self.lambda_ is None else int(np.abs(self._path.lambdas - self.lambda_).argmin())
        order = np.lexsort((-scaled.iloc[:, -1].abs(), -scaled.iloc[:, near].abs()))
        shown = (scaled if standardized else coef).iloc[order]
        label = "Coefficient for one standard deviation" if standardized else "Coefficient"
        return plot_coefficients(shown[shown.any(axis=1)], label, n_labels, self._marks(), ax)

    def to_frame(self) -> pd.DataFrame:
        """The estimates that are not 0; or the `path`, if no lambda was chosen."""
        return self.path if self.lambda_ is None else self.coef[self.coef != 0].to_frame("estimate")

    @property
    def like(self) -> str | None:
        """The R function whose solver gave the paths, if any did."""
        return "glmnet" if isinstance(self.net, GlmnetNet) else None

    @property
    def ranges(self) -> pd.DataFrame:
        """As any fit's, for the terms that were kept."""
        return self._kept.ranges()

    @cached_property
    def model(self) -> Model:
        """The terms that were kept, without the data: a model that predicts the same."""
        self.family.check_risks()
        return self.family.model(self._kept_predictor, self._kept.x, self.frame.offset, self._extra)

    @cached_property
    def predictor(self) -> Predictor:
        """The coefficients of all the design's columns, with no covariance."""
        return Predictor.of(self.frame.design, self.coef)

    @property
    def likelihood_ratio(self) -> HypothesisTest:
        """Refused, since it would ignore the selection."""
        raise InputError(NO_INFERENCE, "fit")

    @property
    def score(self) -> HypothesisTest:
        """Refused, since it would ignore the selection."""
        raise InputError(NO_INFERENCE, "fit")

    def check_inference(self) -> None:
        raise InputError(NO_INFERENCE, "fit")

    def check_maximum(self) -> None:
        if self.lambda_ is None:
            raise InputError(
                "This is a path of several lambdas, and none was chosen. Take one with .at(lambda_), see them all with "
                ".coef_at(), or cross-validate.",
                "fit",
            )

    def predict_interval(
        self,
        data: pd.DataFrame | None = None,
        horizon: Any = None,
        *,
        level: float = 0.95,
        positive: Hashable | None = None,
    ) -> pd.DataFrame:
        raise InputError(NO_INFERENCE, "fit")

    def residuals(self, kind: str | None = None, *, collapse: bool | Column = False) -> Any:
        if kind in ("dfbeta", "dfbetas", "scaledsch"):
            self.check_inference()
        return super().residuals(kind, collapse=collapse)

    def refit(self, counts: Floats, *, used: Bools | None = None, **options: Any) -> Solutions:
        self.check_maximum()
        if used is not None:
            self.check_inference()
        assert isinstance(self.penalty, ElasticPenalty)
        return self.penalty.refits(counts)

    def diverged(self, solution: Solutions, counts: Floats) -> Bools:
        return ~solution.converged

    def on_frame(self, frame: ModelFrame) -> Self:
        if frame.design.names != self.frame.design.names:
            raise InputError("An elastic net chooses its own terms. Give it other ones in a new call.", "fit")
        fields = {"options": self._family_options, "dropped": self.dropped, "_matrix": self._matrix}
        return self._tuned(self._net_on(frame), self._tuning, None, **fields)

    def moved_to(self, frames: Sequence[ModelFrame]) -> Self:
        moved = super().moved_to(frames)
        net = replace(self.net, family=moved.family, frame=moved.frame)
        penalty = self.penalty and replace(cast(ElasticPenalty, self.penalty), net=net)
        return replace(moved, net=net, options={**self.options, "penalty": penalty})

    @property
    def _family_options(self) -> dict[str, Any]:
        return {name: value for name, value in self.options.items() if name != "penalty"}

    def _net_on(self, frame: ModelFrame) -> Net:
        return replace(self.net, family=type(self.family).of(frame, **self._family_options), frame=frame)

    def _chosen(self, rule: str) -> float:
        if self._curve is None:
            raise InputError("No lambda was chosen, since the fit has no cross-validation. Give it n_folds.", "n_folds")
        return float(self._path.lambdas[self._curve.best(rule)])

    def _coef_at(self, lambdas: Floats | float) -> Floats:
        amounts, path = self._path.snapped(np.atleast_1d(lambdas)), self._path
        if (amounts < 0).any():
            raise InputError(f"A lambda must be 0 or more, not {amounts.min():g}.", "lambda_")
        coef, off_path = path.between(amounts), ~np.isin(amounts, path.lambdas)
        if off_path.any() and not isinstance(self.net, GlmnetNet):
            net = replace(self.net, lambdas=np.unique(amounts[off_path])[::-1])
            check_unpenalised(net, "lambda_")
            (own,) = follow(net, iter(ones(self.n)))
            if not own.complete:
                raise InputError(f"No optimum was found at lambda = {amounts.min():.4g}. Use a larger one.", "lambda_")
            coef[off_path] = own.between(amounts[off_path])
        return coef

    def _marks(self) -> dict[str, float]:
        marks = {} if self._curve is None else {"lambda_min": self.lambda_min, "lambda_1se": self.lambda_1se}
        return marks if self.lambda_ is None or self.lambda_ in marks.values() else marks | {"lambda": self.lambda_}

    @cached_property
    def _kept(self) -> ModelFrame:
        columns = self.frame.design.columns
        terms = (column.term for column, value in zip(columns, self.coef, strict=True) if value and column.parts)
        return self.frame.with_terms(list(dict.fromkeys(terms)))

    @cached_property
    def _kept_predictor(self) -> Predictor:
        return Predictor.of(self._kept.design, self.coef[self._kept.design.names])

    @cached_property
    def _estimates(self) -> pd.Series[float]:
        self.check_maximum()
        return pd.Series(self.solution.coef[0], self.frame.design.names, copy=True)

    @cached_property
    def _covariance(self) -> Floats:
        raise InputError(NO_INFERENCE, "fit")

    def _eta(self, solution: Solutions) -> Floats:
        self.check_maximum()
        return super()._eta(solution)

    def _reported(self, solution: Solutions) -> float:
        self.check_maximum()
        return super()._reported(solution)

    def _evaluate(self, data: Any) -> tuple[Floats, Ints, pd.Index[Any]]:
        if data is None:
            return super()._evaluate(None)
        table = data if self._matrix is None else as_table(data, self._matrix)
        return *self._kept_predictor.evaluate(table, self.family.center(self._kept.x)), table.index

    def _parts(self) -> Iterable[Part]:
        title = self.family.title + (", like glmnet" if self.like else "")
        formula = self.frame.formula if len(self.frame.formula) <= 500 else f"{self.frame.formula[:500]} and more"
        penalty = self.penalty or describe_alpha(self.net.alpha)
        made = f"\n{self._tuning}" if isinstance(self._tuning.choice, str) else ""
        yield f"{title}\n{formula}\n{self._rows()}, {self.family.describe()}\n{penalty}{made}"
        yield f"Dropped: {listing([f'{name} ({why})' for name, why in self.dropped.items()])}" if self.dropped else ""
        if self.lambda_ is None:
            yield from (f"{plural(len(self._path.lambdas), 'lambda')}, of which none was chosen:", self.path)
            return
        if self._curve is not None:
            rows = self.path.iloc[[self._curve.best(rule) for rule in RULES]].reset_index()
            yield from (f"{self._tuning.measure.title} in the folds:", rows.set_axis([f"lambda_{r}" for r in RULES]))
        table, size = self.to_frame(), len(self.selected)
        if self.family.has_ratios:
            with np.errstate(over="ignore"):
                ratios = table.assign(ratio=np.exp(table["estimate"]))
            design = self._kept.design
            table = without_idle_ratios(ratios, design, Roles(design).in_curves)
        kept = f"{size:,} of {plural(len(self.net.factors), 'column')} kept"
        if len(table) > _MOST_PRINTED:
            yield f"{kept}, which to_frame() lists."
        else:
            yield from (f"{kept}:", table) if len(table) else (f"{kept}.",)
        yield "There are no standard errors or tests, which would ignore the selection."
