"""From the weights of cases and controls that an estimator chooses, to what `time_roc` needs of it."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from pyimpl.core.types import Floats
from pyimpl.discrimination.area import Ranking, Tally
from pyimpl.time_dependent.estimator import Curve, Estimation, Problem

Tallies = Callable[[Floats], Sequence[Tally]]
"""From counts (B, n) to one tally for each horizon."""


def estimation_from(
    problem: Problem,
    ranking: Ranking,
    tallies: Tallies,
    settings: Mapping[str, object],
    *,
    excess: Callable[[Tally], Floats] | None = None,
    n_diverging: Callable[[], int] = int,
    modelled: bool = False,
) -> Estimation:
    observed = tallies(problem.counts)

    def statistic(counts: Floats) -> Floats:
        found = observed if np.array_equal(counts, problem.counts) else tallies(counts)
        return np.column_stack([tally.area() + (excess(tally) if excess else 0) for tally in found])

    curves = [curve_of(ranking, tally) for tally in observed]
    sizes = problem.modelled_sizes() if modelled else problem.known_sizes()
    known = np.concatenate([excess(tally) for tally in observed]) if excess else None
    return Estimation(curves, sizes, statistic, excess=known, settings=settings, n_diverging=n_diverging)


def curve_of(ranking: Ranking, tally: Tally) -> Curve:
    sensitivity, specificity = tally.curve()
    return Curve(np.append(-np.inf, ranking.values), sensitivity[0], specificity[0])
