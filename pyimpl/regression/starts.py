"""A fit to the data as they are, from a start and with a limit on its steps that the user may choose."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_numbers, check_whole
from pyimpl.core.errors import InputError, listing, plural, warn
from pyimpl.core.resampling import ones
from pyimpl.core.types import Floats
from pyimpl.formula.frame import ModelFrame
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.separation import Separation, check_estimates
from pyimpl.models.predictor import by_term
from pyimpl.regression.family import Family
from pyimpl.regression.recipes import Penalty


def read_start(family: Family, frame: ModelFrame, init: Any, option: str = "init") -> Floats:
    """All parameters (p + k,), from those or from the coefficients alone. A collinear one may be NaN, as in `coef`."""
    terms = frame.design.names
    names = [*terms, *family.extra_names]
    if isinstance(init, Mapping) or (isinstance(init, pd.Series) and not isinstance(init.index, pd.RangeIndex)):
        init = by_term(pd.Series(init).fillna(0), option, names if len(init) > len(terms) else terms)
    start = as_numbers(init, option)
    if len(start) not in (len(terms), len(names)):
        raise InputError(f"{option} has {plural(len(start), 'value')}, and needs one for {listing(names, 20)}.", option)
    return start if len(start) == len(names) else family.completed(start, frame.offset)


def solve_from(
    family: Family, frame: ModelFrame, start: Floats | None, max_iterations: int | None, separation: Separation | None
) -> tuple[Solutions, tuple[str, ...]]:
    """The solution, and the terms that are infinite. One that the limit stops does not claim to be a maximum."""
    counts, rule = ones(len(frame.x)), None
    if max_iterations is not None:
        rule = replace(family.rule, max_iterations=check_whole(max_iterations, "max_iterations", low=0, high=10_000))
    solution = family.solve(
        frame.x, counts, offset=frame.offset, start=None if start is None else start[None], rule=rule
    )
    if start is not None:
        _check_start(family, frame, solution, limited=max_iterations is not None)
        if max_iterations == 0 and not solution.aliased.any():
            solution = replace(solution, coef=start[None].copy())
    elif (
        max_iterations is None and family.second_rule and (not solution.converged[0] or np.isinf(solution.last_step[0]))
    ):
        again = family.solve(frame.x, counts, offset=frame.offset, rule=family.second_rule)
        solution = solution if again.diverging[0] else again
    if max_iterations is None or solution.converged[0]:
        return solution, check_estimates(
            family, solution, frame.x, [*frame.design.names, *family.extra_names], separation
        )
    # As in R, one step or none is taken on purpose.
    if max_iterations > 1:
        warn(f"The fit did not converge in {max_iterations} iterations. Its numbers are where it stopped.")
    return solution, ()


def solve_penalised(
    family: Family, frame: ModelFrame, penalty: Penalty, separation: Separation | None
) -> tuple[Solutions, tuple[str, ...]]:
    """The solution, and the terms that are infinite, which can only be those that the penalty leaves free."""
    solution = penalty.solve(family, frame, penalty.predictors(family, frame), ones(len(frame.x)))
    if not (free := penalty.free(frame)).any() and not family.n_extra:
        family.check_maximum(solution, frame.x, False)
        return solution, ()
    names = [*frame.design.names, *family.extra_names]
    return solution, check_estimates(family, solution, frame.x * free, names, separation)


def _check_start(family: Family, frame: ModelFrame, solution: Solutions, *, limited: bool) -> None:
    """Far out, a likelihood is flat to rounding error, and a term would pass for collinear."""
    lost = not (np.isfinite(solution.loglik[0]) and (limited or solution.converged[0]))
    if solution.aliased.any() and not lost:
        usual = family.solve(
            frame.x, ones(len(frame.x)), offset=frame.offset, rule=replace(family.rule, max_iterations=0)
        )
        lost = solution.aliased.sum() > usual.aliased.sum()
    if lost:
        raise InputError("The likelihood is too flat at init, or overflows. Start nearer the estimates.", "init")
