"""The ways in which a call to R can fail."""

from collections.abc import Mapping
from typing import Any, Self

_LAST_OUTPUT = 2000


class BridgeError(Exception):
    """R gave no result. The message says why."""


class RUnavailable(BridgeError):
    """R is not installed, or does not start."""


class RError(BridgeError):
    """The R code signalled an error. `line` is where its top-level expression starts, if known."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(f"R error{f' at line {line}' if line else ''}: {message}")
        self.message = message
        self.line = line


class RCrash(BridgeError):
    """R ended before it answered: it crashed, or the code called quit()."""

    @classmethod
    def at(cls, status: int, output: str) -> Self:
        cause = f"R ended without a result (exit status {status}): it crashed, or the code called quit()."
        return cls(f"{cause}\n{output[-_LAST_OUTPUT:]}".strip())


class RTimeout(BridgeError):
    """R did not answer in time, and was stopped."""

    @classmethod
    def after(cls, seconds: float) -> Self:
        return cls(f"R did not answer within {seconds:g} seconds, and was stopped.")


class ConversionError(BridgeError, ValueError):
    """A value cannot cross between Python and R unchanged."""


def failure_in(reply: Mapping[str, Any]) -> BridgeError | None:
    """The error that a reply of values.R's attempt() tells of."""
    if "failure" not in reply:
        return None
    kind, message, line = (reply[key].values[0] for key in ("failure", "message", "line"))
    return ConversionError(message) if kind == "conversion" else RError(message, int(line) or None)
