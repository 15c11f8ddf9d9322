"""The difference between two markers' AUCs on the same rows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InputError, listing, warn
from pyimpl.core.progress import report
from pyimpl.core.resampling import percentile_table
from pyimpl.core.results import Part, normal_quantile
from pyimpl.core.small_samples import MANY, NO_ERROR, student_limits, student_p_value
from pyimpl.core.types import Floats
from pyimpl.time_dependent.result import OverTime, TimeROC, normal_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_ADJUSTED = 50
# There is an integral for each horizon, in as many dimensions, so each gets fewer points as they grow.
_INTEGRATION_WORK, _FEWEST_POINTS = 3_000_000, 10_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TimeROCComparison(OverTime):
    """The first AUC less the second at each horizon, with the z `statistic` and its two-sided `p_value`.

    Attributes:
        methods: The two estimators with their settings, in words.
    """

    methods: tuple[str, str]

    def plot(self, ax: Axes | None = None, *, label: str | None = None, band: bool = False) -> Axes:
        """The difference over time, with its limits.

        Parameters:
            ax: The axes to draw on, by default those of a new figure.
            label: The name of this result in the legend.
            band: Whether to add the limits that hold at all horizons at once.

        Returns:
            The axes.
        """
        from pyimpl.plots.time_roc import plot_over_time

        return plot_over_time(self.table, self.band().table if band else None, ax, label, self.level, difference=True)

    def _widened(self, table: pd.DataFrame, multiple: float) -> pd.DataFrame:
        return student_limits(table, self.sizes.to_numpy().min(axis=1), multiple)

    def _parts(self) -> Iterable[Part]:
        methods = "\nagainst ".join(dict.fromkeys(self.methods))
        return f"Difference in time-dependent AUC, {methods}\n{self.describe()}", self.table


def compare_time_roc(a: TimeROC, b: TimeROC, *, adjusted: bool = False) -> TimeROCComparison:
    """The paired test of two time-dependent AUCs at each horizon: z = (a - b) / se.

    The standard error is that of the difference of the influence functions (Blanche, Dartigues and Jacqmin-Gadda 2013),
    or of paired resamples. With under 20 cases or controls, the limits and the test are Student's.

    Parameters:
        a: A result of `time_roc`.
        b: Another, from the same rows and horizons. If either is resampled, both need the same `seed` and `n_boot`.
        adjusted: Adds `p_adjusted`, the chance that the largest |z| over all the horizons would exceed this one's.

    Returns:
        The difference at each horizon, with its limits and its test.

    Examples:
        >>> from pyimpl import Surv, load_dataset, time_roc
        >>> trial = load_dataset("pbc").head(312)
        >>> death = Surv(trial.time, trial.status == 2)
        >>> compare_time_roc(time_roc(death, trial.bili, 2000), time_roc(death, -trial.albumin, 2000))[2000]
        Estimate(value=0.09775, se=0.03447, lower=0.03019, upper=0.1653)
    """
    check_choice(adjusted, (False, True), "adjusted")
    _check_paired(a, b)
    difference = (a.table["estimate"] - b.table["estimate"]).to_numpy()
    influence, replicates = None, a.replicates - b.replicates
    if a.influence is not None and b.influence is not None:
        influence = a.influence - b.influence.to_numpy()
        table = normal_table(difference, influence.to_numpy().T, a.level)
    else:
        table = percentile_table(difference, replicates.to_numpy(), list(map(str, a.horizons)), level=a.level)
    table = table.set_axis(a.table.index)
    if (constant := table["se"] < NO_ERROR).any():
        warn(f"At {listing(table.index[constant])} the difference has a standard error of 0, so there is no test.")
    sizes = a.sizes.clip(upper=b.sizes)
    size = np.full(len(table), MANY) if a.like else sizes.to_numpy().min(axis=1)
    if not a.like:
        table = student_limits(table, size, normal_quantile(a.level))
    table["statistic"] = table["estimate"] / table["se"].mask(constant)
    table["p_value"] = student_p_value(table["statistic"].to_numpy(), size)
    shared = {field.name: getattr(a, field.name) for field in fields(OverTime)}
    shared |= {"table": table, "sizes": sizes, "influence": influence, "replicates": replicates}
    result = TimeROCComparison(**shared, methods=(a.method, b.method))
    return replace(result, table=table.assign(p_adjusted=_adjust(table, result.correlation()))) if adjusted else result


def _check_paired(a: TimeROC, b: TimeROC) -> None:
    if not (isinstance(a, TimeROC) and isinstance(b, TimeROC)):
        raise InputError("Pass two results of time_roc, one for each marker.")
    if not np.array_equal(a.horizons, b.horizons):
        raise InputError("The two results have different horizons. Compute both at the same ones, in the same order.")
    for name in ("definition", "like", "level", "controls", "static_horizon"):
        first, second = (getattr(result, name, result.settings.get(name)) for result in (a, b))
        if first != second:
            raise InputError(f"The two results differ in {name}: {first!r} and {second!r}. Give both the same.")
    if not a.follow_up.equals(b.follow_up):
        raise InputError(
            f"The two results are not from the same rows and outcome ({a.n:,} and {b.n:,} rows). "
            "Compute both on the rows that have both markers, in the same order."
        )
    limits = {a.limits, b.limits}
    if "posterior" in limits:
        raise InputError("Draws from a posterior are not paired with anything. Compare with another estimator.")
    same_resamples = a.seed == b.seed and len(a.replicates) == len(b.replicates) > 1
    if limits != {"influence function"} and not same_resamples:
        raise InputError(
            "Without an influence function for each, the two results must share their resamples. "
            "Compute both with the same seed= and n_boot=, such as seed=1, n_boot=1000."
        )


def _adjust(table: pd.DataFrame, correlation: pd.DataFrame) -> Floats:
    from scipy.stats import multivariate_normal

    adjusted, tested = table["p_value"].to_numpy(copy=True), np.flatnonzero(table["p_value"].notna())
    if (size := len(tested)) > _MAX_ADJUSTED:
        raise InputError(
            f"adjusted=True takes at most {_MAX_ADJUSTED} horizons, not {size:,}. Choose fewer.", "adjusted"
        )
    covariance = correlation.to_numpy()[np.ix_(tested, tested)]
    if size < 2:
        return adjusted
    # Resamples that lack some horizons can leave the matrix just short of a valid one.
    covariance += np.eye(size) * max(0, -np.linalg.eigvalsh(covariance)[0])
    # A generator of our own makes the lattices repeatable, and leaves NumPy's global one alone.
    normal, points = type(multivariate_normal)(seed=0), max(_INTEGRATION_WORK // size**2, _FEWEST_POINTS)
    for done, k in enumerate(tested):
        report("Adjusting", done, size)
        z = np.full(size, -special.ndtri(max(adjusted[k] / 2, np.finfo(float).tiny)))
        inside = normal.cdf(z, cov=covariance, allow_singular=True, maxpts=points, abseps=1e-6, lower_limit=-z)
        # The integral has an absolute error, so far in the tail Bonferroni's bound is the sharper.
        adjusted[k] = np.clip(1 - inside, adjusted[k], min(1, size * adjusted[k]))
    return adjusted
