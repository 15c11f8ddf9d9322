"""The cutoff of a marker that parts survival best, with a p-value that allows for the search."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice, check_fraction, check_whole
from pyimpl.core.errors import InputError, plural
from pyimpl.core.inputs import survival_rows
from pyimpl.core.plans import MAX_REPLICATES
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.replicates import check_jobs
from pyimpl.core.results import HypothesisTest, Part, RowResult, normal_p_value
from pyimpl.core.surv import Surv, refuse_competing_risks
from pyimpl.core.types import Column, Floats, Jobs, NanPolicy
from pyimpl.kernels.life_table import LifeTable
from pyimpl.survival.selected_splits import Splits, brownian

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_METHODS = {
    "permutation": "permutation",
    "lausen_1992": "Lausen and Schumacher's approximation",
    "lausen_1994": "the improved Bonferroni bound",
    "hothorn_lausen": "Hothorn and Lausen's bound",
}
# Its time grows with the fourth power of the rows.
_MAX_FOR_EXACT_BOUND = 300


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BestCutoff(HypothesisTest, RowResult):
    """The result of `best_cutoff`.

    Attributes:
        method: The name of the test, and how its p-value was found.
        statistic: The largest standardised log-rank statistic.
        p_value: The chance of one so large at any of the cutoffs, if the marker had no bearing on survival.
        cutoff: Where it is largest. The high group is strictly above it.
        n_above: The number of rows in the high group.
        n: The number of rows used.
        n_omitted: The number of incomplete rows left out.
        seed: That of the permutations, or None if there were none.
    """

    cutoff: float
    n_above: int
    _cutoffs: Floats
    _statistics: Floats

    @property
    def table(self) -> pd.DataFrame:
        """The statistic at each cutoff that was tried."""
        return pd.DataFrame({"statistic": self._statistics}, pd.Index(self._cutoffs, name="cutoff"), copy=True)

    def to_frame(self) -> pd.DataFrame:
        """One row, with the columns cutoff, statistic and p_value."""
        return pd.DataFrame([{"cutoff": self.cutoff, "statistic": self.statistic, "p_value": self.p_value}])

    def plot(self, ax: Axes | None = None) -> Axes:
        """The statistic at each cutoff. A broad peak shows that other cutoffs would do as well.

        Parameters:
            ax: The axes to draw on. By default, those of a new figure.

        Returns:
            The axes.
        """
        from pyimpl.plots.cutoffs import plot_cutoffs

        return plot_cutoffs(self._cutoffs, self._statistics, self.cutoff, self.p_value, ax)

    def _parts(self) -> Iterable[Part]:
        seed = "" if self.seed is None else f", seed {self.seed}"
        yield (
            f"Best of {plural(len(self._cutoffs), 'cutoff')}: {self.cutoff:.10g}, with {self.n_above:,} above it of "
            f"{self._rows()}{seed}"
        )
        yield from super()._parts()
        yield "This p-value allows for the search. A test or hazard ratio of the two groups in these rows would not."


def best_cutoff(
    surv: Surv,
    marker: Column,
    *,
    min_share: float = 0.1,
    max_share: float = 0.9,
    method: Literal["permutation", "lausen_1992", "lausen_1994", "hothorn_lausen"] = "permutation",
    n_sim: int = 10_000,
    seed: int | None = None,
    like: Literal["maxstat"] | None = None,
    nan_policy: NanPolicy = "raise",
    n_jobs: Jobs = None,
) -> BestCutoff:
    """The cutoff with the largest log-rank statistic, as `maxstat::maxstat.test(smethod = "LogRank")`.

    Each row gets a log-rank score. At each cutoff the sum of the scores at or below it is standardised by its mean and
    variance over all orders of the rows. The p-value is that of the largest of these.

    Parameters:
        surv: Follow-up, without competing events.
        marker: The values to cut.
        min_share: The least share of the rows at or below a cutoff, R's `minprop`.
        max_share: The greatest such share, R's `maxprop`.
        method: How the p-value is found. "permutation" is R's "condMC", and holds its level with few events too.
            "lausen_1992" and "lausen_1994" are its normal approximations "Lau92" and "Lau94". "hothorn_lausen" is its
            exact bound "HL", for up to 300 rows, which rounds the scores.
        n_sim: The number of permutations.
        seed: As in R's `set.seed`.
        like: "maxstat" counts only statistics strictly above the one observed, so that its p-value can be 0. Its
            "hothorn_lausen" is also too small for a marker with ties.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.
        n_jobs: The number of workers for the permutations.

    Returns:
        The cutoff, with its corrected p-value and the statistic at every cutoff.

    Examples:
        >>> best = best_cutoff(Surv([9, 7, 8, 6, 2, 1, 3], [0, 1, 0, 1, 1, 1, 1]), [1, 2, 3, 4, 5, 6, 7], seed=1)
        >>> best.cutoff, best.n_above
        (3.0, 4)
    """
    rows = survival_rows(surv, {"marker": marker}, nan_policy=nan_policy)
    refuse_competing_risks(rows.outcome, "The search for a cutoff")
    check_choice(method, _METHODS, "method")
    check_choice(like, (None, "maxstat"), "like")
    check_jobs(n_jobs)
    n_sim, stream = check_whole(n_sim, "n_sim", low=1, high=MAX_REPLICATES), RandomStream(seed)
    if check_fraction(min_share, "min_share") >= check_fraction(max_share, "max_share"):
        raise InputError(
            f"min_share must be below max_share, but they are {min_share:g} and {max_share:g}.", "min_share"
        )
    if method == "hothorn_lausen" and rows.n > _MAX_FOR_EXACT_BOUND:
        raise InputError(
            f'"hothorn_lausen" is for up to {_MAX_FOR_EXACT_BOUND} rows, not {rows.n:,}. Use "permutation".', "method"
        )

    order = rows.columns["marker"].argsort(kind="stable")
    values, scores = rows.columns["marker"][order], _log_rank_scores(rows.outcome)[order]
    below = np.flatnonzero(np.diff(values)) + 1
    below = below[(below >= np.floor(rows.n * min_share)) & (below <= np.floor(rows.n * max_share))]
    if not below.size:
        raise InputError(
            f"No cutoff of marker has from {100 * min_share:g}% to {100 * max_share:g}% of the rows at or below it. "
            "It needs more distinct values, or a wider range from min_share to max_share.",
            "marker",
        )
    if np.ptp(scores) == 0:
        raise InputError("There are no events, or all rows end alike at one time, so no cutoff parts them.")
    if method == "hothorn_lausen":
        scores = np.round((scores - scores.min()) * rows.n / np.ptp(scores))
    splits = Splits(scores, below)
    statistics = splits.statistics(scores)
    best = int(statistics.argmax())
    largest = float(statistics[best])

    if method == "permutation":
        p_value = splits.permutation_p_value(largest, stream, n_sim, n_jobs, like_maxstat=like is not None)
    elif method == "hothorn_lausen":
        p_value = splits.exact_bound(largest, like_maxstat=like is not None)
    else:
        found = splits.bonferroni(largest) if method == "lausen_1994" else brownian(largest, min_share, max_share)
        # Far from the tail either formula can leave the range that a maximum of normal variables allows.
        p_value = min(max(found, normal_p_value(largest)), 1.0)
    return BestCutoff(
        f"Maximally selected log-rank statistic, by {_METHODS[method]}",
        largest,
        p_value,
        cutoff=float(values[below[best] - 1]),
        n_above=rows.n - int(below[best]),
        _cutoffs=values[below - 1],
        _statistics=statistics,
        n=rows.n,
        n_omitted=rows.n_omitted,
        seed=stream.seed if method == "permutation" else None,
    )


def _log_rank_scores(surv: Surv) -> Floats:
    """Events less the cumulative hazard. As in Hothorn and Lausen (2003), tied rows all take their last rank."""
    step = LifeTable(surv.time).step
    later = len(step) - np.bincount(step).cumsum()
    scores: Floats = surv.status - np.cumsum(np.bincount(step, surv.status) / (later + 1))[step]
    return scores
