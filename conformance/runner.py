"""Running cases: against their goldens, against live R, or to record."""

from __future__ import annotations

import dataclasses
import inspect
import time
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from conformance.case import Case
from conformance.comparison import Comparison
from conformance.data import DataUnavailable, OutsideData, sha256
from conformance.golden import RECORD, Golden, GoldenUnusable, golden_path
from conformance.quantities import Unreadable
from conformance.verdict import Judgement, Verdict, describe, drift, judge, judge_refusal
from rbridge import BridgeError, RSession


class PythonFailed(Exception):
    """A port gave no answer in its own process. The message says why."""


COULD_NOT_RUN = (BridgeError, DataUnavailable, GoldenUnusable, PythonFailed, Unreadable)


@dataclass(frozen=True)
class Result:
    """`live` is R's answer in this run, if it was asked, and `drift` is where that has left the golden."""

    case: Case
    judgement: Judgement
    seconds: float
    golden: Golden | None = None
    golden_sha256: str | None = None
    live: Golden | None = None
    drift: list[Comparison] = field(default_factory=list)
    python_warnings: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict


def run_case(case: Case, goldens: Path, *, r: RSession | None = None, data_dir: Path | None = None) -> Result:
    """Judge Python against the golden or, given `r`, against live R, which must itself agree with the golden."""
    return run_against(case, golden_path(goldens, case), r=r, data_dir=data_dir)


def run_against(
    case: Case,
    path: Path | None,
    *,
    r: RSession | None = None,
    data_dir: Path | None = None,
    write: bool = False,
    record: str = RECORD,
) -> Result:
    """As `run_case`, with the golden at `path`, or with none. With `write`, R records it first.

    `record` is how the user records this golden, for messages.
    """
    started = time.perf_counter()
    golden = live = None
    data = pd.DataFrame()
    moved: list[Comparison] = []
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            data = load_data(case, data_dir)
            if path and not write:
                golden = Golden.read(path, record)
                golden.check_current(case, data, record)
            answer = golden
            if r is not None:
                answer = Golden.ask(r, case, data)
                live = answer.stored(case, data)
                if golden:
                    moved = drift(case, answer, golden, data)
                elif path:
                    live.write(path)
                    golden = live
            assert answer is not None, "a case needs a golden or live R"
            judgement = run_python(case, data, answer, live=r is not None)
        except COULD_NOT_RUN as error:
            judgement = Judgement(Verdict.NOT_RUN, str(error))
    if moved and judgement.verdict is not Verdict.NOT_RUN:
        reasons = [
            judgement.reason,
            *(f"R drifted from its golden: {describe(comparison)}" for comparison in moved),
        ]
        judgement = dataclasses.replace(judgement, verdict=Verdict.DIFFERS, reason="; ".join(filter(None, reasons)))
    if judgement.verdict is Verdict.NOT_RUN:
        judgement = dataclasses.replace(judgement, reason=case.matching.discreet(judgement.reason, data))
    messages = list(dict.fromkeys(case.matching.discreet(str(warning.message), data) for warning in caught or ()))
    file_hash = sha256(path.read_bytes()) if path and golden else None
    return Result(case, judgement, time.perf_counter() - started, golden, file_hash, live, moved, messages)


def run_python(case: Case, data: pd.DataFrame, r: Golden, *, live: bool) -> Judgement:
    try:
        answer = case.python(data.copy(), **case.options)
    except PythonFailed:
        raise
    # sys.exit() in the code of a case must not end the run with that code's own status.
    except (Exception, SystemExit) as error:
        if case.refusal and isinstance(error, ValueError):
            return judge_refusal(case, error, r)
        return Judgement(Verdict.NOT_RUN, describe_error(error, source_file(case.python)))
    if case.refusal:
        return judge_refusal(case, None, r)
    python = case.matching.read(answer)
    if live:
        case.matching.check_settings(python, r.values)
    return judge(case, python, r, data)


def describe_error(error: BaseException, file: str | None) -> str:
    """Python's own message, with the last line of `file` that the error passed through."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    if isinstance(error, SyntaxError) and error.filename == file:
        lines.append(error.lineno)
    where = f"\n  at line {lines[-1]} of {Path(file).name}" if file and lines else ""
    return f"Python error: {type(error).__name__}: {error}{where}"


def source_file(function: Callable[..., object]) -> str | None:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code.co_filename if code else None


def record_case(case: Case, goldens: Path, r: RSession, *, data_dir: Path | None = None, replace: bool = False) -> bool:
    """Have R write the case's golden, unless a current one exists and not `replace`. Returns whether it wrote."""
    data, path = load_data(case, data_dir), golden_path(goldens, case)
    try:
        old = Golden.read(path)
        old.check_current(case, data)
    except GoldenUnusable:
        old = None
    if old and not replace:
        return False
    new = Golden.ask(r, case, data).stored(case, data)
    if old and dataclasses.replace(new, recorded=old.recorded).text() == old.text():
        return False
    new.write(path)
    return True


def load_data(case: Case, data_dir: Path | None) -> pd.DataFrame:
    if not isinstance(case.data, OutsideData):
        try:
            return case.data.load()
        except (Exception, SystemExit) as error:
            message = describe_error(error, source_file(case.data.load))
            raise DataUnavailable(f"The data could not be loaded. {message}") from error
    if data_dir is None:
        raise DataUnavailable(f"It needs {case.data.file}. Name that file's folder with --data-dir.")
    return case.data.load(data_dir)


def exit_code(results: list[Result]) -> int:
    """0 if all that was asked for ran and none of it differs, 1 if some differs, 2 if some could not run."""
    verdicts = {result.verdict for result in results}
    return 2 if not results or Verdict.NOT_RUN in verdicts else int(Verdict.DIFFERS in verdicts)
