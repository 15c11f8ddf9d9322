"""Resamples as matrices of row counts, one line per replicate, and the intervals that they give.

A statistic is written once, as a function of such a matrix. Its point estimate is the line of ones.
"""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import pandas as pd
import scipy

from pyimpl.core.arrays import quantiles
from pyimpl.core.columns import check_whole
from pyimpl.core.plans import MAX_REPLICATES, Plan, block_size
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.replicates import Scores, check_jobs, check_resampled_values, in_order, run_replicates
from pyimpl.core.types import Floats, Ints, Jobs

Statistic = Callable[[Floats], Floats]
"""From counts (replicates, rows) to values (replicates, quantities)."""


def check_replicates(n_boot: object) -> int:
    return check_whole(n_boot, "n_boot", low=0, high=MAX_REPLICATES)


def ones(n: int) -> Floats:
    """The counts of the data as they are."""
    return np.ones((1, n))


def bootstrap(
    statistic: Statistic,
    stream: RandomStream,
    n: int,
    n_boot: int,
    *,
    strata: Sequence[Ints] | None = None,
    n_jobs: Jobs = None,
) -> tuple[Floats, Floats]:
    """The point estimate (quantities,) and the replicates (n_boot, quantities).

    Each resample is R's `sample(n, replace = TRUE)`, or one such draw from each of the `strata`, which list row
    positions. `statistic` may run in another process, so it must keep nothing: a count is one more quantity.
    """
    estimate, plan = statistic(ones(n)), Plan(n, n_boot, stream, groups=strata)
    check_resampled_values(n_boot, estimate.size)
    check_jobs(n_jobs)
    if not n_boot:
        return estimate[0], estimate[:0]
    done = run_replicates(
        lambda block: Scores(statistic(block.training)), plan, n_jobs=n_jobs, block_size=block_size(n)
    )
    return estimate[0], done.values


def simulate(statistic: Statistic, stream: RandomStream, n_sim: int, n: int, n_jobs: Jobs) -> Floats:
    """A statistic of the lines of `runif(n_sim * n)`, which are drawn here and worked on a block at a time."""
    size = block_size(n)
    blocks = (stream.runif(n * min(size, n_sim - done)).reshape(-1, n) for done in range(0, n_sim, size))
    return np.concatenate(list(in_order(statistic, blocks, n_jobs)))


def draw_cells(counts: Floats, n_boot: int, seed: int) -> Floats:
    """Tables (n_boot, *counts.shape) under Jeffreys's prior, by R's `qgamma(runif(), counts + 0.5)`.

    Unlike resamples, they have something in a cell that is empty in the data.
    """
    uniform = RandomStream(seed).runif(n_boot * counts.size).reshape(n_boot, *counts.shape)
    cells: Floats = scipy.special.gammaincinv(counts + 0.5, uniform)
    return cells


def percentile_table(
    estimate: Floats,
    replicates: Floats,
    rows: Sequence[str],
    *,
    level: float,
    quantile_type: Literal[2, 7] = 7,
) -> pd.DataFrame:
    """Estimates with the standard deviation and R's quantiles of their replicates, leaving out NaN."""
    table = np.full((len(rows), 4), np.nan)
    table[:, 0] = estimate
    if len(replicates):
        tails = [(1 - level) / 2, (1 + level) / 2]
        table[:, 2:] = [quantiles(column, tails, quantile_type) for column in replicates.T]
        enough = (~np.isnan(replicates)).sum(axis=0) > 1
        with np.errstate(all="ignore"):
            table[enough, 1] = np.nanstd(replicates.compress(enough, axis=1), axis=0, ddof=1)
    return pd.DataFrame(table, list(rows), ["estimate", "se", "lower", "upper"])
