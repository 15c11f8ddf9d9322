"""Which option an error concerns, where the code that raises it serves several."""

from collections.abc import Iterator
from contextlib import contextmanager

from pyimpl.core.errors import InputError


@contextmanager
def concerning(option: str) -> Iterator[None]:
    """An InputError from inside is about this option."""
    try:
        yield
    except InputError as error:
        error.option = option
        raise
