"""The risks that can be read off a linear predictor: one for each horizon and stratum, or level of the outcome."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyimpl.core.columns import as_numbers
from pyimpl.core.errors import InputError, concerning
from pyimpl.core.types import Floats
from pyimpl.kernels.links import LINKS, PROPORTIONAL_HAZARDS, Link
from pyimpl.models.baselines import WeibullBaseline, warn_of_short_strata
from pyimpl.models.cox_model import CoxModel
from pyimpl.models.model import LogisticModel, Model
from pyimpl.nomograms.spans import columns_of, value_text
from pyimpl.regression.family_model import FamilyModel
from pyimpl.regression.ordinal_fit import OrdinalModel


@dataclass(frozen=True)
class Reading:
    """risk = link.risk(shift + slope * x). `shift` is NaN in a stratum whose follow-up is too short.

    `when` names the horizon, and `where` the stratum, whose place among the design's is `stratum`.
    """

    model: LogisticModel | CoxModel | FamilyModel
    shift: float = 0.0
    slope: float = 1.0
    subject: str = "Risk"
    when: str = ""
    where: str = ""
    stratum: int = 0

    @property
    def link(self) -> Link:
        if isinstance(self.model, FamilyModel):
            return self.model.family.link
        return PROPORTIONAL_HAZARDS if isinstance(self.model, CoxModel) else LINKS[self.model.link]

    @property
    def label(self) -> str:
        """Without the stratum."""
        return f"{self.subject} by {self.when}" if self.when else self.subject

    @property
    def title(self) -> str:
        return f"{self.label} ({self.where})" if self.where else self.label

    def risk(self, x: Floats) -> Floats:
        return self.link.risk(self.shift + self.slope * x)

    def reaching(self, risk: Floats) -> Floats:
        return (self.link.link(risk) - self.shift) / self.slope

    def of(self, origin: float, step: float) -> Reading:
        """As a function of t, where x = origin + step * t."""
        return replace(self, shift=self.shift + self.slope * origin, slope=self.slope * step)


def check_single_sum(model: Model) -> None:
    if len(model.parts) > 1 or not isinstance(model, LogisticModel | CoxModel | FamilyModel):
        raise InputError(
            f"The risk of a {type(model).__name__} depends on more than one linear predictor, so no single sum of "
            "points gives it. With competing events, draw a fine_gray() fit instead.",
            "fit",
        )
    if model.predictor.infinite:
        raise InputError(
            f"The estimate for {', '.join(model.predictor.infinite)} is infinite, and so would its points be. Merge "
            "its levels, or leave it out.",
            "fit",
        )


def direction(model: Model) -> int:
    """-1 for a Weibull model, whose points count towards a longer life as its fit's coefficients do."""
    weibull = isinstance(model, CoxModel) and all(isinstance(b, WeibullBaseline) for b in model.baselines.values())
    return -1 if weibull else 1


def readings_of(model: Model, horizons: Any, labels: Mapping[str, str]) -> list[Reading]:
    """As functions of the model's linear predictor. A model of follow-up has none without a horizon."""
    with concerning("horizons"):
        times = _times(model, horizons)
    if isinstance(model, CoxModel):
        return [reading for when, at in times.items() for reading in _by_stratum(model, when, at, labels)]
    if isinstance(model, OrdinalModel):
        return [
            Reading(model, -threshold, subject=f"Risk of {value_text(level)}{above}")
            for level, threshold in zip(model.levels[1:], model.parameters, strict=True)
            for above in ["" if level == model.levels[-1] else " or higher"]
        ]
    if isinstance(model, FamilyModel):
        asked: Mapping[str, float | None] = times if model.family.survival else {"": None}
        return [_of_family(model, when, at) for when, at in asked.items()]
    assert isinstance(model, LogisticModel)
    return [Reading(model)]


def _times(model: Model, horizons: Any) -> dict[str, float]:
    if horizons is None:
        horizons = model.horizons if isinstance(model, CoxModel) else None
    if horizons is None:
        return {}
    if not isinstance(horizons, Mapping):
        horizons = {value_text(at): at for at in as_numbers(horizons, "horizons").tolist()}
    return {str(when): model.check_horizon(at) or 0.0 for when, at in horizons.items()}


def _by_stratum(model: CoxModel, when: str, at: float, labels: Mapping[str, str]) -> list[Reading]:
    design = model.predictor.design
    names = ", ".join(labels[name] for name in columns_of(design.strata))
    strata = {code: label for code, label in enumerate(design.stratum_labels()) if label in model.baselines}
    if not model.has_event_by(at):
        raise InputError(f"No event occurs by {at:g}, so every risk is 0. Check the unit of time.", "horizons")
    codes = np.array(list(strata))
    warn_of_short_strata(model.short_strata(at, codes), at)
    with np.errstate(divide="ignore"):
        shifts = np.log(model.hazard_at(at, codes)).tolist()
    return [
        Reading(model, shift, when=when, where=f"{names} = {label}" if names else "", stratum=code)
        for (code, label), shift in zip(strata.items(), shifts, strict=True)
    ]


def _of_family(model: FamilyModel, when: str, at: float | None) -> Reading:
    eta = np.arange(-3.0, 4.0)
    index = model.family.index(eta[None], model.parameters.to_numpy()[None], at)[0]
    shift, slope = index[3], index[4] - index[3]
    if not np.allclose(index, shift + slope * eta, rtol=1e-9, atol=1e-9):
        raise InputError("A nomogram needs a family whose index is a straight line in the linear predictor.", "fit")
    return Reading(model, float(shift), float(slope), when=when)
