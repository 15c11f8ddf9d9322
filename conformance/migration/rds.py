"""R's saved results, in the form in which the bridge would have returned them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyimpl import InputError
from pyimpl.io.r_format import RObject, attribute, damage_refused, read_r_object
from rbridge import ConversionError, RValue
from rbridge.values import decode
from rbridge.wire import Wire


def read_r_file(path: Path, encoding: str | None = None) -> RValue:
    """The object in an .rds file, or the objects in an .RData file by name."""
    with refused_as(path):
        return as_value(read_r_object(path, encoding))


@contextmanager
def refused_as(path: Path) -> Iterator[None]:
    """An InputError inside names the file."""
    try:
        with damage_refused():
            yield
    except InputError as error:
        raise InputError(f"Cannot read {path.name}. {error}") from error


def as_value(item: RObject) -> RValue:
    try:
        return decode(_wire(item))
    except ConversionError as error:
        # A repeated name is the user's to mend, and no damage.
        raise InputError(str(error)) from error


def _wire(item: RObject) -> Wire:
    if item["type"] == "other":
        raise InputError(
            "It holds a fitted model, a function or the like. Save only the results, as in "
            "saveRDS(list(coef = coef(fit)), ...). For a model, see `rparity import-model`."
        )
    if refused := {"POSIXlt", "Period", "integer64"}.intersection(attribute(item, "class")):
        raise InputError(f"It holds a {refused.pop()}, which would lose its meaning. Save a number or text.")
    return item | {"data": list(map(_wire, item["data"]))} if item["type"] == "list" else item
