"""Cause-specific Cox regression, and the absolute risks that follow from it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self, cast

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice, check_fraction
from pyimpl.core.errors import InfiniteEstimateError, InputError
from pyimpl.core.plans import block_size
from pyimpl.core.resampling import ones
from pyimpl.core.results import HypothesisTest, Part, normal_quantile
from pyimpl.core.surv import Surv, refuse_entry
from pyimpl.core.types import Bools, Column, Floats, Ints
from pyimpl.formula.frame import ModelFrame, model_frame
from pyimpl.kernels.influences import Influences
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.partial_likelihood import STOPPING_RULES, relative_hazard
from pyimpl.kernels.separation import POLICIES, Separation
from pyimpl.models.competing import CauseSpecificModel, of_cause
from pyimpl.models.predictor import describe_infinite
from pyimpl.regression.cause_specific import CauseSpecific, absolute_risks, log_hazard_of, stacked
from pyimpl.regression.cox_fit import Cox, CoxFit
from pyimpl.regression.family import Family, refuse_positive
from pyimpl.regression.fit import Fit


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CauseSpecificFit(Fit):
    """The result of `cause_specific_cox`: a `Fit` with the coefficients of all causes, and tests of them all.

    Those of a competing cause are named as "age (cause 2)". `linear_predictor`, and the residuals that have one value
    per row, are those of the cause of interest.

    Attributes:
        causes: Each cause's Cox fit under its code, that of interest first. One alone gives no risks.
    """

    family: CauseSpecific
    causes: Mapping[Any, CoxFit]

    @classmethod
    def of_frame(
        cls,
        kind: type[Family],
        frame: ModelFrame,
        options: Mapping[str, Any],
        *,
        robust: bool | None = None,
        separation: Separation | None = None,
        **path: Any,
    ) -> Self:
        """Fit each cause to rows that a formula has been applied to already.

        Parameters:
            kind: The family's class.
            frame: The rows of the cause of interest.
            options: Those of the family, with the frames of causes that have their own terms as "others".
            robust: Whether the covariance is a sandwich. By default, as in `cox`.
            separation: With "keep", an infinite estimate is a warning, and not an error.
            **path: The options of `Fit.of_frame` that set where each fit starts and stops.

        Returns:
            The fit.
        """
        refuse_entry(cast(Surv, frame.response), "This kind of fit")
        family, fits = cast(CauseSpecific, kind.of(frame, **options)), dict[Any, CoxFit]()
        own_options = {"ties": options["ties"], "like": options["like"]}
        for cause, own in zip(family.causes, family.frames, strict=True):
            try:
                fits[cause] = CoxFit.of_frame(Cox, own, own_options, robust=robust, separation=separation, **path)
            except InfiniteEstimateError as error:
                raise InfiniteEstimateError(f"For cause {cause}: {error}") from None
        first, *_ = parts = list(fits.values())
        infinite = [of_cause(term, cause) for cause in family.causes[1:] for term in fits[cause].infinite]
        return cls(
            family=family,
            causes=fits,
            frame=frame,
            options=options,
            solution=stacked([part.solution for part in parts]),
            robust=first.robust,
            infinite=(*first.infinite, *infinite),
            n=first.n,
            n_omitted=first.n_omitted,
        )

    @property
    def parts(self) -> tuple[CoxFit, ...]:
        """The Cox fit of each cause, that of interest first."""
        return tuple(self.causes.values())

    @cached_property
    def model(self) -> CauseSpecificModel:
        """The fit without its data: a model that predicts the same risks."""
        models = {cause: fit._hazards for cause, fit in self.causes.items()}
        return CauseSpecificModel(models, product_limit=self.family.product_limit)

    @property
    def null_loglik(self) -> float:
        """The sum over the causes, with every coefficient at 0."""
        return sum(part.null_loglik for part in self.parts)

    @property
    def score(self) -> HypothesisTest:
        """The score test that every coefficient of every cause is 0."""
        tests = [part.score for part in self.parts]
        return HypothesisTest.chi_squared(tests[0].method, sum(test.statistic for test in tests), len(self._slopes))

    def predict(self, data: pd.DataFrame | None = None, *, horizon: Any = None, cause: Hashable | None = None) -> Any:
        """The risk of each row, as `riskRegression::predictRisk`.

        Parameters:
            data: New rows. By default, those that were used.
            horizon: The time by which the event occurs, or several.
            cause: The code of the event. By default, the cause of interest.

        Returns:
            A Series, or a table with a column for each of several horizons. A risk is NaN if the row lacks a value,
            or is in a stratum whose follow-up ends before the horizon.
        """
        return self.model.risks(*self._evaluate_all(data), self._labels(data), horizon, cause)

    def predict_interval(
        self,
        data: pd.DataFrame | None = None,
        horizon: Any = None,
        *,
        level: float = 0.95,
        positive: Hashable | None = None,
        cause: Hashable | None = None,
    ) -> pd.DataFrame:
        """The risk of each row, with Wald limits for log(-log(1 - risk)) from its influence function (Ozenne 2017).

        Parameters:
            data: New rows. By default, those that were used.
            horizon: The time by which the event occurs, or several.
            level: The confidence level.
            positive: Not for this fit.
            cause: The code of the event. By default, the cause of interest.

        Returns:
            estimate, lower and upper. With several horizons, the index has the horizon first.
        """
        refuse_positive(positive)
        if np.ndim(horizon):
            tables = {at: self.predict_interval(data, at, level=level, cause=cause) for at in horizon}
            return pd.DataFrame(pd.concat(tables, names=["horizon"]))
        quantile, evaluated = normal_quantile(check_fraction(level, "level")), self._evaluate_all(data)
        risk = self.model.risks(*evaluated, self._labels(data), horizon, cause).to_numpy()
        middle, se = log_hazard_of(risk), self._risk_se(data, *evaluated, horizon, self.model.position(cause))
        with np.errstate(all="ignore"):
            margin = (
                np.nan if self.infinite else quantile * np.where(risk < 1, se / self.family.link.slope(middle), np.nan)
            )
            limits = {"lower": middle - margin, "upper": middle + margin}
        bounds = {side: np.where(risk > 0, self.family.link.risk(values), np.nan) for side, values in limits.items()}
        return pd.DataFrame({"estimate": risk, **bounds}, self._labels(data))

    def refit(self, counts: Floats, *, used: Bools | None = None, **options: Any) -> Solutions:
        absent, start = [None] * len(self.parts), options.pop("start", None)
        columns, starts = (absent if given is None else self.family.split(given) for given in (used, start))
        each = zip(self.parts, columns, starts, strict=True)
        return stacked([part.refit(counts, used=own, start=first, **options) for part, own, first in each])

    def moved_to(self, frames: Sequence[ModelFrame]) -> Self:
        by_cause = dict(zip(self.causes, frames, strict=True))
        options = {**self.options, "others": {cause: by_cause[cause] for cause in self.options["others"]}}
        family = self.family.of(frames[0], **options)
        causes = {
            cause: self.causes[cause].moved_to([own]) for cause, own in zip(family.causes, family.frames, strict=True)
        }
        return replace(self, frame=frames[0], family=family, options=options, causes=causes, n=len(frames[0].index))

    def _parts(self) -> Iterable[Part]:
        yield self._heading()
        for cause, part in self.causes.items():
            own = "" if part.frame.formula == self.frame.formula else f", {part.frame.formula}"
            yield f"Cause {cause}{own}:"
            yield from part._findings()
        yield describe_infinite(self.infinite) if self.infinite else ""
        yield repr(self.likelihood_ratio)

    @property
    def _slopes(self) -> Ints:
        return np.flatnonzero(~self.solution.aliased[0])

    @property
    def _order(self) -> Ints:
        return np.arange(self.solution.coef.shape[1])

    def _labels(self, data: pd.DataFrame | None) -> pd.Index[Any]:
        return self.frame.index if data is None else data.index

    def _evaluate_all(self, data: pd.DataFrame | None) -> tuple[Floats, Ints]:
        eta, strata, _ = zip(*(part._evaluate(data) for part in self.parts), strict=True)
        return np.array(eta) - [[part._mean_offset] for part in self.parts], np.array(strata)

    def _risk_se(self, data: pd.DataFrame | None, eta: Floats, strata: Ints, horizon: float, cause: int) -> Floats:
        jumps, causes, se = [], [], np.zeros(eta.shape[1])
        for part in self.parts:
            own, new = part._eta(part.solution), part.frame.x if data is None else part.predictor.columns(data)[0]
            jumps.append(part.family.hazard_jumps(own, ones(self.n))[0])
            causes.append((Influences(part.family, part.frame.x, own[0]), new, part._influence()))
        kernel = absolute_risks(self.family.hazards, strata, horizon, product_limit=self.family.product_limit)
        for rows, gradients in kernel.gradients(jumps, relative_hazard(eta), cause, max(block_size(self.n), 16)):
            each = zip(causes, gradients, strict=True)
            influence = sum(rows_of.on_hazards(by_tie, new[rows], on_coef) for (rows_of, new, on_coef), by_tie in each)
            se[rows] = np.linalg.norm(self.by_cluster(np.asarray(influence))[1], axis=0)
        return se


def cause_specific_cox(
    formula: str | Sequence[str],
    data: pd.DataFrame,
    ties: Literal["efron", "breslow"] = "efron",
    *,
    product_limit: bool = True,
    like: Literal["coxph", "cph"] = "coxph",
    weights: str | Column | None = None,
    cluster: str | Column | None = None,
    robust: bool | None = None,
    separation: Separation = "raise",
) -> CauseSpecificFit:
    """Fit a Cox model to each of several competing causes, for the absolute risk of any, as `riskRegression::CSC`.

    The risk by t is the sum over event times s up to t of S(s-) h(s), where h is the jump in the cause's hazard and S
    the chance of no event of any cause. Where one row's jumps at a time add up to more than 1, they are scaled to 1.

    Parameters:
        formula: R's formula, with the outcome `Surv(time, status, cause=1)`, whose terms serve for every cause. Or a
            list, in which each further formula gives the cause that it names other terms or strata.
        data: The patients. Rows that lack a value of any formula are dropped with a warning.
        ties: The method for tied events, in the fits and in their baselines.
        product_limit: Whether S is the product of one less the jumps of all causes, or else exp(-their sum).
        like: CSC's `fitter`. "cph" fits each cause as rms::cph does, which stops earlier.
        weights: Case weights: a column's name, or one positive number per row.
        cluster: The rows that belong together: a column's name, or one label per row.
        robust: Whether the covariance is a sandwich. As in coxph, by default it is if there is a cluster or any weight
            is not whole.
        separation: With "keep", a fit with an infinite estimate is returned where R's stops, with a warning.

    Returns:
        The fit.

    Examples:
        >>> from pyimpl import load_dataset
        >>> pbc = load_dataset("pbc")
        >>> fit = cause_specific_cox("Surv(time, status, cause=2) ~ age + log(bili)", pbc)
        >>> fit.predict(pbc.head(3), horizon=1826).round(3).tolist()
        [0.946, 0.185, 0.379]
    """
    check_choice(ties, ("efron", "breslow"), "ties")
    check_choice(product_limit, (True, False), "product_limit")
    check_choice(like, STOPPING_RULES, "like")
    check_choice(separation, POLICIES, "separation")
    texts = formula if isinstance(formula, list | tuple) and formula else [formula]
    first, *others = (
        model_frame(cast(str, text), data, weights=weights, survival=True, intercept=False, groups={"cluster": cluster})
        for text in texts
    )
    CauseSpecificFit._check_robust(first, robust)
    if not (kept := np.all([frame.kept for frame in (first, *others)], axis=0))[first.kept].all():
        first = first.take(kept[first.kept])
    options = {"ties": ties, "product_limit": product_limit, "like": like, "others": _by_cause(first, others)}
    return CauseSpecificFit.of_frame(CauseSpecific, first, options, robust=robust, separation=separation)


def _by_cause(first: ModelFrame, others: Sequence[ModelFrame]) -> dict[Hashable, ModelFrame]:
    outcome, frames = cast(Surv, first.response), dict[Hashable, ModelFrame]()
    for frame in others:
        own = cast(Surv, (frame := frame.take(first.kept[frame.kept])).response)
        cause = own.causes[0]
        if (
            cause not in outcome.causes[1:]
            or cause in frames
            or not own.to_frame().equals(outcome.of_cause(cause).to_frame())
        ):
            raise InputError(
                f"Each further formula must have the outcome {first.response_label} with another of its causes, and "
                f"{frame.response_label} has not.",
                "formula",
            )
        if frame.groups.keys() - first.groups.keys():
            raise InputError("The causes share their cluster(). Give it in the first formula.", "formula")
        frames[cause] = replace(frame, groups=first.groups)
    return frames
