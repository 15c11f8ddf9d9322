"""The error of each lambda in rows that were held out, by the measures of `cv.glmnet`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from scipy import special

from pyimpl.core.replicates import in_order
from pyimpl.core.types import Bools, Floats, Ints, Jobs
from pyimpl.kernels.binomial import Binomial
from pyimpl.kernels.pairs import LatePairs, Pairs
from pyimpl.kernels.partial_likelihood import relative_hazard
from pyimpl.kernels.predictors import linear_predictor
from pyimpl.lasso.like_glmnet import GlmnetNet
from pyimpl.lasso.losses import CoxDeviance
from pyimpl.lasso.paths import Net, NetPath
from pyimpl.regression.cox_fit import Cox

# With fewer rows than this in a fold, the spread of the error is taken between rows.
_FEWEST_IN_FOLD = 3


class FoldMeasure(NamedTuple):
    """`of_rows` gives each row's error from its outcome and linear predictor. Other measures are of a whole fold."""

    title: str
    of_rows: Callable[[Floats, Floats], Floats] | None = None
    ranks: bool = False


def _binomial_deviance(y: Floats, eta: Floats) -> Floats:
    """As in glmnet, no row can cost more than a risk of 1e-5 for what happened."""
    risk = special.expit(eta).clip(1e-5, 1 - 1e-5)
    deviance: Floats = -2 * (y * np.log(risk) + (1 - y) * np.log(1 - risk) + special.entr(y) + special.entr(1 - y))
    return deviance


def _squared(y: Floats, eta: Floats) -> Floats:
    return (y - eta) ** 2


# glmnet adds the errors of both classes, so its squared error is twice the Brier score.
MEASURES = {
    "logistic": {
        "deviance": FoldMeasure("Binomial deviance", _binomial_deviance),
        "auc": FoldMeasure("AUC", ranks=True),
        "class": FoldMeasure("Misclassification error", lambda y, eta: np.where(special.expit(eta) > 0.5, 1 - y, y)),
        "mse": FoldMeasure("Mean squared error", lambda y, eta: 2 * (y - special.expit(eta)) ** 2),
        "mae": FoldMeasure("Mean absolute error", lambda y, eta: 2 * np.abs(y - special.expit(eta))),
    },
    "cox": {"deviance": FoldMeasure("Partial likelihood deviance"), "C": FoldMeasure("Harrell's C", ranks=True)},
    "linear": {
        "deviance": FoldMeasure("Mean squared error", _squared),
        "mse": FoldMeasure("Mean squared error", _squared),
        "mae": FoldMeasure("Mean absolute error", lambda y, eta: np.abs(y - eta)),
    },
}


@dataclass(frozen=True, eq=False)
class ErrorCurve:
    """The mean over the folds at each lambda of a path, and its standard error. NaN if under two folds have a value."""

    mean: Floats
    se: Floats
    ranks: bool

    def best(self, rule: str) -> int:
        """The position of the largest lambda that is best, or within one standard error of the best."""
        error = -self.mean if self.ranks else self.mean
        best = int(error.argmin())
        return best if rule == "min" else int((error <= error[best] + self.se[best]).argmax())


def cross_validate(
    net: Net, counts: Floats, folds: Ints, measure: FoldMeasure, n_jobs: Jobs = 1
) -> Iterator[tuple[NetPath, ErrorCurve]]:
    """For each line of counts (B, n), its path and the errors along it. A row's copies share its fold (n,)."""
    plans = [_fittable_folds(net, line, folds) for line in counts]
    lines = (
        line * (folds != fold) for line, labels in zip(counts, plans, strict=True) for fold in [-1, *labels.tolist()]
    )
    paths = follow(net, lines, n_jobs)
    for line, labels in zip(counts, plans, strict=True):
        whole = next(paths)
        held_out = (folds == fold for fold in labels)
        yield whole, _curve(net, line, whole.lambdas, zip(held_out, islice(paths, len(labels)), strict=True), measure)


def held_out_predictors(net: Net, folds: Ints, lambdas: Floats) -> Floats:
    """(rows, lambdas), with any offset. glmnet leaves out that of a Cox model."""
    eta, parts = np.full((len(folds), len(lambdas)), np.nan), [folds == fold for fold in np.unique(folds)]
    for rows, path in zip(parts, follow(net, (1.0 * ~rows for rows in parts)), strict=True):
        if len(path.lambdas):
            eta[rows] = _eta(net, rows, path.between(lambdas))
    return eta if isinstance(net, GlmnetNet) and net.family.survival else eta + net.frame.offset[:, None]


def assessed(net: Net, coef: Floats, measures: Mapping[str, FoldMeasure]) -> dict[str, float]:
    """Each measure of one line of coefficients (1, p) in all of a net's rows. A Cox model's deviance is their sum."""
    family, counts, eta = net.family, np.ones(len(net.frame.x)), _eta(net, slice(None), coef)

    def of(measure: FoldMeasure) -> Floats:
        if measure.ranks:
            return _concordance(net, counts, counts > 0, coef)
        if measure.of_rows is not None:
            errors = measure.of_rows(family.outcome[:, None].astype(float), eta)
            return np.average(errors, axis=0, weights=net.frame.weights)
        centred = eta - eta.mean()
        return CoxDeviance(_scoring(net), counts)(centred, relative_hazard(centred)) / float(net.frame.weights.mean())

    return {name: float(of(measure)[0]) for name, measure in measures.items()}


def follow(net: Net, lines: Iterator[Floats], n_jobs: Jobs = 1) -> Iterator[NetPath]:
    """The path of each line of counts, in batches that do not depend on the number of workers."""
    batches = map(np.array, iter(lambda: list(islice(lines, net.batch)), []))
    return chain.from_iterable(in_order(net.paths, batches, n_jobs))


def _fittable_folds(net: Net, counts: Floats, folds: Ints) -> Ints:
    """The folds that have rows, and leave rows that can be fitted."""
    labels = np.unique(folds[counts > 0])
    reasons = (net.family.why_unfit((counts * (folds != fold))[None]) for fold in labels)
    return labels[[not any(unfit[0] for unfit in found.values()) for found in reasons]]


def _curve(
    net: Net, counts: Floats, lambdas: Floats, folds: Iterator[tuple[Bools, NetPath]], measure: FoldMeasure
) -> ErrorCurve:
    family, weights = net.family, net.family.weighted(counts)
    of_fold = partial(_concordance, net, counts) if measure.ranks else None
    if isinstance(family, Cox) and not measure.ranks:
        family = _scoring(net)
        of_fold = partial(_added_deviance, net, family, CoxDeviance(family, counts), counts)
    errors, sizes = list[Floats](), list[Floats]()
    with np.errstate(all="ignore"):
        for held_out, path in folds:
            if not (len(path.lambdas) and len(lambdas)):
                continue
            rows, coef = held_out & (counts > 0), path.between(lambdas)
            if of_fold is not None:
                errors.append(of_fold(rows, coef)[None])
                sizes.append(np.array([counts[rows] @ net.frame.weights[rows]]))
            elif measure.of_rows is not None:
                eta = _eta(net, rows, coef) + net.frame.offset[rows, None]
                errors.append(measure.of_rows(family.outcome[rows, None].astype(float), eta))
                sizes.append(weights[rows])
        if of_fold is None and counts.sum() >= _FEWEST_IN_FOLD * len(errors):
            errors = [(size @ error)[None] / size.sum() for error, size in zip(errors, sizes, strict=True)]
            sizes = [size.sum(keepdims=True) for size in sizes]
        return ErrorCurve(*_pooled(errors, sizes, len(lambdas), isinstance(net, GlmnetNet)), measure.ranks)


def _scoring(net: Net) -> Cox:
    """glmnet 5.0 takes Breslow's deviance, whichever ties it fitted."""
    family = net.family
    assert isinstance(family, Cox)
    if not isinstance(net, GlmnetNet):
        return family
    return Cox(family.outcome, family.weights, family.stratum, "breslow", "cph")


def _pooled(errors: Sequence[Floats], sizes: Sequence[Floats], size: int, like_glmnet: bool) -> tuple[Floats, Floats]:
    """A fold with no pairs has no concordance. glmnet still counts it in the standard error."""
    values, weights = np.concatenate([np.empty((0, size)), *errors]), np.concatenate([np.empty(0), *sizes])
    known = np.isfinite(values).all(axis=1)
    if known.sum() < 2:
        return np.full(size, np.nan), np.full(size, np.nan)
    mean = np.average(values[known], axis=0, weights=weights[known])
    variance = np.average((values[known] - mean) ** 2, axis=0, weights=weights[known])
    return mean, np.sqrt(variance / ((len(values) if like_glmnet else known.sum()) - 1))


def _eta(net: Net, rows: Bools | slice, coef: Floats) -> Floats:
    """Without any offset, (rows, lambdas)."""
    used = coef.any(axis=0)
    eta: Floats = (
        net.frame.x[rows] @ coef.T if 2 * used.sum() > used.size else net.frame.x[:, used][rows] @ coef.T[used]
    )
    return eta


def _added_deviance(net: Net, family: Cox, of_all: CoxDeviance, counts: Floats, rows: Bools, coef: Floats) -> Floats:
    """What a fold adds to the deviance of the others, for each unit of weight (Verweij and van Houwelingen 1993)."""
    eta = _eta(net, slice(None), coef)
    eta += net.frame.offset[:, None]
    eta -= eta.mean(axis=0)
    hazard = relative_hazard(eta)
    added = of_all(eta, hazard) - CoxDeviance(family, counts * ~rows)(eta, hazard)
    return added / float(family.weighted(counts)[rows].sum())


def _concordance(net: Net, counts: Floats, rows: Bools, coef: Floats) -> Floats:
    """For follow-up, glmnet leaves out the offset, and compares rows across strata."""
    family, frame, used = net.family, net.frame, coef.any(axis=0)
    score, weights = linear_predictor(frame.x[rows][:, used], coef[:, used]), family.weighted(counts)[rows]
    if isinstance(family, Binomial):
        event, y = np.arange(2 * len(weights)) < len(weights), family.y[rows]
        score = np.tile(score + frame.offset[rows], 2)
        return Pairs(1.0 - event, event).harrell(score, np.append(weights * y, weights * (1 - y))[None])
    surv, stratum = family.outcome[rows], None
    if not isinstance(net, GlmnetNet):
        score, stratum = score + frame.offset[rows], frame.stratum[rows] if frame.design.strata else None
    if surv.entry is None:
        return Pairs(surv.time, surv.event, stratum).harrell(score, weights[None])
    return LatePairs(surv.time, surv.event, surv.entry, stratum).harrell(score, weights[None])
