"""From a repeated call to its verdict."""

from __future__ import annotations

import pkgutil
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from conformance.case import Case, Deviation
from conformance.comparison import SIDES, Comparison, compare, compare_quantity
from conformance.excuses import look_up
from conformance.golden import Golden
from conformance.inputs import Inputs
from conformance.matching import Matching
from conformance.migration.discretion import shown_by
from conformance.quantities import Quantities, Quantity, to_quantities
from conformance.runner import Result
from conformance.shadow.showing import CallView, Shown
from conformance.shadow.source import VALUE
from conformance.shadow.steps import Step
from conformance.shadow.tolerances import EIGHT_DIGITS, scaled, tolerances_of
from conformance.tolerance import Tolerance
from conformance.verdict import Judgement, Verdict, judge
from pyimpl import InputError


@dataclass(frozen=True)
class CallMatching(Matching):
    """Elements are paired by position, and keep R's labels. `shown` says what a report may print."""

    shown: Shown

    def compare(
        self,
        actual: Quantities,
        expected: Quantities,
        tolerance_of: Callable[[str], Tolerance],
        inputs: Inputs,
        sides: tuple[str, str] = SIDES,
    ) -> list[Comparison]:
        return compare_by_position(actual, expected, tolerance_of, sides)

    def discreet(self, result: Result) -> Result:
        return result if result.case.keep_rows else shown_by(CallView(result, self.shown), result)


def compare_by_position(
    actual: Quantities, expected: Quantities, tolerance_of: Callable[[str], Tolerance], sides: tuple[str, str]
) -> list[Comparison]:
    def one(name: str) -> Comparison:
        tolerance, r = tolerance_of(name), expected[name]
        return replace(
            compare_quantity(name, _like(actual[name], r), r, scaled(tolerance, name, r), sides), tolerance=tolerance
        )

    lone = [
        {name: own[name] for name in own if name not in other}
        for own, other in ((actual, expected), (expected, actual))
    ]
    return [*map(one, filter(actual.__contains__, expected)), *compare(lone[0], lone[1], tolerance_of, sides)]


def r_quantities(answer: object) -> Quantities:
    """One for each name of an adapter's list. A matrix stays whole, since its columns may be named after patients."""
    found = answer.items() if isinstance(answer, Mapping) else ()
    whole = {name: replace(item, names=(item.names[0], None)) if _is_matrix(item) else item for name, item in found}
    return to_quantities(whole)


def judged(case: Case, step: Step) -> tuple[Case, Judgement, Golden]:
    """The case gets the adapter's settings, and the deviation if the call meets a known defect of R's."""
    repeat, values = step.repeat, r_quantities(step.recorded.quantities)
    case = replace(case, ignore=repeat.ignore, tolerances=tolerances_of(step, list(values)))
    gaps = partial(_gaps, case, values)
    corrected = r_quantities(step.recorded.right)
    right = {gap.quantity: corrected[gap.quantity] for gap in gaps(corrected) if look_up(gap.quantity, repeat.defects)}
    # R rightly has no value here, and a call with no value at all still has nothing to compare.
    absent = dict.fromkeys(values, "R has no value here, and neither has Python.")
    case = replace(case, missing=absent, deviation=_deviation(step, right) if right else None)
    golden = Golden(case.id, values=values, right=right, warnings=step.recorded.warnings)
    python = python_quantities(step, step.value, [name for name in values if not look_up(name, repeat.ignore)])
    judgement = judge(case, python, golden, Inputs())
    suspects = [name for name in python if look_up(name, repeat.defects) and name not in right]
    if judgement.verdict is Verdict.DIFFERS or not (suspects and step.follows_defect):
        return case, judgement, golden
    try:
        with warnings.catch_warnings(action="ignore"):
            found = python_quantities(step, step.right_value, suspects, right=True)
        met = _beyond(repeat.negligible, values, found) if repeat.negligible else gaps(found)
    except InputError as error:
        warnings.warn(f"This call follows R with like=. Without that, it is refused: {error}", stacklevel=1)
        met = []
    if met:
        step.followed = _followed(step, [gap.quantity for gap in met])
        case = replace(case, deviation=_deviation(step, right))
        judgement = replace(judgement, verdict=Verdict.KNOWN_DEVIATION, gaps=[*judgement.gaps, *met])
    return case, judgement, golden


def python_quantities(step: Step, value: Any, names: Iterable[str], *, right: bool = False) -> Quantities:
    found = {}
    for name in filter(step.repeat.quantities.__contains__, names):
        answer = step.session.evaluate(step.repeat.quantities[name], step.uses, right=right, **{VALUE: value})
        found[name] = unlabelled(answer)
    return found


def unlabelled(answer: Any) -> Quantity:
    array = answer.to_numpy() if hasattr(answer, "to_numpy") else [] if answer is None else answer
    return to_quantities({VALUE: array})[VALUE]


def _like(python: Quantity, r: Quantity) -> Quantity:
    """R drops a dimension of one where Python keeps it, and the other way round."""
    same = np.squeeze(python.values).shape == np.squeeze(r.values).shape
    return Quantity(python.values.reshape(r.values.shape)) if same else python


def _is_matrix(item: object) -> bool:
    return len(getattr(item, "names", ())) == 2


def _gaps(case: Case, values: Quantities, right: Quantities) -> list[Comparison]:
    shared = {name: values[name] for name in right if name in values}
    return [item for item in case.matching.compare(right, shared, case.tolerance_of, Inputs()) if not item.agrees]


def _beyond(share: float, values: Quantities, right: Quantities) -> list[Comparison]:
    """The gaps that are not negligible. Where one side's path ends sooner, they are sought in what both have."""

    def gap(name: str) -> Comparison:
        own, r = _like(right[name], values[name]).values, values[name].values
        common = tuple(map(slice, map(min, own.shape, r.shape)))
        own, r = (own[common], r[common]) if own.ndim == r.ndim > 0 else (own, r)
        largest = 0 if values[name].is_text else np.abs(r[np.isfinite(r)]).max(initial=0)
        reason = f"Up to {100 * share:g}% of the largest value, the defect is taken not to matter."
        tolerance = Tolerance("negligible", 0, max(share * largest, EIGHT_DIGITS.atol), reason)
        return compare_quantity(name, Quantity(own), Quantity(r), tolerance)

    return [item for item in map(gap, right) if not item.agrees]


def _followed(step: Step, quantities: Iterable[str]) -> list[str]:
    """The defects that move these. A call's right value is also free of those that its earlier results met."""
    earlier = [name for used in step.uses.values() if not used.repeat.is_vector for name in used.followed]
    own = [str(look_up(name, step.repeat.defects)) for name in quantities]
    return list(dict.fromkeys([*earlier, *(own if step.repeat.right or not earlier else ())]))


def _deviation(step: Step, mended: Iterable[str]) -> Deviation:
    """In the words of the cases that pin the defects that R's `right` mended in these, or that `like=` followed."""
    names = [look_up(name, step.repeat.mended or step.repeat.defects) for name in mended]
    known = [pinned_defect(str(name)) for name in dict.fromkeys([*names, *step.followed])]
    reason, source = (" ".join(dict.fromkeys(getattr(one, key) for one in known)) for key in ("reason", "right_source"))
    return Deviation(reason, source, step.repeat.right or "", all(one.convention for one in known))


def pinned_defect(name: str) -> Deviation:
    cases: tuple[Case, ...] = pkgutil.resolve_name(f"conformance.cases.{name}")
    return next(case.deviation for case in cases if case.deviation)
