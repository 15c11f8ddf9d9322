"""One logistic model from the patients of several sources, with an intercept for each source."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import check_choice, check_fraction, check_whole
from pyimpl.core.errors import InputError, listing, suggestion
from pyimpl.core.resampling import ones
from pyimpl.core.results import EstimateTable, Part, RowResult
from pyimpl.core.types import Column, Floats, Ints
from pyimpl.formula.design import INTERCEPT
from pyimpl.formula.frame import model_frame
from pyimpl.formula.functions import as_factor, level_label, read_column
from pyimpl.formula.terms import MAX_COLUMNS
from pyimpl.kernels.separation import check_estimates
from pyimpl.models.model import LogisticModel
from pyimpl.models.predictor import Predictor
from pyimpl.regression.estimates import coefficient_table
from pyimpl.regression.logistic_fit import Glm, LogisticFit
from pyimpl.updating.random_intercepts import fit_random_intercepts


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PooledPatients(RowResult, EstimateTable):
    """The result of `pool_patients`.

    Attributes:
        model: The model with the mean intercept.
        intercepts: Each source's own.
        sd: That of random intercepts, and None for fixed ones.
        loglik: The log-likelihood.
        n_points: The number of points of quadrature.
    """

    model: LogisticModel
    intercepts: pd.Series[float]
    sd: float | None
    loglik: float
    n_points: int

    def model_for(self, source: Hashable) -> LogisticModel:
        """The model with the intercept of one source.

        Parameters:
            source: Its label.

        Returns:
            A model with no covariance.
        """
        if (label := level_label(source)) not in self.intercepts:
            raise InputError(f"There is no source {label!r}. {suggestion(label, self.intercepts.index)}", "source")
        coef = self.model.coef
        coef[INTERCEPT] = self.intercepts[label]
        return LogisticModel(replace(self.model.predictor, coef=coef, covariance=None))

    def _parts(self) -> Iterable[Part]:
        integral = "Laplace" if self.n_points == 1 else f"{self.n_points} points of quadrature"
        kind = "fixed intercepts" if self.sd is None else f"random intercepts ({integral}), sd {self.sd:.4g}"
        yield f"Pooled patients of {len(self.intercepts):,} sources: {kind}\n{self._rows()}"
        yield from (self.table, self.intercepts.to_frame().head(30))


def pool_patients(
    formula: str,
    data: pd.DataFrame,
    source: str | Column,
    intercepts: Literal["fixed", "random"] = "fixed",
    *,
    n_points: int = 1,
    level: float = 0.95,
    like: Literal["glmer"] | None = None,
    positive: Hashable | None = None,
) -> PooledPatients:
    """Fit logit P(y = 1) = a[source] + x'b.

    Fixed `intercepts` are `glm(y ~ source + ...)`, and the model for a new source has their plain mean. Random ones are
    `lme4::glmer(y ~ ... + (1 | source))`. For follow-up, fit `cox` with `strata(source)`. Rows that lack a value or a
    source are dropped with a warning.

    With random intercepts, the limits of the mean intercept, and of any term that is constant within each source, allow
    for the sd being estimated from few sources.

    Parameters:
        formula: R's formula, with a binary outcome and without the source.
        data: The patients of all sources.
        source: A column's name, or one label per row.
        intercepts: How the sources differ.
        n_points: The points of quadrature for random intercepts, as glmer's nAGQ.
        level: The confidence level.
        like: "glmer" gives normal limits, which take the sd as known.
        positive: The event, for a binary outcome that is not 0/1 or boolean.

    Returns:
        The pooled model, and each source's intercept.

    Examples:
        >>> from pyimpl import load_dataset
        >>> cohort = load_dataset("rotterdam")
        >>> round(pool_patients("death ~ age + nodes", cohort, "year", "random").sd, 3)
        0.718
    """
    check_choice(intercepts, ("fixed", "random"), "intercepts")
    n_points, level = check_whole(n_points, "n_points", low=1, high=25), check_fraction(level, "level")
    check_choice(like, (None, "glmer"), "like")
    if intercepts == "fixed" and (n_points != 1 or like):
        option = "like" if like else "n_points"
        raise InputError(f'{option}= is for intercepts="random". Leave it out.', option)
    frame = model_frame(formula, data, weights=None, survival=False, groups={"source": source})
    fit = LogisticFit.of_frame(Glm, frame, {"positive": positive, "link": "logit"})
    if INTERCEPT not in fit.coef:
        raise InputError("The formula must keep its intercept, which is the mean of the sources' own.", "formula")
    labels = as_factor(read_column(frame.groups["source"], "source"))
    names, codes = pd.Index(labels.present()), labels.among(labels.present()).codes.astype(np.intp)
    if not 2 <= len(names) <= (most := min(fit.n // 2, MAX_COLUMNS if intercepts == "fixed" else fit.n)):
        raise InputError(
            f"There must be 2 to {most:,} sources, but source has {listing(names)}. Is it the right column?", "source"
        )
    if intercepts == "fixed":
        coef, covariance, own, loglik = _fixed(fit, codes, names.tolist())
        sd = None
    else:
        used = fit.coef.notna().to_numpy()
        mixed = fit_random_intercepts(
            frame.x[:, used], fit.outcome, frame.offset, codes, fit.coef[used].to_numpy(), n_points
        )
        coef, covariance = np.full(len(used), np.nan), np.full((len(used), len(used)), np.nan)
        coef[used], covariance[np.ix_(used, used)] = mixed.coef, mixed.covariance
        own, loglik, sd = coef[0] + mixed.deviations, mixed.loglik, mixed.sd
    model = LogisticModel(Predictor.of(fit.frame.design, coef, covariance).built_on(fit.predictor))
    table = coefficient_table(model.coef, model.se, level).loc[:, :"upper"]
    if sd is not None and not like:
        table = _allowing_for_few_sources(table, fit, codes, sd, level)
    by_source, rows = pd.Series(own, names, name="intercept"), {"n": fit.n, "n_omitted": fit.n_omitted}
    return PooledPatients(table, model=model, intercepts=by_source, sd=sd, loglik=loglik, n_points=n_points, **rows)


def _allowing_for_few_sources(
    table: pd.DataFrame, fit: LogisticFit, codes: Ints, sd: float, level: float
) -> pd.DataFrame:
    """With limits and p-values from t for the terms that compare whole sources.

    That part of their variance is scaled as REML would, and gives the degrees of freedom by Satterthwaite's rule.
    """
    by_source = pd.DataFrame(fit.frame.x).groupby(codes)
    shared = (by_source.max() == by_source.min()).all().to_numpy() & fit.coef.notna().to_numpy()
    z, risk = by_source.first().to_numpy()[:, shared], fit.predict().to_numpy()
    precision = 1 / (sd**2 + 1 / np.bincount(codes, risk * (1 - risk)))
    between, left = np.diag(np.linalg.inv(z.T * precision @ z)), len(z) - z.shape[1] or np.nan
    estimate, se = table.loc[shared, ["estimate", "se"]].to_numpy().T
    variance = np.maximum(se**2 - between, 0) + between * len(z) / left
    df = left * (variance / (between * len(z) / left)) ** 2
    margin, table = special.stdtrit(df, (1 + level) / 2) * np.sqrt(variance), table.copy()
    p_value = 2 * special.stdtr(df, -np.abs(estimate) / np.sqrt(variance))
    table.loc[shared, ["p_value", "lower", "upper"]] = np.column_stack([p_value, estimate - margin, estimate + margin])
    return table


def _fixed(fit: LogisticFit, codes: Ints, sources: list[str]) -> tuple[Floats, Floats, Floats, float]:
    """The coefficients with the mean intercept, their covariance, each source's intercept, and the log-likelihood."""
    k, frame = len(sources), fit.frame
    x = np.column_stack([frame.x[:, 0], codes[:, None] == np.arange(1, k), frame.x[:, 1:]])
    solution = fit.family.solve(x, ones(fit.n), offset=frame.offset)
    check_estimates(
        fit.family, solution, x, [INTERCEPT, *(f"source {name}" for name in sources[1:]), *fit.coef.index[1:]]
    )
    averaging = np.delete(np.eye(x.shape[1]), np.s_[1:k], axis=0)
    averaging[0, 1:k] = 1 / k
    gaps = np.where(np.delete(solution.aliased[0], np.s_[1:k]), np.nan, 0)
    coef, covariance = averaging @ solution.coef[0] + gaps, averaging @ solution.covariance[0] @ averaging.T
    own = solution.coef[0, 0] + np.append(0, solution.coef[0, 1:k])
    return coef, covariance + gaps + gaps[:, None], own, float(solution.loglik[0])
