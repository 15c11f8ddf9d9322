"""Bayesian dynamic logistic regression: coefficients that drift, updated batch by batch."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import as_series, check_choice, check_fraction, is_number, split_rows
from pyimpl.core.errors import InputError
from pyimpl.core.inputs import as_binary, complete_rows
from pyimpl.core.progress import report
from pyimpl.core.results import Part, RowResult
from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Column, Floats, Ints, NanPolicy
from pyimpl.formula.frame import column_of
from pyimpl.kernels.newton import Derivatives, Point, Rule, maximise
from pyimpl.kernels.objectives import ByLine, step_below
from pyimpl.kernels.penalty import Penalised
from pyimpl.models.model import LogisticModel, Model
from pyimpl.models.predictor import Predictor
from pyimpl.regression.estimates import coefficient_table
from pyimpl.regression.fit import Fit
from pyimpl.updating.cohort import read_outcome
from pyimpl.updating.kinds import as_model, kind_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_TUNED, _TIE = 10, 1e-12
# A step of this size leaves an error of about its square.
_RULE = Rule(step_below(1e-5))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DynamicLogistic(RowResult):
    """The result of `dynamic_logistic`.

    Attributes:
        model: The last one, with its covariance. Pass it back in with the next batch.
        coef: The posterior modes, with a row for each batch.
        se: Their standard deviations.
        forgetting: The factors that were used.
        risk: Each row's, from the batches before its own, and so fit to be scored.
        like: The package that was followed, if any.
    """

    model: LogisticModel
    coef: pd.DataFrame
    se: pd.DataFrame
    forgetting: pd.DataFrame
    risk: pd.Series[float]
    like: str | None

    def to_frame(self, *, level: float = 0.95) -> pd.DataFrame:
        """The path of the coefficients.

        Parameters:
            level: The confidence level.

        Returns:
            By batch and term: the posterior mode, its standard deviation and its limits.
        """
        index = pd.MultiIndex.from_product([self.coef.index, self.coef.columns], names=["batch", "term"])
        coef, se = (pd.Series(table.to_numpy().ravel(), index) for table in (self.coef, self.se))
        return coefficient_table(coef, se, check_fraction(level, "level"))[["estimate", "se", "lower", "upper"]]

    def plot(self, ax: Axes | None = None, *, term: str | None = None) -> Axes:
        """A coefficient after each batch, with its 95% limits.

        Parameters:
            ax: The axes to draw on. By default, new ones.
            term: By default, the first.

        Returns:
            The axes.
        """
        from pyimpl.plots.updating import plot_coefficient

        check_choice(term := term or self.coef.columns[0], self.coef.columns, "term")
        return plot_coefficient(pd.DataFrame(self.to_frame().xs(term, level="term")), ax, "Batch", term, points=False)

    def _parts(self) -> Iterable[Part]:
        like = f", like {self.like}" if self.like else ""
        yield f"Dynamic logistic regression{like}: {len(self.coef):,} updates from {self._rows()}"
        yield from ("After the last:", self.model.to_frame())


def dynamic_logistic(
    model: LogisticModel | Fit,
    outcome: str | Column,
    data: pd.DataFrame,
    batch: str | Column | None = None,
    *,
    forgetting: float = 0.99,
    tune: bool = False,
    like: Literal["dma"] | None = None,
    positive: Hashable | None = None,
    nan_policy: NanPolicy = "raise",
) -> DynamicLogistic:
    """Update a model's coefficients with each batch in turn (McCormick et al., Biometrics 2012).

    Before each batch the covariance is divided by `forgetting`; after it, the posterior is the normal at its mode.

    Parameters:
        model: A logistic model or fit, whose coefficients and `covariance` (or `se`) are the first prior.
        outcome: One binary value per row of `data`, or a column's name.
        data: The new patients.
        batch: A column's name or one label per row, taken in increasing order. By default each row is a batch, in the
            order given.
        forgetting: Above 0, and at most 1, which forgets nothing.
        tune: Whether a batch forgets only if that makes it more probable.
        like: "dma" follows that package: it takes one Newton step toward the mode, inflates the variances but not the
            covariances (so shifting a covariate changes its predictions), and tunes each coefficient apart.
        positive: The event, for a binary outcome that is not 0/1 or boolean.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The coefficients after each batch, and the last model.

    Examples:
        >>> from pyimpl import load_dataset, logistic
        >>> cohort = load_dataset("rotterdam")
        >>> early, late = cohort[cohort.year < 1986], cohort[cohort.year >= 1986]
        >>> result = dynamic_logistic(logistic("death ~ nodes", early), "death", late, "year", forgetting=0.5)
        >>> result.model.coef.round(2).to_dict()
        {'(Intercept)': -1.28, 'nodes': 0.15}
    """
    check_choice(like, (None, "dma"), "like")
    check_choice(tune, (True, False), "tune")
    if not (is_number(forgetting) and 0 < forgetting <= 1):
        raise InputError(
            f"forgetting must be above 0 and at most 1 (which forgets nothing), not {forgetting!r}.", "forgetting"
        )
    original, outcome = as_model(model), read_outcome(outcome, data)
    if kind_of(original).options.get("link") != "logit" or isinstance(outcome, Surv):
        raise InputError("This needs a logistic model with the logit link, and a binary outcome.", "model")
    predictor, (mean, covariance) = original.predictor.settled(data), _prior(original)
    x, offset, _ = predictor.columns(data)
    # A batch may have one class only, and so may all of them.
    y = as_binary(outcome, "outcome", positive)
    labels = as_series(np.arange(len(data)) if batch is None else column_of(data, batch, "batch"), "batch")
    predictors = np.isnan(x).any(axis=1) | np.isnan(offset)
    missing = {"outcome": np.isnan(y), "the predictors": predictors, "batch": labels.isna().to_numpy()}
    kept = complete_rows(missing, nan_policy)
    if batch is not None and pd.api.types.infer_dtype(labels) == "string":
        raise InputError("batch is text, which has no order in time. Give numbers, dates or a categorical.", "batch")
    x, offset, y = x[kept], offset[kept], y[kept] == 1
    batches = pd.factorize(labels[kept], sort=True)[1]
    factors = _factors(float(forgetting), len(mean), tune=tune, apart=like is not None)
    path, risk = np.empty((3, len(batches), len(mean))), np.empty(len(x))
    for done, rows in enumerate(split_rows(labels[kept], "batch")):
        report("Updating", done, len(batches))
        risk[rows] = special.expit(x[rows] @ mean + offset[rows])
        inflation = np.where(np.eye(len(mean)), 1 / factors[:, None], 1) if like else 1 / factors[:, None]
        try:
            with np.errstate(over="raise", invalid="raise"):
                found = _posterior(mean, covariance * inflation, x[rows], y[rows], offset[rows], one_step=bool(like))
        except (FloatingPointError, np.linalg.LinAlgError):
            raise InputError(
                f"By the batch {batches[done]}, too much is forgotten for the coefficients to be estimated. Raise "
                "forgetting=, or use larger batches.",
                "forgetting",
            ) from None
        modes, spreads, evidence = found
        # Forgetting the coefficient of a column of zeros changes nothing, and rounding must not decide for it.
        best = (evidence >= evidence.max() - _TIE).argmax()
        mean, covariance = modes[best], spreads[best]
        path[:, done] = mean, np.sqrt(np.diag(covariance)), factors[best]
    coef, se, used = (pd.DataFrame(values, pd.Index(batches, name="batch"), predictor.coef.index) for values in path)
    final = LogisticModel(Predictor.of(predictor.design, mean, covariance))
    risks, n_omitted = pd.Series(risk, data.index[kept], name="risk"), int((~kept).sum())
    return DynamicLogistic(
        model=final, coef=coef, se=se, forgetting=used, risk=risks, like=like, n=len(risk), n_omitted=n_omitted
    )


def _prior(model: Model) -> tuple[Floats, Floats]:
    """Standard errors alone make the coefficients independent."""
    se, covariance = model.se.to_numpy(), model.covariance.fillna(0).to_numpy()
    if not (se > 0).all() or np.linalg.eigvalsh(covariance / np.outer(se, se)).min() <= 0:
        raise InputError(
            "The prior is the model's covariance, which must be known and positive definite. Build the model with "
            "covariance= or se=, and without collinear terms.",
            "model",
        )
    return model.predictor.values, covariance


def _factors(forgetting: float, p: int, *, tune: bool, apart: bool) -> Floats:
    """The forgetting factors to choose among, (choices, p)."""
    if not tune:
        return np.full((1, p), forgetting)
    if not apart:
        return np.repeat([[1.0], [forgetting]], p, axis=1)
    if p > _MAX_TUNED:
        raise InputError(f'like="dma" tries 2^p factors, so it tunes up to {_MAX_TUNED} coefficients, not {p}.', "tune")
    return np.array(list(itertools.product([1.0, forgetting], repeat=p)))


def _posterior(
    mean: Floats, priors: Floats, x: Floats, y: Bools, offset: Floats, *, one_step: bool
) -> tuple[Floats, Floats, Floats]:
    """For each prior covariance (K, p, p): the mode, its covariance, and Laplace's log probability of the batch.

    The unknown is the change in units in which the information at the start is 1, so that no scale costs digits.
    """
    root, start, sign = np.linalg.cholesky(priors), x @ mean + offset, np.where(y, 1, -1)
    z = x @ root * np.sqrt(special.expit(start) * special.expit(-start))[:, None]
    to_prior = np.linalg.inv(np.linalg.cholesky(np.eye(len(mean)) + z.mT @ z)).mT
    z = x @ (root := root @ to_prior)

    def at(change: Floats, lines: Ints) -> Point:
        own = z[lines]
        eta = start + (own @ change[..., None])[..., 0]

        def derivatives() -> Derivatives:
            risk = special.expit(eta)
            return Derivatives(((y - risk)[:, None] @ own)[:, 0], own.mT @ (own * (risk * (1 - risk))[..., None]))

        return Point(special.log_expit(sign * eta).sum(axis=1), derivatives)

    change: Floats
    spread: Floats
    # In these units, Newton's first step is the score.
    objective, change = Penalised(ByLine(at, np.arange(len(z))), to_prior.mT @ to_prior), (y - special.expit(start)) @ z
    if one_step:
        spread, loglik = np.eye(len(mean)), objective.at(change).loglik
    else:
        found = maximise(objective, np.where(np.abs(change).max() < 1, change, 0), _RULE)
        if not found.converged.all() or np.isinf(found.last_step).any():
            raise np.linalg.LinAlgError
        change, spread, loglik = found.coef, found.covariance, found.loglik
    covariance, volume = root @ spread @ root.mT, np.linalg.slogdet(to_prior @ spread @ to_prior.mT)[1]
    return mean + (root @ change[..., None])[..., 0], (covariance + covariance.mT) / 2, loglik + volume / 2
