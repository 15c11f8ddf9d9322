"""An axis of follow-up time, in days, weeks, months or years."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from pyimpl.core.columns import as_numbers, check_choice
from pyimpl.core.errors import InputError
from pyimpl.core.types import Floats

TimeUnit: TypeAlias = Literal["days", "weeks", "months", "years"]

_DAYS = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
# Steps between ticks that a reader counts in. Beyond them, and in other units, a step is 1, 2 or 5 times a power of 10.
_STEPS = {"months": (1, 2, 3, 6, 12, 24, 36, 60, 120, 240), "weeks": (1, 2, 4, 8, 12, 26, 52, 104)}


@dataclass(frozen=True, eq=False)
class TimeAxis:
    """One `unit` of the axis is `scale` units of the data. `chosen` are the user's ticks."""

    unit: str | None
    scale: float
    chosen: Floats | None

    @classmethod
    def of(cls, time_unit: TimeUnit | None, axis_unit: TimeUnit | None, ticks: Any) -> TimeAxis:
        check_choice(time_unit, (None, *_DAYS), "time_unit")
        check_choice(axis_unit, (None, *_DAYS), "axis_unit")
        chosen = None if ticks is None else np.unique(as_numbers(ticks, "ticks"))
        if chosen is not None and (len(chosen) < 2 or chosen[0] < 0):
            raise InputError("ticks must be two or more times, of 0 or more, such as range(0, 61, 12).", "ticks")
        if time_unit is not None:
            return cls(axis_unit or time_unit, _DAYS[axis_unit or time_unit] / _DAYS[time_unit], chosen)
        if axis_unit is not None:
            raise InputError(f"To show time in {axis_unit}, say with time_unit= which unit the data have.", "time_unit")
        return cls(None, 1.0, chosen)

    @property
    def label(self) -> str:
        return "Time" if self.unit is None else f"Time ({self.unit})"

    def ticks(self, first: float, last: float, most: int) -> Floats:
        """The user's, or else up to `most` round times from the first to the last, which are in the axis's unit."""
        if self.chosen is not None:
            return self.chosen
        least = ((last - first) or 1) / max(most - 1, 2)
        usual = [step for step in _STEPS.get(self.unit or "", ()) if step >= least > 0.5]
        decimal = [step for factor in (1, 2, 5, 10) if (step := factor * 10 ** np.floor(np.log10(least))) >= least]
        step = (usual or decimal)[0]
        return _tidy(step * np.arange(np.ceil(first / step - 1e-9), np.floor(last / step + 1e-9) + 1))

    def in_data(self, ticks: Floats) -> Floats:
        """Those who leave exactly at a tick must still count at it."""
        return ticks if self.scale == 1 else _tidy(ticks * self.scale)


def _tidy(times: Floats) -> Floats:
    return np.array([float(f"{time + 0:.12g}") for time in times])
