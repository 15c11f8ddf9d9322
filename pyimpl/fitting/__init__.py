"""Logistic, ordinal, Cox and Weibull regression, and the Kaplan-Meier curve."""

from pyimpl.fitting.cox_fit import CoxFit, cox
from pyimpl.fitting.fit import likelihood_ratio_test
from pyimpl.fitting.logistic_fit import LogisticFit, logistic
from pyimpl.fitting.ordinal_fit import OrdinalFit, proportional_odds
from pyimpl.fitting.survival_curve import KaplanMeier, kaplan_meier
from pyimpl.fitting.weibull_fit import WeibullFit, weibull

__all__ = [
    "CoxFit",
    "KaplanMeier",
    "LogisticFit",
    "OrdinalFit",
    "WeibullFit",
    "cox",
    "kaplan_meier",
    "likelihood_ratio_test",
    "logistic",
    "proportional_odds",
    "weibull",
]
