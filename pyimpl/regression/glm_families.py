"""The families of R's glm in statsmodels, from R's start to R's stop. Its standard errors depend on that path."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy

from pyimpl.core.errors import InputError, ignoring
from pyimpl.core.types import Bools, Floats

LINKS = {
    "identity": "Identity",
    "log": "Log",
    "inverse": "InversePower",
    "inverse_squared": "InverseSquared",
    "sqrt": "Sqrt",
    "logit": "Logit",
    "probit": "Probit",
    "cloglog": "CLogLog",
}
# A column is collinear if the earlier ones leave less than this share of its length, as in lm.
_COLLINEAR = 1e-7


class Observed(NamedTuple):
    """The outcome. With successes and failures, `y` is a share of the `trials`, which the `weights` include."""

    y: Floats
    weights: Floats
    trials: Floats


def _normal(rows: Observed, mean: Floats, deviance: float) -> Floats:
    return np.asarray(scipy.stats.norm.logpdf(rows.y, mean, np.sqrt(deviance / len(mean) / rows.weights)))


def _poisson(rows: Observed, mean: Floats, deviance: float) -> Floats:
    return rows.weights * scipy.stats.poisson.logpmf(rows.y, mean)


def _binomial(rows: Observed, mean: Floats, deviance: float) -> Floats:
    n = np.rint(rows.trials)
    return rows.weights / rows.trials * scipy.stats.binom.logpmf(np.rint(rows.trials * rows.y), n, mean)


def _gamma(rows: Observed, mean: Floats, deviance: float) -> Floats:
    dispersion = deviance / rows.weights.sum()
    return np.asarray(rows.weights * scipy.stats.gamma.logpdf(rows.y, 1 / dispersion, scale=mean * dispersion))


def _inverse_gaussian(rows: Observed, mean: Floats, deviance: float) -> Floats:
    dispersion = deviance / rows.weights.sum()
    return np.asarray(rows.weights * scipy.stats.invgauss.logpdf(rows.y, mean * dispersion, scale=1 / dispersion))


class Kind(NamedTuple):
    """`name` is statsmodels', and the first of the `links` is the default. A quasi family has no `loglik`."""

    name: str
    links: tuple[str, ...]
    loglik: Callable[[Observed, Floats, float], Floats] | None
    bounds: tuple[float, float] = (0, np.inf)
    has_dispersion: bool = True


_OF_COUNTS, _OF_SHARES = ("log", "identity", "sqrt"), ("logit", "probit", "cloglog", "log", "identity")
KINDS = {
    "gaussian": Kind("Gaussian", ("identity", "log", "inverse"), _normal, (-np.inf, np.inf)),
    "poisson": Kind("Poisson", _OF_COUNTS, _poisson, has_dispersion=False),
    "quasipoisson": Kind("Poisson", _OF_COUNTS, None),
    "binomial": Kind("Binomial", _OF_SHARES, _binomial, (0, 1), has_dispersion=False),
    "quasibinomial": Kind("Binomial", _OF_SHARES, None, (0, 1)),
    "gamma": Kind("Gamma", ("inverse", "log", "identity"), _gamma),
    "inverse_gaussian": Kind("InverseGaussian", ("inverse_squared", "inverse", "log", "identity"), _inverse_gaussian),
}


class Scored(NamedTuple):
    """`coef` is NaN for a collinear column. As in R, `unscaled` and the `weights` are from before the last step."""

    coef: Floats
    unscaled: Floats
    eta: Floats
    weights: Floats
    iterations: int


def statsmodels_family(kind: Kind, link: str) -> Any:
    from statsmodels.genmod import families

    return getattr(families, kind.name)(getattr(families.links, LINKS[link])(), check_link=False)


def fisher_scoring(kind: Kind, family: Any, rows: Observed, x: Floats, offset: Floats, eta: Floats | None) -> Scored:
    """From R's start, unless the linear predictor has another, until the deviance is steady to 1e-8."""
    from statsmodels.genmod.generalized_linear_model import GLM
    from statsmodels.tools.sm_exceptions import PerfectSeparationWarning

    coef, unscaled = np.full(x.shape[1], np.nan), np.full((x.shape[1],) * 2, np.nan)
    # It takes any saturated model for a separated one.
    with np.errstate(all="ignore"), ignoring(PerfectSeparationWarning):
        mean = _start(kind, rows) if eta is None else family.fitted(eta)
        weights = rows.weights * family.weights(mean)
        working = family.predict(mean) - offset + family.link.deriv(mean) * (rows.y - mean)
        _check_inside(kind, mean)
        weighted = x * np.sqrt(weights)[:, None]
        if not (known := _estimable(weighted)).any():
            return Scored(coef, unscaled, offset, weights, 0)
        unit = np.linalg.norm(weighted[:, known], axis=0)
        first = np.linalg.lstsq(weighted[:, known] / unit, working * np.sqrt(weights))[0]
        _check_inside(kind, family.fitted(x[:, known] @ (first / unit) + offset))
        model = GLM(rows.y, x[:, known] / unit, family, offset=offset, var_weights=rows.weights)
        try:
            found = model.fit(first, maxiter=24, scale=1.0, atol=1e-9, rtol=1e-8)
        except ValueError:
            found = None
    if found is None or not found.converged:
        raise InputError("The fit did not converge in 25 steps. Use fewer terms, or the family's default link.")
    _check_inside(kind, found.mu)
    coef[known], unscaled[np.ix_(known, known)] = (
        found.params / unit,
        found.normalized_cov_params / np.outer(unit, unit),
    )
    return Scored(coef, unscaled, x[:, known] @ coef[known] + offset, model.weights, found.fit_history["iteration"] + 1)


def _start(kind: Kind, rows: Observed) -> Floats:
    if kind.name == "Binomial":
        return (rows.trials * rows.y + 0.5) / (rows.trials + 1)
    return rows.y + 0.1 if kind.name == "Poisson" else rows.y


def _check_inside(kind: Kind, mean: Floats) -> None:
    if not (np.isfinite(mean) & (mean >= kind.bounds[0]) & (mean <= kind.bounds[1])).all():
        raise InputError("With this link, the fit reaches means that its family cannot have. Use another.", "link")


def _estimable(x: Floats) -> Bools:
    basis, known = np.zeros(x.shape), np.zeros(x.shape[1], dtype=bool)
    for place, column in enumerate(x.T):
        left = column - basis @ (column @ basis)
        left -= basis @ (left @ basis)
        if (length := np.linalg.norm(left)) > _COLLINEAR * np.linalg.norm(column):
            basis[:, place], known[place] = left / length, True
    return known
