"""What every method stands on: inputs and their checks, R's random stream, and the types of results."""

from pyimpl.core.errors import InfiniteEstimateError, InputError, RparityWarning
from pyimpl.core.progress import show_progress
from pyimpl.core.random_stream import RandomStream, Seed
from pyimpl.core.results import Estimate, HypothesisTest
from pyimpl.core.surv import Surv

__all__ = [
    "Estimate",
    "HypothesisTest",
    "InfiniteEstimateError",
    "InputError",
    "RandomStream",
    "RparityWarning",
    "Seed",
    "Surv",
    "show_progress",
]
