"""A user's port as the Python side of a Case.

A file runs in a process of its own, so that a crash, an exit or an endless loop is an error of that run.
"""

from __future__ import annotations

import inspect
import os
import pickle
import random
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd

from conformance.migration.answers import read_answer
from conformance.python_use import PythonUse, watching
from conformance.quantities import Unreadable
from conformance.runner import PythonFailed, describe_error, source_file
from rbridge.scratch import exchange

# The request holds the data, so it is deleted before the slow imports. Those make no garbage, so the collector is kept
# from searching them, both now and as Python ends.
_CHILD = """
import gc, os, pathlib
path = pathlib.Path(os.environ["RPARITY_SCRATCH"], "request")
request = path.read_bytes()
path.unlink()
gc.disable()
from conformance.migration.port import serve
gc.freeze()
gc.enable()
path.with_name("reply").write_bytes(serve(request))
"""
_LAST_OUTPUT = 2000


@dataclass(frozen=True)
class PortFunction:
    """A function that runs in this process, as in a test."""

    main: Callable[..., object]
    seed: int | None
    takes_data: bool = True

    @property
    def source(self) -> str:
        try:
            return inspect.cleandoc("\n" + inspect.getsource(self.main))
        except (OSError, TypeError):
            return f"# The source of {self.main!r} is not available."

    def __call__(self, data: pd.DataFrame) -> object:
        _seed(self.seed)
        try:
            return _call(self.main, data if self.takes_data else None, self.seed)
        except PythonFailed:
            raise
        except (Exception, SystemExit) as error:
            raise PythonFailed(describe_error(error, source_file(self.main))) from error


@dataclass(frozen=True)
class PortFile:
    """A file that defines main(). `timeout` is in seconds. It runs in `folder`, or else in the current one.

    `import_roots` are searched for modules before all others.
    """

    path: Path
    source: str
    seed: int | None
    timeout: float
    takes_data: bool = True
    folder: Path | None = None
    import_roots: tuple[Path, ...] = ()

    def __call__(self, data: pd.DataFrame) -> object:
        return self.run_apart(data, PythonUse())

    def run_apart(self, data: pd.DataFrame, use: PythonUse) -> object:
        """Also fills `use`, whether or not there is an answer."""
        command = [sys.executable, "-P", "-u", "-X", "faulthandler", "-c", _CHILD]
        request = pickle.dumps((self.path.resolve(), data if self.takes_data else None, self.seed, self.import_roots))
        done = exchange(command, request, os.environ | {"MPLBACKEND": "agg"}, timeout=self.timeout, folder=self.folder)
        if done.status is None:
            raise PythonFailed(f"{self.path.name} did not answer within {self.timeout:g} seconds, and was stopped.")
        if done.status or done.reply is None:
            printed = done.output[:_LAST_OUTPUT] if done.status < 0 else done.output[-_LAST_OUTPUT:]
            raise PythonFailed(
                f"Python ended without a result (exit status {done.status}): {self.path.name} crashed, or ended its "
                f"process.\n{printed}".strip()
            )
        print(done.output, end="", file=sys.stderr)
        answer, messages, seen = pickle.loads(done.reply)
        vars(use).update(vars(seen))
        for message in messages:
            warnings.warn(message, stacklevel=1)
        if isinstance(answer, str):
            raise PythonFailed(answer)
        return answer


def import_file(path: Path, name: str) -> ModuleType:
    """Import a user's file, which may import its neighbours."""
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    # Not through a loader, whose cached bytecode can miss an edit made within the same second.
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


def serve(request: bytes) -> bytes:
    """The child's end: it replies with the quantities or an error's message, the warnings, and what the port used."""
    path, data, seed, import_roots = pickle.loads(request)
    sys.argv = [str(path)]
    sys.path[:] = [*map(str, import_roots), *sys.path, str(Path.cwd())]
    _seed(seed)
    answer: object
    with warnings.catch_warnings(record=True) as caught, watching(use := PythonUse()):
        try:
            # Under its own name, so that the port's parallel workers can import it too.
            main = getattr(import_file(path, "rparity_port" if path.stem in sys.modules else path.stem), "main", None)
            wanted = f"{path.name} must define main({'' if data is None else 'data'})."
            answer = read_answer(_call(main, data, seed)) if callable(main) else wanted
        except (Unreadable, PythonFailed) as error:
            answer = f"{path.name}: {error}"
        except BaseException as error:
            answer = describe_error(error, str(path))
    return pickle.dumps((answer, [str(warning.message) for warning in caught], use))


def _seed(seed: int | None) -> None:
    if seed is not None:
        random.seed(seed)
        # The global stream is the one that a port can use without being handed a seed.
        np.random.seed(seed)  # noqa: NPY002


def _call(main: Callable[..., object], data: pd.DataFrame | None, seed: int | None) -> object:
    parameters = inspect.signature(main).parameters
    options = {"seed": seed} if seed is not None and "seed" in parameters else {}
    if data is not None:
        return main(data, **options)
    try:
        inspect.signature(main).bind(**options)
    except TypeError:
        raise PythonFailed("Its function takes a table, but no data were given. Give them, or define main().") from None
    return main(**options)
