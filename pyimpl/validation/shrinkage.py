"""Uniform shrinkage of a fit by its corrected calibration slope."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.columns import is_number
from pyimpl.core.errors import InputError, listing, warn
from pyimpl.core.resampling import ones
from pyimpl.core.results import Part, RowResult
from pyimpl.core.types import Jobs
from pyimpl.kernels.predictors import linear_predictor
from pyimpl.models.model import Model
from pyimpl.regression.fit import Fit, check_fit
from pyimpl.validation.competing import slope_names
from pyimpl.validation.indexes import is_calibrated
from pyimpl.validation.performance import Validation, validate


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Shrinkage(RowResult):
    """The result of `shrink`.

    Attributes:
        model: The shrunken one, which predicts, prints and saves.
        coef: Its coefficients, on the scale of the fit's.
        factors: What the slopes of each linear predictor were multiplied by, in the order of the fit's `parts`.
        fit: The one that was shrunk.
        validation: Where the factors came from, unless they were given.
    """

    model: Model
    coef: pd.Series[float]
    factors: tuple[float, ...]
    fit: Fit
    validation: Validation | None

    @property
    def factor(self) -> float:
        """What the slopes were multiplied by; for a cause-specific fit, those of the cause of interest."""
        return self.factors[0]

    def to_frame(self) -> pd.DataFrame:
        """`shrunken` is `original` times the factor. After a selection, `full` has the fit from before it."""
        if self.validation is None or self.validation.backward is None:
            return pd.DataFrame({"original": self.fit.coef, "shrunken": self.coef})
        return pd.DataFrame({"full": self.fit.coef, "original": self.validation.coef, "shrunken": self.coef})

    def _parts(self) -> Iterable[Part]:
        source = "as given" if self.validation is None else f"the corrected slope from {self.validation.plan}"
        factors = " and ".join(f"{factor:.4g}" for factor in self.factors)
        lines, table = [f"Uniform shrinkage by {factors}, {source}", self.fit.frame.formula], self.to_frame()
        if self.validation is not None and self.validation.backward is not None:
            kept = self.validation.kept
            dropped = listing(kept.index[~kept["selected"]], 30) or "no term"
            lines.append(f"Backward selection dropped {dropped}, and the selected model is the one that was shrunk")
            table.columns = pd.Index(["before selection", "selected", "selected and shrunken"])
        part = "baseline" if self.fit.family.survival else "intercept" if self.fit.n_intercepts else "thresholds"
        yield from ("\n".join([*lines, f"Estimated again in {self.n:,} rows: the {part}"]), table)


def shrink(
    fit: Fit,
    factor: float | Validation | None = None,
    *,
    n_boot: int = 200,
    seed: int | None = None,
    n_jobs: Jobs = None,
) -> Shrinkage:
    """Multiply every slope by one factor, and estimate the intercept or the baseline again (Steyerberg 2019, 13.2).

    Parameters:
        fit: Of any family. Thresholds and a scale are estimated again too. In a cause-specific fit, each cause is
            shrunk by the corrected slope of its own hazard.
        factor: A number from 0 to 1, or the result of `validate`, whose corrected slope is taken. If that selected
            terms, the selected model is shrunk. By default the fit is validated here.
        n_boot: The number of samples of that validation.
        seed: R's.
        n_jobs: The number of workers, which changes no result.

    Returns:
        The shrunken model, beside the fit.

    Examples:
        >>> from pyimpl import load_dataset, logistic
        >>> fit = logistic("outcome ~ log(s100b) + age", load_dataset("aSAH"), positive="Poor")
        >>> (shrink(fit, 0.9).model.coef / fit.coef).round(2).tolist()[1:]
        [0.9, 0.9]
    """
    family, frame, original = check_fit(fit).family, fit.frame, fit.coef
    if fit.n_intercepts < family.has_intercept:
        raise InputError("The fit has no intercept, so there is none to estimate again. Fit it with one.", "fit")
    if not (is_number(factor) or all(map(is_calibrated, fit.parts))):
        raise InputError("The corrected slope of a fit with an offset is of that too. Give a number.", "factor")
    if factor is None:
        factor = validate(fit, n_boot=n_boot, seed=seed, n_jobs=n_jobs)
    validation = factor if isinstance(factor, Validation) else None
    if validation is not None:
        if not validation.fit.coef.equals(fit.coef) or validation.fit.recipes != fit.recipes:
            raise InputError(
                "That validation is of another fit, or of fewer rows. Pass validate(fit) for this one, or shrink the "
                "validation's own .fit.",
                "factor",
            )
        factors, original = [_corrected_slope(validation, name) for name in slope_names(fit)], validation.coef
    elif is_number(factor) and 0 <= factor <= 1:
        factors = [factor] * len(fit.parts)
    else:
        raise InputError(
            f"factor must be a number from 0 to 1, or the result of validate(fit), not {factor!r}.", "factor"
        )
    first, coef = fit.n_intercepts, factors[0] * original[frame.design.names].to_numpy()
    if others := fit.parts[1:]:
        extra = np.repeat(factors[1:], [len(part.coef) for part in others]) * original.to_numpy()[len(coef) :]
    else:
        offset = linear_predictor(frame.x[:, first:], np.nan_to_num(coef[first:])) + frame.offset
        coef[:first], extra = np.split(family.null_fit(ones(fit.n), offset).coef[0], [first])
    shrunken = pd.Series([*coef, *extra], [*frame.design.names, *family.extra_names], name="coef")[fit.coef.index]
    rows: dict[str, Any] = {"n": fit.n, "n_omitted": fit.n_omitted, "seed": validation.seed if validation else None}
    return Shrinkage(
        model=fit.model_with(coef, extra), coef=shrunken, factors=tuple(factors), fit=fit, validation=validation, **rows
    )


def _corrected_slope(validation: Validation, name: str) -> float:
    slope, what = validation[name].value, name.replace("Slope", "slope", 1)
    if not slope > 0:
        raise InputError(
            f"The corrected {what} is {slope:.3g}, so the model is no better than giving everyone the same risk. "
            "Use fewer terms, or more rows."
        )
    if slope > 1:
        warn(f"The corrected {what} is {slope:.4g}, so there is no overfitting to undo. The factor is set to 1.")
    return min(slope, 1.0)
