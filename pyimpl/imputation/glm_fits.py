"""What pooling needs from the fits of `glm`, which are not models of risk."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyimpl.core.errors import InputError
from pyimpl.core.types import Floats
from pyimpl.imputation.rubin import Analyses, check_estimable
from pyimpl.regression.glm_fit import GlmFit


def check_one_glm(fits: Sequence[GlmFit]) -> None:
    for number, fit in enumerate(fits, 1):
        if (_kind(fit), list(fit.coef.index)) != (_kind(fits[0]), list(fits[0].coef.index)):
            raise InputError(
                f"Fit {number} differs from the first in its family, outcome, terms, levels or number of rows. Fit one "
                "model to every imputed data set.",
                "fits",
            )


def on_first_design(fits: Sequence[GlmFit]) -> tuple[GlmFit, ...]:
    """A fit that learnt other knots or centres is made again with the first's."""
    design = fits[0].frame.design
    return tuple(
        fit if fit.frame.design == design else fit.on_frame(fit.frame.with_values(fit.frame.predictor_table(), design))
        for fit in fits
    )


def glm_analyses(fits: Sequence[GlmFit], dfcom: float | None) -> Analyses:
    names, estimates = list(fits[0].coef.index), np.array([fit.coef for fit in fits])
    check_estimable(names, estimates)
    complete = np.full(len(names), dfcom or max(fits[0].n - fits[0].rank, 1), dtype=float)
    return Analyses(names, estimates, np.array([fit.covariance for fit in fits]), complete)


def is_within(smaller: GlmFit, larger: GlmFit) -> bool:
    """Whether it has the other's rows, and only some of its columns."""
    own, other = smaller.frame, larger.frame
    if _kind(smaller) != _kind(larger) or not {*own.design.names} < {*other.design.names}:
        return False
    shared = other.x[:, list(map(other.design.names.index, own.design.names))]
    pairs = (own.x, shared), (own.response, other.response), (own.weights, other.weights), (own.offset, other.offset)
    return all(np.array_equal(np.asarray(first), np.asarray(second)) for first, second in pairs)


def mean_logliks(fits: Sequence[GlmFit]) -> Floats:
    """At each fit's own estimates; and at their mean, with the intercept and any dispersion fitted anew."""
    if np.isnan(fits[0].loglik):
        raise InputError(f'The {fits[0].family} family has no likelihood. Use method="D1".', "method")
    mean, found = np.nan_to_num(np.mean([fit.coef for fit in fits], axis=0)), []
    for fit in fits:
        held = replace(fit.frame.with_terms([]), offset=fit.frame.offset + fit.frame.x @ mean)
        found.append([fit.loglik, fit.on_frame(held).loglik])
    means: Floats = np.mean(found, axis=0)
    return means


def _kind(fit: GlmFit) -> tuple[str, str, str, int]:
    return fit.family, fit.link, fit.frame.response_label, fit.n
