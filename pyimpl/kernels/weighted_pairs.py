"""Harrell's and Uno's concordance as weighted sums over pairs, with or without competing events.

A case at T is compared with each row that outlasts it, and with each row that had a competing event at an earlier U,
since that row will never be a case (Wolbers et al. 2009, 2014). Harrell's C counts every such pair once. Uno's
divides by the chance of seeing the pair: G(T-)^2 for the first kind, and G(T-) G(U-) for the second.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Floats, Ints
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.kernels.orders import JointOrder
from pyimpl.kernels.pairs import Pairs


@dataclass(frozen=True)
class PairTotals:
    """Weighted numbers of pairs, (B,), or each row's part in them, (n,)."""

    concordant: Floats
    tied: Floats
    comparable: Floats

    @property
    def credit(self) -> Floats:
        return self.concordant + self.tied / 2

    @property
    def concordance(self) -> Floats:
        with np.errstate(invalid="ignore"):
            return self.credit / self.comparable


class WeightedPairs:
    """One score (n,) on follow-up. `inverse` is 1 / G(T-) for each row under Uno's weights, and 1 under Harrell's."""

    def __init__(self, follow_up: FollowUp, score: Floats, stratum: Ints | None = None) -> None:
        self._case, self._competing = follow_up.case, follow_up.competing
        times = [follow_up.time]
        if self._competing.any():
            # With time reversed, earlier rows outlast a case. A row tied with it was counted the first time.
            times.append(-2.0 * follow_up.life.step + self._case)
        kinds = [Pairs(time, self._case, stratum) for time in times]
        self._kinds = [(pairs, pairs.rank(score)) for pairs in kinds]

    def totals(self, counts: Floats, inverse: Floats) -> PairTotals:
        """The totals for counts (B, n)."""
        sums = np.zeros((3, len(counts)))
        for pairs, order, as_case, as_other in self._weighted(inverse):
            cases, others = counts * as_case, counts * as_other
            sums += [row_dots(cases, part) for part in (*order.below(others), pairs.outlasting(others))]
        return PairTotals(*sums)

    def derivatives(self, weights: Floats, inverse: Floats) -> PairTotals:
        """The derivatives of the totals by each row's weight (n,), with G held fixed."""
        sums = np.zeros((3, len(weights)))
        for pairs, order, as_case, as_other in self._weighted(inverse):
            cases, others = weights * as_case, (weights * as_other)[None]
            sums += as_case * np.concatenate([*order.below(others), pairs.outlasting(others)])
            sums += as_other * np.array([*order.above(cases), pairs.outlasted(cases[None])[0]])
        return PairTotals(*sums)

    def _weighted(self, inverse: Floats) -> Iterator[tuple[Pairs, JointOrder, Floats, Floats]]:
        yield *self._kinds[0], self._case * inverse**2, np.ones(1)
        for pairs, order in self._kinds[1:]:
            yield pairs, order, self._case * inverse, self._competing * inverse
