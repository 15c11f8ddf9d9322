"""The patients whom a validation expects, integrated or drawn, as weighted values of the linear predictor, LP."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from pyimpl.core.errors import InputError
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.resampling import simulate
from pyimpl.core.types import Floats, Jobs
from pyimpl.discrimination.area import Ranking

Distribution = Callable[[float], tuple[Floats, Floats]]
"""Values, and weights that sum to 1. Sums over them must stay accurate for a function that jumps at the argument."""

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)
# Panels narrow enough for the density, out to where a beta's tails vanish, and for the logistic function.
_STANDARD_EDGES, _LOGIT_EDGES = np.linspace(-45, 45, 361), np.linspace(-40, 40, 161)


@dataclass(frozen=True, eq=False)
class Population:
    """Each value of `lp` with its `weight` and its true `risk`."""

    lp: Floats
    weight: Floats
    risk: Floats

    @property
    def prevalence(self) -> float:
        return float(self.weight @ self.risk)

    def auc(self) -> float:
        events = (self.weight * self.risk)[None]
        return float(Ranking(self.lp).area(events, self.weight - events)[0])

    def slope_variance(self) -> float:
        """n times the variance of the calibration slope: 1 / E[p (1 - p) (LP - m)^2], with m the weighted mean."""
        information = self.weight * self.risk * (1 - self.risk)
        spread = information @ (self.lp - information @ self.lp / information.sum()) ** 2 if information.any() else 0
        if not spread > 1e-20:
            raise InputError("These risks hardly vary, or are all near 0 or 1, so no slope can be estimated from them.")
        return float(1 / spread)

    def accuracy(self, cut: float) -> tuple[float, float]:
        """Sensitivity and specificity, where an LP of `cut` or more is positive."""
        events, nonevents, positive = self.weight * self.risk, self.weight * (1 - self.risk), self.lp >= cut
        return float(events[positive].sum() / events.sum()), float(nonevents[~positive].sum() / nonevents.sum())


def normal(mean: float, sd: float) -> Distribution:
    return _quadrature(lambda lp: -(((lp - mean) / sd) ** 2) / 2, mean, sd)


def beta(a: float, b: float) -> Distribution:
    """Of the logit of a risk that is Beta(a, b)."""
    mean, sd = special.digamma(a) - special.digamma(b), np.sqrt(special.polygamma(1, [a, b]).sum())
    return _quadrature(lambda lp: a * special.log_expit(lp) + b * special.log_expit(-lp), mean, sd)


def sampled(lp: Floats) -> Distribution:
    return lambda cut: (lp, np.full(len(lp), 1 / len(lp)))


def from_predictions(distribution: Distribution, cut: float, *, oe_ratio: float, slope: float) -> Population:
    """True risks are expit(a + slope LP), with the intercept a that gives `oe_ratio`."""
    lp, weight = distribution(cut)
    intercept = 0.0
    if (oe_ratio, slope) != (1, 1):
        intercept = _shift(slope * lp, weight, oe_ratio * float(weight @ special.expit(lp)))
    return Population(lp, weight, special.expit(intercept + slope * lp))


def binormal(prevalence: float, auc: float, cut: float, *, oe_ratio: float, slope: float) -> Population:
    """LP is normal among events and among non-events, with one variance.

    The true log odds then have the variance v = 2 qnorm(AUC)^2 in each class, and the means logit(prevalence) +- v / 2.
    """
    variance = 2 * special.ndtri(auc) ** 2
    low = special.logit(prevalence) - variance / 2

    # The density of all is that of the non-events over the chance of being one.
    def log_density(odds: Floats) -> Floats:
        return -((odds - low) ** 2) / (2 * variance) - special.log_expit(-odds)

    true_odds = _quadrature(log_density, low, np.sqrt(variance))
    odds, weight = true_odds(0)
    shift = _shift(odds / slope, weight, prevalence / oe_ratio)
    odds, weight = true_odds(slope * (cut - shift))
    return Population(odds / slope + shift, weight, special.expit(odds))


def beta_logits(stream: RandomStream, n: int, a: float, b: float, n_jobs: Jobs) -> Floats:
    """The logits of `rbeta(n, a, b)`, by rejection from a log-logistic (Cheng, Commun ACM 1978)."""
    small, large = sorted((a, b))
    if small > 1:
        first, second, spread = small, large, np.sqrt((a + b - 2) / (2 * a * b - a - b))
    else:
        first, second, spread = large, small, 1 / small
    # Where the shapes are equal, R takes a as the smaller.
    sign = 1 if (a == small) == (small > 1) else -1

    def accepted(uniforms: Floats) -> Floats:
        u, height = uniforms.T
        v = spread * special.logit(u)
        log_odds = np.log(first / second) + v
        bound = (a + b) * (np.log((a + b) / second) + special.log_expit(-log_odds)) + (first + 1 / spread) * v
        return np.compress(bound - np.log(4) >= np.log(u * u * height), sign * log_odds)

    logits = np.empty(0)
    # No more pairs are drawn than are still needed, so the stream ends where R's does.
    while len(logits) < n:
        logits = np.append(logits, simulate(accepted, stream, n - len(logits), 2, n_jobs))
    return logits


def simulated_accuracy(stream: RandomStream, lp: Floats, cut: float) -> tuple[float, float]:
    """Sensitivity and specificity, counted among the outcomes of `rbinom(n, 1, risk)`."""
    # R inverts one uniform from the likelier outcome, and takes none for a certain one.
    risk, u = special.expit(lp), np.zeros(len(lp))
    uncertain = (risk > 0) & (risk < 1)
    u[uncertain] = stream.runif(int(uncertain.sum()))
    events = np.where(risk > 0.5, u < risk, u >= 1 - risk)
    if events.all() or not events.any():
        raise InputError("The simulated patients all have the same outcome. Raise n_simulated.", "n_simulated")
    return float((lp[events] >= cut).mean()), float((lp[~events] < cut).mean())


def _quadrature(log_density: Callable[[Floats], Floats], mean: float, sd: float) -> Distribution:
    """Gauss-Legendre panels, one of which ends at the jump. The density need not be normalised."""

    def nodes(cut: float) -> tuple[Floats, Floats]:
        edges = np.unique(np.concatenate([mean + sd * _STANDARD_EDGES, _LOGIT_EDGES, [cut]]))
        half = np.diff(edges)[:, None] / 2
        lp = (edges[:-1, None] + half * (1 + _NODES)).ravel()
        height = log_density(lp)
        weight = (half * _WEIGHTS).ravel() * np.exp(height - height.max())
        return lp, weight / weight.sum()

    return nodes


def _shift(lp: Floats, weight: Floats, mean_risk: float) -> float:
    """The a for which the mean of expit(a + lp) is `mean_risk`."""
    if not 0 < mean_risk < 1:
        raise InputError(
            f"oe_ratio= would need a mean risk of {mean_risk:.3g}, which is impossible. Check it.", "oe_ratio"
        )
    reach = float(np.abs(lp).max() + abs(special.logit(mean_risk)) + 1)
    return float(optimize.brentq(lambda a: weight @ special.expit(a + lp) - mean_risk, -reach, reach, xtol=1e-14))
