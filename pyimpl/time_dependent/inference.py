"""From what an estimator supplies to estimates with limits: by influence function, posterior, or bootstrap."""

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_fraction
from pyimpl.core.errors import InputError, listing, warn
from pyimpl.core.inputs import Rows
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.replicates import check_jobs
from pyimpl.core.resampling import bootstrap, check_replicates, percentile_table
from pyimpl.core.results import normal_quantile
from pyimpl.core.small_samples import area_limits, proportion_limits, too_few
from pyimpl.core.surv import Surv
from pyimpl.core.types import Floats, Jobs
from pyimpl.time_dependent.estimator import Definition, Estimation, Like
from pyimpl.time_dependent.result import Limits, TimeROC, normal_table

_USUAL_N_BOOT = 1000
# They give no limits, and resamples do not see the bias of their smoothing.
_WITHOUT_LIMITS = ("survivalROC", "smoothROCtime")
_Method = tuple[str, str, Definition]
"""The estimator's name, its title, and the definition of cases and controls."""


class Inference:
    """The options that decide the limits, checked. `n_boot` is None where the user left it open."""

    def __init__(self, n_boot: int | None, seed: int | None, level: float, like: Like, n_jobs: Jobs) -> None:
        self.n_boot, self.n_jobs = None if n_boot is None else check_replicates(n_boot), check_jobs(n_jobs)
        self.seed, self.level, self.like = RandomStream(seed).seed, check_fraction(level, "level"), like

    def result(
        self, estimation: Estimation, rows: Rows[Surv], follow_up: pd.DataFrame, horizons: Floats, method: _Method
    ) -> TimeROC:
        limits, estimate, replicates = self._estimate(estimation, rows)
        n_diverging = 0
        if estimation.refits:
            estimate, replicates, n_diverging = estimate[:-1], replicates[:, :-1], int(replicates[:, -1].sum())
        influence = estimation.influence if limits == "influence function" else None
        if influence is None:
            table = percentile_table(estimate, replicates, list(map(str, range(len(estimate)))), level=self.level)
        else:
            table = normal_table(estimate, influence, self.level)

        size, index = len(horizons), pd.Index(horizons, name="horizon")
        if (undefined := np.isnan(estimate[:size])).any():
            warn(f"The estimator finds no cases or no controls at {listing(horizons[undefined].tolist())}: no AUC.")
        if n_failed := int(np.isnan(replicates[:, ~np.isnan(estimate)]).any(axis=1).sum()):
            warn(
                f"{n_failed:,} of {len(replicates):,} resamples have no estimate at some horizon, for want of cases or "
                "controls, and are left out of its limits."
            )
        if n_diverging:
            warn(
                f"In {n_diverging:,} of {len(replicates):,} resamples a refit has an infinite coefficient. "
                "As in R, they are kept."
            )
        auc, *others = (
            self._in_range(
                table.iloc[start : start + size].set_axis(index),
                estimation.sizes[:, start : start + size],
                is_area=start == 0 or estimation.integrated,
                limits=limits,
            )
            for start in range(0, len(table), size)
        )
        if estimation.excess is not None:
            auc = auc.assign(lower=np.maximum(auc["lower"] - estimation.excess, 0))
        concordance, accuracy = others.pop(0) if estimation.integrated else None, None
        if estimation.measures:
            order = pd.MultiIndex.from_product([index, estimation.measures], names=["horizon", "measure"])
            accuracy = pd.concat(others, keys=estimation.measures).swaplevel().reindex(order)
        return TimeROC(
            auc,
            *method,
            n=rows.n,
            n_omitted=rows.n_omitted,
            follow_up=follow_up,
            limits=limits,
            sizes=pd.DataFrame(estimation.sizes[:, :size].T, index, ["cases", "controls"]),
            influence=None if influence is None else pd.DataFrame(influence[:size].T, rows.index, index, copy=False),
            replicates=pd.DataFrame(replicates[:, :size], columns=index),
            level=self.level,
            seed=self.seed,
            like=self.like,
            settings=estimation.settings,
            curves=estimation.curves,
            accuracy=accuracy,
            concordance=concordance,
            diagnostics=estimation.diagnostics,
            n_failed=n_failed,
            n_diverging=n_diverging,
        )

    def _in_range(self, table: pd.DataFrame, sizes: Floats, *, is_area: bool, limits: Limits) -> pd.DataFrame:
        """One quantity at each horizon, with an estimate that it can have and limits that hold."""
        if self.like:
            return table.clip(0, 1) if self.like == "riskRegression" else table
        if (np.abs(table["estimate"].to_numpy() - 0.5) > 0.5).any():
            table = table.assign(estimate=table["estimate"].clip(0, 1))
        if limits == "posterior":
            return table.mask(np.outer(too_few(sizes.min(axis=0)), table.columns.isin(["lower", "upper"])))
        multiple = normal_quantile(self.level)
        if is_area:
            return area_limits(table, sizes[0], sizes[1], multiple)
        return proportion_limits(table, sizes[0], multiple)

    def _estimate(self, estimation: Estimation, rows: Rows[Surv]) -> tuple[Limits, Floats, Floats]:
        if estimation.posterior is not None:
            if self.n_boot:
                raise InputError("This estimator's limits are its posterior's. Leave out n_boot=.", "n_boot")
            return "posterior", estimation.posterior.mean(axis=0), estimation.posterior
        # Workers are sent these two alone, and not the curves or the rows.
        measure, weights = estimation.statistic, rows.weights
        assert measure is not None

        def statistic(counts: Floats) -> Floats:
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                return measure(counts if weights is None else counts * weights)

        by_formula = estimation.influence is not None and not self.n_boot
        usual = 0 if self.like in _WITHOUT_LIMITS else _USUAL_N_BOOT
        n_boot = 0 if by_formula else usual if self.n_boot is None else self.n_boot
        estimate, replicates = bootstrap(statistic, RandomStream(self.seed), rows.n, n_boot, n_jobs=self.n_jobs)
        return "influence function" if by_formula else "bootstrap" if n_boot else None, estimate, replicates
