"""Several correlated estimates from each study, such as a model's coefficients, pooled together."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_floats, check_choice, check_fraction
from pyimpl.core.errors import InputError, listing, plural
from pyimpl.core.results import EstimateTable, HypothesisTest, Part, normal_p_value, normal_quantile
from pyimpl.core.types import Bools, Floats, NanPolicy
from pyimpl.pooling.heterogeneity import METHODS, MetaProblem, maximum_likelihood
from pyimpl.pooling.joint_solver import Generalised, Vectors, between_covariance
from pyimpl.pooling.mixture import Mixture
from pyimpl.pooling.model import COLUMNS

MAX_TERMS = 30
_SYMMETRIC, _SINGULAR = 1e-8, 1e-13


@dataclass(frozen=True, eq=False, repr=False)
class JointlyPooled(EstimateTable):
    """The result of `pool_jointly`, with a row for each term.

    Attributes:
        covariance: That of the pooled estimates.
        between: That of the studies' true values.
        heterogeneity: Cochran's Q, of all terms together.
        n_studies: The number of studies with any estimate.
        n_omitted: The number of estimates that were missing.
        method: The estimator of `between`.
        structure: Its form, "unstructured" or "diagonal".
        level: The confidence level.
        limits: The kind of limits, "Q-profile" or "normal".
    """

    covariance: pd.DataFrame
    between: pd.DataFrame
    heterogeneity: HypothesisTest
    n_studies: int
    n_omitted: int
    method: str
    structure: str
    level: float
    limits: str

    @property
    def coef(self) -> pd.Series[float]:
        """The pooled estimates, by term."""
        return self.table["estimate"].rename("coef")

    @property
    def se(self) -> pd.Series[float]:
        """Their standard errors."""
        return self.table["se"].copy()

    def _parts(self) -> Iterable[Part]:
        left_out = f" ({plural(self.n_omitted, 'missing estimate')} left out)" if self.n_omitted else ""
        structure = "" if self.method == "fixed" else f", {self.structure} between studies"
        method = f"{METHODS[self.method][0]}{structure}, {100 * self.level:g}% {self.limits} limits"
        return f"Joint summary of {self.n_studies:,} studies{left_out}: {method}", self.table, repr(self.heterogeneity)


def pool_jointly(
    estimates: Any,
    covariances: Any,
    *,
    between: Literal["unstructured", "diagonal"] = "unstructured",
    method: Literal["reml", "ml", "fixed"] = "reml",
    level: float = 0.95,
    like: Literal["metafor"] | None = None,
    nan_policy: NanPolicy = "raise",
) -> JointlyPooled:
    """The mean of vectors y_i ~ Normal(mean, V_i + T), as `rma.mv(y, V, mods = ~ term - 1, random = ~ term | study)`.

    Each term's limits and prediction interval reach as far from its estimate as those that `pool` gives that term
    alone, and so allow for the uncertainty of T.

    Parameters:
        estimates: A row for each study and a column for each term: a table, or a list or mapping of Series.
        covariances: Each study's matrix V_i, in a list or a mapping by study. A DataFrame is matched to the terms by
            name.
        between: The form of the between-study covariance T: metafor's "UN" or "DIAG".
        method: The estimator of T: REML or maximum likelihood. "fixed" takes it as 0.
        level: The confidence level.
        like: "metafor" gives rma.mv's normal limits, which take T as known.
        nan_policy: With "omit", a study that lacks a term gives the others (Jackson, Riley and White, Stat Med 2011).

    Returns:
        Each term's mean with its limits and prediction interval, and both covariance matrices.

    Examples:
        >>> from pyimpl import cox, load_dataset
        >>> cohort = load_dataset("rotterdam")
        >>> fits = [cox("Surv(dtime, death) ~ age + nodes", part) for _, part in cohort.groupby(cohort.year // 3)]
        >>> pool_jointly([fit.coef for fit in fits], [fit.covariance for fit in fits]).coef.round(3).to_dict()
        {'age': 0.015, 'nodes': 0.094}
    """
    check_choice(between, ("unstructured", "diagonal"), "between")
    check_choice(method, ("reml", "ml", "fixed"), "method")
    check_choice(like, (None, "metafor"), "like")
    level = check_fraction(level, "level")
    table, same_order = _read_estimates(estimates, nan_policy)
    terms, present = table.columns, table.notna().to_numpy()
    within = _read_covariances(covariances, table, same_order=same_order)
    used = present.any(axis=1)
    unit = np.sqrt(np.diagonal(within, axis1=1, axis2=2).sum(axis=0) / present.sum(axis=0))
    units = np.outer(unit, unit)
    vectors = Vectors(table.fillna(0).to_numpy()[used] / unit, within[used] / units, present[used])

    spread: Floats = np.zeros(units.shape)
    fixed = Generalised(vectors, spread)
    if method != "fixed":
        spread = between_covariance(vectors, diagonal=between == "diagonal", restricted=method == "reml")
    fit = Generalised(vectors, spread)
    mean, covariance, tau2 = fit.mean * unit, fit.covariance * units, np.diag(spread * units)
    normal, rows = like is not None or method == "fixed", []
    for term, (se, given) in enumerate(zip(np.sqrt(np.diag(covariance)), present.T, strict=True)):
        if normal:
            sd = np.nan if method == "fixed" else np.sqrt(se**2 + tau2[term])
            limits = mean[term] + normal_quantile(level) * np.outer([se, sd], [-1, 1])
            p_value = normal_p_value(mean[term] / se)
        else:
            alone = MetaProblem(table.to_numpy()[given, term], within[given, term, term], np.ones((given.sum(), 1)))
            limits, p_value = _q_profile(mean[term], alone, level)
        rows.append([mean[term], se, *limits[0], mean[term] / se, p_value, *limits[1]])
    return JointlyPooled(
        pd.DataFrame(rows, terms, [*COLUMNS, "prediction_lower", "prediction_upper"]).assign(tau2=tau2),
        covariance=pd.DataFrame(covariance, terms, terms),
        between=pd.DataFrame(spread * units, terms, terms),
        heterogeneity=HypothesisTest.chi_squared("Cochran's Q", fixed.q, int(present.sum()) - len(terms)),
        n_studies=int(used.sum()),
        n_omitted=int((~present).sum()),
        method=method,
        structure=between,
        level=level,
        limits="normal" if normal else "Q-profile",
    )


def _q_profile(mean: float, alone: MetaProblem, level: float) -> tuple[Floats, float]:
    """A term's confidence and prediction limits (2, 2) and p-value, from its own estimates moved to the joint mean."""
    shift = mean - alone.at(maximum_likelihood(alone, restricted=True)).coef[0]
    mixture, one = Mixture(replace(alone, y=alone.y + shift)), np.ones((1, 1))
    limits = [mixture.limits(one, np.array([mean]), level, new=new) for new in (False, True)]
    return np.reshape(limits, (2, 2)), mixture.p_value(one)[0]


def _read_estimates(estimates: Any, nan_policy: NanPolicy) -> tuple[pd.DataFrame, bool]:
    """Studies by terms, and whether every study lists the same terms in the same order."""
    check_choice(nan_policy, ("raise", "omit"), "nan_policy")
    same_order = True
    if not isinstance(estimates, pd.DataFrame):
        rows = _by_study(estimates, "estimates")
        if any(np.ndim(row) != 1 and not isinstance(row, Mapping) for row in rows.values()):
            raise InputError(
                "estimates must hold a vector for each study. For one number each, use pool().", "estimates"
            )
        if len({len(row) for row in rows.values() if not isinstance(row, pd.Series | Mapping)}) > 1:
            raise InputError(
                "The studies have different numbers of estimates. Name the terms, with a Series each.", "estimates"
            )
        vectors = [pd.Series(row) for row in rows.values()]
        estimates = pd.DataFrame(vectors).set_axis(list(rows))
        same_order = all(vector.index.equals(estimates.columns) for vector in vectors)
    if not 0 < estimates.shape[1] <= MAX_TERMS or not estimates.columns.is_unique:
        raise InputError(
            f"estimates must have 1 to {MAX_TERMS} distinct terms. Pool more one by one, with pool().", "estimates"
        )
    table = pd.DataFrame({term: as_floats(estimates[term], f"Term {term!r}") for term in estimates}, estimates.index)
    if nan_policy == "raise" and (missing := table.isna().sum()).any():
        found = ", ".join(f"{count:,} of {term!r}" for term, count in missing.items() if count)
        raise InputError(f'Estimates are missing: {found}. Pass nan_policy="omit" to pool the others.', "nan_policy")
    if rare := table.columns[table.count() < 2].tolist():
        raise InputError(
            f"Pooling needs at least two studies of each term, and {listing(rare)} has fewer.", "estimates"
        )
    return table, same_order


def _read_covariances(covariances: Any, table: pd.DataFrame, *, same_order: bool) -> Floats:
    """(k, p, p), with 0 for a term that a study lacks."""
    matrices = _by_study(covariances, "covariances")
    named = isinstance(covariances, Mapping)
    if len(matrices) != len(table) or (named and set(matrices) != set(table.index)):
        raise InputError(
            f"covariances must hold one matrix for each study: {listing(table.index.tolist())}.", "covariances"
        )
    if not same_order and not all(isinstance(matrix, pd.DataFrame) for matrix in matrices.values()):
        raise InputError(
            "The studies differ in their terms or the order of them, so each covariance must be a DataFrame.",
            "covariances",
        )
    ordered = [matrices[study] for study in table.index] if named else matrices.values()
    present = table.notna().to_numpy()
    return np.array([_read_matrix(*study, table.columns) for study in zip(ordered, table.index, present, strict=True)])


def _read_matrix(given: Any, study: object, present: Bools, terms: pd.Index[Any]) -> Floats:
    name, p = f"The covariance of study {study!r}", len(terms)
    if isinstance(given, pd.DataFrame):
        given = given.reindex(index=terms, columns=terms)
    if np.shape(given) != (p, p):
        raise InputError(
            f"{name} must be {p} by {p}. From standard errors alone, make it with np.diag(se ** 2).", "covariances"
        )
    pairs = np.outer(present, present)
    matrix = np.where(pairs, as_floats(np.ravel(given), name).reshape(p, p), np.eye(p))
    if np.isnan(matrix).any():
        raise InputError(
            f"{name} has missing values. It needs a row and a column for {listing(terms[present])}.", "covariances"
        )
    sd = np.sqrt(np.diag(matrix).clip(0))
    correlation = matrix / np.outer(sd, sd) if sd.all() else np.zeros((p, p))
    if np.abs(correlation - correlation.T).max() > _SYMMETRIC or np.linalg.eigvalsh(correlation)[0] <= _SINGULAR:
        raise InputError(
            f"{name} is not symmetric and positive definite. Check it, and give it with more digits.", "covariances"
        )
    symmetric: Floats = (matrix + matrix.T) / 2 * pairs
    return symmetric


def _by_study(items: Any, name: str) -> dict[Any, Any]:
    if isinstance(items, Mapping):
        return dict(items)
    if not isinstance(items, list | tuple | np.ndarray):
        raise InputError(f"{name} must be a list, or a mapping by study, not a {type(items).__name__}.", name)
    return dict(enumerate(items, 1))
