"""Cohorts in which the marker was measured for some rows only, and the weights that make those stand for all."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from pyimpl.core.arrays import reciprocal
from pyimpl.core.columns import check_whole
from pyimpl.core.errors import InputError, plural
from pyimpl.core.inputs import check_magnitude
from pyimpl.core.resampling import Statistic, ones
from pyimpl.core.surv import COMPETING, Surv
from pyimpl.core.types import Bools, Column, Floats
from pyimpl.kernels.binomial import solve_like_glm
from pyimpl.kernels.life_table import LifeTable
from pyimpl.kernels.newton import linear_predictor
from pyimpl.time_dependent.inputs import named_columns

# A fit with no finite maximum stops with the chances of an unmeasured group far below this.
_NO_CHANCE = 1e-5


class Sampling(ABC):
    """How the rows with a marker were chosen. Pass one as `time_roc(..., sampling=)`, with the whole cohort."""

    @abstractmethod
    def columns(self) -> dict[str, Column]:
        """What the design knows of each row, under the names that messages use."""

    @abstractmethod
    def measured(self, event: Bools, has_marker: Bools, columns: Mapping[str, Floats]) -> Bools:
        """The rows that must have a marker. That of any other row is ignored."""

    @abstractmethod
    def chance(self, surv: Surv, measured: Bools, columns: Mapping[str, Floats]) -> Statistic:
        """From counts (B, n) to each row's chance of being measured (B or 1, n)."""

    def weights(self, surv: Surv, measured: Bools, columns: Mapping[str, Floats]) -> Statistic:
        chance = self.chance(surv, measured, columns)
        return lambda counts: measured * reciprocal(chance(counts))


@dataclass(frozen=True, eq=False, repr=False)
class CaseCohort(Sampling):
    """The marker was measured in a random `subcohort` (true or false for each row), and in all who had the event.

    Those have weight 1, and the others of the subcohort 1 / (its share of the cohort).

    >>> CaseCohort([True, False, False, True])
    case-cohort sampling
    """

    subcohort: Column

    def columns(self) -> dict[str, Column]:
        return {"subcohort": self.subcohort}

    def measured(self, event: Bools, has_marker: Bools, columns: Mapping[str, Floats]) -> Bools:
        return event | _marked(columns, "subcohort")

    def chance(self, surv: Surv, measured: Bools, columns: Mapping[str, Floats]) -> Statistic:
        member = columns["subcohort"]
        return lambda counts: np.where(surv.event, 1.0, (counts @ member / counts.sum(axis=1))[:, None])

    def __repr__(self) -> str:
        return "case-cohort sampling"


@dataclass(frozen=True, eq=False, repr=False)
class NestedCaseControl(Sampling):
    """At each event, `per_case` controls were drawn from the others at risk, unmatched. `sampled` marks them.

    All who had the event are measured. With Y(u) at risk, another row followed to Z had the chance
    1 - prod over events u <= Z of (1 - min(1, per_case / (Y(u) - 1))) of being drawn (Samuelsen 1997).

    >>> NestedCaseControl([True, False, False, True], per_case=1)
    nested case-control sampling, 1 per case
    """

    sampled: Column
    per_case: int

    def __post_init__(self) -> None:
        check_whole(self.per_case, "per_case", low=1, high=1_000_000)

    def columns(self) -> dict[str, Column]:
        return {"sampled": self.sampled}

    def measured(self, event: Bools, has_marker: Bools, columns: Mapping[str, Floats]) -> Bools:
        return event | _marked(columns, "sampled")

    def chance(self, surv: Surv, measured: Bools, columns: Mapping[str, Floats]) -> Statistic:
        life, everyone = LifeTable(surv.time), ones(len(surv))
        passed_over = 1 - self.per_case / np.maximum(life.at_risk(everyone) - 1, self.per_case)
        never = np.cumprod(passed_over ** life.totals(everyone * surv.event), axis=1)[:, life.step]
        chance = np.where(surv.event, 1.0, 1 - never)
        if impossible := int((measured & (chance == 0)).sum()):
            raise InputError(
                f"sampled marks {plural(impossible, 'row')} whose follow-up ended before the first event, and which "
                "cannot have been drawn as controls. Correct the column."
            )
        # The draws were made from the cohort's own risk sets, so a resampled row keeps its chance.
        return lambda counts: chance

    def __repr__(self) -> str:
        return f"nested case-control sampling, {self.per_case} per case"


@dataclass(frozen=True, eq=False, repr=False)
class MissingAtRandom(Sampling):
    """The marker is NaN in some rows, by a chance that may depend on the outcome and on `auxiliaries` (columns).

    The chance is a logistic regression on how follow-up ended, its length, and the auxiliaries.

    >>> MissingAtRandom()
    markers missing at random
    """

    auxiliaries: Any = None

    def columns(self) -> dict[str, Column]:
        return {} if self.auxiliaries is None else named_columns(self.auxiliaries, "auxiliaries")

    def measured(self, event: Bools, has_marker: Bools, columns: Mapping[str, Floats]) -> Bools:
        return has_marker

    def chance(self, surv: Surv, measured: Bools, columns: Mapping[str, Floats]) -> Statistic:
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
                "or the auxiliaries, so no measured row can stand for them. Leave them out, or drop that auxiliary."
            )
        return chance

    def __repr__(self) -> str:
        return "markers missing at random"


def _marked(columns: Mapping[str, Floats], name: str) -> Bools:
    if not (np.isin(columns[name], (0, 1)) | np.isnan(columns[name])).all():
        raise InputError(f"{name} must be true or false (or 0/1) for each row of the cohort.")
    if not (marked := np.equal(columns[name], 1)).any():
        raise InputError(f"{name} marks no row, so no one stands for those without the event. Correct the column.")
    return marked
