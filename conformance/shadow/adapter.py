"""The table of adapters: for each R function, its quantities in R, and the Python that repeats a call of it."""

from __future__ import annotations

import pkgutil
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from conformance.tolerance import Tolerance

if TYPE_CHECKING:
    from conformance.shadow.call import Call

_DECLARED: dict[str, Adapter] = {}


class NotUnderstood(Exception):
    """A call cannot be repeated. The message is printed as it is, so it quotes nothing but the names of arguments."""


class NoStatistic(Exception):
    """A call only takes data out of something that Python lacks. Like all preparation of data, it is not listed."""


@dataclass(frozen=True)
class Repeat:
    """A call in Python. `code` is one expression, and `quantities` are expressions of its result, `value`.

    R's side says which quantities are compared, and each needs an expression here. `ignore` and `tolerances` are by
    pattern, as a Case's are, and each needs its reason.

    Where `code` follows a defect of R's with `like=`, `right` is the same call without. `defects` maps the quantities
    that this or the adapter's `right` may change, by pattern, to the case that pins the defect, as "module:name" under
    conformance.cases. `mended` does so for the adapter's `right`, where that puts right another defect.

    A defect that moves every number a little, as a solver's early stop does, counts only where it moves one by more
    than the share `negligible` of the largest in its quantity.

    `is_vector` says that the result can stand for R's vector in a later call. `notes` are for the adapters of such
    later calls.
    """

    code: str
    quantities: Mapping[str, str]
    right: str | None = None
    defects: Mapping[str, str] = field(default_factory=dict)
    mended: Mapping[str, str] = field(default_factory=dict)
    negligible: float = 0
    ignore: Mapping[str, str] = field(default_factory=dict)
    tolerances: Mapping[str, Tolerance] = field(default_factory=dict)
    is_vector: bool = False
    notes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Adapter:
    """`function` is the R function or S3 method, with its package, and `python` its line in the table of calls.

    The R code sees the call's result as `value`, the arguments that were given as the list `arguments`, base R, stats,
    and the functions of the adapters' .R files. `r` ends in a named list of the quantities. `right` gives the right
    values of those that a known defect spoils, where Python has no `like=`. `facts` is a named list of what R chose or
    looked up and Python must be told, such as a control value. `parts` is a named list of the objects inside the result
    that a script may pass on alone. A later call finds the name in its argument's `about["part"]`.
    `unpack` sees only `arguments`, and is a named list of values that replace some of them, or are added to them.
    Those that are `unevaluated` stay the code that was written.

    `in_data` are the arguments that R evaluates among the columns of `data`; with "..." among them, a bare name in the
    dots stays a name. `harmless` are those that change no number.

    A formula keeps the functions that ours have, unless it is to be `of_columns`: then R computes every term,
    and only Surv, strata, cluster and offset stay. Beside a formula, `data` is recorded only if `whole_data`.
    """

    function: str
    repeat: Callable[[Call], Repeat]
    python: str
    r: str
    right: str = "NULL"
    facts: str = "NULL"
    parts: str = "NULL"
    unpack: str = "NULL"
    in_data: tuple[str, ...] = ()
    unevaluated: tuple[str, ...] = ()
    harmless: tuple[str, ...] = ()
    of_columns: bool = False
    whole_data: bool = False

    def plan(self) -> dict[str, str | bool]:
        """What R is told of it, as one row of a table."""
        code = {"quantities": self.r, "right": self.right, "facts": self.facts, "parts": self.parts}
        words = {"name": self.function, "in_data": " ".join(self.in_data), "unevaluated": " ".join(self.unevaluated)}
        texts = {name: textwrap.dedent(text) for name, text in (code | {"unpack": self.unpack}).items()}
        return {**texts, **words, "of_columns": self.of_columns, "whole_data": self.whole_data}


def adapter(*functions: str, **fields: Any) -> Callable[[Callable[[Call], Repeat]], Callable[[Call], Repeat]]:
    """Declare an Adapter on the function that writes its Python."""

    def declare(repeat: Callable[[Call], Repeat]) -> Callable[[Call], Repeat]:
        for function in functions:
            if function in _DECLARED:
                raise ValueError(f"{function} has two adapters.")
            _DECLARED[function] = Adapter(function, repeat, **fields)
        return repeat

    return declare


@cache
def adapters() -> dict[str, Adapter]:
    """All of them, by `package::function`."""
    package = import_module(f"{__package__}.adapters")
    for module in pkgutil.iter_modules(package.__path__):
        import_module(f"{package.__name__}.{module.name}")
    return _DECLARED
