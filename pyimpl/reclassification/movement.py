"""Who moves up or down, and the share of events and of non-events that do. Arrays are (B, n)."""

from __future__ import annotations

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
from pyimpl.reclassification.risks import RiskPair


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
                "risk; 0 gives the continuous NRI).",
                "cuts" if cuts is None else "min_change",
            )
        if cuts is not None:
            return cls(tuple(as_written(check_cuts(cuts)).tolist()), None)
        if not (is_number(min_change) and 0 <= min_change < 1):
            raise InputError(
                f"min_change must be a risk from 0 up to 1 (not a percentage), not {min_change!r}.", "min_change"
            )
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
        return [f"< {cuts[0]}", *(f"{a} to < {b}" for a, b in pairwise(cuts)), f">= {cuts[-1]}"]

    def __str__(self) -> str:
        if self.cuts is not None:
            return f"categories cut at {', '.join(f'{cut:.12g}' for cut in self.cuts)}"
        return f"changes in risk above {self.min_change:g}" if self.min_change else "any change in risk"


def kaplan_meier_shares(pair: RiskPair, counts: Floats, moves: tuple[Bools, Bools]) -> Floats:
    """The shares (2, 2, B) that move up and down, of events and of non-events.

    They follow by Bayes' rule from each group's Kaplan-Meier risk (Pencina, D'Agostino and Steyerberg 2011).
    """
    size = np.array([weighted_mean(moved, counts) for moved in moves])
    overall, own = pair.event_free(counts), np.array([pair.event_free(counts * moved) for moved in moves])
    # A group that no one is in has a share of 0, whatever it is a share of.
    return np.where(size > 0, [(1 - own) * size / (1 - overall), own * size / overall], 0)


def weighted_shares(pair: RiskPair, counts: Floats, moves: tuple[Bools, Bools]) -> Floats:
    """The same, where an event weighs 1 / G(T). As in nricens, G is the plain Kaplan-Meier curve of censoring at T."""
    is_event, is_nonevent = pair.known_status(counts)
    events, nonevents = counts * is_event, counts * is_nonevent
    if pair.competing:
        events, nonevents = pair.with_competing(counts)
    elif isinstance(pair.outcome, Surv):
        events *= reciprocal(pair.life.survival(counts, ~pair.outcome.event & ~is_nonevent))[:, pair.life.step]
    return np.array([[weighted_mean(moved, group) for moved in moves] for group in (events, nonevents)])


def weighted_mean(values: Floats | Bools, weights: Floats) -> Floats:
    mean: Floats = row_dots(weights, values) / weights.sum(axis=1)
    return mean
