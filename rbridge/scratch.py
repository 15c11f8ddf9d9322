"""A private folder, and child processes that work in it. Neither outlives this process, however it ends."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import threading
import uuid
import weakref
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

_KEPT_LINES = 20_000
_LAST_OUTPUT_SECONDS = 5


@dataclass(frozen=True)
class Exchange:
    """`reply` is None if the child wrote none, and `status` if it ran out of time. `output` is its last lines."""

    reply: bytes | None
    status: int | None
    output: str


class Scratch:
    """Patients' data pass through `folder`. A guard process empties it, so that a killed run leaves none behind."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="rparity-")).resolve()
        self._mark = f"RPARITY_RUN_{uuid.uuid4().hex.upper()}"
        self._children: list[subprocess.Popen[bytes]] = []
        guard = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("guard.py"), self._mark, self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            # Out of reach of a signal to our whole group. Windows ignores this.
            start_new_session=True,
        )
        self.close = weakref.finalize(self, _end, guard, self._children, os.getpid())

    def start(
        self, command: Sequence[str | Path], variables: Mapping[str, str], **options: Any
    ) -> subprocess.Popen[bytes]:
        """As subprocess.Popen. The child's temporary files go into `folder`."""
        own = dict.fromkeys(("TMPDIR", "TMP", "TEMP", "RPARITY_SCRATCH"), str(self.folder)) | {self._mark: "1"}
        self._children.append(subprocess.Popen(command, env={**variables, **own}, start_new_session=True, **options))
        return self._children[-1]

    def send(self, request: bytes) -> None:
        """A child reads the file `request` in $RPARITY_SCRATCH, deletes it, and writes `reply` there.

        Files, since a user's code may print anything and read its standard input.
        """
        (self.folder / "request").write_bytes(request)

    def receive(self) -> bytes:
        reply = (self.folder / "reply").read_bytes()
        (self.folder / "reply").unlink()
        return reply

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def exchange(
    command: Sequence[str | Path],
    request: bytes,
    variables: Mapping[str, str],
    *,
    timeout: float,
    folder: Path | None = None,
) -> Exchange:
    """Start a child in `folder`, to answer one request."""
    lines: deque[bytes] = deque(maxlen=_KEPT_LINES)
    with Scratch() as scratch:
        scratch.send(request)
        child = scratch.start(
            command, variables, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        reader = threading.Thread(target=_read_all, args=(child.stdout, lines), daemon=True)
        reader.start()
        status = reply = None
        with suppress(subprocess.TimeoutExpired, FileNotFoundError):
            status = child.wait(timeout)
            reply = scratch.receive()
    # A process that escaped the guard may hold the pipe open.
    reader.join(_LAST_OUTPUT_SECONDS)
    return Exchange(reply, status, b"".join(lines.copy()).decode(errors="replace"))


def _read_all(source: IO[bytes], lines: deque[bytes]) -> None:
    with source:
        lines.extend(source)


def _end(guard: subprocess.Popen[bytes], children: list[subprocess.Popen[bytes]], owner: int) -> None:
    """A forked process leaves its parent's children alone."""
    if owner != os.getpid():
        return
    guard.communicate(b"\n")
    for child in children:
        child.kill()
        child.wait()
        if child.stdin:
            with suppress(BrokenPipeError):
                child.stdin.close()
