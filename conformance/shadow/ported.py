"""A finished port against the calls of its script. The table [calls] of the settings names their quantities."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from conformance.case import Case
from conformance.comparison import SIDES, Comparison
from conformance.inputs import Inputs
from conformance.matching import Matching
from conformance.quantities import Quantities, Quantity
from conformance.runner import Result
from conformance.shadow.judging import compare_by_position, r_quantities
from conformance.shadow.plan import SAMPLE, plan
from conformance.shadow.recording import Recording, call_names
from conformance.shadow.tolerances import EIGHT_DIGITS
from conformance.tolerance import RELATIVE, Tolerance
from pyimpl import InputError
from rbridge.script import ScriptRun


def against_calls(case: Case, calls: Mapping[str, Sequence[str]]) -> Case:
    """The case of a script and its port, with R's side taken from these calls."""
    assert case.script is not None
    if case.script.quantities:
        raise InputError("The settings have [calls], which cannot be combined with other quantities. Remove one kind.")
    repeats = [int(found[1]) for name in calls if (found := re.search(r"-(\d+)$", name))]
    wanted = tuple(f"{call}${name}" for call, names in calls.items() for name in names)
    return replace(
        case,
        script=replace(case.script, calls=plan(max([SAMPLE, *repeats]))),
        matching=_OfCalls(case.matching, wanted),
        tolerance=EIGHT_DIGITS if case.tolerance is RELATIVE else case.tolerance,
    )


@dataclass(frozen=True)
class _OfCalls(Matching):
    port: Matching
    wanted: tuple[str, ...]

    def read(self, answer: object) -> Quantities:
        return {name: Quantity(item.values) for name, item in self.port.read(answer).items()}

    def read_script(self, run: ScriptRun) -> Quantities:
        calls = Recording.read(run.calls).calls
        named = zip(call_names(calls), calls, strict=True)
        return {f"{call}${name}": item for call, one in named for name, item in r_quantities(one.quantities).items()}

    def compare(
        self,
        actual: Quantities,
        expected: Quantities,
        tolerance_of: Callable[[str], Tolerance],
        inputs: Inputs,
        sides: tuple[str, str] = SIDES,
    ) -> list[Comparison]:
        # In a check for drift both sides are R's, and have more than was asked for.
        names = [*self.wanted, *(actual if sides == SIDES else ())]
        python, r = ({key: side[key] for key in names if key in side} for side in (actual, expected))
        found = compare_by_position(python, r, tolerance_of, sides)
        lost = (name for name in self.wanted if name not in actual and name not in expected)
        return [
            *found,
            *(Comparison(name, tolerance_of(name), False, "neither side has this quantity") for name in lost),
        ]

    def discreet(self, result: Result) -> Result:
        return self.port.discreet(result)
