"""`evaluate`: every measure of one or more models, with bootstrap limits."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, cast, overload

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_series, check_choice, check_fraction, labelled_like
from pyimpl.core.errors import InputError, listing, plural, warn
from pyimpl.core.inputs import as_written
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.resampling import bootstrap, check_replicates, percentile_table
from pyimpl.core.small_samples import effective_size
from pyimpl.core.surv import Surv
from pyimpl.core.types import Column, Floats, Jobs, NanPolicy
from pyimpl.evaluation.binary import DECILES
from pyimpl.evaluation.calibration import FEW_RISKS
from pyimpl.evaluation.catalogue import CORE, SURVIVAL_CORE, choose_rows
from pyimpl.evaluation.comparison import ModelComparison
from pyimpl.evaluation.distances import SIZES, Distance
from pyimpl.evaluation.formula_limits import formula_table
from pyimpl.evaluation.imputed import by_imputation, pool_results
from pyimpl.evaluation.limits import covering_table
from pyimpl.evaluation.measures import Measures
from pyimpl.evaluation.patients import Patients, read_patients, several_models, titled_risks
from pyimpl.evaluation.resamples import FEWEST_TO_SMOOTH
from pyimpl.evaluation.result import Evaluation
from pyimpl.evaluation.subgroups import Subgroups
from pyimpl.kernels.ranks import N_POINTS

MAX_SUBGROUPS = 1000
_SMALL_CLASS = 100
_SMOOTHED = dict.fromkeys(("ici", "e50", "e90", "emax"), "gaps") | {"eci": "relative_gaps"}
# What the limits of a measure need from each resample, beside its value.
_BEHIND = _SMOOTHED | {"ece": "excess", "expected_cost": "optimism"}
_WIDTHS = {"gaps": N_POINTS, "relative_gaps": N_POINTS, "excess": DECILES}


@overload
def evaluate(
    outcome: Column, risk: Mapping[str, Column], *given: Any, by: None = None, **options: Any
) -> ModelComparison: ...
@overload
def evaluate(outcome: Column, risk: Column, *given: Any, by: None = None, **options: Any) -> Evaluation: ...
@overload
def evaluate(outcome: Column, risk: Column, *given: Any, by: Column, **options: Any) -> Subgroups: ...
def evaluate(  # type: ignore[misc]
    outcome: Column | Surv,
    risk: Column | Mapping[str, Column],
    horizon: float | None = None,
    threshold: float | None = None,
    n_boot: int = 1000,
    seed: int | None = None,
    *,
    by: Column | None = None,
    measures: str | Sequence[str] | None = None,
    weights: Column | None = None,
    level: float = 0.95,
    like: Literal["guidance"] | None = None,
    positive: Hashable | None = None,
    nan_policy: NanPolicy = "raise",
    n_jobs: Jobs = None,
) -> Evaluation | ModelComparison | Subgroups:
    """Discrimination, calibration, overall performance, classification and clinical utility of predicted risks.

    A binary outcome has the 34 rows of Van Calster et al. (Lancet Digital Health 2025), and a `Surv` has 12. The
    recommended core is printed. A `Surv` may have competing events and weights, but no entry times.

    Limits come from resamples of all rows, drawn as R's `sample(n, replace = TRUE)` draws them after `set.seed(seed)`.
    The risks are taken as given. The limits are type 7 percentiles, moved out where those would not cover: for the
    calibration errors, which noise adds to; for the least expected cost, which it takes from; and where a handful of
    patients decide a measure.

    After imputation, give a list with the risks in each imputed data set. Each is evaluated, and the measures are
    pooled by Rubin's rules: areas and shares as logits, ratios as logarithms, and the rest as they are.

    Parameters:
        outcome: 0 and 1, booleans, or any two values with `positive`; or a `Surv`. If it was imputed, a list.
        risk: The predicted risks, from 0 to 1: one column, or a mapping or table of several models. After imputation,
            each model's is a list of columns.
        horizon: For a `Surv`, the time by which the risks are predicted.
        threshold: A risk at or above it is positive. Classification and clinical utility need one.
        n_boot: The number of resamples. With 0 there are no limits, except that a `Surv` has them from formulas for
            O:E, the slope and the two Brier scores.
        seed: R's seed. Without one, a seed is drawn and kept in the result.
        by: A label for each row. Each subgroup or centre is evaluated, and they are pooled by random effects.
        measures: "all" prints every row, and a list of names computes only those.
        weights: Sampling weights, above 0: how many patients each row stands for. Their scale changes nothing.
        level: The confidence level.
        like: "guidance" gives the percentiles in every row.
        positive: The value of a binary outcome that is the event, unless that is 1 or True.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.
        n_jobs: The number of workers, -1 for one per processor, or "auto" for as many on a long run.

    Returns:
        An `Evaluation`; for several models a `ModelComparison`, with their paired differences; with `by`, `Subgroups`.

    Examples:
        >>> y, risk = [0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.3, 0.6, 0.7, 0.8]
        >>> round(evaluate(y, risk, measures=["auroc", "brier"], n_boot=0)["auroc"].value, 3)
        0.889
    """
    check_choice(like, (None, "guidance"), "like")
    if imputations := by_imputation(outcome, risk):
        options: dict[str, Any] = {"by": by, "measures": measures, "weights": weights, "level": level, "like": like}
        options |= {"positive": positive, "nan_policy": nan_policy, "n_jobs": n_jobs}
        seed = RandomStream(seed).seed
        results = [evaluate(*given, horizon, threshold, n_boot, seed, **options) for given in imputations]
        return cast(Evaluation | ModelComparison | Subgroups, pool_results(results))
    labels, codes = (None, {}) if by is None else _group_codes(by)
    titles, given = titled_risks(risk)
    cohort, columns = read_patients(outcome, given | codes, horizon, weights, positive, nan_policy)
    risks = {name: columns[title] for name, title in titles.items()}
    threshold = None if threshold is None else float(as_written(check_fraction(threshold, "threshold")))
    everything = isinstance(measures, str) and measures == "all"
    rows = choose_rows(None if everything else measures, censored=cohort.horizon is not None, threshold=threshold)
    core = CORE if cohort.horizon is None else SURVIVAL_CORE
    request = _Request(
        rows,
        printed=tuple(name for name in rows if measures is not None or name in core),
        threshold=threshold,
        n_boot=check_replicates(n_boot),
        seed=RandomStream(seed).seed,
        level=check_fraction(level, "level"),
        like=like,
        several=several_models(risk) is not None,
        n_jobs=n_jobs,
    )
    if labels is None:
        return request.run(cohort, risks, "")
    cohorts, left_out = _split(cohort, risks, columns["by"], labels)
    groups = {label: request.run(*group, f"Group {label!r}: ") for label, group in cohorts.items()}
    return Subgroups(
        request.run(cohort, risks, ""), groups, left_out, n=cohort.n, n_omitted=cohort.n_omitted, seed=request.seed
    )


@dataclass(frozen=True)
class _Request:
    """The options of `evaluate`, checked."""

    rows: list[str]
    printed: tuple[str, ...]
    threshold: float | None
    n_boot: int
    seed: int
    level: float
    like: str | None
    several: bool
    n_jobs: Jobs

    @property
    def names(self) -> list[str]:
        """The rows, and then what else is kept of each resample."""
        behind = {"calibration_slope": "infinite_slope"} | (_BEHIND if self.n_boot and not self.like else {})
        return [*self.rows, *dict.fromkeys(behind[name] for name in self.rows if name in behind)]

    def run(self, cohort: Patients, risks: dict[str, Floats], where: str) -> Evaluation | ModelComparison:
        """`where` starts each warning."""
        models = {name: Measures(cohort, risk, self.threshold) for name, risk in risks.items()}

        def statistic(counts: Floats) -> Floats:
            return np.column_stack([part for one in models.values() for part in one.as_stopped(counts, self.names)])

        found = np.vstack(bootstrap(statistic, RandomStream(self.seed), cohort.n, self.n_boot, n_jobs=self.n_jobs))
        results = {
            name: self._result(models[name], columns, f"{where}{name}: " if self.several else where)
            for name, columns in zip(models, np.hsplit(found, len(models)), strict=True)
        }
        if not self.several:
            return results["risk"]
        return ModelComparison(results, n=cohort.n, n_omitted=cohort.n_omitted, seed=self.seed)

    def _result(self, measures: Measures, columns: Floats, where: str) -> Evaluation:
        """The first line of `columns` is for the data as they are."""
        cohort, risk, edges = measures.cohort, measures.risk, np.cumsum([_WIDTHS.get(name, 1) for name in self.names])
        found = dict(zip(self.names, np.hsplit(columns, edges[:-1]), strict=True))
        infinite = found.get("infinite_slope", np.zeros(1)) == 1
        estimate = np.where(infinite[0] & np.isin(self.rows, "calibration_slope"), np.nan, columns[0, : len(self.rows)])
        # A resample that happens to miss the rows which make a measure undefined says nothing about it.
        replicates = np.where(np.isnan(estimate), np.nan, columns[1:, : len(self.rows)])
        cautions = [] if np.isfinite(estimate).all() else measures.why_undefined(self.rows)
        if _SMOOTHED.keys() & self.rows and len(measures.distinct) < FEWEST_TO_SMOOTH:
            cautions.append(FEW_RISKS)
        for caution in cautions:
            warn(where + caution)
        resamples = pd.DataFrame(replicates, columns=self.rows)
        n_infinite = 0 if infinite[0] else int(infinite.sum())
        notes = *cautions, *_size_notes(cohort), *_resample_notes(resamples.loc[:, ~np.isnan(estimate)], n_infinite)
        table = percentile_table(estimate, replicates, self.rows, level=self.level).rename_axis("measure")
        if not self.n_boot and cohort.horizon is not None:
            table = formula_table(measures, table, self.level)
        fields = table, cohort, risk, self.threshold, resamples, self.level, self.printed, notes, self.like
        result = Evaluation(*fields, n=cohort.n, n_omitted=cohort.n_omitted, seed=self.seed)
        if self.like or not self.n_boot:
            return result
        distances = {
            name: Distance(name, value, values, found[_BEHIND[name]][0], found[_BEHIND[name]][1:], self.level)
            for name, value, values in zip(self.rows, estimate, replicates.T, strict=True)
            if name in SIZES and not np.isnan(values).all()
        }
        optimism = found["optimism"][1:, 0] if "optimism" in found else None
        table = covering_table(replace(result, distances=distances), optimism)
        # Only a difference needs the gaps again, and they are larger than all the rest.
        return replace(result, table=table, distances=distances if self.several else {})


def _size_notes(cohort: Patients) -> list[str]:
    events, others = (round(effective_size(cohort.row_weights[rows])) for rows in (cohort.event, ~cohort.event))
    if min(events, others) >= _SMALL_CLASS:
        return []
    found = plural(events, "event") if events <= others else plural(others, "non-event")
    found += "" if cohort.uneven is None else " in effect"
    return [f"Only {found}: with fewer than {_SMALL_CLASS}, the estimates and above all calibration are imprecise."]


def _resample_notes(resamples: pd.DataFrame, n_infinite: int) -> list[str]:
    notes, missing = [], resamples.isna().sum()
    for count, names in missing[missing > 0].groupby(missing):
        which = "any measure" if len(names) == len(missing) else ", ".join(names.index)
        notes.append(f"{plural(int(str(count)), 'resample')} had no value of {which}; the limits are from the others.")
    if n_infinite:
        notes.append(
            f"{plural(n_infinite, 'resample')} had an infinite calibration slope; as in R, the value at which "
            "the fit stopped is used."
        )
    return notes


def _group_codes(by: Column) -> tuple[list[Hashable], dict[str, Column]]:
    """The labels in order, and each row's position among them as a column that keeps any pandas index."""
    groups = pd.Categorical(as_series(by, "by")).remove_unused_categories()
    if len(groups.categories) > MAX_SUBGROUPS:
        raise InputError(
            f"by has {len(groups.categories):,} distinct values, and the limit is {MAX_SUBGROUPS:,}. "
            "Cut a continuous variable into groups first.",
            "by",
        )
    codes = np.where(groups.codes < 0, np.nan, groups.codes)
    return groups.categories.tolist(), {"by": labelled_like(codes, by)}


def _split(
    cohort: Patients, risks: dict[str, Floats], codes: Floats, labels: list[Hashable]
) -> tuple[dict[Hashable, tuple[Patients, dict[str, Floats]]], dict[Hashable, str]]:
    """Each group's rows and risks, and for each group that cannot be evaluated the reason."""
    groups, left_out = {}, {}
    for code in np.unique(codes):
        label, inside = labels[int(code)], codes == code
        try:
            groups[label] = cohort.take(inside), {name: values[inside] for name, values in risks.items()}
        except InputError as error:
            left_out[label] = str(error)
    if left_out:
        example = f"In the first: {next(iter(left_out.values()))}"
        if not groups:
            raise InputError(f"No group of by can be evaluated, so use larger groups. {example}", "by")
        warn(f"Groups that cannot be evaluated are left out: {listing(left_out)}. {example}")
    return groups, left_out
