"""Meta-regression: how much of the heterogeneity the studies' characteristics explain."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import as_series, common_index, is_numeric
from pyimpl.core.errors import InputError
from pyimpl.core.results import EstimateTable, HypothesisTest, Part
from pyimpl.core.types import Floats
from pyimpl.formula.design import INTERCEPT, Design
from pyimpl.formula.expressions import Expression
from pyimpl.formula.frame import model_frame
from pyimpl.kernels.predictors import Predictors
from pyimpl.pooling.model import RandomEffects, fit_model
from pyimpl.pooling.studies import Studies

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RESPONSE = ".estimate"
_COLLINEAR = 1e-7


@dataclass(frozen=True, eq=False, repr=False)
class MetaRegression(EstimateTable):
    """The result of `Pooled.regress`. Its rows are coefficients on the scale of pooling, NaN for a collinear term.

    Attributes:
        tau2: The variance between studies that the moderators leave.
        i_squared: Its share of all the variance that they leave.
        r_squared: The share of tau^2 that they remove.
        heterogeneity: Cochran's Q of the residuals.
        moderator_test: The test of all coefficients but the intercept.
        studies: Each study on the scale of reporting, with its limits and its share of the weight.
        moderators: The columns that were used, for those studies.
        design: How the moderators become columns of numbers.
        basis: The map from those columns to the orthogonal ones of `model`.
        model: The fit behind these, with the options that made it.
    """

    tau2: float
    i_squared: float
    r_squared: float
    heterogeneity: HypothesisTest
    moderator_test: HypothesisTest
    studies: pd.DataFrame
    moderators: pd.DataFrame
    design: Design
    basis: Floats
    model: RandomEffects

    def predict(self, moderators: Any = None) -> pd.DataFrame:
        """The mean at given moderators, on the scale of reporting.

        Parameters:
            moderators: Those of new studies, by default those of the studies used.

        Returns:
            A row for each study, with the mean, its limits and the prediction interval.
        """
        data = self.moderators if moderators is None else _as_table(moderators)[0]
        x = self.design.matrix(self.design.evaluate(data), len(data))
        return self.model.predict(x @ self.basis).set_axis(data.index)

    def plot(self, ax: Axes | None = None, *, label: str = "Estimate") -> Axes:
        """The studies against one numeric moderator with the fitted line, or else a forest plot with fitted values.

        Parameters:
            ax: The axes to draw on, by default those of a new figure.
            label: The name of the measure.

        Returns:
            The axes.
        """
        from pyimpl.plots.forest import plot_bubbles, plot_fitted_forest

        log, level = self.model.studies.scale == "log", self.model.options.level
        first = self.moderators.iloc[:, 0]
        numeric = is_numeric(first) and all(variable.levels is None for variable in self.design.variables.values())
        if self.moderators.shape[1] > 1 or not numeric:
            return plot_fitted_forest(self.studies, self.predict(), ax, label, level, log)
        grid = pd.Series(np.linspace(first.min(), first.max(), 101), name=first.name)
        line = self.predict(grid).set_axis(pd.Index(grid))
        return plot_bubbles(self.studies.set_axis(pd.Index(first)), line, ax, label, level, log)

    def _parts(self) -> Iterable[Part]:
        explained = "" if np.isnan(self.r_squared) else f", R^2 = {self.r_squared:.1%}"
        yield from (f"Meta-regression of {self.model.describe()}", self.table)
        yield f"{self.moderator_test!r}{explained}\nResidual {self.model.describe_heterogeneity()}"


def regress(summary: RandomEffects, moderators: Any, terms: str) -> MetaRegression:
    """`summary` is the model with no moderators."""
    if not isinstance(terms, str):
        raise InputError(f'terms must be text such as "year + setting", not {terms!r}.', "terms")
    data = _lined_up(summary.studies, *_as_table(moderators))
    formula = f"{_RESPONSE} ~ {terms.strip().removeprefix('~')}"
    frame = model_frame(formula, data.assign(**{_RESPONSE: summary.studies.y}), weights=None, survival=False)
    names = frame.design.names
    if frame.design.offsets:
        raise InputError("A meta-regression takes no offset. Subtract it from the estimates.", "terms")
    has_intercept = INTERCEPT in names
    transform = Predictors(frame.x, "intercept" if has_intercept else "fixed", _COLLINEAR).transform[0]
    estimable = transform.any(axis=0)
    if estimable.sum() == has_intercept:
        raise InputError("No moderator varies between the studies, so there is nothing to regress on.", "moderators")

    studies, basis = _subset(summary.studies, frame.kept), transform[:, estimable]
    model = fit_model(studies, frame.x @ basis, summary.options)
    total = fit_model(studies, np.ones((len(studies.y), 1)), summary.options).tau2
    explained = max(0.0, 1 - model.tau2 / total) if total else 0.0
    used = dict.fromkeys(column for variable in frame.design.variables for column in Expression(variable).columns)
    return MetaRegression(
        model.coefficients(np.where(estimable[:, None], basis, np.nan), names),
        tau2=model.tau2,
        i_squared=model.i_squared,
        r_squared=explained if has_intercept and summary.options.method != "fixed" else np.nan,
        heterogeneity=model.heterogeneity,
        moderator_test=_moderator_test(model, first=int(has_intercept)),
        studies=studies.table(summary.options.level, model.tau2),
        moderators=data.loc[frame.kept, list(used)],
        design=frame.design,
        basis=basis,
        model=model,
    )


def _moderator_test(model: RandomEffects, first: int) -> HypothesisTest:
    """The basis is triangular, so its later coefficients are all 0 exactly when the design's are."""
    coef, covariance = model.coef[first:], model.covariance[first:, first:]
    wald = float(coef @ np.linalg.solve(covariance, coef)) if covariance.any() else np.nan
    if model.mixture is not None:
        return HypothesisTest("Q-profile test of moderators", wald, model.mixture.wald_p_value(first), len(coef))
    if model.options.test == "z":
        return HypothesisTest.chi_squared("Test of moderators", wald, len(coef))
    f, name = wald / len(coef), f"F test of moderators ({model.df} residual df)"
    return HypothesisTest(name, f, float(special.fdtrc(len(coef), model.df, f)), len(coef))


def _as_table(moderators: Any) -> tuple[pd.DataFrame, pd.Index[Any] | None]:
    """The moderators as a table, and the index that they came with."""
    if isinstance(moderators, pd.DataFrame):
        return moderators, moderators.index
    if not isinstance(moderators, Mapping):
        name = getattr(moderators, "name", None)
        moderators = {name if isinstance(name, str) else "moderator": moderators}
    columns = {name: as_series(column, name) for name, column in moderators.items()}
    index = common_index(moderators)
    return (pd.DataFrame(columns) if index is None else pd.DataFrame(columns).set_axis(index)), index


def _lined_up(studies: Studies, data: pd.DataFrame, index: pd.Index[Any] | None) -> pd.DataFrame:
    """One row of `data` for each study that was kept, under its label."""
    if index is not None and not (studies.index is not None and index.equals(studies.index)):
        # pandas numbers rows from 0 where they have no names, and such numbers label nothing.
        numbered = index.equals(pd.RangeIndex(len(index)))
        if index.is_unique and not numbered and studies.labels.isin(index).all():
            return data.loc[studies.labels]
        if studies.index is not None or not numbered:
            raise InputError(
                "The index of moderators is not that of the estimates, and does not name every study once. Index "
                "them by study, or pass a mapping of names to lists to match by position.",
                "moderators",
            )
    if len(data) != len(studies.kept):
        raise InputError(
            f"moderators has {len(data):,} rows for {len(studies.kept):,} studies. Give one for each.", "moderators"
        )
    return data[studies.kept].set_axis(studies.labels)


def _subset(studies: Studies, rows: Any) -> Studies:
    kept = studies.kept.copy()
    kept[kept] = rows
    return replace(studies, y=studies.y[rows], variance=studies.variance[rows], labels=studies.labels[rows], kept=kept)
