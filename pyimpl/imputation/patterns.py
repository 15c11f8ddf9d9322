"""Which values are missing together."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_whole
from pyimpl.core.errors import plural
from pyimpl.core.results import Part, RowResult
from pyimpl.imputation.specification import check_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHOWN = 30


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MissingPattern(RowResult):
    """The patterns of missing values in a table.

    Attributes:
        table: A row for each pattern, with 1 where a column is observed and 0 where it is missing. The index has the
            number of `rows` with the pattern, and of the columns that are `missing` in it.
        n_missing: The number of missing values in each column, from the fewest to the most, as in the table.
    """

    table: pd.DataFrame
    n_missing: pd.Series[int]

    def plot(self, ax: Axes | None = None, *, n_patterns: int = _SHOWN) -> Axes:
        """The patterns as a grid, with their rows at the left, and the missing values at the right and below.

        Parameters:
            ax: The axes to draw on. By default, those of a new figure.
            n_patterns: The most to draw. If there are more, these are the commonest.

        Returns:
            The axes.
        """
        from pyimpl.plots.imputation import plot_patterns

        shown = self._commonest(check_whole(n_patterns, "n_patterns", low=1, high=1000))
        return plot_patterns(shown, self.n_missing, len(self.table), ax)

    def _commonest(self, size: int) -> pd.DataFrame:
        rows = self.table.index.get_level_values("rows").to_numpy()
        return self.table.iloc[np.sort(np.argsort(-rows, kind="stable")[:size])]

    def _parts(self) -> Iterable[Part]:
        complete = sum(rows for rows, missing in self.table.index if not missing)
        yield f"{plural(len(self.table), 'pattern')} in {self._rows()}, of which {complete:,} are complete"
        yield f"{f'The {_SHOWN} commonest' if len(self.table) > _SHOWN else 'Patterns'} (1 is observed, 0 missing):"
        yield self._commonest(_SHOWN).reset_index("missing", allow_duplicates=True)
        yield f"{plural(int(self.n_missing.sum()), 'value')} missing:"
        yield self.n_missing.to_frame().T


def missing_pattern(data: pd.DataFrame) -> MissingPattern:
    """Each combination of missing columns that occurs, and how often, as `mice::md.pattern`.

    Parameters:
        data: The table.

    Returns:
        The patterns, in mice's order.

    Examples:
        >>> missing_pattern(pd.DataFrame({"a": [1, None, None], "b": [1, 2, 3]})).table.reset_index().values.tolist()
        [[1, 0, 1, 1], [2, 1, 1, 0]]
    """
    check_table(data)
    missing = data.isna().to_numpy()
    totals = missing.sum(axis=0)
    order = np.argsort(totals, kind="stable")
    packed = np.ascontiguousarray(np.packbits(missing[:, order], axis=1))
    first, counts = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_counts=True)[1:]
    patterns = missing[first][:, order]
    index = pd.MultiIndex.from_arrays([counts, patterns.sum(axis=1)], names=["rows", "missing"])
    return MissingPattern(
        n=len(data),
        n_omitted=0,
        table=pd.DataFrame(1 - patterns, index, data.columns[order]),
        n_missing=pd.Series(totals[order], data.columns[order], name="missing"),
    )
