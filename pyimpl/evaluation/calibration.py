"""Calibration curves: observed against predicted risk."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.arrays import group_sums
from pyimpl.core.columns import check_choice, check_fraction, check_whole
from pyimpl.core.errors import InputError, listing, warn
from pyimpl.core.inputs import MAX_CUTS, check_cuts, check_points
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.replicates import check_jobs
from pyimpl.core.resampling import bootstrap, check_replicates, ones, percentile_table
from pyimpl.core.results import Part, wilson_limits
from pyimpl.core.surv import Surv
from pyimpl.core.types import Column, Floats, Ints, Jobs, NanPolicy
from pyimpl.evaluation.curve import Curve
from pyimpl.evaluation.formula_limits import observed_risk
from pyimpl.evaluation.hazards import Drawn, HareCurve, HazardCurve, WholeFollowUpCurve
from pyimpl.evaluation.patients import Patients, describe_extremes, read_patients
from pyimpl.evaluation.pseudo_curves import PseudoLoess, PseudoNeighbours
from pyimpl.evaluation.resamples import FEWEST_TO_SMOOTH, Predictions
from pyimpl.evaluation.sampling import class_sums, typical_weight
from pyimpl.evaluation.smoothers import LoessCurve, LowessCurve, Smoother, SplineCurve
from pyimpl.kernels.ranks import dense_ranks, group_starts, weighted_quantiles

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Method = Literal["loess", "lowess", "spline", "groups", "nearest_neighbour", "hare"]

_BINARY_OPTIONS = {
    "loess": ("at", "span", "n_boot", "like"),
    "lowess": ("at", "span", "n_boot"),
    "spline": ("at", "n_knots", "knots", "n_boot"),
    "groups": ("n_groups",),
}
_SURVIVAL_OPTIONS = {
    "spline": ("at", "n_knots", "knots", "like"),
    "loess": ("at", "span", "like"),
    "nearest_neighbour": ("at", "bandwidth"),
    "hare": ("at", "like"),
    "groups": ("n_groups",),
}
_LIKE = {"loess": "loess", "spline": "FGR", "hare": "val.surv"}
_GRID, _BINS, _MAX_KNOTS = 200, 60, 7
FEW_RISKS = "With four or fewer distinct risks there is no smoother: each risk has the observed risk of its own rows."


@dataclass(frozen=True, eq=False, repr=False)
class CalibrationCurve(Curve):
    """The result of `calibration_curve`: predicted, observed, lower and upper. Groups also have n and events.

    Attributes:
        method: How the curve was made.
        band: How its pointwise limits were made, or None if it has none.
        level: The confidence level.
        histogram: The rows of events and of the others, or their weights, in bins of risk.
    """

    method: str
    band: str | None
    level: float
    histogram: pd.DataFrame
    _gaps: Callable[[], Floats]

    def errors(self) -> pd.Series[float]:
        """How far the curve is from the diagonal, over the patients' own risks; for groups, at their group's mean risk.

        "ici" is the mean distance, "e50" its median, "e90" its 90th percentile, "emax" its maximum, and
        "root_squared_bias" its root mean square.
        """
        gaps, weights = np.abs(self._gaps()), self.cohort.row_weights
        order = np.argsort(gaps)
        middle = weighted_quantiles(gaps[order], weights[None, order], [0.5, 0.9])[0]
        values = [gaps @ weights / self.n, *middle, gaps.max(), np.sqrt(gaps**2 @ weights / self.n)]
        return pd.Series(np.nan if np.isnan(gaps).any() else values, ["ici", "e50", "e90", "emax", "root_squared_bias"])

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """The curve and its band, over a histogram of the risks.

        Curves for other horizons can be drawn on the same axes. Each is then named by its horizon.

        Parameters:
            ax: The axes to draw on, or None for new ones.
            label: Names the model in the legend, for overlays, and leaves out the histogram.

        Returns:
            The axes.
        """
        from pyimpl.plots.calibration import plot_calibration

        return plot_calibration(self.table, self.histogram, ax, self.level, self.cohort.horizon, label)

    def _parts(self) -> Iterable[Part]:
        band = "" if self.band is None else f"\n{100 * self.level:g}% {self.band}"
        return self._outline(f"Calibration by {self.method}{band}", self.table)


def calibration_curve(
    outcome: Column | Surv,
    risk: Column,
    *,
    horizon: float | None = None,
    method: Method | None = None,
    at: Column | None = None,
    span: float | None = None,
    n_knots: int | None = None,
    knots: Column | None = None,
    bandwidth: float | None = None,
    n_groups: int | None = None,
    weights: Column | None = None,
    n_boot: int | None = None,
    seed: int | None = None,
    level: float = 0.95,
    like: Literal["loess", "FGR", "val.surv"] | None = None,
    positive: Hashable | None = None,
    nan_policy: NanPolicy = "raise",
    n_jobs: Jobs = None,
) -> CalibrationCurve:
    """Observed against predicted risk, with pointwise limits (Austin and Steyerberg 2014).

    | `method` | The curve | Its limits |
    |---|---|---|
    | "loess" | R's `loess(y ~ risk)` | Binomial, or Wilson's if wider |
    | "lowess" | R's `lowess(iter = 0)`, as in val.prob | From 1,000 resamples |
    | "spline" | Logistic, on logit risk | Wald, on the logit scale |
    | "groups" | Proportions in groups, cut at quantiles of risk | Wilson's |

    For a `Surv`, which may have competing events but no entry times:

    | `method` | The curve | Its limits |
    |---|---|---|
    | "spline" | Cox or Fine-Gray, on log(-log(1 - risk)) (Austin and others 2020) | Wald, on the log hazard |
    | "loess" | `loess(degree = 1)` of the `pseudo_values` | Sandwich, or Wilson's if wider |
    | "nearest_neighbour" | Their running mean, `prodlim::meanNeighbors` | The same |
    | "hare" | Hazard regression, as in `rms::val.surv`, with no competing events | None |
    | "groups" | Kaplan-Meier or Aalen-Johansen risks | Log-log |

    No loess, lowess or running mean is clipped to [0, 1].

    Parameters:
        outcome: 0 and 1, booleans, or any two values with `positive`; or a `Surv`.
        risk: The predicted risks, from 0 to 1.
        horizon: For a `Surv`, the time by which the risks are predicted.
        method: By default "loess", or for a `Surv` "spline".
        at: The risks at which a smooth curve is given, by default 200 across their range. It is NaN outside that.
        span: The share of the rows in each window: 0.75 for loess, 0.33 for that of a `Surv`, and 2/3 for lowess.
        n_knots: Of a spline, from 3, the default, to 7. They lie where rms puts them.
        knots: In place of that, the risks at which they lie.
        bandwidth: The share of the rows on each side that are nearest neighbours, by default n^(-1/4).
        n_groups: By default 10.
        weights: Sampling weights, above 0: how many patients each row stands for. The limits are then from the sandwich
            or the effective size. lowess, hare and the curves of pseudo-values take none.
        n_boot: Gives a smooth curve of a binary outcome percentile limits from so many resamples.
        seed: R's seed. Without one, a seed is drawn and kept in the result.
        level: The confidence level.
        like: "loess" gives the band of R's `predict(se = TRUE)`, which takes the same variance at every risk. For the
            spline of a `Surv`, "FGR" gives `riskRegression::FGR` on `ns(df = n_knots - 1)`, over all of follow-up.
            For hare, "val.surv" keeps the unit of time, on which R's choice of terms depends.
        positive: The value of a binary outcome that is the event, unless that is 1 or True.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.
        n_jobs: The number of workers, -1 for one per processor, or "auto" for as many on a long run.

    Returns:
        The curve, with its limits and its plot.

    Examples:
        >>> curve = calibration_curve([0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.3, 0.6, 0.7, 0.8], method="groups", n_groups=2)
        >>> curve.to_frame()["observed"].round(3).tolist()
        [0.333, 0.667]
    """
    cohort, columns = read_patients(outcome, {"risk": risk}, horizon, weights, positive, nan_policy)
    risks, method = columns["risk"], method or ("loess" if cohort.horizon is None else "spline")
    check_choice(like, (None, *_LIKE.values()), "like")
    options = {"at": at, "span": span, "n_knots": n_knots, "knots": knots, "bandwidth": bandwidth}
    options |= {"n_groups": n_groups, "n_boot": n_boot, "like": like}
    _check_options(cohort, method, options)
    level, stream, n_jobs = check_fraction(level, "level"), RandomStream(seed), check_jobs(n_jobs)
    n_boot = check_replicates((1000 if method == "lowess" else 0) if n_boot is None else n_boot)
    values, step = np.unique(risks, return_inverse=True)
    grid = np.linspace(values[0], values[-1], _GRID) if at is None else check_points(at, "at")
    reached = grid.clip(values[0], values[-1])
    n_groups = check_whole(10 if n_groups is None else n_groups, "n_groups", low=2, high=MAX_CUTS)

    if method == "spline" and (values[0] == 0 or values[-1] == 1):
        warn(f"The spline's scale is infinite for {describe_extremes(risks)}, so groups are used.")
        method, n_boot = "groups", 0
    band: str | None
    if len(values) < FEWEST_TO_SMOOTH:
        if method != "groups":
            warn(FEW_RISKS)
        (table, band), name, n_boot = _grouped(cohort, risks, step, level), "distinct risks", 0
        gaps = partial(_gaps_of_groups, table, step)
    elif method == "groups":
        group = group_starts(values, group_sums(cohort.row_weights[None], step, len(values))[0], n_groups).searchsorted(
            step, "right"
        )
        table, band = _grouped(cohort, risks, group, level)
        name, gaps = f"{len(table)} groups, cut at quantiles of risk", partial(_gaps_of_groups, table, group)
    else:
        smoother_at = partial(_smoother, method, cohort, risks, options)
        smoother, gaps = smoother_at(reached), partial(_gaps_of_curve, smoother_at, values, step)
        observed, replicates = bootstrap(smoother, stream, cohort.n, n_boot, n_jobs=n_jobs)
        if n_boot:
            percentiles = percentile_table(observed, replicates, [""] * len(grid), level=level)
            limits = {column: percentiles[column].to_numpy() for column in ("se", "lower", "upper")}
            band = f"percentile limits from {n_boot:,} resamples (seed {stream.seed})"
        else:
            limits, band = smoother.limits(observed, level)
        table, name = pd.DataFrame({"observed": observed, **limits}), smoother.name
        table.loc[grid != reached] = np.nan
        table.insert(0, "predicted", grid)
    histogram, seed = _histogram(cohort, risks), stream.seed if n_boot else None
    return CalibrationCurve(
        table, cohort, name, band, level, histogram, gaps, n=cohort.n, n_omitted=cohort.n_omitted, seed=seed
    )


def _check_options(cohort: Patients, method: str, options: Mapping[str, object]) -> None:
    kind, allowed = ("binary", _BINARY_OPTIONS) if cohort.horizon is None else ("survival", _SURVIVAL_OPTIONS)
    if not isinstance(method, str) or method not in allowed:
        raise InputError(f"For a {kind} outcome, method must be one of {listing(allowed)}, not {method!r}.", "method")
    for name, value in options.items():
        if value is not None and name not in allowed[method]:
            raise InputError(f"{name}= does not apply to method={method!r} with a {kind} outcome. Leave it out.", name)
    if options["like"] not in (None, _LIKE.get(method)):
        raise InputError(f"like={options['like']!r} does not apply to method={method!r}. Leave it out.", "like")
    if options["knots"] is not None and options["n_knots"] is not None:
        raise InputError("Give knots= or n_knots=, not both.", "knots")
    if cohort.weights is None:
        return
    if method == "lowess":
        raise InputError('lowess takes no weights. Use method="loess".', "weights")
    if method == "hare":
        raise InputError('hare takes no weights. Use method="spline".', "weights")
    if cohort.horizon is not None and method not in ("spline", "groups"):
        raise InputError('Pseudo-values take no weights. Use method="spline".', "weights")
    if options["like"]:
        raise InputError(
            f"The band of R's {options['like']} does not hold under sampling weights. Leave out like=.", "like"
        )


def _smoother(method: str, cohort: Patients, risk: Floats, options: Mapping[str, Any], at: Floats) -> Smoother:
    span, like, censored = options["span"], options["like"], cohort.horizon is not None
    if method == "lowess":
        return LowessCurve(cohort.event, risk, at, span)
    if method == "loess":
        return (PseudoLoess if censored else LoessCurve)(cohort, risk, at, span, like)
    if method == "nearest_neighbour":
        return PseudoNeighbours(cohort, risk, at, options["bandwidth"])
    if method == "hare":
        return HareCurve(cohort, risk, at, like)
    knots = _knots(options["knots"], options["n_knots"])
    if censored and not like:
        return HazardCurve(Predictions(cohort, risk), at, Drawn(cohort, ones(cohort.n)), knots)
    return (WholeFollowUpCurve if censored else SplineCurve)(cohort, risk, at, knots)


def _knots(knots: Column | None, n_knots: int | None) -> int | Floats:
    if knots is None:
        return check_whole(3 if n_knots is None else n_knots, "n_knots", low=3, high=_MAX_KNOTS)
    if not 3 <= len(risks := check_cuts(knots, "knots")) <= _MAX_KNOTS:
        raise InputError(f"knots must be from 3 to {_MAX_KNOTS} risks, but has {len(risks):,}.", "knots")
    return risks


def _gaps_of_curve(smoother_at: Callable[[Floats], Smoother], values: Floats, step: Ints) -> Floats:
    gaps: Floats = smoother_at(values)(ones(len(step)))[0] - values
    return gaps[step]


def _gaps_of_groups(table: pd.DataFrame, group: Ints) -> Floats:
    gaps: Floats = (table["observed"] - table["predicted"]).to_numpy()
    return gaps[dense_ranks(group.astype(float))]


def _grouped(cohort: Patients, risk: Floats, group: Ints, level: float) -> tuple[pd.DataFrame, str]:
    labels, group, n = np.unique(group, return_inverse=True, return_counts=True)
    sums = group_sums(class_sums(cohort.event, cohort.row_weights), group, len(labels))
    total, events = sums[0] + sums[1], np.bincount(group[cohort.event], minlength=len(n))
    predicted = np.bincount(group, cohort.row_weights * risk) / total
    table, share = pd.DataFrame({"n": n, "events": events, "predicted": predicted}), sums[0] / total
    if cohort.horizon is None:
        lower, upper = wilson_limits(share, total / typical_weight(share, sums), level)
        sizes = "" if cohort.uneven is None else " for the effective sizes"
        return table.assign(observed=share, lower=lower, upper=upper), f"Wilson limits{sizes}"
    observed = (observed_risk(cohort, level, group == k) for k in range(len(n)))
    table[["observed", "lower", "upper"]] = [[one.value, one.lower, one.upper] for one in observed]
    estimator = "Aalen-Johansen" if (cohort.status() == "competing").any() else "Kaplan-Meier"
    return table, f"log-log limits of the {estimator} risk"


def _histogram(cohort: Patients, risk: Floats) -> pd.DataFrame:
    edges = np.linspace(0, risk.max() or 1, _BINS + 1)
    counts = {
        name: np.histogram(risk[rows], edges, weights=None if cohort.weights is None else cohort.weights[rows])[0]
        for name, rows in (("events", cohort.event), ("others", ~cohort.event))
    }
    return pd.DataFrame({"from": edges[:-1], "to": edges[1:], **counts})
