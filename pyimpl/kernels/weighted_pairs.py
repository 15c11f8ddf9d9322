"""Harrell's and Uno's concordance as weighted sums over pairs, with or without competing events.

A case at T is compared with each row that outlasts it, and with each row that had a competing event at an earlier U,
since that row will never be a case (Wolbers et al. 2009, 2014). Harrell's C counts every such pair once. Uno's
divides by the chance of seeing the pair: G(T-)^2 for the first kind, and G(T-) G(U-) for the second.
"""

from typing import NamedTuple

import numpy as np

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Floats, Ints
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.kernels.orders import JointOrder
from pyimpl.kernels.pairs import Pairs


class _Kind(NamedTuple):
    """The pairs among some `rows`. In those that are `competing`, the case comes second."""

    rows: Ints
    pairs: Pairs
    order: JointOrder
    competing: bool


class WeightedPairs:
    """A score (n,) or (B, n). `inverse` is 1 / G(T-) for each row under Uno's weights, and 1 under Harrell's."""

    def __init__(self, follow_up: FollowUp, score: Floats, stratum: Ints | None = None) -> None:
        case, late, step = follow_up.case, follow_up.late, follow_up.life.step
        self._kinds: list[_Kind] = []
        # Late rows outlast every case, which takes one split. With time reversed, so do earlier competing events.
        for others, time, competing in (
            (~late, step, False),
            (late, late.astype(np.intp), False),
            (follow_up.competing, 2 * (step.max() - step) + case, True),
        ):
            if others.any() and case.any():
                rows = np.flatnonzero(case | others)
                pairs = Pairs(time[rows], case[rows], None if stratum is None else stratum[rows], ranked=True)
                self._kinds.append(_Kind(rows, pairs, pairs.rank(score[..., rows]), competing))

    def concordances(self, counts: Floats, inverse: Floats) -> Floats:
        """Harrell's and Uno's C, (2, B), for counts and `inverse` (B, n)."""
        credit, comparable = np.zeros((2, 2, len(counts)))
        for rows, pairs, order, competing in self._kinds:
            others, cases = counts.take(rows, axis=1)[None], rows[pairs.events]
            as_case, weight = counts.take(cases, axis=1), inverse.take(cases, axis=1)
            if competing:
                others = np.concatenate([others, others * inverse.take(rows, axis=1)]) * ~pairs.event
            both, (lower, tied) = np.array([as_case, as_case * weight ** (1 if competing else 2)]), order.below(others)
            credit += row_dots(both, (lower + tied / 2).take(pairs.events, axis=-1))
            comparable += row_dots(both, pairs.outlasting(others, pairs.events))
        with np.errstate(invalid="ignore"):
            shares: Floats = credit / comparable
        return shares

    def derivatives(self, weights: Floats, inverse: Floats) -> Floats:
        """Those of the concordant, tied and comparable pairs by each row's weight, (3, n), with G held fixed."""
        sums = np.zeros((3, len(weights)))
        for rows, pairs, order, competing in self._kinds:
            as_case = pairs.event * inverse[rows] ** (1 if competing else 2)
            as_other = ~pairs.event * inverse[rows] if competing else 1.0
            cases, others = weights[rows] * as_case, weights[rows] * as_other
            firsts = *order.below(others), pairs.outlasting(others)
            seconds = *order.above(cases), pairs.outlasted(cases[None])[0]
            for total, first, second in zip(sums, firsts, seconds, strict=True):
                total[rows] += as_case * first + as_other * second
        return sums
