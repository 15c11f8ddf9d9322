"""Right-censored follow-up, which may start late."""

from __future__ import annotations

import copy
from collections.abc import Hashable
from functools import cached_property

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_floats, as_series, common_index, distinct_values, is_number, is_numeric, plain_codes
from pyimpl.core.errors import InputError, listing, plural
from pyimpl.core.types import Bools, Column, Floats, Ints

CENSORED, EVENT, COMPETING = 0, 1, 2
ROUNDING = float(np.sqrt(np.finfo(float).eps))


class Surv:
    """Follow-up times, and how each one ended.

    Parameters:
        time: When follow-up ended, counted from 0.
        event: 0/1, booleans, or 1/2 as in R (1 is censored); or any codes, with `cause`.
        cause: The code of the event of interest. Every other code but that for censoring is then a competing event.
        entry: When each row came under observation. It is at risk after that, up to and including `time`, as in R's
            `Surv(start, stop, event)`. A method that cannot allow for this refuses it.
        censored: The code for censoring, by default 0 or a categorical's first level.

    Attributes:
        raw_time: The times as given.
        raw_entry: The entry times as given, or None.
        status: 0 for censoring, 1 for the event, 2 for a competing event, and NaN where it is missing.
        index: The pandas index of the columns, if they had one.

    Examples:
        >>> Surv([5, 8, 9], [2, 0, 1], cause=2)
        Surv(3 rows, 1 event, 1 competing event, follow-up 5 to 9)
        >>> Surv([5, 8, 9], [1, 0, 1], entry=[0, 2, 6])
        Surv(3 rows, 2 events, entry 0 to 6, follow-up 5 to 9)
    """

    def __init__(
        self,
        time: Column,
        event: Column,
        cause: Hashable | None = None,
        entry: Column | None = None,
        *,
        censored: Hashable | None = None,
    ) -> None:
        self.raw_time = as_floats(time, "time")
        self.raw_entry = None if entry is None else as_floats(entry, "entry")
        self.status = _status(event, cause, censored)
        self._cause, self._codes = cause, None if cause is None else as_series(event, "event").to_numpy(copy=True)
        self.index = common_index({"time": time, "event": event} | ({} if entry is None else {"entry": entry}))
        for name, times in {"time": self.raw_time, "entry": self.raw_entry}.items():
            if times is not None and (negative := int((times < 0).sum())):
                raise InputError(f"{name} has {plural(negative, 'negative value')}. Follow-up starts at 0.", name)
        if self.entry is not None and (empty := self.entry >= self.time).any():
            row = int(empty.argmax())
            raise InputError(
                f"Entry is not before exit in {plural(int(empty.sum()), 'row')}: row {row + 1:,} enters at "
                f"{self.entry[row]:g} and leaves at {self.time[row]:g}. Such a row is never at risk, so correct or "
                "drop it.",
                "entry",
            )

    @property
    def time(self) -> Floats:
        """The times, with those that are equal up to rounding error merged, as in R's survival."""
        return self._merged[: len(self)]

    @property
    def entry(self) -> Floats | None:
        """The entry times, merged with each other and with `time` in the same way; or None if there are none."""
        return None if self.raw_entry is None else self._merged[len(self) :]

    @cached_property
    def _merged(self) -> Floats:
        raw = self.raw_time if self.raw_entry is None else np.concatenate([self.raw_time, self.raw_entry])
        known = ~np.isnan(raw)
        distinct = np.unique(raw[known])
        if distinct.size < 2:
            return raw
        gaps = np.diff(distinct)
        opens = np.append(True, (gaps > ROUNDING) & (gaps / distinct.mean() > ROUNDING))
        if opens.all():
            return raw
        kept = distinct[opens]
        return np.where(known, kept[kept.searchsorted(raw, side="right") - 1], np.nan)

    @property
    def event(self) -> Bools:
        """Whether each row ended in the event of interest."""
        return np.equal(self.status, EVENT)

    @property
    def missing(self) -> Bools:
        """Whether each row lacks a time or its status."""
        missing: Bools = np.isnan(self.raw_time) | np.isnan(self.status)
        return missing if self.raw_entry is None else missing | np.isnan(self.raw_entry)

    @property
    def has_competing_risks(self) -> bool:
        """Whether any row ended in a competing event."""
        return bool((self.status == COMPETING).any())

    @property
    def causes(self) -> list[Hashable]:
        """The code of the event of interest, then those of the competing events that occur, in order."""
        others = [] if self._codes is None else pd.unique(self._codes[self.status == COMPETING]).tolist()
        codes = [EVENT if self._cause is None else self._cause, *sorted(others, key=_numbers_first)]
        return [int(code) if is_number(code) and code % 1 == 0 else code for code in codes]

    def of_cause(self, cause: Hashable) -> Surv:
        """The same follow-up, with another event of interest.

        Parameters:
            cause: Its code.

        Returns:
            Follow-up in which every other event competes. It has no event if no row has that code.
        """
        other = copy.copy(self)
        if cause != self.causes[0]:
            ended, other._cause = self.status > CENSORED, cause
            codes = np.full(len(self), EVENT) if self._codes is None else self._codes
            other.status = np.where(ended, np.where(pd.Series(codes).isin([cause]), EVENT, COMPETING), self.status)
        return other

    def censored_at(self, times: Floats) -> Surv:
        """The same follow-up, as far as it was known earlier.

        Parameters:
            times: One for each row, after any entry.

        Returns:
            Follow-up in which a row that lasted longer is censored then.
        """
        shorter = self[:]
        shorter.raw_time = np.minimum(self.time, times)
        shorter.status = np.where(self.time > times, CENSORED, self.status)
        return shorter

    def __len__(self) -> int:
        return len(self.status)

    def __getitem__(self, rows: Bools | Ints | slice) -> Surv:
        """The rows at these positions."""
        subset = copy.copy(self)
        vars(subset).pop("_merged", None)
        subset.raw_time, subset.status = self.raw_time[rows], self.status[rows]
        subset.raw_entry = None if self.raw_entry is None else self.raw_entry[rows]
        subset._codes = None if self._codes is None else self._codes[rows]
        subset.index = None if self.index is None else self.index[rows]
        return subset

    def __repr__(self) -> str:
        parts = [plural(len(self), "row"), plural(int(self.event.sum()), "event")]
        if self.has_competing_risks:
            parts.append(plural(int((self.status == COMPETING).sum()), "competing event"))
        if not self.missing.all():
            if self.entry is not None:
                parts.append(f"entry {np.nanmin(self.entry):g} to {np.nanmax(self.entry):g}")
            parts.append(f"follow-up {np.nanmin(self.time):g} to {np.nanmax(self.time):g}")
        return f"Surv({', '.join(parts)})"

    def to_frame(self) -> pd.DataFrame:
        """Each row's time and status, after any entry time."""
        entry = {} if self.entry is None else {"entry": self.entry}
        return pd.DataFrame({**entry, "time": self.time, "status": self.status}, index=self.index)


def check_horizon(surv: Surv, horizon: object, *, needs_controls: bool = True, option: str = "horizon") -> float:
    """A horizon with an event at or before it, and someone `event_free` at it (or followed to it, without controls).

    One that is past the end of follow-up only by rounding error is moved to that end.
    """
    first, last = surv.time.min(), surv.time.max()
    follow_up = f"Follow-up runs from {first:g} to {last:g}"
    if not is_number(horizon):
        raise InputError(f"A survival outcome needs horizon=, one number in the unit of time. {follow_up}.", option)
    at = float(last if last < horizon <= last * (1 + ROUNDING) else horizon)
    if not surv.event.any():
        raise InputError(f"No row has the event, so there are no cases at horizon {at:g}. {follow_up}.")
    if at < (first_event := surv.time[surv.event].min()):
        raise InputError(
            f"No event occurs by horizon {at:g}. {follow_up}, with the first event at {first_event:g}. "
            "Choose a later horizon, in the unit of time.",
            option,
        )
    if at > last or (needs_controls and not event_free(surv.time, surv.status, at).any()):
        raise InputError(f"No one is followed past horizon {at:g}. {follow_up}. Choose an earlier horizon.", option)
    return at


def event_free(time: Floats, status: Floats, horizon: float, counts: Floats | None = None) -> Bools:
    """The rows (n,) that stand for all who have had no event by the horizon.

    As in R they are those followed past it. Where no one is, as when follow-up was cut off at the horizon, they are
    those censored at it. With counts (B, n), each line is judged by its own rows, and the result is (B or 1, n).

    >>> time, status = np.array([2.0, 5, 5, 7]), np.array([0.0, 1, 0, 0])
    >>> event_free(time, status, 5, np.array([[1.0, 1, 1, 1], [1, 1, 2, 0]])).tolist()
    [[False, False, False, True], [False, False, True, True]]
    """
    later, at_horizon = time > horizon, (time == horizon) & (status == CENSORED)
    if counts is None:
        return later if later.any() else at_horizon
    return later | (at_horizon & (counts @ later == 0)[:, None]) if at_horizon.any() else later[None]


def followed_past(surv: Surv, horizon: float) -> Surv:
    """The same follow-up, in which all who are `event_free` at the horizon end after it, if only by an instant."""
    last = surv.time.max()
    if not last <= horizon <= last * (1 + ROUNDING):
        return surv
    longer = surv[:]
    longer.raw_time = np.where(
        event_free(surv.time, surv.status, last), horizon + 4 * ROUNDING * max(horizon, 1), surv.raw_time
    )
    return longer


def refuse_entry(surv: Surv, method: str = "This method") -> None:
    if surv.raw_entry is not None:
        raise InputError(
            f"{method} does not allow for entry times, and this Surv has them. It needs one row for each patient, "
            "followed from time 0."
        )


def refuse_competing_risks(surv: Surv, method: str) -> None:
    if surv.has_competing_risks:
        raise InputError(
            f"{method} does not allow for competing risks, and this Surv has them. To treat the competing events "
            "as censoring, which overstates the risk, pass Surv(time, event == cause)."
        )


def _status(event: Column, cause: Hashable | None, censored: Hashable | None) -> Floats:
    if censored is None and (plain := plain_codes(event, "event", 1 if cause is None else 99)) is not None:
        if cause is None:
            return plain
        if is_number(cause) and cause != 0 and (plain == cause).any() and not plain.all():
            return np.where(plain == cause, EVENT, np.where(plain == 0, CENSORED, COMPETING)).astype(np.float64)
    column = as_series(event, "event")
    codes = sorted(distinct_values(column), key=str)
    if cause is None:
        if censored is None and is_numeric(column) and (set(codes) <= {0, 1} or set(codes) <= {1, 2}):
            return as_floats(column, "event") - (2 in codes)
        raise InputError(
            f"event has the codes {listing(codes)}. Give 0/1, booleans or 1/2; or name the event of interest "
            "with cause=, which makes the other events competing risks.",
            "cause",
        )

    if censored is None and not is_numeric(column):
        if not isinstance(column.dtype, pd.CategoricalDtype):
            raise InputError(
                f"event has the codes {listing(codes)}. Say which means censoring with censored=.", "censored"
            )
        censored = column.cat.categories[0]
    elif censored is None:
        if 0 not in codes and set(codes) == {1, 2}:
            raise InputError(
                "event has the codes 1 and 2, which R reads as censored and event. For that, leave out cause=. "
                "For two competing events and no censoring, add censored=0.",
                "cause",
            )
        censored = 0
    elif censored != 0 and censored not in codes:
        raise InputError(f"censored={censored!r} is not among the codes of event: {listing(codes)}.", "censored")
    if cause == censored:
        raise InputError(f"cause={cause!r} is the code for censoring. Name another cause, or set censored=.", "cause")
    if cause not in codes:
        raise InputError(f"cause={cause!r} is not among the codes of event: {listing(codes)}.", "cause")
    kinds = [column.isna(), column.isin([cause]), column.isin([censored])]
    status = np.select(kinds, [np.nan, EVENT, CENSORED], COMPETING)
    if is_numeric(column):
        _refuse_lone_fraction(as_floats(column, "event"), status == COMPETING)
    return status


def _numbers_first(code: Hashable) -> tuple[float, str]:
    return (float(code), "") if is_number(code) else (np.inf, str(code))


def _refuse_lone_fraction(codes: Floats, competing: Bools) -> None:
    """Any code that is not named is a competing event, so a row of means would pass for a patient."""
    if (fractions := codes % 1 > 0).any():
        repeated = pd.Series(codes).duplicated(keep=False).to_numpy() & ~np.isnan(codes)
        if (alone := fractions & competing & ~repeated).any() and (repeated & ~fractions).any():
            raise InputError(
                f"event has {codes[alone][0]:g} in row {alone.argmax() + 1:,} of {len(codes):,}, among whole codes. "
                "Remove the row if it holds means or the like, and is no patient.",
                "event",
            )
