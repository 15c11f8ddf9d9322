"""What a kind of model says about itself. `Fit` makes everything else from that.

Arrays have one line for each of B replicates, and n rows. A family may have k further parameters, such as a scale.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.errors import InputError, plural
from pyimpl.core.inputs import as_binary, check_both_classes, refuse_horizon
from pyimpl.core.surv import COMPETING, Surv
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.formula.design import Design
from pyimpl.formula.frame import ModelFrame
from pyimpl.kernels.binomial import Binomial
from pyimpl.kernels.likelihood import Likelihood, RowLikelihood
from pyimpl.kernels.links import PROPORTIONAL_HAZARDS, Link
from pyimpl.kernels.newton import Point, Solutions
from pyimpl.kernels.predictors import Predictors
from pyimpl.models.files import READERS
from pyimpl.models.model import Model, positive_time
from pyimpl.models.predictor import Predictor
from pyimpl.models.relations import Relation, learn_relations
from pyimpl.regression.family_model import FamilyModel


class Target(NamedTuple):
    """What a risk is the risk of: an outcome, and the horizon or the place among the levels that `index` takes."""

    outcome: Bools | Surv
    at: Any


@dataclass(frozen=True, eq=False)
class Refits:
    """Models that were fitted to `counts` (B, n): every row's linear predictor, and the further parameters (B, k)."""

    counts: Floats
    eta: Floats
    extra: Floats


class Family(Likelihood):
    """An outcome in some rows, with its likelihood, and the way from a linear predictor to a risk.

    Attributes:
        title: What a printed fit is called. Two fits have likelihoods that can be compared if it is the same.
        like: The R function whose path the fit takes, if any.
        survival: Whether the outcome is a `Surv`.
        takes_entry: Whether it allows for entry times, which are otherwise refused.
        competing_risks: Whether its risks allow for competing events. If not, a fit to those gives no risks.
        direction: 1 if the risk rises with the linear predictor, and -1 if it falls.
        link: Its `risk` gives the risk from the `index`.
        has_ratios: Whether exp() of a coefficient is a ratio of odds, hazards or times.
        ratio_name: What that ratio is called.
        scale_name: What the linear predictor is then called.
        extra_names: Those of the further parameters.
        extra_terms: The term of each, if they are the coefficients of further linear predictors.
    """

    title: str
    like: str | None = None
    survival: ClassVar[bool] = False
    takes_entry: ClassVar[bool] = False
    competing_risks: ClassVar[bool] = False
    extra_terms: tuple[str, ...] = ()
    direction: ClassVar[int] = 1
    link: Link
    has_ratios = True
    ratio_name, scale_name = "Odds ratio", "Log odds"
    usual_positive: Hashable | None = None
    outcome: Any

    @classmethod
    @abstractmethod
    def of(cls, frame: ModelFrame, **options: Any) -> Self:
        """From the rows of a formula, whose outcome it checks."""

    @abstractmethod
    def events(self) -> Floats | Bools:
        """The number of events in each row."""

    @abstractmethod
    def ranking(self) -> tuple[Floats, Bools]:
        """The outcome as a time and an event, in which the worse outcome ends first."""

    @abstractmethod
    def target(self, horizon: object, positive: Hashable | None = None) -> Target:
        """Checks the options that say what a risk is for."""

    @abstractmethod
    def indexes(self, refits: Refits, at: Any) -> Floats:
        """Every row's risk (B, n), on the scale of the link."""

    @abstractmethod
    def residuals(self, x: Floats, eta: Floats, extra: Floats) -> dict[str, Any]:
        """A function for each kind, with the usual one first. "score" gives (n, p + k), without the case weights."""

    @abstractmethod
    def model(self, predictor: Predictor, x: Floats, offset: Floats, extra: Floats) -> Model:
        """The model with these coefficients and further parameters, of the columns x in these rows."""

    def check_risks(self) -> None:
        """Refuse to go on if the outcome has competing events, and this family takes them for censoring."""
        if self.survival and not self.competing_risks and self.outcome.has_competing_risks:
            raise InputError(
                "This fit is of the hazard of one cause, and takes the competing events for censoring. One minus its "
                "survival would overstate the risk, so it gives none. For risks, use cause_specific_cox or fine_gray."
            )

    def linear_predictors(self, refits: Refits) -> list[Floats]:
        """One (B, n) for each of a fit's `parts`."""
        return [refits.eta]

    def why_unfit(self, counts: Floats) -> dict[str, Bools]:
        """The resamples (B,) whose outcome allows no fit, by reason."""
        return {"too few events": counts @ self.events() == 0}

    def reaches(self, counts: Floats, at: Any) -> Bools:
        """Whether the counted rows are enough to give each row a risk, (B or 1, n or 1)."""
        return np.ones((1, 1), dtype=bool)

    def short_strata(self, at: Any) -> Ints:
        """Those whose follow-up ends too early for a risk."""
        return np.empty(0, dtype=np.intp)

    def completed(self, coef: Floats, offset: Floats) -> Floats:
        """Coefficients to start from, followed by the further parameters of the model with no predictors."""
        if not self.n_extra:
            return coef
        return np.append(coef, self.null_fit(np.ones((1, len(offset))), offset).coef[0, -self.n_extra :])

    def center(self, x: Floats) -> Floats:
        """The values of the columns at which a fit's linear predictor is 0."""
        return np.zeros(x.shape[1])

    def constant(self, counts: Floats) -> Floats:
        """What R reports in a log-likelihood (B,), but leaves out while it iterates."""
        return np.zeros(len(counts))

    def orderings(self) -> float:
        """What a log-likelihood gains from rows being counts, which do not say who had the events."""
        return 0.0

    def null_fit(self, counts: Floats, offset: Floats | None = None) -> Solutions:
        """With any intercept and further parameters, and no predictor."""
        return self.solve(np.ones((counts.shape[1], int(self.has_intercept))), counts, offset=offset)

    def covariance_of(self, x: Floats, offset: Floats | None, solution: Solutions) -> Floats:
        """That of a fit to the data as they are, with no weights or clusters, (p + k, p + k)."""
        return np.asarray(solution.covariance[0])

    def null_loglik(self, counts: Floats) -> Floats:
        return self.null_fit(counts).loglik

    def recalibrating(self) -> Likelihood:
        """The likelihood by which the outcome is regressed on a linear predictor."""
        return self

    def relations(self, design: Design, x: Floats, collinear: Collection[str]) -> tuple[Relation, ...]:
        """How each collinear column depends on the others."""
        return learn_relations(design, x, collinear, None if self.has_intercept else np.zeros(len(x), dtype=np.intp))

    def describe(self) -> str:
        events = plural(int(self.events().sum()), "event")
        if not (self.survival and self.outcome.has_competing_risks):
            return events
        competing = plural(int((self.outcome.status == COMPETING).sum()), "competing event")
        return f"{events}, {competing}" + ("" if self.competing_risks else " (the hazard is cause-specific)")


class RowFamily(RowLikelihood, Family):
    """A family whose rows are independent. One that has a `kind` is read back from model files under that name.

    Attributes:
        kind: Its name in a model file.
        equation: How the risk follows from LP, the linear predictor.
    """

    kind: ClassVar[str]
    equation: ClassVar[str]
    model_class: ClassVar[type[FamilyModel]] = FamilyModel

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            READERS[cls.kind] = lambda record: cls.model_class.read(cls, record)

    @staticmethod
    def index(eta: Floats, extra: Floats, at: Any) -> Floats:
        """The risk on the scale of the link, from linear predictors (B, n) and the further parameters (B, k)."""
        return eta

    def first_guess(self, counts: Floats, offset: Floats | None) -> Floats:
        """Any intercept, then the further parameters, to start from: (B or 1, 1 + k)."""
        return np.zeros((1, self.has_intercept + self.n_extra))

    def start(self, predictors: Predictors, counts: Floats, offset: Floats | None) -> tuple[Floats, Point | None]:
        guess, start = self.first_guess(counts, offset), np.zeros((len(counts), predictors.n_terms + self.n_extra))
        start[:, : int(self.has_intercept)], start[:, predictors.n_terms :] = np.hsplit(guess, [self.has_intercept])
        return start, None

    def indexes(self, refits: Refits, at: Any) -> Floats:
        return self.index(refits.eta, refits.extra, at)

    def residuals(self, x: Floats, eta: Floats, extra: Floats) -> dict[str, Any]:
        def score() -> Floats:
            by_eta, *by_extra = (values[0] for values in self.terms(eta[None].copy(), extra[None]).score)
            values = np.column_stack([x, *by_extra])
            values[:, : x.shape[1]] *= by_eta[:, None]
            return values

        return {**self.row_residuals(eta, extra), "score": score}

    def row_residuals(self, eta: Floats, extra: Floats) -> dict[str, Any]:
        """A function for each kind that has one value per row."""
        return {}

    def model(self, predictor: Predictor, x: Floats, offset: Floats, extra: Floats) -> Model:
        return self.model_class(type(self), predictor, pd.Series(extra, self.extra_names, dtype=float))


class BinaryFamily(Binomial, RowFamily):
    """For a binary outcome. A subclass gives its `link` and its `terms`."""

    def __init__(self, outcome: Bools | Floats, weights: Floats | None = None) -> None:
        self.outcome, self.y, self.weights = outcome, outcome.astype(float), weights

    @classmethod
    def of(cls, frame: ModelFrame, positive: Hashable | None = None, **options: Any) -> Self:
        name = frame.response_label
        return cls(check_both_classes(as_binary(frame.response, name, positive), name), weights_of(frame), **options)

    def events(self) -> Floats | Bools:
        return self.y

    def why_unfit(self, counts: Floats) -> dict[str, Bools]:
        return super().why_unfit(counts) | {"no non-events": counts @ (self.y < 1) == 0}

    def ranking(self) -> tuple[Floats, Bools]:
        outcome = cast(Bools, self.target(None).outcome)
        return 1 - self.y, outcome

    def target(self, horizon: object, positive: Hashable | None = None) -> Target:
        refuse_horizon(horizon)
        refuse_positive(positive)
        if self.outcome.dtype != bool:
            raise InputError(
                "This needs one row for each patient, and the fit has counts. Repeat each row, and fit again."
            )
        return Target(self.outcome, None)

    def row_residuals(self, eta: Floats, extra: Floats) -> dict[str, Any]:
        index, weights = self.index(eta[None], extra[None], None)[0], self.weighted(np.ones(len(eta)))
        risk, loglik = self.link.risk(index), self.terms(eta[None].copy(), extra[None]).loglik[0]
        return {
            "deviance": lambda: np.sign(self.y - risk) * np.sqrt(np.maximum(-2 * weights * loglik, 0)),
            "pearson": lambda: (self.y - risk) * np.sqrt(weights / (risk * (1 - risk))),
            "response": lambda: self.y - risk,
            "working": lambda: (self.y - risk) / self.link.slope(index),
        }


class SurvivalOutcome(Family):
    """What the families of follow-up share."""

    survival = True
    link = PROPORTIONAL_HAZARDS
    ratio_name, scale_name = "Hazard ratio", "Log relative hazard"
    outcome: Surv

    def events(self) -> Floats | Bools:
        return self.outcome.event

    def ranking(self) -> tuple[Floats, Bools]:
        """One who had a competing event will never be a case, and so outlasts all who are (Wolbers et al. 2009)."""
        time, never = self.outcome.time, self.competing_risks & (self.outcome.status == COMPETING)
        return np.where(never, 2 * time.max() + 1, time), self.outcome.event

    def target(self, horizon: object, positive: Hashable | None = None) -> Target:
        refuse_positive(positive)
        self.check_risks()
        return Target(self.outcome, positive_time(horizon))


class SurvivalFamily(RowFamily, SurvivalOutcome):
    """For a distribution of times above 0. A subclass gives its `terms` and its `index` at a time."""

    ratio_name, scale_name = "Time ratio", "Log time"

    def __init__(self, outcome: Surv, weights: Floats | None = None) -> None:
        self.outcome, self.weights, self.event = outcome, weights, outcome.event
        if zeros := int((outcome.raw_time == 0).sum()):
            raise InputError(f"The time is 0 in {plural(zeros, 'row')}, and this fit needs its log. Drop those rows.")
        self.log_time = np.log(outcome.raw_time)

    @classmethod
    def of(cls, frame: ModelFrame, **options: Any) -> Self:
        if frame.through_origin:
            raise InputError(f"{cls.title} needs its intercept. Leave out the 0 or -1.", "formula")
        return cls(check_events(frame.response, frame.response_label), weights_of(frame), **options)

    def comparisons(self, x: Floats, rows: Bools) -> Floats:
        """An estimate is infinite if it can lengthen a censored time and move no event, which counts on both sides."""
        return np.pad(np.vstack([x[rows], -x[rows & self.event]]), ((0, 0), (0, self.n_extra)))

    def row_residuals(self, eta: Floats, extra: Floats) -> dict[str, Any]:
        expected = self.link.hazard(self.index(eta[None], extra[None], self.outcome.raw_time))[0]
        return {"martingale": lambda: self.event - expected}


def weights_of(frame: ModelFrame) -> Floats | None:
    return frame.weights if (frame.weights != 1).any() else None


def check_events(surv: Any, name: str) -> Surv:
    if not surv.event.any():
        raise InputError(f"{name} has no events in {plural(len(surv), 'row')}. Check their coding.")
    return cast(Surv, surv)


def refuse_positive(positive: Hashable | None) -> None:
    if positive is not None:
        raise InputError("positive= is for an ordinal fit. This fit knows its event, so leave it out.", "positive")


def deviance_residuals(events: Bools | Floats, expected: Floats) -> Floats:
    """From each row's expected number of events, with the sign of its martingale residual."""
    squares = 2 * special.kl_div(np.asarray(events, dtype=float), expected)
    residuals: Floats = np.sign(events - expected) * np.sqrt(np.maximum(squares, 0))
    return residuals
