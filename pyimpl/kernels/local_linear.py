"""R's `lowess(x, y, iter = 0)` (Cleveland 1979), in O(n) per replicate.

On each side of a point the tricube weight is a polynomial in x, so a local fit needs only running sums of powers
of x. Those are taken outward from a pivot that lies inside the window, which keeps them from cancelling.
"""

from math import comb

import numpy as np
from numpy.typing import NDArray

from pyimpl.core.plans import block_size
from pyimpl.core.types import Floats, Ints

# Shares of the range of x: fits are this far apart, and a window with less spread than this gets no slope.
_SPACING, _FLAT = 0.01, 0.001
# Shares of a window's radius: the weight is 1 inside the first, and 0 outside the second.
_CORE, _RIM = 0.001, 0.999
# Below this share of the range, the ninth power of a radius would underflow.
_TINY = 1e-20
# Where a window's spread is below this share of its radius, running sums lose too many digits of the slope.
_CLUMPED = 0.03
_POWERS = 12

Pairs = NDArray[np.complex128]
"""A sum of weights and a sum of weights times y, as one complex number, which NumPy accumulates in half the time."""


def _expansion(polynomial: dict[int, int]) -> Floats:
    """Element (j, k) is the coefficient of a^j b^k in a polynomial of a + b, given as {degree: coefficient}."""
    return np.array(
        [[polynomial.get(j + k, 0) * comb(j + k, j) for k in range(10)] for j in range(max(polynomial) + 1)], float
    )


_EVEN, _ODD = _expansion({0: 1, 6: 3}), _expansion({3: 3, 9: 1})


def lowess(
    x: Floats, y: Floats, counts: Floats, at: Floats, *, span: float = 2 / 3, weights: Floats | None = None
) -> Floats:
    """`approx(lowess(x, y, f = span, iter = 0), xout = at)` on each resample: (B, m), NaN outside its range of x.

    x is (n,) or (B, n), in any order; y is (n,); counts are whole numbers (B, n); `at` is (m,) or (B, m). Case
    `weights` (n,) multiply those of the windows, which are still counted in rows.

    >>> x = np.arange(10.0)
    >>> lowess(x, 2 * x, np.ones((1, 10)), np.array([2.5, 11])).round(6).tolist()
    [[5.0, nan]]
    """
    order = np.broadcast_to(np.argsort(x, axis=-1), counts.shape)
    x, at = np.broadcast_to(x, counts.shape), np.broadcast_to(at, (len(counts), at.shape[-1]))
    smooth, sizes = np.full(at.shape, np.nan), counts.sum(axis=1).astype(np.intp)
    pairs = np.asarray((1 + 1j * y) * (1 if weights is None else weights), dtype=np.complex128)
    for size in np.unique(sizes[sizes > 0]):
        alike = np.flatnonzero(sizes == size)
        # The running sums of a row take about three times the room of a kernel's usual arrays.
        for lines in np.array_split(alike, -(-len(alike) // block_size(3 * size))):
            repeats = counts[lines[:, None], order[lines]].astype(np.intp)
            rows = np.repeat(order[lines], repeats.ravel()).reshape(len(lines), size)
            anchors, fits = _smooth(x[lines[:, None], rows], pairs[rows], span)
            for line, anchor, fit in zip(lines, anchors, fits, strict=True):
                smooth[line] = np.interp(at[line], anchor, fit, left=np.nan, right=np.nan)
    return smooth


def _smooth(x: Floats, y: Pairs, span: float) -> tuple[Floats, Floats]:
    """For sorted samples (B, n): the points at which R fits, and its fits. Short lines repeat their last."""
    n, lines = x.shape[1], np.arange(len(x))[:, None]
    width = min(n, max(2, int(span * n + 1e-7)))
    anchors = x[lines, _anchor_positions(x)]
    start = _search(x[:, : n - width] + x[:, width:], 2 * anchors, after=False)
    radius = np.maximum(anchors - x[lines, start], x[lines, start + width - 1] - anchors)
    # Every run of `width` rows holds exactly one of these positions.
    offset = (n // 2) % width
    pivots = start + (offset - start) % width
    fits = np.empty(anchors.shape)
    for pivot in np.unique(pivots):
        np.copyto(fits, _local_lines(x, y, anchors, radius, int(pivot)), where=pivots == pivot)
    return anchors, fits


def _anchor_positions(x: Floats) -> Ints:
    """From each fitted point R goes to the last within 1% of the range, or else to the next distinct one."""
    n, first = x.shape[1], x.shape[1] * np.arange(len(x))
    within = _search(x, x + _SPACING * (x[:, -1:] - x[:, :1]), after=True) - 1
    reached = np.take_along_axis(x, within, axis=1)
    following = (np.minimum(within + (reached == x), n - 1) + first[:, None]).ravel()
    path = first[:, None]
    while (unfinished := (path < first[:, None] + n - 1).any(axis=0))[-1]:
        path, following = np.hstack([path, following[path]]), following[following]
    positions: Ints = path[:, : unfinished.sum() + 1] - first[:, None]
    return positions


def _local_lines(x: Floats, y: Pairs, anchors: Floats, radius: Floats, pivot: int) -> Floats:
    """The weighted straight line's value at each anchor (B, A). Right only where the window holds the pivot."""
    origin, extent = x[:, pivot, None], x[:, -1:] - x[:, :1]
    extent[extent == 0] = 1
    t, center, radius = (x - origin) / extent, (anchors - origin) / extent, radius / extent
    reach = np.array([-_RIM, -_CORE, _CORE, _RIM])[:, None] * radius[:, None] + center[:, None]
    reach[:, :2] = np.nextafter(reach[:, :2], -np.inf)
    edges = _search(t, reach.reshape(len(t), -1), after=True).reshape(reach.shape)
    edges += (t.shape[1] + 1) * np.arange(len(t))[:, None, None]
    running = _running_sums(t, y, pivot).reshape(_POWERS, -1)
    low, core_low, core_high, high = (running.take(edges[:, edge], axis=1) for edge in range(4))
    core = core_high[:3] - core_low[:3]
    core_low -= low
    high -= core_high

    with np.errstate(all="ignore"):
        scale = np.where(radius > _TINY, 1 / radius, 0)
        sums = core + _tricube_sums(core_low, high, scale, -center * scale)
        (mean_t, mean_tt), (mean_y, mean_ty) = sums.real[1:] / sums.real[0], sums.imag[:2] / sums.real[0]
        variance = mean_tt - mean_t**2
        slope = np.where(variance > _FLAT**2, (mean_ty - mean_t * mean_y) / variance, 0)
        fits: Floats = mean_y + slope * (center - mean_t)
    delicate = (radius <= _TINY) | ((variance > _FLAT**2 / 2) & (variance < (_CLUMPED * radius) ** 2))
    delicate[:, 1:] &= np.diff(center) > 0
    for line, anchor in np.argwhere(delicate & (radius > 0)):
        fits[line, center[line] == center[line, anchor]] = _direct_fit(
            t[line] - center[line, anchor], y[line], radius[line, anchor]
        )
    return fits


def _direct_fit(t: Floats, y: Pairs, radius: float) -> float:
    """The local line's value at t = 0, from the weight of every row."""
    distance = np.minimum(np.abs(t), radius) / radius
    weights = np.where(distance <= _CORE, 1, (1 - distance**3) ** 3) * (distance <= _RIM) * y.real
    weights /= weights.sum()
    mean = weights @ t
    variance = weights @ (t - mean) ** 2
    return float((weights * (1 - mean * (t - mean) / variance) if variance > _FLAT**2 else weights) @ (y.imag / y.real))


def _running_sums(t: Floats, y: Pairs, pivot: int) -> Pairs:
    """(powers, B, n + 1): the sums of t^k and of y t^k over rows i to j - 1 are element j less element i."""
    running = np.empty((_POWERS, len(t), t.shape[1] + 1), dtype=complex)
    running[0, :, :pivot], running[0, :, pivot] = -y[:, :pivot], 0
    running[0, :, pivot + 1 :] = y[:, pivot:]
    factor = np.insert(t, pivot, 0, axis=1).astype(complex)
    for power in range(1, _POWERS):
        np.multiply(running[power - 1], factor, out=running[power])
    for side in (running[..., pivot:], running[..., pivot::-1]):
        np.cumsum(side, axis=-1, out=side)
    return running


def _tricube_sums(left: Pairs, right: Pairs, scale: Floats, shift: Floats) -> Pairs:
    """Weighted sums of the first three powers, with weight 1 + 3 u^6 - |3 u^3 + u^9| and u = scale t + shift."""
    scales, shifts = np.ones((2, 10, *scale.shape))
    for power in range(1, 10):
        scales[power], shifts[power] = scales[power - 1] * scale, shifts[power - 1] * shift
    sums = np.zeros(left[:3].shape, dtype=complex)
    for moments, expansion in ((left + right, _EVEN), (left - right, _ODD)):
        coefficients = np.tensordot(expansion, shifts, 1) * scales[: len(expansion)]
        for power, coefficient in enumerate(coefficients.astype(complex)):
            sums += coefficient * moments[power : power + 3]
    return sums


def _search(ordered: Floats, values: Floats, *, after: bool) -> Ints:
    found = np.empty(values.shape, dtype=np.intp)
    for line, row in enumerate(ordered):
        found[line] = row.searchsorted(values[line], "right" if after else "left")
    return found
