"""Follow-up as a predictor of missing values."""

from __future__ import annotations

import numpy as np
import pandas as pd

from pyimpl.core.inputs import survival_rows
from pyimpl.core.surv import Surv
from pyimpl.core.types import NanPolicy
from pyimpl.kernels.life_table import LifeTable


def nelsonaalen(surv: Surv, *, nan_policy: NanPolicy = "raise") -> pd.Series[float]:
    """The cumulative hazard at each row's own time, as `mice::nelsonaalen`.

    Before a Cox model, impute from this and the event, and not from the time (White and Royston 2009). As in mice, d
    tied events among n at risk add 1/n + 1/(n - 1) + ... + 1/(n - d + 1).

    Parameters:
        surv: Follow-up. With competing events, the hazard is that of its `cause`.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        A Series by row.

    Examples:
        >>> nelsonaalen(Surv([1, 2, 3, 4], [1, 0, 1, 0])).tolist()
        [0.25, 0.25, 0.75, 0.75]
    """
    rows = survival_rows(surv, {}, nan_policy=nan_policy)
    life = LifeTable(rows.outcome.time)
    events = np.bincount(life.step[rows.outcome.event], minlength=len(life.times))
    at_risk, so_far = life.at_risk(np.ones((1, rows.n)))[0], events.cumsum()
    # What was at risk when each event's turn came.
    left = np.repeat(at_risk + so_far - events, events) - np.arange(so_far[-1])
    return pd.Series(np.append(0, np.cumsum(1 / left))[so_far[life.step]], rows.index, name="hazard")
