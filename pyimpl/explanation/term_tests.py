"""A test for each predictor, with those of its nonlinear and interaction terms."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InputError, check_key
from pyimpl.core.plans import block_size
from pyimpl.core.results import HypothesisTest, Part, Result
from pyimpl.explanation.combinations import notes_on
from pyimpl.explanation.profile import likelihood_of
from pyimpl.explanation.settings import check_explained
from pyimpl.regression.fit import Fit
from pyimpl.regression.glm_fit import GlmFit
from pyimpl.regression.hypotheses import Hypothesis, Roles, chi_squared_table, wald_tests

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_METHODS = {"wald": "Wald test", "lr": "Likelihood ratio test"}


@dataclass(frozen=True, eq=False, repr=False)
class Anova(Result):
    """The result of `anova`. `result["age"]` is one of its tests.

    Attributes:
        table: The statistic, df and p_value of each test. A linear model's has sum_of_squares and f too, and the
            p_value is that of F.
        method: The kind of test.
        terms: The rows that test a whole predictor or a whole interaction.
        title: What is printed above the table.
    """

    table: pd.DataFrame
    method: str
    terms: tuple[str, ...]
    title: str

    __iter__: ClassVar[None] = None

    def __getitem__(self, row: str) -> HypothesisTest:
        check_key(row, self.table.index, "row")
        statistic, df, p_value = self.table.loc[[row], ["statistic", "df", "p_value"]].to_numpy()[0].tolist()
        return HypothesisTest(f"{self.method} of {row}", statistic, p_value, int(df))

    @property
    def importance(self) -> pd.Series[float]:
        """Each term's chi-squared less its degrees of freedom, which is 0 on average with no effect; largest first."""
        own = self.table.loc[list(self.terms)]
        return (own["statistic"] - own["df"]).rename("importance").sort_values(ascending=False, kind="stable")

    def plot(self, ax: Axes | None = None) -> Axes:
        """The terms in order of `importance`, as `plot(anova(fit))`.

        Parameters:
            ax: The axes to draw on, by default those of a new figure.

        Returns:
            The axes.
        """
        from pyimpl.plots.effects import plot_importance

        return plot_importance(self.importance.to_frame().join(self.table), ax)

    def _parts(self) -> Iterable[Part]:
        yield self.title
        yield self.table
        if self.table["statistic"].isna().any():
            yield "There is no test of collinear terms, of an infinite estimate, or with too few clusters."


def anova(fit: Fit | GlmFit, *, test: Literal["wald", "lr"] = "wald") -> Anova:
    """Test each predictor with all its columns together, given all the others, as `rms::anova.rms`.

    A predictor's row takes in the interactions that it is part of. It is followed by the tests of those alone, and of
    its nonlinear columns. Then come the interactions, and the totals. A Wald test uses the fit's covariance, robust or
    not.

    Parameters:
        fit: Any fit, or a linear model from `glm`.
        test: "lr" fits the model again without each row's columns, for likelihood ratio tests.

    Returns:
        The tests, in rms's order.

    Examples:
        >>> from pyimpl import cox, load_dataset
        >>> fit = cox("Surv(time, status == 2) ~ rcs(bili, 4) + age", load_dataset("pbc"))
        >>> anova(fit).to_frame()["statistic"].round(1).to_dict()
        {'bili': 152.3, 'bili: nonlinear': 52.5, 'age': 34.2, 'TOTAL': 180.3}
    """
    check_choice(test, _METHODS, "test")
    hypotheses = Roles(check_explained(fit).predictor.design).hypotheses()
    if not hypotheses[-1].columns.any():
        raise InputError("The fit has no predictor to test.", "fit")
    terms = tuple(row.label for row in hypotheses if row.whole)
    if isinstance(fit, GlmFit):
        if test != "wald":
            raise InputError("A linear model has exact F tests. Leave out test=.", "test")
        title = f"Wald tests, with p-values from F on {fit.df:,.0f} residual df:"
        return Anova(_with_f(wald_tests(fit.predictor, hypotheses), fit), _METHODS[test], terms, title)
    table = wald_tests(fit.predictor, hypotheses) if test == "wald" else _ratio_tests(fit, hypotheses)
    return Anova(table, _METHODS[test], terms, f"{_METHODS[test]}s{notes_on(fit)}:")


def _with_f(table: pd.DataFrame, fit: GlmFit) -> pd.DataFrame:
    statistic, df = table["statistic"], table["df"]
    f = statistic / df
    return table.assign(p_value=special.fdtrc(df, fit.df, f), sum_of_squares=statistic * fit.dispersion, f=f)


def _ratio_tests(fit: Fit, hypotheses: Sequence[Hypothesis]) -> pd.DataFrame:
    """A collinear column may take the place of one that is left out, so the degrees of freedom are counted anew."""
    fit = likelihood_of(fit, "likelihood ratio tests")
    wanted = np.array([np.ones(len(fit.predictor.coef), dtype=bool), *(~row.columns for row in hypotheses)])
    models, place = np.unique(wanted, axis=0, return_inverse=True)
    blocks = np.array_split(models, -(-len(models) // block_size(fit.n)))
    refits = [fit.refit(np.ones((len(used), fit.n)), used=used) for used in blocks]
    loglik = np.concatenate([np.where(refit.converged | bool(fit.infinite), refit.loglik, np.nan) for refit in refits])
    rank = np.concatenate([(~refit.aliased).sum(axis=1) for refit in refits])
    df = rank[place[0]] - rank[place[1:]]
    statistics = np.where(df > 0, 2 * np.maximum(loglik[place[0]] - loglik[place[1:]], 0), np.nan)
    return chi_squared_table(hypotheses, statistics, df)
