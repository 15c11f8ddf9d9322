"""The term names of patsy and formulaic, such as "C(stage)[T.2]:np.log(bili)", as R's."""

from __future__ import annotations

import re
from collections.abc import Iterable

import pandas as pd

from pyimpl.core.errors import InputError
from pyimpl.formula.design import INTERCEPT
from pyimpl.formula.expressions import quote
from pyimpl.formula.term_names import label_of
from pyimpl.formula.variables import Variable

_SEPARATOR = re.compile(r":(?![^\[]*\])(?![^(]*\))")
_LEVEL = re.compile(r"(?P<variable>.+?)\[(?:T\.)?(?P<level>.*)\]")
_FACTOR = re.compile(r"C\((?P<inner>.+?)(?:, ?(?:Treatment|contr\.treatment|levels ?=).*)?\)")
_QUOTED = re.compile(r"""Q\((["'])(.+?)\1\)""")
_NUMPY = {"minimum": "pmin", "maximum": "pmax", "where": "ifelse"}


def translate(names: Iterable[str], data: pd.DataFrame) -> tuple[list[str], dict[str, list[str]]]:
    """R's names, and the levels that the data have of each factor, with those that have no coefficient first."""
    translated, named = [], dict[str, list[str]]()
    for name in map(str, names):
        if name in data.columns or name == "Intercept":
            translated.append(quote(name) if name in data.columns else INTERCEPT)
            continue
        parts = [_part(text, data) for text in _SEPARATOR.split(name)]
        translated.append(":".join(label + (level or "") for label, level in parts))
        for label, level in parts:
            if level is not None:
                named.setdefault(label, []).append(level)
    return translated, {label: sorted(_levels(label, data), key=used.__contains__) for label, used in named.items()}


def _part(text: str, data: pd.DataFrame) -> tuple[str, str | None]:
    coded = _LEVEL.fullmatch(text)
    variable = coded["variable"] if coded else text
    if variable in data.columns:
        label = quote(variable)
    else:
        variable = _QUOTED.sub(lambda match: quote(match[2]), variable)
        variable = re.sub(r"\b(?:np|numpy)\.(\w+)", lambda match: _NUMPY.get(match[1], match[1]), variable)
        if factor := _FACTOR.fullmatch(variable):
            variable = f"factor({factor['inner']})"
        label = label_of(variable if re.match(r"[\w.]+\(|`[^`]+`$", variable) else f"I({variable})")
    if not coded:
        return label, None
    level = coded["level"]
    spellings = [level, {"True": "TRUE", "False": "FALSE"}.get(level), level.removesuffix(".0")]
    if not (known := [spelling for spelling in spellings if spelling in _levels(label, data)]):
        raise InputError(
            f"The term {text!r} is not a level of {label} in these data. Only treatment contrasts can be converted, "
            "and the data must have every level."
        )
    return label, known[0]


def _levels(label: str, data: pd.DataFrame) -> list[str]:
    return list(Variable.learn(label, data)[0].levels or ())
