"""Performance in imputed data sets, pooled by Rubin's rules."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError
from pyimpl.core.surv import COMPETING, Surv
from pyimpl.evaluation.catalogue import POOLING_SCALES
from pyimpl.evaluation.comparison import ModelComparison
from pyimpl.evaluation.distances import SIZES
from pyimpl.evaluation.limits import difference_table
from pyimpl.evaluation.patients import Patients
from pyimpl.evaluation.pooled_limits import COLUMNS, pool_rows
from pyimpl.evaluation.result import Evaluation
from pyimpl.evaluation.subgroups import Subgroups
from pyimpl.evaluation.utility import DecisionCurve

_CONTAINERS = (list, tuple, np.ndarray, pd.Series, pd.DataFrame, pd.api.extensions.ExtensionArray, Surv)
_FROM_0_TO_1 = ("auprc", "average_precision", "pauroc", "brier", "mape", "accuracy", "balanced_accuracy", "f1")
_UP_TO_1 = ("scaled_brier", "r2_mcfadden", "r2_cox_snell", "r2_nagelkerke", "net_benefit", "standardized_net_benefit")
# Those of the measures that are pooled as they are, which their limits could otherwise leave.
_RANGES = {
    **dict.fromkeys((*_FROM_0_TO_1, "expected_cost", "expected_cost_threshold"), (0, 1)),
    **dict.fromkeys((*SIZES, "logloss"), (0, np.inf)),
    **dict.fromkeys(("youden", "kappa", "mcc", "discrimination_slope"), (-1, 1)),
    **dict.fromkeys(_UP_TO_1, (-np.inf, 1)),
}


@dataclass(frozen=True, eq=False, repr=False)
class ImputedEvaluation(Evaluation):
    """The result of `evaluate` for one model in imputed data sets.

    Its `cohort`, `risk` and `replicates` are those of all of them, one after the other, and so are its pictures. Only
    calibration is drawn with limits, and there each point is pooled.

    Attributes:
        imputations: The `Evaluation` of each data set.
        missing_information: By measure, the degrees of freedom, and the fraction of missing information, fmi.
    """

    imputations: tuple[Evaluation, ...] = field(kw_only=True)
    missing_information: pd.DataFrame = field(kw_only=True)

    @property
    def n_events(self) -> int:
        """The number of rows with the event; if the outcome was imputed, its rounded mean."""
        return round(self.cohort.n_events / len(self.imputations))

    @property
    def n_boot(self) -> int:
        """The number of resamples of each data set."""
        return self.imputations[0].n_boot

    def to_frame(self) -> pd.DataFrame:
        """As for one data set, with each measure's fraction of missing information."""
        return super().to_frame().join(self.missing_information["fmi"])

    def decision_curve(self, **options: Any) -> DecisionCurve:
        """`decision_curve` of all imputed data sets together, which for a binary outcome is the mean of theirs.

        Parameters:
            **options: Its other options.

        Returns:
            The curve, which has no limits.
        """
        if options.get("n_boot"):
            raise InputError("After imputation, the limits of net benefit come from evaluate(threshold=).", "n_boot")
        return replace(super().decision_curve(**options), cohort=self.cohort, n=self.n)

    def describe(self) -> str:
        return f"{super().describe()}\nPooled over the imputations by Rubin's rules"


@dataclass(frozen=True, eq=False, repr=False)
class ImputedComparison(ModelComparison):
    """The result of `evaluate` for several models in imputed data sets. Their differences are pooled as they are."""

    def difference(self, model: str, reference: str) -> pd.DataFrame:
        a, b = self[model], self[reference]
        assert isinstance(a, ImputedEvaluation) and isinstance(b, ImputedEvaluation)
        tables = [difference_table(*pair) for pair in zip(a.imputations, b.imputations, strict=True)]
        return _pooled_table(tables, {}, a.level)[COLUMNS]


def by_imputation(outcome: Any, risk: Any) -> list[tuple[Any, Any]]:
    """The outcome and the risks of each imputed data set, if any of them is a list of columns; or else nothing."""
    if hasattr(risk, "datasets") or hasattr(outcome, "datasets") or (_is_list(risk) and np.shape(risk[0])[1:] > (1,)):
        raise InputError(
            "evaluate takes the risks in each imputed data set, as in [model.predict(data) for data in "
            'imputation.datasets]; or for several models, {"old": [...], "new": [...]}.',
            "risk",
        )
    given = [outcome, *(risk.values() if isinstance(risk, Mapping) else [risk])]
    if not (sizes := {len(each) for each in given if _is_list(each)}):
        return []
    if len(sizes) > 1 or sizes == {1}:
        raise InputError(
            "After imputation, each list of outcomes or risks needs a column for every data set, and there must be two "
            f"or more. They have {' and '.join(map(str, sorted(sizes)))}.",
            "risk",
        )

    def pick(each: Any, k: int) -> Any:
        if isinstance(each, Mapping):
            return {name: pick(column, k) for name, column in each.items()}
        return each[k] if _is_list(each) else each

    return [(pick(outcome, k), pick(risk, k)) for k in range(sizes.pop())]


def pool_results(results: Sequence[Any]) -> Any:
    """One result of `evaluate` from that of each imputation."""
    first = results[0]
    if any(result.n != first.n for result in results):
        raise InputError("The imputed data sets have different numbers of complete rows. Give the same rows of each.")
    rows = {"n": first.n, "n_omitted": first.n_omitted, "seed": first.seed}
    if isinstance(first, Subgroups):
        left_out = {label: reason for result in results for label, reason in result.left_out.items()}
        labels = [label for label in first.groups if label not in left_out]
        groups = {label: pool_results([result.groups[label] for result in results]) for label in labels}
        return Subgroups(pool_results([result.overall for result in results]), groups, left_out, **rows)
    if isinstance(first, ModelComparison):
        return ImputedComparison({name: pool_results([one[name] for one in results]) for name in first.models}, **rows)
    table = _pooled_table([result.table for result in results], POOLING_SCALES, first.level)
    for name in table.index.intersection(list(_RANGES)):
        table.loc[name, ["lower", "upper"]] = table.loc[name, ["lower", "upper"]].clip(*_RANGES[name])
    pooled = {
        "table": table[COLUMNS],
        "cohort": _stacked([result.cohort for result in results]),
        "risk": np.concatenate([result.risk for result in results]),
        "replicates": pd.concat([result.replicates for result in results], ignore_index=True),
        "notes": _notes(results),
    }
    alike = {name: getattr(first, name) for name in ("threshold", "level", "printed", "like")}
    return ImputedEvaluation(
        **pooled, **alike, **rows, imputations=tuple(results), missing_information=table[["df", "fmi"]]
    )


def _is_list(given: object) -> bool:
    """Whether it is a list of columns. A list of single values in lists is one column."""
    if not (isinstance(given, list | tuple) and given):
        return False
    return all(isinstance(each, _CONTAINERS) and getattr(each, "ndim", 1) and len(each) > 1 for each in given)


def _pooled_table(tables: Sequence[pd.DataFrame], scales: Mapping[str, str], level: float) -> pd.DataFrame:
    index, found = tables[0].index, np.array([table[COLUMNS] for table in tables])
    pooled = pool_rows(found, [scales.get(name, "identity") for name in index], level)
    return pd.DataFrame(pooled, index, [*COLUMNS, "df", "fmi"])


def _stacked(cohorts: Sequence[Patients]) -> Patients:
    first, outcomes = cohorts[0], [cohort.outcome for cohort in cohorts]
    if isinstance(first.outcome, Surv):
        time, status = np.hstack([[one.raw_time, one.status] for one in outcomes if isinstance(one, Surv)])
        outcome: Any = Surv(time, status, cause=1 if COMPETING in status else None)
    else:
        outcome = np.ravel(np.array(outcomes))
    weights = None if first.weights is None else np.concatenate([cohort.weights for cohort in cohorts])
    return Patients(outcome, first.horizon, 0, weights, tuple(cohorts))


def _notes(results: Sequence[Evaluation]) -> tuple[str, ...]:
    """One that not every imputation has is given for the first that has it."""
    notes: dict[str, str] = {}
    for number, result in enumerate(results, 1):
        for note in result.notes:
            shared = all(note in other.notes for other in results)
            notes.setdefault(note.strip("0123456789,"), note if shared else f"In imputation {number}: {note}")
    return tuple(notes.values())
