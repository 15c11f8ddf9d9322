"""The estimators that take each row's risk from a model of the hazard, with the marker as its one covariate."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pyimpl.core.arrays import reciprocal
from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InfiniteEstimateError
from pyimpl.core.inputs import check_magnitude
from pyimpl.core.types import Floats
from pyimpl.kernels.additive_hazards import AdditiveHazards
from pyimpl.kernels.life_table import LifeTable
from pyimpl.kernels.partial_likelihood import PartialLikelihood, relative_hazard
from pyimpl.time_dependent.estimator import CUMULATIVE, Estimation, RocProblem
from pyimpl.time_dependent.groups import CasesAndControls, Scoring

_Model = Callable[[Floats], Iterator[CasesAndControls]]


class MarkerCox:
    """The Cox model of the centred marker `x`, with Efron's ties. An infinite refit keeps the value where R stops."""

    def __init__(self, problem: RocProblem) -> None:
        check_magnitude(problem.marker[:, None], ["marker"])
        self.x = problem.marker - np.median(problem.marker)
        self.likelihood = PartialLikelihood(problem.time, problem.event)
        self.fit = problem.remembering(partial(self.likelihood.solve, self.x[:, None]))
        if self.fit(problem.counts).diverging[0]:
            raise InfiniteEstimateError(
                "The Cox coefficient of the marker is infinite: every event has the most extreme marker of those at "
                'risk. Use an estimator that fits no model, such as "ipcw" or "mean_rank".',
                "estimator",
            )


def cox_average(problem: RocProblem) -> Estimation:
    """Each row is a control by its survival S under a Cox model (Chambless, Diao 2006; Song, Zhou 2008).

    It is a cumulative case by 1 - S, and an incident case by S times its relative hazard.
    """
    return _estimation(problem, _cox(problem), problem.modelled_sizes())


def absolute_risk(problem: RocProblem, *, model: str = "cox") -> Estimation:
    """The AUC from the predictiveness curve (Viallon, Latouche 2011), with risks F from a Cox or an Aalen model.

    With rows ranked i = 1, ..., n by their marker, AUC = (sum of i F / n^2 - mean(F)^2 / 2) / (mean(F) (1 - mean(F))).
    That exceeds the area under the curve by 1 / (2 n (1 - mean(F))), which the lower limit allows for.
    """
    check_choice(model, _MODELS, "model")
    sizes = problem.modelled_sizes() if model == "cox" else problem.known_sizes()
    return replace(_estimation(problem, _MODELS[model](problem), sizes, by_rank=True), settings={"model": model})


def _estimation(problem: RocProblem, model: _Model, sizes: Floats, *, by_rank: bool = False) -> Estimation:
    scoring, groups_of = Scoring(problem.marker, None), problem.remembering(lambda counts: list(model(counts)))

    def excess(groups: CasesAndControls) -> Floats:
        return 0.5 / groups.controls.sum(axis=1) if by_rank else np.zeros(1)

    def statistic(counts: Floats) -> Floats:
        found = groups_of(counts)
        areas = [scoring.ranking.area(groups.cases, groups.controls) + excess(groups) for groups in found]
        return np.column_stack([*areas, np.broadcast_to(found[0].diverging, len(counts))])

    observed = groups_of(problem.counts)
    curves, known = [scoring.curve(groups) for groups in observed], np.hstack([excess(groups) for groups in observed])
    return Estimation(curves, sizes, statistic, excess=known, refits=True)


def _cox(problem: RocProblem) -> _Model:
    """With Breslow's baseline."""
    cox, life = MarkerCox(problem), LifeTable(problem.time, problem.horizons.max())

    def groups_of(counts: Floats) -> Iterator[CasesAndControls]:
        fits = cox.fit(counts)
        relative = relative_hazard(fits.coef * cox.x)
        jumps = life.totals(counts * problem.event) * reciprocal(life.at_risk(counts * relative))
        for horizon in problem.horizons:
            hazard = (jumps @ (life.times <= horizon))[:, None] * relative
            survival = np.exp(-hazard)
            cases = -np.expm1(-hazard) if problem.definition == CUMULATIVE else hazard * survival
            yield CasesAndControls(counts * cases, counts * survival, diverging=fits.diverging)

    return groups_of


def _aalen(problem: RocProblem) -> _Model:
    check_magnitude(problem.marker[:, None], ["marker"])
    model = AdditiveHazards(problem.time, problem.event, problem.marker[:, None], problem.horizons.max())

    def groups_of(counts: Floats) -> Iterator[CasesAndControls]:
        cumulative = model.solve(counts)
        for horizon in problem.horizons:
            survival = model.survival(cumulative, horizon)
            yield CasesAndControls(counts * (1 - survival), counts * survival)

    return groups_of


_MODELS = {"cox": _cox, "aalen": _aalen}
