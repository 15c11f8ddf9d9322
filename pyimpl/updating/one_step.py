"""One step of the ladder: an old model and new patients in, a model out."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_fraction
from pyimpl.core.errors import InputError, listing, warn
from pyimpl.core.resampling import ones
from pyimpl.core.results import EstimateTable, HypothesisTest, describe_rows, normal_quantile, show
from pyimpl.core.surv import Surv
from pyimpl.core.types import Column, NanPolicy
from pyimpl.formula.design import INTERCEPT, Design
from pyimpl.kernels.newton import Solutions
from pyimpl.models.model import CoxModel, LogisticModel
from pyimpl.models.predictor import Predictor
from pyimpl.regression.fit import Fit
from pyimpl.updating.cohort import CoxCohort
from pyimpl.updating.corrections import CORRECTIONS, Correction
from pyimpl.updating.problem import Options, Problem, pose, step_name
from pyimpl.updating.regressions import INTERCEPT_ONLY, ORIGINAL, RECALIBRATION, Regression, Regressions
from pyimpl.updating.steps import CHOICES, SHRINKABLE, Choice, likelihood_ratio, shrunk
from pyimpl.updating.terms import as_model, restricted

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
_SIMPLER = {"intercept": "original", "recalibrate": "intercept", "revise": "recalibrate", "refit": "recalibrate"}


@dataclass(frozen=True, eq=False, repr=False)
class Update(EstimateTable):
    """The result of `update`. `model` is the updated model, and `step` the step taken: the closed test's choice.

    The table has what was estimated in the new patients: "intercept", "slope", and each term's departure from the
    recalibrated model (after a refit, its coefficient). `df` counts those. `deviance` is minus twice the (partial)
    log-likelihood of `model`. `test` compares the step, before any shrinkage, with the step named by `against`.
    `details` has the tests of a selection or a closed test in their order, or else the risk groups.
    """

    model: LogisticModel | CoxModel
    original: LogisticModel | CoxModel
    method: str
    step: str
    deviance: float
    df: int
    test: HypothesisTest | None
    against: str | None
    details: pd.DataFrame | None
    shrinkage: float | None
    ties: str | None
    n: int
    n_events: int
    n_omitted: int

    @property
    def coefficients(self) -> pd.DataFrame:
        """Of the original and of the updated model, side by side."""
        return pd.DataFrame({"original": self.original.coef, "updated": self.model.coef}, self.model.coef.index)

    def __repr__(self) -> str:
        title = f"Update of a {'Cox' if self.ties else 'logistic'} model: {self.method}"
        title += f", which chose {self.step}" * (self.step != self.method)
        title += f", {self.ties.title()} ties" if self.ties else ""
        lines = [f"{describe_rows(self.n, self.n_omitted)}, {self.n_events:,} events; deviance {self.deviance:.2f}"]
        if self.test is not None:
            lines.append(f"Against {self.against}: {self.test!r}")
        if self.shrinkage is not None:
            lines.append(f"The changes are shrunk to {self.shrinkage:.3f} of their size")
        tables = [show(table) for table in (self.details, self.table) if table is not None and len(table)]
        return "\n\n".join(["\n".join([title, *lines]), *tables, repr(self.model)])


def update(
    model: LogisticModel | CoxModel | Fit,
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
    """Change a model to suit new patients. `outcome` is one value per row of `data`, a Surv, or a column's name.

    With LP the model's linear predictor, `method` is one of (Steyerberg et al., Stat Med 2004):

    - "intercept" or "baseline": `outcome ~ offset(LP)`.
    - "correction" (logistic): logit(mean outcome) - logit(mean risk) is added to the intercept.
    - "means" (Cox): the Kaplan-Meier curve becomes the baseline, at the new means of the terms.
    - "risk_groups" (Cox): a line through log(-log S) at `horizon`, observed against predicted, in `n_groups` groups of
      equal size; `fix_slope` holds its slope at 1.
    - "recalibrate": `outcome ~ LP`.
    - "weibull" (Cox): log H0(T) = intercept + slope LP + scale W, which also changes the baseline's shape.
    - "revise": `outcome ~ LP + terms`. Unless `terms` names them, the model's own terms and any `interactions` are
      added, strongest Wald test first, while the likelihood-ratio test has p < `alpha`.
    - "refit": all coefficients anew.
    - "extend": the predictors in `add` on top of the step `base`: all, or with `select` by that forward test.
    - "closed_test": the simplest step that the refit does not beat at `alpha` (Vergouwe et al., Stat Med 2017).
      For a Cox model, the test of the original includes its baseline.

    `horizon` is otherwise only checked against the follow-up, since the other steps give a whole baseline curve.
    `shrink` multiplies what a revision, refit or extension changes by max(0, (chi2 - df) / chi2).

    >>> from pyimpl import load_dataset
    >>> model = LogisticModel({"(Intercept)": -1.5, "log(nodes)": 0.9})
    >>> update(model, "status", load_dataset("gbsg")).model.coef.round(3).to_dict()
    {'(Intercept)': -0.972, 'log(nodes)': 0.601}
    """
    original = as_model(model)
    step = step_name(original, method)
    options = Options(terms, interactions, add, base, select, alpha, shrink, horizon, n_groups, fix_slope)
    options.refuse_unused([step])
    anew = step == "refit" and not shrink
    problem = pose(original, outcome, data, options, ties=ties, positive=positive, nan_policy=nan_policy, anew=anew)
    return take_step(problem, step, check_fraction(level, "level"))


def take_step(problem: Problem, method: str, level: float) -> Update:
    cohort = problem.cohort
    fields: dict[str, Any] = {"step": method, "shrinkage": None}
    if method in CORRECTIONS:
        made = correction(problem, method)
        estimates = made.estimates
        fields |= {"model": made.model, "test": made.test, "against": made.test and "original", "details": made.details}
    else:
        estimates, own = _regressed(problem, method)
        fields |= own
    table = pd.DataFrame(list(estimates.values()), list(estimates), ["estimate", "se"], dtype=float)
    margin = normal_quantile(level) * table["se"]
    coef = fields["model"].coef.reindex(cohort.predictor.coef.index).fillna(0).to_numpy()
    return Update(
        table.assign(lower=table["estimate"] - margin, upper=table["estimate"] + margin),
        **fields,
        original=problem.original,
        method=method,
        deviance=-2 * float(cohort.loglik(coef[None], ones(cohort.n))[0]),
        df=int(table["estimate"].notna().sum()),
        ties=cohort.ties if isinstance(cohort, CoxCohort) else None,
        n=cohort.n,
        n_events=int(cohort.event.sum()),
        n_omitted=cohort.rows.n_omitted,
    )


def correction(problem: Problem, method: str) -> Correction:
    kind: Any = CORRECTIONS[method]
    made: Correction = kind(problem.cohort, problem.original, problem.settings)
    return made


def _regressed(problem: Problem, method: str) -> tuple[dict[str, tuple[float, float]], dict[str, Any]]:
    cohort, settings = problem.cohort, problem.settings
    fits = Regressions(cohort, ones(cohort.n))
    choice = CHOICES[method](fits, settings)
    regression = choice.regressions[0]
    solution, names = _checked(fits, regression)
    coef, fields = fits.fit(regression).coef[0], dict[str, Any]()
    if settings.shrink and method in SHRINKABLE:
        (coef,), (factor,) = shrunk(fits, choice)
        fields["shrinkage"] = float(factor)
    kept = sorted({*range(cohort.n_intercepts), *settings.own, *regression.columns})
    design, coef, covariance = restricted(cohort.predictor.design, kept), coef[kept], None
    aliased = solution.aliased[0]
    # A term of the old linear predictor keeps its weight there, even if it has none of its own.
    inherited = [] if regression.slope == "dropped" else list(settings.own)
    missed = [
        k for k, lost in zip(regression.columns[::-1], aliased[::-1], strict=False) if lost and k not in inherited
    ]
    if missed:
        warn(
            f"The new data cannot estimate {listing(cohort.predictor.coef.index[sorted(missed)])}, which is constant "
            "or a sum of other terms there, and so has no weight in the updated model."
        )
        design = _with_absent_levels(design, cohort.data, restricted(cohort.predictor.design, inherited))
        coef[np.isin(kept, missed) & (coef == 0)] = np.nan
    if regression.slope == "dropped" and "shrinkage" not in fields:
        order = np.argsort([*range(cohort.n_intercepts), *regression.columns])
        covariance = np.where(aliased | aliased[:, None], np.nan, solution.covariance[0])[np.ix_(order, order)]
    relations = cohort.relations(design, cohort.predictor.coef.index[sorted(missed)])
    predictor = Predictor.of(design, coef, covariance).limited(relations)
    if regression.slope != "dropped" or "shrinkage" in fields:
        predictor = predictor.built_on(cohort.predictor)
    model = problem.original if regression == ORIGINAL else cohort.model(predictor)
    values = np.where(aliased, np.nan, [solution.coef[0], np.sqrt(np.diag(solution.covariance[0]))])
    labels = ["intercept" if name == INTERCEPT else name for name in names]
    fields |= {"model": model, "details": _details(choice)} | _comparison(problem, fits, method, choice)
    return dict(zip(labels, map(tuple, values.T), strict=True)), fields


def _checked(fits: Regressions, regression: Regression) -> tuple[Solutions, list[str]]:
    cohort = fits.cohort
    solution, first = fits.solve(regression, np.arange(1)), cohort.n_intercepts * regression.intercept
    terms = [cohort.predictor.design.names[column] for column in regression.columns]
    # A term can be named "slope" or "intercept" too.
    terms = [
        f"`{name}`" if name in ("slope", "intercept") and regression.slope != "dropped" else name for name in terms
    ]
    names = [INTERCEPT] * first + ["slope"] * (regression.slope == "free") + terms
    if regression.slope == "free" and solution.aliased[0, first]:
        raise InputError('The model gives these rows all the same risk, so it has no slope. Use method="intercept".')
    if names:
        cohort.check(solution, fits.matrix(regression), names)
    return solution, names


def _comparison(problem: Problem, fits: Regressions, method: str, choice: Choice) -> dict[str, Any]:
    """The test against the next simpler step."""
    regression, is_cox = choice.regressions[0], isinstance(problem.cohort, CoxCohort)
    first = "baseline" if is_cox else "intercept"
    if method == "closed_test":
        _checked(fits, CHOICES["refit"](fits, problem.settings).regressions[0])
        step = {ORIGINAL: "original", INTERCEPT_ONLY: first, RECALIBRATION: "recalibrate"}.get(regression, "refit")
        return {"step": step, "test": choice.tests[-1][1], "against": "recalibrate" if step == "refit" else "refit"}
    if method == "baseline" and (baseline := problem.settings.baseline_test):
        if not baseline.df:
            return {"test": None, "against": None}
        return {"test": likelihood_ratio(baseline.statistic(fits.counts)[0], baseline.df), "against": "original"}
    against = problem.settings.base if method == "extend" else _SIMPLER[method]
    simpler = ORIGINAL if against == "original" else CHOICES[against](fits, problem.settings).regressions[0]
    small, large = fits.fit(simpler), fits.fit(regression)
    df = large.rank[0] - small.rank[0]
    if df <= 0:
        return {"test": None, "against": None}
    test = likelihood_ratio(2 * (large.loglik[0] - small.loglik[0]), df)
    return {"test": test, "against": first if against in ("intercept", "baseline") else against}


def _details(choice: Choice) -> pd.DataFrame | None:
    rows = [(name, test.statistic, test.df, test.p_value, significant) for name, test, significant in choice.tests]
    table = pd.DataFrame(rows, columns=["test", "statistic", "df", "p_value", "significant"]).set_index("test")
    return table.rename_axis(None) if rows else None


def _with_absent_levels(design: Design, data: pd.DataFrame, inherited: Design) -> Design:
    """A new estimate knows nothing of a level that its rows lack, and must not predict for it."""
    variables = dict(design.variables)
    for label, values in design.evaluate(data).items():
        if (levels := variables[label].levels) is not None and label not in inherited.variables:
            present = set(variables[label].codes(values))
            absent = tuple(level for code, level in enumerate(levels) if code not in present)
            variables[label] = replace(variables[label], unseen=absent)
    return replace(design, variables=variables)
