"""A model of follow-up with proportional hazards, and a baseline for each stratum."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_numbers, is_number
from pyimpl.core.errors import InputError, listing
from pyimpl.core.surv import ROUNDING
from pyimpl.core.types import Floats, Ints
from pyimpl.formula.design import INTERCEPT
from pyimpl.formula.expressions import Expression
from pyimpl.formula.functions import level_label
from pyimpl.formula.term_names import declare, label_of
from pyimpl.formula.variables import Variable
from pyimpl.kernels.partial_likelihood import relative_hazard
from pyimpl.models.baselines import (
    CHOOSE_A_HORIZON,
    Baseline,
    baseline_record,
    reaches,
    read_baseline,
    warn_of_no_event,
    warn_of_short_strata,
)
from pyimpl.models.model import Model, by_horizon
from pyimpl.models.predictor import ByTerm, Predictor, by_term, published_predictor
from pyimpl.models.predictor_record import predictor_record


class CoxModel(Model):
    """risk(t) = 1 - S0(t) ^ exp(LP - LP at the centre), where LP is the sum of each coefficient times its term.

    Parameters:
        coef: By R's term names, as in a `LogisticModel`, and with no intercept.
        baseline_survival: S0, as survival by time (a dict, a Series, or a table with "time" and "survival" or
            "cumulative_hazard"), or as one number. With strata, a dict by stratum, or a table with a "stratum" column.
        center: Whose survival S0 is: each term's value (often its mean), or LP at the centre as one number, which is 0
            if S0 is for all terms at 0.
        horizon: The time of a baseline that is one number.
        curve: Whether the baseline's times are the steps of a curve. By default, up to ten times, or evenly spaced
            ones, are instead the only horizons at which the model predicts.
        strata: The column that has them, or several.
        levels: Each factor's levels, the reference first.
        knots: Each spline's knots.
        offset: An expression whose coefficient is 1, or several.
        se: The standard errors, which are needed only to pool the coefficients with others.
        covariance: In place of `se`, that of the coefficients.

    Examples:
        >>> model = CoxModel({"age": 0.04, "log(bili)": 1.0}, {5: 0.8}, {"age": 50, "log(bili)": 0})
        >>> model.predict(pd.DataFrame({"age": [50, 50], "bili": [1, 2]}), horizon=5).round(3).tolist()
        [0.2, 0.36]
    """

    def __init__(
        self,
        coef: ByTerm | Predictor,
        baseline_survival: Any,
        center: ByTerm | float,
        *,
        horizon: float | None = None,
        curve: bool | None = None,
        strata: str | Sequence[str] | None = None,
        levels: Mapping[str, Sequence[Any]] | None = None,
        knots: Mapping[str, Sequence[float]] | None = None,
        offset: str | Sequence[str] | None = None,
        se: ByTerm | None = None,
        covariance: Any = None,
    ) -> None:
        stratified = bool(coef.design.strata if isinstance(coef, Predictor) else strata)
        given = _by_stratum(baseline_survival, stratified)
        self.baselines: dict[str, Baseline] = {
            stratum: read_baseline(baseline, horizon, curve) for stratum, baseline in given.items()
        }
        """By the label of the stratum, which is "" in a model that has none."""
        if not isinstance(coef, Predictor):
            labels = (_strata_label(strata),) if strata else ()
            declared = declare(levels, knots) | {label: Variable(label, levels=tuple(given)) for label in labels}
            coef = published_predictor(coef, declared, offset=offset, strata=labels, se=se, covariance=covariance)
        if INTERCEPT in coef.coef:
            raise InputError("A Cox model has no intercept: its baseline takes that place. Leave it out of coef.")
        self.predictor = coef
        self.center: pd.Series[float] | float = (
            float(as_numbers(center, "center")[0])
            if isinstance(center, Real)
            else by_term(center, "center", coef.design.names)
        )

    @property
    def origin(self) -> float:
        """LP at the centre."""
        return self.center if isinstance(self.center, float) else float(self.center @ self.predictor.values)

    def cumulative_hazard(self, data: pd.DataFrame, *, horizon: Any = None) -> Any:
        """-log(1 - risk), which still tells apart the risks that round to 1.

        Parameters:
            data: The patients.
            horizon: A time, or several.

        Returns:
            The same shape as `predict`.
        """
        eta, stratum = self._evaluate(data)
        return by_horizon(
            lambda at: self.hazard(eta, stratum, self.check_horizon(at)), horizon, data.index, "cumulative_hazard"
        )

    def baseline_survival(self, times: Any) -> pd.Series[float] | pd.DataFrame:
        """S0, the survival at the centre.

        Parameters:
            times: One or several.

        Returns:
            A value by time. With strata it has a column for each, which is NaN past the end of that stratum's baseline.
        """
        at = np.array([self.check_horizon(time) if time else 0.0 for time in as_numbers(times, "times")])
        curves = {stratum: np.exp(-baseline.at(at)) for stratum, baseline in self.baselines.items()}
        table = pd.DataFrame(curves, pd.Index(at, name="time"))
        return table if self.predictor.design.strata else table[""].rename("survival")

    @property
    def horizons(self) -> list[float] | None:
        """The only times at which the model predicts, or None if its baseline is a curve."""
        listed = [set(baseline.time.tolist()) for baseline in self.baselines.values() if not baseline.curve]  # type: ignore[union-attr]
        return sorted(set.intersection(*listed)) if listed else None

    @property
    def end(self) -> float:
        """The last time at which any stratum has a baseline."""
        return max(baseline.end for baseline in self.baselines.values())

    def check_horizon(self, horizon: object) -> float:
        listed, end = self.horizons, self.end
        if horizon is None and listed and len(listed) == 1:
            return listed[0]
        known = f"is at {listing(listed, 10)}" if listed else f"runs to {end:g}"
        if not (is_number(horizon) and horizon > 0):
            raise InputError(f"A Cox model needs horizon=, one time above 0. Its baseline {known}.", "horizon")
        at, remedy = float(horizon), CHOOSE_A_HORIZON if listed else "Check the unit of time."
        if not (np.isclose(listed, at, rtol=ROUNDING, atol=0).any() if listed else reaches(end, at)):
            raise InputError(f"The model's baseline {known}, so it cannot predict at {at:g}. {remedy}", "horizon")
        return at

    def hazard(self, eta: Floats, stratum: Ints, horizon: float) -> Floats:
        """`cumulative_hazard`, from linear predictors.

        Parameters:
            eta: Each row's, less that at the centre.
            stratum: The position of each row's among the labels of the strata.
            horizon: One time.

        Returns:
            A value for each row.
        """
        hazard = self.hazard_at(horizon, stratum) * relative_hazard(eta)
        if np.isnan(hazard).any():
            warn_of_short_strata(self.short_strata(horizon, stratum), horizon)
        if not (hazard > 0).any() and not self.has_event_by(horizon):
            warn_of_no_event(horizon, self.end)
        return hazard

    def has_event_by(self, horizon: float) -> bool:
        """Whether any baseline has left 1.

        Parameters:
            horizon: By this time.

        Returns:
            False if every risk is 0 until then.
        """
        return any(baseline.at(np.array([horizon]))[0] for baseline in self.baselines.values())

    def short_strata(self, horizon: float, stratum: Ints) -> list[str]:
        """The strata of some rows whose baseline ends too early.

        Parameters:
            horizon: The time of the risk.
            stratum: The position of each row's among the labels of the strata.

        Returns:
            Their labels.
        """
        labels = self.predictor.design.stratum_labels()
        present = (labels[code] for code in np.unique(stratum[stratum >= 0]))
        return [label for label in present if not reaches(self.baseline_of(label).end, horizon)]

    def hazard_at(self, horizon: float, stratum: Ints) -> Floats:
        """The baseline's cumulative hazard.

        Parameters:
            horizon: One time.
            stratum: The position of each row's among the labels of the strata.

        Returns:
            A value for each row, which is NaN if it lacks its stratum.
        """
        labels = self.predictor.design.stratum_labels()
        # A missing stratum is -1, which takes the last element.
        hazard = np.full(len(labels) + 1, np.nan)
        for code in np.flatnonzero(np.bincount(stratum + 1)[1:]):
            hazard[code] = self.baseline_of(labels[code]).at(np.array([horizon]))[0]
        return hazard[stratum]

    def baseline_of(self, stratum: str) -> Baseline:
        """One of the `baselines`. A stratum that has none is an error.

        Parameters:
            stratum: Its label.

        Returns:
            Its baseline.
        """
        if stratum not in self.baselines:
            raise InputError(f"The model has no baseline for the stratum {stratum!r}. Drop those rows.")
        return self.baselines[stratum]

    def _risk(self, eta: Floats, stratum: Ints, horizon: object) -> Floats:
        return -np.expm1(-self.hazard(eta, stratum, self.check_horizon(horizon)))

    def _evaluate(self, data: pd.DataFrame) -> tuple[Floats, Ints]:
        if isinstance(self.center, float):
            eta, stratum = self.predictor.evaluate(data)
            return eta - self.center, stratum
        return self.predictor.evaluate(data, self.center.to_numpy())

    def _equation(self, digits: int) -> tuple[str, list[str], list[str]]:
        strata = ", ".join(self.predictor.design.strata)
        baselines = [
            (f"Where {strata} is {json.dumps(stratum, ensure_ascii=False)}: " if strata else "")
            + baseline.describe(digits)
            for stratum, baseline in self.baselines.items()
        ]
        centred = f"LP {'+' if self.origin < 0 else '-'} {abs(self.origin):.{digits}g}"
        return "LP", [f"risk(t) = 1 - S0(t) ^ exp({centred})"], baselines

    def _record(self) -> dict[str, Any]:
        center = self.center if isinstance(self.center, float) else self.center.to_dict()
        baselines = [baseline_record(stratum, baseline) for stratum, baseline in self.baselines.items()]
        return predictor_record("cox", self.predictor, {"center": center, "baselines": baselines})


def _by_stratum(given: Any, stratified: bool) -> dict[str, Any]:
    in_table = isinstance(given, pd.DataFrame) and "stratum" in given
    if not stratified:
        if in_table:
            raise InputError("The baseline has strata. Name the columns that make them with strata=.")
        return dict(given) if isinstance(given, Mapping) and list(given) == [""] else {"": given}
    if in_table:
        given = dict(list(given.groupby("stratum", observed=True, sort=False)))
    if not isinstance(given, Mapping) or not given:
        raise InputError('With strata, baseline_survival must be a dict by stratum, or a table with a "stratum".')
    return {
        ", ".join(map(level_label, key if isinstance(key, tuple) else [key])): baseline
        for key, baseline in given.items()
    }


def _strata_label(strata: str | Sequence[str]) -> str:
    """Several sets of strata are one set, of their combinations."""
    labels = [label_of(text) for text in ([strata] if isinstance(strata, str) else strata)]
    if len(labels) == 1 and Expression(labels[0]).function in ("strata", "strat"):
        return labels[0]
    return f"strata({', '.join(labels)})"
