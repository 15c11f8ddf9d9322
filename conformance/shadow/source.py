"""Python source for a call. What is checked is this very text, which the draft of a port then shows."""

from __future__ import annotations

import ast
import builtins
import json
import keyword
import math
import re
import unicodedata
from collections.abc import Collection, Mapping
from functools import cache, lru_cache
from types import CodeType
from typing import Any

IMPORTS = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "sm": "import statsmodels.api as sm",
    "smf": "import statsmodels.formula.api as smf",
    "sparse": "from scipy import sparse",
    "special": "from scipy import special",
    "stats": "from scipy import stats",
    "loess": "from skmisc.loess import loess",
    "rp": "import pyimpl as rp",
}
VALUE = "value"
"""What a call's result is called in the expressions for its quantities, in both languages."""
_RESERVED = {*IMPORTS, VALUE, "main", "prepare", "prepared", "results", *keyword.kwlist, *dir(builtins)}


class Code(str):
    """An expression. Any other text is a value, and is quoted."""


def invoke(function: str, *arguments: object, **options: object) -> Code:
    """A call of `function`, without the options that are None. A user's values come from `Call`, as Code."""
    named = (f"{name}={literal(value)}" for name, value in options.items() if value is not None)
    return Code(f"{function}({', '.join([*map(literal, arguments), *named])})")


def literal(value: object) -> Code:
    if isinstance(value, Code):
        return value
    if isinstance(value, str):
        return Code(repr(value) if '"' in value or not value.isprintable() else json.dumps(value, ensure_ascii=False))
    if isinstance(value, list):
        return Code(f"[{', '.join(map(literal, value))}]")
    if isinstance(value, tuple):
        return Code(f"({', '.join(map(literal, value))}{',' if len(value) == 1 else ''})")
    if isinstance(value, Mapping):
        return Code("{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}")
    if isinstance(value, float) and not math.isfinite(value):
        return Code("np.nan" if math.isnan(value) else "np.inf" if value > 0 else "-np.inf")
    if isinstance(value, float):
        return Code(int(value) if value.is_integer() and abs(value) < 1e15 else repr(float(value)))
    if value is None or isinstance(value, int):
        return Code(repr(value))
    raise TypeError(f"A {type(value).__name__} cannot be written as a literal.")


def identifier(text: str, taken: Collection[str]) -> Code:
    """A free name for a variable, as near to R's as Python allows."""
    name = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", text)).strip("_")[:40]
    name = name if name.isidentifier() else "x_" + re.sub(r"[^A-Za-z0-9_]", "", name)
    name = f"{name}_" if name in _RESERVED else name
    free, version = name, 1
    while free in taken:
        free = f"{name.rstrip('_')}_{(version := version + 1)}"
    return Code(free)


def names_in(code: str) -> frozenset[str]:
    return _compiled(code)[1]


def evaluate(code: str, variables: Mapping[str, Any]) -> Any:
    """`variables` has those that the code names, apart from the libraries."""
    compiled, names = _compiled(code)
    return eval(compiled, {name: _library(name) for name in names & IMPORTS.keys()} | dict(variables))


def applied_to(expression: str, variable: str) -> str:
    """An expression for a quantity, with the name of the result in it."""
    places = [node for node in ast.walk(ast.parse(expression)) if isinstance(node, ast.Name) and node.id == VALUE]
    text = expression.encode()
    for node in sorted(places, key=lambda node: -node.col_offset):
        text = text[: node.col_offset] + variable.encode() + text[node.end_col_offset :]
    return text.decode()


@lru_cache(maxsize=4096)
def _compiled(code: str) -> tuple[CodeType, frozenset[str]]:
    tree = ast.parse(code, mode="eval")
    return compile(tree, "<call>", "eval"), frozenset(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))


@cache
def _library(name: str) -> object:
    found: dict[str, object] = {}
    exec(IMPORTS[name], found)
    return found[name]
