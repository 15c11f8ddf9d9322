"""How the precision of each measure depends on the number of patients (Riley et al., Stat Med 2021)."""

import math
from dataclasses import dataclass

import numpy as np

from pyimpl.core.types import Floats

# A size that is whole but for rounding error is not rounded up.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Precision:
    """A measure anticipated at `value`, whose variance is first / n + second / n^2: that of its log, if `log`."""

    value: float
    first: float
    second: float = 0.0
    log: bool = False

    def se(self, n: Floats) -> Floats:
        return np.sqrt(self.first / n + self.second / n**2)

    def width(self, se: Floats, z: float) -> Floats:
        """Of the interval at `z` standard errors."""
        with np.errstate(over="ignore"):
            return 2 * self.value * np.sinh(z * se) if self.log else 2 * z * se

    def se_for(self, width: float, z: float) -> float:
        return (math.asinh(width / (2 * self.value)) if self.log else width / 2) / z

    def n_for(self, se: float) -> int:
        """The fewest patients who give that standard error, or a smaller one."""
        root = (self.first + math.sqrt(self.first**2 + 4 * self.second * se**2)) / (2 * se**2)
        return max(1, math.ceil(root * (1 - _ROUNDING)))


def auc_precision(auc: float, prevalence: float) -> Precision:
    """Newcombe's variance, C (1 - C) [1 + (n / 2 - 1) k] / (n^2 prevalence (1 - prevalence))."""
    k = (1 - auc) / (2 - auc) + auc / (1 + auc)
    scale = auc * (1 - auc) / (prevalence * (1 - prevalence))
    return Precision(auc, scale * k / 2, scale * (1 - k))


def net_benefit_precision(sensitivity: float, specificity: float, prevalence: float, threshold: float) -> Precision:
    """Marsh's variance of the standardised net benefit, sensitivity - w (1 - specificity)."""
    w = (1 - prevalence) / prevalence * threshold / (1 - threshold)
    variance = (
        sensitivity * (1 - sensitivity) / prevalence
        + w**2 * specificity * (1 - specificity) / (1 - prevalence)
        + w**2 * (1 - specificity) ** 2 / (prevalence * (1 - prevalence))
    )
    return Precision(sensitivity - w * (1 - specificity), variance)
