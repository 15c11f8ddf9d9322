"""Settings by quantity, and those that excuse a quantity from agreeing."""

import json
from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TypeVar

from conformance.comparison import Comparison, Lead, Status

_Setting = TypeVar("_Setting")
_PROVES_NOTHING = "it is missing throughout on both sides, so there is nothing to compare"


def look_up(quantity: str, settings: Mapping[str, _Setting]) -> _Setting | None:
    """That for its very name, or the first whose pattern fits it, or else fits a list or table that holds it."""
    if quantity in settings:
        return settings[quantity]
    for endings in ([""], ["$*", " (*)"]):
        for pattern, setting in settings.items():
            if any(fnmatchcase(quantity, pattern + ending) for ending in endings):
                return setting
    return None


def settings_line(table: str, quantity: str, value: str) -> str:
    """Words that tell a user what to add to the settings."""
    return f"add this under [{table}] in the settings: {json.dumps(quantity, ensure_ascii=False)} = {value}"


def excused(
    comparison: Comparison, *, ignore: Mapping[str, str], accept: Mapping[str, str], missing: Mapping[str, str]
) -> Comparison:
    """Each mapping gives a reason by pattern. Only a quantity that both sides have can be accepted."""
    name = comparison.quantity
    if comparison.excused:
        return comparison
    if reason := look_up(name, ignore):
        return ignored(comparison, reason)
    if 0 < comparison.n_missing == comparison.size:
        unproved = Comparison(name, comparison.tolerance, True, n_missing=comparison.n_missing)
        if reason := look_up(name, missing):
            return replace(unproved, excused=Status.MISSING, excuse=reason)
        line = settings_line("missing", name, '"Why it has no value."')
        lead = Lead("all missing", f"A mistyped column gives NA in R. If it rightly has no value, {line}")
        return replace(unproved, agrees=False, problem=_PROVES_NOTHING, leads=(lead,))
    one_sided = (comparison.problem or "").endswith("has no such quantity")
    if not (comparison.agrees or one_sided) and (reason := look_up(name, accept)):
        return replace(comparison, excused=Status.ACCEPTED, excuse=reason, leads=())
    return comparison


def ignored(comparison: Comparison, reason: str) -> Comparison:
    return Comparison(comparison.quantity, comparison.tolerance, False, excused=Status.IGNORED, excuse=reason)
