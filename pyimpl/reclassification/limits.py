"""The limits of the NRI and the IDI where percentiles fall short: with few events, or a share that never varies."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pyimpl.core.arrays import reciprocal
from pyimpl.core.results import normal_quantile
from pyimpl.core.small_samples import MANY, NO_ERROR, proportion_limits, student_limits
from pyimpl.core.types import Floats

ENOUGH = 10
"""From this many events and non-events, the NRI's percentiles, which are nricens's, cover 90% of the time or more."""

_LIMITS = ["lower", "upper"]
# For events and for non-events: the share that moves the right way, and the share that moves the wrong way.
_MOVES = {"nri_events": ["up_events", "down_events"], "nri_nonevents": ["down_nonevents", "up_nonevents"]}


def nri_limits(
    table: pd.DataFrame, replicates: Mapping[str, Floats], rows: Mapping[str, Floats], rate: float, level: float
) -> pd.DataFrame:
    """Wilson's limits for the shares, and for their sums the limits that those give (Zou and Donner 2008).

    `rows` are those of the result, with status 0 for events and 1 for non-events. `rate` is the share of events.
    """
    table, sizes = table.copy(), _sizes(rows)
    for (net, shares), size in zip(_MOVES.items(), sizes, strict=True):
        wilson = proportion_limits(table.loc[shares], np.full(2, size), normal_quantile(level))
        # Where no one at all moves one way, the two models may well rule that out.
        possible = np.array([rows[share.partition("_")[0]].any() for share in shares])
        doubtful = wilson.index[(size < ENOUGH) | ((wilson["se"] < NO_ERROR) & possible)]
        table.loc[doubtful] = wilson.loc[doubtful]
        if size < ENOUGH:
            varies = (wilson["se"] > NO_ERROR).all()
            correlation = pd.DataFrame(replicates)[shares].corr().to_numpy()[0, 1] if varies else -1.0
            right, wrong = _margins(wilson)
            table.loc[net, _LIMITS] = _around(table, net, right, wrong[::-1], -correlation)
    if sizes.min() < ENOUGH:
        events, nonevents = _margins(table.loc[list(_MOVES)])
        table.loc["nri", _LIMITS] = _around(table, "nri", events, nonevents, 0)
        table.loc["absolute", _LIMITS] = _around(table, "absolute", rate * events, (1 - rate) * nonevents, 0)
    # Kaplan-Meier shares can pass 1. A limit does so only with its estimate.
    highest = np.where(table.index == "nri", 2, 1)
    lowest = np.where(table.index.str.startswith(("up", "down")), 0, -highest)
    return table.assign(
        lower=np.maximum(table["lower"], np.minimum(lowest, table["estimate"])),
        upper=np.minimum(table["upper"], np.maximum(highest, table["estimate"])),
    )


def idi_limits(table: pd.DataFrame, rows: Mapping[str, Floats], level: float) -> pd.DataFrame:
    """Student's limits for the rows that rest on few events, or on few non-events."""
    events, nonevents = _sizes(rows)
    size = np.select(
        [table.index == "idi_events", table.index == "idi_nonevents"], [events, nonevents], min(events, nonevents)
    )
    student = student_limits(table, size, normal_quantile(level))
    # A few events often look alike by chance. The new risks say how much events in general would differ.
    least = normal_quantile(level) * _expected_errors(rows)[table.index]
    student = student.assign(
        lower=np.minimum(student["lower"], (table["estimate"] - least).clip(lower=-1)),
        upper=np.maximum(student["upper"], (table["estimate"] + least).clip(upper=1)),
    )
    return pd.DataFrame(np.where((size < MANY)[:, None], student, table), table.index, table.columns)


def _expected_errors(rows: Mapping[str, Floats]) -> "pd.Series[float]":
    """The standard error of each row of the IDI, if events came about by the new risks."""
    old, new = rows["old"], rows["new"]
    values, chances = np.array([new - old, old, new]), np.array([new, 1 - new])
    shares = chances * reciprocal(chances.sum(axis=1, keepdims=True))
    spread = ((values[..., None] - (values @ shares.T)[:, None]) ** 2 * shares.T).sum(axis=1)
    change, slope_old, slope_new = spread * reciprocal(_sizes(rows))
    variances = {"idi": change.sum(), "idi_events": change[0], "idi_nonevents": change[1]}
    # In a normal sample a median varies this much more than a mean.
    variances["median_improvement"] = np.pi / 2 * change.sum()
    return pd.Series(variances | {"slope_old": slope_old.sum(), "slope_new": slope_new.sum()}) ** 0.5


def _sizes(rows: Mapping[str, Floats]) -> Floats:
    return np.array([(rows["status"] == code).sum() for code in (0, 1)], dtype=np.float64)


def _margins(table: pd.DataFrame) -> Floats:
    """How far each row's limits are from its estimate, below and above."""
    margins: Floats = np.abs(table[_LIMITS].to_numpy() - table[["estimate"]].to_numpy())
    return margins


def _around(table: pd.DataFrame, row: str, first: Floats, second: Floats, correlation: float) -> Floats:
    """The limits of a sum, from the margins of its two parts."""
    margins = np.sqrt(np.maximum(first**2 + second**2 + 2 * correlation * first * second, 0))
    limits: Floats = table["estimate"].loc[row] + margins * np.array([-1, 1])
    return limits
