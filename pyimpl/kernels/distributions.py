"""The standard distributions of log time in accelerated failure time models."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.links import EXACT_LOGIT, LINKS, PROPORTIONAL_HAZARDS, Link


class Distribution(NamedTuple):
    """The `link` gives its distribution function as a risk, and minus the log of its survival as a hazard.

    `terms` gives, at z (..., n), the log of the density where there is an event (n,) and of the survival elsewhere;
    then minus its first and second derivatives.
    """

    link: Link
    terms: Callable[[Floats, Bools], tuple[Floats, Floats, Floats]]

    def log_survival(self, z: Floats) -> Floats:
        return -self.link.hazard(z)

    def log_density(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        return self.terms(z, np.ones(z.shape[-1], dtype=bool))


def _extreme(z: Floats, event: Bools) -> tuple[Floats, Floats, Floats]:
    hazard = np.exp(z)
    return event * z - hazard, hazard - event, hazard


def _logistic(z: Floats, event: Bools) -> tuple[Floats, Floats, Floats]:
    # From the nearer tail, so that nothing overflows.
    odds, power = np.exp(-np.abs(z)), 1.0 + event
    hazard, share = np.maximum(z, 0) + np.log1p(odds), power / (1 + odds)
    return event * z - power * hazard, np.where(z > 0, share, share * odds) - event, share * odds / (1 + odds)


def _normal(z: Floats, event: Bools) -> tuple[Floats, Floats, Floats]:
    value, slope, bend = -(z**2 + np.log(2 * np.pi)) / 2, z.copy(), np.ones(z.shape)
    censored = z[..., ~event]
    log_survival = special.log_ndtr(-censored)
    rate = np.exp(value[..., ~event] - log_survival)
    value[..., ~event], slope[..., ~event], bend[..., ~event] = log_survival, rate, rate * (rate - censored)
    return value, slope, bend


_PROBIT = replace(LINKS["probit"], risk=special.ndtr, exact_hazard=lambda z: -special.log_ndtr(-z))

DISTRIBUTIONS = {
    "weibull": Distribution(PROPORTIONAL_HAZARDS, _extreme),
    "lognormal": Distribution(_PROBIT, _normal),
    "loglogistic": Distribution(EXACT_LOGIT, _logistic),
}
