"""The baseline of a Cox model, as a cumulative hazard: at a few horizons, as a step curve, or as a Weibull curve."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_numbers, check_choice
from pyimpl.core.errors import InputError, listing, plural, warn
from pyimpl.core.surv import ROUNDING
from pyimpl.core.types import Bools, Floats, Ints

_MAX_HORIZONS = 10
CHOOSE_A_HORIZON = "Choose one of those horizons; or if they are the steps of a curve, build the model with curve=True."


@dataclass(frozen=True, eq=False)
class TabulatedBaseline:
    """A `curve` is level between its times, and ends at the last. Otherwise only the times themselves are known.

    An `interpolated` curve has straight lines between its times, as lifelines draws them.
    """

    time: Floats
    hazard: Floats
    curve: bool
    interpolated: bool = False

    @property
    def end(self) -> float:
        return float(self.time[-1])

    def at(self, times: Floats) -> Floats:
        """A curve is 0 before its first time, and NaN past its end."""
        if self.curve:
            hazard = (
                np.interp(times, self.time, self.hazard, left=0)
                if self.interpolated
                else np.append(0, self.hazard)[np.searchsorted(self.time, times, side="right")]
            )
            return np.where(reaches(self.end, times), hazard, np.nan)
        nearest: Ints = np.abs(self.time - times[:, None]).argmin(axis=1)
        if (unknown := (times > 0) & ~np.isclose(self.time[nearest], times, rtol=ROUNDING, atol=0)).any():
            raise InputError(
                f"The model has its baseline at {listing(self.time.tolist(), 10)} only, so it cannot predict at "
                f"{times[unknown][0]:g}. {CHOOSE_A_HORIZON}"
            )
        return np.where(times > 0, self.hazard[nearest], 0)

    def transformed(self, shift: float, power: float) -> TabulatedBaseline:
        """The baseline whose log is `shift` plus `power` times the log of this one."""
        return replace(self, hazard=np.exp(shift) * self.hazard**power)

    def describe(self, digits: int) -> str:
        if self.curve:
            steps, last = plural(int((np.diff(self.hazard, prepend=0) > 0).sum()), "step"), np.exp(-self.hazard[-1])
            steps += ", interpolated" * self.interpolated
            return f"S0 is a curve with {steps}, which ends at S0({self.end:g}) = {last:.{digits}g}"
        return ", ".join(f"S0({t:g}) = {np.exp(-h):.{digits}g}" for t, h in zip(self.time, self.hazard, strict=True))


@dataclass(frozen=True)
class WeibullBaseline:
    """H0(t) = (t / scale) ^ shape."""

    shape: float
    scale: float

    end = np.inf
    curve = True

    def at(self, times: Floats) -> Floats:
        return (times / self.scale) ** self.shape

    def transformed(self, shift: float, power: float) -> WeibullBaseline:
        shape = self.shape * power
        return WeibullBaseline(shape, self.scale * float(np.exp(-shift / shape)))

    def describe(self, digits: int) -> str:
        return f"S0(t) = exp(-(t / {self.scale:.{digits}g}) ^ {self.shape:.{digits}g})"


Baseline: TypeAlias = TabulatedBaseline | WeibullBaseline


def reaches(end: Floats | float, horizon: Floats | float) -> Bools:
    """Whether follow-up that stops at `end` covers the horizon, but for rounding error."""
    return np.less_equal(horizon, end * (1 + ROUNDING))


def warn_of_short_strata(labels: Sequence[str], horizon: float) -> None:
    if labels:
        warn(f"Follow-up ends before {horizon:g} in the stratum {listing(labels)}, so its rows have no risk by then.")


def warn_of_no_event(horizon: float, end: float) -> None:
    warn(f"No event occurs by {horizon:g}, so every risk is 0. Follow-up runs to {end:g}: check the unit of time.")


def read_baseline(given: Any, horizon: object, curve: bool | None) -> Baseline:
    """From survival at `horizon`, survival by time, or a table with a time and a survival or cumulative hazard."""
    check_choice(curve, (None, True, False), "curve")
    if isinstance(given, Real) != (horizon is not None):
        raise InputError("baseline_survival must be survival by time, as in {5: 0.9}; or one number, with horizon=.")
    if isinstance(given, TabulatedBaseline | WeibullBaseline):
        return given
    if isinstance(given, pd.DataFrame):
        table = given if "time" in given else given.rename_axis("time").reset_index()
        for column in ("cumulative_hazard", "survival"):
            if column in table and (table is given or given.index.name == "time"):
                return tabulate(table["time"], table[column], column, curve)
        raise InputError('A baseline table needs the column "time", and "survival" or "cumulative_hazard".')
    if isinstance(given, Real):
        return tabulate(as_numbers(horizon, "horizon"), [given], "survival", curve)
    if not isinstance(given, Mapping | pd.Series):
        raise InputError(f"baseline_survival must be survival by time, as in {{5: 0.9}}, not a {type(given).__name__}.")
    return tabulate(list(given.keys()), [value for _, value in given.items()], "survival", curve)


def tabulate(times: Any, values: Any, kind: str, curve: bool | None) -> TabulatedBaseline:
    """`kind` says what the values are: "survival" or "cumulative_hazard"."""
    time, value = as_numbers(times, "The baseline's times"), as_numbers(values, f"The baseline's {kind}")
    if len(time) != len(value) or time.min() < 0 or len(np.unique(time)) < len(time):
        raise InputError("The baseline needs one value at each time, and times of 0 or more with no repeats.")
    if kind == "survival" and ((value <= 0) | (value > 1)).any():
        raise InputError(
            f"Baseline survival must be above 0 and at most 1 (not a percentage), but runs from {value.min():g} to "
            f"{value.max():g}."
        )
    order = np.argsort(time)
    time, hazard = time[order], (0 - np.log(value) if kind == "survival" else value)[order]
    if (np.diff(hazard, prepend=0) < 0).any():
        raise InputError("Baseline survival cannot rise with time. Check that it is survival, and not risk.")
    if curve is None:
        # A paper lists a few horizons, or evenly spaced ones, and says nothing of the times between them.
        gaps = np.diff(time)
        curve = len(time) > _MAX_HORIZONS and not np.allclose(gaps, gaps[0], rtol=0.05)
    return TabulatedBaseline(time, hazard, curve)


def baseline_record(stratum: str, baseline: Baseline) -> dict[str, Any]:
    record: dict[str, Any] = {"stratum": stratum} if stratum else {}
    if isinstance(baseline, WeibullBaseline):
        return record | {"shape": baseline.shape, "scale": baseline.scale}
    record |= {"curve": baseline.curve, **({"interpolated": True} if baseline.interpolated else {})}
    record["time"] = baseline.time.tolist()
    # Survival reads better, but is written only where no bit of the hazard is lost by it.
    survival = np.exp(-baseline.hazard).round(12)
    if survival.all() and np.array_equal(-np.log(survival), baseline.hazard):
        return record | {"survival": survival.tolist()}
    return record | {"cumulative_hazard": baseline.hazard.tolist()}
