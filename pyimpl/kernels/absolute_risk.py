"""The risk of one cause from the proportional hazards of all K causes (Benichou and Gail 1990).

F(t) is the sum over event times s <= t of S(s-) h(s), with h the jump in the cause's hazard. S is the product of one
less the jumps of all causes; or exp(-their sum), unless it is the `product_limit`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pyimpl.core.types import Floats, Ints

# So many rows at so many times stay in the processor's cache.
_ROWS, _CELLS = 12_000, 160_000
# With fewer rows, NumPy's running product is faster than a loop over the times.
_FEW_ROWS = 200


class Ties(NamedTuple):
    """When one cause's baseline jumps, and in which stratum. The strata are in rising order."""

    time: Floats
    stratum: Ints


class _Block(NamedTuple):
    """Rows that are in the same stratum for every cause, with each cause's `ties` there and their `places` in time."""

    rows: Ints
    time: Floats
    ties: list[Ints]
    places: list[Ints]

    def jumps(self, by_cause: Sequence[Floats]) -> Floats:
        jumps = np.zeros((len(self.time), len(by_cause)))
        for column, values, ties, places in zip(jumps.T, by_cause, self.ties, self.places, strict=True):
            column[places] = values[ties]
        return jumps


class AbsoluteRisks:
    """For m rows in the `strata` (K, m) of each cause, by some horizons.

    `jumps` are those of each cause's baseline at its ties, and `relative` (K, m) the rows' relative hazards.
    """

    def __init__(self, ties: Sequence[Ties], strata: Ints, horizons: Floats, *, product_limit: bool) -> None:
        self._horizons, self._product_limit, self._blocks = horizons, product_limit, list[_Block]()
        order = np.lexsort(strata)
        for rows in np.split(order, 1 + np.flatnonzero(np.diff(strata[:, order]).any(axis=0))) if len(order) else []:
            codes = zip(ties, strata[:, rows[0]], strict=True)
            inside = [(own.time, np.arange(*own.stratum.searchsorted([code, code + 1]))) for own, code in codes]
            reached = [numbers[time[numbers] <= horizons.max()] for time, numbers in inside]
            times = [own.time[numbers] for own, numbers in zip(ties, reached, strict=True)]
            grid = np.unique(np.concatenate(times))
            self._blocks.append(_Block(rows, grid, reached, [grid.searchsorted(time) for time in times]))

    def risks(self, jumps: Sequence[Floats], relative: Floats, cause: int) -> Floats:
        """(horizons, m)."""
        risks = np.zeros((len(self._horizons), relative.shape[1]))
        for block in self._blocks:
            steps = block.jumps(jumps)
            counted = steps[:, cause] * (block.time <= self._horizons[:, None])
            for rows in np.array_split(block.rows, -(-len(block.rows) // _ROWS)):
                own, total = relative[:, rows], np.zeros((len(counted), len(rows)))
                for times, exposed in self._exposed(steps, own, max(_CELLS // len(rows), 1)):
                    total += counted[:, times] @ exposed
                risks[:, rows] = total * own[cause]
        return np.minimum(risks, 1)

    def gradients(
        self, jumps: Sequence[Floats], relative: Floats, cause: int, size: int
    ) -> Iterator[tuple[Ints, list[Floats]]]:
        """For up to `size` rows at a time, the derivatives (ties, rows) of the last risk by each baseline's jumps.

        As in riskRegression, a jump lowers all later survival in proportion, in the product limit too.
        """
        for block in self._blocks:
            steps = block.jumps(jumps)
            for rows in np.array_split(block.rows, -(-len(block.rows) // size)):
                own = relative[:, rows]
                by_cause: list[Floats] = [np.zeros((len(values), len(rows))) for values in jumps]
                for _, exposed in self._exposed(steps, own, len(steps) + 1):
                    rises = exposed * steps[:, cause, None] * own[cause]
                    later = rises.sum(axis=0) - np.cumsum(rises, axis=0)
                    for k, (ties, places) in enumerate(zip(block.ties, block.places, strict=True)):
                        by_cause[k][ties] = own[k] * (exposed - later if k == cause else -later)[places]
                yield rows, by_cause

    def _exposed(self, steps: Floats, relative: Floats, size: int) -> Iterator[tuple[slice, Floats]]:
        """S(s-) at `size` times after another, (times, rows), in an array that is used again."""
        pieces = [slice(start, start + size) for start in range(0, len(steps), size)]
        survival = np.ones((min(size, len(steps)) + 1, relative.shape[1]))
        if not self._product_limit:
            before = np.cumsum(np.vstack([np.zeros(len(relative)), -steps[:-1]]), axis=0)
            for times in pieces:
                exponent = np.matmul(before[times], relative, out=survival[: len(before[times])])
                yield times, np.exp(exponent, out=exponent)
            return
        # With a 1 before each, one product gives the chance of surviving every step.
        falls, hazards = np.insert(-steps, 0, 1, axis=1), np.insert(relative, 0, 1, axis=0)
        may_exceed, lines = steps @ np.fmax.reduce(relative, axis=1) > 1, list(survival)
        for times in pieces:
            count, excess = len(falls[times]), None
            factors = np.matmul(falls[times], hazards, out=survival[1 : count + 1])
            if may_exceed[times].any():
                # No more than everyone can fail at once, so hazards that add up to more share those who are left.
                excess = 1 - np.minimum(factors, 0)
                np.maximum(factors, 0, out=factors)
            if relative.shape[1] < _FEW_ROWS:
                np.cumprod(survival[: count + 1], axis=0, out=survival[: count + 1])
            else:
                for step in range(count):
                    lines[step + 1] *= lines[step]
            yield times, survival[:count] if excess is None else survival[:count] / excess
            survival[0] = survival[count]
