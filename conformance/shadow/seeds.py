"""From the state of R's generator to a place in the stream of a seed, which Python's functions take."""

from collections.abc import Sequence

import numpy as np

from conformance.shadow.adapter import NotUnderstood
from pyimpl import Seed
from pyimpl.core.random_stream import seeded_twister, twister
from rbridge import RArray

_TWISTER_WITH_INVERSION, _REJECTION = 403, 10_000
_FIRST_BLOCK, _LARGEST_BLOCK, _FURTHEST = 2**12, 2**22, 2**30
_WORDS = 3


class Seeds:
    """Later states mostly lie further on in the same stream, so each search starts where the last one ended."""

    def __init__(self) -> None:
        self._reached: dict[int, int] = {}

    def place_of(self, state: RArray | None, seeds: Sequence[int]) -> Seed:
        """`seeds` are those that R was given, the last first."""
        if state is None or int(state.values[0]) % _REJECTION != _TWISTER_WITH_INVERSION:
            raise NotUnderstood("It draws from another generator than R's default, or from one without a seed.")
        # The one integer that R shows as NA is a word like any other.
        key = np.where(state.missing, -(2**31), state.values)[2:].astype(np.int64).astype(np.uint32)
        words = twister(key, int(state.values[1])).random_raw(_WORDS)
        starts = dict.fromkeys((seed, start) for seed in seeds for start in (self._reached.get(seed, 0), 0))
        searches = {(seed, start): seeded_twister(seed) for seed, start in starts}
        for (_, start), generator in searches.items():
            generator.random_raw(start, output=False)
        ends = {search: generator.random_raw(_WORDS - 1) for search, generator in searches.items()}
        passed, size = 0, _FIRST_BLOCK
        while passed < _FURTHEST:
            for (seed, start), generator in searches.items():
                block = np.concatenate([ends[seed, start], generator.random_raw(size)])
                ends[seed, start] = block[size:]
                for at in np.flatnonzero(block[:size] == words[0]).tolist():
                    if np.array_equal(block[at : at + _WORDS], words):
                        self._reached[seed] = skip = start + passed + at
                        return Seed(
                            seed, skip=skip, sample_kind="rejection" if state.values[0] > _REJECTION else "rounding"
                        )
            passed, size = passed + size, min(2 * size, _LARGEST_BLOCK)
        raise NotUnderstood(f"R's generator is not within {_FURTHEST:,} numbers of a seed that set.seed was given.")
