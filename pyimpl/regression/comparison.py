"""Two fits to the same patients."""

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError
from pyimpl.core.results import HypothesisTest
from pyimpl.regression.fit import Fit, check_fit_with_errors


def check_comparable(first: Fit, second: Fit) -> None:
    """Refuse two fits unless they are of the same outcome in the same rows."""
    if not first.frame.index.equals(second.frame.index):
        raise InputError(
            f"The fits are on different rows ({first.n:,} and {second.n:,}). Drop the rows that lack a variable of "
            "either model, then fit both."
        )
    a, b = (np.asarray(fit.outcome.to_frame() if fit.family.survival else fit.outcome) for fit in (first, second))
    own, other = (fit.family.weighted(np.ones(fit.n)) for fit in (first, second))
    if not (np.array_equal(a, b) and np.array_equal(own, other)):
        raise InputError("The fits have different outcomes or weights. Fit both to the same ones.")


def likelihood_ratio_test(smaller: Fit, larger: Fit) -> HypothesisTest:
    """Twice the gain in log-likelihood against chi-squared, as `anova(smaller, larger)`.

    Parameters:
        smaller: A fit whose terms the other has too.
        larger: A fit of the same kind, to the same rows. The two may come in either order.

    Returns:
        The test. Fits that are not nested, or that have robust standard errors, are refused.

    Examples:
        >>> from pyimpl import cox, load_dataset
        >>> fits = [cox(f"Surv(time, status == 2) ~ {terms}", load_dataset("pbc")) for terms in ("bili", "bili + age")]
        >>> likelihood_ratio_test(*fits)
        Likelihood ratio test: 28.74 on 1 df, p = 8.277e-08
    """
    check_comparable(check_fit_with_errors(smaller, "smaller"), check_fit_with_errors(larger, "larger"))
    if len(smaller.parts) == len(larger.parts):
        for a, b in zip(smaller.parts[1:], larger.parts[1:], strict=True):
            check_comparable(a, b)
    smaller.check_maximum()
    larger.check_maximum()
    if smaller.rank > larger.rank:
        smaller, larger = larger, smaller
    if (smaller.family.title, len(smaller.parts)) != (larger.family.title, len(larger.parts)) or not all(
        np.array_equal(a.frame.stratum, b.frame.stratum) for a, b in zip(smaller.parts, larger.parts, strict=True)
    ):
        raise InputError("The fits differ in kind, strata, ties or link, so their likelihoods cannot be compared.")
    if smaller.penalty is not None or larger.penalty is not None:
        raise InputError("A penalised fit is not at its greatest likelihood, so it has no likelihood-ratio test.")
    if smaller.robust or larger.robust:
        raise InputError("A fit with robust standard errors has no likelihood-ratio test. Use its Wald test.")
    if smaller.rank == larger.rank or not all(map(_is_nested, smaller.parts, larger.parts)):
        raise InputError("The fits are not nested: one must have all the terms of the other, and more.")
    statistic = 2 * (larger.loglik - smaller.loglik)
    return HypothesisTest.chi_squared("Likelihood ratio test", statistic, larger.rank - smaller.rank)


def _is_nested(smaller: Fit, larger: Fit) -> bool:
    inner = np.column_stack([smaller.frame.x, smaller.frame.offset - larger.frame.offset])
    outer = larger.frame.x[:, larger.predictor.coef.notna()]
    if not larger.family.has_intercept:
        # Each stratum's baseline absorbs a constant, and so do thresholds.
        stratum = larger.frame.stratum
        inner, outer = (x - pd.DataFrame(x).groupby(stratum).transform("mean").to_numpy() for x in (inner, outer))
    basis = np.linalg.qr(outer)[0]
    left_over = np.linalg.norm(inner - basis @ (basis.T @ inner), axis=0)
    return bool((left_over <= 1e-6 * np.linalg.norm(inner, axis=0) + 1e-10).all())
