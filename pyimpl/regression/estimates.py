"""The estimates of a fit, with their errors, tests and residuals."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.arrays import reciprocal
from pyimpl.core.columns import as_complete, as_series, check_choice, check_fraction
from pyimpl.core.errors import InputError, plural
from pyimpl.core.resampling import ones
from pyimpl.core.results import HypothesisTest, Part, RowResult, normal_quantile
from pyimpl.core.surv import Surv
from pyimpl.core.types import Column, Floats, Ints
from pyimpl.formula.frame import ModelFrame
from pyimpl.kernels.newton import Rule, Solutions, invert
from pyimpl.kernels.predictors import linear_predictor, pieces
from pyimpl.models.model import standard_errors
from pyimpl.models.predictor import describe_infinite
from pyimpl.regression.family import Family
from pyimpl.regression.recipes import Penalty, Recipe

_ADDITIVE = ("martingale", "response", "score", "dfbeta", "dfbetas")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Estimates(RowResult):
    """What a fit found. Its numbers are under R's term names, and NaN for a collinear term.

    Attributes:
        family: The kind of model, with the outcome of the rows that were used.
        frame: Those rows, as a design matrix.
        options: Those that the family was given.
        solution: What the solver found, with any further parameters after the coefficients.
        robust: Whether the covariance is a sandwich.
        infinite: The terms that have no finite estimate, which only a fit made with `separation="keep"` can have.
        init: The parameters that the fit started from, if they were given.
        max_iterations: The limit on its steps, if one was given.
        recipes: The steps by which its terms or its penalty were chosen, in order. Validation repeats them.
    """

    family: Family
    frame: ModelFrame
    options: Mapping[str, Any]
    solution: Solutions
    robust: bool
    infinite: tuple[str, ...]
    init: Any = None
    max_iterations: int | None = None
    recipes: tuple[Recipe, ...] = ()

    @property
    def penalty(self) -> Penalty | None:
        """Any that the likelihood had. `loglik` is without it."""
        return self.options.get("penalty")

    @property
    def shrinks(self) -> bool:
        """Whether it has a penalty, or its `recipes` could give a resample one."""
        return self.penalty is not None or any(recipe.penalises for recipe in self.recipes)

    @property
    def effective_df(self) -> float:
        """The degrees of freedom of the predictors: the number of their coefficients, or less under a ridge penalty."""
        return len(self._slopes) - self._spent

    @property
    def outcome(self) -> Any:
        """That of the rows that were used."""
        return self.family.outcome

    @property
    def entry(self) -> Floats | None:
        """The entry times of those rows, or None if they have none."""
        return self.outcome.entry if isinstance(self.outcome, Surv) else None

    @property
    def clusters(self) -> Any:
        """The cluster of each of those rows, or None if none was given."""
        return self.frame.groups["cluster"].set_axis(self.frame.index) if "cluster" in self.frame.groups else None

    @property
    def stopped(self) -> bool:
        """Whether `max_iterations` ended the fit before it had converged."""
        return self.max_iterations is not None and not self.solution.converged[0]

    def check_maximum(self) -> None:
        """Refuse a fit that was `stopped`, for whatever takes its estimates for the maximum."""
        if self.stopped:
            raise InputError(
                f"The fit was stopped by max_iterations={self.max_iterations}, and this needs the estimates that it "
                "would have reached. Fit again without that limit.",
                "fit",
            )

    def check_inference(self) -> None:
        """Refuse a fit that has no standard errors or tests, such as a lasso's, for whatever needs them."""

    def by_row(self, labels: str | Column, name: str) -> pd.Series[Any]:
        """Labels of the rows that were used.

        Parameters:
            labels: One for each row of the data, or for each that was used.
            name: That of the option, for messages.

        Returns:
            Those of the rows that were used.
        """
        if isinstance(labels, str):
            raise InputError(f"A fit does not keep its data, so {name} cannot be a name. Pass data[{labels!r}].", name)
        column, kept = as_series(labels, name), self.frame.kept
        if len(column) not in (self.n, len(kept)):
            raise InputError(f"{name} has {len(column):,} values, but the fit's data have {len(kept):,} rows.", name)
        used = kept if len(column) == len(kept) else np.ones(len(column), dtype=bool)
        if isinstance(labels, pd.Series | pd.DataFrame) and not labels.index[used].equals(self.frame.index):
            raise InputError(
                f"{name} and the fit's data have different pandas indexes, so their rows may not be the same "
                "patients. Align them, or pass .to_numpy() to match by position.",
                name,
            )
        return column[used]

    @property
    def like(self) -> str | None:
        """The R function whose start and stopping rule were taken."""
        return self.family.like

    @property
    def iterations(self) -> int:
        """The number of Newton's steps."""
        return int(self.solution.iterations[0])

    @property
    def n_events(self) -> int:
        """The number of events; for an ordinal outcome, of rows above the lowest level."""
        return int(self.family.events().sum())

    @property
    def ranges(self) -> pd.DataFrame:
        """Each predictor's quartiles, median, extremes and levels in the rows that were used, as `rms::datadist`.

        `low` and `high` are the quartiles, and `reference` is the median. `plot_low` and `plot_high` leave out ten
        rows at each end. `levels` lists up to ten distinct numbers; with fewer than four, the ranges are the extremes.
        A factor has its levels, the most frequent as `reference`, and no `low` or `high`.
        """
        return self.frame.ranges()

    @cached_property
    def coef(self) -> pd.Series[float]:
        """The coefficients, after any thresholds."""
        return self._estimates.iloc[: self._n_shown].rename("coef")

    @cached_property
    def full_covariance(self) -> pd.DataFrame:
        """That of all parameters, a scale too, as R's `vcov`."""
        gaps, names = np.where(self.solution.aliased[0], np.nan, 0), self._estimates.index
        return pd.DataFrame((self._covariance + gaps + gaps[:, None])[np.ix_(self._order, self._order)], names, names)

    @property
    def covariance(self) -> pd.DataFrame:
        """That of `coef`."""
        return self.full_covariance.iloc[: self._n_shown, : self._n_shown]

    @property
    def se(self) -> pd.Series[float]:
        """The standard errors of `coef`."""
        return standard_errors(self.covariance)

    @property
    def rank(self) -> int:
        """The number of coefficients that were estimated."""
        return int(self.coef.notna().sum())

    @property
    def loglik(self) -> float:
        """The log-likelihood at the estimates."""
        return self._reported(self.solution)

    @property
    def null_loglik(self) -> float:
        """That of the model with no predictors, and the same offset."""
        return self._reported(self._null)

    @property
    def deviance(self) -> float:
        """Minus twice the log-likelihood."""
        return -2 * self.loglik

    @property
    def null_deviance(self) -> float:
        """The deviance of the model with no predictors."""
        return self.deviance + 2 * (self.loglik - self.null_loglik)

    @property
    def aic(self) -> float:
        """Akaike's criterion, which counts every parameter that was estimated; under a ridge penalty, in part."""
        return 2 * (int(self._estimates.notna().sum()) - self._spent) - 2 * self.loglik

    @property
    def likelihood_ratio(self) -> HypothesisTest:
        """The likelihood ratio test against the model with no predictors."""
        return HypothesisTest.chi_squared(
            "Likelihood ratio test", 2 * (self.loglik - self.null_loglik), self.effective_df
        )

    @property
    def wald(self) -> HypothesisTest:
        """The Wald test against the model with no predictors."""
        covariance = self._covariance[np.ix_(self._slopes, self._slopes)]
        se = np.sqrt(np.diag(covariance))
        z = self.solution.coef[0, self._slopes] / se
        statistic = z @ np.linalg.pinv(covariance / np.outer(se, se), hermitian=True) @ z
        return HypothesisTest.chi_squared("Wald test", statistic, len(z))

    @property
    def score(self) -> HypothesisTest:
        """The score test against the model with no predictors; for a Cox fit, the log-rank test."""
        if self.penalty is not None:
            raise InputError("A score test takes no account of a penalty. Take it from the fit without one.")
        # R's functions stop short of the maximum, where the intercept's score is not yet 0.
        x, counts = self.frame.x[:, : self.n_intercepts], ones(self.n)
        null = self.family.solve(x, counts, offset=self.frame.offset, start=self._null.coef, rule=Rule())
        at_null, p = np.zeros(self.solution.coef.shape), self.frame.x.shape[1]
        at_null[:, : self.n_intercepts], at_null[:, p:] = np.hsplit(null.coef, [self.n_intercepts])
        found = self.family.derivatives(self.family.predictors(self.frame.x), at_null, counts, self.frame.offset)
        inverse, singular = invert(found.information, scale=found.scale)
        # Far from its maximum a likelihood can curve the wrong way, and then there is no such test.
        statistic = (
            np.nan if singular.sum() > self.solution.aliased.sum() else found.score[0] @ inverse[0] @ found.score[0]
        )
        return HypothesisTest.chi_squared("Score test", statistic, len(self._slopes))

    def summary(self, *, level: float = 0.95) -> pd.DataFrame:
        """R's table of coefficients.

        Parameters:
            level: That of the Wald limits.

        Returns:
            estimate, se, z, p_value, lower and upper; then exp() of the estimate and its limits, if that is a ratio of
            odds, hazards or times. If any term is `infinite`, a column says which.
        """
        table = coefficient_table(self._estimates, standard_errors(self.full_covariance), level)
        table = table if self.family.has_ratios else table.loc[:, :"upper"]
        return table.assign(infinite=table.index.isin(self.infinite)) if self.infinite else table

    def to_frame(self) -> pd.DataFrame:
        """The table of `summary`, without the ratios."""
        return self.summary().drop(columns=["ratio", "ratio_lower", "ratio_upper"], errors="ignore")

    def residuals(self, kind: str | None = None, *, collapse: bool | Column = False) -> Any:
        """As R's `residuals(fit, kind)`.

        Parameters:
            kind: Every fit has "score"; "dfbeta", which is the weighted score times the covariance; and "dfbetas",
                which is that in standard errors. A binary one has "deviance" (the default), "pearson", "response" and
                "working"; a Cox fit "martingale" (the default), "deviance", "schoenfeld" and "scaledsch"; a parametric
                one "response" (the default), "deviance", "working" and "martingale"; and an ordinal one "probability",
                the chance of a lower level than the row's own less that of a higher one.
            collapse: One label per row, or True for the fit's cluster, gives one residual for each patient's rows.

        Returns:
            A Series by row, or a table with a column for each parameter. Schoenfeld's have a row for each event.
        """
        kinds = self._residuals()
        check_choice(kind := kind or next(iter(kinds)), [*kinds, "dfbeta", "dfbetas"], "kind")
        values, covariance = kinds.get(kind, kinds["score"])(), self.solution.covariance[0]
        if kind not in kinds:
            unit = reciprocal(np.sqrt(np.diag(covariance))) if kind == "dfbetas" else 1
            values = self._weighted_product(values, covariance * unit)
        residuals: Any
        if values.ndim == 1:
            residuals = pd.Series(values, self.frame.index, name=kind)
        else:
            values = values[:, self._order] if self.family.n_extra else values
            residuals = pd.DataFrame(values, self.frame.index, self._estimates.index, copy=False)
        if collapse is False:
            return residuals
        if kind not in _ADDITIVE:
            raise InputError(
                f"The {kind} residuals of a patient's rows do not add up. Choose another kind.", "collapse"
            )
        return self.collapsed(residuals, collapse)

    @property
    def n_intercepts(self) -> int:
        """1 if the design has an intercept, which is then its first column."""
        return sum(not column.parts for column in self.frame.design.columns)

    def _parts(self) -> Iterable[Part]:
        yield self._heading()
        yield from self._findings()
        yield describe_infinite(self.infinite) if self.infinite else ""
        if self.stopped:
            yield f"The fit was stopped after {plural(self.iterations, 'iteration')}, before it had converged."
        yield repr(self.likelihood_ratio)

    def _findings(self) -> Iterable[Part]:
        yield self.summary()

    def _heading(self) -> str:
        notes = [self.family.title, self.like and f"like {self.like}", self.robust and "robust standard errors"]
        title = ", ".join(note for note in notes if note)
        made = "".join(f"\n{step}" for step in (*self.recipes, self.penalty) if step)
        return f"{title}\n{self.frame.formula}\n{self._rows()}, {self.family.describe()}{made}"

    @cached_property
    def _spent(self) -> float:
        return 0 if self.penalty is None else float(self.penalty.spent(self.frame, self.solution)[0])

    def _residuals(self) -> dict[str, Any]:
        return self.family.residuals(self.frame.x, self._eta(self.solution)[0], self._extra)

    def collapsed(self, values: Any, collapse: bool | Column) -> Any:
        """Sums over each patient's rows.

        Parameters:
            values: A Series or a table, with a row for each that was used.
            collapse: One label per row, or True for the fit's cluster.

        Returns:
            The sums, by sorted label.
        """
        labels = self.clusters if collapse is True else self.by_row(collapse, "collapse")
        if labels is None:
            raise InputError("The fit has no cluster. Give each row's patient as collapse=.", "collapse")
        return values.groupby(as_complete(labels, "collapse").values, observed=True).sum()

    def _eta(self, solution: Solutions) -> Floats:
        """Of the rows that were used, (B, n). Unlike a prediction, it is never NaN."""
        eta = linear_predictor(self.frame.x, solution.coef[:, : self.frame.x.shape[1]], self._center)
        return eta + (self.frame.offset - self._mean_offset) if self.frame.design.offsets else eta

    def _influence(self) -> Floats:
        """Each row's on the estimates, (n, p + k)."""
        return self._weighted_product(self._residuals()["score"](), self.solution.covariance[0])

    def _weighted_product(self, score: Floats, matrix: Floats) -> Floats:
        """In place, since the scores are as large as the design."""
        for rows in pieces(*score.shape):
            score[rows] = score[rows] @ matrix
        if self.family.weights is not None:
            score *= self.family.weights[:, None]
        return score

    def by_cluster(self, influence: Floats | None = None) -> tuple[Ints, Floats]:
        """The number of each row's cluster, and each cluster's influence.

        Parameters:
            influence: That of each row, by default on the estimates.

        Returns:
            The numbers, and the sums. Without a cluster, each row is its own.
        """
        influence = self._influence() if influence is None else influence
        if "cluster" not in self.frame.groups:
            return np.arange(self.n), influence
        cluster = pd.factorize(self.frame.groups["cluster"])[0]
        return cluster, pd.DataFrame(influence, copy=False).groupby(cluster).sum().to_numpy()

    @cached_property
    def _covariance(self) -> Floats:
        """A sandwich is the sum of squares of each cluster's influence (Lin and Wei 1989)."""
        if not self.robust:
            return np.asarray(self.solution.covariance[0])
        influence = self.by_cluster()[1]
        return influence.T @ influence

    @cached_property
    def _null(self) -> Solutions:
        if self.family.has_intercept and not self.n_intercepts:
            return self.family.solve(self.frame.x[:, :0], ones(self.n), offset=self.frame.offset)
        return self.family.null_fit(ones(self.n), self.frame.offset)

    def _reported(self, solution: Solutions) -> float:
        return float(solution.loglik[0] + self.family.constant(ones(self.n))[0])

    @cached_property
    def _center(self) -> Floats:
        return self.family.center(self.frame.x)

    @property
    def _mean_offset(self) -> float:
        return 0.0

    @property
    def _extra(self) -> Floats:
        return self.solution.coef[0, self.frame.x.shape[1] :]

    @property
    def _slopes(self) -> Ints:
        """The positions of the predictors' coefficients that were estimated."""
        return self.n_intercepts + np.flatnonzero(~self.solution.aliased[0, self.n_intercepts : self.frame.x.shape[1]])

    @property
    def _order(self) -> Ints:
        """That in which R lists the parameters. Thresholds stand where the intercept would."""
        return np.roll(np.arange(self.solution.coef.shape[1]), 0 if self.family.has_intercept else self.family.n_extra)

    @property
    def _n_shown(self) -> int:
        return self.frame.x.shape[1] if self.family.has_intercept else len(self._order)

    @cached_property
    def _estimates(self) -> pd.Series[float]:
        names = [*self.frame.design.names, *self.family.extra_names]
        values = np.where(self.solution.aliased[0], np.nan, self.solution.coef[0])
        return pd.Series(values[self._order], [names[k] for k in self._order.tolist()], dtype=float)


def coefficient_table(coef: pd.Series[float], se: pd.Series[float], level: float) -> pd.DataFrame:
    estimate, error = coef.to_numpy(), se.to_numpy()
    with np.errstate(all="ignore"):
        margin, z = normal_quantile(check_fraction(level, "level")) * error, estimate / error
        limits = {"lower": estimate - margin, "upper": estimate + margin}
        ratios = {"ratio": np.exp(estimate)} | {f"ratio_{side}": np.exp(limit) for side, limit in limits.items()}
    tests = {"z": z, "p_value": 2 * special.ndtr(-np.abs(z))}
    return pd.DataFrame({"estimate": estimate, "se": error, **tests, **limits, **ratios}, coef.index)
