"""Logistic, ordinal, Cox and Weibull regression."""

from pyimpl.regression.comparison import likelihood_ratio_test
from pyimpl.regression.cox_fit import CoxFit, cox
from pyimpl.regression.fit import Fit
from pyimpl.regression.logistic_fit import LogisticFit, logistic
from pyimpl.regression.ordinal_fit import OrdinalFit, OrdinalModel, proportional_odds
from pyimpl.regression.weibull_fit import WeibullFit, weibull

__all__ = [
    "CoxFit",
    "Fit",
    "LogisticFit",
    "OrdinalFit",
    "OrdinalModel",
    "WeibullFit",
    "cox",
    "likelihood_ratio_test",
    "logistic",
    "proportional_odds",
    "weibull",
]
