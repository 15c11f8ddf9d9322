"""The R expressions inside a formula: read, named as R names them, and evaluated without `eval`."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError, failure_of_call, suggestion
from pyimpl.formula.functions import FUNCTIONS, OPERATORS, numbers, per_row, read_column
from pyimpl.formula.transforms import TRANSFORMS, Transform

_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?L?)
    |(?:(?:rms|survival|stats|base)::)?(?P<name>{_NAME}|`[^`]+`)
    |(?P<text>"[^"\\]*"|'[^'\\]*')
    |(?P<symbol>%in%|\*\*|[<>=!]=|[-+*/^:~(),=<>!&|]))""",
    re.VERBOSE,
)
_CONSTANTS = {"TRUE": True, "FALSE": False}
_RESERVED = re.compile("TRUE|FALSE|NULL|NA|NaN|Inf|if|else|for|in|while|repeat|next|break|function|_.*")
_COMPARISONS = ("==", "!=", "<", ">", "<=", ">=")
_SPACED = {"+", "-", "*", "&", "|", "=", "%in%", *_COMPARISONS}
# How tightly R's operators bind, between two operands and before one.
_BETWEEN = {"|": 1, "&": 2, **dict.fromkeys(_COMPARISONS, 4), "+": 5, "-": 5, "*": 6, "/": 6, "%in%": 7, "^": 10}
_BEFORE = {"!": 3, "+": 9, "-": 9}


@dataclass(frozen=True)
class Token:
    kind: str
    value: str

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
        yield Token(kind, "^" if (kind, value) == ("symbol", "**") else value)


def number_label(value: float) -> str:
    """A number as R writes it: the fewest digits that hold it, in the shorter of the two notations."""
    fixed = np.format_float_positional(value, trim="-")
    scientific = np.format_float_scientific(value, trim="-", exp_digits=2)
    return fixed if len(fixed) <= len(scientific) else scientific


def quote(name: str) -> str:
    return name if re.fullmatch(_NAME, name) and not _RESERVED.fullmatch(name) else f"`{name}`"


def deparse(tokens: list[Token]) -> str:
    """The text that R gives the expression in a term's name."""
    pieces = []
    for previous, token in zip([Token("symbol", "("), *tokens], tokens, strict=False):
        after_operand = previous.kind != "symbol" or previous.value == ")"
        if token.kind == "name":
            pieces.append(quote(token.value))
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
        leaves = (node.tokens[0] for node in self.walk() if not node.function)
        return tuple(dict.fromkeys(token.value for token in leaves if token.kind == "name"))

    def walk(self) -> list[Node]:
        """Itself and all inside it, the outermost first."""
        nodes = [self]
        for node in nodes:
            nodes.extend([*node.arguments, *node.options.values()])
        return nodes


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
            name, self.at = self.tokens[self.at].value, self.at + 2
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
        return Node(self.tokens[start : self.at], function, tuple(arguments), options)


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

    `columns` are those that it reads, and `function` is the outermost one, if it is a call.
    """

    def __init__(self, text: str) -> None:
        self.root = _parse(text)
        self.label, self.columns = self.root.label, self.root.columns
        self.function = None if self.root.function in OPERATORS else self.root.function

    def evaluate(self, data: pd.DataFrame, transforms: dict[str, Transform] | None = None) -> Any:
        """`transforms` are by their calls. One that is not there learns from these data, and is entered.

        With them, an outermost transform may give several columns, and the value is then what it transforms.
        """
        if not all(name in data.columns for name in self.columns):
            # A table made from an array has numbers for its names.
            data = data.rename(columns=str)
            if absent := [name for name in self.columns if name not in data.columns]:
                raise InputError(f"The data have no column {absent[0]!r}. {suggestion(absent[0], data.columns)}")
        columns = {name: read_column(data[name], name) for name in self.columns}
        if transforms is None:
            return self._apply(self._value, self.root, columns, {})
        return self._apply(self._value, self.root, columns, transforms, True)

    def stated(self, stored: Mapping[str, Mapping[str, Any]]) -> dict[str, Transform]:
        """Its transforms without data: from the constants in their calls, and what is `stored` under those calls."""

        def learn(node: Node) -> Transform:
            options = {key: self._value(item, {}, {}) for key, item in node.options.items() if not item.columns}
            return TRANSFORMS[str(node.function)].learn(None, **options | dict(stored.get(node.label, {})))

        return {node.label: self._apply(learn, node) for node in self.root.walk() if node.function in TRANSFORMS}

    def written_out(self, transforms: Mapping[str, Transform]) -> dict[str, str]:
        """The text of itself and of each transform's call, with what was learnt as arguments, by their labels."""
        texts = {self.label: self.label}
        for node in self.root.walk():
            if node.label in transforms:
                given = transforms[node.label].arguments().items()
                options = [f"{key} = {_literal(value)}" if key else _literal(value) for key, value in given]
                call, texts[node.label] = (
                    f"{node.function}({', '.join([node.arguments[0].label, *options])})",
                    node.label,
                )
                texts = {label: text.replace(node.label, call) for label, text in texts.items()}
        return texts

    def _value(
        self, node: Node, columns: Mapping[str, Any], transforms: dict[str, Transform], several: bool = False
    ) -> Any:
        if node.function is None:
            kind, text = node.tokens[0].kind, node.tokens[0].value
            if kind == "name":
                return columns[text]
            return float(text) if kind == "number" else _CONSTANTS[text] if kind == "constant" else text
        values = [self._value(argument, columns, transforms) for argument in node.arguments]
        if node.label not in transforms:
            options = {key: self._value(item, columns, transforms) for key, item in node.options.items()}
            if node.function not in TRANSFORMS:
                return _call(OPERATORS.get(node.function) or FUNCTIONS[node.function], values, options)
            transforms[node.label] = TRANSFORMS[node.function].learn(per_row(values[0]), **options)
        if len(transforms[node.label].names("")) == 1:
            return transforms[node.label].basis(values[0])[0]
        if not several:
            raise InputError(f"{node.label} gives several columns, where one is needed.")
        return numbers(values[0])

    def _apply(self, step: Any, *arguments: Any) -> Any:
        try:
            with np.errstate(all="ignore"):
                return step(*arguments)
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"In {self.label}: {error}") from error


def _call(function: Any, arguments: list[Any], options: dict[str, Any]) -> Any:
    try:
        return function(*arguments, **options)
    except TypeError as error:
        raise InputError(failure_of_call(error)) from error


def _literal(value: Any) -> str:
    return f"c({', '.join(map(_literal, value))})" if isinstance(value, tuple) else number_label(value)
