"""The functions of a formula that learn from the data. A new one is a `Transform`, and an entry in this table."""

from pyimpl.formula.bases import BSpline, LinearSpline, NaturalSpline, Polynomial, Powers, RestrictedSpline
from pyimpl.formula.recodings import Cut, Maximum, Mean, Median, Minimum, Order, Quantile, Range, Relevel, Scale, Sd
from pyimpl.formula.transform import Transform

TRANSFORMS: dict[str, type[Transform]] = {
    "rcs": RestrictedSpline,
    "lsp": LinearSpline,
    "pol": Powers,
    "ns": NaturalSpline,
    "bs": BSpline,
    "poly": Polynomial,
    "scale": Scale,
    "cut": Cut,
    "relevel": Relevel,
    "ordered": Order,
    "mean": Mean,
    "median": Median,
    "sd": Sd,
    "min": Minimum,
    "max": Maximum,
    "range": Range,
    "quantile": Quantile,
}

DEFAULT_SPLINE = "rcs"
"""What a paper's knots belong to, if it gives them for a column."""
RANKING = "ordered"
"""What an ordered factor goes through before it is compared, so that new rows keep the order of the fit."""
