"""The bootstrap of a user's own statistic, with the resamples and limits of R's boot package."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import (
    as_floats,
    check_choice,
    check_fraction,
    check_rows,
    check_whole,
    common_index,
    split_rows,
)
from pyimpl.core.errors import NOTES, InputError, concerning, listing, plural, suggestion, warn
from pyimpl.core.plans import MAX_REPLICATES, Block, Plan, block_size
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.replicates import Scores, check_jobs, describe_failures, in_order, run_replicates
from pyimpl.core.results import Estimate, EstimateTable, Part, RowResult, normal_quantile
from pyimpl.core.types import Column, Floats, Ints, Jobs
from pyimpl.validation.boot_limits import bca_tails, ordered_values, reach_the_ends, regression_influence

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Interval = Literal["percentile", "basic", "normal", "bca"]
MAX_DRAWN_ROWS = 500_000_000
_INTERVALS = {"percentile": "percentile", "basic": "basic", "normal": "normal", "bca": "BCa"}
_ROUNDING = 1e-14
_ONLY = "statistic"


class PlanByRow(Plan):
    """boot draws the first row of every resample, then the second of each, and so on: all must be drawn at once."""

    @property
    def strata(self) -> list[Ints]:
        return [np.arange(self.n)] if self.groups is None else list(self.groups)

    def _samples(self, stream: RandomStream, size: int) -> Iterator[Ints]:
        drawn, step = np.empty((self.n, self.size), np.min_scalar_type(self.n)), block_size(self.size)
        for rows in self.strata:
            for part in np.split(rows, range(step, len(rows), step)):
                picks = stream.indices(len(rows), len(part) * self.size, replace=True) if len(rows) > 1 else [0]
                drawn[part] = rows[picks].reshape(len(part), -1)
        for first in range(0, self.size, size):
            yield from drawn[:, first : first + size].T.astype(np.intp, order="C")


@dataclass(frozen=True, eq=False)
class UserStatistic:
    """A user's function with its data. `names` are those of the quantities that it gives for all rows."""

    function: Callable[..., Any]
    data: Any
    vectorized: bool
    names: tuple[Hashable, ...] = ()

    def observed(self) -> dict[Hashable, Floats]:
        """Each quantity's value for all rows."""
        whole = Block.whole(len(self.data))
        if self.vectorized:
            return _as_named(self.function(self.data.copy(), whole.training), 1)
        return _as_named(self.function(self._sample(whole.rows[0])), None)

    def score(self, block: Block) -> Scores:
        """A line holds the number of its replicate, and then the quantities."""
        size, tallies, failures = len(block.rows), Counter[str](), dict[int, str]()
        lines = np.empty((size, 1 + len(self.names)))
        lines[:, 0] = block.first + np.arange(size)
        with _collected_warnings() as notes, np.errstate(all="ignore"):
            for line in range(1 if self.vectorized else size):
                notes.clear()
                try:
                    if self.vectorized:
                        lines[:, 1:] = self._in_order(self.function(self.data.copy(), block.training), size)
                    else:
                        lines[line, 1:] = self._in_order(self.function(self._sample(block.rows[line])), None)
                except (ValueError, ArithmeticError, LookupError) as error:
                    failed = range(size) if self.vectorized else [line]
                    failures |= dict.fromkeys(failed, f"{type(error).__name__}: {error}")
                else:
                    if notes:
                        tallies.update(notes)
        return Scores(np.delete(lines, list(failures), axis=0), failures, tallies)

    def _sample(self, rows: Ints) -> Any:
        if isinstance(self.data, np.ndarray):
            return self.data[rows]
        if isinstance(self.data, pd.Series):
            # Its own `take` spends most of its time on the index.
            values = self.data.to_numpy() if isinstance(self.data.dtype, np.dtype) else self.data.array
            return pd.Series(values[rows], dtype=self.data.dtype, name=self.data.name, copy=False)
        sample = self.data.take(rows)
        sample.index = pd.RangeIndex(len(sample))
        return sample

    def _in_order(self, found: Any, size: int | None) -> Floats | float:
        """What the function returned, as (samples, quantities)."""
        if size is None and isinstance(found, float) and self.names == (_ONLY,):
            return found
        named = _as_named(found, size)
        if named.keys() != set(self.names):
            raise InputError("The statistic gave other quantities than for all rows.")
        return np.array([named[name] for name in self.names]).T


@dataclass(frozen=True, eq=False)
class StatisticDraws:
    """A statistic's `estimate` (quantities,) and its `values` (replicates, quantities), and the limits from them."""

    statistic: UserStatistic
    plan: PlanByRow
    estimate: Floats
    values: Floats
    n_jobs: Jobs

    def table(self, interval: str, level: float) -> pd.DataFrame:
        rows = [self._row(column, interval, level) for column in range(len(self.estimate))]
        return pd.DataFrame(rows, list(self.statistic.names), ["estimate", "bias", "se", "lower", "upper"])

    def _row(self, column: int, interval: str, level: float) -> list[float]:
        name, estimate, values = self.statistic.names[column], self.estimate[column], self.values[:, column]
        return _limits(name, estimate, values, interval, level, lambda: self._influence(column))

    def _influence(self, column: int) -> Floats:
        """As `empinf`: by regression if there are as many resamples as rows, and otherwise by the jackknife."""
        finite, found = np.isfinite(self.values[:, column]), None
        if finite.sum() >= self.plan.n:
            counts = np.concatenate([block.training for block in self.plan.blocks()])
            found = regression_influence(self.values[finite, column], counts[finite], self.plan.strata)
        return self._jackknife[:, column] if found is None else found

    @cached_property
    def _jackknife(self) -> Floats:
        n, size = self.plan.n, block_size(self.plan.n)
        blocks = (
            Block(first, n, [np.delete(np.arange(n), row) for row in range(first, min(first + size, n))], True)
            for first in range(0, n, size)
        )
        lines = np.concatenate([scores.values for scores in in_order(self.statistic.score, blocks, self.n_jobs)])
        influence = self.estimate - _in_place(lines, n)
        for rows in self.plan.strata:
            influence[rows] = (len(rows) - 1) * influence[rows] if len(rows) > 1 else 0
        return influence


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(EstimateTable, RowResult):
    """The result of `boot`. `result["name"]` is one quantity.

    Attributes:
        table: The estimate, bias, se, lower and upper of each quantity.
        interval: The kind of the limits.
        level: Their confidence level.
        resamples: The statistic, its data and its values.
    """

    table: pd.DataFrame
    interval: str
    level: float
    resamples: StatisticDraws

    @property
    def replicates(self) -> pd.DataFrame:
        """The quantities in each resample, which is boot's `t`. One in which the statistic failed is NaN."""
        return pd.DataFrame(self.resamples.values, columns=self.table.index, copy=True)

    def limits(self, interval: Interval, *, level: float | None = None) -> pd.DataFrame:
        """Other limits from the same resamples: `boot.ci`.

        Parameters:
            interval: "percentile", "basic", "normal" or "bca".
            level: The confidence level, by default that of the result.

        Returns:
            A table like that of `to_frame`.
        """
        check_choice(interval, _INTERVALS, "interval")
        return self.resamples.table(interval, self.level if level is None else check_fraction(level, "level"))

    def plot(self, ax: Axes | None = None, *, quantity: Hashable | None = None) -> Axes:
        """A histogram of one quantity's replicates, with its estimate and limits.

        Parameters:
            ax: The axes to draw on. By default, those of a new figure.
            quantity: Its name. By default, the first.

        Returns:
            The axes.
        """
        from pyimpl.plots.replicates import plot_replicates

        name: Any = self.table.index[0] if quantity is None else quantity
        return plot_replicates(self[name], self.replicates[name].to_numpy(), ax, name=str(name), limits=self._kind)

    @property
    def _kind(self) -> str:
        return f"{100 * self.level:g}% {_INTERVALS[self.interval]} limits"

    def _parts(self) -> Iterable[Part]:
        return f"{self._rows()}; {self._kind} from {self.resamples.plan}", self.table


def boot(
    data: Any,
    statistic: Callable[..., Any],
    *,
    strata: Column | str | None = None,
    interval: Interval = "percentile",
    vectorized: bool = False,
    n_boot: int = 2000,
    seed: int | None = None,
    level: float = 0.95,
    n_jobs: Jobs = None,
) -> Bootstrap:
    """The bootstrap of any statistic, as `boot::boot` and `boot.ci`, with their numbers for the same seed.

    A resample in which the statistic fails, or is not finite, is left out with a warning that counts them.

    Parameters:
        data: A table, a column or an array, whose rows are resampled. Missing values reach the statistic.
        statistic: From a resample, with its rows numbered from 0, to a number, a sequence, a Series or a dict.
        strata: A column, or its name. Each resample keeps the number of rows in each stratum.
        interval: "percentile"; "basic", which reflects those limits about the estimate; "normal", which is centred on
            the estimate less its bias; or "bca", which is bias-corrected and accelerated.
        vectorized: Call `statistic(data, counts)` for many resamples at once, which is far faster. `counts` says how
            often each row is in each, (resamples, rows). Each quantity then has a value, or line, for each resample.
        n_boot: The number of resamples.
        seed: R's `set.seed`. If None, one is drawn and kept in the result.
        level: The confidence level.
        n_jobs: The number of workers, -1 for one per processor, or "auto". It changes no number.

    Returns:
        Each quantity with its bias, standard error and limits, and its value in each resample.

    Examples:
        >>> from pyimpl import load_dataset
        >>> found = boot(load_dataset("aSAH").age, np.mean, interval="bca", seed=1)
        >>> round(found["statistic"].value, 1), found.replicates.shape
        (51.1, (2000, 1))
    """
    check_choice(interval, _INTERVALS, "interval")
    check_choice(vectorized, (False, True), "vectorized")
    level, n_boot = check_fraction(level, "level"), check_whole(n_boot, "n_boot", low=2, high=MAX_REPLICATES)
    if not callable(statistic):
        raise InputError(f"statistic must be a function of a resample, not a {type(statistic).__name__}.", "statistic")
    data, n_jobs = _as_rows(data), check_jobs(n_jobs)
    plan = PlanByRow(len(data), n_boot, RandomStream(seed), groups=_read_strata(strata, data))
    if plan.n * n_boot > MAX_DRAWN_ROWS:
        raise InputError(
            f"{n_boot:,} resamples of {plan.n:,} rows are past the limit of {MAX_DRAWN_ROWS:,} rows in all. "
            "Ask for fewer.",
            "n_boot",
        )
    measure = UserStatistic(statistic, data, vectorized)
    observed = measure.observed()
    measure = replace(measure, names=tuple(observed))
    done = run_replicates(measure.score, plan, n_jobs=n_jobs, may_fail=0.5)
    if done.failures:
        reasons = describe_failures(done.failures)
        warn(f"{done.failures.total():,} of {n_boot:,} resamples failed, and were left out: {reasons}")
    if done.tallies:
        warn(f"In the resamples, the statistic warned: {describe_failures(done.tallies)}")
    for name, count in zip(observed, (~np.isfinite(done.values[:, 1:])).sum(axis=0).tolist(), strict=True):
        if count:
            warn(f"{name!r} is not finite in {count:,} of {n_boot:,} resamples, which were left out of its limits.")
    resamples = StatisticDraws(
        measure, plan, np.concatenate([*observed.values()]), _in_place(done.values, n_boot), n_jobs
    )
    table = resamples.table(interval, level)
    return Bootstrap(table, interval, level, resamples, n=plan.n, n_omitted=0, seed=plan.seed)


def replicate_limits(
    estimate: float,
    replicates: Column,
    interval: Interval = "percentile",
    *,
    counts: Any = None,
    strata: Column | None = None,
    level: float = 0.95,
) -> Estimate:
    """The limits of `boot.ci`, from replicates that were computed elsewhere.

    Parameters:
        estimate: The statistic in all rows.
        replicates: Its value in each resample. Those that are not finite are left out.
        interval: "percentile", "basic", "normal" or "bca", as in `boot`.
        counts: For "bca", how often each row is in each resample, (resamples, rows), as from `boot.array`. There must
            be at least as many resamples as rows.
        strata: For "bca", each row's stratum, if the resamples kept their sizes.
        level: The confidence level.

    Returns:
        The estimate, with its standard error and limits.

    Examples:
        >>> found = replicate_limits(50, range(1, 100), level=0.9)
        >>> round(found.lower), round(found.upper)
        (5, 95)
    """
    check_choice(interval, _INTERVALS, "interval")
    values, level = as_floats(replicates, "replicates"), check_fraction(level, "level")
    for name, given in {"counts": counts, "strata": strata}.items():
        if given is not None and interval != "bca":
            raise InputError(f'{name} is for interval="bca" alone.', name)

    def influence() -> Floats:
        drawn, finite = np.asarray(counts, dtype=float), np.isfinite(values)
        if drawn.ndim != 2 or len(drawn) != len(values) or not (drawn >= 0).all():
            raise InputError(
                "BCa limits need counts, with a line for each replicate and a column for each row.", "counts"
            )
        groups = [np.arange(drawn.shape[1])] if strata is None else split_rows(strata, "strata")
        if sum(map(len, groups)) != drawn.shape[1]:
            raise InputError("strata must have a value for each column of counts.", "strata")
        if (found := regression_influence(values[finite], drawn[finite], groups)) is None:
            raise InputError("BCa limits need at least as many finite replicates as rows.", "replicates")
        return found

    value, _, se, lower, upper = map(float, _limits(_ONLY, float(estimate), values, interval, level, influence))
    return Estimate(value, se, lower, upper)


def _limits(
    name: Hashable, estimate: float, values: Floats, interval: str, level: float, influence: Callable[[], Floats]
) -> list[float]:
    """The estimate, its bias and standard error, and its limits."""
    values, tails = values[np.isfinite(values)], (1 + np.array([-level, level])) / 2
    if len(values) < 2 or not np.isfinite(estimate):
        warn(f"{name!r} is not finite in the data, or in nearly all resamples, so it has no limits.")
        return [estimate, *[np.nan] * 4]
    bias, se = values.mean() - estimate, values.std(ddof=1)
    if np.ptp(values) <= _ROUNDING * np.abs(values).max():
        warn(f"{name!r} is the same in every resample, so it has no limits.")
        return [estimate, bias, se, np.nan, np.nan]
    if interval == "normal":
        return [estimate, bias, se, *(estimate - bias + normal_quantile(level) * np.array([-se, se]))]
    if interval == "bca" and np.isnan(tails := bca_tails(estimate, values, influence(), tails)).any():
        warn(
            f"{name!r} has no BCa limits: all resamples lie on one side of it, or the influence of the rows on it "
            "cannot be measured. Use another interval."
        )
        return [estimate, bias, se, np.nan, np.nan]
    if reach_the_ends(len(values), tails):
        warn(f"A limit of {name!r} is the most extreme of {len(values):,} resamples. Raise n_boot.")
    limits = ordered_values(values, tails)
    return [estimate, bias, se, *(2 * estimate - limits[::-1] if interval == "basic" else limits)]


def _as_rows(data: Any) -> Any:
    """A copy, since BCa limits may need the rows again."""
    if not isinstance(data, pd.DataFrame | pd.Series | np.ndarray | list | tuple):
        raise InputError(f"data must be a DataFrame, a Series or an array, not a {type(data).__name__}.", "data")
    rows = np.array(data) if isinstance(data, list | tuple) else data.copy()
    if rows.ndim == 0 or len(rows) < 2:
        raise InputError("data must have two rows or more, or there is nothing to resample.", "data")
    check_rows(len(rows), "data")
    return rows


def _read_strata(strata: Column | str | None, data: Any) -> list[Ints] | None:
    if strata is None:
        return None
    if isinstance(strata, str):
        if not isinstance(data, pd.DataFrame):
            raise InputError("strata= can name a column only if data is a DataFrame. Pass the column.", "strata")
        if strata not in data:
            raise InputError(f"data has no column {strata!r}. {suggestion(strata, data.columns)}", "strata")
    labels = data[strata] if isinstance(strata, str) else strata
    with concerning("strata"):
        groups = split_rows(labels, "strata")
        common_index({"data": data, "strata": labels})
    return groups


def _as_named(found: Any, size: int | None) -> dict[Hashable, Floats]:
    """What a statistic returned, by quantity. `size` is the number of resamples that a vectorized one was given."""
    labelled = isinstance(found, Mapping | (pd.Series if size is None else pd.DataFrame))
    if labelled:
        names, found = list(found.keys()), [value for _, value in found.items()]
    try:
        values = np.asarray(float(found) if isinstance(found, Estimate) else found, dtype=np.float64)
    except (TypeError, ValueError):
        values = np.empty(0)
    if size is None:
        values = np.atleast_1d(values)[..., None]
    elif not labelled:
        values = np.atleast_2d(values.T)
    if found is None or not values.size or values.shape[1:] != (size or 1,):
        each = "" if size is None else f", for each of the {plural(size, 'line')} of counts"
        raise InputError(f"statistic must return a number, or a sequence, Series or dict of them{each}.", "statistic")
    if not labelled:
        names = [_ONLY] if len(values) == 1 else list(range(len(values)))
    if len(set(names)) < len(names):
        raise InputError(f"statistic gave two quantities the same name: {listing(names)}.", "statistic")
    return dict(zip(names, values, strict=True))


def _in_place(lines: Floats, size: int) -> Floats:
    """Numbered lines, each at its number. Those that are absent are NaN."""
    values = np.full((size, lines.shape[1] - 1), np.nan)
    values[lines[:, 0].astype(np.intp)] = lines[:, 1:]
    return values


@contextmanager
def _collected_warnings() -> Iterator[list[str]]:
    notes: list[str] = []
    token = NOTES.set(notes)
    try:
        yield notes
    finally:
        NOTES.reset(token)
