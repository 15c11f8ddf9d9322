"""The concordance of risks with censored follow-up, and the difference between two models."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from pyimpl.core.arrays import reciprocal
from pyimpl.core.columns import as_series, check_choice, check_fraction, labelled_like
from pyimpl.core.errors import InputError, plural
from pyimpl.core.inputs import survival_rows
from pyimpl.core.results import Estimate, EstimateTable, HypothesisTest, Part, RowResult, normal_quantile
from pyimpl.core.small_samples import area_limits, effective_size, is_doubtful, student_limits, student_p_value
from pyimpl.core.surv import Surv, check_horizon
from pyimpl.core.types import Column, Floats, Ints, NanPolicy
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.kernels.weighted_pairs import WeightedPairs

Method = Literal["harrell", "uno"]
_NAMES = {"harrell": "Harrell's C", "uno": "Uno's C"}


@dataclass(frozen=True, repr=False)
class Concordance(Estimate, RowResult):
    """The result of `concordance`: an Estimate, with the numbers of pairs behind it, weighted for Uno's C."""

    concordant: float
    discordant: float
    tied: float
    method: str
    horizon: float | None
    competing_risks: bool
    level: float

    def _title(self) -> str:
        horizon = "" if self.horizon is None else f" up to {self.horizon:g}"
        return f"{_NAMES[self.method]}{horizon}{', with competing risks' if self.competing_risks else ''}"

    def _parts(self) -> Iterable[Part]:
        yield (
            f"{self._title()}: {self.value:.4g} (se {self.se:.4g}, {100 * self.level:g}% limits {self.lower:.4g} to "
            f"{self.upper:.4g})\n{self._rows()}; pairs: {self.concordant:,.0f} concordant, "
            f"{self.discordant:,.0f} discordant, {self.tied:,.0f} tied in risk"
        )


@dataclass(frozen=True, eq=False, repr=False)
class ConcordanceComparison(EstimateTable):
    """The result of `compare_concordance`, with the rows a, b and difference. The test is two-sided."""

    a: Concordance
    b: Concordance
    covariance: float
    statistic: float
    p_value: float

    def _parts(self) -> Iterable[Part]:
        yield (
            f"{self.a._title()}: two models on the same {self.a._rows()}\n"
            f"Difference a - b: z = {self.statistic:.4g}, p = {self.p_value:.4g}; {100 * self.a.level:g}% limits"
        )
        yield self.table


def concordance(
    surv: Surv,
    risk: Column,
    method: Method = "harrell",
    *,
    horizon: float | None = None,
    strata: Column | None = None,
    weights: Column | None = None,
    level: float = 0.95,
    nan_policy: NanPolicy = "raise",
) -> Concordance:
    """The share of comparable pairs in which the earlier event has the higher risk, ties in risk counting a half.

    `risk` is any score that rises with risk. This is R's `concordance(surv ~ risk, reverse = TRUE)`, with
    `ymax = horizon`, which leaves out later events. "uno" is `timewt = "n/G2"`: it weighs a pair by 1 / G(T-)^2, with
    G the Kaplan-Meier curve of censoring, and so does not depend on the amount of censoring before the horizon
    (Uno et al. 2011). `strata` confines pairs, and G, to a stratum. With competing risks, an event is also compared
    with those who had another event before it (Wolbers et al. 2014).

    The standard error is R's infinitesimal jackknife, which takes G as known and `weights` as sampling weights.
    The limits are normal. With under 20 events, or within four standard errors of 0 or 1, they are score limits
    (Newcombe 2006), and with under three events there are none.

    >>> concordance(Surv([1, 2, 3, 4], [1, 1, 0, 1]), [0.9, 0.2, 0.5, 0.1]).value
    0.8
    """
    return _estimates(surv, {"risk": risk}, method, horizon, strata, weights, level, nan_policy)[0][0]


def compare_concordance(
    surv: Surv,
    a: Column,
    b: Column,
    method: Method = "harrell",
    *,
    horizon: float | None = None,
    strata: Column | None = None,
    weights: Column | None = None,
    level: float = 0.95,
    nan_policy: NanPolicy = "raise",
) -> ConcordanceComparison:
    """The `concordance` of risks a less that of risks b, on the same rows, with its z test.

    The variance is the sum of the squared differences between the two influences of each row, as in the contrast
    of R's `concordance(fit_a, fit_b)`. It takes the risks as given. For nested models fitted to these rows, use
    `likelihood_ratio_test`. With under 20 events, the limits and the test are Student's.

    >>> surv = Surv([1, 2, 3, 4], [1, 1, 0, 1])
    >>> round(compare_concordance(surv, [4, 3, 2, 1], [4, 2, 3, 1])["difference"].value, 10)
    0.2
    """
    (first, of_first, size), (second, of_second, _) = _estimates(
        surv, {"a": a, "b": b}, method, horizon, strata, weights, level, nan_policy
    )
    difference = Estimate.normal(first.value - second.value, float(np.linalg.norm(of_first - of_second)), level)
    z = HypothesisTest.normal("", difference.value, difference.se).statistic
    rows = [first.to_frame(), second.to_frame(), student_limits(difference.to_frame(), size, normal_quantile(level))]
    table, p_value = pd.concat(rows).set_axis(["a", "b", "difference"]), student_p_value(np.array([z]), size)[0]
    return ConcordanceComparison(table, first, second, float(of_first @ of_second), z, float(p_value))


def _estimates(
    surv: Surv,
    scores: Mapping[str, Column],
    method: str,
    horizon: float | None,
    strata: Column | None,
    weights: Column | None,
    level: float,
    nan_policy: NanPolicy,
) -> list[tuple[Concordance, Floats, Floats]]:
    """Each score's concordance, the influence of each row on it (n,), and the effective size (1,) behind its error."""
    check_choice(method, _NAMES, "method")
    level = check_fraction(level, "level")
    optional = {"strata": None if strata is None else _codes(strata), "weights": weights}
    given = {name: column for name, column in optional.items() if column is not None}
    rows = survival_rows(surv, {**scores, **given}, nan_policy=nan_policy)
    surv, weight = rows.outcome, rows.columns.get("weights", np.ones(rows.n))
    if negative := int((weight < 0).sum()):
        raise InputError(f"weights has {plural(negative, 'negative value')}. Weights must be 0 or more.", "weights")
    stratum = None if strata is None else rows.columns["strata"].astype(np.intp)
    horizon = None if horizon is None else check_horizon(surv, horizon)
    follow_up = FollowUp(surv, np.inf if horizon is None else horizon)
    inverse = _inverse_uncensored(follow_up, weight, stratum) if method == "uno" else np.ones(rows.n)

    results = []
    for name in scores:
        parts = WeightedPairs(follow_up, rows.columns[name], stratum).derivatives(weight, inverse)
        # Each pair is in the derivatives of both of its rows.
        concordant, tied, comparable = (parts @ weight / 2).tolist()
        if comparable == 0:
            raise InputError(
                f"No pair of rows can be compared in {surv!r}. Concordance needs an event, and a row"
                f"{'' if strata is None else ' of the same stratum'} that outlasts it."
            )
        value = (concordant + tied / 2) / comparable
        influence = weight * (parts[0] + parts[1] / 2 - value * parts[2]) / comparable
        normal = Estimate.normal(value, float(np.linalg.norm(influence)), level)
        pairs = weight * parts[2]
        events, others = (np.array([effective_size(part)]) for part in (pairs[follow_up.case], pairs))
        lower, upper = max(normal.lower, 0.0), min(normal.upper, 1.0)
        if is_doubtful(value, normal.se, np.minimum(events, others))[0]:
            limits = area_limits(normal.to_frame(), events, others, normal_quantile(level))
            lower, upper = limits.to_numpy()[0, 2:].tolist()
        result = Concordance(
            value,
            normal.se,
            lower,
            upper,
            concordant=concordant,
            discordant=comparable - concordant - tied,
            tied=tied,
            method=method,
            horizon=horizon,
            competing_risks=bool(follow_up.competing.any()),
            level=level,
            n=rows.n,
            n_omitted=rows.n_omitted,
        )
        results.append((result, influence, events))
    return results


def _inverse_uncensored(follow_up: FollowUp, weight: Floats, stratum: Ints | None) -> Floats:
    if stratum is None:
        return reciprocal(follow_up.uncensored(weight[None])[0])
    uncensored = np.empty(len(weight))
    for inside in pd.Series(stratum).groupby(stratum).indices.values():
        uncensored[inside] = follow_up[np.asarray(inside)].uncensored(weight[None, inside])[0]
    return reciprocal(uncensored)


def _codes(strata: Column) -> Column:
    """Labels as numbers, NaN where missing, under the same index."""
    codes = pd.factorize(as_series(strata, "strata"))[0]
    return labelled_like(np.where(codes < 0, np.nan, codes), strata)
