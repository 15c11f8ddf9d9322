"""One long-lived R, in a child process that is replaced whenever it dies."""

from __future__ import annotations

import os
import queue
import subprocess
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any, Self, cast

from rbridge.environment import Interpreter, interpreter
from rbridge.errors import RCrash, RTimeout, RUnavailable, failure_in
from rbridge.scratch import Scratch
from rbridge.values import RArray, RValue, decode, encode, named_list
from rbridge.wire import pack, unpack

DEFAULT_TIMEOUT = 600.0
_START_TIMEOUT = 120.0
_VERSIONS = """
found <- Filter(function(name) nzchar(system.file(package = name)), names(wanted))
c(R = as.character(getRversion()), vapply(found, function(name) packageDescription(name)$Version, ""))
"""


@dataclass(frozen=True)
class RResult:
    """The value of the code's last expression, its warnings, and what it printed."""

    value: RValue
    warnings: tuple[str, ...]
    output: str


class RSession:
    """Runs R code. R starts on the first call, and every call finds it clean.

    A crash, a `quit()` or a time-out is an error for that call only. Threads take turns, and a forked process
    starts an R of its own.

    >>> with RSession() as r:
    ...     r.run("sum(x)", {"x": [1, 2.5]}).value.values
    array([3.5])
    """

    def __init__(self, *, timeout: float = DEFAULT_TIMEOUT, r: Interpreter | None = None) -> None:
        self._timeout = timeout
        self._interpreter = r
        self._worker: _Worker | None = None
        self._lock = threading.Lock()

    def run(self, code: str, variables: Mapping[str, object] | None = None, *, timeout: float | None = None) -> RResult:
        """Evaluate `code` with `variables` defined. `timeout` is in seconds."""
        request = pack(named_list(code=encode(code, "The code"), variables=encode(variables or {}, "input")))
        with self._lock:
            worker = self._running()
            try:
                content = worker.ask(request, timeout or self._timeout)
            except BaseException:
                # Also after Ctrl-C: the late reply must not be taken for that of the next call.
                worker.stop()
                raise
            output = worker.output()
        reply = cast("dict[str, Any]", decode(unpack(content)))
        if failure := failure_in(reply):
            raise failure
        return RResult(reply["value"], tuple(reply["warnings"].values), output)

    def versions(self, packages: Iterable[str] = ()) -> dict[str, str]:
        """The versions of R, of rpy2, and of those of `packages` that are installed."""
        found = cast(RArray, self.run(_VERSIONS, {"wanted": dict.fromkeys(packages, True)}).value)
        with self._lock:
            rpy2 = self._running().rpy2
        return dict(zip(found.names[0] or (), found.values, strict=True)) | {"rpy2": rpy2}

    def close(self) -> None:
        if self._worker is not None:
            self._worker.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _running(self) -> _Worker:
        if self._worker is None or not self._worker.is_usable():
            self._worker = _Worker(self._interpreter or interpreter())
        return self._worker


class _Worker:
    """The parent's end of worker.py."""

    def __init__(self, r: Interpreter) -> None:
        r.check()
        self._scratch = Scratch()
        self._log = self._scratch.folder / "output.log"
        self._log_position = 0
        self._owner = os.getpid()
        with self._log.open("ab") as log:
            self._process = self._scratch.start(
                r.command(),
                r.variables | {"LC_ALL": "C.UTF-8"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self._scratch.folder,
            )
        self.stop = self._scratch.close
        self._lines: queue.Queue[bytes] = queue.Queue()
        threading.Thread(target=_read_lines, args=(self._process.stdout, self._lines), daemon=True).start()
        try:
            self.rpy2 = self._next_line(_START_TIMEOUT)
        except (RCrash, RTimeout) as error:
            last_line = str(error).splitlines()[-1]
            self.stop()
            raise RUnavailable(f"R does not start under {r.python}: {last_line}\n{r.remedy}") from error

    def is_usable(self) -> bool:
        return self._owner == os.getpid() and self._process.poll() is None

    def ask(self, request: bytes, timeout: float) -> bytes:
        self._scratch.send(request)
        signals = cast(IO[bytes], self._process.stdin)
        # A closed pipe means that R has died, which the missing reply reports.
        with suppress(BrokenPipeError):
            signals.write(b"\n")
            signals.flush()
        self._next_line(timeout)
        return self._scratch.receive()

    def output(self) -> str:
        """What R has printed since this was last asked."""
        with self._log.open("rb") as log:
            log.seek(self._log_position)
            printed = log.read()
        self._log_position += len(printed)
        return printed.decode(errors="replace")

    def _next_line(self, timeout: float) -> str:
        try:
            line = self._lines.get(timeout=timeout)
        except queue.Empty:
            raise RTimeout.after(timeout) from None
        if not line:
            raise RCrash.at(self._process.wait(), self.output())
        return line.decode().strip()


def _read_lines(source: IO[bytes], lines: queue.Queue[bytes]) -> None:
    with source:
        for line in source:
            lines.put(line)
    lines.put(b"")
