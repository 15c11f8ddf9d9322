"""A model as a sum of points: its drawing, a table of whole numbers, and a calculator."""

from pyimpl.nomograms.result import Nomogram, nomogram
from pyimpl.nomograms.whole_points import WholePoints

__all__ = ["Nomogram", "WholePoints", "nomogram"]
