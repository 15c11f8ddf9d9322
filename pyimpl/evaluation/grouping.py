"""Groups of rows by quantiles of risk."""

import numpy as np

from pyimpl.core.columns import check_whole
from pyimpl.core.types import Floats, Ints
from pyimpl.kernels.ranks import Ranks

MAX_GROUPS = 1000


def check_groups(n_groups: object, *, fewest: int) -> int:
    return check_whole(n_groups, "n_groups", low=fewest, high=MAX_GROUPS)


def group_edges(risk: Floats, rows: Floats, groups: int) -> Ints:
    """(B, groups + 1): where the groups start and end among the distinct risks (K,), which have these rows (B, K).

    The cuts are type 7 quantiles. Groups are closed on the right, and the first on the left as well. Ties leave
    some groups empty.
    """
    # These are the bits of R's seq(0, 1, 1 / groups), on which it can depend which side of a cut a risk falls.
    cuts = Ranks(risk, rows).quantiles(np.append(np.arange(groups) * (1 / groups), 1))
    edges = np.where(cuts == cuts[:, :1], 0, risk.searchsorted(cuts, "right"))
    edges[:, -1] = len(risk)
    return edges


def group_starts(risk: Floats, rows: Floats, groups: int) -> Ints:
    """For one sample, whose rows are (K,): where each group that is not empty starts."""
    return np.unique(group_edges(risk, rows[None], groups))[:-1]
