"""Two-step pooling: the same terms, estimated in several populations, pooled by random effects."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InputError, listing
from pyimpl.core.results import EstimateTable, Part, RowResult
from pyimpl.core.surv import Surv
from pyimpl.core.types import Column, Floats, NanPolicy
from pyimpl.models.model import Model
from pyimpl.models.predictor import Predictor
from pyimpl.pooling import pool, pool_jointly
from pyimpl.updating.cohort import Cohort
from pyimpl.updating.ensembles import Models, joint_cohort, named_models
from pyimpl.updating.one_step import update
from pyimpl.updating.terms import changeable, joined

_NEW = "new data"
_OTHER_UNIT = 1e6


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PooledModel(RowResult, EstimateTable):
    """The result of `pool_models`, with a row for each term.

    Attributes:
        model: The model with the pooled coefficients.
        sources: The coefficients that were pooled.
        joint: Whether they were pooled all at once.
        method: The estimator of the variance between the sources.
    """

    model: Model
    sources: pd.DataFrame
    joint: bool
    method: str

    def _parts(self) -> Iterable[Part]:
        how = f"{'jointly' if self.joint else 'term by term'} ({self.method})"
        yield f"Coefficients of {len(self.sources)} sources, pooled {how}\nNew data: {self._rows()}"
        yield from (self.table, repr(self.model))


def pool_models(
    models: Models,
    outcome: str | Column | Surv,
    data: pd.DataFrame,
    *,
    joint: bool = False,
    method: Literal["reml", "ml", "dl", "pm", "sj", "fixed"] = "reml",
    ties: Literal["efron", "breslow"] = "efron",
    level: float = 0.95,
    like: Literal["metafor"] | None = None,
    positive: Hashable | None = None,
    nan_policy: NanPolicy = "raise",
) -> PooledModel:
    """Fit the models' terms to the new patients, then pool that fit with the models' coefficients.

    A logistic model's intercept is pooled like any term; a Cox model gets its baseline from the new patients. The
    limits are those of `pool`, which allow for the spread between a few sources being uncertain.

    Parameters:
        models: Models or fits of one kind: a list, or a dict by name.
        outcome: One value per row of `data`, a `Surv`, a column's name, or text such as "Surv(time, status == 2)".
        data: The new patients.
        joint: Term by term this is `metafor::rma`, and needs each model's `se`. Jointly it is `rma.mv` with an
            unstructured covariance between the sources, and needs each model's `covariance`.
        method: The estimator of the variance between the sources, as in `pool`.
        ties: The method for tied events, for a Cox model.
        level: The confidence level.
        like: "metafor" gives its normal limits.
        positive: The event, for a binary outcome that is not 0/1 or boolean.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The pooled model, with a table of its terms.

    Examples:
        >>> from pyimpl import LogisticModel, load_dataset
        >>> coef = {"(Intercept)": -1.2, "log(nodes)": 0.8}
        >>> published = LogisticModel(coef, se=dict.fromkeys(coef, 0.1))
        >>> pool_models([published], "status", load_dataset("gbsg")).model.coef.round(3).to_dict()
        {'(Intercept)': -1.103, 'log(nodes)': 0.695}
    """
    check_choice(joint, (True, False), "joint")
    named = named_models(models, fewest=1)
    if _NEW in named:
        raise InputError(f"{_NEW!r} names the fit to the new patients. Give that model another name.", "models")
    cohort, _ = joint_cohort(named, outcome, data, ties, positive, nan_policy)
    if names := cohort.kind.parameters:
        raise InputError(f"The models have no standard error for {listing(names)}. Use stack_models().", "models")
    aligned = {name: _aligned(name, model, cohort, data, joint=joint) for name, model in named.items()}
    new = update(cohort.model(cohort.predictor, cohort.extra), cohort.outcome, cohort.data, "refit", ties=ties).model
    aligned[_NEW], terms = _aligned(_NEW, new, cohort, data, joint=joint), cohort.predictor.coef.index
    coefs, covariances = ({name: pair[part] for name, pair in aligned.items()} for part in (0, 1))
    sources = pd.DataFrame(coefs, terms).T
    errors = pd.DataFrame({name: np.sqrt(np.diag(matrix)) for name, matrix in covariances.items()}, terms).T
    if (apart := errors.max() > _OTHER_UNIT * errors.min()).any():
        raise InputError(
            f"The standard errors of {listing(terms[apart])} differ between the sources by a factor of over "
            f"{_OTHER_UNIT:g}. Check that all have it in the same unit.",
            "models",
        )
    if joint:
        pooled = pool_jointly(sources, covariances, method=method, level=level, like=like)  # type: ignore[arg-type]
        table, covariance = pooled.to_frame(), pooled.covariance.to_numpy()
    else:
        rows = [pool(sources[term], errors[term], method=method, level=level, like=like).to_frame() for term in terms]
        table = pd.concat(rows).set_axis(terms).drop(columns="n_studies")
        covariance = np.where(np.eye(len(terms)), table["se"].to_numpy() ** 2, np.nan)
    model = cohort.model(Predictor.of(cohort.predictor.design, table["estimate"], covariance), cohort.extra)
    return PooledModel(
        table, model=model, sources=sources, joint=joint, method=method, n=cohort.n, n_omitted=cohort.n_omitted
    )


def _aligned(name: str, model: Model, cohort: Cohort, data: pd.DataFrame, *, joint: bool) -> tuple[Floats, Floats]:
    """A model's coefficients and their covariance, in the order of the cohort's columns."""
    predictor = changeable(model, data)
    # The same column can be spelt in several ways, and a spline with other knots is another column.
    positions = Predictor.of(predictor.design, np.arange(1.0, len(predictor.coef) + 1))
    place = joined([cohort.predictor, positions])[1].values[: len(cohort.old)].astype(int) - 1
    if (place < 0).any():
        raise InputError(
            f"{name} lacks {listing(cohort.predictor.coef.index[place < 0])}. Pooling needs the same terms, reference "
            "levels and knots; stack_models() does not.",
            "models",
        )
    names = predictor.coef.index[place]
    covariance = model.covariance.reindex(names, columns=names).to_numpy()
    if (collinear := predictor.coef[names].isna()).any():
        raise InputError(
            f"There is no estimate of {listing(names[collinear])} from {name}. Leave that term out of all.", "models"
        )
    if np.isnan(covariance if joint else np.diag(covariance)).any():
        needed = "covariance=, or pool term by term" if joint else "se= or covariance="
        raise InputError(
            f"{name} lacks the uncertainty of a coefficient. Build a published model with {needed}.", "models"
        )
    return predictor.coef[names].to_numpy(), covariance
