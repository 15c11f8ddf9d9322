"""The estimators that take each row's risk from a model of the hazard, with the marker as its one covariate."""

import numpy as np

from pyimpl.core.arrays import reciprocal
from pyimpl.core.columns import check_choice
from pyimpl.core.errors import InfiniteEstimateError
from pyimpl.core.inputs import check_magnitude
from pyimpl.core.types import Floats
from pyimpl.discrimination.area import Ranking, Tally
from pyimpl.kernels.additive_hazards import AdditiveHazards
from pyimpl.kernels.life_table import LifeTable
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.partial_likelihood import PartialLikelihood, relative_hazard
from pyimpl.time_dependent.estimator import CUMULATIVE, Estimation, Problem
from pyimpl.time_dependent.tallies import estimation_from


class MarkerCox:
    """The Cox model of the centred marker `x`, with Efron's ties.

    A resample whose coefficient is infinite keeps the value at which R stops, and is counted in `n_diverging`.
    """

    def __init__(self, problem: Problem) -> None:
        check_magnitude(problem.marker[:, None], ["marker"])
        self._problem, self.n_diverging = problem, 0
        self.x = problem.marker - np.median(problem.marker)
        self.likelihood = PartialLikelihood(problem.time, problem.event)
        self._observed = self.likelihood.solve(self.x[:, None], problem.counts)
        if self._observed.diverging[0]:
            raise InfiniteEstimateError(
                "The Cox coefficient of the marker is infinite: every event has the most extreme marker of those at "
                'risk. Use an estimator that fits no model, such as "ipcw" or "mean_rank".'
            )

    def fit(self, counts: Floats) -> Solutions:
        if np.array_equal(counts, self._problem.counts):
            return self._observed
        fits = self.likelihood.solve(self.x[:, None], counts)
        self.n_diverging += int(fits.diverging.sum())
        return fits


def cox_average(problem: Problem) -> Estimation:
    """Each row is a control by its survival S under a Cox model (Chambless, Diao 2006; Song, Zhou 2008).

    It is a cumulative case by 1 - S, and an incident case by S times its relative hazard.
    """
    ranking, hazards = Ranking(problem.marker), _CoxHazards(problem)

    def tallies(counts: Floats) -> list[Tally]:
        found = []
        for hazard in hazards.cumulative(counts):
            survival = np.exp(-hazard)
            cases = -np.expm1(-hazard) if problem.definition == CUMULATIVE else hazard * survival
            found.append(ranking.tally(counts * cases, counts * survival))
        return found

    return estimation_from(problem, ranking, tallies, {}, n_diverging=hazards.n_diverging, modelled=True)


def absolute_risk(problem: Problem, *, model: str = "cox") -> Estimation:
    """The AUC from the predictiveness curve (Viallon, Latouche 2011), with risks F from a Cox or an Aalen model.

    With rows ranked i = 1, ..., n by their marker, AUC = (sum of i F / n^2 - mean(F)^2 / 2) / (mean(F) (1 - mean(F))).
    That exceeds the area under the curve by 1 / (2 n (1 - mean(F))), which the lower limit allows for.
    """
    check_choice(model, _MODELS, "model")
    ranking, hazards = Ranking(problem.marker), _MODELS[model](problem)

    def tallies(counts: Floats) -> list[Tally]:
        return [ranking.tally(counts * (1 - survival), counts * survival) for survival in hazards.survival(counts)]

    def excess(tally: Tally) -> Floats:
        values: Floats = 0.5 / tally.controls.sum(axis=1)
        return values

    return estimation_from(
        problem,
        ranking,
        tallies,
        {"model": model},
        excess=excess,
        n_diverging=hazards.n_diverging,
        modelled=model == "cox",
    )


class _CoxHazards:
    """With Breslow's baseline."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._cox = problem, MarkerCox(problem)
        self._life = LifeTable(problem.time, problem.horizons.max())

    def cumulative(self, counts: Floats) -> list[Floats]:
        """Each row's cumulative hazard (B, n) at each horizon."""
        life, relative = self._life, relative_hazard(self._cox.fit(counts).coef * self._cox.x)
        jumps = life.totals(counts * self._problem.event) * reciprocal(life.at_risk(counts * relative))
        return [(jumps @ (life.times <= horizon))[:, None] * relative for horizon in self._problem.horizons]

    def survival(self, counts: Floats) -> list[Floats]:
        return [np.exp(-hazard) for hazard in self.cumulative(counts)]

    def n_diverging(self) -> int:
        return self._cox.n_diverging


class _AalenHazards:
    def __init__(self, problem: Problem) -> None:
        check_magnitude(problem.marker[:, None], ["marker"])
        self._horizons = problem.horizons
        self._model = AdditiveHazards(problem.time, problem.event, problem.marker[:, None], problem.horizons.max())

    def survival(self, counts: Floats) -> list[Floats]:
        cumulative = self._model.solve(counts)
        return [self._model.survival(cumulative, horizon) for horizon in self._horizons]

    def n_diverging(self) -> int:
        return 0


_MODELS: dict[str, type[_CoxHazards | _AalenHazards]] = {"cox": _CoxHazards, "aalen": _AalenHazards}
