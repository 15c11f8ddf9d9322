"""What the curves share."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from pyimpl.core.results import Part, RowResult
from pyimpl.evaluation.patients import Patients

_SHOWN = 12


@dataclass(frozen=True, eq=False, repr=False)
class Curve(RowResult):
    """A table with one row per point, and the patients that it comes from.

    Attributes:
        table: The points.
        cohort: The outcome of the rows that were used, with any horizon and weights.
    """

    table: pd.DataFrame
    cohort: Patients

    def _outline(self, heading: str, table: pd.DataFrame) -> Iterator[Part]:
        """A heading, and evenly spaced rows of the table."""
        yield f"{heading}\n{self.cohort}"
        yield (shown := table.iloc[:: -(-len(table) // _SHOWN)])
        if len(shown) < len(table):
            yield f"{len(shown)} of {len(table):,} points; to_frame() has all."
