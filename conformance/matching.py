"""How a case's two answers are read and set side by side."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from conformance.comparison import SIDES, Comparison, Lead, compare
from conformance.inputs import Inputs
from conformance.quantities import Quantities, to_quantities
from conformance.tolerance import Tolerance
from rbridge.script import ScriptRun

if TYPE_CHECKING:
    from conformance.runner import Result


class Matching:
    """As they are: our own cases must give R's very names, and their data are public.

    `conformance.migration.port_matching` has the more forgiving and more discreet rules for a user's analysis.
    """

    keys: tuple[str, ...] = ()

    def read(self, answer: object) -> Quantities:
        return to_quantities(answer)

    def read_script(self, run: ScriptRun) -> Quantities:
        return self.read(run.value)

    def check_settings(self, python: Quantities, r: Quantities) -> None:
        """Refuse a setting that fits neither answer."""

    def compare(
        self,
        actual: Quantities,
        expected: Quantities,
        tolerance_of: Callable[[str], Tolerance],
        inputs: Inputs,
        sides: tuple[str, str] = SIDES,
    ) -> list[Comparison]:
        return compare(actual, expected, tolerance_of, sides)

    def known_causes(self, comparisons: list[Comparison], inputs: Inputs) -> list[Lead]:
        return []

    def discreet(self, result: Result) -> Result:
        """What a report may hold of a result."""
        return result
