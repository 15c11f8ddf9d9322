"""Net reclassification improvement."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InputError
from pyimpl.core.resampling import ones
from pyimpl.core.results import Estimate, HypothesisTest, Part
from pyimpl.core.surv import Surv, refuse_competing_risks
from pyimpl.core.types import Column, Floats, Jobs, NanPolicy
from pyimpl.reclassification.limits import nri_limits
from pyimpl.reclassification.movement import Movement, kaplan_meier_shares, weighted_shares
from pyimpl.reclassification.refits import Like, refitted_risks
from pyimpl.reclassification.result import Reclassification, resample
from pyimpl.reclassification.risks import RiskPair, given_risks
from pyimpl.regression.fit import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ROWS = ["nri", "nri_events", "nri_nonevents", "up_events", "down_events", "down_nonevents", "up_nonevents"]
_GROUPS = {"all": ["event", "nonevent", "censored"], "events": ["event"], "nonevents": ["nonevent"]}


@dataclass(frozen=True, eq=False, repr=False)
class NRI(Reclassification):
    """The result of `nri` and `nri_from_fits`. `rows` also says who moved `up` and `down`.

    Attributes:
        absolute: The net share of all patients who move the right way, between -1 and 1.
        movement: What counts as a move.
        estimator: "binary", "km" or "ipw".
        like: "nricens" if its numbers are reproduced.
    """

    absolute: Estimate
    movement: Movement
    estimator: str
    like: Like

    @property
    def moves(self) -> pd.DataFrame:
        """How many moved up and down: of all rows, of the events, and of the non-events."""
        return pd.DataFrame({name: self._group(name)[["up", "down"]].sum() for name in _GROUPS}).T

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Old category (rows) by new (columns), for "all", "events" and "nonevents".

        These are head counts, so a row censored before the horizon is in "all" alone.
        """
        if self.movement.cuts is None:
            raise InputError(
                "There are no tables without categories. Pass cuts=, or see .moves for the counts.", "cuts"
            )
        labels, tables = self.movement.labels(), {}
        for name in _GROUPS:
            old, new = self.movement.category(self._group(name)[["old", "new"]].to_numpy()).T
            cells = np.bincount(old * len(labels) + new, minlength=len(labels) ** 2).reshape(len(labels), -1)
            tables[name] = pd.DataFrame(cells, pd.Index(labels, name="old"), pd.Index(labels, name="new"))
        return tables

    def z_test(
        self,
        row: Literal["nri", "nri_events", "nri_nonevents"] = "nri",
        *,
        variance: Literal["null", "estimated", "bootstrap"] | None = None,
    ) -> HypothesisTest:
        """The test of no net movement, z = estimate / se.

        Each variance is too small for nested models fitted to these same rows. So unless one is named, or the result is
        like nricens, their p-value is no smaller than that of their likelihood ratio test.

        Parameters:
            row: The estimate to test.
            variance: For a binary outcome, by default Pencina's (2008) under the "null", (up + down) / n in each class;
                "estimated" is that of Hmisc::improveProb. With censoring, only "bootstrap" exists.

        Returns:
            The two-sided test.
        """
        check_choice(row, ROWS[:3], "row")
        null = estimated = 0.0
        for group, size in {"events": self.n_events, "nonevents": self.n_nonevents}.items():
            if row in ("nri", f"nri_{group}"):
                up, down = self[f"up_{group}"].value, self[f"down_{group}"].value
                null, estimated = null + (up + down) / size, estimated + (up + down - (up - down) ** 2) / size
        return self._z_test(row, variance, {"null": null**0.5, "estimated": max(estimated, 0) ** 0.5})

    def plot(self, ax: Axes | None = None) -> Axes:
        """New risk against old, by status, with the lines that a move must cross.

        Parameters:
            ax: The axes to draw on. By default, those of a new figure.

        Returns:
            The axes.
        """
        from pyimpl.plots.reclassification import plot_risks

        return plot_risks(self.rows, ax, cuts=self.movement.cuts, min_change=self.movement.min_change)

    def _parts(self) -> Iterable[Part]:
        method = "" if self.horizon is None else f", at {self.horizon:g}, {self.estimator} estimator"
        like = f", like {self.like}" if self.like else ""
        return f"Net reclassification improvement: {self.movement}{method}{like}\n{self._describe()}", self.table

    def _group(self, name: str) -> pd.DataFrame:
        return self.rows[self.rows["status"].isin(_GROUPS[name])]


def nri(
    outcome: Column | Surv,
    old: Column,
    new: Column,
    cuts: Any = None,
    min_change: float | None = None,
    horizon: float | None = None,
    estimator: Literal["km", "ipw"] = "km",
    n_boot: int = 1000,
    seed: int | None = None,
    *,
    level: float = 0.95,
    like: Like = None,
    positive: Hashable | None = None,
    nan_policy: NanPolicy = "raise",
    n_jobs: Jobs = None,
) -> NRI:
    """[P(up | event) - P(down | event)] + [P(down | non-event) - P(up | non-event)], from two sets of risks.

    Two yes/no tests need neither `cuts` nor `min_change`; their NRI is the change in Youden's index.

    The limits are percentiles of the resamples that nricens and nribin draw. They hold the risks fixed: for models
    fitted to these rows, use `nri_from_fits`. With under 10 events or non-events, percentiles fall short, so the limits
    are built from Wilson's for each share; with under three there are none.

    Parameters:
        outcome: Binary, or a `Surv`. One who had a competing event by the horizon is a non-event, and the curves
            are then Aalen-Johansen's.
        old: The risks by the old model, from 0 to 1.
        new: Those by the new model.
        cuts: The risks that divide the categories. A risk equal to a cut is in the higher one.
        min_change: Or the change in risk that a move must exceed. 0 gives the continuous NRI.
        horizon: The time that the risks are for, which a survival outcome needs.
        estimator: With censoring, "km" uses the Kaplan-Meier curves of those who move, and "ipw" censoring weights.
        n_boot: The number of resamples. With 0 there are no limits.
        seed: R's `set.seed`. If None, one is drawn and kept in the result.
        level: The confidence level.
        like: "nricens" gives the percentiles at any size.
        positive: The value of the outcome that is the event, unless that is 1 or True.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.
        n_jobs: The number of workers, -1 for one per processor, or "auto". It changes no number.

    Returns:
        The NRI and its parts, with the tables of moves.

    Examples:
        >>> nri([1, 1, 0, 0], [0.1, 0.5, 0.5, 0.1], [0.5, 0.5, 0.1, 0.1], cuts=[0.3], n_boot=0)["nri"].value
        1.0
    """
    pair = given_risks(outcome, old, new, horizon, positive, nan_policy)
    if cuts is None and min_change is None and np.isin(pair.risks(ones(len(pair.index)))[:2], (0, 1)).all():
        cuts = [0.5]
    return _nri(pair, Movement.from_options(cuts, min_change), estimator, n_boot, seed, level, like, n_jobs)


def nri_from_fits(
    old_fit: Fit,
    new_fit: Fit,
    cuts: Any = None,
    min_change: float | None = None,
    horizon: float | None = None,
    estimator: Literal["km", "ipw"] = "km",
    n_boot: int = 1000,
    seed: int | None = None,
    *,
    level: float = 0.95,
    like: Like = None,
    positive: Hashable | None = None,
    n_jobs: Jobs = None,
) -> NRI:
    """`nri` for two fits of any family on the same rows. Both are fitted anew in every resample.

    A resample in which a refit has an infinite coefficient counts as failed.

    Parameters:
        old_fit: The old model's fit, without weights.
        new_fit: The new model's, to the same rows.
        cuts: The risks that divide the categories. A risk equal to a cut is in the higher one.
        min_change: Or the change in risk that a move must exceed. 0 gives the continuous NRI.
        horizon: The time that the risks are for, which a survival outcome needs.
        estimator: With censoring, "km" uses the Kaplan-Meier curves of those who move, and "ipw" censoring weights.
        n_boot: The number of resamples. With 0 there are no limits.
        seed: R's `set.seed`. If None, one is drawn and kept in the result.
        level: The confidence level.
        like: "nricens" gives that package's numbers. It keeps refits with an infinite coefficient, joins the steps of
            a Cox baseline with straight lines, and refits with Efron's ties and without strata or offsets.
        positive: For ordinal fits, the lowest level that counts as the event.
        n_jobs: The number of workers, -1 for one per processor, or "auto". It changes no number.

    Returns:
        The NRI and its parts, with the tables of moves.

    Examples:
        >>> from pyimpl import cox, load_dataset
        >>> trial = load_dataset("pbc").head(312)
        >>> old = cox("Surv(time, status == 2) ~ age + bili + albumin", trial)
        >>> new = cox("Surv(time, status == 2) ~ age + bili + albumin + protime", trial)
        >>> nri_from_fits(old, new, cuts=[0.2, 0.4], horizon=2000, seed=1, like="nricens")["nri"]
        Estimate(value=0.1103, se=0.06292, lower=-0.0386, upper=0.2093)
    """
    movement, pair = Movement.from_options(cuts, min_change), refitted_risks(old_fit, new_fit, horizon, like, positive)
    return _nri(pair, movement, estimator, n_boot, seed, level, like, n_jobs)


def _nri(
    pair: RiskPair,
    moving: Movement,
    estimator: str,
    n_boot: int,
    seed: int | None,
    level: float,
    like: Like,
    n_jobs: Jobs,
) -> NRI:
    check_choice(estimator, ("km", "ipw"), "estimator")
    check_choice(like, (None, "nricens"), "like")
    if like and isinstance(pair.outcome, Surv):
        refuse_competing_risks(pair.outcome, "nricens")
    estimator = "binary" if pair.horizon is None else estimator
    shares_of = kaplan_meier_shares if estimator == "km" else weighted_shares

    def statistic(counts: Floats, old: Floats, new: Floats) -> Floats:
        (up_events, down_events), (up_nonevents, down_nonevents) = shares_of(pair, counts, moving.moves(old, new))
        events, nonevents, free = up_events - down_events, down_nonevents - up_nonevents, pair.event_free(counts)
        shares, absolute = (
            [up_events, down_events, down_nonevents, up_nonevents],
            (1 - free) * events + free * nonevents,
        )
        return np.column_stack([events + nonevents, events, nonevents, *shares, absolute])

    fields = resample(pair, statistic, [*ROWS, "absolute"], n_boot, seed, level, n_jobs)
    table, by_row = fields.pop("table"), fields["_by_row"]
    by_row["up"], by_row["down"] = moving.moves(by_row["old"], by_row["new"])
    if n_boot and not like:
        table = nri_limits(table, fields["_replicates"], by_row, 1 - pair.event_free(ones(fields["n"])).item(), level)
    absolute = Estimate(*table.to_numpy()[-1].tolist())
    return NRI(table.iloc[:-1], **fields, absolute=absolute, movement=moving, estimator=estimator, like=like)
