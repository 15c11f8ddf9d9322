"""Indexes of a logistic or Cox fit, corrected for optimism."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from pyimpl.core.columns import check_fraction
from pyimpl.core.inputs import refuse_horizon
from pyimpl.core.plans import Method
from pyimpl.core.replicates import run_replicates
from pyimpl.core.results import show
from pyimpl.core.surv import check_horizon
from pyimpl.core.types import Column
from pyimpl.regression.fit import Fit
from pyimpl.regression.logistic_fit import LogisticFit
from pyimpl.validation.correction import CorrectedTable, correct, warn_of_gaps
from pyimpl.validation.hazards import check_strata
from pyimpl.validation.indexes import CoxIndexes, LogisticIndexes
from pyimpl.validation.refits import CPH_GIVES_UP, Refitted, Refitter
from pyimpl.validation.selection import Backward

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Refitted, CorrectedTable):
    """The result of `validate`. `result["Dxy"]` is a corrected index with its limits."""

    horizon: float | None

    def to_frame(self) -> pd.DataFrame:
        """The table of rms. `n` is the number of replicates that gave each index."""
        return self.table.drop(columns="mc_error")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each index before and after correction, with its limits."""
        from pyimpl.plots.optimism import plot_corrections

        return plot_corrections(self.table, ax, self.level)

    def __repr__(self) -> str:
        body = show(self.to_frame())
        if "Dxy" not in self.table.index:
            body += "\n\nWith strata, Dxy compares risks at one time. Pass horizon= to get it."
        elif self.horizon is not None and self.fit.frame.design.strata:
            body += f"\n\nDxy compares risks by {self.horizon:g}, across strata."
        return self._report("Internal validation", body)


def validate(
    fit: Fit,
    method: Method = "boot",
    n_boot: int = 200,
    seed: int | None = None,
    *,
    bw: bool | Backward = False,
    horizon: float | None = None,
    cluster: Column | None = None,
    group: Column | None = None,
    repeats: int = 1,
    level: float = 0.95,
    n_jobs: int | None = None,
) -> Validation:
    """corrected = apparent - mean(training - test), for the indexes of `rms::validate` (Harrell 2015, 5.3.5).

    The model is fitted anew to each of `n_boot` samples. "boot" tests it on all rows, and ".632" on those left out.
    With "crossvalidation", `n_boot` is the number of folds, as B is in rms, and `repeats` the number of splits.
    A fit made `like="lrm"` or `"cph"` gives what rms gives after `set.seed(seed)`. For other fits, a replicate with
    an infinite estimate counts as failed.

    `bw=True`, or a `Backward`, selects terms in all rows and again in every replicate. `cluster` (one value per row)
    resamples whole patients, and `group` samples within each group. Rows that lack either are dropped with a warning,
    and the result's `fit` is made without them. With strata, Dxy needs a `horizon`. `n_jobs` is joblib's, and changes
    no result.

    >>> from pyimpl import cox, load_dataset
    >>> fit = cox("Surv(time, status == 2) ~ age + bili + albumin + protime", load_dataset("pbc").head(312), like="cph")
    >>> validate(fit, seed=1).to_frame().loc["Dxy", ["apparent", "corrected", "lower", "upper"]].round(4).tolist()
    [0.6398, 0.6351, 0.5512, 0.7196]
    """
    refitter, level = Refitter(fit, bw, "validate", cluster, group), check_fraction(level, "level")
    fit = refitter.fit
    indexes: LogisticIndexes | CoxIndexes
    if isinstance(fit, LogisticFit):
        refuse_horizon(horizon)
        indexes = LogisticIndexes(fit.y)
    else:
        if horizon is not None:
            check_strata(fit, horizon := check_horizon(fit.outcome, horizon, needs_controls=False))
        indexes = CoxIndexes(fit, horizon)
        # Where it needs survival curves, rms refits with cph itself, which never gives up.
        if refitter.like_rms and not (fit.frame.design.strata and horizon is not None):
            refitter.iteration_limit = CPH_GIVES_UP
    plan = refitter.plan(method, n_boot, seed, repeats)
    whole = refitter.whole()
    replicates = run_replicates(partial(refitter.score, indexes), plan, n_jobs=n_jobs)
    table = correct(indexes(whole)[0][0], replicates, indexes.names, level=level, like_rms=refitter.like_rms)
    warn_of_gaps(table, replicates, "a model has no term left, or its test rows have too few events or are separated")
    return Validation(table=table, horizon=horizon, **refitter.fields(replicates, level, whole))
