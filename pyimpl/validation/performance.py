"""Indexes of a fit, corrected for optimism."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from pyimpl.core.columns import check_fraction
from pyimpl.core.inputs import refuse_horizon
from pyimpl.core.plans import Method
from pyimpl.core.results import Part
from pyimpl.core.types import Column, Jobs
from pyimpl.lasso.linear import Linear
from pyimpl.regression.family import refuse_positive
from pyimpl.regression.fit import Fit
from pyimpl.selection.backward import Backward
from pyimpl.validation.competing import CompetingIndexes
from pyimpl.validation.correction import CorrectedTable, correct, warn_of_gaps
from pyimpl.validation.imputed_refits import Imputing, refitter_of
from pyimpl.validation.indexes import Indexes
from pyimpl.validation.means import MeanIndexes
from pyimpl.validation.refits import Refitted

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Validation(Refitted, CorrectedTable):
    """The result of `validate`. `result["Dxy"]` is a corrected index with its limits."""

    def to_frame(self) -> pd.DataFrame:
        """The table of rms. `n` is the number of replicates that gave each index."""
        return self.table.drop(columns="mc_error")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each index before and after correction, with its limits.

        Parameters:
            ax: The axes to draw on. By default those of a new figure.

        Returns:
            The axes.
        """
        from pyimpl.plots.optimism import plot_corrections

        return plot_corrections(self.table, ax, self.level)

    def _parts(self) -> Iterable[Part]:
        note = ""
        if self.fit.family.competing_risks:
            note = "Pass horizon= for the indexes of the risks."
            if self.horizon is not None:
                note = f"Risks by {self.horizon:g}, with competing events: Dxy is from Wolbers's C, and O:E from the "
                note += "Aalen-Johansen risk."
        elif self.fit.family.survival and "Dxy" not in self.table.index:
            note = "With strata, Dxy compares risks at one time. Pass horizon= to get it."
        elif self.fit.frame.design.strata:
            note = f"Dxy compares risks by {self.horizon:g}, across strata."
        return self._report("Internal validation", [self.to_frame(), note])


def validate(
    fit: Fit,
    method: Method = "boot",
    n_boot: int = 200,
    seed: int | None = None,
    *,
    bw: bool | Backward = False,
    horizon: float | None = None,
    positive: Hashable | None = None,
    cluster: Column | None = None,
    group: Column | None = None,
    repeats: int = 1,
    imputation: Imputing = None,
    level: float = 0.95,
    n_jobs: Jobs = None,
) -> Validation:
    """corrected = apparent - mean(training - test), for the indexes of `rms::validate` (Harrell 2015, 5.3.5).

    A fit made `like="lrm"` or `"cph"` gives what rms gives after `set.seed(seed)`. For other fits, a replicate with an
    infinite estimate counts as failed.

    A fit to competing events has its own indexes: Dxy from Wolbers's C, the Fine-Gray slope, and by a horizon O:E and
    the Brier score B. A cause-specific fit has the slope of each cause's hazard too, and needs a horizon for the rest.
    A linear fit from `elastic_net` has R2, the mean squared error MSE, and the line of its calibration.

    Parameters:
        fit: Of any family. It is made anew in each sample, with its weights and any offset.
        method: "boot" tests each model on all rows; ".632" and "crossvalidation" on those that it has not seen.
        n_boot: The number of samples; in cross-validation, of folds, as B is in rms.
        seed: R's.
        bw: True, or a `Backward`, selects terms in all rows and again in every replicate.
        horizon: With strata or competing events, the time by which the risks are judged.
        positive: For an ordinal fit, the lowest level that counts as the event in Intercept, Emax, B and gp. By
            default the middle one, as in rms.
        cluster: One label per row, to resample whole patients. A fit with entry times needs it, or its own cluster.
        group: One label per row, to sample within each group. Rows that lack either label are dropped with a warning,
            and the result's `fit` is made without them.
        repeats: The number of splits in cross-validation.
        imputation: What made the data sets of the fit, to be repeated in every replicate; by default that of
            `fit_imputed`. "fixed" resamples the completed rows instead, which misses the imputation's own optimism.
        level: The confidence level.
        n_jobs: The number of workers, which changes no result.

    Returns:
        Each index, apparent and corrected, with its limits.

    Examples:
        >>> from pyimpl import cox, load_dataset
        >>> trial = load_dataset("pbc").head(312)
        >>> fit = cox("Surv(time, status == 2) ~ age + bili + albumin + protime", trial, like="cph")
        >>> validate(fit, seed=1).to_frame().loc["Dxy", ["apparent", "corrected", "lower", "upper"]].round(4).tolist()
        [0.6398, 0.6351, 0.5512, 0.7196]
    """
    refitter, level, target = refitter_of(fit, bw, cluster, group, imputation), check_fraction(level, "level"), None
    fit = refitter.fit
    if isinstance(fit.family, Linear):
        refuse_horizon(horizon)
        refuse_positive(positive)
    elif fit.family.survival and horizon is None:
        refuse_positive(positive)
    else:
        target = refitter.target(horizon, positive, needs_controls=fit.family.competing_risks)
    # rms gives up on a Cox fit that needs all its iterations, except where it refits with cph itself for the curves.
    if fit.like == "cph" and refitter.like_rms and not (fit.frame.design.strata and target):
        refitter.iteration_limit = fit.family.rule.max_iterations

    def indexes_of(own: Fit) -> CompetingIndexes | Indexes | MeanIndexes:
        if isinstance(fit.family, Linear):
            return MeanIndexes(own)
        return (CompetingIndexes if fit.family.competing_risks else Indexes)(own, target and refitter.target_in(own))

    plan, whole = refitter.plan(method, n_boot, seed, repeats), refitter.whole()
    replicates = refitter.run(indexes_of, plan, n_jobs)
    apparent = refitter.in_data(lambda own, model: indexes_of(own).apparent(model), fit, whole).mean(axis=0)
    table = correct(apparent, replicates, indexes_of(fit).names, level=level, like_rms=refitter.like_rms)
    warn_of_gaps(table, replicates, "a model has no term left, or its test rows have too few events or are separated")
    return Validation(table=table, **refitter.fields(replicates, level, whole))
