"""What a fit says about its predictors: tests, effects, contrasts and curves."""

from pyimpl.explanation.apparent_indexes import fit_indexes
from pyimpl.explanation.collinearity import vif
from pyimpl.explanation.comparisons import Contrast, Effects, contrast, effects
from pyimpl.explanation.deviances import drop_terms, sequential_tests
from pyimpl.explanation.lack_of_fit import sum_of_squares_test
from pyimpl.explanation.partial import PartialEffect, partial_effect
from pyimpl.explanation.profile import profile_limits
from pyimpl.explanation.term_tests import Anova, anova

__all__ = [
    "Anova",
    "Contrast",
    "Effects",
    "PartialEffect",
    "anova",
    "contrast",
    "drop_terms",
    "effects",
    "fit_indexes",
    "partial_effect",
    "profile_limits",
    "sequential_tests",
    "sum_of_squares_test",
    "vif",
]
