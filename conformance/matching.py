"""How a case's two answers are read, stored and set side by side."""

from collections.abc import Callable

import pandas as pd

from conformance.comparison import SIDES, Comparison, Lead, compare
from conformance.quantities import Quantities, to_quantities
from conformance.tolerance import Tolerance


class Matching:
    """As they are: our own cases must give R's very names, and their data are public.

    `conformance.migration.port_matching` has the more forgiving and more discreet rules for a user's analysis.
    """

    @property
    def fingerprint(self) -> str:
        """The settings on which the stored answer depends. A change makes the golden stale."""
        return ""

    def read(self, answer: object) -> Quantities:
        return to_quantities(answer)

    def check_settings(self, python: Quantities, r: Quantities) -> None:
        """Refuse a setting that fits neither answer. R's is as it gave it, not as it is stored."""

    def stored(self, answer: Quantities, data: pd.DataFrame) -> Quantities:
        """What a golden may hold of R's answer."""
        return answer

    def discreet(self, message: str, data: pd.DataFrame) -> str:
        """What a golden or a report may hold of an error or a warning."""
        return message

    def compare(
        self,
        actual: Quantities,
        expected: Quantities,
        tolerance_of: Callable[[str], Tolerance],
        data: pd.DataFrame,
        sides: tuple[str, str] = SIDES,
    ) -> list[Comparison]:
        return compare(actual, expected, tolerance_of, sides)

    def known_causes(self, comparisons: list[Comparison], data: pd.DataFrame) -> list[Lead]:
        return []
