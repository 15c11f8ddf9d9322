"""How closely a call must agree: to eight digits, unless rounding leaves R itself fewer."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from conformance.cases.tolerances import INFINITE_ESTIMATES
from conformance.excuses import look_up
from conformance.quantities import Quantity
from conformance.shadow.steps import Step
from conformance.tolerance import Tolerance

EIGHT_DIGITS = Tolerance(
    "eight digits",
    1e-8,
    1e-12,
    "Eight digits. The absolute part is for values that are 0 but for rounding. Where all of a quantity's values are "
    "below 1, it shrinks with the largest of them, down to 1e-15, unless they are estimates of exactly 0.",
)
_LEAST_SCALE = 1e-3
_ESTIMATES = ("coef", "estimate", "statistic", "z")
# The quantities that rest on a difference of two log-likelihoods, in any call and in one that compares models.
_GAINS = ("likelihood_ratio", "tests", "change", "indexes", "fit", "r_squared", "r.squared", "statistic.log")
_P_VALUES = ("likelihood_ratio_p", "p.value.log")
_COMPARES = re.compile(r"::(?:add1|[aA]nova|drop1|lrtest)")


def tolerances_of(step: Step, names: list[str]) -> dict[str, Tolerance]:
    """Its adapter's, and for these quantities what its fits call for."""
    found = dict(step.repeat.tolerances)
    for name, needed in _of_rounding(step).items():
        if name in names and (wider := _with(look_up(name, found) or EIGHT_DIGITS, needed)) is not EIGHT_DIGITS:
            found[name] = wider
    if step.infinite_fits:
        found = {name: _with(INFINITE_ESTIMATES, own) for name, own in (found | {"*": found.get("*")}).items()}
    return found


def scaled(tolerance: Tolerance, name: str, expected: Quantity) -> Tolerance:
    """Small values must agree in their own digits."""
    if tolerance is not EIGHT_DIGITS or expected.is_text:
        return tolerance
    largest = np.abs(expected.values[np.isfinite(expected.values)]).max(initial=0)
    if name in _ESTIMATES and largest < tolerance.atol:
        return tolerance
    return replace(tolerance, atol=tolerance.atol * np.clip(largest, _LEAST_SCALE, 1))


def _of_rounding(step: Step) -> dict[str, Tolerance]:
    """The error of a sum of n terms grows with the root of n. It shows in large cohorts, where a term gains little."""
    errors = (8 * np.finfo(float).eps * np.sqrt(n) * abs(loglik) for n, loglik in step.likelihoods)
    if not 1e-10 < (error := max(errors, default=0)) < np.inf:
        return {}
    error = float(f"{error:.0e}")
    reason = f"It rests on a difference of two log-likelihoods, whose sums have a rounding error of up to {error:g}."
    gain = Tolerance("sum of a likelihood", 1e-8, error, reason)
    p_value = replace(gain, rtol=100 * error, atol=0)
    found = dict.fromkeys(_GAINS, gain) | dict.fromkeys(_P_VALUES, p_value)
    return found | {"statistic": gain, "p_value": p_value} if _COMPARES.search(step.function) else found


def _with(own: Tolerance, other: Tolerance | None) -> Tolerance:
    if other is None or (other.rtol <= own.rtol and other.atol <= own.atol):
        return own
    rtol, atol = max(own.rtol, other.rtol), max(own.atol, other.atol)
    if own is EIGHT_DIGITS:
        return replace(other, rtol=rtol, atol=atol)
    return Tolerance(f"{own.name}, {other.name}", rtol, atol, f"{own.reason} {other.reason}")
