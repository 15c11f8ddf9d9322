"""The one result of every estimator: estimates at several horizons, and the band that holds at all of them at once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.arrays import quantiles
from pyimpl.core.columns import as_numbers, check_whole
from pyimpl.core.errors import InputError, listing
from pyimpl.core.plans import MAX_REPLICATES
from pyimpl.core.random_stream import RandomStream, as_normals
from pyimpl.core.replicates import check_jobs
from pyimpl.core.resampling import simulate
from pyimpl.core.results import Estimate, EstimateTable, Part, RowResult, normal_quantile
from pyimpl.core.small_samples import FEWEST, area_limits, too_few
from pyimpl.core.types import Floats, Jobs
from pyimpl.time_dependent.estimator import Definition, HorizonCurve, Like

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Limits = Literal["influence function", "bootstrap", "posterior"] | None

_MAX_HORIZONS = 1000
_MAX_NORMALS = 200_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Band(EstimateTable):
    """Limits that hold at all horizons at once: those at each one, with another multiple in place of 1.96.

    Attributes:
        critical_value: That multiple of the standard error.
        level: The confidence level.
        n_sim: The number of simulated errors.
        seed: That of the simulation.
    """

    critical_value: float
    level: float
    n_sim: int
    seed: int

    def _parts(self) -> Iterable[Part]:
        band = f"{100 * self.level:g}% simultaneous band: {self.critical_value:.4g} standard errors"
        return f"{band}, from {self.n_sim:,} simulations (seed {self.seed})", self.table


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OverTime(EstimateTable, RowResult):
    """What a time-dependent AUC and a difference of two share. `result[horizon]` is one `Estimate`.

    Attributes:
        follow_up: The outcome of the rows that were used, under their labels.
        limits: Where the limits come from, or None if there are none.
        sizes: The effective numbers of cases and controls, by which a small sample gets wider limits.
        influence: The influence function of each row at each horizon, if the limits come from it.
        replicates: Otherwise the resamples, or the draws from the posterior.
        level: The confidence level.
        like: The R package that was followed, if any.
    """

    follow_up: pd.DataFrame
    limits: Limits
    sizes: pd.DataFrame
    influence: pd.DataFrame | None
    replicates: pd.DataFrame
    level: float
    like: Like

    def __getitem__(self, horizon: Any) -> Estimate:
        if horizon not in self.table.index:
            raise KeyError(f"There is no horizon {horizon!r}. The horizons are {listing(self.horizons.tolist(), 20)}.")
        return super().__getitem__(horizon)

    @property
    def horizons(self) -> Floats:
        """The horizons, in the order given."""
        return self.table.index.to_numpy(copy=True)

    def correlation(self) -> pd.DataFrame:
        """The correlation of the estimates between horizons. It is NaN at one whose standard error is 0."""
        if self.influence is None and len(self.replicates) < 2:
            raise InputError("This needs standard errors, and the result has none. Compute it without n_boot=0.")
        if len(self.table) > _MAX_HORIZONS:
            raise InputError(f"This takes at most {_MAX_HORIZONS:,} horizons, not {len(self.table):,}. Choose fewer.")
        return (self.replicates if self.influence is None else self.influence).corr()

    def band(self, *, n_sim: int | None = None, seed: int | None = None, n_jobs: Jobs = None) -> Band:
        """Limits that hold at all the horizons at once, from the simulated largest standardised error.

        The errors are drawn from their joint normal distribution. With `like="timeROC"` the influence functions are
        multiplied by the normal numbers that its `confint` draws.

        Parameters:
            n_sim: The number of draws: by default 20,000, or 2,000 with `like="timeROC"`.
            seed: As in R's `set.seed`. By default the result's own.
            n_jobs: The number of workers, -1 for one per processor, or "auto" for that if the run proves long. It
                changes no number.

        Returns:
            The table with the wider limits, and their `critical_value`.
        """
        correlation, table = self.correlation().to_numpy(), self.table
        stream = RandomStream(self.seed if seed is None else seed)
        n_sim = (2000 if self.like == "timeROC" else 20_000) if n_sim is None else n_sim
        n_sim = check_whole(n_sim, "n_sim", low=100, high=MAX_REPLICATES)
        varies = (table["se"] > 0).to_numpy() & ~np.isnan(np.diag(correlation))
        critical, n_jobs = normal_quantile(self.level), check_jobs(n_jobs)
        if self.like == "timeROC" and self.influence is not None and varies.any():
            by_time = self.influence.to_numpy()[np.argsort(self.follow_up["time"].to_numpy(), kind="stable")]
            loadings = by_time[:, varies] / (self.n * table["se"].to_numpy()[varies])
            critical = _largest_error(loadings, stream, n_sim, self.level, n_jobs)
        elif varies.sum() > 1:
            # The symmetric root is the one that does not turn on the signs of the eigenvectors.
            variances, axes = np.linalg.eigh(correlation[varies][:, varies])
            root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
            critical = max(critical, _largest_error(root, stream, n_sim, self.level, n_jobs))
        table = _with_limits(table["estimate"].to_numpy(), table["se"].to_numpy(), critical).set_axis(table.index)
        if not self.like:
            # Percentiles can lie further out on one side.
            table = self._widened(table, critical)
            table = table.assign(
                lower=np.minimum(table["lower"], self.table["lower"]),
                upper=np.maximum(table["upper"], self.table["upper"]),
            )
        return Band(table, critical, self.level, n_sim, stream.seed)

    def _widened(self, table: pd.DataFrame, multiple: float) -> pd.DataFrame:
        """Normal limits, replaced where the sample cannot bear them."""
        return area_limits(table, self.sizes["cases"].to_numpy(), self.sizes["controls"].to_numpy(), multiple)

    def describe(self, rows: str | None = None) -> str:
        """The rows that were used, and where the limits come from.

        Parameters:
            rows: Words in place of the count of rows.

        Returns:
            A line or two of text.
        """
        rows = rows or self._rows()
        if self.limits is None:
            return rows
        draws = f"{len(self.replicates):,} {'resamples' if self.limits == 'bootstrap' else 'posterior draws'}"
        source = "the influence function" if self.influence is not None else f"{draws} (seed {self.seed})"
        text = f"{rows}; {100 * self.level:g}% {'credible ' if self.limits == 'posterior' else ''}limits from {source}"
        few = too_few(self.sizes.to_numpy().min(axis=1))
        if few.any() and not self.like:
            text += f"\nNo limits at {listing(self.horizons[few].tolist())}: fewer than {FEWEST} cases or controls"
        return text


@dataclass(frozen=True, eq=False, repr=False)
class TimeROC(OverTime):
    """The AUC at each horizon: `result[horizon]` is one `Estimate`, and `to_frame()` is all.

    Attributes:
        estimator: Its name, as `time_roc` takes it.
        title: Its name in words.
        definition: Who the cases and the controls are.
        settings: The estimator's options as they were used, defaults included.
        curves: The arrays behind `curve`, for each horizon.
        accuracy: With a `cutoff`, the measures at it, by horizon.
        concordance: The AUC integrated up to each horizon, where the estimator gives it.
        diagnostics: The estimator's own checks, if it has any.
        n_failed: The number of resamples with no estimate at some horizon.
        n_diverging: The number of resamples in which a model had an infinite coefficient.
    """

    estimator: str
    title: str
    definition: Definition
    settings: Mapping[str, object]
    curves: Sequence[HorizonCurve]
    accuracy: pd.DataFrame | None
    concordance: pd.DataFrame | None
    diagnostics: pd.DataFrame | None
    n_failed: int
    n_diverging: int

    def curve(self, horizon: float) -> pd.DataFrame:
        """The ROC curve at one horizon.

        Parameters:
            horizon: One of the result's.

        Returns:
            Each threshold, with the sensitivity and specificity of a marker above it.
        """
        horizons = self.horizons.tolist()
        if horizon not in horizons:
            raise InputError(
                f"horizon must be one of the result's ({listing(horizons, 20)}), not {horizon!r}.", "horizon"
            )
        return pd.DataFrame(self.curves[horizons.index(horizon)]._asdict())

    def plot(self, ax: Axes | None = None, *, label: str | None = None, band: bool = False) -> Axes:
        """The AUC over time with its limits. For a single horizon, its curve.

        Parameters:
            ax: The axes to draw on, by default those of a new figure.
            label: The name of this result in the legend.
            band: Whether to add the limits that hold at all horizons at once.

        Returns:
            The axes.
        """
        from pyimpl.plots.time_roc import plot_over_time

        if len(self.table) == 1:
            return self.plot_curve(ax=ax, label=label)
        return plot_over_time(self.table, self.band().table if band else None, ax, label, self.level)

    def plot_curve(self, horizons: Any = None, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """The ROC curves.

        Parameters:
            horizons: One of the result's or several, by default all.
            ax: The axes to draw on, by default those of a new figure.
            label: The name of this result in the legend.

        Returns:
            The axes.
        """
        from pyimpl.plots.time_roc import plot_curves

        chosen = self.horizons if horizons is None else as_numbers(horizons, "horizons")
        return plot_curves({horizon: self.curve(horizon) for horizon in chosen.tolist()}, self.table, ax, label)

    @property
    def method(self) -> str:
        """The definition, the estimator and its settings, in words."""
        settings = [f"{name}: {_text(value)}" for name, value in self.settings.items()]
        details = "; ".join([self.estimator, *settings, *([f"like {self.like}"] if self.like else [])])
        return f"{self.definition}, by {self.title} ({details})"

    def _parts(self) -> Iterable[Part]:
        text = f"Time-dependent AUC, {self.method}\n{self.describe()}"
        if self.n_failed or self.n_diverging:
            text += f"\nResamples with no estimate: {self.n_failed:,}; "
            text += f"with an infinite coefficient: {self.n_diverging:,}"
        yield from (text, self.table)
        for caption, table in (
            ("Accuracy of a marker above the cut-off:", self.accuracy),
            ("Concordance up to each horizon:", self.concordance),
            ("Diagnostics:", self.diagnostics),
        ):
            if table is not None:
                yield from (caption, table)


def normal_table(estimate: Floats, influence: Floats, level: float) -> pd.DataFrame:
    """Estimates (Q,) with the standard errors and the limits that their influence functions (Q, n) give."""
    se = np.array([line.std(ddof=1) for line in influence]) / np.sqrt(influence.shape[1])
    return _with_limits(estimate, se, normal_quantile(level))


def _with_limits(estimate: Floats, se: Floats, multiple: float) -> pd.DataFrame:
    lower, upper = estimate + np.outer([-multiple, multiple], se)
    return pd.DataFrame({"estimate": estimate, "se": se, "lower": lower, "upper": upper})


def _largest_error(loadings: Floats, stream: RandomStream, n_sim: int, level: float, n_jobs: Jobs) -> float:
    """The quantile of the largest absolute element of z @ loadings, for standard normal z."""
    n = len(loadings)
    if n * n_sim > _MAX_NORMALS:
        raise InputError(
            f"This band would draw {n_sim:,} times {n:,} normal numbers, and the limit is {_MAX_NORMALS:,}. "
            'Lower n_sim; or leave out like="timeROC", whose band draws one for each row.',
            "n_sim",
        )
    largest = simulate(lambda u: np.abs(as_normals(u) @ loadings).max(axis=1), stream, n_sim, 2 * n, n_jobs)
    return float(quantiles(largest, [level])[0])


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    return f"{value:.6g}" if isinstance(value, float) else str(value)
