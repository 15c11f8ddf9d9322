"""The patients that pmvalsampsize simulates, drawn from R's random stream."""

import numpy as np
from scipy import special

from pyimpl.core.errors import InputError
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.resampling import simulate
from pyimpl.core.types import Bools, Floats, Jobs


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


def outcomes(stream: RandomStream, risk: Floats) -> Bools:
    """`rbinom(n, 1, risk)`, which inverts one uniform from the likelier outcome, and takes none for a certain one."""
    uncertain, u = (risk > 0) & (risk < 1), np.zeros(len(risk))
    u[uncertain] = stream.runif(int(uncertain.sum()))
    return np.where(risk > 0.5, u < risk, u >= 1 - risk)


def simulated_accuracy(stream: RandomStream, lp: Floats, cut: float) -> tuple[float, float]:
    """Sensitivity and specificity, counted among simulated outcomes."""
    events = outcomes(stream, special.expit(lp))
    if events.all() or not events.any():
        raise InputError("The simulated patients all have the same outcome. Raise n_simulated.")
    return float((lp[events] >= cut).mean()), float((lp[~events] < cut).mean())
