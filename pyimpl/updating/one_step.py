"""One step of the ladder: an old model and new patients in, a model out."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal, cast

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_fraction
from pyimpl.core.errors import InputError, listing, warn
from pyimpl.core.resampling import ones
from pyimpl.core.results import (
    EstimateTable,
    HypothesisTest,
    Part,
    RowResult,
    normal_quantile,
)
from pyimpl.core.surv import Surv
from pyimpl.core.types import Column, Floats, NanPolicy
from pyimpl.formula.design import Design
from pyimpl.kernels.separation import check_estimates
from pyimpl.models.model import Model
from pyimpl.models.predictor import Predictor
from pyimpl.regression.fit import Fit
from pyimpl.updating.causes import Problems
from pyimpl.updating.corrections import CORRECTIONS
from pyimpl.updating.forward import Choice, likelihood_ratio
from pyimpl.updating.kinds import as_model, kind_of
from pyimpl.updating.problem import Options, Problem
from pyimpl.updating.steps import choose, choose_all, estimate, fixed_submodels
from pyimpl.updating.submodels import ORIGINAL, Submodel, Submodels
from pyimpl.updating.terms import restricted

Method = Literal[
    "intercept",
    "correction",
    "baseline",
    "means",
    "risk_groups",
    "recalibrate",
    "weibull",
    "revise",
    "refit",
    "extend",
    "closed_test",
]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Update(RowResult, EstimateTable):
    """The result of `update`.

    The table has what was estimated in the new patients: "intercept", "slope", each term's departure from the
    recalibrated model (after a refit, its coefficient), and any further parameters.

    Attributes:
        model: The updated model.
        original: The model as it was.
        method: The step that was asked for.
        step: The step that was taken, which a closed test chooses.
        deviance: Minus twice the (partial) log-likelihood of `model`.
        df: The number of estimates.
        test: The test of the step, before any shrinkage, against a simpler one.
        against: That simpler step.
        details: The tests of a selection or a closed test in their order, or the risk groups.
        shrinkage: The factor of any shrinkage; in a cause-specific model, that of the cause of interest.
        ties: The method for tied events, for a Cox model.
        n_events: The number of events.
    """

    model: Model
    original: Model
    method: str
    step: str
    deviance: float
    df: int
    test: HypothesisTest | None
    against: str | None
    details: pd.DataFrame | None
    shrinkage: float | None
    ties: str | None
    n_events: int

    @property
    def coefficients(self) -> pd.DataFrame:
        """Of the original and of the updated model, side by side."""
        return pd.DataFrame({"original": self.original.coef, "updated": self.model.coef}, self.model.coef.index)

    def _parts(self) -> Iterable[Part]:
        chosen = "" if self.step == self.method else f", which chose {self.step}"
        ties = f", {self.ties.title()} ties" if self.ties else ""
        lines = [f"Update of {kind_of(self.original).name}: {self.method}{chosen}{ties}"]
        lines.append(f"{self._rows()}, {self.n_events:,} events; deviance {self.deviance:.2f}")
        if self.test is not None:
            lines.append(f"Against {self.against}: {self.test!r}")
        if self.shrinkage is not None:
            whose = "changes" if len(self.model.parts) == 1 else "changes for the cause of interest"
            lines.append(f"The {whose} are shrunk to {self.shrinkage:.3f} of their size")
        tables = [table for table in (self.details, self.table) if table is not None and len(table)]
        yield "\n".join(lines)
        yield from tables
        yield repr(self.model)


def update(
    model: Model | Fit,
    outcome: str | Column | Surv,
    data: pd.DataFrame,
    method: Method = "recalibrate",
    *,
    terms: str | Sequence[str] | None = None,
    interactions: str | Sequence[str] | None = None,
    add: str | Sequence[str] | None = None,
    base: Literal["intercept", "baseline", "recalibrate", "revise", "refit"] = "recalibrate",
    select: bool = False,
    alpha: float = 0.05,
    shrink: bool = False,
    horizon: float | None = None,
    n_groups: int = 4,
    fix_slope: bool = False,
    ties: Literal["efron", "breslow"] = "efron",
    level: float = 0.95,
    positive: Hashable | None = None,
    nan_policy: NanPolicy = "raise",
) -> Update:
    """Change a model to suit new patients.

    With LP the model's linear predictor, `method` is one of (Steyerberg et al., Stat Med 2004):

    - "intercept" or "baseline": `outcome ~ offset(LP)`.
    - "correction" (logistic): logit(mean outcome) - logit(mean risk) is added to the intercept.
    - "means" (Cox): the Kaplan-Meier curve becomes the baseline, at the new means of the terms.
    - "risk_groups" (Cox): a line through log(-log S) at `horizon`, observed against predicted, over groups.
    - "recalibrate": `outcome ~ LP`.
    - "weibull" (Cox): log H0(T) = intercept + slope LP + scale W, which also changes the baseline's shape.
    - "revise": `outcome ~ LP + terms`. Unless `terms` names them, the model's own terms and any `interactions` are
      added, strongest Wald test first, while the likelihood-ratio test has p < `alpha`.
    - "refit": all coefficients anew.
    - "extend": the predictors in `add` on top of the step `base`: all, or with `select` by that forward test.
    - "closed_test": the simplest step that the refit does not beat at `alpha` (Vergouwe et al., Stat Med 2017).
      For a Cox model, the test of the original includes its baseline.

    A model of any other family, such as an ordinal one, takes the steps that are not marked. Each of them also
    estimates its further parameters anew, such as thresholds or a scale. So does a Fine-Gray model, whose outcome
    must have its competing events; and a cause-specific one, in which every cause takes the step.

    Parameters:
        model: The model as it is, or a fit.
        outcome: One value per row of `data`, a `Surv`, a column's name, or text such as "Surv(time, status == 2)".
        data: The new patients.
        method: The step.
        terms: Those that a revision changes. By default they are selected.
        interactions: Products of the model's predictors that a revision may select too.
        add: The new predictors of "extend", as in "log(bili) + sex".
        base: The step that "extend" builds on.
        select: Whether "extend" adds only the predictors that a forward selection takes.
        alpha: The level of the tests in a selection, and in the closed test.
        shrink: Whether what a revision, refit or extension changes is multiplied by max(0, (chi2 - df) / chi2).
        horizon: The time of "risk_groups". The other steps give a whole baseline, and only check it against the
            follow-up.
        n_groups: The number of "risk_groups", which have equal sizes.
        fix_slope: Whether the line through those groups has a slope of 1.
        ties: The method for tied events, for a Cox model.
        level: The confidence level.
        positive: The event, for a binary outcome that is not 0/1 or boolean.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The updated model, with what was estimated and its test.

    Examples:
        >>> from pyimpl import LogisticModel, load_dataset
        >>> model = LogisticModel({"(Intercept)": -1.5, "log(nodes)": 0.9})
        >>> update(model, "status", load_dataset("gbsg")).model.coef.round(3).to_dict()
        {'(Intercept)': -0.972, 'log(nodes)': 0.601}
    """
    original = as_model(model)
    step = kind_of(original).step(method)
    options = Options(
        terms, interactions, add, base, select, alpha, shrink, horizon, n_groups, fix_slope, ties, positive, nan_policy
    )
    options.check([step])
    problems = Problems(original, outcome, data, options, anew=step == "refit" and not shrink)
    return take_step(problems, step, check_fraction(level, "level"), problems.fits(ones(problems.first.n)))


def take_step(problems: Problems, method: str, level: float, fits: Sequence[Submodels]) -> Update:
    """`fits` are those of the data as they are. The causes' deviances and tests add up."""
    choices = [None] * len(fits) if method in CORRECTIONS else choose_all(method, fits, problems.parts)
    parts = []
    for position, (problem, own, choice) in enumerate(zip(problems.parts, fits, choices, strict=True)):
        with problems.naming(position):
            parts.append(_take_part(problem, method, level, own, choice))
    if len(parts) == 1:
        return parts[0]
    # A closed test is of all causes already.
    apart = parts[:1] if method == "closed_test" else parts
    tested = [(part.test, part.against) for part in apart if part.test is not None]
    statistic, df = sum(test.statistic for test, _ in tested), sum(test.df or 0 for test, _ in tested)
    return replace(
        parts[0],
        table=cast(pd.DataFrame, problems.labelled([part.table for part in parts])),
        model=problems.model([part.model for part in parts]),
        original=problems.original,
        deviance=sum(part.deviance for part in parts),
        df=sum(part.df for part in parts),
        test=likelihood_ratio(statistic, int(df)) if tested else None,
        against=tested[0][1] if tested else None,
        details=problems.labelled([part.details if part in apart else None for part in parts]),
    )


def _take_part(problem: Problem, method: str, level: float, fits: Submodels, choice: Choice | None) -> Update:
    cohort, step, shrinkage = problem.cohort, method, None
    if choice is None:
        model, estimates, _, test, details = CORRECTIONS[method](problem)
        against = None if test is None else "original"
    else:
        estimates, (fitted, factor) = _estimates(fits, choice.submodels[0]), estimate(method, fits, choice, problem)
        shrinkage, details = None if factor is None else float(factor[0]), _details(choice)
        model = _model(problem, fits, choice.submodels[0], fitted.coef[0], fitted.extra[0], shrunk=factor is not None)
        step, test, against = _comparison(problem, fits, method, choice)
    table = pd.DataFrame(list(estimates.values()), list(estimates), ["estimate", "se"], dtype=float)
    margin = normal_quantile(level) * table["se"]
    return Update(
        table.assign(lower=table["estimate"] - margin, upper=table["estimate"] + margin),
        model=model,
        original=cohort.original,
        method=method,
        step=step,
        deviance=cohort.deviance(model),
        df=int(table["estimate"].notna().sum()),
        test=test,
        against=against,
        details=details,
        shrinkage=shrinkage,
        ties=problem.options.ties if "ties" in cohort.kind.options else None,
        n=cohort.n,
        n_events=cohort.n_events,
        n_omitted=cohort.n_omitted,
    )


def _estimates(fits: Submodels, submodel: Submodel) -> dict[str, tuple[float, float]]:
    """Each with its standard error. One that is infinite is refused."""
    if submodel == ORIGINAL:
        return {}
    cohort, solution = fits.cohort, fits.solve(submodel, np.arange(1))
    terms = [cohort.predictor.design.names[column] for column in submodel.columns]
    if submodel.slope != "dropped":
        # A term can be named "slope" or "intercept" too.
        terms = [f"`{name}`" if name in ("slope", "intercept") else name for name in terms]
    if submodel.slope == "free":
        terms.insert(0, "slope")
        if solution.aliased[0, cohort.n_intercepts]:
            message = 'The model gives these rows all the same risk, so it has no slope. Use method="intercept".'
            raise InputError(message, "method")
    if names := [*["intercept"] * cohort.n_intercepts, *terms, *cohort.family.extra_names]:
        check_estimates(cohort.family, solution, fits.matrix(submodel), names)
    values = np.where(solution.aliased[0], np.nan, [solution.coef[0], np.sqrt(np.diag(fits.covariance(submodel)))])
    return dict(zip(names, map(tuple, values.T), strict=True))


def _model(
    problem: Problem, fits: Submodels, submodel: Submodel, coef: Floats, extra: Floats, *, shrunk: bool
) -> Model:
    cohort, source = problem.cohort, problem.cohort.predictor
    if submodel == ORIGINAL:
        return cohort.original
    kept = sorted({*range(cohort.n_intercepts), *problem.own, *submodel.columns})
    design, coef, solution = restricted(source.design, kept), coef[kept], fits.solve(submodel, np.arange(1))
    aliased = solution.aliased[0, : solution.coef.shape[1] - len(extra)]
    # A term of the old linear predictor keeps its weight there, even if it has none of its own.
    inherited = () if submodel.slope == "dropped" else problem.own
    lost = compress(submodel.columns, aliased[len(aliased) - len(submodel.columns) :])
    if missed := sorted(set(lost) - set(inherited)):
        warn(
            f"The new data cannot estimate {listing(source.coef.index[missed])}, which is constant or a sum of other "
            "terms there, and so has no weight in the updated model."
        )
        design = _with_absent_levels(design, cohort.data, restricted(source.design, inherited))
        coef[np.isin(kept, missed) & (coef == 0)] = np.nan
    relations = cohort.family.relations(design, cohort.columns(design), source.coef.index[missed])
    if submodel.slope != "dropped" or shrunk:
        return cohort.model(Predictor.of(design, coef).limited(relations).built_on(source), extra)
    order = np.argsort([*range(cohort.n_intercepts), *submodel.columns])
    covariance = np.where(
        aliased[order] | aliased[order, None], np.nan, fits.covariance(submodel)[np.ix_(order, order)]
    )
    return cohort.model(Predictor.of(design, coef, covariance).limited(relations), extra)


def _comparison(
    problem: Problem, fits: Submodels, method: str, choice: Choice
) -> tuple[str, HypothesisTest | None, str | None]:
    """The step that was taken, and its test against the next simpler one."""
    fixed, kind, baseline = fixed_submodels(problem), problem.cohort.kind, problem.baseline_test
    if method == "closed_test":
        _estimates(fits, fixed["refit"])
        step = next(name for name, submodel in fixed.items() if submodel == choice.submodels[0])
        return step, choice.tests[-1][1], "recalibrate" if step == "refit" else "refit"
    simpler = {kind.lowest: "original", "recalibrate": kind.lowest, "extend": kind.step(problem.options.base)}
    against = simpler.get(method, "recalibrate")
    small, large = fits.fit(choose(against, fits, problem).submodels), fits.fit(choice.submodels)
    statistic, df = 2 * (large.loglik[0] - small.loglik[0]), large.rank[0] - small.rank[0]
    if method == "baseline" and baseline.df:
        statistic, df = baseline.statistic(fits.counts)[0], baseline.df
    return (method, likelihood_ratio(statistic, df), against) if df > 0 else (method, None, None)


def _details(choice: Choice) -> pd.DataFrame | None:
    rows = [(test.statistic, test.df, test.p_value, significant) for _, test, significant in choice.tests]
    names = [name for name, _, _ in choice.tests]
    return pd.DataFrame(rows, names, ["statistic", "df", "p_value", "significant"]) if rows else None


def _with_absent_levels(design: Design, data: pd.DataFrame, inherited: Design) -> Design:
    """A new estimate knows nothing of a level that its rows lack, and must not predict for it."""
    variables = dict(design.variables)
    for label, values in design.evaluate(data).items():
        if (levels := variables[label].levels) is not None and label not in inherited.variables:
            present = set(variables[label].codes(values))
            absent = tuple(level for code, level in enumerate(levels) if code not in present)
            variables[label] = replace(variables[label], unseen=absent)
    return replace(design, variables=variables)
