"""From R's answer and Python's to a verdict."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial

from conformance.case import Case
from conformance.comparison import SIDES, Comparison, Lead, Status, compare_printed
from conformance.excuses import excused, look_up
from conformance.golden import Golden
from conformance.inputs import Inputs
from conformance.quantities import Quantities


class Verdict(StrEnum):
    AGREES = "agrees"
    KNOWN_DEVIATION = "known deviation"
    DIFFERS = "differs"
    NOT_RUN = "not run"


@dataclass(frozen=True)
class Judgement:
    """`comparisons` and `published` must all agree. `gaps` compare with R's wrong values, and must not.

    `message` says what went wrong apart from these, and `drift` is where live R has left its golden.
    """

    verdict: Verdict
    message: str = ""
    comparisons: list[Comparison] = field(default_factory=list)
    published: list[Comparison] = field(default_factory=list)
    gaps: list[Comparison] = field(default_factory=list)
    drift: list[Comparison] = field(default_factory=list)
    refusal: str | None = None
    known_causes: list[Lead] = field(default_factory=list)

    @property
    def reason(self) -> str:
        problems = [describe(comparison) for comparison in self.comparisons if comparison.fails]
        problems += [f"published {describe(comparison)}" for comparison in self.published if comparison.fails]
        problems += [f"{gap.quantity} no longer deviates from R" for gap in self.gaps if gap.agrees]
        drifted = [f"R drifted from its golden: {describe(comparison)}" for comparison in self.drift]
        return "; ".join(filter(None, [*problems, self.message, *drifted]))

    @property
    def digits(self) -> float | None:
        """Of the quantity that agrees least, of those that must agree. One that could not be compared has none."""
        counted = (item for item in self.comparisons if not item.excused and (item.size or item.problem))
        return min((comparison.digits or 0.0 for comparison in counted), default=None)


def judge(case: Case, python: Quantities, r: Golden, inputs: Inputs, sides: tuple[str, str] = SIDES) -> Judgement:
    compare = partial(case.matching.compare, tolerance_of=case.tolerance_of, inputs=inputs, sides=sides)
    excuse = partial(excused, ignore=case.ignore, accept=case.accept, missing=case.missing)
    comparisons = list(map(excuse, compare(python, r.values | r.right)))
    published = [
        compare_printed(name, python.get(name), figures, source.tolerance)
        for source in case.published
        for name, figures in source.figures.items()
    ]
    deviating = [{name: side[name] for name in r.right if name in side} for side in (python, r.values)]
    gaps = compare(deviating[0], deviating[1])

    statuses, message = {comparison.status for comparison in (*comparisons, *published)}, ""
    if case.deviation and not (r.right and r.right.keys() <= r.values.keys()):
        message = "the deviation must give right values under names that R's answer has"
    elif not any(item.size or item.problem for item in comparisons if not item.excused):
        message = "there is nothing to compare: no value has to agree"
    if message or Status.DIFFERS in statuses or any(gap.agrees for gap in gaps):
        verdict = Verdict.DIFFERS
    else:
        verdict = Verdict.KNOWN_DEVIATION if case.deviation or Status.ACCEPTED in statuses else Verdict.AGREES
    causes = case.matching.known_causes([comparison for comparison in comparisons if comparison.fails], inputs)
    return Judgement(verdict, message, comparisons, published, gaps, known_causes=causes)


def judge_refusal(case: Case, error: ValueError | None, r: Golden) -> Judgement:
    """Python agrees by refusing what R refuses, and deviates by refusing what R answers."""
    assert case.refusal is not None
    if error is None:
        return Judgement(Verdict.DIFFERS, "Python gave an answer to input that it must refuse")
    if not re.search(case.refusal.message, str(error)):
        return Judgement(Verdict.DIFFERS, f"Python refused for another reason: {error}", refusal=str(error))
    return Judgement(Verdict.KNOWN_DEVIATION if r.error is None else Verdict.AGREES, refusal=str(error))


def drift(case: Case, live: Golden, recorded: Golden, inputs: Inputs) -> list[Comparison]:
    """Where R's answer today is outside the case's tolerance of the recorded one."""
    sides = ("live R", "the golden")
    comparisons = case.matching.compare(live.values, recorded.values, case.tolerance_of, inputs, sides)
    comparisons += case.matching.compare(live.right, recorded.right, case.tolerance_of, inputs, sides)
    return [item for item in comparisons if item.fails and not look_up(item.quantity, case.ignore)]


def describe(comparison: Comparison) -> str:
    if comparison.problem:
        return f"{comparison.quantity}: {comparison.problem}"
    worst = comparison.worst[0] if comparison.worst else comparison
    if comparison.withheld:
        return f"{comparison.quantity}{worst.element} agrees to {worst.digits} digits"
    return f"{comparison.quantity}{worst.element} is {worst.actual!r} against {worst.expected!r}"
