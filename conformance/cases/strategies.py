"""Generated data, for fuzzing. hypothesis is imported only when one is asked for."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from conformance.data import Data


def trials() -> Any:
    """Cohorts that are tiny or large, lightly or heavily censored, with times distinct, tied or nearly tied.

    They have the columns of the pbc trial. In some, bilirubin is so spread that risks come close to 0 and 1.
    """
    from hypothesis import strategies as st

    return st.builds(
        _trial,
        seed=st.integers(0, 2**32 - 1),
        n=st.integers(40, 200) | st.integers(15, 200) | st.integers(4, 40),
        grid=st.sampled_from([1, 100, 700, 1000]),
        censoring=st.sampled_from([1500, 4000, 40_000]),
        jitter=st.booleans(),
        spread=st.sampled_from([1, 1, 3]),
    )


def resamples(data: Data, fewest: int = 4) -> Callable[[], Any]:
    """Rows of `data`, drawn with replacement: ties in every column, and few events when the sample is small.

    `fewest` is for a case whose R code has no right answer on small samples, as where its refits are separated.
    """

    def strategy() -> Any:
        from hypothesis import strategies as st

        rows = data.load()
        most = min(300, len(rows))

        def draw(seed: int, n: int) -> pd.DataFrame:
            return rows.sample(n, replace=True, random_state=np.random.default_rng([seed, n]), ignore_index=True)

        sizes = st.integers(min(max(40, fewest), most), most) | st.integers(fewest, most)
        return st.builds(draw, st.integers(0, 2**32 - 1), sizes)

    return strategy


def _trial(seed: int, n: int, grid: int, censoring: int, jitter: bool, spread: int) -> pd.DataFrame:
    # hypothesis often keeps the seed and varies the rest, which should give other patients too.
    rng = np.random.default_rng([seed, n, grid, censoring, jitter, spread])
    age, bili, albumin, protime = rng.normal([50, 0.5, 3.5, 10.5], [10, spread, 0.4, 1], (n, 4)).round(1).T
    death_time = rng.exponential(3500 * np.exp(0.4 - 0.8 * bili - 0.3 * (protime - 10.5)))
    censoring_time = rng.exponential(censoring, n)
    time = grid * np.ceil(np.minimum(death_time, censoring_time) / grid)
    # No time lies a rounding error past a round horizon. R's packages merge it with the horizon in some steps and
    # some resamples only, so that they have no one answer.
    moves = jitter * (time % 500 > 0)
    return pd.DataFrame(
        {
            "time": time * (1 + moves * 2.0**-52 * rng.integers(0, 3, n)),
            "death": (death_time <= censoring_time).astype(int),
            "y": (death_time <= 2000).astype(int),
            "age": age,
            "bili": np.exp(bili).round(1) + 0.1,
            "albumin": albumin,
            "protime": protime,
            "sex": pd.Categorical.from_codes(rng.integers(0, 2, n), pd.Index(["m", "f"])),
        }
    )
