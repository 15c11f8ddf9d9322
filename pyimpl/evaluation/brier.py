"""The Brier score over time, and its integral."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice, check_fraction, is_number
from pyimpl.core.errors import InputError, check_key, listing, plural
from pyimpl.core.inputs import check_risks, survival_rows
from pyimpl.core.results import Estimate, Part, RowResult
from pyimpl.core.surv import Surv, check_horizon, followed_past
from pyimpl.core.types import Column, Floats, NanPolicy
from pyimpl.evaluation.formula_limits import estimate_table
from pyimpl.evaluation.squared_errors import Linearised, SquaredErrors
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.time_dependent.inputs import distinct_times, named_columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Score = Literal["brier", "reference", "difference", "scaled_brier"]

_RANGES = {"brier": (0, 1), "reference": (0, 1), "difference": (-1, 1), "scaled_brier": (-np.inf, 1)}
_SHOWN = 12


@dataclass(frozen=True, eq=False, repr=False)
class BrierCurve(RowResult):
    """The result of `brier_curve`. `result["brier"]` is one measure by horizon, and `to_frame()` is all of them.

    The measures are "brier", that of the "reference", the first less the second ("difference"), and 1 less their ratio
    ("scaled_brier").

    Attributes:
        table: By measure and horizon, the estimate with its standard error and limits.
        integrated: The same measures of the mean score from 0 to the last horizon. With one horizon it is None.
        reference: What the model is compared with.
        censoring: The model of censoring.
        level: The confidence level.
    """

    table: pd.DataFrame
    integrated: pd.DataFrame | None
    reference: str
    censoring: str
    level: float

    __iter__: ClassVar[None] = None

    def __getitem__(self, measure: Score) -> pd.DataFrame:
        check_key(measure, list(_RANGES), "measure")
        return self.table.loc[[measure]].droplevel("measure")

    def plot(self, ax: Axes | None = None, *, measure: Score = "brier", label: str | None = None) -> Axes:
        """A measure over time, with its band. The Brier score has that of the reference beside it.

        Parameters:
            ax: The axes to draw on, or None for new ones.
            measure: "brier", "reference", "difference" or "scaled_brier".
            label: Names the model in the legend, for overlays.

        Returns:
            The axes.
        """
        from pyimpl.plots.over_time import plot_brier

        check_choice(measure, _RANGES, "measure")
        return plot_brier(self[measure], measure, self["reference"], self.reference, ax, label, self.level)

    def _parts(self) -> Iterable[Part]:
        yield (
            f"Brier score over time: {self._rows()}\nCensoring weights from {self.censoring}; {100 * self.level:g}% "
            f"limits from the influence function\nReference: {self.reference.lower()}"
        )
        table = self["brier"].assign(**{name: self[name]["estimate"] for name in ("reference", "scaled_brier")})
        yield (shown := table.iloc[:: -(-len(table) // _SHOWN)])
        if len(shown) < len(table):
            yield f"{len(shown)} of {len(table):,} horizons; to_frame() has all."
        if self.integrated is not None:
            yield f"Integrated from 0 to {table.index[-1]:g}:"
            yield self.integrated


def brier_curve(
    surv: Surv,
    risks: Any,
    horizons: Any = None,
    *,
    reference: Any = None,
    covariates: Any = None,
    weights: Column | None = None,
    level: float = 0.95,
    like: Literal["Score"] | None = None,
    nan_policy: NanPolicy = "raise",
) -> BrierCurve:
    """The Brier score at each horizon and integrated, as `riskRegression::Score` and `pec`.

    It is the mean of (outcome - risk)^2, in which a row whose outcome is known weighs 1 over its chance of not having
    been censored. Standard errors come from the influence function, and allow for the estimate of those weights. As in
    R, the integral holds each score until the next horizon, and takes 0 before the first, so give it many horizons.
    It allows for competing events and weights, but not for entry times.

    Parameters:
        surv: Follow-up, whose `cause` is the event of interest.
        risks: The predicted risks, with a column for each horizon, as from `predict(data, horizon=[...])`.
        horizons: The time of each column. By default they are the columns' labels.
        reference: Another model's risks, in the same form. By default everyone is given the observed risk.
        covariates: A table of numeric columns for a Cox model of censoring, in place of its Kaplan-Meier curve.
        weights: Sampling weights, above 0.
        level: The confidence level.
        like: "Score" gives its standard errors under a Cox model, which are too large where censorings are tied.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The scores, with their limits and their plot.

    Examples:
        >>> risks = {1: [0.5, 0.1, 0.2, 0.1], 3: [0.8, 0.4, 0.6, 0.2]}
        >>> brier_curve(Surv([1, 2, 3, 4], [1, 0, 1, 0]), risks)["brier"].estimate.round(4).tolist()
        [0.0775, 0.085]
    """
    check_choice(like, (None, "Score"), "like")
    if like and weights is not None:
        raise InputError("Score takes no weights. Leave out like=.", "like")
    models = {"risks": named_columns(risks, "risks")}
    if reference is not None:
        models["reference"] = named_columns(reference, "reference")
    others = {} if covariates is None else named_columns(covariates, "covariates")
    given = models["risks"] | models.get("reference", {}) | others
    rows, level = survival_rows(surv, given, nan_policy=nan_policy, weights=weights), check_fraction(level, "level")
    times = _horizons({"risks": risks, "reference": reference}, models, horizons, rows.n)
    # Before the first event the score exists, though nothing can be learnt from it alone.
    times = np.minimum(times, check_horizon(rows.outcome, times.max(), option="horizons"))
    columns = [[check_risks(rows.columns[title], title) for title in titles] for titles in models.values()]
    row_weights = np.ones(rows.n) if rows.weights is None else rows.weights / rows.weights.mean()
    follow_up = FollowUp(followed_past(rows.outcome, times.max()))
    errors = SquaredErrors(follow_up, row_weights, {title: rows.columns[title] for title in others}, like)

    found, order = {}, np.argsort(times)
    totals = [Linearised(0.0, np.zeros(rows.n))] * 2
    for k, share in zip(order, np.diff(times[order], append=times.max()) / times.max(), strict=True):
        beside = errors.observed_risk(times[k]) if reference is None else columns[1][k]
        scores = errors.scores(times[k], columns[0][k], beside)
        found[float(times[k])] = _measures(scores[0], scores[1], level)
        totals = [total.plus(score, share) for total, score in zip(totals, scores, strict=True)]
    table = estimate_table({(name, at): found[at][name] for name in _RANGES for at in found})
    return BrierCurve(
        table.rename_axis(["measure", "horizon"]),
        estimate_table(_measures(totals[0], totals[1], level)) if len(times) > 1 else None,
        "The observed risk for all" if reference is None else "The other model",
        "a Cox model" if others else "Kaplan-Meier",
        level,
        n=rows.n,
        n_omitted=rows.n_omitted,
    )


def _measures(brier: Linearised, reference: Linearised, level: float) -> dict[str, Estimate]:
    means = brier, reference, brier.plus(reference, -1), brier.scaled_by(reference)
    return {name: mean.estimate(level, *_RANGES[name]) for name, mean in zip(_RANGES, means, strict=True)}


def _horizons(tables: dict[str, Any], models: dict[str, dict[str, Column]], horizons: Any, n: int) -> Floats:
    """Those given, or else the labels of the columns. Labels that `predict` gave must agree with them."""
    labels = {name: _labels(tables[name]) for name in models}
    if horizons is None and labels["risks"] is None:
        raise InputError("The columns of risks are not labelled by their times. Give horizons=.", "horizons")
    times = distinct_times(labels["risks"] if horizons is None else horizons, "horizons", n)
    if times.min() < 0 or times.max() == 0:
        raise InputError(f"horizons must be times after 0, but are {listing(times.tolist())}.", "horizons")
    for name, columns in models.items():
        if len(columns) != len(times):
            raise InputError(
                f"{name} has {plural(len(columns), 'column')} for {plural(len(times), 'horizon')}. It needs the risks "
                "by each horizon, as from predict(data, horizon=[...]).",
                name,
            )
        if (own := labels[name]) is not None and not np.allclose(own, times, rtol=1e-8, atol=0):
            raise InputError(
                f"The columns of {name} are for {listing(own)}, but the horizons are {listing(times.tolist())}. Make "
                "them agree, or pass .to_numpy() to match by position.",
                name,
            )
    return times


def _labels(table: Any) -> list[float] | None:
    """The keys of a table, if they are numbers and not mere positions."""
    keys: list[Any] = list(table) if isinstance(table, pd.DataFrame | Mapping) else []
    return [float(key) for key in keys] if all(map(is_number, keys)) and keys != list(range(len(keys))) else None
