"""Logistic, ordinal, Cox, parametric survival and competing-risk regression."""

from pyimpl.regression.cause_specific_fit import CauseSpecificFit, cause_specific_cox
from pyimpl.regression.comparison import likelihood_ratio_test
from pyimpl.regression.cox_fit import CoxFit, cox
from pyimpl.regression.cox_ratios import global_tests, log_hazard_ratios
from pyimpl.regression.episodes import split_follow_up
from pyimpl.regression.fine_gray_fit import FineGrayFit, fine_gray
from pyimpl.regression.fit import Fit
from pyimpl.regression.glm_fit import GlmFit, glm
from pyimpl.regression.logistic_fit import FirthFit, LogisticFit, logistic
from pyimpl.regression.ordinal_fit import OrdinalFit, OrdinalModel, proportional_odds
from pyimpl.regression.parametric_fit import ParametricFit, WeibullFit, parametric_survival, weibull
from pyimpl.regression.proportional_hazards import ProportionalHazardsTest, proportional_hazards_test

__all__ = [
    "CauseSpecificFit",
    "CoxFit",
    "FineGrayFit",
    "FirthFit",
    "Fit",
    "GlmFit",
    "LogisticFit",
    "OrdinalFit",
    "OrdinalModel",
    "ParametricFit",
    "ProportionalHazardsTest",
    "WeibullFit",
    "cause_specific_cox",
    "cox",
    "fine_gray",
    "glm",
    "global_tests",
    "likelihood_ratio_test",
    "log_hazard_ratios",
    "logistic",
    "parametric_survival",
    "proportional_hazards_test",
    "proportional_odds",
    "split_follow_up",
    "weibull",
]
