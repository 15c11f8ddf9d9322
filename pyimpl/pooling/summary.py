"""One estimate from each study, pooled by random effects."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.results import Estimate, HypothesisTest, Part, Result
from pyimpl.core.types import Column, NanPolicy
from pyimpl.pooling.model import PoolingOptions, RandomEffects, fit_model
from pyimpl.pooling.regression import MetaRegression, regress
from pyimpl.pooling.studies import read_studies

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Pooled(Result):
    """The result of `pool`.

    `summary`, `prediction_interval` and `studies` are on the scale of reporting, such as the AUC's own, with
    standard errors by the delta method. `tau2` and `coefficients` are on the scale of pooling. `i_squared` is a
    share, from 0 to 1.
    """

    summary: Estimate
    prediction_interval: tuple[float, float]
    tau2: float
    i_squared: float
    heterogeneity: HypothesisTest
    studies: pd.DataFrame
    coefficients: pd.DataFrame
    model: RandomEffects

    def regress(self, moderators: Any, terms: str = ".") -> MetaRegression:
        """Meta-regression on what is known of each study, with the same options: `rma(mods = ~ terms)`.

        `moderators` is a table, a mapping of names to columns, or one column. `terms` is the right-hand side of a
        formula, by default every column. A pandas index must be that of the estimates, or hold the studies' labels.
        """
        return regress(self.model, moderators, terms)

    def to_frame(self) -> pd.DataFrame:
        """One row: the summary, its prediction interval and the heterogeneity."""
        row = self.model.predict(np.ones((1, 1)))
        test = {"q": self.heterogeneity.statistic, "q_p_value": self.heterogeneity.p_value}
        return row.assign(tau2=self.tau2, i_squared=self.i_squared, **test, n_studies=len(self.studies))

    def plot(self, ax: Axes | None = None, *, label: str = "Estimate", reference: float | None = None) -> Axes:
        """The forest plot. `label` names the measure, and `reference` draws a line, as at 1 for O:E."""
        from pyimpl.plots.forest import plot_forest

        log, level = self.model.studies.scale == "log", self.model.options.level
        return plot_forest(self.studies, self.to_frame().iloc[0], ax, label, level, log, reference)

    def _parts(self) -> Iterable[Part]:
        yield f"Summary of {self.model.describe()}"
        yield self.to_frame().loc[:, :"prediction_upper"].set_axis(["summary"])
        yield self.model.describe_heterogeneity()


def pool(
    estimate: Column,
    se: Column | None = None,
    *,
    lower: Column | None = None,
    upper: Column | None = None,
    labels: Column | None = None,
    scale: Literal["identity", "log", "logit"] = "identity",
    transformed: bool = False,
    method: Literal["reml", "ml", "dl", "pm", "sj", "fixed"] = "reml",
    test: Literal["q_profile", "z", "t", "knha", "adhoc"] | None = None,
    prediction: Literal["plain", "riley"] = "plain",
    level: float = 0.95,
    study_level: float = 0.95,
    like: Literal["metafor"] | None = None,
    nan_policy: NanPolicy = "raise",
) -> Pooled:
    """The mean of the studies' estimates, weighted by 1 / (se^2 + tau^2) as in `metafor::rma`.

    Give estimates as they are reported, each with its `se` or its limits at `study_level`. Pool AUCs on
    `scale="logit"`, O:E ratios on "log" and slopes as they are (Debray et al., Stat Methods Med Res 2019). A
    standard error is carried to that scale by the delta method, and limits by their distance there. With
    `transformed=True` the values given are on that scale already. Studies are named by `labels`, or by the index.

    `method` estimates tau^2: REML, maximum likelihood, DerSimonian-Laird, Paule-Mandel or Sidik-Jonkman; "fixed"
    takes it as 0.

    `test` chooses the limits. The default, "q_profile", averages the normal distribution of the mean, or of a new
    study's true value, over all the values of tau^2 that Q allows, and so covers with as few as two studies. The
    others are metafor's: normal, t, Knapp and Hartung's ("knha"), and theirs with a standard error no smaller than
    the ordinary one ("adhoc"). With those, the prediction interval is the summary +- c sqrt(se^2 + tau^2), with the c
    of the confidence limits. `prediction="riley"` takes c from t on k - 2 degrees of freedom (Riley et al., BMJ 2011).

    `like="metafor"` gives rma's numbers: normal limits unless `test` is given, and a likelihood that is climbed only
    until tau^2 moves by less than 1e-5.

    >>> pooled = pool([0.71, 0.78, 0.83, 0.74], [0.02, 0.03, 0.015, 0.025], scale="logit")
    >>> pooled.summary
    Estimate(value=0.7678, se=0.02818, lower=0.6717, upper=0.8427)
    """
    if test is None:
        test = "z" if like or method == "fixed" else "q_profile"
    options = PoolingOptions(method, test, prediction, level, like)
    given = {"estimate": estimate, "se": se, "lower": lower, "upper": upper, "labels": labels}
    studies = read_studies(given, scale, transformed=transformed, study_level=study_level, nan_policy=nan_policy)
    model = fit_model(studies, np.ones((len(studies.y), 1)), options)
    *summary, low, high = model.predict(np.ones((1, 1))).iloc[0].tolist()
    return Pooled(
        summary=Estimate(*summary),
        prediction_interval=(low, high),
        tau2=model.tau2,
        i_squared=model.i_squared,
        heterogeneity=model.heterogeneity,
        studies=studies.table(level, model.tau2),
        coefficients=model.coefficients(np.ones((1, 1)), ["summary"]),
        model=model,
    )
