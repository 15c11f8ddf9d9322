"""Backward selection from one fit's Wald statistics (Lawless and Singhal 1978), for many replicates at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from pyimpl.core.arrays import row_dots
from pyimpl.core.columns import check_choice, check_fraction, is_number
from pyimpl.core.errors import InputError
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.newton import invert


@dataclass(frozen=True, kw_only=True)
class Backward:
    """The rule of a backward selection, with the options and defaults of rms::fastbw.

    Parameters:
        rule: The weakest term is dropped while chi-squared - 2 df is at most `aics` ("aic"), or its p-value is above
            `sls` ("p").
        type: That chi-squared is of all the terms dropped so far ("residual"), or of the one term ("individual").
        sls: The limit of the rule "p".
        aics: The limit of the rule "aic".
        force: The terms that always stay.

    Examples:
        >>> print(Backward(rule="p", type="individual", sls=0.1))
        individual p > 0.1
    """

    rule: Literal["aic", "p"] = "aic"
    type: Literal["residual", "individual"] = "residual"
    sls: float = 0.05
    aics: float = 0.0
    force: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_choice(self.rule, ("aic", "p"), "rule")
        check_choice(self.type, ("residual", "individual"), "type")
        check_fraction(self.sls, "sls")
        if not is_number(self.aics):
            raise InputError(f"aics must be a number, not {self.aics!r}.", "aics")
        if self.rule == "aic" and self.sls != Backward.sls:
            raise InputError('sls= has no effect under rule="aic". Add rule="p".', "sls")
        if self.rule == "p" and self.aics != Backward.aics:
            raise InputError('aics= has no effect under rule="p". Leave one of them out.', "aics")
        object.__setattr__(self, "force", tuple(np.atleast_1d(self.force).tolist()))

    def __str__(self) -> str:
        return f"{self.type} {f'AIC <= {self.aics:g}' if self.rule == 'aic' else f'p > {self.sls:g}'}"


class Deletion(NamedTuple):
    """The replicates that drop a term in one step, that term, and its Wald statistic."""

    lines: Ints
    term: Ints
    statistic: Floats


def select(
    rule: Backward, coef: Floats, covariance: Floats, terms: dict[str, Ints], present: Bools | None = None
) -> Bools:
    """Which terms stay, (B, terms), from coefficients (B, p) and their covariance. `terms` gives their columns."""
    kept = np.ones((len(coef), len(terms)), dtype=bool) if present is None else present.copy()
    for step in deletions(rule, coef, covariance, terms, present):
        kept[step.lines, step.term] = False
    return kept


def deletions(
    rule: Backward, coef: Floats, covariance: Floats, terms: dict[str, Ints], present: Bools | None = None
) -> Iterator[Deletion]:
    """The steps of `select`. `present` (B, terms) are those that each replicate's fit has, by default all."""
    se = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    se = np.where(se > 0, se, 1)
    coef, covariance = coef / se, covariance / (se[:, :, None] * se[:, None])
    df = np.array([len(columns) for columns in terms.values()])
    kept = np.ones((len(coef), len(terms)), dtype=bool) if present is None else present.copy()
    free = np.array([term not in rule.force for term in terms], dtype=bool)
    lines, (dropped_chi2, dropped_df) = np.arange(len(coef)), np.zeros((2, len(coef)))
    alike = {size: np.array([columns for columns in terms.values() if len(columns) == size]) for size in set(df)}
    for _ in range(free.sum()):
        chi2 = np.empty((len(lines), len(terms)))
        for size, columns in alike.items():
            own = coef[:, columns]
            chi2[:, df == size] = row_dots(own, row_dots(_inverse(covariance, columns), own[..., None, :]))
        weakest = np.where(kept[lines] & free, _strength(rule, chi2, df), np.inf).argmin(axis=1)
        own_chi2, own_df = chi2[np.arange(len(lines)), weakest], df[weakest]
        # The Wald statistic of a set is the sum of each member's, given that the earlier ones are 0.
        dropped_chi2, dropped_df = dropped_chi2 + own_chi2, dropped_df + own_df
        strength = _strength(rule, *((dropped_chi2, dropped_df) if rule.type == "residual" else (own_chi2, own_df)))
        drops = strength <= rule.aics if rule.rule == "aic" else 1 - strength > rule.sls
        drops &= (kept[lines] & free).any(axis=1)
        lines, weakest, own_chi2 = lines[drops], weakest[drops], own_chi2[drops]
        kept[lines, weakest] = False
        coef, covariance, dropped_chi2, dropped_df = (a[drops] for a in (coef, covariance, dropped_chi2, dropped_df))
        if not lines.size:
            break
        yield Deletion(lines, weakest, own_chi2)
        for term in np.unique(weakest):
            these, columns = weakest == term, list(terms.values())[term]
            cross = (matrices := covariance[these])[:, :, columns]
            regression = cross @ _inverse(matrices, columns)
            coef[these] -= row_dots(regression, coef[these][:, None, columns])
            covariance[these] -= regression @ cross.mT


def _inverse(covariance: Floats, columns: Ints) -> Floats:
    """Of the covariance of each term whose columns are (..., df): (B, ..., df, df)."""
    blocks = covariance[:, columns[..., None], columns[..., None, :]]
    return invert(blocks.reshape(-1, *blocks.shape[-2:]))[0].reshape(blocks.shape)


def _strength(rule: Backward, chi2: Floats, df: Floats | Ints) -> Floats:
    strength: Floats = chi2 - 2 * df if rule.rule == "aic" else special.chdtr(df, np.maximum(chi2, 0))
    return strength
