"""The lasso, ridge regression and their mixtures, with lambda chosen by cross-validation."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from pyimpl.core.columns import (
    as_numbers,
    check_choice,
    check_fraction,
    check_whole,
    distinct_values,
    is_number,
    is_numeric,
)
from pyimpl.core.errors import InputError, listing, warn
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.replicates import check_jobs
from pyimpl.core.surv import Surv
from pyimpl.core.types import Column, Floats, Jobs
from pyimpl.formula.frame import ModelFrame
from pyimpl.lasso.candidates import check_unpenalised, identifiers, penalty_factors, redundant
from pyimpl.lasso.cross_validation import MEASURES
from pyimpl.lasso.family_fits import CoxNetFit, LinearNetFit, LogisticNetFit
from pyimpl.lasso.fit import ElasticNetFit
from pyimpl.lasso.frames import as_table, formula_frame, matrix_frame
from pyimpl.lasso.like_glmnet import GlmnetNet, check_control, import_glmstar
from pyimpl.lasso.linear import Linear
from pyimpl.lasso.paths import Net
from pyimpl.lasso.tuning import Tuning
from pyimpl.regression.cox_fit import Cox
from pyimpl.regression.family import Family
from pyimpl.regression.logistic_fit import Glm

_KINDS: dict[str, tuple[type[Family], type[ElasticNetFit]]] = {
    "logistic": (Glm, LogisticNetFit),
    "cox": (Cox, CoxNetFit),
    "linear": (Linear, LinearNetFit),
}
_MAX_LAMBDAS, _MAX_FOLDS = 10_000, 100_000
# An outcome with so few values may be a binary one with stray codes.
_MOST_CODES = 4


class _Unstated(str):
    """A default that can be told from the same text as an argument, since `like` has another."""


_USUAL_TIES: Any = _Unstated("efron")


def elastic_net(
    formula: Any,
    data: Any,
    alpha: float = 1,
    n_folds: int = 10,
    seed: int | None = None,
    ties: Literal["efron", "breslow"] = _USUAL_TIES,
    like: Literal["glmnet"] | None = None,
    *,
    family: Literal["logistic", "cox", "linear"] | None = None,
    positive: Hashable | None = None,
    weights: str | Column | None = None,
    offset: str | Column | None = None,
    strata: str | Column | None = None,
    cluster: str | Column | None = None,
    folds: str | Column | None = None,
    measure: Literal["deviance", "auc", "class", "mse", "mae", "C"] = "deviance",
    lambdas: Any = None,
    n_lambdas: int = 100,
    lambda_min_ratio: float | None = None,
    penalty_factor: Any = None,
    standardize: bool = True,
    control: Mapping[str, float] | None = None,
    n_jobs: Jobs = None,
) -> ElasticNetFit:
    """Maximise loglik / n - lambda * sum(alpha |b| + (1 - alpha) b^2 / 2) for many lambdas, as `glmnet::cv.glmnet`.

    The lambdas, the standardisation and the folds are glmnet's. Each solution is the optimum, which glmnet's defaults
    stop short of. A constant column, and in a lasso a copy of another, is dropped with a warning.

    Parameters:
        formula: R's formula, which may have `strata()`, `cluster()` and `offset()`. Or a matrix of predictors: a
            DataFrame, whose columns may have any names, or an array.
        data: The patients; or after a matrix, the outcome: one value per row, or a `Surv`. Rows that lack a value are
            dropped with a warning.
        alpha: 1 is the lasso, 0 is ridge regression, and a number between them is a mixture.
        n_folds: The number of folds. With 0 there is no cross-validation, as in `glmnet()`, nor is there for a single
            lambda.
        seed: R's, for the folds.
        ties: The method for tied events. Under `like`, it is "breslow" unless it is given, as in glmnet 5.0;
            with "efron" the digits are not R's, and a warning says so.
        like: "glmnet" stops where glmnet does, with its own solver. It needs the extra `glmnet`.
        family: By default "cox" for a `Surv`, "logistic" for two values, and "linear" for five or more numbers.
        positive: The event, for a binary outcome that is not 0/1 or boolean.
        weights: Case weights: a column's name, or one positive number per row.
        offset: With a matrix: the name of a column, or one number per row, which new rows then have as "offset".
        strata: With a matrix, those of a Cox model, in the same way.
        cluster: The rows that stay in one fold: a column's name, or one label per row. Entry times need it.
        folds: Each row's fold, as `foldid`, in place of `n_folds` and `seed`: a column's name, or one label per row.
        measure: `type.measure`. Besides "deviance": "auc", "class", "mse" or "mae" for a binary outcome, "C" for
            follow-up, and "mse" or "mae" for a numeric outcome.
        lambdas: One or several of your own. By default they fall evenly on the log scale from the least that keeps
            every coefficient at 0, and end early once the deviance has stopped falling.
        n_lambdas: The most that the default sequence has.
        lambda_min_ratio: Its last over its first. By default 0.0001, or 0.01 with more columns than rows.
        penalty_factor: A multiplier of each column's penalty, in order, or in a dict by column or term, where the
            others have 1. With 0 it has no penalty, and with infinity it is left out.
        standardize: Whether the penalty is on the coefficients of columns scaled to a standard deviation of 1. The
            coefficients are in the columns' own units either way.
        control: Under `like`, glmnet's own settings by name: "thresh", "maxit", "dfmax", "pmax", "fdev", "devmax" and
            "mnlam".
        n_jobs: The number of workers, which changes no result.

    Returns:
        The fit at `lambda_min`, with the whole path.

    Examples:
        >>> from pyimpl import load_dataset
        >>> trial = load_dataset("pbc").head(312)
        >>> fit = elastic_net("Surv(time, status == 2) ~ age + log(bili) + albumin + alk.phos + trt", trial, seed=1)
        >>> fit.at("1se").selected
        ['age', 'log(bili)', 'albumin']
    """
    check_choice(like, (None, "glmnet"), "like")
    check_choice(family, (None, *_KINDS), "family")
    check_choice(standardize, (True, False), "standardize")
    check_jobs(n_jobs)
    if not (is_number(alpha) and 0 <= alpha <= 1):
        raise InputError(f"alpha must be a number from 0 (ridge) to 1 (lasso), not {alpha!r}.", "alpha")
    sequence = _sequence(lambdas, n_lambdas, lambda_min_ratio)
    if like:
        import_glmstar()
        sequence |= {"control": check_control({} if control is None else control), "sparse": _is_sparse(formula)}
    elif control is not None:
        raise InputError('control= says where glmnet stops, so it needs like="glmnet".', "control")

    frame, matrix = _frame(formula, data, offset, strata, weights, {"cluster": cluster, "folds": folds})
    kind, options = _kind(frame, family, positive, ties, like)
    outcome = _KINDS[kind][0].of(frame, **options)
    if like and isinstance(frame.response, Surv) and _starts_at_or_before_zero(frame.response):
        raise InputError("glmnet takes only times above 0, and entry times from 0 up. Leave out like=.", "like")
    tuning = _tuning(frame, kind, measure, n_folds, seed, sequence["lambdas"], like)

    factors = penalty_factors(penalty_factor, frame, int(outcome.has_intercept))
    _refuse_identifiers(frame, penalty_factor, factors, like)
    dropped = redundant(frame, factors, standardize=standardize, lasso=alpha == 1, drop=not like)
    net = (GlmnetNet if like else Net)(outcome, frame, float(alpha), factors, tuple(dropped), standardize, **sequence)
    if not (net.factors[net.candidates] > 0).any():
        raise InputError("No column has a penalty, so there is nothing to choose. Use logistic() or cox().", "formula")
    if not like:
        check_unpenalised(net, "penalty_factor" if lambdas is None else "lambdas")
    names = frame.design.names[int(outcome.has_intercept) :]
    fields = {"options": options, "dropped": {names[k]: why for k, why in dropped.items()}, "_matrix": matrix}
    return _KINDS[kind][1]._tuned(net, tuning, n_jobs, **fields)


def _sequence(lambdas: Any, n_lambdas: int, ratio: float | None) -> dict[str, Any]:
    size = check_whole(n_lambdas, "n_lambdas", low=3, high=_MAX_LAMBDAS)
    ratio = None if ratio is None else check_fraction(ratio, "lambda_min_ratio")
    if lambdas is None:
        return {"lambdas": None, "n_lambdas": size, "ratio": ratio}
    if ratio is not None or size != 100:
        raise InputError("Give lambdas, or else n_lambdas and lambda_min_ratio.", "lambdas")
    given = np.sort(as_numbers(lambdas, "lambdas"))[::-1]
    if given[-1] < 0 or len(given) > _MAX_LAMBDAS:
        raise InputError(f"lambdas must be at most {_MAX_LAMBDAS:,} numbers from 0 up.", "lambdas")
    return {"lambdas": given, "n_lambdas": len(given), "ratio": None}


def _is_sparse(x: object) -> bool:
    if isinstance(x, pd.DataFrame):
        return all(isinstance(kind, pd.SparseDtype) for kind in x.dtypes)
    return bool(issparse(x))


def _frame(
    formula: Any, data: Any, offset: Any, strata: Any, weights: Any, groups: Mapping[str, Any]
) -> tuple[ModelFrame, list[str] | None]:
    """The rows, and the names of a matrix's columns."""
    if not isinstance(formula, str):
        if strata is not None and not isinstance(data, Surv):
            raise InputError("strata= is for a Cox model, whose outcome is a Surv.", "strata")
        frame = matrix_frame(formula, data, offset=offset, strata=strata, weights=weights, groups=groups)
        return frame, list(as_table(formula).columns)
    for name in (name for name, given in (("offset", offset), ("strata", strata)) if given is not None):
        raise InputError(f"{name}= is for a matrix. Write {name}() in the formula.", name)
    survival = "Surv(" in formula.partition("~")[0].replace(" ", "")
    frame = formula_frame(formula, data, survival=survival, weights=weights, groups=groups)
    if frame.through_origin and not survival:
        raise InputError("An elastic net needs its intercept, which has no penalty. Leave out the 0 or -1.", "formula")
    return frame, None


def _kind(
    frame: ModelFrame, family: str | None, positive: Hashable | None, ties: str, like: str | None
) -> tuple[str, dict[str, Any]]:
    """The name of the family, and its options."""
    response = frame.response
    if isinstance(response, Surv):
        kind = "cox"
    elif isinstance(response, pd.DataFrame) or family == "logistic":
        kind = "logistic"
    else:
        is_binary = positive is not None or not is_numeric(response) or response.nunique() <= 2
        kind = "logistic" if is_binary and family != "linear" else "linear"
        if family is None and kind == "linear" and response.nunique() <= _MOST_CODES:
            raise InputError(
                f"As a binary outcome, {frame.response_label} must have two values, but has "
                f'{listing(distinct_values(response))}. Recode it; or to predict its mean, pass family="linear".',
                "family",
            )
    if family not in (None, kind):
        raise InputError(f"family={family!r} does not suit the outcome {frame.response_label}.", "family")
    if positive is not None and kind != "logistic":
        raise InputError("positive= is for a binary outcome.", "positive")
    check_choice(ties, ("efron", "breslow"), "ties")
    if kind == "cox":
        if like and ties is not _USUAL_TIES and ties == "efron":
            warn(
                "With Efron's ties, glmstar stops at other points than glmnet 5.0, so this fit has only the first two "
                "digits or so of R's. Breslow's ties, which are glmnet's default, give them all."
            )
        return kind, {"ties": "breslow" if like and ties is _USUAL_TIES else str(ties)}
    return kind, {"positive": positive, "link": "logit"} if kind == "logistic" else {}


def _starts_at_or_before_zero(surv: Surv) -> bool:
    return bool(surv.raw_time.min() <= 0 or (surv.raw_entry is not None and surv.raw_entry.min() < 0))


def _tuning(
    frame: ModelFrame, kind: str, measure: str, n_folds: int, seed: int | None, lambdas: Floats | None, like: str | None
) -> Tuning:
    check_choice(measure, MEASURES[kind], "measure")
    given, seed = "folds" in frame.groups, RandomStream(seed).seed
    if check_whole(n_folds, "n_folds", low=0, high=_MAX_FOLDS) in (1, 2):
        raise InputError(f"n_folds must be 3 or more, or 0 for no cross-validation, not {n_folds}.", "n_folds")
    if given and not n_folds:
        raise InputError("folds= asks for cross-validation, and n_folds=0 for none. Leave one out.", "folds")
    single = lambdas is not None and len(lambdas) == 1
    if not n_folds or (single and not given):
        return Tuning(kind, measure, 0, None, float(lambdas[0]) if single and lambdas is not None else None)
    has_entry = isinstance(frame.response, Surv) and frame.response.entry is not None
    if has_entry and not (given or like or "cluster" in frame.groups):
        raise InputError(
            "With entry times a patient may have several rows, which must stay in one fold. Give each row's patient as "
            "cluster=; or if each row is one patient, cluster=data.index.",
            "cluster",
        )
    n_folds = frame.groups["folds"].nunique() if given else n_folds
    if like and measure == "auc" and len(frame.x) < 10 * n_folds:
        warn("With under 10 rows in a fold, glmnet takes the deviance in place of the AUC, and so does this fit.")
        measure = "deviance"
    return Tuning(kind, measure, n_folds, None if given else seed, "min")


def _refuse_identifiers(frame: ModelFrame, given: Any, factors: Floats, like: str | None) -> None:
    """One that is left out by its penalty factor does no harm, and one that is named there is meant."""
    columns = frame.design.columns[frame.x.shape[1] - len(factors) :]
    vouched = {column.term for column, factor in zip(columns, factors, strict=True) if factor == np.inf}
    if found := identifiers(frame, vouched | set(given.keys() if isinstance(given, Mapping | pd.Series) else ())):
        message = f"{listing(found)} looks like an identifier of the rows, which no new patient would share."
        if like:
            warn(message)
            return
        remedy = f"Leave it out; or if it is a predictor, say so with penalty_factor={{{found[0]!r}: 1}}."
        raise InputError(f"{message} {remedy}", "formula")
