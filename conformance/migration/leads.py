"""Likely causes of a difference, read from the numbers. Each is a lead to follow, and none is a finding."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from conformance.comparison import Lead
from conformance.excuses import settings_line
from conformance.migration.terms import canonical
from conformance.quantities import Quantity
from conformance.tolerance import RELATIVE, Tolerance
from pyimpl.core.errors import plural
from pyimpl.core.types import Floats

# A port with a slip may also stop its optimiser elsewhere, so a pattern need not hold to the last digit.
_CLOSE = 2e-4
_NOISE = 1e-10
_SAME_OPTIMUM = 1e-3
_SAME_DISTRIBUTION = 0.3


@dataclass(frozen=True)
class Setting:
    """What is known besides the numbers. `incomplete` counts the rows of the data that lack a value."""

    n_rows: int
    incomplete: int
    fits_model: bool
    draws_at_random: bool


@dataclass(frozen=True)
class _Gap:
    """Two arrays of one shape that differ."""

    all_python: Floats
    all_r: Floats
    tolerance: Tolerance
    setting: Setting

    @cached_property
    def outside(self) -> Any:
        limits = self.tolerance
        return ~np.isclose(self.all_python, self.all_r, limits.rtol, limits.atol, equal_nan=True)

    @cached_property
    def python(self) -> Floats:
        return np.asarray(self.all_python[self.plain])

    @cached_property
    def r(self) -> Floats:
        return np.asarray(self.all_r[self.plain])

    @cached_property
    def plain(self) -> Any:
        """The elements that differ plainly, or all that differ if none does."""
        plainly = self.outside & ~_close(self.all_python, self.all_r)
        return plainly if plainly.any() else self.outside

    @cached_property
    def relative(self) -> float:
        """The largest difference, as a share of the value or of a typical one."""
        scale = np.maximum(np.abs(self.r), np.abs(self.all_r[np.isfinite(self.all_r)]).mean() / 10)
        return float(np.max(np.abs(self.python - self.r) / scale))

    def explains(self, corrected: Floats, r: Floats, python: Floats | None = None) -> bool:
        """Whether the corrected values meet R's, and far better than they did."""
        before = np.nansum(np.abs((self.python if python is None else python) - r))
        return bool(r.size and _close(corrected, r).all() and np.nansum(np.abs(corrected - r)) < before / 100)


_TRANSFORMS: list[tuple[str, Callable[[Floats], Floats], str]] = [
    ("complement", lambda x: 1 - x, "Python is 1 - R. One side may give survival, or the other class, for the risk."),
    ("complement", lambda x: 100 - x, "Python is 100 - R. One side may give the percentage of the other class."),
    ("reciprocal", lambda x: 1 / x, "Python is 1 / R. The reference level of a ratio may be the other one."),
    ("exp", np.log, "Python is exp(R). It may be a ratio where R has a coefficient or a linear predictor."),
    ("log", np.exp, "Python is log(R). It may be a coefficient where R has an odds or hazard ratio."),
    ("percent", lambda x: x / 100, "Python is 100 times R. It may be a percentage where R has a proportion."),
    ("percent", lambda x: x * 100, "R is 100 times Python. It may be a percentage where Python has a proportion."),
    ("logit", special.logit, 'Python is plogis(R). R\'s predict() gives log odds unless type = "response".'),
    ("logit", special.expit, "Python is qlogis(R). It may give log odds where R gives a risk."),
    ("square", np.sqrt, "Python is R squared. It may be a variance where R has a standard deviation or error."),
    ("square", np.square, "R is Python squared. It may be a variance where Python has a standard deviation."),
    ("deviance", lambda x: -2 * x, "R is -2 times Python. It may be a deviance against a log-likelihood."),
    ("deviance", lambda x: x / -2, "Python is -2 times R. It may be a deviance against a log-likelihood."),
]


def leads(name: str, python: Quantity, r: Quantity, tolerance: Tolerance, setting: Setting) -> tuple[Lead, ...]:
    """For a quantity that differs. Labels that pair are spelt alike, but may be in any order."""
    with np.errstate(all="ignore"):
        p = python.values
        if python.labels and r.labels and python.labels != r.labels:
            if sorted(python.labels) != sorted(r.labels):
                return tuple(_other_labels(python, r, setting))[:1]
            positions = {label: position for position, label in enumerate(python.labels)}
            p = p[[positions[label] for label in r.labels]]
        if python.is_text != r.is_text or not (p.size and r.values.size):
            return ()
        if p.shape != r.values.shape:
            return tuple(_other_shape(p, r.values, setting))[:1]
        if r.is_text:
            return tuple(_other_text(p, r.values))[:1]
        gap = _Gap(p, r.values, tolerance, setting)
        return tuple(_around_zero(name, gap)) or next(((lead,) for find in _DETECTORS for lead in find(gap)), ())


ORDER = Lead("order", "The values are the same, in another order. Sort both sides alike, or name a key column.")


def _around_zero(name: str, gap: _Gap) -> Iterator[Lead]:
    largest = np.abs(np.concatenate([gap.all_python[gap.outside], gap.all_r[gap.outside]])).max()
    if largest < max(_NOISE, 1e-14 * np.abs(gap.all_r[np.isfinite(gap.all_r)]).max(initial=0)):
        atol = 10.0 ** np.ceil(np.log10(max(10 * largest, 1e-14)))
        limits = f"rtol = {gap.tolerance.rtol or RELATIVE.rtol:g}, atol = {atol:g}"
        line = settings_line("tolerances", name, f'{{ {limits}, reason = "It is 0 but for rounding." }}')
        yield Lead("noise around 0", "Both values may be rounding noise around 0. If they are, and are no small "
                                     f"result such as a p-value, {line}")  # fmt: skip


def _close(a: Any, b: Any) -> Any:
    return np.isclose(a, b, _CLOSE, 1e-12, equal_nan=True)


def _rearranged(gap: _Gap) -> Iterator[Lead]:
    p, r = gap.all_python, gap.all_r
    if p.ndim == 2 and p.shape == r.T.shape and gap.explains(p.T, r, p):
        yield Lead("transposed", "The matrix may be transposed.")
    if len(p) > 3 and len(np.unique(r)) > 2:
        for moved, fixed, word in ((slice(1, None), slice(-1), "later"), (slice(-1), slice(1, None), "earlier")):
            if gap.explains(p[moved], r[fixed], p[fixed]):
                yield Lead("shift", f"Python's values come one row {word} than R's. A step function may lag, or an "
                                    "index may count from 0.")  # fmt: skip
    if gap.explains(np.sort(p, axis=None), np.sort(r, axis=None), p.ravel()) and not _close(p, r).all():
        yield ORDER


def _missing(gap: _Gap) -> Iterator[Lead]:
    for values, side, text in (
        (gap.r, "R", "R's summaries are NA unless na.rm = TRUE, and pandas skips missing values."),
        (gap.python, "Python", "NumPy does not skip missing values, and a fit may not have converged."),
    ):
        if np.isnan(values).all():
            yield Lead("missing", f"Only {side}'s values are missing. {text}")


def _sign(gap: _Gap) -> Iterator[Lead]:
    flipped = _close(-gap.python, gap.r)
    if flipped.all() and (gap.plain.all() or flipped.size > 2):
        yield Lead("sign", "The sign is flipped. The outcome, a reference level or a difference may be reversed.")
    # A new reference level moves the intercept too.
    elif flipped.any() and (~flipped).sum() <= 1:
        yield Lead("reference level", "Only some signs are flipped. A factor may have another reference level.")


def _transform(gap: _Gap) -> Iterator[Lead]:
    for cause, undo, text in _TRANSFORMS:
        if gap.explains(undo(gap.python), gap.r):
            yield Lead(cause, text)


def _divisor(gap: _Gap) -> Iterator[Lead]:
    if _whole(gap.python) and _whole(gap.r):
        return
    most = gap.setting.n_rows or 10**6
    ratio = np.minimum(gap.python / gap.r, gap.r / gap.python)
    for power, what in ((1, "variance"), (2, "standard deviation")):
        n = 1 / (1 - ratio**power)
        if ((n > 2.5) & (n < most + 1) & (np.abs(n - n.round()) < np.minimum(1e-4, 1e-9 * n**2))).all():
            sides = ("Python", "R") if abs(gap.python[0]) < abs(gap.r[0]) else ("R", "Python")
            yield Lead("n - 1", f"{sides[0]} may divide a {what} by n, and {sides[1]} by n - 1 (n = {n[0]:.0f}). "
                                "R's var() and sd() are NumPy's with ddof=1.")  # fmt: skip


def _counts(gap: _Gap) -> Iterator[Lead]:
    fewer, setting = gap.r - gap.python, gap.setting
    if not (_whole(gap.all_python) and _whole(gap.all_r)):
        return
    if setting.incomplete and abs(fewer.sum()) <= setting.incomplete and len(np.unique(np.sign(fewer))) == 1:
        yield _dropped(int(fewer.sum()), setting)


def _rounded(gap: _Gap) -> Iterator[Lead]:
    for rounded, full, side in ((gap.all_r, gap.all_python, "R"), (gap.all_python, gap.all_r, "Python")):
        for places in range(1, 9):
            if np.allclose(full.round(places), rounded, 1e-13, 0, equal_nan=True) and not _whole(rounded):
                yield Lead("rounding", f"{side}'s values may be rounded to {plural(places, 'decimal')}.")
    if gap.relative < 1e-5 and np.array_equal(gap.python.astype(np.float32), gap.python):
        yield Lead("rounding", "Python's values may be in single precision. Use float64.")


def _constant(gap: _Gap) -> Iterator[Lead]:
    n, ratio, shift = gap.setting.n_rows, gap.python / gap.r, gap.python - gap.r
    for factor, side in ((n, "Python"), (1 / max(n, 1), "R")):
        if n > 1 and gap.explains(gap.python / factor, gap.r):
            yield Lead("sum", f"{side} is n times the other. It may be a sum where the other is a mean.")
    for factor in (np.log(10), np.log(2)):
        if gap.explains(gap.python * factor, gap.r) or gap.explains(gap.python / factor, gap.r):
            yield Lead("log base", f"One is {factor:.4f} times the other. A logarithm may have another base.")
    if len(np.unique(gap.r)) > 2:
        if gap.explains(gap.python / np.median(ratio), gap.r):
            yield Lead("scale", f"Python is {np.median(ratio):.6g} times R throughout. The units may differ.")
        if gap.explains(gap.python - np.median(shift), gap.r):
            yield Lead("offset", f"Python is R {np.median(shift):+.6g} throughout. One side may be centred, or "
                                 "count from 0.")  # fmt: skip


def _noise(gap: _Gap) -> Iterator[Lead]:
    if gap.setting.fits_model and gap.relative < _SAME_OPTIMUM / (10 if gap.setting.draws_at_random else 1):
        yield Lead("optimiser", "Only the later digits differ. An optimiser may have stopped at another point: "
                                "tighten both sides, or set a tolerance with that reason.")  # fmt: skip
    if gap.setting.draws_at_random and gap.relative < _SAME_DISTRIBUTION:
        yield Lead("Monte Carlo", "This may be Monte Carlo noise. One seed gives NumPy other draws than R: "
                                  "pyimpl.RandomStream(seed) gives R's.")  # fmt: skip


_DETECTORS = [_sign, _transform, _rearranged, _missing, _divisor, _counts, _rounded, _constant, _noise]


def _whole(values: Floats) -> bool:
    return bool((values == values.round()).all())


def _dropped(fewer_in_python: int, setting: Setting) -> Lead:
    side = "Python" if fewer_in_python > 0 else "R"
    why = " R's models drop only the rows that lack one of their own variables." if setting.incomplete else ""
    return Lead("dropped rows", f"{side} may have dropped {plural(abs(fewer_in_python), 'row')}.{why}")


def _other_shape(python: Any, r: Any, setting: Setting) -> Iterator[Lead]:
    if python.ndim == 2 and python.T.shape == r.shape:
        yield Lead("transposed", "The matrix may be transposed.")
    if python.shape[1:] != r.shape[1:]:
        return
    short, long = sorted((python, r), key=len)
    numeric = r.dtype != object
    if numeric and len(long) == len(short) + 1 and len(long) != setting.n_rows and _close(long[1:], short).all():
        side = "Python" if long is python else "R"
        yield Lead("shift", f"{side} has one more row at the start, and the rest agree. It may be time 0, or an "
                            "intercept.")  # fmt: skip
    of_rows = setting.n_rows - setting.incomplete <= len(long) <= setting.n_rows
    if of_rows or (
        len(short) > 2 and (np.isin(short.round(9), long.round(9)) if numeric else np.isin(short, long)).all()
    ):
        yield _dropped(len(r) - len(python), setting)


def _other_labels(python: Quantity, r: Quantity, setting: Setting) -> Iterator[Lead]:
    ours, theirs = set(python.labels or ()), set(r.labels or ())
    only_python, only_r = ([canonical(label) for label in side] for side in (ours - theirs, theirs - ours))
    if "(intercept)" in only_r:
        yield Lead("intercept", "Python has no intercept. statsmodels needs add_constant(), and scikit-learn keeps it "
                                "in intercept_.")  # fmt: skip
    if not (only_python and only_r):
        if max(len(ours), len(theirs)) >= setting.n_rows - setting.incomplete:
            yield _dropped(len(theirs) - len(ours), setting)
    elif python.first_row is not None:
        yield Lead("index", "Python's index counts as labels. If it is only left over from an earlier table, drop it "
                            "with reset_index(drop=True).")  # fmt: skip
    elif all(label.replace(".", "").isdecimal() for label in ours | theirs):
        yield Lead("labels", "The two sides label their values by other numbers. Check which belongs to which.")
    elif all(any(own[:2] == other[:2] for other in only_r) for own in only_python):
        yield Lead("reference level", "The two sides name other levels of one variable. Its reference level may "
                                      "differ, or one side may take it for a number.")  # fmt: skip
    else:
        yield Lead("names", "If these are the same terms, pair them under [names] in the settings.")


def _other_text(python: Any, r: Any) -> Iterator[Lead]:
    ours, theirs = (pd.Series(side.ravel()).fillna("NA") for side in (python, r))
    if sorted(ours) == sorted(theirs):
        yield ORDER
    if sorted(ours.map(canonical)) == sorted(theirs.map(canonical)):
        yield Lead("names", "The text is the same but for its spelling. If it names the rows, make it a key column.")
