"""The Kaplan-Meier curve."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_numbers, check_choice, check_fraction
from pyimpl.core.errors import InputError, listing
from pyimpl.core.inputs import survival_rows
from pyimpl.core.resampling import ones
from pyimpl.core.results import Estimate, describe_rows, normal_quantile
from pyimpl.core.surv import ROUNDING, Surv, refuse_competing_risks
from pyimpl.core.types import NanPolicy
from pyimpl.kernels.life_table import LifeTable
from pyimpl.survival.curve_limits import LIMITS, Interval, covering

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_AT_START = {"survival": 1, "se": 0, "lower": 1, "upper": 1}


@dataclass(frozen=True, eq=False)
class KaplanMeier:
    """The result of `kaplan_meier`. `table` has one row per time of follow-up.

    With `beta_product`, those limits take the place of the `interval` ones wherever few patients decide the curve.
    """

    table: pd.DataFrame
    interval: str
    beta_product: bool
    level: float
    n: int
    n_omitted: int

    def at(self, times: Any, *, extend: bool = False) -> pd.DataFrame:
        """Survival, its standard error and its limits at `times`, in the order given.

        A time past the end of follow-up is an error, unless `extend` carries the last values forward.
        """
        steps = read_steps(self.table, _AT_START, times, extend=extend)
        return with_beta_product(steps, self.table, self.level) if self.beta_product else steps

    def at_risk(self, times: Any) -> pd.Series[int]:
        """How many are still followed at `times`."""
        wanted = as_numbers(times, "times")
        counts = np.append(self.table["at_risk"], 0)[self.table.index.searchsorted(wanted)]
        return pd.Series(counts, pd.Index(wanted, name="time"), name="at_risk")

    def quantile(self, probabilities: Any = (0.25, 0.5, 0.75)) -> pd.DataFrame:
        """The times by which those shares have had the event, as R's `quantile`; NaN if never reached.

        Where the curve is level at exactly that share, it is the middle of the level stretch.
        """
        shares = [check_fraction(share, "probabilities") for share in as_numbers(probabilities, "probabilities")]
        rows = [self._crossings(1 - share, to_end=True) for share in shares]
        return pd.DataFrame(rows, pd.Index(shares, name="probability"), ["estimate", "lower", "upper"])

    @property
    def median(self) -> Estimate:
        """The median that R prints. Unlike `quantile`, it takes the start of a stretch that ends the curve."""
        value, lower, upper = self._crossings(0.5, to_end=False)
        return Estimate(value, np.nan, lower, upper)

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """The curve with its limits, and a tick at each censoring. Pass the same `ax` to compare groups."""
        from pyimpl.plots.survival import plot_survival

        return plot_survival(self.table, self.at(self.table.index[0] / 2), ax, label)

    def __repr__(self) -> str:
        median = self.median
        value, lower, upper = (
            "not reached" if np.isnan(t) else f"{t:g}" for t in (median.value, median.lower, median.upper)
        )
        kind = f"{self.interval} and beta product" if self.beta_product else self.interval
        return (
            f"Kaplan-Meier curve: {describe_rows(self.n, self.n_omitted)}, {self.table['events'].sum():,} events\n"
            f"Median {value} ({100 * self.level:g}% {kind} interval: {lower} to {upper})"
        )

    def _crossings(self, height: float, *, to_end: bool) -> list[float]:
        times, crossings = self.table.index.to_numpy(), []
        for name in ("survival", "lower", "upper"):
            curve = self.table[name].to_numpy()
            reached, passed = times[curve < height + ROUNDING], times[curve < height - ROUNDING]
            if not reached.size:
                crossings.append(np.nan)
            else:
                end = passed[0] if passed.size else times[-1] if to_end else reached[0]
                crossings.append(float(reached[0] + end) / 2)
        return crossings


def kaplan_meier(
    surv: Surv,
    *,
    interval: Interval | None = None,
    level: float = 0.95,
    like: Literal["survfit"] | None = None,
    nan_policy: NanPolicy = "raise",
) -> KaplanMeier:
    """S(t), the product of 1 - events / at_risk over the times up to t, as `survfit(surv ~ 1)`.

    The standard error is Greenwood's, and there is none where the curve is 0. The limits at `level` are survfit's,
    symmetric in log S, except where those fall short: up to about the third event, and once few remain at risk. There
    they are the beta product limits, which without censoring are the exact binomial ones.

    `like="survfit"` gives survfit's limits throughout. So does naming an `interval`, which is R's `conf.type`.
    `nan_policy="omit"` leaves out the rows that lack a time or an event. The result has the curve and its quantiles.

    >>> kaplan_meier(Surv([1, 2, 2, 4], [1, 0, 1, 0])).at([1, 3]).survival.tolist()
    [0.75, 0.5]
    """
    interval, beta_product = read_interval(interval, like)
    level = check_fraction(level, "level")
    rows = survival_rows(surv, {}, nan_policy=nan_policy)
    refuse_competing_risks(rows.outcome, "The Kaplan-Meier curve")
    life, event, counts = LifeTable(rows.outcome.time), rows.outcome.event, ones(rows.n)
    at_risk, events, survival = (
        life.at_risk(counts)[0],
        life.totals(counts * event)[0],
        life.survival(counts, event)[0],
    )
    with np.errstate(all="ignore"):
        log_se = np.where(survival > 0, np.sqrt(np.cumsum(events / (at_risk * (at_risk - events)))), np.nan)
        margin = normal_quantile(level) * log_se
        lower, upper = (np.where(log_se == 0, 1, LIMITS[interval](survival, side * margin)) for side in (-1, 1))
    tallies = {"at_risk": at_risk, "events": events, "censored": life.totals(counts * ~event)[0]}
    curves = {
        "survival": survival,
        "se": survival * log_se,
        "lower": lower.clip(0),
        "upper": upper.clip(max=1),
    }
    if beta_product:
        curves |= covering(life.times, curves, life.times, tallies, level)
    table = pd.DataFrame(
        {name: tally.astype(int) for name, tally in tallies.items()} | curves,
        pd.Index(life.times, name="time"),
    )
    return KaplanMeier(table, interval, beta_product, level, rows.n, rows.n_omitted)


def read_interval(interval: Interval | None, like: str | None) -> tuple[Interval, bool]:
    """The scale of survfit's limits, and whether the beta product's take their place where they would fall short."""
    check_choice(interval, (None, *LIMITS), "interval")
    check_choice(like, (None, "survfit"), "like")
    return interval or "log", interval is None and like is None


def with_beta_product(steps: pd.DataFrame, table: pd.DataFrame, level: float) -> pd.DataFrame:
    """Points of the curve in `table`, by time, with the limits that `covering` gives them."""
    return steps.assign(**covering(steps.index.to_numpy(), steps, table.index.to_numpy(), table, level))


def read_steps(table: pd.DataFrame, at_start: dict[str, int], times: Any, *, extend: bool) -> pd.DataFrame:
    """Columns of a table by time, as step functions at `times`. `at_start` has their values before the first step."""
    wanted, observed = as_numbers(times, "times"), table.index
    if not extend and (late := wanted[wanted > observed[-1]]).size:
        raise InputError(
            f"No one is followed to {listing(late.tolist())}. Follow-up runs from {observed[0]:g} to "
            f"{observed[-1]:g}. Choose earlier times, or pass extend=True to carry the curve forward."
        )
    values = np.vstack([list(at_start.values()), table[list(at_start)]])[observed.searchsorted(wanted, side="right")]
    return pd.DataFrame(values, pd.Index(wanted, name="time"), list(at_start))
