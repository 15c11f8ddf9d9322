"""Linear combinations of a fit's coefficients, with their limits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.arrays import row_dots
from pyimpl.core.errors import InputError
from pyimpl.core.results import normal_quantile
from pyimpl.core.types import Bools, Floats
from pyimpl.models.predictor import Predictor, describe_infinite
from pyimpl.regression.fit import Fit
from pyimpl.regression.glm_fit import GlmFit

# The share of the values below which their difference is rounding error.
_CANCELLED = 1e-13


@dataclass(frozen=True, eq=False)
class Differences:
    """Signed sums of linear predictors: their columns (m, p) and offsets, and whether they cancel the baselines."""

    x: Floats
    offset: Floats
    within_strata: Bools

    @classmethod
    def of(cls, predictor: Predictor, sides: Sequence[pd.DataFrame], signs: Sequence[int] = (1, -1)) -> Differences:
        """`sides` are tables of m patients each."""
        columns = predictor.columns(pd.concat(sides, ignore_index=True))
        x, offset, stratum = (np.array(np.split(each, len(sides))) for each in columns)
        finite = np.append(np.isfinite(x).all(axis=(0, 1)), np.isfinite(offset).all())
        if not finite.all():
            term = [*(column.term for column in predictor.design.columns), "An offset"][finite.argmin()]
            raise InputError(f"{term} has no value at these settings. Choose values within its range.")
        total, shift = (np.einsum("s,s...", signs, each) for each in (x, offset))
        total[np.abs(total) <= _CANCELLED * np.abs(x).max(axis=0)] = 0
        left_over = np.einsum("s,s...", signs, stratum[:, None] == stratum)
        return cls(total, shift, ~left_over.any(axis=0))

    def mean(self) -> Differences:
        return Differences(
            self.x.mean(axis=0)[None], self.offset.mean(keepdims=True), np.array([all(self.within_strata)])
        )

    def estimate(self, predictor: Predictor) -> Floats:
        """NaN across strata, and where it would tell collinear columns apart."""
        known, columns = self.within_strata.copy(), dict(zip(predictor.design.names, self.x.T, strict=True))
        for relation in predictor.relations:
            gap = columns[relation.term] - sum(weight * columns[name] for name, weight in relation.weights.items())
            known &= np.abs(gap) <= 2 * relation.tolerance
        return np.where(known, self.x @ predictor.values + self.offset, np.nan)

    def se(self, predictor: Predictor) -> Floats:
        se = standard_errors(self.x, np.asarray(predictor.covariance), predictor.coef.index.isin(predictor.infinite))
        return np.where(np.isnan(self.estimate(predictor)), np.nan, se)


def standard_errors(x: Floats, covariance: Floats, infinite: Bools) -> Floats:
    """Of each row of x times the coefficients. There is none where that takes in an infinite one."""
    variance = np.maximum(row_dots(x @ np.nan_to_num(covariance), x), 0)
    return np.where(x[:, infinite].any(axis=1), np.nan, np.sqrt(variance))


def residual_df(fit: Fit | GlmFit) -> int | None:
    """rms takes the limits of a linear or parametric survival fit from Student's t, and all others from the normal."""
    if isinstance(fit, GlmFit):
        return int(fit.df)
    return fit.n - int(np.isfinite(np.diag(fit.full_covariance)).sum()) if fit.like == "survreg" else None


def with_limits(fit: Fit | GlmFit, estimate: Floats, se: Floats, level: float) -> pd.DataFrame:
    df = residual_df(fit)
    margin = se * (normal_quantile(level) if df is None else special.stdtrit(df, (1 + level) / 2))
    return pd.DataFrame({"estimate": estimate, "se": se, "lower": estimate - margin, "upper": estimate + margin})


def ratio_name(fit: Fit | GlmFit) -> str | None:
    """None if the fit has no ratios."""
    return fit.family.ratio_name if isinstance(fit, Fit) and fit.family.has_ratios else None


def with_ratios(fit: Fit | GlmFit, table: pd.DataFrame) -> pd.DataFrame:
    if not ratio_name(fit):
        return table
    with np.errstate(over="ignore"):
        ratio, lower, upper = np.exp(table[["estimate", "lower", "upper"]].to_numpy().T)
    return table.assign(ratio=ratio, ratio_lower=lower, ratio_upper=upper)


def measure_of(fit: Fit | GlmFit) -> str:
    """What a difference of two linear predictors is shown as."""
    return ratio_name(fit) or "Difference in the linear predictor"


def notes_on(fit: Fit | GlmFit) -> str:
    """What a reader must know of the fit, to go after a title."""
    if isinstance(fit, GlmFit):
        return ""
    cause = f"for the hazard of cause {fit.outcome.causes[0]}" if len(fit.parts) > 1 else ""
    notes = cause, "with robust standard errors" if fit.robust else "", "after imputation" if fit.is_pooled else ""
    return "".join(f", {note}" for note in notes if note)


def note_on_infinite(fit: Fit | GlmFit) -> str:
    return describe_infinite(fit.infinite) if isinstance(fit, Fit) and fit.infinite else ""
