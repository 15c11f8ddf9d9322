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
    """The result of `pool`. The scale of reporting is that of the estimates, such as the AUC's own.

    Attributes:
        summary: The mean on the scale of reporting, with a standard error by the delta method.
        prediction_interval: The limits for the true value in a new study, on that scale.
        tau2: The variance between studies, on the scale of pooling.
        i_squared: The share of the variance that lies between studies, from 0 to 1.
        heterogeneity: Cochran's Q.
        studies: Each study on the scale of reporting, with its limits and its share of the weight.
        coefficients: The mean on the scale of pooling, with its test against 0.
        model: The fit behind these, with the options that made it.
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

        Parameters:
            moderators: A table, a mapping of names to columns, or one column. A pandas index must be that of the
                estimates, or hold the studies' labels.
            terms: The right-hand side of a formula, by default every column.

        Returns:
            The coefficients, their test, and the heterogeneity that is left.
        """
        return regress(self.model, moderators, terms)

    def to_frame(self) -> pd.DataFrame:
        """One row: the summary, its prediction interval and the heterogeneity."""
        row = self.model.predict(np.ones((1, 1)))
        test = {"q": self.heterogeneity.statistic, "q_p_value": self.heterogeneity.p_value}
        return row.assign(tau2=self.tau2, i_squared=self.i_squared, **test, n_studies=len(self.studies))

    def plot(self, ax: Axes | None = None, *, label: str = "Estimate", reference: float | None = None) -> Axes:
        """The forest plot.

        Parameters:
            ax: The axes to draw on, by default those of a new figure.
            label: The name of the measure.
            reference: Where to draw a line, as at 1 for O:E.

        Returns:
            The axes.
        """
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

    Give estimates as they are reported, each with its standard error or its limits. A standard error is carried to the
    scale of pooling by the delta method, and limits by their distance there.

    Parameters:
        estimate: One for each study.
        se: Their standard errors.
        lower: Their lower limits, used where a study has no standard error.
        upper: Their upper limits.
        labels: The studies' names, by default the index.
        scale: The scale of pooling: "logit" for AUCs, "log" for O:E ratios, and "identity" for slopes (Debray et al.,
            Stat Methods Med Res 2019).
        transformed: Whether the values given are on that scale already.
        method: The estimator of tau^2: REML, maximum likelihood, DerSimonian-Laird, Paule-Mandel or Sidik-Jonkman.
            "fixed" takes it as 0.
        test: The kind of limits. The default, "q_profile", averages the normal distribution of the mean, or of a new
            study's true value, over all the values of tau^2 that Q allows, and so covers with as few as two studies.
            The others are metafor's: normal, t, Knapp and Hartung's ("knha"), and theirs with a standard error no
            smaller than the ordinary one ("adhoc").
        prediction: With metafor's limits, the prediction interval is the summary +- c sqrt(se^2 + tau^2), with the c of
            the confidence limits. "riley" takes c from t on k - 2 degrees of freedom (Riley et al., BMJ 2011).
        level: The confidence level.
        study_level: That of `lower` and `upper`.
        like: "metafor" gives rma's numbers: normal limits unless `test` is given, and a likelihood that is climbed only
            until tau^2 moves by less than 1e-5.
        nan_policy: "omit" leaves out the incomplete studies, which are otherwise an error.

    Returns:
        The summary, its prediction interval and the heterogeneity.

    Examples:
        >>> pooled = pool([0.71, 0.78, 0.83, 0.74], [0.02, 0.03, 0.015, 0.025], scale="logit")
        >>> pooled.summary
        Estimate(value=0.7678, se=0.02818, lower=0.6717, upper=0.8427)
    """
    if test is None:
        test = "z" if like or method == "fixed" else "q_profile"
    options = PoolingOptions(method, test, prediction, level, like)
    given = {"estimate": estimate, "se": se, "lower": lower, "upper": upper, "labels": labels}
    studies = read_studies(given, scale, transformed=transformed, study_level=study_level, nan_policy=nan_policy)
    model, one = fit_model(studies, np.ones((len(studies.y), 1)), options), np.ones((1, 1))
    coefficients = model.coefficients(one, ["summary"])
    mean, error, *limits = coefficients.to_numpy()[0, :4]
    low, high = studies.backward(model.limits(one, new=True))[:, 0].tolist()
    return Pooled(
        summary=Estimate(*map(float, studies.reported(mean, error, (limits[0], limits[1])).values())),
        prediction_interval=(low, high),
        tau2=model.tau2,
        i_squared=model.i_squared,
        heterogeneity=model.heterogeneity,
        studies=studies.table(level, model.tau2),
        coefficients=coefficients,
        model=model,
    )
