"""The R expressions inside a formula: read, named as R names them, and evaluated without `eval`."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError, failure_of_call, suggestion
from pyimpl.formula.functions import FUNCTIONS, OPERATORS, read_column

_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?L?)
    |(?:(?:rms|survival|stats|base)::)?(?P<name>{_NAME}|`[^`]+`)
    |(?P<text>"[^"\\]*"|'[^'\\]*')
    |(?P<symbol>%in%|\*\*|[<>=!]=|[-+*/^:~(),=<>!&|]))""",
    re.VERBOSE,
)
_CONSTANTS = {"TRUE": "True", "FALSE": "False"}
_RESERVED = {
    *_CONSTANTS,
    "NULL",
    "NA",
    "NaN",
    "Inf",
    "if",
    "else",
    "for",
    "in",
    "while",
    "repeat",
    "next",
    "break",
    "function",
}
# These Python operators bind as R's do, except that %in% comes before arithmetic.
_IN_PYTHON = {"^": "**", "!": "not", "&": "and", "|": "or", "%in%": "in"}
_SPACED = {"+", "-", "*", "==", "!=", "<", ">", "<=", ">=", "&", "|", "=", "%in%"}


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
    return name if re.fullmatch(_NAME, name) and name[0] != "_" and name not in _RESERVED else f"`{name}`"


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


class Expression:
    """A column name, or arithmetic and known functions of columns. Nothing else can be evaluated."""

    def __init__(self, text: str) -> None:
        tokens = list(tokenize(text))
        self.label = deparse(tokens)
        # R's names need not be Python's, so each stands in the tree as its position among the tokens.
        self._names = {f"_{position}": token.value for position, token in enumerate(tokens)}
        source = " ".join(_python(token, f"_{position}") for position, token in enumerate(tokens))
        try:
            self._tree = ast.parse(source, mode="eval").body
        except (SyntaxError, RecursionError, MemoryError):
            raise InputError(f"Cannot read {self.label!r}. Check its brackets, commas and operators.") from None
        called = [node.func for node in ast.walk(self._tree) if isinstance(node, ast.Call)]
        for function in called:
            name = self._names[function.id] if isinstance(function, ast.Name) else self.label
            if name not in FUNCTIONS:
                raise InputError(
                    f"{name}() cannot be used in a formula. Compute that column first, or use one of: "
                    f"{', '.join(FUNCTIONS)}."
                )
        names = [node for node in ast.walk(self._tree) if isinstance(node, ast.Name) and node not in called]
        self.columns = tuple(dict.fromkeys(self._names[node.id] for node in names))
        """The columns that it reads."""
        self.function = self._names[called[0].id] if isinstance(self._tree, ast.Call) else None  # type: ignore[attr-defined]
        """The outermost function, if it is a call."""

    def evaluate(self, data: pd.DataFrame) -> Any:
        if not all(name in data.columns for name in self.columns):
            # A table made from an array has numbers for its names.
            data = data.rename(columns=str)
        for name in self.columns:
            if name not in data.columns:
                raise InputError(f"The data have no column {name!r}. {suggestion(name, data.columns)}")
        with np.errstate(all="ignore"):
            return self._value(self._tree, data)

    def _value(self, node: ast.expr, data: pd.DataFrame) -> Any:
        match node:
            case ast.Constant(value=str(text)):
                return text
            case ast.Constant(value=bool(flag)):
                return flag
            case ast.Constant(value=int(number) | float(number)):
                return float(number)
            case ast.Name(id=key):
                return read_column(data[self._names[key]], self._names[key])
            case ast.Compare(ops=[ast.In()], left=ast.BinOp()):
                raise InputError(f"In {self.label}: %in% cannot follow arithmetic. Compute that column first.")
            case ast.UnaryOp(op=operator, operand=operand):
                return self._apply(OPERATORS[type(operator)], self._value(operand, data))
            case ast.BinOp(op=op, left=left, right=right) | ast.Compare(ops=[op], left=left, comparators=[right]):
                if type(op) in OPERATORS:
                    return self._apply(OPERATORS[type(op)], self._value(left, data), self._value(right, data))
            case ast.BoolOp(op=connective, values=operands):
                values = [self._value(operand, data) for operand in operands]
                return reduce(lambda a, b: self._apply(OPERATORS[type(connective)], a, b), values)
            case ast.Call(func=ast.Name(id=key), args=arguments, keywords=keywords):
                options = {self._names.get(item.arg or "", ""): self._value(item.value, data) for item in keywords}
                values = [self._value(argument, data) for argument in arguments]
                return self._apply(FUNCTIONS[self._names[key]], *values, **options)
        raise InputError(f"{self.label!r} cannot be used in a formula. Compute that column first.")

    def _apply(self, function: Any, /, *arguments: Any, **options: Any) -> Any:
        try:
            return function(*arguments, **options)
        except (TypeError, ValueError) as error:
            raise InputError(f"In {self.label}: {failure_of_call(error)}") from error


def _python(token: Token, placeholder: str) -> str:
    if token.kind == "name":
        return placeholder
    if token.kind == "text":
        return repr(token.value)
    return (_CONSTANTS | _IN_PYTHON).get(token.value, token.value)
