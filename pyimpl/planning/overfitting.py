"""How overfitting falls with the number of patients (Riley et al., Stat Med 2019, parts I and II)."""

import math
from bisect import bisect_left
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.errors import InputError
from pyimpl.core.random_stream import RandomStream, as_normals
from pyimpl.core.resampling import simulate
from pyimpl.core.types import Floats, Jobs
from pyimpl.planning.population import binormal

_MOST_PATIENTS = 10**15
_SIMULATED = 1_000_000


def fewest(is_enough: Callable[[int], bool], start: int) -> int:
    """The least n from `start` that is enough, where every larger one then is too."""
    if not is_enough(_MOST_PATIENTS):
        raise InputError("No study could be large enough for these aims. Check the expected values, and their units.")
    return start + bisect_left(range(start, _MOST_PATIENTS), True, key=is_enough)


def size_for_shrinkage(n_parameters: int, r2: float, shrinkage: float) -> int:
    """For a likelihood with Cox and Snell's R², n = p / ((S - 1) log(1 - R² / S))."""
    return fewest(lambda n: n * (shrinkage - 1) * math.log1p(-r2 / shrinkage) >= n_parameters, 1)


def linear_shrinkage(n: int, n_parameters: int, r2: float) -> float:
    """Copas's factor 1 - (p - 2) / LR, with the apparent R² that goes with the adjusted `r2`."""
    return 1 + (n_parameters - 2) / (n * (math.log1p(-r2) + math.log1p(-n_parameters / (n - 1))))


def linear_size_for_shrinkage(n_parameters: int, r2: float, shrinkage: float) -> int:
    """The least n from which the factor stays high enough. It first falls with n: a saturated fit has a large LR."""
    least = n_parameters + 2
    if n_parameters <= 2:
        return least

    def is_enough(n: int) -> bool:
        return shrinkage <= linear_shrinkage(n, n_parameters, r2) <= linear_shrinkage(n + 1, n_parameters, r2)

    n = fewest(is_enough, least)
    return least if linear_shrinkage(max(n - 1, least), n_parameters, r2) >= shrinkage else n


def binary_max_r2(prevalence: float) -> float:
    return -math.expm1(-2 * _entropy(np.array(prevalence)).item())


def survival_max_r2(events: float) -> float:
    """Under a constant hazard, with `events` for each patient."""
    return -math.expm1(2 * events * (math.log(events) - 1))


def binormal_r2(prevalence: float, auc: float) -> float:
    """Cox and Snell's R² where the linear predictor is normal in each class, with one variance."""
    patients = binormal(prevalence, auc, 0, oe_ratio=1, slope=1)
    return -math.expm1(2 * (patients.weight @ _entropy(patients.risk) - _entropy(np.array(prevalence))))


def simulated_r2(prevalence: float, auc: float, stream: RandomStream, n_jobs: Jobs) -> float:
    """The same from a fit to pmsampsize's random patients, whose first class has the share `prevalence`."""
    from pyimpl.regression import logistic

    sizes = [int(prevalence * _SIMULATED), int((1 - prevalence) * _SIMULATED)]
    y = np.repeat([0, 1], sizes)
    lp = simulate(as_normals, stream, len(y), 2, n_jobs)[:, 0] + y * (math.sqrt(2) * special.ndtri(auc))
    return -math.expm1(-logistic("y ~ lp", pd.DataFrame({"y": y, "lp": lp})).likelihood_ratio.statistic / _SIMULATED)


def _entropy(risk: Floats) -> Floats:
    entropy: Floats = special.entr(risk) + special.entr(1 - risk)
    return entropy
