"""The R expressions inside a formula: read, named as R names them, and evaluated without `eval`."""

from __future__ import annotations

import inspect
import keyword
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError, failure_of_call, suggestion
from pyimpl.formula.functions import FUNCTIONS, OPERATORS, is_ordered, numbers, per_row, read_column
from pyimpl.formula.transform import Transform
from pyimpl.formula.transforms import RANKING, TRANSFORMS

PREFIX = r"(?:rms|survival|splines|stats|base)::"
_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?L?)
    |(?P<prefix>{PREFIX})?(?P<name>{_NAME}|`[^`]+`)
    |(?P<text>"[^"\\]*"|'[^'\\]*')
    |(?P<symbol>%in%|%ia%|\*\*|[<>=!]=|[-+*/^:~(),=<>!&|]))""",
    re.VERBOSE,
)
_CONSTANTS = {"TRUE": True, "FALSE": False, "NULL": None, "NA": math.nan, "Inf": math.inf}
_ABBREVIATIONS = {"T": "TRUE", "F": "FALSE"}
_RESERVED = re.compile("TRUE|FALSE|NULL|NA|NaN|Inf|if|else|for|in|while|repeat|next|break|function|_.*")
_INEQUALITIES = ("<", ">", "<=", ">=")
_COMPARISONS = ("==", "!=", *_INEQUALITIES)
_SPACED = {"+", "-", "*", "&", "|", "=", "%in%", "%ia%", *_COMPARISONS}
# How tightly R's operators bind, between two operands and before one.
_BETWEEN = {
    "|": 1,
    "&": 2,
    **dict.fromkeys(_COMPARISONS, 4),
    "+": 5,
    "-": 5,
    "*": 6,
    "/": 6,
    "%in%": 7,
    ":": 8,
    "^": 10,
}
_BEFORE = {"!": 3, "+": 9, "-": 9}
_OF_FACTOR = ("x", "levels", "labels")
_NO_DATA = pd.DataFrame()


@dataclass(frozen=True)
class Token:
    kind: str
    value: str
    prefix: str = ""

    def is_symbol(self, *symbols: str) -> bool:
        return self.kind == "symbol" and self.value in symbols


def tokenize(text: str) -> Iterator[Token]:
    position, end = 0, len(text.rstrip())
    while position < end:
        match = _TOKEN.match(text, position)
        if match is None or match.lastgroup is None:
            raise InputError(
                f"Cannot read {text!r} from {text[position:].strip()!r} on. Put an unusual column name in backticks."
            )
        kind, value, position = match.lastgroup, match[match.lastgroup], match.end()
        if kind == "number":
            value = number_label(float(value.rstrip("L")))
        elif value in _CONSTANTS:
            kind = "constant"
        elif value[0] in "`\"'":
            value = value[1:-1]
        yield Token(kind, "^" if (kind, value) == ("symbol", "**") else value, match["prefix"] or "")


def number_label(value: float) -> str:
    """A number as R writes it: the fewest digits that hold it, in the shorter of the two notations."""
    fixed = np.format_float_positional(value, trim="-")
    scientific = np.format_float_scientific(value, trim="-", exp_digits=2)
    return fixed if len(fixed) <= len(scientific) else scientific


def quote(name: str) -> str:
    return name if re.fullmatch(_NAME, name) and not _RESERVED.fullmatch(name) else f"`{name}`"


def deparse(tokens: list[Token], *, prefixes: bool = False) -> str:
    """The text that R gives the expression in a term's name. A label leaves out the `prefixes` of packages."""
    pieces = []
    for previous, token in zip([Token("symbol", "("), *tokens], tokens, strict=False):
        after_operand = previous.kind != "symbol" or previous.value == ")"
        if token.kind == "name":
            pieces.append((token.prefix if prefixes else "") + quote(token.value))
        elif token.kind == "text":
            pieces.append(f"'{token.value}'" if '"' in token.value else f'"{token.value}"')
        elif token.is_symbol(*_SPACED) and after_operand:
            pieces.append(f" {token.value} ")
        else:
            pieces.append(", " if token.is_symbol(",") else token.value)
    return "".join(pieces)


@dataclass(frozen=True, eq=False)
class Node:
    """A constant or a column, which is one token; or else a function or an operator with its arguments."""

    tokens: list[Token]
    function: str | None = None
    arguments: tuple[Node, ...] = ()
    options: Mapping[str, Node] = field(default_factory=dict)

    @cached_property
    def label(self) -> str:
        return deparse(self.tokens)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        leaves = (node.tokens[0] for node in self.walk(learnt=False) if not node.function)
        return tuple(dict.fromkeys(token.value for token in leaves if token.kind == "name"))

    def walk(self, *, learnt: bool = True) -> Iterator[Node]:
        """Itself and all inside it, as written. Without `learnt`, not the options that a transform reads only once."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            options = node.options.values() if learnt or node.function not in TRANSFORMS else ()
            waiting.extend(reversed([*node.arguments, *options]))

    @property
    def ranked(self) -> str:
        """The call that fixes its order, if it is an ordered factor in an inequality."""
        return self.label if self.function == RANKING else f"{RANKING}({self.label})"

    @cached_property
    def labelled(self) -> str | None:
        """The call that fixes which values get its labels, if it is a factor() with labels and no levels."""
        if self.function != "factor" or self.options.keys() & _OF_FACTOR[: len(self.arguments)]:
            return None
        bound = dict(zip(_OF_FACTOR, self.arguments, strict=False)) | dict(self.options)
        given = {name for name, node in bound.items() if node.label != "NULL"}
        return f"{RANKING}(factor({bound['x'].label}))" if given - {"ordered"} == {"x", "labels"} else None


class _Parser:
    """By precedence climbing. What R could not read is a SyntaxError."""

    def __init__(self, tokens: list[Token]) -> None:
        self.tokens, self.at = [*tokens, Token("end", ""), Token("end", "")], 0

    def skip(self, *symbols: str) -> bool:
        found = self.tokens[self.at].is_symbol(*symbols)
        self.at += found
        return found

    def expression(self, floor: int = 0) -> Node:
        """As far as its operators bind more tightly than `floor`."""
        start, node = self.at, self.operand()
        while (token := self.tokens[self.at]).kind == "symbol" and (power := _BETWEEN.get(token.value, 0)) > floor:
            if node.function in _COMPARISONS and token.value in _COMPARISONS:
                raise SyntaxError
            self.at += 1
            right = self.expression(power - 1 if token.value == "^" else power)
            node = Node(self.tokens[start : self.at], token.value, (node, right))
        return node

    def operand(self) -> Node:
        start, token = self.at, self.tokens[self.at]
        self.at += 1
        if token.is_symbol(*_BEFORE):
            inner = self.expression(_BEFORE[token.value])
            return Node(self.tokens[start : self.at], token.value, (inner,))
        if token.is_symbol("(") or (token.kind == "name" and self.skip("(")):
            return self.call(start, token.value)
        if token.kind in ("symbol", "end"):
            raise SyntaxError
        return Node([token])

    def call(self, start: int, function: str) -> Node:
        if function != "(" and function not in FUNCTIONS | TRANSFORMS:
            raise InputError(
                f"{function}() cannot be used in a formula. Compute that column first, or use one of: "
                f"{', '.join(FUNCTIONS | TRANSFORMS)}."
            )
        arguments, options = list[Node](), dict[str, Node]()
        while not self.skip(")"):
            if (arguments or options) and not self.skip(","):
                raise SyntaxError
            if not self.tokens[self.at + 1].is_symbol("="):
                arguments.append(self.expression())
                continue
            name, self.at = _parameter(self.tokens[self.at].value), self.at + 2
            if name in options:
                raise SyntaxError
            options[name] = self.expression()
        if function in TRANSFORMS:
            # Its column is its one argument, and all others go by name.
            try:
                options = inspect.signature(TRANSFORMS[function].learn).bind(*arguments, **options).arguments
            except TypeError as error:
                raise InputError(f"In {deparse(self.tokens[start : self.at])}: {error}.") from None
            arguments = [options.pop("x")]
        for name, node in options.items():
            # Anywhere else, T may well be a column.
            if (function in TRANSFORMS or name == "ordered") and node.label in _ABBREVIATIONS:
                options[name] = Node([Token("constant", _ABBREVIATIONS[node.label])])
        return Node(self.tokens[start : self.at], function, tuple(arguments), options)


def _parameter(name: str) -> str:
    """The name of one of R's arguments, as Python can have it."""
    return f"{name}_" if keyword.iskeyword(name) else name.lower().replace(".", "_")


@lru_cache(maxsize=4096)
def _parse(text: str) -> Node:
    parser = _Parser(list(tokenize(text)))
    try:
        node = parser.expression()
        if parser.tokens[parser.at].kind != "end":
            raise SyntaxError
    except (SyntaxError, RecursionError):
        raise InputError(f"Cannot read {text!r}. Check its brackets, commas and operators.") from None
    return node


class Expression:
    """A column name, or arithmetic and known functions of columns. Nothing else can be evaluated.

    `columns` are those that it reads from new rows, and `function` is the outermost one, if it is a call.
    """

    def __init__(self, text: str) -> None:
        self.root = _parse(text)
        self.label, self.columns = self.root.label, self.root.columns
        self.function = None if self.root.function in OPERATORS else self.root.function

    def evaluate(self, data: pd.DataFrame, transforms: dict[str, Transform] | None = None) -> Any:
        """`transforms` are by their calls. One that is not there learns from these data, and is entered.

        With them, an outermost transform may give several columns, and the value is then what it transforms.
        """
        if transforms is None:
            return self._apply(self._value, self.root, data, {})
        return self._apply(self._value, self.root, data, transforms, True)

    def calls(self) -> dict[str, Node]:
        """Those of its transforms, by their labels."""
        return {node.label: node for node in self.root.walk(learnt=False) if node.function in TRANSFORMS}

    def labellings(self) -> dict[str, Node]:
        """Its calls of factor() that have labels and no levels, by the calls that fix their levels."""
        return {node.labelled: node for node in self.root.walk(learnt=False) if node.labelled}

    def stated(self, stored: Mapping[str, Mapping[str, Any]]) -> dict[str, Transform]:
        """Its transforms without data: from the constants in their calls, and what is `stored` under those calls."""

        def learn(node: Node) -> Transform:
            # An option that needs data becomes an empty column, which is refused unless what is stored replaces it.
            options = {
                key: np.empty(0) if item.columns else self._value(item, _NO_DATA, {})
                for key, item in node.options.items()
            }
            return TRANSFORMS[str(node.function)].learn(None, **options | dict(stored.get(node.label, {})))

        compared = [side for node in self.root.walk() if node.function in _INEQUALITIES for side in node.arguments]
        implied = [*(side.ranked for side in compared), *self.labellings()]
        calls = self.calls() | {call: _parse(call) for call in implied if call in stored}
        if strangers := stored.keys() - {self.label, *calls}:
            raise InputError(f"{self.label} has no call {min(strangers)}.")
        return {label: self._apply(learn, node) for label, node in calls.items()}

    def written_out(self, transforms: Mapping[str, Transform]) -> dict[str, str]:
        """The text of itself and of each transform's call, with what was learnt as arguments, by their labels."""
        texts = {self.label: self.label}
        for label, node in self.calls().items():
            given = transforms[label].arguments().items()
            options = [f"{key} = {_literal(value)}" if key else _literal(value) for key, value in given]
            call, texts[label] = f"{node.function}({', '.join([node.arguments[0].label, *options])})", label
            texts = {key: text.replace(label, call) for key, text in texts.items()}
        return texts

    def _value(self, node: Node, data: pd.DataFrame, transforms: dict[str, Transform], several: bool = False) -> Any:
        if node.function is None:
            kind, text = node.tokens[0].kind, node.tokens[0].value
            if kind == "name":
                return _column(data, text)
            return float(text) if kind == "number" else _CONSTANTS[text] if kind == "constant" else text
        values = [self._value(argument, data, transforms) for argument in node.arguments]
        if node.function in _INEQUALITIES:
            values = [
                _ranked(side.ranked, value, transforms) if side.function != RANKING else value
                for side, value in zip(node.arguments, values, strict=True)
            ]
        if node.function not in TRANSFORMS:
            options = {key: self._value(item, data, transforms) for key, item in node.options.items()}
            if node.labelled:
                options = dict(zip(_OF_FACTOR, values, strict=False)) | options
                values, options["levels"] = [], _occurring(node.labelled, options["x"], transforms)
            return _call(OPERATORS.get(node.function) or FUNCTIONS[node.function], values, options)
        if node.label not in transforms:
            options = {key: self._value(item, data, {}) for key, item in node.options.items()}
            transforms[node.label] = TRANSFORMS[node.function].learn(per_row(values[0]), **options)
        if len(transforms[node.label].names("")) == 1:
            return transforms[node.label].basis(per_row(values[0]))[0]
        if not several:
            raise InputError(f"{node.label} gives several columns, where one is needed.")
        return numbers(per_row(values[0]))

    def _apply(self, step: Any, *arguments: Any) -> Any:
        try:
            with np.errstate(all="ignore"):
                return step(*arguments)
        except _ColumnError as error:
            raise InputError(str(error)) from None
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"In {self.label}: {error}") from error


class _ColumnError(Exception):
    """A fault of the data, whose message needs no word of the expression."""


def _column(data: pd.DataFrame, name: str) -> Any:
    # A table made from an array has numbers for its names.
    if name not in data.columns and name not in (data := data.rename(columns=str)).columns:
        raise _ColumnError(f"The data have no column {name!r}. {suggestion(name, data.columns)}")
    try:
        return read_column(data[name], name)
    except InputError as error:
        raise _ColumnError(error) from None


def _call(function: Any, arguments: list[Any], options: dict[str, Any]) -> Any:
    try:
        return function(*arguments, **options)
    except TypeError as error:
        raise InputError(failure_of_call(error)) from error


def _ranked(call: str, value: Any, transforms: dict[str, Transform]) -> Any:
    """One side of an inequality. If it is an ordered factor, or was one in the fit, it has the order of the fit."""
    if call not in transforms and is_ordered(value):
        transforms[call] = TRANSFORMS[RANKING].learn(value)
    return transforms[call].basis(value)[0] if call in transforms else value


def _occurring(call: str, value: Any, transforms: dict[str, Transform]) -> list[str]:
    """The values that occurred in the fit, in their order."""
    if call not in transforms:
        transforms[call] = TRANSFORMS[RANKING].learn(FUNCTIONS["factor"](value))
    return list(transforms[call].levels() or ())


def _literal(value: Any) -> str:
    match value:
        case tuple():
            return f"c({', '.join(map(_literal, value))})"
        case dict():
            return f"list({', '.join(f'{key} = {_literal(item)}' for key, item in value.items())})"
        case str():
            return deparse([Token("text", value)])
        case bool():
            return str(value).upper()
    return number_label(value).replace("inf", "Inf")
