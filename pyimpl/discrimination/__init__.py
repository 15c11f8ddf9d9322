"""ROC curves of a binary outcome."""

from pyimpl.discrimination.bootstraps import AreaInterval, CoordinateIntervals
from pyimpl.discrimination.comparison import ROCComparison, compare_roc
from pyimpl.discrimination.curve import ROC, roc
from pyimpl.discrimination.multiclass import MulticlassAUC, multiclass_auc
from pyimpl.discrimination.obuchowski import obuchowski_covariance, obuchowski_variance
from pyimpl.discrimination.power import ROCPower, binormal_power, compare_roc_power, roc_power
from pyimpl.discrimination.precision import precision_recall_auc
from pyimpl.discrimination.smooth_comparison import SmoothROCComparison, compare_smooth_roc
from pyimpl.discrimination.smooth_curve import SmoothROC, smooth_roc
from pyimpl.discrimination.venkatraman import VenkatramanTest, venkatraman_test

__all__ = [
    "ROC",
    "AreaInterval",
    "CoordinateIntervals",
    "MulticlassAUC",
    "ROCComparison",
    "ROCPower",
    "SmoothROC",
    "SmoothROCComparison",
    "VenkatramanTest",
    "binormal_power",
    "compare_roc",
    "compare_roc_power",
    "compare_smooth_roc",
    "multiclass_auc",
    "obuchowski_covariance",
    "obuchowski_variance",
    "precision_recall_auc",
    "roc",
    "roc_power",
    "smooth_roc",
    "venkatraman_test",
]
