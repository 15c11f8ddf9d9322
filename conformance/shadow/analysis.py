"""A user's script, watched in R or replayed from its golden, with all its calls checked."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from conformance.case import Case, Evidence, case_id
from conformance.data import OWN_FILES, Data
from conformance.matching import Matching
from conformance.migration.bundle import CODE, GOLDEN
from conformance.migration.discretion import discreet
from conformance.migration.script import Migration, read_code, script_at
from conformance.migration.settings import Settings
from conformance.runner import Result, run_against
from conformance.shadow.checking import Checker, Outcome, Source
from conformance.shadow.judging import CallMatching
from conformance.shadow.plan import plan
from conformance.shadow.recording import Recording
from conformance.shadow.showing import Shown
from conformance.shadow.steps import Session
from conformance.shadow.tolerances import EIGHT_DIGITS
from conformance.verdict import Judgement, Verdict
from pyimpl import InputError
from rbridge.session import DEFAULT_TIMEOUT

_PASSED = Data("what R passed to the call", OWN_FILES.load, in_files=True)


@dataclass(frozen=True)
class Choices:
    """What the user leaves out: the calls that fit a pattern of `skip`, and those past a `sample` at one place."""

    skip: tuple[str, ...] = ()
    sample: float | None = None

    @classmethod
    def given(cls, skip: Sequence[str], sample: str | None) -> Self:
        """As they are typed."""
        if sample is not None and sample != "all" and not (sample.isdecimal() and int(sample)):
            raise InputError(f"--sample takes a count of calls or 'all', not {sample!r}.")
        return cls(tuple(skip), None if sample is None else math.inf if sample == "all" else float(sample))


def watched(
    script: Path,
    choices: Choices,
    *,
    seed: int | None = None,
    keep_rows: bool = False,
    rscript: Path | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    current: Path | None = None,
) -> Migration:
    """The whole script as a case, whose golden holds its calls. It has no verdict of its own, but for not running."""
    code = read_code(script)
    case = Case(
        id=case_id(script.stem),
        title=f"{script.name}.",
        requirement=f"{script.name} runs to its end",
        data=OWN_FILES,
        r=code,
        python=Source(),
        evidence=Evidence.SCRIPT,
        script=replace(script_at(script, code, current, seed, rscript, timeout), calls=plan(choices.sample)),
        verbatim=True,
        keep_rows=keep_rows,
    )
    return Migration(case, Settings(), {script: "script"}, lambda result, data: Judgement(Verdict.AGREES))


@dataclass(frozen=True)
class Analysis:
    """`script` is the result of the whole script. If that stopped early, the calls are those up to there."""

    script: Result
    outcomes: list[Outcome]
    session: Session | None

    @classmethod
    def of(cls, script: Result, choices: Choices) -> Self:
        if script.r is None or not script.r.calls:
            return cls(script, [], None)
        case, recording = script.case, Recording.read(script.r.calls)
        sourced = [path.read_text("utf-8", "replace") for path, role in script.r_files().items() if role == "code"]
        shown = Shown(recording, "\n".join([case.r, *sourced]))
        session = Session(recording, shown.in_code)
        blank = replace(case, data=_PASSED, tolerance=EIGHT_DIGITS, matching=CallMatching(shown))
        return cls(script, Checker(session, blank, choices.skip, choices.sample is not None).outcomes(), session)

    @property
    def failure(self) -> Result | None:
        """The script as a case that was not run, if it did not get to its end."""
        if self.script.verdict is not Verdict.NOT_RUN:
            return None
        answers = {
            name: found and replace(found, log="")
            for name in ("golden", "live")
            if (found := getattr(self.script, name))
        }
        return replace(self.script, case=replace(self.script.case, matching=_WholeScript()), **answers)

    @property
    def results(self) -> list[Result]:
        """Those of the report: all that was not left out."""
        calls = [outcome.result for outcome in self.outcomes if outcome.left_out is None]
        return [*calls, *filter(None, [self.failure])]


def replayed(run: Mapping[str, Any], folder: Path) -> tuple[Migration, Analysis]:
    """Of a bundle that has been laid out in `folder`. `run` is from its manifest."""
    choices, root = Choices.given(run["skip"], run["sample"]), folder / CODE
    whole = watched(
        root / run["script"], choices, seed=run["seed"], keep_rows=run["keep_rows"], current=root / run["folder"]
    )
    script = run_against(whole.case, folder / GOLDEN, record="`rparity shadow` again", judging=whole.judging)
    return whole, Analysis.of(script, choices)


class _WholeScript(Matching):
    def discreet(self, result: Result) -> Result:
        return result if result.case.keep_rows else discreet(result, result.case.r)
