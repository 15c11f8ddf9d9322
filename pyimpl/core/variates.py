"""Exponential and gamma numbers by Ahrens and Dieter's algorithms, which are R's. Each takes as many draws as it needs.

SA is in Communications of the ACM 15 (1972), GS in Computing 12 (1974), and GD in Communications of the ACM 25 (1982).
The names of the quantities are the papers'. A last bit depends on the order of the operations.
"""

import math
from collections.abc import Callable
from itertools import accumulate
from typing import TypeAlias

Source: TypeAlias = Callable[[], float]
"""Gives the next number of a stream."""

# Sums of log(2)^k / k!, which reach 1.
_Q = [*accumulate(math.log(2) ** k / math.factorial(k) for k in range(1, 16)), 1.0]
# GD's polynomials, from the highest power down to the first.
_BY_SHAPE = (2.424e-4, 2.4511e-4, -7.388e-5, 0.00144121, 0.00801191, 0.02083148, 0.04166669)
_NEAR_ZERO = (0.1233795, -0.1367177, 0.1423657, -0.1662921, 0.2000062, -0.250003, 0.3333333)
_LOWEST_T = -0.71874483771719


def exponential(uniform: Source) -> float:
    """Algorithm SA: log(2) for each leading zero bit of a uniform, and a remainder from the least of several."""
    u, whole = 2 * uniform(), 0.0
    while u <= 1:
        u, whole = 2 * u, whole + _Q[0]
    u -= 1
    if u <= _Q[0]:
        return whole + u
    count = next(k for k, reached in enumerate(_Q, 1) if u <= reached)
    return whole + min(uniform() for _ in range(count)) * _Q[0]


def gamma(shape: float, uniform: Source, normal: Source) -> float:
    """With a scale of 1."""
    return _below_one(shape, uniform) if shape < 1 else _from_one(shape, uniform, normal)


def _below_one(a: float, uniform: Source) -> float:
    """Algorithm GS: rejection from a power of a uniform below 1, and from an exponential above it."""
    b = 1 + math.exp(-1) * a
    while True:
        p = b * uniform()
        x = -math.log((b - p) / a) if p >= 1 else math.exp(math.log(p) / a)
        if exponential(uniform) >= ((1 - a) * math.log(x) if p >= 1 else x):
            return x


def _from_one(a: float, uniform: Source, normal: Source) -> float:
    """Algorithm GD: the square of s + t / 2, where t is normal, or if that is rejected, from a Laplace hat."""
    s2 = a - 0.5
    s = math.sqrt(s2)

    def value(t: float) -> float:
        return (s + 0.5 * t) * (s + 0.5 * t)

    def log_quotient(t: float) -> float:
        """Of the density of t to the normal one."""
        q0, v = _polynomial(_BY_SHAPE, 1 / a), t / (s + s)
        if abs(v) <= 0.25:
            return q0 + 0.5 * t * t * _polynomial(_NEAR_ZERO, v)
        return q0 - s * t + 0.25 * t * t + (s2 + s2) * math.log(1 + v)

    if (t := normal()) >= 0:
        return value(t)
    u = uniform()
    if (5.656854 - 12 * s) * u <= t * t * t or (s + 0.5 * t > 0 and math.log(1 - u) <= log_quotient(t)):
        return value(t)
    b, sigma, c = _hat(a, s2, s)
    while True:
        e, u = exponential(uniform), 2 * uniform() - 1
        t = b - sigma * e if u < 0 else b + sigma * e
        if t >= _LOWEST_T and (q := log_quotient(t)) > 0 and c * abs(u) <= math.expm1(q) * math.exp(e - 0.5 * t * t):
            return value(t)


def _hat(a: float, s2: float, s: float) -> tuple[float, float, float]:
    """Its centre, width and height."""
    if a <= 3.686:
        return 0.463 + s + 0.178 * s2, 1.235, 0.195 / s - 0.079 + 0.16 * s
    if a <= 13.022:
        return 1.654 + 0.0076 * s2, 1.68 / s + 0.275, 0.062 / s + 0.024
    return 1.77, 0.75, 0.1515 / s


def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = 0.0
    for coefficient in coefficients:
        total = (total + coefficient) * x
    return total
