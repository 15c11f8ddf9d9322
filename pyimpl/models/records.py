"""The JSON of a model file, and the checks of its fields."""

import json
import re
from collections.abc import Collection
from numbers import Real
from typing import Any

from pyimpl.core.errors import InputError, listing, suggestion

FORMAT, VERSION = "rparity-model", 1

_JSON_TYPES = {dict: "an object", list: "a list", str: "text", bool: "true or false", Real: "a number"}
_LIST_OF_NUMBERS = re.compile(r"\[\n((?: *(?:[-+.\de]+|null),?\n)+) *\]")


def json_text(record: dict[str, Any]) -> str:
    """Indented, with each list of numbers on one line."""
    text = json.dumps(record, indent=2, ensure_ascii=False, allow_nan=False)
    return _LIST_OF_NUMBERS.sub(lambda match: f"[{' '.join(match[1].split())}]", text) + "\n"


def check_fields(entry: Any, known: Collection[str]) -> None:
    if not isinstance(entry, dict):
        raise InputError(f"An object with some of {listing(known, 12)} is expected, not {entry!r:.60}.")
    for key in entry:
        if key not in known:
            raise InputError(f"There is no field {key!r}. {suggestion(key, known)}")


def field(entry: dict[str, Any], key: str, kind: type, default: Any = None) -> Any:
    value = entry.get(key, default)
    if not isinstance(value, kind):
        raise InputError(f'"{key}" must be {_JSON_TYPES[kind]}.' if key in entry else f'"{key}" is missing.')
    return value
