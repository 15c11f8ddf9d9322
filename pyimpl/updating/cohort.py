"""The new patients, as the columns of a model and its family. Coefficients are (B, p), and counts (B, n)."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_series, check_choice, common_index
from pyimpl.core.errors import InputError, listing
from pyimpl.core.inputs import check_magnitude, complete_rows, refuse_horizon
from pyimpl.core.resampling import ones
from pyimpl.core.surv import Surv, check_horizon, refuse_competing_risks, refuse_entry
from pyimpl.core.types import Column, Floats, NanPolicy
from pyimpl.formula.design import Design, check_data
from pyimpl.formula.frame import ModelFrame
from pyimpl.formula.functions import is_missing
from pyimpl.formula.outcome import named_outcome
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.predictors import Predictors, linear_predictor
from pyimpl.models.model import Model
from pyimpl.models.predictor import Predictor
from pyimpl.regression.family import Refits, Target, refuse_positive
from pyimpl.updating.kinds import kind_of, parameters_of


class Cohort:
    """The rows that have the outcome and a value of `predictor`, for a model like the `original`.

    `x` has the predictor's columns, `old` is its coefficients and `lp` their product. `extra` (k,) are the original's
    further parameters. A prediction is a risk, or for follow-up a cumulative hazard, since a risk that rounds to 1
    would leave no calibration slope.
    """

    def __init__(
        self,
        original: Model,
        predictor: Predictor,
        outcome: str | Column | Surv,
        data: pd.DataFrame,
        ties: str,
        positive: Hashable | None,
        nan_policy: NanPolicy,
    ) -> None:
        self.original, self.kind, self.predictor = original, kind_of(original), predictor
        if len(original.parts) > 1:
            raise InputError(f"This needs one linear predictor, and {self.kind.name} has one for each cause.", "models")
        response, options = self._read(read_outcome(outcome, data), ties, positive)
        missing = {"outcome": response.missing if isinstance(response, Surv) else response.isna().to_numpy()}
        missing |= {label: is_missing(values) for label, values in predictor.design.evaluate(data).items()}
        missing["the model's risk (for values that its fit never saw together)"] = predictor.unknown(data)
        self.kept = kept = complete_rows(missing, nan_policy)
        self.data, self.n, self.n_omitted = data[kept], int(kept.sum()), int((~kept).sum())
        self.x, offset, self.stratum = predictor.columns(self.data)
        check_magnitude(self.x, predictor.design.names)
        rows = self.x, offset, self.stratum, np.ones(self.n), self.data.index, kept
        frame = ModelFrame("", predictor.design, response[kept], "outcome", *rows, through_origin=False, groups={})
        self.family = family = self.kind.family.of(frame, **options)
        if family.extra_names != self.kind.parameters:
            raise InputError(
                f"The model has the parameters {listing(self.kind.parameters, 12)}, but this outcome gives "
                f"{listing(family.extra_names, 12)}. It must have the model's levels, all of them, in that order.",
                "outcome",
            )
        self.outcome, self.n_events = family.outcome, int(family.events().sum())
        self.n_intercepts = int(family.has_intercept)
        self.old, self.extra = predictor.values, parameters_of(original).to_numpy()
        self.lp, self._center = linear_predictor(self.x, self.old), family.center(self.x)
        self._positive = family.usual_positive if positive is None or family.usual_positive is None else positive

    @cached_property
    def predictors(self) -> Predictors:
        """All columns and then `lp`, prepared once for the solver."""
        return self.family.predictors(np.column_stack([self.x, self.lp]))

    def target(self, horizon: float | None) -> Target:
        return self.family.target(horizon, self._positive)

    def check_follow_up(self, horizon: float | None, *, judged: bool = True) -> float | None:
        if horizon is None or not self.family.survival:
            refuse_horizon(horizon)
            return None
        at, labels = check_horizon(self.outcome, horizon) if judged else horizon, self.predictor.design.stratum_labels()
        if len(short := self.family.short_strata(at)):
            raise InputError(
                f"Follow-up ends before {at:g} in the stratum {listing(labels[code] for code in short)}, so its "
                "risks by then cannot be estimated. Choose an earlier horizon, or drop those rows.",
                "horizon",
            )
        return at

    def solve(self, x: Floats, counts: Floats, offset: Floats | None = None) -> Solutions:
        """Fit the columns `x`, which start with any intercept, and the further parameters."""
        if offset is not None and x.shape[1] == self.n_intercepts:
            return self.family.null_fit(counts, offset)
        return self.family.solve(x, counts, offset=offset)

    def linear_predictor(self, coef: Floats) -> Floats:
        return linear_predictor(self.x, coef, self._center)

    def loglik(self, coef: Floats, extra: Floats, counts: Floats) -> Floats:
        eta = np.broadcast_to(self.linear_predictor(coef), counts.shape)
        return self.family.loglik(eta, counts, np.tile(extra, (len(counts), 1)))

    def deviance(self, model: Model) -> float:
        coef = model.coef.reindex(self.predictor.coef.index).fillna(0).to_numpy()
        loglik = self.loglik(
            self.old if model is self.original else coef, parameters_of(model).to_numpy(), ones(self.n)
        )
        return -2 * float((loglik + self.family.constant(ones(self.n)))[0])

    def predictions(self, coef: Floats, extra: Floats, counts: Floats, horizon: float | None) -> Floats:
        """For all rows (B, n). Any baseline is that of the counted rows."""
        refits, at = Refits(counts, self.linear_predictor(coef), extra), self.target(horizon).at
        return np.where(self.family.reaches(counts, at), self._predicted(refits, at), np.nan)

    def predictions_of(self, model: Any, horizon: float | None, rows: Any = slice(None)) -> Floats:
        if self.kind.has_baseline:
            return np.asarray(model.cumulative_hazard(self.data[rows], horizon=horizon))
        eta, extra = model.linear_predictor(self.data[rows]).to_numpy()[None], parameters_of(model).to_numpy()[None]
        return np.asarray(self._predicted(Refits(np.ones(eta.shape), eta, extra), self.target(horizon).at)[0])

    def risks(self, predictions: Floats) -> Floats:
        return -np.expm1(-predictions) if self.family.survival else predictions

    def model(self, predictor: Predictor, extra: Floats) -> Model:
        """For coefficients on some or all of the columns. Any baseline comes from these rows."""
        return self.family.model(predictor, self.columns(predictor.design), np.zeros(self.n), extra)

    def columns(self, design: Design) -> Floats:
        return self.x[:, self.predictor.coef.index.get_indexer(pd.Index(design.names))]

    def check_risks(self, model: Any, horizon: float | None, *, needs_event: bool = True) -> None:
        """Refuse a model that cannot be scored in all of these rows."""
        if unknown := int(model.predictor.unknown(self.data).sum()):
            raise InputError(f"The model has no risk for {unknown:,} rows, whose values its fit never saw together.")
        at = model.check_horizon(horizon)
        if self.kind.has_baseline and (short := model.short_strata(at, self.stratum)):
            raise InputError(
                f"The model's baseline ends before {at:g} in the stratum {listing(short)}, so it has no risk there. "
                "Choose an earlier horizon, or drop those rows.",
                "horizon",
            )
        if needs_event and self.kind.has_baseline and not model.has_event_by(at):
            message = f"The model has no event by {at:g}, and runs to {model.end:g}. Check the unit of time."
            raise InputError(message, "horizon")

    def _predicted(self, refits: Refits, at: Any) -> Floats:
        link = self.family.link
        return (link.hazard if self.family.survival else link.risk)(self.family.indexes(refits, at))

    def _read(self, outcome: Column | Surv, ties: str, positive: Hashable | None) -> tuple[Any, dict[str, Any]]:
        """The outcome and the options, as the family takes them."""
        kind, options = self.kind, dict(self.kind.options)
        check_choice(ties, ("efron", "breslow"), "ties")
        if "ties" in options:
            options["ties"] = ties
        elif ties != "efron":
            raise InputError(f"ties= is for a Cox model, not for {kind.name}. Leave it out.", "ties")
        if kind.family.survival != isinstance(outcome, Surv):
            plain = "one of its levels in each row" if kind.parameters else "a binary outcome"
            needed = "a Surv(time, event) as its outcome" if kind.family.survival else f"{plain}, not a Surv"
            raise InputError(f"The update of {kind.name} needs {needed}.", "outcome")
        if not isinstance(outcome, Surv):
            return as_series(outcome, "outcome"), options if positive is None else options | {"positive": positive}
        refuse_positive(positive)
        if kind.family.competing_risks:
            return check_competing(outcome, kind.name), options
        refuse_competing_risks(outcome, f"The update of {kind.name}")
        return outcome, options


def check_competing(outcome: object, name: str) -> Surv:
    """Competing events that came as censoring would raise every risk of the updated model."""
    if not (isinstance(outcome, Surv) and outcome.has_competing_risks):
        raise InputError(
            f'The update of {name} needs follow-up with its competing events, as in "Surv(time, status, cause=1)".',
            "outcome",
        )
    return outcome


def read_outcome(outcome: str | Column | Surv, data: pd.DataFrame) -> Column | Surv:
    """An outcome that is given, or that is a column's name, or an expression such as "Surv(time, status == 2)"."""
    check_data(data)
    if isinstance(outcome, str):
        outcome = named_outcome(outcome, data)
        outcome.index = data.index
    if not isinstance(outcome, Surv) and np.ndim(outcome) == 0:
        raise InputError("The outcome must be one value per row, a Surv, or the name of a column.", "outcome")
    if isinstance(outcome, Surv):
        refuse_entry(outcome)
    common_index({"outcome": outcome, "data": data})
    return outcome
