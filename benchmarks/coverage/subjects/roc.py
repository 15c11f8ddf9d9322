"""A marker that is standard normal in controls, and normal about `shift` in cases. A second is the first plus noise."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import integrate, special

import pyimpl as rp
from benchmarks.coverage.cohorts import RESAMPLING
from benchmarks.coverage.scenario import Scenario
from pyimpl.core.types import Bools, Floats


class Markers(NamedTuple):
    y: Bools
    a: Floats
    b: Floats
    shift: float

    @property
    def curve(self) -> rp.ROC:
        return rp.roc(self.y, self.a)


def markers(rng: np.random.Generator, cases: int, controls: int, shift: float) -> Markers:
    y = np.arange(cases + controls) < cases
    a = shift * y + rng.normal(size=len(y))
    return Markers(y, a, a + rng.normal(size=len(y)), shift)


def auc(found: Markers) -> float:
    return float(special.ndtr(found.shift / np.sqrt(2)))


def aucs(found: Markers) -> dict[str, float]:
    noisy = float(special.ndtr(found.shift / 2))
    return {"a": auc(found), "b": noisy, "difference": auc(found) - noisy}


def compared(found: Markers, **options: Any) -> pd.DataFrame:
    return rp.compare_roc(found.y, found.a, found.b, **options).to_frame()


def other_share(share: float, shift: float = 1) -> float:
    """The sensitivity at this specificity, and the reverse."""
    return float(special.ndtr(shift - special.ndtri(share)))


def partial_area(shift: float) -> float:
    """Over sensitivities, or specificities, from 0.8 to 1."""
    return float(integrate.quad(other_share, 0.8, 1, args=(shift,))[0])


def partial_areas(found: Markers) -> pd.DataFrame:
    ranges: list[dict[str, Any]] = [{focus: (0.8, 1)} for focus in FOCI]
    return pd.concat([found.curve.bootstrap_auc(**where, **RESAMPLING).to_frame() for where in ranges]).set_axis(FOCI)


def compared_partly(found: Markers, focus: str) -> pd.DataFrame:
    return compared(found, **RESAMPLING | {focus: (0.8, 1)})


def partial_difference(found: Markers) -> dict[str, float]:
    a, b = partial_area(found.shift), partial_area(found.shift / np.sqrt(2))
    return {"a": a, "b": b, "difference": a - b}


def at_threshold(found: Markers) -> pd.DataFrame:
    return found.curve.bootstrap_at(0.5, **RESAMPLING).to_frame().droplevel(1)


def at_sensitivity(found: Markers) -> pd.DataFrame:
    return found.curve.bootstrap_at(sensitivity=0.9, **RESAMPLING).to_frame().droplevel(1)


def at_best(found: Markers) -> pd.DataFrame:
    return found.curve.bootstrap_best(**RESAMPLING).to_frame().groupby(level="measure").first()


USUAL, FEW = partial(markers, cases=50, controls=150, shift=1), partial(markers, cases=10, controls=100, shift=2)
MANY, FOCI = partial(markers, cases=120, controls=300, shift=1), ["sensitivity", "specificity"]
SHARE = float(special.ndtr(0.5))
MIDWAY = {"sensitivity": SHARE, "specificity": SHARE, "accuracy": SHARE, "youden": 2 * SHARE - 1}
SCENARIOS = [
    Scenario("`roc`, 50 cases and 150 controls", USUAL, auc, lambda found: found.curve.auc, 1000),
    Scenario("`roc`, 10 cases and 100 controls", FEW, auc, lambda found: found.curve.auc, 1000),
    Scenario('The same, `like="pROC"`', FEW, auc, lambda m: rp.roc(m.y, m.a, like="pROC").auc, 1000, default=False),
    Scenario("`compare_roc`, 50 cases", USUAL, aucs, compared, together=True),
    Scenario("`compare_roc`, 10 cases", FEW, aucs, compared, together=True),
    Scenario("`bootstrap_auc`, 50 cases", USUAL, auc, lambda found: found.curve.bootstrap_auc(**RESAMPLING), 300),
    Scenario("`bootstrap_auc`, 10 cases", FEW, auc, lambda found: found.curve.bootstrap_auc(**RESAMPLING), 300),
    *(
        Scenario(
            f"`bootstrap_auc`, partial areas from 0.8 to 1, {cases} cases",
            simulate,
            lambda found: dict.fromkeys(FOCI, partial_area(found.shift)),
            partial_areas,
            300,
        )
        for cases, simulate in {120: MANY, 50: USUAL, 10: FEW}.items()
    ),
    Scenario(
        'The same, `like="pROC"`, over sensitivity',
        FEW,
        partial_area(2),
        lambda m: rp.roc(m.y, m.a, like="pROC").bootstrap_auc(sensitivity=(0.8, 1), **RESAMPLING),
        300,
        default=False,
    ),
    *(
        Scenario(
            f"`compare_roc`, {focus} 0.8 to 1, {cases} cases",
            partial(markers, cases=cases, controls=100, shift=2),
            partial_difference,
            partial(compared_partly, focus=focus),
            300,
            together=True,
        )
        for focus, cases in (("sensitivity", 20), ("specificity", 10))
    ),
    Scenario(
        "`bootstrap_at` a sensitivity of 0.9, 10 cases", FEW, {"specificity": other_share(0.9, 2)}, at_sensitivity, 300
    ),
    Scenario("`bootstrap_at` a threshold, 50 cases", USUAL, MIDWAY, at_threshold, 300, together=True),
    Scenario(
        "`bootstrap_at` a sensitivity of 0.9, 50 cases", USUAL, {"specificity": other_share(0.9)}, at_sensitivity, 300
    ),
    Scenario("`bootstrap_at` a threshold, 10 cases", FEW, {"sensitivity": special.ndtr(1.5)}, at_threshold, 300),
    Scenario("`bootstrap_best`, 50 cases", USUAL, MIDWAY | {"threshold": 0.5}, at_best, 150, together=True),
]
