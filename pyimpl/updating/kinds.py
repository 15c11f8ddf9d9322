"""The family of a model, and the steps that it can take. No other part of updating tells models apart."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from pyimpl.core.errors import InputError, listing
from pyimpl.models.competing import CauseSpecificModel, FineGrayModel
from pyimpl.models.cox_model import CoxModel
from pyimpl.models.model import LogisticModel, Model
from pyimpl.regression.cause_specific import CauseSpecific
from pyimpl.regression.cox_fit import Cox
from pyimpl.regression.family import Family
from pyimpl.regression.fine_gray_fit import Subdistribution
from pyimpl.regression.fit import Fit
from pyimpl.regression.logistic_fit import Glm

STEP_TITLES = {
    "original": "Original model",
    "correction": "Correction factor",
    "intercept": "New intercept",
    "means": "Kaplan-Meier baseline",
    "baseline": "New baseline",
    "risk_groups": "Risk groups",
    "recalibrate": "Recalibration",
    "weibull": "Weibull calibration",
    "revise": "Revision",
    "refit": "Full refit",
    "extend": "New predictors",
    "closed_test": "Closed test",
}
"""How a report or a figure names each step, in the order of the ladder."""


class ModelKind(NamedTuple):
    """`options` are the family's. `parameters` name its further ones, and `own_steps` are those that no other takes."""

    name: str
    family: type[Family]
    options: Mapping[str, Any] = {}
    parameters: tuple[str, ...] = ()
    own_steps: tuple[str, ...] = ()

    @property
    def has_baseline(self) -> bool:
        """Whether a risk needs more than the parameters of the likelihood."""
        return not (self.family.has_intercept or self.parameters)

    @property
    def lowest(self) -> str:
        """The step that changes the level of the risks alone."""
        return "baseline" if self.has_baseline else "intercept"

    @property
    def steps(self) -> list[str]:
        taken = (self.lowest, "recalibrate", "revise", "refit", "extend", "closed_test", *self.own_steps)
        return [step for step in STEP_TITLES if step in taken]

    def step(self, name: object, option: str = "method") -> str:
        """A baseline is the intercept of its model, so either name serves for both."""
        step = self.lowest if name in ("intercept", "baseline") else name
        if step not in self.steps:
            raise InputError(
                f"For {self.name}, {option} must be one of {listing(self.steps, 20)}, not {name!r}.", option
            )
        return str(step)


def as_model(model: object, option: str = "model") -> Model:
    model = model.model if isinstance(model, Fit) else model
    if not isinstance(model, Model):
        raise InputError(
            f"A LogisticModel, a CoxModel or a fit is needed, not a {type(model).__name__}. Read a file with "
            "load_model(), and convert another library's fit with from_statsmodels(), from_lifelines() or "
            "from_sklearn().",
            option,
        )
    return model


def kind_of(model: Model) -> ModelKind:
    """A model names its `family`, unless it is one of those that a paper can state."""
    if family := getattr(model, "family", None):
        return ModelKind(f"a model of the kind {family.kind!r}", family, {}, tuple(parameters_of(model).index))
    if isinstance(model, CauseSpecificModel):
        return ModelKind("a cause-specific model", CauseSpecific)
    if isinstance(model, FineGrayModel):
        return ModelKind("a Fine-Gray model", Subdistribution)
    if isinstance(model, CoxModel):
        return ModelKind("a Cox model", Cox, {"ties": "efron"}, own_steps=("means", "risk_groups", "weibull"))
    if isinstance(model, LogisticModel):
        return ModelKind("a logistic model", Glm, {"link": model.link}, own_steps=("correction",))
    raise InputError(f"A {type(model).__name__} is no single regression, so it cannot be updated.", "model")


def parameters_of(model: Model) -> pd.Series[float]:
    return getattr(model, "parameters", pd.Series(dtype=float))
