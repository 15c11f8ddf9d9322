"""The choice of a ridge penalty by an information criterion."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InputError, warn
from pyimpl.core.resampling import ones
from pyimpl.core.results import Part, RowResult
from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.newton import Solutions
from pyimpl.regression.fit import Fit, check_fit
from pyimpl.regression.recipes import Recipe, Repeated
from pyimpl.regression.ridge import KINDS, Ridge

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CRITERIA = {"aic_c": "corrected AIC", "aic": "AIC", "bic": "BIC"}
_USUAL = tuple(2.0**power for power in range(-1, 11))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PenaltyTrace(RowResult):
    """The result of `pentrace`.

    Attributes:
        fit: The one with the best penalty. It remembers the search, which `validate` and `calibrate` repeat.
        penalty: That penalty, as the option `penalty` takes it.
        table: Each penalty, with its effective `df`, and `aic`, `bic` and `aic_c`. These are on the scale of the
            likelihood ratio, where more is better, and NaN if an estimate is infinite.
    """

    fit: Fit
    penalty: float | dict[str, float]
    table: pd.DataFrame

    def plot(self, ax: Axes | None = None) -> Axes:
        """The three criteria against the effective degrees of freedom and the penalty, with a line at the best.

        Parameters:
            ax: The axes to draw on, by default those of a new figure.

        Returns:
            The axes.
        """
        from pyimpl.plots.penalties import plot_criteria

        criteria = self.table.set_index("df")[list(_CRITERIA)].rename(columns=_CRITERIA)
        penalties = self.table["penalty"].tolist() if isinstance(self.penalty, float) else None
        return plot_criteria(criteria, self.fit.effective_df, str(self.fit.penalty or "No penalty"), penalties, ax)

    def _parts(self) -> Iterable[Part]:
        yield from (f"{self.fit.recipes[-1]}, in {self._rows()}:", self.table)
        yield f"Best: {self.fit.penalty or 'no penalty'}, with {self.fit.effective_df:.4g} effective df"


@dataclass(frozen=True)
class _PenaltySearch(Recipe):
    """`kinds` are those that were named, if any."""

    grid: tuple[Ridge, ...]
    kinds: tuple[str, ...]
    criterion: str
    penalises = True

    def __str__(self) -> str:
        return f"Penalty chosen among {len(self.grid)} by {_CRITERIA[self.criterion]}"

    def apply(self, fit: Fit) -> Fit:
        return self.result(fit).fit

    def repeat(self, source: Fit, counts: Floats, used: Bools) -> Repeated:
        fits, columns = self._trace(source, counts, used)
        merit = np.nan_to_num(columns[self.criterion], nan=-np.inf)
        chosen = fits.take(merit.argmax(axis=0) * len(counts) + np.arange(len(counts)))
        return Repeated(replace(chosen, converged=np.isfinite(merit.max(axis=0))), used)

    def result(self, fit: Fit) -> PenaltyTrace:
        _, columns = self._trace(fit, ones(fit.n), np.ones((1, fit.frame.x.shape[1]), dtype=bool))
        amounts = pd.DataFrame(map(asdict, self.grid))
        amounts = amounts[list(self.kinds)] if self.kinds else pd.DataFrame({"penalty": amounts["simple"]})
        table = amounts.assign(**{name: values[:, 0] for name, values in columns.items()})
        if table[self.criterion].isna().all():
            raise InputError(
                "None of these penalties gives finite estimates and a criterion. Try larger ones.", "penalty"
            )
        best = int(table[self.criterion].argmax())
        ridge = self.grid[best]
        if not self.kinds and 0 < best == len(table) - 1:
            warn(f"The best penalty is the largest that was tried, {ridge.simple:g}. A larger one may be better.")
        options = {name: value for name, value in fit.options.items() if name != "penalty"}
        options |= {"penalty": ridge} if any(asdict(ridge).values()) else {}
        return PenaltyTrace(
            fit=replace(fit, options=options, infinite=(), init=None, max_iterations=None)
            .on_frame(fit.frame)
            .made_by(self, fit),
            penalty={kind: getattr(ridge, kind) for kind in self.kinds} or ridge.simple,
            table=table,
            n=fit.n,
            n_omitted=fit.n_omitted,
        )

    def _trace(self, fit: Fit, counts: Floats, used: Bools) -> tuple[Solutions, dict[str, Floats]]:
        """The fits, one penalty after the other, and the columns of the table, (penalties, B)."""
        family, frame, fits, spent = fit.family, fit.frame, list[Solutions](), []
        predictors = self.grid[0].predictors(family, frame)
        predictors = predictors if used.all() else predictors.only(used)
        for ridge in self.grid:
            # lrm stops short of the maximum, so its digits need its start.
            warm = (
                fits
                and fit.like != "lrm"
                and not (fits[-1].diverging.any() or (fits[-1].aliased[:, : used.shape[1]] & used).any())
            )
            fits.append(ridge.solve(family, frame, predictors, counts, **({"start": fits[-1].coef} if warm else {})))
            spent.append(ridge.spent(frame, fits[-1]))
        first, n = fit.n_intercepts, counts.sum(axis=1)
        null = family.solve(frame.x[:, :first], counts, offset=frame.offset).loglik
        ratio = np.array([np.where(own.diverging, np.nan, 2 * (own.loglik - null)) for own in fits])
        df = np.array([(~own.aliased[:, first : used.shape[1]]).sum(axis=1) for own in fits]) - np.array(spent)
        corrected = ratio - 2 * df * n / np.where(n > df + 1, n - df - 1, np.nan)
        return Solutions.joined(fits), {
            "df": df,
            "aic": ratio - 2 * df,
            "bic": ratio - df * np.log(n),
            "aic_c": corrected,
        }


def pentrace(
    fit: Fit,
    penalty: Sequence[float] | Mapping[str, float | Sequence[float]] | None = None,
    *,
    criterion: Literal["aic_c", "aic", "bic"] = "aic_c",
) -> PenaltyTrace:
    """Fit a model with each of some ridge penalties, and keep the best, as `rms::pentrace`.

    With L the likelihood ratio chi-squared and d the effective degrees of freedom, AIC is L - 2 d, BIC is L - d log n,
    and the corrected AIC is L - 2 d n / (n - d - 1) (Hurvich and Tsai 1989).

    Parameters:
        fit: The model. Any ridge penalty that it has is replaced.
        penalty: The amounts to try, besides 0; by default 0.5, 1, 2, 4 and so on to 1024. Or amounts by kind, as in
            `{"simple": [0, 1], "nonlinear": [1, 10]}`: all combinations are then tried in which no kind has less than
            a simpler one.
        criterion: The one to make largest.

    Returns:
        The criteria of each penalty, and the best fit.

    Examples:
        >>> from pyimpl import load_dataset, logistic
        >>> fit = logistic("outcome ~ s100b + age + ndka + gender", load_dataset("aSAH"), positive="Poor")
        >>> pentrace(fit).penalty
        1.0
    """
    check_choice(criterion, _CRITERIA, "criterion")
    if check_fit(fit).family.competing_risks or fit.like == "cph" or not isinstance(fit.penalty, Ridge | None):
        raise InputError('There is no ridge penalty for competing risks, like="cph" or Firth\'s fit.', "fit")
    if (fit.family.weights is not None and fit.robust) or "cluster" in fit.frame.groups:
        raise InputError("With clusters or sampling weights, the likelihood gives no AIC. Give a penalty.", "fit")
    fit.check_maximum()
    if fit.frame.x.shape[1] == fit.n_intercepts:
        raise InputError("The fit has no predictors, so there is nothing to penalise.", "fit")
    if not isinstance(penalty, Mapping):
        grid = {Ridge.of(amount) for amount in [0, *_listed(_USUAL if penalty is None else penalty)]}
        return _PenaltySearch(tuple(sorted(grid, key=lambda ridge: ridge.simple)), (), criterion).result(fit)
    Ridge.of(dict.fromkeys(penalty, 0))
    kinds = tuple(kind for kind in KINDS if kind in penalty)
    # The simplest kind varies fastest.
    every = product(*(_listed(penalty[kind]) for kind in kinds[::-1]))
    ridges = [Ridge.of(dict(zip(kinds[::-1], amounts, strict=True))) for amounts in every]
    ordered = [ridge for ridge in ridges if len(ridges) == 1 or (np.diff(list(asdict(ridge).values())) >= 0).all()]
    if not (kinds and ordered):
        raise InputError("penalty has no combination in which each kind has as much as the simpler ones.", "penalty")
    return _PenaltySearch(tuple(ordered), kinds, criterion).result(fit)


def _listed(amounts: Any) -> list[Any]:
    return list(amounts) if isinstance(amounts, Iterable) and not isinstance(amounts, str) else [amounts]
