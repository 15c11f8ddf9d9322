"""A numeric outcome, by least squares. It gives means, where the other families give risks."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_floats
from pyimpl.core.errors import InputError
from pyimpl.core.inputs import check_magnitude, refuse_horizon
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.formula.frame import ModelFrame
from pyimpl.kernels.likelihood import RowTerms
from pyimpl.regression.family import RowFamily, Target, weights_of
from pyimpl.regression.family_model import FamilyModel

_NO_RISKS = "This needs risks, and a linear model predicts a mean."


class LinearModel(FamilyModel):
    """mean = the sum of each coefficient times its term.

    Attributes:
        family: The class of its family.
        predictor: The coefficients, and how to build their columns.
        parameters: Empty, since it has no further ones.
    """

    def predict(self, data: pd.DataFrame, *, horizon: Any = None) -> Any:
        """The mean outcome of each row.

        Parameters:
            data: The patients.
            horizon: Must be None.

        Returns:
            A Series, which is NaN if the row lacks a value.
        """
        refuse_horizon(horizon)
        return self.linear_predictor(data).rename("mean")

    def _risk(self, eta: Floats, stratum: Ints, horizon: object) -> Floats:
        raise InputError(_NO_RISKS)


class Linear(RowFamily):
    """The log-likelihood is minus half the sum of squares."""

    kind, title, equation = "linear", "Linear regression", "mean = LP"
    model_class, has_ratios, bend = LinearModel, False, 0.0

    def __init__(self, outcome: Floats, weights: Floats | None = None) -> None:
        self.outcome, self.weights = outcome, weights

    @classmethod
    def of(cls, frame: ModelFrame, **options: Any) -> Self:
        outcome = as_floats(frame.response, frame.response_label)
        check_magnitude(outcome[:, None], [frame.response_label])
        if not np.ptp(outcome - frame.offset):
            raise InputError(f"{frame.response_label} is the same in every row, so there is nothing to predict.")
        return cls(outcome, weights_of(frame))

    def terms(self, eta: Floats, extra: Floats) -> RowTerms:
        residuals = self.outcome - eta
        return RowTerms(-(residuals**2) / 2, [residuals], {(0, 0): np.ones((1, 1))})

    def comparisons(self, x: Floats, rows: Bools) -> Floats:
        """Every row counts on both sides, so no estimate is infinite."""
        return np.vstack([x[rows], -x[rows]])

    def events(self) -> Floats | Bools:
        return np.ones(len(self.outcome))

    def ranking(self) -> tuple[Floats, Bools]:
        return -self.outcome, np.ones(len(self.outcome), dtype=bool)

    def why_unfit(self, counts: Floats) -> dict[str, Bools]:
        values = np.where(counts > 0, self.outcome, np.nan)
        return {"a constant outcome": ~(np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1))}

    def target(self, horizon: object, positive: Hashable | None = None) -> Target:
        raise InputError(_NO_RISKS, "fit")

    def row_residuals(self, eta: Floats, extra: Floats) -> dict[str, Any]:
        return {"response": lambda: self.outcome - eta}

    def describe(self) -> str:
        return f"mean outcome {np.average(self.outcome, weights=self.weights):.4g}"
