"""The exact optimism of predictions that are linear in the outcome (Efron 2004)."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_floats, as_numbers, common_index, is_number
from pyimpl.core.errors import InputError, plural
from pyimpl.core.inputs import check_magnitude, complete_rows
from pyimpl.core.results import Part, RowResult
from pyimpl.core.types import Column, Floats, NanPolicy

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class SmootherOptimism(RowResult):
    """The result of `ridge_optimism` and `smoother_optimism`.

    Attributes:
        table: `df` is the trace of the hat matrix. Optimism is training less test, so for a squared error it is
            negative.
        sigma: The standard deviation of the noise.
        sigma_given: Whether that was given, and not estimated.
    """

    table: pd.DataFrame
    sigma: float
    sigma_given: bool

    def plot(self, ax: Axes | None = None) -> Axes:
        """The apparent and the corrected error against the degrees of freedom.

        Parameters:
            ax: The axes to draw on. By default, new ones.

        Returns:
            The axes.
        """
        from pyimpl.plots.optimism import plot_error_by_df

        return plot_error_by_df(self.table, ax)

    def _parts(self) -> Iterable[Part]:
        sigma = f"sigma {self.sigma:.4g}, {'as given' if self.sigma_given else 'estimated from the residuals'}"
        yield f"Mean squared error of a linear smoother, corrected by 2 sigma^2 df / n\n{self._rows()}; {sigma}"
        yield self.table


def smoother_optimism(y: Column, hat: Any, *, sigma: float | None = None) -> SmootherOptimism:
    """For predictions H y, the error on new outcomes at the same x exceeds the apparent by 2 sigma^2 trace(H) / n.

    Parameters:
        y: The outcome, which is numbers.
        hat: H, (n, n), which must not depend on y.
        sigma: The standard deviation of the noise. By default its square is the residual sum of squares over trace((I -
            H)'(I - H)), which assumes that the smoother has no bias.

    Returns:
        The mean squared error, apparent and corrected.

    Examples:
        >>> smoother_optimism([1, 2, 3, 6], np.full((4, 4), 0.25), sigma=2).to_frame().corrected.item()
        5.5
    """
    outcome, matrix = as_floats(y, "y"), np.asarray(hat)
    n = len(outcome)
    if matrix.shape != (n, n) or matrix.dtype.kind not in "iuf":
        raise InputError(f"hat must be {n:,} by {n:,} numbers for these rows, but has the shape {matrix.shape}.", "hat")
    common_index({"y": y, "hat": hat})
    if missing := int(np.isnan(outcome).sum() + (~np.isfinite(matrix)).sum()):
        raise InputError(f"y and hat have {plural(missing, 'missing or infinite value')}. Smooth the complete rows.")
    squares, df = ((outcome - matrix @ outcome) ** 2).sum(keepdims=True), np.trace(matrix)
    noise = _sigma(sigma, squares[0], n - 2 * df + (matrix**2).sum())
    return SmootherOptimism(_table(squares, np.array([df]), noise, n), noise, sigma is not None, n=n, n_omitted=0)


def ridge_optimism(
    y: Column, x: Any, penalty: Any, *, sigma: float | None = None, nan_policy: NanPolicy = "raise"
) -> SmootherOptimism:
    """`smoother_optimism` for the fits that minimise |y - a - x b|^2 + penalty |b|^2, one row per penalty.

    trace(H) = 1 + the sum of d^2 / (d^2 + penalty) over the singular values d of the centred columns, which are not
    rescaled.

    Parameters:
        y: The outcome, which is numbers.
        x: A column for each predictor.
        penalty: One or several. A penalty of 0 is least squares.
        sigma: The standard deviation of the noise. By default it comes from least squares.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The mean squared error at each penalty, apparent and corrected.

    Examples:
        >>> ridge_optimism([1, 2, 4, 4], [-1, -1, 1, 1], [0, 4]).to_frame().df.round(6).tolist()
        [2.0, 1.5]
    """
    penalties = as_numbers(penalty, "penalty")
    if (penalties < 0).any():
        raise InputError(f"penalty must be 0 or more, not {penalties.min():g}.", "penalty")
    if np.ndim(x) not in (1, 2):
        raise InputError("x must have one row per patient, and one column per predictor.", "x")
    outcome = as_floats(y, "y")
    common_index({"y": y, "x": x})
    rows = np.column_stack([outcome, *(as_floats(column, f"x[{name!r}]") for name, column in pd.DataFrame(x).items())])
    kept = complete_rows({"y": np.isnan(outcome), "x": np.isnan(rows[:, 1:].sum(axis=1))}, nan_policy)
    check_magnitude(rows[kept], ["y", *["x"] * (rows.shape[1] - 1)])
    centred, n = rows[kept] - rows[kept].mean(axis=0), int(kept.sum())
    basis, singular, _ = np.linalg.svd(centred[:, 1:], full_matrices=False)
    real = singular > singular.max(initial=0) * max(centred.shape) * np.finfo(float).eps
    basis, singular = basis[:, real], singular[real]
    along = centred[:, 0] @ basis
    least_squares = ((centred[:, 0] - basis @ along) ** 2).sum()
    retained = singular**2 / (singular**2 + penalties[:, None])
    noise = _sigma(sigma, least_squares, n - 1 - len(singular))
    table = _table(least_squares + (((1 - retained) * along) ** 2).sum(axis=1), 1 + retained.sum(axis=1), noise, n)
    table.index = pd.Index(penalties, name="penalty")
    return SmootherOptimism(table, noise, sigma is not None, n=n, n_omitted=len(kept) - n)


def _sigma(sigma: object, squares: float, residual_df: float) -> float:
    if sigma is None:
        if residual_df < 0.5:
            raise InputError(
                "The fit passes through every row, so the noise cannot be estimated. Give sigma=.", "sigma"
            )
        return float(np.sqrt(squares / residual_df))
    if not (is_number(sigma) and sigma >= 0):
        raise InputError(f"sigma must be a standard deviation, 0 or more, not {sigma!r}.", "sigma")
    return float(sigma)


def _table(squares: Floats, df: Floats, sigma: float, n: int) -> pd.DataFrame:
    apparent, optimism = squares / n, -2 * sigma**2 * df / n
    return pd.DataFrame({"df": df, "apparent": apparent, "optimism": optimism, "corrected": apparent - optimism})
