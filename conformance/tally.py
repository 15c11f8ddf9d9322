"""What a case's verdict amounts to. Agreeing with our own formula, or in refusing, is not agreeing with R."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum

from conformance.case import Evidence
from conformance.runner import Result
from conformance.verdict import Verdict


class Kind(StrEnum):
    PACKAGE = "agrees with an R package"
    SHARED_SOLVER = "agrees with an R package whose solver it shares"
    PUBLISHED = "agrees with a published table"
    CLOSED_FORM = "agrees with a closed form"
    TRANSCRIPTION = "agrees with R code that we wrote"
    OWN = "agrees with your own results"
    BOTH_REFUSE = "both refuse the input, and no number is compared"
    PYTHON_REFUSES = "only Python refuses the input, and no number is compared"
    R_IS_WRONG = "departs from R, which is wrong here"
    CONVENTION = "departs from R by another convention"
    ACCEPTED = "differs in a way that you accepted"
    DIFFERS = "differs"
    NOT_RUN = "not run"


_AGREEMENTS = {
    Evidence.PACKAGE: Kind.PACKAGE,
    Evidence.SHARED_SOLVER: Kind.SHARED_SOLVER,
    Evidence.PUBLISHED: Kind.PUBLISHED,
    Evidence.CLOSED_FORM: Kind.CLOSED_FORM,
    Evidence.TRANSCRIPTION: Kind.TRANSCRIPTION,
}


def kind_of(result: Result) -> Kind:
    case, verdict = result.case, result.verdict
    if verdict in (Verdict.DIFFERS, Verdict.NOT_RUN):
        return Kind(verdict.value)
    if case.refusal:
        return Kind.BOTH_REFUSE if verdict is Verdict.AGREES else Kind.PYTHON_REFUSES
    if case.deviation:
        return Kind.CONVENTION if case.deviation.convention else Kind.R_IS_WRONG
    return _AGREEMENTS.get(case.evidence, Kind.OWN) if verdict is Verdict.AGREES else Kind.ACCEPTED


def tally(kinds: Iterable[str]) -> dict[str, int]:
    """The count of each kind that occurs, in the order above."""
    counts = Counter(kinds)
    return {kind.value: counts[kind] for kind in Kind if counts[kind]}
