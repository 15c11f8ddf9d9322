"""`python -m benchmarks.lasso_study` prints how far each validation of a lasso is from its true performance.

Each cohort has 200 patients and 20 normal predictors that correlate by 0.3, of which five have an effect. Lambda is the
best of 15 in 5-fold cross-validation. The truth is that very model's performance in 20,000 new patients.
"""

import argparse
import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import pyimpl as rp
from benchmarks.imputation_study import INTERCEPT, mean_errors, patients

N_ROWS, N_NEW, RISK = 200, 20_000, 0.6
EFFECTS = pd.Series([0.5, 0.4, 0.3, 0.2, 0.2, *[0] * 15], [f"x{k}" for k in range(1, 21)])


def truth(fit: rp.Fit, new: pd.DataFrame) -> list[float]:
    """C, the slope, the Brier score, and the mean true risk of the new patients who are given about RISK."""
    risk = fit.predict(new)
    measured = rp.evaluate(new["y"], risk, n_boot=0, measures=["auroc", "calibration_slope", "brier"])
    near = new.loc[(risk - RISK).abs() < 0.02, EFFECTS.index]
    return [*measured.table["estimate"], special.expit(near @ EFFECTS + INTERCEPT).mean()]


def estimates(fit: rp.Fit, **options: Any) -> pd.DataFrame:
    """The same four, apparent and corrected."""
    table = rp.validate(fit, **options).table.loc[["Dxy", "Slope", "B"], ["apparent", "corrected"]]
    table.loc["Dxy"] = (table.loc["Dxy"] + 1) / 2
    return pd.concat([table, rp.calibrate(fit, at=[RISK], **options).to_frame()[table.columns]])


def errors(seed: int, n_boot: int, new: pd.DataFrame) -> pd.DataFrame:
    """By correction, each estimate less the truth."""
    data = patients(np.random.default_rng(seed), N_ROWS, EFFECTS)
    fit = rp.elastic_net("y ~ .", data, n_folds=5, seed=seed, n_lambdas=15, lambda_min_ratio=0.03)
    options = {"n_boot": n_boot, "seed": seed}
    again, fixed = estimates(fit, **options), estimates(fit.at(fit.lambda_min * 1.000001), **options)
    found = {
        "none (apparent)": again["apparent"],
        "bootstrap, lambda fixed": fixed["corrected"],
        "bootstrap, lambda chosen again": again["corrected"],
    }
    return pd.DataFrame(found).T - truth(fit, new)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.lasso_study", description=__doc__)
    parser.add_argument("--cohorts", type=int, default=100)
    parser.add_argument("--n-boot", type=int, default=5, help="few are enough for a mean over cohorts")
    arguments, new = parser.parse_args(), patients(np.random.default_rng(0), N_NEW, EFFECTS)
    with warnings.catch_warnings(action="ignore", category=rp.RparityWarning):
        each = [errors(seed, arguments.n_boot, new) for seed in range(1, arguments.cohorts + 1)]
    print(f"| Correction | C | Slope | Brier | Observed at a risk of {RISK} |\n|---|--:|--:|--:|--:|")
    print(*(f"| {line}" for line in mean_errors(each)), sep="\n")


if __name__ == "__main__":
    main()
