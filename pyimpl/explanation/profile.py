"""Profile-likelihood limits of coefficients."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import interpolate, optimize, stats

from pyimpl.core.arrays import reciprocal
from pyimpl.core.columns import check_choice, check_fraction
from pyimpl.core.errors import InputError, listing, suggestion, warn
from pyimpl.core.plans import block_size
from pyimpl.core.resampling import ones
from pyimpl.core.results import normal_quantile
from pyimpl.core.types import Floats, Ints
from pyimpl.explanation.combinations import with_ratios
from pyimpl.kernels.newton import Objective, Rule, invert
from pyimpl.kernels.profile import limits_by_newton, limits_by_secants
from pyimpl.kernels.secants import MANY_TERMS
from pyimpl.regression.fit import Fit, check_fit
from pyimpl.regression.glm_fit import GlmFit

_MAX_STEPS = 12
# A gain in log-likelihood that no fit leaves untaken.
_SHORT_OF_MAXIMUM = 1e-3
_MAX_STRIDES = 30


def profile_limits(
    fit: Fit | GlmFit,
    terms: str | Sequence[str] | None = None,
    *,
    level: float = 0.95,
    like: Literal["confint"] | None = None,
) -> pd.DataFrame:
    """The values of each coefficient that a likelihood ratio test does not reject, as `confint` of a glm.

    They are better than Wald limits in small samples, and an infinite estimate has a finite limit on one side.

    Parameters:
        fit: Any fit by maximum likelihood, without robust standard errors; or one from `glm`.
        terms: The names of the coefficients. By default all, apart from any thresholds or scale.
        level: The confidence level.
        like: "confint" interpolates between a few fits, as R does, which is right to about four digits.

    Returns:
        estimate, lower and upper; then ratio, ratio_lower and ratio_upper, if the fit has ratios.

    Examples:
        >>> from pyimpl import load_dataset, logistic
        >>> fit = logistic("outcome ~ s100b", load_dataset("aSAH"), positive="Poor")
        >>> profile_limits(fit).loc["s100b", ["lower", "upper"]].round(2).tolist()
        [2.72, 7.45]
    """
    check_choice(like, (None, "confint"), "like")
    fit = fit if isinstance(fit, GlmFit) else likelihood_of(fit, "profile limits")
    quantile = normal_quantile(check_fraction(level, "level"))
    if like and isinstance(fit, Fit) and (fit.like != "glm" or fit.infinite):
        raise InputError('like="confint" is for a logistic fit like glm, with finite estimates.', "like")
    coef = fit.predictor.coef
    names: list[Any] = list(coef.index if terms is None else terms if pd.api.types.is_list_like(terms) else [terms])
    for name in names:
        if name not in coef.index:
            raise InputError(f"The fit has no coefficient {name!r}. {suggestion(str(name), coef.index)}", "terms")
    estimate, limits = coef[names].to_numpy(), np.full((len(names), 2), np.nan)
    columns = coef.index.get_indexer(pd.Index(names))[known := ~np.isnan(estimate)]
    if like:
        limits[known] = np.reshape([_interpolated(fit, column, level) for column in columns], (-1, 2))
    elif isinstance(fit, GlmFit):
        limits[known] = np.reshape(
            [_of_glm(fit, column, side, level) for column in columns for side in (-1, 1)], (-1, 2)
        )
    else:
        limits[known] = _exact(fit, np.repeat(columns, 2), np.tile([-quantile, quantile], len(columns))).reshape(-1, 2)
    if lost := [name for name, own in zip(names, known & np.isnan(limits).any(axis=1), strict=True) if own]:
        warn(f"The profile of {listing(lost)} could not be followed to a limit, which is left missing.")
    table = pd.DataFrame({"estimate": estimate, "lower": limits[:, 0], "upper": limits[:, 1]}, names)
    return table if isinstance(fit, GlmFit) else with_ratios(fit, table)


def likelihood_of(fit: Fit, wanted: str) -> Fit:
    """The part of a fit that its linear predictor is in, if twice a fall in its log-likelihood is chi-squared."""
    fit = check_fit(fit).parts[0]
    if fit.penalty is not None:
        own = " Firth's fit has its own, in summary()." if fit.like == "logistf" else ""
        raise InputError(
            f"Penalised estimates are not those of maximum likelihood, so they have no {wanted}.{own}", "fit"
        )
    if fit.robust:
        raise InputError(f"A fit with robust standard errors has no {wanted}. Use Wald's.", "fit")
    found = fit.family.derivatives(fit.predictors, fit.solution.coef, ones(fit.n), fit.frame.offset)
    gain = found.score[0] @ invert(found.information, scale=found.scale)[0][0] @ found.score[0] / 2
    if gain > _SHORT_OF_MAXIMUM and not fit.infinite:
        raise InputError(f"These estimates are not those of maximum likelihood, so they have no {wanted}.", "fit")
    return fit


def _exact(fit: Fit, columns: Ints, z: Floats) -> Floats:
    """Each coefficient's value at which the signed root of the likelihood ratio is z."""
    limits, size = np.full(len(z), np.nan), block_size(fit.n)
    # R's functions stop a little short of the maximum.
    top = fit.refit(ones(fit.n), start=fit.solution.coef, rule=Rule())
    targets = np.fmax(top.loglik[0], fit.solution.loglik[0]) - z**2 / 2
    if not fit.infinite:
        for block in (slice(start, start + size) for start in range(0, len(z), size)):
            limits[block] = _by_newton(fit, columns[block], z[block], targets[block])
    for place in np.flatnonzero(np.isnan(limits)):
        limits[place] = _by_search(fit, columns[place], np.sign(z[place]), targets[place])
    return limits


def _by_newton(fit: Fit, columns: Ints, z: Floats, targets: Floats) -> Floats:
    """In the basis of the predictors, where a coefficient is the product of a direction and the parameters."""
    family, predictors, covariance = fit.family, fit.predictors, fit.solution.covariance[0]
    directions = np.pad(predictors.transform[0][columns], ((0, 0), (0, family.n_extra)))
    wald = fit.solution.coef + covariance[columns] * (z / np.sqrt(covariance[columns, columns]))[:, None]
    offset = fit.frame.offset if fit.frame.offset.any() else None

    def objective(size: int) -> Objective:
        return family.objective(predictors, np.ones((size, fit.n)), offset)

    start, n_aliased = family.in_basis(predictors, wald, len(z)), int(fit.solution.aliased.sum())
    limits = np.full(len(z), np.nan)
    if len(covariance) > MANY_TERMS:
        forward = family.in_basis(predictors, np.eye(len(covariance)), len(covariance))
        limits = limits_by_secants(objective(len(z)), start, directions, z, targets, forward.T @ covariance @ forward)
    if (left := np.isnan(limits)).any():
        wanted = start[left], directions[left], z[left], targets[left]
        limits[left] = limits_by_newton(objective, *wanted, n_aliased, _MAX_STEPS)
    return limits


def _by_search(fit: Fit, column: int, side: float, target: float) -> float:
    """Bracket the limit between fits with the coefficient held. It is NaN if one of them fails."""
    if fit.infinite and _is_unbounded(fit, column, side):
        return side * np.inf
    inner = estimate = fit.solution.coef[0, column]
    steps = 1.4 ** np.arange(_MAX_STRIDES) / (np.ptp(fit.frame.x[:, column]) or 1.0)

    def excess(value: float) -> float:
        return float(_profile(fit, column, np.array([value]))[0] - target)

    if fit.infinite:
        # Near where such a fit stopped the likelihood is too flat to climb, so the search comes from 0.
        nearer = np.sign(estimate) * np.append(0, steps[steps < abs(estimate)])
        inner = next((value for value in nearer if excess(value) > 0), estimate)
    for outer in inner + side * steps:
        if (above := excess(outer)) < 0:
            with contextlib.suppress(ValueError):
                root = optimize.brentq(excess, inner, outer, xtol=1e-11 * steps[0])
                return float(root) if abs(excess(root)) < 1e-6 else np.nan
        if not above >= 0:
            break
        inner = outer
    return np.nan


def _is_unbounded(fit: Fit, column: int, side: float) -> bool:
    """Whether the parameters can move for ever, with this one going to that side, and make no comparison worse."""
    comparisons = fit.family.comparisons(fit.frame.x, np.ones(fit.n, dtype=bool))
    scaled = comparisons * reciprocal(np.abs(comparisons).max(axis=0))
    wanted, bounds = np.eye(scaled.shape[1])[column], [(0, 0) if gap else (-1, 1) for gap in fit.solution.aliased[0]]
    best = optimize.linprog(-side * wanted, -scaled, np.zeros(len(scaled)), bounds=bounds)
    return best.fun is not None and best.fun < -1e-6


def _profile(fit: Fit, column: int, values: Floats) -> Floats:
    """The greatest log-likelihood with one coefficient held at each of some values; NaN where it is not found."""
    family, x, p = fit.family, fit.frame.x, fit.frame.x.shape[1]
    free = np.append(~fit.solution.aliased[0, :p] & (np.arange(p) != column), np.ones(family.n_extra, dtype=bool))
    counts, offsets = np.ones((len(values), fit.n)), fit.frame.offset + values[:, None] * x[:, column]
    if not free.any():
        return family.loglik(offsets, counts)
    # The other terms start by making up for as much of the change as they can, and thresholds for its mean.
    others = x[:, free[:p]]
    shares = np.linalg.lstsq(np.column_stack([others, np.full(fit.n, not family.has_intercept)]), x[:, column])[0]
    shift = np.append(shares[:-1], np.full(family.n_extra, -shares[-1]))
    origin = fit.solution.coef[0]
    if fit.infinite:
        null = family.null_fit(ones(fit.n), fit.frame.offset).coef[0]
        origin = np.zeros(len(free))
        origin[: fit.n_intercepts], origin[p:] = null[: fit.n_intercepts], null[len(null) - family.n_extra :]
    starts = origin[free] - np.outer(values - origin[column], shift)
    found = family.solve(others, counts, offset=offsets, start=starts, rule=Rule())
    return np.where(found.converged, found.loglik, np.nan)


def _root_of_glm(fit: GlmFit, column: int, value: float) -> float:
    """The root of the rise in scaled deviance, with one coefficient held; NaN where there is no such fit."""
    x = fit.frame.x
    free = fit.coef.notna().to_numpy() & (np.arange(x.shape[1]) != column)
    try:
        held = fit.on_frame(
            replace(fit.frame, x=x[:, free], offset=fit.frame.offset + value * x[:, column]), start=fit.solution.eta
        )
    except InputError:
        return np.nan
    return float(np.sqrt(max(held.deviance - fit.deviance, 0) / fit.dispersion))


def _of_glm(fit: GlmFit, column: int, side: int, level: float) -> float:
    """Where that root is the quantile of t."""
    inner, quantile, se = fit.coef.iloc[column], fit.quantile(level), fit.se.iloc[column]
    for outer in inner + side * se * 1.4 ** np.arange(_MAX_STEPS):
        if (root := _root_of_glm(fit, column, outer)) > quantile:
            return float(
                optimize.brentq(lambda at: _root_of_glm(fit, column, at) - quantile, inner, outer, xtol=1e-11 * se)
            )
        if np.isnan(root):
            break
        inner = outer
    return np.nan


def _roots(fit: Fit | GlmFit, column: int, values: Floats) -> Iterable[float]:
    if isinstance(fit, GlmFit):
        return (_root_of_glm(fit, column, value) for value in values)
    return list(np.sqrt(2 * np.maximum(fit.solution.loglik[0] - _profile(fit, column, values), 0)))


def _interpolated(fit: Fit | GlmFit, column: int, level: float) -> Floats:
    """R profiles in even steps to a little past each limit, and reads the limits off a spline in straight lines."""
    estimate, far = fit.coef.iloc[column], normal_quantile(1 - (1 - level) / 4)
    if isinstance(fit, GlmFit) and np.isfinite(fit.df):
        far = stats.t.isf((1 - level) / 8, fit.n - len(fit.coef))
    steps = np.arange(1, 10) * far / 5 * fit.se.iloc[column]
    values, roots = [estimate], [0.0]
    for side in (-1, 1):
        for value, root in zip(tried := estimate + side * steps, _roots(fit, column, tried), strict=True):
            values, roots = [*values, value], [*roots, side * root]
            if root >= far:
                break
    if np.isnan(roots).any():
        return np.full(2, np.nan)
    x, y = np.array(sorted(zip(values, roots, strict=True))).T
    fine, quantile = np.linspace(x[0], x[-1], 3 * len(x)), normal_quantile(level)
    return np.interp([-quantile, quantile], _end_cubic_spline(x, y)(fine), fine, left=np.nan, right=np.nan)


def _end_cubic_spline(x: Floats, y: Floats) -> interpolate.BSpline:
    """R's default: at each end it has the third derivative of the cubic through the four nearest points."""
    ends: Any = [[(3, 6 * np.polyfit(x[own] - x[own].mean(), y[own], 3)[0])] for own in (slice(4), slice(-4, None))]
    spline: interpolate.BSpline = interpolate.make_interp_spline(x, y, bc_type=ends)
    return spline
