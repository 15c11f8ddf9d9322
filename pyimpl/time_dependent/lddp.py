"""The Bayesian estimator: a linear dependent Dirichlet process mixture, by blocked Gibbs sampling.

Shapes: n rows, K distinct markers, H horizons, C chains, L components.
"""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.arrays import group_sums
from pyimpl.core.columns import check_whole
from pyimpl.core.errors import InputError, listing, warn
from pyimpl.core.inputs import check_magnitude
from pyimpl.core.progress import report
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.discrimination.area import Ranking, Tally
from pyimpl.kernels.newton import Derivatives, Point, Rule, maximise
from pyimpl.kernels.objectives import ByLine, step_below
from pyimpl.time_dependent.convergence import diagnose
from pyimpl.time_dependent.estimator import CUMULATIVE, Estimation, HorizonCurve, RocProblem

MAX_ROWS = 20_000
# The priors are on the residuals of a log-normal regression, divided by its scale, and on the standardised marker.
_COEFFICIENT_VARIANCE = 1.0
_PRECISION_SHAPE, _PRECISION_RATE = 2.0, 1.0
_MASS_SHAPE, _MASS_RATE = 2.0, 2.0
_HIGHEST_R_HAT, _FEWEST_EFFECTIVE = 1.05, 100
_TINY = 1e-300


@dataclass(frozen=True, kw_only=True)
class Sampler:
    """The options of `time_roc(estimator="lddp")`.

    Parameters:
        components: The number of log-normal regressions after which the mixture is cut off.
        chains: The number of Markov chains.
        warmup: The sweeps that each chain discards.
        draws: The sweeps that it then keeps.

    Examples:
        >>> Sampler(draws=5000)
        Sampler(components=10, chains=4, warmup=500, draws=5000)
    """

    components: int = 10
    chains: int = 4
    warmup: int = 500
    draws: int = 1000

    def __post_init__(self) -> None:
        check_whole(self.components, "components", low=1, high=50)
        check_whole(self.chains, "chains", low=1, high=16)
        check_whole(self.warmup, "warmup", low=0, high=100_000)
        check_whole(self.draws, "draws", low=40, high=100_000)


def lddp(problem: RocProblem, *, sampler: Sampler | None = None) -> Estimation:
    """log T given x is a mixture of normal regressions, with stick-breaking weights (Zhao et al. 2016).

    In each draw a row is a control by its survival S, and a case by 1 - S or, if incident, by its density. The rows
    have Dirichlet weights, so that the limits allow for not knowing the distribution of the marker either.
    """
    sampler = Sampler() if sampler is None else sampler
    if not isinstance(sampler, Sampler):
        raise InputError(f"sampler must be a Sampler(...), not {sampler!r}.", "sampler")
    if (problem.time[problem.event] == 0).any():
        raise InputError(
            "An event occurs at time 0, and this estimator models the logarithm of time. Use another.", "estimator"
        )
    check_magnitude(problem.marker[:, None], ["marker"])
    ranking = Ranking(problem.marker)
    totals = ranking.totals(problem.counts)[0]
    values = (ranking.values - problem.marker.mean()) / (problem.marker.std() if len(totals) > 1 else 1)
    # Sorted rows make the draws independent of the order given. A row censored at 0 says nothing about time.
    rows = np.lexsort((problem.marker, problem.time, ~problem.event))
    rows = rows[problem.time[rows] > 0]
    x, log_time, event = values[ranking.step[rows]], np.log(problem.time[rows]), problem.event[rows]
    intercept, slope, scale = _log_normal_fit(x, log_time, event)
    at_horizons = (np.log(problem.horizons)[:, None] - intercept - slope * values) / scale

    rng = np.random.default_rng(problem.seed % 2**32)
    chains = _Chains(x, (log_time - intercept - slope * x) / scale, event, sampler, rng)
    auc = np.empty((sampler.chains, sampler.draws, len(at_horizons)))
    cases, controls = np.zeros((2, *at_horizons.shape))
    in_use = np.empty(sampler.draws)
    for draw in range(-sampler.warmup, sampler.draws):
        report("Sampling", draw + sampler.warmup, sampler.warmup + sampler.draws)
        sizes = chains.sweep()
        if draw < 0:
            continue
        in_use[draw] = (sizes > 0).sum(axis=1).mean()
        shares = rng.gamma(totals, size=(sampler.chains, len(totals)))
        for k, y in enumerate(at_horizons):
            survival, density = chains.distribution(y, values)
            tally = Tally(shares * (1 - survival if problem.definition == CUMULATIVE else density), shares * survival)
            auc[:, draw, k] = tally.area()
            cases[k] += (tally.cases / tally.cases.sum(axis=1, keepdims=True)).sum(axis=0)
            controls[k] += (tally.controls / tally.controls.sum(axis=1, keepdims=True)).sum(axis=0)

    index = pd.Index(problem.horizons, name="horizon")
    diagnostics = pd.DataFrame([diagnose(draws) for draws in auc.transpose(2, 0, 1)], index)
    _warn_unless_mixed(diagnostics)
    return Estimation(
        HorizonCurve.each_of(ranking, Tally(cases, controls)),
        problem.modelled_sizes(),
        posterior=auc.reshape(-1, len(index)),
        settings=asdict(sampler),
        diagnostics=diagnostics.assign(components_in_use=in_use.mean()),
    )


class _Chains:
    """The state of all chains, (C, L) for each parameter. They start from the prior. Events come first in y (n,)."""

    def __init__(self, x: Floats, y: Floats, event: Bools, sampler: Sampler, rng: np.random.Generator) -> None:
        self._x, self._y, self._n_events, self._rng = x, y, int(event.sum()), rng
        self._shape = shape = sampler.chains, sampler.components
        self._intercept, self._slope = rng.normal(0, np.sqrt(_COEFFICIENT_VARIANCE), (2, *shape))
        self._precision = rng.gamma(_PRECISION_SHAPE, 1 / _PRECISION_RATE, shape)
        self._mass = rng.gamma(_MASS_SHAPE, 1 / _MASS_RATE, (sampler.chains, 1))
        self._draw_weights(np.zeros(shape))

    def sweep(self) -> Floats:
        """Update everything once. The result is the number of rows in each component."""
        z = self._standardise(self._y, self._x)
        labels = self._draw_labels(z)
        sizes = self._draw_regressions(labels, self._impute(labels, z))
        self._draw_weights(sizes)
        return sizes

    def distribution(self, y: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The chance of exceeding y at x, and a multiple of the density there: (C, K) each."""
        z, weights = self._standardise(y, x), self._weights[:, None]
        density = (weights * np.sqrt(self._precision)[:, None]) @ np.exp(-0.5 * z * z)
        return np.minimum((weights @ special.ndtr(-z))[:, 0], 1), density[:, 0]

    def _standardise(self, y: Floats, x: Floats) -> Floats:
        z: Floats = (y - self._intercept[..., None] - self._slope[..., None] * x) * np.sqrt(self._precision)[..., None]
        return z

    def _draw_labels(self, z: Floats) -> Ints:
        """A censored row chooses by its chance of outlasting its time. That mixes faster than by an imputed time."""
        events, censored = z[..., : self._n_events], z[..., self._n_events :]
        fit = np.concatenate(
            [np.sqrt(self._precision)[..., None] * np.exp(-0.5 * events * events), special.ndtr(-censored)], axis=2
        )
        running = np.tri(self._shape[1]) @ (self._weights[..., None] * (fit + _TINY))
        drawn = running[:, -1:] * self._rng.random((len(z), 1, z.shape[2]))
        labels: Ints = (running < drawn).sum(axis=1)
        return labels

    def _impute(self, labels: Ints, z: Floats) -> Floats:
        """Log times (C, n), those of censored rows from the upper tails of their components."""
        own = labels[:, self._n_events :]
        least = np.take_along_axis(z[..., self._n_events :], own[:, None], axis=1)[:, 0]
        drawn = -special.ndtri_exp(special.log_ndtr(-least) - self._rng.standard_exponential(own.shape))
        y = np.tile(self._y, (len(z), 1))
        y[:, self._n_events :] += (drawn - least) / np.sqrt(np.take_along_axis(self._precision, own, axis=1))
        return y

    def _draw_regressions(self, labels: Ints, y: Floats) -> Floats:
        x = np.broadcast_to(self._x, y.shape)
        n, sx, sxx, sy, sxy, syy = (
            group_sums(values, labels, self._shape[1]) for values in (np.ones(y.shape), x, x * x, y, x * y, y * y)
        )
        # The slope is drawn with the intercept integrated out, and then the intercept given the slope.
        tau, noise = self._precision, self._rng.standard_normal((2, *self._shape))
        for_intercept = tau * n + 1 / _COEFFICIENT_VARIANCE
        for_slope = tau * sxx + 1 / _COEFFICIENT_VARIANCE - (tau * sx) ** 2 / for_intercept
        self._slope = b = tau * (sxy - tau * sx * sy / for_intercept) / for_slope + noise[0] / np.sqrt(for_slope)
        self._intercept = a = tau * (sy - b * sx) / for_intercept + noise[1] / np.sqrt(for_intercept)
        squares = syy + a * a * n + b * b * sxx + 2 * (a * b * sx - a * sy - b * sxy)
        self._precision = self._rng.gamma(_PRECISION_SHAPE + n / 2, 1 / (_PRECISION_RATE + squares / 2))
        return n

    def _draw_weights(self, sizes: Floats) -> None:
        """Stick h is Beta(1 + its rows, M + the rows after it). Two gamma draws keep the digits of 1 - stick."""
        after = sizes.sum(axis=1, keepdims=True) - np.cumsum(sizes, axis=1)
        taken, left = self._rng.gamma(1 + sizes[:, :-1]), self._rng.gamma(self._mass + after[:, :-1]) + _TINY
        log_left = np.cumsum(np.column_stack([np.zeros(len(sizes)), np.log(left / (taken + left))]), axis=1)
        self._weights = np.exp(log_left) * np.column_stack([taken / (taken + left), np.ones(len(sizes))])
        self._mass = self._rng.gamma(_MASS_SHAPE + self._shape[1] - 1, 1 / (_MASS_RATE - log_left[:, -1:]))


def _log_normal_fit(x: Floats, log_time: Floats, event: Bools) -> tuple[float, float, float]:
    """The intercept, slope and scale of a censored normal regression, by Newton's method.

    The log-likelihood is concave in the coefficients over the scale and 1 / scale (Olsen 1978). A weak ridge keeps
    them finite on any data.
    """
    centre, unit = log_time.mean(), log_time.std() if np.ptp(log_time) else 1.0
    design = np.column_stack([-np.ones(len(x)), -x, (log_time - centre) / unit])
    n_events, ridge = event.sum(), 0.01

    def at(coef: Floats, _: Ints) -> Point:
        theta, z = coef[0], design @ coef[0]
        mills = np.sqrt(2 / np.pi) / special.erfcx(z / np.sqrt(2))
        loglik = np.where(event, np.log(theta[2]) - z * z / 2, special.log_ndtr(-z)).sum() - ridge * theta @ theta / 2
        score = -np.where(event, z, mills) @ design - ridge * theta + [0, 0, n_events / theta[2]]
        information = (design.T * np.where(event, 1, mills * (mills - z))) @ design
        information += np.diag([ridge, ridge, ridge + n_events / theta[2] ** 2])
        return Point(np.array([loglik]), lambda: Derivatives(score[None], information[None]))

    theta = maximise(ByLine(at, np.arange(1)), np.array([[0.0, 0.0, 1.0]]), Rule(step_below(1e-9))).coef[0]
    scale = unit / theta[2]
    return centre + theta[0] * scale, theta[1] * scale, scale


def _warn_unless_mixed(diagnostics: pd.DataFrame) -> None:
    effective = diagnostics[["ess_bulk", "ess_tail"]].min(axis=1)
    doubtful = ~((diagnostics["r_hat"] <= _HIGHEST_R_HAT) & (effective >= _FEWEST_EFFECTIVE))
    if doubtful.any():
        warn(
            f"The chains have not mixed at horizon {listing(diagnostics.index[doubtful].tolist())}: R-hat is up to "
            f"{diagnostics['r_hat'].max():.3f} (at most {_HIGHEST_R_HAT} is wanted), with as few as "
            f"{effective.min():.0f} effective draws (at least {_FEWEST_EFFECTIVE}). Pass a Sampler with more warmup "
            "and draws."
        )
