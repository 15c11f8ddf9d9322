"""From the names of published coefficients back to the variables that they multiply.

R writes a factor's column as its name and a level with nothing between them, so "sexf" may be a column, or the level
"f" of `sex`. Declared variables settle that. Where nothing was declared, the data do, if they leave no doubt.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.columns import is_numeric
from pyimpl.core.errors import InputError, concerning, listing, suggestion
from pyimpl.formula.design import INTERCEPT, Design, DesignColumn, restricted_columns
from pyimpl.formula.expressions import PREFIX, Expression, quote
from pyimpl.formula.functions import LOGICAL, level_label
from pyimpl.formula.terms import MAX_COLUMNS, RESTRICTED, STRATA
from pyimpl.formula.transforms import DEFAULT_SPLINE, TRANSFORMS
from pyimpl.formula.variables import Variable

INTERCEPTS = (INTERCEPT, "Intercept")
MAX_NAME = 1000

_PREFIX = re.compile(rf"\b{PREFIX}(?=[\w.]+\()")
_HEAD = re.compile(r"`[^`]+`|[\w.]+")
_BRACKETS = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|[()]""")


@dataclass(frozen=True)
class _Part:
    """One factor of a product: a variable's label, and the suffix that picks one of its columns.

    `joint` is what stands before it in the name of its term.
    """

    label: str
    suffix: str = ""
    joint: str = ":"


def declare(levels: Mapping[str, Sequence[Any]] | None, knots: Mapping[str, Any] | None) -> dict[str, Variable]:
    """The variables of which a user gave the levels, reference first, or the knots."""
    variables, stored = {}, {}
    with concerning("knots"):
        for key, values in _entries(knots, "knots"):
            label, argument = _knotted(label_of(key))
            stored[label] = {argument: list(values)}
            variables[label] = Variable.stated(label, {label: stored[label]})
    with concerning("levels"):
        for key, values in _entries(levels, "levels"):
            label, labels = label_of(key), tuple(map(level_label, values))
            if len(set(labels)) < max(len(labels), 2):
                raise InputError(f"The levels of {key} must be two or more different values, not {listing(labels)}.")
            variables[label] = Variable.stated(label, {label: stored.get(label, {})}, labels)
    return variables


def _knotted(label: str) -> tuple[str, str]:
    """The call that a paper's knots belong to, and its argument that takes them."""
    kind = TRANSFORMS.get(Expression(label).function or "")
    return (label, kind.knots_argument) if kind and kind.knots_argument else _knotted(f"{DEFAULT_SPLINE}({label})")


def label_of(text: object) -> str:
    """A call as R writes it, or else the name of a column, in backticks if it needs them."""
    if not isinstance(text, str) or not 0 < len(text) <= MAX_NAME:
        raise InputError(f"A term must be text of 1 to {MAX_NAME:,} characters, not {text!r:.60}.")
    expression = Expression(text if "(" in text or "`" in text else quote(text))
    if not expression.columns:
        raise InputError(f"{text!r} reads no column, so it cannot be a term.")
    return expression.label


def read_design(
    names: Sequence[str],
    declared: Mapping[str, Variable],
    offsets: tuple[str, ...] = (),
    strata: tuple[str, ...] = (),
    data: pd.DataFrame | None = None,
) -> Design:
    """The design whose columns have these names. Without `data`, an undeclared factor lacks its reference level."""
    if len(names) > MAX_COLUMNS + 1:
        raise InputError(f"A model can have {MAX_COLUMNS:,} coefficients, not {len(names):,}.")
    spellings = {_PREFIX.sub("", text): part for text, part in _spellings(declared)}
    products = {name: [] if name in INTERCEPTS else list(_parts(name, spellings, declared, data)) for name in names}
    suffixes: dict[str, list[str]] = {label: [] for label in (*offsets, *strata)}
    for parts in products.values():
        for part in parts:
            suffixes.setdefault(part.label, []).append(part.suffix)
    variables = {label: _variable(label, used, declared, data) for label, used in suffixes.items()}
    columns: dict[tuple[tuple[str, int], ...], DesignColumn] = {}
    for name, parts in products.items():
        for part in parts:
            if part.suffix not in (known := variables[part.label].suffixes()):
                choices = listing([part.label + suffix for suffix in known])
                raise InputError(f"In the term {name!r}: the columns of {part.label} are {choices}.")
        positions = tuple((part.label, variables[part.label].suffixes().index(part.suffix)) for part in parts)
        column = DesignColumn(name, "".join(part.joint + part.label for part in parts)[1:] or INTERCEPT, positions)
        if (first := columns.setdefault(tuple(sorted(positions)), column)) is not column:
            raise InputError(f"{first.name!r} and {name!r} are the same term. Give it one coefficient.")
    used = {_learnt(variable) for variable in variables.values()}
    if unused := [
        label for label, variable in declared.items() if label not in variables and _learnt(variable) not in used
    ]:
        raise InputError(f"No coefficient belongs to {listing(unused)}. Check the names of its terms and levels.")
    return Design(variables, tuple(columns.values()), offsets, strata)


def _learnt(variable: Variable) -> object:
    return variable.levels, frozenset(variable.transforms.values())


def _entries(option: Any, name: str) -> list[tuple[str, Any]]:
    if option is None:
        return []
    if not isinstance(option, Mapping) or any(np.ndim(values) != 1 for values in option.values()):
        raise InputError(f"{name} must map each variable to a list, as in {name}={{'x': [1, 2, 3]}}.")
    return list(option.items())


def _spellings(declared: Mapping[str, Variable]) -> Iterator[tuple[str, _Part]]:
    """How glm and rms write each column. Of two that are spelt alike, the later one counts."""
    for label, variable in sorted(declared.items(), key=lambda item: item[1].levels is None):
        call, suffixes = Expression(label), variable.suffixes()
        others = [variable.long_suffixes()] if call.function in STRATA else []
        if variable.expansion:
            others += map(variable.expansion.names, call.columns[1:])
        for position, suffix in enumerate(suffixes):
            part = _Part(label, suffix)
            for stem in (label.replace("`", ""), label):
                yield from ((stem + names[position], part) for names in [*others, suffixes])
                if variable.levels is not None:
                    yield f"{stem}={suffix}", part
            if label == _short_call(call) and any(variable.nonlinear()):
                yield suffix, part


def _short_call(call: Expression) -> str:
    """The call on its column alone, under which rms leaves the call out of a name."""
    return f"{call.function}({quote(call.columns[0])})"


def _parts(
    name: str, spellings: Mapping[str, _Part], declared: Mapping[str, Variable], data: pd.DataFrame | None
) -> Iterator[_Part]:
    if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME:
        raise InputError(f"A coefficient's name must be text of 1 to {MAX_NAME:,} characters, not {name!r:.60}.")
    rest = _PREFIX.sub("", name) + ":"
    while rest:
        ends = [match.start() for match in re.finditer(":", rest)]
        if known := [end for end in ends if rest[:end] in spellings]:
            end, parts = known[-1], [spellings[rest[: known[-1]]]]
        elif rest.startswith(RESTRICTED, len(head := _head(rest, name))):
            end, parts = _restricted(head, rest, name, declared)
        else:
            end = rest.index(":", len(head))
            parts = [_undeclared(head, rest[len(head) : end], data)]
        yield from parts
        rest = rest[end + 1 :]


def _restricted(head: str, text: str, name: str, declared: Mapping[str, Variable]) -> tuple[int, list[_Part]]:
    """The end and the parts of the restricted interaction that the text starts with.

    Nothing marks where the name of its second column ends, so each length is tried.
    """
    left, second = _variable(label_of(head), [], declared, None), _head(text[len(head + RESTRICTED) :], name)
    bare = "" if second.startswith("`") else second.partition("(")[0]
    for candidate in [*(bare[:length] for length in range(1, len(bare))), bare or second, second]:
        right = _variable(label_of(candidate), [], declared, None)
        for spelling, ((_, i), (_, j)) in restricted_columns(left, right, {}):
            if text.startswith(f"{spelling}:"):
                parts = [_Part(left.label, left.suffixes()[i]), _Part(right.label, right.suffixes()[j], RESTRICTED)]
                return len(spelling), parts
    raise InputError(f"Cannot read the term {name!r}. Write it as glm does, and give a factor's levels with levels=.")


def _head(text: str, name: str) -> str:
    """The name, or the whole call, that the text starts with."""
    if match := _HEAD.match(text):
        if text[match.end()] != "(":
            return match[0]
        depth = 0
        for bracket in _BRACKETS.finditer(text, match.end()):
            depth += (bracket[0] == "(") - (bracket[0] == ")")
            if depth == 0:
                return text[: bracket.end()]
    raise InputError(f"Cannot read the term {name!r}. Check its brackets, and put an unusual column name in backticks.")


def _undeclared(head: str, tail: str, data: pd.DataFrame | None) -> _Part:
    if head.endswith((")", "`")):
        label = label_of(head if data is None else _with_backticks(head, data))
        if "(" in tail and Expression(label).function not in TRANSFORMS:
            raise InputError(f"Cannot read the term {head + tail!r}. If it is a factor's level, pass levels=.")
        return _Part(label, tail)
    text = head + tail
    if re.search(r"[(`]|'$", text):
        raise InputError(
            f"Cannot read the term {text!r}. Put an unusual column name in backticks and arithmetic inside I(), "
            "give a factor's levels with levels=, and a spline's knots with knots=."
        )
    if data is None or text in data.columns:
        return _Part(quote(text))
    owners = [name for name in data.columns if isinstance(name, str) and name and text.startswith(name)]
    factors = [name for name in owners if _is_factor(data[name])]
    if len(factors) != 1:
        hint = f" If it is a level of {owners[-1]!r}, give the model levels=." if owners else ""
        raise InputError(f"The data have no column {text!r}. {suggestion(text, data.columns)}{hint}")
    return _Part(quote(factors[0]), text[len(factors[0]) :].removeprefix("="))


def _is_factor(column: pd.Series[Any]) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype) or pd.api.types.is_bool_dtype(column) or not is_numeric(column)


def _with_backticks(call: str, data: pd.DataFrame) -> str:
    """log(PIVKA-II) reads the column "PIVKA-II", if the data have that and not the two to subtract."""
    awkward = [name for name in data.columns if isinstance(name, str) and quote(name) != name]
    quoted = call
    for name in sorted(awkward, key=len, reverse=True):
        if re.search(r"[^\W\d]", name):
            quoted = quote(name).join(re.split(rf"""(?<![\w.`"']){re.escape(name)}(?![\w.`"'])""", quoted))
    if quoted != call and set(Expression(call).columns) <= set(data.columns):
        raise InputError(f"With these columns, {call} could also mean {quoted}. Write that, or put spaces in it.")
    return quoted


def _variable(label: str, used: list[str], declared: Mapping[str, Variable], data: pd.DataFrame | None) -> Variable:
    if label in declared:
        own = declared[label]
        return own if own.transforms else Variable.stated(label, {}, own.levels, own.unseen)
    expression = Expression(label)
    column, short = quote(expression.columns[0]), _short_call(expression)
    # Knots that were declared for the column apply to a spline of the column itself, not of its transform.
    if short in declared and label.startswith(f"{short[:-1]},") and any(declared[short].nonlinear()):
        return Variable(label, transforms={label: declared[short].transforms[short]})
    if label in (f"factor({column})", f"as.factor({column})") and column in declared:
        return Variable(label, levels=declared[column].levels)
    variable, named = Variable.stated(label, {}), tuple(dict.fromkeys(used))
    if variable.expansion or variable.levels or named in ((), ("",)):
        return variable
    if set(named) <= set(LOGICAL):
        return replace(variable, levels=LOGICAL)
    return replace(variable, levels=named if data is None else _with_reference(label, named, data))


def _with_reference(label: str, named: tuple[str, ...], data: pd.DataFrame) -> tuple[str, ...]:
    """The one level with no coefficient is the reference, if the data also show every level that has one."""
    shown = Variable.learn(label, data)[0].levels or ()
    others = [level for level in shown if level not in named]
    if not shown or len(others) > 1 or (others and not set(named) <= set(shown)):
        raise InputError(
            f"The model has coefficients for the levels {listing(named)} of {label}, and the data have "
            f"{listing(shown) or 'numbers'}, so the reference level is not clear. Give the model all its levels with "
            "levels=, the reference first."
        )
    return (*others, *named)
