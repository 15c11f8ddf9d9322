"""Logistic regression, and binary regression with other links."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.arrays import reciprocal
from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InputError
from pyimpl.core.inputs import refuse_horizon
from pyimpl.core.types import Bools, Column, Floats
from pyimpl.formula.frame import ModelFrame
from pyimpl.kernels.binomial import LikeGlm, LikeLrm, fit_intercept, intercept_loglik
from pyimpl.kernels.likelihood import Likelihood
from pyimpl.kernels.links import LINKS, LOGIT
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.separation import Separation
from pyimpl.models.model import LogisticModel
from pyimpl.models.predictor import Predictor
from pyimpl.regression.family import BinaryFamily, refuse_positive
from pyimpl.regression.fit import Fit


class _Logistic(BinaryFamily):
    title, link_name = "Logistic regression", "logit"

    def null_fit(self, counts: Floats, offset: Floats | None = None) -> Solutions:
        if self.link_name == "logit" and self.outcome.dtype == bool and offset is not None and offset.any():
            return fit_intercept(self.outcome, self.weighted(counts), offset)
        return super().null_fit(counts, offset)

    def null_loglik(self, counts: Floats) -> Floats:
        weighted = self.weighted(counts)
        return intercept_loglik(weighted @ self.y, weighted.sum(axis=1))

    def model(self, predictor: Predictor, x: Floats, offset: Floats, extra: Floats) -> LogisticModel:
        return LogisticModel(predictor, link=self.link_name)


class Glm(LikeGlm, _Logistic):
    """As R's glm. With counts of successes and failures, `outcome` is the share of successes among the `trials`."""

    like = "glm"

    def __init__(
        self, outcome: Bools | Floats, weights: Floats | None = None, link: str = "logit", trials: Floats | None = None
    ) -> None:
        LikeGlm.__init__(self, outcome, weights, LINKS[link])
        self.outcome, self.link_name, self.trials, self.has_ratios = outcome, link, trials, link == "logit"
        if link != "logit":
            self.title = f"Binary ({link}) regression"

    @classmethod
    def of(cls, frame: ModelFrame, positive: Hashable | None = None, **options: Any) -> Self:
        if not isinstance(frame.response, pd.DataFrame):
            return super().of(frame, positive, **options)
        counts = np.asarray(frame.response, dtype=float)
        if positive is not None or (counts < 0).any() or (counts % 1).any() or not counts.any(axis=0).all():
            raise InputError(
                f"{frame.response_label} must be whole numbers of successes and of failures, with some of each and "
                "none below 0. The successes are the events, so it takes no positive=."
            )
        trials = counts.sum(axis=1)
        return cls(counts[:, 0] * reciprocal(trials), frame.weights * trials, trials=trials, **options)

    def events(self) -> Floats | Bools:
        return self.y if self.trials is None else np.rint(self.y * self.trials)

    def constant(self, counts: Floats) -> Floats:
        """The log-likelihood of a perfect fit."""
        if self.trials is None:
            return super().constant(counts)
        n, k = self.trials, self.events()
        ways = special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)
        perfect: Floats = self.weighted(counts) @ (
            ways * reciprocal(n) - special.entr(self.y) - special.entr(1 - self.y)
        )
        return perfect

    def orderings(self) -> float:
        if self.trials is None:
            return 0.0
        counts, entropy = np.ones((1, len(self.y))), special.entr(self.y) + special.entr(1 - self.y)
        return float((self.constant(counts) + self.weighted(counts) @ entropy)[0])

    def recalibrating(self) -> Likelihood:
        """lrm shortens the steps by which glm runs away from extreme predictions."""
        return LikeLrm(self.outcome, self.weights) if self.link is LOGIT else self


class Lrm(LikeLrm, _Logistic):
    """As rms::lrm."""

    like = "lrm"

    def __init__(self, outcome: Bools, weights: Floats | None = None) -> None:
        LikeLrm.__init__(self, outcome, weights)
        self.outcome = outcome

    @classmethod
    def of(cls, frame: ModelFrame, positive: Hashable | None = None, link: str = "logit", **options: Any) -> Self:
        if link != "logit" or frame.through_origin or isinstance(frame.response, pd.DataFrame):
            raise InputError(
                'like="lrm" needs the logit link and an intercept, and one row for each patient. Use like="glm".',
                "like",
            )
        return super().of(frame, positive, **options)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LogisticFit(Fit):
    """The result of `logistic`: a `Fit` of a binary outcome."""

    @property
    def link(self) -> str:
        """The name of the link."""
        return str(self.options["link"])

    @property
    def deviance(self) -> float:
        """Twice what the log-likelihood falls short of a perfect fit's."""
        return -2 * float(self.solution.loglik[0])

    def _at(self, horizon: object, positive: Hashable | None) -> None:
        refuse_horizon(horizon)
        refuse_positive(positive)


def logistic(
    formula: str,
    data: pd.DataFrame,
    like: Literal["glm", "lrm"] = "glm",
    *,
    positive: Hashable | None = None,
    link: Literal["logit", "probit", "cloglog", "cauchit"] = "logit",
    weights: str | Column | None = None,
    cluster: str | Column | None = None,
    robust: bool | None = None,
    separation: Separation = "raise",
) -> LogisticFit:
    """Fit logit P(y = 1) = x'b + offset by maximum likelihood, as `glm(formula, binomial, data)`.

    Parameters:
        formula: R's formula. Its outcome is binary, or `cbind(successes, failures)`.
        data: The patients. Rows that lack a value are dropped with a warning.
        like: "lrm" starts and stops as rms::lrm does, which moves the standard errors from their fifth digit on.
        positive: The event, for an outcome that is not 0/1 or boolean.
        link: The scale on which the terms add up.
        weights: Case weights: a column's name, or one positive number per row. Sampling weights need `robust`.
        cluster: The rows that belong together: a column's name, or one label per row.
        robust: Whether the covariance is a sandwich. By default it is if there is a cluster.
        separation: With "keep", a fit with an infinite estimate is returned where R's stops, with a warning.

    Returns:
        The fit.

    Examples:
        >>> from pyimpl import load_dataset
        >>> fit = logistic("outcome ~ log(s100b) + gender", load_dataset("aSAH"), positive="Poor")
        >>> fit.coef.round(3).to_dict()
        {'(Intercept)': 1.987, 'log(s100b)': 1.155, 'genderFemale': -0.921}
    """
    check_choice(like, ("glm", "lrm"), "like")
    check_choice(link, LINKS, "link")
    shared: dict[str, Any] = {"weights": weights, "cluster": cluster, "robust": robust, "separation": separation}
    return LogisticFit.of(Glm if like == "glm" else Lrm, formula, data, positive=positive, link=link, **shared)
