"""The whole ladder of updates in one table, with performance corrected for optimism."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_fraction
from pyimpl.core.errors import InputError, warn
from pyimpl.core.plans import Block, block_size, make_plan
from pyimpl.core.replicates import Scores, run_replicates
from pyimpl.core.resampling import check_replicates, ones, percentile_table
from pyimpl.core.results import describe_rows, show
from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Column, Floats, NanPolicy
from pyimpl.evaluation import CalibrationCurve, calibration_curve
from pyimpl.models.model import CoxModel, LogisticModel
from pyimpl.regression.fit import Fit
from pyimpl.updating.measures import StepMeasures, predictions
from pyimpl.updating.one_step import Update, correction, take_step
from pyimpl.updating.problem import COX_STEPS, LOGISTIC_STEPS, STEP_TITLES, Options, Problem, pose, step_name
from pyimpl.updating.regressions import ORIGINAL as UNCHANGED
from pyimpl.updating.regressions import Regressions
from pyimpl.updating.steps import CHOICES, SHRINKABLE, shrunk
from pyimpl.updating.terms import as_model
from pyimpl.validation.correction import COLUMNS, correct, resampled_fields

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ORIGINAL = "original"


@dataclass(frozen=True, eq=False, repr=False)
class Ladder:
    """The result of `update_ladder`. `updates` has each step's result, and `skipped` the reason for any left out.

    `steps` has each step's deviance and test, `coefficients` its model, and `risks` its risks for these rows.
    `performance` has a row for each step and measure, with the columns of `validate`. The original model has not
    seen these rows, so it has no optimism, and its limits are percentiles of the same resamples. `n_diverging`
    counts, by step, the resamples with an infinite estimate, which are left out of that step.
    """

    original: LogisticModel | CoxModel
    updates: dict[str, Update]
    skipped: dict[str, str]
    steps: pd.DataFrame
    coefficients: pd.DataFrame
    performance: pd.DataFrame
    risks: pd.DataFrame
    outcome: Bools | Surv
    horizon: float | None
    n_boot: int
    seed: int | None
    level: float
    n_omitted: int
    n_failed: int
    n_diverging: Counter[str]

    @property
    def n(self) -> int:
        return len(self.risks)

    @property
    def n_events(self) -> int:
        return int((self.outcome.event if isinstance(self.outcome, Surv) else self.outcome).sum())

    @property
    def chosen(self) -> str:
        """The step that the closed test chose."""
        return self._closed_test().step

    @property
    def model(self) -> LogisticModel | CoxModel:
        """The model that the closed test chose."""
        return self._closed_test().model

    def to_frame(self) -> pd.DataFrame:
        """One row per step: its fit and test, each measure apparent and corrected, and "coef " before each term."""
        measures = {
            f"{measure}_{kind}": self.performance[kind].xs(measure, level="measure")
            for measure in self.performance.index.unique("measure")
            for kind in ("apparent", "corrected")
        }
        return self.steps.assign(**measures).join(self.coefficients.T.add_prefix("coef "))

    def calibration_curve(self, step: str) -> CalibrationCurve:
        """The apparent calibration curve of one step."""
        if step not in self.risks:
            raise InputError(f"There is no step {step!r}. The steps are {', '.join(self.risks.columns)}.")
        # No risk of these models is 1 but by rounding, and the curve of a survival outcome cannot take one that is.
        risk = np.minimum(self.risks[step].to_numpy(), np.nextafter(1, 0))
        return calibration_curve(self.outcome, risk, horizon=self.horizon, level=self.level)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The apparent calibration of the steps, one over the other."""
        for step in self.risks.columns:
            ax = self.calibration_curve(step).plot(ax, label=STEP_TITLES[step])
        assert ax is not None
        return ax

    def figure(self) -> Figure:
        """The apparent calibration of each step, side by side, with its corrected slope."""
        from pyimpl.plots.updating import plot_steps

        return plot_steps([partial(self.plot_step, step, self.calibration_curve(step)) for step in self.risks.columns])

    def plot_step(self, step: str, curve: CalibrationCurve, ax: Axes) -> None:
        """The curve is apparent, so the title gives the slope to be expected in new patients."""
        slopes = self.performance.xs("calibration_slope", level="measure")
        apparent, corrected = slopes["apparent"][step], slopes["corrected"][step]
        note = "" if np.isnan(apparent) else f"slope {apparent:.2f}"
        if step != ORIGINAL and not np.isnan(corrected):
            note += f", corrected {corrected:.2f}"
        curve.plot(ax).set_title(f"{STEP_TITLES[step]}\n{note}", loc="left", fontsize=10)

    def __repr__(self) -> str:
        kind = "logistic model" if self.horizon is None else f"Cox model, scored at {self.horizon:g}"
        lines = [f"Updates of a {kind}", f"{describe_rows(self.n, self.n_omitted)}, {self.n_events:,} events"]
        if self.n_boot:
            lines[-1] += f"; {self.n_boot:,} bootstrap samples, seed {self.seed}"
            lines[-1] += f" ({self.n_failed:,} failed)" * bool(self.n_failed)
        if "closed_test" in self.updates:
            lines.append(f"The closed test chose: {self.chosen}")
        lines += [f"Left out, {step}: {reason}" for step, reason in self.skipped.items()]
        steps = self.steps.assign(deviance=self.steps["deviance"].map("{:.2f}".format)).fillna({"against": ""})
        parts = ["\n".join(lines), show(steps.rename_axis(None))]
        for kind, title in {"apparent": "Apparent", "corrected": "Corrected for optimism"}.items():
            if self.n_boot or kind == "apparent":
                wide = self.performance[kind].unstack("measure", sort=False)
                parts.append(f"{title}\n{show(wide.rename_axis(index=None, columns=None))}")
        if self.n_boot:
            limits = self.performance[["corrected", "lower", "upper"]].rename(columns={"corrected": "estimate"})
            limits = limits.loc[[ORIGINAL]].droplevel("step").rename_axis(None)
            parts.append(f"The original model, with {100 * self.level:g}% limits\n{show(limits)}")
        return "\n\n".join([*parts, f"Coefficients\n{show(self.coefficients)}"]).replace(" NaN", "    ")

    def _closed_test(self) -> Update:
        if "closed_test" not in self.updates:
            reason = self.skipped.get("closed_test", "It was not among the steps.")
            raise InputError(f"No closed test has chosen a model. {reason} Take a step's from .updates.")
        return self.updates["closed_test"]


def update_ladder(
    model: LogisticModel | CoxModel | Fit,
    outcome: str | Column | Surv,
    data: pd.DataFrame,
    horizon: float | None = None,
    n_boot: int = 200,
    seed: int | None = None,
    *,
    steps: Sequence[str] | None = None,
    terms: str | Sequence[str] | None = None,
    interactions: str | Sequence[str] | None = None,
    add: str | Sequence[str] | None = None,
    base: Literal["intercept", "baseline", "recalibrate", "revise", "refit"] = "recalibrate",
    select: bool = False,
    alpha: float = 0.05,
    shrink: bool = False,
    n_groups: int = 4,
    fix_slope: bool = False,
    ties: Literal["efron", "breslow"] = "efron",
    level: float = 0.95,
    positive: Hashable | None = None,
    nan_policy: NanPolicy = "raise",
    n_jobs: int | None = None,
) -> Ladder:
    """Take every step of `update`, or those in `steps`, on the same rows, and score each beside the original model.

    An updated model always looks calibrated in the rows that updated it. So each step, with its selection and its
    tests, is repeated in `n_boot` bootstrap samples: corrected = apparent - mean(in the sample - in the data)
    (Harrell, Lee and Mark, Stat Med 1996). A Cox model is scored at `horizon`. The other options are those of
    `update`; "extend" is taken if there is something to `add`. A step that these data cannot support is left out
    with a warning, unless `steps` names it.

    >>> from pyimpl import load_dataset
    >>> model = LogisticModel({"(Intercept)": -1.5, "log(nodes)": 0.9, "size": 0.01})
    >>> update_ladder(model, "status", load_dataset("gbsg"), n_boot=20, seed=1).chosen
    'recalibrate'
    """
    original, n_boot, level = as_model(model), check_replicates(n_boot), check_fraction(level, "level")
    if isinstance(original, CoxModel):
        horizon = original.check_horizon(horizon)
    wanted = _wanted(original, steps, extends=add is not None)
    options = Options(terms, interactions, add, base, select, alpha, shrink, horizon, n_groups, fix_slope)
    options.refuse_unused(wanted)
    problem = pose(original, outcome, data, options, ties=ties, positive=positive, nan_policy=nan_policy)
    cohort, updates, skipped = problem.cohort, {}, {}
    cohort.check_risks(original, horizon)
    plan = make_plan("boot", cohort.n, n_boot or 1, seed)
    for step in wanted:
        try:
            updates[step] = take_step(problem, step, level)
            cohort.check_risks(updates[step].model, horizon)
        except InputError as error:
            if steps is not None:
                raise type(error)(f"In the step {step!r}: {error}") from None
            updates.pop(step, None)
            skipped[step] = str(error)
            warn(f"The step {step!r} is left out. {error}")
    if not updates:
        raise InputError(f"No step can be taken. {next(iter(skipped.values()))}")
    models = {ORIGINAL: original} | {step: result.model for step, result in updates.items()}
    risks = pd.DataFrame({step: each.predict(cohort.data, horizon=horizon).to_numpy() for step, each in models.items()})
    measures = StepMeasures(cohort.outcome, horizon)
    apparent = measures(
        np.array([predictions(each, cohort.data, horizon) for each in models.values()]), np.ones(risks.T.shape)
    )
    # With its levels in this order the index counts as sorted, and pandas selects from it without a warning.
    codes = np.indices(apparent.shape).reshape(2, -1).tolist()
    index = pd.MultiIndex([list(models), list(measures.names)], codes, names=["step", "measure"])
    performance = pd.DataFrame(np.nan, index, COLUMNS).assign(apparent=apparent.ravel(), n=0.0)
    performance.loc[ORIGINAL, ["optimism", "corrected"]] = np.column_stack([0 * apparent[0], apparent[0]])
    fields: dict[str, Any] = {"seed": None, "n_failed": 0, "n_diverging": Counter()}
    if n_boot:
        # Resamples that select the same terms are fitted together, so larger blocks than usual pay.
        score, size = _Replicate(problem, list(updates), measures), block_size(cohort.n // 2)
        replicates = run_replicates(score, plan, n_jobs=n_jobs, block_size=size)
        corrected = correct(apparent.ravel(), replicates, list(index), level=level).set_axis(index)
        performance.iloc[len(measures.names) :] = corrected.iloc[len(measures.names) :]
        resampled = replicates.values[:, 0, : len(measures.names)]
        limits = percentile_table(apparent[0], resampled, measures.names, level=level)[["lower", "upper"]]
        performance.loc[ORIGINAL, ["lower", "upper", "n"]] = limits.assign(
            n=np.isfinite(resampled).sum(axis=0)
        ).to_numpy()
        n_failed = resampled_fields(replicates, level, 0)["failures"].total()
        fields = {"seed": plan.seed, "n_failed": n_failed, "n_diverging": replicates.tallies}
        usable = corrected["n"].groupby("step", sort=False).max()
        if len(lost := (n_boot - n_failed - usable).loc[lambda counts: counts > 0]):
            found = ", ".join(f"{count:,} for {STEP_TITLES[str(step)]!r}" for step, count in lost.items())
            warn(
                f"Some of the {n_boot:,} resamples are left out of a step, because an estimate was infinite "
                f"(separation) or could not be made: {found}."
            )
    return Ladder(
        original,
        updates,
        skipped,
        _step_table(problem, updates),
        pd.concat({step: each.coef for step, each in models.items()}, axis=1),
        performance.astype({"n": int}),
        risks.set_axis(cohort.rows.index),
        cohort.outcome,
        horizon,
        n_boot,
        level=level,
        n_omitted=cohort.rows.n_omitted,
        **fields,
    )


class _Replicate:
    """Takes every step anew in each resample of a block, and scores it there and in the data.

    The original model comes first, and is scored in the resample only.
    """

    def __init__(self, problem: Problem, steps: list[str], measures: StepMeasures) -> None:
        self._problem, self._steps, self._measures = problem, steps, measures
        self._original = predictions(problem.original, problem.cohort.data, problem.settings.horizon)
        self._corrections = {step: correction(problem, step) for step in steps if step not in CHOICES}

    def __call__(self, block: Block) -> Scores:
        usable = self._measures.cohort.usable(block.training)
        failures = dict.fromkeys(np.flatnonzero(~usable).tolist(), "no events, or nothing but events")
        counts, tallies = block.training[usable], Counter[str]()
        scores = np.zeros((2, len(counts), 1 + len(self._steps), len(self._measures.names)))
        if len(counts):
            fits, everyone = Regressions(self._problem.cohort, counts), np.ones(counts.shape)
            scores[0, :, 0] = self._measures(np.broadcast_to(self._original, counts.shape), counts)
            for position, step in enumerate(self._steps, 1):
                with np.errstate(all="ignore"):
                    predicted, tallies[step] = self._predictions(fits, step)
                scores[:, :, position] = self._measures(predicted, counts), self._measures(predicted, everyone)
        values = scores.reshape(2, len(counts), scores.shape[2] * scores.shape[3]).swapaxes(0, 1)
        return Scores(values, failures, +tallies)

    def _predictions(self, fits: Regressions, step: str) -> tuple[Floats, int]:
        """For all rows (B, n), NaN where the step fails; and the number of resamples with an infinite estimate."""
        if step in self._corrections:
            return self._corrections[step].predictions(fits.counts), 0
        settings = self._problem.settings
        choice = CHOICES[step](fits, settings)
        fitted = fits.fit(choice.regressions)
        if settings.shrink and step in SHRINKABLE:
            fitted = replace(fitted, coef=shrunk(fits, choice)[0])
        predicted = fits.cohort.predictions(fitted.coef, fits.counts, settings.horizon)
        predicted[[regression == UNCHANGED for regression in choice.regressions]] = self._original
        infinite, lacking = fits.failures(choice.regressions, settings.own)
        predicted[infinite | lacking] = np.nan
        return predicted, int(infinite.sum())


def _wanted(model: LogisticModel | CoxModel, steps: Sequence[str] | None, *, extends: bool) -> list[str]:
    ladder = COX_STEPS if isinstance(model, CoxModel) else LOGISTIC_STEPS
    if steps is not None:
        named = {step_name(model, step, "a step") for step in ([steps] if isinstance(steps, str) else steps)}
        if not named:
            raise InputError("steps is empty. Name at least one, or leave it out for all.")
        return [step for step in ladder if step in named]
    impossible = {"extend": not extends}
    if isinstance(model, CoxModel):
        impossible |= {"means": bool(model.predictor.design.strata), "weibull": bool(model.horizons)}
    return [step for step in ladder if not impossible.get(step)]


def _step_table(problem: Problem, updates: dict[str, Update]) -> pd.DataFrame:
    cohort = problem.cohort
    rows: dict[str, dict[str, Any]] = {
        ORIGINAL: {"df": 0, "deviance": -2 * cohort.loglik(cohort.old[None], ones(cohort.n))[0]}
    }
    for step, result in updates.items():
        rows[step] = {"df": result.df, "deviance": result.deviance}
        if (test := result.test) is not None:
            rows[step] |= {"against": result.against, "statistic": test.statistic, "test_df": test.df}
            rows[step]["p_value"] = test.p_value
    columns = ["df", "deviance", "against", "statistic", "test_df", "p_value"]
    return pd.DataFrame(list(rows.values()), pd.Index(rows, name="step"), columns).astype({"against": object})
