"""The sample size that a study needs."""

from pyimpl.planning.development import DevelopmentSize, development_sample_size
from pyimpl.planning.sample_size import SampleSize, validation_sample_size

__all__ = ["DevelopmentSize", "SampleSize", "development_sample_size", "validation_sample_size"]
