"""A marker that is standard normal in controls, and normal about 1 in cases."""

from functools import partial

import numpy as np
from scipy import special

import pyimpl as rp
from benchmarks.coverage.scenario import Scenario
from pyimpl.core.types import Bools, Floats

AUC = float(special.ndtr(np.sqrt(0.5)))


def cohort(rng: np.random.Generator, cases: int, controls: int) -> tuple[Bools, Floats]:
    y = np.arange(cases + controls) < cases
    return y, y + rng.normal(size=len(y))


SCENARIOS = [
    Scenario(
        "`roc().auc`, 50 cases and 150 controls", partial(cohort, cases=50, controls=150), AUC, lambda c: rp.roc(*c).auc
    ),
]
