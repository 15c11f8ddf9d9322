"""Internal validation: performance corrected for optimism, and shrinkage."""

from pyimpl.selection.backward import Backward
from pyimpl.validation.any_pipeline import Optimism, optimism
from pyimpl.validation.any_statistic import Bootstrap, boot, replicate_limits
from pyimpl.validation.calibration import Calibration, calibrate
from pyimpl.validation.folds import patient_folds
from pyimpl.validation.linear_smoothers import SmootherOptimism, ridge_optimism, smoother_optimism
from pyimpl.validation.ordinal import ordinal_log_loss
from pyimpl.validation.performance import Validation, validate
from pyimpl.validation.shrinkage import Shrinkage, shrink
from pyimpl.validation.stability import Instability, instability

__all__ = [
    "Backward",
    "Bootstrap",
    "Calibration",
    "Instability",
    "Optimism",
    "Shrinkage",
    "SmootherOptimism",
    "Validation",
    "boot",
    "calibrate",
    "instability",
    "optimism",
    "ordinal_log_loss",
    "patient_folds",
    "replicate_limits",
    "ridge_optimism",
    "shrink",
    "smoother_optimism",
    "validate",
]
