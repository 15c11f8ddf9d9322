"""Resamples as matrices of row counts, one line per replicate, and the intervals that they give.

A statistic is written once, as a function of such a matrix. Its point estimate is the line of ones.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.arrays import quantiles
from pyimpl.core.columns import check_whole
from pyimpl.core.errors import InputError
from pyimpl.core.progress import report
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.types import Floats, Ints

MAX_REPLICATES, MAX_RESAMPLED_VALUES = 1_000_000, 100_000_000
# Blocks of this many counts keep a kernel's working arrays in the processor's cache.
_BLOCK_CELLS = 80_000

Statistic = Callable[[Floats], Floats]
"""From counts (replicates, rows) to values (replicates, quantities)."""


def check_replicates(n_boot: object) -> int:
    return check_whole(n_boot, "n_boot", low=0, high=MAX_REPLICATES)


def check_resampled_values(n_boot: int, n_values: int) -> None:
    if n_boot * n_values > MAX_RESAMPLED_VALUES:
        raise InputError(
            f"{n_boot:,} replicates of {n_values:,} values are past the limit of {MAX_RESAMPLED_VALUES:,} in all. "
            "Ask for fewer points, or fewer replicates."
        )


def ones(n: int) -> Floats:
    """The counts of the data as they are."""
    return np.ones((1, n))


def block_size(n: int) -> int:
    """How many replicates of n rows to work on at once. Asking also prepares the allocator for such blocks."""
    # glibc returns freed arrays to the system, and faults them in again, until it has seen a larger one freed.
    np.empty(40 * _BLOCK_CELLS)
    return max(1, _BLOCK_CELLS // n)


def bootstrap_counts(
    stream: RandomStream, n: int, n_boot: int, *, strata: Sequence[Ints] | None = None
) -> Iterator[Floats]:
    """Blocks of counts (replicates, n), each line drawn as R's `sample(n, replace = TRUE)`.

    `strata` lists groups of row positions. Each replicate then draws from one group after the other.
    """
    block = block_size(n) if n_boot else 1
    for done in range(0, n_boot, block):
        report("Resampling", done, n_boot)
        size = min(block, n_boot - done)
        if strata is None:
            drawn = stream.indices(n, size * n, replace=True)
        else:
            drawn = np.concatenate(
                [rows[stream.indices(len(rows), replace=True)] for _ in range(size) for rows in strata]
            )
        cells = drawn.reshape(size, -1) + n * np.arange(size)[:, None]
        yield np.bincount(cells.ravel(), minlength=size * n).reshape(size, n).astype(np.float64)


def bootstrap(
    statistic: Statistic, stream: RandomStream, n: int, n_boot: int, *, strata: Sequence[Ints] | None = None
) -> tuple[Floats, Floats]:
    """The point estimate (quantities,) and the replicates (n_boot, quantities)."""
    estimate = statistic(ones(n))
    check_resampled_values(n_boot, estimate.size)
    replicates = [statistic(counts) for counts in bootstrap_counts(stream, n, n_boot, strata=strata)]
    return estimate[0], np.concatenate([estimate[:0], *replicates])


def draw_cells(counts: Floats, n_boot: int, seed: int) -> Floats:
    """Tables (n_boot, *counts.shape) under Jeffreys's prior, by R's `qgamma(runif(), counts + 0.5)`.

    Unlike resamples, they have something in a cell that is empty in the data.
    """
    uniform = RandomStream(seed).runif(n_boot * counts.size).reshape(n_boot, *counts.shape)
    cells: Floats = special.gammaincinv(counts + 0.5, uniform)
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
