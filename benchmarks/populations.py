"""Populations with a standard normal marker, whose time-dependent AUC and concordance are known by quadrature."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

import pyimpl as rp
from pyimpl.core.types import Floats
from pyimpl.time_dependent.estimator import CUMULATIVE, STATIC, Definition

MARKERS = np.linspace(-8, 8, 3201)
SHARES = np.exp(-(MARKERS**2) / 2) / np.exp(-(MARKERS**2) / 2).sum()


@dataclass(frozen=True)
class Population:
    """`risk(t, x)` is the chance of the event by t at the marker x, and `time(u, x)` the t at which that is u."""

    risk: Callable[[float, Floats], Floats]
    time: Callable[[Floats, Floats], Floats]

    def auc(self, horizon: float, definition: Definition = CUMULATIVE, static_horizon: float = np.nan) -> float:
        earlier = 0 if definition == CUMULATIVE else self.risk(horizon * (1 - 1e-6), MARKERS)
        controls = 1 - self.risk(static_horizon if definition == STATIC else horizon, MARKERS)
        return area(self.risk(horizon, MARKERS) - earlier, controls)

    def concordance(self, horizon: float) -> float:
        """The chance that the earlier of two events has the higher marker, given that it falls by the horizon."""
        risks = np.array([self.risk(time, MARKERS) for time in np.linspace(1e-9, horizon, 201)])
        cases, controls = np.diff(risks, axis=0), 1 - (risks[1:] + risks[:-1]) / 2
        return float(np.average(list(map(area, cases, controls)), weights=(cases @ SHARES) * (controls @ SHARES)))

    def accuracy(self, horizon: float) -> dict[str, float]:
        """Of a marker above 0."""
        risk, high = self.risk(horizon, MARKERS), (1 + np.sign(MARKERS.round(9))) / 2
        cases, true, missed = SHARES @ risk, SHARES @ (risk * high), SHARES @ (risk * (1 - high))
        return {
            "sensitivity": true / cases,
            "specificity": (0.5 - missed) / (1 - cases),
            "ppv": 2 * true,
            "npv": 1 - 2 * missed,
        }


def area(cases: Floats, controls: Floats) -> float:
    """From the chances of being a case, and a control, at each of the `MARKERS`."""
    cases, controls = cases * SHARES, controls * SHARES
    return float(cases @ (np.cumsum(controls) - controls / 2) / (cases.sum() * controls.sum()))


def binormal(correlation: float) -> Population:
    """Log time is standard normal too, and falls with the marker."""
    rest = np.sqrt(1 - correlation**2)
    return Population(
        lambda t, x: special.ndtr((np.log(t) + correlation * x) / rest),
        lambda u, x: np.exp(rest * special.ndtri(u) - correlation * x),
    )


def exponential(hazard: Callable[[Floats], Floats]) -> Population:
    return Population(lambda t, x: -np.expm1(-t * hazard(x)), lambda u, x: -np.log1p(-u) / hazard(x))


def censored(event_time: Floats, censoring_time: Floats) -> rp.Surv:
    return rp.Surv(np.minimum(event_time, censoring_time), event_time <= censoring_time)
