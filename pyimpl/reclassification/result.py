"""What NRI and IDI results share, and the resampling that fills it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import check_choice, check_fraction
from pyimpl.core.errors import InputError, warn
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.replicates import check_jobs
from pyimpl.core.resampling import bootstrap, check_replicates, ones, percentile_table
from pyimpl.core.results import EstimateTable, HypothesisTest, RowResult
from pyimpl.core.small_samples import FEWEST
from pyimpl.core.types import Floats, Jobs
from pyimpl.reclassification.risks import RiskPair


@dataclass(frozen=True, eq=False, repr=False)
class Reclassification(EstimateTable, RowResult):
    """What NRI and IDI results share.

    Attributes:
        table: The estimates, with their standard errors and limits.
        horizon: That of a survival outcome, or None.
        refitted: Whether both models were fitted anew in each resample.
        level: The confidence level.
        n_competing: The number of non-events that had a competing event by the horizon.
        n_failed: The number of resamples with no estimate.
        n_diverging: The number in which a refit had no finite maximum. They have failed too, unless like nricens.
        likelihood_ratio: The test of two nested fits, or None.
        n: The number of rows used.
        n_omitted: The number of incomplete rows left out.
        seed: That of the resamples.
    """

    _index: pd.Index[Any]
    _by_row: dict[str, Any]
    _replicates: dict[str, Floats]
    horizon: float | None
    refitted: bool
    level: float
    n_competing: int
    n_failed: int
    n_diverging: int
    likelihood_ratio: HypothesisTest | None

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Each patient's old and new risk, and status: "event", "nonevent" or "censored" (before the horizon)."""
        status = pd.Categorical.from_codes(self._by_row["status"], pd.Index(["event", "nonevent", "censored"]))
        return pd.DataFrame(self._by_row | {"status": status}, self._index)

    @cached_property
    def replicates(self) -> pd.DataFrame:
        """The estimates in each resample."""
        return pd.DataFrame(self._replicates)

    @property
    def n_events(self) -> int:
        """The number of rows with the event, by the horizon if there is one."""
        return int((self.rows["status"] == "event").sum())

    @property
    def n_nonevents(self) -> int:
        """The number of rows known not to have had it."""
        return int((self.rows["status"] == "nonevent").sum())

    def percentile_test(self, row: str | None = None) -> HypothesisTest:
        """The test of no improvement by survIDINRI's rule: twice the share of the resamples on the far side of 0.

        Resamples at 0 count too. For nested fits the p-value is no smaller than that of their likelihood ratio test.

        Parameters:
            row: A row of the table, by default the first.

        Returns:
            The two-sided test, whose statistic is the estimate. Its p-value has steps of 2 / n_boot, and may be 0.
        """
        estimate = self[row := str(self.table.index[0]) if row is None else row].value
        if len(values := self.replicates[row].dropna()) < 2:
            raise InputError("This test needs resamples. Compute the result with n_boot=1000.", "n_boot")
        method, p_value = f"Percentile test of {row}", self._two_sided(estimate, values.to_numpy())
        if self.likelihood_ratio is not None and self.likelihood_ratio.p_value > p_value:
            method, p_value = f"{method}, limited by the likelihood ratio test", self.likelihood_ratio.p_value
        return HypothesisTest(method, estimate, np.nan if np.isnan(self[row].lower) else p_value)

    def _two_sided(self, estimate: float, replicates: Floats) -> float:
        return min(2 * float((np.sign(estimate) * replicates <= 0).mean()), 1)

    def _replicated(self) -> str:
        how = "models refitted" if self.refitted else "risks fixed"
        return f"{len(self.replicates):,} resamples ({how}, seed {self.seed})"

    def _z_test(self, row: str, variance: str | None, errors: Mapping[str, float]) -> HypothesisTest:
        """`errors` are the standard errors that hold without censoring, by the name of their variance."""
        choices = [*(errors if self.horizon is None else ()), "bootstrap"]
        check_choice(kind := choices[0] if variance is None else variance, choices, "variance")
        if kind == "bootstrap" and len(self.replicates) < 2:
            raise InputError(
                "This test needs the bootstrap standard error. Compute the result with n_boot=1000.", "n_boot"
            )
        test = HypothesisTest.normal(
            f"z test of {row}, {kind} variance", self[row].value, errors.get(kind, self[row].se)
        )
        # Nested fits differ only if the added terms matter, so no test may claim more than the test of those does.
        if variance or self.likelihood_ratio is None or not (p_value := self.likelihood_ratio.p_value) > test.p_value:
            return test
        z = float(np.copysign(special.ndtri(p_value / 2), test.statistic))
        return HypothesisTest(f"{test.method}, limited by the likelihood ratio test", z, p_value)

    def _describe(self) -> str:
        text = f"{self._rows()}: {self.n_events:,} events, {self.n_nonevents:,} non-events"
        if self.horizon is not None:
            text += f", {self.n - self.n_events - self.n_nonevents:,} censored before {self.horizon:g}"
        if self.n_competing:
            text += f"\n{self.n_competing:,} of the non-events had a competing event"
        if len(self.replicates):
            text += f"\n{100 * self.level:g}% limits from {self._replicated()}"
            if min(self.n_events, self.n_nonevents) < FEWEST and self.table["lower"].isna().any():
                text += f"; none from fewer than {FEWEST} events or non-events"
        if self.n_failed or self.n_diverging:
            text += (
                f"\nResamples with no estimate: {self.n_failed:,}; with an infinite coefficient: {self.n_diverging:,}"
            )
        return text


def resample(
    pair: RiskPair,
    statistic: Callable[[Floats, Floats, Floats], Floats],
    names: list[str],
    n_boot: int,
    seed: int | None,
    level: float,
    n_jobs: Jobs,
) -> dict[str, Any]:
    """The fields of a Reclassification of statistic(counts, old, new), with percentile limits."""
    n_boot, level, n = check_replicates(n_boot), check_fraction(level, "level"), len(pair.index)
    # nricens picks row floor(n u) for a uniform u, as sample() did before R 3.6.
    stream = RandomStream(seed, sample_kind="rounding")
    old, new, _ = pair.risks(ones(n))

    def scored(counts: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            old, new, diverging = pair.risks(counts)
            failed = np.isnan(old + new).any(axis=1) | (diverging & (not pair.keeps_diverging))
            return np.column_stack([np.where(failed[:, None], np.nan, statistic(counts, old, new)), diverging])

    with np.errstate(divide="ignore", invalid="ignore"):
        estimate = statistic(ones(n), old, new)
    check_jobs(n_jobs)
    values = bootstrap(scored, stream, n, n_boot, n_jobs=n_jobs)[1] if n_boot else np.empty((0, len(names) + 1))
    n_failed, n_diverging = int(np.isnan(values[:, 0]).sum()), int(values[:, -1].sum())
    if lacking := n_failed - (0 if pair.keeps_diverging else n_diverging):
        warn(f"{lacking:,} of {n_boot:,} resamples lack events or non-events, and are left out of the limits.")
    if n_diverging:
        fate = "As in nricens, they are kept" if pair.keeps_diverging else "They are left out of the limits"
        warn(f"In {n_diverging:,} of {n_boot:,} resamples a refit has an infinite coefficient. {fate}.")
    is_event, is_nonevent = pair.known_status()
    return {
        "table": percentile_table(estimate[0], values[:, :-1], names, level=level, quantile_type=2),
        "_index": pair.index,
        "_by_row": {"old": old[0], "new": new[0], "status": 2 - 2 * is_event - is_nonevent},
        "_replicates": dict(zip(names, values[:, :-1].T, strict=True)),
        "horizon": pair.horizon,
        "refitted": pair.refitted,
        "level": level,
        "n": n,
        "seed": stream.seed,
        "n_omitted": pair.n_omitted,
        "n_competing": int(pair.competing.competing.sum()) if pair.competing else 0,
        "n_failed": n_failed,
        "n_diverging": n_diverging,
        "likelihood_ratio": pair.likelihood_ratio,
    }
