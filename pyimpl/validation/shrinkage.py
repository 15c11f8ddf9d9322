"""Uniform shrinkage of a fit by its corrected calibration slope."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyimpl.core.columns import is_number
from pyimpl.core.errors import InputError, listing, warn
from pyimpl.core.resampling import ones
from pyimpl.core.results import show
from pyimpl.core.types import Floats
from pyimpl.kernels.binomial import fit_intercept
from pyimpl.kernels.predictors import linear_predictor
from pyimpl.models.model import Model
from pyimpl.regression.cox_fit import CoxFit
from pyimpl.regression.fit import Fit
from pyimpl.regression.logistic_fit import LogisticFit
from pyimpl.validation.performance import Validation, validate
from pyimpl.validation.refits import check_fit


@dataclass(frozen=True, eq=False, repr=False)
class Shrinkage:
    """The result of `shrink`. `model` predicts, prints and saves; `validation` is where `factor` came from."""

    model: Model
    factor: float
    fit: Fit
    validation: Validation | None

    def to_frame(self) -> pd.DataFrame:
        """`shrunken` is `original` times the factor. After a selection, `full` has the fit from before it."""
        if self.validation is None or self.validation.backward is None:
            return pd.DataFrame({"original": self.fit.coef, "shrunken": self.model.coef})
        return pd.DataFrame({"full": self.fit.coef, "original": self.validation.coef, "shrunken": self.model.coef})

    def __repr__(self) -> str:
        source = "as given" if self.validation is None else f"the corrected slope from {self.validation.plan}"
        part = "baseline" if isinstance(self.fit, CoxFit) else "intercept"
        lines, table = [f"Uniform shrinkage by {self.factor:.4g}, {source}", self.fit.frame.formula], self.to_frame()
        if self.validation is not None and self.validation.backward is not None:
            kept = self.validation.kept
            dropped = listing(kept.index[~kept["selected"]], 30) or "no term"
            lines.append(f"Backward selection dropped {dropped}, and the selected model is the one that was shrunk")
            table.columns = pd.Index(["before selection", "selected", "selected and shrunken"])
        lines.append(f"The {part} was estimated again in {self.fit.n:,} rows")
        return "\n".join([*lines, "", show(table)])


def shrink(
    fit: Fit, factor: float | Validation | None = None, *, n_boot: int = 200, seed: int | None = None
) -> Shrinkage:
    """Multiply every slope by one factor, and estimate the intercept or the baseline again (Steyerberg 2019, 13.2).

    The factor is the corrected slope of `validate(fit, n_boot=n_boot, seed=seed)`. For other resampling, pass your
    own result of `validate`; or pass a number. If that validation selected terms, the selected model is shrunk.

    >>> from pyimpl import load_dataset, logistic
    >>> fit = logistic("outcome ~ log(s100b) + age", load_dataset("aSAH"), positive="Poor")
    >>> (shrink(fit, 0.9).model.coef / fit.coef).round(2).tolist()[1:]
    [0.9, 0.9]
    """
    fit = check_fit(fit, "shrink")
    coef = fit.coef.fillna(0).to_numpy()
    if factor is None:
        factor = validate(fit, n_boot=n_boot, seed=seed)
    validation = factor if isinstance(factor, Validation) else None
    if validation is not None:
        if not validation.fit.coef.equals(fit.coef):
            raise InputError(
                "That validation is of another fit, or of fewer rows. Pass validate(fit) for this one, or shrink the "
                "validation's own .fit."
            )
        factor, coef = _corrected_slope(validation), validation.coef.fillna(0).to_numpy()
    if not (is_number(factor) and 0 <= factor <= 1):
        raise InputError(f"factor must be a number from 0 to 1, or the result of validate(fit), not {factor!r}.")
    coef = factor * coef
    if isinstance(fit, LogisticFit):
        coef[0] = _intercept(fit, coef)
    return Shrinkage(fit.model_with(np.where(fit.coef.isna(), np.nan, coef)), factor, fit, validation)


def _corrected_slope(validation: Validation) -> float:
    slope = validation["Slope"].value
    if not slope > 0:
        raise InputError(
            f"The corrected slope is {slope:.3g}, so the model is no better than giving everyone the same risk. "
            "Use fewer terms, or more rows."
        )
    if slope > 1:
        warn(f"The corrected slope is {slope:.4g}, so there is no overfitting to undo. The factor is set to 1.")
    return min(slope, 1.0)


def _intercept(fit: LogisticFit, coef: Floats) -> float:
    """The one that makes the mean risk equal the event rate."""
    return float(fit_intercept(fit.y, ones(fit.n), linear_predictor(fit.frame.x[:, 1:], coef[1:])).coef[0, 0])
