"""The links between a risk and a linear predictor. Like R's, those of `LINKS` keep every risk inside 0 and 1."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, SupportsIndex

import numpy as np
from scipy import special

from pyimpl.core.types import Floats

_EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Link:
    """`link` maps risk to linear predictor, `risk` maps back, and `slope` is the derivative of `risk`."""

    link: Callable[[Floats], Floats]
    risk: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    exact_hazard: Callable[[Floats], Floats] | None = None

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        """Fits ask whether their link is `LOGIT`, so in a worker it must still be that one."""
        return "LOGIT" if self is LOGIT else super().__reduce_ex__(protocol)

    def hazard(self, eta: Floats) -> Floats:
        """-log(1 - risk). If it is exact, it still tells apart the risks that round to 1."""
        with np.errstate(divide="ignore"):
            return self.exact_hazard(eta) if self.exact_hazard else -np.log1p(-self.risk(eta))


def _logit_risk(eta: Floats) -> Floats:
    with np.errstate(over="ignore"):
        odds = np.exp(eta)
    odds[eta < -30], odds[eta > 30] = _EPSILON, 1 / _EPSILON
    odds /= 1 + odds
    return odds


def _expit(eta: Floats) -> Floats:
    """Several times faster than SciPy's."""
    with np.errstate(over="ignore"):
        risk: Floats = 1 / (1 + np.exp(-eta))
    return risk


def _inside(risk: Floats) -> Floats:
    return np.clip(risk, _EPSILON, 1 - _EPSILON)


def _hazard(eta: Floats) -> Floats:
    return np.exp(np.minimum(eta, 700))


LOGIT = Link(special.logit, _logit_risk, lambda eta: _logit_risk(eta) * _logit_risk(-eta))

LINKS = {
    "logit": LOGIT,
    "probit": Link(
        special.ndtri,
        lambda eta: _inside(special.ndtr(eta)),
        lambda eta: np.maximum(np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi), _EPSILON),
    ),
    "cloglog": Link(
        lambda risk: np.log(-np.log1p(-risk)),
        lambda eta: _inside(-np.expm1(-_hazard(eta))),
        lambda eta: np.maximum(_hazard(eta) * np.exp(-_hazard(eta)), _EPSILON),
    ),
    "cauchit": Link(
        lambda risk: np.tan(np.pi * (risk - 0.5)),
        lambda eta: _inside(np.arctan2(1, -eta) / np.pi),
        lambda eta: np.maximum(1 / (np.pi * (1 + eta**2)), _EPSILON),
    ),
}

EXACT_LOGIT = replace(LOGIT, risk=_expit, exact_hazard=lambda eta: np.logaddexp(0, eta))
PROPORTIONAL_HAZARDS = replace(LINKS["cloglog"], risk=lambda eta: -np.expm1(-_hazard(eta)), exact_hazard=_hazard)
