"""The rows of a formula or of a matrix, which may have far more columns than a formula is otherwise allowed.

Each run of plain numeric columns stands in the formula as its first column, and the others are put in afterwards.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_floats, as_series, common_index
from pyimpl.core.errors import InputError, concerning, listing
from pyimpl.core.inputs import check_magnitude
from pyimpl.core.surv import Surv
from pyimpl.core.types import Column
from pyimpl.formula.design import DesignColumn, check_data
from pyimpl.formula.expressions import Token, deparse, quote, tokenize
from pyimpl.formula.frame import ModelFrame, column_of, model_frame
from pyimpl.formula.term_names import INTERCEPTS, MAX_NAME
from pyimpl.formula.variables import Variable

_OTHERS, _OUTCOME = "predictors", "outcome"
# A formula with no more plain columns than this is read as it is.
_FEW = 12


def formula_frame(
    text: str, data: pd.DataFrame, *, survival: bool, weights: str | Column | None, groups: Mapping[str, Any]
) -> ModelFrame:
    """As `model_frame`."""
    check_data(data)
    with concerning("formula"):
        tokens = list(tokenize(text))
    tilde = next((k for k, token in enumerate(tokens) if token.is_symbol("~")), 0)
    pieces = _pieces(tokens[tilde + 1 :])
    plain = {name for name, kind in data.dtypes.items() if isinstance(kind, np.dtype) and kind.kind in "fiu"}
    dots = [piece for piece in pieces if any(token.kind == "name" and token.value == "." for token in piece)]
    shape: dict[str, Any] = {"survival": survival, "intercept": not survival}
    if len(plain) <= _FEW or not tilde or data.columns.has_duplicates or any(_lone(dot) is None for dot in dots):
        return model_frame(text, data, weights=weights, groups=groups, **shape)

    in_response = {token.value for token in tokens[:tilde] if token.kind == "name"}
    others = [[Token("symbol", "+"), Token("name", str(name))] for name in data.columns if name not in in_response]
    pieces = [each for piece in pieces for each in (others if _lone(piece) == "." else [piece])]
    times_named = Counter(token.value for piece in [tokens[:tilde], *pieces] for token in piece if token.kind == "name")
    runs, short, run = dict[str, list[str]](), list[Token](), None
    for piece in pieces:
        name = _lone(piece)
        is_plain = name is not None and name in plain and times_named[name] == 1
        if is_plain and name is not None and run is not None:
            run.append(name)
            continue
        run = runs.setdefault(quote(name), []) if is_plain and name is not None else None
        short += piece
    short = short[1:] if short and short[0].is_symbol("+") else short
    further = [name for run in runs.values() for name in run]
    if len(further) < _FEW:
        return model_frame(text, data, weights=weights, groups=groups, **shape)

    if np.isinf(values := data[further].to_numpy(dtype=float)).any():
        name = further[int(np.isinf(values).any(axis=0).argmax())]
        as_floats(data[name], name)
    lacking = np.where(np.isnan(values).any(axis=1), np.nan, 0)
    named = _OTHERS + (f" ({listing(np.array(further)[np.isnan(values).any(axis=0)].tolist(), 3)})")
    narrow = f"{deparse(tokens[:tilde], prefixes=True)} ~ {deparse(short, prefixes=True)}"
    frame = model_frame(narrow, data, weights=weights, groups={**groups, named: lacking}, **shape)
    return replace(_widened(frame, runs, values), formula=text, groups=_without(frame.groups, named))


def matrix_frame(
    x: Any,
    outcome: Column | Surv,
    *,
    offset: str | Column | None,
    strata: str | Column | None,
    weights: str | Column | None,
    groups: Mapping[str, Any],
) -> ModelFrame:
    """Every column is a predictor, but those that an option names. Its coefficient has the column's own name."""
    data, survival = as_table(x), isinstance(outcome, Surv)
    if not isinstance(x, pd.DataFrame) and isinstance(index := getattr(outcome, "index", None), pd.Index):
        data = data.set_axis(index) if len(index) == len(data) else data
    if not isinstance(outcome, Surv) and np.ndim(outcome) == 0:
        raise InputError("After a matrix comes its outcome: one value per row, or a Surv.", "data")
    common_index({"the matrix": data, "the outcome": outcome})
    response = outcome if isinstance(outcome, Surv) else as_series(outcome, _OUTCOME).copy()
    options = {"offset": offset, "strata": strata, "weights": weights, **groups}
    predictors = data.columns.difference([name for name in options.values() if isinstance(name, str)], sort=False)
    terms, added = [quote(name) for name in predictors], dict[str, Any]()
    for option, given in (("offset", offset), ("strata", strata)):
        if given is not None:
            column = column_of(data, given, option)
            if not isinstance(given, str):
                if option in data.columns:
                    raise InputError(f"The matrix has a column {option!r} already. Name it, or rename it.", option)
                added[option] = as_series(column, option).array
            terms.append(f"{option}({quote(given) if isinstance(given, str) else option})")
    # The outcome is put in afterwards, so a column of ones stands for it.
    stand_in = "y" + "." * max((len(name) for name in data.columns if name.rstrip(".") == "y"), default=0)
    table = pd.concat([data, pd.DataFrame({stand_in: 1.0, **added}, data.index)], axis=1)
    lacking = np.where(response.missing if isinstance(response, Surv) else response.isna(), np.nan, 0)
    text = f"{f'Surv({stand_in}, {stand_in})' if survival else stand_in} ~ {' + '.join(terms) or 1}"
    frame = formula_frame(text, table, survival=survival, weights=weights, groups={**groups, _OUTCOME: lacking})
    own = {quote(name): f"`{name}`" if name in INTERCEPTS else name for name in predictors}
    columns = tuple(replace(c, name=own.get(c.name, c.name)) if c.parts else c for c in frame.design.columns)
    # These are no longer found in x under their quoted names.
    places = {column.term: k for k, column in enumerate(columns)}
    sources = {name: frame.x[:, places[quote(name)]] if own is None else own for name, own in frame.sources.items()}
    return replace(
        frame,
        formula=f"{_OUTCOME} ~ {len(predictors):,} columns"
        + "".join(f" + {term}" for term in terms[len(predictors) :]),
        design=replace(frame.design, columns=columns),
        response=response[frame.kept],
        response_label=_OUTCOME,
        groups=_without(frame.groups, _OUTCOME),
        sources=sources,
    )


def as_table(x: Any, names: list[str] | None = None) -> pd.DataFrame:
    """With text for its columns' names. Those of an array are `names`, or V1, V2 and so on, as in glmnet."""
    if not isinstance(x, pd.DataFrame):
        if hasattr(x, "to_pandas"):
            check_data(x)
        values = x.toarray() if hasattr(x, "toarray") else np.asarray(x)
        if values.ndim != 2 or values.dtype.kind not in "fiub":
            raise InputError("The predictors must be a formula, a DataFrame, or a matrix of numbers.", "formula")
        names = names or [f"V{k + 1}" for k in range(values.shape[1])]
        if len(names) != values.shape[1]:
            raise InputError(f"The matrix has {values.shape[1]:,} columns, and the fit's had {len(names):,}.", "data")
        return pd.DataFrame(values.astype(float, copy=False), columns=names, copy=False)
    labels = pd.Index([str(name) for name in x.columns], dtype=object)
    if labels.has_duplicates:
        raise InputError(f"More than one column is named {listing(labels[labels.duplicated()].unique())}. Rename them.")
    if wrong := [name for name in labels if "`" in name or name == "." or not 0 < len(name) <= MAX_NAME - 2]:
        raise InputError(f"A model cannot have a column named {listing(wrong)}. Rename it.")
    if any(isinstance(kind, pd.SparseDtype) for kind in x.dtypes):
        x = pd.DataFrame({name: np.asarray(column) for name, column in x.items()}, x.index)
    table: pd.DataFrame = x if labels.equals(x.columns) else x.set_axis(labels, axis=1)
    return table


def _pieces(tokens: list[Token]) -> list[list[Token]]:
    """What is added or taken away, each with its sign first."""
    pieces, depth = [[Token("symbol", "+")]], 0
    for token in tokens:
        if not depth and token.is_symbol("+", "-"):
            pieces.append([])
        depth += token.is_symbol("(") - token.is_symbol(")")
        pieces[-1].append(token)
    return pieces[1:] if len(pieces[0]) == 1 else pieces


def _lone(piece: list[Token]) -> str | None:
    """The name, if the piece adds that and no more."""
    return piece[1].value if len(piece) == 2 and piece[0].value == "+" and piece[1].kind == "name" else None


def _widened(frame: ModelFrame, runs: Mapping[str, list[str]], values: Any) -> ModelFrame:
    """With the rest of each run after its first column. `values` are those of all runs, in all rows."""
    design, names = frame.design, [name for run in runs.values() for name in run]
    x, columns, taken = np.empty((len(frame.x), frame.x.shape[1] + len(names)), order="F"), list[DesignColumn](), 0
    for column, own in zip(design.columns, frame.x.T, strict=True):
        run, place = list(map(quote, runs.get(column.name, ()))), len(columns) + 1
        x[:, place - 1], part = own, values[:, taken : taken + len(run)]
        x[:, place : place + len(run)], taken = part if frame.kept.all() else part[frame.kept], taken + len(run)
        columns += [column, *(DesignColumn(label, label, ((label, 0),)) for label in run)]
    variables = {**design.variables, **{label: Variable(label) for label in map(quote, names)}}
    design = replace(design, variables=variables, columns=tuple(columns))
    check_magnitude(x, design.names)
    places = {column.term: k for k, column in reversed(list(enumerate(columns)))}
    sources = {**frame.sources, **{name: x[:, places[quote(name)]] for name in names}}
    in_order = sorted(sources, key=lambda name: places.get(quote(name), len(columns)))
    return replace(frame, design=design, x=x, sources={name: sources[name] for name in in_order})


def _without(groups: Mapping[str, pd.Series[Any]], name: str) -> dict[str, pd.Series[Any]]:
    return {key: labels for key, labels in groups.items() if key != name}
