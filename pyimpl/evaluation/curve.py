"""What the curves share."""

from dataclasses import dataclass

import pandas as pd

from pyimpl.core.results import show
from pyimpl.evaluation.cohort import Cohort

_SHOWN = 12


@dataclass(frozen=True, eq=False)
class Curve:
    """A table with one row per point, and the patients that it comes from."""

    table: pd.DataFrame
    cohort: Cohort

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()

    def _text(self, heading: str, table: pd.DataFrame) -> str:
        """A heading, and evenly spaced rows of the table."""
        shown = table.iloc[:: -(-len(table) // _SHOWN)]
        rest = f"\n\n{len(shown)} of {len(table):,} points; to_frame() has all." if len(shown) < len(table) else ""
        return f"{heading}\n{self.cohort}\n\n{show(shown)}{rest}"
