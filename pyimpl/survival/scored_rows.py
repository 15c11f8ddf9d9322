"""What a concordance is computed from: follow-up and scores as given, or the rows and predictors of fits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_series, labelled_like
from pyimpl.core.errors import InputError, listing, plural
from pyimpl.core.inputs import survival_rows
from pyimpl.core.small_samples import effective_size
from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Column, Floats, Ints, NanPolicy

if TYPE_CHECKING:
    from pyimpl.regression.fit import Fit

# Linear predictors that differ by no more than this share of the largest are equal but for rounding.
_ROUNDING = 1e-14


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Scores rise with risk, and strata and clusters are numbered from 0. Without `follow_up`, times are grades."""

    surv: Surv
    scores: list[Floats]
    weights: Floats
    stratum: Ints | None
    cluster: Ints | None
    n_omitted: int
    follow_up: bool = True

    def by_cluster(self, values: Floats) -> Floats:
        return values if self.cluster is None else np.bincount(self.cluster, values).astype(np.float64)

    def sizes(self, pairs: Floats, case: Bools) -> tuple[Floats, Floats]:
        """The effective numbers (1,) of rows, or clusters, on each side of the `pairs` (n,) that each row is in."""
        binary = not (self.follow_up or case.all())
        sizes = [effective_size(self.by_cluster(pairs * side)) for side in (case, ~case if binary else True)]
        first, second = np.array(sorted(sizes) if binary else sizes)[:, None]
        return first, second


def is_fit(given: object) -> TypeGuard[Fit]:
    # Formulas take long to import, which those who pass a Surv need not wait for.
    if isinstance(given, Surv):
        return False
    from pyimpl.regression.fit import Fit

    return isinstance(given, Fit)


def of_scores(
    surv: Any, scores: Mapping[str, Column | None], design: Mapping[str, Column | None], nan_policy: NanPolicy
) -> ScoredRows:
    """`design` has the strata, weights and cluster, each of which may be None."""
    if isinstance(surv, Surv) and (lacking := [name for name, score in scores.items() if score is None]):
        raise InputError(f"With a Surv, give each row's score in {lacking[0]}=. Or pass fits instead.", lacking[0])
    given = {name: c if name == "weights" else _codes(c, name) for name, c in design.items() if c is not None}
    rows = survival_rows(surv, {**scores, **given}, nan_policy=nan_policy, takes_entry=True)
    weights = rows.columns.get("weights", np.ones(rows.n))
    if negative := int((weights < 0).sum()):
        raise InputError(f"weights has {plural(negative, 'negative value')}. Weights must be 0 or more.", "weights")
    stratum, cluster = (rows.columns[name].astype(np.intp) if name in given else None for name in ("strata", "cluster"))
    return ScoredRows(rows.outcome, [rows.columns[name] for name in scores], weights, stratum, cluster, rows.n_omitted)


def of_fits(fits: Sequence[Any], others: Mapping[str, object], horizon: float | None) -> ScoredRows:
    """`others` are the options that a fit answers for itself."""
    if not all(map(is_fit, fits)):
        raise InputError("A fit can only be compared with another fit. Pass two fits, or a Surv and two scores.", "a")
    for name, value in others.items():
        if value is not None:
            raise InputError(f"A fit brings its own rows, so it takes no {name}=. Name any other option.", name)
    if any(fit.is_pooled for fit in fits):
        raise InputError("A pooled fit has other rows in each imputation. Pass the risks of each to evaluate().")
    first, last = _of_fit(fits[0]), _of_fit(fits[-1])
    if horizon is not None and not fits[0].family.survival:
        raise InputError("horizon= is for a survival outcome, which this fit does not have. Leave it out.", "horizon")
    for name in first:
        if not np.array_equal(first[name], last[name]):
            raise InputError(f"The fits have different {name}. Concordances can only be compared on the same pairs.")
    (time, event), stratum, cluster = first["outcomes"], first["strata"], first["clusters"]
    competing = fits[0].family.competing_risks
    return ScoredRows(
        fits[0].outcome if competing else Surv(time - min(time.min(), 0), event, entry=first["entry times"]),
        [_with_ties(_score(fit, horizon)) for fit in fits],
        first["weights"],
        stratum if stratum.any() else None,
        cluster,
        fits[0].n_omitted,
        fits[0].family.survival,
    )


def _score(fit: Fit, horizon: float | None) -> Floats:
    """Where a risk rests on several linear predictors, the order of the patients changes with time."""
    if len(fit.parts) == 1:
        return fit.family.direction * fit.linear_predictor().to_numpy()
    if horizon is None:
        raise InputError("This fit ranks patients by their risk at one time. Give that as horizon=.", "horizon")
    if short := fit.short_strata(horizon):
        raise InputError(f"Follow-up ends before {horizon:g} in the stratum {listing(short)}.", "horizon")
    return np.asarray(fit.predict(horizon=horizon))


def _of_fit(fit: Fit) -> dict[str, Any]:
    frame, cluster = fit.frame, fit.frame.groups.get("cluster")
    return {
        "rows": frame.index,
        "outcomes": np.array(fit.family.ranking(), dtype=np.float64),
        "entry times": fit.entry,
        "weights": frame.weights,
        "strata": pd.factorize(frame.stratum)[0],
        "clusters": None if cluster is None else pd.factorize(cluster)[0],
    }


def _with_ties(score: Floats) -> Floats:
    """Ranks, in which rows with the same predictors tie, in whatever order their terms were summed."""
    values, step = np.unique(score, return_inverse=True)
    return np.append(0.0, np.cumsum(np.diff(values) > _ROUNDING * np.abs(values).max()))[step]


def _codes(labels: Column, name: str) -> Column:
    """Labels as numbers, NaN where missing, under the same index."""
    codes = pd.factorize(as_series(labels, name))[0]
    return labelled_like(np.where(codes < 0, np.nan, codes), labels)
