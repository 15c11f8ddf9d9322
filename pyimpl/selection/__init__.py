"""The choice of a model's terms, or of its penalty."""

from pyimpl.selection.fast_backward import FastBackward, fastbw
from pyimpl.selection.penalty_trace import PenaltyTrace, pentrace
from pyimpl.selection.screening import Screening, screen
from pyimpl.selection.stepwise_path import Stepwise, stepwise

__all__ = ["FastBackward", "PenaltyTrace", "Screening", "Stepwise", "fastbw", "pentrace", "screen", "stepwise"]
