"""Performance measures, calibration and clinical utility."""

from pyimpl.evaluation.brier import BrierCurve, brier_curve
from pyimpl.evaluation.calibration import CalibrationCurve, calibration_curve
from pyimpl.evaluation.classification import ClassificationCurve, classification_curve
from pyimpl.evaluation.comparison import ModelComparison
from pyimpl.evaluation.cost import CostCurve, cost_curve
from pyimpl.evaluation.distribution import RiskDistribution, risk_distribution
from pyimpl.evaluation.goodness_of_fit import ValProb, hosmer_lemeshow, spiegelhalter, val_prob
from pyimpl.evaluation.imputed import ImputedComparison, ImputedEvaluation
from pyimpl.evaluation.performance import evaluate
from pyimpl.evaluation.poisson import PoissonCalibration, poisson_calibration
from pyimpl.evaluation.result import Evaluation
from pyimpl.evaluation.royston import RoystonD, royston_d
from pyimpl.evaluation.subgroups import Subgroups
from pyimpl.evaluation.utility import DecisionCurve, decision_curve
from pyimpl.evaluation.weak_calibration import PseudoCalibration, oe_ratio, pseudo_calibration

__all__ = [
    "BrierCurve",
    "CalibrationCurve",
    "ClassificationCurve",
    "CostCurve",
    "DecisionCurve",
    "Evaluation",
    "ImputedComparison",
    "ImputedEvaluation",
    "ModelComparison",
    "PoissonCalibration",
    "PseudoCalibration",
    "RiskDistribution",
    "RoystonD",
    "Subgroups",
    "ValProb",
    "brier_curve",
    "calibration_curve",
    "classification_curve",
    "cost_curve",
    "decision_curve",
    "evaluate",
    "hosmer_lemeshow",
    "oe_ratio",
    "poisson_calibration",
    "pseudo_calibration",
    "risk_distribution",
    "royston_d",
    "spiegelhalter",
    "val_prob",
]
