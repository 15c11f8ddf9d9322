"""Curves of survival and incidence, and concordance."""

from pyimpl.survival.c_index import Concordance, ConcordanceComparison, compare_concordance, concordance
from pyimpl.survival.curve import KaplanMeier, kaplan_meier
from pyimpl.survival.incidence import AalenJohansen, aalen_johansen

__all__ = [
    "AalenJohansen",
    "Concordance",
    "ConcordanceComparison",
    "KaplanMeier",
    "aalen_johansen",
    "compare_concordance",
    "concordance",
    "kaplan_meier",
]
