"""Decision curves."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice, check_fraction, is_number
from pyimpl.core.errors import InputError, listing, suggestion, warn
from pyimpl.core.inputs import as_written, check_points
from pyimpl.core.resampling import ones
from pyimpl.core.results import Part
from pyimpl.core.surv import Surv
from pyimpl.core.types import Column, Floats, NanPolicy
from pyimpl.evaluation.curve import Curve
from pyimpl.evaluation.patients import read_patients, several_models, titled_risks
from pyimpl.evaluation.resamples import net_benefit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Kind = Literal["net_benefit", "standardized_net_benefit", "interventions_avoided"]
_KINDS = ("net_benefit", "standardized_net_benefit", "interventions_avoided")


@dataclass(frozen=True, eq=False, repr=False)
class DecisionCurve(Curve):
    """The result of `decision_curve`, by threshold, or by model and threshold. All columns are per patient.

    Attributes:
        prevalence: The risk of the event in the population.
    """

    prevalence: float

    def plot(self, ax: Axes | None = None, *, kind: Kind = "net_benefit", label: str | None = None) -> Axes:
        """Each model beside treating all and treating none.

        Parameters:
            ax: The axes to draw on, or None for new ones.
            kind: "net_benefit", "standardized_net_benefit" or "interventions_avoided".
            label: Names a lone model in the legend.

        Returns:
            The axes.
        """
        from pyimpl.plots.utility import plot_decision

        check_choice(kind, _KINDS, "kind")
        models = self._by_model(label or "Model")
        first = next(iter(models.values()))
        defaults = first[["treat_all", "treat_none"]].apply(
            lambda column: _scales(column, first["treat_all"].to_numpy(), first.index.to_numpy(), self.prevalence)[kind]
        )
        return plot_decision({name: table[kind] for name, table in models.items()}, defaults, ax, kind)

    def _parts(self) -> Iterable[Part]:
        heading = f"Decision curve, with an event rate of {self.prevalence:.4g}"
        if isinstance(outcome := self.cohort.outcome, Surv):
            heading += " by Aalen-Johansen" if outcome.has_competing_risks else " by Kaplan-Meier"
        if self.table.index.nlevels == 1:
            return self._outline(heading, self.table[["net_benefit", "treat_all", *_KINDS[1:]]])
        models = self._by_model("")
        columns = [table["net_benefit"].rename(name) for name, table in models.items()]
        return self._outline(heading, pd.concat([*columns, next(iter(models.values()))["treat_all"]], axis=1))

    def _by_model(self, lone: str) -> dict[str, pd.DataFrame]:
        if self.table.index.nlevels == 1:
            return {lone: self.table}
        return {str(name): table.droplevel("model") for name, table in self.table.groupby("model", sort=False)}


def decision_curve(
    outcome: Column | Surv,
    risk: Column | Mapping[str, Column],
    thresholds: Column | None = None,
    horizon: float | None = None,
    *,
    harm: float | Mapping[str, float] = 0.0,
    prevalence: float | None = None,
    weights: Column | None = None,
    positive: Hashable | None = None,
    nan_policy: NanPolicy = "raise",
) -> DecisionCurve:
    """Net benefit, (TP - FP t / (1 - t)) / n, of treating those whose risk is t or more (Vickers and Elkin 2006).

    The standardised net benefit is net benefit over the event rate. Interventions avoided are the gain over treating
    all, divided by t / (1 - t). As in dcurves, a risk of exactly 0 is never treated, not even at a threshold of 0.

    For a `Surv`, TP and FP come from the Kaplan-Meier risk among the treated, or with competing risks the Aalen-
    Johansen one (Vickers et al. 2008).

    Parameters:
        outcome: 0 and 1, booleans, or any two values with `positive`; or a `Surv`.
        risk: The predicted risks, from 0 to 1: one column, or a mapping or table of several models.
        thresholds: Increasing, from 0 to 1. By default 0, 0.01, ..., 0.99.
        horizon: For a `Surv`, the time by which the risks are predicted.
        harm: That of using the model, in true positives per patient. A mapping gives it by model.
        prevalence: The event rate of the population, in place of that of a case-control sample.
        weights: Sampling weights, above 0: how many patients each row stands for.
        positive: The value of a binary outcome that is the event, unless that is 1 or True.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The curve of each model, beside treating all and treating none.

    Examples:
        >>> decision_curve([0, 1, 0, 1], [0.1, 0.2, 0.3, 0.4], thresholds=0.2).to_frame()["net_benefit"].item()
        0.4375
    """
    titles, given = titled_risks(risk)
    cohort, read = read_patients(outcome, given, horizon, weights, positive, nan_policy)
    risks = {name: read[title] for name, title in titles.items()}
    grid = np.arange(100) / 100 if thresholds is None else as_written(check_points(thresholds, "thresholds"))
    harms, counts = _harms(harm, list(risks)), ones(cohort.n)
    rate = cohort.event_rate if prevalence is None else check_fraction(prevalence, "prevalence")
    if prevalence is not None:
        if cohort.horizon is not None:
            raise InputError("prevalence= is for a case-control sample, not for a Surv. Leave it out.", "prevalence")
        counts *= np.where(cohort.event, rate / cohort.event_rate, (1 - rate) / (1 - cohort.event_rate))
    everyone = treating_all(rate, grid)["net_benefit"]
    tables = {}
    for name, values in risks.items():
        (true,), (false,) = cohort.positives(values, grid, counts)
        if (unknown := np.isnan(true)).any():
            warn(
                f"The net benefit of {name!r} is NaN at the thresholds {listing(grid[unknown].tolist(), 3)}: "
                "no one at or above them is followed to the horizon."
            )
        scales = _scales(net_benefit(true, false, grid) - harms[name], everyone, grid, rate)
        defaults = {"treat_all": everyone, "treat_none": np.where(grid < 1, 0, np.nan)}
        columns = {"net_benefit": scales["net_benefit"]} | defaults | scales
        tables[name] = pd.DataFrame(
            columns | {"true_positives": true, "false_positives": false}, pd.Index(grid, name="threshold")
        )
    table = tables["risk"] if several_models(risk) is None else pd.concat(tables, names=["model"])
    return DecisionCurve(table, cohort, rate, n=cohort.n, n_omitted=cohort.n_omitted)


def treating_all(event_rate: float, thresholds: Floats) -> dict[str, Floats]:
    """Each measure of clinical utility if everyone were treated, which is what a model must beat."""
    true = np.full(len(thresholds), event_rate)
    benefit = net_benefit(true, 1 - true, thresholds)
    return {"net_benefit": benefit, "standardized_net_benefit": benefit / true, "expected_cost": 1 - true}


def _scales(benefit: Floats, treat_all: Floats, thresholds: Floats, prevalence: float) -> dict[str, Floats]:
    # At a threshold of 0, a gain that is rounding error would become infinite.
    gain = np.where(np.isclose(benefit, treat_all, rtol=0, atol=1e-12) & (thresholds == 0), 0, benefit - treat_all)
    with np.errstate(divide="ignore", invalid="ignore"):
        avoided = gain / (thresholds / (1 - thresholds))
    return dict(zip(_KINDS, (benefit, benefit / prevalence, avoided), strict=True))


def _harms(harm: float | Mapping[str, float], models: list[str]) -> dict[str, float]:
    given = {str(name): value for name, value in harm.items()} if isinstance(harm, Mapping) else {}
    for name in given.keys() - set(models):
        raise InputError(f"harm names {name!r}, which is not a model. {suggestion(name, models)}", "harm")
    harms = {name: given.get(name, 0.0) if isinstance(harm, Mapping) else harm for name in models}
    for value in harms.values():
        if not (is_number(value) and 0 <= value <= 1):
            raise InputError(f"harm must be from 0 to 1, in true positives per patient, not {value!r}.", "harm")
    return harms
