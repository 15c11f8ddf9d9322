"""The pictures of a model's performance, by name: each computes its curve and has it drawn."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from pyimpl.core.arrays import quantiles
from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InputError
from pyimpl.core.surv import Surv
from pyimpl.core.types import Floats
from pyimpl.discrimination import roc
from pyimpl.evaluation.binary import PARTIAL_SENSITIVITY
from pyimpl.evaluation.calibration import CalibrationCurve
from pyimpl.evaluation.classification import classification_curve
from pyimpl.evaluation.cost import cost_curve
from pyimpl.evaluation.distribution import risk_distribution
from pyimpl.evaluation.patients import Patients
from pyimpl.evaluation.pooled_limits import curve_of
from pyimpl.evaluation.utility import decision_curve
from pyimpl.time_dependent import time_roc

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Picture = Literal[
    "roc",
    "calibration",
    "net_benefit",
    "risks",
    "partial_roc",
    "precision_recall",
    "grouped_calibration",
    "classification",
    "predictive_values",
    "standardized_net_benefit",
    "interventions_avoided",
    "expected_cost",
]
_SHARED: dict[Picture, str] = {
    "roc": "Discrimination",
    "calibration": "Calibration",
    "net_benefit": "Clinical utility",
}
_BINARY_ONLY = ("partial_roc", "precision_recall", "classification", "predictive_values", "expected_cost")

Risks = Mapping[str | None, Floats]
"""Each model's risks under its label. A lone model may have none."""


def draw(cohort: Patients, risks: Risks, kind: Picture, ax: Axes | None, threshold: float | None, level: float) -> Axes:
    """The models on one set of axes."""
    check_choice(kind, get_args(Picture), "kind")
    outcome, horizon, weights = cohort.outcome, cohort.horizon, cohort.uneven
    if isinstance(outcome, Surv) and kind in _BINARY_ONLY:
        raise InputError(f"kind={kind!r} is for a binary outcome. For a Surv, see time_roc and decision_curve.", "kind")
    for label, risk in risks.items():
        match kind:
            case "roc" if isinstance(outcome, Surv):
                ax = time_roc(outcome, risk, horizon, weights=weights, level=level).plot(ax, label=label)
            case "roc" | "partial_roc":
                shaded = None if kind == "roc" else PARTIAL_SENSITIVITY
                ax = roc(outcome, risk, weights=weights).plot(ax, label=label, sensitivity=shaded)
            case "calibration":
                ax = smooth_or_grouped(cohort, risk, level).plot(ax, label=label)
            case "grouped_calibration":
                ax = curve_of(cohort, risk, method="groups", level=level).plot(ax, label=label)
            case "risks":
                spread = risk_distribution(outcome, risk, horizon=horizon, weights=weights)
                patients = (spread.table["n"] / (len(cohort.imputations) or 1)).round().astype(int)
                ax = replace(spread, table=spread.table.assign(n=patients)).plot(ax, threshold=threshold)
            case "precision_recall" | "classification" | "predictive_values":
                ax = classification_curve(outcome, risk, weights=weights).plot(ax, kind=kind, label=label)
            case "expected_cost":
                ax = cost_curve(outcome, risk, weights=weights).plot(ax, label=label)
            case _:
                curve = decision_curve(outcome, risk, _thresholds(risks, threshold), horizon, weights=weights)
                ax = curve.plot(ax, kind=kind, label=label)
    assert ax is not None
    return ax


def core_figure(cohort: Patients, risks: Risks, threshold: float | None, level: float) -> Figure:
    """Models share the first three panels, and each has its own for the risks."""
    from pyimpl.plots.panels import panels

    own = ["Risk by outcome" + ("" if label is None else f": {label}") for label in risks]
    figure, places = panels([*_SHARED.values(), *own])
    for kind, ax in zip(_SHARED, places, strict=False):
        draw(cohort, risks, kind, ax, threshold, level)
    for (label, risk), ax in zip(risks.items(), places[len(_SHARED) :], strict=True):
        draw(cohort, {label: risk}, "risks", ax, threshold, level)
    return figure


def smooth_or_grouped(cohort: Patients, risk: Floats, level: float) -> CalibrationCurve:
    """Groups stand in where the default smoother cannot be fitted, which `evaluate` has warned of already."""
    curve = partial(curve_of, cohort, risk, level=level)
    if cohort.horizon is None or not np.isin(risk, (0, 1)).any():
        with suppress(InputError):
            return curve()
    return curve(method="groups")


def _thresholds(risks: Risks, threshold: float | None) -> Floats:
    """As far as anyone is treated in numbers, so that the curve of a rare event is not squeezed into a corner."""
    reach = max(1.5 * (threshold or 0), *(quantiles(risk, [0.99])[0] for risk in risks.values()))
    return np.linspace(0, min(reach or 1, 0.99), 100)
