"""Integrated discrimination improvement."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from pyimpl.core.arrays import reciprocal
from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InputError
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.resampling import check_replicates, percentile_table
from pyimpl.core.results import HypothesisTest, Part
from pyimpl.core.surv import Surv
from pyimpl.core.types import Column, Floats, Jobs, NanPolicy
from pyimpl.kernels.censoring import MarginalCensoring
from pyimpl.reclassification import perturbation
from pyimpl.reclassification.limits import idi_limits
from pyimpl.reclassification.movement import weighted_mean
from pyimpl.reclassification.refits import refitted_risks
from pyimpl.reclassification.result import Reclassification, resample
from pyimpl.reclassification.risks import RiskPair, given_risks
from pyimpl.regression.fit import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ROWS = ["idi", "idi_events", "idi_nonevents", "slope_old", "slope_new"]


@dataclass(frozen=True, eq=False, repr=False)
class IDI(Reclassification):
    """The result of `idi` and `idi_from_fits`.

    Attributes:
        table: Beside "idi", "idi_events" is the mean rise in risk among events, and "idi_nonevents" the mean fall among
            non-events. "slope_old" and "slope_new" are the discrimination slopes. Any "median_improvement" is the
            median change in risk among events less that among non-events.
    """

    def z_test(self, *, variance: Literal["estimated", "bootstrap"] | None = None) -> HypothesisTest:
        """The test of no improvement, z = IDI / se.

        Unless a variance is named, the p-value for nested fits is no smaller than that of their likelihood ratio test.

        Parameters:
            variance: For a binary outcome, by default that "estimated" from the two mean changes in risk
                (Pencina et al. 2008), which takes the risks as given. With censoring, only "bootstrap" exists.

        Returns:
            The two-sided test.
        """
        errors = (self.rows["new"] - self.rows["old"]).groupby(self.rows["status"], observed=True).sem()
        return self._z_test("idi", variance, {"estimated": float(np.linalg.norm(errors))})

    def plot(self, ax: Axes | None = None) -> Axes:
        """New risk against old, by status.

        Parameters:
            ax: The axes to draw on. By default, those of a new figure.

        Returns:
            The axes.
        """
        from pyimpl.plots.reclassification import plot_risks

        return plot_risks(self.rows, ax)

    def _parts(self) -> Iterable[Part]:
        method = "" if self.horizon is None else f" at {self.horizon:g}, by censoring weights"
        return f"Integrated discrimination improvement{method}\n{self._describe()}", self.table


class _Perturbed(IDI):
    def _two_sided(self, estimate: float, replicates: Floats) -> float:
        return 2 * float((replicates < 0 if estimate > 0 else replicates > 0).mean())

    def _replicated(self) -> str:
        return f"{len(self.replicates) - 1:,} perturbations (like survIDINRI, seed {self.seed})"


def idi(
    outcome: Column | Surv,
    old: Column,
    new: Column,
    *,
    horizon: float | None = None,
    median: bool = False,
    n_boot: int = 1000,
    seed: int | None = None,
    level: float = 0.95,
    positive: Hashable | None = None,
    nan_policy: NanPolicy = "raise",
    n_jobs: Jobs = None,
) -> IDI:
    """The change in discrimination slope, the mean risk of events less that of non-events.

    With censoring, an event at T by the horizon weighs 1 / G(T-), with G the Kaplan-Meier curve of censoring, and
    non-events are those followed past it (Uno et al. 2013). The limits are percentiles of the same resamples as `nri`
    draws for that seed, with the risks held fixed. With under 20 events or non-events they are Student's, and no
    narrower than the spread of the risks implies. With under three there are none.

    Parameters:
        outcome: Binary, or a `Surv`. One who had a competing event by the horizon is a non-event, and
            weighs 1 / G(T-).
        old: The risks by the old model, from 0 to 1.
        new: Those by the new model.
        horizon: The time that the risks are for, which a survival outcome needs.
        median: Whether to add the row "median_improvement". It is survIDINRI's M3.
        n_boot: The number of resamples. With 0 there are no limits.
        seed: R's `set.seed`. If None, one is drawn and kept in the result.
        level: The confidence level.
        positive: The value of the outcome that is the event, unless that is 1 or True.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.
        n_jobs: The number of workers, -1 for one per processor, or "auto". It changes no number.

    Returns:
        The IDI and its parts.

    Examples:
        >>> idi([1, 1, 0, 0], [0.5, 0.5, 0.5, 0.5], [0.75, 0.75, 0.25, 0.5], n_boot=0)["idi"].value
        0.375
    """
    return _idi(given_risks(outcome, old, new, horizon, positive, nan_policy), median, n_boot, seed, level, n_jobs)


def idi_from_fits(
    old_fit: Fit,
    new_fit: Fit,
    *,
    horizon: float | None = None,
    median: bool = False,
    n_boot: int = 1000,
    seed: int | None = None,
    level: float = 0.95,
    like: Literal["survIDINRI"] | None = None,
    positive: Hashable | None = None,
    n_jobs: Jobs = None,
) -> IDI:
    """`idi` for two fits of any family on the same rows. Both are fitted anew in every resample.

    Parameters:
        old_fit: The old model's fit, without weights.
        new_fit: The new model's, to the same rows.
        horizon: The time that the risks are for, which a survival outcome needs.
        median: Whether to add the row "median_improvement". It is survIDINRI's M3.
        n_boot: The number of resamples. With 0 there are no limits.
        seed: R's `set.seed`. If None, one is drawn and kept in the result.
        level: The confidence level.
        like: "survIDINRI" gives the numbers of its `IDI.INF`, for two Cox fits without strata or offsets. The limits
            are from `n_boot` perturbations, and "half_nri" and "median_improvement" take the place of the slopes.
        positive: For ordinal fits, the lowest level that counts as the event.
        n_jobs: The number of workers, -1 for one per processor, or "auto". It changes no number.

    Returns:
        The IDI and its parts.
    """
    check_choice(like, (None, "survIDINRI"), "like")
    # survIDINRI takes its risks from the baseline as nricens does.
    pair = refitted_risks(old_fit, new_fit, horizon, "nricens" if like else None, positive)
    if like:
        return _like_survidinri([old_fit, new_fit], _idi(pair, median, 0, seed, level, n_jobs), n_boot)
    return _idi(pair, median, n_boot, seed, level, n_jobs)


def _like_survidinri(fits: list[Fit], plain: IDI, n_boot: int) -> IDI:
    """`plain` is the result without limits."""
    if any(fit.like not in ("coxph", "cph") or fit.frame.design.strata or fit.frame.design.offsets for fit in fits):
        raise InputError("survIDINRI takes only Cox fits without strata or offsets. Leave out like=.", "like")
    assert plain.horizon is not None
    stream, risks = RandomStream(plain.seed), [plain._by_row["old"], plain._by_row["new"]]
    estimate, replicates = perturbation.perturbed(
        fits[0].outcome, plain.horizon, [fit.frame.x for fit in fits], risks, check_replicates(n_boot), stream
    )
    own: dict[str, Any] = {
        "table": percentile_table(estimate, replicates, perturbation.ROWS, level=plain.level),
        "_replicates": dict(zip(perturbation.ROWS, replicates.T, strict=True)),
    }
    return _Perturbed(**{field.name: getattr(plain, field.name) for field in fields(plain)} | own)


def _idi(pair: RiskPair, median: bool, n_boot: int, seed: int | None, level: float, n_jobs: Jobs) -> IDI:
    check_choice(median, (False, True), "median")

    def statistic(counts: Floats, old: Floats, new: Floats) -> Floats:
        is_event, is_nonevent = pair.known_status(counts)
        events, nonevents = counts * is_event, counts * is_nonevent
        if pair.competing:
            events, nonevents = pair.with_competing(counts)
        elif pair.horizon is not None:
            events *= reciprocal(MarginalCensoring(pair.life, ~is_event).fit(counts).before_own)
        rise, fall = weighted_mean(new - old, events), weighted_mean(old - new, nonevents)
        slopes = [weighted_mean(risk, events) - weighted_mean(risk, nonevents) for risk in (old, new)]
        medians = [_median_improvement(new - old, events, nonevents)] if median else []
        return np.column_stack([rise + fall, rise, fall, *slopes, *medians])

    result = IDI(
        **resample(pair, statistic, [*ROWS, "median_improvement"] if median else ROWS, n_boot, seed, level, n_jobs)
    )
    return replace(result, table=idi_limits(result.table, result._by_row, level)) if n_boot else result


def _median_improvement(change: Floats, events: Floats, nonevents: Floats) -> Floats:
    """The weighted median change (1 or B, n) among events, less that among non-events, (B,)."""
    order, medians = np.argsort(change), []
    ordered = np.take_along_axis(change, order, axis=1)
    for weights in (events, nonevents):
        running = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
        # Where exactly half lie on each side, up to rounding, the median is midway between them.
        ends = np.column_stack([(running > (0.5 + e) * running[:, -1:]).argmax(axis=1) for e in (-1e-12, 1e-12)])
        medians.append(np.where(running[:, -1] > 0, np.take_along_axis(ordered, ends, axis=1).mean(axis=1), np.nan))
    improvement: Floats = medians[0] - medians[1]
    return improvement
