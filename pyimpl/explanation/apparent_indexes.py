"""The indexes that rms prints above a fit's coefficients."""

from __future__ import annotations

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError
from pyimpl.core.types import Floats
from pyimpl.kernels.pairs import Pairs
from pyimpl.regression.apparent import c_index, nagelkerke
from pyimpl.regression.fit import Fit, check_fit_with_errors
from pyimpl.regression.ridge import Ridge


def fit_indexes(fit: Fit) -> pd.Series[float]:
    """How well a fit describes its own rows, as rms's `fit$stats`. These are optimistic; `validate` corrects that.

    | Index | Meaning |
    |---|---|
    | C, Dxy | The concordance of the linear predictor, across any strata, and 2 C - 1 |
    | Gamma, Tau-a | Concordant less discordant pairs, as a share of those without a tie, and of all pairs |
    | R2 | Nagelkerke's |
    | R2(n), R2(p,n) | 1 - exp(-L / n) for the likelihood ratio L, and the same with L less its p coefficients |
    | R2(m), R2(p,m) | The same for the effective size m: the events, or n (1 - the sum of each level's share cubed) |
    | Brier | The mean squared error of the risks; for an ordinal outcome, of its median level or a higher one |
    | g, gp | The mean absolute difference between two rows' linear predictors, and between their risks |

    Rows count by their weights, except in g and gp. As in rms, L is net of the penalty for a fit made like="lrm".

    Parameters:
        fit: A fit with one row for each outcome, and no competing events.

    Returns:
        The indexes by name. A fit to follow-up has no Gamma, Tau-a, Brier or gp.

    Examples:
        >>> from pyimpl import load_dataset, logistic
        >>> fit = logistic("status == 2 ~ log(bili) + age", load_dataset("pbc"))
        >>> fit_indexes(fit)[["C", "Brier"]].round(2).tolist()
        [0.83, 0.16]
    """
    family = check_fit_with_errors(fit).family
    if family.competing_risks or isinstance(fit.frame.response, pd.DataFrame):
        raise InputError("These indexes are not for competing events, nor for counts of successes.", "fit")
    weights, eta = family.weighted(np.ones(fit.n)), fit.linear_predictor().to_numpy()
    n, gain = float(weights.sum()), fit.loglik - fit.null_loglik
    if fit.like == "lrm" and isinstance(fit.penalty, Ridge):
        gain -= float(fit.penalty.cost(fit.frame, fit.solution.coef)[0])
    c = c_index(family, eta, 0 * fit.frame.stratum)
    found = {"C": c, "Dxy": 2 * c - 1, "R2": nagelkerke(gain, fit.null_loglik, n), "g": _mean_difference(eta)}
    if family.survival:
        effective = float(weights @ family.events())
    else:
        effective = n * (1 - ((np.bincount(pd.factorize(fit.outcome)[0], weights) / n) ** 3).sum())
        found |= _of_pairs(fit, eta, weights) | _of_risks(fit, weights)
    for name, size in {"n": n, "m": effective}.items():
        found[f"R2({name})"] = -np.expm1(-2 * gain / size)
        found[f"R2(p,{name})"] = -np.expm1(-max(2 * gain - (fit.wald.df or 0), 0) / size)
    return pd.Series(found, name="index", dtype=float)


def _of_pairs(fit: Fit, eta: Floats, weights: Floats) -> dict[str, float]:
    pairs = Pairs(*fit.family.ranking())
    cases = weights * pairs.event
    concordant, tied = (float(cases @ sums) for sums in pairs.rank(fit.family.direction * eta).below(weights))
    untied = float(cases @ pairs.outlasting(weights)) - tied
    net, everyone = 2 * concordant - untied, (weights.sum() ** 2 - weights @ weights) / 2
    return {"Gamma": net / untied if untied else np.nan, "Tau-a": net / everyone}


def _of_risks(fit: Fit, weights: Floats) -> dict[str, float]:
    risk, event = fit.predict().to_numpy(), fit.outcome
    if isinstance(event, pd.Categorical):
        numbers = pd.api.types.is_numeric_dtype(event.categories)
        values = np.asarray(event.categories if numbers else range(len(event.categories)), dtype=float)
        middle = max(int(np.abs(values - np.median(values[event.codes])).argmin()), 1)
        risk, event = risk[:, middle:].sum(axis=1), event.codes >= middle
    return {"Brier": float(np.average((risk - event) ** 2, weights=weights)), "gp": _mean_difference(risk)}


def _mean_difference(values: Floats) -> float:
    """Gini's. A gap between neighbours is part of every pair that has one value on each side of it."""
    below = np.arange(1, n := len(values))
    return float(np.diff(np.sort(values)) @ (below * (n - below)) / (n * (n - 1) / 2))
