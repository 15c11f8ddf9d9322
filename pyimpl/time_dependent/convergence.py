"""Whether Markov chains have mixed (Vehtari, Gelman, Simpson, Carpenter, Buerkner 2021). Draws are (chains, length)."""

import numpy as np
from scipy import special

from pyimpl.core.types import Floats


def diagnose(draws: Floats) -> dict[str, float]:
    """Split R-hat on ranks, the effective sizes for the centre and for the 5% tails, and the error of the mean."""
    if np.ptp(draws) < 1e-12:
        return {"r_hat": 1.0, "ess_bulk": draws.size, "ess_tail": draws.size, "monte_carlo_se": 0.0}
    half = draws.shape[1] // 2
    split = np.vstack([draws[:, :half], draws[:, -half:]])
    bulk, folded = _normal_scores(split), _normal_scores(np.abs(split - np.median(split)))
    return {
        "r_hat": max(_r_hat(bulk), _r_hat(folded)),
        "ess_bulk": effective_size(bulk),
        "ess_tail": min(effective_size(1.0 * (split <= cut)) for cut in np.quantile(split, [0.05, 0.95])),
        "monte_carlo_se": float(split.std(ddof=1) / np.sqrt(effective_size(split))),
    }


def effective_size(draws: Floats) -> float:
    """The number of draws over the autocorrelation time, by Geyer's initial monotone sequence."""
    length = draws.shape[1]
    within, pooled = _variances(draws)
    if pooled == 0:
        return draws.size
    spectrum = np.fft.rfft(draws - draws.mean(axis=1, keepdims=True), 2 * length)
    covariance = np.fft.irfft(np.abs(spectrum) ** 2)[:, :length].mean(axis=0) / length
    correlation = np.append(1, 1 - (within - covariance[1:]) / pooled)
    pairs = correlation[: length // 2 * 2].reshape(-1, 2).sum(axis=1)
    time = 2 * np.minimum.accumulate(np.maximum(pairs, 0)).sum() - 1
    return float(draws.size / max(time, 1 / np.log10(draws.size)))


def _r_hat(draws: Floats) -> float:
    within, pooled = _variances(draws)
    return float(np.sqrt(pooled / within))


def _variances(draws: Floats) -> tuple[float, float]:
    """The variance within chains, and the estimate that adds the variance between them."""
    length, within = draws.shape[1], draws.var(axis=1, ddof=1).mean()
    return within, within * (length - 1) / length + draws.mean(axis=1).var(ddof=1)


def _normal_scores(draws: Floats) -> Floats:
    from scipy.stats import rankdata

    scores: Floats = special.ndtri((rankdata(draws).reshape(draws.shape) - 3 / 8) / (draws.size + 1 / 4))
    return scores
