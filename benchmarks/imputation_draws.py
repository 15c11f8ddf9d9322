"""How often an imputed value is not mice's for the same seed: `python -m benchmarks.imputation_draws`."""

from collections.abc import Iterator
from typing import cast

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks.jobs.imputation import incomplete
from conformance.cases.imputation.datasets import R_VALUES, values
from pyimpl.core.errors import NOTES
from rbridge import RArray, RSession

_MICE = """
    data[] <- lapply(data, function(column) `attr<-`(column, "contrasts", NULL))
    options(matprod = matprod)
    values(suppressWarnings(mice::mice(data, m = 1, seed = seed, printFlag = FALSE)))
"""


def with_gaps(name: str, numbers: list[str], unordered: list[str], ordered: list[str]) -> pd.DataFrame:
    """Some columns of a shipped data set, with a tenth of each factor's values removed."""
    data, rng = rp.load_dataset(name), np.random.default_rng(1)
    table = data[numbers].copy()
    for column in (*unordered, *ordered):
        levels = pd.Categorical(data[column].mask(rng.random(len(data)) < 0.1), ordered=column in ordered)
        table[column] = levels.rename_categories(lambda level: str(level))
    return table


def tables() -> Iterator[tuple[str, pd.DataFrame, int]]:
    """With the number of seeds for each."""
    laboratory = ["time", "age", "bili", "chol", "albumin", "copper", "alk.phos", "platelet"]
    yield "pbc", with_gaps("pbc", laboratory, ["sex", "edema", "status"], ["stage"]), 20
    yield "gbsg", with_gaps("gbsg", ["age", "size", "nodes", "pgr", "er", "rfstime"], ["hormon"], ["grade"]), 20
    yield "lung", with_gaps("lung", ["time", "age", "meal.cal", "wt.loss"], ["ph.karno"], ["ph.ecog"]), 20
    yield "simulated", incomplete(5000), 2
    yield "only discrete", incomplete(203, factors=False).iloc[:, 7:12].round().clip(-1, 1), 20


def main() -> None:
    NOTES.set([])
    lines = []
    with RSession() as r:
        for name, data, n_seeds in tables():
            ours = [values(rp.impute(data, m=1, seed=seed)) for seed in range(n_seeds)]
            # "internal" sums in R's own loops, where the default is the BLAS.
            for matprod in ("default", "internal") if name == "only discrete" else ("default",):
                given = {"data": data, "matprod": matprod}
                theirs = [r.run(R_VALUES + _MICE, given | {"seed": seed}).value for seed in range(n_seeds)]
                differs = np.not_equal(ours, [cast(RArray, found).values for found in theirs])
                lines.append(
                    (name, len(data), matprod, n_seeds, differs.any(axis=1).sum(), differs.size, differs.sum())
                )
    columns = ["data", "rows", "matprod", "runs", "that differ", "values", "that differ"]
    print(pd.DataFrame(lines, columns=columns).to_string(index=False))


if __name__ == "__main__":
    main()
