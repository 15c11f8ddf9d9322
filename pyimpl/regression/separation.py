"""Whether a likelihood has a maximum, decided exactly by linear programming.

It has none if some direction of the coefficients makes no comparison worse and at least one better. A comparison
is an event against 0 or 0 against a non-event (logistic), or an event against a row at risk with it (Cox).
"""

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import linprog

from pyimpl.core.errors import InfiniteEstimateError, InputError, listing, warn
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.formula.design import INTERCEPT
from pyimpl.kernels.newton import Solutions

Separation: TypeAlias = Literal["raise", "keep"]
POLICIES = ("raise", "keep")

# Once glm has overshot so far that every risk is 0 or 1, its deviance is steady, and it reports success.
_RUNAWAY = 1e4
# On the scale of 1, what is smaller than this is the rounding error of a linear program.
_NOTHING = 1e-6


def check_logistic(
    solution: Solutions, x: Floats, y: Bools, names: list[str], separation: Separation | None = None
) -> tuple[str, ...]:
    """The terms that are infinite, which is an error unless `separation` is "keep". None is for no such option."""
    infinite = check_separation(solution, x, y, names, separation)
    if not infinite and solution.diverging[0] and _ran_away(x, solution.coef[0]):
        raise InputError(
            "The fit did not converge: glm's steps overshoot the maximum and run away on these data. Use fewer terms, "
            'or like="lrm", which shortens such steps.'
        )
    return infinite


def check_separation(
    solution: Solutions, x: Floats, y: Bools, names: list[str], separation: Separation | None = None
) -> tuple[str, ...]:
    if not solution.diverging[0]:
        return ()
    cause = "separation: the outcome is predicted perfectly in some rows"
    return _judge(solution, _binary_comparisons(x, y), names, cause, separation)


def check_cox(
    solution: Solutions,
    x: Floats,
    time: Floats,
    event: Bools,
    stratum: Ints,
    names: list[str],
    separation: Separation | None = None,
) -> tuple[str, ...]:
    if not solution.diverging[0]:
        return ()
    cause = "monotone likelihood: every event has the highest, or the lowest, value among those at risk"
    return _judge(solution, _cox_comparisons(x, time, event, stratum), names, cause, separation)


def diverged_logistic(solution: Solutions, x: Floats, y: Bools, counts: Floats) -> Bools:
    """The replicates (B,) in which the fit reached no finite maximum."""
    diverged = _diverged(solution, counts, lambda rows: _binary_comparisons(x[rows], y[rows]))
    for line in np.flatnonzero(solution.diverging & ~diverged):
        diverged[line] = _ran_away(x, solution.coef[line])
    return diverged


def diverged_cox(solution: Solutions, x: Floats, time: Floats, event: Bools, stratum: Ints, counts: Floats) -> Bools:
    """The replicates (B,) in which the fit reached no finite maximum."""
    return _diverged(solution, counts, lambda rows: _cox_comparisons(x[rows], time[rows], event[rows], stratum[rows]))


def diverged_weibull(solution: Solutions, x: Floats, event: Bools, counts: Floats) -> Bools:
    """The replicates (B,) in which the terms reached no finite maximum. An event counts on both sides."""
    return _diverged(solution, counts, lambda rows: np.vstack([x[rows], -x[rows & event]]))


def _binary_comparisons(x: Floats, y: Bools) -> Floats:
    return np.where(y[:, None], x, -x)


def _cox_comparisons(x: Floats, time: Floats, event: Bools, stratum: Ints) -> Floats:
    """Each row is compared with the latest event that it was at risk for; the earlier ones follow from that."""
    order = np.lexsort((~event, time, stratum))
    x, time, event, stratum = x[order], time[order], event[order], stratum[order]
    latest = np.append(-1, np.maximum.accumulate(np.where(event, np.arange(len(x)), -1))[:-1])
    rows = np.flatnonzero((latest >= 0) & (stratum[latest] == stratum))
    differences = x[latest[rows]] - x[rows]
    tied = event[rows] & (time[rows] == time[latest[rows]])
    return np.concatenate([differences, -differences[tied]])


def _ran_away(x: Floats, coef: Floats) -> bool:
    return bool(np.median(np.abs(x @ coef)) > _RUNAWAY)


def _diverged(solution: Solutions, counts: Floats, compare: Callable[[Bools], Floats]) -> Bools:
    """A long last step is no proof, since a far outlier's linear predictor also moves when all else has settled."""
    diverged = ~solution.converged
    for line in np.flatnonzero(solution.diverging & solution.converged):
        comparisons = compare(counts[line] > 0)[:, ~solution.aliased[line]]
        # Most often one rare level does it alone, which needs no linear program.
        alone = (comparisons > 0).any(axis=0) != (comparisons < 0).any(axis=0)
        diverged[line] = alone.any() or _separable(comparisons[:, comparisons.any(axis=0)]).any()
    return diverged


def _judge(
    solution: Solutions, comparisons: Floats, names: list[str], cause: str, separation: Separation | None
) -> tuple[str, ...]:
    estimated = ~solution.aliased[0] & comparisons.any(axis=0)
    terms, comparisons = np.array(names, dtype=object)[estimated], np.unique(comparisons[:, estimated], axis=0)
    if separation == "keep":
        if infinite := tuple(terms[_unbounded(comparisons)]):
            warn(f"The estimate for {listing(infinite)} is infinite ({cause}). Its numbers are where the fit stopped.")
            return infinite
    elif fewest := terms[_fewest_terms(comparisons, terms == INTERCEPT)].tolist():
        option = ' For the fit as R returns it, pass separation="keep".' if separation else ""
        raise InfiniteEstimateError(
            f"The estimate for {listing(fewest)} is infinite ({cause}). Drop the term, or merge its sparse levels."
            f"{option}"
        )
    if not solution.converged[0]:
        raise InputError(
            f"The fit did not converge in {solution.iterations[0]} iterations. Look for extreme values among the "
            "predictors and offsets, and transform them."
        )
    return ()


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
