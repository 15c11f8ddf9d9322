"""Running cases: against their goldens, against live R, or to record."""

from __future__ import annotations

import dataclasses
import inspect
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from conformance import golden_v1
from conformance.case import Case
from conformance.data import DataUnavailable, OutsideData, sha256
from conformance.golden import RECORD, Golden, GoldenUnusable, ScriptFailed, golden_path
from conformance.inputs import Inputs
from conformance.python_use import PythonUse, watching
from conformance.quantities import Unreadable
from conformance.verdict import Judgement, Verdict, drift, judge, judge_refusal
from rbridge import BridgeError, RSession


class PythonFailed(Exception):
    """A port gave no answer. The message says why."""


COULD_NOT_RUN = (BridgeError, DataUnavailable, GoldenUnusable, PythonFailed, Unreadable)


@dataclass
class Result:
    """`live` is R's answer in this run, if it was asked. For a user's script that failed, it has no values.

    `python` and `inputs` are what a user's code was seen to use. Only a judgement with `own_words` quotes neither side.
    """

    case: Case
    judgement: Judgement
    seconds: float = 0
    golden: Golden | None = None
    golden_sha256: str | None = None
    live: Golden | None = None
    python_warnings: list[str] = field(default_factory=list)
    python: PythonUse = field(default_factory=PythonUse)
    inputs: Inputs = field(default_factory=Inputs)
    own_words: bool = False

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict

    @property
    def r(self) -> Golden | None:
        """The answer that Python was judged against."""
        return self.live or self.golden

    def r_files(self) -> dict[Path, str]:
        """The files that a user's script read, each as "code" or "data"."""
        if self.r is None or self.case.script is None:
            return {}
        if self.r.format_version == 1:
            return {
                path: "code" if path.suffix.lower() == ".r" else "data" for path in golden_v1.named_files(self.case)
            }
        return {file.place(self.case.script): file.role for file in self.r.files}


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
    judging: Callable[[Result, pd.DataFrame], Judgement] | None = None,
) -> Result:
    """As `run_case`, with the golden at `path`, or with none. With `write`, R records it first.

    `record` is how the user records this golden, for messages. `judging` takes the place of running and judging Python.
    """
    started, result, data = time.perf_counter(), Result(case, Judgement(Verdict.NOT_RUN)), pd.DataFrame()
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            data = load_data(case, data_dir)
            if path and not write:
                result.golden = Golden.read(path, record).opened(case, data, record)
            if r is not None:
                result.live = Golden.ask(r, case, data)
                if path and write:
                    _write(result, data, path)
            result.judgement = (judging or _judged)(result, data)
        except COULD_NOT_RUN as error:
            result.live = error.observed if isinstance(error, ScriptFailed) else result.live
            result.judgement, result.own_words = (
                Judgement(Verdict.NOT_RUN, str(error)),
                isinstance(error, GoldenUnusable),
            )
            result.inputs = _inputs(result, data)
    result.python_warnings = list(dict.fromkeys(str(warning.message) for warning in caught or ()))
    result.golden_sha256 = sha256(path.read_bytes()) if path and result.golden else None
    result.seconds = time.perf_counter() - started
    return result


def _write(result: Result, data: pd.DataFrame, path: Path) -> None:
    assert result.live is not None
    if path.exists() and any(file.exists() and path.samefile(file) for file in result.r_files()):
        raise GoldenUnusable(f"{path.name} is an input, and cannot be the golden too. Name another file.")
    result.live.stored(result.case, data).write(path)
    result.golden = result.live


def _judged(result: Result, data: pd.DataFrame) -> Judgement:
    case, r, refusal = result.case, result.r, None
    assert r is not None, "a case needs a golden or live R"
    try:
        answer = _python_answer(case, data, result.python)
    except ValueError as error:
        refusal = error
    result.inputs = _inputs(result, data)
    if case.refusal:
        return judge_refusal(case, refusal, r)
    python = case.matching.read(answer)
    # Version 1 holds a table without its key columns.
    if r.format_version > 1:
        case.matching.check_settings(python, r.values)
    judgement = judge(case, python, r, result.inputs)
    recorded = result.golden if result.golden is not r else None
    if recorded and (moved := drift(case, r, recorded, result.inputs)):
        return dataclasses.replace(judgement, verdict=Verdict.DIFFERS, drift=moved)
    return judgement


def _python_answer(case: Case, data: pd.DataFrame, use: PythonUse) -> object:
    """Only a case that expects a refusal lets a ValueError through. A port in a process of its own watches itself."""
    if apart := getattr(case.python, "run_apart", None):
        return apart(data, use)
    try:
        with watching(use) if case.script else nullcontext():
            return case.python(data.copy(), **case.options)
    except PythonFailed:
        raise
    # sys.exit() in the code of a case must not end the run with that code's own status.
    except (Exception, SystemExit) as error:
        if case.refusal and isinstance(error, ValueError):
            raise
        raise PythonFailed(describe_error(error, source_file(case.python))) from error


def _inputs(result: Result, data: pd.DataFrame) -> Inputs:
    read = [path for path, role in result.r_files().items() if role == "data"]
    return Inputs([data], [*read, *result.python.data], unseen=bool(result.r and result.r.outside))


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
        old = Golden.read(path).opened(case, data)
    except GoldenUnusable:
        old = None
    if old and not replace:
        return False
    new = Golden.ask(r, case, data)
    stored = new.stored(case, data)
    same = (
        old and dataclasses.replace(new, recorded=old.recorded, format_version=old.format_version).text() == old.text()
    )
    if same and bool(Golden.read(path).seal) == bool(stored.seal):
        return False
    stored.write(path)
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
