"""Curves of survival and incidence, their comparison between groups, and concordance."""

from pyimpl.survival.c_index import Concordance, ConcordanceComparison, compare_concordance, concordance
from pyimpl.survival.curve import KaplanMeier, kaplan_meier
from pyimpl.survival.curves_by_group import CurvesByGroup
from pyimpl.survival.cutoff import BestCutoff, best_cutoff
from pyimpl.survival.group_tests import GroupTest, gray_test, log_rank_test
from pyimpl.survival.hazard_curve import FlemingHarrington, fleming_harrington
from pyimpl.survival.incidence import AalenJohansen, aalen_johansen
from pyimpl.survival.predicted_curves import PredictedCurves, survival_curves
from pyimpl.survival.pseudo import pseudo_values

__all__ = [
    "AalenJohansen",
    "BestCutoff",
    "Concordance",
    "ConcordanceComparison",
    "CurvesByGroup",
    "FlemingHarrington",
    "GroupTest",
    "KaplanMeier",
    "PredictedCurves",
    "aalen_johansen",
    "best_cutoff",
    "compare_concordance",
    "concordance",
    "fleming_harrington",
    "gray_test",
    "kaplan_meier",
    "log_rank_test",
    "pseudo_values",
    "survival_curves",
]
