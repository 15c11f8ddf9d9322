"""The checks at the public boundary: an outcome and its columns, lined up and complete."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from pyimpl.core.columns import (
    as_floats,
    as_numbers,
    as_series,
    check_choice,
    common_index,
    distinct_values,
    is_numeric,
    plain_codes,
)
from pyimpl.core.errors import InputError, listing, plural
from pyimpl.core.surv import Surv, refuse_entry
from pyimpl.core.types import Bools, Column, Floats, NanPolicy

MAX_POINTS, MAX_CUTS = 10_000, 1000
_EXTREME = 1e140

Outcome = TypeVar("Outcome", Bools, Surv)


@dataclass(frozen=True)
class Rows(Generic[Outcome]):
    """The complete rows. `kept` marks them among those given, and `index` labels them.

    `weights` are their case weights, or None if none were given.
    """

    outcome: Outcome
    columns: dict[str, Floats]
    kept: Bools
    index: pd.Index[Any]
    weights: Floats | None = None

    @property
    def n(self) -> int:
        return len(self.index)

    @property
    def n_omitted(self) -> int:
        return len(self.kept) - self.n


def binary_rows(
    outcome: Column,
    columns: Mapping[str, Column],
    *,
    positive: Hashable | None,
    nan_policy: NanPolicy,
    weights: Column | None = None,
) -> Rows[Bools]:
    """A binary outcome with both classes, and numeric columns. The keys of `columns` name them in messages."""
    if isinstance(outcome, Surv):
        raise InputError("This method needs a binary outcome, not a Surv.")
    y = as_binary(outcome, "outcome", positive)
    values, kept, index, weights = _complete(outcome, np.isnan(y), columns, weights, nan_policy)
    return Rows(check_both_classes(y[kept], "outcome"), values, kept, index, weights)


def survival_rows(
    surv: Surv,
    columns: Mapping[str, Column],
    *,
    nan_policy: NanPolicy,
    weights: Column | None = None,
    takes_entry: bool = False,
) -> Rows[Surv]:
    """Follow-up and numeric columns. The keys of `columns` name them in messages.

    Entry times are refused, unless the method says that it `takes_entry`.
    """
    if not isinstance(surv, Surv):
        raise InputError(f"This method needs a Surv(time, event), not a {type(surv).__name__}.")
    if not takes_entry:
        refuse_entry(surv)
    values, kept, index, weights = _complete(surv, surv.missing, columns, weights, nan_policy)
    return Rows(surv if kept.all() else surv[kept], values, kept, index, weights)


def outcome_rows(
    outcome: Column | Surv,
    columns: Mapping[str, Column],
    *,
    horizon: object,
    positive: Hashable | None,
    nan_policy: NanPolicy,
    weights: Column | None = None,
) -> Rows[Bools] | Rows[Surv]:
    """For a method that takes either kind of outcome. An option of the other kind is refused."""
    if isinstance(outcome, Surv):
        if positive is not None:
            raise InputError("positive= is for a binary outcome. Name the event of a Surv with cause=.", "positive")
        return survival_rows(outcome, columns, nan_policy=nan_policy, weights=weights)
    refuse_horizon(horizon)
    return binary_rows(outcome, columns, positive=positive, nan_policy=nan_policy, weights=weights)


def refuse_horizon(horizon: object) -> None:
    if horizon is not None:
        raise InputError("horizon= is for a survival outcome, and this outcome is binary. Leave it out.", "horizon")


def as_binary(values: Column, name: str, positive: Hashable | None) -> Floats:
    """1 for the event, 0 for its absence, NaN where missing."""
    if positive is None and (plain := plain_codes(values, name, 1)) is not None:
        return plain
    column = as_series(values, name)
    classes = distinct_values(column)
    if len(classes) > 2:
        raise InputError(f"{name} must have two values, but has {listing(classes)}. Recode it, or drop those rows.")
    if positive is None:
        if not (is_numeric(column) and set(classes) <= {0, 1}):
            raise InputError(
                f"{name} has the values {listing(classes)}. Say which is the event with positive=.", "positive"
            )
        return as_floats(column, name)
    if positive not in classes:
        raise InputError(f"positive={positive!r} is not among the values of {name}: {listing(classes)}.", "positive")
    return np.where(column.isna(), np.nan, column.isin([positive]))


def check_both_classes(y: Floats, name: str) -> Bools:
    events = np.equal(y, 1)
    if events.all() or not events.any():
        raise InputError(
            f"{name} has one class only: all {len(y):,} rows are {'events' if events.any() else 'non-events'}. "
            "Both events and non-events are needed."
        )
    return events


def check_risks(risk: Floats, name: str) -> Floats:
    if outside := int(((risk < 0) | (risk > 1)).sum()):
        hint = "If they are percentages, divide by 100." if risk.min() >= 0 else "Pass risks, not a linear predictor."
        raise InputError(
            f"{name} has {plural(outside, 'value')} outside [0, 1] (from {risk.min():g} to {risk.max():g}). {hint}"
        )
    return risk


def check_weights(weights: Floats) -> Floats:
    if bad := int((weights <= 0).sum()):
        raise InputError(f"weights has {plural(bad, 'value')} of 0 or less. Drop those rows.", "weights")
    return weights


def check_magnitude(x: Floats, names: Sequence[str]) -> None:
    """For the columns (n, p) that a model is fitted to, whose squares must neither overflow nor vanish."""
    for name, size in zip(names, np.maximum(x.max(axis=0), -x.min(axis=0)), strict=True):
        if size and not 1 / _EXTREME <= size <= _EXTREME:
            raise InputError(
                f"The largest value of {name} has the size {size:.3g}, which no fit can work with. Change its unit; "
                "or if it is a code for a missing value, recode it."
            )


def check_points(points: Any, name: str) -> Floats:
    """The points of a curve: increasing, from 0 to 1."""
    values = as_numbers(points, name)
    if len(values) > MAX_POINTS:
        raise InputError(
            f"{name} has {len(values):,} values, and the limit is {MAX_POINTS:,}. Use a coarser grid.", name
        )
    if (np.diff(values) <= 0).any():
        raise InputError(f"{name} must increase, but are {listing(values.tolist())}. Sort them, with no repeats.", name)
    if values[0] < 0 or values[-1] > 1:
        raise InputError(f"{name} must be from 0 to 1 (not percentages), but are {listing(values.tolist())}.", name)
    return values


def check_cuts(cuts: Any, name: str = "cuts") -> Floats:
    """Points that have risks on both sides."""
    values = check_points(cuts, name)
    if len(values) > MAX_CUTS:
        raise InputError(f"{name} has {len(values):,} values, and the limit is {MAX_CUTS:,}. Use fewer.", name)
    if values[0] == 0 or values[-1] == 1:
        raise InputError(
            f"{name} must be between 0 and 1, but are {listing(values.tolist())}. Leave out the ends.", name
        )
    return values


def as_written(thresholds: Floats | float) -> Floats:
    """Thresholds without the rounding error of a grid, by which np.arange's 0.35 would lie above a risk of 0.35.

    None is raised, since one that was taken from the risks must still reach its own.
    """
    written = np.round(thresholds, 12)
    return np.where(thresholds - written <= 4 * np.spacing(written), np.minimum(written, thresholds), thresholds)


def complete_rows(missing: Mapping[str, Bools], nan_policy: NanPolicy) -> Bools:
    """The rows to use. `missing` marks those that each input lacks, under its name."""
    check_choice(nan_policy, ("raise", "omit"), "nan_policy")
    kept: Bools = ~np.any(list(missing.values()), axis=0)
    if not kept.any():
        found = describe_missing(missing)
        raise InputError(f"There are no complete rows. Values are missing: {found}." if found else "There are no rows.")
    if nan_policy == "raise" and not kept.all():
        raise InputError(
            f"Values are missing: {describe_missing(missing)}. Fill them in, or have those rows left out "
            '(in Python, with nan_policy="omit").',
            "nan_policy",
        )
    return kept


def describe_missing(missing: Mapping[str, Bools]) -> str:
    return ", ".join(f"{mask.sum():,} in {name}" for name, mask in missing.items() if mask.any())


def _complete(
    outcome: Column | Surv,
    outcome_missing: Bools,
    columns: Mapping[str, Column],
    weights: Column | None,
    nan_policy: NanPolicy,
) -> tuple[dict[str, Floats], Bools, pd.Index[Any], Floats | None]:
    columns = columns if weights is None else {**columns, "weights": weights}
    values = {name: as_floats(column, name) for name, column in columns.items()}
    index = common_index({"outcome": outcome, **columns})
    missing = {"outcome": outcome_missing} | {name: np.isnan(column) for name, column in values.items()}
    kept = complete_rows(missing, nan_policy)
    index = pd.RangeIndex(len(kept)) if index is None else index
    if not kept.all():
        index, values = index[kept], {name: column[kept] for name, column in values.items()}
    return values, kept, index, None if weights is None else check_weights(values.pop("weights"))
