"""A linear predictor as fields of a model file, in both directions."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError, listing, warn
from pyimpl.formula.design import Design
from pyimpl.formula.expressions import Expression
from pyimpl.formula.functions import level_label
from pyimpl.formula.term_names import label_of, read_design
from pyimpl.formula.terms import RESTRICTED
from pyimpl.formula.transforms import TRANSFORMS
from pyimpl.formula.variables import Variable
from pyimpl.models.predictor import Predictor, published_predictor
from pyimpl.models.records import FORMAT, VERSION, check_fields, field
from pyimpl.models.relations import Relation

PREDICTOR_FIELDS = ("coefficients", "collinear", "relations", "infinite", "variables", "offsets", "covariance", "uses")
_MAX_STRATA = 100_000


def predictor_record(kind: str, predictor: Predictor, own: dict[str, Any]) -> dict[str, Any]:
    design = predictor.design
    again = read_design(design.names, predictor.declared, design.offsets, design.strata)
    if [column.parts for column in again.columns] != [column.parts for column in design.columns]:
        raise InputError(
            "A factor's name and one of its levels together spell the name of another term, so a model file could "
            "not tell them apart. Rename the column, and fit again."
        )
    collinear = predictor.coef.index[predictor.coef.isna()].tolist()
    optional = {
        "collinear": collinear,
        "relations": [asdict(relation) for relation in predictor.relations],
        "infinite": predictor.infinite,
        "variables": {label: _variable_record(variable) for label, variable in predictor.declared.items()},
        "offsets": design.offsets,
        "strata": design.strata,
        "uses": sorted(set(_later_syntax(design))),
    }
    record = {
        "format": FORMAT,
        "format_version": VERSION,
        "kind": kind,
        "coefficients": dict(zip(design.names, predictor.values.tolist(), strict=True)),
        **{key: value for key, value in optional.items() if value},
        **own,
    }
    if predictor.covariance is not None:
        # JSON tools may reorder the keys of the coefficients, so the matrix names its own rows.
        matrix = [
            [None if np.isnan(value) else value for value in row] for row in predictor.covariance.to_numpy().tolist()
        ]
        record["covariance"] = {"terms": design.names, "matrix": matrix}
    return record


def read_predictor(record: dict[str, Any]) -> Predictor:
    coef = field(record, "coefficients", dict)
    if wrong := [name for name, value in coef.items() if type(value) not in (int, float)]:
        raise InputError(f"The coefficient of {listing(wrong)} must be a number.")
    field(record, "uses", list, [])
    variables = [_variable(label, entry) for label, entry in field(record, "variables", dict, {}).items()]
    declared = {variable.label: variable for variable in variables}
    strata = tuple(map(label_of, field(record, "strata", list, [])))
    sizes = [len(declared[label].levels or ()) if label in declared else 0 for label in strata]
    if not 0 < math.prod(sizes) <= _MAX_STRATA:
        raise InputError(f'Each of "strata" needs its levels under "variables", for at most {_MAX_STRATA:,} strata.')
    predictor = published_predictor(
        coef,
        declared,
        offset=field(record, "offsets", list, []),
        strata=strata,
        se=None,
        covariance=_covariance(record["covariance"]) if "covariance" in record else None,
    )
    collinear, zeros = field(record, "collinear", list, []), predictor.coef.index[predictor.coef == 0].tolist()
    if not all(name in zeros for name in collinear):
        raise InputError('Each of "collinear" must be a term whose coefficient is 0.')
    predictor.coef[collinear] = math.nan
    relations = [_relation(entry, predictor) for entry in field(record, "relations", list, [])]
    explained = {*(relation.term for relation in relations), *_of_unseen_levels(predictor.design)}
    if unexplained := [name for name in collinear if name not in explained]:
        warn(
            f"The file does not say why its fit could not estimate {listing(unexplained)}, so a row with values that "
            "the fit never saw together gets a risk that it should not. Fit the model again, and save it."
        )
    infinite = field(record, "infinite", list, [])
    if not all(name in predictor.design.names for name in infinite):
        raise InputError('Each of "infinite" must be a term.')
    return predictor.limited(relations, infinite)


def _of_unseen_levels(design: Design) -> Iterator[str]:
    """The columns of levels that are refused anyway."""
    for column in design.columns:
        variables = [(design.variables[label], part) for label, part in column.parts]
        if any(variable.suffixes()[part] in variable.unseen for variable, part in variables):
            yield column.name


def _relation(entry: Any, predictor: Predictor) -> Relation:
    check_fields(entry, ("term", "weights", "constants", "tolerance"))
    term, weights, constants = (
        field(entry, "term", str),
        field(entry, "weights", dict),
        field(entry, "constants", dict),
    )
    design = predictor.design
    if not ({term, *weights} <= set(design.names) and constants and constants.keys() <= set(design.stratum_labels())):
        raise InputError('Each of "relations" must be among the terms of the model, with "constants" by stratum.')
    numbers = [entry.get("tolerance"), *weights.values(), *constants.values()]
    if not all(type(number) in (int, float) and math.isfinite(number) for number in numbers) or numbers[0] < 0:
        raise InputError('The "weights" and "constants" of a relation must be numbers, and its "tolerance" 0 or more.')
    return Relation(term, weights, constants, entry["tolerance"])


def _covariance(entry: Any) -> pd.DataFrame:
    check_fields(entry, ("terms", "matrix"))
    terms, matrix = list(map(str, field(entry, "terms", list))), field(entry, "matrix", list)
    if [len(row) if isinstance(row, list) else None for row in matrix] != [len(set(terms))] * len(terms):
        raise InputError('The "matrix" of "covariance" needs a row and a column for each of its "terms".')
    return pd.DataFrame(matrix, terms, terms, dtype=object)


def _later_syntax(design: Design) -> Iterator[str]:
    """What the first release would load, and fail on only when it predicts. It refuses the field that lists these."""
    if any(RESTRICTED in column.term for column in design.columns):
        yield RESTRICTED.strip()
    for label, variable in design.variables.items():
        for node in Expression(label).root.walk():
            results = [
                branch.tokens[0].kind for branch in [*node.arguments[1:], *node.options.values()] if not branch.function
            ]
            if node.function == "ifelse" and ("text" in results or (node.label == label and variable.levels)):
                yield "ifelse on text"
            if "ordered" in node.options:
                yield "ordered"
            if not node.function and node.label in ("NA", "Inf", "NULL"):
                yield node.label


def _variable_record(variable: Variable) -> dict[str, Any]:
    inner = {call: record for call in sorted(variable.transforms) if (record := variable.transforms[call].record())}
    own = inner.pop(variable.label, {})
    optional = {"levels": variable.levels, "unseen": variable.unseen, "inner": inner}
    return own | {key: value for key, value in optional.items() if value}


def _variable(text: str, entry: Any) -> Variable:
    label = label_of(text)
    check_fields(entry, ("levels", "unseen", "inner", *_stored_by(label)))
    stored = {label_of(call): record for call, record in field(entry, "inner", dict, {}).items()}
    for call, record in stored.items():
        check_fields(record, _stored_by(call))
    stored[label] = {key: entry[key] for key in _stored_by(label) if key in entry}
    levels, unseen = (tuple(map(level_label, field(entry, key, list, []))) for key in ("levels", "unseen"))
    if len(set(levels)) < len(levels):
        raise InputError(f"The levels of {label} have repeats.")
    return Variable.stated(label, stored, levels or None, unseen)


def _stored_by(call: str) -> tuple[str, ...]:
    kind = TRANSFORMS.get(Expression(call).function or "")
    return kind.stored if kind else ()
