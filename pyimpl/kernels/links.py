"""The links of a binary regression. Like R's, they keep every risk strictly between 0 and 1."""

from collections.abc import Callable
from dataclasses import dataclass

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


def _logit_risk(eta: Floats) -> Floats:
    with np.errstate(over="ignore"):
        odds = np.exp(eta)
    odds[eta < -30], odds[eta > 30] = _EPSILON, 1 / _EPSILON
    odds /= 1 + odds
    return odds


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
