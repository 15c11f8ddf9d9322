"""What an `ElasticNetFit` of each family adds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from pyimpl.core.columns import check_choice
from pyimpl.core.inputs import refuse_horizon
from pyimpl.lasso.fit import ElasticNetFit
from pyimpl.models.cox_model import CoxModel
from pyimpl.regression.cox_fit import Cox, CoxFit
from pyimpl.regression.logistic_fit import LogisticFit


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LogisticNetFit(ElasticNetFit, LogisticFit):
    """An `ElasticNetFit` of a binary outcome."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CoxNetFit(ElasticNetFit, CoxFit):
    """An `ElasticNetFit` of follow-up, with the baseline that its coefficients give, as `survfit` of a glmnet fit."""

    family: Cox

    @cached_property
    def model(self) -> CoxModel:
        """The terms that were kept, with the baseline and without the data: a model that predicts the same risks."""
        self.family.check_risks()
        return self._hazards

    @cached_property
    def _hazards(self) -> CoxModel:
        own = self.family
        # glmnet leaves the baseline to coxph, which takes Efron's ties whichever were fitted.
        family = Cox(own.outcome, own.weights, own.stratum) if self.like else own
        return family.model(self._kept_predictor, self._kept.x, self.frame.offset, self._extra)

    def linear_predictor(self, data: pd.DataFrame | None = None, *, centered: bool = True) -> pd.Series[float]:
        """The sum of the terms times their coefficients, with any offset.

        Parameters:
            data: New rows. By default, those that were used.
            centered: Whether it is 0 at `center`, as coxph's is. glmnet's is not.

        Returns:
            A value for each row, which is NaN if the row lacks one of a term that was kept.
        """
        check_choice(centered, (True, False), "centered")
        eta = super().linear_predictor(data)
        return eta if centered else eta + float(self._center @ self.predictor.values)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LinearNetFit(ElasticNetFit):
    """An `ElasticNetFit` of a numeric outcome."""

    @property
    def r_squared(self) -> float:
        """The share of the variance that is explained in the rows that were used."""
        return 1 - self.deviance / self.null_deviance

    def predict(self, data: pd.DataFrame | None = None, *, horizon: Any = None) -> Any:
        """The mean outcome of each row.

        Parameters:
            data: New rows. By default, those that were used.
            horizon: Must be None.

        Returns:
            A Series, which is NaN if the row lacks a value of a term that was kept.
        """
        refuse_horizon(horizon)
        return self.linear_predictor(data).rename("mean")
