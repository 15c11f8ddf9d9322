"""The calibration curve of a fit, corrected for optimism."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from scipy.interpolate import make_interp_spline

from pyimpl.core.arrays import quantiles
from pyimpl.core.columns import check_choice, check_fraction, check_whole
from pyimpl.core.errors import InputError, plural, warn
from pyimpl.core.inputs import check_cuts
from pyimpl.core.plans import Method
from pyimpl.core.results import Part
from pyimpl.core.surv import refuse_entry
from pyimpl.core.types import Column, Floats, Jobs
from pyimpl.kernels.hazard_regression import USUAL_TERMS
from pyimpl.kernels.rubin import Rubin
from pyimpl.regression.fit import Fit, check_fit
from pyimpl.selection.backward import Backward
from pyimpl.validation.competing import IncidenceGaps
from pyimpl.validation.correction import correct
from pyimpl.validation.curves import FEWEST_EVENTS, GroupGaps, LowessGaps, SplineGaps, risks
from pyimpl.validation.hare_curve import TOO_FEW, HareGaps
from pyimpl.validation.imputed_refits import Imputing, refitter_of
from pyimpl.validation.refits import Refitted, Trained

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Smoother = Literal["lowess", "spline", "hare", "km"]
_OPTIONS = {"lowess": ["at"], "spline": ["at", "n_knots"], "hare": ["at", "max_terms"], "km": ["cuts", "group_size"]}
_TITLES = {"lowess": "lowess", "spline": "a spline", "hare": "hazard regression", "km": "Kaplan-Meier groups"}
_WITH_COMPETING = {"spline": "a Fine-Gray fit on a spline", "km": "Aalen-Johansen groups"}
_PRINTED_POINTS = 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Calibration(Refitted):
    """The result of `calibrate`.

    Attributes:
        table: The observed risk at each predicted one, apparent and corrected, with its limits.
        risk: The predicted risk of each row; after imputation, in each data set.
        smoother: How the observed risks were estimated.
    """

    table: pd.DataFrame
    risk: pd.Series[float]
    smoother: Smoother

    @property
    def errors(self) -> pd.Series[float]:
        """The distance of each row's risk from the corrected curve: its mean, mean square, and 0.9 quantile.

        As in rms, rows beyond the ends of a lowess curve are left out, and other curves are continued straight.
        With groups, each row has the distance of its group. Rows count by their case weights, and the quantile is then
        the smallest distance that 90% of the weight lies within.
        """
        curve, known = self.table.dropna(subset="corrected"), self.risk.notna().to_numpy()
        risk, weights = self.risk.to_numpy()[known], self.fit.family.weights
        if self.smoother == "km":
            # The groups lie in order of risk.
            rows = (self.table["rows"] * (len(known) // self.n)).round().astype(int)
            by_group = np.repeat((self.table["predicted"] - self.table["corrected"]).to_numpy(), rows)
            gaps = by_group[np.argsort(np.argsort(risk, kind="stable"))]
        elif len(curve) < 2:
            gaps = np.full(len(risk), np.nan)
        else:
            line = make_interp_spline(curve["predicted"], curve["corrected"], k=1)
            gaps = risk - line(risk, extrapolate=self.smoother != "lowess")
        sizes = np.abs(gaps[~np.isnan(gaps)])
        shares = None if weights is None else np.resize(weights, len(known))[known][~np.isnan(gaps)]
        errors = [np.nan] * 3
        if len(sizes):
            most = (
                quantiles(sizes, [0.9])[0]
                if shares is None
                else np.quantile(sizes, 0.9, method="inverted_cdf", weights=shares)
            )
            errors = [np.average(sizes, weights=shares), np.average(sizes**2, weights=shares), most]
        return pd.Series(errors, ["mean_absolute", "mean_squared", "quantile_90"], float, "error")

    def to_frame(self, *, scale: Literal["risk", "survival"] = "risk") -> pd.DataFrame:
        """The curve as a table.

        Parameters:
            scale: "survival" gives 1 - risk in increasing order, as rms does for a Cox fit.

        Returns:
            predicted; the observed risk, apparent and corrected, with its limits; and how it was corrected.
            `training_gap` and `test_gap` are means of observed less predicted, over the `n` replicates that reach it.
        """
        check_choice(scale, ("risk", "survival"), "scale")
        if scale == "risk":
            return self.table.copy()
        table = self.table[::-1].reset_index(drop=True)
        flipped = 1 - table[["predicted", "apparent", "corrected", "upper", "lower"]].to_numpy()
        table[["predicted", "apparent", "corrected", "lower", "upper"]] = flipped
        table[["optimism", "training_gap", "test_gap"]] *= -1
        return table

    def plot(self, ax: Axes | None = None) -> Axes:
        """The apparent and the corrected curve, with its limits, over the distribution of the risks.

        Parameters:
            ax: The axes to draw on. By default those of a new figure.

        Returns:
            The axes.
        """
        from pyimpl.plots.optimism import plot_corrected_calibration

        shares, edges = np.histogram(self.risk.dropna(), 100, (0, self.risk.max()))
        return plot_corrected_calibration(self.table, shares, edges, ax, self.level, self.horizon)

    def _parts(self) -> Iterable[Part]:
        table = self.table.drop(columns=["training_gap", "test_gap", "mc_error"])
        if self.smoother != "km" and len(table) > _PRINTED_POINTS:
            table = table.iloc[np.linspace(0, len(table) - 1, _PRINTED_POINTS).round().astype(int)]
        mean, square, quantile = self.errors
        when = "" if self.horizon is None else f" by {self.horizon:g}"
        part = f" ({len(table)} of {len(self.table):,} points)" if len(table) < len(self.table) else ""
        errors = f"Corrected error: mean absolute {mean:.4g}, mean squared {square:.4g}, 0.9 quantile {quantile:.4g}"
        source = (_WITH_COMPETING if self.fit.family.competing_risks else _TITLES)[self.smoother]
        return self._report("Calibration", [f"Observed risk{when}, from {source}{part}:", table, errors])


def calibrate(
    fit: Fit,
    n_boot: int = 200,
    seed: int | None = None,
    *,
    horizon: float | None = None,
    smoother: Smoother | None = None,
    at: Any = None,
    n_knots: int | None = None,
    max_terms: int | None = None,
    cuts: Any = None,
    group_size: int | None = None,
    method: Method = "boot",
    bw: bool | Backward = False,
    positive: Hashable | None = None,
    cluster: Column | None = None,
    group: Column | None = None,
    repeats: int = 1,
    imputation: Imputing = None,
    level: float = 0.95,
    n_jobs: Jobs = None,
) -> Calibration:
    """Observed against predicted risk, less the optimism of observed - predicted at each point, as `rms::calibrate`.

    For a fit to competing events, the spline is a Fine-Gray fit, and a group's observed risk is Aalen-Johansen's.

    Parameters:
        fit: Of any family. It is made anew in each sample, with its weights and any offset.
        n_boot: The number of samples; in cross-validation, of folds, as B is in rms.
        seed: R's.
        horizon: For follow-up, the time by which the risks are judged.
        smoother: R's "lowess" for a binary or ordinal outcome. For follow-up "spline", a Cox fit on the log hazard;
            "hare", the hazard regression of rms; or "km", groups as in its `cmethod = "KM"`. The default is "hare" for
            a fit made like="cph", unless it has case weights or `n_knots` is given, and otherwise "spline".
        at: The risks at which to give a smooth curve. By default 50 for lowess, and otherwise 100.
        n_knots: Those of the spline, 3 by default.
        max_terms: The most that hare may use, with its constant: `maxdim` in rms, and 5 by default.
        cuts: The risks that lie between the groups.
        group_size: About how many rows each group has if there are no `cuts`, 150 by default.
        method: "boot" tests each model on all rows; ".632" and "crossvalidation" on those that it has not seen.
        bw: True, or a `Backward`, selects terms in all rows and again in every replicate.
        positive: For an ordinal fit, the lowest level that counts as the event. By default the middle one, as in rms.
        cluster: One label per row, to resample whole patients.
        group: One label per row, to sample within each group. Rows that lack either label are dropped with a warning,
            and the result's `fit` is made without them.
        repeats: The number of splits in cross-validation.
        imputation: What made the data sets of the fit, to be repeated in every replicate; by default that of
            `fit_imputed`. "fixed" resamples the completed rows instead, which misses the imputation's own optimism.
        level: The confidence level.
        n_jobs: The number of workers, which changes no result.

    Returns:
        The apparent and the corrected curve, with its limits and errors.

    Examples:
        >>> from pyimpl import cox, load_dataset
        >>> trial = load_dataset("pbc").head(312)
        >>> fit = cox("Surv(time, status == 2) ~ age + bili + albumin + protime", trial, like="cph")
        >>> groups = calibrate(fit, seed=1, horizon=2000, smoother="km", group_size=100)
        >>> groups.to_frame(scale="survival").corrected.round(6).tolist()
        [0.312523, 0.809462, 0.957207]
    """
    if check_fit(fit, pooled=True).entry is not None:
        refuse_entry(fit.outcome, "A calibration curve")
    refitter, level = refitter_of(fit, bw, cluster, group, imputation), check_fraction(level, "level")
    fit = refitter.fit
    options = {"at": at, "n_knots": n_knots, "max_terms": max_terms, "cuts": cuts, "group_size": group_size}
    smoother = _check_smoother(fit, smoother, options)
    plan, target = refitter.plan(method, n_boot, seed, repeats), refitter.target(horizon, positive, needs_controls=True)
    # rms takes its points and its errors from the risks of the full model, even where it selects terms.
    full, own = refitter.whole(selects=not refitter.like_rms), fit
    by_row = refitter.in_data(lambda one, model: risks(one.family, model, target)[0], fit, full)
    risk = np.sort(by_row).mean(axis=0)
    if fit.like == "cph" and refitter.like_rms:
        # rms refits with Efron's ties, whatever the fit had.
        refitter.fit = replace(fit, family=fit.family.of(fit.frame, **{**fit.options, "ties": "efron"}))
        refitter.fewest_events, own = FEWEST_EVENTS, refitter.fit if refitter.backward else own
    whole, columns = refitter.whole(), dict[str, Any]()
    make: Callable[..., Any]
    if smoother == "lowess":
        make = partial(LowessGaps, at=(predicted := _points(at, risk, smoother)))
    elif smoother == "spline":
        predicted = _points(at, risk, smoother)
        knots = check_whole(3 if n_knots is None else n_knots, "n_knots", low=3, high=7)
        make = partial(SplineGaps, at=predicted, n_knots=knots)
    elif smoother == "hare":
        predicted = _points(at, risk[~np.isnan(risk)], smoother)
        terms = check_whole(USUAL_TERMS if max_terms is None else max_terms, "max_terms", low=2, high=20)
        make = partial(HareGaps, at=predicted, max_terms=terms)
    else:
        edges, side = _cuts(cuts, group_size, risk)
        make = partial(IncidenceGaps if fit.family.competing_risks else GroupGaps, cuts=edges, side=side)

    def gaps_of(one: Fit) -> Any:
        return make(one.family, refitter.target_in(one))

    if smoother == "km":
        predicted, apparent, columns = _groups(refitter.in_data(partial(_of_groups, gaps_of), own, whole))
    else:
        apparent = refitter.in_data(lambda one, model: gaps_of(one)(model)[0][0], own, whole).mean(axis=0)

    size = len(predicted)
    replicates = refitter.run(gaps_of, plan, n_jobs)
    table = correct(apparent, replicates, range(size), level=level, like_rms=refitter.like_rms)
    curve = table[["apparent", "corrected", "lower", "upper"]].add(predicted, axis=0)
    rest = table[["optimism", "training", "test", "mc_error", "n"]]
    table = curve.join(rest.rename(columns={"training": "training_gap", "test": "test_gap"})).assign(**columns)
    table.insert(0, "predicted", predicted)
    if missing := int(table["corrected"].isna().sum()):
        cause = "a group has under two rows, or none followed to the horizon" if columns else "no risks reach there"
        cause = TOO_FEW if smoother == "hare" else cause
        warn(f"There is no corrected value at {missing:,} of {plural(size, 'point')}: {cause}.")
    refitter.fit = fit
    each = {number: pd.Series(line, fit.frame.index, name="risk") for number, line in enumerate(by_row, 1)}
    return Calibration(
        table=table,
        risk=pd.concat(each, names=["imputation"]) if len(each) > 1 else each[1],
        smoother=smoother,
        **refitter.fields(replicates, level, whole),
    )


def _of_groups(gaps_of: Callable[[Fit], Any], fit: Fit, whole: Trained) -> Floats:
    (groups,) = gaps_of(fit).groups(whole, [whole.counts])
    return np.vstack([groups[name] for name in ("rows", "events", "predicted", "observed", "se")])


def _groups(found: Floats) -> tuple[Floats, Floats, dict[str, Any]]:
    """The predicted risks, the gaps and the further columns, from a line of `_of_groups` for each data set."""
    rows, events, predicted, observed, se = found.mean(axis=0)
    if len(found) == 1:
        rows, events = rows.astype(int), events.astype(int)
    else:
        se = np.sqrt(Rubin(found[:, 3], found[:, 4] ** 2).total)
    return predicted, observed - predicted, {"rows": rows, "events": events, "se": se}


def _check_smoother(fit: Fit, smoother: Smoother | None, options: dict[str, object]) -> Smoother:
    choices: list[Smoother] = ["spline", "hare", "km"] if fit.family.survival else ["lowess"]
    if smoother is None:
        as_rms = fit.like == "cph" and fit.family.weights is None and options["n_knots"] is None
        smoother = "hare" if as_rms else choices[0]
    check_choice(smoother, choices, "smoother")
    if smoother == "hare" and fit.family.competing_risks:
        raise InputError('hare models one hazard, and so cannot allow for competing events. Use "spline".', "smoother")
    for name, value in options.items():
        if value is not None and name not in _OPTIONS[smoother]:
            raise InputError(
                f'{name}= has no effect with smoother="{smoother}". Leave it out, or change the smoother.', name
            )
    return smoother


def _points(at: Any, risk: Floats, smoother: Smoother) -> Floats:
    """By default those of rms, which stop short of the few most extreme risks."""
    if at is not None:
        return check_cuts(at, "at")
    if len(risk) < 11:
        raise InputError(
            f"{plural(len(risk), 'row')} are too few to place the points of a curve. Give them with at=.", "at"
        )
    tail = 10 / max(len(risk), 200)
    low, high = np.sort(risk)[[4, -5]] if smoother == "lowess" else quantiles(risk, [tail, 1 - tail])
    if smoother == "hare" and (low == high or len(np.unique(risk)) < 4):
        low, high = risk.min(), risk.max()
    if low == high:
        raise InputError(f"Nearly every row has the risk {low:g}, so there is no curve to draw. Use validate().")
    if smoother == "lowess":
        return np.linspace(float(low), float(high), 50)
    # A risk that has been rounded to 0 or 1 has no log hazard.
    return np.linspace(max(float(low), 1e-15), min(float(high), 1 - 1e-15), 100)


def _cuts(cuts: Any, group_size: int | None, risk: Floats) -> tuple[Floats, Literal["left", "right"]]:
    """The inner cuts, and the side of one on which an equal risk lies."""
    if cuts is not None:
        if group_size is not None:
            raise InputError("cuts= and group_size= both say how to form groups. Leave one out.", "cuts")
        return check_cuts(cuts), "right"
    size = check_whole(150 if group_size is None else group_size, "group_size", low=2, high=10**9)
    # rms cuts survival, with 0 and 1 added, at its quantiles. A row at a cut joins those who survive longer.
    n_groups = max(1, len(risk) // size)
    survivals = np.arange(n_groups + 1) * (1 / n_groups)
    return np.unique(-quantiles(-np.append(risk, [0, 1]), survivals.clip(max=1)))[1:-1], "left"
