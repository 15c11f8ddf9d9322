"""A test of a logistic fit that needs no groups."""

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError
from pyimpl.core.results import HypothesisTest
from pyimpl.explanation.profile import likelihood_of
from pyimpl.regression.fit import Fit
from pyimpl.regression.logistic_fit import LogisticFit

# The share of the spread below which what is left of it is rounding error.
_EXPLAINED = 1e-8


def sum_of_squares_test(fit: Fit) -> HypothesisTest:
    """Whether a fit's squared errors are as its own risks expect, as rms's `residuals(fit, "gof")`.

    This is the unweighted sum of squares test of Hosmer, Hosmer, le Cessie and Lemeshow (1997). It is `spiegelhalter`'s
    z, with a variance that allows for the coefficients having been fitted to these rows.

    Parameters:
        fit: From `logistic`, with the logit link, one row for each patient, and no weights or penalty.

    Returns:
        z, and its two-sided p-value.

    Examples:
        >>> from pyimpl import load_dataset, logistic
        >>> sum_of_squares_test(logistic("status == 2 ~ bili + age", load_dataset("pbc"))).p_value < 0.05
        True
    """
    fit = likelihood_of(fit, "sum of squares test")
    if not isinstance(fit, LogisticFit) or fit.link != "logit" or isinstance(fit.frame.response, pd.DataFrame):
        raise InputError("This test is for a logistic fit with the logit link, and one row for each patient.", "fit")
    if fit.family.weights is not None or fit.infinite:
        raise InputError("This test does not hold for a fit with weights, or with an infinite estimate.", "fit")
    risk = fit.predict().to_numpy()
    sd = np.sqrt(risk * (1 - risk))
    x, spread = fit.frame.x * sd[:, None], (1 - 2 * risk) * sd
    x /= np.linalg.norm(x, axis=0).clip(np.finfo(float).tiny)
    se = float(np.linalg.norm(spread - x @ np.linalg.lstsq(x, spread)[0]))
    if se <= _EXPLAINED * np.linalg.norm(sd):
        raise InputError("The fit has a coefficient for each of its distinct risks, so nothing is left to test.", "fit")
    return HypothesisTest.normal("Sum of squares test", float((fit.outcome - risk) @ (1 - 2 * risk)), se)
