"""`python -m benchmarks.time_roc_simulation [FACTOR]` prints the bias and coverage of every time-dependent estimator.

The marker and log time are standard normal with a correlation of -0.7, so the true AUC is known. The hazard of
censoring is 0.4, or 0.4 exp(0.8 marker). FACTOR multiplies the number of cohorts; 1 takes about seven minutes.
"""

import sys
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import pyimpl as rp
from benchmarks.populations import binormal, censored
from pyimpl.core.types import Floats
from pyimpl.time_dependent.estimator import CUMULATIVE, INCIDENT, STATIC, Definition

N_ROWS, N_BOOT, HORIZON, STATIC_HORIZON, CORRELATION = 200, 200, 1.0, 2.0, -0.7
CENSORING = {"independent": 0.0, "marker-dependent": 0.8}
SAMPLER = rp.Sampler(chains=2, warmup=150, draws=400)


@dataclass(frozen=True)
class Line:
    """One line of the table. The slow estimators see fewer cohorts: the first of those that the others see."""

    definition: Definition
    estimator: str
    options: dict[str, Any] = field(default_factory=dict)
    cohorts: int = 200

    @property
    def label(self) -> str:
        named = [f'`{name}="{value}"`' for name, value in self.options.items() if isinstance(value, str)]
        return ", ".join([f"`{self.estimator}`", *named])


LINES = [
    Line(CUMULATIVE, "ipcw"),
    Line(CUMULATIVE, "ipcw", {"weighting": "cox"}),
    Line(CUMULATIVE, "km"),
    Line(CUMULATIVE, "nearest_neighbour"),
    Line(CUMULATIVE, "nearest_neighbour", {"like": "survivalROC"}),
    Line(CUMULATIVE, "chambless_diao"),
    Line(CUMULATIVE, "conditional_probability"),
    Line(CUMULATIVE, "kernel_density"),
    Line(CUMULATIVE, "kernel_density", {"like": "smoothROCtime"}),
    Line(CUMULATIVE, "cox_average"),
    Line(CUMULATIVE, "absolute_risk"),
    Line(CUMULATIVE, "absolute_risk", {"model": "aalen"}),
    Line(CUMULATIVE, "lddp", {"sampler": SAMPLER}, 60),
    Line(INCIDENT, "mean_rank"),
    Line(INCIDENT, "kernel_density"),
    Line(INCIDENT, "kernel_density", {"like": "smoothROCtime"}),
    Line(INCIDENT, "heagerty_zheng"),
    Line(INCIDENT, "heagerty_zheng", {"coefficient": "schoenfeld"}, 100),
    Line(INCIDENT, "heagerty_zheng", {"coefficient": "local_cox"}, 30),
    Line(INCIDENT, "cox_average"),
    Line(INCIDENT, "fractional_polynomial"),
    Line(INCIDENT, "lddp", {"sampler": SAMPLER}, 60),
    Line(STATIC, "ipcw", {"static_horizon": STATIC_HORIZON}),
]


def cohort(seed: int, dependence: float) -> tuple[rp.Surv, Floats]:
    stream = rp.RandomStream(seed)
    marker = stream.rnorm(N_ROWS)
    event_time = np.exp(CORRELATION * marker + np.sqrt(1 - CORRELATION**2) * stream.rnorm(N_ROWS))
    censoring_time = -np.log(stream.runif(N_ROWS)) / (0.4 * np.exp(dependence * marker))
    return censored(event_time, censoring_time), marker


def estimates(line: Line, dependence: float, n_cohorts: int) -> Iterator[rp.Estimate]:
    for seed in range(1, n_cohorts + 1):
        surv, marker = cohort(seed, dependence)
        by_formula = line.estimator == "lddp" or (line.estimator == "ipcw" and not line.options)
        n_boot = None if by_formula else N_BOOT
        result = rp.time_roc(
            surv, marker, HORIZON, line.estimator, definition=line.definition, n_boot=n_boot, seed=-seed, **line.options
        )
        yield result[HORIZON]


def cells(found: list[rp.Estimate], truth: float) -> list[str]:
    """Bias, standard deviation and coverage. The first and last have their Monte Carlo standard errors."""
    values = np.array([auc.value for auc in found])
    spread, covered = values.std(ddof=1), np.mean([auc.lower <= truth <= auc.upper for auc in found])
    return [
        f"{values.mean() - truth:+.3f} ({spread / np.sqrt(len(found)):.3f})",
        f"{spread:.3f}",
        f"{100 * covered:.0f} ({100 * np.sqrt(covered * (1 - covered) / len(found)):.0f})",
    ]


def main(factor: str = "1") -> None:
    warnings.simplefilter("ignore", rp.RparityWarning)
    for name, dependence in CENSORING.items():
        samples = [cohort(seed, dependence)[0] for seed in range(1, 101)]
        lost = np.mean([~surv.event & (surv.time <= HORIZON) for surv in samples])
        print(f"With {name} censoring, {lost:.0%} of rows are censored before the horizon.")
    for definition in (CUMULATIVE, INCIDENT, STATIC):
        truth = binormal(-CORRELATION).auc(HORIZON, definition, STATIC_HORIZON)
        print(f"\n{definition.capitalize()}, with a true AUC of {truth:.4f}:\n")
        heads = [head for name in CENSORING for head in (f"Bias, {name}", "SD", "Coverage, %")]
        print(f"| Estimator | Cohorts | {' | '.join(heads)} |\n|---|{'--:|' * (len(heads) + 1)}")
        for line in LINES:
            if line.definition == definition:
                size = max(2, round(line.cohorts * float(factor)))
                row = [cell for d in CENSORING.values() for cell in cells(list(estimates(line, d, size)), truth)]
                print(f"| {line.label} | {size} | {' | '.join(row)} |", flush=True)
    print(f"\n{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main(*sys.argv[1:])
