"""Logistic regression."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InputError
from pyimpl.core.inputs import as_binary, check_both_classes, refuse_horizon
from pyimpl.core.resampling import ones
from pyimpl.core.types import Bools, Column, Floats
from pyimpl.formula.design import INTERCEPT
from pyimpl.formula.frame import ModelFrame, model_frame
from pyimpl.kernels.binomial import fit_intercept, solve_like_glm, solve_like_lrm
from pyimpl.kernels.links import LINKS
from pyimpl.kernels.newton import Solutions
from pyimpl.models.model import LogisticModel
from pyimpl.regression.fit import Fit, labelled_solution
from pyimpl.regression.separation import POLICIES, Separation, check_logistic, diverged_logistic


@dataclass(frozen=True, eq=False, repr=False)
class LogisticFit(Fit):
    """The result of `logistic`."""

    y: Bools
    link: str

    @property
    def outcome(self) -> Bools:
        return self.y

    @property
    def model(self) -> LogisticModel:
        return LogisticModel(self._predictor(self.coef, self.covariance), link=self.link)

    def model_with(self, coef: Floats | pd.Series[float]) -> LogisticModel:
        """The model with the same terms and other coefficients, in the order of `coef`."""
        return LogisticModel(self._predictor(coef), link=self.link)

    @property
    def deviance(self) -> float:
        return -2 * self.loglik

    @property
    def null_deviance(self) -> float:
        return -2 * self.null_loglik

    def predict(self, data: pd.DataFrame | None = None, *, horizon: None = None) -> pd.Series[float]:
        """The risk of each row of `data`, or of the rows that were used. It is NaN where the linear predictor is."""
        refuse_horizon(horizon)
        eta = self.linear_predictor(data)
        return pd.Series(self.risk_of(eta.to_numpy()), eta.index, name="risk")

    def risk_of(self, eta: Floats) -> Floats:
        """The risk at each value of the linear predictor."""
        return special.expit(eta) if self.like == "lrm" else LINKS[self.link].risk(eta)

    def refit(self, counts: Floats) -> Solutions:
        return _solve(self.frame.x, self.y, counts, self.frame, self.like, self.link)

    def diverged(self, solution: Solutions, counts: Floats) -> Bools:
        return diverged_logistic(solution, self.frame.x, self.y, counts)

    def summary(self, *, level: float = 0.95) -> pd.DataFrame:
        table = super().summary(level=level)
        return table if self.link == "logit" else table.drop(columns=["ratio", "ratio_lower", "ratio_upper"])

    def _title(self) -> str:
        return f"{'Logistic' if self.link == 'logit' else f'Binary ({self.link})'} regression, like {self.like}"


def logistic(
    formula: str,
    data: pd.DataFrame,
    like: Literal["glm", "lrm"] = "glm",
    *,
    positive: Hashable | None = None,
    weights: str | Column | None = None,
    link: Literal["logit", "probit", "cloglog", "cauchit"] = "logit",
    separation: Separation = "raise",
) -> LogisticFit:
    """Fit logit P(y = 1) = x'b + offset by maximum likelihood, as `glm(formula, binomial, data)`.

    `like="lrm"` starts and stops as rms::lrm does, which moves the standard errors from their fifth digit on.
    `positive` names the event of an outcome that is not 0/1 or boolean. `weights` is a column's name, or one
    positive number per row. Rows that lack a value are dropped with a warning.

    An infinite estimate is an error, unless `separation` is "keep": the fit is then returned where R's
    stops, with a warning, and its `infinite` names those terms.

    >>> from pyimpl import load_dataset
    >>> fit = logistic("outcome ~ log(s100b) + gender", load_dataset("aSAH"), positive="Poor")
    >>> fit.coef.round(3).to_dict()
    {'(Intercept)': 1.987, 'log(s100b)': 1.155, 'genderFemale': -0.921}
    """
    check_choice(like, ("glm", "lrm"), "like")
    check_choice(link, LINKS, "link")
    check_choice(separation, POLICIES, "separation")
    frame = model_frame(formula, data, weights=weights, survival=False)
    return fit_logistic(frame, like, positive=positive, link=link, separation=separation)


def fit_logistic(
    frame: ModelFrame,
    like: str = "glm",
    *,
    positive: Hashable | None,
    link: str = "logit",
    separation: Separation | None = None,
) -> LogisticFit:
    """`logistic`, for rows that are chosen already."""
    y = check_both_classes(as_binary(frame.response, frame.response_label, positive), frame.response_label)
    names, counts = frame.design.names, ones(len(y))
    has_intercept = INTERCEPT in names
    if like == "lrm" and (link != "logit" or not has_intercept):
        raise InputError('like="lrm" needs the logit link and an intercept. Use like="glm".')
    solution = _solve(frame.x, y, counts, frame, like, link)
    infinite = check_logistic(solution, frame.x, y, names, separation)
    if has_intercept and not frame.offset.any():
        totals = np.bincount(y, frame.weights)
        null_loglik = totals @ np.log(totals / totals.sum())
    elif has_intercept and (like, link) == ("glm", "logit"):
        null_loglik = fit_intercept(y, counts * frame.weights, frame.offset).loglik[0]
    else:
        null_loglik = _solve(frame.x[:, : int(has_intercept)], y, counts, frame, like, link).loglik[0]
    return LogisticFit(
        **labelled_solution(solution, names),
        null_loglik=float(null_loglik),
        like=like,
        frame=frame,
        infinite=infinite,
        y=y,
        link=link,
    )


def _solve(x: Floats, y: Bools, counts: Floats, frame: ModelFrame, like: str, link: str) -> Solutions:
    if like == "lrm":
        return solve_like_lrm(x, y, counts, offset=frame.offset, weights=frame.weights)
    return solve_like_glm(x, y, counts, offset=frame.offset, weights=frame.weights, link=LINKS[link])
