"""Time-dependent ROC curves."""

from pyimpl.time_dependent.analysis import time_roc
from pyimpl.time_dependent.combination import CombinedMarker, combine_markers
from pyimpl.time_dependent.comparison import TimeROCComparison, compare_time_roc
from pyimpl.time_dependent.interval import interval_time_roc
from pyimpl.time_dependent.landmark import LandmarkROC, landmark_roc
from pyimpl.time_dependent.lddp import Sampler
from pyimpl.time_dependent.result import TimeROC
from pyimpl.time_dependent.sampling import CaseCohort, MissingAtRandom, NestedCaseControl

__all__ = [
    "CaseCohort",
    "CombinedMarker",
    "LandmarkROC",
    "MissingAtRandom",
    "NestedCaseControl",
    "Sampler",
    "TimeROC",
    "TimeROCComparison",
    "combine_markers",
    "compare_time_roc",
    "interval_time_roc",
    "landmark_roc",
    "time_roc",
]
