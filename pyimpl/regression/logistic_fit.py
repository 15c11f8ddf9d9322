"""Logistic regression, and binary regression with other links."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.arrays import reciprocal, row_dots
from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InputError
from pyimpl.core.inputs import refuse_horizon
from pyimpl.core.results import HypothesisTest, normal_quantile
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
from pyimpl.regression.firth import Firth, FirthProfile
from pyimpl.regression.fit import Fit
from pyimpl.regression.ridge import Amount, ridge_option


class _Logistic(BinaryFamily):
    title, link_name = "Logistic regression", "logit"
    remedy = " Firth's method gives finite estimates: logistic(..., firth=True)."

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
            self.remedy = ""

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

    def linear_predictor_se(self, data: pd.DataFrame | None = None) -> pd.Series[float]:
        """The standard error of `linear_predictor`.

        Parameters:
            data: New rows. By default, those that were used.

        Returns:
            A value for each row.
        """
        self.check_inference()
        x, eta = self.frame.x if data is None else self.predictor.columns(data)[0], self.linear_predictor(data)
        return pd.Series(np.sqrt(row_dots(x @ self._covariance, x)), eta.index, name="se").where(eta.notna())

    def _at(self, horizon: object, positive: Hashable | None) -> None:
        refuse_horizon(horizon)
        refuse_positive(positive)


class _LikeLogistf(Glm):
    like = "logistf"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FirthFit(LogisticFit):
    """The result of `logistic(firth=True)`, whose limits and likelihood ratios come from the penalised likelihood."""

    family: Glm

    @property
    def likelihood_ratio(self) -> HypothesisTest:
        """The penalised likelihood ratio test against the model with no predictors."""
        statistic = max(self._profile.statistic_of_all(self.n_intercepts), 0)
        return HypothesisTest.chi_squared("Penalised likelihood ratio test", statistic, len(self._slopes))

    def summary(self, *, level: float = 0.95) -> pd.DataFrame:
        """The table of `logistf`.

        Parameters:
            level: That of the profile limits.

        Returns:
            estimate and se; the penalised likelihood ratio as statistic, with its p_value; lower and upper; then the
            odds ratio with its limits.
        """
        table, known = super().summary(level=level).rename(columns={"z": "statistic"}), self.coef.notna().to_numpy()
        if len(columns := np.flatnonzero(known)):
            statistic, limits = self._profile.statistics(columns), self._profile.limits(columns, normal_quantile(level))
            with np.errstate(over="ignore"):
                found = np.column_stack([statistic, special.chdtrc(1, statistic), limits, np.exp(limits)])
            table.loc[known, ["statistic", "p_value", "lower", "upper", "ratio_lower", "ratio_upper"]] = found
        return table

    @staticmethod
    def _check_robust(frame: ModelFrame, robust: bool | None) -> None:
        if robust or "cluster" in frame.groups:
            raise InputError("Firth's fit has no robust standard errors, and so takes no cluster.", "firth")

    @cached_property
    def _profile(self) -> FirthProfile:
        return FirthProfile(self.family, self.frame, self.predictors, self.solution)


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
    penalty: Amount | None = None,
    firth: bool = False,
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
        penalty: A ridge penalty on the standardised coefficients, as in `lrm`: one amount, or one by kind, as in
            `{"simple": 1, "nonlinear": 10, "interaction": 10, "nonlinear_interaction": 50}`.
        firth: Whether it has Firth's penalty, as `logistf`, which gives finite estimates under separation.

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
    check_choice(firth, (True, False), "firth")
    shared |= ridge_option(penalty)
    if not firth:
        return LogisticFit.of(Glm if like == "glm" else Lrm, formula, data, positive=positive, link=link, **shared)
    if (like, link) != ("glm", "logit") or "penalty" in shared:
        raise InputError("Firth's fit is for the logit link, and takes no like= and no other penalty.", "firth")
    return FirthFit.of(_LikeLogistf, formula, data, positive=positive, link=link, penalty=Firth(), **shared)
