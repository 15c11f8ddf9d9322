"""What is raised, and what is warned of."""

import difflib
import sys
import threading
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

NOTES: ContextVar[list[str] | None] = ContextVar("notes", default=None)
"""While this is a list, warnings go into it. Unlike Python's filters of warnings, each thread has its own."""
_FILTERS = threading.RLock()


class InputError(ValueError):
    """The input cannot give a right answer.

    Parameters:
        message: The cause, and the remedy.
        option: The name of the parameter that it concerns, or None if it concerns no single one. It is kept as
            `.option`.
    """

    def __init__(self, message: str = "", option: str | None = None) -> None:
        super().__init__(message)
        self.option = option


class InfiniteEstimateError(InputError):
    """The likelihood has no maximum: separation, or a monotone partial likelihood."""


class RparityWarning(UserWarning):
    """The result stands, but rests on something that the caller should know."""


@contextmanager
def concerning(option: str, *, instead_of: str | None = None) -> Iterator[None]:
    """For code that serves several options: its InputErrors, or those that name `instead_of`, are about this one."""
    try:
        yield
    except InputError as error:
        if instead_of in (None, error.option):
            error.option = option
        raise


def warn(message: str) -> None:
    """Warn at the caller's own line, however deep inside pyimpl this is called."""
    if (notes := NOTES.get()) is not None:
        if message not in notes:
            notes.append(message)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and str(frame.f_globals.get("__name__")).startswith("pyimpl."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RparityWarning, stacklevel=level)


@contextmanager
def ignoring(category: type[Warning], module: str = "") -> Iterator[None]:
    """For a library's warnings. One thread at a time, since two would leave each other's filters in force for good."""
    with _FILTERS, warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=category, module=module)
        yield


def failure_of_call(error: Exception) -> str:
    """For an error from calling a function with a user's arguments. Python's own words would name the function."""
    # Arguments that do not fit are refused before the function is entered.
    if isinstance(error, TypeError) and error.__traceback__ is not None and error.__traceback__.tb_next is None:
        return "an argument is missing, one too many, or has a name that the function does not know."
    return str(error)


def listing(values: Iterable[object], limit: int = 6) -> str:
    """The first few values, for a message."""
    shown = [f"{value:g}" if isinstance(value, float) else repr(value) for value in values]
    return ", ".join(shown[:limit]) + (f" and {len(shown) - limit} more" if len(shown) > limit else "")


def suggestion(name: str, known: Iterable[object]) -> str:
    """A sentence that gives the known names nearest to a mistyped one."""
    names = {str(item).casefold(): str(item) for item in known}
    nearest = difflib.get_close_matches(name.casefold(), names)
    if nearest:
        return f"Did you mean {' or '.join(repr(names[key]) for key in nearest)}?"
    return f"The choices are {listing(names.values(), 20)}."


def check_key(key: object, known: Collection[object], noun: str) -> None:
    """For a result that is indexed by name."""
    if key not in known:
        raise KeyError(f"There is no {noun} {key!r}. {suggestion(str(key), known)}")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
