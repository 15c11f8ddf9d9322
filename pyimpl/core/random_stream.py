"""R's default random numbers: Mersenne Twister, normals by inversion, gamma numbers, and `sample`."""

import secrets
from collections.abc import Sequence
from functools import cached_property
from numbers import Integral
from statistics import NormalDist
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from pyimpl.core import variates
from pyimpl.core.columns import check_choice, check_whole, is_number
from pyimpl.core.errors import InputError
from pyimpl.core.types import Floats, Ints

_LARGEST_INTEGER = 2**31 - 1
_LARGEST_POOL = 10**7
LARGEST_SKIP = 10**10
# For fewer numbers than this, a loop is quicker than passes over arrays.
_FEW = 250

SampleKind = Literal["rejection", "rounding"]


class Seed(int):
    """A place in the middle of R's random stream. It can be given wherever a `seed` is.

    Parameters:
        seed: The number that R's `set.seed` was given.
        skip: How many uniform numbers R has drawn since. A normal number takes two.
        sample_kind: "rounding" is the sampler of R before 3.6.

    Examples:
        >>> bool(RandomStream(Seed(1, skip=2)).runif(1)[0] == RandomStream(1).runif(3)[2])
        True
    """

    skip: int
    sample_kind: SampleKind

    def __new__(cls, seed: int, *, skip: int = 0, sample_kind: SampleKind = "rejection") -> Self:
        check_choice(sample_kind, get_args(SampleKind), "sample_kind")
        place = super().__new__(cls, check_whole(seed, "seed", low=-_LARGEST_INTEGER, high=_LARGEST_INTEGER))
        place.skip, place.sample_kind = check_whole(skip, "skip", low=0, high=LARGEST_SKIP), sample_kind
        return place

    def __repr__(self) -> str:
        kind = "" if self.sample_kind == "rejection" else f", sample_kind={self.sample_kind!r}"
        return f"Seed({int(self)}, skip={self.skip}{kind})"


class RandomStream:
    """The numbers that R draws after `set.seed(seed)`. Calls continue the stream, as they do in R.

    Parameters:
        seed: A whole number. By default one is drawn, and kept in `.seed`.
        sample_kind: "rounding" is the sampler of R before 3.6.

    Examples:
        >>> stream = RandomStream(1)
        >>> stream.sample(10).tolist()
        [9, 4, 7, 1, 2, 5, 3, 10, 6, 8]
    """

    def __init__(self, seed: int | None = None, *, sample_kind: SampleKind = "rejection") -> None:
        check_choice(sample_kind, get_args(SampleKind), "sample_kind")
        seed = secrets.randbelow(_LARGEST_INTEGER) if seed is None else seed
        self._start = seed if isinstance(seed, Seed) else Seed(seed)
        self.seed: int = seed if isinstance(seed, Seed) else int(seed)
        self.sample_kind = self._start.sample_kind if sample_kind == "rejection" else sample_kind
        self._unused = np.empty(0, dtype=np.int64)

    def __repr__(self) -> str:
        return f"RandomStream({self.seed}, sample_kind={self.sample_kind!r})"

    def runif(self, n: int, *, low: float = 0.0, high: float = 1.0) -> Floats:
        """`runif(n, low, high)`.

        Parameters:
            n: How many to draw.
            low: The lower end.
            high: The upper end.

        Returns:
            Uniform numbers.
        """
        n = _check_size(n, "n")
        if not -np.inf < low <= high < np.inf:
            raise InputError(f"low and high must be finite, with low <= high, not {low!r} and {high!r}.")
        if low == high:
            return np.full(n, float(low))
        # R keeps uniforms away from 0.
        uniform: Floats = np.maximum(self._take(n) * 2.0**-32, 0.5 * 2.328306437080797e-10)
        return low + (high - low) * uniform

    def rnorm(self, n: int, *, mean: float = 0.0, sd: float = 1.0) -> Floats:
        """`rnorm(n, mean, sd)`.

        Parameters:
            n: How many to draw.
            mean: Their mean.
            sd: Their standard deviation.

        Returns:
            Normal numbers.
        """
        n = _check_size(n, "n")
        if not (np.isfinite(mean) and 0 <= sd < np.inf):
            raise InputError(f"mean and sd must be finite, with sd >= 0, not {mean!r} and {sd!r}.")
        return np.full(n, float(mean)) if sd == 0 else mean + sd * as_normals(self.runif(2 * n))

    def rexp(self, n: int, *, rate: float = 1.0) -> Floats:
        """`rexp(n, rate)`.

        Parameters:
            n: How many to draw.
            rate: The reciprocal of their mean.

        Returns:
            Exponential numbers.
        """
        scale = 1 / _check_positive(rate, "rate")
        return np.array([scale * variates.exponential(self._uniform) for _ in range(_check_size(n, "n"))])

    def rgamma(self, n: int, shape: float, *, rate: float = 1.0) -> Floats:
        """`rgamma(n, shape, rate)`.

        Parameters:
            n: How many to draw.
            shape: Their shape.
            rate: The reciprocal of their scale.

        Returns:
            Gamma numbers.
        """
        shape, scale = _check_positive(shape, "shape"), 1 / _check_positive(rate, "rate")
        return np.array(
            [scale * variates.gamma(shape, self._uniform, self._normal) for _ in range(_check_size(n, "n"))]
        )

    def rchisq(self, n: int, df: float) -> Floats:
        """`rchisq(n, df)`.

        Parameters:
            n: How many to draw.
            df: Their degrees of freedom.

        Returns:
            Chi-squared numbers.
        """
        return self.rgamma(n, _check_positive(df, "df") / 2, rate=0.5)

    def sample(
        self, x: int | Sequence[Any] | NDArray[Any], size: int | None = None, *, replace: bool = False
    ) -> NDArray[Any]:
        """`sample(x, size, replace)`.

        Parameters:
            x: The items. As in R, a number n stands for 1, ..., n.
            size: How many to draw, by default all.
            replace: Whether an item may be drawn again.

        Returns:
            The items drawn, in order.
        """
        if isinstance(x, int | Integral):
            return self.indices(int(x), size, replace=replace) + 1
        items = np.asarray(x)
        if items.ndim != 1:
            raise InputError(f"x must be a whole number or a sequence of items, not {x!r}.", "x")
        return items[self.indices(len(items), size, replace=replace)]

    def indices(self, n: int, size: int | None = None, *, replace: bool = False) -> Ints:
        """`sample(n, size, replace) - 1`.

        Parameters:
            n: The number of items.
            size: How many to draw, by default all.
            replace: Whether an item may be drawn again.

        Returns:
            The positions drawn, from 0.
        """
        n = check_whole(n, "n", low=1, high=_LARGEST_INTEGER)
        size = n if size is None else _check_size(size, "size")
        if replace:
            return self._below(n, size)
        if size > n:
            raise InputError(f"Cannot draw {size:,} of {n:,} items without replacement. Pass replace=True.", "size")
        if n > _LARGEST_POOL and size <= n / 2:
            # From so many items R draws with replacement, and skips repeats.
            distinct: dict[int, None] = {}
            while len(distinct) < size:
                distinct.update(dict.fromkeys(self._below(n, size - len(distinct)).tolist()))
            return np.array(list(distinct), dtype=np.intp)
        slots = self._below_falling(n, size)
        if size >= _FEW:
            return _items_in(slots, n)
        # Each drawn item is replaced by the last of those that are left.
        moved: dict[int, int] = {}
        drawn = []
        for last, slot in zip(range(n - 1, -1, -1), slots.tolist(), strict=False):
            drawn.append(moved.get(slot, slot))
            moved[slot] = moved.pop(last, last)
        return np.array(drawn, dtype=np.intp)

    @cached_property
    def _generator(self) -> np.random.MT19937:
        generator = seeded_twister(self.seed)
        generator.random_raw(self._start.skip, output=False)
        return generator

    def _uniform(self) -> float:
        return float(self.runif(1)[0])

    def _normal(self) -> float:
        return float(self.rnorm(1)[0])

    def _below(self, n: int, size: int) -> Ints:
        """`size` independent whole numbers below n."""
        if self.sample_kind == "rounding" or size == 0:
            return self.runif(size, high=n).astype(np.intp)
        bits = (n - 1).bit_length()
        tries = int(1.02 * size * 2**bits / n) + 40
        while True:
            candidates = self._candidates(bits, tries)
            accepted = np.flatnonzero(candidates < n)[:size]
            if len(accepted) == size:
                self._take((int(accepted[-1]) + 1) * _words(bits))
                return candidates[accepted].astype(np.intp, copy=False)
            tries *= 2

    def _below_falling(self, n: int, size: int) -> Ints:
        """A whole number below n, one below n - 1, and so on."""
        if self.sample_kind == "rounding":
            return (self.runif(size) * (n - np.arange(size))).astype(np.intp)
        found: list[Ints] = [np.empty(0, dtype=np.intp)]
        left = n
        while left > n - size:
            bits = (left - 1).bit_length()
            wanted = left - max(n - size, 2**bits // 2)
            candidates = self._candidates(bits, 3 * wanted // 2 + 8)
            places = _accepted(candidates, left)[:wanted]
            self._take((int(places[-1]) + 1 if len(places) == wanted else len(candidates)) * _words(bits))
            found.append(candidates[places])
            left -= len(places)
        return np.concatenate(found)

    def _candidates(self, bits: int, count: int) -> Ints:
        """The low bits of the joined top halves of the next word, or two. R skips a candidate that is too large."""
        halves = self._peek(count * _words(bits)) >> 16
        candidates: Ints = (halves if bits < 16 else halves[::2] << 16 | halves[1::2]) & (2**bits - 1)
        return candidates

    def _peek(self, count: int) -> NDArray[np.int64]:
        """The next 32-bit words, without using them up."""
        if len(self._unused) < count:
            fresh = self._generator.random_raw(max(count - len(self._unused), 4096))
            self._unused = np.concatenate([self._unused, fresh.view(np.int64)])
        return self._unused[:count]

    def _take(self, count: int) -> NDArray[np.int64]:
        words = self._peek(count)
        self._unused = self._unused[count:]
        return words


def seeded_twister(seed: int) -> np.random.MT19937:
    """R fills the state from a linear congruential sequence, less its first 51 values."""
    state, key = int(seed), []
    for _ in range(51 + 624):
        state = (69069 * state + 1) % 2**32
        key.append(state)
    return twister(np.array(key[51:], np.uint32), 624)


def twister(key: NDArray[np.uint32], position: int) -> np.random.MT19937:
    generator = np.random.MT19937(0)
    generator.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": position}}
    return generator


def _accepted(candidates: Ints, limit: int) -> Ints:
    """The places of those that are below the limit, which falls by one with each of them."""
    if len(candidates) < _FEW:
        places: list[int] = []
        for place, room in enumerate((limit - candidates).tolist()):
            if room > len(places):
                places.append(place)
        return np.array(places, dtype=np.intp)
    # Each pass is right for a longer stretch than the last, and a few are enough.
    room = limit - candidates
    accepted = room > np.arange(len(room)) * 2 // 3
    while ((revised := room + accepted > accepted.cumsum()) != accepted).any():
        accepted = revised
    return np.flatnonzero(accepted)


def _items_in(slots: Ints, n: int) -> Ints:
    """What is drawn from these slots of n, if each is then refilled with the last of the items that are left."""
    size = len(slots)
    ordered, draws = np.divmod(np.sort(slots.astype(np.int64) * size + np.arange(size)), size)
    # Draw j moves the item in slot n - 1 - j, which the latest draw from that slot had moved there, and so on back.
    origin, again = np.arange(size), ordered[1:] == ordered[:-1]
    latest = np.append(~again, True) & (ordered >= n - size)
    origin[n - 1 - ordered[latest]] = draws[latest]
    while ((earlier := origin[origin]) != origin).any():
        origin = earlier
    items = slots.astype(np.intp)
    items[draws[1:][again]] = n - 1 - origin[draws[:-1][again]]
    return items


def as_normals(uniforms: Floats) -> Floats:
    """One from each pair along the last axis. The standard library has R's inversion (AS 241) to the bit; SciPy not."""
    p = (np.floor(2**27 * uniforms[..., ::2]) + uniforms[..., 1::2]) / 2**27
    return np.fromiter(map(NormalDist().inv_cdf, p.ravel().tolist()), float, p.size).reshape(p.shape)


def _words(bits: int) -> int:
    return bits // 16 + 1


def _check_positive(value: float, name: str) -> float:
    if not (is_number(value) and value > 0):
        raise InputError(f"{name} must be a number above 0, not {value!r}.", name)
    return float(value)


def _check_size(size: int, name: str) -> int:
    return check_whole(size, name, low=0, high=_LARGEST_INTEGER)
