"""The concordance of risks with censored follow-up, and the difference between two models."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from pyimpl.core.arrays import reciprocal
from pyimpl.core.columns import check_choice, check_fraction, split_rows
from pyimpl.core.errors import InputError
from pyimpl.core.results import Estimate, EstimateTable, HypothesisTest, Part, RowResult, normal_quantile
from pyimpl.core.small_samples import area_limits, is_doubtful, student_limits, student_p_value
from pyimpl.core.surv import Surv, check_horizon, refuse_entry
from pyimpl.core.types import Column, Floats, Ints, NanPolicy
from pyimpl.kernels.follow_up import FollowUp
from pyimpl.kernels.weighted_pairs import WeightedPairs
from pyimpl.survival.scored_rows import ScoredRows, is_fit, of_fits, of_scores

if TYPE_CHECKING:
    from pyimpl.regression.fit import Fit

Method = Literal["harrell", "uno"]
_NAMES = {"harrell": "Harrell's C", "uno": "Uno's C"}


@dataclass(frozen=True, repr=False)
class Concordance(Estimate, RowResult):
    """The result of `concordance`: an `Estimate`, with the pairs behind it, weighted as they are in the estimate.

    Attributes:
        concordant: The pairs in which the earlier event has the higher risk.
        discordant: Those in which it has the lower.
        tied: Those in which the risks are equal.
        method: "harrell" or "uno".
        horizon: The time of the last event that counts, if any was given.
        competing_risks: Whether any competing event was compared.
        level: The confidence level.
        n: The number of rows used.
        n_omitted: The number of incomplete rows left out.
    """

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
        pairs = {"concordant": self.concordant, "discordant": self.discordant, "tied in risk": self.tied}
        counts = ", ".join(f"{count:{',.0f' if count >= 100 else '.3g'}} {kind}" for kind, count in pairs.items())
        yield (
            f"{self._title()}: {self.value:.4g} (se {self.se:.4g}, {100 * self.level:g}% limits {self.lower:.4g} to "
            f"{self.upper:.4g})\n{self._rows()}; pairs: {counts}"
        )


@dataclass(frozen=True, eq=False, repr=False)
class ConcordanceComparison(EstimateTable):
    """The result of `compare_concordance`.

    Attributes:
        table: The rows "a", "b" and "difference", which is a - b.
        a: The first concordance.
        b: The second.
        covariance: That of the two.
        statistic: The difference over its standard error.
        p_value: Two-sided.
    """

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
    surv: Surv | Fit,
    risk: Column | None = None,
    method: Method = "harrell",
    *,
    horizon: float | None = None,
    strata: Column | None = None,
    weights: Column | None = None,
    cluster: Column | None = None,
    level: float = 0.95,
    nan_policy: NanPolicy = "raise",
) -> Concordance:
    """The share of comparable pairs in which the earlier event has the higher risk, ties in risk counting a half.

    This is R's `concordance(surv ~ risk, reverse = TRUE)`, or `concordance(fit)`. With competing risks, an event is
    also compared with those who had another event before it (Wolbers et al. 2014). A fit's concordance is that of its
    linear predictor in its own rows, and so is optimistic; `validate` corrects that. For a binary fit it is the AUC.
    With entry times, an event is compared with the rows that are at risk at it, which only Harrell's C allows for. If a
    patient has several rows, name the patients as the `cluster`.

    The standard error is R's infinitesimal jackknife, which takes G as known. The limits are normal. With under 20
    events, or within four standard errors of 0 or 1, they are score limits (Newcombe 2006), and with under three events
    there are none.

    Parameters:
        surv: Follow-up. Or any fit, which brings its own risk, strata, weights and cluster.
        risk: Any score that rises with risk.
        method: "uno" is `timewt = "n/G2"`. It weighs a pair by 1 / G(T-)^2, with G the Kaplan-Meier curve of
            censoring, and so does not depend on the amount of censoring before the horizon (Uno et al. 2011).
        horizon: R's `ymax`, which leaves out later events.
        strata: Labels that confine pairs, and G, to a stratum.
        weights: Sampling weights.
        cluster: Labels of rows that belong together, for the standard error.
        level: The confidence level.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The estimate with its limits, and the numbers of pairs.

    Examples:
        >>> concordance(Surv([1, 2, 3, 4], [1, 1, 0, 1]), [0.9, 0.2, 0.5, 0.1]).value
        0.8
    """
    design = {"strata": strata, "weights": weights, "cluster": cluster}
    if is_fit(surv):
        rows = of_fits([surv], {"risk": risk, **design}, horizon)
    else:
        rows = of_scores(surv, {"risk": risk}, design, nan_policy)
    return _estimates(rows, method, horizon, level)[0][0]


def compare_concordance(
    surv: Surv | Fit,
    a: Column | Fit,
    b: Column | None = None,
    method: Method = "harrell",
    *,
    horizon: float | None = None,
    strata: Column | None = None,
    weights: Column | None = None,
    cluster: Column | None = None,
    level: float = 0.95,
    nan_policy: NanPolicy = "raise",
) -> ConcordanceComparison:
    """The `concordance` of scores a less that of scores b on the same rows, with its z test.

    `compare_concordance(fit_a, fit_b)` compares two fits. The variance is the sum of the squared differences between
    the two influences of each row, as in the contrast of R's `concordance(fit_a, fit_b)`. It takes the scores as given.
    For nested models fitted to these rows, use `likelihood_ratio_test`. With under 20 events, the limits and the test
    are Student's.

    Parameters:
        surv: Follow-up. Or the first of two fits that have the same rows, strata, weights and cluster.
        a: One score that rises with risk. Or the second fit.
        b: The other score.
        method: "uno" is `timewt = "n/G2"`. It weighs a pair by 1 / G(T-)^2, with G the Kaplan-Meier curve of
            censoring, and so does not depend on the amount of censoring before the horizon (Uno et al. 2011).
        horizon: R's `ymax`, which leaves out later events.
        strata: Labels that confine pairs, and G, to a stratum.
        weights: Sampling weights.
        cluster: Labels of rows that belong together, for the standard error.
        level: The confidence level.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        Both concordances and their difference, with the test.

    Examples:
        >>> surv = Surv([1, 2, 3, 4], [1, 1, 0, 1])
        >>> round(compare_concordance(surv, [4, 3, 2, 1], [4, 2, 3, 1])["difference"].value, 10)
        0.2
    """
    design = {"strata": strata, "weights": weights, "cluster": cluster}
    if is_fit(surv):
        rows = of_fits([surv, a], {"b": b, **design}, horizon)
    else:
        rows = of_scores(surv, {"a": a, "b": b}, design, nan_policy)
    (first, of_first, size), (second, of_second, _) = _estimates(rows, method, horizon, level)
    difference = Estimate.normal(first.value - second.value, float(np.linalg.norm(of_first - of_second)), level)
    z = HypothesisTest.normal("", difference.value, difference.se).statistic
    lines = [first.to_frame(), second.to_frame(), student_limits(difference.to_frame(), size, normal_quantile(level))]
    table, p_value = pd.concat(lines).set_axis(["a", "b", "difference"]), student_p_value(np.array([z]), size)[0]
    return ConcordanceComparison(table, first, second, float(of_first @ of_second), z, float(p_value))


def _estimates(
    rows: ScoredRows, method: str, horizon: float | None, level: float
) -> list[tuple[Concordance, Floats, Floats]]:
    """Each score's concordance, the influence of each row or cluster on it, and the size (1,) behind its error."""
    check_choice(method, _NAMES, "method")
    level, surv, weight = check_fraction(level, "level"), rows.surv, rows.weights
    horizon = None if horizon is None else check_horizon(surv, horizon)
    if method == "uno" or surv.has_competing_risks:
        refuse_entry(surv, _NAMES[method] if method == "uno" else "Concordance under competing risks")
    follow_up = FollowUp(surv, np.inf if horizon is None else horizon)
    inverse = _inverse_uncensored(follow_up, weight, rows.stratum) if method == "uno" else np.ones(len(surv))

    results = []
    for score in rows.scores:
        if surv.entry is None:
            parts = WeightedPairs(follow_up, score, rows.stratum).derivatives(weight, inverse)
        else:
            parts = _with_entry(rows, surv.entry, score, follow_up.horizon)
        # Each pair is in the derivatives of both of its rows.
        concordant, tied, comparable = (parts @ weight / 2).tolist()
        if comparable == 0:
            raise InputError(
                f"No pair of rows can be compared in {surv!r}. Concordance needs an event, and a row"
                f"{'' if rows.stratum is None else ' of the same stratum'} that outlasts it."
            )
        value = (concordant + tied / 2) / comparable
        influence = rows.by_cluster(weight * (parts[0] + parts[1] / 2 - value * parts[2]) / comparable)
        normal = Estimate.normal(value, float(np.linalg.norm(influence)), level)
        events, others = rows.sizes(weight * parts[2], follow_up.case)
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
            discordant=max(comparable - concordant - tied, 0),
            tied=tied,
            method=method,
            horizon=horizon,
            competing_risks=bool(follow_up.competing.any()),
            level=level,
            n=len(surv),
            n_omitted=rows.n_omitted,
        )
        results.append((result, influence, events))
    return results


def _with_entry(rows: ScoredRows, entry: Floats, score: Floats, horizon: float) -> Floats:
    """The derivatives of the pairs, through the twins of `LatePairs`."""
    surv, late, n = rows.surv, np.flatnonzero(entry), len(entry)
    source, weights = np.append(np.arange(n), late), np.append(rows.weights, -rows.weights[late])
    twins = FollowUp(Surv(np.append(surv.time, entry[late]), np.append(surv.event, np.zeros(len(late)))), horizon)
    pairs = WeightedPairs(twins, score[source], None if rows.stratum is None else rows.stratum[source])
    parts = pairs.derivatives(weights, np.ones(len(source)))
    own: Floats = parts[:, :n]
    own[:, late] -= parts[:, n:]
    # Weights that cancel leave their rounding error.
    return np.where(np.abs(own) > 1e-13 * rows.weights.sum(), own, 0)


def _inverse_uncensored(follow_up: FollowUp, weight: Floats, stratum: Ints | None) -> Floats:
    if stratum is None:
        return reciprocal(follow_up.uncensored(weight[None])[0])
    uncensored = np.empty(len(weight))
    for inside in split_rows(stratum, "strata"):
        uncensored[inside] = follow_up[inside].uncensored(weight[None, inside])[0]
    return reciprocal(uncensored)
