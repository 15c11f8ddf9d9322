"""What all families of adapters share in reading options. Each gives None where Python's default will do."""

from __future__ import annotations

from conformance.shadow.call import Call
from conformance.shadow.source import Code


def unless_default(call: Call, name: str, default: float) -> Code | None:
    """A number whose `default` is the same in both languages."""
    return None if call.peek(name, default) == default else call.value(name)


def confidence_level(call: Call) -> Code | None:
    """That of `conf.int`, where FALSE or 0 asks for no limits."""
    return call.value("conf.int") if call.peek("conf.int") else None


def alternative_of(call: Call) -> str | None:
    """None if it is two-sided."""
    return call.choice("alternative", {"two.sided": None, "less": "less", "greater": "greater"}, "two.sided")
