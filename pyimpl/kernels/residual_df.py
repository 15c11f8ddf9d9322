"""The residual degrees of freedom that R's loess uses by default."""

import numpy as np

from pyimpl.core.types import Floats

# scikit-misc ends the process on a single row, and takes time in proportion to the square of the rows.
_FEWEST_ROWS, _MAX_ROWS = 5, 10_000


def approximate_residual_df(x: Floats, span: float) -> float | None:
    """R's `one.delta`, which it interpolates from a table that only the original loess code has.

    None where that code would be slow, or declines the data. The exact value then serves, and past 10,000 rows it
    moves a standard error by about one part in 100,000.
    """
    if not (span * len(x) >= _FEWEST_ROWS and len(x) <= _MAX_ROWS):
        return None
    from skmisc.loess import loess

    model = loess(np.ascontiguousarray(x, dtype=float), np.zeros(len(x)), span=span, trace_hat="exact")
    try:
        model.fit()
    except ValueError:
        return None
    return float(model.outputs.one_delta)
