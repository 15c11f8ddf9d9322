"""R's saved results, in the form in which the bridge would have returned them."""

import base64
from pathlib import Path

from pyimpl import InputError
from pyimpl.core.r_format import RObject, attribute, damage_refused, read_r_object
from rbridge import ConversionError, RValue
from rbridge.values import Wire, decode


def read_r_file(path: Path, encoding: str | None = None) -> RValue:
    """The object in an .rds file, or the objects in an .RData file by name."""
    try:
        with damage_refused():
            return _decoded(_wire(read_r_object(path, encoding)))
    except InputError as error:
        raise InputError(f"Cannot read {path.name}. {error}") from error


def _decoded(wire: Wire) -> RValue:
    """A repeated name is the user's to mend, and no damage."""
    try:
        return decode(wire)
    except ConversionError as error:
        raise InputError(str(error)) from error


def _wire(item: RObject) -> Wire:
    """With a data frame's row names on its columns, and no dates."""
    if item["type"] == "other":
        raise InputError(
            "It holds a fitted model, a function or the like. Save only the results, as in "
            "saveRDS(list(coef = coef(fit)), ...). For a model, see `rparity import-model`."
        )
    if refused := {"Date", "POSIXt", "difftime", "integer64"}.intersection(attribute(item, "class")):
        raise InputError(f"It holds a {refused.pop()}, which would lose its meaning. Save a number or text.")
    if item["type"] == "double":
        return item | {"data": base64.b64encode(item["data"].tobytes()).decode()}
    if item["type"] != "list":
        return item
    items, rows = list(map(_wire, item["data"])), item["attributes"].get("row.names")
    if rows and rows["type"] == "character":
        for column in items:
            column["attributes"].setdefault("names", rows)
    return item | {"data": items}
