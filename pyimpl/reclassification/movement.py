"""Who moves up or down, and the share of events and of non-events that do. Arrays are (B, n)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from pyimpl.core.arrays import reciprocal, row_dots
from pyimpl.core.columns import is_number
from pyimpl.core.errors import InputError
from pyimpl.core.inputs import as_written, check_cuts
from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.life_table import LifeTable
from pyimpl.reclassification.risks import RiskPair

Shares = Callable[[Floats, Bools, Bools], tuple[Floats, Floats, Floats, Floats]]
"""From counts, up and down to P(up | event), P(down | event), P(down | non-event) and P(up | non-event)."""


@dataclass(frozen=True)
class Movement:
    """A change of category if there are `cuts`, otherwise a change in risk of more than `min_change`."""

    cuts: tuple[float, ...] | None
    min_change: float | None

    @classmethod
    def from_options(cls, cuts: Any, min_change: object) -> Movement:
        if (cuts is None) == (min_change is None):
            raise InputError(
                "Say what counts as a move with one of cuts= (risk categories) and min_change= (a change in "
                "risk; 0 gives the continuous NRI)."
            )
        if cuts is not None:
            return cls(tuple(as_written(check_cuts(cuts)).tolist()), None)
        if not (is_number(min_change) and 0 <= min_change < 1):
            raise InputError(f"min_change must be a risk from 0 up to 1 (not a percentage), not {min_change!r}.")
        return cls(None, float(min_change))

    def category(self, risk: Floats) -> Ints:
        """A risk equal to a cut is in the higher category."""
        category = np.zeros(risk.shape, dtype=np.int32)
        for cut in self.cuts or ():
            category += risk >= cut
        return category

    def moves(self, old: Floats, new: Floats) -> tuple[Bools, Bools]:
        change = new - old if self.cuts is None else self.category(new) - self.category(old)
        return change > (self.min_change or 0), -change > (self.min_change or 0)

    def labels(self) -> list[str]:
        cuts = [f"{cut:.12g}" for cut in self.cuts or ()]
        return [
            f"< {cuts[0]}",
            *(f"{a} to < {b}" for a, b in pairwise(cuts)),
            f">= {cuts[-1]}",
        ]

    def __str__(self) -> str:
        if self.cuts is not None:
            return f"categories cut at {', '.join(f'{cut:.12g}' for cut in self.cuts)}"
        return f"changes in risk above {self.min_change:g}" if self.min_change else "any change in risk"


def counted_shares(pair: RiskPair) -> Shares:
    events, nonevents = pair.known_status()
    return lambda counts, up, down: _weighted_shares(counts * events, counts * nonevents, up, down)


def kaplan_meier_shares(pair: RiskPair) -> Shares:
    """By Bayes' rule from each group's Kaplan-Meier risk (Pencina, D'Agostino and Steyerberg 2011)."""
    surv, horizon, life = _follow_up(pair)

    def shares(counts: Floats, up: Bools, down: Bools) -> tuple[Floats, Floats, Floats, Floats]:
        survival = life.at(life.survival(counts, surv.event), horizon)
        of_events, of_nonevents = [], []
        for moved in (counts * up, counts * down):
            size, own = (
                moved.sum(axis=1) / counts.sum(axis=1),
                life.at(life.survival(moved, surv.event), horizon),
            )
            # A group that no one is in has a share of 0, whatever it is a share of.
            of_events.append(np.where(size > 0, (1 - own) * size / (1 - survival), 0))
            of_nonevents.append(np.where(size > 0, own * size / survival, 0))
        return of_events[0], of_events[1], of_nonevents[1], of_nonevents[0]

    return shares


def censoring_weighted_shares(pair: RiskPair) -> Shares:
    """Each event weighs 1 / G(T). As in nricens, G is the plain Kaplan-Meier curve of censoring, read at T."""
    surv, _, life = _follow_up(pair)

    def shares(counts: Floats, up: Bools, down: Bools) -> tuple[Floats, Floats, Floats, Floats]:
        events, nonevents = pair.known_status(counts)
        weights = reciprocal(life.survival(counts, ~surv.event & ~nonevents))[:, life.step]
        return _weighted_shares(counts * events * weights, counts * nonevents, up, down)

    return shares


def event_rate(pair: RiskPair) -> Callable[[Floats], Floats]:
    """From counts to the share of events: the Kaplan-Meier risk, if there is censoring."""
    if not isinstance(outcome := pair.outcome, Surv):
        return lambda counts: counts @ outcome / counts.sum(axis=1)
    surv, horizon, life = _follow_up(pair)
    return lambda counts: 1 - life.at(life.survival(counts, surv.event), horizon)


def weighted_mean(values: Floats | Bools, weights: Floats) -> Floats:
    mean: Floats = row_dots(weights, values) / weights.sum(axis=1)
    return mean


def _weighted_shares(
    events: Floats, nonevents: Floats, up: Bools, down: Bools
) -> tuple[Floats, Floats, Floats, Floats]:
    return (
        weighted_mean(up, events),
        weighted_mean(down, events),
        weighted_mean(down, nonevents),
        weighted_mean(up, nonevents),
    )


def _follow_up(pair: RiskPair) -> tuple[Surv, float, LifeTable]:
    assert isinstance(pair.outcome, Surv)
    assert pair.horizon is not None
    return pair.outcome, pair.horizon, LifeTable(pair.outcome.time, pair.horizon)
