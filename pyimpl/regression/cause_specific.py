"""The family of a Cox model for each of several causes.

Its columns are those of the cause of interest. The coefficients of the other causes are its further parameters.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.linalg import block_diag

from pyimpl.core.errors import InputError, plural
from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.formula.design import Design
from pyimpl.formula.frame import ModelFrame
from pyimpl.kernels.absolute_risk import AbsoluteRisks, Ties
from pyimpl.kernels.newton import Objective, Solutions
from pyimpl.kernels.partial_likelihood import relative_hazard
from pyimpl.kernels.predictors import Predictors, linear_predictor
from pyimpl.models.competing import CauseSpecificModel, of_cause
from pyimpl.models.predictor import Predictor
from pyimpl.models.relations import Relation
from pyimpl.regression.cox_fit import Cox
from pyimpl.regression.family import Refits, SurvivalOutcome, check_events


class CauseSpecific(SurvivalOutcome):
    """`frames` has each cause's columns, with the outcome in which it is the event; and `hazards` its Cox family."""

    competing_risks, has_intercept, like = True, False, "CSC"
    why_infinite = Cox.why_infinite

    def __init__(self, frames: Mapping[Hashable, ModelFrame], ties: str, product_limit: bool, like: str) -> None:
        self.causes, self.frames, self.product_limit = list(frames), list(frames.values()), product_limit
        self.hazards = [Cox.of(frame, ties=ties, like=like) for frame in self.frames]
        self.outcome, self.weights, self.collinear = self.hazards[0].outcome, self.hazards[0].weights, Cox.collinear
        self.title = f"Cause-specific Cox regression, {ties.title()} ties"
        columns = [(cause, column) for cause in self.causes[1:] for column in frames[cause].design.columns]
        self.extra_names = tuple(of_cause(column.name, cause) for cause, column in columns)
        self.extra_terms = tuple(of_cause(column.term, cause) for cause, column in columns)
        self._ends = np.cumsum([frame.x.shape[1] for frame in self.frames[1:]])

    @classmethod
    def of(cls, frame: ModelFrame, **options: Any) -> Self:
        """The option `others` has the frames, in these rows or more, of the causes that have terms of their own."""
        outcome: Surv = check_events(frame.response, frame.response_label)
        if not outcome.has_competing_risks:
            raise InputError(
                f"{frame.response_label} has no competing event in {plural(len(outcome), 'row')}. Name the event among "
                "several codes, as in Surv(time, status, cause=1); or use cox().",
                "formula",
            )
        own = {cause: other.take(frame.kept[other.kept]) for cause, other in options["others"].items()}
        frames = {cause: replace(own.get(cause, frame), response=outcome.of_cause(cause)) for cause in outcome.causes}
        return cls(frames, options["ties"], options["product_limit"], options["like"])

    def objective(self, predictors: Predictors, counts: Floats, offset: Floats | None) -> Objective:
        """The causes share no coefficient, so this is the one factor of the likelihood that the columns are in."""
        return self.hazards[0].objective(predictors, counts, offset)

    def solve(
        self, x: Floats | Predictors, counts: Floats, *, offset: Floats | None = None, **options: Any
    ) -> Solutions:
        start = options.pop("start", None)
        starts = [None] * len(self.hazards) if start is None else self.split(start)
        columns = [(x, offset), *((frame.x, frame.offset) for frame in self.frames[1:])]
        return stacked(
            [
                hazard.solve(own, counts, offset=shift, start=first, **options)
                for hazard, (own, shift), first in zip(self.hazards, columns, starts, strict=True)
            ]
        )

    def loglik(self, eta: Floats, counts: Floats, extra: Floats | None = None) -> Floats:
        assert extra is not None
        etas = self.linear_predictors(Refits(counts, eta, extra))
        total: Floats = np.sum([own.loglik(values, counts) for own, values in zip(self.hazards, etas, strict=True)], 0)
        return total

    def comparisons(self, x: Floats, rows: Bools) -> Floats:
        columns = [x, *(frame.x for frame in self.frames[1:])]
        blocks = (hazard.comparisons(own, rows) for hazard, own in zip(self.hazards, columns, strict=True))
        return np.asarray(block_diag(*blocks))

    def why_unfit(self, counts: Floats) -> dict[str, Bools]:
        lacking: Bools = np.any([counts @ hazard.events() == 0 for hazard in self.hazards[1:]], axis=0)
        return super().why_unfit(counts) | {"a competing cause has no event": lacking}

    def indexes(self, refits: Refits, at: Any) -> Floats:
        etas = self.linear_predictors(refits)
        return log_hazards_of_risk(self.hazards, etas, refits.counts, at, product_limit=self.product_limit)

    def linear_predictors(self, refits: Refits) -> list[Floats]:
        others = (
            linear_predictor(frame.x, coef, frame.x.mean(axis=0)) + (frame.offset - frame.offset.mean())
            for frame, coef in zip(self.frames[1:], self.split(refits.extra)[1:], strict=True)
        )
        return [refits.eta, *others]

    def split(self, parameters: Any) -> list[Any]:
        """By cause, along the last axis, which may lack those of the first."""
        first = parameters.shape[-1] - self.n_extra
        return np.split(parameters, [first, *(first + self._ends[:-1])], axis=-1)

    def reaches(self, counts: Floats, at: Any) -> Bools:
        reached: Bools = np.all([hazard.reaches(counts, at) for hazard in self.hazards], axis=0)
        return reached

    def center(self, x: Floats) -> Floats:
        return self.hazards[0].center(x)

    def relations(self, design: Design, x: Floats, collinear: Collection[str]) -> tuple[Relation, ...]:
        return self.hazards[0].relations(design, x, collinear)

    def residuals(self, x: Floats, eta: Floats, extra: Floats) -> dict[str, Any]:
        """Those of the cause of interest, but the scores of all."""
        etas = self.linear_predictors(Refits(np.ones((1, len(x))), eta[None], extra[None]))
        each = zip(self.hazards, [x, *(frame.x for frame in self.frames[1:])], etas, strict=True)
        kinds = [hazard.residuals(own, values[0], extra[:0]) for hazard, own, values in each]
        by_row = {kind: kinds[0][kind] for kind in ("martingale", "deviance")}
        return by_row | {"score": lambda: np.hstack([own["score"]() for own in kinds])}

    def model(self, predictor: Predictor, x: Floats, offset: Floats, extra: Floats) -> CauseSpecificModel:
        models = [self.hazards[0].model(predictor, x, offset, extra[:0])]
        for hazard, frame, coef in zip(self.hazards[1:], self.frames[1:], self.split(extra)[1:], strict=True):
            own = Predictor.of(frame.design, coef)
            relations = hazard.relations(frame.design, frame.x, own.coef.index[own.coef.isna()])
            models.append(hazard.model(own.limited(relations), frame.x, frame.offset, extra[:0]))
        return CauseSpecificModel(dict(zip(self.causes, models, strict=True)), product_limit=self.product_limit)

    def describe(self) -> str:
        each = zip(self.causes, self.hazards, strict=True)
        return ", ".join(f"{plural(int(hazard.events().sum()), 'event')} of cause {cause}" for cause, hazard in each)


def stacked(solutions: Sequence[Solutions]) -> Solutions:
    """Fits that share no coefficient, as one."""
    coef, first = np.hstack([solution.coef for solution in solutions]), 0
    covariance = np.zeros((*coef.shape, coef.shape[1]))
    for solution in solutions:
        own = slice(first, first := first + solution.coef.shape[1])
        covariance[:, own, own] = solution.covariance
    return Solutions(
        coef,
        covariance,
        np.hstack([solution.aliased for solution in solutions]),
        np.sum([solution.loglik for solution in solutions], axis=0),
        np.max([solution.iterations for solution in solutions], axis=0),
        np.all([solution.converged for solution in solutions], axis=0),
        np.max([solution.last_step for solution in solutions], axis=0),
    )


def absolute_risks(hazards: Sequence[Cox], strata: Ints, horizon: float, *, product_limit: bool) -> AbsoluteRisks:
    ties = [Ties(hazard.sets.tie_time, hazard.sets.tie_stratum) for hazard in hazards]
    return AbsoluteRisks(ties, strata, np.array([horizon]), product_limit=product_limit)


def log_hazards_of_risk(
    hazards: Sequence[Cox], etas: Sequence[Floats], counts: Floats, horizon: float, *, product_limit: bool
) -> Floats:
    """Of each row's risk of the first cause, (B, n), with the baselines that the counted rows give."""
    strata, relative = np.array([hazard.stratum for hazard in hazards]), relative_hazard(np.stack(etas, axis=1))
    jumps = [hazard.hazard_jumps(eta, counts) for hazard, eta in zip(hazards, etas, strict=True)]
    kernel = absolute_risks(hazards, strata, horizon, product_limit=product_limit)
    risks = [kernel.risks(own, ratios, 0)[0] for *own, ratios in zip(*jumps, relative, strict=True)]
    return log_hazard_of(np.reshape(risks, counts.shape))


def log_hazard_of(risk: Floats) -> Floats:
    """log(-log(1 - risk)), which stays finite for a risk that has reached 1."""
    with np.errstate(divide="ignore"):
        return np.log(-np.log1p(-np.minimum(risk, np.nextafter(1, 0))))
