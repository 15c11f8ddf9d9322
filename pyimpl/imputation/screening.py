"""Before anything is drawn: the columns that cannot be imputed or cannot predict, and the order of the others."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError, listing
from pyimpl.core.types import Floats
from pyimpl.imputation.codings import Coding
from pyimpl.imputation.correlations import pairwise_correlations
from pyimpl.imputation.methods import is_derived
from pyimpl.imputation.specification import Specification, sources_of

# mice's limits.
_CONSTANT, _COLLINEAR, _MAX_LEVELS = 1000 * np.finfo(float).eps, 0.999, 50
_ID = re.compile(r"(?i:(^|[\W_])(p|pat|patient|subj|subject|record|study|case)?id|^(mrn|seqno?|usubjid))$|[a-z]I[Dd]$")
# Whole numbers are too distinct for measurements if, spread evenly over their range, so many pairs would be tied.
_EXPECTED_TIES = 15
# Products of variances must not overflow.
_HUGE = 1e70


class Event(NamedTuple):
    """A line of the log."""

    iteration: int
    imputation: int
    column: Hashable
    method: str
    dropped: Hashable


@dataclass(frozen=True, eq=False)
class Setup:
    """`methods` has the columns that are imputed, and `codings` all that are read.

    `unusable` are those that predict nothing, since they are constant or collinear.
    """

    codings: Mapping[Hashable, Coding]
    methods: Mapping[Hashable, str]
    predictors: Mapping[Hashable, Sequence[Hashable]]
    order: Sequence[Hashable]
    unusable: Mapping[Hashable, str]

    @classmethod
    def of(cls, asked: Specification, data: pd.DataFrame, *, repeated: bool) -> Setup:
        """A `repeated` imputation is of other rows, in which a column that has become unusable is still imputed."""
        n_missing = data.isna().sum().to_dict()
        order, predictors = _order(asked, n_missing), dict(asked.predictors)
        if asked.visit == "monotone" and asked.maxit == 1:
            predictors = {
                name: [own for own in predictors[name] if own in order[: order.index(name)]] for name in order
            }
        order = [name for name in order if n_missing[name] and asked.methods[name] != ""]
        predicting = used_as_predictors(predictors, data.columns)
        read = {*order, *predicting, *(own for name in order for own in sources_of(asked.methods[name] or ""))}
        codings = {name: Coding.of(data[name]) for name in asked.methods if name in read}
        values = {name: coding.encode(data[name]) for name, coding in codings.items()}
        free = [name for name in codings if not (name in order and is_derived(asked.methods[name] or ""))]
        _refuse_huge([name for name, own in values.items() if (np.abs(own) > _HUGE).any()])
        if not asked.like_mice:
            _refuse_empty([name for name in free if n_missing[name] == len(data)])
            for name in () if repeated else predicting:
                _refuse_identifier(codings[name], values[name])
        unusable = {
            name: "constant"
            for name in free
            if (name in order or name in predicting)
            and (_is_constant(values[name]) or (asked.like_mice and codings[name].kind == "text"))
        }
        unusable |= dict.fromkeys(
            _collinear({own: values[own] for own in predicting if own not in unusable}), "collinear"
        )
        order = [name for name in order if name not in unusable or (repeated and n_missing[name] < len(data))]
        methods = {name: asked.method_for(codings[name], data[name]) for name in order}
        for name, method in methods.items():
            _refuse_many_levels(codings[name], method, values[name])
        usable = {name: [own for own in owns if own not in unusable] for name, owns in predictors.items()}
        return cls(codings, methods, usable, order, unusable)

    @property
    def events(self) -> list[Event]:
        return [Event(0, 0, "", reason, name) for name, reason in self.unusable.items()]


def used_as_predictors(
    predictors: Mapping[Hashable, Sequence[Hashable]], names: Collection[Hashable]
) -> list[Hashable]:
    used = set[Hashable]().union(*predictors.values())
    return [name for name in names if name in used]


def _order(asked: Specification, n_missing: Mapping[Hashable, int]) -> list[Hashable]:
    """By default from left to right, with the derived columns last."""
    if asked.visit is None:
        return sorted(asked.methods, key=lambda name: is_derived(asked.methods[name] or ""))
    if not isinstance(asked.visit, str):
        return [name for name in asked.visit if name in asked.methods]
    order = sorted(asked.methods, key=n_missing.__getitem__) if "monotone" in asked.visit else list(asked.methods)
    return order[::-1] if asked.visit in ("arabic", "revmonotone") else order


def _is_constant(values: Floats) -> bool:
    observed = values[~np.isnan(values)]
    return len(observed) < 2 or bool(observed.var(ddof=1) < _CONSTANT)


def _collinear(values: Mapping[Hashable, Floats]) -> list[Hashable]:
    """Of two columns that are all but the same, the one with fewer values, or else the later one."""
    names = sorted(values, key=lambda name: np.isnan(values[name]).sum())
    if not names:
        return []
    close = np.abs(pairwise_correlations(np.array([values[name] for name in names]))) >= _COLLINEAR
    return [names[place] for place in np.flatnonzero(np.triu(close, 1).any(axis=0))]


def _refuse_empty(names: Sequence[Hashable]) -> None:
    if names:
        raise InputError(
            f"There is no observed value of {listing(names)}, so there is nothing to impute from. Drop that, or pass "
            f"exclude={list(names)!r}."
        )


def _refuse_huge(names: Sequence[Hashable]) -> None:
    if names:
        raise InputError(f"Values of {listing(names)} are beyond {_HUGE:g}. Recode those, or take a larger unit.")


def _refuse_identifier(coding: Coding, values: Floats) -> None:
    observed = values[~np.isnan(values)]
    n, distinct = len(observed), len(np.unique(observed))
    named = bool(_ID.search(str(coding.name)))
    if coding.is_factor:
        found = distinct > max(n / 2, 10) or (named and distinct > _MAX_LEVELS)
    elif coding.kind == "number" and n >= 10 and (observed == observed.round()).all():
        span = float(np.ptp(observed)) + 1
        found = (named and distinct > min(n / 2, _MAX_LEVELS)) or (
            distinct == n and (span == n or n * n / (2 * span) > _EXPECTED_TIES)
        )
    else:
        found = False
    if found:
        convert = " If it holds numbers or dates as text, convert it." if coding.is_factor else ""
        raise InputError(
            f"{coding.name} looks like an identifier, with {distinct:,} different values in {n:,} rows, and is among "
            f"the predictors. Pass exclude=[{coding.name!r}].{convert}"
            + ("" if coding.is_factor else ' If it is a measurement, like="mice" takes it as one.')
        )


def _refuse_many_levels(coding: Coding, method: str, values: Floats) -> None:
    if method in ("polyreg", "polr") and (count := len(np.unique(values[~np.isnan(values)]))) > _MAX_LEVELS:
        raise InputError(
            f"{coding.name} has {count:,} levels, and {method} imputes at most {_MAX_LEVELS}. Merge levels, convert "
            f"it if it holds numbers or dates as text, or pass exclude=[{coding.name!r}]."
        )
