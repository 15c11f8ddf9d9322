"""How far each patient's risk would move, had the model been developed in another sample of the same size."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_fraction
from pyimpl.core.errors import InputError
from pyimpl.core.inputs import refuse_horizon
from pyimpl.core.replicates import check_resampled_values
from pyimpl.core.results import Part
from pyimpl.core.types import Bools, Column, Floats, Jobs
from pyimpl.lasso.linear import Linear
from pyimpl.regression.family import Family, Target, refuse_positive
from pyimpl.regression.fit import Fit
from pyimpl.selection.backward import Backward
from pyimpl.validation.curves import risks
from pyimpl.validation.imputed_refits import Imputing, refitter_of
from pyimpl.validation.refits import Refitted, Trained

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GROUPS = 5


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Instability(Refitted):
    """The result of `instability`.

    Attributes:
        table: For each patient, the fit's own `estimate`; the `lower` and `upper` end of the middle share `level` of
            the refits' estimates; and the mean absolute `difference` of those from the fit's. With a threshold,
            `reclassified` is the share of the refits that put the patient on its other side.
        replicates: Each refit's estimates, with a row for each patient.
        index: The mean of `difference` over the patients, with any case weights.
        threshold: That which was given.
    """

    table: pd.DataFrame
    replicates: pd.DataFrame
    index: float
    threshold: float | None

    def plot(self, ax: Axes | None = None) -> Axes:
        """The refits' estimates against the fit's own, with the smoothed ends of their middle share.

        Parameters:
            ax: The axes to draw on, by default those of a new figure.

        Returns:
            The axes.
        """
        from pyimpl.plots.instability import plot_instability

        is_risk = not isinstance(self.fit.family, Linear)
        return plot_instability(self.table, self.replicates, self._subject(), self.level, self.index, is_risk, ax)

    def _subject(self) -> str:
        if isinstance(self.fit.family, Linear):
            return "Predicted mean"
        return "Risk" if self.horizon is None else f"Risk by {self.horizon:g}"

    def _describe(self, has_limits: bool = True) -> str:
        return super()._describe(has_limits=False)

    def _parts(self) -> Iterable[Part]:
        known = self.table.dropna().sort_values("estimate", kind="stable")
        groups = known.groupby(1 + np.arange(len(known)) * _GROUPS // max(len(known), 1)).mean().rename_axis("fifth")
        caption = (
            f"{self._subject()}, and the middle {100 * self.level:g}% of its refits, as means by fifth of the rows:"
        )
        return self._report(
            "Instability", [f"Mean absolute difference from the fit: {self.index:.4g}", caption, groups]
        )


def instability(
    fit: Fit,
    n_boot: int = 200,
    seed: int | None = None,
    *,
    bw: bool | Backward = False,
    horizon: float | None = None,
    positive: Hashable | None = None,
    threshold: float | None = None,
    cluster: Column | None = None,
    imputation: Imputing = None,
    share: float = 0.95,
    n_jobs: Jobs = None,
) -> Instability:
    """Each patient's risk under models that were developed anew in bootstrap samples (Riley and Collins 2023).

    All that made the fit is repeated, as in `validate`. The spread is no confidence interval: it leaves out the bias
    of a penalty, or of a wrong model.

    Parameters:
        fit: Of any family.
        n_boot: The number of samples.
        seed: R's.
        bw: True, or a `Backward`, selects terms in all rows and again in every sample.
        horizon: For follow-up, the time of the risk.
        positive: For an ordinal fit, the lowest level that counts as the event.
        threshold: A risk at or above which a patient would be treated.
        cluster: One label per row, to resample whole patients.
        imputation: As in `validate`.
        share: That of the refits which lie between a patient's `lower` and `upper`.
        n_jobs: The number of workers, which changes no result.

    Returns:
        The spread of each patient's risks, with its index and its plot.

    Examples:
        >>> from pyimpl import load_dataset, logistic
        >>> fit = logistic("outcome ~ log(s100b) + age + gender", load_dataset("aSAH"), positive="Poor")
        >>> round(instability(fit, seed=1).index, 3)
        0.064
    """
    refitter, share = refitter_of(fit, bw, cluster, None, imputation), check_fraction(share, "share")
    fit, is_linear = refitter.fit, isinstance(refitter.fit.family, Linear)
    if is_linear:
        refuse_horizon(horizon)
        refuse_positive(positive)
        if threshold is not None:
            raise InputError("threshold= is a risk, and a linear model predicts a mean. Leave it out.", "threshold")
    else:
        refitter.target(horizon, positive, needs_controls=False)
    threshold = None if threshold is None else check_fraction(threshold, "threshold")

    def estimates_of(own: Fit) -> partial[tuple[Floats, Floats, Bools]]:
        return partial(_estimates, own.family, None if is_linear else refitter.target_in(own), fit.n)

    plan, whole = refitter.plan("boot", n_boot, seed, 1), refitter.whole()
    check_resampled_values(n_boot, 2 * fit.n)
    replicates = refitter.run(estimates_of, plan, n_jobs)
    estimate = refitter.in_data(lambda own, model: estimates_of(own)(model)[0][0], fit, whole).mean(axis=0)
    refits = pd.DataFrame(replicates.values[:, 0].T.copy(), fit.frame.index)
    ends = refits.T.quantile([(1 - share) / 2, (1 + share) / 2]).to_numpy()
    table = pd.DataFrame({"estimate": estimate, "lower": ends[0], "upper": ends[1]}, fit.frame.index)
    gaps = refits.sub(estimate, axis=0).abs()
    table["difference"] = difference = gaps.mean(axis=1).to_numpy()
    if threshold is not None:
        crosses = (refits >= threshold).ne(estimate >= threshold, axis=0).astype(float)
        table["reclassified"] = crosses.where(gaps.notna().to_numpy()).mean(axis=1).to_numpy()
    known = ~np.isnan(difference)
    index = float(np.average(difference[known], weights=fit.frame.weights[known])) if known.any() else np.nan
    fields = refitter.fields(replicates, share, whole)
    return Instability(table=table, replicates=refits, index=index, threshold=threshold, **fields)


def _estimates(family: Family, target: Target | None, n: int, trained: Trained) -> tuple[Floats, Floats, Bools]:
    """Of the data's own rows, which come last where a sample has imputed values of its own."""
    values = (trained.eta if target is None else risks(family, trained, target))[:, -n:]
    return values, values, np.zeros(values.shape, dtype=bool)
