"""Logistic, ordinal, Cox, Weibull and competing-risk regression."""

from pyimpl.regression.cause_specific_fit import CauseSpecificFit, cause_specific_cox
from pyimpl.regression.comparison import likelihood_ratio_test
from pyimpl.regression.cox_fit import CoxFit, cox
from pyimpl.regression.fine_gray_fit import FineGrayFit, fine_gray
from pyimpl.regression.fit import Fit
from pyimpl.regression.logistic_fit import LogisticFit, logistic
from pyimpl.regression.ordinal_fit import OrdinalFit, OrdinalModel, proportional_odds
from pyimpl.regression.weibull_fit import WeibullFit, weibull

__all__ = [
    "CauseSpecificFit",
    "CoxFit",
    "FineGrayFit",
    "Fit",
    "LogisticFit",
    "OrdinalFit",
    "OrdinalModel",
    "WeibullFit",
    "cause_specific_cox",
    "cox",
    "fine_gray",
    "likelihood_ratio_test",
    "logistic",
    "proportional_odds",
    "weibull",
]
