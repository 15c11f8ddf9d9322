"""Backward selection from one fit, with the table of rms."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.errors import InputError, listing
from pyimpl.core.results import Part, RowResult
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.newton import invert
from pyimpl.regression.estimates import coefficient_table
from pyimpl.regression.fit import Fit
from pyimpl.selection.backward import Backward, deletions, select
from pyimpl.selection.terms import Selection, Terms, check_selectable


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FastBackward(RowResult):
    """The result of `fastbw`.

    Attributes:
        terms: The terms that stay.
        table: The others, in the order in which they were dropped: each one's `statistic`, `df` and `p_value`; the
            same for all so far, as `residual`, `residual_df` and `residual_p_value`; and the `aic` of those.
        coef: The estimates of the terms that stay, as approximated from the full fit.
        se: Their standard errors.
    """

    terms: tuple[str, ...]
    table: pd.DataFrame
    coef: pd.Series[float]
    se: pd.Series[float]
    _fit: Fit
    _is_pooled: bool

    @property
    def fit(self) -> Fit:
        """The terms that stay, fitted anew. It remembers the selection, which `validate` and `calibrate` repeat."""
        if self._is_pooled:
            raise InputError("Validation could not repeat a selection by pooled tests. Give `terms` to fit_imputed.")
        return self._fit

    def _parts(self) -> Iterable[Part]:
        yield f"{self._fit.recipes[-1]}, in {self._rows()}:"
        yield self.table if len(self.table) else "No term was dropped."
        if len(self.coef):
            yield from ("Approximate estimates:", coefficient_table(self.coef, self.se, 0.95).loc[:, :"p_value"])
        yield self.fit.frame.formula


@dataclass(frozen=True)
class _Deletion(Selection):
    rule: Backward

    def __str__(self) -> str:
        return f"Fast backward selection while {self.rule}"

    def apply(self, fit: Fit) -> Fit:
        return self.result(fit).fit

    def choose(self, source: Fit, terms: Terms, counts: Floats, allowed: Bools) -> Bools:
        if source.robust:
            raise InputError("A selection by robust tests cannot be repeated here. Use optimism().", "fit")
        full, columns = source.refit(counts, used=terms.used(allowed)), _estimated(source, terms)
        kept, tested = np.zeros_like(allowed), terms.marked(columns)
        kept[:, tested] = select(self.rule, full.coef, full.covariance, columns, allowed[:, tested])
        return kept

    def result(self, fit: Fit) -> FastBackward:
        columns, coef, covariance = _estimated(fit, Terms(fit)), fit.solution.coef, fit._covariance
        names, steps = list(columns), list(deletions(self.rule, coef, covariance[None], columns))
        dropped = [names[step.term[0]] for step in steps]
        statistic = np.array([step.statistic[0] for step in steps])
        df = np.array([len(columns[name]) for name in dropped], dtype=int)
        residual, residual_df = statistic.cumsum(), df.cumsum()
        table = {
            "statistic": statistic,
            "df": df,
            "p_value": special.chdtrc(df, statistic),
            "residual": residual,
            "residual_df": residual_df,
            "residual_p_value": special.chdtrc(residual_df, residual),
            "aic": residual - 2 * residual_df,
        }
        kept = [name for name in names if name not in dropped]
        selected, gone = self.selected(_with_rows(fit), kept), [column for name in dropped for column in columns[name]]
        # The estimates given that those of the dropped terms are 0.
        unit = np.sqrt(np.diag(covariance)[gone])
        cross = covariance[:, gone] / unit
        regression = cross @ invert((cross[gone] / unit[:, None])[None])[0][0]
        labels, variance = (
            [*fit.frame.design.names, *fit.family.extra_names],
            np.diag(covariance - regression @ cross.T),
        )
        shown = fit.coef[selected.coef.index].dropna().index
        return FastBackward(
            terms=tuple(kept),
            table=pd.DataFrame(table, pd.Index(dropped, name="dropped")),
            coef=pd.Series(coef[0] - regression @ (coef[0, gone] / unit), labels, name="coef")[shown],
            se=pd.Series(variance, labels, name="se")[shown] ** 0.5,
            _fit=selected,
            _is_pooled=fit.is_pooled,
            n=fit.n,
            n_omitted=fit.n_omitted,
        )


def _with_rows(fit: Any) -> Any:
    """The fit itself, or the first of those that it pools."""
    if not getattr(fit, "is_pooled", False):
        return fit
    if any(one.recipes for one in fit.fits):
        raise InputError(
            "Each imputation has chosen its own terms or penalty, so their pooled tests do not hold.", "fit"
        )
    return fit.fits[0]


def _estimated(fit: Fit, terms: Terms) -> dict[str, Ints]:
    """The columns of each term that are not collinear, if it has any."""
    estimated = terms.columns & ~fit.solution.aliased[0, : terms.columns.shape[1]]
    return {name: np.flatnonzero(own) for name, own in zip(terms.names, estimated, strict=True) if own.any()}


def fastbw(
    fit: Fit,
    rule: Literal["aic", "p"] = "aic",
    *,
    type: Literal["residual", "individual"] = "residual",
    sls: float = 0.05,
    aics: float = 0.0,
    force: str | Sequence[str] = (),
) -> FastBackward:
    """Drop the weakest terms by the Wald tests of one fit (Lawless and Singhal 1978), as `rms::fastbw`.

    As in rms, a term can leave before its interactions, unless it is in `force`.

    Parameters:
        fit: The full model. The tests use its covariance: plain, robust, or pooled over imputations.
        rule: The weakest term is dropped while chi-squared - 2 df is at most `aics` ("aic"), or its p-value is above
            `sls` ("p").
        type: That chi-squared is of all the terms dropped so far ("residual"), or of the one term ("individual").
        sls: The limit of the rule "p".
        aics: The limit of the rule "aic".
        force: The terms that always stay.

    Returns:
        The terms that were dropped, and the fit of the others.

    Examples:
        >>> from pyimpl import cox, load_dataset
        >>> fit = cox("Surv(time, status == 2) ~ age + sex + log(bili) + albumin", load_dataset("pbc"))
        >>> fastbw(fit).terms
        ('age', 'log(bili)', 'albumin')
    """
    check_selectable(_with_rows(fit), "fastbw", penalised=True)
    if fit.infinite:
        raise InputError(f"The estimate for {listing(fit.infinite)} is infinite, and has no Wald test.", "fit")
    if fit.like == "logistf":
        raise InputError("Wald tests are not to be trusted where Firth's fit is needed. Use its summary().", "fit")
    forced = Terms(fit).named(force, "force")
    return _Deletion(Backward(rule=rule, type=type, sls=sls, aics=aics, force=forced)).result(fit)
