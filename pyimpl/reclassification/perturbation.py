"""survIDINRI's measures of two Cox models, and their perturbation (Uno et al. 2013).

In place of a resample, each row gets an exponential weight. The fits and the curve of censoring are not made anew:
they move by their first-order response to the weights' excess over 1.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pyimpl.core.errors import InputError
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.resampling import ones
from pyimpl.core.surv import Surv
from pyimpl.core.types import Floats
from pyimpl.kernels.partial_likelihood import PartialLikelihood

ROWS = ["idi", "idi_events", "idi_nonevents", "half_nri", "median_improvement"]
_GRID = np.union1d(np.linspace(-1, 1, 2000), [0])


class _Times:
    """Sums of a value of each row, by distinct time."""

    def __init__(self, surv: Surv) -> None:
        self.times, self.of_row = np.unique(surv.time, return_inverse=True)
        self._event = surv.event

    def events(self, values: Floats) -> Floats:
        return self._ending(values * self._event)

    def censored(self, values: Floats) -> Floats:
        return self._ending(values * ~self._event)

    def at_risk(self, values: Floats) -> Floats:
        return np.cumsum(self._ending(values)[::-1])[::-1]

    def _ending(self, values: Floats) -> Floats:
        return np.bincount(self.of_row, values).astype(np.float64)


def perturbed(
    surv: Surv, horizon: float, columns: list[Floats], risks: list[Floats], n_draws: int, stream: RandomStream
) -> tuple[Floats, Floats]:
    """The estimates of `ROWS`, and their replicates, from the `columns` and `risks` of the old and the new model."""
    times, unit = _Times(surv), np.ones(len(surv))
    cases, controls = surv.event & (surv.time < horizon), surv.time >= horizon
    if not cases.any():
        raise InputError(f"survIDINRI needs an event before the horizon, {horizon:g}.", "horizon")
    at_risk = times.at_risk(unit)
    hazard = times.censored(unit) / at_risk
    # The estimates weigh by exp(-H(T)), and the replicates by the Kaplan-Meier curve just before T.
    inverse = np.exp(np.cumsum(hazard))[times.of_row]
    estimate = _measures(risks[1] - risks[0], np.where(cases, inverse, 0), np.where(controls, unit, 0))
    lagged = np.append(0, hazard[:-1])
    uncensored, any_censored = np.cumprod(1 - lagged), not (cases | controls).all()
    old, new = (_moving_risks(surv, times, horizon, x, risk) for x, risk in zip(columns, risks, strict=True))

    def replicate(weights: Floats) -> list[float]:
        excess = weights - 1
        shift = np.cumsum((times.censored(excess) - lagged * times.at_risk(excess)) / at_risk) if any_censored else 0
        of_cases = np.where(cases, weights / (uncensored - shift)[times.of_row], 0)
        return _measures(new(excess) - old(excess), of_cases, controls * weights)

    draws = [replicate(stream.rexp(len(surv))) for _ in range(n_draws)]
    # survIDINRI counts one more replicate than it draws, in which every measure is 0.
    return np.array(estimate), np.array([[0.0] * len(ROWS), *draws] if draws else []).reshape(-1, len(ROWS))


def _moving_risks(surv: Surv, times: _Times, horizon: float, x: Floats, risk: Floats) -> Callable[[Floats], Floats]:
    """From the excess weights to the risks, by the influences of Breslow's likelihood at Efron's estimate."""
    solution = PartialLikelihood(surv.time, surv.event).solve(x - x.mean(axis=0), ones(len(x)))
    if solution.aliased.any():
        raise InputError("survIDINRI needs terms that are not aliased. Leave those out.", "like")
    score = np.exp(x @ solution.coef[0])
    total = times.at_risk(score)
    means = np.column_stack([times.at_risk(score * column) for column in x.T]) / total[:, None]
    counts = times.events(np.ones(len(x)))
    jumps, early = counts / total, times.times <= horizon
    expected, drift = score * np.cumsum(jumps)[times.of_row], np.cumsum(jumps[:, None] * means, axis=0)
    information = (x.T * expected) @ x - (means.T * counts) @ means
    residuals = surv.event[:, None] * (x - means[times.of_row]) - expected[:, None] * x
    on_coef = np.linalg.solve(information, (residuals + score[:, None] * drift[times.of_row]).T).T
    on_baseline = surv.event * (early / total)[times.of_row] - score * np.cumsum(early * jumps / total)[times.of_row]
    on_baseline -= on_coef @ ((early * jumps) @ means)
    with np.errstate(divide="ignore"):
        cumulative = -np.log1p(-risk)
    baseline = cumulative[lowest := score.argmin()] / score[lowest]

    def moved(excess: Floats) -> Floats:
        risks: Floats = -np.expm1(-cumulative * np.exp(excess @ on_baseline / baseline + x @ (excess @ on_coef)))
        return risks

    return moved


def _measures(change: Floats, cases: Floats, controls: Floats) -> list[float]:
    """All come from the weighted shares of the rows whose change in risk exceeds each point of the grid."""
    cell, summaries = np.searchsorted(_GRID, change), []
    for weights in (cases, controls):
        within = np.bincount(cell, weights, len(_GRID))
        above = 1 - np.cumsum(within) / within.sum()
        # Where exactly half lie on each side, up to rounding, the median is midway between them.
        middle = _GRID[[np.flatnonzero(above > 0.5 - 1e-12)[-1], np.flatnonzero(above < 0.5 + 1e-12)[0]]].mean()
        summaries.append([np.diff(_GRID) @ (above[1:] + above[:-1]) / 2 - 1, above[_GRID == 0][0], middle])
    mean, rising, median = np.subtract(summaries[0], summaries[1])
    return [mean, summaries[0][0], -summaries[1][0], rising, median]
