"""Whether a likelihood has a maximum, decided exactly by linear programming.

It has none if some direction of the coefficients makes none of its `comparisons` worse, and at least one better.
"""

from typing import Literal, TypeAlias

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import linprog

from pyimpl.core.errors import InfiniteEstimateError, listing, warn
from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.likelihood import Likelihood
from pyimpl.kernels.newton import Solutions

Separation: TypeAlias = Literal["raise", "keep"]
POLICIES = ("raise", "keep")

# On the scale of 1, what is smaller than this is the rounding error of a linear program.
_NOTHING = 1e-6


def check_estimates(
    likelihood: Likelihood, solution: Solutions, x: Floats, names: list[str], separation: Separation | None = None
) -> tuple[str, ...]:
    """The terms that are infinite, which is an error unless `separation` is "keep". None is for no such option."""
    if not (solution.diverging[0] or likelihood.broke_down(solution, x)[0]):
        return ()
    comparisons, cause = likelihood.comparisons(x, np.ones(len(x), dtype=bool)), likelihood.why_infinite
    estimated = ~solution.aliased[0] & comparisons.any(axis=0)
    terms, comparisons = np.array(names, dtype=object)[estimated], np.unique(comparisons[:, estimated], axis=0)
    is_intercept = np.append((x == 1).all(axis=0), np.zeros(likelihood.n_extra, dtype=bool))[estimated]
    if separation != "keep" and (fewest := terms[_fewest_terms(comparisons, is_intercept)].tolist()):
        option = ' For the fit as R returns it, pass separation="keep".' if separation else ""
        raise InfiniteEstimateError(
            f"The estimate for {listing(fewest)} is infinite ({cause}). Drop the term, or merge its sparse levels."
            f"{likelihood.remedy if separation else ''}{option}"
        )
    infinite = tuple(terms[_unbounded(comparisons)]) if separation == "keep" else ()
    likelihood.check_maximum(solution, x, bool(infinite))
    if infinite:
        warn(f"The estimate for {listing(infinite)} is infinite ({cause}). Its numbers are where the fit stopped.")
    return infinite


def diverged(likelihood: Likelihood, solution: Solutions, x: Floats, counts: Floats) -> Bools:
    """The replicates (B,) in which the fit reached no finite maximum."""
    failed = ~solution.converged | likelihood.broke_down(solution, x)
    return failed | separated(likelihood, solution, x, counts, among=~failed)


def separated(likelihood: Likelihood, solution: Solutions, x: Floats, counts: Floats, *, among: Bools) -> Bools:
    """Those `among` the replicates that have no maximum. x is (n, p) or (B, n, p).

    A long last step is no proof, since a far outlier's linear predictor also moves when all else has settled.
    """
    found = solution.diverging & among
    for line in np.flatnonzero(found):
        comparisons = likelihood.comparisons(x if x.ndim == 2 else x[line], counts[line] > 0)[
            :, ~solution.aliased[line]
        ]
        # Most often one rare level does it alone, which needs no linear program.
        alone = (comparisons > 0).any(axis=0) != (comparisons < 0).any(axis=0)
        found[line] = alone.any() or (len(alone) > 1 and _separable(comparisons[:, comparisons.any(axis=0)]).any())
    return found


def _standardised(comparisons: Floats) -> Floats:
    """With columns of size 1, which are centred if the first is an intercept."""
    sign = comparisons[:, :1]
    if (np.abs(sign) == 1).all():
        comparisons = np.hstack([sign, comparisons[:, 1:] - sign * (sign * comparisons[:, 1:]).mean(axis=0)])
    size = np.abs(comparisons).max(axis=0)
    return comparisons / np.where(size > 0, size, 1)


def _fewest_terms(comparisons: Floats, is_intercept: Bools) -> Bools:
    """Few terms that together make the likelihood rise for ever, or none if there is a maximum."""
    scaled = _standardised(comparisons) if is_intercept.any() else comparisons / np.abs(comparisons).max(axis=0)
    # The direction is a positive part less a negative part. The one of least total size has few terms.
    signed, cost = np.hstack([scaled, -scaled]), np.tile(~is_intercept, 2).astype(float)
    found = linprog(cost, A_ub=-signed, b_ub=np.zeros(len(signed)), A_eq=[signed.sum(axis=0)], b_eq=[len(signed)])
    if found.x is None:
        return np.zeros_like(is_intercept)
    direction = np.abs(np.subtract(*np.split(found.x, 2))) * ~is_intercept
    involved: Bools = direction > _NOTHING * direction.max()
    return involved


def _separable(comparisons: Floats) -> Bools:
    """Some comparisons that one direction makes better while it makes none worse, or none if there is a maximum."""
    if not comparisons.size:
        return np.zeros(len(comparisons), dtype=bool)
    scaled = _standardised(comparisons)
    found = linprog(-scaled.sum(axis=0), A_ub=-scaled, b_ub=np.zeros(len(scaled)), bounds=(-1, 1))
    return scaled @ found.x > _NOTHING if found.x is not None else np.zeros(len(scaled), dtype=bool)


def _unbounded(comparisons: Floats) -> Bools:
    """Every term that has no finite estimate: those that the comparisons which cannot be separated leave free."""
    left = comparisons
    while (separated := _separable(left)).any():
        left = left[~separated]
    if len(left) == len(comparisons):
        return np.zeros(comparisons.shape[1], dtype=bool)
    scaled = np.vstack([left / np.abs(comparisons).max(axis=0), np.zeros(comparisons.shape[1])])
    free: Bools = np.linalg.norm(null_space(np.linalg.qr(scaled, mode="r"), rcond=1e-10), axis=1) > _NOTHING
    return free
