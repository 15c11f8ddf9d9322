"""The whole ladder of updates in one table, with performance corrected for optimism."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from pyimpl.core.columns import check_fraction
from pyimpl.core.errors import InputError, warn
from pyimpl.core.plans import Block, block_size, make_plan
from pyimpl.core.replicates import Scores, check_jobs, run_replicates
from pyimpl.core.resampling import check_replicates, ones, percentile_table
from pyimpl.core.results import Part, RowResult
from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Column, Floats, Jobs, NanPolicy
from pyimpl.evaluation import CalibrationCurve, calibration_curve
from pyimpl.models.model import Model
from pyimpl.regression.fit import Fit
from pyimpl.updating.causes import Problems
from pyimpl.updating.corrections import CORRECTIONS
from pyimpl.updating.kinds import STEP_TITLES, as_model, kind_of
from pyimpl.updating.measures import StepMeasures
from pyimpl.updating.one_step import Update, take_step
from pyimpl.updating.problem import Options
from pyimpl.updating.steps import choose_all, estimate
from pyimpl.updating.submodels import ORIGINAL as UNCHANGED
from pyimpl.updating.submodels import Submodels
from pyimpl.validation.correction import COLUMNS, correct, resampled_fields

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ORIGINAL = "original"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ladder(RowResult):
    """The result of `update_ladder`.

    Attributes:
        original: The model as it was. It has not seen these rows, so it has no optimism, and its limits are
            percentiles.
        updates: Each step's result.
        skipped: The reason for each step that was left out.
        steps: Each step's deviance and test.
        coefficients: Each step's model, by term.
        performance: A row for each step and measure, with the columns of `validate`.
        risks: Each step's risks for these rows.
        outcome: What those are the risks of.
        horizon: The time of the risks, or None.
        n_boot: The number of bootstrap samples.
        level: The confidence level.
        n_events: The number of events.
        n_failed: The number of samples in which no step could be taken.
        n_diverging: By step, the samples with an infinite estimate, which are left out of that step.
    """

    original: Model
    updates: dict[str, Update]
    skipped: dict[str, str]
    steps: pd.DataFrame
    coefficients: pd.DataFrame
    performance: pd.DataFrame
    risks: pd.DataFrame
    outcome: Bools | Surv
    horizon: float | None
    n_boot: int
    level: float
    n_events: int
    n_failed: int
    n_diverging: Counter[str]

    @property
    def chosen(self) -> str:
        """The step that the closed test chose."""
        return self._closed_test().step

    @property
    def model(self) -> Model:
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
        """The apparent calibration curve of one step.

        Parameters:
            step: Its name.

        Returns:
            The curve, with its limits.
        """
        if step not in self.risks:
            raise InputError(f"There is no step {step!r}. The steps are {', '.join(self.risks.columns)}.", "step")
        # No risk of these models is 1 but by rounding, and the curve of a survival outcome cannot take one that is.
        risk = np.minimum(self.risks[step].to_numpy(), np.nextafter(1, 0))
        return calibration_curve(self.outcome, risk, horizon=self.horizon, level=self.level)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The apparent calibration of the steps, one over the other. Their limits are in `figure`.

        Parameters:
            ax: The axes to draw on. By default, new ones.

        Returns:
            The axes.
        """
        for step in self.risks.columns:
            curve = self.calibration_curve(step)
            # So many bands would hide the curves.
            ax = replace(curve, table=curve.table.assign(lower=np.nan, upper=np.nan)).plot(ax, label=STEP_TITLES[step])
        assert ax is not None
        return ax

    def figure(self) -> Figure:
        """The apparent calibration of each step, side by side, with its corrected slope."""
        from pyimpl.plots.updating import plot_steps

        return plot_steps([partial(self.plot_step, step, self.calibration_curve(step)) for step in self.risks.columns])

    def plot_step(self, step: str, curve: CalibrationCurve, ax: Axes) -> None:
        """One panel of `figure`. The curve is apparent, so the title gives the slope to be expected in new patients.

        Parameters:
            step: Its name.
            curve: Its `calibration_curve`.
            ax: The axes to draw on.
        """
        slopes = self.performance.xs("calibration_slope", level="measure")
        apparent, corrected = slopes["apparent"][step], slopes["corrected"][step]
        note = "" if np.isnan(apparent) else f"slope {apparent:.2f}"
        if step != ORIGINAL and not np.isnan(corrected):
            note += f", corrected {corrected:.2f}"
        curve.plot(ax).set_title(f"{STEP_TITLES[step]}\n{note}", loc="left", fontsize=10)

    def _parts(self) -> Iterable[Part]:
        at = "" if self.horizon is None else f", scored at {self.horizon:g}"
        lines = [f"Updates of {kind_of(self.original).name}{at}", f"{self._rows()}, {self.n_events:,} events"]
        if self.n_boot:
            failed = f" ({self.n_failed:,} failed)" if self.n_failed else ""
            lines[-1] += f"; {self.n_boot:,} bootstrap samples, seed {self.seed}{failed}"
        if "closed_test" in self.updates:
            lines.append(f"The closed test chose: {self.chosen}")
        yield "\n".join([*lines, *(f"Left out, {step}: {reason}" for step, reason in self.skipped.items())])
        yield _with_blanks(self.steps.assign(deviance=self.steps["deviance"].map("{:.2f}".format)))
        yield from ("Apparent:", _with_blanks(self.performance["apparent"].unstack(sort=False)))
        if self.n_boot:
            yield from ("Corrected for optimism:", _with_blanks(self.performance["corrected"].unstack(sort=False)))
            limits = self.performance[["corrected", "lower", "upper"]].rename(columns={"corrected": "estimate"})
            yield f"The original model, with {100 * self.level:g}% limits:"
            yield _with_blanks(limits.loc[[ORIGINAL]].droplevel("step"))
        yield from ("Coefficients:", _with_blanks(self.coefficients))

    def _closed_test(self) -> Update:
        if "closed_test" not in self.updates:
            reason = self.skipped.get("closed_test", "It was not among the steps.")
            raise InputError(f"No closed test has chosen a model. {reason} Take a step's from .updates.")
        return self.updates["closed_test"]


def update_ladder(
    model: Model | Fit,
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
    n_jobs: Jobs = None,
) -> Ladder:
    """Take every step of `update`, or those in `steps`, on the same rows, and score each beside the original model.

    An updated model always looks calibrated in the rows that updated it. So each step, with its selection and its
    tests, is repeated in `n_boot` bootstrap samples: corrected = apparent - mean(in the sample - in the data) (Harrell,
    Lee and Mark, Stat Med 1996).

    Parameters:
        model: The model as it is, or a fit.
        outcome: One value per row of `data`, a `Surv`, a column's name, or text such as "Surv(time, status == 2)".
        data: The new patients.
        horizon: For follow-up, the time at which risks are scored.
        n_boot: The number of bootstrap samples.
        seed: As R's `set.seed`. By default one is drawn, and reported.
        steps: Those to take. By default all, with "extend" if there is something to `add`; one that these data cannot
            support is then left out with a warning.
        terms: Those that a revision changes. By default they are selected.
        interactions: Products of the model's predictors that a revision may select too.
        add: The new predictors of "extend", as in "log(bili) + sex".
        base: The step that "extend" builds on.
        select: Whether "extend" adds only the predictors that a forward selection takes.
        alpha: The level of the tests in a selection, and in the closed test.
        shrink: Whether what a revision, refit or extension changes is multiplied by max(0, (chi2 - df) / chi2).
        n_groups: The number of "risk_groups", which have equal sizes.
        fix_slope: Whether the line through those groups has a slope of 1.
        ties: The method for tied events, for a Cox model.
        level: The confidence level.
        positive: The event of a binary outcome; or of an ordinal one the lowest level that counts as one, by default
            the middle.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.
        n_jobs: The number of workers, -1 for one per processor, or "auto". It changes no number.

    Returns:
        Every step's model, test and performance.

    Examples:
        >>> from pyimpl import LogisticModel, load_dataset
        >>> model = LogisticModel({"(Intercept)": -1.5, "log(nodes)": 0.9, "size": 0.01})
        >>> update_ladder(model, "status", load_dataset("gbsg"), n_boot=20, seed=1).chosen
        'recalibrate'
    """
    original, n_boot, level = as_model(model), check_replicates(n_boot), check_fraction(level, "level")
    horizon, wanted = original.check_horizon(horizon), _wanted(original, steps, extends=add is not None)
    options = Options(
        terms, interactions, add, base, select, alpha, shrink, horizon, n_groups, fix_slope, ties, positive, nan_policy
    )
    options.check(wanted)
    check_jobs(n_jobs)
    problems = Problems(original, outcome, data, options)
    cohort, updates, skipped = problems.first, {}, {}
    problems.check_risks(original)
    plan, fits = make_plan("boot", cohort.n, n_boot or 1, seed), problems.fits(ones(cohort.n))
    for step in wanted:
        try:
            updates[step] = take_step(problems, step, level, fits)
            problems.check_risks(updates[step].model)
        except InputError as error:
            if steps is not None:
                raise type(error)(f"In the step {step!r}: {error}", error.option) from None
            updates.pop(step, None)
            skipped[step] = str(error)
            warn(f"The step {step!r} is left out. {error}")
    if not updates:
        raise InputError(f"No step can be taken. {next(iter(skipped.values()))}")
    models = {ORIGINAL: original} | {step: result.model for step, result in updates.items()}
    predicted = np.array([problems.predictions_of(each) for each in models.values()])
    target = problems.target()
    measures = StepMeasures(target, horizon)
    apparent = measures(predicted, np.ones(predicted.shape))
    # With its levels in this order the index counts as sorted, and pandas selects from it without a warning.
    codes = np.indices(apparent.shape).reshape(2, -1).tolist()
    index = pd.MultiIndex([list(models), list(measures.names)], codes, names=["step", "measure"])
    performance = pd.DataFrame(np.nan, index, COLUMNS).assign(apparent=apparent.ravel(), n=0.0)
    performance.loc[ORIGINAL, ["optimism", "corrected"]] = np.column_stack([0 * apparent[0], apparent[0]])
    fields: dict[str, Any] = {"seed": None, "n_failed": 0, "n_diverging": Counter()}
    if n_boot:
        # Resamples that select the same terms are fitted together, so larger blocks than usual pay.
        score, size = _StepScores(problems, list(updates), measures, predicted[0]), block_size(cohort.n // 2)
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
        original=original,
        updates=updates,
        skipped=skipped,
        steps=_step_table(problems.deviance(original), updates),
        coefficients=pd.concat({step: each.coef for step, each in models.items()}, axis=1),
        performance=performance.astype({"n": int}),
        risks=pd.DataFrame(cohort.risks(predicted).T, cohort.data.index, list(models)),
        outcome=target,
        horizon=horizon,
        n_boot=n_boot,
        level=level,
        n=cohort.n,
        n_events=int((target.event if isinstance(target, Surv) else target).sum()),
        n_omitted=cohort.n_omitted,
        **fields,
    )


class _StepScores:
    """Takes every step anew in each resample of a block, and scores it there and in the data.

    The `original` predictions come first, and are scored in the resample only.
    """

    def __init__(self, problems: Problems, steps: list[str], measures: StepMeasures, original: Floats) -> None:
        self._problems, self._steps, self._measures, self._original = problems, steps, measures, original
        first = problems.parts[0]
        self._corrections = {step: CORRECTIONS[step](first).predictions for step in steps if step in CORRECTIONS}

    def __call__(self, block: Block) -> Scores:
        causes = {"no events, or nothing but events": ~self._measures.cohort.usable(block.training)}
        causes |= self._problems.why_unfit(block.training)
        reasons = np.select(list(causes.values()), list(causes), "")
        counts, tallies = block.training[reasons == ""], Counter[str]()
        scores = np.zeros((len(counts), 2, 1 + len(self._steps), len(self._measures.names)))
        if len(counts):
            fits, earlier = self._problems.fits(counts), list[Floats]()
            scores[:, 0, 0] = self._measures(np.broadcast_to(self._original, counts.shape), counts)
            for position, step in enumerate(self._steps, 1):
                with np.errstate(all="ignore"):
                    predicted, tallies[step] = self._predictions(fits, step)
                new = np.ones(len(counts), dtype=bool)
                # A test or a selection often ends at the model of an earlier step.
                for other, known in enumerate(earlier, 1):
                    same = new & (predicted == known).all(axis=1)
                    scores[same, :, position], new[same] = scores[same, :, other], False
                for side, rows in enumerate([counts[new], np.ones(counts[new].shape)]):
                    scores[new, side, position] = self._measures(predicted[new], rows)
                earlier.append(predicted)
        failures = {line: str(reason) for line, reason in enumerate(reasons) if reason}
        return Scores(scores.reshape(len(counts), 2, scores.shape[2] * scores.shape[3]), failures, +tallies)

    def _predictions(self, fits: Sequence[Submodels], step: str) -> tuple[Floats, int]:
        """For all rows (B, n), NaN where the step fails; and the number of resamples with an infinite estimate."""
        if step in self._corrections:
            return self._corrections[step](fits[0].counts), 0
        problems = self._problems
        parts = list(zip(fits, choose_all(step, fits, problems.parts), problems.parts, strict=True))
        predicted = problems.predictions([estimate(step, *part)[0] for part in parts], fits[0].counts)
        predicted[[submodel == UNCHANGED for submodel in parts[0][1].submodels]] = self._original
        infinite, lacking = np.any([own.failures(choice.submodels, problem.own) for own, choice, problem in parts], 0)
        predicted[infinite | lacking] = np.nan
        return predicted, int(infinite.sum())


def _wanted(model: Model, steps: Sequence[str] | None, *, extends: bool) -> list[str]:
    kind = kind_of(model)
    if steps is None:
        horizons, strata = getattr(model, "horizons", None), model.predictor.design.strata
        impossible = {"extend": not extends, "means": strata, "weibull": horizons}
        return [step for step in kind.steps if not impossible.get(step)]
    if not (named := {kind.step(step, "steps") for step in (steps if is_list_like(steps) else [steps])}):
        raise InputError("steps is empty. Name at least one, or leave it out for all.", "steps")
    return [step for step in kind.steps if step in named]


def _with_blanks(table: pd.DataFrame) -> pd.DataFrame:
    """For printing, with no text for what a step does not have."""
    cells = table.map(lambda cell: cell if isinstance(cell, str) else f"{cell:.4g}", na_action="ignore")
    return cells.dropna(axis=1, how="all").fillna("").rename_axis(index=None, columns=None)


def _step_table(deviance: float, updates: dict[str, Update]) -> pd.DataFrame:
    rows: dict[str, dict[str, Any]] = {ORIGINAL: {"df": 0, "deviance": deviance}}
    for step, result in updates.items():
        rows[step] = {"df": result.df, "deviance": result.deviance}
        if (test := result.test) is not None:
            rows[step] |= {"against": result.against, "statistic": test.statistic, "test_df": test.df}
            rows[step]["p_value"] = test.p_value
    columns = ["df", "deviance", "against", "statistic", "test_df", "p_value"]
    return pd.DataFrame(list(rows.values()), pd.Index(rows, name="step"), columns).astype({"against": object})
