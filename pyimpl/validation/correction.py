"""From replicates to performance corrected for optimism, and what all such results share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pyimpl.core.errors import listing, warn
from pyimpl.core.plans import Plan
from pyimpl.core.replicates import Replicates, describe_failures
from pyimpl.core.results import Estimate, EstimateTable, RowResult, normal_quantile
from pyimpl.core.types import Floats

COLUMNS = ["apparent", "training", "test", "optimism", "corrected", "lower", "upper", "mc_error", "n"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Resampled(RowResult):
    """How a correction was made.

    Attributes:
        plan: How the rows were resampled.
        level: The confidence level.
        failures: The number of replicates that were left out, by reason.
    """

    plan: Plan
    level: float
    failures: Counter[str]

    @property
    def n_failed(self) -> int:
        """The number of replicates that were left out."""
        return self.failures.total()

    def _describe(self, has_limits: bool = True) -> str:
        text = f"{self._rows()}; {self.plan}" + (f"; {100 * self.level:g}% limits" if has_limits else "")
        if self.failures:
            text += f"\nReplicates that failed and were left out: {self.n_failed:,}"
            text += "".join(f"\n{count:>6,}  {reason}" for reason, count in self.failures.most_common())
        return text


@dataclass(frozen=True, eq=False, repr=False)
class CorrectedTable:
    """Named quantities. `result["row"]` is a corrected value with its limits.

    Attributes:
        table: A row for each, with its apparent, training, test and corrected values, and its limits.
    """

    table: pd.DataFrame

    __iter__: ClassVar[None] = None

    def __getitem__(self, row: str) -> Estimate:
        limits = self.table[["lower", "upper"]]
        return EstimateTable(limits.assign(estimate=self.table["corrected"], se=np.nan))[row]

    @property
    def mc_error(self) -> pd.Series[float]:
        """The standard deviation of each corrected value from one seed to another."""
        return self.table["mc_error"].copy()


def warn_of_gaps(table: pd.DataFrame, replicates: Replicates, cause: str) -> None:
    if len(short := table.index[table["n"] < len(replicates.values)]):
        warn(f"Some replicates have no finite value for {listing(short)}, as where {cause}. Column n counts the rest.")


def resampled_fields(replicates: Replicates, level: float, n_omitted: int) -> dict[str, Any]:
    """The fields of a Resampled, with a warning of any failures."""
    if failures := replicates.failures:
        warn(
            f"{failures.total():,} of {replicates.plan.size:,} replicates failed, and are left out: "
            f"{describe_failures(failures)}."
        )
    plan = replicates.plan
    return {"plan": plan, "level": level, "failures": failures, "n": plan.n, "n_omitted": n_omitted, "seed": plan.seed}


def correct(
    apparent: Floats, replicates: Replicates, names: Sequence[Any], *, level: float, like_rms: bool = False
) -> pd.DataFrame:
    """One row per quantity, with the COLUMNS. A replicate counts where it has a training and a test value.

    Optimism is mean training - mean test, or 0.632 (apparent - weighted mean test). The limits are those of rms,
    whose rule was made for the ordinary bootstrap. `like_rms` adds its quirks: the other methods get those limits too,
    one missing value leaves none, and .632 counts a missing value as 0.
    """
    rows = [
        _correct(value, replicates.values[:, 0, k], replicates.values[:, 1, k], replicates, level, like_rms)
        for k, value in enumerate(apparent.tolist())
    ]
    return pd.DataFrame(rows, list(names), COLUMNS)


def _correct(
    apparent: float, training: Floats, test: Floats, replicates: Replicates, level: float, like_rms: bool
) -> list[float]:
    usable = np.isfinite(training) & np.isfinite(test)
    training, test, weights, n = training[usable], test[usable], replicates.weights[usable], int(usable.sum())
    if n == 0:
        return [apparent, *[np.nan] * 7, 0]
    if replicates.plan.method == ".632":
        mean_test = (weights * test).sum() / (1 if like_rms else weights.sum())
        optimism, spread = 0.632 * (apparent - mean_test), 0.632 * (test - mean_test) * weights / weights.mean()
    else:
        mean_test = test.mean()
        optimism, spread = training.mean() - mean_test, training - test
    has_limits = usable.all() if like_rms else replicates.plan.method == "boot"
    below, above = _one_sided_sds(training - 1.25 * test) if has_limits else (np.nan, np.nan)
    corrected, z = apparent - optimism, normal_quantile(level)
    limits = corrected - z * above, corrected + z * below
    error = _monte_carlo_error(spread, replicates.plan)
    return [apparent, training.mean(), mean_test, optimism, corrected, *limits, error, n]


def _monte_carlo_error(optimism: Floats, plan: Plan) -> float:
    """The standard error of the mean. The folds of one split are not independent, so only whole repeats count."""
    if plan.method == "crossvalidation":
        if len(optimism) < plan.size:
            return np.nan
        optimism = optimism.reshape(plan.repeats, -1).mean(axis=1)
    return _spread(optimism - optimism.mean()) / float(np.sqrt(len(optimism)))


def _one_sided_sds(values: Floats) -> tuple[float, float]:
    """The spread about the mean of the values below it, and of those above it. Under ten values are not split."""
    deviations = values - values.mean()
    if len(values) < 10:
        return _spread(deviations), _spread(deviations)
    if values.min() == values.max():
        return 0.0, 0.0
    return _spread(deviations[deviations <= 0]), _spread(deviations[deviations >= 0])


def _spread(deviations: Floats) -> float:
    """It is infinite for one value alone on its side of the mean, and NaN for the only value."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.sqrt((deviations**2).sum() / (len(deviations) - 1)))
