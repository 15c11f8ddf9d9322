"""Cohorts in which the marker was measured for some rows only, and the weights that make those stand for all.

A design gives its own `_columns`, and the `_chance` of being measured: from counts (B, n) to (B or 1, n).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.arrays import reciprocal
from pyimpl.core.columns import as_floats, check_whole, common_index
from pyimpl.core.errors import InputError, plural
from pyimpl.core.inputs import Rows, check_magnitude, survival_rows
from pyimpl.core.resampling import Statistic, ones
from pyimpl.core.surv import COMPETING, Surv
from pyimpl.core.types import Bools, Column, Floats, NanPolicy
from pyimpl.kernels.binomial import solve_like_glm
from pyimpl.kernels.life_table import LifeTable
from pyimpl.kernels.predictors import linear_predictor
from pyimpl.time_dependent.inputs import named_columns

# A fit with no finite maximum stops with the chances of an unmeasured group far below this.
_NO_CHANCE = 1e-5


@dataclass(frozen=True, eq=False, repr=False)
class CaseCohort:
    """The marker was measured in a random subcohort, and in all who had the event.

    Those have weight 1, and the others of the subcohort 1 / (its share of the cohort).

    Parameters:
        subcohort: True or false for each row of the cohort.

    Examples:
        >>> CaseCohort([True, False, False, True])
        case-cohort sampling
    """

    subcohort: Column

    def _columns(self) -> dict[str, Column]:
        return {"subcohort": self.subcohort}

    def _chance(self, surv: Surv, measured: Bools, columns: Mapping[str, Floats]) -> Statistic:
        member = columns["subcohort"]
        return lambda counts: np.where(surv.event, 1.0, (counts @ member / counts.sum(axis=1))[:, None])

    def __repr__(self) -> str:
        return "case-cohort sampling"


@dataclass(frozen=True, eq=False, repr=False)
class NestedCaseControl:
    """At each event, controls were drawn from the others at risk, unmatched.

    All who had the event are measured. With Y(u) at risk, another row followed to Z had the chance 1 - prod over events
    u <= Z of (1 - min(1, per_case / (Y(u) - 1))) of being drawn (Samuelsen 1997).

    Parameters:
        sampled: For each row of the cohort, whether it was drawn.
        per_case: The number of controls drawn at each event.

    Examples:
        >>> NestedCaseControl([True, False, False, True], per_case=1)
        nested case-control sampling, 1 per case
    """

    sampled: Column
    per_case: int

    def __post_init__(self) -> None:
        check_whole(self.per_case, "per_case", low=1, high=1_000_000)

    def _columns(self) -> dict[str, Column]:
        return {"sampled": self.sampled}

    def _chance(self, surv: Surv, measured: Bools, columns: Mapping[str, Floats]) -> Statistic:
        life, everyone = LifeTable(surv.time), ones(len(surv))
        passed_over = 1 - self.per_case / np.maximum(life.at_risk(everyone) - 1, self.per_case)
        never = np.cumprod(passed_over ** life.totals(everyone * surv.event), axis=1)[:, life.step]
        chance = np.where(surv.event, 1.0, 1 - never)
        if impossible := int((measured & (chance == 0)).sum()):
            raise InputError(
                f"sampled marks {plural(impossible, 'row')} whose follow-up ended before the first event, and which "
                "cannot have been drawn as controls. Correct the column.",
                "sampling",
            )
        # The draws were made from the cohort's own risk sets, so a resampled row keeps its chance.
        return lambda counts: chance

    def __repr__(self) -> str:
        return f"nested case-control sampling, {self.per_case} per case"


@dataclass(frozen=True, eq=False, repr=False)
class MissingAtRandom:
    """The marker is NaN in some rows, by a chance that may depend on the outcome and on other columns.

    The chance is a logistic regression on how follow-up ended, its length, and the auxiliaries.

    Parameters:
        auxiliaries: Numeric columns that are known for every row.

    Examples:
        >>> MissingAtRandom()
        markers missing at random
    """

    auxiliaries: Any = None

    def _columns(self) -> dict[str, Column]:
        return {} if self.auxiliaries is None else named_columns(self.auxiliaries, "auxiliaries")

    def _chance(self, surv: Surv, measured: Bools, columns: Mapping[str, Floats]) -> Statistic:
        if measured.all():
            return lambda counts: ones(len(surv))
        x = np.column_stack([np.ones(len(surv)), surv.event, surv.status == COMPETING, surv.time, *columns.values()])
        check_magnitude(x[:, 3:], ["time", *columns])

        def chance(counts: Floats) -> Floats:
            fitted: Floats = special.expit(linear_predictor(x, solve_like_glm(x, measured, counts).coef))
            return fitted

        if unseen := int((chance(ones(len(surv))) < _NO_CHANCE).sum()):
            raise InputError(
                f"The marker is missing in every row of some kind ({plural(unseen, 'row')}), told apart by the outcome "
                "or the auxiliaries, so no measured row can stand for them. Leave them out, or drop that auxiliary.",
                "sampling",
            )
        return chance

    def __repr__(self) -> str:
        return "markers missing at random"


Sampling = CaseCohort | NestedCaseControl | MissingAtRandom


def sampled_rows(
    surv: Surv, columns: dict[str, Column], sampling: Sampling, nan_policy: NanPolicy
) -> tuple[Rows[Surv], Statistic, str]:
    """The whole cohort, its sampling weights, and the design in words. A marker that is not due is ignored."""
    if not isinstance(sampling, Sampling):
        kinds = "a CaseCohort, NestedCaseControl or MissingAtRandom"
        raise InputError(f"sampling must be {kinds}, not {sampling!r}.", "sampling")
    if not isinstance(surv, Surv):
        raise InputError(f"This method needs a Surv(time, event), not a {type(surv).__name__}.", "surv")
    marker, design = as_floats(columns["marker"], "marker"), sampling._columns()
    values = {name: as_floats(column, name) for name, column in design.items()}
    index = common_index({"outcome": surv, **columns, **design})
    measured = ~np.isnan(marker) if isinstance(sampling, MissingAtRandom) else surv.event | _marked(*values.popitem())
    if np.isnan(marker[measured]).all():
        raise InputError("No row that was to be measured has a marker.", "marker")
    # A row of no weight needs some marker, and one that a measured row has adds no point to the curve.
    filled = pd.Series(np.where(measured, marker, np.nanmin(marker[measured])), index)
    rows = survival_rows(surv, columns | design | {"marker": filled}, nan_policy=nan_policy)
    measured = measured[rows.kept]
    chance = sampling._chance(rows.outcome, measured, {name: rows.columns[name] for name in design})
    return rows, lambda counts: measured * reciprocal(chance(counts)), f"{sampling!r} ({measured.sum():,} measured)"


def _marked(name: str, column: Floats) -> Bools:
    if not (np.isin(column, (0, 1)) | np.isnan(column)).all():
        raise InputError(f"{name} must be true or false (or 0/1) for each row of the cohort.", "sampling")
    if not (marked := np.equal(column, 1)).any():
        raise InputError(
            f"{name} marks no row, so no one stands for those without the event. Correct the column.", "sampling"
        )
    return marked
