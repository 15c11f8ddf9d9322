"""ROC curves of a binary outcome."""

from pyimpl.discrimination.bootstraps import AreaInterval, CoordinateIntervals
from pyimpl.discrimination.comparison import ROCComparison, compare_roc
from pyimpl.discrimination.curve import ROC, roc

__all__ = ["ROC", "AreaInterval", "CoordinateIntervals", "ROCComparison", "compare_roc", "roc"]
