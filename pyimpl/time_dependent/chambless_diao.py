"""Chambless and Diao's recursion over the event times."""

from pyimpl.core.arrays import reciprocal
from pyimpl.core.types import Floats
from pyimpl.discrimination.area import Ranking, Tally
from pyimpl.kernels.life_table import LifeTable
from pyimpl.time_dependent.estimator import Estimation, RocProblem, from_tallies


def chambless_diao(problem: RocProblem) -> Estimation:
    """An event is a case by its drop of the Kaplan-Meier curve, S(Z-) / Y(Z). The rest of its 1 / n is a control.

    That rest is negative for an event after any censoring, so specificity need not be monotone.
    """
    ranking, life = Ranking(problem.marker), LifeTable(problem.time, problem.horizons.max())

    def tallies(counts: Floats) -> list[Tally]:
        before = life.at(life.survival(counts, problem.event), life.times, before=True)
        drops = counts * problem.event * (before * reciprocal(life.at_risk(counts)))[:, life.step]
        everyone = ranking.totals(counts) / problem.n
        by_horizon = [ranking.totals(drops * (problem.time <= horizon)) for horizon in problem.horizons]
        return [Tally(cases, everyone - cases) for cases in by_horizon]

    return from_tallies(problem, ranking, tallies, {})
