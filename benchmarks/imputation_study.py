"""`python -m benchmarks.imputation_study` prints how far validation after imputation is from the true performance.

Each cohort has 200 patients and eight normal predictors that correlate by 0.3, of which four have an effect. Four
predictors, two of them with an effect, each lack 40% of their values at random. They are imputed three times, from the
others and the outcome. The truth is the pooled model's performance in 50,000 new patients whose values are complete.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import pyimpl as rp

N_ROWS, N_NEW, MISSING, INTERCEPT = 200, 50_000, 0.4, -0.7
EFFECTS = pd.Series([0.5, 0.4, 0, 0, 0.5, 0.4, 0, 0], [f"x{k}" for k in range(1, 9)])
FORMULA = f"y ~ {' + '.join(EFFECTS.index)}"
FITTERS: dict[str, Callable[..., rp.Fit]] = {
    "All terms": rp.logistic,
    "Stepwise": lambda formula, data: rp.stepwise(rp.logistic(formula, data)).fit,
    "Lasso": partial(rp.elastic_net, n_folds=5, seed=1, n_lambdas=20, lambda_min_ratio=0.01),
}
CORRECTIONS: dict[str, dict[str, Any]] = {
    "bootstrap, imputations fixed": {"imputation": "fixed"},
    "bootstrap, imputation repeated": {},
}
FOLDS: dict[str, dict[str, Any]] = {
    "5-fold, imputation repeated": {"method": "crossvalidation", "n_boot": 5},
}


def patients(rng: np.random.Generator, n: int, effects: "pd.Series[float]" = EFFECTS) -> pd.DataFrame:
    x = np.sqrt(0.3) * rng.normal(size=(n, 1)) + np.sqrt(0.7) * rng.normal(size=(n, len(effects)))
    risk = special.expit(x @ effects.to_numpy() + INTERCEPT)
    return pd.DataFrame(x, columns=effects.index).assign(y=1 * (rng.random(n) < risk))


def errors(fitter: Callable[..., rp.Fit], seed: int, n_boot: int, new: pd.DataFrame) -> pd.DataFrame:
    """By correction, each estimate less the truth."""
    data = patients(rng := np.random.default_rng(seed), N_ROWS)
    data.iloc[:, :4] = data.iloc[:, :4].mask(rng.random((N_ROWS, 4)) < MISSING)
    fit = rp.fit_imputed(fitter, FORMULA, rp.impute(data, m=3, seed=seed, method="norm", maxit=3))
    truth = rp.evaluate(new["y"], fit.predict(new), n_boot=0, measures=["auroc", "calibration_slope", "brier"])
    found = {}
    for name, options in (CORRECTIONS | FOLDS if fitter is rp.logistic else CORRECTIONS).items():
        given: dict[str, Any] = {"n_boot": n_boot, "seed": seed} | options
        table = rp.validate(fit, **given).table.loc[["Dxy", "Slope", "B"]]
        found["none (apparent)"], found[name] = table["apparent"], table["corrected"]
    estimates = pd.DataFrame(found).T.assign(Dxy=lambda table: (table["Dxy"] + 1) / 2)
    return estimates.sub(truth.table["estimate"].tolist())


def mean_errors(each: list[pd.DataFrame]) -> Iterator[str]:
    """For each correction, the cells of a Markdown table: means over the cohorts, with their standard errors."""
    found = pd.concat(each).groupby(level=0, sort=False)
    for (name, mean), se in zip(found.mean().iterrows(), found.sem().to_numpy(), strict=True):
        cells = " | ".join(f"{value:+.3f} ({error:.3f})" for value, error in zip(mean, se, strict=True))
        yield f"{name} | {cells} |"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.imputation_study", description=__doc__)
    parser.add_argument("models", nargs="*", default=FITTERS, help=f"by default all of {', '.join(FITTERS)}")
    parser.add_argument("--cohorts", type=int, default=40)
    parser.add_argument("--n-boot", type=int, default=4, help="few are enough for a mean over cohorts")
    arguments, new = parser.parse_args(), patients(np.random.default_rng(0), N_NEW)
    print("| Model | Correction | C | Slope | Brier |\n|---|---|--:|--:|--:|")
    for model in arguments.models:
        with warnings.catch_warnings(action="ignore", category=rp.RparityWarning):
            each = [errors(FITTERS[model], seed, arguments.n_boot, new) for seed in range(1, arguments.cohorts + 1)]
        print(*(f"| {model} | {line}" for line in mean_errors(each)), sep="\n", flush=True)


if __name__ == "__main__":
    main()
