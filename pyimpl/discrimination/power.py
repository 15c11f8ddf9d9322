"""The power and size of a study that tests one AUC, or compares two (Obuchowski et al., Clin Chem 2004)."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import as_numbers, check_choice, check_fraction, is_number
from pyimpl.core.errors import InputError
from pyimpl.core.results import Part, Result
from pyimpl.discrimination.comparison import ROCComparison
from pyimpl.discrimination.curve import Range
from pyimpl.discrimination.obuchowski import BinormalArea, obuchowski_covariance
from pyimpl.discrimination.partial import Region

Sides = Literal["two-sided", "one-sided"]
_TAILS = {"two-sided": 2, "one-sided": 1}
_NEARLY_ONE = 1 - 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class ROCPower(Result):
    """The result of `roc_power`, `compare_roc_power` and `binormal_power`.

    Attributes:
        n_events: The number of patients with the event. If it was solved for, round it up.
        n_nonevents: The number without.
        power: The chance of rejecting the null hypothesis, in the direction of the true difference.
        alpha: The significance level.
        difference: That between the two areas, or between the one and 1/2.
        auc: The one area, or None for a comparison.
        alternative: "two-sided" or "one-sided".
    """

    n_events: float
    n_nonevents: float
    power: float
    alpha: float
    difference: float
    auc: float | None
    alternative: str

    def to_frame(self) -> pd.DataFrame:
        """One row, with the sizes unrounded."""
        return pd.DataFrame([vars(self)]).drop(columns="alternative").astype(float)

    def _parts(self) -> Iterable[Part]:
        what = f"a difference of {self.difference:.4g} in area" if self.auc is None else f"an AUC of {self.auc:.4g}"
        events, nonevents = (math.ceil(round(n, 8)) for n in (self.n_events, self.n_nonevents))
        yield (
            f"With {events:,} events and {nonevents:,} non-events, a {self.alternative} test at the level "
            f"{self.alpha:.4g} has a power of {self.power:.4g} for {what}"
        )


@dataclass(frozen=True)
class StudyAims:
    """What was asked for. The one that is None is solved from sqrt(n) |difference| = z(alpha) s0 + z(power) s1."""

    n_events: float | None
    power: float | None
    alpha: float | None
    alternative: str
    ratio: float

    def __post_init__(self) -> None:
        check_choice(self.alternative, _TAILS, "alternative")
        for name, share in {"power": self.power, "alpha": self.alpha}.items():
            if share is not None:
                check_fraction(share, name)
        for name, size in {"n_events": 1 if self.n_events is None else self.n_events, "ratio": self.ratio}.items():
            if not (is_number(size) and size > 0):
                raise InputError(f"{name} must be a positive number, not {size!r}.", name)

    def needed(self, null: float, true: float) -> float:
        """The right side, for those variances of one event's worth of patients."""
        assert self.alpha is not None and self.power is not None
        critical = -special.ndtri(self.alpha / _TAILS[self.alternative])
        return float(critical * math.sqrt(null) + special.ndtri(self.power) * math.sqrt(true))

    def solve(self, difference: float, null: float, true: float, auc: float | None = None) -> ROCPower:
        n, power, alpha, tails = self.n_events, self.power, self.alpha, _TAILS[self.alternative]
        if not (abs(difference) > 0 and null > 0 and true > 0):
            raise InputError("The difference is 0, or its variance is not positive, so there is no power to compute.")
        if n is None:
            if (needed := self.needed(null, true)) <= 0:
                raise InputError("A study of any size has so low a power. Raise power.", "power")
            n = (needed / difference) ** 2
        shift, null_sd, true_sd = math.sqrt(n) * abs(difference), math.sqrt(null), math.sqrt(true)
        if power is None:
            assert alpha is not None
            power = float(special.ndtr((shift + special.ndtri(alpha / tails) * null_sd) / true_sd))
        if alpha is None:
            alpha = float(tails * special.ndtr((special.ndtri(power) * true_sd - shift) / null_sd))
        if alpha >= 1:
            raise InputError("At no significance level has so small a study that power. Raise n_events.", "n_events")
        return ROCPower(float(n), float(n * self.ratio), power, alpha, float(difference), auc, self.alternative)


def roc_power(
    auc: float | None = None,
    *,
    n_events: float | None = None,
    power: float | None = None,
    alpha: float | None = 0.05,
    ratio: float = 1.0,
    alternative: Sides = "two-sided",
) -> ROCPower:
    """The power of the test that an AUC is 1/2, or the size, AUC or level that gives a power, as `power.roc.test`.

    Of `auc`, `n_events`, `power` and `alpha`, exactly one is None, and is solved for.

    Parameters:
        auc: The true AUC.
        n_events: The number of patients with the event.
        power: The wanted chance of rejecting.
        alpha: The significance level.
        ratio: The number of non-events for each event.
        alternative: "two-sided" or "one-sided".

    Returns:
        All four, with the number of non-events.

    Examples:
        >>> roc_power(0.73, power=0.95, ratio=1.7)
        With 30 events and 51 non-events, a two-sided test at the level 0.05 has a power of 0.95 for an AUC of 0.73
    """
    aims = StudyAims(n_events, power, alpha, alternative, ratio)
    if auc is not None and check_fraction(auc, "auc") <= 0.5:
        raise InputError(f"auc must be above 0.5, the value of a marker that ranks at random, not {auc!r}.", "auc")
    _check_one_unknown(auc=auc, n_events=n_events, power=power, alpha=alpha)
    if auc is None:
        assert n_events is not None
        auc = _detectable_auc(aims, n_events)
    return aims.solve(auc - 0.5, _auc_variance(0.5, ratio), _auc_variance(auc, ratio), float(auc))


def compare_roc_power(
    pilot: ROCComparison,
    *,
    n_events: float | None = None,
    power: float | None = None,
    alpha: float | None = 0.05,
    variance: Literal["observed", "obuchowski"] = "observed",
    alternative: Sides = "two-sided",
) -> ROCPower:
    """The power or size of a paired comparison, if a pilot's difference is the true one, as `power.roc.test(a, b)`.

    Give `power` to find the size. Otherwise the power is found, or with `alpha=None` the level. The study has the
    pilot's share of events.

    Parameters:
        pilot: The result of `compare_roc`, for two markers of the same patients. With `like="pROC"`, the variance under
            the null hypothesis is pROC's, which gives both markers that of the first.
        n_events: The number of patients with the event. Unless it is solved for, it is by default the pilot's.
        power: The wanted chance of rejecting.
        alpha: The significance level.
        variance: "observed" is that of the pilot's test, DeLong's or the bootstrap's. "obuchowski" is binormal.
        alternative: "two-sided" or "one-sided".

    Returns:
        The size, the power and the level.

    Examples:
        >>> from pyimpl import compare_roc, load_dataset
        >>> patients = load_dataset("aSAH")
        >>> pilot = compare_roc(patients.outcome, patients.s100b, patients.wfns, positive="Poor")
        >>> round(compare_roc_power(pilot, power=0.9).n_events)
        88
    """
    check_choice(variance, ("observed", "obuchowski"), "variance")
    if not (isinstance(pilot, ROCComparison) and pilot.paired):
        raise InputError("pilot must be the result of compare_roc, for two markers of the same patients.", "pilot")
    first = pilot.curves[0]
    if n_events is None and (power is None or alpha is None):
        n_events = first.n_events
    aims = StudyAims(n_events, power, alpha, alternative, first.n / first.n_events - 1)
    _check_one_unknown(n_events=n_events, power=power, alpha=alpha)
    covariance = pilot.covariance if variance == "observed" else obuchowski_covariance(pilot)
    (one, shared), (_, other) = covariance.to_numpy() * first.n_events
    true = one + other - 2 * shared
    return aims.solve(pilot.difference.value, 2 * (one - shared) if first.like else true, true)


def binormal_power(
    difference: float,
    a: tuple[float, float],
    b: tuple[float, float],
    correlations: tuple[float, float],
    *,
    specificity: Range = None,
    n_events: float | None = None,
    power: float | None = None,
    alpha: float | None = 0.05,
    ratio: float = 1.0,
    alternative: Sides = "two-sided",
) -> ROCPower:
    """The power or size of a paired comparison of binormal curves, as `power.roc.test` with a list of parameters.

    Of `n_events`, `power` and `alpha`, exactly one is None, and is solved for.

    Parameters:
        difference: The true difference in area.
        a: The (A, B) of the standard marker's curve, qnorm(sensitivity) = A + B qnorm(1 - specificity). Under the null
            hypothesis both markers have its variance.
        b: Those of the other marker.
        correlations: That of the markers among the events, and among the non-events.
        specificity: A range of specificity, such as (0.8, 1), for partial areas.
        n_events: The number of patients with the event.
        power: The wanted chance of rejecting.
        alpha: The significance level.
        ratio: The number of non-events for each event.
        alternative: "two-sided" or "one-sided".

    Returns:
        The size, the power and the level.

    Examples:
        >>> round(binormal_power(0.037, (2.6, 1), (1.9, 1), (0.6, 0.6), specificity=(0.8, 1), power=0.8).n_events)
        107
    """
    aims, region = StudyAims(n_events, power, alpha, alternative, ratio), Region.from_options(None, specificity)
    _check_one_unknown(n_events=n_events, power=power, alpha=alpha)
    if not (is_number(difference) and abs(difference) <= region.high - region.low):
        raise InputError(f"difference must be a possible one in the {region}, not {difference!r}.", "difference")
    one, other = (_read_area(given, name, region) for name, given in {"a": a, "b": b}.items())
    found = as_numbers(correlations, "correlations")
    if len(found) != 2 or np.abs(found).max() > 1:
        raise InputError(f"correlations must be two numbers from -1 to 1, not {correlations!r}.", "correlations")
    first, shared = one.variance(ratio), one.covariance(other, ratio, *found)
    return aims.solve(difference, 2 * (first - shared), first + other.variance(ratio) - 2 * shared)


def _read_area(given: Any, name: str, region: Region) -> BinormalArea:
    numbers = as_numbers(given, name)
    if len(numbers) != 2 or numbers[1] <= 0:
        raise InputError(f"{name} must be a binormal curve's (A, B), with B positive, not {given!r}.", name)
    return BinormalArea(numbers[0], numbers[1], region)


def _check_one_unknown(**options: float | None) -> None:
    if sum(value is None for value in options.values()) != 1:
        raise InputError(f"Of {', '.join(f'{name}=' for name in options)}, exactly one must be None, to be solved for.")


def _auc_variance(auc: float, ratio: float) -> float:
    """Obuchowski's, for equal spreads, with her rounded constants."""
    shift = 1.414 * float(special.ndtri(auc))
    return 0.0099 * math.exp(-(shift**2) / 2) * (5 * shift**2 + 8 + (shift**2 + 8) / ratio)


def _detectable_auc(aims: StudyAims, n_events: float) -> float:
    from scipy import optimize

    def excess(auc: float) -> float:
        needed = aims.needed(_auc_variance(0.5, aims.ratio), _auc_variance(auc, aims.ratio))
        return math.sqrt(n_events) * (auc - 0.5) - needed

    if not excess(0.5) < 0 < excess(_NEARLY_ONE):
        raise InputError("No AUC gives that power in a study of this size. Check n_events and power.", "n_events")
    return float(optimize.brentq(excess, 0.5, _NEARLY_ONE, xtol=1e-14))
