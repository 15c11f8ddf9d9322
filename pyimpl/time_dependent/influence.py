"""Influence functions of estimates that rest on marginal censoring weights, in O(n) from sorted data.

With the weights held fixed, row i moves an estimate by phi_i. Each row k also moves the censoring curve, and so every
weight that was taken from it:

    IF_k = n phi_k + n sum_v R(v) [dC_k(v) - Y_k(v) dC(v) / Y(v)] / Y(v)

C counts censorings, Y those at risk, and R(v) is the sum of phi over the rows whose weight has a factor from time v
(Blanche, Dartigues and Jacqmin-Gadda 2013). Arrays are (n,).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pyimpl.core.resampling import ones
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.kernels.life_table import LifeTable
from pyimpl.time_dependent.groups import CasesAndControls, Scoring


class Martingale(NamedTuple):
    """The censoring process on a grid of steps.

    Row k is at risk up to `step[k]`, and if censored it jumps at `jump[k]`. The weight of an event has a factor
    from each of the first `reach[k]` steps.
    """

    times: Floats
    at_risk: Floats
    censorings: Floats
    censored: Bools
    step: Ints
    jump: Ints
    reach: Ints

    def influence(self, own: Floats, late: Floats, horizon: float) -> Floats:
        """`own` is the part of phi that is weighted by G at the row's own time, and `late` by G at the horizon."""
        ending = np.bincount(self.reach, own, len(self.times) + 1)
        ending[np.searchsorted(self.times, horizon, side="right")] += late.sum()
        share = np.cumsum(ending[:0:-1])[::-1] / self.at_risk
        compensator = np.cumsum(share * self.censorings / self.at_risk)
        values: Floats = len(own) * (own + late + self.censored * share[self.jump] - compensator[self.step])
        return values


def by_time(life: LifeTable, censored: Bools) -> Martingale:
    """One step for each distinct time, as in riskRegression."""
    at_risk, censorings = life.at_risk(ones(len(censored)))[0], life.totals(ones(len(censored)) * censored)[0]
    return Martingale(life.times, at_risk, censorings, censored, life.step, life.step, life.step)


def by_row(time: Floats, censored: Bools) -> Martingale:
    """One step for each row, as in timeROC, where tied rows leave the risk set in the order of the data."""
    order, step = np.argsort(time, kind="stable"), np.empty(len(time), dtype=np.intp)
    step[order] = np.arange(len(time))
    times, at_risk = time[order], np.arange(len(time), 0.0, -1)
    jump = np.searchsorted(times, times)[step]
    return Martingale(times, at_risk, censored[order].astype(float), censored, step, jump, step + 1)


def influences(
    scoring: Scoring, groups: CasesAndControls, martingale: Martingale, late: Bools, horizon: float
) -> Iterator[Floats]:
    """Those of the AUC, and of each measure. The `late` rows are the ones followed past the controls' `horizon`."""
    cases, controls = groups.cases[0] / groups.cases.sum(), groups.controls[0] / groups.controls.sum()
    as_case, as_control = (share[0] for share in scoring.ranking.placements(groups.cases, groups.controls))
    area = cases @ as_case
    phi = controls * (as_control - area)
    yield martingale.influence(cases * (as_case - area) + phi * ~late, phi * late, horizon)
    for measure in scoring.measures:
        part, whole = (weights[0] for weights in scoring.proportion(measure, groups))
        with np.errstate(divide="ignore", invalid="ignore"):
            phi = (part - whole * part.sum() / whole.sum()) / whole.sum()
        # An incident case may be followed past the horizon too, but its weight is that of its own time.
        at_horizon = late & (measure != "sensitivity")
        yield martingale.influence(phi * ~at_horizon, phi * at_horizon, horizon)


def non_case_influence_like_timeroc(
    scoring: Scoring, groups: CasesAndControls, martingale: Martingale, late: Bools, horizon: float
) -> Floats:
    """timeROC takes the share of non-cases to be 1 - F, which it is not when times fall on the horizon."""
    cases, controls = groups.cases[0] / len(late), groups.controls[0] / len(late)
    as_case, as_control = (share[0] for share in scoring.ranking.placements(groups.cases, groups.controls))
    incidence = cases.sum()
    of_cases, of_controls = cases * as_case * controls.sum(), controls * as_control * incidence
    pairs = incidence * (1 - incidence)
    of_cases -= cases * of_cases.sum() * (1 - 2 * incidence) / pairs
    own, at_horizon = (of_cases + of_controls * ~late) / pairs, of_controls * late / pairs
    values: Floats = martingale.influence(own, at_horizon, horizon) - own.sum() - at_horizon.sum()
    return values
