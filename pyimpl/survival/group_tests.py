"""Tests of whether groups share one curve: the log-rank family, and Gray's under competing risks."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice, is_number
from pyimpl.core.errors import InputError, plural
from pyimpl.core.inputs import Rows
from pyimpl.core.results import HypothesisTest, Part, RowResult
from pyimpl.core.surv import Surv
from pyimpl.core.types import Column, Ints, NanPolicy
from pyimpl.kernels.group_scores import GroupCounts, GroupScores, Scorer, gray_scores, log_rank_scores
from pyimpl.survival.grouping import Groups, grouped_rows

Adjustment: TypeAlias = Literal["BH", "BY", "holm", "hochberg", "hommel", "bonferroni", "none"]

# statsmodels' names for the methods of R's p.adjust.
_ADJUSTMENTS = {
    "BH": "fdr_bh",
    "BY": "fdr_by",
    "holm": "holm",
    "hochberg": "simes-hochberg",
    "hommel": "hommel",
    "bonferroni": "bonferroni",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GroupTest(HypothesisTest, RowResult):
    """The result of `log_rank_test` or `gray_test`.

    Attributes:
        method: The name of the test.
        statistic: Its chi-squared.
        p_value: Its p-value.
        df: Its degrees of freedom: one less than the number of groups that could be compared.
        rho: The power of the weights.
        n_strata: The number of strata.
        n: The number of rows used.
        n_omitted: The number of incomplete rows left out.
    """

    rho: float
    n_strata: int
    _groups: Groups
    _counts: GroupCounts
    _scorer: Scorer
    _scores: GroupScores

    @property
    def observed(self) -> pd.Series[float]:
        """Each group's events, which are weighted unless `rho` is 0."""
        return pd.Series(self._scores.observed, self._groups.index(), name="observed")

    @property
    def expected(self) -> pd.Series[float]:
        """The events that each group would have if all shared one curve, weighted in the same way."""
        return pd.Series(self._scores.expected, self._groups.index(), name="expected")

    @property
    def covariance(self) -> pd.DataFrame:
        """That of observed less expected events."""
        return pd.DataFrame(self._scores.covariance, self._groups.index(), self._groups.index(), copy=True)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each group: n, observed and expected."""
        return pd.DataFrame(
            {"n": np.bincount(self._groups.codes), "observed": self.observed, "expected": self.expected}
        )

    def pairwise(self, adjust: Adjustment = "BH") -> pd.DataFrame:
        """The same test on each two groups alone, as `survminer::pairwise_survdiff`.

        Parameters:
            adjust: The method of R's `p.adjust`. "holm" bounds the chance of any false finding, and "BH" their share.

        Returns:
            A row for each pair, with its statistic, `unadjusted` and adjusted `p_value`. They are NaN for groups that
            are never at risk together at an event, which do not count towards the adjustment.
        """
        from statsmodels.stats.multitest import multipletests

        check_choice(adjust, (*_ADJUSTMENTS, "none"), "adjust")
        labels = self._groups.labels if len(self._groups.names) == 1 else self._groups.titles()
        pairs = list(combinations(range(len(labels)), 2))
        scores = (self._scorer(self._counts.among(pair), self.rho) for pair in pairs)
        tests = [HypothesisTest.chi_squared(self.method, *each.chi_squared()) for each in scores]
        statistic, unadjusted = np.array([(test.statistic, test.p_value) for test in tests]).T
        adjusted, known = unadjusted.copy(), ~np.isnan(unadjusted)
        if adjust != "none" and known.any():
            adjusted[known] = multipletests(unadjusted[known], method=_ADJUSTMENTS[adjust])[1]
        index = pd.MultiIndex.from_tuples([(labels[a], labels[b]) for a, b in pairs], names=["first", "second"])
        return pd.DataFrame({"statistic": statistic, "unadjusted": unadjusted, "p_value": adjusted}, index)

    def _parts(self) -> Iterable[Part]:
        yield from super()._parts()
        yield f"{self._rows()}{f' in {self.n_strata:,} strata' if self.n_strata > 1 else ''}:"
        yield self.table


def log_rank_test(
    surv: Surv, by: Column, *, strata: Column | None = None, rho: float = 0, nan_policy: NanPolicy = "raise"
) -> GroupTest:
    """Whether groups have the same survival, as `survdiff(surv ~ by + strata(strata), rho)`.

    At each time, the events are shared out among the groups by their numbers at risk. The statistic sets the sums of
    observed less expected events against their hypergeometric covariance. With entry times, which survdiff refuses,
    it is the score test of `coxph(ties = "exact")`.

    Parameters:
        surv: Follow-up, without competing events.
        by: Each row's group: one column, or several as a DataFrame.
        strata: One column or several. Rows are compared only within their stratum.
        rho: Each time weighs the pooled survival just before it, to this power (Harrington and Fleming 1982). 1 is
            Peto and Peto's test, which stresses early differences.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The test, with the observed and expected events, and the tests of pairs.

    Examples:
        >>> test = log_rank_test(Surv([1, 2, 3, 4], [1, 1, 1, 0]), ["a", "a", "b", "b"])
        >>> test.observed.tolist(), test.expected.round(3).tolist(), round(test.statistic, 3)
        ([2.0, 1.0], [0.833, 2.167], 2.882)
    """
    return log_rank(*grouped_rows(surv, by, strata=strata, nan_policy=nan_policy, takes_entry=True), rho)


def gray_test(
    surv: Surv, by: Column, *, strata: Column | None = None, rho: float = 0, nan_policy: NanPolicy = "raise"
) -> GroupTest:
    """Whether groups have the same cumulative incidence of one cause (Gray 1988), as in `cmprsk::cuminc`.

    It is a log-rank test of the hazard of the subdistribution, in which those with a competing event stay at risk for
    as long as they would have been followed.

    Parameters:
        surv: Follow-up, whose `cause` is the event of interest.
        by: Each row's group: one column, or several as a DataFrame.
        strata: One column or several. Rows are compared only within their stratum.
        rho: Each time weighs 1 less the pooled incidence just before it, to this power.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The test, with the observed and expected events, and the tests of pairs.

    Examples:
        >>> test = gray_test(Surv([1, 2, 3, 4, 5, 6], [1, 2, 1, 2, 1, 0], cause=1), list("aaabbb"))
        >>> test.observed.tolist(), test.df
        ([2.0, 1.0], 1)
    """
    return gray(*grouped_rows(surv, by, strata=strata, nan_policy=nan_policy, takes_entry=False), rho)


def log_rank(rows: Rows[Surv], groups: Groups, strata: Ints | None, rho: float) -> GroupTest:
    if rows.outcome.has_competing_risks:
        raise InputError(
            "The log-rank test does not allow for competing risks, and this Surv has them. Compare the risks with "
            "gray_test. To compare the hazards of this cause, pass Surv(time, event == cause)."
        )
    if rho != 0 and rows.outcome.entry is not None:
        raise InputError(
            "rho= does not allow for entry times: its weights would rest on the first few to enter. Leave it out.",
            "rho",
        )
    return _test("Log-rank test", log_rank_scores, rows, groups, strata, rho)


def gray(rows: Rows[Surv], groups: Groups, strata: Ints | None, rho: float) -> GroupTest:
    return _test("Gray's test", gray_scores, rows, groups, strata, rho)


def _test(name: str, scorer: Scorer, rows: Rows[Surv], groups: Groups, strata: Ints | None, rho: Any) -> GroupTest:
    if not (is_number(rho) and abs(rho) <= 10):
        raise InputError(f"rho must be a number from -10 to 10, such as 0 or 1, not {rho!r}.", "rho")
    if len(groups.labels) < 2:
        raise InputError(f"All rows are in the group {groups.labels[0]!r}, and a test needs two or more.", "by")
    if not rows.outcome.event.any():
        raise InputError(f"None of the {plural(rows.n, 'row')} has the event, so there is nothing to compare.")
    counts = GroupCounts.of(rows.outcome, groups.codes, strata)
    scores = scorer(counts, float(rho))
    statistic, df = scores.chi_squared()
    if not df:
        raise InputError(
            "The groups cannot be compared: there are too few events at times when two of them are at risk"
            f"{'' if strata is None else ' in one stratum'}."
        )
    method = name if strata is None else f"{name}, stratified"
    test = HypothesisTest.chi_squared(f"{method}, rho = {rho:g}" if rho else method, statistic, df)
    return GroupTest(
        **vars(test),
        rho=float(rho),
        n_strata=1 if strata is None else int(strata.max()) + 1,
        _groups=groups,
        _counts=counts,
        _scorer=scorer,
        _scores=scores,
        n=rows.n,
        n_omitted=rows.n_omitted,
    )
