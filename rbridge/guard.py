"""Outlives its parent, to end the processes that carry a mark and to delete their folder. See rbridge.scratch."""

import os
import shutil
import signal
import sys
from contextlib import suppress

# A process may start another while it is being ended.
_ROUNDS = 20


def end_processes(mark: str) -> None:
    """The mark is an environment variable, so a process that has left its parent still carries it."""
    import psutil

    for _ in range(_ROUNDS):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if mark in process.environ():
                    found += [process, *process.children(recursive=True)]
        if not found:
            return
        for process in found:
            with suppress(psutil.Error):
                process.kill()


def main() -> None:
    mark, folder = sys.argv[1:]
    for name in (signal.SIGINT, signal.SIGTERM):
        signal.signal(name, signal.SIG_IGN)
    # This returns when the parent asks, and when it dies.
    os.read(0, 1)
    try:
        end_processes(mark)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
