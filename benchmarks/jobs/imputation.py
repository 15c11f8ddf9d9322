"""Multiple imputation, beside mice."""

from functools import partial

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks import data
from benchmarks.job import LINEAR, SORTING, TO_A_MILLION, InR, Job, Run, tenfold


def incomplete(n: int, *, factors: bool = True, seed: int = 1) -> pd.DataFrame:
    """20 correlated columns, of which 10 lack 15% of their values. Four of those may be factors, one ordered."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 20)) + 0.7 * rng.normal(size=(n, 1))
    table = pd.DataFrame(x).add_prefix("x")
    if factors:
        for name, cuts in {"x0": [0.0], "x1": [1.0], "x2": [-0.5, 0.5], "x3": [-1.0, 0.0, 1.0]}.items():
            labels = list("abcd")[: len(cuts) + 1]
            table[name] = pd.cut(table[name], [-np.inf, *cuts, np.inf], labels=labels, ordered=name == "x3")
    return table.mask((rng.random((n, 20)) < 0.15) & (np.arange(20) < 10))


_impute = partial(rp.impute, seed=1)
_MICE = InR("mice", "mice::mice(data, seed = 1, printFlag = FALSE)", "loadNamespace('mice')")

JOBS = [
    Job("`impute`, 20 columns with factors", None, incomplete, [], _impute, _MICE, runs=[Run(5000, 5)], realistic=True),
    Job(
        "`impute`, 20 numeric columns",
        SORTING,
        partial(incomplete, factors=False),
        tenfold(500),
        _impute,
        _MICE,
        runs=[Run(5000, 5)],
    ),
    Job("`quickpred`", LINEAR, incomplete, tenfold(1000), rp.quickpred, InR("mice", "mice::quickpred(data)")),
    Job(
        "`missing_pattern`",
        SORTING,
        incomplete,
        tenfold(1000),
        rp.missing_pattern,
        InR("mice", "mice::md.pattern(data, plot = FALSE)"),
    ),
    Job(
        "`nelsonaalen`",
        SORTING,
        data.cohort,
        TO_A_MILLION,
        rp.nelsonaalen,
        InR("mice", "mice::nelsonaalen(data, time, status)"),
        prepare=data.surv,
    ),
]
