"""Prints how often `best_cutoff` finds a cutoff at the 5% level in a marker that has no bearing on survival."""

from typing import Any

import numpy as np

import pyimpl as rp

COHORTS = 2000
METHODS: tuple[Any, ...] = ("permutation", "lausen_1992", "lausen_1994")
# The rows, the longest follow-up at a hazard of 1, and the step to which the marker is rounded.
DESIGNS = {
    "100 rows, 75 events": (100, 4.0, 1e-9),
    "200 rows, 5 events": (200, 0.05, 1e-9),
    "100 rows, a marker with 5 values": (100, 4.0, 1.0),
}


def findings(rng: np.random.Generator, n: int, longest: float, step: float) -> list[bool]:
    """By each method, and with no correction."""
    event, end, marker = rng.exponential(size=n), rng.uniform(0, longest, n), np.round(rng.normal(size=n) / step)
    if not (event <= end).any():
        return [False] * (len(METHODS) + 1)
    surv, seed = rp.Surv(np.minimum(event, end), event <= end), int(rng.integers(2**31))
    found = [rp.best_cutoff(surv, marker, method=method, n_sim=99, seed=seed) for method in METHODS]
    return [*(each.p_value <= 0.05 for each in found), found[0].statistic > 1.96]


if __name__ == "__main__":
    for name, design in DESIGNS.items():
        shares = np.mean([findings(np.random.default_rng(seed), *design) for seed in range(COHORTS)], axis=0)
        print("|", " | ".join([name, *(f"{100 * share:.1f}" for share in shares)]), "|")
