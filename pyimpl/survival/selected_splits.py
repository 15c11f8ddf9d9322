"""The distribution of the largest of many two-sample rank statistics, one for each split of the rows."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import special

from pyimpl.core.plans import block_size
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.replicates import in_order
from pyimpl.core.results import normal_p_value
from pyimpl.core.types import Bools, Floats, Ints, Jobs

# Statistics that are equal in exact arithmetic differ by no more than this share.
_TIED = 1e-10


class Splits:
    """The `scores` (n,) of the rows in the order of a marker, and how many rows are `below` each split."""

    def __init__(self, scores: Floats, below: Ints) -> None:
        self.scores, self.below, self.n = scores, below, len(scores)
        self._mean, self._sd = self._moments(below)

    def statistics(self, scores: Floats) -> Floats:
        """From the scores in any order (..., n), the absolute standardised sums (..., splits)."""
        sums: Floats = scores.cumsum(axis=-1).take(self.below - 1, axis=-1)
        sums -= self._mean
        sums /= self._sd
        np.abs(sums, out=sums)
        return sums

    def permutation_p_value(
        self, largest: float, stream: RandomStream, n_sim: int, n_jobs: Jobs, *, like_maxstat: bool
    ) -> float:
        """The order observed counts as one more permutation, which is what keeps the level."""
        blocks = in_order(lambda scores: self.statistics(scores).max(axis=1), self._shuffles(stream, n_sim), n_jobs)
        maxima = np.concatenate(list(blocks))
        if like_maxstat:
            return float(np.mean(maxima > largest * (1 + _TIED)))
        return float(np.sum(maxima >= largest * (1 - _TIED)) + 1) / (n_sim + 1)

    def bonferroni(self, largest: float) -> float:
        """Lausen, Sauerbrei and Schumacher (1994): one split's p-value, and the chance of a crossing at each next."""
        odds = self.below / (self.n - self.below)
        apart = np.sqrt(1 - odds[:-1] / odds[1:])
        crossings = np.sum(apart - (largest**2 / 4 - 1) * apart**3 / 6)
        return normal_p_value(largest) + float(np.exp(-(largest**2) / 2) / np.pi * crossings)

    def exact_bound(self, largest: float, *, like_maxstat: bool) -> float:
        """Hothorn and Lausen (2003), for whole scores from 0.

        It sums each split's exact chance of reaching `largest`, less the chance that the split one row earlier has
        reached it by so much that no score could bring it back. That is a bound only if the earlier one is a split
        too, which maxstat does not ask; it also overlooks a sum of 0.
        """
        subsets = _subsets_by_sum(self.scores.astype(np.intp), int(self.below[-1]))
        sums, top = np.arange(subsets.shape[1]), int(self.scores.max())
        # In maxstat, rounding error decides whether the mirror image of the split that was found counts.
        limit = largest if like_maxstat else largest * (1 - _TIED)
        if like_maxstat:
            subsets[:, 0] = 0

        @cache
        def tails(size: int) -> tuple[Bools, Bools]:
            mean, sd = self._moments(np.array(size))
            z, possible = (sums - mean) / sd, subsets[size] > 0
            return possible & (z < -limit), possible & (z > limit)

        bound, splits = 0.0, set(self.below.tolist())
        for size in self.below.tolist():
            low, high = tails(size)
            bound += subsets[size] @ (low | high) / special.comb(self.n, size)
            if size - 1 in splits or (like_maxstat and size > self.below[0]):
                was_low, was_high = tails(size - 1)
                stays = was_high & high
                stays[:-top] |= was_low[:-top] & low[top:]
                bound -= subsets[size - 1] @ stays / special.comb(self.n, size - 1)
        return min(float(bound), 1.0) if largest else 1.0

    def _moments(self, size: Ints) -> tuple[Floats, Floats]:
        """The mean and standard deviation of the sum of so many scores, drawn without replacement."""
        n, total, squares = self.n, self.scores.sum(), self.scores @ self.scores
        return size / n * total, np.sqrt(size * (n - size) / (n**2 * (n - 1.0)) * (n * squares - total**2))

    def _shuffles(self, stream: RandomStream, n_sim: int) -> Iterator[Floats]:
        """maxstat sorts the last order by n new uniform numbers, so the orders can only be drawn one after another."""
        scores, size, places = self.scores, block_size(self.n), np.arange(self.n)
        for done in range(0, n_sim, size):
            # R's uniform numbers have 32 bits. With a row's place in the bits below, a plain sort gives the order.
            keys = (stream.runif(self.n * min(size, n_sim - done)) * 2**56).astype(np.int64).reshape(-1, self.n)
            keys &= -(2**24)
            keys |= places
            keys.sort(axis=1)
            keys &= 2**24 - 1
            block = np.empty(keys.shape)
            for line, order in zip(block, keys, strict=True):
                scores = scores.take(order, out=line, mode="clip")
            yield block


def brownian(largest: float, min_share: float, max_share: float) -> float:
    """Lausen and Schumacher (1992): the tail of a standardised Brownian bridge, which is no guide below 1."""
    if largest < 1:
        return 1.0
    density, span = np.exp(-(largest**2) / 2) / np.sqrt(2 * np.pi), special.logit(max_share) - special.logit(min_share)
    return float(density * (4 / largest + (largest - 1 / largest) * span))


def _subsets_by_sum(scores: Ints, most: int) -> Floats:
    """How many subsets of the scores have each size up to `most` and each sum, (most + 1, sums)."""
    ordered = np.sort(scores)
    totals = np.append(0, ordered.cumsum()).tolist()
    counts = np.zeros((most + 1, totals[-1] + 1))
    counts[0, 0] = 1
    for seen, score in enumerate(ordered.tolist()):
        for size in range(min(seen, most - 1), -1, -1):
            # A subset sums to no less than the smallest scores so far, and no more than the largest.
            least, end = totals[size], totals[seen] - totals[seen - size] + 1
            counts[size + 1, least + score : end + score] += counts[size, least:end]
    return counts
